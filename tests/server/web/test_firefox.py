"""The main path in a second browser."""

from tests.support.browser import local_board
from tests.support.firefox import DOWN, ENTER, ESCAPE, FIREFOX, GECKODRIVER, LEFT, firefox
from tests.support.needs import require


def tile(key, column="Todo"):
    return f'//section[@data-column="{column}"]/a[@data-key="{key}"]'


def button(name):
    return f'//button[normalize-space()="{name}" or @aria-label="{name}"]'


def test_cards_are_added_moved_edited_changed_together_and_a_question_is_answered(agent):
    require(FIREFOX and GECKODRIVER, "Firefox and geckodriver")
    asking = agent.claimed("Rounding")
    with local_board() as (_, link), firefox() as browser:
        browser.send("/url", url=link)
        browser.click(button("New card"))
        browser.type('//form[@class="adder"]/input', f"First{ENTER}Second{ENTER}")
        browser.find(tile("API-3"))
        browser.type(tile("API-2"), f" {LEFT} ")
        browser.click(tile("API-2", "Backlog"))

        browser.type('//textarea[@aria-label="Comment"]', "A draft")
        browser.send("/refresh")
        browser.click(button("Comment"))
        browser.find('//li[@class="comment"][contains(., "A draft")]')
        browser.type('//select[@aria-label="Column"]', DOWN + DOWN + ESCAPE)
        browser.send("/url", url=link.partition("#")[0])

        for key in ("API-2", "API-3"):
            browser.type(f'//a[@data-key="{key}"]', "x")
        browser.click('//select[@aria-label="Set the priority"]/option[@value="high"]')
        browser.find(button("Undo"))
        assert agent.keys(priority="high", column="backlog") == ["API-2"]
        assert agent.keys(priority="high", column="todo") == ["API-3"]

        agent("ask_user", card=asking, question="Round up?", options=["Up", "Down"])
        browser.click('//nav/a[contains(., "Inbox")][span="1"]')
        browser.click(button("Up"))
        browser.find('//h2[.="Nothing needs you"]')
    assert agent("get_card", card=asking)["questions"][0]["answer"] == "Up"

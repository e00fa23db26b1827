import re

from playwright.sync_api import expect

from tests.server.web.reading import answer, cell, click, expect_keys, go_to, tile
from tests.support.browser import PHONE, local_board


def test_cards_are_added_quickly_and_dragged_between_and_within_columns(agent, open_board):
    agent("set_project_context", text="A board with no cards.")
    page = open_board()
    expect(page.get_by_text("No cards yet")).to_be_visible()
    page.keyboard.press("n")
    for number, title in enumerate(["First", "[bug] Second", "Third"], 1):
        page.keyboard.type(title + "\n")
        expect(tile(page, f"API-{number}")).to_be_visible()
    assert agent("get_card", card="2")["type"] == "bug"

    tile(page, "API-3").drag_to(tile(page, "API-1"), target_position={"x": 40, "y": 4})
    expect_keys(cell(page, "Todo"), "API-3", "API-1", "API-2")
    tile(page, "API-1").drag_to(cell(page, "Backlog"))
    expect_keys(cell(page, "Backlog"), "API-1")
    assert agent("get_next_task")["card"]["key"] == "API-3"


def test_a_card_is_moved_with_the_keyboard_alone_and_keeps_the_focus(agent, open_board):
    first, second = agent.add("First"), agent.add("Second")
    parked = agent.add("Parked", column="backlog")
    page = open_board()
    tile(page, first).focus()
    for key in ["Space", "ArrowRight", "Escape", "ArrowDown", "Space", "ArrowLeft", "ArrowUp"]:
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Backlog, place 1")
    page.keyboard.press("Space")
    expect_keys(cell(page, "Backlog"), second, parked)
    expect(tile(page, second)).to_be_focused()
    assert agent.keys(column="todo") == [first]

    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name=re.compile("Second"))).to_be_visible()
    page.keyboard.press("Escape")
    expect(tile(page, second)).to_be_focused()


def test_dropping_on_done_asks_for_a_reason_and_the_card_says_so(agent, open_board):
    key = agent.add()
    page = open_board()
    tile(page, key).drag_to(cell(page, "Done"))
    answer(page, "Cancel")
    assert agent("get_card", card=key)["column"] == "Todo"

    tile(page, key).drag_to(cell(page, "Done"))
    answer(page, "Override the gate", reason="Done by hand.")
    expect(cell(page, "Done")).to_contain_text("Override")
    completion = agent("get_card", card=key)["completion"]
    assert (completion["ground"], completion["reason"]) == ("override", "Done by hand.")

    tile(page, key).drag_to(cell(page, "Cancelled"))
    answer(page, "Cancel the card", reason="Not needed.")
    expect_keys(cell(page, "Cancelled"), key)
    tile(page, key).click()
    expect(page.locator(".lead")).to_contain_text("Cancelled: Not needed.")


def test_an_agents_work_and_its_death_appear_by_themselves(agent, start_agent, repo, open_board):
    key, later = agent.add("Work", criteria=["One", "Two"]), agent.add("Later", dependsOn=["1"])
    page = open_board()
    expect(tile(page, later)).to_contain_text(f"Waits for {key}")
    with start_agent(repo) as worker:
        worker("get_next_task", agent="builder")
        worker("update_card", card=key, tick=[1])
        expect(cell(page, "Doing")).to_contain_text(re.compile("1/2.*builder.*working"))
    expect(tile(page, key)).to_contain_text("stalled")

    page.get_by_role("link", name="Agents").click()
    click(page, "Release")
    expect(page.get_by_text("No one holds a card")).to_be_visible()
    assert agent.keys(ready=True) == [key]


def test_a_live_agents_card_is_moved_only_by_taking_it_over(agent, open_board):
    key = agent.claimed()
    page = open_board()
    tile(page, key).drag_to(cell(page, "Todo"))
    answer(page, "Take it over", reason="It is stuck in a loop.")
    expect_keys(cell(page, "Todo"), key)
    assert "taken_over" in [event["kind"] for event in agent("get_card_history", card=key)["events"]]


def test_search_filters_and_views_live_in_the_address(agent, open_board):
    crash = agent.add("Crash on login", type="bug", labels=["auth"])
    form, typo = agent.add("Login form", labels=["auth"]), agent.add("Typo", type="bug")
    page = open_board("label=auth")
    expect_keys(page, crash, form)
    page.get_by_label("Type", exact=True).select_option("bug")
    expect_keys(page, crash)
    page.reload()
    expect_keys(page, crash)

    click(page, "Save view")
    page.get_by_label("Open the board with this view").check()
    answer(page, "Save", name="Auth bugs")
    assert agent("view_get")["filter"] == {"label": "auth", "type": "bug"}
    page.goto(page.server.url)
    expect_keys(page, crash)
    click(page, "Clear")
    expect_keys(page, crash, form, typo)

    go_to(page, "Board")
    page.get_by_label("Type", exact=True).select_option("")
    click(page, "Save to “Auth bugs”")
    expect(page.get_by_role("button", name="Delete view")).to_be_visible()
    assert agent("view_get")["filter"] == {"label": "auth"}
    click(page, "Clear")
    expect_keys(page, crash, form, typo)

    page.keyboard.press("/")
    page.keyboard.type("logn")
    expect_keys(page, crash, form)
    page.keyboard.type(" zebra")
    expect(page.get_by_text("No card matches")).to_be_visible()
    page.goto(f"{page.server.url}/?label=nonesuch")
    expect(page.get_by_role("alert")).to_contain_text("auth")


def test_a_default_view_that_cannot_run_can_be_deleted(agent, open_board):
    key = agent.add()
    agent("view_create", name="This sprint", filter={"sprint": "current"})
    agent("view_set_default", view="This sprint")
    page = open_board()
    expect(page.get_by_role("alert")).to_contain_text("No sprint is active")
    click(page, "Delete view")
    answer(page, "Delete")
    expect_keys(page, key)


def test_a_drop_in_another_lane_changes_the_sprint_or_the_epic(agent, open_board):
    agent("create_sprint", name="One")
    epic = agent.add("Payments", type="epic")
    child, loose = agent.add("Child", parent=epic), agent.add("Loose")
    page = open_board("lanes=sprint")
    tile(page, loose).drag_to(cell(page, "Todo, One"))
    expect_keys(cell(page, "Todo, One"), loose)
    page.get_by_role("link", name="Epics").click()
    expect_keys(cell(page, "Todo, Payments"), child)
    tile(page, loose).drag_to(cell(page, "Backlog, Payments"))
    expect_keys(cell(page, "Backlog, Payments"), loose)
    card = agent("get_card", card=loose)
    assert (card["sprint"], card["epic"], card["column"]) == ("One", epic, "Backlog")

    childless = agent.add("Coupons", type="epic")
    page.get_by_role("link", name="Coupons").click()
    click(page, "Add a child")
    answer(page, "Add", title="First child")
    assert agent("get_card", card=childless)["childCount"] == 1


def test_boards_are_switched_and_long_columns_unfold_on_a_phone(agent, open_board):
    agent("create_cards_bulk", cards=[{"title": "x" * 300}] * 40)
    agent("create_board", name="Site")
    page = open_board(viewport=PHONE, has_touch=True, is_mobile=True)
    click(page, "New card")
    page.keyboard.type("Out of sight\n")
    expect(page.get_by_role("alert")).to_contain_text("Added API-41")
    click(page, "Dismiss")
    click(page, "16 more")
    expect(page.locator(".tile")).to_have_count(41)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    tile(page, "API-41").tap()
    page.get_by_label("Column", exact=True).select_option("Backlog")
    click(page, "Close")
    expect_keys(cell(page, "Backlog"), "API-41")
    click(page, "Menu")
    page.get_by_label("Board", exact=True).select_option(label="Site")
    expect(page.get_by_text("No cards yet")).to_be_visible()


def test_the_link_works_once_and_a_lost_server_is_reported(agent, open_board, new_page):
    key = agent.add("Private")
    page = open_board()
    stranger = new_page()
    for address in (page.server.url, page.link):
        stranger.goto(address)
        expect(stranger.get_by_role("heading")).to_have_text("Open the board from your terminal")
    expect(stranger.get_by_text("has been used")).to_be_visible()
    assert "token" not in page.url

    page.server.close()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect_keys(page, key)


def test_the_theme_follows_the_system_until_one_is_chosen(agent, open_board):
    agent.add()
    page = open_board(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(16, 17, 20)")
    click(page, "Light or dark")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(251, 251, 252)")


def test_the_first_board_is_made_on_the_page(new_page):
    with local_board() as (_, link):
        page = new_page()
        page.goto(link)
        click(page, "New board")
        answer(page, "Create", name="Site", prefix="web")
        click(page, "Add a card yourself")
        page.keyboard.type("First\n")
        expect_keys(page, "WEB-1")

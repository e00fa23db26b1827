"""An action does what was meant, once, and asks first where something follows from it."""

from playwright.sync_api import expect

from tests.server.web.reading import answer, cell, click, expect_keys, go_to, notice, question, tile
from tests.support.browser import DESKTOP, ON_A_PHONE

# The page's clock stands still, so that a second click counts as a quick one on a busy machine too.
STOP_THE_CLOCK = "performance.now = () => 1"


def test_a_second_click_or_key_does_not_reach_another_row(agent, start_agent, repo, open_board):
    with start_agent(repo) as lost:
        keys = [lost.claimed(), lost.claimed()]
    page = open_board("page=agents")
    page.evaluate(STOP_THE_CLOCK)
    release = page.get_by_role("button", name="Release")
    box = release.first.bounding_box()
    page.mouse.click(box["x"] + 20, box["y"] + 10)
    expect(release).to_have_count(1)
    assert release.bounding_box() == box
    page.mouse.click(box["x"] + 20, box["y"] + 10)

    go_to(page, "Settings")
    assert len(set(agent.keys(ready=True)) & set(keys)) == 1
    page.get_by_role("button", name="Move Review earlier").focus()
    for place in (2, 1):
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr").nth(place)).to_contain_text("Review")


def test_arrow_keys_in_a_select_choose_nothing_until_enter(agent, open_board):
    key = agent.add()
    page = open_board(f"card={key}", viewport=DESKTOP, is_mobile=False)
    page.get_by_label("Column", exact=True).focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator("select:open")).to_have_count(1)
    for name in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(name)
    expect(notice(page)).to_contain_text(f"Moved {key} to Review.")
    assert [event["kind"] for event in agent("get_card_history", card=key)["events"]] == ["moved", "created"]


def test_what_follows_is_named_before_a_card_is_taken_reopened_or_overridden(agent, open_board):
    held = agent.add()
    agent("claim_card", card=held, agent="builder")
    epic = agent.add(type="epic")
    child, done = agent.add(parent=epic), agent.add(criteria=["One", "Two"])
    agent.force_done(done)
    page = open_board(f"card={held}")
    click(page, "Delete this card")
    expect(question(page)).to_contain_text(f"builder is working on {held}. It loses the card")
    answer(page, "Cancel")
    for key, column, consequence in [
        (held, "Cancelled", f"builder is working on {held}."),
        (done, "Todo", "All 2 criteria are unticked"),
        (epic, "Done", f"{epic} has 1 open child card: {child}."),
    ]:
        page.goto(f"{page.server.url}/?card={key}")
        former = page.get_by_label("Column", exact=True).input_value()
        page.get_by_label("Column", exact=True).select_option(column)
        expect(question(page)).to_contain_text(consequence)
        answer(page, "Cancel")
        expect(page.get_by_label("Column", exact=True)).to_have_value(former)


def test_what_follows_is_named_before_sprints_and_columns_change(agent, open_board):
    for name in ("One", "Two", "Three"):
        agent("create_sprint", name=name)
    agent("activate_sprint", sprint="One")
    key = agent.claimed(sprint="One")
    agent("move_card", card=key, column="review")
    agent("create_column", name="QA", role="review")
    page = open_board("page=settings")
    click(page.get_by_role("row", name="Two"), "Start")
    expect(question(page)).to_contain_text(f"Two takes its 1 open card: {key}.")
    answer(page, "Start")
    click(page, "Complete")
    expect(question(page).get_by_role("option")).to_have_text(["Three", "No sprint"])
    answer(page, "Complete")
    assert agent("get_card", card=key)["sprint"] == "Three"

    expect(page.get_by_role("button", name="Delete Todo")).to_be_disabled()
    click(page, "Delete Review")
    expect(question(page)).to_contain_text("It has 1 card, and 1 claim on them.")
    expect(question(page).get_by_role("option")).to_have_text(
        ["QA (review)", "Backlog (backlog, which ends 1 claim)", "Todo (todo, which ends 1 claim)"]
    )


def test_a_refused_drop_changes_nothing_and_a_card_out_of_sight_is_announced(agent, open_board):
    epic = agent.add("Payments", type="epic")
    agent.add("Child", parent=epic)
    key = agent.add("Later", dependsOn=[epic])
    page = open_board("lanes=epic", viewport=DESKTOP, is_mobile=False)
    tile(page, key).drag_to(cell(page, "Backlog, Payments"))
    expect(notice(page)).to_contain_text("That would make a loop")
    expect_keys(cell(page, "Todo, No epic"), key)

    page.get_by_label("Search cards").fill("later")
    expect_keys(page, key)
    click(page, "New card")
    page.keyboard.type("Hidden by the search\n")
    notice(page).get_by_role("link", name="API-4 Hidden by the search").click()
    expect(page.locator("#card-title")).to_have_text("Hidden by the search")


def test_a_finger_that_rests_on_a_card_carries_it_to_the_next_column(agent, open_board):
    key = agent.add(column="backlog")
    page = open_board(**ON_A_PHONE)
    screen = page.context.new_cdp_session(page)

    def touch(kind, *points):
        screen.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in points]}
        )

    y = tile(page, key).bounding_box()["y"] + 40
    touch("touchStart", (100, y))
    expect(tile(page, key)).to_have_attribute("data-carried", "")
    for x in (150, 250, 341):
        touch("touchMove", (x, y))
    expect(cell(page, "Todo")).to_have_attribute("data-drop", "")
    touch("touchEnd")
    expect_keys(cell(page, "Todo"), key)
    expect(page.locator("#panel")).to_be_hidden()


def test_twenty_cards_get_a_label_a_priority_and_an_assignee_in_eight_clicks(agent, open_board):
    agent("create_cards_bulk", cards=[{"title": "A card", "labels": ["old"]}] * 30)
    agent("add_person", name="Mira")
    page = open_board()
    page.get_by_role("checkbox", name="Select API-1", exact=True).click()
    tile(page, "API-20").click(modifiers=["Shift"])
    bar = page.get_by_role("toolbar")
    click(bar, "Labels")
    answer(page, "Apply", addLabels="new")
    for label, value in {"Set the priority": "high", "Set the assignee": "Mira"}.items():  # two clicks each
        bar.get_by_label(label).select_option(value)
        expect(bar.get_by_label(label)).to_have_value("")
    expect(page.locator(".tile .avatar")).to_have_count(20)
    assert len(agent.keys(label="new", priority="high", assignee="Mira")) == 20
    click(page, "Undo")
    expect(page.locator(".tile .avatar")).to_have_count(0)
    assert len(agent.keys(label="old", priority="high")) == 20

    click(bar, "All 30 that match")
    expect(bar).to_contain_text("30 selected")
    click(bar, "Delete")
    expect_keys(page)
    click(page, "Undo")
    tile(page, "API-1").focus()
    for name in ("x", "ArrowDown", "ArrowDown", "Shift+ArrowDown"):
        page.keyboard.press(name)
    expect(page.locator(".selected .key")).to_have_text(["API-1", "API-3", "API-4"])


def test_a_selected_card_that_is_deleted_elsewhere_does_not_stop_the_others(agent, open_board):
    kept, deleted = agent.add(), agent.add()
    page = open_board()
    for key in (kept, deleted):
        tile(page, key).press("x")
    agent("delete_card", card=deleted)
    page.get_by_label("Set the priority").select_option("high")
    expect(notice(page)).to_contain_text(f"Changed {kept}.")
    assert agent.keys(priority="high") == [kept]

import re

from playwright.sync_api import expect

from tests.board.monitor.conftest import Reporter
from tests.board.monitor.events import batch, error, frame, span, transaction
from tests.server.web.reading import answer, click, go_to, tile


def test_the_graph_puts_each_card_after_those_it_waits_for(agent, open_board):
    first, free = agent.add("First"), agent.add("Free")
    second = agent.add("Second", dependsOn=[first])
    third = agent.add("Third", dependsOn=[second, free])
    page = open_board("page=graph")
    lefts = [tile(page, key).bounding_box()["x"] for key in (free, first, second, third)]
    assert lefts[0] == lefts[1] < lefts[2] < lefts[3]
    assert (page.locator(".graph > svg path").count(), page.locator("path.critical").count()) == (3, 2)
    expect(page.locator(".tile", has_text="Ready").locator(".key")).to_have_text([first, free])
    tile(page, third).click()
    expect(page.locator("#panel")).to_contain_text(f"Waits for {free}, {second}")


def test_charts_draw_the_reports_figures_and_give_them_as_tables(agent, open_board):
    agent("create_sprint", name="One")
    done, _ = agent.add(points=3, sprint="One"), agent.add(points=5, sprint="One")
    page = open_board("page=charts")
    expect(page.get_by_text("No burndown yet")).to_be_visible()
    agent("activate_sprint", sprint="One")
    agent("claim_card", card=done)
    agent.force_done(done)
    burndown = page.get_by_role("figure", name="Burndown of One, in points")
    burndown.get_by_text("Figures").click()
    expect(burndown.locator("tbody tr").first.locator("td:nth-child(n+3)")).to_have_text(["8", "5"])
    flow = page.get_by_role("figure", name="Cumulative flow")
    plot = flow.locator(".plot")
    plot.hover(position={"x": plot.bounding_box()["width"] - 1, "y": 50})
    expect(flow.locator(".tip .swatch")).to_have_text(["Done1", "Review0", "Doing0", "Todo1", "Backlog0"])
    expect(page.get_by_role("figure", name="Cycle time").locator("path.line").first).to_have_attribute(
        "d", re.compile("M100")
    )
    expect(page.locator(".shares")).to_have_text("Override1")


def test_decisions_are_superseded_and_found_by_id_and_card(agent, open_board):
    key = agent.add()
    agent("log_decision", decision="Use floats", confidence="unverified", card=key)
    agent("log_decision", decision="Use tabs", confidence="unverified")
    page = open_board("page=decisions")
    click(page.locator('[data-key="D1"]'), "Supersede")
    answer(page, "Record", decision="Use cents")
    expect(page.get_by_text("Superseded by D3")).to_be_visible()
    assert agent("list_decisions")["decisions"][0]["source"] == "person"

    for typed, found in {"d2": ["tabs"], key: ["cents", "floats"], "": ["cents", "tabs", "floats"]}.items():
        page.get_by_label("Search decisions").fill(typed)
        expect(page.locator("article h2")).to_contain_text(found)
        expect(page.locator("article")).to_have_count(len(found))


def test_columns_and_sprints_are_managed(agent, open_board):
    key = agent.add(column="review")
    page = open_board("page=settings")
    click(page, "New column")
    answer(page, "Save", name="QA", role="review")
    click(page, "Move QA earlier")
    expect(page.locator("tbody tr").nth(3)).to_contain_text("QA")
    click(page, "Change QA")
    answer(page, "Save", name="Testing", wipLimit="3")
    click(page, "Delete Review")
    answer(page, "Delete", moveTo="Testing")
    column = agent("list_columns")["columns"][3]
    assert (column["name"], column["wipLimit"], column["cards"][0]["key"]) == ("Testing", 3, key)

    click(page, "New sprint")
    answer(page, "Save", name="One")
    click(page, "Start")
    click(page, "Complete")
    answer(page, "Complete")
    assert agent("list_sprints")["sprints"][0]["state"] == "completed"
    go_to(page, "Charts")
    expect(page.get_by_role("figure", name="Velocity")).to_be_visible()
    go_to(page, "Settings")
    click(page, "Delete One")
    answer(page, "Delete")
    assert agent("list_sprints")["total"] == 0


def test_a_board_is_renamed_archived_deleted_and_erased(agent, open_board):
    key = agent.add()
    page = open_board("page=settings")
    click(page, "Rename")
    answer(page, "Rename", name="Shop")
    expect(page).to_have_title("Settings · Shop")
    click(page, "Archive")
    answer(page, "Archive")
    expect(page.get_by_text("This board is archived")).to_be_visible()
    expect(page.get_by_role("button", name="New column")).to_have_count(0)
    click(page, "Delete")
    answer(page, "Delete")
    click(page, "Restore")
    expect(page.get_by_role("button", name="New column")).to_be_visible()
    assert agent.keys() == [key]

    click(page, "Delete")
    answer(page, "Delete")
    click(page, "Erase for good")
    answer(page, "Erase", name="Shop")
    assert agent("list_boards", state="all")["total"] == 0


def test_the_monitor_leads_from_a_dsn_to_a_card_and_shows_events_as_text(agent, open_board):
    hostile = "<img src=x onerror=alert(1)> [a](https://example.invalid)"
    agent.add()
    page = open_board("page=monitor")
    click(page, "Get a DSN")
    application = Reporter(page.get_by_role("textbox", name="DSN").input_value())
    answer(page, "Done")
    click(page, "New alert")
    answer(page, "Create", name="Watch")
    application.send(
        error(value=hostile, frames=[frame(hostile)]),
        batch(span(hostile, ms=200), span(hostile, ms=200, status="error")),
    )
    application.send(
        transaction("/cart", measurements={"lcp": {"value": 5000}}), ("event", {"message": "Bare"})
    )
    expect(page.locator(".figure b")).to_have_text(["2", "3", "200 ms", "33.3%"])
    expect(page.get_by_role("row", name="/cart 5 s").locator(".is-bad")).to_be_visible()
    expect(page.locator(".plot")).to_have_count(4)
    page.get_by_role("button", name="Seen").first.click()
    expect(page.locator(".banner")).to_have_count(1)

    page.get_by_role("table").get_by_role("link", name="Bare").click()
    expect(page.locator(".facts")).to_contain_text("Unresolved")
    click(page, "Resolve")
    expect(page.locator(".facts")).to_contain_text("Resolved")
    page.go_back()
    page.get_by_role("table").get_by_role("link", name="KeyError").click()
    expect(page.get_by_role("listitem")).to_contain_text(hostile)
    click(page, "Make a card")
    page.get_by_role("link", name="API-2").click()
    expect(page.locator("#panel")).to_contain_text("onerror")
    expect(page.locator("#panel").get_by_role("link", name="E-1 in the monitor")).to_be_visible()
    assert page.locator("[onerror], a[href*='example.invalid']").count() == 0

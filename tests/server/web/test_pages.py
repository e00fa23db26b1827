import re

from playwright.sync_api import expect

from tests.board.monitor.conftest import Reporter
from tests.board.monitor.events import batch, error, frame, span, transaction
from tests.server.web.reading import answer, click, tile


def test_the_graph_puts_each_card_after_those_it_waits_for(agent, open_board):
    first, free = agent.add("First"), agent.add("Free")
    second = agent.add("Second", dependsOn=[first])
    third = agent.add("Third", dependsOn=[second, free])
    page = open_board("page=graph")
    lefts = [tile(page, key).bounding_box()["x"] for key in (free, first, second, third)]
    assert lefts[0] == lefts[1] < lefts[2] < lefts[3]
    assert (page.locator(".graph > svg path").count(), page.locator("path.critical").count()) == (3, 2)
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


def test_decisions_and_the_context_are_written_and_a_crossed_edit_is_noticed(agent, open_board):
    agent("log_decision", decision="Use floats", confidence="unverified")
    page = open_board("page=decisions")
    click(page, "Supersede")
    answer(page, "Record", decision="Use cents")
    expect(page.get_by_text("Superseded by D2")).to_be_visible()
    assert agent("list_decisions")["decisions"][0]["source"] == "person"

    click(page, "Edit")
    page.locator("dialog textarea").fill("Mine")
    agent("set_project_context", text="Theirs")
    click(page, "Save")
    expect(page.locator("dialog pre")).to_have_text("Theirs")
    answer(page, "Replace theirs")
    expect(page.locator(".box .markdown")).to_have_text("Mine")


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
    page.reload()
    expect(page.locator(".figure b")).to_have_text(["2", "3", "200 ms", "33.3%"])
    expect(page.get_by_role("row", name="/cart 5 s").locator(".is-bad")).to_be_visible()
    expect(page.locator(".plot")).to_have_count(4)
    page.get_by_role("button", name="Seen").first.click()
    expect(page.locator(".banner")).to_have_count(0)

    page.get_by_role("link", name="Bare").click()
    expect(page.locator(".facts")).to_contain_text("Unresolved")
    click(page, "Resolve")
    expect(page.locator(".facts")).to_contain_text("Resolved")
    page.go_back()
    page.get_by_role("link", name="KeyError").click()
    expect(page.get_by_role("listitem")).to_contain_text(hostile)
    click(page, "Make a card")
    page.get_by_role("link", name="API-2").click()
    expect(page.locator("#panel")).to_contain_text("onerror")
    assert page.locator("[onerror], a[href*='example.invalid']").count() == 0

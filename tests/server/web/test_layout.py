"""What has to be in sight, and within a finger's reach."""

from playwright.sync_api import expect

from tests.board.monitor.conftest import Reporter
from tests.board.monitor.events import error
from tests.server.web.reading import go_to, sign_in, tile
from tests.support.browser import ON_A_PHONE

OUT_OF_REACH = """() => [...document.querySelectorAll(".page :is(button, select)")].filter(control => {
    const { height, right } = control.getBoundingClientRect();
    return control.checkVisibility() && (height < 44 || right > innerWidth);
}).map(control => control.ariaLabel ?? control.textContent)"""


def test_on_a_phone_buttons_lane_names_and_search_results_are_in_sight(agent, open_board):
    agent("create_sprint", name="A sprint with a long name", startDate="2030-01-01", endDate="2030-01-14")
    agent.add("Parked", column="backlog")
    key = agent.add("Wanted", column="review")
    page = open_board("lanes=sprint", **ON_A_PHONE)
    page.get_by_label("Search cards").fill("wanted")
    expect(page.locator(".tile")).to_have_count(1)
    expect(tile(page, key)).to_be_in_viewport(ratio=1)
    expect(page.locator("summary").get_by_text("No sprint")).to_be_in_viewport(ratio=1)

    Reporter(agent("monitor_setup", url=page.server.url)["dsn"]).send(error(value="x" * 200))
    for name in ("Settings", "Monitor"):
        go_to(page, name)
        assert page.evaluate(OUT_OF_REACH) == []


def test_long_settings_scroll_by_themselves_and_agents_names_keep_their_ends(team, member, new_page):
    ada = member()
    for number in range(12):
        team.add_user(f"member {number}")
    key = ada("claim_card", card=ada.add(), agent="a-very-long-builder-label-3")["card"]["key"]
    page = sign_in(new_page(viewport={"width": 1280, "height": 720}, is_mobile=False), team, "ada")
    name = tile(page, key).locator(".name")
    assert name.evaluate("name => name.firstChild.scrollWidth > name.firstChild.clientWidth")
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    go_to(page, "Settings")
    assert page.evaluate("document.documentElement.scrollHeight") == 720

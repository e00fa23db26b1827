"""An action hits what the person sees, and a plan can be read."""

from playwright.sync_api import expect

from tests.server.web.reading import answer, cell, click, expect_keys, go_to, notice, question, tile
from tests.support.browser import ON_A_PHONE

LAPTOP = {"viewport": {"width": 1280, "height": 800}, "is_mobile": False}
PLAN = "# Shop\n\n" + "".join(
    f"## Phase {number}: {title}\n\n"
    + "".join(f"- [ ] T{number}0{at} [P] {title} {at}\n" for at in range(4))
    + "\n"
    for number, title in enumerate(["Setup", "Cart", "Polish"], 1)
)


def test_a_card_that_leaves_the_filter_leaves_the_selection(agent, open_board):
    leaving, staying = agent.add(priority="high"), agent.add(priority="high")
    page = open_board("priority=high")
    tile(page, leaving).press("x")
    page.get_by_label("Set the priority").select_option("low")
    expect_keys(page, staying)
    tile(page, staying).press("x")
    click(page, "Delete")
    expect_keys(page)
    assert agent.keys() == [leaving]


def test_drags_reopen_take_the_selection_along_and_leave_a_sorted_order_alone(agent, open_board):
    first, second, third, done = (agent.add(priority="urgent", points=13) for _ in range(4))
    agent.force_done(done)
    page = open_board("orderBy=newest", **LAPTOP)
    key = tile(page, first).locator(".key")
    assert key.evaluate("key => key.scrollWidth <= key.clientWidth")
    tile(page, first).drag_to(tile(page, third), target_position={"x": 40, "y": 4})
    expect(notice(page)).to_contain_text("sorted by newest")
    assert agent.keys(orderBy="position", open=True) == [first, second, third]

    for selected in (first, third):
        tile(page, selected).press("x")
    tile(page, first).drag_to(cell(page, "Backlog"))
    expect_keys(cell(page, "Backlog"), third, first)
    tile(page, done).drag_to(cell(page, "Doing"))
    answer(page, "Reopen")
    expect_keys(cell(page, "Doing"), done)


def test_sprints_go_by_their_dates(agent, open_board):
    agent("create_sprint", name="Later", startDate="2090-02-01", endDate="2090-02-14")
    agent("create_sprint", name="Sooner", startDate="2090-01-01", endDate="2090-01-14")
    agent("create_sprint", name="Now")
    agent.add(sprint="Now")
    page = open_board("page=settings")
    click(page.get_by_role("row", name="Later"), "Start")
    expect(question(page)).to_contain_text("planned to begin on Feb 1, 2090")
    answer(page, "Cancel")
    click(page.get_by_role("row", name="Now"), "Start")
    page.get_by_role("button", name="Complete").press("Enter")
    expect(question(page).locator("option:checked")).to_have_text("Sooner")


def test_a_plan_is_read_by_its_epic_in_order_with_few_arrows_on_a_phone(agent, cli, repo, open_board):
    repo.write("tasks.md", PLAN).commit()
    cli("import", "tasks.md", "--yes")
    page = open_board("epic=API-1&lanes=epic", **ON_A_PHONE)
    expect(page.locator(".tile")).to_have_count(12)
    expect(page.locator(".lane-name b")).to_have_text(
        ["Phase 1: Setup", "Phase 2: Cart", "Phase 3: Polish", "No epic"]
    )
    expect(page.locator(".tile").first).to_be_in_viewport(ratio=1)
    expect(page.locator("main .board-name")).to_be_visible()
    go_to(page, "Dependencies")
    expect(page.locator(".graph > svg > path")).to_have_count(16)  # four in and four out, twice

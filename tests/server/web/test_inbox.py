"""Every item of the inbox is settled on the page."""

from playwright.sync_api import expect

from board_mcp.toolkit.calls import Call
from board_mcp.workspace import approvals
from board_mcp.workspace.inbox.reviews import send_diff
from tests.board.inbox.conftest import SKIP, complete_with
from tests.server.web.reading import answer, click, expect_keys, go_to, item, question, sign_in, tile
from tests.support.browser import ON_A_PHONE, PHONE
from tests.support.landing import Project
from tests.support.team import Browser

KEEP_NOTIFICATIONS = """() => {
    window.notified = [];
    window.Notification = class extends Notification {
        static permission = "granted"; // the headless shell grants none
        static requestPermission = async () => "granted";
        constructor(title, options) { super(title, options); notified.push(`${title}: ${options.body}`); }
    };
}"""


def hold(agent, key, *findings):
    complete_with(agent, key, *findings)
    with Call(client="test"):
        send_diff(agent.app.workspace(writing=True), key)


def test_questions_stalled_and_blocked_cards_are_counted_announced_and_settled(
    agent, start_agent, repo, open_board
):
    asking, blocked = agent.claimed(), agent.add()
    agent("update_card", card=blocked, blocked="No key yet")
    with start_agent(repo) as lost:
        stalled = lost.claimed()
    page = open_board("page=inbox")
    page.evaluate(KEEP_NOTIFICATIONS)
    click(page, "Notify me")
    expect(page.get_by_role("button", name="Notifying")).to_be_visible()
    agent("ask_user", card=asking, question="Round up?", options=["Up", "Down"])
    expect(page).to_have_title("(3) Inbox · api")
    expect(page.locator(".tally.of-inbox")).to_have_text("3")
    assert page.evaluate("notified") == [f"Question · {asking}: Round up?"]

    go_to(page, "Agents")
    expect(page.locator(f'article[data-key="{asking}"] .holder')).to_contain_text("asking")
    page.go_back()
    page.get_by_label("Answer").fill("As the bank does.")
    click(page, "Down")
    click(item(page, f"Blocked {blocked}"), "Unblock")
    expect(item(page, f"Blocked {blocked}")).to_have_count(0)
    page.mouse.move(0, 0)
    click(item(page, f"Stalled {stalled}"), "Hand it back")
    expect(page).to_have_title("Inbox · api")
    assert agent("get_card", card=asking)["questions"][0]["answer"] == "Down\n\nAs the bank does."
    assert agent.keys(ready=True) == [blocked, stalled]


def test_a_diff_of_200_files_is_reviewed_on_a_phone_sent_back_and_then_accepted(agent, repo, open_board):
    (repo.root / "test_app.py").unlink()
    repo.write("app.py", "one\ntwo\nthree\n").commit()
    agent("setup_validation", commands=[])
    key = agent.claimed()
    repo.write("app.py", f"one\n<b>{'wide ' * 60}\nthree\n")
    for number in range(199):
        repo.write(f"added/file_{number:03}.txt", "a line\n" * 30)
    hold(agent, key, SKIP)
    page = open_board("page=inbox", **ON_A_PHONE)
    expect(item(page, f"Review {key}")).to_contain_text("A test is skipped.")
    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.locator(".file")).to_have_count(200)
    expect(page.locator(".file").first.locator(".line.held")).to_contain_text("<b>wide")
    assert page.locator(".line").count() < 500
    assert page.locator(".page").evaluate("page => page.scrollWidth") == PHONE["width"]

    click(page, "Comment on removed line 2 of app.py")
    page.keyboard.type("Why did this go?")
    page.get_by_role("button", name="added/file_198.txt").click()
    click(page, "Comment on line 30 of added/file_198.txt")
    page.keyboard.type("Too long")
    page.reload()
    expect(page.get_by_label("Your comment on line 30 of added/file_198.txt")).to_have_value("Too long")
    click(page, "Ask for changes")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    comments = agent("get_card", card=key)["sentBack"][0]["comments"]
    assert sorted(comments, key=lambda comment: comment["line"]) == [
        {"file": "app.py", "line": 2, "side": "old", "text": "Why did this go?"},
        {"file": "added/file_198.txt", "line": 30, "side": "new", "text": "Too long"},
    ]

    agent("claim_card", card=key)
    hold(agent, key, SKIP)
    page.get_by_role("link", name="Review", exact=True).click()
    click(page, "Accept")
    expect(question(page)).to_contain_text("Held: A test is skipped.")
    answer(page, "Accept")
    page.locator(".toast").get_by_role("link", name=key).click()
    expect(page.locator(".proof").first).to_contain_text("Held, and accepted by")


def test_an_approval_is_denied_or_granted_and_a_done_card_lands(agent, repo, tmp_path, open_board):
    project = Project(agent, tmp_path)
    done, _ = project.done({"feature.txt": "new\n"})
    asked = [agent.refused("APPROVAL_REQUIRED", "validate", card=agent.claimed(), run=True) for _ in range(2)]
    page = open_board("page=inbox")
    click(item(page, "Approval API-2"), "Deny")
    expect(page.locator(".toast")).to_contain_text("Denied.")
    click(item(page, "Approval API-3"), "See what it would do")
    expect(question(page)).to_contain_text("sh check.sh")
    answer(page, "Allow")
    states = [approvals.find_request(agent.app.machine, request["id"])["state"] for request in asked]
    assert states == ["denied", "allowed"]
    go_to(page, "Agents")
    expect(page.locator(".event", has_text="a request")).to_contain_text(["allowed", "denied"])
    page.go_back()

    click(item(page, f"Landing {done}"), "Land")
    expect(question(page)).to_contain_text("sh check.sh")
    answer(page, "Land")
    go_to(page, "Board")
    page.get_by_label("Landing").select_option("landed")
    expect_keys(page, done)
    assert (repo.root / "feature.txt").read_text() == "new\n"
    tile(page, done).click()
    page.get_by_role("link", name="See the changes").click()
    expect(page.locator(".line.added code")).to_have_text(["new"])


def test_a_team_server_shows_an_approval_but_cannot_decide_it(team, member, new_page):
    ada = member()
    request = ada.refused("APPROVAL_REQUIRED", "validate", card=ada.claimed(), run=True)["id"]
    page = sign_in(new_page(), team, "ada", "page=inbox")
    expect(page.get_by_role("article")).to_contain_text(f"approvals allow-once {request}")
    assert team.browser("ada").code("/api/machine/decide", id=request, decision="once") == "NOT_FOUND"

    go_to(page, "Settings")
    page.get_by_label("Keep the diffs").click()
    answer(page, "Keep them")
    assert ada("configure_inbox")["shareCode"] is True


def test_only_the_browser_that_came_by_the_link_decides_an_approval(agent, open_board):
    agent.add()
    stranger = Browser(open_board().server.url)
    assert stranger.code("/api/machine/decide", id="any", decision="once") == "AUTH_REQUIRED"

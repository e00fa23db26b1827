from playwright.sync_api import expect

from board_mcp.workspace.team.accounts import DEVICE_GRANT
from tests.server.web.reading import (
    answer,
    click,
    expect_keys,
    fill,
    go_to,
    open_menu,
    question,
    shown_once,
    sign_in,
    tile,
)
from tests.support.team import PASSWORD, Browser


def test_from_the_first_administrator_to_an_invited_viewer(team, new_page):
    owner, guest = new_page(), new_page()
    owner.goto(team.url)
    expect(owner.get_by_role("heading")).to_have_text("No one has an account yet")
    owner.goto(f"{team.url}/setup#{team.setup_token}")
    fill(owner, "Create the account", name="admin", password=PASSWORD, org="Shop")
    click(owner, "New board")
    answer(owner, "Create", name="API")
    click(owner, "Add a card yourself")
    owner.keyboard.type("Shared\n")
    expect_keys(owner, "API-1")
    go_to(owner, "Settings")
    click(owner, "Invite")
    answer(owner, "Make a link", role="viewer")

    guest.goto(shown_once(owner, "Invitation link"))
    fill(guest, "Create the account", name="guest", password=PASSWORD)
    expect(tile(guest, "API-1")).to_be_visible()
    expect(guest.get_by_role("button", name="New card")).to_have_count(0)

    expect(guest.get_by_role("option", name="New board…", include_hidden=True)).to_have_count(0)

    owner.get_by_label("Role of guest").select_option("member")
    answer(owner, "Change the role")
    expect(guest.get_by_role("button", name="New card")).to_be_visible()

    tile(guest, "API-1").click()
    guest.get_by_label("Comment").fill("Half a thought")
    click(owner, "Remove guest")
    answer(owner, "Remove")
    expect(guest.get_by_role("alert")).to_contain_text("you are not a member of its organization any more")
    expect(guest.locator("pre")).to_have_text("Half a thought")
    expect_keys(guest)
    open_menu(guest)
    click(guest, "Sign out")
    answer(guest, "Sign out and erase")
    expect(guest.get_by_text("Forgot your password")).to_be_visible()
    assert "Half a thought" not in guest.evaluate("JSON.stringify(localStorage)")


def test_signing_in_approving_a_device_keys_and_signing_out(team, new_page):
    Browser(team.url, team.add_user("dev", password=PASSWORD))("create_board", name="API")
    device = Browser(team.url)
    asked = device.send("POST", "/oauth/device_authorization", b"client_id=an+agent")[2]
    page = new_page()
    page.goto(asked["verification_uri_complete"])
    fill(page, "Sign in", name="dev", password="not the password")
    expect(page.get_by_role("alert")).not_to_be_empty()
    fill(page, "Sign in", password=PASSWORD)
    click(page, "Continue")
    expect(page.locator(".facts")).to_contain_text("an agent")
    click(page, "Approve")
    expect(page.get_by_role("heading")).to_have_text("Approved")
    granted = device.send(
        "POST", "/oauth/token", f"grant_type={DEVICE_GRANT}&device_code={asked['device_code']}".encode()
    )
    assert Browser(team.url, granted[2]["access_token"]).user()["name"] == "dev"

    denied = device.send("POST", "/oauth/device_authorization", b"client_id=other")[2]
    page.goto(denied["verification_uri"])
    fill(page, "Continue", code=denied["user_code"].lower())
    click(page, "Deny")
    expect(page.get_by_role("heading")).to_have_text("Denied")
    assert team.sql("SELECT state FROM device_codes") == [("denied",)]

    page.goto(f"{team.url}/?page=settings")
    click(page, "New key")
    answer(page, "Create", name="Nightly")
    script = Browser(team.url, shown_once(page, "Your new key"))
    assert script.user()["name"] == "dev"
    click(page.get_by_role("row", name="Nightly"), "Revoke")
    answer(page, "Revoke")
    assert script.user() is None

    click(page, "Change password")
    expect(question(page)).to_contain_text(
        "signs out your other browsers, and your agents and terminals on 1 device"
    )
    answer(page, "Change", current=PASSWORD, password="another long one")
    open_menu(page)
    click(page, "Sign out")
    fill(page, "Sign in", name="dev", password="another long one")
    expect(page.get_by_role("heading", name="Board", exact=True)).to_be_visible()


def test_someone_with_an_account_joins_by_an_invitation(team, new_page):
    team.add_user("owner")
    team.add_user("outsider", org="Elsewhere", password=PASSWORD)
    owner = team.browser("owner")
    owner("create_board", name="API")
    link = team.url + owner("invite_member", org="Team", role="member")["path"]
    page = new_page()
    page.goto(link)
    click(page, "I already have an account")
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    fill(page, "Sign in", name="outsider", password=PASSWORD)
    click(page, "Join as outsider")
    expect(page.get_by_text("No cards yet")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("This link does not work")


def test_an_owner_lets_a_locked_out_member_back_in_before_any_board_exists(team, new_page):
    team.add_user("owner")
    team.add_user("dev", password=PASSWORD)
    codes = [Browser(team.url).code("/api/sign-in", name="dev", password="a wrong guess") for _ in range(11)]
    assert codes[-1] == "RATE_LIMITED"
    page = sign_in(new_page(), team, "owner")
    go_to(page, "Settings")
    click(page.get_by_role("row", name="dev"), "Reset password")
    answer(page, "Make a link")
    token = shown_once(page, "Password link").partition("#")[2]
    Browser(team.url).post("/api/invitation/accept", token=token, password="a brand new one")
    assert Browser(team.url).code("/api/sign-in", name="dev", password="a brand new one") is None

    team.browser("owner")("create_board", name="Made elsewhere")
    expect(page.get_by_role("row", name="Made elsewhere")).to_be_visible()


def test_a_reset_link_gives_an_owner_no_account_that_reaches_further(team):
    for name, role in {"admin": "owner", "owner": "owner", "dev": "member"}.items():
        team.add_user(name, role)
    team.add_user("stranger", org="Elsewhere")
    owner = team.browser("owner")
    assert owner.attempt("create_reset_link", {"user": "admin"})["code"] == "FORBIDDEN"
    assert team.browser("dev").attempt("create_reset_link", {"user": "owner"})["code"] == "FORBIDDEN"

    token = owner("create_reset_link", user="dev")["path"].partition("#")[2]
    invitation = team.browser("stranger")("invite_member")["path"].partition("#")[2]
    team.browser("dev").post("/api/invitation/accept", token=invitation)
    assert Browser(team.url).code("/api/invitation/accept", token=token, password=PASSWORD) == "FORBIDDEN"
    assert owner.attempt("create_reset_link", {"user": "dev"})["code"] == "FORBIDDEN"


def test_a_migrated_person_without_an_email_is_invited_as_themselves(team, new_page):
    team.add_user("owner")
    owner = team.browser("owner")
    owner("create_board", name="API")
    team.sql("INSERT INTO users (id, name) VALUES (50, 'Mira')")
    team.sql("INSERT INTO members (user_id, org_id, role) VALUES (50, 1, 'member')")
    key = owner("create_card", title="Hers", assignee="Mira")["key"]
    page = sign_in(new_page(), team, "owner", "page=settings")
    click(page, "Invite them")
    answer(page, "Make a link")
    link = shown_once(page, "Invitation link")
    mira = new_page()
    mira.goto(link)
    expect(mira.get_by_label("Your name")).to_have_value("Mira")
    fill(mira, "Create the account", password=PASSWORD)
    mira.get_by_label("Assignee").select_option("me")
    expect(mira.get_by_role("button", name="Clear")).to_be_visible()
    expect_keys(mira, key)

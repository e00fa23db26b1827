import pytest
from playwright.sync_api import expect

from board_mcp.workspace.team.accounts import DEVICE_GRANT
from tests.server.web.reading import answer, click, expect_keys, tile
from tests.support.team import PASSWORD, Browser, Team


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path / "server") as started:
        yield started


def fill(page, confirm, **fields):
    for name, value in fields.items():
        page.locator(f'[name="{name}"]').fill(value)
    click(page, confirm)


def shown_once(page, label):
    text = page.get_by_role("textbox", name=label).input_value()
    answer(page, "Done")
    return text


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
    owner.get_by_role("link", name="Settings").click()
    click(owner, "Invite")
    answer(owner, "Make a link", role="viewer")

    guest.goto(shown_once(owner, "Invitation link"))
    fill(guest, "Create the account", name="guest", password=PASSWORD)
    expect(tile(guest, "API-1")).to_be_visible()
    expect(guest.get_by_role("button", name="New card")).to_have_count(0)

    owner.reload()
    with owner.expect_response(lambda response: "set_member_role" in (response.request.post_data or "")):
        owner.get_by_label("Role of guest").select_option("member")
    guest.reload()
    expect(guest.get_by_role("button", name="New card")).to_be_visible()
    click(owner, "Remove guest")
    answer(owner, "Remove")
    expect(guest.get_by_role("alert")).to_be_visible()
    expect_keys(guest)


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
    answer(page, "Change", current=PASSWORD, password="another long one")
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

"""Accounts, as the page and a device use them."""

from urllib.parse import urlencode

import pytest

from board_mcp.board.people import enrol
from board_mcp.server import calls, hosting
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import clock
from board_mcp.workspace.team.accounts import DEVICE_GRANT
from tests.support.engines import on_both_engines
from tests.support.team import PASSWORD, Browser, running


def later(monkeypatch, milliseconds):
    moment = clock.now() + milliseconds
    monkeypatch.setattr(clock, "now", lambda: moment)


def token_of(link):
    return link["path"].partition("#")[2]


def oauth(team, path, **form):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return Browser(team.url).send("POST", f"/oauth/{path}", urlencode(form).encode(), headers)[2]


@on_both_engines
def test_the_printed_link_makes_the_administrator_once(team):
    page, second = team.browser(), hosting.setup_path(team.service).partition("#")[2]
    assert page.send("GET", "/api/session")[2]["needsSetup"]
    assert page.code("/api/setup", token="wrong", name="eve", password=PASSWORD) == "LINK_INVALID"
    assert page.code("/api/setup", token=team.setup_token, name="Ada", password="short") == "INVALID_ARGUMENT"
    page.post("/api/setup", token=team.setup_token, name="Ada", email="ada@example.com", password=PASSWORD)
    assert page.user()["admin"]
    assert page("list_organizations")["organizations"][0]["role"] == "owner"
    for token in (team.setup_token, second):
        assert team.browser().code("/api/setup", token=token, name="eve", password=PASSWORD) == "LINK_INVALID"
    assert hosting.setup_path(team.service) is None
    assert (
        team.browser().post("/api/sign-in", name=" ADA@example.com", password=PASSWORD)["user"]["name"]
        == "Ada"
    )


def test_a_cookie_counts_only_with_its_csrf_token_and_until_sign_out(team):
    team.add_user("ada", password=PASSWORD)
    page = team.browser()
    _, headers, _ = page.send("POST", "/api/sign-in", {"name": "ada", "password": PASSWORD})
    assert {"HttpOnly", "SameSite=Strict"} <= set(headers["Set-Cookie"].split("; "))
    session = dict(page.headers)
    as_key = {"Authorization": "Bearer " + session["Cookie"].partition("=")[2]}
    for change in ({"X-CSRF-Token": ""}, {"X-CSRF-Token": "0" * 64}, {"Cookie": ""}, as_key):
        assert page.send("POST", "/api/call", {"name": "list_organizations"}, change)[0] == 401
    page.post("/api/sign-out")
    page.headers = session
    assert page.user() is None


@on_both_engines
def test_guessing_a_password_is_limited_and_signing_in_is_not(team, monkeypatch):
    team.add_user("ada", password=PASSWORD)
    page = team.browser()
    for _ in range(11):
        page.post("/api/sign-in", name="ada", password=PASSWORD)
    assert {page.code("/api/sign-in", name="ada", password="guess") for _ in range(10)} == {
        "WRONG_CREDENTIALS"
    }
    forged = {"X-Forwarded-For": "192.0.2.7"}
    status, headers, _ = page.send("POST", "/api/sign-in", {"name": "Ada", "password": PASSWORD}, forged)
    assert status == 429 and int(headers["Retry-After"]) > 0
    assert page.code("/api/sign-in", name="nobody", password="guess") == "WRONG_CREDENTIALS"
    later(monkeypatch, 16 * clock.MINUTE)
    page.post("/api/sign-in", name="ada", password=PASSWORD)


def test_a_new_password_ends_other_sessions(team):
    key = team.add_user("ada", password=PASSWORD)
    here, there = team.browser("ada"), team.browser("ada")
    assert here.code("/api/password", current="wrong", password="another password") == "WRONG_CREDENTIALS"
    here.post("/api/password", current=PASSWORD, password="another password")
    assert here.user() and Browser(team.url, key).user() and not there.user()
    assert there.code("/api/sign-in", name="ada", password=PASSWORD) == "WRONG_CREDENTIALS"


@on_both_engines
def test_an_invitation_is_used_once_and_can_be_revoked_or_expire(team, monkeypatch):
    team.add_user("ada")
    team.add_user("olga", org="Other")
    owner, guest, olga = team.browser("ada"), team.browser(), team.browser("olga")
    used, joined, revoked, old = (owner("invite_member", role="viewer") for _ in range(4))
    assert guest.post("/api/invitation", token=token_of(used))["org"] == "Team"
    account = {"token": token_of(used), "password": PASSWORD}
    assert guest.code("/api/invitation/accept", name="ADA", **account) == "NAME_TAKEN"
    guest.post("/api/invitation/accept", name="bob", **account)
    assert owner.code("/api/invitation/accept", token=token_of(joined)) == "ALREADY_MEMBER"
    olga.post("/api/invitation/accept", token=token_of(joined))
    owner("revoke_invitation", id=revoked["id"])
    listed = owner("organization_members")
    assert [(m["name"], m["role"]) for m in listed["members"]] == [
        ("ada", "owner"),
        ("olga", "viewer"),
        ("bob", "viewer"),
    ]
    assert [invitation["id"] for invitation in listed["invitations"]] == [old["id"]]
    assert guest("organization_members")["invitations"] == []
    assert {guest.code("/api/invitation", token=token_of(link)) for link in (used, revoked)} == {
        "LINK_INVALID"
    }
    later(monkeypatch, 8 * clock.DAY)
    assert guest.code("/api/invitation", token=token_of(old)) == "LINK_INVALID"
    calls.forget_expired(team.service)
    assert team.sql("SELECT kind FROM tokens UNION SELECT kind FROM invitations") == [("key",)]


def test_an_imported_person_is_adopted_only_when_an_owner_says_so(team):
    team.add_user("ada")
    owner = team.browser("ada")
    with team.store.transaction(write=True) as db:
        board = type("Board", (), {"db": db, "org_id": 1})
        bob = enrol(board, "Bob", "bob@example.com")
    anyone, for_bob = owner("invite_member"), owner("invite_member", email="BOB@example.com")
    accept = {"name": "Bob", "email": "bob@example.com", "password": PASSWORD}
    assert team.browser().code("/api/invitation/accept", token=token_of(anyone), **accept) == "NAME_TAKEN"
    assert (
        team.browser().post("/api/invitation/accept", token=token_of(for_bob), **accept)["user"]["id"] == bob
    )


def test_an_organization_keeps_an_owner(team):
    team.add_user("ada")
    team.add_user("bob")
    owner = team.browser("ada")
    assert owner.attempt("remove_member", {"user": "ada"})["code"] == "LAST_OWNER"
    assert owner.attempt("set_member_role", {"user": "ada", "role": "member"})["code"] == "LAST_OWNER"
    assert (
        team.browser("bob").attempt("set_member_role", {"user": "bob", "role": "owner"})["code"]
        == "FORBIDDEN"
    )
    left_open = owner("invite_member", role="owner")
    owner("set_member_role", user="bob", role="owner")
    team.browser("bob")("remove_member", user="ada")
    assert owner.code("/api/invitation", token=token_of(left_open)) == "LINK_INVALID"


def test_a_key_is_revocable_cannot_make_keys_and_is_stored_nowhere(team):
    team.add_user("ada", password=PASSWORD)
    team.add_user("bob")
    page = team.browser("ada")
    made = page.post("/api/call", name="create_key", arguments={"name": "CI"}, requestId="1")["answer"]
    program, invitation = Browser(team.url, made["key"]), page("invite_member")
    assert program.attempt("create_key", {})["code"] == "FORBIDDEN"
    assert team.browser("bob").attempt("revoke_key", {"id": made["id"]})["code"] == "NOT_FOUND"
    assert program.user()["name"] == "ada"
    stored = b"".join(path.read_bytes() for path in team.home.glob("server.db*"))
    for secret in (made["key"], PASSWORD, token_of(invitation), page.headers["Cookie"].partition("=")[2]):
        assert secret.encode() not in stored
    page("revoke_key", id=made["id"])
    assert program.attempt("list_organizations", {})["code"] == "AUTH_REQUIRED"


@on_both_engines
def test_the_device_flow_follows_rfc_8628(team, monkeypatch):
    key = team.add_user("ada")
    page = team.browser("ada")
    approved, denied, ignored = (oauth(team, "device_authorization", client_id="test") for _ in range(3))
    assert approved["verification_uri"] == f"{team.url}/device"

    def poll(grant):
        return oauth(team, "token", grant_type=DEVICE_GRANT, device_code=grant["device_code"])

    later(monkeypatch, 0)
    assert [poll(approved)["error"] for _ in range(2)] == ["authorization_pending", "slow_down"]
    assert (
        Browser(team.url, key).code("/api/device/decide", code=approved["user_code"], approve=True)
        == "FORBIDDEN"
    )
    assert page.post("/api/device", code=approved["user_code"].lower().replace("-", " "))["client"] == "test"
    page.post("/api/device/decide", code=approved["user_code"], approve=True)
    page.post("/api/device/decide", code=denied["user_code"], approve=False)
    device = Browser(team.url, poll(approved)["access_token"])
    assert (poll(approved)["error"], poll(denied)["error"]) == ("invalid_grant", "access_denied")
    later(monkeypatch, 7 * clock.DAY - 1)
    assert poll(ignored)["error"] == "expired_token" and device.user()["name"] == "ada"
    later(monkeypatch, 2)
    assert device.user() is None


def test_device_codes_can_be_neither_guessed_nor_hoarded(team):
    team.add_user("ada")
    page = team.browser("ada")
    assert [page.code("/api/device", code="BBBB-BBBB") for _ in range(11)][-2:] == [
        "CODE_INVALID",
        "RATE_LIMITED",
    ]
    assert [oauth(team, "device_authorization").get("code") for _ in range(61)][-2:] == [None, "RATE_LIMITED"]


@pytest.fixture
def local_page():
    server, token = hosting.local_server(Settings({}))
    with running(server):
        yield Browser(server.url), token


def test_the_local_board_needs_its_one_time_token(agent, local_page):
    page, token = local_page
    held = agent.claimed()
    assert page.attempt("get_card", {"card": held})["code"] == "AUTH_REQUIRED"
    assert page.code("/api/enter", token="guess") == "LINK_INVALID"
    page.post("/api/enter", token=token)
    assert Browser(page.url).code("/api/enter", token=token) == "LINK_INVALID"
    assert page.attempt("move_card", {"card": held, "column": "todo"})["code"] == "CARD_TAKEN"
    agent.close()
    assert page("move_card", card=held, column="todo")["key"] == held
    assert page.attempt("create_key", {})["code"] == "UNKNOWN_OPERATION"
    assert page.send("POST", "/mcp", {})[0] == 404

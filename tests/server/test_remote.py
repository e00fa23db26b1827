"""A workspace that is linked to a team server."""

import json
import socket
import threading
import time

import pytest

from board_mcp.server import calls
from board_mcp.toolkit.system import clock
from board_mcp.workspace.team import remote
from tests.support.engines import on_both_engines
from tests.support.loopback import Loopback
from tests.support.repos import Repo
from tests.support.team import Browser


def configure(repo, url):
    repo.write("board-mcp.config.json", json.dumps({"apiUrl": url}))


def relay(team, request):
    headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
    status, _, answer = Browser(team.url).send(request.method, request.path, request.body, headers)
    return status, answer


def share_board(*agents):
    agents[0]("create_board", name="Shop")
    for agent in agents:
        agent("link_workspace", board="Shop")
    return agents


@on_both_engines
def test_the_whole_loop_works_and_no_path_reaches_the_server(team, member, repo, tmp_path):
    repo.write(
        "test_loud.py", "import os, socket\nprint(__file__, os.environ['HOME'], socket.gethostname())\n"
    ).commit()
    with Loopback(lambda request: relay(team, request)) as wire:
        agent = member(url=wire.url)
        status = agent("board_status")
        assert (status["user"], status["board"]["org"]) == ("ada", "Team")
        assert agent("search_cards")["total"] == 0 and not team.sql("SELECT * FROM boards")
        card = agent.claimed(description="NUL \0, \1\2 and 🙂 stay", criteria=["It works"])
        repo.edit()
        agent.refused(
            "VALIDATION_REQUIRED",
            "complete_card",
            card=card,
            tick=[1],
            report="x",
            verification={"method": "unverified"},
        )
        agent.pass_checks(card)
        assert agent("get_card", card=card)["validation"]["outcome"] == "passed"
        assert agent.complete(card, tick=[1])["verified"] == "tested"
        assert agent("get_card", card=card)["description"] == "NUL \0, \1\2 and 🙂 stay"
        agent.close()
    sent = b"".join(request.body for request in wire.requests).decode()
    assert "./test_loud.py ~" in sent and str(tmp_path) not in sent
    assert len(socket.gethostname()) < 6 or socket.gethostname() not in sent
    assert not (tmp_path / "ada/boards.db").exists()


def test_the_answer_budget_and_the_client_travel(member):
    agent = member()
    agent("create_cards_bulk", cards=[{"title": "word " * 95} for _ in range(60)])
    page = agent("search_cards")
    assert "cut" not in page and len(page["cards"]) < 20
    assert (
        agent("search_cards", cursor=page["nextCursor"])["cards"][0]["key"] == f"API-{len(page['cards']) + 1}"
    )
    assert agent("get_card", card=agent.claimed())["claim"]["client"] == "test"


def test_signing_in_from_the_chat_and_again_replaces_the_token(team, start_agent, repo, state):
    team.add_user("ada")
    configure(repo, team.url + "/")
    agent, tokens = start_agent(repo), []
    assert agent("board_status")["authenticated"] is False
    assert "login" in agent.refused("AUTH_REQUIRED", "create_card", title="x")["next"]
    for _ in range(2):
        begun = agent("login")
        assert begun["url"] == f"{team.url}/device?code={begun['code']}"
        assert agent("board_status")["authenticated"] is bool(tokens)
        team.browser("ada").post("/api/device/decide", code=begun["code"], approve=True)
        status = agent("board_status")
        assert (status["authenticated"], status["user"]) == (True, "ada")
        tokens.append(json.loads((state / "credentials.json").read_text())["servers"][team.url]["token"])
    assert [bool(Browser(team.url, token).user()) for token in tokens] == [False, True]
    agent("logout")
    assert (
        not Browser(team.url, tokens[1]).user() and tokens[1] not in (state / "credentials.json").read_text()
    )


def test_the_key_in_the_environment_wins_over_a_stored_one(team, start_agent, repo, monkeypatch):
    agent = start_agent(repo, **{"api-url": team.url})
    agent.refused("AUTH_REQUIRED", "auth_setup", apiKey="bmk_wrong")
    agent("auth_setup", apiKey=team.add_user("ada"))
    share_board(agent)
    monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("bob"))
    status = start_agent(repo)("board_status")
    assert (status["user"], status["server"], status["link"]["linkedByAnotherUser"]) == (
        "bob",
        team.url,
        True,
    )


def test_no_credential_goes_to_a_server_that_only_a_repository_names(team, start_agent, repo, monkeypatch):
    stored, own = team.add_user("ada"), team.add_user("bob")
    start_agent(repo, **{"api-url": team.url})("auth_setup", apiKey=stored)
    monkeypatch.setenv("BOARD_MCP_API_KEY", "bmk_from_the_environment")
    with Loopback(lambda request: relay(team, request)) as other:
        configure(repo, other.url)
        agent = start_agent(repo)
        assert "BOARD_MCP_API_KEY was not sent" in agent.refused("AUTH_REQUIRED", "search_cards")["message"]
        agent.refused("SERVER_UNCONFIRMED", "auth_setup", apiKey=stored)
        assert other.requests == []
        # Not even once the workspace has been signed in and linked there.
        agent("auth_setup", apiKey=own, apiUrl=other.url)
        Browser(team.url, stored)("create_board", name="Shop")
        agent("link_workspace", board="Shop")
        agent.add()
        agent.close()
    assert {request.headers["Authorization"] for request in other.requests} == {f"Bearer {own}"}


def test_a_bad_address_is_named(member):
    assert (
        "boards.example.com"
        in member(url="boards.example.com").refused("INVALID_URL", "search_cards")["message"]
    )


def test_a_redirect_is_not_followed(team, member):
    with Loopback(lambda request: (307, None, {"Location": team.url + request.path})) as moved:
        member(url=moved.url).refused("NOT_A_BOARD_SERVER", "search_cards")


def test_plain_http_beyond_loopback_needs_consent(team, member, monkeypatch):
    """The name leads to the test's own server."""
    connect, url = socket.create_connection, f"http://boards.test:{team.server.origin.port}"
    monkeypatch.setattr(socket, "create_connection", lambda to, *more: connect(("127.0.0.1", to[1]), *more))
    team.service.host_names.add("boards.test")
    agent = member(url=url)
    for tool, arguments in (("search_cards", {}), ("login", {}), ("auth_setup", {"apiKey": "bmk_1"})):
        agent.refused("INSECURE_SERVER", tool, **arguments)
    member(url=url, **{"allow-http": "true"})("auth_setup", apiKey=member.keys["ada"])
    assert agent("board_status")["authenticated"]


def test_losing_access_makes_the_link_stale_and_stalls_the_claims(team, member):
    ada, bob = share_board(member(), member("bob"))
    card = bob.claimed()
    team.browser("ada")("remove_member", user="bob")
    bob.refused("LINK_STALE", "search_cards")
    assert bob("workspace_status")["link"]["stale"] and bob("list_workspace_links")["links"][0]["stale"]
    assert ada("claim_card", card=card)["takenFrom"]["user"] == "bob"


def test_an_unreachable_server_is_an_error_and_can_be_left(team, member, start_agent, repo, tmp_path):
    share_board(member())
    team.server.close()
    agent = start_agent(repo, home=str(tmp_path / "ada"), **{"api-key": member.keys["ada"]})
    assert team.url in agent.refused("UNREACHABLE", "create_card", title="x")["message"]
    assert agent("board_status")["code"] == "UNREACHABLE" and not (tmp_path / "ada/boards.db").exists()
    assert agent("unlink_workspace")["server"] == "embedded"


@on_both_engines
@pytest.mark.parametrize("loss", [None, (502, b"Bad gateway")])
def test_a_write_whose_answer_is_lost_is_applied_once(team, member, loss):
    losses = [loss, loss]

    def lossy(request):
        reply = relay(team, request)
        return losses.pop() if losses and b"create_card" in request.body else reply

    with Loopback(lossy) as wire:
        agent = member(url=wire.url)
        assert [agent.add(), agent.add()] == ["API-1", "API-2"] and not losses
        agent.close()


@on_both_engines
def test_the_same_request_at_once_is_applied_once(team):
    program = Browser(team.url, team.add_user("ada"))
    program("create_board", name="Shop")
    order, keys = {"name": "create_card", "arguments": {"title": "x"}, "requestId": "r1"}, []
    threads = [
        threading.Thread(target=lambda: keys.append(program.post("/api/call", **order))) for _ in range(6)
    ]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert [reply["answer"]["key"] for reply in keys] == ["SHOP-1"] * 6


def test_a_write_that_stays_in_doubt_says_so(member, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_SECONDS", 0.1)
    with Loopback(lambda request: None) as wire:
        agent = member(url=wire.url)
        assert "may have been made" in agent.refused("CONNECTION_LOST", "create_card", title="x")["message"]
        assert "may have been made" not in agent.refused("CONNECTION_LOST", "search_cards")["message"]


@on_both_engines
def test_a_claim_lives_by_heartbeats_and_stalls_five_minutes_after_the_last(team, member, monkeypatch):
    monkeypatch.setattr(remote, "HEARTBEAT_SECONDS", 0.02)
    ada, bob = share_board(member(), member("bob", resident=False))
    card, moment = ada.claimed(), clock.now() + clock.HOUR
    monkeypatch.setattr(clock, "now", lambda: moment)
    while not team.sql("SELECT 1 FROM heartbeats WHERE expires_at > ?", moment):
        time.sleep(0.02)
    team.browser("ada")("revoke_key", id=team.browser("ada")("list_keys")["keys"][0]["id"])
    time.sleep(0.2)  # for a heartbeat that is on its way
    moment += 5 * clock.MINUTE - 1
    bob.refused("CARD_TAKEN", "claim_card", card=card)
    moment += 2
    assert bob("claim_card", card=card)["takenFrom"]["stalled"]


def test_a_killed_agent_resumes_its_card_at_once_and_one_that_ends_frees_it(
    team, start_server, member, repo, tmp_path
):
    bob = member("bob", Repo.with_tests(tmp_path / "other"))
    bob("create_board", name="Shop")
    bob("link_workspace", board="Shop")
    environment = {"BOARD_MCP_API_URL": team.url, "BOARD_MCP_API_KEY": team.add_user("ada")}
    first = start_server(repo, env=environment)
    first("call_write", tool="link_workspace", arguments={"board": "Shop"})
    card = first.claimed()
    first.close()
    second = start_server(repo, env=environment)
    assert second("get_next_task")["resumed"]
    bob.refused("CARD_TAKEN", "claim_card", card=card)
    second.process.stdin.close()
    second.process.wait()
    assert bob("claim_card", card=card)["takenFrom"]["stalled"]


@pytest.mark.parametrize(
    ("change", "update"),
    [
        ({"version": "99.0.0", "aNewField": 1}, None),
        ({"version": "0.0.1"}, None),
        ({"version": "99.0.0", "name": "a_new_operation"}, "server"),
        ({"version": "99.0.0", "arguments": {"aNewArgument": 1}}, "server"),
        ({"version": "0.0.1", "name": "a_former_operation"}, "client"),
        ({"protocol": calls.PROTOCOL + 1}, "server"),
        ({"protocol": 1, "version": "0.1.0"}, "client"),  # which would skip holds
    ],
)
def test_other_versions_work_together_or_say_which_to_update(team, member, change, update):
    def as_other_version(request):
        return relay(team, request._replace(body=json.dumps({**request.json(), **change}).encode()))

    with Loopback(as_other_version) as wire:
        answer, refused = member(url=wire.url).attempt("search_cards", {})
    assert refused == bool(update) and (not update or f"update the {update}" in answer["message"])

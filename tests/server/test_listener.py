"""HTTP as it really arrives: in pieces, too large, too slow, malformed, and from other sites."""

import gzip
import http.client
import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from wsgiref.simple_server import make_server

import pytest

from board_mcp.server import hosting, listener
from tests.support.team import Browser, Team
from tests.support.tls import certificate_in

POST = b"POST /api/invitation HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n"


def connect(team, sending=b""):
    client = socket.create_connection(("127.0.0.1", team.server.origin.port), timeout=30)
    client.sendall(sending)
    return client


def reply_on(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.status, json.loads(reply.read()).get("code")


def with_body(body, head=b""):
    return POST + head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def is_healthy(team):
    return team.browser().send("GET", "/health")[2] == {"ok": True}


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"\x16\x03\x01 not HTTP\r\n", 400),
        (b"\r\n\r\n", 400),
        (b"GET /health HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"GET /health HTTP/1.1\r\nA: b\r\n folded\r\n\r\n", 400),
        (b"GET /" + b"x" * 40_000 + b" HTTP/1.1\r\n\r\n", 431),
        (b"GET /health HTTP/1.1\r\n" + b"A: b\r\n" * 10_000 + b"\r\n", 431),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", 400),
        (CHUNKED + b"Content-Length: 2\r\n\r\n{}", 400),
        (CHUNKED + b"\r\nzz\r\n", 400),
        (CHUNKED + b"\r\nfffff\r\n" + b" " * 20_000, 413),
        (POST + b"Content-Length: 99999999999\r\n\r\n", 413),
        (b"POST /api/call HTTP/1.1\r\nHost: localhost\r\nContent-Length: 30000000\r\n\r\n", 401),
        (with_body(gzip.compress(b" " * 5_000_000, mtime=0), b"Content-Encoding: gzip\r\n"), 413),
        (with_body(b"{}", b"Content-Encoding: gzip\r\n"), 400),
        (with_body(b"{}", b"Content-Encoding: br\r\n"), 415),
        *((with_body(body), 400) for body in (b"{", b"[]", b"\xff", b"[" * 9000, b'{"token": {}}')),
        (b"GET /api/call HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_request_is_refused_with_its_cause(team, sent, status):
    with connect(team, sent) as client:
        assert reply_on(client)[0] == status
    assert is_healthy(team)


def test_one_connection_takes_plain_chunked_packed_and_announced_bodies(team):
    packed = gzip.compress(b'{"token": "x"}')
    chunks = b"5;note\r\n%s\r\n%x\r\n%s\r\n0\r\nTrailer: 1\r\n\r\n" % (
        packed[:5],
        len(packed) - 5,
        packed[5:],
    )
    with connect(team) as client:
        for sent in (with_body(b"{}"), CHUNKED + b"Content-Encoding: gzip\r\n\r\n" + chunks):
            client.sendall(sent)
            assert reply_on(client) == (404, "LINK_INVALID")
        client.sendall(POST + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        client.sendall(b"{}")
        assert reply_on(client) == (404, "LINK_INVALID")


def test_slow_clients_are_cut_off_and_hold_up_no_one(team, monkeypatch):
    monkeypatch.setattr(listener, "PATIENCE_SECONDS", 1.5)
    with (
        connect(team) as silent,
        connect(team, POST + b"A: ") as head,
        connect(team, with_body(b" " * 9000)[:-8000]) as body,
    ):
        assert is_healthy(team)
        while not select.select([head], [], [], 0.05)[0]:
            head.sendall(b"x")
        assert reply_on(head) == reply_on(body) == (408, "TOO_SLOW")
        assert silent.recv(1) == b""


def test_a_long_write_holds_up_no_reader_and_other_writers_wait_for_it(team):
    program = Browser(team.url, team.add_user("ada"))
    with ThreadPoolExecutor(1) as pool:
        with team.store.transaction(write=True):
            waiting = pool.submit(program, "create_board", name="Shop")
            assert [program("list_boards")["boards"] for _ in range(3)] == [[]] * 3
        assert waiting.result()["name"] == "Shop"


def test_idle_connections_make_room_for_new_ones(team, monkeypatch):
    monkeypatch.setattr(listener, "MOST_CONNECTIONS", 5)
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connect(team, POST))
        assert is_healthy(team)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "boards.example.com", "Origin": "https://boards.example.com"}, 200),
        ({"Origin": "https://boards.example.com"}, 200),
        ({"Origin": "https://other.example.com"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.example.com", "Origin": "http://other.example.com"}, 403),
    ],
)
def test_origin_and_host_are_checked(tmp_path, headers, status):
    with Team(tmp_path, publicUrl="https://Boards.example.com/") as team:
        assert team.browser().send("GET", "/api/session", headers=headers)[0] == status


def test_tls_works_for_a_client_that_trusts_the_certificate(tmp_path, start_agent, repo, monkeypatch):
    certificate, key = certificate_in(tmp_path)
    with Team(tmp_path / "team", tlsCert=certificate, tlsKey=key) as team, connect(team, b"\x16"):
        agent = start_agent(repo, **{"api-url": team.url, "api-key": team.add_user("ada")})
        assert "certificate" in agent.refused("UNREACHABLE", "search_cards")["message"]
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        assert (
            team.url.startswith("https://") and agent("get_card", card=agent.add("Safe"))["title"] == "Safe"
        )
        agent.close()


def test_another_wsgi_server_can_run_the_application(team, monkeypatch):
    monkeypatch.setenv("BOARD_MCP_DATABASE", str(team.home / "server.db"))
    key = team.add_user("ada")
    with make_server("127.0.0.1", 0, hosting.wsgi()) as server:
        threading.Thread(target=server.handle_request).start()
        assert (
            Browser(f"http://127.0.0.1:{server.server_port}", key)("create_board", name="Shop")["prefix"]
            == "SHOP"
        )

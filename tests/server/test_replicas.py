"""Several servers on one PostgreSQL database."""

import json
import re
import selectors
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from urllib.parse import urlsplit

import pytest

from board_mcp.store import migrations
from board_mcp.store.postgres import PostgresStore
from board_mcp.toolkit.errors import Refusal
from tests.support.engines import database_for
from tests.support.repos import Repo
from tests.support.team import PASSWORD, Browser, Serving, Team
from tests.support.terminal import Terminal

CARDS = 64
PROCESSES = 16


class Balancer:
    """Hands connections to the replicas in turn, and never sends a request twice.

    The answer for which `cut(port, data)` is true is lost on the way.
    """

    def __init__(self, ports, cut):
        self._ports, self._cut, self._turns = ports, cut, count()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        port = self._ports[next(self._turns) % len(self._ports)]
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", port)) as replica,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(client, selectors.EVENT_READ, replica)
            selector.register(replica, selectors.EVENT_READ, client)
            while True:
                for ready, _ in selector.select():
                    data = ready.fileobj.recv(1 << 16)
                    if not data or (ready.fileobj is replica and self._cut(port, data)):
                        return
                    ready.data.sendall(data)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def sign_in_by_device(terminal, url, name):
    page = Browser(url)
    page.post("/api/sign-in", name=name, password=PASSWORD)
    command = [*terminal.program, "login", "--api-url", url]
    with subprocess.Popen(
        command, cwd=terminal.folder, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as login:
        page.post(
            "/api/device/decide", code=login.stderr.readline().strip().partition("code=")[2], approve=True
        )
        assert f"as {name}" in login.communicate()[0]
    return page


def test_two_users_drain_a_board_from_16_processes_while_a_replica_is_killed(
    program, start_server, request, tmp_path, state
):
    database, claims = database_for("postgres", request), count(1)

    def kill_midway(port, answer):
        """Just after the first replica has committed a claim, and before its caller has heard."""
        if b'"prerequisites"' in answer and next(claims) > CARDS // 3 and port == ports[0]:
            replicas[0].process.kill()
            return True
        return False

    def drain(agent):
        done = []
        while "card" in (briefing := agent("get_next_task", agent=f"p{agent.process.pid}")):
            key = briefing["card"]["key"]
            agent("add_comment", card=key, text=f"By {agent.process.pid}")
            agent.complete(key, noCodeChange="Nothing to change.")
            done.append((key, f"By {agent.process.pid}"))
        return done

    with ExitStack() as stack:
        replicas = [
            stack.enter_context(Serving(program, "serve", "--port", 0, "--database", database))
            for _ in range(2)
        ]
        ports = [urlsplit(replica.url).port for replica in replicas]
        balancer = Balancer(ports, kill_midway)
        stack.callback(balancer.close)
        agents, page = [], Browser(balancer.url)
        page.post(
            "/api/setup", token=replicas[1].said["setup"].partition("#")[2], name="ada", password=PASSWORD
        )
        token = page("invite_member")["path"].partition("#")[2]
        Browser(balancer.url).post("/api/invitation/accept", token=token, name="bob", password=PASSWORD)
        page("create_board", name="Shop")
        page("create_cards_bulk", cards=[{"title": f"Card {number}"} for number in range(CARDS)])
        for name in ("ada", "bob"):
            repo, home = Repo.with_tests(tmp_path / name / "shop"), tmp_path / name / "state"
            home.mkdir()
            (home / "builds").symlink_to(state / "builds")
            terminal = Terminal([*program, "--home", str(home)], repo)
            sign_in_by_device(terminal, balancer.url, name)
            terminal("workspace", "link", "--api-url", balancer.url, "--board", "Shop", "--yes")
            terminal("validation", "setup", "--none", "--yes")
            agents += [start_server(repo, "--home", home) for _ in range(PROCESSES // 2)]
        with ThreadPoolExecutor(PROCESSES) as pool:
            acknowledged = [pair for done in pool.map(drain, agents) for pair in done]
        assert replicas[0].process.wait() == -signal.SIGKILL
    assert sorted(key for key, _ in acknowledged) == sorted(f"SHOP-{number + 1}" for number in range(CARDS))
    with Team(tmp_path, database=database) as team:
        events = team.sql("SELECT 'SHOP-' || (card_id % 1000000000), kind, text, user_id FROM events")
        assert team.sql("SELECT state, COUNT(*) FROM cards GROUP BY state") == [("done", CARDS)]
    assert sorted((key, text) for key, kind, text, _ in events if kind == "commented") == sorted(acknowledged)
    claimers = [user for _, kind, _, user in events if kind in ("claimed", "taken_over")]
    assert len(claimers) == CARDS and len(set(claimers)) == 2


@pytest.mark.parametrize("engine", ["postgres"])
def test_the_server_outlives_its_database(team, postgres):
    program = Browser(team.url, team.add_user("ada"))
    program("create_board", name="Shop")
    postgres.stop()
    try:
        status, _, answer = program.send("GET", "/health")
        assert status == 503 and str(postgres.port) not in json.dumps(answer)
    finally:
        postgres.start()
    assert program("create_card", title="After")["key"] == "SHOP-1"


def test_replicas_that_start_at_once_set_up_the_database_once_and_refuse_a_newer_one(postgres, tmp_path):
    database = postgres.new_database()
    with ThreadPoolExecutor(4) as pool, ExitStack() as stack:
        teams = list(
            map(stack.enter_context, pool.map(lambda _: Team(tmp_path, database=database), range(4)))
        )
        assert teams[0].sql("SELECT version FROM board_mcp_format") == [(migrations.LATEST,)]
        teams[0].sql("UPDATE board_mcp_format SET version = version + 1")
        assert teams[1].browser().send("GET", "/health")[2]["code"] == "STORE_TOO_NEW"


def test_a_role_that_may_not_create_tables_is_told_the_grant_that_mends_it(postgres):
    url = postgres.new_database()
    with postgres.connect(url) as owner:
        owner.script("CREATE ROLE guest LOGIN PASSWORD 'guest'; REVOKE ALL ON SCHEMA public FROM PUBLIC")
        with closing(PostgresStore(f"postgresql://guest:guest@{url.rpartition('@')[2]}")) as store:
            with pytest.raises(Refusal) as refused, store.transaction(write=False):
                pass
            owner.script(re.search("`(GRANT .*)`", refused.value.message)[1] + " guest")
            with store.transaction(write=False) as db:
                assert db.value("SELECT COUNT(*) FROM boards") == 0

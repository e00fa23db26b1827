"""A team server with 10,000 cards, on loopback; on SQLite unless it says otherwise"""

import json
import os
import random
import re
import selectors
import shutil
import socket
import statistics
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPException
from urllib.parse import urlsplit

from tests.benchmarks.harness import interleaved, milliseconds
from tests.benchmarks.seeding import WORDS, new_card, text
from tests.support.agents import ServerProcess
from tests.support.postgres import Postgres, find_programs
from tests.support.team import Browser, Serving
from tests.support.terminal import Terminal

CARDS = 10_000
CLIENTS = 100
SECONDS = 10
PAGES = 200


def _calls(chance):
    """Each call's share of the mix, in which 3 in 10 write, and its arguments."""

    def card():
        return str(chance.randint(1, CARDS))

    return {
        "get_card": (4, lambda: {"card": card()}),
        "search_cards": (2, lambda: chance.choice([{"ready": True}, {"q": chance.choice(WORDS[250:350])}])),
        "list_columns": (1, lambda: {"summaryOnly": True}),
        "create_card": (1, lambda: new_card(chance)),
        "update_card": (1, lambda: {"card": card(), "title": text(chance, 6)}),
        "add_comment": (1, lambda: {"card": card(), "text": text(chance, 20)}),
    }


def run(bench):
    repo, local_home = bench.board(CARDS)
    host = [*bench.program, "--home", str(bench.scratch / "team")]
    admin = Terminal(host, repo)
    admin("--version")
    source = os.path.join(local_home[1], "boards.db")
    for ending in filter(lambda ending: os.path.exists(source + ending), ("", "-wal")):
        shutil.copy(source + ending, bench.scratch / f"team/server.db{ending}")
    admin("admin", "create-user", "bench")
    key = admin("admin", "create-key", "--user", "bench").strip()
    with Serving(host, "serve", "--port", 0) as serving:
        linked = [*bench.program, "--home", str(bench.scratch / "member"), "--api-url", serving.url]
        environment = {"BOARD_MCP_API_KEY": key}
        Terminal(linked, repo)("workspace", "link", "--board", "api", "--yes", env=environment)
        with bench.server(CARDS) as local, ServerProcess(linked, repo, env=environment) as remote:
            for name, (_, arguments) in _calls(random.Random(3)).items():
                times = interleaved(
                    150, local=_timed(local, name, arguments), remote=_timed(remote, name, arguments)
                )
                note = f"({times['remote']:.2f} against {times['local']:.2f})"
                extra = times["remote"] - times["local"]
                bench.report(f"{name}, remote less local", extra, "ms", note=note)
        waits, errors = _load(serving.url, key)
        with _open_pages(serving.url, key) as redraws:
            beside_pages, _ = _load(serving.url, key)
            note = f"({len(redraws)} screens drawn meanwhile)"
        alone = (len(waits) + len(_load(serving.url, key)[0])) / 2
    share = len(beside_pages) / alone
    bench.report(f"calls beside {PAGES} open pages, against none", share, "x", at_least=0.9, note=note)
    bench.report(f"mixed calls from {CLIENTS} clients", len(waits) / SECONDS, "a second")
    bench.report("errors among them", errors, "", at_most=0)
    bench.report("their median", statistics.median(waits), "ms")
    bench.report("their 99th percentile", statistics.quantiles(waits, n=100)[-1], "ms")
    _on_postgres(bench, host, admin, key, len(waits))


def _on_postgres(bench, host, admin, key, calls_on_sqlite):
    if not find_programs():
        print("| on PostgreSQL: not run, since initdb is missing | | | |")
        return
    with Postgres(durable=True) as postgres:
        database = postgres.new_database()
        admin("migrate", "--to", database)
        with Serving(host, "serve", "--port", 0, "--database", database) as serving:
            waits, errors = _load(serving.url, key)
    share, note = len(waits) / calls_on_sqlite, f"({len(waits) / SECONDS:,.0f} a second)"
    bench.report(
        f"mixed calls from {CLIENTS} clients on PostgreSQL", share, "× SQLite's", at_least=0.5, note=note
    )
    bench.report("errors among them", errors, "", at_most=0)
    bench.report("their 99th percentile", statistics.quantiles(waits, n=100)[-1], "ms")


@contextmanager
def _open_pages(url, key):
    """Each shows the board that is being written to, and asks what the page asks. Gives the list of their redraws."""
    board = Browser(url, key)("list_boards")["boards"][0]["id"]
    redraws, opened, closed = [], threading.Barrier(PAGES + 1), threading.Event()

    def follow():
        page = Browser(url, key)
        page.headers["X-CSRF-Token"] = "of a page"
        signs = page.post("/api/changes", board=board)["signs"]
        opened.wait()
        with suppress(OSError, HTTPException):  # the server ends first
            while not closed.is_set():
                seen, signs = signs, page.post("/api/changes", board=board, seen=signs)["signs"]
                if signs != seen and not closed.is_set():
                    page("board_outline", board, since=seen["event"])
                    redraws.append(page("board_lanes", board)["counts"])

    for _ in range(PAGES):
        threading.Thread(target=follow, daemon=True).start()
    opened.wait()
    try:
        yield redraws
    finally:
        closed.set()


def _timed(server, name, arguments):
    return lambda: milliseconds(lambda given: server(name, **given), arguments())


def _requests(url, key):
    """As the remote tracker sends them."""
    chance = random.Random(4)
    calls = _calls(chance)
    target = {"source": "link", "board": Browser(url, key)("list_boards")["boards"][0]["id"]}
    head = f"POST /api/call HTTP/1.1\r\nHost: {urlsplit(url).netloc}\r\nAuthorization: Bearer {key}\r\n"
    while True:
        (name,) = chance.choices(list(calls), [share for share, _ in calls.values()])
        sender = {
            "session": f"s{chance.randrange(CLIENTS)}",
            "requestId": os.urandom(12).hex(),
            "budget": 10_000,
        }
        body = json.dumps({"name": name, "arguments": calls[name][1](), "target": target, **sender})
        yield f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def _load(url, key):
    """Each client sends its next call when it has its answer. One thread plays all, to leave the server a core."""
    requests, waits, errors = _requests(url, key), [], 0
    with selectors.DefaultSelector() as selector:
        for _ in range(CLIENTS):
            client = socket.create_connection((urlsplit(url).hostname, urlsplit(url).port))
            client.sendall(next(requests))
            selector.register(client, selectors.EVENT_READ, [time.perf_counter(), b""])
        end = time.perf_counter() + SECONDS
        while selector.get_map():
            for ready, _ in selector.select():
                client, state = ready.fileobj, ready.data
                state[1] += (piece := client.recv(1 << 16))
                head, parted, body = state[1].partition(b"\r\n\r\n")
                if piece and not (parted and len(body) == int(re.search(rb"Content-Length: (\d+)", head)[1])):
                    continue
                errors += not (piece and head.startswith(b"HTTP/1.1 200"))
                if piece and (now := time.perf_counter()) < end:
                    waits.append((now - state[0]) * 1000)
                    state[:] = now, b""
                    client.sendall(next(requests))
                else:
                    selector.unregister(client)
                    client.close()
    return waits, errors

"""The monitor, on `serve` with SQLite"""

import gzip
import random
import selectors
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

from board_mcp.board.monitor import intake
from board_mcp.board.monitor.reports import Source, TimedRequest
from board_mcp.board.monitor.rollups import Additions
from board_mcp.server.ingest.envelope import read_envelope
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.system import clock
from tests.benchmarks.harness import median_of
from tests.board.monitor.events import batch, envelope, error, frame, span
from tests.support.postgres import free_port
from tests.support.team import Browser, Team

SPANS, DAYS, SEEDED_ERRORS, EVENTS, CLIENTS = 1_000_000, 30, 20_000, 8000, 32
ROUTES = [f"GET /api/thing{number}/:id" for number in range(50)]
SOURCES = [
    Source(platform, place, "1.0") for platform in ("python", "node") for place in ("production", "staging")
]


def an_error(chance, ago=0):
    """One of 100, the first few being most of them, with 15 frames, variables, headers and 10 breadcrumbs."""
    order = chance.randrange(10**6)
    library = [
        frame(f"layer{n}", n + 1, "flask/app.py", in_app=False, context_line="return f(x)") for n in range(10)
    ]
    variables = {"order": f"<Order {order}>", "user": f"'user{order}'", "token": "'abc'", "retries": "2"}
    own = [frame(f"step{n}", n + 1, vars=variables, context_line="total = price(order)") for n in range(5)]
    headers = {
        "Host": "shop.example",
        "Accept": "*/*",
        "User-Agent": "Mozilla/5.0 (X11)",
        "Cookie": f"s={order}",
    }
    return error(
        f"Error{int(chance.paretovariate(0.8)) % 100}",
        f"Order {order} has no price",
        library + own,
        ago,
        request={"method": "POST", "url": f"https://shop.example/orders/{order}", "headers": headers},
        breadcrumbs=[
            {"category": "query", "message": f"SELECT * FROM t{n}", "timestamp": 1.8e9} for n in range(10)
        ],
        release="1.0",
    )


def seed(home, chance):
    """A million requests and some errors, evenly over 30 days. Every fiftieth request is offered as a sample."""
    now = clock.now()
    with closing(SqliteStore(str(home / "server.db"))) as store:
        for day in range(DAYS):
            reports = [
                read_envelope(envelope(an_error(chance, (day + chance.random()) * 86400)))
                for _ in range(SEEDED_ERRORS // DAYS)
            ]
            with store.transaction(write=True) as db:
                additions = Additions(intake.open_for_writing(db, 1)[0])
                for number in range(-(-SPANS // DAYS)):
                    at, source = now - int((day + chance.random()) * clock.DAY), chance.choice(SOURCES)
                    route, ms = chance.choice(ROUTES), round(chance.lognormvariate(4, 1), 3)
                    facts = {"failed": chance.random() < 0.02, "start": at}
                    if number % 50 == 0:
                        reports[0].requests.append(
                            TimedRequest(f"{day}.{number}", at, source, route, ms, facts)
                        )
                        continue
                    for metric, name in (("requests", ""), ("route", route)):
                        additions.measure(metric, at, source, name, ms, facts["failed"])
                additions.save()
                intake.take(db, 1, reports)


def post_all(dsn, bodies, clients):
    """Seconds until every body is acknowledged. One thread drives all connections, to leave the server its core."""
    parts = urlsplit(dsn)
    head = (
        f"POST /api/1/envelope/?sentry_key={parts.username} HTTP/1.1\r\nHost: x\r\nContent-Encoding: gzip\r\n"
    )
    unsent = [
        f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in map(gzip.compress, bodies)
    ]
    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        began = time.perf_counter()
        for _ in range(clients):
            connection = stack.enter_context(socket.create_connection((parts.hostname, parts.port)))
            connection.sendall(unsent.pop())
            selector.register(connection, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                reply = key.fileobj.recv(65536)
                assert reply.startswith(b"HTTP/1.1 200"), reply
                key.fileobj.sendall(unsent.pop()) if unsent else selector.unregister(key.fileobj)
        return time.perf_counter() - began


def _single_errors(bench, call):
    errors = [row["error"] for row in call("monitor_list_errors", period="30d", limit=9)["errors"]]
    for tool, arguments in {
        "get_error": {"period": "30d"},
        "get_error_events": {"period": "30d"},
        "create_card_from_error": {},
        "update_error": {"status": "ignored"},
    }.items():
        taken = median_of(9, lambda n, t=tool, a=arguments: call(f"monitor_{t}", error=errors[n], **a))
        bench.report(f"monitor_{tool}, the commonest among {SEEDED_ERRORS:,} errors", taken, "ms")
    for tool in ("error_platforms", "web_vitals"):
        taken = median_of(9, lambda _, t=tool: call(f"monitor_{t}", period="30d"))
        bench.report(f"monitor_{tool}, 30d, a million spans", taken, "ms")


def run(bench):
    home, chance, port = bench.scratch / "monitor", random.Random(5), free_port()
    with Team(home) as team:
        call = Browser(team.url, team.add_user("Bench", "owner"))
        call("create_board", name="Shop")
        call("monitor_configure", eventsPerMinute=1_000_000)
        for kind, threshold in (("new_error", None), ("rate", 10**6)):
            call("monitor_create_alert", name=kind, kind=kind, threshold=threshold)
    seed(home, chance)
    command = [*bench.program, "--home", home, "serve", "--port", str(port)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server,
        ExitStack() as stack,
    ):
        stack.callback(server.terminate)
        server.stdout.readline()
        call.url = f"http://127.0.0.1:{port}"
        assert call("monitor_overview", period="31d")["requests"]["count"] >= SPANS
        for tool in ("overview", "endpoints", "performance", "transactions", "list_errors"):
            for period in ("1h", "24h", "7d", "30d") if tool == "overview" else ("24h", "30d"):
                taken = median_of(9, lambda _, t=tool, p=period: call(f"monitor_{t}", period=p))
                limit = 50 if tool == "overview" else None
                bench.report(f"monitor_{tool}, {period}, a million spans", taken, "ms", at_most=limit)
        _single_errors(bench, call)
        dsn, before = call("monitor_setup", url=call.url)["dsn"], call("monitor_overview")["errors"]["count"]
        bodies = [envelope(an_error(chance)) for _ in range(EVENTS)]
        rate, note = EVENTS / post_all(dsn, bodies, CLIENTS), f"({len(bodies[0]):,} bytes each)"
        assert call("monitor_overview")["errors"]["count"] >= before + EVENTS - SEEDED_ERRORS // 700
        bench.report(f"errors, one a request, {CLIENTS} clients", rate, "a second", note=note)
        bodies = [envelope(an_error(chance)) for _ in range(1000)]
        bench.report("errors, one a request, 1 client", 1000 / post_all(dsn, bodies, 1), "a second")
        bodies = [envelope(batch(*(span(chance.choice(ROUTES), n) for n in range(100)))) for _ in range(300)]
        bench.report("request spans, 100 a batch", 30_000 / post_all(dsn, bodies, 8), "a second")

"""The addresses to which SDKs post."""

from __future__ import annotations

import re
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future

from board_mcp.board.monitor import intake
from board_mcp.board.monitor.reports import IngestedBatch
from board_mcp.server.ingest import brotli
from board_mcp.server.ingest.envelope import read_bare_event, read_envelope
from board_mcp.server.routing import HttpReply, Request, json_response, refusal_response, route
from board_mcp.store.database import Store
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock

MOST_BYTES = 10_000_000  # as sent, and again when inflated
_ENVELOPE, _BARE_EVENT = "/api/{project}/envelope", "/api/{project}/store"
_KEY = re.compile(r"sentry_key=([0-9a-f]{32})\b")
_CATEGORIES = {"errors": "error;default", "spans": "span;transaction"}  # as SDKs name them
_REASONS = {"UNSUPPORTED_ENCODING": "encoding", "TOO_LARGE": "too_large"}
_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "X-Sentry-Rate-Limits, Retry-After",
}


class _Writer:
    """Reports that arrive while one transaction commits share the next, and its one wait for the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changed, self._is_writing = threading.Condition(), False
        self._waiting: defaultdict[int, dict[IngestedBatch, Future[set[str]]]] = defaultdict(dict)

    def store(self, board_id: int, report: IngestedBatch) -> set[str]:
        outcome: Future[set[str]] = Future()
        with self._changed:
            self._waiting[board_id][report] = outcome
            self._changed.wait_for(lambda: outcome.done() or not self._is_writing)
            if outcome.done():
                return outcome.result()
            self._is_writing, batches, self._waiting = True, self._waiting, defaultdict(dict)
        for board, batch in batches.items():
            self._commit(board, batch)
        with self._changed:
            self._is_writing = False
            self._changed.notify_all()
        return outcome.result()

    def _commit(self, board_id: int, batch: dict[IngestedBatch, Future[set[str]]]) -> None:
        try:
            with self._store.transaction(write=True) as db:
                dropped = intake.take(db, board_id, list(batch))
        except Exception as failure:
            for outcome in batch.values():
                outcome.set_exception(failure)
        else:
            for outcome, kinds in zip(batch.values(), dropped):
                outcome.set_result(kinds)


_WRITERS: dict[Store, _Writer] = {}


@route("OPTIONS", _ENVELOPE, _BARE_EVENT, foreign=True)
def preflight(request: Request) -> HttpReply:
    allowed = {"Access-Control-Allow-Methods": "POST", "Access-Control-Allow-Headers": "*"}
    return HttpReply(200, b"", {**_CORS, **allowed, "Access-Control-Max-Age": "86400"})


@route("POST", _ENVELOPE, foreign=True)
def envelope(request: Request) -> HttpReply:
    return _with_cors(_receive(request, read_envelope))


@route("POST", _BARE_EVENT, foreign=True)
def bare_event(request: Request) -> HttpReply:
    return _with_cors(_receive(request, read_bare_event))


def _with_cors(response: HttpReply) -> HttpReply:
    return response._replace(headers={**response.headers, **_CORS})


def _receive(request: Request, read: Callable[[bytes], IngestedBatch]) -> HttpReply:
    service, monitor = request.service, None
    if service.settings.read_only or "monitor" in service.settings.disabled:
        return refusal_response(Refusal("FORBIDDEN", "The monitor is switched off on this server."))
    key = _KEY.search(f"{request.header('X-Sentry-Auth')} {request.environ.get('QUERY_STRING')}")
    if key and service.has_data():
        with service.store.transaction(write=False) as db:
            monitor = intake.monitor_with_key(db, key[1])
    if monitor is None:
        return refusal_response(Refusal("AUTH_REQUIRED", "This key is unknown. monitor_setup gives the DSN."))
    # What is over the limit is turned away without the board's write lock.
    exhausted = intake.Allowance(monitor, clock.now()).exhausted()
    if len(exhausted) == len(_CATEGORIES):
        return _limited(exhausted)
    answer = json_response({})
    try:
        report = read(_body(request))
    except Refusal as refusal:
        report, answer = IngestedBatch(), refusal_response(refusal)
        report.refusals.append(refusal.details.get("reason") or _REASONS.get(refusal.code, "malformed"))
    kinds = {kind for kind, cost in (("errors", report.error_cost), ("spans", report.span_cost)) if cost}
    writer = _WRITERS.get(service.store) or _WRITERS.setdefault(service.store, _Writer(service.store))
    dropped = writer.store(monitor["board_id"], report) if kinds - exhausted else kinds
    return _limited(dropped) if dropped else answer


def _body(request: Request) -> bytes:
    if request.header("Content-Encoding").lower() != "br":
        return request.body(MOST_BYTES)
    del request.environ["HTTP_CONTENT_ENCODING"]
    return brotli.decompress(request.body(MOST_BYTES), MOST_BYTES)


def _limited(kinds: set[str]) -> HttpReply:
    """Naming the kinds lets an SDK go on sending errors through a flood of spans."""
    seconds = 60 - clock.now() // clock.SECOND % 60
    response = refusal_response(Refusal("RATE_LIMITED", "This key's limit is reached.", retryAfter=seconds))
    limits = ",".join(f"{seconds}:{_CATEGORIES[kind]}:key" for kind in sorted(kinds))
    return response._replace(headers={**response.headers, "X-Sentry-Rate-Limits": limits})

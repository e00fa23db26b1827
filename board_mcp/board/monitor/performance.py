"""Reports on requests and page loads, and the overview."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, cast

from board_mcp.board.monitor.errors import ErrorView, error_view, errors_in
from board_mcp.board.monitor.reports import REFUSALS, VITALS
from board_mcp.board.monitor.scope import Heading, MonitorFilters, Scope
from board_mcp.board.monitor.tally import Distribution, Timings, rounded
from board_mcp.board.paging import Paged, page_made_of
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, Verbosity, tool
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import MINUTE, timestamp
from board_mcp.toolkit.system.text import shorten

if TYPE_CHECKING:
    from typing_extensions import Unpack

_TOP_ERRORS = 5
_CONCISE_SPANS = 10
_RATINGS = ("good", "needs-improvement", "poor")
_ORDERS: dict[str, Callable[[Distribution], float | None]] = {
    "p95": lambda tally: tally.percentile(95),
    "count": lambda tally: tally.count,
    "failureRate": lambda tally: tally.failure_rate,
    "totalTime": lambda tally: tally.total,
}


class Compared(TypedDict, total=False):
    """One figure, and its value in the period before."""

    count: int
    ms: float | None
    rate: float | None
    before: float | None


class RefusedEvents(TypedDict):
    reason: str
    count: int
    lastAt: str
    fix: str


class OverviewAt(TypedDict):
    at: str
    errors: int
    requests: int
    p95: float | None


class Overview(Heading, total=False):
    configured: bool
    errors: Compared
    requests: Compared
    p95: Compared
    failureRate: Compared
    unresolved: int
    topErrors: list[ErrorView]
    refused: list[RefusedEvents]
    next: str | None
    stepMinutes: int
    series: list[OverviewAt]
    environments: list[str]
    releases: list[str]
    platforms: list[str]


class TimingsAt(Timings):
    at: str


class Performance(Heading, Timings):
    stepMinutes: int
    series: list[TimingsAt]
    next: str | None


class RouteTimings(Timings):
    route: str


class Endpoints(Heading, Paged):
    endpoints: list[RouteTimings]


class Transactions(Heading):
    transactions: list[Json]  # as their SDK sent them
    more: str | None


class WebVitals(Heading, Paged):
    pages: list[Json]  # each has `page`, and the vitals that its browsers reported


@tool(toolset="monitor", effect=Effect.READ)
def monitor_overview(
    board: Board, verbosity: Annotated[Verbosity, RARE] = "concise", **filters: Unpack[MonitorFilters]
) -> Overview:
    """Production errors, requests and p95, against the period before.

    `refused` tells of events that were not accepted. `detailed` adds the figures over time.
    """
    scope = Scope(board, filters)
    before, unresolved = scope.before(), errors_in(scope, "unresolved", "count")
    requests, earlier = scope.requests(), before.requests()
    is_configured = bool(board.db.value("SELECT 1 FROM monitors WHERE board_id = ?", board.id))
    query = "SELECT reason, count, at FROM monitor_refusals WHERE board_id = ? AND at >= ? ORDER BY at DESC"
    answer = cast(
        Overview,
        {
            **scope.heading(),
            "configured": is_configured,
            "errors": {"count": scope.count("errors"), "before": before.count("errors")},
            "requests": {"count": requests.count, "before": earlier.count},
            "p95": {"ms": requests.percentile(95), "before": earlier.percentile(95)},
            "failureRate": {"rate": requests.failure_rate, "before": earlier.failure_rate},
            "unresolved": len(unresolved),
            "topErrors": [error_view(board, *pair) for pair in unresolved[:_TOP_ERRORS]],
            "refused": [
                {"reason": reason, "count": count, "lastAt": timestamp(at), "fix": REFUSALS[reason]}
                for reason, count, at in board.db.rows(query, board.id, scope.start * MINUTE)
            ],
            "next": None if is_configured else next_call("monitor_setup"),
        },
    )
    if verbosity == "concise":
        return answer
    errors, timings = scope.counts("errors", "step"), scope.tallies("requests", "step")
    series: list[OverviewAt] = [
        {
            "at": at,
            "errors": errors[step],
            "requests": timings[step].count,
            "p95": timings[step].percentile(95),
        }
        for step, at in scope.steps().items()
    ]
    return {
        **answer,
        "stepMinutes": scope.step,
        "series": series,
        "environments": scope.known("environment")[:30],
        "releases": scope.known("release")[:30],
        "platforms": scope.known("platform")[:30],
    }


@tool(toolset="monitor", effect=Effect.READ)
def monitor_performance(board: Board, route: Name = "", **filters: Unpack[MonitorFilters]) -> Performance:
    """p50, p95, p99 in ms and failure rate, over time."""
    scope = Scope(board, filters)
    timings = scope.tallies("route" if route else "requests", "step", route)
    series: list[TimingsAt] = [{"at": at, **timings[step].figures()} for step, at in scope.steps().items()]
    overall = scope.requests(route)
    return {
        **scope.heading(),
        **overall.figures(),
        "stepMinutes": scope.step,
        "series": series,
        "next": next_call("monitor_endpoints", **filters) if route and not overall.count else None,
    }


@tool(toolset="monitor", effect=Effect.READ, keep=("endpoints",))
def monitor_endpoints(
    board: Board,
    order: Annotated[Literal["p95", "count", "failureRate", "totalTime"], RARE] = "p95",
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Annotated[Cursor, RARE] = "",
    **filters: Unpack[MonitorFilters],
) -> Endpoints:
    """Percentiles and failure rate per route, the slowest first."""
    scope = Scope(board, filters)
    tallies = scope.tallies("route", "name")
    routes = sorted(tallies, key=lambda route: (-(_ORDERS[order](tallies[route]) or 0), route))

    def row(route: str) -> RouteTimings:
        return {"route": route, **tallies[route].figures()}

    shown, next_cursor = page_made_of("endpoints", routes, cursor, limit, row)
    return {**scope.heading(), "total": len(routes), "endpoints": shown, "nextCursor": next_cursor}


@tool(toolset="monitor", effect=Effect.READ, keep=("transactions",))
def monitor_transactions(
    board: Board,
    route: Name = "",
    limit: Annotated[int, Limit(100, 1), RARE] = 5,
    verbosity: Annotated[Verbosity, RARE] = "concise",
    **filters: Unpack[MonitorFilters],
) -> Transactions:
    """The slowest requests, with their spans.

    A concise one has its ten longest spans.
    """
    scope = Scope(board, filters)
    where, values = scope.conditions(timed=True, route=route)
    query = f"SELECT * FROM monitor_samples WHERE {where} AND at >= ? ORDER BY ms DESC LIMIT ?"
    rows = board.db.rows(query, *values, scope.start * MINUTE, limit)
    samples = [_sample(row, whole=verbosity == "detailed") for row in rows]
    fitting = rows_that_fit(samples)
    more = "More did not fit: name a route, or a shorter period." if fitting < len(samples) else None
    return {**scope.heading(), "transactions": samples[:fitting], "more": more}


def _sample(row: Row, *, whole: bool) -> Json:
    data = json.loads(row["data"])
    start, longest = data.pop("start"), data.pop("spans")
    spans = [
        {
            "op": span["op"],
            "name": span["name"] if whole else shorten(span["name"], 120),
            "startMs": rounded(span["start"] - start),
            "ms": rounded(span["ms"]),
        }
        for span in sorted(longest[: None if whole else _CONCISE_SPANS], key=lambda span: span["start"])
    ]
    facts = {name: row[name] for name in ("route", "environment", "release", "platform")}
    return {**facts, "at": timestamp(row["at"]), "ms": rounded(row["ms"]), **data, "spans": spans}


@tool(toolset="monitor", effect=Effect.READ, keep=("pages",))
def monitor_web_vitals(
    board: Board,
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Annotated[Cursor, RARE] = "",
    **filters: Unpack[MonitorFilters],
) -> WebVitals:
    """Web vitals: p75 per page.

    LCP, INP, FCP and TTFB are in ms; CLS has no unit. The most visited pages come first.
    """
    scope = Scope(board, filters)
    pages: defaultdict[str, Json] = defaultdict(dict)
    for metric, bounds in VITALS.items():
        for page, tally in scope.tallies(metric, "name").items():
            p75 = tally.percentile(75) or 0
            rating = _RATINGS[sum(p75 > bound for bound in bounds)]
            pages[page][metric] = {"p75": p75, "count": tally.count, "rating": rating}
    names = sorted(pages, key=lambda page: (-max(vital["count"] for vital in pages[page].values()), page))
    shown, next_cursor = page_made_of(
        "pages", names, cursor, limit, lambda page: {"page": page, **pages[page]}
    )
    return {**scope.heading(), "total": len(names), "pages": shown, "nextCursor": next_cursor}

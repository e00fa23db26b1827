"""How cards have flowed over time."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import chain
from typing import Annotated, Literal, TypedDict

from board_mcp.board.days import Days
from board_mcp.board.links.relations import plain
from board_mcp.board.reports.groups import FORMER_STATE, STATES
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CLOSEDNESS, ROLES
from board_mcp.toolkit.declare import RARE, Effect, Name, tool
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system import clock

MOST_BUCKETS, _USUAL_BUCKETS = 92, 54
# For each size of bucket: the first day of the one after that which holds a day.
_NEXT_BUCKET: dict[str, Callable[[date], date]] = {
    "day": lambda day: day + timedelta(1),
    "week": lambda day: day + timedelta(7 - day.weekday()),
    "month": lambda day: date(day.year + day.month // 12, day.month % 12 + 1, 1),
    "year": lambda day: date(day.year + 1, 1, 1),
}
_EVENTS = ("created", "done", "cancelled", "reopened", "deleted")
_MOVED = f"FROM events e WHERE e.board_id = ? AND e.to_state = b.name AND {FORMER_STATE} = a.name"
# Each count is one stretch of the index events_of_flow, so nothing is sorted. Few of the pairs ever occur.
_MOVES = f"""WITH states(name) AS (VALUES {", ".join(f"('{name}')" for name in ("", *STATES))}),
    buckets(number, start, stop) AS (VALUES {{buckets}})
SELECT number, a.name, b.name, (SELECT COUNT(*) {_MOVED} AND e.at >= start AND e.at < stop)
FROM states a CROSS JOIN states b CROSS JOIN buckets
WHERE a.name <> b.name AND b.name <> '' AND EXISTS (SELECT 1 {_MOVED} AND e.at >= ?)"""
_DURATIONS = """SELECT c.closed_at, c.closed_at - c.created_at,
    c.closed_at - (SELECT e.at FROM events e WHERE e.card_id = c.id AND e.to_state = 'doing' ORDER BY e.at LIMIT 1)
FROM cards c WHERE c.board_id = ? AND c.closed_at >= ? AND c.closed_at < ? AND c.state = 'done' AND c.type <> 'epic'
ORDER BY c.closed_at"""


class Percentiles(TypedDict, total=False):
    cards: int
    p50: float
    p85: float
    p95: float


class Trends(TypedDict):
    since: str
    until: str
    timeZone: str
    bucket: str
    days: list[str]
    created: list[int]
    done: list[int]
    cancelled: list[int]
    reopened: list[int]
    deleted: list[int]
    totals: dict[str, int]
    flow: dict[str, list[int]]
    leadTimeHours: Percentiles
    cycleTimeHours: Percentiles
    cycleTimeByBucket: dict[str, list[float | None]]


@tool(toolset="reports", effect=Effect.READ, sought_as="throughput statistics chart")
def get_card_trends(
    board: Board,
    since: Annotated[Name, "A day, 30d or 12w"] = "30d",
    until: Name = "",
    bucket: Annotated[Literal["day", "week", "month", "year"] | None, "Default: by the range", RARE] = None,
) -> Trends:
    """Cards created and closed, cumulative flow, and lead and cycle time percentiles.

    Each list has one figure for each of `days`, the first days of the buckets. `flow` counts the cards in each
    role at a bucket's end. Lead time runs from creation, and cycle time from the first claim, to the last
    completion, for cards that were finished in the range and are still done.
    """
    days = Days(board)
    start, end = days.period(since or "30d", until)
    first, last = days.day_of(start), days.day_of(end - 1)
    options = {size: _first_days(first, last, size) for size in _NEXT_BUCKET}
    size: str = bucket or next((size for size in options if len(options[size]) <= _USUAL_BUCKETS), "year")
    if len(options[size]) > MOST_BUCKETS:
        fitting = [size for size in options if len(options[size]) <= MOST_BUCKETS]
        raise invalid("bucket", f"gives more than {MOST_BUCKETS} buckets in that range", candidates=fitting)
    edges = [start, *map(days.start_of, options[size][1:]), end, 2**62]
    # From today's counts backwards, so that only the events since the range began are read.
    standing = {**dict.fromkeys(("", *STATES), 0), **Selection(board, {}).totals_by("state")}
    buckets: list[tuple[dict[str, int], dict[str, int]]] = []
    for moves in reversed(_moves_between(board, edges)):
        happened = dict.fromkeys(_EVENTS, 0)
        buckets.insert(0, (happened, standing.copy()))
        for former, state, count in moves:
            standing[former] += count
            standing[state] -= count
            for name, sign in _counted_as(former, state):
                happened[name] += sign * count
    buckets.pop()
    durations = board.db.tuples(_DURATIONS, board.id, start, end)
    cuts = [bisect_left(durations, (edge,)) for edge in edges[:-1]]
    # Sorted here, the buckets need only be merged for the whole range.
    cycles = [
        sorted([cycle for _, _, cycle in durations[lower:upper] if cycle is not None])
        for lower, upper in zip(cuts, cuts[1:])
    ]
    series = {name: [happened[name] for happened, _ in buckets] for name in _EVENTS}
    by_bucket = list(map(_percentiles, cycles))
    return {
        "since": first.isoformat(),
        "until": last.isoformat(),
        "timeZone": days.zone_name,
        "bucket": size,
        "days": [day.isoformat() for day in options[size]],
        "created": series["created"],
        "done": series["done"],
        "cancelled": series["cancelled"],
        "reopened": series["reopened"],
        "deleted": series["deleted"],
        "totals": {name: sum(series[name]) for name in _EVENTS},
        # After a clock was set back, a card can seem to leave a role before it came.
        "flow": {role: [max(counts[role], 0) for _, counts in buckets] for role in ROLES},
        "leadTimeHours": _percentiles([row[1] for row in durations]),
        "cycleTimeHours": _percentiles([cycle for some in cycles for cycle in some]),
        "cycleTimeByBucket": {
            "p50": [figures.get("p50") for figures in by_bucket],
            "p85": [figures.get("p85") for figures in by_bucket],
        },
    }


def _first_days(first: date, last: date, size: str) -> list[date]:
    found = [first]
    while len(found) <= MOST_BUCKETS and (following := _NEXT_BUCKET[size](found[-1])) <= last:
        found.append(following)
    return found


def _moves_between(board: Board, edges: list[int]) -> list[list[tuple[str, str, int]]]:
    """For each bucket, how many cards went from one state to another."""
    spans = list(zip(edges, edges[1:]))
    query = _MOVES.format(buckets=", ".join(f"({number}, ?, ?)" for number in range(len(spans))))
    buckets: list[list[tuple[str, str, int]]] = [[] for _ in spans]
    for number, former, state, count in board.db.tuples(query, *chain(*spans), board.id, board.id, edges[0]):
        if count:
            buckets[number].append((former, state, count))
    return buckets


def _counted_as(former: str, state: str) -> list[tuple[str, int]]:
    if "deleted" in (former, state):
        return [("deleted", 1 if state == "deleted" else -1)]  # less those that were restored
    began = [("created", 1)] if not former else [("reopened", 1)] if former in CLOSEDNESS else []
    return [*began, *([(state, 1)] if state in CLOSEDNESS else [])]


def _hours(duration: int) -> float:
    """A hundredth of an hour is 36 seconds, which is too coarse for an agent's card."""
    return plain(duration / clock.HOUR) if duration >= clock.HOUR else round(duration / clock.HOUR, 4)


def _percentiles(durations: Sequence[int]) -> Percentiles:
    """By nearest rank, so each is the time that some card really took."""
    if not durations:
        return {"cards": 0}
    ordered = sorted(durations)
    p50, p85, p95 = (
        _hours(max(ordered[math.ceil(len(ordered) * share / 100) - 1], 0)) for share in (50, 85, 95)
    )
    return {"cards": len(ordered), "p50": p50, "p85": p85, "p95": p95}

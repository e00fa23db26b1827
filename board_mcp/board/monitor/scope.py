"""What a question is about: a period, and perhaps an environment, a release and a platform."""

from __future__ import annotations

import copy
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypedDict

from board_mcp.board.monitor.reports import OWN_PLATFORM, UNTRUSTED, Source
from board_mcp.board.monitor.rollups import DAY_GRAIN, EXACT_MINUTES, GRAINS, HOUR_GRAIN, cover
from board_mcp.board.monitor.tally import Distribution
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Name
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.clock import MINUTE, timestamp
from board_mcp.toolkit.system.text import excerpt

MOST_DAYS = 90
_PERIOD = re.compile(r"(?:last|past)? *([0-9]{0,6}) *(m|min|minute|h|hr|hour|d|day|w|week|month)s?")
_MINUTES_IN = {"m": 1, "h": 60, "d": DAY_GRAIN, "w": 7 * DAY_GRAIN, "month": 30 * DAY_GRAIN}
_STEPS = (1, 2, 5, 15, 60, 120, 360, 720, DAY_GRAIN, 3 * DAY_GRAIN)
_MOST_POINTS = 30
_TIMED = ("requests", "route")
_DIMENSIONS = Source._fields


Heading = TypedDict("Heading", {"untrusted": str, "from": str, "to": str, "note": str})


class MonitorFilters(TypedDict, total=False):
    period: Annotated[Name, "15m, 24h, 7d"]
    environment: Name
    release: Annotated[Name, RARE]
    platform: Annotated[Name, f"Such as python, node or javascript; {OWN_PLATFORM} for telemetry", RARE]


def minutes_in(period: str) -> int:
    match = _PERIOD.fullmatch(period.strip().lower())
    minutes = int(match[1] or 1) * _MINUTES_IN.get(match[2], _MINUTES_IN[match[2][0]]) if match else 0
    if not 0 < minutes <= MOST_DAYS * DAY_GRAIN:
        raise invalid("period", f"must be like 15m, 24h or 7d, up to {MOST_DAYS}d, not {excerpt(period)}")
    return minutes


class Scope:
    """Times are minutes since 1970. The start is rounded down to the minute or, in a long period, the hour."""

    def __init__(self, board: Board, filters: Mapping[str, Any], default_period: str = "24h") -> None:
        self.board = board
        length = minutes_in(filters.get("period") or default_period)
        unit = 1 if length <= EXACT_MINUTES else HOUR_GRAIN
        self.length = math.ceil(length / unit) * unit
        current = board.now // MINUTE // unit * unit
        self.start, self.end = current - self.length, current + unit
        self.step = next(step for step in _STEPS if step >= unit and self.length <= step * _MOST_POINTS)
        self.wanted = {name: filters[name].strip() for name in _DIMENSIONS if filters.get(name)}

    def before(self) -> Scope:
        earlier = copy.copy(self)
        earlier.start, earlier.end = self.start - self.length, self.start
        return earlier

    def conditions(self, *, timed: bool, **others: str) -> tuple[str, list[object]]:
        """For a table with a source's columns. Our own timings count only when they are asked for."""
        wanted = {name: value for name, value in {**self.wanted, **others}.items() if value}
        sql = "".join(f" AND LOWER({name}) = LOWER(CAST(? AS TEXT))" for name in wanted)
        if timed and "platform" not in wanted:
            sql += f" AND platform <> '{OWN_PLATFORM}'"
        return f"board_id = ?{sql}", [self.board.id, *wanted.values()]

    def _rows(self, select: str, metric: str, name: str, by: str, group: str = "") -> Iterator[Row]:
        where, values = self.conditions(timed=metric in _TIMED, name=name)
        grains = tuple(grain for grain in GRAINS if by != "step" or self.step % grain == 0)
        key = f"slot - slot % {self.step}" if by == "step" else by or "''"
        query = f"SELECT {key}, {select} FROM monitor_rollups WHERE {where} AND metric = ? AND grain = ?"
        for stretch in cover(self.start, self.end, grains):
            yield from self.board.db.rows(
                f"{query} AND slot >= ? AND slot < ? {group}", *values, metric, *stretch
            )

    def counts(self, metric: str, by: str, name: str = "") -> Counter[Any]:
        """`by` is `step`, or an expression of the rollups' columns."""
        found: Counter[Any] = Counter()
        for key, count in self._rows("CAST(SUM(count) AS BIGINT)", metric, name, by, "GROUP BY 1"):
            found[key] += count
        return found

    def count(self, metric: str, name: str = "") -> int:
        return sum(self.counts(metric, "grain", name).values())

    def tallies(self, metric: str, by: str, name: str = "") -> defaultdict[Any, Distribution]:
        found: defaultdict[Any, Distribution] = defaultdict(Distribution)
        for key, stored in self._rows("tally", metric, name, by):
            found[key].merge(stored)
        return found

    def requests(self, route: str = "") -> Distribution:
        return self.tallies("route" if route else "requests", "", route)[""]

    def steps(self) -> dict[int, str]:
        """A series' keys, with the time at which each begins."""
        keys = range(self.start - self.start % self.step, self.end, self.step)
        return {key: timestamp(max(key, self.start) * MINUTE) for key in keys}

    def known(self, dimension: str) -> list[str]:
        """The values that have been reported, the latest first."""
        query = (
            f"SELECT {dimension} FROM monitor_rollups WHERE board_id = ? AND metric IN ('errors', 'requests')"
            f" AND grain = ? AND {dimension} <> '' GROUP BY 1 ORDER BY MAX(slot) DESC, 1"
        )
        return self.board.db.column(query, self.board.id, DAY_GRAIN)

    def heading(self) -> Heading:
        """How every answer begins. A mistyped filter must not pass for a quiet period."""
        notes = []
        for name, value in self.wanted.items():
            known = self.known(name)
            if value.lower() not in map(str.lower, known):
                notes.append(
                    f"No {name} {excerpt(value)} has reported. Known: {', '.join(known[:10]) or 'none'}."
                )
        return {
            "untrusted": UNTRUSTED,
            "from": timestamp(self.start * MINUTE),
            "to": timestamp(self.board.now),
            "note": " ".join(notes),
        }

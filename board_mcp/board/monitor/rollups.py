"""Counts and distributions per minute, hour and day, so that a report's time does not grow with the traffic."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from board_mcp.board.monitor.reports import OWN_PLATFORM, VITALS, Source
from board_mcp.board.monitor.tally import Distribution
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.clock import MINUTE

HOUR_GRAIN, DAY_GRAIN = 60, 1440
GRAINS = (DAY_GRAIN, HOUR_GRAIN, 1)  # in minutes
EXACT_MINUTES = 6 * 60  # periods up to this long go by the minute
MINUTES_KEPT = 2 * EXACT_MINUTES + 1
OTHER = "(other)"
# Each metric's most rows in one slot. `errors` and `requests` are the totals of `error` and `route`.
METRICS = {"errors": 50, "error": 1000, "requests": 50, "route": 1000, **dict.fromkeys(VITALS, 200)}

_IN_SLOT = "board_id = ? AND metric = ? AND grain = ? AND slot = ?"
_THE_ROW = f"{_IN_SLOT} AND platform = ? AND environment = ? AND release = ? AND name = ?"
_Slot = tuple[str, int, int]  # metric, grain, first minute


class Additions:
    """Gathers a batch's values, so that each row is written once."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._counts: Counter[tuple[_Slot, Source, str]] = Counter()
        self._values: defaultdict[tuple[_Slot, Source, str], list[tuple[float, bool]]] = defaultdict(list)

    def count(self, metric: str, at: int, source: Source, name: str = "") -> None:
        self._counts.update((slot, source, name) for slot in self._slots(metric, at))

    def measure(
        self, metric: str, at: int, source: Source, name: str, value: float, failed: bool = False
    ) -> None:
        for slot in self._slots(metric, at):
            self._values[slot, source, name].append((value, failed))

    def _slots(self, metric: str, at: int) -> list[_Slot]:
        minute = at // MINUTE
        grains = GRAINS if self._board.now - at < MINUTES_KEPT * MINUTE else GRAINS[:-1]
        return [(metric, grain, minute - minute % grain) for grain in grains]

    def save(self) -> None:
        db = self._board.db
        for key, count in self._counts.items():
            change = f"UPDATE monitor_rollups SET count = count + ? WHERE {_THE_ROW}"
            for row in self._rows_for(*key):
                if db.execute(change, count, *row):
                    break
            else:
                self._insert(row, count, None)
        for key, values in self._values.items():
            for row in self._rows_for(*key):
                if stored := db.value(f"SELECT tally FROM monitor_rollups WHERE {_THE_ROW}", *row):
                    break
            tally = Distribution().merge(stored) if stored else Distribution()
            for value, failed in values:
                tally.add(value, failed)
            if stored:
                change = f"UPDATE monitor_rollups SET count = ?, tally = ? WHERE {_THE_ROW}"
                db.execute(change, tally.count, tally.stored(), *row)
            else:
                self._insert(row, tally.count, tally.stored())

    def _rows_for(self, slot: _Slot, source: Source, name: str) -> Iterator[tuple[object, ...]]:
        """The rows to try: the exact one, then, in a slot that is full, ever coarser ones. The last may be made."""
        place, most = (self._board.id, *slot), METRICS[slot[0]]
        yield (*place, *source, name)
        taken = self._board.db.value(f"SELECT COUNT(*) FROM monitor_rollups WHERE {_IN_SLOT}", *place)
        if taken >= most:
            yield (
                (*place, *source, OTHER) if name else (*place, source.platform, source.environment, OTHER, "")
            )
        if taken >= most + 20:
            platform = OWN_PLATFORM if source.platform == OWN_PLATFORM else OTHER
            yield (*place, platform, OTHER, OTHER, name and OTHER)

    def _insert(self, row: tuple[object, ...], count: int, tally: str | None) -> None:
        self._board.db.execute(
            "INSERT INTO monitor_rollups VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, count, tally
        )


def cover(start: int, end: int, grains: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """The minutes from `start` up to `end` in the fewest rows: (grain, start, end) for each stretch."""
    if start >= end:
        return
    grain = grains[0]
    first, last = start + -start % grain, end - end % grain
    if first < last:
        yield from cover(start, first, grains[1:])
        yield grain, first, last
        start = last
    yield from cover(start, end, grains[1:])

"""A distribution that can be added to others: its percentiles are within 2.5% of the true ones."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from typing import TypedDict

from board_mcp.toolkit.system.jsontext import compact

_GROWTH = 1.05  # from one bucket to the next; stored tallies depend on it
_SMALLEST = 0.0001


class Timings(TypedDict):
    count: int
    p50: float | None
    p95: float | None
    p99: float | None
    failureRate: float | None


class Distribution:
    def __init__(self) -> None:
        self.count = self.failed = 0
        self.total, self.least, self.most = 0.0, math.inf, 0.0
        self._buckets: defaultdict[int, int] = defaultdict(int)

    def add(self, value: float, failed: bool = False) -> None:
        self.count += 1
        self.failed += failed
        self.total, self.least, self.most = self.total + value, min(self.least, value), max(self.most, value)
        self._buckets[round(math.log(max(value, _SMALLEST), _GROWTH))] += 1

    def merge(self, stored: str) -> Distribution:
        failed, total, least, most, places, counts = json.loads(stored)
        self.count += sum(counts)
        self.failed += failed
        self.total, self.least, self.most = self.total + total, min(self.least, least), max(self.most, most)
        buckets = self._buckets
        for place, count in zip(places, counts):
            buckets[place] += count
        return self

    def stored(self) -> str:
        buckets = self._buckets
        return compact(
            [self.failed, round(self.total, 3), self.least, self.most, [*buckets], [*buckets.values()]]
        )

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        rank = math.ceil(self.count * percent / 100)
        if rank == self.count:
            return rounded(self.most) if self.count else None
        for place in sorted(self._buckets):
            rank -= self._buckets[place]
            if rank <= 0:
                break
        return rounded(min(max(_GROWTH**place, self.least), self.most))

    @property
    def failure_rate(self) -> float | None:
        return float(f"{self.failed / self.count:.3g}") if self.count else None

    def figures(self) -> Timings:
        return {
            "count": self.count,
            "p50": self.percentile(50),
            "p95": self.percentile(95),
            "p99": self.percentile(99),
            "failureRate": self.failure_rate,
        }


def rounded(value: float) -> float:
    return round(value) if abs(value) >= 100 else round(value, 1 if abs(value) >= 10 else 3)

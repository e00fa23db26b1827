"""Time: stored as milliseconds since 1970, shown in UTC."""

from __future__ import annotations

import time

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_NANOSECONDS = 1_000_000  # in a millisecond

_last_distinct = 0


def now() -> int:
    return time.time_ns() // _NANOSECONDS


def distinct_now() -> int:
    """Waits for the next millisecond if this one was given out already, so that times tell the order."""
    global _last_distinct
    if now() == _last_distinct:
        time.sleep((_NANOSECONDS - time.time_ns() % _NANOSECONDS) / 1e9)
    _last_distinct = now()
    return _last_distinct


def timestamp(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment // SECOND))

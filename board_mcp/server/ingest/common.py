"""What errors and timings both carry: a time, a source, and names with ids in them."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache

from board_mcp.board.monitor.reports import Source
from board_mcp.server.ingest.scrubbing import label
from board_mcp.toolkit.system import clock

_FRACTION = re.compile(r"\.\d+")
_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b0x[0-9a-f]+|\b(?=[a-f]{0,40}\d)[0-9a-f]{7,}\b"
    r"|\b[\w.+-]{1,64}@[\w-]{1,64}\.[\w.-]+|\d+(?:\.\d+)*",
    re.IGNORECASE,
)
_ID_SEGMENT = re.compile(
    r"(?<=/)(?:\d+|(?=[^/\d]*\d)[\w-]{16,}|(?=[a-f]*\d)[0-9a-f]{8,}|[^/@]+(?:@|%40)[^/]+)(?=/|$)"
)


def number(value: object) -> float | None:
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return float(value) if is_number and 0 <= value < 1e13 else None  # type: ignore[operator, arg-type]


def moment(value: object) -> float | None:
    """Milliseconds since 1970, from seconds or an ISO time."""
    if isinstance(value, str) and len(value) < 50:
        with suppress(ValueError, OverflowError):
            # Before Python 3.11, fromisoformat takes neither Z nor fractions of any length.
            fraction = _FRACTION.search(value)
            parsed = datetime.fromisoformat(_FRACTION.sub("", value).replace("Z", "+00:00"))
            value = parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).timestamp()
            value += float(fraction[0]) if fraction else 0
    seconds = number(value)
    return None if seconds is None else seconds * clock.SECOND


class SendersClock:
    """Puts a sender's times on our clock: an envelope's `sent_at` is, near enough, now."""

    def __init__(self, sent_at: object) -> None:
        self._now = clock.now()
        self._drift = self._now - (moment(sent_at) or self._now)

    def at(self, reported: float | None) -> int:
        if reported is None:
            return self._now
        # A short drift is more likely the time on the way.
        drift = self._drift if not 0 < self._drift < 5 * clock.SECOND else 0
        return max(min(int(reported + drift), self._now), 0)


def source_of(platform: object, environment: object, release: object) -> Source:
    return Source(label(platform, 40) or "other", label(environment, 64) or "production", label(release, 120))


def without_ids(message: str) -> str:
    return _ID.sub("#", message)


@lru_cache(4096)
def path_pattern(url: str) -> str:
    """`https://shop.example/orders/12?x=1` is `/orders/:id`."""
    path = re.sub(r"^\w+://[^/]*|[?#].*", "", url)
    return _ID_SEGMENT.sub(":id", path) or "/"

"""Makes reported values fit to store: no secrets, no control characters, and bounded in size."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from itertools import islice
from typing import Any

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.scrubbing import MASK
from board_mcp.toolkit.system.secrets import is_secret_name, without_secrets
from board_mcp.toolkit.system.text import shorten

_MOST_DEPTH, _MOST_ITEMS = 4, 40
_OVERLAP = 300  # read past a cut, so that a secret which straddles it is still recognised

# Controls, marks that reorder or hide text, and halves of characters
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)


def text(value: object, most: int, *, is_code: bool = False) -> str:
    """Empty for anything but a text or a number."""
    if isinstance(value, str):
        # Frames, tags and names repeat from one event to the next.
        return (_scrubbed_cached if len(value) <= 200 else _scrubbed)(value, most, is_code)
    return shorten(str(value), most) if isinstance(value, (int, float)) else ""


def label(value: object, most: int = 200) -> str:
    return " ".join(text(value, most).split())


def _scrubbed(value: str, most: int, is_code: bool) -> str:
    value = value[: most + _OVERLAP]
    return shorten(
        without_secrets(value if value.isprintable() else _UNSAFE.sub("", value), is_code=is_code), most
    )


_scrubbed_cached = lru_cache(4096)(_scrubbed)


class Scrubber:
    """For one event's free-form parts, which share a budget of values."""

    def __init__(self, values: int = 600) -> None:
        self._left = values

    def mapping(self, value: object) -> Json:
        """From an object, or from the list of pairs that stands for one."""
        if not value:
            return {}
        pairs = (
            value.items() if isinstance(value, dict) else (pair for pair in items(value) if _is_pair(pair))
        )
        return self._pairs(pairs, 1)

    def _pairs(self, pairs: Any, depth: int) -> Json:
        return {
            text(name, 80): MASK if is_secret_name(name[:200]) else self.tree(item, depth)
            for name, item in islice(pairs, min(_MOST_ITEMS, max(self._left, 0)))
        }

    def tree(self, value: object, depth: int = 0) -> Any:
        self._left -= 1
        if isinstance(value, str):
            return text(value, 500)
        if not isinstance(value, (dict, list)):
            if isinstance(value, int) and abs(value) >= 10**13:
                return text(str(value), 40)  # it may be a card's number
            return None if isinstance(value, float) and not math.isfinite(value) else value
        if depth >= _MOST_DEPTH or self._left < 0:
            return "…"
        if isinstance(value, dict):
            name = value.get("name", value.get("key"))
            is_named_secret = "value" in value and isinstance(name, str) and is_secret_name(name[:200])
            return self._pairs(({**value, "value": MASK} if is_named_secret else value).items(), depth + 1)
        if _is_pair(value) and is_secret_name(value[0][:200]):
            return [text(value[0], 80), MASK]
        return [self.tree(item, depth + 1) for item in value[:_MOST_ITEMS]]


def _is_pair(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def record(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """A list, which some SDKs wrap as `{values: […]}`."""
    value = value.get("values") if isinstance(value, dict) else value
    return value if isinstance(value, list) else []


def records(value: object) -> list[Json]:
    return [item for item in items(value) if isinstance(item, dict)]

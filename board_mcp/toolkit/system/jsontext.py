"""JSON as it goes on the wire and into the store."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_NESTING = 64

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def to_bytes(value: object) -> bytes:
    # A lone surrogate (from a file name that is not UTF-8) becomes a valid JSON escape.
    return compact(value).encode("utf-8", "backslashreplace")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode


def parse(text: str) -> Any:
    """Read JSON from outside. Every fault is a ValueError."""
    too_deep = ValueError(f"nested deeper than {MAX_NESTING} levels")
    try:
        value = _decode(text)
    except RecursionError:
        raise too_deep from None
    if isinstance(value, (dict, list)) and text.count("{") + text.count("[") > MAX_NESTING:
        level = [value]
        for _ in range(MAX_NESTING):
            containers = (item.values() if isinstance(item, dict) else item for item in level)
            level = [child for items in containers for child in items if isinstance(child, (dict, list))]
            if not level:
                return value
        raise too_deep
    return value

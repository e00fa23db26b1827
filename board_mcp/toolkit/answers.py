"""Keeps answers small: empty fields go, and what does not fit is cut and named."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import to_bytes

DEFAULT_BYTES = 10_000
MAX_BYTES = 40_000
_ENVELOPE_BYTES = 600  # left for a page's total and cursor, or for the note on what was cut
_SHORTEST_TEXT = 80


def budget_for(arguments: Mapping[str, Any]) -> int:
    asks_for_more = (
        "limit" in arguments or arguments.get("fields") or arguments.get("verbosity") == "detailed"
    )
    return MAX_BYTES if asks_for_more else DEFAULT_BYTES


def pruned(answer: Mapping[str, Any], keep: Collection[str] = ()) -> Json:
    result = {}
    for key, value in answer.items():
        if isinstance(value, (dict, list)):
            value = _pruned_item(value)
        if value or isinstance(value, (int, float)) or (key in keep and value is not None):
            result[key] = value
    return result


def _pruned_item(value: Any) -> Any:
    if isinstance(value, dict):
        return pruned(value)
    return [_pruned_item(item) for item in value] if isinstance(value, list) else value


def rows_that_fit(rows: Sequence[Mapping[str, Any]], shares: int = 1) -> int:
    """How many of a page's rows fit the current call, so that its cursor can point at the first one left."""
    budget = current_call().budget
    if budget is None:
        return len(rows)
    room = (budget - _ENVELOPE_BYTES) // shares
    if len(to_bytes(rows)) <= room:
        return len(rows)
    for count, row in enumerate(rows):
        room -= len(to_bytes(pruned(row))) + 1
        if room < 0:
            return max(count, 1)
    return len(rows)


def fitted(answer: Json, budget: int, more: str) -> Json:
    """Cut the largest parts of a pruned answer until it fits, and say so under `cut` and `more`."""
    if len(to_bytes(answer)) <= budget:
        return answer
    whole: dict[str, int] = {}
    cuts: dict[str, str] = {}
    answer.update(cut=cuts, more=more)
    while (excess := len(to_bytes(answer)) - budget) > 0:
        holder, key, path = _largest_part(answer)
        part = holder[key]
        whole.setdefault(path, len(part))
        # At most halve it, so that other large parts give way too.
        kept = max(len(part) // 2, len(part) - 1 - len(part) * (excess + 60) // len(to_bytes(part)))
        holder[key] = dict(list(part.items())[:kept]) if isinstance(part, dict) else part[:kept]
        unit = "characters" if isinstance(part, str) else "items"
        if path in cuts or len(cuts) < 12:
            cuts[path] = f"first {kept} of {whole[path]} {unit}"
    return answer


def _largest_part(answer: Json) -> tuple[Any, Any, str]:
    """The text or list to shorten next: its holder, its key there, and its path."""
    holder: Any = answer
    keys: Any = [key for key in answer if key not in ("cut", "more")]
    path = ""
    while True:
        key = max(keys, key=lambda candidate: _weight(holder[candidate]))
        part = holder[key]
        path += f"[{key}]" if isinstance(holder, list) else f".{key}"
        if isinstance(part, str):
            return holder, key, path[1:101]
        keys = list(part) if isinstance(part, dict) else range(len(part))
        heaviest = max(_weight(part[inner]) for inner in keys)
        is_record = isinstance(part, dict) and len(part) < 40
        if heaviest < _SHORTEST_TEXT or not (is_record or heaviest * 4 > _weight(part)):
            return holder, key, path[1:101]
        holder = part


def _weight(value: object) -> int:
    return len(to_bytes(value)) if isinstance(value, (str, list, dict)) else 0

"""Cursors: a page's place, in a form that callers only hand back."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.jsontext import parse, to_bytes


def read_cursor(cursor: str, kind: str, types: Sequence[type]) -> list[Any]:
    """The values of a cursor made for this kind of list; none for the first page."""
    if not cursor:
        return []
    try:
        made_for, *values = parse(a2b_base64(cursor + "==").decode())
        is_well_formed = made_for == kind and list(map(type, values)) == list(types)
        if is_well_formed and all(v.isascii() if isinstance(v, str) else abs(v) < 2**62 for v in values):
            return list(values)
    except (ValueError, TypeError):
        pass
    raise invalid("cursor", "is not from this list. Send nextCursor unchanged, with the same order")


@contextmanager
def leaving_room_for(heading: Json) -> Iterator[None]:
    """Make a page end early enough to share its answer, so that no row is cut from behind its cursor."""
    call = current_call()
    budget = call.budget
    call.budget = budget and budget - len(to_bytes(heading))
    try:
        yield
    finally:
        call.budget = budget


def page_of(
    rows: Sequence[Json], limit: int, kind: str, place_after: Callable[[int], Sequence[object]]
) -> tuple[list[Json], str | None]:
    """The rows to send and the next cursor. Fetch one more than `limit`, to show whether any are left."""
    count = rows_that_fit(rows[:limit])
    if count == len(rows):
        return list(rows), None
    place = to_bytes([kind, *place_after(count - 1)])
    return list(rows[:count]), b2a_base64(place, newline=False).decode().rstrip("=")


def paged(name: str, rows: Sequence[Any], cursor: str, limit: int = 1000) -> Json:
    """One page of a list that is at hand whole, with its `total` and `nextCursor`."""
    (start,) = read_cursor(cursor, name, [int]) or [0]
    start = max(start, 0)
    shown, next_cursor = page_of(rows[start : start + limit + 1], limit, name, lambda at: [start + at + 1])
    return {"total": len(rows), name: shown, "nextCursor": next_cursor}

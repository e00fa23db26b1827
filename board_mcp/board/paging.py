"""Cursors: a page's place, in a form that callers only hand back."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypedDict, TypeVar

from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.jsontext import parse, to_bytes

Shown = TypeVar("Shown", bound=Mapping[str, Any])
Listed = TypeVar("Listed")


class Paged(TypedDict):
    total: int
    nextCursor: str | None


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
def leaving_room_for(heading: Mapping[str, object]) -> Iterator[None]:
    """Make a page end early enough to share its answer, so that no row is cut from behind its cursor."""
    call = current_call()
    budget = call.budget
    call.budget = budget and budget - len(to_bytes(heading))
    try:
        yield
    finally:
        call.budget = budget


def page_of(
    rows: Sequence[Shown], limit: int, kind: str, place_after: Callable[[int], Sequence[object]]
) -> tuple[list[Shown], str | None]:
    """The rows to send and the next cursor. Fetch one more than `limit`, to show whether any are left."""
    count = rows_that_fit(rows[:limit])
    if count == len(rows):
        return list(rows), None
    place = to_bytes([kind, *place_after(count - 1)])
    return list(rows[:count]), b2a_base64(place, newline=False).decode().rstrip("=")


def page_among(
    kind: str, rows: Sequence[Shown], cursor: str, limit: int = 1000
) -> tuple[list[Shown], str | None]:
    """One page of a list that is at hand whole, and the next cursor."""
    return page_made_of(kind, rows, cursor, limit, lambda row: row)


def page_made_of(
    kind: str, items: Sequence[Listed], cursor: str, limit: int, view: Callable[[Listed], Shown]
) -> tuple[list[Shown], str | None]:
    """The same, where only the items of that page are made into rows."""
    start = max([0, *read_cursor(cursor, kind, [int])])
    rows = list(map(view, items[start : start + limit + 1]))
    return page_of(rows, limit, kind, lambda at: [start + at + 1])


def paged(name: str, rows: Sequence[Any], cursor: str, limit: int = 1000) -> Json:
    """The whole answer, for rows of another system."""
    shown, next_cursor = page_among(name, rows, cursor, limit)
    return {"total": len(rows), name: shown, "nextCursor": next_cursor}

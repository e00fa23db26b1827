"""Finding a thing by the name that someone typed, or by the id that a program sends."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, fold, nearest

Thing = TypeVar("Thing")
Id = TypeVar("Id", int, str)
Names = Callable[[Thing], Sequence[object]]  # the usual one first
ID_MARK = "id:"
MOST_CANDIDATES = 30


def matching(
    wanted: str, things: Sequence[Thing], names: Names[Thing], ids: Names[Thing] | None = None
) -> list[Thing]:
    """Those with that name in any case or accent; of several, the ones spelled exactly so.

    A bare id counts only where no name fits. After `id:`, nothing but an id counts.
    """
    if ids and wanted.startswith(ID_MARK):
        return matching(without_id_mark(wanted), things, ids)
    folded = fold(wanted)
    found = [thing for thing in things if any(name and fold(str(name)) == folded for name in names(thing))]
    if ids and not found:
        return matching(wanted, things, ids)
    return [thing for thing in found if wanted in map(str, names(thing))] or found


def choose(
    kind: str,
    field: str,
    wanted: str,
    things: Sequence[Thing],
    names: Names[Thing],
    ids: Names[Thing] | None = None,
) -> Thing:
    """The one thing with that name or id. Several give candidates, never a guess."""
    found = matching(wanted, things, names, ids)
    if len(found) == 1:
        return found[0]
    if found:
        candidates = [
            {"name": names(thing)[0], "id": f"{ID_MARK}{ids(thing)[0]}" if ids else names(thing)[-1]}
            for thing in found[:MOST_CANDIDATES]
        ]
        message = f"More than one {kind} is named {excerpt(wanted)}. Give its id."
        raise Refusal(f"{kind.upper()}_AMBIGUOUS", message, field=field, candidates=candidates)
    known = nearest(wanted, [str(names(thing)[0]) for thing in things[:2000]])[:MOST_CANDIDATES]
    raise Refusal(
        f"{kind.upper()}_NOT_FOUND", f"No {kind} is named {excerpt(wanted)}.", field=field, candidates=known
    )


def without_id_mark(wanted: str) -> str:
    """A program may put the mark before an id that has it already."""
    return wanted.rpartition(ID_MARK)[2] if wanted.startswith(ID_MARK) else wanted


def shown_id(own: Id, other_names: Iterable[str]) -> Id | str:
    """An id for an answer, which finds the same thing when it is sent back."""
    is_shadowed = fold(str(own)) in map(fold, other_names)
    return f"{ID_MARK}{own}" if is_shadowed else own


def refuse_if_taken(kind: str, name: str, others: Sequence[str]) -> None:
    if fold(name) in map(fold, others):
        raise Refusal("NAME_TAKEN", f"Another {kind} is already named {excerpt(name)}.", field="name")

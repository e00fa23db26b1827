"""Finding a thing by the name that someone typed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, fold, nearest

Thing = TypeVar("Thing")
Names = Callable[[Thing], Sequence[object]]  # the usual name first, the id last
MOST_CANDIDATES = 30


def matching(wanted: str, things: Sequence[Thing], names: Names[Thing]) -> list[Thing]:
    """Those with that name in any case or accent; of several, the ones spelled exactly so."""
    folded = fold(wanted)
    found = [thing for thing in things if any(name and fold(str(name)) == folded for name in names(thing))]
    return [thing for thing in found if wanted in map(str, names(thing))] or found


def choose(kind: str, field: str, wanted: str, things: Sequence[Thing], names: Names[Thing]) -> Thing:
    """The one thing with that name. Several give candidates, never a guess."""
    found = matching(wanted, things, names)
    if len(found) == 1:
        return found[0]
    if found:
        candidates = [{"name": names(thing)[0], "id": names(thing)[-1]} for thing in found[:MOST_CANDIDATES]]
        message = f"More than one {kind} is named {excerpt(wanted)}. Give its id."
        raise Refusal(f"{kind.upper()}_AMBIGUOUS", message, field=field, candidates=candidates)
    known = nearest(wanted, [str(names(thing)[0]) for thing in things[:2000]])[:MOST_CANDIDATES]
    raise Refusal(
        f"{kind.upper()}_NOT_FOUND", f"No {kind} is named {excerpt(wanted)}.", field=field, candidates=known
    )


def refuse_if_taken(kind: str, name: str, others: Sequence[str]) -> None:
    if fold(name) in map(fold, others):
        raise Refusal("NAME_TAKEN", f"Another {kind} is already named {excerpt(name)}.", field="name")

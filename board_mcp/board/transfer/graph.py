"""Keeps loops out of many new links at once, in time that is linear in their number."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from board_mcp.board.links.loops import FINISH, START
from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.tables import TABLES
from board_mcp.toolkit.declare import Json

Pair = tuple[int, int]


def settle_hierarchy(board: Board, cards: Sequence[Json]) -> list[Pair]:
    """Give new cards their `epic_id`. Returns the links to parents that were cut: loops, or too deep."""
    family = {card["id"]: card for card in cards}
    if any(card.get("parent_id") not in family for card in cards if card.get("parent_id")):
        columns = ("id", "parent_id", "type", "state")
        family.update(
            (row[0], dict(zip(columns, row))) for row in TABLES["cards"].select(board, ", ".join(columns))
        )
    passed_down: dict[int | None, tuple[int | None, int]] = {None: (None, 0)}  # the epic, and the depth
    cut: list[Pair] = []
    for card in cards:
        line: dict[int, Json] = {}
        card_id = card["id"]
        while card_id not in passed_down and card_id not in line:
            line[card_id] = family[card_id]
            card_id = family[card_id].get("parent_id")
        for member in reversed(line.values()):
            epic, depth = passed_down.get(member.get("parent_id"), (None, MAX_DEPTH))
            if depth >= MAX_DEPTH:
                cut.append((member["id"], member.pop("parent_id")))
                epic, depth = None, 0
            member["epic_id"] = epic
            heir = member["id"] if member["type"] == "epic" else epic
            passed_down[member["id"]] = (None, 0) if member["state"] == "deleted" else (heir, depth + 1)
    return cut


def perhaps_in_loops(board: Board, new: Sequence[Pair]) -> set[Pair]:
    """Of these dependencies, the few that need a search of their own. The edges are those of board/loops.py."""
    if not new:
        return set()
    needs: list[Iterable[int]] = [*new, *TABLES["dependencies"].select(board, "card_id, needs_id")]
    edges = [(2 * card + START, 2 * needed + FINISH) for card, needed in needs]
    for card, parent in TABLES["cards"].select(board, "id, parent_id", "AND parent_id IS NOT NULL"):
        edges += [(2 * card + START, 2 * parent + START), (2 * parent + FINISH, 2 * card + FINISH)]
    edges += [
        (2 * card + FINISH, 2 * card + START) for card in {event // 2 for edge in edges for event in edge}
    ]
    tangled = set(_peeled((end, start) for start, end in _peeled(edges)))
    return {(card, needed) for card, needed in new if (2 * needed + FINISH, 2 * card + START) in tangled}


def _peeled(edges: Iterable[Pair]) -> list[Pair]:
    """The edges that a loop leads to: what a topological sort leaves over."""
    outgoing: dict[int, list[int]] = {}
    incoming: dict[int, int] = {}
    for start, end in edges:
        outgoing.setdefault(start, []).append(end)
        incoming[end] = incoming.get(end, 0) + 1
    free = [node for node in outgoing if node not in incoming]
    while free:
        for end in outgoing.pop(free.pop(), ()):
            incoming[end] -= 1
            if not incoming[end]:
                free.append(end)
    return [(start, end) for start, ends in outgoing.items() for end in ends]

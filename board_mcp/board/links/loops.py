"""Finds the loop that a new link would close.

Each card is two events, its start and its finish, and an edge means "waits for":
a start waits for each dependency's finish and for the parent's start;
a finish waits for the card's own start and for each child's finish.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from board_mcp.board.transaction import Board

START, FINISH = 0, 1
Event = tuple[int, int]  # a card's id, and START or FINISH

_DEPENDENCIES = "SELECT card_id, needs_id FROM dependencies WHERE card_id IN ({among})"
_DEPENDENTS = "SELECT needs_id, card_id FROM dependencies WHERE needs_id IN ({among})"
_PARENTS = "SELECT id, parent_id FROM cards WHERE id IN ({among}) AND parent_id IS NOT NULL"
_CHILDREN = "SELECT parent_id, id FROM cards WHERE parent_id IN ({among})"

# For each kind of event: the query that finds neighbouring cards (None: the card itself), and their event.
_Edges = dict[int, tuple[tuple["str | None", int], ...]]
_WAITS_FOR: _Edges = {
    START: ((_DEPENDENCIES, FINISH), (_PARENTS, START)),
    FINISH: ((None, START), (_CHILDREN, FINISH)),
}
_AWAITED_BY: _Edges = {
    FINISH: ((_DEPENDENTS, START), (_PARENTS, FINISH)),
    START: ((None, FINISH), (_CHILDREN, START)),
}


class _Search:
    def __init__(self, board: Board, origin: Event, edges: _Edges) -> None:
        self._board = board
        self._edges = edges
        self.frontier = [origin]
        self.came_from: dict[Event, Event | None] = {origin: None}

    def advance(self) -> None:
        reached = []
        for source, event in self._neighbours():
            if event not in self.came_from:
                self.came_from[event] = source
                reached.append(event)
        self.frontier = reached

    def _neighbours(self) -> Iterator[tuple[Event, Event]]:
        for kind, edges in self._edges.items():
            ids = [card_id for card_id, event_kind in self.frontier if event_kind == kind]
            for query, next_kind in edges:
                pairs = self._board.db.rows_among(query, ids) if query else zip(ids, ids)
                yield from (((source, kind), (target, next_kind)) for source, target in pairs)

    def trail(self, event: Event | None) -> Iterator[int]:
        while event:
            yield event[0]
            event = self.came_from[event]


def loop_closed_by(board: Board, waiter: Event, awaited: Event) -> list[int] | None:
    """The cards round the loop, first and last being the waiter's, if `awaited` already waits for `waiter`."""
    # Searching from both ends stops at the nearer dead end, so extending a long chain costs little.
    forward, backward = _Search(board, awaited, _WAITS_FOR), _Search(board, waiter, _AWAITED_BY)
    last, other = forward, backward
    while last.frontier:
        for event in last.frontier:
            if event in other.came_from:
                ids = [*reversed(list(forward.trail(event))), *backward.trail(event)]
                return [waiter[0], *(card_id for card_id, _ in groupby(ids))]
        last, other = sorted((backward, forward), key=lambda search: len(search.came_from))
        last.advance()
    return None

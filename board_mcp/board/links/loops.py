"""Finds the loop that a new link would close.

Each card is two events, its start and its finish, and an edge means "waits for":
a start waits for each dependency's finish and for the parent's start;
a finish waits for the card's own start and for each child's finish.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from board_mcp.board.transaction import Board

START, FINISH = 0, 1
# A step along a chain takes a query. Past this share of the board, reading all its links at once is quicker.
_FEW_STEPS, _CARDS_READ_IN_A_STEP = 200, 100
Pair = tuple[int, int]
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
    def __init__(self, board: Board, origins: Sequence[Event], edges: _Edges) -> None:
        self._board = board
        self._edges = edges
        self.frontier = list(origins)
        self.came_from: dict[Event, Event | None] = dict.fromkeys(origins)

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


def loop_closed_by(board: Board, waiter: Event, awaited: Sequence[Event]) -> list[int] | None:
    """The cards round the loop, first and last being the waiter's, if one of `awaited` already waits for `waiter`."""
    # Searching from both ends stops at the nearer dead end, so extending a long chain costs little.
    forward, backward = _Search(board, awaited, _WAITS_FOR), _Search(board, [waiter], _AWAITED_BY)
    last, other = forward, backward
    steps, most_steps = 0, _FEW_STEPS
    while last.frontier:
        steps += 1
        if steps == _FEW_STEPS:
            cards = board.db.value("SELECT SUM(count) FROM card_counts WHERE board_id = ?", board.id)
            most_steps += cards // _CARDS_READ_IN_A_STEP
        if steps > most_steps:
            return _loop_in_whole_board(board, waiter, awaited)
        for event in last.frontier:
            if event in other.came_from:
                ids = [*reversed(list(forward.trail(event))), *backward.trail(event)]
                return [waiter[0], *(card_id for card_id, _ in groupby(ids))]
        last, other = sorted((backward, forward), key=lambda search: len(search.came_from))
        last.advance()
    return None


def _loop_in_whole_board(board: Board, waiter: Event, awaited: Sequence[Event]) -> list[int] | None:
    """Here an event is one number: twice its card's, plus START or FINISH."""
    first = board.first_id
    queries = (  # for each edge but the one from a finish to its own start
        (START, FINISH, "card_id", "needs_id", "dependencies WHERE card_id BETWEEN ? AND ?"),
        (START, START, "id", "parent_id", "cards WHERE parent_id BETWEEN ? AND ?"),
        (FINISH, FINISH, "parent_id", "id", "cards WHERE parent_id BETWEEN ? AND ?"),
    )
    edges: list[Pair] = []
    for kind, next_kind, source, target, rows in queries:
        query = f"SELECT 2 * ({source} - ?) + {kind}, 2 * ({target} - ?) + {next_kind} FROM {rows}"
        edges += board.db.tuples(query, first, first, first, board.last_id)
    goal, *origins = (2 * (card_id - first) + kind for card_id, kind in (waiter, *awaited))
    way = _way_between(origins, goal, edges)
    return way and [waiter[0], *(first + number for number in way)]


def _way_between(origins: list[int], goal: int, edges: list[Pair]) -> list[int] | None:
    """The numbers of the cards on it."""
    only = dict(edges)  # most events wait for one other, and a list for each would take most of the time
    further: dict[int, list[int]] = {}
    for source, target in edges if len(only) < len(edges) else ():
        if only[source] != target:
            further.setdefault(source, []).append(target)
    came_from, pending = {origin: origin for origin in origins}, list(origins)
    for event in pending:
        if event & FINISH and event - 1 not in came_from:
            came_from[event - 1] = event
            pending.append(event - 1)
        if event in only:
            for target in (only[event], *further[event]) if event in further else (only[event],):
                if target not in came_from:
                    came_from[target] = event
                    pending.append(target)
    if goal not in came_from:
        return None
    way = [goal // 2]
    while goal != came_from[goal]:
        goal = came_from[goal]
        if goal // 2 != way[-1]:
            way.append(goal // 2)
    return way[::-1]

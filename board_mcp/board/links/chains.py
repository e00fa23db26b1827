"""How far down a chain of waiting each open card stands, and which chain is the longest."""

from __future__ import annotations

from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from board_mcp.board.links import readiness
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import Row

_COLUMNS = "{0}.id, {0}.parent_id, {0}.waiting, CASE WHEN {0}.type = 'epic' THEN 1 ELSE 0 END, {0}.points"
_OF_CARD, _OF_NEEDED = _COLUMNS.format("c"), _COLUMNS.format("needed")
_OPEN_CHILDREN = (
    f"SELECT c.parent_id, {_OF_CARD} FROM cards c WHERE c.parent_id IN ({{among}}) AND c.closed = {OPEN}"
)
_IN_ORDER = f"ORDER BY {readiness.WORK_ORDER}"
# The queries on these read the index cards_by_priority alone.
_WORK = f"cards c WHERE c.board_id = ? AND c.closed = {OPEN} AND c.type <> 'epic'"
_FREE = f"{_WORK} AND c.waiting = 0"
_FIGURES = f"""SELECT COUNT(*), COUNT(NULLIF(c.points, 0)),
    MAX(CASE WHEN c.waiting = 0 THEN COALESCE(c.points, 1) END) FROM {_WORK}"""
_WAITING_AND_FOREMOST = f"""SELECT {_OF_CARD} FROM {_WORK} AND (c.waiting = 1
    OR c.id + 0 IN (SELECT c.id FROM {_FREE} {_IN_ORDER} LIMIT ?)
    OR c.id + 0 = (SELECT c.id FROM {_FREE} AND COALESCE(c.points, 1) = ? {_IN_ORDER} LIMIT 1)) {_IN_ORDER}"""
_WAVE, _LENGTH = attrgetter("wave"), attrgetter("length")


class Node:
    """An open card. `wave` and `length` are those of the longest chain that ends with it."""

    __slots__ = ("has_unread_needs", "id", "is_epic", "length", "needs", "parent_id", "points", "wave")
    length: float

    def __init__(
        self, card_id: int, parent_id: int | None, waits: int, is_epic: int, points: float | None
    ) -> None:
        self.id = card_id
        self.parent_id = parent_id
        self.has_unread_needs = waits
        self.is_epic = is_epic
        self.points = points
        self.needs: list[Node] = []
        self.wave = -1  # until it is placed

    def before(self) -> list[int]:
        """The work that it waits for directly, the latest first, with an epic replaced by its cards.

        What one of those waits for in turn is implied, and left out.
        """
        awaited = self._awaited_work()
        earliest = min(map(_WAVE, awaited), default=0)
        implied: set[Node] = set()
        level = awaited
        while level:
            level = {other for node in level if node.wave >= earliest for other in node.needs} - implied
            implied |= level
        return [other.id for other in sorted(awaited - implied, key=lambda node: (-node.wave, node.id))]

    def _awaited_work(self) -> set[Node]:
        seen: set[Node] = set()
        level = set(self.needs)
        while level:
            seen.update(level)
            level = {inner for other in level if other.is_epic for inner in other.needs} - seen
        return {other for other in seen if not other.is_epic}


class Wave(NamedTuple):
    size: int
    nodes: list[Node]  # in the order of work; of a whole board's first wave, not all


class Graph:
    """The chosen cards and all that they wait for. An epic takes no time, and so is in no wave.

    Without a selection it is the whole board's. Work that waits for nothing is then counted, and only that is
    read which can be shown: the first `shown` cards, the largest, and those that others wait for.
    """

    def __init__(self, board: Board, selection: Selection | None, shown: int) -> None:
        if selection:
            query = f"SELECT {_OF_CARD} FROM cards c WHERE {selection.sql()} {_IN_ORDER}"
            chosen = board.db.tuples(query, *selection.parameters)
            self._work = _work_and_its_needs(board, chosen)
            self.total, with_points = len(self._work), sum(bool(node.points) for node in self._work)
            self.outside = {node.id for node in self._work} - {row[0] for row in chosen}
        else:
            self.total, with_points, most_points = board.db.rows(_FIGURES, board.id)[0]
            parameters = (board.id, board.id, shown, board.id, most_points or 0.0)
            self._work = _work_and_its_needs(board, board.db.tuples(_WAITING_AND_FOREMOST, *parameters))
            self.outside = set()
        self.by_points = 2 * with_points > self.total
        self._place_all()

    def _place_all(self) -> None:
        stack = sorted(self._work, key=attrgetter("id"), reverse=True)  # most cards wait for older ones
        while stack:
            node = stack.pop()
            if node.wave >= 0:
                continue
            if node.is_epic:
                wave, length = 0, 0.0
            else:
                wave, length = 1, node.points if self.by_points and node.points is not None else 1
            if needs := node.needs:
                if min(map(_WAVE, needs)) < 0:
                    stack += [node, *needs]
                    continue
                wave += max(map(_WAVE, needs))
                length += max(map(_LENGTH, needs))
            node.wave, node.length = wave, length

    def waves(self) -> list[Wave]:
        members: defaultdict[int, list[Node]] = defaultdict(list)
        for node in self._work:
            members[node.wave].append(node)
        unread = {1: self.total - len(self._work)}
        return [Wave(len(nodes) + unread.get(number, 0), nodes) for number, nodes in sorted(members.items())]

    def critical_path(self) -> list[Node]:
        path = []
        choices, longest = self._work, attrgetter("length", "wave")
        while choices:
            path.append(max(choices, key=longest))
            choices = path[-1].needs
        return [node for node in reversed(path) if not node.is_epic]


def _work_and_its_needs(board: Board, chosen: list[Row]) -> list[Node]:
    """The chosen cards in their order, and then what they bring in, the nearest first."""
    nodes = {row[0]: Node(*row) for row in chosen}
    # A chosen epic brings in nothing by itself; one that is waited for brings its cards.
    level = {node.id: node for node in nodes.values() if node.has_unread_needs and not node.is_epic}
    while level:
        ids = sorted(level)
        for node in level.values():
            node.has_unread_needs = False
        nested = [card_id for card_id in ids if level[card_id].parent_id]
        top_level = [card_id for card_id in ids if not level[card_id].parent_id]
        edges = readiness.open_needs(board, nested, top_level, _OF_NEEDED)
        edges += board.db.rows_among(_OPEN_CHILDREN, ids)
        found: dict[int, Node] = {}
        following: dict[int, Node] = {}
        for card_id, needs_id, parent_id, waits, is_epic, points in edges:
            needed = nodes.get(needs_id) or found.get(needs_id)
            if not needed:
                needed = found[needs_id] = Node(needs_id, parent_id, waits, is_epic, points)
            level[card_id].needs.append(needed)
            if needed.has_unread_needs:
                following[needs_id] = needed
        nodes.update({card_id: found[card_id] for card_id in sorted(found)})
        level = following
    return [node for node in nodes.values() if not node.is_epic]

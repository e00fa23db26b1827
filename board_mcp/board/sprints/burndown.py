"""A sprint's figures on any day, found by undoing its cards' events, newest first."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypedDict

from board_mcp.board.links.relations import plain
from board_mcp.board.sprints.sprint import Sprint
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row

_OUT_OF_SCOPE = (None, "cancelled", "deleted")  # None: not created yet
# Epics are not work, and count for nothing.
_MEMBERS = """
SELECT id, sprint, points, state FROM cards WHERE board_id = ? AND sprint = ? AND type <> 'epic'
UNION SELECT c.id, c.sprint, c.points, c.state FROM sprint_exits x JOIN cards c ON c.id = x.card_id
WHERE x.board_id = ? AND x.sprint = ? AND c.type <> 'epic'
"""
_CHANGES = """
SELECT id, at, card_id, kind, from_state, CASE WHEN to_state IS NULL THEN data END FROM events
WHERE card_id IN ({among}) AND at >= ?
AND (to_state IS NOT NULL OR kind = 'planned' OR (kind = 'updated' AND data LIKE ?))
"""


class CardsAndPoints(TypedDict):
    cards: float
    points: float


class SprintAmount(NamedTuple):
    cards: float = 0
    points: float = 0

    def plus(self, cards: float, points: float) -> SprintAmount:
        return SprintAmount(self.cards + cards, self.points + points)

    def minus(self, other: SprintAmount) -> SprintAmount:
        return self.plus(-other.cards, -other.points)

    def view(self) -> CardsAndPoints:
        return {"cards": plain(self.cards), "points": plain(self.points)}


def tally_of(points: Iterable[float | None]) -> SprintAmount:
    listed = list(points)
    return SprintAmount(len(listed), sum(filter(None, listed)))


class _Standing(NamedTuple):
    is_member: bool
    points: float | None
    state: str | None

    def counts(self) -> bool:
        return self.is_member and self.state not in _OUT_OF_SCOPE


class Replay:
    """`scope` and `done` are as of now, or of the sprint's end; `committed` is as of its start.

    committed + added - removed + reestimated = scope. `samples` has scope and done just before each moment.
    """

    def __init__(self, board: Board, sprint: Sprint, moments: Sequence[int] = ()) -> None:
        self._number = sprint.number
        rows = board.db.rows(_MEMBERS, board.id, sprint.number, board.id, sprint.number)
        self._cards = {row[0]: _Standing(row[1] == sprint.number, row[2], row[3]) for row in rows}
        during, after = self._changes(board, sprint)
        for event in after:
            self._undo(event)
        at_end = {card_id: card for card_id, card in self._cards.items() if card.counts()}
        self.scope = scope = tally_of(card.points for card in at_end.values())
        self.done = done = tally_of(card.points for card in at_end.values() if card.state == "done")
        self.unestimated = sum(card.points is None for card in at_end.values())
        self.added = self.removed = SprintAmount()
        self.added_ids: list[int] = []
        self.removed_ids: list[int] = []
        self.reestimated = 0.0
        self.samples: list[tuple[SprintAmount, SprintAmount]] = []
        waiting = list(moments)
        for event in during:
            while waiting and waiting[-1] > event[1]:
                waiting.pop()
                self.samples.append((scope, done))
            earlier, later = self._undo(event)
            self._note_change(event[2], earlier, later)
            for card, sign in ((earlier, 1), (later, -1)):
                if card.counts():
                    scope = scope.plus(sign, sign * (card.points or 0))
                    done = done.plus(sign, sign * (card.points or 0)) if card.state == "done" else done
        self.samples = [(scope, done)] * len(waiting) + self.samples[::-1]
        self.committed, self.remaining_at_start = scope, scope.minus(done)
        # What was done before the sprint began is no part of its velocity.
        finished = {event[2] for event in during if event[3] == "completed"}
        self.completed = tally_of(
            c.points for at, c in at_end.items() if c.state == "done" and at in finished
        )

    def _changes(self, board: Board, sprint: Sprint) -> tuple[list[Row], list[Row]]:
        """The events during the sprint and those after it, newest first."""
        if sprint.started_at is None:
            return [], []
        events = board.db.rows_among(_CHANGES, self._cards, sprint.started_at, '%"points":{%')
        events.sort(key=lambda event: -event[0])
        # Within one millisecond, only the log's order tells what came first.
        start = self._marker(board, "sprint_started", sprint.started_at)
        end = self._marker(board, "sprint_completed", sprint.ended_at) if sprint.ended_at else (2**62, 0)
        return [e for e in events if start < (e[1], e[0]) < end], [e for e in events if (e[1], e[0]) > end]

    def _marker(self, board: Board, kind: str, moment: int) -> tuple[int, int]:
        query = (
            "SELECT id, data FROM events WHERE card_id IS NULL AND kind = ? AND board_id + 0 = ? AND at = ?"
        )
        rows = board.db.rows(query, kind, board.id, moment)
        return moment, next((row[0] for row in rows if json.loads(row[1])["sprint"] == self._number), 0)

    def _undo(self, event: Row) -> tuple[_Standing, _Standing]:
        _, _, card_id, kind, from_state, data = event
        is_member, points, state = later = self._cards[card_id]
        if kind == "planned":
            is_member = json.loads(data).get("fromSprint") == self._number
        elif kind == "updated":
            points = json.loads(data)["changes"].get("points", {"from": points})["from"]
        else:
            state = from_state
        earlier = self._cards[card_id] = _Standing(is_member, points, state)
        return earlier, later

    def _note_change(self, card_id: int, earlier: _Standing, later: _Standing) -> None:
        if later.counts() and earlier.counts():
            self.reestimated += (later.points or 0) - (earlier.points or 0)
        elif later.counts():
            self.added = self.added.plus(1, later.points or 0)
            self.added_ids.append(card_id)
        elif earlier.counts():
            self.removed = self.removed.plus(1, earlier.points or 0)
            self.removed_ids.append(card_id)

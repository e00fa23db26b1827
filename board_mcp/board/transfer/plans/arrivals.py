"""Closes the cards whose tasks have reached the target from another board, as the commits there say."""

from __future__ import annotations

import json
from typing import Annotated, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, load_card
from board_mcp.board.columns.roles import first_column
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.plans.matching import same_words
from board_mcp.board.transfer.plans.places import tasks_at
from board_mcp.board.transfer.plans.reconciling import close_by_plan
from board_mcp.board.transfer.records import Many, Moment, PlanPlace, Short, TaskName, Text
from board_mcp.board.vocabulary import OPEN
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.system.clock import SECOND

_OF_A_PLAN = (
    "FROM card_origins o JOIN cards c ON c.id = o.card_id WHERE o.card_id BETWEEN ? AND ? AND o.facts LIKE ?"
)
_HAS_A_PLACE = '%"plan":{%'
_LANDED_AS = "It landed from another board, as "


class Arrival(TypedDict):
    file: Text
    task: TaskName
    commit: Short
    at: Moment
    isUndone: bool  # reverted, or unticked since


@step(effect=Effect.READ)
def has_plans(board: Board) -> bool:
    return bool(board.db.value(f"SELECT 1 {_OF_A_PLAN} LIMIT 1", board.first_id, board.last_id, _HAS_A_PLACE))


@step(effect=Effect.WRITE, bulk=True)
def record_arrivals(board: Board, arrivals: Annotated[list[Arrival], Many]) -> list[str]:
    """Each task has at most one. Returns the keys of the cards that were closed."""
    query = f"SELECT c.id, c.closed, c.ground, o.facts {_OF_A_PLAN} AND c.state <> 'deleted' ORDER BY c.id"
    rows = board.db.rows(query, board.first_id, board.last_id, _HAS_A_PLACE)
    places: dict[int, PlanPlace] = {row["id"]: json.loads(row["facts"])["plan"] for row in rows}
    found: dict[tuple[int, int], Arrival] = {}
    for file in {arrival["file"] for arrival in arrivals}:
        here = {
            (card_id, at): name
            for card_id, place in places.items()
            if place["file"] == file
            for at, name in enumerate(tasks_at(place))
        }
        there = {at: arrival["task"] for at, arrival in enumerate(arrivals) if arrival["file"] == file}
        found.update((task, arrivals[at]) for at, task in same_words(there, here).items())
    closed = []
    for row in reversed(rows):  # children first
        own = [found.get((row["id"], at)) for at in range(len(tasks_at(places[row["id"]])))]
        arrived = [each for each in own if each and not each["isUndone"]]
        if row["closed"] == OPEN and len(arrived) == len(own):
            card, newest = load_card(board, row["id"]), max(arrived, key=lambda each: each["at"])
            if not card.closed and not _was_reopened(board, card, newest):
                close_by_plan(board, card, f"{_LANDED_AS}{newest['commit'][:12]}.")
                closed.append(card.key)
        elif row["ground"] == "import":
            for undone in (each for each in own if each and each["isUndone"]):
                _reopen(board, load_card(board, row["id"]), undone)
    return closed[::-1]


def _was_reopened(board: Board, card: Card, arrival: Arrival) -> bool:
    query = "SELECT 1 FROM events WHERE card_id = ? AND from_state = 'done' AND to_state <> 'done' AND at >= ? LIMIT 1"
    return bool(board.db.value(query, card.id, arrival["at"] // SECOND * SECOND))


def _reopen(board: Board, card: Card, undone: Arrival) -> None:
    """Only where that very commit had closed it."""
    record = board.db.value(
        "SELECT record FROM completions WHERE card_id = ? ORDER BY attempt DESC LIMIT 1", card.id
    )
    if card.state == "done" and f"{_LANDED_AS}{undone['commit'][:12]}" in record:
        reason = f"Its commit {undone['commit'][:12]} was undone on the target."
        states.move(board, card, first_column(board, "todo"), reason=reason)

"""Where a card stands in its plan. That is kept with its origin."""

from __future__ import annotations

import json
from typing import NamedTuple, TypedDict

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.plans.matching import label_of
from board_mcp.board.transfer.records import PlanPlace, TaskName
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Json, step

_MOST_TASKS_NAMED = 20


class PlanOrigin(NamedTuple):
    card_id: int
    ref: str
    name: str
    facts: Json

    @property
    def place(self) -> PlanPlace | None:
        """None until a plan that an earlier release brought in is imported again."""
        return self.facts.get("plan")


class PlanTasks(TypedDict):
    file: str
    tasks: list[TaskName]


class PlanBriefing(TypedDict, total=False):
    file: str
    line: int
    tasks: list[str]
    beside: list[str]  # the proposal, spec and design; this and the rest come from the workspace
    uncommitted: list[str]  # these are given by their paths in the main checkout
    note: str


def origins_of(board: Board, source: str) -> list[PlanOrigin]:
    query = (
        "SELECT card_id, ref, name, facts FROM card_origins"
        " WHERE card_id BETWEEN ? AND ? AND source = ? ORDER BY card_id"
    )
    rows = board.db.rows(query, board.first_id, board.last_id, source)
    return [PlanOrigin(card_id, ref, name or "", json.loads(facts)) for card_id, ref, name, facts in rows]


def tasks_at(place: PlanPlace) -> list[TaskName]:
    return place.get("tasks") or [place["name"]]


def _place_of(board: Board, card: Card) -> PlanPlace | None:
    facts = board.db.value("SELECT facts FROM card_origins WHERE card_id = ?", card.id)
    return json.loads(facts).get("plan") if facts else None


def plan_tasks(board: Board, card: Card) -> PlanTasks | None:
    place = _place_of(board, card)
    return {"file": place["file"], "tasks": tasks_at(place)} if place else None


def plan_briefing(board: Board, family: list[Card]) -> PlanBriefing | None:
    """`family` is a card and its ancestors: one that an agent split off has its parent's place."""
    for card in family:
        if place := _place_of(board, card):
            tasks = list(map(label_of, tasks_at(place)[:_MOST_TASKS_NAMED]))
            return {"file": place["file"], "line": place["line"], "tasks": tasks}
    return None


@step(effect=Effect.READ)
def tasks_of_card(board: Board, card: CardRef) -> PlanTasks | None:
    return plan_tasks(board, find_card(board, card))

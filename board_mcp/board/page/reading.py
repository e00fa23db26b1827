"""What a screen needs, where no tool gives it in one call."""

from __future__ import annotations

import json

from board_mcp.board.cards.card import find_card
from board_mcp.board.cards.rows import FIELDS, describe
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.links.readiness import READY
from board_mcp.board.links.waves import WorkPlan, get_plan
from board_mcp.board.monitor.errors import error_key
from board_mcp.board.search.views import find_view
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Name, step
from board_mcp.toolkit.system.text import fold

MOST_IN_THE_GRAPH = 300
_FETCHED_IN_PAGES = ("comments", "history")


class WholeCard(CardView):
    cancelledBecause: str | None
    errors: list[str]


class PlanGraph(WorkPlan):
    ready: list[str]


@step(effect=Effect.READ)
def whole_card(board: Board, card: CardRef) -> WholeCard:
    """Also a deleted one, with the reason why it was cancelled and the errors that it stands for."""
    target = find_card(board, card, deleted_too=True)
    cancelling = (
        "SELECT text FROM events WHERE card_id = ? AND to_state = 'cancelled' AND text IS NOT NULL"
        " ORDER BY id DESC LIMIT 1"
    )
    errors = "SELECT number FROM monitor_errors WHERE board_id = ? AND card_id = ? ORDER BY number"
    return {
        **describe(board, target, [name for name in FIELDS if name not in _FETCHED_IN_PAGES], whole=True),
        "cancelledBecause": board.db.value(cancelling, target.id) if target.state == "cancelled" else None,
        "errors": list(map(error_key, board.db.column(errors, board.id, target.id))),
    }


@step(effect=Effect.READ)
def plan_graph(board: Board, epic: Name = "", sprint: Name = "", label: Name = "") -> PlanGraph:
    plan = get_plan(board, epic, sprint, label, limit=MOST_IN_THE_GRAPH)
    ids = [find_card(board, card["key"]).id for wave in plan["waves"] for card in wave["cards"]]
    ready = board.db.rows_among(f"SELECT c.id FROM cards c WHERE c.id IN ({{among}}) AND {READY}", ids)
    return {**plan, "ready": [board.key(row[0]) for row in ready]}


@step(effect=Effect.READ)
def renamed_view(board: Board, view: Name) -> str:
    """What the view that once had this name is called now, for an old address."""
    query = "SELECT text, data FROM events WHERE board_id = ? AND kind = 'view_updated' ORDER BY id"
    for name, data in board.db.rows(query, board.id):
        if fold(json.loads(data or "{}").get("formerly", {}).get("name", "")) == fold(view):
            view = name
    return find_view(board, view).name

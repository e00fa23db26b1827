"""Moving, deleting and restoring cards."""

from __future__ import annotations

from typing import Annotated

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_body, load_card
from board_mcp.board.cards.shapes import Consequences, Mention
from board_mcp.board.claims.claim import NOWHERE, Site, refuse_if_claimed_by_another
from board_mcp.board.claims.tools import take_card
from board_mcp.board.claims.work import save_work
from board_mcp.board.code.content import Work
from board_mcp.board.columns.limits import refuse_if_full
from board_mcp.board.columns.roles import find_column
from board_mcp.board.links import structure
from board_mcp.board.search.words import index_new_cards, unindex_card
from board_mcp.board.transaction import Board, Column
from board_mcp.board.transfer.origins import searched_origin
from board_mcp.board.vocabulary import DELETED, Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, Name, step, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

_SMALLEST_GAP = 1e-6


class Moved(Consequences):
    key: str
    column: str
    claimed: bool | None
    sameColumn: bool | None


@tool(
    toolset="core",
    effect=Effect.WRITE,
    sought_as="cancel reopen status reorder review",
    as_holder=True,
    on_plane="plane_update_issue",
    activity={"claims": False},
)
def move_card(
    board: Board,
    card: CardRef,
    column: Name = "",
    position: Annotated[int | None, Limit(10**9, 1), "From 1"] = None,
    reason: Annotated[str, Limit(2000), "Required to cancel"] = "",
    agent: Annotated[Agent, RARE] = "",
    *,
    site: Site = NOWHERE,
    work: Work | None = None,
) -> Moved:
    """Move a card to a column or position. To doing claims it; only complete_card leads to done.

    Moving a done card to another column reopens it as a new attempt.
    """
    target = find_card(board, card)
    destination = find_column(board, column) if column else board.columns[target.column_id]
    stays = destination.id == target.column_id
    freed: list[int] = []
    if destination.role == "done" and target.type == "epic" and not target.closed:
        freed = states.settle_epic(board, target.id)
        target = load_card(board, target.id)
    claims = destination.role == "doing" and not (stays and (position or not column))
    if claims:
        take_card(board, target, site, into=destination)
    elif not stays:
        claim = refuse_if_claimed_by_another(board, target, label_required=True)
        if claim and work:
            save_work(board, target.id, work)
    if destination.id != target.column_id:
        refuse_if_full(board, destination, target.type)
    if position or destination.id != target.column_id:
        place = _position_at(board, destination, target, position) if position else None
        freed += states.move(board, target, destination, position=place, reason=reason)
    return {
        "key": target.key,
        "column": destination.name,
        **states.consequences(board, freed),
        "claimed": claims or None,
        "sameColumn": (stays and not claims) or None,
    }


@step(effect=Effect.READ, on_plane="plane_update_issue")
def column_role(board: Board, column: Name) -> str:
    return find_column(board, column).role


def _position_at(board: Board, column: Column, card: Card, place: int) -> float | None:
    """A position between the cards that will be its neighbours; None at the end."""
    others = f"FROM cards WHERE column_id = ? AND closed <> {DELETED} AND id <> ? ORDER BY position, id"
    near = board.db.column(
        f"SELECT position {others} LIMIT 2 OFFSET ?", column.id, card.id, max(place - 2, 0)
    )
    if place == 1:
        return float(near[0] - 1) if near else None
    if len(near) < 2:
        return None
    if near[1] - near[0] > _SMALLEST_GAP:
        return float(near[0] + near[1]) / 2
    ids = board.db.column(f"SELECT id {others}", column.id, card.id)
    board.db.execute_many("UPDATE cards SET position = ? WHERE id = ?", list(enumerate(ids, 1)))
    return place - 0.5


class DeletedCard(Consequences):
    key: str
    deleted: bool
    undo: str


@tool(toolset="cards", effect=Effect.GUARDED, as_holder=True, activity={"claims": False})
def delete_card(board: Board, card: CardRef, agent: Annotated[Agent, RARE] = "") -> DeletedCard:
    """Delete a card. restore_card brings it back.

    Its key is never used again, its children stay, and it stops blocking other cards.
    """
    target = find_card(board, card)
    refuse_if_claimed_by_another(board, target, label_required=True)
    freed = states.set_deleted(board, target, True)
    structure.refresh_epics(board, target)
    unindex_card(board, target.id)
    undo = next_call("restore_card", card=target.key)
    return {"key": target.key, "deleted": True, **states.consequences(board, freed), "undo": undo}


@tool(toolset="cards", effect=Effect.WRITE, sought_as="undo undelete")
def restore_card(board: Board, card: CardRef) -> Mention:
    """Bring back a deleted card, with its links and history."""
    target = find_card(board, card, deleted_too=True)
    if target.closed != DELETED:
        raise Refusal("CARD_NOT_DELETED", f"{target.key} is not deleted.")
    states.set_deleted(board, target, False)
    structure.refresh_epics(board, target)
    index_whole_card(board, target)
    return {"key": target.key, "column": board.columns[target.column_id].name}


def index_whole_card(board: Board, card: Card) -> None:
    notes = board.db.column("SELECT text FROM events WHERE card_id = ? AND kind = 'commented'", card.id)
    notes = [*searched_origin(board, card.id), *notes]
    index_new_cards(board, [(card.id, card.title, load_body(board, card).description, notes)])

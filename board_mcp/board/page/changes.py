"""What a person does to cards on the page: a drop, or one change to many. All of it happens, or none.

A change that takes a card from its holder, reopens, overrides or cancels is first refused with what would follow.
The page asks, and sends the change again with the refusal's `agreed`. That stands for exactly those consequences,
so a card that was claimed meanwhile raises the question anew.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, TypedDict, cast
from zlib import crc32

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_body, load_card
from board_mcp.board.cards.edits import change_card
from board_mcp.board.cards.fields import Labels
from board_mcp.board.cards.moves import delete_card, move_card, restore_card
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.claims.changes import end_claim
from board_mcp.board.claims.claim import NOWHERE, Claim, claim_on
from board_mcp.board.claims.tools import take_card
from board_mcp.board.columns.limits import refuse_if_full
from board_mcp.board.columns.roles import find_column, first_column
from board_mcp.board.gate.requirements import lacks
from board_mcp.board.gate.steps import override_gate
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, OPEN, CardRef, Priority
from board_mcp.toolkit.declare import Effect, Json, Limit, Name, step
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.text import fold

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_AT_ONCE = 1000
_LAST_PLACE = 10**9
_FIELDS = ("priority", "assignee", "sprint", "parent", "labels")


class PageChange(TypedDict, total=False):
    column: Name
    before: Name  # a drop's neighbour, or "" for the end; a filtered page does not know a place's number
    deleted: bool
    priority: Priority
    assignee: Name
    sprint: Name
    parent: Name
    addLabels: Labels
    removeLabels: Labels


class State(TypedDict, total=False):
    """What a change can alter in a card, and an undo can put back."""

    column: Name
    position: float
    deleted: bool
    priority: Priority
    assignee: Name
    sprint: Name
    parent: Name
    labels: Labels


class Undo(TypedDict):
    card: CardRef
    was: State
    became: State


class Changed(TypedDict):
    undo: list[Undo]


class Undone(TypedDict):
    kept: list[str]


@step(effect=Effect.WRITE, only="person")
def change_cards(
    board: Board,
    cards: Annotated[list[CardRef], Limit(MOST_AT_ONCE, 1)],
    reason: Annotated[str, Limit(2000)] = "",
    agreed: int = 0,
    **change: Unpack[PageChange],
) -> Changed:
    """`undo` leaves out the cards that left done, entered it or lost a claim, since that cannot be taken back."""
    targets = [find_card(board, ref, deleted_too="deleted" in change) for ref in dict.fromkeys(cards)]
    destination = find_column(board, change["column"]) if change.get("column") else None
    follows = _consequences(board, targets, destination, deletes=change.get("deleted", False))
    if any(follows.values()) and agreed != crc32(to_bytes(follows)):
        message = "This needs your confirmation."
        raise Refusal("CONFIRMATION_REQUIRED", message, follows=follows, agreed=crc32(to_bytes(follows)))
    former = _states(board, targets)
    # Epics come last, since their children may close or reopen them.
    for target in sorted(targets, key=lambda card: card.type == "epic"):
        with _naming(target, among=len(targets)):
            _apply(board, target.id, change, destination, reason)
    final = {entry["key"] for kind in ("held", "reopened", "overridden") for entry in follows[kind]}
    undo: list[Undo] = [
        {"card": card.key, "was": _difference(was, became), "became": _difference(became, was)}
        for card, was, became in zip(targets, former, _states(board, targets))
        if was != became and card.key not in final
    ]
    return {"undo": undo}


@step(effect=Effect.WRITE, only="person")
def undo_changes(board: Board, undo: Annotated[list[Undo], Limit(MOST_AT_ONCE, 1)]) -> Undone:
    """A card that someone has changed in the same respect since, or has claimed, stays as it is."""
    kept = []
    for entry in undo:
        card, was = find_card(board, entry["card"], deleted_too=True), entry["was"]
        (present,) = _states(board, [card])
        is_changed = _difference(entry["became"], present).keys() - {"position"}
        is_moved = "column" in was or "deleted" in was
        if is_changed or (is_moved and _claim_of_another(board, card)):
            kept.append(card.key)
        else:
            with _naming(card, among=len(undo)):
                _put_back(board, card, was)
    return {"kept": kept}


def _consequences(board: Board, cards: Sequence[Card], column: Column | None, *, deletes: bool) -> Json:
    moving = [card for card in cards if column and card.column_id != column.id]
    role = column.role if column else None
    claims = [_claim_of_another(board, card) for card in (cards if deletes else moving)]
    return {
        "held": [
            {"key": claim.key, "holder": claim.holder(), "keepsClaim": _keeps_claim(claim, role)}
            for claim in claims
            if claim
        ],
        "reopened": [
            {"key": card.key, "criteria": len(load_body(board, card).lists.get("criteria", ()))}
            for card in moving
            if card.state == "done" != role
        ],
        "overridden": [_override(board, card) for card in moving if card.state != "done" == role],
        "cancelled": [{"key": card.key} for card in moving if card.state != "cancelled" == role],
    }


def _override(board: Board, card: Card) -> Json:
    query = f"SELECT id FROM cards WHERE parent_id = ? AND closed = {OPEN} ORDER BY id"
    missing = lacks(board, card, load_body(board, card), None)
    return {
        "key": card.key,
        "openChildren": list(map(board.key, board.db.column(query, card.id))),
        "lacks": [lack.problem for lack in missing if lack.code != "CHILDREN_OPEN"],
    }


def _claim_of_another(board: Board, card: Card) -> Claim | None:
    """Any but the one that the caller made on the page, also if it has stalled: its work may still be there."""
    claim = claim_on(board, card)
    if claim and (claim.client, claim.user_id, claim.agent) != ("web", board.user_id, ""):
        return claim
    return None


def _keeps_claim(claim: Claim, role: str | None) -> bool:
    return role in ("review", claim.card_state)


def _apply(board: Board, card_id: int, change: PageChange, destination: Column | None, reason: str) -> None:
    card = load_card(board, card_id)
    if "deleted" in change:
        _set_deleted(board, card, change["deleted"], reason)
        return
    fields: Json = {name: value for name, value in change.items() if name in _FIELDS}
    if "addLabels" in change or "removeLabels" in change:
        dropped = set(map(fold, change.get("removeLabels", ())))
        labels = [*_states(board, [card])[0]["labels"], *change.get("addLabels", ())]
        fields["labels"] = list({fold(name): name for name in labels if fold(name) not in dropped}.values())
    if fields:
        change_card(board, card, fields)
    if destination:
        _move(board, load_card(board, card_id), destination, change.get("before"), reason)


def _set_deleted(board: Board, card: Card, deleted: bool, reason: str = "") -> None:
    if deleted and card.closed != DELETED:
        _take_away(board, card, reason)
        delete_card(board, card.key)
    elif not deleted and card.closed == DELETED:
        restore_card(board, card.key)


def _take_away(board: Board, card: Card, reason: str) -> None:
    if claim := _claim_of_another(board, card):
        board.record(card.id, "taken_over", reason, takenFrom=claim.holder())
        end_claim(board, card.id)


def _move(board: Board, card: Card, column: Column, before: str | None, reason: str) -> None:
    claim = _claim_of_another(board, card)
    if card.column_id == column.id:
        if card.closed or before is None:
            return
    elif claim and _keeps_claim(claim, column.role):
        refuse_if_full(board, column, card.type)
        states.move(board, card, column, reason=reason)
    elif column.role == "doing" and claim:
        take_card(board, card, NOWHERE, take_over=True, reason=reason, into=column)
    elif column.role == "done" and card.state != "done":
        if not reason.strip():
            raise invalid("reason", "is required to override the gate")
        override_gate(board, card.key, reason)
    elif column.role == "doing" and card.closed:
        # Only an open card can be claimed
        states.move(board, card, first_column(board, "todo"), reason=reason)
    else:
        _take_away(board, card, reason)
    card = load_card(board, card.id)
    place = None if before is None else _place_before(board, card, column, before)
    if card.column_id != column.id or (place and not card.closed):
        move_card(board, card.key, column.name, place, reason)


def _place_before(board: Board, card: Card, column: Column, before: str) -> int:
    neighbour = find_card(board, before, "before", deleted_too=True) if before else None
    if not neighbour or neighbour.column_id != column.id or column.role in CLOSEDNESS:
        return _LAST_PLACE
    return int(
        board.db.value(
            f"SELECT COUNT(*) + 1 FROM cards WHERE column_id = ? AND closed <> {DELETED} AND id <> ?"
            " AND (position, id) < (?, ?)",
            *(column.id, card.id, neighbour.position, neighbour.id),
        )
    )


def _put_back(board: Board, card: Card, was: State) -> None:
    if "deleted" in was:
        _set_deleted(board, card, was["deleted"])
        return
    if "column" in was:
        move_card(board, card.key, was["column"], reason="The move was undone.")
    if "position" in was:
        card = load_card(board, card.id)
        states.move(board, card, board.columns[card.column_id], position=was["position"])
    fields = {name: value for name, value in was.items() if name in _FIELDS}
    change_card(board, load_card(board, card.id), fields)


def _states(board: Board, cards: Sequence[Card]) -> list[State]:
    present = [load_card(board, card.id) for card in cards]
    rows = describe_all(board, present, ("column", *_FIELDS))
    unset = {"assignee": "", "sprint": "", "parent": "", "labels": []}
    return [
        cast(State, {**unset, **row, "position": card.position, "deleted": card.closed == DELETED})
        for card, row in zip(present, rows)
    ]


def _difference(state: State, other: State) -> State:
    names = {name for name, value in state.items() if other.get(name) != value}
    if "column" in names:  # a position counts within its column
        names.add("position")
    return cast(State, {name: value for name, value in state.items() if name in names})


@contextmanager
def _naming(card: Card, *, among: int) -> Iterator[None]:
    """Say which of several cards was refused, and that the others stay as they were."""
    try:
        yield
    except Refusal as refusal:
        if among > 1:
            refusal.details["refusedCard"] = card.key
        raise

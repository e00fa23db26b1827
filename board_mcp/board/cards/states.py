"""Every change of a card's state. `finish`, or its form for imports, is the only way into done."""

from __future__ import annotations

from board_mcp.board.cards.card import Card, load_body, load_card, save, save_body
from board_mcp.board.columns.roles import first_column
from board_mcp.board.links import readiness
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import CLOSEDNESS, OPEN, Ground
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact

_STATES_THAT_KEEP_A_CLAIM = ("doing", "review")


def end_of(board: Board, column: Column, card_id: int) -> float:
    """A position after every card in the column."""
    last = board.db.value("SELECT MAX(position) FROM cards WHERE column_id = ? AND closed <> 2", column.id)
    return float(max((last or 0) + 1, card_id - board.first_id))


def gate_refusal(key: str | None = None) -> Refusal:
    completion = key and next_call("validate", card=key)
    return Refusal(
        "GATE_REQUIRED", "A card becomes done only through complete_card.", field="column", next=completion
    )


def move(
    board: Board,
    card: Card,
    column: Column,
    *,
    position: float | None = None,
    kind: str = "moved",
    reason: str = "",
    **data: object,
) -> list[int]:
    """Move a card anywhere but into done. Returns the cards that stopped waiting."""
    if column.role == "done" and card.state != "done":
        raise gate_refusal(card.key)
    if column.role == "cancelled" and card.state != "cancelled" and not reason.strip():
        raise invalid("reason", "is required to cancel a card")
    if card.state == "done" and column.role != "done":
        _begin_new_attempt(board, card)
    return _enter(board, card, column, column.role, position, kind, reason, data)


def finish(board: Board, card: Card, ground: Ground, verified: str, record: Json) -> list[int]:
    """Move a card into done on one of the five grounds. Returns the cards that stopped waiting."""
    attempt = board.db.value("SELECT COUNT(*) + 1 FROM completions WHERE card_id = ?", card.id)
    board.db.insert(
        "completions",
        card_id=card.id,
        attempt=attempt,
        at=board.now,
        user_id=board.user_id,
        agent=board.agent or None,
        ground=ground,
        verified=verified,
        record=compact(record),
    )
    save(board, card, ground=ground, verified=verified, blocked=0, blocked_reason=None)
    facts: Json = {"ground": ground, "verified": verified, "attempt": attempt}
    return _enter(board, card, first_column(board, "done"), "done", None, "completed", "", facts)


def finish_imported(board: Board, card: Json, reason: str | None) -> Json:
    """`finish` for the row of a card that an import is about to insert. Returns the row of its completion."""
    how = {"ground": "import", "verified": "imported"}
    card.update(how)
    record = compact({"reason": reason} if reason else {})
    return {
        "card_id": card["id"],
        "attempt": 1,
        "at": card["closed_at"],
        "user_id": board.user_id,
        "record": record,
        **how,
    }


def set_deleted(board: Board, card: Card, deleted: bool) -> list[int]:
    """A deleted card keeps its column, and comes back to it in the state that it had."""
    column = board.columns[card.column_id]
    state, kind = ("deleted", "deleted") if deleted else (column.role, "restored")
    return _enter(board, card, column, state, card.position, kind, "", {})


def settle_epic(board: Board, card_id: int | None) -> list[int]:
    """Close an epic whose children are all closed, one of them done; reopen it when that stops being so."""
    epic = load_card(board, card_id) if card_id else None
    if epic is None or epic.type != "epic":
        return []
    child = "SELECT 1 FROM cards WHERE parent_id = ? AND {} LIMIT 1"
    has_open_child = board.db.value(child.format("closed = 0"), epic.id)
    if has_open_child and epic.state == "done" and epic.ground == "children":
        return move(board, epic, first_column(board, "todo"), reason="It has an open child again.")
    if not has_open_child and not epic.closed and board.db.value(child.format("state = 'done'"), epic.id):
        return finish(board, epic, "children", "children", {})
    return []


def _begin_new_attempt(board: Board, card: Card) -> None:
    """The completion's record keeps the ticks and claims that it had."""
    body = load_body(board, card)
    for criterion in body.lists.get("criteria", ()):
        criterion["done"] = False
    save_body(board, card.id, body)
    save(board, card, ground=None, verified=None)


def _enter(
    board: Board,
    card: Card,
    column: Column,
    state: str,
    position: float | None,
    kind: str,
    text: str,
    data: Json,
) -> list[int]:
    former_state, was_closed, closed = card.state, card.closed, CLOSEDNESS.get(state, OPEN)
    keeps_closing_time = state == former_state or "deleted" in (state, former_state)
    save(
        board,
        card,
        column_id=column.id,
        state=state,
        closed=closed,
        position=end_of(board, column, card.id) if position is None else position,
        closed_at=card.closed_at if keeps_closing_time else (board.now if closed else None),
    )
    board.record(card.id, kind, text, (former_state, state), column=column.name, **data)
    if state not in _STATES_THAT_KEEP_A_CLAIM:
        board.db.execute("DELETE FROM claims WHERE card_id = ?", card.id)
    if closed == was_closed:
        return []
    return readiness.refresh_around(board, card) + settle_epic(board, card.parent_id)

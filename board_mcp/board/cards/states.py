"""A card's states, and every move between them.

A card's state is its column's role, or `deleted`. Backlog, todo, doing and review are open; the others are closed.

| Into           | It takes                                     | And then                                        |
|----------------|----------------------------------------------|-------------------------------------------------|
| doing          | a claim (claims/tools.py)                    |                                                 |
| review         | nothing                                      | a claim on it stays                             |
| backlog, todo  | nothing                                      | its claim ends                                  |
| cancelled      | a reason; if it is held, a person            | its dependents are free, and its children wait  |
| done           | a ground, and that it lacks nothing          | its dependents are free, once it has landed     |
| deleted        | if it is held, a person                      | it counts for nothing until it is restored      |

gate/requirements.py says what a card lacks. Only a person waives that, by an override or an import. Leaving done
begins a new attempt. Whenever a card closes or opens, readiness and its epic are settled in the same transaction.
"""

from __future__ import annotations

from board_mcp.board.cards.card import Card, load_body, load_card, load_cards, save, save_body
from board_mcp.board.cards.fields import blocked_values
from board_mcp.board.cards.shapes import Consequences
from board_mcp.board.claims.changes import end_claim, keep_finished_claim
from board_mcp.board.claims.claim import STATES_WITH_A_CLAIM
from board_mcp.board.code.landings import begin_landing, end_landing
from board_mcp.board.columns.roles import first_column
from board_mcp.board.gate.completions import keep_completion
from board_mcp.board.gate.records import Completion
from board_mcp.board.gate.requirements import lacks, passed_in
from board_mcp.board.inbox.approvals import forget_request_to_land
from board_mcp.board.inbox.closing import before_closing
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.links import readiness
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import CLOSEDNESS, DELETED, OPEN
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact

_MOST_NAMED = 30


def end_of(board: Board, column: Column, card_id: int) -> float:
    """A position after every card in the column."""
    last = board.db.value(
        f"SELECT MAX(position) FROM cards WHERE column_id = ? AND closed <> {DELETED}", column.id
    )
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


def finish(board: Board, card: Card, completion: Completion) -> list[int]:
    """The one way into done. Returns the cards that stopped waiting."""
    missing = lacks(board, card, load_body(board, card), passed_in(completion.record))
    if missing and completion.ground not in ("override", "import"):
        raise missing[0].refusal()
    if missing:
        completion.record["waived"] = [lack.problem for lack in missing]
    if hold := hold_on(board, card):
        completion.record["held"] = hold.record["held"]
    keep_finished_claim(board, card)
    attempt = keep_completion(board, card, completion, "done")
    save(
        board,
        card,
        ground=completion.ground,
        verified=completion.verified,
        proof=completion.record.get("proof"),
        **blocked_values(""),
    )
    begin_landing(board, card, completion)
    facts: Json = {"ground": completion.ground, "verified": completion.verified, "attempt": attempt}
    return _enter(board, card, first_column(board, "done"), "done", None, "completed", "", facts)


def finish_imported(board: Board, card: Json, reason: str | None) -> Json:
    """`finish` for the row of a card that an import is about to insert. Returns the row of its completion."""
    how = {"ground": "import", "verified": "imported"}
    card.update(how)
    record = compact({"reason": reason} if reason else {})
    return {
        "card_id": card["id"],
        "attempt": 1,
        "status": "done",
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
    """Close an epic that has a done child and lacks nothing; reopen it when it has an open child again."""
    epic = load_card(board, card_id) if card_id else None
    if epic is None or epic.type != "epic":
        return []
    child = "SELECT 1 FROM cards WHERE parent_id = ? AND {} LIMIT 1"
    if board.db.value(child.format(f"closed = {OPEN}"), epic.id):
        if epic.state == "done" and epic.ground != "override":
            return move(board, epic, first_column(board, "todo"), reason="It has an open child again.")
        return []
    if epic.closed or not board.db.value(child.format("state = 'done'"), epic.id):
        return []
    if lacks(board, epic, load_body(board, epic), None):
        return []
    return [epic.id, *finish(board, epic, Completion("children", "children", {}))]


def consequences(board: Board, ids: list[int]) -> Consequences:
    """For an answer, from the ids that a move has returned."""
    cards = load_cards(board, list(dict.fromkeys(ids)))
    unblocked = [card for card in cards if not (card.closed or card.blocked or card.waiting)]
    return {
        "unblocked": [{"key": card.key, "title": card.title} for card in unblocked[:_MOST_NAMED]],
        "moreUnblocked": len(unblocked[_MOST_NAMED:]) or None,
        "epicsClosed": [card.key for card in cards if card.ground == "children"],
    }


def _begin_new_attempt(board: Board, card: Card) -> None:
    """The completion's record keeps the ticks and claims that it had."""
    body = load_body(board, card)
    for criterion in body.lists.get("criteria", ()):
        criterion["done"] = False
    save_body(board, card.id, body)
    save(board, card, ground=None, verified=None, proof=None)
    end_landing(board, card)
    forget_request_to_land(board, card)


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
    former_state, closed = card.state, CLOSEDNESS.get(state, OPEN)
    if closed and state != former_state:
        before_closing(board, card, state)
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
    if state not in STATES_WITH_A_CLAIM:
        end_claim(board, card.id)
    if state == former_state or not {state, former_state} & CLOSEDNESS.keys():
        return []
    return readiness.refresh_around(board, card) + settle_epic(board, card.parent_id)

"""The table of completions. A card has one row for each attempt, which never changes once it is done.

Until then the row is the attempt's newest completion, and its status says what that waits for:

| Status    | It waits for                                         |
|-----------|------------------------------------------------------|
| held      | a person to accept it                                |
| sent_back | its agent, since changes were asked for; it stays held |
| submitted | the merge of its pull request                        |
| withdrawn | nothing: its card was cancelled while it was held    |
"""

from __future__ import annotations

import json
from typing import Literal

from board_mcp.board.cards.card import Card
from board_mcp.board.gate.records import Completion, CompletionRecord
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.jsontext import compact

Status = Literal["done", "held", "sent_back", "submitted", "withdrawn"]
IS_HELD = "status IN ('held', 'sent_back')"
# The number of the attempt that a card is in, given its id
ATTEMPT = "(SELECT COUNT(*) + 1 FROM completions WHERE card_id = {} AND status = 'done')"


def current_attempt(board: Board, card: Card) -> int:
    attempt: int = board.db.value(f"SELECT {ATTEMPT.format('?')}", card.id)
    return attempt


def keep_completion(board: Board, card: Card, completion: Completion, status: Status) -> int:
    """Returns the number of its attempt."""
    attempt = current_attempt(board, card)
    user_id, agent = completion.author or (board.user_id, board.signature or None)
    board.db.execute("DELETE FROM completions WHERE card_id = ? AND attempt = ?", card.id, attempt)
    board.db.insert(
        "completions",
        card_id=card.id,
        attempt=attempt,
        status=status,
        at=board.now,
        user_id=user_id,
        agent=agent,
        ground=completion.ground,
        verified=completion.verified,
        record=compact(completion.record),
    )
    return attempt


def change_status(board: Board, card: Card, old: Status, new: Status) -> None:
    board.db.update("completions", {"card_id": card.id, "status": old}, status=new)


def waiting_completion(board: Board, card: Card) -> Completion | None:
    row = board.db.row("SELECT * FROM completions WHERE card_id = ? AND status <> 'done'", card.id)
    return Completion(row["ground"], row["verified"], json.loads(row["record"])) if row else None


def update_waiting_record(board: Board, card: Card, record: CompletionRecord) -> None:
    query = "UPDATE completions SET record = ? WHERE card_id = ? AND status <> 'done'"
    board.db.execute(query, compact(record), card.id)

"""What was said to and by a card's agent: its questions with their answers, and why its work came back."""

from __future__ import annotations

import json
from typing import TypedDict, cast

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.history import Note, events_of, note_view
from board_mcp.board.gate.records import RunView
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.system.clock import timestamp

_MOST_ANSWERED, _MOST_VERDICTS = 20, 30
_LAST_HANDED_IN = (
    "SELECT COALESCE(MAX(id + 0), 0) FROM events WHERE card_id = ?"
    " AND kind IN ('completed', 'held', 'submitted', 'moved')"
    " AND (kind IN ('completed', 'held') OR (to_state = 'review' AND from_state <> 'review'))"
)


class Question(TypedDict, total=False):
    number: int
    question: str
    by: str | None
    at: str
    options: list[str]
    failingRun: RunView
    answer: str
    answeredBy: str | None
    relayed: bool | None  # an agent passed the answer on


def open_question(board: Board, row: Row) -> Question:
    view = {"number": row["number"], "question": row["question"], "by": board.author(row)}
    return cast(Question, {**view, "at": timestamp(row["at"]), **json.loads(row["details"])})


def open_questions(board: Board, card: Card) -> list[Question]:
    rows = board.db.rows("SELECT * FROM questions WHERE card_id = ? ORDER BY number", card.id)
    return [open_question(board, row) for row in rows]


def answered_question(board: Board, event: Row) -> Question:
    asked = json.loads(event["data"] or "{}")
    return {
        "number": asked.get("number"),
        "question": asked.get("question"),
        "answer": event["text"],
        "answeredBy": board.author(event),
        "relayed": asked.get("relayed"),
    }


def questions_of(board: Board, card: Card) -> list[Question]:
    """The answered ones, oldest first, and then those that are open."""
    events = reversed(events_of(board, card, "answered", _MOST_ANSWERED))
    answered = [answered_question(board, event) for event in events]
    return answered + open_questions(board, card) if card.waiting else answered


def reasons_for_return(board: Board, card: Card) -> list[Note]:
    """Why it was sent back or reopened since it was last handed in, oldest first."""
    if card.closed:
        return []
    reopened = "from_state IN ('done', 'review') AND to_state <> from_state AND text IS NOT NULL"
    return _since_handed_in(
        board, card, f"kind IN ('sent_back', 'moved') AND (kind = 'sent_back' OR {reopened})"
    )


def changes_asked_for(board: Board, card: Card) -> list[Note]:
    """In all the rounds so far, oldest first."""
    events = reversed(events_of(board, card, "sent_back", _MOST_VERDICTS))
    return [note_view(board, event) for event in events]


def approvals_of(board: Board, card: Card) -> list[Note]:
    """By reviewing agents, of the work as it was last handed in."""
    return _since_handed_in(board, card, "kind = 'approved'")


def _since_handed_in(board: Board, card: Card, condition: str) -> list[Note]:
    events = board.db.rows(
        f"SELECT * FROM events WHERE card_id = ? AND {condition} AND id + 0 > ({_LAST_HANDED_IN})"
        " ORDER BY id + 0 DESC LIMIT ?",
        *(card.id, card.id, _MOST_VERDICTS),
    )
    return [{**note_view(board, event), "column": None, "inReview": None} for event in reversed(events)]

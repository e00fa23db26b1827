"""The one rule for what a card still lacks before it can be done, whatever the ground."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from board_mcp.board.cards.card import Body, Card
from board_mcp.board.claims.claim import was_worked_on
from board_mcp.board.gate.records import CompletionRecord
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.inbox.wording import way_out
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import shorten

HELD = "CARD_HELD"
_MOST_NAMED = 30


class Lack(NamedTuple):
    code: str
    problem: str
    advice: str  # for a caller of complete_card
    details: Json

    def refusal(self) -> Refusal:
        return Refusal(self.code, f"{self.problem} {self.advice}", **self.details)


def lacks(board: Board, card: Card, body: Body, passed: Collection[str] | None) -> list[Lack]:
    """`passed` are the commands that passed on the card's code, or None if its code was not checked at all."""
    review = _review(board, card)
    return _lacks_before_review(board, card, body, passed) + ([review] if review else [])


def _lacks_before_review(board: Board, card: Card, body: Body, passed: Collection[str] | None) -> list[Lack]:
    found = (
        blocked_mark(card),
        _criteria(card, body),
        _children(board, card),
        _checks(board, card, body, passed),
    )
    return [lack for lack in found if lack]


def refuse_if_lacking(board: Board, card: Card, body: Body, passed: Collection[str] | None) -> None:
    """For a new completion, which takes the place of one that was held."""
    for lack in _lacks_before_review(board, card, body, passed):
        raise lack.refusal()


def passed_in(record: CompletionRecord) -> list[str] | None:
    if "checks" not in record:
        return None
    return [*record.get("cardChecks", ()), *(check["command"] for check in record["checks"])]


def blocked_mark(card: Card) -> Lack | None:
    if not card.blocked:
        return None
    problem = f"{card.key} is blocked: {card.blocked_reason}"
    advice = "(Clear the mark only once its cause is gone. If that takes a person, use ask_user.)"
    return Lack(
        "CARD_BLOCKED", problem, advice, {"next": next_call("update_card", card=card.key, blocked="")}
    )


def held_lack(key: str) -> Lack:
    return Lack(
        HELD, f"{key} is held, and no person has accepted it.", "Tell the user: it is in their inbox.", {}
    )


def _review(board: Board, card: Card) -> Lack | None:
    return held_lack(card.key) if hold_on(board, card) else None


def _criteria(card: Card, body: Body) -> Lack | None:
    unmet = [
        {"number": number, "text": criterion["text"]}
        for number, criterion in enumerate(body.lists.get("criteria", ()), 1)
        if not criterion["done"]
    ]
    if not unmet:
        return None
    numbers = compact([criterion["number"] for criterion in unmet])
    advice = f"Once they are met, repeat this call with tick: {numbers}. {way_out(card.key)}"
    return Lack(
        "CRITERIA_UNMET", f"{card.key} has unticked criteria.", advice, {"field": "tick", "criteria": unmet}
    )


def _children(board: Board, card: Card) -> Lack | None:
    query = f"SELECT id FROM cards WHERE parent_id = ? AND closed = {OPEN} LIMIT ?"
    keys = list(map(board.key, board.db.column(query, card.id, _MOST_NAMED)))
    if not keys:
        return None
    return Lack(
        "CHILDREN_OPEN",
        f"{card.key} has open children.",
        f"Complete or cancel them first. {way_out(card.key)}",
        {"children": keys},
    )


def _checks(board: Board, card: Card, body: Body, passed: Collection[str] | None) -> Lack | None:
    missing = [line for line in body.lists.get("validationCommands", ()) if line not in (passed or ())]
    if missing:
        problem = f"The check `{shorten(missing[0], 300)}` of {card.key} has not passed on its code."
    elif passed is None and was_worked_on(board, card):
        problem = f"{card.key} was worked on, and the checks have not passed on its code."
    else:
        return None
    return Lack(
        "VALIDATION_REQUIRED",
        problem,
        f"Validate it. {way_out(card.key)}",
        {"next": next_call("validate", card=card.key)},
    )

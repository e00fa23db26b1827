"""Under `run --review`, a second agent reads each card that an agent hands in, before it lands.

A card needs that until a reviewer has approved it, or given it to a person, since its author's last attempt.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated, Literal

from board_mcp.board.cards.card import Card, find_card, load_card
from board_mcp.board.claims.claim import Site, author_claim
from board_mcp.board.claims.returning import is_within_reach
from board_mcp.board.crew.attempts import OF_A_REVIEW, Amount, ReviewOutcome, attempts_on
from board_mcp.board.gate.completions import waiting_completion
from board_mcp.board.gate.records import Completion, CompletionRecord
from board_mcp.board.gate.steps import put_up_for_review
from board_mcp.board.inbox.holds import put_before_a_person
from board_mcp.board.inbox.reviews import Reviewed, review_card
from board_mcp.board.inbox.sending_back import LineComment, send_back
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Effect, Limit, Markdown, Name, step
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import shorten

REVIEWER_LABEL = "reviewer"
MOST_ROUNDS = 2  # of changes that go back to the author
_MOST_UNREAD, _MOST_CUT_OFF = 2, 10
SECOND_READER = "second_reader"


def awaiting_a_reviewer(board: Board, site: Site, handed_in: Sequence[Card]) -> list[Card]:
    """Those that a run's agent wrote on this machine, and no reviewer has passed."""
    return [card for card in handed_in if _needs_reading(board, card) and _is_here(board, card, site)]


def _needs_reading(board: Board, card: Card) -> bool:
    attempts = attempts_on(board, card)
    is_done = card.state == "done" and card.ground == "receipt"
    if not attempts or not (is_done or (card.state == "review" and waiting_completion(board, card))):
        return False
    return {"approved", "referred"}.isdisjoint(_reviews_since_the_author(attempts))


def _is_here(board: Board, card: Card, site: Site) -> bool:
    claim = author_claim(board, card)
    return claim is not None and is_within_reach(claim, site)


def _reviews_since_the_author(attempts: list[Row]) -> list[str]:
    return list(takewhile(OF_A_REVIEW.__contains__, (attempt["outcome"] for attempt in reversed(attempts))))


@step(effect=Effect.WRITE)
def begin_review(board: Board, card: CardRef, client: Name) -> int:
    """Returns its number, or 0 if no reviewer is to be started. Where reviewers keep failing, a person reads it."""
    target = find_card(board, card)
    if not _needs_reading(board, target):
        return 0
    attempts = attempts_on(board, target)
    tried = _reviews_since_the_author(attempts)
    if tried.count("unread") >= _MOST_UNREAD or tried.count("reviewing") >= _MOST_CUT_OFF:
        why = attempts[-1]["why"] or "was cut off"
        _settle(board, target, attempts[-1]["number"], "referred")
        _refer(board, target, f"No reviewer gave a verdict. The last one {why}.")
        return 0
    row = {"at": board.now, "client": client, "outcome": "reviewing", "why": "", "seconds": 0}
    board.db.insert("agent_attempts", card_id=target.id, number=len(attempts) + 1, board_id=board.id, **row)
    return len(attempts) + 1


@step(effect=Effect.READ)
def review_standing(board: Board, card: CardRef, number: Amount) -> ReviewOutcome:
    """`put-off` if someone else has stepped in."""
    target = find_card(board, card, deleted_too=True)
    outcomes = {attempt["number"]: attempt["outcome"] for attempt in attempts_on(board, target)}
    if outcomes.get(number) not in OF_A_REVIEW:
        raise invalid("number", f"names no review of {target.key}")
    outcome: ReviewOutcome = outcomes[number]
    if outcome == "reviewing" and not _needs_reading(board, target):
        return "put-off"
    return outcome


@step(effect=Effect.WRITE)
def give_verdict(
    board: Board,
    card: CardRef,
    verdict: Literal["changes", "approve"],
    text: Markdown = "",
    comments: Annotated[Sequence[LineComment], Limit(100)] = (),
    agent: Agent = "",
) -> Reviewed:
    """`review_card`, as the reviewer that a run has started."""
    target = find_card(board, card)
    attempts = attempts_on(board, target)
    if not attempts or attempts[-1]["outcome"] != "reviewing" or not _needs_reading(board, target):
        raise Refusal("NOT_IN_REVIEW", f"{target.key} needs no more from you. End your turn.")
    number, rounds = attempts[-1]["number"], [attempt["outcome"] for attempt in attempts].count("changes")
    if verdict == "approve" or rounds < MOST_ROUNDS:
        _settle(board, target, number, "approved" if verdict == "approve" else "changes")
        return {**review_card(board, card, verdict, text, comments), "next": "End your turn."}
    asked = " ".join([text, *(f"{comment['file']}: {comment['text']}" for comment in comments)]).strip()
    if not asked:
        raise invalid("text", "must say what is to change, unless `comments` do")
    _settle(board, target, number, "referred")
    column = _refer(
        board, target, f"The reviewer still asks for changes, after {MOST_ROUNDS} rounds: {asked}"
    )
    return {
        "key": target.key,
        "column": column,
        "verdict": verdict,
        "next": "A person decides. End your turn.",
    }


def _settle(board: Board, card: Card, number: int, outcome: ReviewOutcome) -> None:
    board.db.update("agent_attempts", {"card_id": card.id, "number": number}, outcome=outcome)


def _refer(board: Board, card: Card, why: str) -> str:
    """Hold its completion for a person, who can accept it as it is. Returns its column."""
    row = board.db.rows("SELECT * FROM completions WHERE card_id = ? ORDER BY attempt DESC LIMIT 1", card.id)[
        0
    ]
    record: CompletionRecord = json.loads(row["record"])
    still_held = record.get("held") or [] if row["status"] == "held" else []
    record["held"] = [{"rule": SECOND_READER, "level": "hold", "text": shorten(why, 2000)}, *still_held]
    record.pop("acceptedBy", None)
    if card.state == "done":
        send_back(board, card, why)
        card = load_card(board, card.id)
    completion = Completion(row["ground"], row["verified"], record, (row["user_id"], row["agent"]))
    put_before_a_person(board, card, completion)
    return put_up_for_review(board, card, completion)["column"]

"""Giving a card its attempts again: a person does, or a run whose target was at fault."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.cards.edits import change_card
from board_mcp.board.claims.tools import refuse_if_closed
from board_mcp.board.crew.attempts import BLOCKED_BY_RUN, attempts_on
from board_mcp.board.gate.evidence import last_run
from board_mcp.board.inbox.conversation import open_questions
from board_mcp.board.inbox.questions import answer_question
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.errors import Refusal

_MOST_AT_ONCE = 500
CardRefs = Annotated[list[CardRef], Limit(_MOST_AT_ONCE, 1)]


class Retried(TypedDict):
    key: str
    column: str


@step(effect=Effect.WRITE, only="person")
def retry_cards(board: Board, cards: CardRefs) -> list[Retried]:
    """All or none."""
    if not board.is_person:
        raise Refusal("FORBIDDEN", "Only a person gives a card more attempts. Ask with ask_user.")
    retried: list[Retried] = []
    for ref in cards:
        card = find_card(board, ref)
        refuse_if_closed(card)
        change_card(board, card, {"blocked": ""})
        board.record(card.id, "retried")
        retried.append({"key": card.key, "column": board.columns[card.column_id].name})
    return retried


@step(effect=Effect.READ)
def failed_its_checks(board: Board, card: CardRef) -> bool:
    run = last_run(board, find_card(board, card, deleted_too=True), whole=False)
    return bool(run and run["outcome"] == "failed")


@step(effect=Effect.WRITE)
def excuse_cards(
    board: Board, cards: CardRefs, target: Name, failing: Annotated[list[str], Limit(200)]
) -> list[str]:
    """Those whose checks failed only as the target's own do get their attempt back, and need no answer."""
    excused = []
    for card in (find_card(board, ref, deleted_too=True) for ref in cards):
        if card.closed or not _fails_only(board, card, failing):
            continue
        for attempt in attempts_on(board, card)[-1:]:
            where = {"card_id": card.id, "number": attempt["number"], "outcome": "failed"}
            board.db.update(
                "agent_attempts", where, outcome="stopped", why=f"could not finish while {target} was red"
            )
        if (card.blocked_reason or "").startswith(BLOCKED_BY_RUN):
            change_card(board, card, {"blocked": ""})
        for question in open_questions(board, card):
            if "failingRun" in question:
                answer = (
                    f"From the run, not from a person: {target} failed these checks by itself, and passes them again"
                    " by the time you read this. If you asked about something else, ask again."
                )
                answer_question(board, card.key, answer, question["number"])
        excused.append(card.key)
    return excused


def _fails_only(board: Board, card: Card, failing: list[str]) -> bool:
    run = last_run(board, card, whole=False)
    if run is None or run["outcome"] != "failed":
        return False
    return set(run["steps"][-1].get("failing", ())) <= set(failing)

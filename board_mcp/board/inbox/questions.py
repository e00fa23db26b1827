"""An agent asks, and a person answers. A card with an open question waits, and keeps its claim."""

from __future__ import annotations

import re
from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.cards.history import Note, count_events, events_of
from board_mcp.board.claims.changes import keep_alive
from board_mcp.board.claims.claim import claim_on
from board_mcp.board.claims.tools import refuse_if_closed
from board_mcp.board.gate.evidence import last_run
from board_mcp.board.inbox.conversation import Question, answered_question, open_questions
from board_mcp.board.inbox.unread import mark_read, unread_by
from board_mcp.board.links import readiness
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, Prose, step, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import count_of, shorten

MOST_OPEN = 10
_ASKS_FOR_AN_AMOUNT = re.compile(r"\bhow (many|much|long|often)\b", re.IGNORECASE)
_IS_AN_AMOUNT = re.compile(
    r"(\d+|once|twice|one|two|three|four|five|six|seven|eight|nine|ten)$", re.IGNORECASE
)
Options = Annotated[list[Annotated[str, Limit(300, 1)]], Limit(10)]
Number = Annotated[int, Limit(10**6)]


class Asked(TypedDict, total=False):
    key: str
    number: int
    waiting: bool
    answer: str
    answeredBy: str | None
    relayed: bool | None
    unread: list[Note]  # what else was said meanwhile
    next: str


class Answered(TypedDict):
    key: str
    question: str
    answer: str
    relayed: bool | None
    stillOpen: int | None


@tool(
    toolset="core",
    effect=Effect.WRITE,
    sought_as="question person human help stuck escalate decide",
    under_run="Ask the user what you cannot decide or meet, then end your turn.",
    as_holder=True,
    mirrored=True,
    activity={"after": "asking"},
)
def ask_user(
    board: Board,
    card: CardRef,
    question: Annotated[str, Limit(4000, 1)],
    options: Options | None = None,
    agent: Annotated[Agent, RARE] = "",
) -> Asked:
    """Ask the user what you cannot decide or meet. The card waits and keeps your work; take another meanwhile.

    If the card's last run of the checks failed, it goes with the question. The same question again adds none, so
    repeat the call to wait longer. If your user answers in the chat, pass that on with answer_question.
    """
    target, question = find_card(board, card), question.strip()
    refuse_if_closed(target)
    still_open = open_questions(board, target)
    for known in still_open:
        if known["question"] == question:
            return _waiting(target, known["number"])
    if number := _answered_unseen(board, target, question):
        return take_answer(board, card, number)
    if len(still_open) >= MOST_OPEN:
        message = f"{target.key} has {MOST_OPEN} open questions. Wait for their answers."
        raise Refusal("LIMIT_REACHED", message, next=next_call("get_next_task"))
    number = count_events(board, target, "asked") + 1
    details: Question = {"options": options} if options else {}
    run = last_run(board, target, whole=False)
    if run and run["outcome"] == "failed":
        details["failingRun"] = run
    board.db.insert(
        "questions",
        card_id=target.id,
        number=number,
        board_id=board.id,
        at=board.now,
        user_id=board.user_id,
        agent=board.signature or None,
        question=question,
        details=compact(details),
    )
    board.record(target.id, "asked", question, number=number, options=options or None)
    _after_change(board, target)
    return _waiting(target, number)


def _waiting(card: Card, number: int) -> Asked:
    advice = (
        "Tell the user, and go on with get_next_task: it gives you this card back with the answer. If they answer"
        f" in the chat: {next_call('answer_question', card=card.key, text='…')}"
    )
    return {"key": card.key, "number": number, "waiting": True, "next": advice}


def _answered_unseen(board: Board, card: Card, question: str) -> int | None:
    """A repeated call may find that its answer came in between."""
    claim = claim_on(board, card)
    for event in events_of(board, card, "answered", MOST_OPEN):
        answered = answered_question(board, event)
        if answered["question"] == question and event["id"] > (claim.read_to if claim else 0):
            return answered["number"]
    return None


def _after_change(board: Board, card: Card) -> None:
    save(board, card)
    keep_alive(board, card.id)
    readiness.refresh_family(board, card)


@step(effect=Effect.READ)
def is_question_open(board: Board, card: CardRef, number: Number) -> bool:
    query = "SELECT 1 FROM questions WHERE card_id = ? AND number = ?"
    return bool(board.db.value(query, find_card(board, card).id, number))


@step(effect=Effect.WRITE, as_holder=True)
def take_answer(board: Board, card: CardRef, number: Number, agent: Agent = "") -> Asked:
    """The answer to a question that is no longer open, which its asker has then read."""
    target = find_card(board, card)
    events = events_of(board, target, "answered", 2 * MOST_OPEN)
    answers = (answered_question(board, event) for event in events)
    found = next((answered for answered in answers if answered["number"] == number), None)
    if found is None:
        return {"key": target.key, "number": number, "next": f"{target.key} was closed with no answer."}
    asked: Asked = {
        "key": target.key,
        "number": number,
        "answer": found["answer"],
        "answeredBy": found["answeredBy"],
        "relayed": found["relayed"],
    }
    claim = claim_on(board, target)
    if claim and claim.is_callers_own and (unread := unread_by(board, claim)):
        mark_read(board, card, claim.uid, unread["upTo"])
        asked["unread"] = [note for note in unread["notes"] if note.get("number") != number]
    return asked


@tool(
    toolset="cards",
    effect=Effect.WRITE,
    sought_as="reply relay respond user said",
    as_holder=True,
    mirrored=True,
)
def answer_question(
    board: Board,
    card: CardRef,
    text: Annotated[Prose, "The answer, or the number of an option"],
    number: Annotated[Number, "Which question, if the card has several"] = 0,
    agent: Annotated[Agent, RARE] = "",
) -> Answered:
    """Answer a card's question. An agent only passes on what its user said, and that is recorded as relayed."""
    target = find_card(board, card)
    still_open = open_questions(board, target)
    asked = _chosen_question(target, still_open, number)
    answer, relayed = text.strip(), not board.is_person or None
    if board.caller.client != "web":  # there the options are buttons, and have no numbers
        answer = _spelled_out(answer, asked)
    board.db.execute("DELETE FROM questions WHERE card_id = ? AND number = ?", target.id, asked["number"])
    board.record(
        target.id, "answered", answer, number=asked["number"], question=asked["question"], relayed=relayed
    )
    _after_change(board, target)
    return {
        "key": target.key,
        "question": shorten(asked["question"], 200),
        "answer": shorten(answer, 300),
        "relayed": relayed,
        "stillOpen": len(still_open) - 1 or None,
    }


def _chosen_question(card: Card, still_open: list[Question], number: int) -> Question:
    if not still_open:
        raise Refusal(
            "NO_QUESTION",
            f"{card.key} has no open question. It may have been answered already.",
            next=next_call("add_comment", card=card.key, text="…"),
        )
    matching = [asked for asked in still_open if number in (0, asked["number"])]
    if len(matching) != 1:
        candidates = [f"{asked['number']}: {shorten(asked['question'], 200)}" for asked in still_open]
        message = f"{card.key} has {count_of(len(still_open), 'open question')}. Say which with `number`."
        raise Refusal("INVALID_ARGUMENT", message, field="number", candidates=candidates)
    return matching[0]


def _spelled_out(text: str, asked: Question) -> str:
    """An option's number picks it, unless that number could be the answer itself."""
    options = asked.get("options", [])
    by_number = {str(place): option for place, option in enumerate(options, 1)}
    if text not in by_number or _ASKS_FOR_AN_AMOUNT.search(asked["question"]):
        return text
    if any(_IS_AN_AMOUNT.match(option) or re.match(rf"{text}\b", option) for option in options):
        return text
    return by_number[text]

"""An attempt is one agent that `run` started on a card. Its tokens, cost and time stay on the card.

A reviewer's turn is kept and numbered like one, and is never counted as one.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Literal, TypedDict, get_args

from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.code.returns import count_conflicts, count_rounds
from board_mcp.board.days import Days
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Effect, Limit, Name, step, tool

# How a reviewer's turn stands. referred: it gave the card to a person. unread: it gave no verdict. put-off: through no
# fault of its own.
ReviewOutcome = Literal["reviewing", "approved", "changes", "referred", "unread", "put-off"]
Outcome = Literal["running", "completed", "failed", "asked", "stopped", ReviewOutcome]
OF_A_REVIEW: tuple[str, ...] = get_args(ReviewOutcome)
Amount = Annotated[int, Limit(10**13)]
MICRODOLLARS = 10**6
# One that is still `running` was cut off with its `run`. That is seldom the card's fault, but must not go on for ever.
_INTERRUPTIONS_PER_ATTEMPT = 5
MOST_CONFLICTS = 5  # they cost no attempt, and must not go on for ever either
BLOCKED_BY_RUN = "No success in "  # begins the reason with which a run blocks a card
_SUMS = (
    "COUNT(*), SUM(seconds), SUM(input_tokens), SUM(output_tokens), SUM(microdollars), COUNT(microdollars)"
    " FROM agent_attempts"
)


class Spent(TypedDict, total=False):
    """What one attempt has taken. A figure that its client does not report is missing."""

    seconds: Amount
    inputTokens: Amount
    outputTokens: Amount
    microdollars: Amount


class Usage(TypedDict):
    attempts: int
    seconds: int
    inputTokens: int | None
    outputTokens: int | None
    costUsd: float | None
    costUnknown: int | None  # attempts whose cost is not in `costUsd`


class Begun(TypedDict):
    number: int  # 0 if the card has used up its attempts
    used: int
    lastFailure: str
    client: str


class ReviewUsage(TypedDict):
    client: str
    verdict: str
    costUsd: float | None


class CardUsage(Usage):
    """The totals include the reviews."""

    doneBy: str | None  # the client whose agent last handed it in
    reviews: list[ReviewUsage]


class ClientUsage(Usage):
    client: str


class AgentUsage(Usage):
    byClient: list[ClientUsage]


def _usage(sums: Row) -> Usage:
    attempts, seconds, tokens_in, tokens_out, cost, costed = (
        None if value is None else int(value) for value in list(sums)[-6:]
    )
    return {
        "attempts": attempts or 0,
        "seconds": seconds or 0,
        "inputTokens": tokens_in,
        "outputTokens": tokens_out,
        "costUsd": _dollars(cost),
        "costUnknown": (attempts or 0) - (costed or 0) or None,
    }


def usage_of(board: Board, ids: Collection[int]) -> dict[int, CardUsage]:
    rows = board.db.rows_among(f"SELECT card_id, {_SUMS} WHERE card_id IN ({{among}}) GROUP BY card_id", ids)
    usages: dict[int, CardUsage] = {row[0]: {**_usage(row), "doneBy": None, "reviews": []} for row in rows}
    query = (
        "SELECT card_id, client, outcome, microdollars FROM agent_attempts WHERE card_id IN ({among})"
        " ORDER BY number"
    )
    for card_id, client, outcome, cost in board.db.rows_among(query, list(usages)):
        if outcome == "completed":
            usages[card_id]["doneBy"] = client
        elif outcome in OF_A_REVIEW:
            usages[card_id]["attempts"] -= 1
            usages[card_id]["reviews"].append(
                {"client": client, "verdict": outcome, "costUsd": _dollars(cost)}
            )
    return usages


def _dollars(microdollars: int | None) -> float | None:
    return None if microdollars is None else round(microdollars / MICRODOLLARS, 4)


@tool(toolset="reports", effect=Effect.READ, sought_as="tokens cost spend money run")
def get_agent_usage(board: Board, since: Name = "30d") -> AgentUsage:
    """The time, tokens and cost of the agents that `board-mcp run` started: in all, and by client.

    `costUnknown` counts the attempts whose client reports no cost.
    """
    within = "WHERE board_id = ? AND at >= ?"
    start, _ = Days(board).period(since or "30d")
    by_client = board.db.rows(
        f"SELECT client, {_SUMS} {within} GROUP BY client ORDER BY client", board.id, start
    )
    total = board.db.rows(f"SELECT {_SUMS} {within}", board.id, start)[0]
    return {**_usage(total), "byClient": [{"client": row[0], **_usage(row)} for row in by_client]}


def attempts_on(board: Board, card: Card) -> list[Row]:
    return list(board.db.rows("SELECT * FROM agent_attempts WHERE card_id = ? ORDER BY number", card.id))


def _used(attempts: list[Row]) -> int:
    outcomes = [attempt["outcome"] for attempt in attempts]
    interruptions = outcomes.count("running") // _INTERRUPTIONS_PER_ATTEMPT
    # A reviewer's requests for changes have a bound of their own.
    return outcomes.count("completed") - outcomes.count("changes") + outcomes.count("failed") + interruptions


@step(effect=Effect.WRITE)
def begin_attempt(board: Board, card: CardRef, client: Name, most: Amount, second_client: Name = "") -> Begun:
    """`most` counts since the card's last `retry`. One that met a conflict, or a pull request's round, is free.

    `second_client` gets the last attempt at a card on which `client` has failed.
    """
    target = find_card(board, card)
    earlier = attempts_on(board, target)
    retried_at = (
        board.db.value("SELECT MAX(at) FROM events WHERE card_id = ? AND kind = 'retried'", target.id) or 0
    )
    conflicts = count_conflicts(board, target, retried_at)
    free = conflicts + count_rounds(board, target, retried_at)
    used = max(_used([attempt for attempt in earlier if attempt["at"] >= retried_at]) - free, 0)
    number = len(earlier) + 1
    if conflicts > MOST_CONFLICTS:
        return {
            "number": 0,
            "used": used + conflicts,
            "lastFailure": f"completed it, but it met {conflicts} conflicts",
            "client": client,
        }
    failure = ""
    if earlier and earlier[-1]["outcome"] not in ("completed", "asked", *OF_A_REVIEW):
        failure = earlier[-1]["why"] or "was cut off when its run ended"
    if used >= most:
        return {"number": 0, "used": used, "lastFailure": failure, "client": client}
    has_failed = any(attempt["client"] == client and attempt["outcome"] == "failed" for attempt in earlier)
    if second_client and has_failed and used == most - 1:
        client = second_client
    row = {"at": board.now, "client": client, "outcome": "running", "why": "", "seconds": 0}
    board.db.insert("agent_attempts", card_id=target.id, number=number, board_id=board.id, **row)
    return {"number": number, "used": used, "lastFailure": failure, "client": client}


@step(effect=Effect.WRITE)
def record_attempt(
    board: Board,
    card: CardRef,
    number: Amount,
    spent: Spent,
    outcome: Outcome = "running",
    why: Annotated[str, Limit(2000)] = "",
) -> None:
    """What an attempt has taken so far or, with an outcome, in all."""
    target = find_card(board, card, deleted_too=True)
    where = {"card_id": target.id, "number": number}
    for unsettled in ("running", "reviewing"):  # a reviewer's verdict has come by itself, and stays
        board.db.update("agent_attempts", {**where, "outcome": unsettled}, outcome=outcome, why=why)
    board.db.update(
        "agent_attempts",
        where,
        seconds=spent.get("seconds", 0),
        input_tokens=spent.get("inputTokens"),
        output_tokens=spent.get("outputTokens"),
        microdollars=spent.get("microdollars"),
    )
    if outcome not in ("running", "reviewing"):
        board.record(target.id, "attempt_ended", why, number=number, outcome=outcome)
        save(board, target)

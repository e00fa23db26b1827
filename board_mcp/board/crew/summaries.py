"""What a run leaves for the morning: its summary, and a target that it found red."""

from __future__ import annotations

import json
from typing import Annotated, TypedDict

from board_mcp.board.cards.card import load_cards
from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.crew.attempts import Usage
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Limit, Markdown, Name, step
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.jsontext import compact, parse

Moment = Annotated[int, Limit(2**53)]


class SummaryRow(TypedDict, total=False):
    card: str
    title: str
    kind: str
    text: str  # of a landed card, its commit
    next: str
    verified: str | None  # this and the rest of a landed card
    proof: str | None
    tests: str | None
    notes: list[str]
    costUsd: float | None


class RunSummary(TypedDict, total=False):
    endedAt: str
    landed: list[SummaryRow]
    waiting: list[SummaryRow]  # for a person: the inbox, as far as it is in the run's scope
    inbox: int  # all of it
    failed: list[SummaryRow]  # these are blocked, and so are waiting too
    unfinished: list[SummaryRow]  # the next run goes on with these
    passedOver: list[SummaryRow]
    proposed: list[SummaryRow]  # made by its agents, and in the backlog
    denied: dict[str, list[str]]  # what the client did not let each card's agent do
    flaky: dict[str, int]  # how often each test failed, and then passed on the same code
    mainCheckout: list[SummaryRow]  # commits and edits that appeared there during an attempt
    seconds: int
    usage: Usage
    todo: int
    stopped: str | None


@step(effect=Effect.WRITE, bulk=True)
def keep_run_summary(board: Board, clone: Name, summary: Annotated[str, Limit(4_000_000)]) -> None:
    """`summary` is a RunSummary as JSON."""
    try:
        fields = dict(parse(summary))
    except (ValueError, TypeError):
        raise invalid("summary", "must be a JSON object") from None
    board.db.execute("DELETE FROM run_summaries WHERE board_id = ? AND clone = ?", board.id, clone)
    board.db.insert("run_summaries", board_id=board.id, clone=clone, at=board.now, summary=compact(fields))
    board.record(None, "run_ended")


@step(effect=Effect.READ)
def last_run_summary(board: Board, clone: Name = "") -> RunSummary | None:
    """Of that clone's last run, or else of any."""
    query = (
        "SELECT summary FROM run_summaries WHERE board_id = ? AND ? IN ('', clone) ORDER BY at DESC LIMIT 1"
    )
    stored = board.db.value(query, board.id, clone)
    return json.loads(stored) if stored else None


@step(effect=Effect.READ)
def proposed_by_runs(board: Board, since: Moment) -> list[SummaryRow]:
    """The cards that a run's agents have made, and that are still in the backlog."""
    made = board.db.column(
        "SELECT card_id FROM events WHERE board_id = ? AND at >= ? AND kind = 'created' AND agent = ? LIMIT 200",
        *(board.id, since, RUN_LABEL),
    )
    cards = [card for card in load_cards(board, made) if card.state == "backlog"]
    return [{"card": card.key, "title": card.title} for card in cards]


@step(effect=Effect.READ)
def landed_commits(board: Board, since: Moment) -> list[str]:
    query = "SELECT landed_as FROM landings WHERE board_id = ? AND landed_at >= ? AND landed_as IS NOT NULL"
    return board.db.column(query, board.id, since)


def forget_run_summaries(board: Board) -> None:
    """They quote cards."""
    board.db.execute("DELETE FROM run_summaries WHERE board_id = ?", board.id)


@step(effect=Effect.WRITE)
def record_red_target(board: Board, clone: Name, target: Name, problem: Markdown) -> None:
    """With no `problem`, it is green."""
    where = {"board_id": board.id, "clone": clone, "target": target}
    if not problem:
        if board.db.execute("DELETE FROM red_targets WHERE board_id = ? AND target = ?", board.id, target):
            board.record(None, "target_green", target)
    elif not board.db.update("red_targets", where, problem=problem):
        board.db.insert("red_targets", **where, at=board.now, problem=problem)
        board.record(None, "target_red", target)

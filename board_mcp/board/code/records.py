"""Reading the branches, commits and pull requests that a card records."""

from __future__ import annotations

from typing import Annotated, Any, TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.code.content import Sha
from board_mcp.board.code.pull_status import PullStatus, facts_of, failures, standing_of
from board_mcp.board.gate.records import CompletionRecord
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.plans.places import PlanTasks, plan_tasks
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Limit, Name


class Commit(TypedDict):
    sha: Sha
    repository: Annotated[str, Limit(4096)]
    subject: Name


class CardBranch(TypedDict):
    repository: str
    name: str
    base: str


class FailingCheck(TypedDict):
    name: str
    step: str | None
    url: str | None


class _IfOpen(TypedDict, total=False):
    status: PullStatus
    summary: str
    failing: list[FailingCheck]
    rounds: int | None  # how often it has sent the card back


class CardPull(_IfOpen):
    repository: str
    number: int
    url: str
    state: str
    problem: str | None
    validatedHead: str | None


class CommitFacts(TypedDict):
    """What the message of a card's commit is made from, beside its title."""

    message: str
    report: str
    originUrl: str
    plan: PlanTasks | None


def commit_facts(board: Board, card: Card, record: CompletionRecord) -> CommitFacts:
    origin = board.db.value("SELECT url FROM card_origins WHERE card_id = ?", card.id)
    return {
        "message": record.get("message") or "",
        "report": record.get("report", ""),
        "originUrl": origin or "",
        "plan": plan_tasks(board, card),
    }


def branches_of(board: Board, card: Card) -> list[CardBranch]:
    """Newest first, as are the other two lists."""
    return _newest(board, card, "repository, name, base FROM card_branches", 20)


def branch_of(board: Board, card: Card) -> str | None:
    return next((branch["name"] for branch in branches_of(board, card)), None)


def commits_of(board: Board, card: Card, limit: int) -> list[Commit]:
    return _newest(board, card, "sha, subject, repository FROM card_commits", limit)


def pull_requests_of(board: Board, card: Card) -> list[CardPull]:
    rows = board.db.rows("SELECT * FROM pull_requests WHERE card_id = ? ORDER BY at DESC LIMIT 20", card.id)
    return [_pull_view(board, row) for row in rows]


def _pull_view(board: Board, pull: Row) -> CardPull:
    view: CardPull = {
        "repository": pull["repository"],
        "number": pull["number"],
        "url": pull["url"],
        "state": pull["state"],
        "problem": pull["problem"],
        "validatedHead": pull["head"],
        "rounds": pull["rounds"],
    }
    if pull["state"] == "open" and (pull["head"] or pull["facts"]):
        view["status"], view["summary"] = standing_of(board, pull)
        view["failing"] = [
            {"name": check["name"], "step": check.get("step"), "url": check.get("url")}
            for check in failures(facts_of(pull))[:10]
        ]
    return view


def _newest(board: Board, card: Card, source: str, limit: int) -> list[Any]:
    rows = board.db.rows(f"SELECT {source} WHERE card_id = ? ORDER BY at DESC LIMIT ?", card.id, limit)
    return [dict(zip(row.keys(), row)) for row in rows]

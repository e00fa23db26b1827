"""The board's side of working in git: its repositories, and a card's branch and commits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.claims.briefing import HowClaimed
from board_mcp.board.claims.changes import move_claim
from board_mcp.board.claims.claim import Site, claim_on, refuse_if_claimed_by_another
from board_mcp.board.claims.returning import site_of_work
from board_mcp.board.claims.tools import refuse_if_closed, refuse_if_waiting, take_card
from board_mcp.board.claims.work import latest_work
from board_mcp.board.code.content import BranchName, Work
from board_mcp.board.code.records import (
    CardBranch,
    CardPull,
    Commit,
    CommitFacts,
    branches_of,
    commit_facts,
    commits_of,
    pull_requests_of,
)
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.gate.records import PastCompletion
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.errors import Refusal

MOST_REPOSITORIES = 200


class CardInGit(TypedDict):
    key: str
    title: str
    repository: str  # the card's own field
    linked: list[str]
    branches: list[CardBranch]
    commits: list[Commit]
    pullRequests: list[CardPull]
    worktree: str  # of its claim, if it has one
    ticket: str | None
    work: Work | None
    isHandedIn: bool  # it is done, or in review with no work begun since its completion
    completion: PastCompletion | None
    forCommit: CommitFacts


@step(effect=Effect.READ)
def linked_repositories(board: Board) -> list[str]:
    return board.db.column("SELECT name FROM repositories WHERE board_id = ? ORDER BY folded", board.id)


@step(effect=Effect.WRITE)
def link_repository(board: Board, name: Name, linked: bool = True) -> list[str]:
    board.db.execute("DELETE FROM repositories WHERE board_id = ? AND folded = ?", board.id, name.lower())
    if linked:
        if len(linked_repositories(board)) >= MOST_REPOSITORIES:
            raise Refusal("LIMIT_REACHED", f"A board has at most {MOST_REPOSITORIES} repositories.")
        board.db.insert("repositories", board_id=board.id, name=name, folded=name.lower())
    board.record(None, "repository_linked" if linked else "repository_unlinked", name)
    return linked_repositories(board)


@step(effect=Effect.READ, as_holder=True)
def card_in_git(
    board: Board,
    card: CardRef,
    purpose: Literal["read", "start", "commit", "change"] = "read",
    agent: Agent = "",
    has_code_of: Sequence[CardRef] = (),
) -> CardInGit:
    """Refuses what the purpose would be refused for later, before a person is asked to approve it."""
    target = find_card(board, card)
    claim = refuse_if_claimed_by_another(board, target) if purpose in ("start", "commit") else None
    if purpose == "change":
        claim = claim_on(board, target)
    if purpose == "start":
        refuse_if_closed(target)
        refuse_if_waiting(board, target, has_code_of, in_progress=claim is not None)
    latest = completion_records(board, target, 1)[0] if target.ground else None
    work = latest_work(board, target.id) if purpose in ("commit", "change") else None
    return {
        "key": target.key,
        "title": target.title,
        "repository": target.repository or "",
        "linked": linked_repositories(board),
        "branches": branches_of(board, target),
        "commits": commits_of(board, target, 50),
        "pullRequests": pull_requests_of(board, target),
        "worktree": claim.worktree if claim else "",
        "ticket": claim.ticket if claim else None,
        "work": work,
        "isHandedIn": bool(work and work["tip"]) and target.state in ("review", "done"),
        "completion": latest,
        "forCommit": commit_facts(board, target, latest or {}),
    }


@step(effect=Effect.WRITE)
def reserve_card(
    board: Board,
    card: CardRef,
    site: Site,
    agent: Agent = "",
    take_over: Annotated[str, Limit(2000)] = "",
    has_code_of: Sequence[CardRef] = (),
) -> HowClaimed:
    """Hold a card while its branch is made, so that no two agents make it. `take_over` is a reason."""
    target = find_card(board, card)
    site = site_of_work(board, target, site)
    if take_over:
        return take_card(board, target, site, True, take_over)
    claim = refuse_if_claimed_by_another(board, target)
    if claim and claim.in_this_process and claim.agent == agent:
        return {"resumed": True}
    if claim and claim.session is None and claim.machine == site["machine"]:
        site = {**site, "worktree": claim.worktree}  # with no process behind it, it follows its owner
    return take_card(board, target, site, has_code_of=has_code_of)


@step(effect=Effect.WRITE, as_holder=True)
def record_branch(board: Board, card: CardRef, repository: Name, base: BranchName, site: Site) -> None:
    """Move the caller's claim to the card's branch."""
    target = find_card(board, card)
    claim = refuse_if_claimed_by_another(board, target)
    if claim is None:
        raise Refusal("CLAIM_REQUIRED", f"The claim on {target.key} has just ended.")
    move_claim(board, claim, site)
    add_branch(board, target, repository, site["branch"], base)


@step(effect=Effect.WRITE)
def record_remote_branch(
    board: Board, card: CardRef, repository: Name, name: BranchName, base: BranchName
) -> None:
    add_branch(board, find_card(board, card), repository, name, base)


def add_branch(board: Board, card: Card, repository: str, name: str, base: str) -> None:
    where = {"card_id": card.id, "repository": repository.lower(), "name": name}
    if not board.db.update("card_branches", where, at=board.now):
        board.db.insert("card_branches", **where, base=base, at=board.now)
        board.record(card.id, "branched", branch=name)
        save(board, card)


@step(effect=Effect.WRITE)
def record_commits(board: Board, card: CardRef, commits: list[Commit], agent: Agent = "") -> None:
    add_commits(board, find_card(board, card), commits)


def add_commits(board: Board, card: Card, commits: list[Commit]) -> None:
    """Oldest first."""
    for place, commit in enumerate(commits, 1 - len(commits)):
        if board.db.execute(
            "INSERT INTO card_commits (card_id, sha, repository, subject, at) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            *(card.id, commit["sha"], commit["repository"], commit["subject"], board.now + place),
        ):
            board.record(card.id, "committed", commit["subject"], sha=commit["sha"])
    save(board, card)

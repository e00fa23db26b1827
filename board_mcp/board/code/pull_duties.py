"""What `run --submit` has to do next for each of its cards in review. It is derived anew on every turn."""

from __future__ import annotations

from typing import Literal, TypedDict

from board_mcp.board.cards.card import Card, find_card, load_body, load_cards, save
from board_mcp.board.claims.claim import RUN_LABEL, Site, select_claims
from board_mcp.board.claims.returning import is_within_reach
from board_mcp.board.code.content import Sha
from board_mcp.board.code.landing_steps import Return
from board_mcp.board.code.pull_news import begin_round
from board_mcp.board.code.pull_requests import NOT_OPENED_YET, open_pull_of, open_submission, update_pull
from board_mcp.board.code.pull_status import MOST_ROUNDS, PullStatus, facts_of, reviewers, standing_of
from board_mcp.board.code.records import CommitFacts, commit_facts
from board_mcp.board.code.remarks import remarks_on
from board_mcp.board.code.returns import PULL_REQUEST
from board_mcp.board.crew.reviews import SECOND_READER
from board_mcp.board.gate.judging import ALWAYS
from board_mcp.board.gate.records import Report
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.inbox.sending_back import send_back
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Effect, Prose, step
from board_mcp.toolkit.errors import Refusal

# push: what its agent completed. update: take the target in. take in: what someone else pushed to its branch.
Duty = Literal["push", "update", "take in", "answer", "merge", "wait"]
_DUTIES: dict[PullStatus, Duty] = {
    "conflicting": "update",
    "behind": "update",
    "unvalidated": "take in",
    "ready": "merge",
}


class SubmittedCard(TypedDict):
    key: str
    worktree: str
    duty: Duty
    status: PullStatus | None  # None until it is pushed
    summary: str
    isApproved: bool
    hasChecks: bool  # some have reported
    repository: str  # these three are empty until it has a pull request
    number: int
    head: str
    since: int  # when it was last pushed


class CompletedWork(TypedDict):
    title: str
    report: Report
    fingerprint: str
    forCommit: CommitFacts
    cardChecks: list[str]
    awaitsReview: bool  # a person is to read it whatever the gate finds, and has not yet


@step(effect=Effect.READ)
def submitted_by_runs(board: Board, site: Site) -> list[SubmittedCard]:
    """Those of this clone that no process is at. `site` is its main checkout."""
    worktrees = {
        claim.card_id: claim.worktree
        for claim in select_claims(board, "AND h.agent = ? AND h.user_id = ?", RUN_LABEL, board.user_id)
        if claim.card_state == "review" and is_within_reach(claim, site) and not claim.is_live
    }
    found = (_submitted(board, card, worktrees[card.id]) for card in load_cards(board, sorted(worktrees)))
    return [card for card in found if card]


def _submitted(board: Board, card: Card, worktree: str) -> SubmittedCard | None:
    submission, pull = open_submission(board, card), open_pull_of(board, card)
    if submission is None or card.blocked:
        return None
    view: SubmittedCard = {
        "key": card.key,
        "worktree": worktree,
        "duty": "push",
        "status": None,
        "summary": "",
        "isApproved": bool(pull and reviewers(facts_of(pull), "approved")),
        "hasChecks": bool(pull and facts_of(pull).get("checks")),
        "repository": pull["repository"] if pull else "",
        "number": pull["number"] if pull else 0,
        "head": pull["head"] if pull else "",
        "since": pull["at"] if pull else 0,
    }
    hold = hold_on(board, card)
    if hold and any(finding["rule"] == SECOND_READER for finding in hold.record["held"]):
        view["duty"] = "wait"  # passing the gate again would drop this hold
    elif pull and submission.record["pullRequest"] != NOT_OPENED_YET:
        status, view["summary"] = standing_of(board, pull)
        view["status"], view["duty"] = status, _duty(board, card, pull, status)
    return view


def _duty(board: Board, card: Card, pull: Row, status: PullStatus) -> Duty:
    if remarks_on(board, card, pull["number"], "handled"):
        return "answer"
    duty = _DUTIES.get(status, "wait")
    if pull["problem"] or (duty == "merge" and hold_on(board, card)):
        return "wait"
    return duty


@step(effect=Effect.READ)
def handed_in(board: Board, card: CardRef) -> CompletedWork:
    """What its agent said, for passing the gate again without that agent."""
    target = find_card(board, card)
    submission = open_submission(board, target)
    if submission is None or target.state != "review":
        raise Refusal("NOT_IN_REVIEW", f"{target.key} is no longer up for a pull request.")
    record, hold = submission.record, hold_on(board, target)
    report: Report = {
        "report": record.get("mending") or record["report"],
        "verification": record["verification"],
    }
    if message := record.get("message"):
        report["message"] = message
    if earlier_work := record.get("workPrecededClaim"):
        report["workPrecededClaim"] = earlier_work
    return {
        "title": target.title,
        "report": report,
        "fingerprint": record["fingerprint"],
        "forCommit": commit_facts(board, target, {**record, "report": report["report"]}),
        "awaitsReview": bool(hold and any(finding["rule"] == ALWAYS for finding in hold.record["held"])),
        "cardChecks": load_body(board, target).lists.get("validationCommands", []),
    }


@step(effect=Effect.WRITE)
def return_submitted(board: Board, card: CardRef, reason: Prose, facts: Return) -> None:
    """Give a card that cannot be pushed back to its agent. With no pull request yet, it pays an attempt."""
    target = find_card(board, card)
    if target.state != "review":
        return
    pull = open_pull_of(board, target)
    if pull is None:
        send_back(board, target, reason, (), **facts)
    elif (pull["rounds"] or 0) < MOST_ROUNDS:
        begin_round(board, target, pull, reason, **{**facts, "cause": PULL_REQUEST})
    else:
        raise Refusal("TOO_MANY_ROUNDS", f"It has gone back to its agent {MOST_ROUNDS} times. {reason}")


@step(effect=Effect.WRITE)
def note_pull_problem(board: Board, card: CardRef, head: Sha, problem: Prose) -> None:
    """The run leaves the pull request to a person, until GitHub says something new of it."""
    target = find_card(board, card)
    pull = open_pull_of(board, target)
    if pull and pull["head"] == head:
        update_pull(board, pull, problem=problem)
        save(board, target)

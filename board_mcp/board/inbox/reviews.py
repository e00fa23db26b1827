"""Reading a card's work, and what follows: a person accepts it, or anyone but its author asks for changes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict, cast

from board_mcp.board.cards.card import Body, Card, find_card, load_body, save, save_body
from board_mcp.board.cards.history import Note, comment, events_of
from board_mcp.board.claims.claim import NOWHERE, Site, author_claim
from board_mcp.board.claims.returning import is_within_reach
from board_mcp.board.claims.tools import refuse_if_closed
from board_mcp.board.claims.work import latest_work
from board_mcp.board.code.landings import Landing, landings_of
from board_mcp.board.code.pull_requests import accept_submission, open_submission
from board_mcp.board.gate.counts import counts_text
from board_mcp.board.gate.evidence import completion_records, last_run
from board_mcp.board.gate.judging import ALWAYS, as_accepted, identity_of, put_notes
from board_mcp.board.gate.records import Completion, CompletionRecord, CompletionView, RunView
from board_mcp.board.gate.removed_demands import removed_since
from board_mcp.board.gate.requirements import HELD, lacks, passed_in
from board_mcp.board.gate.steps import Closed, close
from board_mcp.board.inbox.conversation import Question, approvals_of, changes_asked_for, questions_of
from board_mcp.board.inbox.files import MOST_FILES, ChangedFile, as_text, files_of, has_patches
from board_mcp.board.inbox.holds import Hold, as_completion, drop_hold, hold_on
from board_mcp.board.inbox.sending_back import LineComment, send_back
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import NOTES, Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, Markdown, Name, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call

_NO_CODE = "The board does not have this card's code. `board-mcp review` shows it on a machine that does."


class ReviewedVersion(TypedDict):
    base: str
    tip: str


class Review(TypedDict, total=False):
    key: str
    title: str
    description: str
    column: str
    landing: Landing | None
    seen: str  # names what is shown here, so that nothing else is accepted
    canAccept: bool
    hasReceipt: bool
    completion: CompletionView  # with nothing handed in, only the card's criteria and notes
    validation: RunView | None  # the last run, where there is no receipt
    pullRequest: str | None
    questions: list[Question]
    approvals: list[Note]
    fileCount: int
    files: list[ChangedFile]
    askedFor: list[Note]  # in earlier rounds
    earlierVersion: ReviewedVersion | None  # the last for which changes were asked
    filesSince: list[ChangedFile]  # those that have changed after it
    noCode: str | None
    worktreeId: str


class Reviewed(TypedDict, total=False):
    key: str
    column: str
    verdict: str
    note: str | None
    title: str  # this and the rest where no verdict is given
    hasReceipt: bool
    completion: CompletionView
    validation: RunView | None
    pullRequest: str | None
    questions: list[Question]
    approvals: list[Note]
    fileCount: int
    files: list[str]
    worktree: str | None
    next: str


def _standing_hold(board: Board, card: Card) -> Hold | None:
    """One that can be accepted: no one has asked for changes, and no agent is at work on it."""
    hold = hold_on(board, card)
    return hold if hold and not hold.was_sent_back and card.state != "doing" else None


def _seen(card: Card, hold: Hold | None) -> str:
    return f"{hold.at}:{hold.record.get('fingerprint', '')[:12]}" if hold else str(card.state_at)


def _earlier_version(board: Board, card: Card) -> ReviewedVersion | None:
    events = events_of(board, card, "reviewed", 1)
    return json.loads(events[0]["data"]) if events else None


def refuse_if_handed_in_again(board: Board, card: Card, seen: str) -> None:
    if seen and seen != _seen(card, _standing_hold(board, card)):
        raise Refusal(
            "REVIEW_CHANGED", f"{card.key} was handed in again since you saw it. Look at it once more."
        )


@step(effect=Effect.READ)
def get_review(board: Board, card: CardRef) -> Review:
    target = find_card(board, card)
    hold, pull = _standing_hold(board, target), open_submission(board, target)
    body = load_body(board, target)
    lists = body.lists
    completion: dict[str, Any] = {name: lists.get(name) for name in ("criteria", "unverifiedClaims")}
    if hold:
        completion = dict(as_completion(board, hold))
    elif target.ground:
        completion = dict(completion_records(board, target, 1)[0])
    elif pull and target.state == "review":
        completion = {"verified": pull.verified, **pull.record}
    for name in NOTES.keys() - {"unverifiedClaims"}:  # an agent may have put them on the card as it worked
        completion[name] = list(dict.fromkeys([*(completion.get(name) or ()), *lists.get(name, ())]))
    names = completion.get("changedFiles", ())
    completion["tests"] = counts_text(completion.get("checks", ()))
    files = files_of(board, target) if target.state != "doing" else []
    author = author_claim(board, target)
    for name in ("trace", "cardChecks", "changedFiles"):
        completion.pop(name, None)
    return {
        "key": target.key,
        "title": target.title,
        "description": body.description,
        "landing": landings_of(board, [target.id], whole=True).get(target.id),
        "column": board.columns[target.column_id].name,
        "seen": _seen(target, hold),
        "canAccept": bool(hold or (target.state == "review" and not pull)),
        "hasReceipt": "checks" in completion,
        "completion": cast(CompletionView, completion),
        "validation": None if "checks" in completion else last_run(board, target, whole=False),
        "pullRequest": completion.get("pullRequest"),
        "questions": questions_of(board, target),
        "approvals": approvals_of(board, target),
        "fileCount": max(len(files), completion.get("changedFileCount", 0))
        if len(files) in (0, MOST_FILES)
        else len(files),
        "files": files or [{"path": name, "status": "changed"} for name in names],
        "askedFor": changes_asked_for(board, target),
        "earlierVersion": _earlier_version(board, target),
        "filesSince": files_of(board, target, since=True) if files else [],
        "noCode": None if has_patches(board, target, files) else _NO_CODE,
        "worktreeId": author.worktree if author else "",
    }


@step(effect=Effect.WRITE, only="person")
def accept_card(board: Board, card: CardRef, seen: Name = "", note: Markdown = "") -> Closed:
    """For a person at a terminal or on the web page. No tool leads here."""
    target = find_card(board, card)
    refuse_if_closed(target)
    hold = _standing_hold(board, target)
    if hold is None and target.state != "review":
        raise Refusal(
            "NOT_IN_REVIEW", f"{target.key} is in {board.columns[target.column_id].name}, not up for review."
        )
    refuse_if_handed_in_again(board, target, seen)
    if note.strip():
        comment(board, target, note.strip())
    acceptor = board.actor_name(board.user_id, board.agent) or ""
    if hold:
        return _accept_hold(board, target, hold, acceptor)
    if pull := open_submission(board, target):
        raise Refusal(
            "NOT_HELD",
            f"{target.key} is not held. The merge of {pull.record['pullRequest'] or 'its pull request'} closes it.",
        )
    board.record(target.id, "accepted")
    record: CompletionRecord = {"reason": "Accepted in review, with no receipt.", "acceptedBy": acceptor}
    return close(board, target, Completion("override", "override", record))


def _accept_hold(board: Board, card: Card, hold: Hold, acceptor: str) -> Closed:
    record, body = hold.record, load_body(board, card)
    missing = [lack for lack in lacks(board, card, body, passed_in(record)) if lack.code != HELD]
    if missing:
        raise Refusal(missing[0].code, f"{missing[0].problem} Settle that first, or ask for changes.")
    if removed := removed_since(board, card, body, record):
        raise Refusal("REVIEW_CHANGED", f"{removed} Put it back, or ask for changes.")
    held = [finding for finding in record["held"] if finding["rule"] != ALWAYS]
    # The record's notes, whatever has been done to the card's list since.
    noted = [*(record.get("unverifiedClaims") or ()), *body.lists.get("unverifiedClaims", ())]
    body = Body(body.description, {**body.lists, "unverifiedClaims": noted})
    put_notes(body, [*(as_accepted(finding, acceptor) for finding in held), *record.get("notes", ())])
    save_body(board, card.id, body)
    record["acceptedBy"] = acceptor
    board.record(card.id, "accepted", holds=list(map(identity_of, held)) or None)
    drop_hold(board, card)
    if "pullRequest" not in record:
        return close(board, card, Completion("receipt", hold.verified, record, (hold.user_id, hold.agent)))
    save(board, card)
    waiting: Closed = {"key": card.key, "column": board.columns[card.column_id].name, "verified": None}
    waiting["next"] = f"The merge of {record['pullRequest'] or 'its pull request'} now closes it."
    return accept_submission(board, card, record) or waiting


@tool(
    toolset="cards",
    effect=Effect.WRITE,
    sought_as="diff request changes reject approve send back rework",
    mirrored=True,
)
def review_card(
    board: Board,
    card: CardRef,
    verdict: Literal["changes", "approve"] | None = None,
    text: Annotated[Markdown, "What must change, or why it is good"] = "",
    comments: Annotated[Sequence[LineComment], Limit(100)] = (),
    agent: Annotated[Agent, RARE] = "",
    *,
    site: Site = NOWHERE,
) -> Reviewed:
    """Review another agent's card. With no verdict, gives its report, holds, notes and changed files.

    get_card with `diffPage` gives the diff. `changes` sends the card back to its author, also from done.
    `approve` is recorded for the person, and clears no hold.
    """
    target = find_card(board, card)
    if verdict is None:
        if text or comments:
            raise invalid("verdict", "is required with text or comments", candidates=["changes", "approve"])
        review = get_review(board, card)
        return for_an_agent(review, review["files"])
    if target.state not in ("doing", "review", "done") and not hold_on(board, target):
        raise Refusal(
            "NOT_IN_REVIEW", f"{target.key} has no work to review.", next=next_call("get_card", card=card)
        )
    if not board.is_person and _is_author(board, target, site):
        message = f"{target.key} is your own work. Another agent on this server passes its own `agent`."
        raise Refusal("OWN_CARD", message)
    note = None
    if verdict == "changes":
        if not (text.strip() or comments):
            raise invalid("text", "must say what is to change, unless `comments` do")
        landing = landings_of(board, [target.id], whole=True).get(target.id, {})
        if landing.get("state") == "landed":
            note = f"It has landed, and that code stays on {landing['target'] or 'its target'}."
        work = latest_work(board, target.id)
        if work and work["tip"]:
            board.record(target.id, "reviewed", base=work["base"], tip=work["tip"])
        send_back(board, target, text.strip() or "See the comments on its lines.", comments, inReview=True)
    else:
        board.record(target.id, "approved", text.strip(), comments=list(comments) or None)
        save(board, target)
        if hold_on(board, target):
            note = "It stays held until a person accepts it."
    return {
        "key": target.key,
        "column": board.columns[target.column_id].name,
        "verdict": verdict,
        "note": note,
    }


def for_an_agent(review: Review, files: Sequence[ChangedFile]) -> Reviewed:
    for_the_page = dict.fromkeys(Review.__annotations__.keys() - Reviewed.__annotations__.keys())
    return cast(Reviewed, {**review, **for_the_page, "files": list(map(as_text, files))})


def _is_author(board: Board, card: Card, site: Site) -> bool:
    """By the same label in the same process, or as the agent that would resume the card after a restart."""
    claim = author_claim(board, card)
    if claim is None:
        hold = hold_on(board, card)
        return hold is not None and (hold.user_id, hold.agent) == (board.user_id, board.signature)
    if (claim.user_id, claim.agent) != (board.user_id, board.agent):
        return False
    return (
        bool(claim.agent)
        or claim.in_this_process
        or (not claim.in_another_process and is_within_reach(claim, site))
    )

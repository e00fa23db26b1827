"""A card's pull requests, and the ground `merge`: done when the head that was validated is merged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, TypedDict, cast

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_body, load_card, save
from board_mcp.board.cards.history import comment
from board_mcp.board.cards.shapes import Consequences
from board_mcp.board.claims.claim import RUN_LABEL, same_claim
from board_mcp.board.code.content import BranchName, Sha
from board_mcp.board.code.landings import Landing
from board_mcp.board.code.pull_status import at_head, facts_of
from board_mcp.board.code.records import Commit
from board_mcp.board.code.remarks import keep_answers
from board_mcp.board.code.steps import add_branch, add_commits
from board_mcp.board.columns.roles import first_column
from board_mcp.board.gate.completions import (
    ATTEMPT,
    change_status,
    current_attempt,
    update_waiting_record,
    waiting_completion,
)
from board_mcp.board.gate.records import CodeFacts, Completion, CompletionRecord, Finding, Reason, Report
from board_mcp.board.gate.removed_demands import removed_since
from board_mcp.board.gate.requirements import HELD, lacks, passed_in
from board_mcp.board.gate.steps import Closed, close, hand_in, put_up_for_review, record_completion
from board_mcp.board.inbox.holds import mark_sent_back, put_before_a_person
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN, CardRef
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.system.jsontext import compact

Number = Annotated[int, Limit(10**12, 1)]
State = Literal["open", "closed", "merged"]
# A pull request can move its card only during the attempt in which it was opened.
_CURRENT = f"c.closed = {OPEN} AND p.attempt = {ATTEMPT.format('c.id')}"

NOT_OPENED_YET = ""  # as a completion's `pullRequest`, until `run` has pushed it

_HELD = "It is held, and closes once a person has accepted it."
# Takes the number, the repository's id and name, and the head. Where no id is stored, the head outlasts a rename.
_IS_THAT_ONE = (
    "p.number = ? AND COALESCE(p.repository_id = NULLIF(CAST(? AS BIGINT), 0),"
    " p.repository = ? OR (p.repository_id IS NULL AND p.head = ?))"
)
RepositoryId = Annotated[int, Limit(2**53)]  # GitHub's, which outlasts a rename; 0 where it is not known


class _Identified(TypedDict, total=False):
    repositoryId: RepositoryId


class PullRequest(_Identified):
    repository: Name
    number: Number
    url: Annotated[str, Limit(2000)]
    branch: BranchName
    base: BranchName  # the card's target


class _Merge(NamedTuple):
    head: str
    tree: str
    base: str


class OpenPull(TypedDict):
    repository: str
    number: int
    state: State
    isFollowed: bool  # it is open, and its card is too


class SettledCard(Consequences, total=False):
    key: str
    column: str
    outcome: Literal["done", "kept", "returned"]
    reason: str | None
    verified: str | None
    proof: str | None
    landing: Landing
    held: list[Finding]
    next: str


class Settled(TypedDict):
    cards: list[SettledCard]


@step(effect=Effect.WRITE)
def record_pull_request(board: Board, card: CardRef, pull: PullRequest) -> None:
    """One that did not come through the gate, so its merge will not close the card."""
    _keep(board, find_card(board, card), pull)


@step(effect=Effect.WRITE, as_holder=True)
def record_submission(
    board: Board,
    card: CardRef,
    claim: str,
    report: Report,
    facts: CodeFacts,
    pull: PullRequest,
    tree: Sha,
    commits: list[Commit],
) -> Closed:
    target, own = same_claim(board, card, claim)
    completion = hand_in(board, target, own, report, facts)
    completion.record.update({"pullRequest": pull["url"], "submittedBy": own.holder_name})
    query = "SELECT 1 FROM pull_requests WHERE card_id = ? AND url = ? AND head = ?"
    is_retry = board.db.value(query, target.id, pull["url"], facts["commit"])
    _keep(board, target, pull, head=facts["commit"], tree=tree)
    keep_answers(board, target, pull["number"], report["report"], facts["commit"], not is_retry)
    add_commits(board, target, commits)
    if not is_retry:
        comment(board, target, f"Submitted {pull['url']} at {facts['commit'][:12]}.\n\n{report['report']}")
    put_before_a_person(board, target, completion)
    return put_up_for_review(board, target, completion)


@step(effect=Effect.WRITE, as_holder=True)
def record_for_pull_request(
    board: Board, card: CardRef, claim: str, report: Report, facts: CodeFacts
) -> Closed:
    """A completion under `run --submit`. The card waits in review, and the run commits and pushes it."""
    target, own = same_claim(board, card, claim)
    if own.agent != RUN_LABEL:  # someone has taken the card over, so no run would push it
        return record_completion(board, card, claim, report, facts)
    completion = hand_in(board, target, own, report, facts)
    completion.record["pullRequest"] = NOT_OPENED_YET
    put_before_a_person(board, target, completion)
    return put_up_for_review(board, target, completion)


def open_pull_of(board: Board, card: Card) -> Row | None:
    """The one that came through the gate, in the card's present attempt."""
    return board.db.row(
        "SELECT p.* FROM pull_requests p JOIN cards c ON c.id = p.card_id WHERE p.card_id = ?"
        f" AND p.state = 'open' AND p.head IS NOT NULL AND {_CURRENT} ORDER BY p.at DESC",
        card.id,
    )


def open_pulls_in(board: Board, repository: str, repository_id: int) -> Sequence[Row]:
    query = (
        "SELECT * FROM pull_requests WHERE board_id = ? AND state = 'open'"
        " AND (repository = ? OR repository_id = ?)"
    )
    return board.db.rows(query, board.id, repository.lower(), repository_id)


def current_pulls(board: Board, number: int, repository_id: int, repository: str, head: str) -> Sequence[Row]:
    """An open pull request's row for each card that it can move."""
    return board.db.rows(
        f"SELECT p.* FROM pull_requests p JOIN cards c ON c.id = p.card_id WHERE {_IS_THAT_ONE}"
        f" AND p.board_id + 0 = ? AND p.state = 'open' AND {_CURRENT}",
        *(number, repository_id, repository.lower(), head.lower(), board.id),
    )


def open_submission(board: Board, card: Card) -> Completion | None:
    """What the merge of the card's pull request would record. That is open, or `run` is about to push to it."""
    waiting = waiting_completion(board, card)
    if waiting and waiting.record.get("pullRequest") == NOT_OPENED_YET:
        return waiting
    pull = open_pull_of(board, card)
    return _submitted_with(board, card, pull) if pull else None


def _submitted_with(board: Board, card: Card, pull: Row) -> Completion | None:
    """None where the card was handed in again in some other way."""
    waiting = waiting_completion(board, card)
    if waiting is None or waiting.record.get("pullRequest") != pull["url"]:
        return None
    return waiting._replace(ground="merge")


def accept_submission(board: Board, card: Card, record: CompletionRecord) -> Closed | None:
    """A person has accepted a held pull request. If it was merged meanwhile, that closes the card now."""
    if record["pullRequest"] == NOT_OPENED_YET:
        change_status(board, card, "withdrawn", "submitted")
        update_waiting_record(board, card, record)
        return None
    pull = board.db.row(
        "SELECT * FROM pull_requests WHERE card_id = ? AND url = ?", card.id, record["pullRequest"]
    )
    submitted = _submitted_with(board, card, pull) if pull else None
    if pull is None or submitted is None:
        return None
    change_status(board, card, "withdrawn", "submitted")
    update_waiting_record(board, card, record)
    if pull["problem"] != _HELD:
        return None
    update_pull(board, pull, problem=None)
    return close(board, card, submitted._replace(record=record))


@step(effect=Effect.READ)
def held_in_pull_request(
    board: Board, repository: Name, number: Number, head: Sha, repository_id: RepositoryId = 0
) -> list[str]:
    """The keys of its cards that a person has yet to accept."""
    pulls = board.db.rows(
        f"SELECT p.* FROM pull_requests p JOIN cards c ON c.id = p.card_id WHERE {_IS_THAT_ONE}"
        " AND p.board_id + 0 = ? AND c.state <> 'done'",
        *(number, repository_id, repository.lower(), head.lower(), board.id),
    )
    cards = [load_card(board, pull["card_id"]) for pull in pulls]
    return [card.key for card in cards if _is_held(waiting_completion(board, card))]


def _is_held(completion: Completion | None) -> bool:
    record = completion.record if completion else {}
    return bool(record.get("held")) and not record.get("acceptedBy")


def _keep(board: Board, card: Card, pull: PullRequest, **validated: str) -> None:
    where = {"card_id": card.id, "repository": pull["repository"].lower(), "number": pull["number"]}
    attempt = current_attempt(board, card)
    repository_id = pull.get("repositoryId", 0)
    if repository_id:
        same = {"card_id": card.id, "repository_id": repository_id, "number": pull["number"]}
        board.db.update("pull_requests", same, repository=where["repository"])
    values = {"url": pull["url"], "branch": pull["branch"], "state": "open", "problem": None, "at": board.now}
    values.update(base=pull["base"], repository_id=repository_id or None)
    if validated:
        query = "SELECT facts FROM pull_requests WHERE card_id = ? AND repository = ? AND number = ?"
        earlier = board.db.row(query, *where.values())
        facts = at_head(facts_of(earlier) if earlier else {}, validated["head"])
        values.update(validated, attempt=attempt, facts=compact(facts))
    if not board.db.update("pull_requests", where, **values):
        board.db.insert("pull_requests", **where, **{**values, "attempt": attempt}, board_id=board.id)
        board.record(card.id, "pull_request", pull["url"], state="open")
    add_branch(board, card, pull["repository"], pull["branch"], pull["base"])
    save(board, card)


@step(effect=Effect.READ)
def unsettled_pull_requests(board: Board) -> list[OpenPull]:
    """Those that are open, then those that could still close their card; the newest first."""
    rows = board.db.rows(
        f"SELECT p.repository, p.number, p.state, CASE WHEN p.state = 'open' AND {_CURRENT} THEN 1 ELSE 0 END"
        " FROM pull_requests p JOIN cards c ON c.id = p.card_id"
        f" WHERE p.board_id = ? AND (p.state = 'open' OR (p.head IS NOT NULL AND {_CURRENT}))"
        " ORDER BY p.state DESC, p.at DESC",
        board.id,
    )
    return [
        {"repository": repository, "number": number, "state": state, "isFollowed": bool(is_followed)}
        for repository, number, state, is_followed in rows
    ]


@step(effect=Effect.WRITE)
def settle_pull_request(
    board: Board,
    repository: Name,
    number: Number,
    state: State,
    head: Sha,
    tree: Sha = "",
    merge_commit: Sha = "",
    forced: Reason = "",
    repository_id: RepositoryId = 0,
    base: BranchName = "",
    updated_at: Name = "",
) -> Settled:
    """Move the cards of a pull request that was merged or closed. The same news twice changes nothing.

    The head's `tree`, where it is known, shows that a reworded or squashed head has the validated content.
    """
    pulls = board.db.rows(
        f"SELECT p.*, CASE WHEN {_CURRENT} THEN 1 ELSE 0 END AS may_move FROM pull_requests p"
        " JOIN cards c ON c.id = p.card_id"
        f" WHERE {_IS_THAT_ONE} AND p.board_id + 0 = ?",
        *(number, repository_id, repository.lower(), head.lower(), board.id),
    )
    outcomes: list[SettledCard] = []
    for pull in pulls:
        if pull["state"] == "merged" != state:
            continue  # a merge is final, so this news is late
        if updated_at and state != "merged":
            if updated_at < (pull["news_at"] or ""):
                continue  # webhooks come in any order
            update_pull(board, pull, news_at=updated_at)
        card, is_news = load_card(board, pull["card_id"]), pull["state"] != state
        if is_news:
            update_pull(board, pull, state=state)
            board.record(
                card.id, "pull_request", forced or pull["url"], state=state, forced=bool(forced) or None
            )
            save(board, card)
        if pull["may_move"] and state == "merged":
            outcome = _merged(
                board, card, pull, _Merge(head, tree, base), {"mergeCommit": merge_commit, "forced": forced}
            )
        elif pull["may_move"] and state == "closed" and is_news:
            outcome = _closed(board, card, pull)
        else:
            continue
        outcomes.append({"key": card.key, "column": board.columns[card.column_id].name, **outcome})
    return {"cards": outcomes}


def boards_with(db: Database, number: int, repository_id: int, repository: str, head: str) -> list[int]:
    """Those on which a card has this pull request."""
    query = f"SELECT DISTINCT p.board_id FROM pull_requests p WHERE {_IS_THAT_ONE} ORDER BY 1"
    return db.column(query, number, repository_id, repository.lower(), head.lower())


def boards_working_in(db: Database, org_id: int, repository: str, repository_id: int) -> list[int]:
    """Those of an organization that have, or once had, a pull request in the repository."""
    return db.column(
        "SELECT b.id FROM boards b WHERE b.org_id = ? AND EXISTS (SELECT 1 FROM pull_requests p"
        " WHERE p.board_id = b.id AND (p.repository = ? OR p.repository_id = ?))",
        *(org_id, repository.lower(), repository_id),
    )


def update_pull(board: Board, pull: Row, **values: object) -> None:
    board.db.update(
        "pull_requests", {name: pull[name] for name in ("card_id", "repository", "number")}, **values
    )


def _merged(board: Board, card: Card, pull: Row, merge: _Merge, facts: CompletionRecord) -> SettledCard:
    submitted = _submitted_with(board, card, pull)
    problem = _obstacle(board, card, pull, merge, submitted)
    update_pull(board, pull, problem=problem)
    if submitted and problem in (None, _HELD):
        submitted.record.update(facts)
        if problem is None:
            return cast(SettledCard, {"outcome": "done", **close(board, card, submitted)})
        update_waiting_record(board, card, submitted.record)
    if problem != pull["problem"]:
        comment(board, card, f"{pull['url']} was merged, but the card stays open. {problem}")
    return {"outcome": "kept", "reason": problem}


def _obstacle(board: Board, card: Card, pull: Row, merge: _Merge, submitted: Completion | None) -> str | None:
    advice = "Validate the merged code, and call complete_card."
    if not pull["head"]:
        return f"It did not come from submit_work, so its content was never validated. {advice}"
    if submitted is None:
        return f"The card was handed in again after it. {advice}"
    if merge.base and pull["base"] and merge.base != pull["base"]:
        return f"It went into {merge.base}, but the card's target is {pull['base']}. {advice}"
    if merge.head.lower() != pull["head"] and merge.tree.lower() != pull["tree"]:
        return f"Its head was {merge.head[:12]}, but {pull['head'][:12]} is what was validated. {advice}"
    body, record = load_body(board, card), submitted.record
    if removed := removed_since(board, card, body, record):
        return f"{removed} {advice}"
    missing = lacks(board, card, body, passed_in(record))
    if all(lack.code == HELD for lack in missing):
        return _HELD if missing or _is_held(submitted) else None
    if all(lack.code != "VALIDATION_REQUIRED" for lack in missing):
        advice = "Once that is settled, call github_sync_repo."
    return " ".join([*(lack.problem for lack in missing), advice])


def _closed(board: Board, card: Card, pull: Row) -> SettledCard:
    reason = f"{pull['url']} was closed without being merged."
    comment(board, card, reason)
    has_another = board.db.value("SELECT 1 FROM pull_requests WHERE card_id = ? AND state = 'open'", card.id)
    if card.state != "review" or has_another:
        return {"outcome": "kept", "reason": reason}
    save(board, card, assignee_id=None)
    mark_sent_back(board, card)
    states.move(board, card, first_column(board, "todo"), reason=reason)
    return {"outcome": "returned", "reason": reason}

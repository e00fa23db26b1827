"""The board's side of the gate: it keeps tickets and runs, and accepts a completion only with a receipt."""

from __future__ import annotations

from typing import Annotated, TypedDict, cast

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Body, Card, find_card, load_body, save, save_body
from board_mcp.board.cards.edits import report_immutable
from board_mcp.board.cards.fields import changed_lists
from board_mcp.board.cards.shapes import Consequences
from board_mcp.board.claims.changes import move_claim, resume_claim, set_ticket
from board_mcp.board.claims.claim import RUN_LABEL, Claim, Site, refuse_if_claimed_by_another, same_claim
from board_mcp.board.claims.tools import refuse_if_closed
from board_mcp.board.claims.work import save_work
from board_mcp.board.code.landings import Landing, landings_of
from board_mcp.board.code.returns import came_back_from_its_pull_request, came_back_from_landing
from board_mcp.board.columns.roles import review_column
from board_mcp.board.gate.completions import current_attempt, waiting_completion
from board_mcp.board.gate.counts import NO_TESTS, counts_text, ran_no_tests
from board_mcp.board.gate.evidence import completion_records, runs_under
from board_mcp.board.gate.judging import judge, put_notes
from board_mcp.board.gate.records import (
    NO_CHECKS,
    CodeFacts,
    Completion,
    CompletionRecord,
    Finding,
    Report,
    Run,
    receipt_among,
    scrubbed_run,
)
from board_mcp.board.gate.removed_demands import type_when_claimed
from board_mcp.board.gate.requirements import refuse_if_lacking
from board_mcp.board.inbox.holds import drop_hold, put_before_a_person, without_code
from board_mcp.board.inbox.unread import Unread, unread_by, unread_refusal
from board_mcp.board.inbox.wording import way_out
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import NOTES, Agent, CardRef, Method
from board_mcp.toolkit.declare import RARE, Effect, Json, Markdown, Prose, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.scrubbing import scrub, scrub_all

_RUNS_CONSIDERED, _FAILURES_CONSIDERED = 10, 100
_MOST_HOLDS_TOLD = 20


class ClaimedCard(TypedDict):
    key: str
    claim: str
    worktree: str
    ticket: str | None
    type: str  # when it was claimed, if an agent has changed that
    isEpic: bool  # whose code was written under its children
    validationCommands: list[str]
    runs: list[Run]  # newest first
    unread: Unread | None


class _IfHeld(TypedDict, total=False):
    held: list[Finding]
    next: str


class Previewed(TypedDict):
    verified: str
    record: CompletionRecord


class _IfItHasCode(TypedDict, total=False):
    landing: Landing
    proof: str | None


class Closed(Consequences, _IfHeld, _IfItHasCode):
    key: str
    column: str
    verified: str | None


@step(effect=Effect.WRITE, as_holder=True)
def enter_gate(
    board: Board,
    card: CardRef,
    site: Site,
    agent: Agent = "",
    may_move: bool = False,
    report: Report | None = None,
) -> ClaimedCard:
    """Check that the caller holds the card and, given a report, that the card itself is ready to complete."""
    target = find_card(board, card)
    if report and target.state == "done":
        raise report_immutable(target)
    refuse_if_closed(target)
    claim = _require_claim(board, target, site, may_move)
    body = load_body(board, target)
    own_checks = body.lists.get("validationCommands", [])
    if report:
        try:
            # The workspace is about to look at the checks, and can say more about them than the board.
            refuse_if_lacking(board, target, _with_report(body, report), own_checks)
        except Refusal as refusal:
            if not claim.ticket and claim.agent != RUN_LABEL:
                refusal.message += " Its checks have not been run either: call validate first."
            raise
    return {
        "key": target.key,
        "claim": claim.uid,
        "worktree": claim.worktree,
        "ticket": claim.ticket,
        "type": type_when_claimed(board, target),
        "isEpic": target.type == "epic",
        "validationCommands": own_checks,
        "runs": runs_under(board, claim, _RUNS_CONSIDERED),
        "unread": unread_by(board, claim),
    }


def _require_claim(board: Board, card: Card, site: Site, may_move: bool) -> Claim:
    claim = refuse_if_claimed_by_another(board, card)
    if claim and (claim.in_this_process or _is_callers(board, claim, site, may_move)):
        resume_claim(board, claim)
        return claim
    if claim and claim.is_live:
        raise claim.refusal()
    message = f"Claim {card.key} first, from the worktree that has its code."
    raise Refusal(
        "CLAIM_REQUIRED", message, next=next_call("claim_card", card=card.key, agent=board.agent or None)
    )


def _is_callers(board: Board, claim: Claim, site: Site, may_move: bool) -> bool:
    """Between processes a claim is known by its worktree, unless it never had a process to be known by."""
    if may_move and claim.session is None:
        site = {**site, "worktree": claim.worktree}
    return claim.belongs_to(site, board.agent or claim.agent)


@step(effect=Effect.WRITE, as_holder=True)
def record_ticket(board: Board, card: CardRef, claim: str, site: Site, ticket: str | None = None) -> None:
    target, own = same_claim(board, card, claim)
    if own.worktree != site["worktree"]:
        board.record(target.id, "claim_moved", branch=site["branch"])
    move_claim(board, own, site)
    set_ticket(board, own, ticket)


@step(effect=Effect.WRITE, as_holder=True)
def record_runs(board: Board, card: CardRef, claim: str, runs: list[Run]) -> list[Run]:
    """Keep the runs, oldest first, that the card does not have yet. Returns the claim's runs, newest first."""
    target, own = same_claim(board, card, claim)
    for run in runs:
        if board.db.execute(
            "INSERT INTO validation_runs (card_id, uid, claim_uid, at, outcome, run) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            *(target.id, run["uid"], claim, run["at"], run["outcome"], compact(scrubbed_run(run))),
        ):
            board.record(target.id, "validated", outcome=run["outcome"])
    return runs_under(board, own, _RUNS_CONSIDERED)


def _with_report(body: Body, report: Report) -> Body:
    """The card's body with the report's ticks and notes."""
    verification = report["verification"]
    if verification["method"] != "unverified" and not verification.get("evidence", "").strip():
        raise invalid("verification.evidence", 'is required, unless the method is "unverified"')
    given: Json = dict(report)
    added = {name: list(dict.fromkeys([*body.lists.get(name, ()), *given.get(name, ())])) for name in NOTES}
    return Body(body.description, changed_lists(body.lists, {**added, "tick": report.get("tick")}))


def checked_completion(
    board: Board, card: Card, claim: Claim, report: Report, facts: CodeFacts
) -> tuple[Completion, Body]:
    """The completion of a card that has a receipt and lacks nothing else, and its body with the report's notes."""
    body = _with_report(load_body(board, card), report)
    receipt = receipt_among(
        runs_under(board, claim, _FAILURES_CONSIDERED), facts["gate"], facts["fingerprint"]
    )
    own_checks = facts["validationCommands"] if receipt else []
    refuse_if_lacking(board, card, body, own_checks)
    if facts["gate"] and receipt is None:
        message = f"{card.key} has no receipt for this code and these checks. {way_out(card.key)}"
        raise Refusal("VALIDATION_REQUIRED", message, next=next_call("validate", card=card.key))
    checks = receipt["steps"] if receipt else []
    held, notes = judge(board, card, body, facts, checks)
    put_notes(body, notes)
    checks = [check for check in checks if "leftOut" not in check]
    record: CompletionRecord = {
        "report": report["report"],
        "message": report.get("message"),
        "verification": scrub_all(report["verification"]),
        "proof": facts["proof"],
        "proofNote": facts["proofNote"],
        "noCodeChange": report.get("noCodeChange"),
        "workPrecededClaim": report.get("workPrecededClaim"),
        "unverifiedClaims": body.lists.get("unverifiedClaims"),
        "residualRisks": body.lists.get("residualRisks"),
        "knownLimitations": body.lists.get("knownLimitations"),
        "securityNotes": body.lists.get("securityNotes"),
        "held": held,
        "notes": notes,
        "criteria": body.lists.get("criteria"),
        "checks": checks,
        "tests": counts_text(checks),
        "skippedChecks": facts["skippedChecks"],
        "cardChecks": own_checks,
        "checksChosenBy": facts["checksChosenBy"],
        "fingerprint": facts["fingerprint"],
        "commit": facts["commit"],
        "branch": facts["branch"],
        "changedFiles": facts["changedFiles"],
        "changedFileCount": facts["changedFileCount"],
    }
    # The card's work is what it was, and others read this
    if earlier := _completion_being_mended(board, card):
        record["mending"], record["report"] = record["report"], earlier.get("report", "")
        record["message"] = record["message"] or earlier.get("message")
    verified = NO_TESTS if ran_no_tests(checks) else report["verification"]["method"]
    return Completion("receipt", verified if checks else NO_CHECKS, record), body


def _completion_being_mended(board: Board, card: Card) -> CompletionRecord | None:
    waiting = waiting_completion(board, card)
    if waiting and came_back_from_its_pull_request(board, card):
        return waiting.record
    if came_back_from_landing(board, card):
        return completion_records(board, card, 1)[0]
    return None


def hand_in(board: Board, card: Card, claim: Claim, report: Report, facts: CodeFacts) -> Completion:
    """Keep the report's ticks and notes, and the card's work as it is now."""
    unread = unread_by(board, claim)
    if unread and unread["mustBeRead"]:  # it came while the code was being looked at
        raise unread_refusal(card.key, unread)
    completion, body = checked_completion(board, card, claim, report, facts)
    save_body(board, card.id, body)
    save_work(board, card.id, facts["work"])
    return completion


@step(effect=Effect.READ, as_holder=True)
def preview_completion(
    board: Board, card: CardRef, claim: str, report: Report, facts: CodeFacts
) -> Previewed:
    """What handing the card in would record, for a text that has to be written first."""
    completion, _ = checked_completion(board, *same_claim(board, card, claim), report, facts)
    return {"verified": completion.verified, "record": completion.record}


@step(effect=Effect.WRITE, as_holder=True)
def record_completion(board: Board, card: CardRef, claim: str, report: Report, facts: CodeFacts) -> Closed:
    """Close the card or, if its completion is held, put it up for review."""
    target, own = same_claim(board, card, claim)
    completion = hand_in(board, target, own, report, facts)
    if not completion.record["held"]:
        drop_hold(board, target)
        return close(board, target, completion)
    put_before_a_person(board, target, completion)
    return put_up_for_review(board, target, completion)


def put_up_for_review(board: Board, card: Card, completion: Completion) -> Closed:
    if card.state == "review":
        save(board, card)
    else:
        states.move(board, card, review_column(board), kind="submitted")
    answer: Closed = {
        "key": card.key,
        "column": board.columns[card.column_id].name,
        "verified": completion.verified,
        "proof": completion.record.get("proof"),
    }
    if held := completion.record["held"]:
        answer["held"] = [without_code(finding) for finding in held[:_MOST_HOLDS_TOLD]]
        answer["next"] = what_follows_a_hold(card.key, "Tell the user, and go on with get_next_task")
    return answer


def what_follows_a_hold(key: str, advice: str) -> str:
    return (
        f"{key} is not done: it waits for a person, and its dependents wait too. {advice}."
        " If you did not mean to lower the bar, undo that, validate and complete it again."
    )


@step(effect=Effect.WRITE, only="person")
def override_gate(board: Board, card: CardRef, reason: Prose) -> Closed:
    """For a person at a terminal or on the web page. No tool leads here."""
    target = find_card(board, card)
    if target.state == "done":
        raise report_immutable(target)
    return close(board, target, Completion("override", "override", {"reason": reason}))


def close(board: Board, card: Card, completion: Completion) -> Closed:
    freed = states.finish(board, card, completion)
    column = board.columns[card.column_id].name
    closed: Closed = {"key": card.key, "column": column, "verified": card.verified, "proof": card.proof}
    if landing := landings_of(board, [card.id], whole=True).get(card.id):
        closed["landing"] = landing
    return cast(Closed, {**closed, **states.consequences(board, freed)})


class Amended(TypedDict):
    key: str
    attempt: int


@tool(toolset="cards", effect=Effect.WRITE, on_plane="plane_add_comment")
def amend_execution_report(
    board: Board,
    card: CardRef,
    text: Prose,
    method: Method,
    evidence: Markdown = "",
    agent: Annotated[Agent, RARE] = "",
) -> Amended:
    """Append a dated correction to a card's last completion, which itself never changes."""
    target = find_card(board, card)
    attempt = current_attempt(board, target) - 1
    if not attempt:
        raise Refusal("NO_REPORT", f"{target.key} has never been completed. Use add_comment.")
    board.record(target.id, "amended", text, attempt=attempt, method=method, evidence=scrub(evidence) or None)
    save(board, target)
    return {"key": target.key, "attempt": attempt}

"""The board's side of the gate: it keeps tickets and runs, and accepts a completion only with a receipt."""

from __future__ import annotations

import json
from typing import Annotated, Literal, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Body, Card, find_card, load_body, load_cards, save, save_body
from board_mcp.board.cards.edits import report_immutable
from board_mcp.board.cards.fields import Lines, Ticks, changed_lists
from board_mcp.board.claims import claim as holds
from board_mcp.board.claims.claim import Site
from board_mcp.board.claims.tools import refuse_if_closed, resume
from board_mcp.board.gate.removed_demands import dropped_demands
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, CardRef, Method
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Markdown, Prose, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact

NO_CHECKS = "no checks"
_RUNS_CONSIDERED, _FAILURES_CONSIDERED = 10, 100
_MOST_NAMED = 30
Reason = Annotated[str, Limit(2000)]


class Run(TypedDict):
    """One pass through a ticket's steps, as the runner recorded it."""

    uid: str
    at: int
    outcome: Literal["passed", "failed", "changed"]
    gate: str  # identifies the steps and the worktree
    fingerprint: str
    steps: list[Json]
    changed: list[str]
    log: Annotated[str, Limit(20_000)]
    code: Json  # enough to name what has changed since
    leftOut: Json  # the checks' own outputs, as they were at the end


class HeldCard(TypedDict):
    key: str
    claim: str
    worktree: str
    ticket: str | None
    baseline: Json | None
    validationCommands: list[str]
    runs: list[Run]  # newest first


class _MethodRequired(TypedDict):
    method: Method


class Verification(_MethodRequired, total=False):
    evidence: Annotated[Markdown, "A command and its output, or file:line"]


class _ReportRequired(TypedDict):
    report: Annotated[Prose, "What changed and why"]
    verification: Verification


class Report(_ReportRequired, total=False):
    tick: Annotated[Ticks, "Criteria that are met, from 1"]
    unverifiedClaims: Annotated[Lines, "Believed but not checked"]
    noCodeChange: Annotated[Reason, "Why no code changed", RARE]
    workPrecededClaim: Annotated[Reason, "Why the code changed before the claim", RARE]
    residualRisks: Annotated[Lines, RARE]
    knownLimitations: Annotated[Lines, RARE]
    securityNotes: Annotated[Lines, RARE]


class Proof(TypedDict):
    """What the workspace found in the code at the moment of completion."""

    gate: str  # empty where there are no checks
    checksChosenBy: str  # the profile's author
    validationCommands: list[str]
    fingerprint: str
    commit: str
    branch: str
    changedFiles: list[str]
    changedFileCount: int
    trace: Json  # lets another worktree tell whether it has this code


def receipt_among(runs: list[Run], gate: str, fingerprint: str) -> Run | None:
    """The newest run of these steps on this code decides, so a later failure voids an earlier pass."""
    latest = next((run for run in runs if (run["gate"], run["fingerprint"]) == (gate, fingerprint)), None)
    return latest if latest and latest["outcome"] == "passed" else None


@step(effect=Effect.WRITE)
def enter_gate(
    board: Board,
    card: CardRef,
    site: Site,
    agent: Agent = "",
    may_move: bool = False,
    report: Report | None = None,
) -> HeldCard:
    """Check that the caller holds the card and, given a report, that the card itself is ready to complete."""
    target = find_card(board, card)
    if report and target.state == "done":
        raise report_immutable(target)
    refuse_if_closed(target)
    claim = _require_claim(board, target, site, agent, may_move)
    try:
        body = _completed_body(board, target, report) if report else load_body(board, target)
    except Refusal as refusal:
        refusal.message += (
            "" if claim["ticket"] else " Its checks have not been run either: call validate first."
        )
        raise
    baseline = board.db.value("SELECT code FROM baselines WHERE card_id = ?", target.id)
    return {
        "key": target.key,
        "claim": claim["uid"],
        "worktree": claim["worktree"],
        "ticket": claim["ticket"],
        "baseline": baseline and json.loads(baseline),
        "validationCommands": body.lists.get("validationCommands", []),
        "runs": _runs(board, claim),
    }


def _require_claim(board: Board, card: Card, site: Site, agent: str, may_move: bool) -> Row:
    claim = holds.refuse_if_held_by_another(board, card, agent)
    if claim is None or not holds.in_this_process(board, claim):
        # Between processes a claim is known by its worktree, unless it never had a process to be known by.
        follows_caller = claim and may_move and claim["session"] is None
        place: Site = {**site, "worktree": claim["worktree"]} if claim and follows_caller else site
        if claim is None or not holds.belongs_to(board, claim, place, agent or claim["agent"]):
            if claim and holds.is_live(board, claim):
                raise holds.taken(board, card, claim)
            message = f"Claim {card.key} first, from the worktree that has its code."
            raise Refusal(
                "CLAIM_REQUIRED", message, next=next_call("claim_card", card=card.key, agent=agent or None)
            )
    board.agent = claim["agent"]
    resume(board, card, claim)
    return claim


def same_claim(board: Board, ref: str, claim_uid: str) -> tuple[Card, Row]:
    """Git ran between two steps, outside any transaction, so the card may have changed hands."""
    card = find_card(board, ref)
    claim = holds.claim_on(board, card)
    if claim is None or (claim["uid"], claim["user_id"]) != (claim_uid, board.user_id):
        raise Refusal("CLAIM_REQUIRED", f"The claim on {card.key} has just ended.", next=next_call("my_work"))
    board.agent = claim["agent"]
    return card, claim


def _runs(board: Board, claim: Row, limit: int = _RUNS_CONSIDERED) -> list[Run]:
    query = "SELECT run FROM validation_runs WHERE card_id = ? AND claim_uid = ? ORDER BY id DESC LIMIT ?"
    return list(map(json.loads, board.db.column(query, claim["card_id"], claim["uid"], limit)))


@step(effect=Effect.WRITE)
def record_ticket(board: Board, card: CardRef, claim: str, site: Site, ticket: str | None = None) -> Json:
    target, held = same_claim(board, card, claim)
    if held["worktree"] != site["worktree"]:
        board.record(target.id, "claim_moved", branch=site["branch"])
        baseline = board.db.value("SELECT code FROM baselines WHERE card_id = ?", target.id)
        if baseline:
            # What was uncommitted in the first worktree was never in this one.
            board.db.update(
                "baselines", {"card_id": target.id}, code=compact({**json.loads(baseline), "differences": {}})
            )
    board.db.update("claims", {"card_id": target.id}, ticket=ticket, **site)
    return {}


@step(effect=Effect.WRITE)
def record_runs(board: Board, card: CardRef, claim: str, runs: list[Run]) -> list[Run]:
    """Keep the runs, oldest first, that the card does not have yet. Returns the claim's runs, newest first."""
    target, held = same_claim(board, card, claim)
    for run in runs:
        if board.db.execute(
            "INSERT INTO validation_runs (card_id, uid, claim_uid, at, outcome, run) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            *(target.id, run["uid"], claim, run["at"], run["outcome"], compact(run)),
        ):
            board.record(target.id, "validated", outcome=run["outcome"])
    return _runs(board, held)


def _completed_body(board: Board, card: Card, report: Report) -> Body:
    """The card's body with the report's ticks and notes, if nothing on the card stands in the way."""
    verification = report["verification"]
    if verification["method"] != "unverified" and not verification.get("evidence", "").strip():
        raise invalid("verification.evidence", 'is required, unless the method is "unverified"')
    body = load_body(board, card)
    given: Json = dict(report)
    notes = ("unverifiedClaims", "residualRisks", "knownLimitations", "securityNotes")
    added = {name: list(dict.fromkeys([*body.lists.get(name, ()), *given.get(name, ())])) for name in notes}
    lists = changed_lists(body.lists, {**added, "tick": report.get("tick")})
    unmet = [
        {"number": at, "text": c["text"]}
        for at, c in enumerate(lists.get("criteria", ()), 1)
        if not c["done"]
    ]
    if unmet:
        numbers = compact([criterion["number"] for criterion in unmet])
        message = (
            f"{card.key} has unticked criteria. Once they are met, repeat this call with tick: {numbers}."
        )
        raise Refusal("CRITERIA_UNMET", message, field="tick", criteria=unmet)
    children = board.db.column(
        "SELECT id FROM cards WHERE parent_id = ? AND closed = 0 LIMIT ?", card.id, _MOST_NAMED
    )
    if children:
        message = f"{card.key} has open children. Complete or cancel them first."
        raise Refusal("CHILDREN_OPEN", message, children=list(map(board.key, children)))
    return Body(body.description, lists)


def proven_record(board: Board, card: Card, claim: Row, report: Report, proof: Proof) -> tuple[str, Json]:
    """Save the report's ticks and notes. Returns how the card is verified, and the completion's record."""
    body = _completed_body(board, card, report)
    runs = _runs(board, claim, _FAILURES_CONSIDERED)
    receipt = receipt_among(runs, proof["gate"], proof["fingerprint"])
    commands = body.lists.get("validationCommands", [])
    if commands != proof["validationCommands"] or (receipt is None and (proof["gate"] or commands)):
        message = f"{card.key} has no receipt for this code and these checks."
        raise Refusal("VALIDATION_REQUIRED", message, next=next_call("validate", card=card.key))
    checks = receipt["steps"] if receipt else []
    if dropped := dropped_demands(board, card, claim["claimed_at"], body, runs, checks):
        body.lists["unverifiedClaims"] = list(
            dict.fromkeys([*body.lists.get("unverifiedClaims", ()), *dropped])
        )
    save_body(board, card.id, body)
    record = {
        "report": report["report"],
        "verification": report["verification"],
        "noCodeChange": report.get("noCodeChange"),
        "workPrecededClaim": report.get("workPrecededClaim"),
        "unverifiedClaims": body.lists.get("unverifiedClaims"),
        "criteria": body.lists.get("criteria"),
        "checks": checks,
        **{name: value for name, value in proof.items() if name not in ("gate", "validationCommands")},
    }
    return report["verification"]["method"] if receipt else NO_CHECKS, record


@step(effect=Effect.WRITE)
def record_completion(board: Board, card: CardRef, claim: str, report: Report, proof: Proof) -> Json:
    target, held = same_claim(board, card, claim)
    verified, record = proven_record(board, target, held, report, proof)
    return closing_answer(board, target, states.finish(board, target, "receipt", verified, record))


@step(effect=Effect.WRITE)
def override_gate(board: Board, card: CardRef, reason: Prose) -> Json:
    """For a person at a terminal or on the web page. No tool leads here."""
    target = find_card(board, card)
    if target.state == "done":
        raise report_immutable(target)
    return closing_answer(
        board, target, states.finish(board, target, "override", "override", {"reason": reason})
    )


def closing_answer(board: Board, card: Card, freed_ids: list[int]) -> Json:
    freed = load_cards(board, list(dict.fromkeys(freed_ids)))
    unblocked = [other for other in freed if not other.closed and not other.blocked and other.type != "epic"]
    return {
        "key": card.key,
        "column": board.columns[card.column_id].name,
        "verified": card.verified,
        "unblocked": [{"key": other.key, "title": other.title} for other in unblocked[:_MOST_NAMED]],
        "moreUnblocked": len(unblocked[_MOST_NAMED:]) or None,
        "epicsClosed": [other.key for other in freed if other.ground == "children"],
    }


@tool(toolset="cards", effect=Effect.WRITE)
def amend_execution_report(
    board: Board,
    card: CardRef,
    text: Prose,
    method: Method,
    evidence: Markdown = "",
    agent: Annotated[Agent, RARE] = "",
) -> Json:
    """Append a dated correction to a card's last completion, which itself never changes."""
    target = find_card(board, card)
    attempt = board.db.value("SELECT MAX(attempt) FROM completions WHERE card_id = ?", target.id)
    if attempt is None:
        raise Refusal("NO_REPORT", f"{target.key} has never been completed. Use add_comment.")
    board.agent = agent
    board.record(target.id, "amended", text, attempt=attempt, method=method, evidence=evidence or None)
    save(board, target)
    return {"key": target.key, "attempt": attempt}

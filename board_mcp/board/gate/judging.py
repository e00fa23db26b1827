"""Decides which of a completion's findings hold the card for a person, and which are only noted."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

from board_mcp.board.cards.card import Body, Card
from board_mcp.board.gate.records import CheckResult, CodeFacts, Finding
from board_mcp.board.gate.removed_demands import removed_checks, removed_demands
from board_mcp.board.inbox.conversation import open_questions
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import place_of
from board_mcp.toolkit.system.text import count_of, shorten

ALWAYS = "review_always"
_MOST_KEPT = 200  # of holds, and of notes
_MOST_LINES = 10
QUOTE_BEGINS = " Before: `"  # where a note, as a line, goes on with code


class Judgement(NamedTuple):
    held: list[Finding]
    notes: list[Finding]


def judge(board: Board, card: Card, body: Body, facts: CodeFacts, checks: Sequence[CheckResult]) -> Judgement:
    """`checks` are the steps that passed."""
    findings = [
        *facts["findings"],
        *removed_demands(board, card, body),
        *removed_checks(board, card, checks),
        *_unanswered(board, card),
    ]
    findings += _still_in_the_code(board, card, facts, findings)
    accepted = _accepted_before(board, card)
    verdict = Judgement([], [])
    for finding in findings:
        acceptor = accepted.get(identity_of(finding))
        if finding["level"] == "note":
            verdict.notes.append(finding)
        elif acceptor:
            verdict.notes.append(as_accepted(finding, acceptor))
        elif facts["review"] == "never":
            verdict.notes.append({**finding, "level": "note"})
        else:
            verdict.held.append(finding)
    if facts["review"] == "always":
        verdict.held.append({"rule": ALWAYS, "level": "hold", "text": "A person is to review it."})
    return Judgement(_capped(verdict.held), _capped(verdict.notes))


def _unanswered(board: Board, card: Card) -> list[Finding]:
    return [
        {
            "rule": "question_unanswered",
            "level": "note",
            "text": f"It was completed with no answer to: {shorten(asked['question'], 300)}",
        }
        for asked in open_questions(board, card)
    ]


def _still_in_the_code(board: Board, card: Card, facts: CodeFacts, found: Sequence[Finding]) -> list[Finding]:
    """Code that was held is held again, whichever claim or worktree it now comes from."""
    hold = hold_on(board, card)
    if hold is None or hold.record.get("fingerprint") != facts["fingerprint"]:
        return []
    known = {(finding["rule"], finding.get("file")) for finding in found}
    return [
        finding
        for finding in hold.record.get("held", ())
        if "line" in finding and (finding["rule"], finding.get("file")) not in known
    ]


def identity_of(finding: Finding) -> str:
    """The same after lines have moved."""
    parts = finding["rule"], finding.get("file"), finding["text"], finding.get("before"), finding.get("after")
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def _accepted_before(board: Board, card: Card) -> dict[str, str]:
    """Who accepted which hold, so that a card that comes back from a conflict does not ask them twice.

    Asking for changes takes an acceptance back.
    """
    query = "SELECT * FROM events WHERE card_id = ? AND kind IN ('accepted', 'sent_back', 'moved') ORDER BY id + 0"
    accepted: dict[str, str] = {}
    for event in board.db.rows(query, card.id):
        facts = json.loads(event["data"] or "{}")
        if event["kind"] == "accepted":
            accepted.update(dict.fromkeys(facts.get("holds", ()), board.author(event) or "a person"))
        elif facts.get("inReview") or (event["kind"], event["from_state"]) == ("moved", "done"):
            accepted.clear()
    return accepted


def as_accepted(finding: Finding, acceptor: str) -> Finding:
    return {**finding, "level": "note", "text": f"Accepted by {acceptor}: {finding['text']}"}


def _capped(findings: list[Finding]) -> list[Finding]:
    if len(findings) <= _MOST_KEPT:
        return findings
    rest = findings[_MOST_KEPT:]
    text = f"And {len(rest):,} more: {', '.join(sorted({finding['rule'] for finding in rest}))}."
    return [*findings[:_MOST_KEPT], {"rule": "more", "level": rest[0]["level"], "text": text}]


def put_notes(body: Body, notes: Sequence[Finding]) -> None:
    """Into `unverifiedClaims`, in place of those of an earlier completion. What the agent wrote there stays."""
    earlier = body.lists.get("gateNotes", ())
    own = [line for line in body.lists.get("unverifiedClaims", ()) if line not in earlier]
    body.lists["gateNotes"] = _as_lines(notes)
    body.lists["unverifiedClaims"] = list(dict.fromkeys([*own, *body.lists["gateNotes"]]))


def _as_lines(findings: Sequence[Finding]) -> list[str]:
    lines = list(dict.fromkeys(map(_line, findings)))
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:_MOST_LINES], f"The completion has {count_of(len(lines) - _MOST_LINES, 'more note')}."]


def _line(finding: Finding) -> str:
    line = shorten(finding["text"], 1000)
    if place := place_of(finding):
        line += f" ({shorten(place, 300)})"
    if finding.get("before") and finding.get("after"):
        before, after = (
            shorten(" ".join(code.split()), 200) for code in (finding["before"], finding["after"])
        )
        line += f"{QUOTE_BEGINS}{before}` After: `{after}`"
    return line

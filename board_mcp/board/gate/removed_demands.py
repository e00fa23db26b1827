"""Finds the criteria and checks that a card once had to meet, and that were taken away during its work."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

from board_mcp.board.cards.card import Body, Card
from board_mcp.board.gate.records import CheckResult, CompletionRecord, Finding, Run
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.toolkit.system.text import shorten

# For each of a card's lists: the rule, and what an item is called.
_LISTS = {
    "criteria": ("criterion_removed", "the criterion"),
    "validationCommands": ("card_check_removed", "the card's check"),
}
_FAILURES_CONSIDERED = 100
_EDITS_SINCE_FIRST_CLAIM = """SELECT * FROM events WHERE card_id = ? AND kind = 'updated' AND id > (
    SELECT MIN(id + 0) FROM events WHERE card_id = ? AND kind IN ('claimed', 'taken_over')) ORDER BY id"""


def removed_demands(board: Board, card: Card, body: Body) -> list[Finding]:
    """Those that an agent removed or replaced after the card's first claim, and that have not been put back."""
    edits = board.db.rows(_EDITS_SINCE_FIRST_CLAIM, card.id, card.id)
    findings: list[Finding] = []
    for name, (rule, noun) in _LISTS.items():
        lost: dict[str, Finding] = {}
        for edit in edits:
            change = json.loads(edit["data"])["changes"].get(name, {})
            before, after = _texts(change.get("from")), _texts(change.get("to"))
            added = [text for same, text in after.items() if same not in before]
            lost = {same: finding for same, finding in lost.items() if same not in after}
            if not edit["agent"]:  # a person may ask for less
                continue
            for same, text in before.items():
                if same not in after:
                    # By its label alone: a user's name can change, and the text identifies the hold.
                    words = f"The agent {edit['agent']} removed {noun} `{shorten(text, 300)}`"
                    instead = f", and put in `{shorten('`, `'.join(added), 600)}`" if added else ""
                    lost[same] = {"rule": rule, "level": "hold", "text": f"{words}{instead}."}
        present = _texts(body.lists.get(name))
        findings += [finding for same, finding in lost.items() if same not in present]
    return findings


def removed_since(board: Board, card: Card, body: Body, record: CompletionRecord) -> str | None:
    """What an agent has taken away since the card was handed in with this record, as a sentence."""
    known = [finding["text"] for finding in (*record.get("held", ()), *record.get("notes", ()))]
    for finding in removed_demands(board, card, body):
        if not any(text.endswith(finding["text"]) for text in known):
            return f"{finding['text']} That was after the card was handed in."
    return None


def _texts(items: list[Any] | None) -> dict[str, str]:
    """Each item's text, by a form in which spacing makes no difference."""
    texts = (item if isinstance(item, str) else item["text"] for item in items or ())
    return {" ".join(text.split()): text for text in texts}


def removed_checks(board: Board, card: Card, checks: Sequence[CheckResult]) -> list[Finding]:
    """Those that failed in this attempt, and that are not among the `checks` that passed in the end."""
    passed = {_identity(step["command"]) for step in checks}
    query = (
        "SELECT run FROM validation_runs WHERE card_id = ? AND outcome = 'failed'"
        " AND at > (SELECT COALESCE(MAX(at), 0) FROM completions WHERE card_id = ? AND status = 'done')"
        " ORDER BY id DESC LIMIT ?"
    )
    runs: list[Run] = list(map(json.loads, board.db.column(query, card.id, card.id, _FAILURES_CONSIDERED)))
    failed = dict.fromkeys(run["steps"][-1]["command"] for run in runs if run["steps"])
    return [
        {
            "rule": "failed_check_removed",
            "level": "note",
            "text": f"`{shorten(command, 300)}` failed, and was then taken out of the checks.",
        }
        for command in failed
        if _identity(command) not in passed
    ]


def _identity(command: str) -> tuple[str, ...]:
    """A virtual environment that appears changes Python's path, but not the check."""
    program, *arguments = recorded_words(command)
    return os.path.basename(program).rstrip("0123456789."), *arguments


def type_when_claimed(board: Board, card: Card) -> str:
    """What is asked of a bug stays asked, though its agent calls it something else."""
    card_type = card.type
    for edit in reversed(board.db.rows(_EDITS_SINCE_FIRST_CLAIM, card.id, card.id)):
        change = json.loads(edit["data"])["changes"].get("type")
        if change and not edit["agent"]:
            break
        if change and card_type != "bug":
            card_type = change["from"]
    return card_type

"""Finds the checks and criteria that were removed while the card was claimed."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from board_mcp.board.cards.card import Body, Card
from board_mcp.board.gate.records import CheckResult, Run
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.text import shorten

_LISTS = {"criteria": "The criterion", "validationCommands": "The card's check"}
_MOST_NAMED = 5


def removed_demands(
    board: Board, card: Card, since: int, body: Body, runs: Sequence[Run], checks: Sequence[CheckResult]
) -> list[str]:
    """`checks` are the steps that passed in the end."""
    passed = {_identity(step["command"]) for step in checks}
    failed = dict.fromkeys(run["steps"][-1]["command"] for run in runs if run["outcome"] == "failed")
    notes = [
        f"`{shorten(command, 300)}` failed, and was then taken out of the checks."
        for command in failed
        if _identity(command) not in passed
    ]
    return [*notes, *_removed(board, card, since, body)][:_MOST_NAMED]


def _identity(command: str) -> tuple[str, ...]:
    """A virtual environment that appears changes Python's path, but not the check."""
    program, *arguments = shlex.split(command)
    return os.path.basename(program).rstrip("0123456789."), *arguments


def _removed(board: Board, card: Card, since: int, body: Body) -> Iterator[str]:
    query = "SELECT data FROM events WHERE card_id = ? AND kind = 'updated' AND at >= ? ORDER BY id"
    edits = [json.loads(data)["changes"] for data in board.db.column(query, card.id, since)]
    for name, noun in _LISTS.items():
        before = _texts(next((edit[name].get("from") for edit in edits if name in edit), None))
        after = _texts(body.lists.get(name))
        if len(after) < len(before):  # as many as before is a rewording
            yield from (
                f"{noun} `{shorten(text, 300)}` was removed during the work."
                for text in before
                if text not in after
            )


def _texts(items: list[Any] | None) -> list[str]:
    return [item if isinstance(item, str) else item["text"] for item in items or ()]

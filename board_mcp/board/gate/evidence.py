"""Reading what a card keeps of its validation runs and completions."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.history import events_of, note_view
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import timestamp

_FILES_SHOWN_BRIEFLY = 20
_LOG_SHOWN_BRIEFLY = 1500


def completion_records(board: Board, card: Card, limit: int = 100) -> list[Json]:
    """Newest first, whole, each with its amendments."""
    rows = board.db.rows(
        "SELECT * FROM completions WHERE card_id = ? ORDER BY attempt DESC LIMIT ?", card.id, limit
    )
    amendments = (
        [note_view(board, event) for event in reversed(events_of(board, card, "amended", 100))]
        if rows
        else []
    )
    return [
        {
            "attempt": row["attempt"],
            "at": timestamp(row["at"]),
            "by": board.author(row),
            "ground": row["ground"],
            "verified": row["verified"],
            **json.loads(row["record"]),
            "amendments": [amendment for amendment in amendments if amendment["attempt"] == row["attempt"]],
        }
        for row in rows
    ]


def completion_view(record: Json, *, whole: bool) -> Json:
    view = {name: value for name, value in record.items() if name != "trace"}
    if not whole:
        view.update(criteria=None, changedFiles=record.get("changedFiles", [])[:_FILES_SHOWN_BRIEFLY])
    return view


def run_view(run: Mapping[str, Any], *, whole: bool) -> Json:
    brief_log = None if run["outcome"] == "passed" else run["log"][-_LOG_SHOWN_BRIEFLY:]
    return {
        "at": timestamp(run["at"]),
        "outcome": run["outcome"],
        "steps": run["steps"],
        "changed": run["changed"],
        "log": run["log"] if whole else brief_log,
    }


def last_run(board: Board, card: Card, *, whole: bool) -> Json | None:
    stored = board.db.value(
        "SELECT run FROM validation_runs WHERE card_id = ? ORDER BY id DESC LIMIT 1", card.id
    )
    return run_view(json.loads(stored), whole=whole) if stored else None

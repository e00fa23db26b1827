"""What a card keeps of its validation runs and completions."""

from __future__ import annotations

import json
from typing import cast

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.history import events_of, note_view
from board_mcp.board.claims.claim import Claim
from board_mcp.board.gate.counts import counts_text
from board_mcp.board.gate.records import CompletionView, PastCompletion, Run, RunView
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.clock import timestamp

_FILES_SHOWN_BRIEFLY = 20
_LOG_SHOWN_BRIEFLY = 1500
_ALSO_ON_THE_CARD = ("criteria", "notes", "residualRisks", "knownLimitations", "securityNotes")


def completion_records(board: Board, card: Card, limit: int = 100) -> list[PastCompletion]:
    """Newest first, whole, each with its amendments."""
    rows = board.db.rows(
        "SELECT * FROM completions WHERE card_id = ? AND status = 'done' ORDER BY attempt DESC LIMIT ?",
        card.id,
        limit,
    )
    amendments = (
        [note_view(board, event) for event in reversed(events_of(board, card, "amended", 100))]
        if rows
        else []
    )
    return [
        cast(
            PastCompletion,
            {
                "attempt": row["attempt"],
                "at": timestamp(row["at"]),
                "by": board.author(row),
                "ground": row["ground"],
                "verified": row["verified"],
                **json.loads(row["record"]),
                "amendments": [
                    amendment for amendment in amendments if amendment["attempt"] == row["attempt"]
                ],
            },
        )
        for row in rows
    ]


def completion_view(record: PastCompletion, *, whole: bool) -> CompletionView:
    view: dict[str, object] = {
        name: value for name, value in record.items() if name not in ("trace", "cardChecks")
    }
    if not whole:
        view.update(dict.fromkeys(_ALSO_ON_THE_CARD))
        view.update(changedFiles=record.get("changedFiles", [])[:_FILES_SHOWN_BRIEFLY])
    return cast(CompletionView, view)


def run_view(run: Run, *, whole: bool) -> RunView:
    brief_log = None if run["outcome"] == "passed" else run["log"][-_LOG_SHOWN_BRIEFLY:]
    return {
        "at": timestamp(run["at"]),
        "outcome": run["outcome"],
        "tests": counts_text(run["steps"]),
        "steps": run["steps"],
        "changed": run["changed"],
        "log": run["log"] if whole else brief_log,
    }


def last_run(board: Board, card: Card, *, whole: bool) -> RunView | None:
    stored = board.db.value(
        "SELECT run FROM validation_runs WHERE card_id = ? ORDER BY id DESC LIMIT 1", card.id
    )
    return run_view(json.loads(stored), whole=whole) if stored else None


def runs_under(board: Board, claim: Claim, limit: int) -> list[Run]:
    """Newest first."""
    query = "SELECT run FROM validation_runs WHERE card_id = ? AND claim_uid = ? ORDER BY id DESC LIMIT ?"
    return list(map(json.loads, board.db.column(query, claim.card_id, claim.uid, limit)))


def is_failing(board: Board, claim: Claim) -> bool:
    query = "SELECT outcome FROM validation_runs WHERE card_id = ? AND claim_uid = ? ORDER BY id DESC LIMIT 1"
    return bool(board.db.value(query, claim.card_id, claim.uid) == "failed")

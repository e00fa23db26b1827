"""What was done under a card's earlier claims, so that its change is all of its own work and no one else's.

A *stint* is a stretch of work on a card in one worktree. A completion or a release sees the code, and sums up the
card's stints as one list of files. A claim that ends elsewhere (on the page, by a take-over) leaves its stint open,
until the next claim in that worktree shows how the code was left. So does a card that waits for a person while its
agent takes another.
"""

from __future__ import annotations

import json
from typing import TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.claims.claim import Claim, baseline_of
from board_mcp.board.code.content import Changes, Code, Work
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.system.jsontext import compact


class Stint(TypedDict):
    worktree: str
    began: Code | None  # where `files` is known, the code at the card's first claim
    ended: Code | None  # None while it is open
    files: Changes | None  # all that the card had changed by its end


def _stint(row: Row) -> Stint:
    return {
        "worktree": row["worktree"],
        "began": json.loads(row["began"] or "null"),
        "ended": json.loads(row["ended"] or "null"),
        "files": json.loads(row["files"] or "null"),
    }


def stints_of(board: Board, card: Card, claim: Claim | None) -> list[Stint]:
    """Oldest first. The last is that of the claim, unless it is not known where that began."""
    rows = board.db.rows("SELECT * FROM stints WHERE card_id = ? ORDER BY id", card.id)
    stints = [_stint(row) for row in rows]
    if claim is None:
        return stints
    began = baseline_of(board, card)
    if (
        began is None and stints
    ):  # it was handed in or set aside, and other cards may have been worked on there since
        began = json.loads(_last_seen_in(board, claim.worktree) or "null")
    if began:
        stints.append({"worktree": claim.worktree, "began": began, "ended": None, "files": None})
    return stints


def stints_not_done(board: Board) -> list[tuple[int, Stint]]:
    """The ended stints of the cards that are not done, each with its card."""
    rows = board.db.rows(
        "SELECT s.* FROM stints s CROSS JOIN cards c WHERE s.card_id BETWEEN ? AND ?"
        " AND c.id = s.card_id AND c.state <> 'done' AND s.ended IS NOT NULL ORDER BY s.id",
        *(board.first_id, board.last_id),
    )
    return [(row["card_id"], _stint(row)) for row in rows]


def _last_seen_in(board: Board, worktree: str) -> str | None:
    query = "SELECT ended FROM stints WHERE worktree = ? AND ended IS NOT NULL ORDER BY id DESC LIMIT 1"
    code: str | None = board.db.value(query, worktree)
    return code


def keep_work(board: Board, card: Card, claim: Claim, work: Work) -> None:
    """Sum up the card's stints in this worktree. If the claim goes on, it has a new one."""
    first = next((stint["began"] for stint in stints_of(board, card, claim)), None)
    board.db.execute("DELETE FROM stints WHERE card_id = ? AND worktree = ?", claim.card_id, claim.worktree)
    board.db.execute("DELETE FROM baselines WHERE card_id = ?", claim.card_id)
    board.db.insert(
        "stints",
        card_id=claim.card_id,
        claim_uid=claim.uid,
        worktree=claim.worktree,
        began=compact(first),
        ended=compact(work["code"]),
        files=compact(work["files"]),
    )


def leave_stint_open(board: Board, claim: Claim) -> None:
    """For work that stops with no look at its code."""
    baseline = board.db.value("SELECT code FROM baselines WHERE card_id = ?", claim.card_id)
    if baseline is None and claim.card_state in ("backlog", "todo", "doing") and has_begun(board, claim):
        baseline = _last_seen_in(board, claim.worktree)
    if baseline:
        board.db.insert(
            "stints", card_id=claim.card_id, claim_uid=claim.uid, worktree=claim.worktree, began=baseline
        )
        board.db.execute("DELETE FROM baselines WHERE card_id = ?", claim.card_id)


def continue_stints(board: Board, claim: Claim) -> None:
    """A restored claim goes on from its completion, so edits count that its agent makes before its next briefing.

    Not in the main checkout, where a person may have worked meanwhile: there it begins when it is next seen.
    """
    if not claim.worktree.endswith("/"):
        board.db.update("stints", {"card_id": claim.card_id, "worktree": claim.worktree}, claim_uid=claim.uid)


def pass_stints_on(board: Board, former: Claim, claim_uid: str) -> None:
    """To a claim that takes over in the same worktree, so that what was edited meanwhile stays the card's."""
    board.db.update("stints", {"card_id": former.card_id, "claim_uid": former.uid}, claim_uid=claim_uid)


def has_begun(board: Board, claim: Claim) -> bool:
    """False for a claim that has not yet been seen in its worktree."""
    query = (
        "SELECT 1 FROM baselines WHERE card_id = ?"
        " UNION ALL SELECT 1 FROM stints WHERE card_id = ? AND claim_uid = ?"
    )
    return bool(claim.ticket or board.db.value(query, claim.card_id, claim.card_id, claim.uid))


def close_open_stints(board: Board, worktree: str, code: Code) -> None:
    query = "UPDATE stints SET ended = ? WHERE worktree = ? AND ended IS NULL"
    board.db.execute(query, compact(code), worktree)

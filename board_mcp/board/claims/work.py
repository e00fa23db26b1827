"""Each card's work: one row for each worktree that it was worked on in. The newest row is the one that counts."""

from __future__ import annotations

import json
from typing import NamedTuple

from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.content import Work
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.jsontext import compact


class KeptWork(NamedTuple):
    order: int
    card_id: int
    is_claimed: bool  # whether the claim that it was kept under still stands
    work: Work


def select_work(board: Board, clauses: str, *parameters: object) -> list[KeptWork]:
    """The rows, as `w`, that the clauses pick. They follow a WHERE."""
    rows = board.db.rows(f"SELECT w.* FROM card_work w WHERE {clauses}", *parameters)
    return [
        KeptWork(row["id"], row["card_id"], bool(row["is_claimed"]), json.loads(row["work"])) for row in rows
    ]


def work_of(board: Board, card_id: int) -> list[KeptWork]:
    """Newest first."""
    return select_work(board, "w.card_id = ? ORDER BY w.id DESC", card_id)


def latest_work(board: Board, card_id: int) -> Work | None:
    return next((kept.work for kept in work_of(board, card_id)), None)


def of_other_cards(board: Board, card_id: int, clauses: str, *parameters: object) -> list[KeptWork]:
    others = "w.card_id + 0 BETWEEN ? AND ? AND w.card_id <> ?"
    return select_work(board, f"{others} AND {clauses}", board.first_id, board.last_id, card_id, *parameters)


def unfinished_in_clone(board: Board, card_id: int, clone: str) -> list[KeptWork]:
    """The work that other cards, which are not done, have left in a clone."""
    found = of_other_cards(
        board,
        card_id,
        "w.is_open = 0 AND w.clone = ? AND (SELECT state FROM cards WHERE id = w.card_id) <> 'done'",
        clone,
    )
    return sorted(found)


def save_work(board: Board, card_id: int, work: Work) -> None:
    board.db.execute("DELETE FROM card_work WHERE card_id = ? AND worktree = ?", card_id, work["worktree"])
    board.db.insert(
        "card_work",
        card_id=card_id,
        clone=WorktreeId.parse(work["worktree"]).clone,
        worktree=work["worktree"],
        branch=work["branch"],
        is_open=int(not work["tip"]),
        is_claimed=1,
        work=compact(work),
    )


def close_open_work(board: Board, card_id: int, work: Work) -> None:
    """For work that stopped with no look at its code. The row keeps its place among the card's."""
    where = {"card_id": card_id, "worktree": work["worktree"], "is_open": 1}
    board.db.update("card_work", where, is_open=0, branch=work["branch"], work=compact(work))


def note_claim_ended(board: Board, card_id: int) -> None:
    board.db.update("card_work", {"card_id": card_id}, is_claimed=0)

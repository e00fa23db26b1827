"""Where a done card's code is. A card has a row from its completion until it leaves done.

uncommitted ─▶ unlanded ◀─▶ queued ─▶ landed ◀─▶ reverted
                  ▲                     │
                  └─────────────────────┘ the target was moved back

The board never sees code, so the workspace reports each move (landing_steps.py), also those that a person made.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.claims.claim import claim_on
from board_mcp.board.claims.work import latest_work
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.gate.records import CheckResult, Completion
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row

LandingState = Literal["uncommitted", "unlanded", "queued", "landed", "reverted"]
# A condition on `landings l`, and that of the index landings_pending.
PENDING = "l.board_id = ? AND l.state <> 'landed'"
# Work that a person took off the target lands again only when a person asks for that.
NEVER_LANDED = "l.landed_at IS NULL"
TAKEN_OFF = "TAKEN_OFF_TARGET"
TARGET_RED = "TARGET_RED"
CHANGED_SINCE_COMPLETION = "CHANGED_SINCE_COMPLETION"
NOT_CHECKED = "NOT_CHECKED"


class Landing(TypedDict, total=False):
    state: LandingState
    target: str
    commit: str | None  # on the target
    cause: str | None
    problem: str | None
    checks: list[CheckResult] | None


def begin_landing(board: Board, card: Card, completion: Completion) -> None:
    """For a card that has just become done."""
    if completion.ground == "import":  # its code came from elsewhere
        return
    if completion.ground == "override":
        _keep_unchecked_work_in_sight(board, card)
        return
    record = completion.record
    work = latest_work(board, card.id)
    own = own_branch(board, card, record.get("branch", ""), work["worktree"] if work else "")
    has_code = record.get("changedFileCount") or (own and not record.get("noCodeChange"))
    if not has_code:
        return
    head = record.get("commit")
    state = "unlanded" if head else "uncommitted"
    board.db.insert(
        "landings",
        card_id=card.id,
        board_id=board.id,
        state="landed" if completion.ground == "merge" else state,
        holds=int(own is not None),
        target=own.base if own else "",
        head=head or None,
        landed_as=record.get("mergeCommit") or None,
        landed_at=board.now if completion.ground == "merge" else None,
        at=board.now,
    )


def _keep_unchecked_work_in_sight(board: Board, card: Card) -> None:
    """A change that was up for review on a branch of its own. Only checked code lands, so this waits for a person."""
    claim = claim_on(board, card)
    has_diff = board.db.value("SELECT 1 FROM review_files WHERE card_id = ? LIMIT 1", card.id)
    has_pull_request = board.db.value("SELECT 1 FROM pull_requests WHERE card_id = ? LIMIT 1", card.id)
    if claim is None or not has_diff or has_pull_request:
        return
    branch = claim.branch or ""
    own = own_branch(board, card, branch, claim.worktree)
    if own is None:
        return
    problem = (
        f"It was closed without the checks, so its work on the branch {branch} cannot land. Send it back for an"
        f" agent to complete; or merge or drop that work yourself, and say so with `land {card.key} --already HOW`."
    )
    board.db.insert(
        "landings",
        card_id=card.id,
        board_id=board.id,
        state="uncommitted",
        holds=1,
        target=own.base,
        cause=NOT_CHECKED,
        problem=problem,
        at=board.now,
    )


def end_landing(board: Board, card: Card) -> None:
    board.db.execute("DELETE FROM landings WHERE card_id = ?", card.id)


class OwnBranch(NamedTuple):
    name: str
    base: str  # the branch that it was made from


def own_branch(board: Board, card: Card, branch: str, worktree: str) -> OwnBranch | None:
    """The branch that was made for the card, if it is this one, or the worktree was made for it."""
    query = "SELECT name, base FROM card_branches WHERE card_id = ? AND name <> base ORDER BY at DESC"
    made = [OwnBranch(name, base) for name, base in board.db.rows(query, card.id)]
    folder = WorktreeId.parse(worktree).name
    by_folder = (each for each in made if each.name.replace("/", "-") == folder)
    return next((each for each in made if each.name == branch), None) or next(by_folder, None)


def landing_view(row: Row, *, whole: bool) -> Landing:
    if not whole:
        return {"state": row["state"], "cause": row["cause"]}
    return {
        "state": row["state"],
        "target": row["target"],
        "commit": row["landed_as"] if row["state"] in ("landed", "reverted") else None,
        "cause": row["cause"],
        "problem": row["problem"],
        "checks": json.loads(row["run"])["steps"] if row["run"] and row["state"] == "landed" else None,
    }


def landings_of(board: Board, ids: Collection[int], *, whole: bool) -> dict[int, Landing]:
    rows = board.db.rows_among("SELECT * FROM landings WHERE card_id IN ({among})", ids)
    return {row["card_id"]: landing_view(row, whole=whole) for row in rows}


def awaited_below(board: Board) -> dict[int, list[int]]:
    """The done cards that must land before others may start, under each one's own id and its ancestors'."""
    rows = board.db.rows(
        "WITH RECURSIVE line(card_id, member_id, parent_id) AS ("
        "SELECT c.id, c.id, c.parent_id FROM landings l CROSS JOIN cards c"
        f" WHERE {PENDING} AND l.holds = 1 AND c.id = l.card_id AND c.state = 'done'"
        " UNION ALL SELECT line.card_id, p.id, p.parent_id FROM line CROSS JOIN cards p"
        " WHERE p.id = line.parent_id AND p.state <> 'deleted'"
        ") SELECT member_id, card_id FROM line ORDER BY card_id",
        board.id,
    )
    awaited: dict[int, list[int]] = {}
    for member_id, card_id in rows:
        awaited.setdefault(member_id, []).append(card_id)
    return awaited

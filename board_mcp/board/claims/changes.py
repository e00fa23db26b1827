"""Every write to a claim and its baseline."""

from __future__ import annotations

from board_mcp.board.cards.card import Card
from board_mcp.board.claims.claim import (
    STATES_WITH_A_CLAIM,
    Claim,
    Site,
    claim_on,
    claims_of,
    finished_row,
    select_claims,
)
from board_mcp.board.claims.stints import (
    close_open_stints,
    continue_stints,
    has_begun,
    keep_work,
    leave_stint_open,
    pass_stints_on,
)
from board_mcp.board.code.content import Code, Work
from board_mcp.board.transaction import Board
from board_mcp.store.database import Database
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact


def begin_claim(board: Board, card: Card, site: Site, baseline: Code | None, former: Claim | None) -> None:
    uid = random_id()
    values = {
        **site,
        "uid": uid,
        "user_id": board.user_id,
        "agent": board.agent,
        "session": board.caller.session,
        "client": board.caller.client,
        "claimed_at": board.now,
        "seen_at": board.now,
        "ticket": None,
        "read_to": 0,
    }
    if former and (former.machine, former.worktree) == (site["machine"], site["worktree"]):
        # The work done so far is still in this worktree, so the first baseline stays.
        board.db.update("claims", {"card_id": card.id}, **values)
        note_code(board, card, former, baseline)
        pass_stints_on(board, former, uid)
        return
    end_claim(board, card.id)
    board.db.insert("claims", card_id=card.id, board_id=board.id, **values)
    if baseline:
        for other in select_claims(board, "AND h.worktree = ? AND h.card_id <> ?", site["worktree"], card.id):
            if other.is_asking or other.card_state == "review":
                leave_stint_open(board, other)
        close_open_stints(board, site["worktree"], baseline)
        set_baseline(board, card, baseline)


def note_code(board: Board, card: Card, claim: Claim, code: Code | None) -> None:
    """The code as a claim that goes on has found it. One that was made away from its worktree begins with it."""
    if code:
        close_open_stints(board, claim.worktree, code)
        if not has_begun(board, claim):
            set_baseline(board, card, code)


def resume_claim(board: Board, claim: Claim) -> None:
    """Hand a claim to its owner's current process, with its baseline and receipt."""
    if not claim.is_live:
        board.record(claim.card_id, "resumed")
    board.db.update("claims", {"card_id": claim.card_id}, session=board.caller.session, seen_at=board.now)


def keep_alive(board: Board, card_id: int) -> None:
    """The holder's activity on a card restarts its idle time."""
    board.db.update("claims", {"card_id": card_id, "user_id": board.user_id}, seen_at=board.now)


def move_claim(board: Board, claim: Claim, site: Site) -> None:
    board.db.update("claims", {"card_id": claim.card_id}, **site)


def set_ticket(board: Board, claim: Claim, ticket: str | None) -> None:
    board.db.update("claims", {"card_id": claim.card_id}, ticket=ticket)


def set_read_to(board: Board, claim: Claim, event_id: int) -> None:
    board.db.update("claims", {"card_id": claim.card_id}, read_to=event_id)


def set_baseline(board: Board, card: Card, baseline: Code) -> None:
    board.db.execute(
        "INSERT INTO baselines (card_id, code) VALUES (?, ?) ON CONFLICT (card_id) DO UPDATE SET code = excluded.code",
        *(card.id, compact(baseline)),
    )


def end_claim(board: Board, card_id: int) -> None:
    for claim in claims_of(board, [card_id]).values():
        leave_stint_open(board, claim)
    board.db.execute("DELETE FROM claims WHERE card_id = ?", card_id)


def end_claim_with(board: Board, card: Card, claim: Claim, work: Work) -> None:
    """As `end_claim`, where the workspace has looked at the code."""
    keep_work(board, card, claim, work)
    board.db.execute("DELETE FROM claims WHERE card_id = ?", card.id)


def keep_finished_claim(board: Board, card: Card) -> None:
    """As a card becomes done, so that it can be sent back to its author."""
    board.db.execute("DELETE FROM finished_claims WHERE card_id = ?", card.id)
    if row := board.db.row("SELECT * FROM claims WHERE card_id = ?", card.id):
        claim = {**dict(zip(row.keys(), row)), "ticket": None}
        board.db.insert("finished_claims", card_id=card.id, claim=compact(claim))


def restore_claim(board: Board, card: Card) -> Claim | None:
    """The claim under which a done card was completed stands again. It has stalled if its process has ended."""
    if finished := finished_row(board, card):
        board.db.insert("claims", **{**finished, "uid": random_id(), "seen_at": board.now})
    claim = claim_on(board, card)
    if claim:
        continue_stints(board, claim)
    return claim


def end_outdated_claims(board: Board) -> None:
    """After cards were moved from outside."""
    for claim in select_claims(board, ""):
        if claim.card_state not in STATES_WITH_A_CLAIM:
            end_claim(board, claim.card_id)


def stall_claims_of(db: Database, user_id: int, org_id: int) -> None:
    """For a member who can no longer finish them."""
    db.execute(
        "UPDATE claims SET session = NULL, seen_at = 0"
        " WHERE user_id = ? AND board_id IN (SELECT id FROM boards WHERE org_id = ?)",
        *(user_id, org_id),
    )

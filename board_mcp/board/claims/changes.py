"""Every write to a claim."""

from __future__ import annotations

from board_mcp.board.cards.card import Card
from board_mcp.board.claims.claim import (
    STATES_WITH_A_CLAIM,
    Claim,
    Site,
    claim_on,
    finished_row,
    select_claims,
)
from board_mcp.board.claims.work import note_claim_ended
from board_mcp.board.transaction import Board
from board_mcp.store.database import Database
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact


def begin_claim(board: Board, card: Card, site: Site, former: Claim | None) -> None:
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
        # The claim goes on, so that what was edited meanwhile stays the card's.
        board.db.update("claims", {"card_id": card.id}, **values)
        return
    end_claim(board, card.id)
    board.db.insert("claims", card_id=card.id, board_id=board.id, **values)


def resume_claim(board: Board, claim: Claim) -> None:
    """Hand a claim to its owner's current process, with its receipt."""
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


def end_claim(board: Board, card_id: int) -> None:
    if board.db.execute("DELETE FROM claims WHERE card_id = ?", card_id):
        note_claim_ended(board, card_id)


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
    return claim_on(board, card)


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

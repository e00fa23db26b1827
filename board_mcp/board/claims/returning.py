"""Coming back to a card: which one the caller already has, and in which worktree its work lies."""

from __future__ import annotations

from board_mcp.board.cards.card import Card, load_card
from board_mcp.board.claims.claim import Claim, Site, claim_on, select_claims
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.transaction import Board


def is_within_reach(claim: Claim, site: Site) -> bool:
    """A caller in a clone's main checkout can go to any of its worktrees."""
    reached_from = claim.worktree, str(WorktreeId.parse(claim.worktree).main)
    return claim.machine == site["machine"] and site["worktree"] in reached_from


def site_of_work(board: Board, card: Card, site: Site) -> Site:
    """Where a claim from `site` goes on, so that the work under the claim before it is not left behind."""
    claim = claim_on(board, card)
    if claim and claim.worktree != site["worktree"] and is_within_reach(claim, site):
        return {"machine": claim.machine, "worktree": claim.worktree, "branch": claim.branch or ""}
    return site


def _own_claims(board: Board, site: Site) -> list[Claim]:
    claims = select_claims(
        board,
        "AND h.user_id = ? AND h.machine = ? AND h.agent = ? AND (SELECT blocked FROM cards"
        " WHERE id = h.card_id AND state = 'doing') = 0 ORDER BY h.claimed_at, h.card_id",
        *(board.user_id, site["machine"], board.agent),
    )
    return sorted(claims, key=lambda claim: claim.worktree != site["worktree"])


def card_to_resume(board: Board, site: Site) -> Card | None:
    """One that was sent back or answered comes first, and then one whose process has ended."""
    claims = [claim for claim in _own_claims(board, site) if is_within_reach(claim, site)]
    recalled = [claim for claim in claims if claim.is_callers_own and claim.is_recalled]
    waiting = recalled or [claim for claim in claims if claim.is_stalled]
    return load_card(board, waiting[0].card_id) if waiting else None


def claim_in_hand(board: Board, site: Site, *, in_any_worktree: bool) -> Claim | None:
    """What this process already works on under this label, and would forget over a second card."""
    for claim in _own_claims(board, site):
        is_here = is_within_reach(claim, site) if in_any_worktree else claim.worktree == site["worktree"]
        if is_here and claim.in_this_process and not (claim.is_asking or claim.is_recalled):
            return claim
    return None

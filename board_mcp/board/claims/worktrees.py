"""Which card each worktree's branch was made for, and how that card stands."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards.card import load_cards
from board_mcp.board.claims.claim import claims_of
from board_mcp.board.code.landings import landings_of
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Limit, step


class CardOnBranch(TypedDict):
    card: str
    title: str
    branch: str
    state: str  # its landing's, for a done card with code


@step(effect=Effect.READ)
def cards_on_branches(
    board: Board, branches: Annotated[list[Annotated[str, Limit(1000)]], Limit(5000)]
) -> list[CardOnBranch]:
    """Of several cards on one branch, the last."""
    query = "SELECT name, card_id FROM card_branches WHERE card_id BETWEEN ? AND ? ORDER BY at"
    wanted = set(branches)
    owners = {
        row[0]: row[1] for row in board.db.rows(query, board.first_id, board.last_id) if row[0] in wanted
    }
    ids = sorted(set(owners.values()))
    cards = {card.id: card for card in load_cards(board, ids)}
    claims, landings = claims_of(board, ids), landings_of(board, ids, whole=False)

    def state_of(card_id: int) -> str:
        card, claim = cards[card_id], claims.get(card_id)
        if card.state == "done" and card_id in landings:
            return landings[card_id]["state"]
        if card.blocked:
            return "blocked"
        if claim and claim.is_asking:
            return "asking"
        return "stalled" if claim and claim.is_stalled else card.state

    return [
        {"card": cards[owner].key, "title": cards[owner].title, "branch": branch, "state": state_of(owner)}
        for branch, owner in sorted(owners.items(), key=lambda pair: pair[1])
    ]

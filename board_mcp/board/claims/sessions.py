"""The sessions that a board knows of, from its claims alone."""

from __future__ import annotations

from board_mcp.board.claims import claim as holds
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Effect, Json, PageSize, step
from board_mcp.toolkit.system import clock

STALL_AFTER = 5 * clock.MINUTE  # without a heartbeat, after which a session is stale


@step(effect=Effect.READ)
def claim_sessions(board: Board, limit: PageSize = 50) -> list[Json]:
    """One row for each claim, the latest used first."""
    claims = board.db.rows(
        "SELECT h.*, c.state, c.blocked, b.expires_at FROM claims h JOIN cards c ON c.id = h.card_id"
        " LEFT JOIN heartbeats b ON b.user_id = h.user_id AND b.session = h.session"
        " WHERE h.board_id = ? ORDER BY h.seen_at DESC, h.card_id LIMIT ?",
        *(board.id, limit),
    )
    return [
        {
            "id": claim["session"],
            "client": claim["client"],
            "user": board.author(claim),
            "state": _state(board, claim),
            "card": board.key(claim["card_id"]),
            "heartbeatAt": clock.timestamp(max(claim["seen_at"], (claim["expires_at"] or 0) - STALL_AFTER)),
        }
        for claim in claims
    ]


def _state(board: Board, claim: Row) -> str:
    signs = {
        "stale": not holds.is_live(board, claim),
        "blocked": claim["blocked"],
        "idle": claim["state"] != "doing",
        "validating": claim["ticket"],
    }
    return next((state for state, applies in signs.items() if applies), "working")

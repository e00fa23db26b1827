"""Comments about what has happened already, such as a landing. Each is kept until Plane has it, and is posted once."""

from __future__ import annotations

from board_mcp.board.transaction import Board
from board_mcp.connectors.plane import writes
from board_mcp.connectors.plane.board.visit import Visit
from board_mcp.toolkit.errors import Refusal

_SETTING = "outbox"
_NEVER_POSSIBLE = ("CARD_NOT_FOUND", "PLANE_NOT_FOUND", "PLANE_REJECTED", "PLANE_DROPPED")


def put(board: Board, number: int, text: str, external_id: str) -> None:
    board.set_setting(_SETTING, {**(board.setting(_SETTING) or {}), external_id: [number, text]})


def send(visit: Visit) -> None:
    """It fails no call: what is left goes with the next."""
    with visit.mirror.board() as board:
        waiting: dict[str, tuple[int, str]] = board.setting(_SETTING) or {}
    for external_id, (number, text) in waiting.items():
        try:
            writes.comment(visit.task(number), text, external_id)
        except Refusal as refusal:
            if refusal.code not in _NEVER_POSSIBLE:
                return
        with visit.mirror.board() as board:
            left = board.setting(_SETTING)
            del left[external_id]
            board.set_setting(_SETTING, left)

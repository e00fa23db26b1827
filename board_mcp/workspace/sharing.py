"""Code goes to a team server only if an owner has turned that on for the board."""

from __future__ import annotations

from board_mcp.board.gate.records import Finding
from board_mcp.board.inbox.files import shares_code
from board_mcp.board.inbox.holds import without_code
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.errors import Refusal


def may_have_code(tracker: Tracker) -> bool:
    try:
        return not tracker.is_shared or tracker.run(shares_code)
    except Refusal as refusal:
        if refusal.code != "BOARD_NOT_FOUND":  # an import is about to make it
            raise
        return False


def shareable(tracker: Tracker, findings: list[Finding]) -> list[Finding]:
    bare = list(map(without_code, findings))
    return findings if bare == findings or may_have_code(tracker) else bare

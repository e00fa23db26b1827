"""A card's area, platform and repository: free words, each of which keeps its first spelling."""

from __future__ import annotations

from board_mcp.board.names import choose
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.text import fold

FACETS = ("area", "platform", "repository")


def values_in_use(board: Board, facet: str) -> list[str]:
    """Hops from value to value in the index, so the number of cards does not matter."""
    least = f"SELECT MIN({facet}) FROM cards WHERE board_id = ? AND {facet} >"
    return board.db.column(
        f"WITH RECURSIVE hop(name) AS (SELECT ({least} '') UNION ALL SELECT ({least} hop.name) FROM hop"
        " WHERE hop.name IS NOT NULL) SELECT name FROM hop WHERE name IS NOT NULL",
        *(board.id, board.id),
    )


def _is_used(board: Board, facet: str, text: str) -> bool:
    return bool(
        board.db.value(f"SELECT 1 FROM cards WHERE board_id = ? AND {facet} = ? LIMIT 1", board.id, text)
    )


def spelling(board: Board, facet: str, text: str) -> str | None:
    """What to store for this text."""
    text = text.strip()
    if fold(text) in ("", "none"):
        return None
    known = [] if _is_used(board, facet, text) else values_in_use(board, facet)
    return next((value for value in known if fold(value) == fold(text)), text)


def find_value(board: Board, facet: str, wanted: str) -> str | None:
    """None for `none`."""
    value = spelling(board, facet, wanted)
    if value is None or _is_used(board, facet, value):
        return value
    return choose(facet, facet, wanted, values_in_use(board, facet), lambda name: [name])

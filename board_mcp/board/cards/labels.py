"""Labels come into being when first used, and keep their first spelling."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from board_mcp.board.names import ID_MARK, choose
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.text import fold


def _label_id(board: Board, name: str) -> int | None:
    label_id: int | None = board.db.value(
        "SELECT id FROM labels WHERE board_id = ? AND folded = ?", board.id, fold(name)
    )
    return label_id


def find_label(board: Board, wanted: str, field: str = "label") -> int:
    found = _label_id(board, wanted)
    if found and not wanted.startswith(ID_MARK):
        return found
    known = board.db.rows("SELECT name, id FROM labels WHERE board_id = ? ORDER BY folded", board.id)
    return int(
        choose("label", field, wanted, known, lambda row: [row["name"]], lambda row: [row["id"]])["id"]
    )


def ensure_label(board: Board, name: str) -> int:
    return _label_id(board, name) or board.db.insert(
        "labels", board_id=board.id, name=name.strip(), folded=fold(name)
    )


def set_labels(board: Board, card_id: int, names: Iterable[str]) -> None:
    label_ids = dict.fromkeys(ensure_label(board, name) for name in names)
    board.db.execute("DELETE FROM card_labels WHERE card_id = ?", card_id)
    board.db.insert_many(
        "card_labels",
        ("card_id", "label_id", "position"),
        [(card_id, label_id, position) for position, label_id in enumerate(label_ids)],
    )


def labels_of(board: Board, ids: Collection[int]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    query = (
        "SELECT cl.card_id, l.name FROM card_labels cl JOIN labels l ON l.id = cl.label_id"
        " WHERE cl.card_id IN ({among}) ORDER BY cl.card_id, cl.position"
    )
    for card_id, name in board.db.rows_among(query, ids):
        found.setdefault(card_id, []).append(name)
    return found

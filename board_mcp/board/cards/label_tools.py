"""Looking after a board's labels, and seeing which areas, platforms and repositories it uses."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict, cast

from board_mcp.board.cards.labels import ensure_label, find_label
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.paging import Paged, page_of, read_cursor
from board_mcp.board.search.views import follow_rename
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, OPEN
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Limit, PageSize, tool
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import fold

LabelName = Annotated[str, Limit(100)]
_PLURALS = {"area": "areas", "platform": "platforms", "repository": "repositories"}
_WITH_COUNTS = f"""
SELECT l.name, COALESCE(SUM(CASE WHEN t.closed = {OPEN} THEN t.count END), 0), COALESCE(SUM(t.count), 0)
FROM labels l LEFT JOIN tallies t ON t.board_id = l.board_id AND t.kind = 'label' AND t.owner_id = l.id
    AND t.closed <> {DELETED}
WHERE l.board_id = ? GROUP BY l.folded, l.name ORDER BY 3 DESC, l.folded LIMIT ? OFFSET ?
"""


class NameInUse(TypedDict):
    name: str
    open: int
    total: int


class LabelList(Paged):
    labels: list[NameInUse]


class ManagedLabel(TypedDict, total=False):
    action: str
    label: str
    to: str
    cards: int
    total: int  # this and the next two for `list`
    labels: list[NameInUse]
    nextCursor: str | None


class Facets(TypedDict):
    areas: list[NameInUse]
    platforms: list[NameInUse]
    repositories: list[NameInUse]
    more: str | None


@tool(toolset="planning", effect=Effect.READ, keep=("labels",), on_plane="plane_get_project")
def list_labels(board: Board, limit: Annotated[PageSize, RARE] = 100, cursor: Cursor = "") -> LabelList:
    """Labels, the most used first."""
    skip = max([0, *read_cursor(cursor, "labels", [int])])
    found = board.db.rows(_WITH_COUNTS, board.id, limit + 1, skip)
    listed: list[NameInUse] = [
        {"name": name, "open": int(open_cards), "total": int(total)} for name, open_cards, total in found
    ]
    rows, next_cursor = page_of(listed, limit, "labels", lambda at: [skip + at + 1])
    total = board.db.value("SELECT COUNT(*) FROM labels WHERE board_id = ?", board.id)
    return {"total": total, "labels": rows, "nextCursor": next_cursor}


@tool(toolset="planning", effect=Effect.GUARDED, keep=("labels",))
def manage_labels(
    board: Board,
    action: Literal["list", "create", "rename", "merge", "delete"],
    label: LabelName = "",
    to: Annotated[LabelName, "The new name, or the label to merge into"] = "",
) -> ManagedLabel:
    """List, create, rename, merge or delete labels."""
    if action == "list":
        return cast(ManagedLabel, list_labels(board))
    if not label.strip():
        raise invalid("label", f"is required to {action} one")
    if bool(to.strip()) != (action in ("rename", "merge")):
        raise invalid("to", "goes with rename and merge, and with nothing else")
    if action == "create":
        _refuse_if_taken(board, label, 0)
    label_id = ensure_label(board, label) if action == "create" else find_label(board, label)
    name = _name_of(board, label_id)
    heir = to.strip()
    cards = board.db.column("SELECT card_id FROM card_labels WHERE label_id = ? ORDER BY card_id", label_id)
    if action == "rename":
        _refuse_if_taken(board, heir, label_id)
        board.db.update("labels", {"id": label_id}, name=heir, folded=fold(heir))
    if action == "merge":
        heir = _hand_over(board, label_id, find_label(board, to, "to"))
    if action in ("merge", "delete"):
        on_cards = "id IN (SELECT card_id FROM card_labels WHERE label_id = ?)"
        board.db.execute(f"UPDATE cards SET revision = revision + 1 WHERE {on_cards}", label_id)
        board.db.execute("DELETE FROM card_labels WHERE label_id = ?", label_id)
        board.db.execute(
            "DELETE FROM tallies WHERE board_id = ? AND kind = 'label' AND owner_id = ?", board.id, label_id
        )
        board.db.execute("DELETE FROM labels WHERE id = ?", label_id)
    if heir:
        follow_rename(board, "label", name, heir)
    # The log keeps which cards had it.
    former_cards = list(map(board.key, cards)) if action in ("merge", "delete") else None
    board.record(None, f"label_{action}d", name, to=heir or None, cards=former_cards)
    return {"action": action, "label": name, "to": heir, "cards": len(cards)}


def _name_of(board: Board, label_id: int) -> str:
    return str(board.db.value("SELECT name FROM labels WHERE id = ?", label_id))


def _refuse_if_taken(board: Board, name: str, own_id: int) -> None:
    query = "SELECT name FROM labels WHERE board_id = ? AND folded = ? AND id <> ?"
    refuse_if_taken("label", name, board.db.column(query, board.id, fold(name), own_id))


def _hand_over(board: Board, label_id: int, heir_id: int) -> str:
    if heir_id == label_id:
        raise invalid("to", "must be another label")
    board.db.execute(
        "INSERT INTO card_labels (card_id, label_id, position) SELECT l.card_id, heir.id, l.position"
        " FROM card_labels l CROSS JOIN labels heir WHERE l.label_id = ? AND heir.id = ? ON CONFLICT DO NOTHING",
        *(label_id, heir_id),
    )
    return _name_of(board, heir_id)


@tool(toolset="planning", effect=Effect.READ, keep=tuple(_PLURALS.values()))
def get_platforms(board: Board, limit: Annotated[PageSize, "Of each kind", RARE] = 40) -> Facets:
    """The areas, platforms and repositories in use, the most used first."""
    areas, platforms, repositories = (_in_use(board, facet, limit + 1) for facet in _PLURALS)
    is_partial = max(len(areas), len(platforms), len(repositories)) > limit
    return {
        "areas": areas[:limit],
        "platforms": platforms[:limit],
        "repositories": repositories[:limit],
        "more": "There are more: raise `limit`, or page through them with get_breakdown."
        if is_partial
        else None,
    }


def _in_use(board: Board, facet: str, limit: int) -> list[NameInUse]:
    rows = board.db.rows(
        f"SELECT {facet}, SUM(1 - closed), COUNT(*) FROM cards WHERE board_id = ? AND {facet} IS NOT NULL"
        f" AND closed <> {DELETED} GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT ?",
        *(board.id, limit),
    )
    return [{"name": row[0], "open": int(row[1]), "total": row[2]} for row in rows]

"""Cards and points for each value of a field. A whole board's come from the table tallies, or from an index."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

from board_mcp.board.cards.facets import FACETS
from board_mcp.board.links.relations import plain
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, OPEN

_IS_OPEN, _IS_DONE = f"c.closed = {OPEN}", "c.state = 'done'"
_IS_IN_PROGRESS = "(c.state = 'doing' OR c.state = 'review')"
_LABELS = "LEFT JOIN card_labels cl ON cl.card_id = c.id LEFT JOIN labels l ON l.id = cl.label_id"
_TALLIES = f"c.board_id = ? AND c.kind = ? AND c.closed <> {DELETED} AND c.count > 0"


class SumsView(TypedDict, total=False):
    name: str
    total: int
    open: int
    inProgress: int
    done: int
    openPoints: float
    donePoints: float


class Sums(NamedTuple):
    total: int = 0
    open: int = 0
    in_progress: int = 0
    done: int = 0
    open_with_points: int = 0
    done_with_points: int = 0
    open_points: float = 0
    done_points: float = 0

    def view(self) -> SumsView:
        view: SumsView = {
            "total": self.total,
            "open": self.open,
            "inProgress": self.in_progress,
            "done": self.done,
        }
        if self.open_with_points:
            view["openPoints"] = plain(self.open_points)
        if self.done_with_points:
            view["donePoints"] = plain(self.done_points)
        return view


def _columns(cards: str, with_points: str, points: str) -> str:
    """Those of `Sums`, from what one row adds to each."""
    parts = [
        *((cards, condition) for condition in (_IS_OPEN, _IS_IN_PROGRESS, _IS_DONE)),
        *((amount, condition) for amount in (with_points, points) for condition in (_IS_OPEN, _IS_DONE)),
    ]
    sums = (f"COALESCE(SUM(CASE WHEN {condition} THEN {amount} END), 0)" for amount, condition in parts)
    return f"COALESCE(SUM({cards}), 0), {', '.join(sums)}"


_OF_CARDS = _columns("1", "CASE WHEN c.points IS NOT NULL THEN 1 END", "c.points")
_OF_TALLIES = _columns("c.count", "c.estimated", "c.nanopoints / 1000000000")


def sums_by(board: Board, selection: Selection, field: str) -> dict[Any, Sums]:
    """By the name of a label or the id of an assignee. Cards that have no value are under None."""
    if not selection.is_everything:
        value = {"label": "l.name", "assignee": "c.assignee_id"}.get(field, f"c.{field}")
        source = f"cards c {_LABELS if field == 'label' else ''} WHERE {selection.sql()}"
        return _grouped(board, value, _OF_CARDS, source, *selection.parameters)
    if field == "label":
        return _by_label(board)
    if field in FACETS:
        return _by_facet(board, field)
    return _tallied(board, "c.type" if field == "type" else "NULLIF(c.owner_id, 0)")


def _grouped(board: Board, value: str, columns: str, source: str, *parameters: object) -> dict[Any, Sums]:
    rows = board.db.rows(f"SELECT {value}, {columns} FROM {source} GROUP BY 1", *parameters)
    return {value: Sums(*numbers) for value, *numbers in rows}


def _tallied(board: Board, value: str) -> dict[Any, Sums]:
    """Each card is once among the tallies of assignees."""
    return _grouped(board, value, _OF_TALLIES, f"tallies c WHERE {_TALLIES}", board.id, "assignee")


def _by_label(board: Board) -> dict[Any, Sums]:
    source = f"tallies c JOIN labels l ON l.id = c.owner_id WHERE {_TALLIES}"
    groups = _grouped(board, "l.name", _OF_TALLIES, source, board.id, "label")
    (unlabelled,) = board.db.rows(
        f"SELECT {_OF_CARDS} FROM cards c WHERE c.id BETWEEN ? AND ? AND c.closed <> {DELETED}"
        " AND NOT EXISTS (SELECT 1 FROM card_labels WHERE card_id = c.id)",
        *(board.first_id, board.last_id),
    )
    return _with_none(groups, Sums(*unlabelled))


def _by_facet(board: Board, facet: str) -> dict[Any, Sums]:
    source = f"cards c WHERE c.board_id = ? AND c.{facet} IS NOT NULL AND c.closed <> {DELETED}"
    groups = _grouped(board, f"c.{facet}", _OF_CARDS, source, board.id)
    whole = _tallied(board, "c.board_id").get(board.id, Sums())
    return _with_none(groups, Sums(*(of_all - sum(parts) for of_all, *parts in zip(whole, *groups.values()))))


def _with_none(groups: dict[Any, Sums], rest: Sums) -> dict[Any, Sums]:
    return {None: rest, **groups} if rest.total else groups

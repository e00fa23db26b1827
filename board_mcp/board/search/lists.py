"""Lists of cards: searched, filtered, or column by column."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from board_mcp.board.cards.card import Card, load_cards, select_cards
from board_mcp.board.cards.rows import LEAN, Fields, chosen_fields, describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.columns.limits import wip_limits
from board_mcp.board.columns.roles import find_column
from board_mcp.board.paging import page_of, read_cursor
from board_mcp.board.search.filters import ORDERS, Filters, OrderName, Selection
from board_mcp.board.search.text import MOST_TERMS, TextSearch, terms_in
from board_mcp.board.search.views import find_view
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CLOSED, CLOSEDNESS, DELETED, OPEN
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, tool

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CardList(TypedDict):
    total: int
    cards: list[CardView]
    nextCursor: str | None


@tool(
    toolset="core",
    effect=Effect.READ,
    keep=("cards",),
    sought_as="list filter find backlog",
    on_plane="plane_list_issues",
)
def search_cards(
    board: Board,
    q: Annotated[str, Limit(1000)] = "",
    order_by: Annotated[OrderName, "Without q, relevance is priority", RARE] = "relevance",
    fields: Annotated[Fields, "Instead of the lean row; any that get_card shows", RARE] = (),
    limit: PageSize = 20,
    cursor: Cursor = "",
    **filters: Unpack[Filters],
) -> CardList:
    """List or search cards. q: words in titles, descriptions and comments. find_tools shows more filters.

    Every word must occur. Case, accents, word endings and one typo are forgiven.
    """
    names = chosen_fields(fields, LEAN)
    selection = Selection(board, filters)
    text = _text_search(board, q, selection)
    if text and order_by == "relevance":
        (skip,) = read_cursor(cursor, "relevance", [int]) or [0]
        cards = load_cards(board, text.best(max(skip, 0) + limit + 1)[skip:])
        return _listed(board, text.total, cards, names, limit, "relevance", lambda at: [skip + at + 1])
    if text:
        selection.narrow(*text.condition(), indexed=True)
    kind = "priority" if order_by == "relevance" else order_by
    total = text.total if text else selection.total()
    order = ORDERS[kind]
    if order.keys == "c.id":
        selection.narrow("c.id BETWEEN ? AND ?", board.first_id, board.last_id, indexed=True)
    if kind == "priority" and "priority" in filters:
        # Always so, and lets the index jump to that priority.
        selection.narrow(f"c.closed IN ({OPEN}, {CLOSED}, {DELETED})")
    if after := read_cursor(cursor, kind, order.types):
        selection.narrow(
            f"({order.keys}) {'<' if order.descending else '>'} ({', '.join('?' * len(after))})", *after
        )
    has_index = kind in ("priority", "updated", "due")
    clauses = f"WHERE {selection.sql(total if has_index else 0)} ORDER BY {order.sql()} LIMIT ?"
    cards = select_cards(board, clauses, *selection.parameters, min(total, limit + 1))
    return _listed(board, total, cards, names, limit, kind, lambda at: order.place_of(cards[at]))


def _text_search(board: Board, q: str, selection: Selection) -> TextSearch | None:
    if selection.is_of_deleted:  # they are not in the index
        for word in q.split()[:MOST_TERMS]:
            _narrow_to_deleted(board, selection, word)
        return None
    if terms := terms_in(board, q):
        return TextSearch(board, terms, selection)
    if q.strip():
        _narrow_to_signs(selection, q.strip())
    return None


def select(board: Board, filters: Json) -> Selection:
    """The cards that search_cards would find with these arguments."""
    selection = Selection(board, filters)
    if text := _text_search(board, filters.get("q", ""), selection):
        selection.narrow(*text.condition(), indexed=True)
    return selection


def _narrow_to_deleted(board: Board, selection: Selection, word: str) -> None:
    if key := re.fullmatch(rf"{board.prefix}-([0-9]{{1,9}})", word, re.IGNORECASE):
        selection.narrow("c.id = ?", board.first_id + int(key[1]))
    else:
        _narrow_to_signs(selection, word)


def _narrow_to_signs(selection: Selection, signs: str) -> None:
    """A query without words, such as an emoji or a lone quote, is looked for as it is."""
    pattern = "%" + re.sub(r"([%_!])", r"!\1", signs.replace("\0", "\ufffd")) + "%"
    like = "LIKE LOWER(CAST(? AS TEXT)) ESCAPE '!'"
    in_description = f"SELECT 1 FROM card_bodies b WHERE b.card_id = c.id AND LOWER(b.description) {like}"
    selection.narrow(f"(LOWER(c.title) {like} OR EXISTS ({in_description}))", pattern, pattern)


def _listed(
    board: Board,
    total: int,
    cards: Sequence[Card],
    names: Sequence[str],
    limit: int,
    kind: str,
    place_after: Callable[[int], Sequence[object]],
) -> CardList:
    rows, next_cursor = page_of(describe_all(board, cards, names), limit, kind, place_after)
    return {"total": total, "cards": rows, "nextCursor": next_cursor}


class ColumnCards(TypedDict, total=False):
    name: str
    role: str
    count: int
    wipLimit: int | None
    cards: list[CardView]


class ColumnList(TypedDict):
    columns: list[ColumnCards]
    more: str | None


@tool(toolset="core", effect=Effect.READ, sought_as="show board kanban", on_plane="plane_list_issues")
def list_columns(
    board: Board,
    summary_only: Annotated[bool, "Counts only"] = False,
    limit: Annotated[PageSize, "Cards per column"] = 10,
    columns: Annotated[Sequence[Name], Limit(50), RARE] = (),
    epic: Annotated[Name, RARE] = "",
    sprint: Annotated[Name, RARE] = "",
    view: Annotated[Name, "Only the cards of this saved view", RARE] = "",
    fields: Annotated[Fields, RARE] = (),
) -> ColumnList:
    """The board: each column with its count and first cards.

    Done and cancelled columns show their newest cards.
    """
    names = chosen_fields(fields, [name for name in LEAN if name != "column"])
    wanted = {find_column(board, name, "columns") for name in columns}
    shown = [column for column in board.columns.values() if column in wanted or not wanted]
    given = {name: value for name, value in (("epic", epic), ("sprint", sprint)) if value}
    selection = select(board, {**(find_view(board, view).filter if view else {}), **given})
    counts, limits = selection.totals_by("column_id"), wip_limits(board)
    listed: list[ColumnCards] = []
    for column in shown:
        listed.append({"name": column.name, "role": column.role, "count": counts.get(column.id, 0)})
        listed[-1]["wipLimit"] = limits.get(column.id)
        if column.id in counts and not summary_only:
            order = ORDERS["position"]._replace(descending=column.role in CLOSEDNESS)
            # The whole board is read by column; a part of it, by its own index.
            within = f"c.column_id + 0 = ? AND {selection.sql()}"
            if selection.is_everything:
                within = f"c.column_id = ? AND c.board_id + 0 = ? AND c.closed <> {DELETED}"
            clauses = f"WHERE {within} ORDER BY {order.sql()} LIMIT ?"
            rows = describe_all(
                board, select_cards(board, clauses, column.id, *selection.parameters, limit), names
            )
            listed[-1]["cards"] = rows[: rows_that_fit(rows, sum(other.id in counts for other in shown))]
    is_partial = any(len(column["cards"]) < column["count"] for column in listed if "cards" in column)
    return {"columns": listed, "more": "search_cards with `column` lists the rest." if is_partial else None}

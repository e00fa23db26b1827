"""Lists of cards: searched, filtered, or column by column."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from board_mcp.board.cards import Card, load_cards, select_cards
from board_mcp.board.columns import find_column
from board_mcp.board.context import Board
from board_mcp.board.filters import ORDERS, Filters, OrderName, Selection
from board_mcp.board.matching import TextSearch, terms_in
from board_mcp.board.paging import page_of, read_cursor
from board_mcp.board.rows import LEAN, Fields, chosen_fields, describe_all
from board_mcp.board.vocabulary import CLOSEDNESS
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, tool

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CardList(TypedDict):
    total: int
    cards: list[Json]
    nextCursor: str | None


@tool(toolset="core", effect=Effect.READ, keep=("cards",))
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
    terms = terms_in(board, q)
    text = TextSearch(board, terms, selection) if terms else None
    if text and order_by == "relevance":
        (skip,) = read_cursor(cursor, "relevance", [int]) or [0]
        cards = load_cards(board, text.best(max(skip, 0) + limit + 1)[skip:])
        return _listed(board, text.total, cards, names, limit, "relevance", lambda at: [skip + at + 1])
    if text:
        selection.narrow(*text.condition(), indexed=True)
    elif q.strip():
        _narrow_to_signs(selection, q.strip())
    kind = "priority" if order_by == "relevance" else order_by
    total = text.total if text else selection.total()
    order = ORDERS[kind]
    if order.keys == "c.id":
        selection.narrow("c.id BETWEEN ? AND ?", board.first_id, board.last_id, indexed=True)
    if after := read_cursor(cursor, kind, order.types):
        selection.narrow(
            f"({order.keys}) {'<' if order.descending else '>'} ({', '.join('?' * len(after))})", *after
        )
    clauses = f"WHERE {selection.sql(total if kind in ('priority', 'updated') else 0)} ORDER BY {order.sql()} LIMIT ?"
    cards = select_cards(board, clauses, *selection.parameters, min(total, limit + 1))
    return _listed(board, total, cards, names, limit, kind, lambda at: order.place_of(cards[at]))


def _narrow_to_signs(selection: Selection, signs: str) -> None:
    """A query without words, such as an emoji or a lone quote, is looked for as it is."""
    pattern = "%" + re.sub(r"([%_!])", r"!\1", signs.replace("\0", "\ufffd")) + "%"
    in_description = "SELECT 1 FROM card_bodies b WHERE b.card_id = c.id AND b.description LIKE ? ESCAPE '!'"
    selection.narrow(f"(c.title LIKE ? ESCAPE '!' OR EXISTS ({in_description}))", pattern, pattern)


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


class ColumnList(TypedDict):
    columns: list[Json]
    more: str | None


@tool(toolset="core", effect=Effect.READ)
def list_columns(
    board: Board,
    summary_only: Annotated[bool, "Counts only"] = False,
    limit: Annotated[PageSize, "Cards per column"] = 10,
    columns: Annotated[Sequence[Name], Limit(50), RARE] = (),
    epic: Annotated[Name, RARE] = "",
    fields: Annotated[Fields, RARE] = (),
) -> ColumnList:
    """The board: each column with its count and first cards.

    Done and cancelled columns show their newest cards.
    """
    names = chosen_fields(fields, [name for name in LEAN if name != "column"])
    wanted = {find_column(board, name, "columns") for name in columns}
    shown = [column for column in board.columns.values() if column in wanted or not wanted]
    counts = Selection(board, {"epic": epic}).totals_by("column_id")
    listed: list[Json] = []
    for column in shown:
        listed.append({"name": column.name, "role": column.role, "count": counts.get(column.id, 0)})
        if column.id in counts and not summary_only:
            order = ORDERS["position"]._replace(descending=column.role in CLOSEDNESS)
            in_column = Selection(board, {"epic": epic})
            in_column.narrow("c.column_id + 0 = ?" if epic else "c.column_id = ?", column.id, indexed=True)
            clauses = f"WHERE {in_column.sql()} ORDER BY {order.sql()} LIMIT ?"
            rows = describe_all(board, select_cards(board, clauses, *in_column.parameters, limit), names)
            listed[-1]["cards"] = rows[: rows_that_fit(rows, sum(other.id in counts for other in shown))]
    is_partial = any(len(column["cards"]) < column["count"] for column in listed if "cards" in column)
    return {"columns": listed, "more": "search_cards with `column` lists the rest." if is_partial else None}

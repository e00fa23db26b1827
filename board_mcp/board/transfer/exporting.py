"""A whole board as JSON Lines. Equal boards give equal bytes, whatever their ids in the store."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Annotated, Any, TypedDict

from board_mcp.board.transaction import Board
from board_mcp.board.transfer.kinds import BYTES
from board_mcp.board.transfer.records import MOST_ROW_BYTES
from board_mcp.board.transfer.tables import (
    FORMAT,
    HEADER,
    MENTIONED_WHEN_LEFT_OUT,
    PEOPLE,
    TABLES,
    VERSION,
    Table,
)
from board_mcp.board.vocabulary import CARDS_PER_BOARD, DELETED
from board_mcp.store.database import in_batches
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Effect, Limit, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import compact

_ROWS_IN_A_PART = 5000
Writers = dict[str, Callable[[Any], str]]  # of a reference, by the table that it is to


class File(TypedDict):
    part: int  # which is its line alone, without the content
    card: int
    number: int


class Archive(TypedDict):
    parts: list[str]  # each holds whole lines
    files: list[File]
    cards: int
    leftOut: list[str]


@step(effect=Effect.READ, bulk=True)
def export_rows(board: Board) -> Archive:
    """All of an export but the content of attached files, which export_file gives one at a time."""
    people, handles = _people(board)
    names = {
        "users": handles,
        "columns": {column.id: column.name for column in board.columns.values()},
        "labels": dict(map(tuple, TABLES["labels"].select(board, "id, name"))),
    }
    writers: Writers = {
        table: {row_id: compact(name) for row_id, name in named.items()}.__getitem__
        for table, named in names.items()
    }
    writers["cards"] = lambda card_id: str(card_id - board.first_id)
    own = board.db.rows(f"SELECT {', '.join(HEADER.columns)} FROM boards WHERE id = ?", board.id)[0]
    header = {"format": FORMAT, "version": VERSION, **dict(zip(HEADER.fields.values(), own))}
    parts = [compact(header) + "\n", *_lines(PEOPLE, people, {})]
    files: list[File] = []
    for table in TABLES.values():
        current_call().report_step(f"Exporting {table.name.replace('_', ' ')}")
        wanted = [
            "LENGTH(content)" if kind == BYTES.optional() else name for name, kind in table.columns.items()
        ]
        rows = table.select(board, ", ".join(wanted), "ORDER BY id" if table.is_log else "")
        if not table.is_log:  # sorted here, since engines order text differently
            rows = sorted(rows, key=itemgetter(*map(list(table.columns).index, table.key)))
        if table.name != "attachments":
            parts += _lines(table, rows, writers)
            continue
        for *facts, size in rows:
            if size is not None:
                files.append({"part": len(parts), "card": facts[0] - board.first_id, "number": facts[1]})
            parts += _lines(table, [(*facts, None)], writers)
    if sum(map(len, parts)) > MOST_ROW_BYTES:
        message = (
            f"Without its attachments, an export may have {MOST_ROW_BYTES // 2**20:,} MiB. Use `backup`."
        )
        raise Refusal("TOO_LARGE", message)
    return {
        "parts": [*parts, '{"row":"end"}\n'],
        "files": files,
        "cards": board.db.value(
            f"SELECT SUM(count) FROM card_counts WHERE board_id = ? AND closed <> {DELETED}", board.id
        )
        or 0,
        "leftOut": [
            what
            for table, what in MENTIONED_WHEN_LEFT_OUT.items()
            if board.db.value(f"SELECT 1 FROM {table} WHERE board_id = ? LIMIT 1", board.id)
        ],
    }


@step(effect=Effect.READ, bulk=True)
def export_file(board: Board, card: Annotated[int, Limit(CARDS_PER_BOARD - 1)], number: int) -> str | None:
    """In base64. The card may be a deleted one."""
    query = "SELECT content FROM attachments WHERE card_id = ? AND number = ?"
    content = board.db.value(query, board.first_id + card, number)
    return None if content is None else b64encode(content).decode()


def _people(board: Board) -> tuple[list[tuple[str, str, str | None]], dict[int, str]]:
    """Only those whom the board names, so that the owner of a store changes nothing. And each one's handle."""
    ids: set[int | None] = set()
    for table in TABLES.values():
        if columns := [column for column, kind in table.columns.items() if kind.refers_to == "users"]:
            ids.update(*table.select(board, "DISTINCT " + ", ".join(columns)))
    users = board.db.rows_among("SELECT id, name, email FROM users WHERE id IN ({among})", ids - {None})
    handles: dict[tuple[str, str], str] = {}
    taken: set[str] = set()
    for name, email in sorted({(user["name"], user["email"] or "") for user in users}):
        handle = name
        while handle in taken:
            handle += "'"
        taken.add(handle)
        handles[name, email] = handle
    people = [(handle, name, email or None) for (name, email), handle in handles.items()]
    return people, {user["id"]: handles[user["name"], user["email"] or ""] for user in users}


def _lines(table: Table, rows: Sequence[Any], writers: Writers) -> Iterator[str]:
    """A column at a time, which is several times faster than encoding each row."""
    for batch in in_batches(rows, _ROWS_IN_A_PART):
        cells = [[f'{{"row":"{table.name}"'] * len(batch)]
        for (column, kind), values in zip(table.columns.items(), zip(*batch)):
            write, label = writers.get(kind.refers_to, kind.write), f',"{table.fields[column]}":'
            if values.count(None) < len(values):
                cells.append(["" if value is None else label + write(value) for value in values])
        yield "}\n".join(map("".join, zip(*cells))) + "}\n"

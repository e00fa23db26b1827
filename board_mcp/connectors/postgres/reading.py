"""Queries and the schema."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Annotated

from board_mcp.board.paging import page_of, read_cursor
from board_mcp.connectors.contexts import find_target
from board_mcp.connectors.postgres.connection import SECONDS, vetted
from board_mcp.connectors.postgres.statements import Statement, read_statements
from board_mcp.store.libpq import PgColumn, PgConnection
from board_mcp.toolkit.answers import MAX_BYTES
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import parse, to_bytes
from board_mcp.workspace.machine import Machine

Sql = Annotated[str, Limit(100_000, 1)]
Seconds = Annotated[int, Limit(600, 1), RARE]
ROWS = 100
QUERIES = ("select", "with", "values", "table")
_REPORTS = ("explain", "show")
_BOOLEAN, _NUMBERS = 16, (20, 21, 23, 26, 700, 701, 1700)  # PostgreSQL's type ids
_SHORTEST_CELL, _AROUND_ROWS = 100, 500
_CUT = "…[cut]"


@tool(toolset="db", effect=Effect.GUARDED, open_world=True, keep=("rows",))
def db_query(
    machine: Machine,
    sql: Sql,
    database: Name = "",
    limit: Annotated[PageSize, RARE] = ROWS,
    timeout_seconds: Seconds = SECONDS,
) -> Json:
    """Run one read-only PostgreSQL statement.

    It runs on the active context's database, and is always rolled back. Giving `limit` also allows a larger answer.
    """
    target, (statement, *others) = find_target(machine, "databases", database), read_statements(sql)
    if others:
        raise Refusal("SQL_REFUSED", "Send one statement at a time.", field="sql")
    if statement.verb not in (*QUERIES, *_REPORTS) or _writes(statement):
        message = "db_query runs only SELECT, WITH, VALUES, TABLE, EXPLAIN and SHOW, and changes nothing."
        raise Refusal(
            "READ_ONLY", message, field="sql", next=next_call("db_execute", sql="…", database=target["name"])
        )
    with vetted(target, timeout_seconds) as connection:
        return fetch(connection, statement, limit)


def _writes(statement: Statement) -> bool:
    """Only for a clear message: the transaction is what stops a write."""
    return statement.verb in QUERIES and bool(
        re.search(r" into |[()] (?:delete from|update \S+ set) ", " ".join(statement.words))
    )


def fetch(connection: PgConnection, statement: Statement, limit: int) -> Json:
    """The server cuts a query's rows and cells, so that what is too much is never sent."""
    room = (current_call().budget or MAX_BYTES) - _AROUND_ROWS
    sql, columns = statement.text, None
    connection.prepare("", sql, ())  # its mistakes, in its own terms
    if statement.verb in QUERIES:
        columns = connection.query(f"SELECT * FROM ({sql}) q LIMIT 0").columns
    cell_size = max(room // max(len(columns or ()), 2), _SHORTEST_CELL)
    if columns is not None:
        names = [f"c{place}" for place in range(len(columns))]
        cell = "CASE WHEN pg_catalog.num_nulls({0}) = 0 THEN pg_catalog.left(pg_catalog.format('%s', {0}), {1}) END"
        cells = ", ".join(cell.format(name, cell_size + 1) for name in names)
        aliases = f"({', '.join(names)})" if names else ""
        sql = f"SELECT {cells} FROM (SELECT * FROM ({sql}) q LIMIT {limit + 1}) q {aliases}"
    rows: list[list[object]] = []
    cut = None
    with closing(connection.stream(sql)) as results:
        for result in results:
            columns = columns or result.columns
            if not result.rows:
                continue
            row = [_value(text, column, cell_size) for text, column in zip(result.rows[0], columns)]
            room -= len(to_bytes(row if rows else [row, columns])) + 1
            if len(rows) == limit or (rows and room < 0):
                cut = f"Only the first {len(rows):,} rows. Narrow the query, page with OFFSET, or raise `limit`."
                break
            rows.append(row)
    return {
        "columns": [column.name for column in columns or ()],
        "rows": rows,
        "rowCount": len(rows),
        "truncated": cut,
    }


def _value(text: str | None, column: PgColumn, most: int) -> object:
    if text is None:
        return None
    if column.type_oid == _BOOLEAN:
        return text == "t"
    if column.type_oid in _NUMBERS and len(text) <= 15:  # a longer one might lose digits as a JSON number
        with suppress(ValueError):
            return parse(text)
    return text if len(text) <= most else text[:most] + _CUT


_TABLES = """
SELECT c.oid, c.oid::regclass::text, c.relkind, c.reltuples::bigint, count(*) OVER ()
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND strpos(lower(n.nspname || '.' || c.relname), lower($1)) > 0
ORDER BY lower($1) NOT IN (lower(c.relname), lower(n.nspname || '.' || c.relname)), n.nspname, c.relname
LIMIT $2 OFFSET $3
"""
_PARTS = {
    "columns": """
        SELECT attrelid, concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
            CASE WHEN attnotnull THEN 'not null' END, CASE WHEN attidentity <> '' THEN 'identity' END,
            'default ' || left(pg_get_expr(adbin, adrelid), 60))
        FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        WHERE attrelid = ANY ($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
    "keys": """
        SELECT conrelid, left(pg_get_constraintdef(oid, true), 300) FROM pg_constraint
        WHERE conrelid = ANY ($1) AND contype IN ('p', 'u', 'f', 'x') ORDER BY contype <> 'p', conname""",
    "indexes": """
        SELECT indrelid, concat_ws(' ', indexrelid::regclass, CASE WHEN indisunique THEN 'unique' END,
            left(substring(pg_get_indexdef(indexrelid, 0, true) FROM ' USING (?:btree )?(.*)'), 300))
        FROM pg_index WHERE indrelid = ANY ($1)
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f') ORDER BY 2""",
}
_KINDS: dict[str | None, str] = {"p": "partitioned", "v": "view", "m": "materialized view", "f": "foreign"}


@tool(toolset="db", effect=Effect.GUARDED, open_world=True, keep=("tables",))
def db_schema(
    machine: Machine,
    database: Name = "",
    table: Annotated[Name, "Part of its name"] = "",
    limit: Annotated[PageSize, RARE] = 50,
    cursor: Annotated[Cursor, RARE] = "",
) -> Json:
    """Tables with their columns, keys and indexes.

    `rows` is the planner's estimate.
    """
    start = max([0, *read_cursor(cursor, "tables", [int])])
    with vetted(find_target(machine, "databases", database)) as connection:
        found = connection.query(_TABLES, [table.replace('"', "").strip(), str(limit + 1), str(start)]).rows
        tables = _described(connection, found)
    page, following = page_of(tables, limit, "tables", lambda last: [start + last + 1])
    return {"total": int(found[0][4] or 0) if found else 0, "tables": page, "nextCursor": following}


def _described(connection: PgConnection, found: Sequence[Sequence[str | None]]) -> list[Json]:
    tables: dict[str | None, Json] = {
        oid: {"table": name, "kind": _KINDS.get(kind), "rows": max(int(rows or 0), 0) or None}
        for oid, name, kind, rows, _ in found
    }
    for part, query in _PARTS.items():
        for oid, line in connection.query(query, [f"{{{','.join(map(str, tables))}}}"]).rows:
            tables[oid].setdefault(part, []).append(line)
    return list(tables.values())

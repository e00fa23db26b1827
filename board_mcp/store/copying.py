"""Copies a whole SQLite store into an empty PostgreSQL database, in one transaction and with every id kept."""

from __future__ import annotations

from graphlib import TopologicalSorter

from board_mcp.store.database import Database, marks
from board_mcp.store.postgres import PostgresDatabase, PostgresStore
from board_mcp.store.sqlite import SqliteDatabase, SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal

_ROWS_AT_ONCE = 100


def copy_store(source: SqliteStore, destination: PostgresStore) -> dict[str, int]:
    """Returns how many rows each table has."""
    with source.transaction(write=False) as old, destination.transaction(write=True) as new:
        assert isinstance(old, SqliteDatabase)
        tables = _referenced_first(old, new)
        new.connection.script(f"LOCK TABLE {', '.join(tables)}")
        if new.value("SELECT 1 FROM users LIMIT 1"):
            raise Refusal("DATABASE_IN_USE", f"{destination.name} already has users, and was left as it is.")
        # A server that was started on it may have left its link for the first administrator.
        new.connection.script(f"TRUNCATE {', '.join(tables)}")
        copied = {table: _copy_table(old, new, table) for table in tables}
        new.connection.script(f"ANALYZE {', '.join(tables)}")
        return copied


def _referenced_first(old: Database, new: Database) -> list[str]:
    """Asks both sides, since each has tables of its own: the text index's, and the format's."""
    ours = old.column("SELECT name FROM sqlite_master WHERE type = 'table'")
    theirs = new.column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    needs = {
        table: set(old.column('SELECT "table" FROM pragma_foreign_key_list(?)', table)) - {table}
        for table in ours
        if table in theirs
    }
    return list(TopologicalSorter(needs).static_order())


def _copy_table(old: SqliteDatabase, new: PostgresDatabase, table: str) -> int:
    current_call().report_step(f"Copying {table.replace('_', ' ')}")
    columns = old.column("SELECT name FROM pragma_table_info(?)", table)
    names = ", ".join(["rowid", *columns] if table == "card_text" else columns)
    new.connection.script(f"ALTER TABLE {table} DISABLE TRIGGER USER")  # what they derive is copied too
    cursor = old.connection.execute(f"SELECT {names} FROM {table}")
    count = 0
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        values = ", ".join([f"({marks(rows[0])})"] * len(rows))
        count += new.execute_once(
            f"INSERT INTO {table} ({names}) VALUES {values}", [value for row in rows for value in row]
        )
    new.connection.script(f"ALTER TABLE {table} ENABLE TRIGGER USER")
    for column in columns:
        if sequence := new.value("SELECT pg_get_serial_sequence(?, ?)", table, column):
            new.execute(f"SELECT setval(CAST(? AS regclass), MAX({column})) FROM {table}", sequence)
    return count

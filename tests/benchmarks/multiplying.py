"""A very large board, made in SQL from copies of a seeded one's cards. The store's triggers keep its counts."""

import os
import sqlite3
from contextlib import closing

# For each table, the columns that hold a card's id. Claims and what else is under way are not copied.
_CARD_COLUMNS = {
    "cards": ("id", "parent_id", "epic_id"),
    "card_bodies": ("card_id",),
    "card_labels": ("card_id",),
    "dependencies": ("card_id", "needs_id"),
    "completions": ("card_id",),
    "sprint_exits": ("card_id",),
    "events": ("card_id",),
    "card_text": ("rowid",),
}


def multiply(source, destination, times):
    """Both are paths of stores with one board. Copies differ only in their place and their files."""
    with closing(sqlite3.connect(destination, isolation_level=None)) as db:
        with closing(sqlite3.connect(source)) as original:
            original.backup(db)
        db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000;"
            " PRAGMA temp_store = MEMORY"
        )
        db.execute("ATTACH ? AS original", [str(source)])
        (cards,) = db.execute("SELECT MAX(id) - MIN(id) + 1 FROM cards").fetchone()
        db.execute("BEGIN")
        # An index is built much faster at the end than row by row.
        indexes = db.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        ).fetchall()
        for name, _ in indexes:
            db.execute(f"DROP INDEX main.{name}")
        for table in _CARD_COLUMNS:
            statement = _copying(db, table)
            for copy in range(1, times):
                db.execute(statement, {"shift": copy * cards})
        for _, definition in indexes:
            db.execute(definition)
        db.execute("COMMIT")
        db.execute("PRAGMA main.journal_mode = WAL")
    with open(destination, "rb") as file:
        os.fsync(file.fileno())  # or the first calls would wait for the disk to take it all


def _copying(db, table):
    values = {name: name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])}
    values.update({name: f"{name} + :shift" for name in _CARD_COLUMNS[table]})
    if table == "events":
        del values["id"]
    elif table == "cards":
        values["position"] = "position + :shift * (SELECT MAX(position) - MIN(position) FROM original.cards)"
    elif table == "card_bodies":
        values["lists"] = """replace(lists, '"src/', '"src' || :shift || '/')"""
    return (
        f"INSERT INTO main.{table} ({', '.join(values)}) SELECT {', '.join(values.values())}"
        f" FROM original.{table} WHERE {_CARD_COLUMNS[table][0]} IS NOT NULL"
    )

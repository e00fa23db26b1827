"""The embedded engine."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import Any

from board_mcp.store import daily, faults, migrations
from board_mcp.store.database import Clause, Database, Row, in_batches, marks
from board_mcp.toolkit.system.disks import disk_of, require_locks
from board_mcp.toolkit.system.files import locked, open_private

BUSY_SECONDS = 45
IN_MEMORY = ":memory:"
_ROWS_AT_ONCE = 250
_ENGINE_WORDS = {"serial": "INTEGER PRIMARY KEY", "blob": "BLOB", "clustered": "WITHOUT ROWID"}


def journal_mode(path: str) -> str:
    """WAL needs memory that all users of the file share, which several machines do not have."""
    return "DELETE" if disk_of(os.path.dirname(path)).network else "WAL"


class SqliteDatabase(Database):
    inode: int | None = None
    _cleaning = ""  # statements to run after the commit

    def __init__(self, path: str) -> None:
        self.connection = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=256
        )
        self.connection.row_factory = sqlite3.Row
        self.connection.execute("PRAGMA synchronous = EXTRA")  # FULL, and safe without WAL too
        self.connection.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops in the drive's cache
        self.connection.execute("PRAGMA foreign_keys = ON")

    def rows(self, sql: str, *parameters: object) -> Sequence[Row]:
        return self.connection.execute(sql, parameters).fetchall()

    def tuples(self, sql: str, *parameters: object) -> list[Any]:
        return self._unnamed(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self._unnamed(sql, parameters)]

    def _unnamed(self, sql: str, parameters: Sequence[object]) -> sqlite3.Cursor:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor.execute(sql, parameters)

    def execute(self, sql: str, *parameters: object) -> int:
        return self.connection.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, parameter_rows: Iterable[Sequence[object]]) -> None:
        self.connection.executemany(sql, parameter_rows)

    def insert(self, table: str, **values: object) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks(values)})"
        return self.connection.execute(sql, tuple(values.values())).lastrowid or 0

    def _insert_rows(
        self, table: str, names: Sequence[str], rows: Sequence[Sequence[object]], ending: str
    ) -> None:
        head, row = f"INSERT INTO {table} ({', '.join(names)}) VALUES ", f"({marks(names)})"
        for some in in_batches(rows, _ROWS_AT_ONCE):
            # Each statement first journals every page that it touches, so long ones do far less.
            # But before each long one, the text index writes out the words that it has gathered.
            if len(some) == _ROWS_AT_ONCE and table != "card_text":
                values = list(chain.from_iterable(some))
                self.connection.execute(head + ", ".join([row] * len(some)) + ending, values)
            else:  # a statement for each number of rows would be compiled anew, and crowd out others
                self.connection.executemany(head + row + ending, some)

    def set_indexes_aside(self, table: str, coming_rows: int) -> list[str]:
        if self.value(f"SELECT 1 FROM {table} LIMIT 1 OFFSET ?", coming_rows // 2):
            return []  # sorting its present rows again would cost the gain
        # Not the unique ones, which hold a rule. In their order, by which the planner breaks ties.
        query = "SELECT name, sql FROM sqlite_master WHERE tbl_name = ? AND sql LIKE 'CREATE INDEX%' ORDER BY rowid"
        indexes = self.rows(query, table)
        for name, _ in indexes:
            self.execute(f"DROP INDEX {name}")
        return [statement for _, statement in indexes]

    def has_grown(self, *tables: str) -> None:
        """Plans here go by the indexes alone."""

    def columns_of(self, table: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_info(?)", table)

    def give_back_space(self, *, wiping: bool = False) -> None:
        if wiping:
            # The text index only marks what is deleted, until its parts are merged.
            self.execute("INSERT INTO card_text (card_text) VALUES ('optimize')")
            self._cleaning = "PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
        else:
            self._cleaning = self._cleaning or "PRAGMA incremental_vacuum"

    def commit(self) -> None:
        self.execute("COMMIT")
        if self._cleaning:
            cleaning, self._cleaning = self._cleaning, ""
            # The change is made, whatever becomes of this. A long reader may keep the journal from being emptied.
            with suppress(sqlite3.OperationalError):
                self.connection.executescript(
                    f"{cleaning}; PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE)"
                )
            self.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def lock_board(self, board_id: int) -> None:
        """A write transaction already holds the whole file."""

    def define(self, script: str) -> None:
        # Not executescript, which would commit the migration's transaction.
        for statement in script.format(**_ENGINE_WORDS).split(";\n"):
            self.connection.execute(statement)

    def define_trigger(self, name: str, event: str, body: str, condition: str = "TRUE") -> None:
        self.connection.execute(f"CREATE TRIGGER {name} AFTER {event} WHEN {condition} BEGIN {body}; END")

    def drop_trigger(self, name: str) -> None:
        self.connection.execute(f"DROP TRIGGER {name}")

    def define_text_index(self) -> None:
        self.connection.execute(
            "CREATE VIRTUAL TABLE card_text USING fts5"
            "(title, body, notes, columnsize = 0, tokenize = \"ascii tokenchars '+#'\")"
        )

    def text_match(self, clauses: Sequence[Clause]) -> tuple[str, str]:
        return "card_text MATCH ?", " AND ".join(map(_fts_expression, clauses))


def _fts_expression(clause: Clause) -> str:
    phrases = (
        '"' + spelling.replace('"', '""') + ('"*' if term.prefix else '"')
        for term in clause.terms
        for spelling in term.spellings
    )
    fields = "{" + " ".join(clause.fields) + "}: " if clause.fields else ""
    return f"{fields}({' OR '.join(phrases)})"


class SqliteStore:
    """Nothing is opened, or created, before the first transaction."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._idle: list[SqliteDatabase] = []

    def exists(self) -> bool:
        return bool(self._idle) or os.path.exists(self.path) or self._has_remains()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Database]:
        with faults.explained(self.path):
            if write and self.path != IN_MEMORY:
                require_locks(os.path.dirname(self.path))
            db = self._borrow()
            try:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                # A newer release may have migrated the store since this process opened it.
                migrations.refuse_if_newer(db.value("PRAGMA user_version"), self.path)
                yield db
                db.commit()
            finally:
                db.connection.rollback()
                self._idle.append(db)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().connection.close()

    def _borrow(self) -> SqliteDatabase:
        try:
            while (db := self._idle.pop()).inode != self._inode():  # a restore has put another file there
                db.connection.close()
        except IndexError:
            return self._connect()
        return db

    def _connect(self) -> SqliteDatabase:
        if self.path == IN_MEMORY:
            db = SqliteDatabase(self.path)
            self._migrate(db, 0)
            return db
        if not os.path.exists(self.path):
            with locked(self.path + ".lock", BUSY_SECONDS):
                if not os.path.exists(self.path):
                    self._create()
        status = os.stat(self.path)
        if not status.st_size:
            raise faults.damaged(self.path, "has been emptied")
        db = SqliteDatabase(self.path)
        db.inode = status.st_ino
        disk = disk_of(os.path.dirname(self.path))
        # It was made elsewhere, or by 0.1.0. Never the other way: the disk's own host may share it with others.
        if disk.network and not disk.lock_fault and db.value("PRAGMA journal_mode") == "wal":
            db.execute(f"PRAGMA journal_mode = {journal_mode(self.path)}")
        if db.value("PRAGMA user_version") < migrations.LATEST:
            with locked(self.path + ".lock", BUSY_SECONDS):
                self._upgrade(db)
        return db

    def _create(self) -> None:
        """It appears whole, so an empty or missing file beside the store's other files is always a loss."""
        if self._has_remains():
            raise faults.damaged(self.path, "is missing")
        os.close(open_private(self.path + ".new", os.O_WRONLY | os.O_TRUNC))
        db = SqliteDatabase(self.path + ".new")
        with closing(db.connection):
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._migrate(db, 0)
            db.execute(f"PRAGMA journal_mode = {journal_mode(self.path)}")
        os.rename(self.path + ".new", self.path)

    def _has_remains(self) -> bool:
        return os.path.exists(self.path + "-wal") or bool(daily.backups(self.path))

    def _inode(self) -> int | None:
        try:
            return None if self.path == IN_MEMORY else os.stat(self.path).st_ino
        except FileNotFoundError:
            return None

    def _upgrade(self, db: SqliteDatabase) -> None:
        version = db.value("PRAGMA user_version")
        if version >= migrations.LATEST:
            return
        if not version:
            raise faults.damaged(self.path, "is another program's database")
        backup = f"{self.path}.format-{version}.backup"
        os.close(open_private(backup, os.O_WRONLY | os.O_TRUNC))
        with closing(sqlite3.connect(backup)) as copy:
            db.connection.backup(copy)
        self._migrate(db, version)

    def _migrate(self, db: SqliteDatabase, version: int) -> None:
        with db.connection:
            db.execute("BEGIN IMMEDIATE")
            migrations.apply_after(version, db)
            db.execute(f"PRAGMA user_version = {migrations.LATEST}")
            db.commit()

"""Copies of the embedded store, made and put back while other processes use it."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from board_mcp.store import carried, daily, faults, migrations
from board_mcp.store.sqlite import BUSY_SECONDS, SqliteStore, journal_mode
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import locked, open_private, sync, sync_folder

_SIDE_FILES = ("-wal", "-shm")
_COPIED, _FINISHED = 0, 101  # SQLite's status after a step of a copy
_CARDS_PER_BOARD = 1_000_000_000


def _connect(path: str, options: str = "mode=rw") -> closing[sqlite3.Connection]:
    uri = f"{Path(path).absolute().as_uri()}?{options}"
    return closing(sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None))


def new_name(store_path: str, kind: str) -> str:
    stem, _ = os.path.splitext(os.path.basename(store_path))
    now = clock.now()
    moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now // clock.SECOND))
    return os.path.join(daily.folder(store_path), f"{stem}-{moment}.{now % clock.SECOND:03}-{kind}.db")


@contextmanager
def _draft(beside: str) -> Iterator[str]:
    """The path of an empty private file, in a folder that takes whatever SQLite leaves next to it."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=os.path.dirname(beside)) as folder:
        path = os.path.join(folder, "store.db")
        os.close(open_private(path))
        yield path


def _fault_in(db: sqlite3.Connection) -> str | None:
    try:
        verdict: str = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        return str(error)
    return None if verdict == "ok" else " ".join(verdict.split())


def _copy(store_path: str, target: str, *, checked: bool) -> None:
    with _draft(target) as draft:
        with _connect(store_path) as store, _connect(draft) as copy:
            store.backup(copy)  # in one step, so it is one moment's state, and no writer waits
            current_call().report_step("Copied; checking the copy")
            if checked and (fault := _fault_in(copy)):
                raise faults.damaged(store_path, f"is damaged ({fault})")
            with suppress(*([] if checked else [sqlite3.DatabaseError])):
                copy.execute("PRAGMA journal_mode = DELETE")  # one file, also on a disk that is read-only
                carried.pack(store_path, copy)
        current_call().report_step("Writing the copy to disk")
        with open(draft, "rb") as file:
            sync(file.fileno())
        os.replace(draft, target)
    sync_folder(os.path.dirname(target))


def back_up(store_path: str, target: str) -> None:
    """A damaged store is refused, so that its copy never takes a good one's place."""
    with closing(SqliteStore(store_path)) as store:
        if not store.exists():
            raise Refusal("STORE_MISSING", f"There is nothing to back up: {store_path} does not exist yet.")
        with store.transaction(write=False):
            pass
    if os.path.dirname(target) == daily.folder(store_path):
        os.makedirs(daily.folder(store_path), 0o700, exist_ok=True)
    with faults.explained(store_path, written=target):
        _copy(store_path, target, checked=True)


def back_up_daily(store_path: str) -> str | None:
    """The new backup, unless there is one from the last 24 hours."""
    attempt = Path(daily.attempt_file(store_path))
    with locked(str(attempt), BUSY_SECONDS):
        if not daily.is_due(store_path):
            return None
        for abandoned in attempt.parent.glob(".draft-*/*"):
            if time.time() - abandoned.stat().st_mtime > daily.DAY_SECONDS:
                abandoned.unlink()
        attempt.write_text("It did not finish.")
        target = new_name(store_path, "daily")
        try:
            back_up(store_path, target)
        except (Refusal, OSError) as error:
            attempt.write_text(str(error), errors="replace")
            raise
        attempt.unlink(missing_ok=True)
    prune(store_path, daily.KEPT)
    return target


def prune(store_path: str, kept: int) -> list[str]:
    old = daily.backups(store_path, "daily")[kept:]
    for path in old:
        Path(path).unlink(missing_ok=True)
    return old


def restore(store_path: str, backup: str | None) -> str | None:
    """Put a backup, or an empty store, in the store's place. Returns where the replaced one is kept."""
    with (
        locked(store_path + ".restoring", BUSY_SECONDS),
        faults.explained(store_path),
        _draft(store_path) as draft,
    ):
        files: dict[str, Json] = {}
        if backup:
            files = _stage(backup, draft)
        else:
            os.unlink(draft)
        # This also brings it to this release's format.
        with closing(SqliteStore(draft)) as staged, staged.transaction(write=True) as db:
            boards = dict(map(tuple, db.rows("SELECT project, name FROM boards WHERE project IS NOT NULL")))
        os.makedirs(daily.folder(store_path), 0o700, exist_ok=True)
        kept = _replace(store_path, draft)
        carried.put_back(store_path, files, boards)
        return kept


def _replace(store_path: str, draft: str) -> str | None:
    if os.path.exists(store_path) and os.path.getsize(store_path):
        try:
            return _overwrite(store_path, draft)
        except sqlite3.DatabaseError as error:
            if not faults.is_damage(error) and "readonly" not in str(error):
                raise
    return _swap(store_path, draft)


def _stage(backup: str, draft: str) -> dict[str, Json]:
    """Returns the files that it carries."""

    def refusal(problem: str) -> Refusal:
        return Refusal("BACKUP_INVALID", f"{backup} {problem}. Nothing was changed.")

    if not os.path.isfile(backup):
        raise refusal("is not a file")
    # A copy of a running store may have its last changes in a side file.
    options = "mode=ro" if os.path.exists(backup + "-wal") else "immutable=1"
    try:
        with _connect(backup, options) as source, _connect(draft) as copy:
            source.backup(copy)
            if fault := _fault_in(copy):
                raise refusal(f"is damaged ({fault})")
            version = copy.execute("PRAGMA user_version").fetchone()[0]
            if (
                version < 1
                or not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'card_counts'").fetchone()
            ):
                raise refusal("is no backup of board-mcp")
            migrations.refuse_if_newer(version, backup)
            copy.execute(f"PRAGMA journal_mode = {journal_mode(draft)}")
            return carried.unpack(copy)
    except sqlite3.DatabaseError as error:
        if not faults.is_damage(error):
            raise
        raise refusal(f"is damaged, or no backup ({error}); an export goes to `import`") from None


def _overwrite(store_path: str, draft: str) -> str:
    """In one transaction of the store itself, so that every open connection goes on with the new content."""
    kept = ""
    deadline = time.monotonic() + BUSY_SECONDS

    def after_each_page(status: int, remaining: int, total: int) -> None:
        nonlocal kept
        if status not in (_COPIED, _FINISHED):
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("database is locked")
        elif not kept:
            # The first page took the write lock, so no write can slip in between this copy and the commit.
            kept = _set_aside(store_path, draft)

    with _connect(draft) as source, _connect(store_path) as store:
        store.execute("PRAGMA synchronous = EXTRA")
        store.execute("PRAGMA fullfsync = ON")
        if not store.execute("PRAGMA user_version").fetchone()[0]:
            raise sqlite3.DatabaseError("not a database of ours")
        if store.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
            # Without WAL, that lock keeps readers out too. So the copy comes first, under one that is not let go.
            store.execute("PRAGMA locking_mode = EXCLUSIVE")
            store.execute("BEGIN IMMEDIATE")
            kept = _set_aside(store_path, draft)
            store.execute("ROLLBACK")
        source.backup(store, pages=1, progress=after_each_page)
    return kept


def _set_aside(store_path: str, draft: str) -> str:
    kept = new_name(store_path, "replaced")
    _copy(store_path, kept, checked=False)
    with _connect(kept, "immutable=1") as copy:
        is_damaged = _fault_in(copy)
    if is_damaged:
        os.rename(kept, kept := new_name(store_path, "damaged"))
    _keep_keys_spent(kept, draft)
    return kept


def _swap(store_path: str, draft: str) -> str | None:
    """For a store that SQLite cannot open. Processes notice the new file at their next transaction."""
    kept = new_name(store_path, "damaged")
    with locked(store_path + ".lock", BUSY_SECONDS):
        for ending in ("", *_SIDE_FILES):
            with suppress(FileNotFoundError):
                os.rename(store_path + ending, kept + ending)
        os.rename(draft, store_path)
    sync_folder(os.path.dirname(store_path))
    return kept if os.path.exists(kept) else None


def _keep_keys_spent(replaced: str, draft: str) -> None:
    """Branches and commits may name cards that are newer than the backup."""
    query = "SELECT spent_numbers, (SELECT MAX(id) FROM cards WHERE board_id = b.id) % ?, uid FROM boards b"
    with suppress(sqlite3.DatabaseError), _connect(replaced, "immutable=1") as old, _connect(draft) as new:
        for spent, last, uid in old.execute(query, [_CARDS_PER_BOARD]).fetchall():
            statement = "UPDATE boards SET spent_numbers = MAX(spent_numbers, ?, ?) WHERE uid = ?"
            new.execute(statement, (spent, last or 0, uid))

"""What one key has read from Plane, shared by this machine's processes. Deleting the file loses nothing."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

from board_mcp.store.database import in_batches, marks
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import open_private, random_id

FIELDS = (
    *("id", "project", "sequence_id", "name", "description_html", "state", "priority", "parent"),
    *("assignees", "labels", "start_date", "target_date", "is_draft", "external_id", "external_source"),
    *("created_at", "created_by", "updated_at", "updated_by"),
)
# `stamp` grows with every change, so that a mirror can ask for what is new. A task that is gone has no `item`.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS plane_notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS plane_tasks (
    id TEXT, project TEXT, number INTEGER, parent TEXT, updated_at INTEGER, stamp INTEGER, item TEXT,
    UNIQUE (id, project)
);
CREATE INDEX IF NOT EXISTS by_number ON plane_tasks (project, number);
CREATE INDEX IF NOT EXISTS by_parent ON plane_tasks (parent);
CREATE INDEX IF NOT EXISTS by_stamp ON plane_tasks (stamp);
PRAGMA user_version = 1;
COMMIT;
"""
_STAMP = "(SELECT COALESCE(MAX(stamp), 0) FROM plane_tasks)"


class CachedChange(NamedTuple):
    project: str
    number: int
    item: Json | None  # None if the task is gone


def moment(text: str) -> int:
    """In microseconds. Plane writes times in the zone of the key's owner."""
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1e6)


class Cache:
    def __init__(self, path: str) -> None:
        self._path = path

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not os.path.exists(self._path):
            os.close(open_private(self._path))
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                if not db.execute("PRAGMA user_version").fetchone()[0]:
                    db.executescript(_SCHEMA)
                yield db
        except sqlite3.OperationalError as error:
            raise Refusal("FILE_UNAVAILABLE", f"{self._path}: {error}.") from None
        except sqlite3.DatabaseError:
            self.remove()
            message = "The cache of Plane's tasks was damaged, and has been removed. Call again."
            raise Refusal("FILE_UNAVAILABLE", message) from None

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self._path)

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._opened() as db:
            return db.execute(sql, parameters).fetchall()

    def note(self, name: str) -> Any:
        rows = self._rows("SELECT value FROM plane_notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def set_note(self, name: str, value: object) -> None:
        if value is None:
            self._rows("DELETE FROM plane_notes WHERE name = ?", name)
        else:
            self._rows("INSERT OR REPLACE INTO plane_notes VALUES (?, ?)", name, json.dumps(value))

    def forget_notes(self, prefix: str) -> None:
        self._rows("DELETE FROM plane_notes WHERE instr(name, ?) = 1", prefix)

    def uid(self) -> str:
        """Changes when the file is made anew, and its stamps begin again."""
        if not self.note("uid"):
            self._rows("INSERT OR IGNORE INTO plane_notes VALUES ('uid', ?)", json.dumps(random_id()))
        return str(self.note("uid"))

    def stamp(self) -> int:
        return int(self._rows(f"SELECT {_STAMP}")[0][0])

    def keep(self, project_id: str, items: Iterable[Json]) -> None:
        """An older reading of a task never replaces a newer one."""
        rows = []
        for item in items:
            kept = json.dumps({**{name: item.get(name) for name in FIELDS}, "project": project_id})
            place = item["id"], project_id, item["sequence_id"], item["parent"]
            rows.append((*place, moment(item["updated_at"]), kept))
        with self._opened() as db:
            db.executemany(
                f"INSERT INTO plane_tasks VALUES (?, ?, ?, ?, ?, {_STAMP} + 1, ?) ON CONFLICT (id, project)"
                " DO UPDATE SET (parent, updated_at, stamp, item)"
                " = (excluded.parent, excluded.updated_at, excluded.stamp, excluded.item)"
                " WHERE excluded.updated_at >= updated_at AND excluded.item IS NOT item",
                rows,
            )

    def drop(self, project_id: str, numbers: Collection[int]) -> None:
        with self._opened() as db:
            db.executemany(
                f"UPDATE plane_tasks SET item = NULL, parent = NULL, stamp = {_STAMP} + 1"
                " WHERE project = ? AND number = ? AND item IS NOT NULL",
                [(project_id, number) for number in numbers],
            )

    def _items(self, condition: str, *parameters: object) -> list[Json]:
        query = f"SELECT item FROM plane_tasks WHERE item IS NOT NULL AND {condition} ORDER BY number"
        return [json.loads(row[0]) for row in self._rows(query, *parameters)]

    def with_id(self, task_id: str) -> Json | None:
        return next(iter(self._items("id = ?", task_id)), None)

    def with_number(self, project_id: str, number: int) -> Json | None:
        return next(iter(self._items("project = ? AND number = ?", project_id, number)), None)

    def children(self, *task_ids: str) -> list[Json]:
        """In any project that has been read."""
        return [
            item for some in in_batches(task_ids) for item in self._items(f"parent IN ({marks(some)})", *some)
        ]

    def numbers_by_id(self, project_id: str, task_ids: Collection[str]) -> dict[str, int]:
        query = "SELECT id, number FROM plane_tasks WHERE +project = ? AND item IS NOT NULL AND id IN"
        batches = in_batches(list(task_ids))
        return dict(
            row for some in batches for row in self._rows(f"{query} ({marks(some)})", project_id, *some)
        )

    def of_project(self, project_id: str) -> list[Json]:
        return self._items("project = ?", project_id)

    def numbers(self, project_id: str, stamp: int | None = None) -> set[int]:
        """With a `stamp`, only of the tasks that have not changed since."""
        query = "SELECT number FROM plane_tasks WHERE project = ? AND item IS NOT NULL AND stamp <= COALESCE(?, stamp)"
        return {row[0] for row in self._rows(query, project_id, stamp)}

    def highest_number(self, project_id: str) -> int:
        return int(self._rows("SELECT MAX(number) FROM plane_tasks WHERE project = ?", project_id)[0][0] or 0)

    def projects_with_children_of(self, project_id: str) -> set[str]:
        query = (
            "SELECT DISTINCT c.project FROM plane_tasks c CROSS JOIN plane_tasks p"
            " WHERE c.parent > '' AND c.project <> ?1 AND p.id = c.parent AND p.project = ?1"
        )
        return {row[0] for row in self._rows(query, project_id)}

    def changes_since(self, stamp: int) -> tuple[int, list[CachedChange]]:
        """With the stamp to ask from next time."""
        rows = self._rows("SELECT stamp, project, number, item FROM plane_tasks WHERE stamp > ?", stamp)
        changes = [
            CachedChange(project, number, item and json.loads(item)) for _, project, number, item in rows
        ]
        return max((row[0] for row in rows), default=stamp), changes

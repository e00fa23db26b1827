"""What a backup carries besides the store, so that work goes on after the state folder is lost.

It is put back only where something is missing: restoring yesterday's boards keeps today's links and checks.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
from contextlib import suppress

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import JsonFile

EMBEDDED_STORE = "boards.db"
WORKSPACES, CONTEXTS = "workspaces.json", "contexts.json"
# Each file, and the keys of it that are carried; None for all. A test keeps every file in one of these two.
CARRIED: dict[str, tuple[str, ...] | None] = {
    WORKSPACES: None,
    "validation.json": None,
    CONTEXTS: None,
    "permissions.json": ("gitModes", "denials"),  # what was allowed is asked for again
}
NOT_CARRIED = ("credentials.json", "commit-plans.json", "sql-tokens.json", "updates.json", "usage.json")

_PASSWORD = re.compile(
    r"(?<=://)([^:/@]*):[^@]*(?=@)|(?<=[?&])(?:ssl)?password=[^&]*&?"
    r"|(?<!\S)(?:ssl)?password\s*=\s*(?:'(?:\\.|[^'\\])*'|(?:\\.|\S)*)"
)


def pack(store_path: str, backup: sqlite3.Connection) -> None:
    """Put the files that lie beside the embedded store into its copy."""
    if os.path.basename(store_path) != EMBEDDED_STORE:
        return
    backup.execute("CREATE TABLE carried_files (name TEXT PRIMARY KEY, content TEXT NOT NULL)")
    for name, keys in CARRIED.items():
        with suppress(Refusal):  # a damaged file must not keep the boards from being backed up
            content = _file(store_path, name).read()
            content = {key: value for key, value in content.items() if keys is None or key in keys}
            text = json.dumps(_without_passwords(content))
            backup.execute("INSERT INTO carried_files VALUES (?, ?)", (name, text))


def unpack(draft: sqlite3.Connection) -> dict[str, Json]:
    """Take them out again. A backup from 0.1.0 has none."""
    if not draft.execute("SELECT 1 FROM sqlite_master WHERE name = 'carried_files'").fetchone():
        return {}
    rows = draft.execute("SELECT name, content FROM carried_files").fetchall()
    draft.execute("DROP TABLE carried_files")
    return {name: json.loads(content) for name, content in rows if name in CARRIED}


def put_back(store_path: str, files: dict[str, Json], boards: dict[str, str]) -> None:
    """`boards` has the name of each restored board that is a project's own, by that project."""
    if os.path.basename(store_path) != EMBEDDED_STORE:
        return
    for name, saved in files.items():
        if saved and name != WORKSPACES:
            with _file(store_path, name).edit() as content:
                _fill(content, saved, depth=3)
    with _file(store_path, WORKSPACES).edit() as content:
        _restore_workspaces(content, files.get(WORKSPACES, {}), boards)


def _restore_workspaces(content: Json, saved: Json, boards: dict[str, str]) -> None:
    linked = {(link["server"], link["worktree"]) for link in content.get("links", ())}
    lost = [link for link in saved.get("links", ()) if (link["server"], link["worktree"]) not in linked]
    if lost:
        content["links"] = [*lost, *content.get("links", ())]
    _fill(content, saved, depth=1)
    # The first record that fits a clone counts, and one made since the loss leads to no board.
    clones = {**saved.get("clones", {}), **content.get("clones", {})}
    in_use = {clone["project"] for clone in clones.values() if os.path.isdir(clone["path"])}
    awaited = {name: project for project, name in boards.items() if project not in in_use}
    for clone in clones.values():
        if clone["project"] not in boards and clone["name"] in awaited:
            clone["project"] = awaited.pop(clone["name"])
    if clones:
        content["clones"] = clones
    content.pop("awaited", None)
    if awaited:
        content["awaited"] = awaited  # the next new clone of that name is that project


def _fill(content: Json, saved: Json, depth: int) -> None:
    for key, value in saved.items():
        if key not in content:
            content[key] = value
        elif depth > 1 and isinstance(value, dict) and isinstance(content[key], dict):
            _fill(content[key], value, depth - 1)


def _without_passwords(value: object, name: str = "") -> object:
    if isinstance(value, dict):
        return {key: _without_passwords(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_passwords(item) for item in value]
    if name == "connectionString":
        return _PASSWORD.sub(r"\1", str(value)).rstrip("?& ")
    return value


def _file(store_path: str, name: str) -> JsonFile:
    return JsonFile(os.path.join(os.path.dirname(store_path), name))

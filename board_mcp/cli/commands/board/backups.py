"""Backing up the embedded store, and putting a backup in its place."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.progress import long_run
from board_mcp.cli.style import Line
from board_mcp.store import backups, daily, faults
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace.machine import EMBEDDED

_STORE = {"store": text("Another SQLite store than the state folder's, such as a team server's")}


def _path(typed: str) -> str:
    return os.path.abspath(os.path.expanduser(typed))


def _store(console: Console, arguments: Json) -> str:
    return _path(arguments["store"]) if arguments.get("store") else console.settings.store


@command(
    "backup",
    options={
        "output": text("The file, or a folder for it; default: the state folder's backups"),
        "list": switch("List the backups in the state folder"),
        "daily": switch("Make the daily backup now, if it is due"),
        "prune": switch("Delete all daily backups but the newest"),
        **_STORE,
    },
)
def backup(console: Console, arguments: Json) -> None:
    """Copy the embedded store, with all its boards, links and checks, while agents go on writing."""
    store = _store(console, arguments)
    if sum(bool(arguments.get(name)) for name in ("output", "list", "daily", "prune")) > 1:
        raise Refusal("USAGE", "Give only one of --output, --list, --daily and --prune.")
    if arguments.get("list"):
        console.show(_listed(store), _list_lines)
    elif arguments.get("prune"):
        console.require_writable()
        deleted = backups.prune(store, 1)
        console.show({"deleted": deleted}, lambda _: [[f"Deleted {count_of(len(deleted), 'daily backup')}."]])
    else:
        made = backups.back_up_daily(store) if arguments.get("daily") else _back_up(console, store, arguments)
        console.show({"file": made}, lambda _: [[f"Backed up to {made}" if made else "No backup is due."]])


def _back_up(console: Console, store: str, arguments: Json) -> str:
    target = backups.new_name(store, "manual")
    if arguments.get("output"):
        output = os.path.realpath(_path(arguments["output"]))
        is_folder = os.path.isdir(output) or arguments["output"].endswith("/")
        target = os.path.join(output, os.path.basename(target)) if is_folder else output
        if target.startswith(os.path.realpath(store)) or os.path.exists(target + "-wal"):
            raise invalid("output", "must not be a store that is in use")
        if not os.path.isdir(os.path.dirname(target)) or (
            os.path.exists(target) and not os.path.isfile(target)
        ):
            raise invalid("output", f"must be a file in a folder that exists, not {target}")
        if os.path.exists(target):
            console.confirm(f"Replace {target}?")
    with long_run(console):
        backups.back_up(store, target)
    with suppress(Refusal):
        if "store" not in arguments and (server := console.workspace(writing=False).server) != EMBEDDED:
            console.note(f"This folder's board is on {server}, and is not in this backup.")
    return target


def _listed(store: str) -> Json:
    answer: Json = {
        "backups": [{"file": path, "bytes": os.path.getsize(path)} for path in daily.backups(store)]
    }
    with suppress(FileNotFoundError), open(daily.attempt_file(store), errors="replace") as attempt:
        answer["dailyFailure"] = attempt.read()
    return answer


def _list_lines(answer: Json) -> Iterator[Line]:
    yield from [[f"{one['bytes'] / 1e6:7.1f} MB  {one['file']}"] for one in answer["backups"]] or [
        ["No backups."]
    ]
    if answer.get("dailyFailure"):
        yield [("The last daily backup failed: ", "red"), answer["dailyFailure"]]


@command("restore", "file?", options={"empty": switch("Start an empty store instead"), **_STORE})
def restore(console: Console, arguments: Json) -> None:
    """Put a backup in the embedded store's place. It is checked first, and what it replaces is kept."""
    store = _store(console, arguments)
    if bool(arguments.get("file")) == arguments.get("empty", False):
        raise Refusal("USAGE", "Name the backup to restore.", candidates=daily.backups(store)[:30])
    console.require_writable()
    file = _path(arguments["file"]) if arguments.get("file") else None
    if file and os.path.realpath(file) == os.path.realpath(store):
        raise invalid("file", "is the store itself")
    kept = backups.restore(store, file)
    undo = faults.store_command(store, "restore", kept) if kept and not kept.endswith("damaged.db") else None

    def render(_: Json) -> Iterator[Line]:
        yield [f"Restored {file}" if file else "Started an empty store."]
        if file and store == console.settings.store:
            yield [f"If a folder does not find its board: {command_line('workspace', 'link')}"]
        yield from [[f"What it replaced is kept in {kept}"]] if kept else []
        yield from [[f"To undo: {undo}"]] if undo else []

    console.show({"restored": file, "kept": kept, "undo": undo}, render)

"""Moving to a bigger home: a local board to a team server, or a server's SQLite file to PostgreSQL."""

from __future__ import annotations

import os
from contextlib import closing
from tempfile import TemporaryFile

from board_mcp.board.boards import summarize_board
from board_mcp.board.tracker import Tracker
from board_mcp.board.transaction import Target
from board_mcp.board.transfer.exporting import export_rows
from board_mcp.board.transfer.parts import parts_of_file
from board_mcp.cli.commands.board.transfer import report_lines
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.progress import long_run
from board_mcp.server.service import is_postgres, sqlite_path
from board_mcp.store.copying import copy_store
from board_mcp.store.postgres import PostgresStore
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace.links import choose_board, save_link
from board_mcp.workspace.machine import EMBEDDED, server_at
from board_mcp.workspace.tools import links
from board_mcp.workspace.tools.transfer import send_archive, with_files


@command(
    "migrate",
    options={
        "to": text("A team server's URL, or postgresql://…"),
        "from": text("For PostgreSQL: the SQLite file (default server.db in the state folder)"),
        "org": text("For a server: the organization, which you must own"),
        "name": text("For a server: the board's name there"),
        "dryRun": switch("For a server: report what would happen, and change nothing"),
    },
)
def migrate(console: Console, arguments: Json) -> None:
    """Copy this folder's board to a team server and link to it, or a whole server from SQLite to PostgreSQL.
    The original stays as it is."""
    destination = arguments.get("to", "")
    if destination.lower().startswith(("http://", "https://")):
        _board_to_server(console, server_at(destination), arguments)
    elif not is_postgres(destination):
        raise invalid("to", "must be a team server's URL, or postgresql://…")
    elif arguments.keys() - {"to", "from"}:
        raise Refusal("USAGE", "--org, --name and --dry-run are for copying a board to a server.")
    else:
        _store_to_postgres(console, sqlite_path(console.settings, arguments.get("from", "")), destination)


def _store_to_postgres(console: Console, path: str, conninfo: str) -> None:
    if not os.path.isfile(path):
        raise invalid("from", f"must name the server's SQLite file; there is none at {path}")
    with (
        closing(SqliteStore(path)) as source,
        closing(PostgresStore(conninfo)) as destination,
        long_run(console),
    ):
        copied = copy_store(source, destination)
    counts = ", ".join(count_of(copied[noun + "s"], noun) for noun in ("user", "board", "card", "event"))
    console.show(
        {"database": destination.name, "rows": copied},
        lambda _: [
            [f"Copied {counts} and all else to {destination.name}. Give it to `serve` as --database."]
        ],
    )


def _has_cards(tracker: Tracker, url: str) -> bool:
    try:
        return bool(tracker.run(summarize_board)["counts"])
    except Refusal as refusal:
        if refusal.code == "AUTH_REQUIRED":
            refusal.details["next"] = command_line("login", "--api-url", url)
        if refusal.code != "BOARD_NOT_FOUND":
            raise
        return False


def _board_to_server(console: Console, url: str, arguments: Json) -> None:
    is_dry = bool(arguments.get("dryRun"))
    machine = console.app.machine
    machine.api_url = EMBEDDED
    here = console.workspace(writing=not is_dry)
    if here.server != EMBEDDED:
        raise Refusal("NOT_EMBEDDED", "This folder is linked elsewhere. Only an embedded board is migrated.")
    local = here.tracker.run(summarize_board)
    if not local["board"]["id"]:
        raise Refusal("BOARD_REQUIRED", "This folder has no board yet, so there is nothing to copy.")
    links.refuse_if_in_progress(here)
    machine.api_url = url
    name = arguments.get("name") or local["board"]["name"]
    target: Target = {"source": "name", "board": name, "org": arguments.get("org", "")}
    server = machine.connect(url, target)
    if _has_cards(server, url) and not is_dry:
        console.confirm(f"{url} already has a board {name} with cards (--name makes another). Add to it?")
    with long_run(console), TemporaryFile() as file:
        archive = here.tracker.run(export_rows)
        file.writelines(part.encode() for part in with_files(here.tracker, archive))
        project = "" if console.board else here.clone.project
        report = send_archive(server, parts_of_file(file), me=local["user"], project=project, dryRun=is_dry)
    if archive["leftOut"]:
        console.note(f"Not copied: {'; '.join(archive['leftOut'])}.")
    if not is_dry and not console.board:
        there = console.workspace(writing=True)
        save_link(there, choose_board(there, "", report["board"]["id"]))
        console.note(f"This folder now uses the board on {url}.")
    console.show({**report, "dryRun": is_dry}, report_lines)

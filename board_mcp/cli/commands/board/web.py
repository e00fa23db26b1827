"""The boards in a browser."""

from __future__ import annotations

import os
import signal
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from board_mcp.board.boards import summarize_board
from board_mcp.board.page.live import ensure_board
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number, switch
from board_mcp.server.hosting import local_server
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import random_id, replace_file
from board_mcp.workspace.machine import EMBEDDED
from board_mcp.workspace.tools.monitor import WEB_PORT
from board_mcp.workspace.workspace import Workspace


@command(
    "web",
    options={
        "port": number(f"Default: {WEB_PORT}, or a free one if that is taken", most=65535),
        "noOpen": switch("Only print the link"),
    },
)
def web(console: Console, arguments: Json) -> None:
    """Open the board in a browser: this machine's until Ctrl-C, or the linked one on its team server."""
    workspace = console.workspace(writing=not console.settings.read_only)
    if workspace.server != workspace.boards_server:
        raise Refusal("NOT_SUPPORTED", "This folder is linked to Plane, whose own page shows its tasks.")
    board_id = _board_to_show(workspace)
    path = f"/?board={board_id}" if board_id else "/"
    should_open = not arguments.get("noOpen")
    if workspace.server != EMBEDDED:
        _print_link(console, workspace.server + path)
        if should_open:
            webbrowser.open(workspace.server + path)
        return
    try:
        server, token = local_server(console.settings, arguments.get("port", WEB_PORT))
    except Refusal:
        if "port" in arguments:
            raise
        server, token = local_server(console.settings)
    link = f"{server.url}{path}#token={token}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    opened = _opened_privately(link, console.settings.home) if should_open else nullcontext()
    with suppress(KeyboardInterrupt), closing(server), opened:
        _print_link(console, link)
        console.note("The link works once. Ctrl-C stops the board.")
        server.serve_forever()


def _board_to_show(workspace: Workspace) -> str:
    """A repository's own board is made if need be. Any other folder without a board gets none."""
    source = workspace.target["source"]
    if source == "none":
        return ""
    is_local_repository = workspace.server == EMBEDDED and workspace.checkout.common_dir
    if source == "repository" and is_local_repository and workspace.writing:
        return workspace.tracker.run(ensure_board)
    return workspace.tracker.run(summarize_board)["board"]["id"]


def _print_link(console: Console, link: str) -> None:
    console.show({"url": link}, lambda answer: [[(link, "")]])
    print(end="", flush=True)


@contextmanager
def _opened_privately(link: str, home: str) -> Iterator[None]:
    """Other users can read a browser's command line, so it is given a private file that leads to the link."""
    page = Path(home, f"web-{random_id(8)}.html")
    replace_file(str(page), f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">'.encode())
    # Some browsers do not return until they are closed.
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            os.unlink(page)

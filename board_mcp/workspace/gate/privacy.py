"""Keeps this machine's paths from a board that others read: a ticket goes by a name, and a run is cleaned."""

from __future__ import annotations

import os
import re
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress

from board_mcp.board.gate.records import CheckResult, Run
from board_mcp.toolkit.system.files import random_id
from board_mcp.workspace.checkout.worktrees import find_checkout, worktrees
from board_mcp.workspace.gate.tickets import NAMES_FOLDER, Ticket

_SHORTEST_HOST_NAME = 6  # a shorter one is too likely to be an ordinary word


def name_ticket(home: str, ticket: Ticket) -> str:
    """A name by which `find_ticket` finds it on this machine."""
    links = os.path.join(home, NAMES_FOLDER)
    os.makedirs(links, 0o700, exist_ok=True)
    for link in os.listdir(links):
        if not os.path.exists(os.path.join(links, link)):
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(links, link))
    name = random_id()
    os.symlink(ticket.folder, os.path.join(links, name))
    return name


def local_name_remover(root: str) -> Callable[[str], str]:
    host = socket.gethostname()
    private = {tempfile.gettempdir(): "$TMPDIR", os.path.expanduser("~"): "~"}
    main = worktrees(find_checkout(root)).get("") if os.path.isdir(root) else None
    private.update({main.root if main else root: "$MAIN_CHECKOUT", root: "."})
    if len(host) >= _SHORTEST_HOST_NAME:
        private[host] = "$HOSTNAME"
    longest_first = sorted((text for text in private if len(text) > 1), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])")
    return lambda text: pattern.sub(lambda found: private[found[0]], text)


def without_local_names(run: Run, root: str) -> Run:
    clean = local_name_remover(root)
    steps: list[CheckResult] = [{**step, "command": clean(step["command"])} for step in run["steps"]]
    for step in steps:
        if "failing" in step:
            step["failing"] = list(map(clean, step["failing"]))
    return {**run, "steps": steps, "log": clean(run["log"])[-20_000:]}

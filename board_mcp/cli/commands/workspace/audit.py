"""Reading the audit log."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number, text
from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.audit import AUDIT_FILE
from board_mcp.toolkit.system.jsontext import compact, parse
from board_mcp.toolkit.system.text import fold


@command(
    "audit",
    options={
        "limit": number("How many of the newest entries (default 50)", 1),
        "action": text("Only actions that begin so, such as github or git_push"),
    },
)
def show_audit(console: Console, arguments: Json) -> None:
    """Show the audit log: approvals, and what was done to repositories and other systems."""
    wanted = fold(arguments.get("action", ""))
    lines: deque[bytes] = deque(maxlen=arguments.get("limit", 50))
    with suppress(FileNotFoundError), open(os.path.join(console.settings.home, AUDIT_FILE), "rb") as log:
        lines.extend(line for line in log if not wanted or str(_entry(line)["action"]).startswith(wanted))
    console.show({"entries": list(map(_entry, lines))}, _entries)


def _entry(line: bytes) -> Json:
    with suppress(ValueError):
        entry = parse(line.decode())
        if isinstance(entry, dict) and {"at", "action"} <= entry.keys():
            return entry
    return {"at": "", "action": "unreadable", "line": line.decode("utf-8", "replace").strip()}


def _entries(answer: Json) -> Iterator[Line]:
    for entry in answer["entries"]:
        facts = (
            f"{name}={compact(value)}"
            for name, value in entry.items()
            if name not in ("at", "action") and value not in (None, "")
        )
        yield [(f"{entry['at']}  ", "dim"), (f"{entry['action']}  ", "bold"), " ".join(facts)]
    if not answer["entries"]:
        yield ["No entries."]

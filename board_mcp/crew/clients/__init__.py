"""The table of clients: how each is started, resumed and read. None of its configuration files is touched."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from typing import NamedTuple

from board_mcp.crew.clients import claude_code, codex, copilot, gemini, opencode, reading
from board_mcp.crew.clients.launch import Invocation, Launch
from board_mcp.crew.clients.reading import Reader
from board_mcp.crew.clients.trouble import TEMPORARY_FAILURE, Trouble


class Client(NamedTuple):
    name: str
    program: str
    start: Callable[[Launch], Invocation]
    readers: Sequence[Reader]
    lacking_for_sandbox: Callable[[], str] | None = None  # why it does not work here; empty if it does
    takes_a_list: bool = True  # of commands that it may run with no sandbox
    reports_cost: bool = False
    exit_statuses: dict[int, Trouble] = {}  # noqa: RUF012
    is_known: bool = True  # as opposed to the user's own command, which has no session to resume


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude-code",
            "claude",
            claude_code.start,
            [reading.read_claude_code],
            claude_code.lacking_for_sandbox,
            reports_cost=True,
        ),
        Client(
            "codex", "codex", codex.start, [reading.read_codex], codex.lacking_for_sandbox, takes_a_list=False
        ),
        Client(
            "gemini",
            "gemini",
            gemini.start,
            [reading.read_gemini],
            # An HTTP status comes modulo 256.
            exit_statuses={
                41: "sign-in",
                145: "sign-in",
                173: "limit",
                244: "outage",
                246: "outage",
                247: "outage",
            },
        ),
        Client("opencode", "opencode", opencode.start, [reading.read_opencode], reports_cost=True),
        Client("copilot", "copilot", copilot.start, [reading.read_copilot]),
    )
}


def any_command(program: str) -> Client:
    """It may wrap one of the clients, so all their readers are tried."""
    return Client(
        os.path.basename(program),
        program,
        lambda launch: Invocation(list(launch.own_words), launch.prompt),
        [read for client in CLIENTS.values() for read in client.readers],
        reports_cost=True,
        exit_statuses={TEMPORARY_FAILURE: "limit"},
        is_known=False,
    )


def client_named(typed: str) -> Client | None:
    name = "-".join(typed.lower().replace("_", " ").split())
    return next((client for client in CLIENTS.values() if name in (client.name, client.program)), None)


def installed_clients() -> list[str]:
    return [name for name, client in CLIENTS.items() if shutil.which(client.program)]

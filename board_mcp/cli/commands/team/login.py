"""Signing in to a team server, and out."""

from __future__ import annotations

import getpass
import sys
import time

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.team.accounts import server_account, sign_in_status

_POLL_SECONDS = 2


def read_secret(prompt: str) -> str:
    """Not as an argument, which other users could see in the list of processes."""
    return getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


@command("login", options={"withKey": switch("Store an API key, read from standard input")})
def login(console: Console, arguments: Json) -> None:
    """Sign in to a team server, by approving a code in the browser. Name the server with --api-url."""
    workspace = console.workspace(writing=False)
    account = server_account(workspace)
    if arguments.get("withKey"):
        console.call("auth_setup", {"apiKey": read_secret(f"API key for {account.url}: ")})
    else:
        begun = console.call("login")
        console.note(f"Open {begun['url']}\nand approve the code {begun['code']}. Waiting…")
        while (reason := account.collect_login()) in ("authorization_pending", "slow_down"):
            time.sleep(_POLL_SECONDS)
        if reason:
            outcome = "was denied" if reason == "access_denied" else "has expired"
            raise Refusal("AUTH_REQUIRED", f"The code {outcome}. Nothing was changed.")
    if account.environment_key():
        console.note("BOARD_MCP_API_KEY is set, and wins over what was stored.")
    status = {"server": account.url, **sign_in_status(workspace)}
    console.show(status, lambda _: [[f"Signed in to {account.url} as {status.get('user')}."]])


@command("logout")
def logout(console: Console, arguments: Json) -> None:
    """Forget the credential for the team server."""
    console.show(
        console.call("logout"),
        lambda answer: [
            [line] for line in (f"Signed out of {answer['signedOut']}.", *answer.get("warnings", ()))
        ],
    )

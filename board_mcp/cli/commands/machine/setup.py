"""Registering this file with the MCP clients on this machine."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from getpass import getpass

from board_mcp.board.names import choose
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.hook import run_hook
from board_mcp.cli.style import Line
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.instructions import INSTRUCTIONS
from board_mcp.toolkit.settings import OPTIONS, Settings
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.install.clients import (
    CLIENTS,
    DEFAULT_NAME,
    ConfigEdit,
    InstalledClient,
    ServerChange,
)
from board_mcp.workspace.install.hooks import LAYOUTS, HookChange
from board_mcp.workspace.team.accounts import auth_setup

_NAMES = ", ".join(client.name for client in CLIENTS)
FOR_AGENTS_MD = f"## The task board\n\nUse the board-mcp tools. {INSTRUCTIONS}"
_HEADLINES = {  # planned, and done
    "add": ("will be added", "added"),
    "update": ("will be updated", "updated"),
    "remove": ("will be removed", "removed"),
}


@command(
    "setup",
    options={
        "client": {
            "type": "array",
            "items": {"type": "string", "maxLength": 50},
            "description": f"{_NAMES}; default all that are installed",
        },
        "name": text(f"the server's name in the client; default {DEFAULT_NAME}"),
        "key": text("an API key for the team server at --api-url, stored privately; - reads it from stdin"),
        "hooks": switch("also add hooks that keep an agent on its card; with --remove, take out only those"),
        "dryRun": switch("only show what would change"),
        "print": switch("only print the entries, to paste by hand"),
        "printInstructions": switch("only print a few lines for an AGENTS.md"),
        "remove": switch("take the registration out"),
    },
)
def setup(console: Console, arguments: Json) -> int:
    """Register this file with your MCP clients. Options such as --toolsets and --home go into the entry."""
    if arguments.get("printInstructions"):
        console.show({"instructions": FOR_AGENTS_MD}, lambda answer: [[answer["instructions"]]])
        return 0
    name, remove = arguments.get("name", ""), arguments.get("remove", False)
    if name and not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,29}", name):
        raise invalid("name", "must be a letter and up to 29 more letters, digits or hyphens")
    options = _options(console.settings)
    servers = [ServerChange(client, name, options, remove=remove) for client in _clients(arguments)]
    hooks = [HookChange(s.client, s.words, remove=remove) for s in servers if s.client.name in LAYOUTS]
    changes: list[ConfigEdit] = [] if remove and arguments.get("hooks") else [*servers]
    # Hooks that are there follow their server, and go with it.
    changes += [change for change in hooks if arguments.get("hooks") or change.is_registered]
    if arguments.get("print"):
        snippets = [{**_described(change), "snippet": _snippet(change)} for change in changes]
        console.show(
            {"clients": snippets},
            lambda _: [[f"{s['title']}, in {s['file']}:\n{s['snippet']}\n"] for s in snippets],
        )
        return 0
    due = [change for change in changes if change.action != "none" and not change.problem]
    key = "" if remove else arguments.get("key")
    answer: Json = {"applied": False}
    if (due or key) and not arguments.get("dryRun"):
        if due and not console.assume_yes:
            console.note("\n".join("".join(map(_plain, line)) for line in _report(changes, done=False)))
            console.confirm("Make these changes?")
        if key:
            answer["signedIn"] = _store_key(console, key)
        for change in due:
            change.make()
        if due and not (remove or console.assume_yes or "hooks" in arguments):
            changes += _offer(console, [hook for hook in hooks if hook not in changes and not hook.problem])
        answer["applied"] = True
    answer = pruned({**answer, "clients": list(map(_described, changes))})
    console.show(answer, lambda _: _report(changes, done=answer["applied"], key_stored="signedIn" in answer))
    return int(any(change.problem for change in changes))


def _offer(console: Console, hooks: list[HookChange]) -> list[HookChange]:
    """Returns those that were added."""
    question = (
        f"Add hooks to {', '.join(hook.client.title for hook in hooks)}? They remind an agent of its card at a"
        " start, and once when it stops halfway. Type yes or no:"
    )
    if not hooks or console.ask(question).lower() not in ("yes", "y"):
        return []
    for hook in hooks:
        hook.make()
    return hooks


def _options(settings: Settings) -> dict[str, str]:
    """Every option of the server that is set goes into the entry, since some clients hide the environment."""
    Catalog(settings)  # a misspelt toolset is refused here, not at the client's next start
    folders = {"home": settings.home, "workspace": settings.workspace}
    options = {}
    for option, (takes_value, _) in OPTIONS.items():
        if settings.text(option) and takes_value:
            options[option] = folders.get(option) or settings.text(option)
        elif settings.text(option):
            options[option] = str(settings.switch(option)).lower()
    return options


def _clients(arguments: Json) -> list[InstalledClient]:
    def spellings(client: InstalledClient) -> list[str]:
        return [client.name, client.title, client.title.replace(" ", "-"), client.program]

    named = [choose("client", "client", wanted, CLIENTS, spellings) for wanted in arguments.get("client", ())]
    found = list(dict.fromkeys(named)) or [client for client in CLIENTS if client.is_installed()]
    if not found and not arguments.get("print") and not arguments.get("remove"):
        raise Refusal(
            "NO_CLIENT_FOUND",
            f"No MCP client was found. Name one with --client ({_NAMES}), or paste an entry by hand.",
            next=command_line("setup", "--print"),
        )
    return found or list(CLIENTS)


def _store_key(console: Console, key: str) -> Json:
    """Not as a tool, since --read-only and --disable are meant for the server that is being registered."""
    if key == "-":
        key = getpass("API key: ") if sys.stdin.isatty() else sys.stdin.readline()
    return dict(auth_setup(console.app.workspace(writing=True), key))


def _snippet(change: ConfigEdit) -> str:
    return change.file.snippet(change.name, change.entry)


def _described(change: ConfigEdit) -> Json:
    return {
        "client": change.client.name,
        "title": change.client.title,
        "file": str(change.file.path),
        "name": change.name,
        "action": "manual" if change.problem else change.action,
        "command": None if change.removes else change.words,
        "problem": change.problem or None,
        "snippet": _snippet(change) if change.problem and not change.removes else None,
    }


def _plain(part: str | tuple[str, str]) -> str:
    return part if isinstance(part, str) else part[0]


def _report(changes: list[ConfigEdit], *, done: bool, key_stored: bool = False) -> Iterator[Line]:
    for change in changes:
        title, file = (f"{change.client.title}: ", "bold"), change.file
        if change.problem:
            yield [title, (f"left to you, since {change.problem}", "yellow")]
            by_hand = (
                f"Take {change.name} out of {file.path}."
                if change.removes
                else f"Merge this into {file.path}:"
            )
            yield [f"  {by_hand}" + ("" if change.removes else f"\n{_snippet(change)}")]
        elif change.action == "none":
            named = "the hooks are" if isinstance(change, HookChange) else f"{change.name} is"
            yield [title, f"{named} not registered" if change.removes else f"{named} registered already"]
        else:
            yield [title, (f"{change.name} {_HEADLINES[change.action][done]}", "green")]
            details = [
                ("file", str(file.path)),
                ("backup", file.backup if file.had_content else ""),
                ("was", shlex.join(change.old_words)),
                ("starts", "" if change.removes else shlex.join(change.words)),
                *(("through", shlex.join(words)) for words in change.commands),
                ("note", "" if change.removes else change.note),
            ]
            for label, value in details:
                if value:
                    yield [(f"  {label:<8}", "dim"), value]
    if key_stored:
        yield ["The key is stored in the state folder; no client's file holds it."]
    if done:
        yield [f"Restart your clients. To check: {command_line('doctor')}"]


@command(
    "hook",
    "client?",
    "process?",
    options={"client": text("the client that calls", tuple(LAYOUTS)), "process": text("its process id")},
)
def hook(console: Console, arguments: Json) -> int:
    """Answer an agent client's event, which it reads from stdin. `setup --hooks` registers this."""
    return run_hook(console.settings, arguments.get("client", ""), arguments.get("process", ""))

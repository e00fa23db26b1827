"""Which agents the options name."""

from __future__ import annotations

import os

from board_mcp.cli.console import Console
from board_mcp.crew.clients import CLIENTS, Client, any_command, client_named, installed_clients
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.workspace.checkout.git import ask_git

CLIENT_ARG: Json = {
    "type": "array",
    "items": {"type": "string"},
    "description": "One more argument for the client; among several, as codex:--model=NAME",
}
REVIEW: Json = {
    "type": "string",
    "alone": "same",  # its value where none is given
    "description": "Have a second agent read each card before it lands: of this client, or else of the same",
}


def chosen_agents(console: Console, arguments: Json) -> list[ChosenAgent]:
    """From `client`, `clientArg`, `allowNetwork` and `command`, in the order in which they take over."""
    if "command" in arguments:
        return [_own_command(arguments)]
    typed = [name for name in arguments.get("client", "").split(",") if name.strip()]
    clients = [_known(name, "client") for name in typed or [_installed_one(console)]]
    clients = list({client.name: client for client in clients}.values())
    for_whom = [_split(word) for word in arguments.get("clientArg", ())]
    in_use = [client.name for client in (*clients, client_named(arguments.get("review", ""))) if client]
    for client, word in for_whom:
        if client and client.name not in in_use:
            raise invalid("clientArg", f"names {client.name}, which is not in use", candidates=in_use)
        if client is None and len(clients) > 1:
            raise invalid(
                "clientArg", f"must name its client where there are several, as in {in_use[0]}:{word}"
            )
    return [_agent(client, arguments, takes_unnamed=True) for client in clients]


def chosen_reviewers(arguments: Json, authors: list[ChosenAgent]) -> list[ChosenAgent]:
    if "review" not in arguments:
        return []
    if arguments["review"] == REVIEW["alone"]:
        return authors
    client = _known(arguments["review"], "review")
    return [author for author in authors if author.client is client] or [
        _agent(client, arguments, takes_unnamed=False)
    ]


def _agent(client: Client, arguments: Json, *, takes_unnamed: bool) -> ChosenAgent:
    words = [
        word
        for named, word in map(_split, arguments.get("clientArg", ()))
        if named is client or (named is None and takes_unnamed)
    ]
    return ChosenAgent(client, words, arguments.get("allowNetwork", False))


def _split(typed: str) -> tuple[Client | None, str]:
    name, colon, word = typed.partition(":")
    client = client_named(name) if colon else None
    return (client, word) if client else (None, typed)


def _known(name: str, field: str) -> Client:
    client = client_named(name)
    if client is None:
        problem = "is not a known one. For another, give its command after `--`"
        raise invalid(field, problem, candidates=list(CLIENTS))
    return client


def _installed_one(console: Console) -> str:
    installed = installed_clients()
    if not installed:
        programs = ", ".join(client.program for client in CLIENTS.values())
        raise Refusal(
            "PROGRAM_MISSING", f"None of {programs} is on PATH. Or give your agent's command after `--`."
        )
    if len(installed) == 1:
        return installed[0]
    message = "Several clients are installed. Say which with `client`."
    return console.choose(
        Refusal("CLIENT_AMBIGUOUS", message, field="client", candidates=installed), installed
    )


def _own_command(arguments: Json) -> ChosenAgent:
    words = arguments["command"]
    has_unnamed = any(client is None for client, _ in map(_split, arguments.get("clientArg", ())))
    if not words or has_unnamed or "client" in arguments:
        raise Refusal("USAGE", "Give either --client, with any --client-arg, or a whole command after `--`.")
    # It will run in each card's worktree, where a path from here would lead elsewhere.
    program = os.path.abspath(words[0]) if os.sep in words[0] else words[0]
    rest = [os.path.abspath(word) if _is_only_here(word) else word for word in words[1:]]
    return ChosenAgent(any_command(program), [program, *rest])


def _is_only_here(word: str) -> bool:
    """Whether it names a file that a worktree would not have, such as the agent's own script."""
    return os.path.isfile(word) and not ask_git(".", "--literal-pathspecs", "ls-files", "--", word)

"""Contexts, and the decisions about them that only a person can make."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

from board_mcp.board.names import choose
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.cli.style import Line, table
from board_mcp.connectors import contexts
from board_mcp.connectors.postgres.connection import connected, privileges
from board_mcp.connectors.ssh.hostkeys import fingerprint_of
from board_mcp.connectors.ssh.session import forget_key
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.jsontext import parse
from board_mcp.workspace.machine import Machine

_IN_CONTEXT = {"context": text("Default: the active one")}


def _machine(console: Console) -> Machine:
    return console.workspace(writing=True).machine


@command(
    "context setup",
    "name?",
    tool="context_setup",
    options={"file": text("The context as JSON, or - for stdin: this keeps passwords off the command line")},
    without=("board",),
)
def setup(console: Console, arguments: Json) -> None:
    """Save a named set of databases and hosts. With --board, that board is used outside a repository."""
    read = _read(arguments.pop("file")) if arguments.get("file") else {}
    given = {**read, **arguments, **({"board": console.board} if console.board else {})}
    wanted = check_arguments(console.app.toolbox.entry("context_setup")["input"], given)

    def approve(what: str, command: str) -> None:
        console.confirm(f"Do you want to {what}?", in_person=True)

    console.show(pruned(contexts.set_up(_machine(console), wanted, approve)), _context)


def _read(path: str) -> Json:
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        content = file.read(1_000_000)
    try:
        return check_arguments({}, parse(content.decode(json.detect_encoding(content))))
    except ValueError as error:
        raise invalid("file", f"is not JSON: {error}") from None


@command("context get", "name?", tool="context_get")
def get(console: Console, arguments: Json) -> None:
    """Show a context, with its secrets masked."""
    console.show(console.call("context_get", arguments), _context)


@command("context list")
def list_contexts(console: Console, arguments: Json) -> None:
    """List the contexts."""

    def render(answer: Json) -> list[Line]:
        rows: list[Line] = [
            [
                one["name"],
                ("active" * one["active"], "green"),
                ", ".join(one.get("databases", []) + one.get("ssh", [])),
            ]
            for one in answer["contexts"]
        ]
        return table(rows, console.width) or [["No contexts."]]

    console.show(console.call("context_list"), render)


@command("context set-active", "name", tool="context_set_active")
def set_active(console: Console, arguments: Json) -> None:
    """Choose the context that the database and ssh tools use."""
    console.show(
        console.call("context_set_active", arguments), lambda answer: [[f"{answer['active']} is active."]]
    )


@command("context remove", "name", tool="context_remove")
def remove(console: Console, arguments: Json) -> None:
    """Forget a context."""
    console.confirm(f"Forget the context {console.call('context_get', arguments)['name']}?")
    console.show(
        console.call("context_remove", arguments), lambda answer: [[f"Removed {answer['removed']}."]]
    )


@command("context allow-writes", "target", options=_IN_CONTEXT)
def allow_writes(console: Console, arguments: Json) -> None:
    """Let agents write to a database, or run commands on a host. Needs a person at a terminal."""
    machine = _machine(console)
    context = contexts.find_context(machine, arguments.get("context", ""))
    kinds: tuple[contexts.Kind, ...] = ("databases", "ssh")
    named = [(kind, target["name"]) for kind in kinds for target in context.get(kind, ())]
    kind, name = choose(
        "target", "target", arguments["target"], named, lambda pair: (pair[1], "/".join(pair))
    )
    target = contexts.find_target(machine, kind, name, context["name"])
    act = "run any command on" if kind == "ssh" else "change data in"
    console.confirm(f"Let agents {act} {name} ({_address(target)})?", in_person=True)
    _grant(console, kind, target, "writes_allowed", readOnly=False)


@command("context accept-role", "database", options=_IN_CONTEXT)
def accept_role(console: Console, arguments: Json) -> None:
    """Let agents use a database's privileged role. Needs a person at a terminal."""
    target = contexts.find_target(
        _machine(console), "databases", arguments["database"], arguments.get("context", "")
    )
    with connected(target) as connection:
        found = privileges(connection)
    if found is None:
        raise Refusal("NOTHING_TO_ACCEPT", f"The role of {target['name']} is not privileged.")
    risk = "Through the database's own functions and views, even a query may then reach the server."
    console.confirm(f"On {_address(target)}, {found[0]} {found[1]}. {risk} Accept it?", in_person=True)
    _grant(console, "databases", target, "role_accepted", acceptedRole=found[0])


@command(
    "context trust-host",
    "host",
    options={**_IN_CONTEXT, "pin": text("The key to pin: SHA256:… or a public key")},
)
def trust_host(console: Console, arguments: Json) -> None:
    """Forget a host's remembered and pinned key, or pin another. Needs a person at a terminal."""
    machine = _machine(console)
    target = contexts.find_target(machine, "ssh", arguments["host"], arguments.get("context", ""))
    pin = fingerprint_of(arguments.get("pin", ""), "pin")
    trusted = f"only {pin}" if pin else "whichever key it shows next, with no pin"
    console.confirm(f"For {target['name']} ({_address(target)}), trust {trusted}?", in_person=True)
    forget_key(machine.settings.home, target)
    _grant(console, "ssh", target, "host_trusted", pin=pin)


def _grant(
    console: Console, kind: contexts.Kind, target: Json, what: str, **changes: str | bool | None
) -> None:
    contexts.grant(_machine(console), kind, target, what, **changes)
    get(console, {"name": target["context"]})


def _address(target: Json) -> str:
    if "connectionString" in target:
        return contexts.masked(target)
    parts = ("", "user", "@"), ("", "host", ""), (":", "port", "")
    return "".join(f"{a}{target[name]}{z}" for a, name, z in parts if name in target)


def _context(answer: Json) -> Iterator[Line]:
    board = f", board {answer['board']}" if "board" in answer else ""
    yield [(answer["name"], "bold"), " (active)" * answer["active"], board]
    rows: list[Line] = [
        [
            (noun, "dim"),
            target["name"],
            target.get("connectionString") or _address(target),
            ("writable", "red") if target.get("readOnly") is False else ("read-only", "green"),
            ("privileged role accepted", "red")
            if "acceptedRole" in target
            else target.get("pinnedHostKey", ""),
        ]
        for kind, noun in (("databases", "database"), ("ssh", "host"))
        for target in answer.get(kind, ())
    ]
    yield from table(rows, None)

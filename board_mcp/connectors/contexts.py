"""Contexts: named sets of databases and hosts. A tool may tighten their guards; only a person loosens one."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, TypedDict
from urllib.parse import urlencode

from board_mcp.board.names import choose, matching, refuse_if_taken
from board_mcp.board.paging import paged
from board_mcp.connectors.ssh.hostkeys import fingerprint_of
from board_mcp.store.libpq import describe, parse_conninfo
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.active_context import CONTEXTS_FILE, active_context, all_contexts
from board_mcp.workspace.machine import Machine

MOST_CONTEXTS = 100
MASK = "***"
Kind = Literal["databases", "ssh"]
Label = Annotated[str, Limit(100, 1)]
Text = Annotated[str, Limit(4000, 1)]
# Is given what would be loosened, and the command by which a person does that. Returns only if it may be.
Approval = Callable[[str, str], None]

_NOUNS = {"databases": "database", "ssh": "host"}
_ADDRESS = ("connectionString", "host", "user", "port", "keyPath")
# ssh puts these into the commands of its configuration, so none may be an option or hold a shell's syntax.
_SSH_WORDS = {"host": r"[A-Za-z0-9_:][A-Za-z0-9_.:-]*", "user": r"[A-Za-z0-9_][A-Za-z0-9_.@+-]*"}
_SHOWN_OPTIONS = ("sslmode", "service", "hostaddr")


class _Database(TypedDict):
    name: Label
    connectionString: Text


class DatabaseEntry(_Database, total=False):
    readOnly: Annotated[bool, RARE]


class _Host(TypedDict):
    name: Label
    host: Label


class Host(_Host, total=False):
    user: Name
    port: Annotated[int, Limit(65535, 1), RARE]
    keyPath: Annotated[str, Limit(4096), RARE]
    readOnly: Annotated[bool, RARE]
    pinnedHostKey: Annotated[str, Limit(4000), "SHA256:… or the public key", RARE]


def _name(thing: Json) -> tuple[str]:
    return (thing["name"],)


@contextmanager
def _editing(machine: Machine) -> Iterator[Json]:
    all_contexts(machine)  # refuses a damaged file
    with machine.file(CONTEXTS_FILE).edit() as stored:
        stored.setdefault("contexts", [])
        stored.setdefault("pins", {})
        yield stored


def find_context(machine: Machine, name: str = "") -> Json:
    contexts = all_contexts(machine)
    if name:
        return choose("context", "name", name, contexts, _name)
    if active := active_context(machine):
        return active
    how = next_call("context_set_active" if contexts else "context_setup", name="…")
    raise Refusal(
        "CONTEXT_REQUIRED", "No context is active.", candidates=[one["name"] for one in contexts], next=how
    )


def find_target(machine: Machine, kind: Kind, name: str, context_name: str = "") -> Json:
    """With its `context`, and a host with its pin. A sole one needs no name."""
    context, noun = find_context(machine, context_name), _NOUNS[kind]
    targets = context.get(kind, [])
    if not name and len(targets) != 1:
        message = f"Say which {noun}." if targets else f"The context {context['name']} has no {noun}."
        setup = None if targets else next_call("context_setup", name=context["name"], **{kind: ["…"]})
        names = [target["name"] for target in targets]
        raise Refusal(f"{noun.upper()}_REQUIRED", message, field=noun, candidates=names, next=setup)
    target = choose(noun, noun, name, targets, _name) if name else targets[0]
    if kind == "ssh":
        _check_host(target, "contexts.json: ")
    pin = _pin_of(machine.file(CONTEXTS_FILE).read(), target)
    return {**target, "context": context["name"], "pinnedHostKey": pin}


def person_command(verb: str, context: str, target: str) -> str:
    return command_line("context", verb, target, "--context", context)


def require_writable(target: Json) -> None:
    if target.get("readOnly") is not False:
        message = f"{target['name']} is read-only. Only a person at a terminal can change that."
        raise Refusal(
            "READ_ONLY", message, next=person_command("allow-writes", target["context"], target["name"])
        )


def _pin_key(host: Json) -> str:
    return f"{host['host'].lower()}:{host.get('port', 22)}"


def _pin_of(stored: Json, target: Json) -> str | None:
    """A pin belongs to the host, and outlives its target, or removing and adding one would drop it."""
    return stored.get("pins", {}).get(_pin_key(target)) if "host" in target else None


def _same_address(one: Json, other: Json) -> bool:
    return all(one.get(part) == other.get(part) for part in _ADDRESS)


def _check_host(host: Json, prefix: str) -> None:
    for part, pattern in _SSH_WORDS.items():
        if host.get(part) and not re.fullmatch(pattern, host[part]):
            raise invalid(prefix + part, "must be a plain name; give host, user and port each on its own")
    if host.get("keyPath") and not re.fullmatch(r"(?:/|~/)[^\x00-\x1f%$]+", host["keyPath"]):
        raise invalid(prefix + "keyPath", "must begin with / or ~/, and hold no % or $")


def masked(database: Json) -> str:
    options = parse_conninfo(database["connectionString"])
    password = {"user": f"{options.get('user', '')}:{MASK}"} if "password" in options else {}
    query = urlencode({name: options[name] for name in _SHOWN_OPTIONS if name in options})
    return f"postgresql://{describe({**options, **password})}{query and '?'}{query}"


def _database(given: Json, former: Json, prefix: str) -> Json:
    if given["connectionString"] == (former and masked(former)):  # as context_get gave it
        return {"connectionString": former["connectionString"]}
    if parse_conninfo(given["connectionString"]).get("password") == MASK:
        raise invalid(
            prefix + "connectionString", "has a masked password. Give the real one, or none to use .pgpass"
        )
    return {"connectionString": given["connectionString"]}


def _host(given: Json, former: Json, prefix: str) -> Json:
    _check_host(given, prefix)
    return {part: given[part] for part in _ADDRESS if given.get(part)}


def _targets(stored: Json, context: Json, kind: Kind, wanted: list[Json], approve: Approval) -> list[Json]:
    """A target keeps what a person has granted it for as long as it leads to the same place."""
    targets: list[Json] = []
    for index, given in enumerate(wanted):
        name, prefix = given["name"].strip(), f"{kind}[{index}]."
        refuse_if_taken(_NOUNS[kind], name, [target["name"] for target in targets])
        former: Json = next(iter(matching(name, context.get(kind, []), _name)), {})
        address = (_host if kind == "ssh" else _database)(given, former, prefix)
        target = {
            **(former if _same_address(former, address) else {"readOnly": True}),
            **address,
            "name": name,
        }
        if given.get("readOnly") is False and target.get("readOnly") is not False:
            approve(f"allow writes on {name}", person_command("allow-writes", context["name"], name))
        target["readOnly"] = given.get("readOnly", target.get("readOnly", True))
        if kind == "ssh":
            pins = {_pin_of(stored, target), _pin_of(stored, former)} - {None}
            key = given.get("pinnedHostKey")
            pin = _pin_of(stored, target) if key is None else fingerprint_of(key, prefix + "pinnedHostKey")
            if pins - {pin}:
                approve(
                    f"change the pinned key of {name}", person_command("trust-host", context["name"], name)
                )
            _set_pin(stored, target, pin)
        targets.append(target)
    return targets


def _set_pin(stored: Json, host: Json, pin: str | None) -> None:
    stored["pins"].pop(_pin_key(host), None)
    stored["pins"].update({_pin_key(host): pin} if pin else {})


def set_up(machine: Machine, wanted: Json, approve: Approval) -> Json:
    name = wanted["name"].strip()
    with _editing(machine) as stored:
        contexts = stored["contexts"]
        context = next(iter(matching(name, contexts, _name)), None)
        if context is None:
            if len(contexts) >= MOST_CONTEXTS:
                raise Refusal("LIMIT_REACHED", f"There may be {MOST_CONTEXTS} contexts.")
            contexts.append(context := {"name": name})
        if len(contexts) <= 2:  # the sole one stays active when a second comes
            stored["active"] = stored.get("active") or contexts[0]["name"]
        if wanted.get("board") is not None:
            context["board"] = wanted["board"]
        for kind in ("databases", "ssh"):
            if wanted.get(kind) is not None:
                context[kind] = _targets(stored, context, kind, wanted[kind], approve)
    return context_get(machine, context["name"])


def grant(machine: Machine, kind: Kind, target: Json, what: str, **changes: str | bool | None) -> None:
    """Record a person's decision about the target that they were shown."""
    with _editing(machine) as stored:
        context = choose("context", "context", target["context"], stored["contexts"], _name)
        present = choose(_NOUNS[kind], "target", target["name"], context[kind], _name)
        if not _same_address(present, target):
            raise Refusal("TARGET_CHANGED", f"{target['name']} was changed meanwhile. Run this again.")
        audit(machine.settings.home, what, context=context["name"], target=target["name"], **changes)
        if "pin" in changes:
            _set_pin(stored, present, str(changes.pop("pin") or ""))
        present.update(changes)


def _refuse_to_loosen(what: str, command: str) -> None:
    message = (
        f"Only a person at a terminal can {what}. Nothing was changed: save it without that, then ask them."
    )
    raise Refusal("PERSON_REQUIRED", message, next=command)


@tool(toolset="contexts", effect=Effect.WRITE)
def context_setup(
    machine: Machine,
    name: Label,
    board: Annotated[Name | None, "Used outside a repository", RARE] = None,
    databases: Annotated[list[DatabaseEntry] | None, Limit(30)] = None,
    ssh: Annotated[list[Host] | None, Limit(30)] = None,
) -> Json:
    """Save a named set of read-only databases and hosts.

    A list that is given replaces the stored one. Only a person can make a target writable or change a pinned key.
    """
    return set_up(
        machine, {"name": name, "board": board, "databases": databases, "ssh": ssh}, _refuse_to_loosen
    )


@tool(toolset="contexts", effect=Effect.READ)
def context_get(machine: Machine, name: Name = "") -> Json:
    """A context, by default the active one; secrets masked."""
    context, stored = find_context(machine, name), machine.file(CONTEXTS_FILE).read()
    return {
        **_summary(machine, context),
        "databases": [
            {**database, "connectionString": masked(database)} for database in context.get("databases", ())
        ],
        "ssh": [{**host, "pinnedHostKey": _pin_of(stored, host)} for host in context.get("ssh", ())],
    }


def _summary(machine: Machine, context: Json) -> Json:
    return {
        "name": context["name"],
        "active": context == active_context(machine),
        "board": context.get("board"),
        **{kind: [target["name"] for target in context.get(kind, ())] for kind in _NOUNS},
    }


@tool(toolset="contexts", effect=Effect.READ, keep=("contexts",))
def context_list(machine: Machine, cursor: Annotated[Cursor, RARE] = "") -> Json:
    """All contexts."""
    return paged("contexts", [_summary(machine, context) for context in all_contexts(machine)], cursor)


@tool(toolset="contexts", effect=Effect.WRITE)
def context_set_active(machine: Machine, name: Label) -> Json:
    """Choose the context that db and ssh tools use."""
    with _editing(machine) as stored:
        stored["active"] = choose("context", "name", name, stored["contexts"], _name)["name"]
    return {"active": stored["active"]}


@tool(toolset="contexts", effect=Effect.GUARDED)
def context_remove(machine: Machine, name: Label) -> Json:
    """Forget a context.

    Its hosts' pinned and remembered keys stay.
    """
    with _editing(machine) as stored:
        context = choose("context", "name", name, stored["contexts"], _name)
        stored["contexts"].remove(context)
        if stored.get("active") == context["name"]:
            del stored["active"]
    return {"removed": context["name"], "active": (active_context(machine) or {}).get("name")}

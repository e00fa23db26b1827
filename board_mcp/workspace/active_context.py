"""Which of the named contexts is in force."""

from __future__ import annotations

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.machine import Machine

CONTEXTS_FILE = "contexts.json"
# The lists of a context, and the texts that each of their targets must have
_TARGETS = {"databases": ("name", "connectionString"), "ssh": ("name", "host")}


def _all_have(things: object, fields: tuple[str, ...]) -> bool:
    return isinstance(things, list) and all(
        isinstance(thing, dict) and isinstance(thing.get(field), str) for thing in things for field in fields
    )


def all_contexts(machine: Machine) -> list[Json]:
    file = machine.file(CONTEXTS_FILE)
    contexts: list[Json] = file.read().get("contexts", [])
    if not _all_have(contexts, ("name",)):
        raise file.damaged('"contexts" must be a list of objects, each with a name')
    for kind, fields in _TARGETS.items():
        if not all(_all_have(context.get(kind, []), fields) for context in contexts):
            raise file.damaged(f'"{kind}" must be a list of objects, each with {" and ".join(fields)}')
    return contexts


def active_context(machine: Machine) -> Json | None:
    """The chosen one, or the only one."""
    contexts, chosen = all_contexts(machine), machine.file(CONTEXTS_FILE).read().get("active")
    return next((context for context in contexts if len(contexts) == 1 or context["name"] == chosen), None)

"""Claude Code. A denial in any of its settings files wins over what is allowed here."""

from __future__ import annotations

import json
import os
from typing import Any

from board_mcp.crew.clients.commands import FORBIDDEN
from board_mcp.crew.clients.launch import Invocation, Launch, Powers, option, take_values
from board_mcp.crew.clients.sandboxes import lacking_for_bubblewrap, package_caches
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.jsontext import compact


def lacking_for_sandbox() -> str:
    return lacking_for_bubblewrap("socat")


def start(launch: Launch) -> Invocation:
    # Of several --settings only the last would count.
    own_settings, own_words = take_values(launch.own_words, "--settings")
    settings = _settings(launch.powers)
    for value in own_settings:
        settings = _merged(settings, _read_settings(value))
    words = [
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        *("--mcp-config", compact(launch.servers()), "--strict-mcp-config"),
        *("--permission-mode", "dontAsk" if launch.powers.kind == "read" else "acceptEdits"),
        *("--settings", compact(settings)),
        *option("--max-budget-usd", launch.budget and f"{launch.budget:.4f}"),
        *option("--resume", launch.session),
    ]
    return Invocation([*words, *own_words], launch.prompt)


def _settings(powers: Powers) -> Json:
    if powers.kind == "read":
        return {"permissions": {"allow": ["mcp__board"], "deny": ["Bash", "Edit", "Write", "NotebookEdit"]}}
    permissions = {
        "allow": ["mcp__board", *(f"Bash({command} *)" for command in powers.commands)],
        "deny": [f"Bash({command} *)" for command in FORBIDDEN],
    }
    if powers.has_network:
        permissions["allow"] += ["WebFetch", "WebSearch"]
    if powers.kind == "listed":
        return {"permissions": permissions}
    sandbox = {
        "enabled": True,
        "autoAllowBashIfSandboxed": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {"allowWrite": package_caches()},
        "network": {"allowLocalBinding": True, "allowedDomains": ["*"] if powers.has_network else []},
    }
    return {"permissions": permissions, "sandbox": sandbox}


def _read_settings(value: str) -> Json:
    try:
        if not value.lstrip().startswith("{"):
            with open(os.path.expanduser(value), encoding="utf-8-sig") as file:
                value = file.read()
        settings = json.loads(value)
    except (OSError, ValueError) as error:
        raise invalid("clientArg", f"has a --settings that cannot be read: {error}") from None
    if not isinstance(settings, dict):
        raise invalid("clientArg", "has a --settings that is no JSON object")
    return settings


def _merged(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return {**ours, **{name: _merged(ours.get(name), value) for name, value in theirs.items()}}
    if isinstance(ours, list) and isinstance(theirs, list):
        return [*ours, *theirs]
    return theirs

"""opencode. It has no sandbox. The last rule that matches wins, and ours come after the user's.

So the user's rules are read, and repeated after ours. Ours stand under names such as `bash*`: under the tool's plain
name they would be merged into the user's, in an order that is neither's.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from board_mcp.crew.clients.commands import FORBIDDEN
from board_mcp.crew.clients.launch import Invocation, Launch, option
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.install.client_files import settings_in

_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_Rules = dict[str, str]  # what to do, by pattern


def start(launch: Launch) -> Invocation:
    configuration = _from_variable(_VARIABLE)
    # With no server of ours, the one that `setup` registers is switched off.
    board = {"type": "local", "command": launch.server or ["true"], "enabled": bool(launch.server)}
    configuration["mcp"] = {**configuration.get("mcp", {}), "board": board}
    configuration["permission"] = {**_by_tool(configuration.get("permission")), **_permissions(launch)}
    words = ["opencode", "run", "--format", "json", *option("-s", launch.session), *launch.own_words]
    return Invocation(words, launch.prompt, {_VARIABLE: compact(configuration)})


def _permissions(launch: Launch) -> dict[str, _Rules]:
    powers = launch.powers
    if powers.kind == "read":
        return {f"{tool}*": {"*": "deny"} for tool in ("edit", "bash", "webfetch", "external_directory")}
    shell = {"*": "deny", **{f"{command} *": "allow" for command in powers.commands}}
    shell.update({f"{command} *": "deny" for command in FORBIDDEN})
    ours = {
        "edit": {"*": "allow"},
        "bash": shell,
        "webfetch": {"*": "allow" if powers.has_network else "deny"},
        "external_directory": {"*": "deny"},
    }
    for permissions in _own_permissions(launch.root):
        for name, own_rules in _by_tool(permissions).items():
            for tool, rules in ours.items():
                if fnmatchcase(tool, name):
                    _repeat(own_rules, rules)
    return {f"{tool}*": rules for tool, rules in ours.items()}


def _repeat(own_rules: _Rules, rules: _Rules) -> None:
    """The consent to the run answers a rule to ask about everything. No one is there to answer a narrower one."""
    for pattern, action in own_rules.items():
        if pattern != "*" or action == "deny":
            rules.pop(pattern, None)
            rules[pattern] = "allow" if action == "allow" else "deny"


def _by_tool(permissions: object) -> dict[str, _Rules]:
    if not isinstance(permissions, dict):
        return {"*": {"*": permissions}} if isinstance(permissions, str) else {}
    return {tool: rules if isinstance(rules, dict) else {"*": rules} for tool, rules in permissions.items()}


def _own_permissions(root: str) -> Iterator[object]:
    """From each place that opencode reads, in its order."""
    home = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "opencode")
    names = ("opencode.json", "opencode.jsonc")
    paths = [os.path.join(home, name) for name in ("config.json", *names)]
    paths += filter(None, [os.environ.get("OPENCODE_CONFIG")])
    folders = [root, os.path.join(root, ".opencode"), os.path.expanduser("~/.opencode")]
    folders += filter(None, [os.environ.get("OPENCODE_CONFIG_DIR")])
    folders += ["/etc/opencode", "/Library/Application Support/opencode"]
    paths += [os.path.join(folder, name) for folder in folders for name in names]
    for configuration in (*map(settings_in, paths), _from_variable(_VARIABLE)):
        tools = configuration.get("tools") or {}  # the older way to switch one off
        switched_off = [tool for tool in tools if tools[tool] is False]
        yield {"edit" if tool in ("write", "patch") else tool: "deny" for tool in switched_off}
        yield configuration.get("permission")
    yield _from_variable("OPENCODE_PERMISSION")


def _from_variable(name: str) -> Json:
    with suppress(ValueError):  # opencode itself reports that
        if isinstance(value := json.loads(os.environ.get(name, "")), dict):
            return value
    return {}

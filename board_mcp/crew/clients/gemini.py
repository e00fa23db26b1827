"""Gemini CLI. No flag supplies a server, so its folder gets settings that git ignores.

Its sandbox is not used. With no terminal, 0.72.0 waits for ever for an answer once that has refused a write, and runs
no command at all in a folder that has a Python virtual environment.
"""

from __future__ import annotations

import os

from board_mcp.crew.clients.commands import CHANGING_FILES, FORBIDDEN
from board_mcp.crew.clients.launch import Invocation, Launch, Powers, as_toml, option
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.install.client_files import settings_in

_IGNORING = "# board-mcp run removes these two files when its agent ends.\n/settings.json\n/.gitignore\n"
_SHELL = "run_shell_command"
_LEADING_OUTSIDE = rf"""(?:{"|".join(CHANGING_FILES)})\b[^;&|\x00]* ['"\\]*(?:/|~|\$|\.\.)"""


def start(launch: Launch) -> Invocation:
    policy = os.path.join(launch.scratch, "policy.toml")
    files = {policy: "".join(map(_as_rule, _rules(launch.powers)))}
    environment = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    if launch.server and _may_write_settings(launch.root):
        files[os.path.join(launch.root, ".gemini", ".gitignore")] = _IGNORING
        files[os.path.join(launch.root, ".gemini", "settings.json")] = compact(launch.servers())
    words = ["gemini", "-o", "stream-json", "--approval-mode"]
    words.append("default" if launch.powers.kind == "read" else "auto_edit")
    for path in (*_own_policies(launch.root), policy):
        words += ["--policy", path]
    words += [
        "--allowed-mcp-server-names",
        "board" if launch.server else "none",
        *option("-r", launch.session),
        *launch.own_words,
    ]
    return Invocation([*words, "-p", launch.prompt], "", environment, files)


def _may_write_settings(root: str) -> bool:
    settings, ignore = (os.path.join(root, ".gemini", name) for name in ("settings.json", ".gitignore"))
    is_left_over = read_bytes(ignore) == _IGNORING.encode()
    return is_left_over or not (os.path.lexists(settings) or os.path.lexists(ignore))


def _own_policies(root: str) -> list[str]:
    """--policy takes the place of the user's own, so they are named again."""
    home = os.path.join(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), ".gemini")
    named = [
        str(path)
        for folder in (home, os.path.join(root, ".gemini"))
        for path in settings_in(os.path.join(folder, "settings.json")).get("policyPaths") or ()
    ]
    return named or [os.path.join(home, "policies")]


def _rules(powers: Powers) -> list[Json]:
    """What is allowed has the lowest priority, so that each of the user's own rules comes first."""
    allow, deny = {"decision": "allow", "priority": 0}, {"decision": "deny", "priority": 1}
    rules: list[Json] = [{"mcpName": "board", "toolName": "*", **allow}]
    if powers.kind == "read":
        return [*rules, {"toolName": [_SHELL, "write_file", "replace"], **deny, "priority": 999}]
    rules.append({"toolName": _SHELL, "commandPrefix": FORBIDDEN, **deny})
    advice = "Name only files in the worktree, by paths that are relative to it."
    rules.append({"toolName": _SHELL, "commandRegex": _LEADING_OUTSIDE, "denyMessage": advice, **deny})
    if powers.has_network:
        rules.append({"toolName": "web_fetch", **allow})
    return [*rules, {"toolName": _SHELL, "commandPrefix": powers.commands, "allowRedirection": True, **allow}]


def _as_rule(rule: Json) -> str:
    return "[[rule]]\n" + "".join(f"{name} = {as_toml(value)}\n" for name, value in rule.items())

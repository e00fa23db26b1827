"""Gemini CLI. No flag supplies a server or a sandbox, so its folder gets settings that git ignores."""

from __future__ import annotations

import os

from board_mcp.crew.clients.commands import CHANGING_FILES, FORBIDDEN
from board_mcp.crew.clients.launch import Invocation, Launch, Powers, as_toml, option
from board_mcp.crew.clients.sandboxes import lacking_for_bubblewrap
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.python import virtual_environment
from board_mcp.workspace.install.client_files import settings_in

_IGNORING = "# board-mcp run removes these two files when its agent ends.\n/settings.json\n/.gitignore\n"
_OF_A_PYTHON_PROJECT = ("pyproject.toml", "setup.py", "requirements.txt", "Pipfile")
_SHELL = "run_shell_command"
# Its sandbox cannot be given the user's caches, and has a /tmp of its own.
_CACHES = {"UV_CACHE_DIR": "/tmp/uv", "npm_config_cache": "/tmp/npm", "GOCACHE": "/tmp/go-build"}
_LEADING_OUTSIDE = rf"""(?:{"|".join(CHANGING_FILES)}) (?:[^;&|]* )?['"\\]*(?:/|~|\$|\.\.)"""


def lacking_for_sandbox(root: str, has_network: bool) -> str:
    if has_network:
        return "it cannot be opened to the network"
    if not _may_write_settings(root):
        return "the project has its own .gemini/settings.json or .gemini/.gitignore"
    if not os.path.exists(os.path.join(root, ".gitignore")):
        return "it would add a .gitignore to the project, which has none"
    if _has_link_to_outside(root):
        return "it fails in a folder with a link that leads outside, as a Python virtual environment has"
    return lacking_for_bubblewrap()


def _has_link_to_outside(root: str) -> bool:
    """Or will have one, once it is set up."""
    for name in text_of(ask_git(root, "ls-files", "-z") or b"").split("\0"):
        path = os.path.join(root, name)
        if name.endswith(_OF_A_PYTHON_PROJECT):
            return True
        if os.path.islink(path) and not os.path.realpath(path).startswith(f"{root}/"):
            return True
    return bool(virtual_environment(root))


def start(launch: Launch) -> Invocation:
    if launch.powers.kind == "sandbox" and not _may_write_settings(launch.root):  # the card has added its own
        launch = launch._replace(powers=Powers("listed", ["git status", "git diff"]))
    policy = os.path.join(launch.scratch, "policy.toml")
    files = {policy: "".join(map(_as_rule, _rules(launch.powers)))}
    environment = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    settings = launch.servers()
    if launch.powers.kind == "sandbox":
        settings["security"] = {"toolSandboxing": True}
        environment.update(_CACHES)
        if not os.path.lexists(ignore := os.path.join(launch.root, ".geminiignore")):
            files[ignore] = ""  # the sandbox would make it, and leave it there
    if launch.server and _may_write_settings(launch.root):
        files[os.path.join(launch.root, ".gemini", ".gitignore")] = _IGNORING
        files[os.path.join(launch.root, ".gemini", "settings.json")] = compact(settings)
    words = ["gemini", "-o", "stream-json", "--approval-mode"]
    words.append("default" if launch.powers.kind == "read" else "auto_edit")
    for path in (*_own_policies(launch.root), policy):
        words += ["--policy", path]
    words += ["--allowed-mcp-server-names", "board", *option("-r", launch.session), *launch.own_words]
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
    any_arguments = {"toolName": _SHELL, "allowRedirection": True, **allow}
    if powers.kind == "sandbox":
        return [*rules, {**any_arguments, "allowCommandSubstitution": True}]
    advice = "Name only files in the worktree, by paths that are relative to it."
    rules.append({"toolName": _SHELL, "commandRegex": _LEADING_OUTSIDE, "denyMessage": advice, **deny})
    if powers.has_network:
        rules.append({"toolName": "web_fetch", **allow})
    return [*rules, {**any_arguments, "commandPrefix": powers.commands}]


def _as_rule(rule: Json) -> str:
    return "[[rule]]\n" + "".join(f"{name} = {as_toml(value)}\n" for name, value in rule.items())

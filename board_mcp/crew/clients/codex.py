"""Codex. It runs every command in its own sandbox, and has no list of allowed ones."""

from __future__ import annotations

import os

from board_mcp.crew.clients.launch import Invocation, Launch, as_toml, option, take_values
from board_mcp.crew.clients.sandboxes import failure_of, package_caches
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.leases import CARD_VARIABLE

_FOR_THE_SERVER = ("BOARD_MCP_", "GITHUB_", "GH_", "PLANE_", "SSH_AUTH_SOCK")
_IMPLYING_A_SANDBOX = ("--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo")


def lacking_for_sandbox() -> str:
    return failure_of("codex", "sandbox", "--", "true")


def start(launch: Launch) -> Invocation:
    words = ["codex", "exec", "--json", *_server(launch), *_sandbox_and_own_words(launch)]
    return Invocation([*words, *option("resume", launch.session), "-"], launch.prompt)


def _server(launch: Launch) -> list[str]:
    if not launch.server:
        return ["-c", 'mcp_servers.board={command="true",enabled=false}']  # the one that `setup` registers
    variables = {CARD_VARIABLE, *(name for name in os.environ if name.startswith(_FOR_THE_SERVER))}
    server = {
        "command": launch.server[0],
        "args": launch.server[1:],
        "env_vars": sorted(variables),
        "required": True,
        "default_tools_approval_mode": "approve",
    }
    table = ",".join(f"{name}={as_toml(value)}" for name, value in server.items())
    return ["-c", f"mcp_servers.board={{{table}}}"]


def _sandbox_and_own_words(launch: Launch) -> list[str]:
    """It refuses to be given a sandbox twice."""
    named, others = take_values(launch.own_words, "-s", "--sandbox")
    if launch.powers.kind == "read":
        return ["-s", "read-only", *(word for word in others if word not in _IMPLYING_A_SANDBOX)]
    words = []
    if not named and set(others).isdisjoint(_IMPLYING_A_SANDBOX):
        words += ["-s", "workspace-write"]
    for folder in (*package_caches(), *_index_folder(launch.root)):
        words += ["--add-dir", folder]
    if launch.powers.has_network:
        words += ["-c", "sandbox_workspace_write.network_access=true"]
    return [*words, *launch.own_words]


def _index_folder(root: str) -> list[str]:
    """git's own folder for a linked worktree, for `git mv`. Hooks and settings are not in it."""
    if not os.path.isfile(os.path.join(root, ".git")):
        return []
    return [os.path.dirname(find_checkout(root).own_path("index"))]

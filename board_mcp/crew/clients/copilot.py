"""Copilot CLI. Its sandbox has settings only in the user's own file, where the network is open by default."""

from __future__ import annotations

import os

from board_mcp.crew.clients.commands import FORBIDDEN
from board_mcp.crew.clients.launch import USAGE_FILE, Invocation, Launch
from board_mcp.toolkit.system.jsontext import compact


def start(launch: Launch) -> Invocation:
    words = [
        *("copilot", "--no-auto-update", "--no-ask-user", "--output-format", "json"),
        *("--additional-mcp-config", compact(launch.servers()), "--allow-all-mcp-server-instructions"),
        *("--usage-output-file", os.path.join(launch.scratch, USAGE_FILE)),
        "--allow-tool=board" if launch.server else "--deny-tool=board",
    ]
    if launch.powers.kind == "read":
        words += ["--deny-tool=write", "--deny-tool=shell"]
    else:
        words.append("--allow-tool=write")
        words += dict.fromkeys(f"--allow-tool={_rule(command)}" for command in launch.powers.commands)
        words += [f"--deny-tool={_rule(command)}" for command in FORBIDDEN]
    if launch.powers.has_network:
        words.append("--allow-all-urls")
    if launch.session:
        words.append(f"--resume={launch.session}")
    return Invocation([*words, *launch.own_words, "-p", launch.prompt])


def _rule(command: str) -> str:
    """It names a whole program, or one of git's commands."""
    if command.startswith("git "):
        return f"shell({command})"
    return f"shell({command.split()[0]}:*)"

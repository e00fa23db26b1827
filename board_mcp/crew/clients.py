"""How each client is started, resumed and read. None of its configuration files is touched.

Each gets the narrowest mode in which it can edit its worktree, use the board and run the gate's lines.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Sequence
from typing import NamedTuple

from board_mcp.crew import reading
from board_mcp.crew.reading import Reader, Trouble
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.workspace.checkout.worktrees import read_bytes

USAGE_FILE = "usage.json"  # in the scratch folder; it is read after the output, as one more event
_IGNORING = "# board-mcp run removes these two files when its agent ends.\n/settings.json\n/.gitignore\n"
_FOR_THE_SERVER = ("BOARD_MCP_", "GITHUB_", "GH_", "PLANE_", "SSH_AUTH_SOCK")


class Launch(NamedTuple):
    prompt: str
    server: list[str]  # the command that starts board-mcp
    allowed: list[str]  # shell commands, each with any further arguments
    root: str  # the card's worktree
    scratch: str  # a private folder that lasts as long as the agent
    own_words: Sequence[str]  # the user's: --client-arg, or a whole command
    budget: float | None = None  # in dollars
    session: str = ""  # to resume


class Invocation(NamedTuple):
    words: list[str]
    standard_input: str = ""
    environment: dict[str, str] = {}  # noqa: RUF012
    files: dict[str, str] = {}  # noqa: RUF012 - by path; they last as long as the agent


class Client(NamedTuple):
    name: str
    program: str
    start: Callable[[Launch], Invocation]
    readers: Sequence[Reader]
    reports_cost: bool = False
    exit_statuses: dict[int, Trouble] = {}  # noqa: RUF012
    resumes: bool = True
    runs_lines: bool = True  # the gate's. Where the client denies them, the server runs the checks.


def _option(name: str, value: object) -> list[str]:
    return [name, str(value)] if value else []


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _servers(launch: Launch) -> dict[str, object]:
    return {"mcpServers": {"board": {"command": launch.server[0], "args": launch.server[1:]}}}


def _claude_code(launch: Launch) -> Invocation:
    rules = ["mcp__board", *(f"Bash({command} *)" for command in launch.allowed)]
    words = [
        *("claude", "-p", "--output-format", "stream-json", "--verbose"),
        *("--mcp-config", compact(_servers(launch)), "--strict-mcp-config"),
        *("--permission-mode", "acceptEdits", "--settings", compact({"permissions": {"allow": rules}})),
        *_option("--max-budget-usd", launch.budget and f"{launch.budget:.4f}"),
        *_option("--resume", launch.session),
    ]
    return Invocation([*words, *launch.own_words], launch.prompt)


def _codex(launch: Launch) -> Invocation:
    server = {
        "command": launch.server[0],
        "args": launch.server[1:],
        "env_vars": sorted(name for name in os.environ if name.startswith(_FOR_THE_SERVER)),
        "required": True,
        "default_tools_approval_mode": "approve",
    }
    table = ",".join(f"{name}={_toml(value)}" for name, value in server.items())
    # It refuses to be given a sandbox twice.
    is_chosen = any(
        word.startswith(("-s", "--sandbox", "--dangerously-bypass-app")) for word in launch.own_words
    )
    sandbox = [] if is_chosen else ["-s", "workspace-write"]
    words = ["codex", "exec", "--json", *sandbox, "-c", f"mcp_servers.board={{{table}}}", *launch.own_words]
    return Invocation([*words, *_option("resume", launch.session), "-"], launch.prompt)


def _gemini(launch: Launch) -> Invocation:
    """No flag supplies a server, so the worktree gets settings that git ignores, unless the project has its own."""
    rules = [
        'mcpName = "board"\ntoolName = "*"\ndecision = "allow"\npriority = 1',
        'mcpName = "board"\ntoolName = "call_guarded"\ndecision = "deny"\npriority = 2',
        f'toolName = "run_shell_command"\ncommandPrefix = {_toml(launch.allowed)}\ndecision = "allow"\npriority = 1',
    ]
    policy = os.path.join(launch.scratch, "policy.toml")
    files = {policy: "".join(f"[[rule]]\n{rule}\n" for rule in rules)}
    settings, ignore = (
        os.path.join(launch.root, ".gemini", name) for name in ("settings.json", ".gitignore")
    )
    is_left_over = read_bytes(ignore) == _IGNORING.encode()
    if is_left_over or not (os.path.lexists(settings) or os.path.lexists(ignore)):
        files.update({ignore: _IGNORING, settings: compact(_servers(launch))})
    words = [
        *("gemini", "-o", "stream-json", "--approval-mode", "auto_edit", "--policy", policy),
        *("--allowed-mcp-server-names", "board", *_option("-r", launch.session), *launch.own_words),
    ]
    return Invocation([*words, "-p", launch.prompt], "", {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, files)


def _opencode(launch: Launch) -> Invocation:
    shell = {"*": "deny", **{f"{command} *": "allow" for command in launch.allowed}}
    configuration = {
        "mcp": {"board": {"type": "local", "command": launch.server}},
        "permission": {"edit": "allow", "bash": shell, "webfetch": "deny", "external_directory": "deny"},
    }
    words = ["opencode", "run", "--format", "json", *_option("-s", launch.session), *launch.own_words]
    return Invocation(words, launch.prompt, {"OPENCODE_CONFIG_CONTENT": compact(configuration)})


def _copilot(launch: Launch) -> Invocation:
    """Its rules name a whole program, or one of git's commands. To allow the gate's lines would be to allow Python."""
    tools = [
        "board",
        "write",
        *(f"shell({command})" for command in launch.allowed if command.startswith("git ")),
    ]
    words = [
        *("copilot", "--no-auto-update", "--no-ask-user", "--output-format", "json"),
        *("--additional-mcp-config", compact(_servers(launch)), "--allow-all-mcp-server-instructions"),
        *(f"--allow-tool={tool}" for tool in tools),
        *("--usage-output-file", os.path.join(launch.scratch, USAGE_FILE)),
        *([f"--resume={launch.session}"] if launch.session else []),
    ]
    return Invocation([*words, *launch.own_words, "-p", launch.prompt])


CLIENTS = {
    client.name: client
    for client in (
        Client("claude-code", "claude", _claude_code, [reading.read_claude_code], reports_cost=True),
        Client("codex", "codex", _codex, [reading.read_codex]),
        Client(
            "gemini",
            "gemini",
            _gemini,
            [reading.read_gemini],
            exit_statuses={41: "sign-in", 145: "sign-in", 173: "limit"},
            runs_lines=False,
        ),
        Client("opencode", "opencode", _opencode, [reading.read_opencode], reports_cost=True),
        Client("copilot", "copilot", _copilot, [reading.read_copilot], runs_lines=False),
    )
}


def any_command(program: str) -> Client:
    """It may wrap one of the clients, so all their readers are tried."""
    return Client(
        os.path.basename(program),
        program,
        lambda launch: Invocation(list(launch.own_words), launch.prompt),
        [read for client in CLIENTS.values() for read in client.readers],
        reports_cost=True,
        exit_statuses={reading.TEMPORARY_FAILURE: "limit"},
        resumes=False,
    )


def installed_clients() -> list[str]:
    return [name for name, client in CLIENTS.items() if shutil.which(client.program)]

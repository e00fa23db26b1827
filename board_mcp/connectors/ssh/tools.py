"""Logs, status and commands on the active context's hosts."""

from __future__ import annotations

import re
import shlex
from typing import Annotated

from board_mcp.connectors.contexts import find_target, require_writable
from board_mcp.connectors.ssh.dangers import dangers_in
from board_mcp.connectors.ssh.session import Capped, run
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.commands import check_words
from board_mcp.toolkit.system.secrets import without_secrets
from board_mcp.workspace.machine import Machine

SECONDS = 30
OUTPUT_BYTES = 6000
SEARCHED_LINES = 100_000
OutputBytes = Annotated[int, Limit(30_000, 100), "Bytes of stdout", RARE]
_MORE = "Narrow the command, or raise `limit`."
_STATUS = {
    "load": "uptime 2>/dev/null || cat /proc/loadavg",
    "disk": "df -hP -x tmpfs -x devtmpfs -x squashfs 2>/dev/null || df -h",
    "memory": "free -m 2>/dev/null || head -n 3 /proc/meminfo 2>/dev/null || vm_stat",
}
_SERVICE_FACTS = "LoadState,ActiveState,SubState,Result,NRestarts,ActiveEnterTimestamp,MainPID"
_SECTION = "board-mcp-section"


def _checked(**arguments: str) -> None:
    for field, value in arguments.items():
        if value.startswith("-") or not value.isprintable():
            raise invalid(field, "must not begin with a dash or hold control characters")


@tool(toolset="ssh", effect=Effect.GUARDED, open_world=True, keep=("stdout",), more=_MORE)
def ssh_logs(
    machine: Machine,
    host: Name = "",
    unit: Name = "",
    container: Name = "",
    file: Annotated[str, Limit(4096)] = "",
    lines: Annotated[int, Limit(10_000, 1), RARE] = 100,
    since: Annotated[Name, "Such as 15m, 2h or a time; not for a file", RARE] = "",
    grep: Annotated[Name, "Plain text in any case", RARE] = "",
    limit: OutputBytes = OUTPUT_BYTES,
) -> Json:
    """The end of a host's journal, container log or file.

    With none of `unit`, `container` and `file`, it is the whole journal. Secrets are scrubbed.
    """
    _checked(unit=unit, container=container, file=file, since=since, grep=f" {grep}")
    if sum(map(bool, (unit, container, file))) > 1:
        raise invalid("unit", "or container or file: give only one")
    if file and since:
        raise invalid("since", "is not for a file; use lines or grep")
    count = str(SEARCHED_LINES if grep else lines)
    if file:
        script = shlex.join(["tail", "-n", count, "--", file.removeprefix("~/")])
    elif container:
        since = re.sub(r"^(\d{1,4})d$", lambda days: f"{int(days[1]) * 24}h", since)
        words = [
            "logs",
            "--timestamps",
            f"--tail={count}",
            *([f"--since={since}"] if since else []),
            "--",
            container,
        ]
        script = f'"$(command -v docker || command -v podman || echo docker)" {shlex.join(words)} 2>&1'
    else:
        options = {"lines": count, "unit": unit, "since": re.sub(r"^\d+[smhd]$", r"-\g<0>", since)}
        script = shlex.join(["journalctl", "--no-pager", *(f"--{k}={v}" for k, v in options.items() if v)])
    if grep:  # the status is the reader's, not the last filter's
        filters = f"grep -a -i -F -e {shlex.quote(grep)} | tail -n {lines}"
        script = f"exec 5>&1; exit $({{ {{ {script}; echo $? >&4; }} | {filters} >&5; }} 4>&1)"
    answer = run(machine.settings.home, find_target(machine, "ssh", host), script, SECONDS, Capped(0, limit))
    return {**answer, "stdout": without_secrets(answer["stdout"])}


@tool(toolset="ssh", effect=Effect.GUARDED, open_world=True)
def ssh_status(machine: Machine, host: Name = "", service: Name = "") -> Json:
    """A host's load, disk, memory and a service's state."""
    _checked(service=service)
    state = shlex.join(["systemctl", "show", f"--property={_SERVICE_FACTS}", "--", service])
    sections = {**_STATUS, **({"service": f"{state} 2>&1"} if service else {})}
    script = f"; echo {_SECTION}; ".join(f"{{ {command}; }} | head -n 20" for command in sections.values())
    answer = run(machine.settings.home, find_target(machine, "ssh", host), script, SECONDS, Capped(8000, 100))
    parts = [re.sub(" +", " ", part.strip()) for part in answer["stdout"].split(_SECTION)]
    return {**dict(zip(sections, parts)), "stderr": answer["stderr"]}


@tool(toolset="ssh", effect=Effect.GUARDED, open_world=True, keep=("stdout", "stderr"), more=_MORE)
def ssh_exec(
    machine: Machine,
    command: Annotated[str, Limit(8000, 1)],
    host: Name = "",
    timeout_seconds: Annotated[int, Limit(1800, 1), RARE] = SECONDS,
    allow_dangerous: Annotated[bool, "For rm -rf, a force-push, mkfs, shutdown and the like", RARE] = False,
    limit: OutputBytes = OUTPUT_BYTES,
) -> Json:
    """Run a shell command on a writable host."""
    target, home = find_target(machine, "ssh", host), machine.settings.home
    require_writable(target)
    check_words([command], "command")
    dangers = dangers_in(command)
    if dangers and not allow_dangerous:
        message = (
            f"Not run: this looks like {' and '.join(dangers)}. If the user wants that, add allowDangerous."
        )
        raise Refusal("DANGEROUS_COMMAND", message, field="command")
    facts = {"context": target["context"], "target": target["name"], "host": target["host"]}
    audit(home, "ssh_exec", **facts, command=without_secrets(command), dangers=dangers)
    output = Capped(limit // 3, limit - limit // 3)
    return run(home, target, command, timeout_seconds, output, shell='"${SHELL:-sh}"')

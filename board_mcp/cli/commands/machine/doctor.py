"""Looks over this installation, and changes nothing."""

from __future__ import annotations

import os
import shlex
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.cli.style import Line
from board_mcp.crew import clients as crew_clients
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.store import migrations
from board_mcp.store.faults import way_back
from board_mcp.store.runtime import RUNTIME_FILE, read_only
from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.probe import handshake
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.disks import disk_of, require_locks
from board_mcp.toolkit.system.files import JsonFile
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import count_of
from board_mcp.workspace.checkout.git import run_git, text_of
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.status import unchecked_in, unchecked_text
from board_mcp.workspace.install.clients import CLIENTS, InstalledClient, is_ours, words_of
from board_mcp.workspace.tools.links import standing

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red"}
_SLOW_START_MS = 500  # Codex begins its first turn without the tools of a server that takes a second


class Diagnosis(NamedTuple):
    status: str
    detail: str
    fix: str = ""


Findings = Iterator[Diagnosis]


@command("doctor")
def doctor(console: Console, arguments: Json) -> int:
    """Check this installation, and say how to mend what is wrong. It only reads."""
    findings: list[Json] = []
    for check in (_python, _sqlite, _git, _state, _store, _link, _gate, _clients, _sandbox, _handshake):
        found: list[Diagnosis] = []
        try:
            found.extend(check(console))
        except (Refusal, OSError) as error:
            refusal = error if isinstance(error, Refusal) else from_os_error(error)
            found.append(_failure(console, refusal.message, refusal.details.get("next")))
        findings += [pruned({"check": check.__name__[1:], **finding._asdict()}) for finding in found]
    is_sound = all(finding["status"] != "fail" for finding in findings)
    console.show({"ok": is_sound, "version": manifest.version(), "findings": findings}, _report)
    return int(not is_sound)


def _failure(console: Console, message: str, next_call: str | None, status: str = "fail") -> Diagnosis:
    """A refusal's last sentence says what to do, where it has no `next`."""
    problem, _, advice = message.rpartition(". ")
    if next_call or not problem:
        return Diagnosis(
            status, message, console.as_command(next_call or command_line("workspace", "status"))
        )
    return Diagnosis(status, f"{problem}.", advice)


def _report(answer: Json) -> Iterator[Line]:
    for finding in answer["findings"]:
        status = finding["status"]
        yield [(f"{status:<6}", _COLOURS[status]), (f"{finding['check']:<11}", "bold"), finding["detail"]]
        if "fix" in finding:
            yield [(f"{'fix: ':>22}", "dim"), finding["fix"]]


def _python(console: Console) -> Findings:
    yield Diagnosis(
        "ok", f"{sys.version.split()[0]} at {sys.executable}, running board-mcp {manifest.version()}"
    )


def _sqlite(console: Console) -> Findings:
    with closing(sqlite3.connect(":memory:")) as db:
        has_search = ("ENABLE_FTS5",) in db.execute("PRAGMA compile_options")
    if has_search and sqlite3.sqlite_version_info >= (3, 34):
        yield Diagnosis("ok", f"{sqlite3.sqlite_version} with FTS5")
    else:
        detail = f"{sqlite3.sqlite_version} {'with' if has_search else 'without'} FTS5"
        yield Diagnosis(
            "fail", detail, "Run this file with a Python that has SQLite 3.34 or later with FTS5."
        )


def _git(console: Console) -> Findings:
    if shutil.which("git"):
        yield Diagnosis("ok", text_of(run_git("/", "--version")).strip())
    else:
        yield Diagnosis("fail", "git is not on PATH, and the gate needs it", "Install git.")


def _state(console: Console) -> Findings:
    home = Path(console.settings.home)
    nearest = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Diagnosis(
            "fail", f"{home} cannot be written", "Mend its permissions, or choose another with --home."
        )
        return
    require_locks(str(home))
    if network := disk_of(str(home)).network:
        yield Diagnosis("ok", f"it is on {network}, so the store uses a slower journal that is safe there")
    files = [*home.glob("*.json"), *home.glob("*.db"), *home.glob("*.log")]
    exposed = [str(path) for path in (home, *sorted(files)) if path.exists() and path.stat().st_mode & 0o077]
    if exposed:
        yield Diagnosis(
            "warn", f"others may read {', '.join(exposed)}", shlex.join(["chmod", "go=", *exposed])
        )
    else:
        yield Diagnosis("ok", f"{home}{'' if home.exists() else ' (made by the first write)'}")
    for path in sorted(home.glob("*.json")):
        try:
            JsonFile(str(path)).read()
        except Refusal as refusal:
            yield _failure(console, refusal.message, None)


def _damage(path: str) -> str:
    try:
        faults = [row["integrity_check"] for row in read_only(path, "PRAGMA integrity_check(1)")]
    except Refusal as refusal:
        return refusal.message
    return "" if faults in ([], ["ok"]) else f"{path} is damaged: {' '.join(faults[0].split())}"


def _format(console: Console) -> int:
    return sum(row["user_version"] for row in read_only(console.app.store.path, "PRAGMA user_version"))


def _store(console: Console) -> Findings:
    path, log = console.app.store.path, os.path.join(console.settings.home, RUNTIME_FILE)
    if damage := _damage(path):
        yield Diagnosis("fail", damage, way_back(path))
    elif (found := _format(console)) > migrations.LATEST:
        yield Diagnosis("fail", f"{path} has format {found}, from a newer board-mcp", command_line("update"))
    elif read_only(path, "SELECT 1 FROM pragma_foreign_key_check LIMIT 1"):
        yield Diagnosis("fail", f"{path} has rows that refer to missing ones", way_back(path))
    else:
        yield Diagnosis(
            "ok", f"{path} is whole, in format {found}" if found else "none yet; the first write makes it"
        )
    if damage := _damage(log):
        yield Diagnosis(
            "warn",
            f"{damage} It holds only the history of sessions.",
            shlex.join(["rm", "-f", log, f"{log}-wal", f"{log}-shm"]),
        )


def _link(console: Console) -> Findings:
    if os.path.exists(console.app.store.path) and _format(console) < migrations.LATEST:
        yield Diagnosis(
            "warn", "not checked: opening the store would migrate it", command_line("workspace", "status")
        )
        return
    workspace = console.workspace(writing=False)
    status = standing(workspace)
    if "problem" in status:
        yield _failure(
            console, status["problem"], status.get("next"), "fail" if workspace.is_project else "warn"
        )
    else:
        board = status["board"]
        yield Diagnosis(
            "ok",
            f"{status['root']} uses {board['org']}/{board['name']} ({status['source']}, {status['server']})",
        )


def _gate(console: Console) -> Findings:
    workspace, set_up = console.workspace(writing=False), command_line("validation", "setup")
    if not workspace.is_project or workspace.checkout.common_dir is None:
        yield Diagnosis(
            "warn",
            f"{workspace.checkout.root} is no git repository",
            "Run this in your project, or `git init`.",
        )
    elif (profile := profiles.current_profile(workspace)) is None:
        yield Diagnosis("warn", "no checks are set up or detected", set_up)
    else:
        root = workspace.checkout.root
        programs = {words[0] for words in profiles.steps_for(profile, root)}
        missing = sorted(
            name for name in programs if not shutil.which(os.path.join(root, name) if "/" in name else name)
        )
        checks = "; ".join(profiles.lines_of(profile)) or "no checks"
        if missing:
            yield Diagnosis(
                "fail", f"{', '.join(missing)} cannot be found", f"Install it, or change the checks: {set_up}"
            )
        elif profile["author"] == "agent":
            yield Diagnosis("warn", f"written by an agent, and not confirmed: {checks}", set_up)
        else:
            yield Diagnosis("ok", checks)
    if workspace.is_project and workspace.checkout.common_dir:
        yield from (
            Diagnosis("warn", unchecked_text(check), check["next"]) for check in unchecked_in(workspace)
        )


def _clients(console: Console) -> Findings:
    installed = [client for client in CLIENTS if client.is_installed()]
    if not installed:
        yield Diagnosis("warn", "no MCP client was found", command_line("setup", "--print"))
    for client in installed:
        file, fix = client.file(), command_line("setup", "--client", client.name)
        ours = {name: words_of(entry) for name, entry in file.entries.items() if is_ours(entry)}
        if file.fault:
            yield Diagnosis("warn", f"{file.path} cannot be read: {file.fault}", f"Mend it, then: {fix}")
        elif not ours:
            yield Diagnosis("warn", f"{client.title}: not registered for this user", fix)
        for name, words in ours.items():
            yield _registration(
                console, client, words, command_line("setup", "--client", client.name, "--name", name)
            )


def _sandbox(console: Console) -> Findings:
    """For the clients that `run` can start."""
    for client in map(crew_clients.CLIENTS.__getitem__, crew_clients.installed_clients()):
        agent = ChosenAgent(client)
        if client.lacking_for_sandbox and agent.lacking_for_sandbox():
            fix = (
                "Install what it names, and let users make namespaces. `run` then uses the sandbox by itself."
            )
            yield Diagnosis("warn", f"Under `run`, {agent.powers_described()}.", fix)
        else:
            yield Diagnosis("ok", f"Under `run`, {agent.powers_described()}.")


def _registration(console: Console, client: InstalledClient, words: list[str], fix: str) -> Diagnosis:
    line = f"{client.title} starts {shlex.join(words)}"
    if missing := [word for word in words[:2] if os.path.isabs(word) and not os.path.exists(word)]:
        return Diagnosis("fail", f"{line}, but {missing[0]} is gone", fix)
    if not os.path.isabs(words[0]):
        return Diagnosis("warn", f"{line}, which depends on the client's PATH", fix)
    if os.path.realpath(installation.program()[1]) not in map(os.path.realpath, words):
        return Diagnosis("warn", f"{line}, which is another copy than this", fix)
    try:
        handshake([*words, "--home", console.settings.home])
    except (Refusal, OSError) as error:
        return Diagnosis("fail", f"{line}. {error}", f"Take the cause out of {client.path()}, or: {fix}")
    return Diagnosis("ok", line)


def _handshake(console: Console) -> Findings:
    began = time.perf_counter()
    _, tools = handshake([*installation.program(), "--home", console.settings.home])
    taken = (time.perf_counter() - began) * 1000
    detail = f"started, listed {count_of(tools, 'tool')} and ended in {taken:.0f} ms"
    if taken > _SLOW_START_MS:
        yield Diagnosis(
            "warn", detail, "Keep Python and the state folder on a local disk, and the folder writable."
        )
    else:
        yield Diagnosis("ok", detail)

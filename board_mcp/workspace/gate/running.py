"""Runs one check in a checkout, with the gate's environment, and says what came of it. It needs no ticket."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from board_mcp.board.gate.counts import counts_text
from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.scrubbing import scrub, scrub_all
from board_mcp.workspace.checks.environment import check_environment, dotenv_variables
from board_mcp.workspace.checks.executor import NOT_FOUND, Executor
from board_mcp.workspace.checks.output import CheckOutput, OutputReader
from board_mcp.workspace.checks.own_code import Checkouts
from board_mcp.workspace.gate.tickets import LIFETIME

_FAILURES_IN_A_MESSAGE = 5
# How shells, make, Python, cargo and the package managers say that a program is not installed
_NOT_INSTALLED = re.compile(
    r"(?m)\b(?:sh|bash|dash|zsh): (?:(?:line )?\d+: )?(\S+): (?:command )?not found$"
    r"|^(?:make(?:\[\d+\])?|(?:/usr/bin/)?env): ['‘]?([^\s'’]+)['’]?: (?:No such file or directory|Command not found)$"
    r"|python[\d.]*: No module named (\S+)$"
    r"|^error: (?:no such command: `(\S+)`|'(\S+)' is not installed)"
    r"|command not found: (\S+)$"
    r"|^error: Failed to spawn: `(\S+)`"
)
# How Bundler, PHP and Yarn say that the project's packages are not
_NO_PACKAGES = re.compile(
    r"Bundler::(?:GemNotFound|GitError)|Run `bundle install`|running an install (?:there )?might help"
    r"|(?:Cannot open file|Failed opening required|Could not open input file:) \S*vendor/"
)
# Silent only if they find no test, or the code ends the process while it is loaded
_SPEAKS_OF_ANY_TEST = r"\brake test\b|-m unittest\b[^>|]*$"
_NO_NODE_PACKAGE = re.compile(r"Cannot find (?:module|package) '([\w@][^']*)'")


class Checked(NamedTuple):
    result: CheckResult
    log: str  # the end of the output, without colours or secrets
    refusal: Refusal | None  # where the fault is not the code's: SETUP_MISSING or OTHER_CHECKOUT


def run_check(words: Sequence[str], root: str, executor: Executor, clones: Sequence[str] = ()) -> Checked:
    began, checkouts, reader = clock.now(), Checkouts(root, clones), OutputReader()
    installs_first = re.search(r"\b(?:install|ci)\b.*&&", " ".join(words))
    refusal = None if installs_first else checkouts.refusal(words)
    status, log = 1, ""
    if refusal is None:
        with checkouts.favouring_own_code(check_environment(root)) as environment:
            status, log = executor.execute(words, root, LIFETIME / clock.SECOND, environment, reader.feed)
        refusal = checkouts.refusal(words)
    loaded = dotenv_variables(root)
    log = scrub(log, loaded) if loaded else log
    reading = reader.finish()
    if refusal is None and status:
        refusal = _missing_setup(words, root, status, log, reading)
    result: CheckResult = {
        "command": scrub(shlex.join(words)),
        "exitCode": status or int(bool(refusal)),
        "seconds": round((clock.now() - began) / clock.SECOND, 1),
    }
    if refusal:
        result["obstacle"] = refusal.code
        return Checked(result, f"{log}{refusal.message}\n", refusal)
    if reading.counts:
        result["tests"] = reading.counts
    elif not log.strip() and re.search(_SPEAKS_OF_ANY_TEST, result["command"]):
        result["tests"] = {"passed": 0, "failed": 0, "skipped": 0}
    if reading.is_uncounted:
        result["uncounted"] = "broke off" if reading.broke_off else "not told"
    if status and reading.failing:
        result["failing"] = scrub_all(reading.failing, loaded)
    return Checked(result, log, None)


def _missing_setup(
    words: Sequence[str], root: str, status: int, log: str, reading: CheckOutput
) -> Refusal | None:
    if program := _missing_program(words, root, status, log, reading):
        message = (
            f"This check needs {program}, which is not installed for {root}."
            " Unless that name is a mistake, this is missing set-up: install it, then run the check again."
        )
        return Refusal("SETUP_MISSING", message)
    if reading.counts is None and _NO_PACKAGES.search(log):
        message = f"The project's packages are not all installed for {root}. Install them, then run the check again."
        return Refusal("SETUP_MISSING", message)
    return None


def _missing_program(
    words: Sequence[str], root: str, status: int, log: str, reading: CheckOutput
) -> str | None:
    package = _NO_NODE_PACKAGE.search(log)
    if package and not any(os.path.exists(f"{root}/{install}") for install in ("node_modules", ".pnp.cjs")):
        return package[1]
    if reading.counts and reading.counts["failed"]:  # the tests ran, and their output may quote anything
        return None
    if status == NOT_FOUND and log.startswith(f"{words[0]}: {os.strerror(2)}"):
        return words[0]
    said = _NOT_INSTALLED.search("\n".join(log.splitlines()[-15:]))
    return next(filter(None, said.groups())) if said else None


def failure_text(result: CheckResult) -> str:
    """What to say after "The check failed": the counts and the first failing tests, where they are known."""
    names = result.get("failing", [])
    counts = f" ({counts_text([result])})" if "tests" in result else ""
    more = ", …" if len(names) > _FAILURES_IN_A_MESSAGE else ""
    return f"{counts}: {', '.join(names[:_FAILURES_IN_A_MESSAGE])}{more}" if names else counts

"""Runs one check in a checkout, with the gate's environment, and says what came of it. It needs no ticket."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from board_mcp.board.gate.counts import counts_text
from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.toolkit.system.scrubbing import scrub, scrub_all
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.declared.following import package_scripts
from board_mcp.workspace.checks.environment import check_environment, dotenv_variables
from board_mcp.workspace.checks.executor import NOT_FOUND, TIMED_OUT, Executor
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.output import CheckOutput, OutputReader
from board_mcp.workspace.checks.own_code import Checkouts
from board_mcp.workspace.gate.conditions.sharing_the_machine import PORT_VARIABLE, turn_to_run
from board_mcp.workspace.gate.tickets import LIFETIME, Conditions

_FAILURES_IN_A_MESSAGE, _FAILURES_RECORDED = 5, 20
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
_THROUGH_MEMBERS = re.compile(r"pnpm( [^&|;]*)? (-r|--recursive|--filter|-F)\b[^&|;]*")


class Checked(NamedTuple):
    result: CheckResult
    log: str  # the end of the output, without colours or secrets
    refusal: Refusal | None  # where the fault is not the code's: SETUP_MISSING or OTHER_CHECKOUT
    failures: list[str]  # every failing test, if the runner ran to its end and named them all


def run_check(words: Sequence[str], root: str, executor: Executor, conditions: Conditions) -> Checked:
    """A test has failed only if it fails twice, the second time with no other check running."""
    first = run_once(words, root, executor, conditions)
    if not deserves_second_run(first, conditions) or executor.interruption:
        return first
    return run_again(first, words, root, executor, conditions)


def run_again(
    first: Checked, words: Sequence[str], root: str, executor: Executor, conditions: Conditions
) -> Checked:
    """Tests that are known to be flaky get a third run: over a night, they fail twice in a row by chance."""
    second = _weighed(first, run_once(words, root, executor, conditions, alone=True), conditions)
    failing = set(second.failures) - set(conditions.get("known", {}).get(identity_of(words), ()))
    are_all_flaky = failing and failing <= set(conditions.get("flaky", ()))
    if are_all_flaky and deserves_second_run(second, conditions) and not executor.interruption:
        return _weighed(second, run_once(words, root, executor, conditions, alone=True), conditions)
    return second


def deserves_second_run(checked: Checked, conditions: Conditions) -> bool:
    own_tests = conditions.get("ownTests")
    if own_tests is None or checked.refusal or checked.result["exitCode"] in (0, TIMED_OUT):
        return False
    return not _has_own_test(checked.result.get("failing", []), own_tests)


def _has_own_test(failing: Sequence[str], own_tests: Sequence[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(own)}(?!\w)", name) for own in own_tests for name in failing)


def _weighed(first: Checked, second: Checked, conditions: Conditions) -> Checked:
    """What two runs say together, of which the first failed."""
    known = conditions.get("known", {}).get(identity_of(recorded_words(first.result["command"])), [])
    failed_first = [name for name in first.result.get("failing", []) if name not in known]
    if not second.result["exitCode"]:
        return second._replace(result={**second.result, "flaky": failed_first or [first.result["command"]]})
    failed_second = [name for name in second.failures if name not in known]
    is_each_by_chance = first.failures and failed_second and set(first.failures).isdisjoint(failed_second)
    if is_each_by_chance and not _has_own_test(failed_second, conditions.get("ownTests") or ()):
        result = _as_passed(second.result)
        result["flaky"] = [*failed_first, *failed_second]
        if still_failing := [name for name in second.failures if name in known]:
            result["known"] = still_failing
        return second._replace(result=result, failures=[])
    return second


def run_once(
    words: Sequence[str], root: str, executor: Executor, conditions: Conditions, *, alone: bool = False
) -> Checked:
    known = conditions.get("known", {}).get(identity_of(words))
    with own_turn(words, executor, conditions, alone=alone):
        checked = _run(words if known is None else _to_its_end(words, root), root, executor, conditions)
    checked.result["command"] = scrub(shlex.join(words))
    if known and "failing" in checked.result:  # its agent is to read only what is new
        new = [name for name in checked.failures or checked.result["failing"] if name not in known]
        checked.result["failing"] = new[:_FAILURES_RECORDED] or checked.result["failing"]
    if known and checked.failures and set(checked.failures) <= set(known):
        return checked._replace(result={**_as_passed(checked.result), "known": checked.failures}, failures=[])
    return checked


def own_turn(
    words: Sequence[str], executor: Executor, conditions: Conditions, *, alone: bool = False
) -> AbstractContextManager[None]:
    if "locks" not in conditions:
        return nullcontext()
    exclusive = identity_of(words) in conditions["exclusive"]
    return turn_to_run(
        conditions["locks"], exclusive=exclusive, alone=alone, is_stopped=lambda: executor.interruption
    )


def as_left_out(failed: CheckResult, why: str) -> CheckResult:
    """For a newly detected check that cannot be asked of any card."""
    return {"command": failed["command"], "exitCode": 0, "seconds": failed["seconds"], "leftOut": why}


def _to_its_end(words: Sequence[str], root: str) -> Sequence[str]:
    """Cargo stops after the first file of tests that has a failure, and pnpm after the first such package.

    pnpm's `bail` must not come from a variable: a script that is run without it ends with success whatever happens.
    """
    if list(words[:2]) == ["cargo", "test"] and "--no-fail-fast" not in words:
        return [*words[:2], "--no-fail-fast", *words[2:]]
    if _THROUGH_MEMBERS.fullmatch(" ".join(words)):
        return [words[0], "--no-bail", *words[1:]]
    if list(words) == ["pnpm", "run", "test"]:
        script = package_scripts(read_bytes(root, "package.json").decode("utf-8-sig", "replace")).get(
            "test", ""
        )
        if _THROUGH_MEMBERS.fullmatch(script):
            return [
                "sh",
                "-c",
                f"pnpm run --if-present pretest && pnpm --no-bail{script.removeprefix('pnpm')}",
            ]
    return words


def _as_passed(failed: CheckResult) -> CheckResult:
    result = failed.copy()
    result["exitCode"] = 0
    result.pop("failing", None)
    if "tests" in result:
        result["tests"] = {**result["tests"], "failed": 0}
    return result


def _run(words: Sequence[str], root: str, executor: Executor, conditions: Conditions) -> Checked:
    began, checkouts, reader = clock.now(), Checkouts(root, conditions.get("clones", ())), OutputReader()
    installs_first = re.search(r"\b(?:install|ci)\b.*&&", " ".join(words))
    refusal = None if installs_first else checkouts.refusal(words)
    status, log = 1, ""
    if refusal is None:
        with checkouts.favouring_own_code(check_environment(root)) as environment:
            if "port" in conditions:
                environment = {**environment, PORT_VARIABLE: str(conditions["port"])}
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
        return Checked(result, f"{log}{refusal.message}\n", refusal, [])
    if reading.counts:
        result["tests"] = reading.counts
    elif not log.strip() and re.search(_SPEAKS_OF_ANY_TEST, result["command"]):
        result["tests"] = {"passed": 0, "failed": 0, "skipped": 0}
    if reading.is_uncounted:
        result["uncounted"] = "broke off" if reading.broke_off else "not told"
    if status and reading.failing:
        names = scrub_all(reading.failing, loaded)
        result["failing"] = names[:_FAILURES_RECORDED]
        if reading.names_every_failure and status < TIMED_OUT and not _stops_at_a_failure(words, log):
            return Checked(result, log, None, names)
    return Checked(result, log, None, [])


def _stops_at_a_failure(words: Sequence[str], log: str) -> bool:
    """Such runs end as usual, and do not say what they left out."""
    if "error: test failed, to rerun pass" in log and "--no-fail-fast" not in words:
        return not re.search(r"error: \d+ targets? failed", log)
    return bool(
        re.search(r"(?<!\S)(--bail|--?fail-?fast|--stop-on-failure)\b", " ".join([*words, log[:500]]))
    )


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

"""Runs a card's tests in a copy of its worktree, after the check that has them has passed."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from board_mcp.board.gate.records import CheckResult, TrialResult
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.environment import check_environment
from board_mcp.workspace.checks.executor import TIMED_OUT, Executor
from board_mcp.workspace.checks.output import without_colours
from board_mcp.workspace.checks.own_code import Checkouts
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.proof import python_recorder
from board_mcp.workspace.proof.commands import Suite, TrialCommand, command_for, suites_behind
from board_mcp.workspace.proof.copy import CannotCopy, Copy, copy_of
from board_mcp.workspace.proof.plan import ProofPlan, needs_runs, with_role
from board_mcp.workspace.proof.reports import TestOutcome
from board_mcp.workspace.proof.verdicts import Outcomes, ProofVerdict, compare, strongest, unknown
from board_mcp.workspace.proof.whole_check import can_be_run_whole, outcomes_of_whole

_LEAST_SECONDS, _TIMES_THE_CHECK = 60, 3  # for one run
_MOST_OUTPUT = 50 * 2**20
_FOUND_NO_TEST = re.compile(
    r"No test files found|Could not find '|\n1\.\.0\n|no tests ran|deselected in|Ran 0 tests"
)
_COMPILED = re.compile(r"\.(c|cc|cpp|h|hpp|pyx|rs|go|java|kt|cs|swift|zig|proto)$")


class Bench(NamedTuple):
    """Where, and with what, a ticket's proof runs."""

    plan: ProofPlan
    ticket_folder: str
    code: Snapshot
    executor: Executor
    clones: Sequence[str]
    variables: dict[str, str]  # that the checks got too, such as their port


def try_tests(
    bench: Bench, words: Sequence[str], passed: CheckResult, *, mends_one: bool
) -> TrialResult | None:
    """None if this check has no test of the card's. `mends_one` says that a test of the base is known to fail."""
    plan = bench.plan
    if not mends_one and not needs_runs(plan):
        return None
    tries_all = bool(with_role(plan, "source")) and (mends_one or not plan["tests"])
    suites, has_others = suites_behind(words, bench.code.root, plan["before"])
    result: TrialResult = {
        "change": plan["change"],
        "proof": "unknown",
        "note": "",
        "looked": [],
        "ran": [],
        "skipped": [],
        "hasOthers": has_others or (not suites and ("tests" in passed or "uncounted" in passed)),
    }
    seconds = max(_LEAST_SECONDS, _TIMES_THE_CHECK * passed["seconds"])
    verdicts = []
    for suite in suites:
        own_files = [name for name in plan["tests"] if suite.may_run(name)]
        if not own_files and not tries_all:
            continue
        try:
            with copy_of(bench.code, plan, bench.ticket_folder) as copy:
                command = command_for(suite, copy, [] if tries_all else _with_users(own_files, copy))
                without, control = _both_runs(bench, copy, lambda: _run(bench, copy, suite, command, seconds))  # noqa: B023
        except CannotCopy as obstacle:
            verdicts.append(unknown(str(obstacle)))
            result["hasOthers"] = True
            continue
        _note_new_tests(result, plan, own_files, control)
        if control.tests or not control.is_green:
            verdicts.append(_verdict(plan, suite, without, control))
    if with_role(plan, "source") and can_be_run_whole(plan, words, passed):
        verdicts.append(_try_whole(bench, words, seconds))
        result["looked"] += [name for name in plan["tests"] if name.endswith((".rb", ".java", ".kt"))]
        result["hasOthers"] = True  # its tests were not seen one by one
    if verdicts:
        result["proof"], result["note"] = strongest(verdicts)
        result["note"] = scrub(result["note"])
    return result


def _try_whole(bench: Bench, words: Sequence[str], seconds: float) -> ProofVerdict:
    try:
        with copy_of(bench.code, bench.plan, bench.ticket_folder) as copy:
            changed = with_role(bench.plan, "source", "prose")
            copy.put_back(changed)
            without = control = outcomes_of_whole(*run_in_copy(bench, copy, words, seconds))
            if not without.is_green:
                copy.bring_forward(changed)
                control = outcomes_of_whole(*run_in_copy(bench, copy, words, seconds))
    except CannotCopy as obstacle:
        return unknown(str(obstacle))
    verdict = compare(without, control, set(bench.plan["newWords"]))
    if verdict.proof == "proven":
        return ProofVerdict("proven", f"`{shlex.join(words)}` passes with the change and fails without it.")
    return verdict


def _with_users(files: list[str], copy: Copy) -> list[str]:
    """A file whose tests only run through another file brings that one along."""
    helpers = [name for name in files if not re.search(r"(^|/)test_|[._](test|spec)\.", name)]
    stems = "|".join(re.escape(os.path.splitext(os.path.basename(name))[0]) for name in helpers)
    if not helpers:
        return files
    uses = re.compile(rf"(?m)^(?:.*\brequire\(|(?:import|from) ).*\b(?:{stems})\b".encode())
    tests = [name for name in copy.names if (kind := language_of(name)) and re.search(kind.test_file, name)]
    return list(
        dict.fromkeys([*files, *(name for name in tests if uses.search(read_bytes(copy.root, name)))])
    )


def _both_runs(bench: Bench, copy: Copy, run: Callable[[], Outcomes]) -> tuple[Outcomes, Outcomes]:
    """The old code goes first, so that nothing that the new code leaves behind can reach it."""
    if not with_role(bench.plan, "source"):
        only = run()
        return only, only
    changed = with_role(bench.plan, "source", "prose")
    copy.put_back(changed)
    without = run()
    new_tests = [name for names in bench.plan["tests"].values() for name in names]
    if without.is_green and all(_was(without, name, "passed") for name in new_tests):
        return without, without  # the check itself was the control
    copy.bring_forward(changed)
    # What passed without the change shows nothing, and has passed with it in the check itself.
    settled = without.named("passed")
    Path(copy.scratch, python_recorder.SETTLED).write_text(json.dumps(settled))
    control = run()
    for name in settled:
        control.tests.setdefault(name, without.tests[name])
    return without, control


def _verdict(plan: ProofPlan, suite: Suite, without: Outcomes, control: Outcomes) -> ProofVerdict:
    verdict = compare(without, control, set(plan["newWords"]))
    built = [name for name in with_role(plan, "source") if _COMPILED.search(name) and not suite.may_run(name)]
    if verdict.proof == "not proven" and built:
        return unknown(f"its tests may use a build of {built[0]}")
    return verdict


def _was(outcomes: Outcomes, test: str, ending: str) -> bool:
    whole_name = re.compile(rf"(?<!\w){re.escape(test)}(?!\w)")
    return any(
        whole_name.search(name) for name, outcome in outcomes.tests.items() if outcome.ending == ending
    )


def _note_new_tests(result: TrialResult, plan: ProofPlan, files: Sequence[str], control: Outcomes) -> None:
    if control.broken or control.timed_out:  # so their absence says nothing
        result["hasOthers"] = True
        return
    for file in files:
        result["looked"].append(file)
        is_skipped_whole = any(name.endswith(os.path.basename(file)) for name in control.named("skipped"))
        for test in plan["tests"][file]:
            if _was(control, test, "passed") or _was(control, test, "failed"):
                result["ran"].append(scrub(test))
            elif is_skipped_whole or _was(control, test, "skipped"):
                result["skipped"].append(scrub(test))


def _run(bench: Bench, copy: Copy, suite: Suite, command: TrialCommand, seconds: float) -> Outcomes:
    if command.report:
        command.report.unlink(missing_ok=True)
    line = f"cd {shlex.quote(suite.call.folder or '.')} && {{ {command.line}; }}"
    status, log, output = run_in_copy(bench, copy, ["sh", "-c", line], seconds, suite.call.folder)
    if command.report:
        output = read_bytes(str(command.report)).decode("utf-8", "replace")
    # Names are shown on the card, and the copy's path means nothing there.
    outcomes = list(command.read(output.replace(f"{copy.root}/", "")))
    is_unfinished_tap = suite.runner in ("tape", "mocha") and not re.search(r"(?m)^# tests \d", output)
    is_explained = any(outcome.ending in ("failed", "broken") for outcome in outcomes)
    has_crashed = not outcomes or (is_unfinished_tap and not is_explained)
    if has_crashed and status not in (0, TIMED_OUT) and not _FOUND_NO_TEST.search(log):
        # An exception ends the process, in the test that it began last
        if outcomes and suite.runner == "tape":
            outcomes.append(TestOutcome(outcomes[-1].name, "failed", log[-2000:]))
        else:
            outcomes.append(TestOutcome("", "broken", log))
    return Outcomes(outcomes, timed_out=status == TIMED_OUT)


def run_in_copy(
    bench: Bench, copy: Copy, words: Sequence[str], seconds: float, folder: str = ""
) -> tuple[int, str, str]:
    """The status, the end of all output, and the whole standard output. Nothing reaches the terminal."""
    output = bytearray()

    def keep(chunk: bytes, is_error: object) -> None:
        if not is_error and len(output) < _MOST_OUTPUT:
            output.extend(chunk)

    if bench.executor.interruption:
        return TIMED_OUT, "", ""
    checkouts = Checkouts(copy.root, [copy.worktree, *Checkouts(copy.worktree, bench.clones).others])
    with checkouts.favouring_own_code({**check_environment(copy.root), **bench.variables}) as environment:
        programs = [os.path.join(copy.root, place, "node_modules/.bin") for place in (folder, "")]
        environment["PATH"] = ":".join([*programs, environment.get("PATH", os.defpath)])
        hook, *others = environment["PYTHONPATH"].split(":")
        environment["PYTHONPATH"] = ":".join(
            [hook, *_python_sources(bench.plan, copy), *others, copy.scratch]
        )
        status, log = bench.executor.execute(words, copy.root, seconds, environment, keep, quietly=True)
    return status, log, without_colours(bytes(output)).decode("utf-8", "replace")


def _python_sources(plan: ProofPlan, copy: Copy) -> list[str]:
    """They go before an installed copy of the new code, such as tox makes."""
    changed = (re.match(r"(?:.*/)?src(?=/.*\.py$)", name) for name in with_role(plan, "source"))
    folders = {f"{copy.root}/{found[0]}" for found in changed if found}
    return [folder for folder in sorted(folders) if not os.path.exists(f"{folder}/__init__.py")]


def fails_on_base(bench: Bench, words: Sequence[str], failed: CheckResult) -> bool:
    """Whether a check fails as well without any of the card's changes."""
    if not bench.plan["before"]:
        return True
    try:
        with copy_of(bench.code, bench.plan, bench.ticket_folder) as copy:
            copy.put_back(bench.plan["before"])
            seconds = max(_LEAST_SECONDS * 5, _TIMES_THE_CHECK * failed["seconds"])
            status, _, _ = run_in_copy(bench, copy, words, seconds)
    except CannotCopy:
        return False
    return 0 < status < TIMED_OUT

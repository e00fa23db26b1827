"""Running the set-up and the gate on the landing checkout."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.gate.records import FAILS_UNTOUCHED, NOT_INSTALLED, CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import random_id
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.checkout.local_files import INCLUDE_FILE, add_local_files
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.memory import (
    count_flaky,
    known_outputs,
    note_tried,
    remember_counts,
    snapshot_of,
)
from board_mcp.workspace.checks.setup import is_set_up, note_set_up, run_setup, setup_steps
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.choosing import conditions_for, ends_with_its_tests
from board_mcp.workspace.gate.conditions.clean_runs import clean_run_on, has_clean_runs
from board_mcp.workspace.gate.conditions.known_failures import Failures
from board_mcp.workspace.gate.plans import Plan, plan_for
from board_mcp.workspace.gate.running import (
    Checked,
    as_left_out,
    deserves_second_run,
    failure_text,
    run_again,
    run_once,
)
from board_mcp.workspace.gate.tickets import Conditions
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

IF_GREEN_ELSEWHERE = (
    "If it passes in your own checkout, a clean one lacks something that git ignores: name such files in"
    f' {INCLUDE_FILE}, or commit the command that makes them as "setup" in {CONFIG_FILE}.'
)


class Verdict(NamedTuple):
    checks: list[CheckResult]
    failure: str = ""  # one sentence; empty if all passed
    failing: Sequence[str] = ()  # tests
    log: str = ""

    def fails_as(self, other: Verdict) -> bool:
        """In the same check and, where tests are named, in one of the same."""
        if not (self.checks and other.checks) or self.checks[-1]["command"] != other.checks[-1]["command"]:
            return False
        return not (self.failing or other.failing) or not set(self.failing).isdisjoint(other.failing)


class Trial(NamedTuple):
    """Checks with `paths` run if the change from `base` to `until`, or else to `commit`, calls for them."""

    commit: str
    base: str = ""
    until: str = ""
    card_checks: Sequence[str] = ()
    own_tests: Sequence[str] = ()  # they get no second run
    seen: Verdict | None = None  # a failure that has had its second run, and needs no other


class Survey(NamedTuple):
    failures: Failures  # that a person can accept
    unnamed: str  # what fails otherwise, in sentences


class Unapproved(Exception):
    """The code calls for commands that the user has not been shown."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines


def lines_for(workspace: Workspace) -> tuple[list[str], list[str]]:
    """A checkout's set-up and checks, as the user is shown them: alike in every worktree."""
    profile = profiles.current_profile(workspace)
    checks = profiles.lines_to_approve(profile) if profile else []
    return list(map(shlex.join, setup_steps(workspace))), checks


class Checker:
    def __init__(self, checkout: LandingCheckout, say: Callable[[str], None]) -> None:
        self._checkout, self._say = checkout, say
        self.approved: Collection[str] = ()
        self._untried: Sequence[list[str]] = ()

    def warm_up(self) -> None:
        """Before the first commit there, since the set-up may be what installs the hooks."""
        if not self._checkout.note("checked"):
            with suppress(Refusal, Unapproved):  # a card may mend it; if none does, the checks will say so
                self._set_up(self._approved_workspace())

    def verdict(self, trial: Trial) -> Verdict:
        """A check that fails is run again, with no other running. It has failed only if it does so twice."""
        prepared = self._prepare(trial)
        if isinstance(prepared, Verdict):
            return prepared
        here, steps, conditions = prepared
        root, results = self._checkout.root, list[CheckResult]()
        for words in steps:
            self._say(f"Checking {trial.commit[:12]}: {shlex.join(words)}")
            checked = run_once(words, root, ServerExecutor(), conditions)
            is_seen = trial.seen and trial.seen.fails_as(_red(results, checked))
            if deserves_second_run(checked, conditions) and not is_seen:
                self._say(f"Checking {trial.commit[:12]} again, alone: {shlex.join(words)}")
                checked = run_again(checked, words, root, ServerExecutor(), conditions)
            result = self._unless_left_out(trial, words, checked, conditions)
            if result["exitCode"]:
                return _red(results, checked)
            results.append(result)
        count_flaky(here, random_id(), results)
        if any("tests" in result for result in results):  # cards that start on this code are held to them
            remember_counts(here, Snapshot(root, known_outputs(here)).fingerprint, results)
        return Verdict(results)

    def failures_of(self, commit: str) -> Survey:
        """Every check is run, with no failure accepted, so that a person can be shown them all."""
        prepared = self._prepare(Trial(commit))
        if isinstance(prepared, Verdict):
            return Survey({}, prepared.failure)
        _, steps, conditions = prepared
        conditions["known"] = {identity_of(words): [] for words in steps}
        failures, unnamed = {}, []
        for words in steps:
            self._say(f"Checking {commit[:12]}: {shlex.join(words)}")
            checked = run_once(words, self._checkout.root, ServerExecutor(), conditions, alone=True)
            if not self._unless_left_out(Trial(commit), words, checked, conditions)["exitCode"]:
                continue
            if checked.failures and ends_with_its_tests(words, self._checkout.root):
                failures[identity_of(words)] = checked.failures
            else:
                unnamed.append(_red([], checked).failure)
        return Survey(failures, " ".join(unnamed))

    def _unless_left_out(
        self, trial: Trial, words: list[str], checked: Checked, conditions: Conditions
    ) -> CheckResult:
        """A check that has never passed here counts against a card only if it passes without that card."""
        here, result = self._checkout.workspace(), checked.result
        if words not in self._untried:
            return result
        if result.get("obstacle") == "SETUP_MISSING":
            result = as_left_out(result, NOT_INSTALLED)
        elif result["exitCode"] and (not trial.base or self._fails_on_base(trial, words, conditions)):
            result = as_left_out(result, FAILS_UNTOUCHED)
        note_tried(here, [words], [result])
        return result

    def _fails_on_base(self, trial: Trial, words: list[str], conditions: Conditions) -> bool:
        self._checkout.go_to(trial.base)
        try:
            return bool(run_once(words, self._checkout.root, ServerExecutor(), conditions).result["exitCode"])
        finally:
            self._checkout.go_to(trial.commit)

    def _prepare(self, trial: Trial) -> tuple[Workspace, list[list[str]], Conditions] | Verdict:
        checkout = self._checkout
        checkout.go_to(trial.commit)  # also after a commit there, whose hooks may have left edits
        checkout.keep_note("checked", trial.commit)

        def changed() -> Collection[str]:
            return between_commits(checkout.root, trial.base, trial.until or trial.commit) or ()

        try:
            here = self._approved_workspace()
            if trial.base and has_clean_runs(here):
                steps = self._plan(here, trial.card_checks, changed).steps
                if served := clean_run_on(here, snapshot_of(here).fingerprint, steps):
                    return Verdict(served)
            self._set_up(here)
            plan = self._plan(here, trial.card_checks, changed if trial.base else None)
            self._untried = plan.untried
        except Refusal as refusal:
            if refusal.code not in ("SETUP_FAILED", "FILE_DAMAGED", "INVALID_ARGUMENT"):
                raise
            return Verdict([], refusal.message, log=refusal.details.get("log", ""))
        return here, plan.steps, conditions_for(here, plan, list(trial.own_tests))

    def _plan(
        self, here: Workspace, card_checks: Sequence[str], changed: Callable[[], Collection[str]] | None
    ) -> Plan:
        if profiles.current_profile(here):
            return plan_for(here, card_checks, changed)
        # What declares the checks may never have been committed.
        profile = profiles.current_profile(self._checkout.main) or {
            "commands": [],
            "author": "detected",
            "setAt": None,
        }
        return Plan(profile, profiles.steps_for(profile, here.checkout.root, card_checks), [], [])

    def _approved_workspace(self) -> Workspace:
        here = self._checkout.workspace()
        setup, checks = lines_for(here)
        new = [line for line in setup + checks if line not in self.approved]
        is_detected = not (here.config.get("validate") or here.config.get("setup"))
        if new and not (is_detected and profiles.WHATEVER_IS_DETECTED in self.approved):
            raise Unapproved(new)
        return here

    def _set_up(self, here: Workspace) -> None:
        steps = setup_steps(here)
        self._add_local_files()
        if not is_set_up(here, steps):
            self._say("Setting up the landing checkout")
            with self._checkout.setting_up():
                self._add_local_files()
                run_setup(here.checkout, steps)
            note_set_up(here, steps)

    def _add_local_files(self) -> None:
        if missing := add_local_files(self._checkout.main.checkout.root, self._checkout.root):
            raise Refusal("SETUP_FAILED", missing[0])


def _red(passed: list[CheckResult], checked: Checked) -> Verdict:
    result = checked.result
    failure = (
        checked.refusal.message if checked.refusal else f"`{result['command']}` failed{failure_text(result)}."
    )
    return Verdict([*passed, result], failure, result.get("failing", ()), checked.log)

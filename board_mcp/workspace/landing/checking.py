"""Running the set-up and the gate on the landing checkout."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import random_id
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.checkout.local_files import INCLUDE_FILE, add_local_files
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.memory import count_flaky, known_outputs, remember_counts
from board_mcp.workspace.checks.setup import is_set_up, note_set_up, run_setup, setup_steps
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.conditions.choosing import conditions_for, ends_with_its_tests
from board_mcp.workspace.gate.conditions.known_failures import Failures
from board_mcp.workspace.gate.plans import Plan, plan_for
from board_mcp.workspace.gate.running import (
    Checked,
    after_second_run,
    deserves_second_run,
    failure_text,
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
    checks = [
        ["python" if command.get("python") else command["executable"], *command["args"]]
        for command in (profile["commands"] if profile else ())
    ]
    return list(map(shlex.join, setup_steps(workspace))), list(map(shlex.join, checks))


class Checker:
    def __init__(self, checkout: LandingCheckout, say: Callable[[str], None]) -> None:
        self._checkout, self._say = checkout, say
        self.approved: Collection[str] = ()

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
                checked = after_second_run(
                    checked, run_once(words, root, ServerExecutor(), conditions, alone=True), conditions
                )
            if checked.result["exitCode"]:
                return _red(results, checked)
            results.append(checked.result)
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
            if checked.failures and ends_with_its_tests(words, self._checkout.root):
                failures[identity_of(words)] = checked.failures
            elif checked.result["exitCode"]:
                unnamed.append(_red([], checked).failure)
        return Survey(failures, " ".join(unnamed))

    def _prepare(self, trial: Trial) -> tuple[Workspace, list[list[str]], Conditions] | Verdict:
        checkout = self._checkout
        checkout.go_to(trial.commit)  # also after a commit there, whose hooks may have left edits
        checkout.keep_note("checked", trial.commit)

        def changed() -> Collection[str]:
            return between_commits(checkout.root, trial.base, trial.until or trial.commit) or ()

        try:
            here = self._approved_workspace()
            plan = self._plan(here, trial.card_checks, changed if trial.base else None)
            self._set_up(here)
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
        if new:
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

"""Running the set-up and the gate on the landing checkout."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.changes import between_commits
from board_mcp.workspace.checkout.local_files import INCLUDE_FILE, add_local_files
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.checks.memory import known_outputs, remember_counts
from board_mcp.workspace.checks.setup import is_set_up, note_set_up, run_setup, setup_steps
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.plans import plan_for
from board_mcp.workspace.gate.running import failure_text, run_check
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

    def verdict(self, commit: str, base: str, card_checks: Sequence[str] = (), *, until: str = "") -> Verdict:
        """Checks with `paths` run if the change from `base` to `until`, or else to `commit`, calls for them."""
        checkout = self._checkout
        checkout.go_to(commit)  # also after a commit there, whose hooks may have left edits
        checkout.keep_note("checked", commit)

        def changed() -> Collection[str]:
            return between_commits(checkout.root, base, until or commit) or ()

        try:
            here = self._approved_workspace()
            self._set_up(here)
            steps, clones = self._steps(here, card_checks, changed if base else None)
        except Refusal as refusal:
            if refusal.code not in ("SETUP_FAILED", "FILE_DAMAGED", "INVALID_ARGUMENT"):
                raise
            return Verdict([], refusal.message, log=refusal.details.get("log", ""))
        results: list[CheckResult] = []
        for words in steps:
            self._say(f"Checking {commit[:12]}: {shlex.join(words)}")
            result, log, obstacle = run_check(words, checkout.root, ServerExecutor(), clones)
            results.append(result)
            if result["exitCode"]:
                failure = (
                    obstacle.message if obstacle else f"`{result['command']}` failed{failure_text(result)}."
                )
                return Verdict(results, failure, result.get("failing", ()), log)
        if any("tests" in result for result in results):  # cards that start on this code are held to them
            remember_counts(here, Snapshot(checkout.root, known_outputs(here)).fingerprint, results)
        return Verdict(results)

    def _steps(
        self, here: Workspace, card_checks: Sequence[str], changed: Callable[[], Collection[str]] | None
    ) -> tuple[list[list[str]], list[str]]:
        if profiles.current_profile(here):
            plan = plan_for(here, card_checks, changed)
            return plan.steps, plan.clones
        # What declares the checks may never have been committed.
        return profiles.steps_for(
            profiles.current_profile(self._checkout.main), here.checkout.root, card_checks
        ), []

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

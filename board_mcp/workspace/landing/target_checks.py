"""Checking the target by itself, for a caller that has the user's consent to the commands."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.routes import Route, main_workspace
from board_mcp.workspace.gate.conditions.known_failures import forget_those_that_pass
from board_mcp.workspace.landing.checking import Checker, Survey, Trial, Unapproved, Verdict
from board_mcp.workspace.landing.checkout import LandingCheckout
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.target import TargetBranch
from board_mcp.workspace.landing.waiting import turn
from board_mcp.workspace.workspace import Workspace

CANNOT_BE_ACCEPTED = (
    "Only named tests can be accepted, where their runner goes on to its end"
    " and nothing follows it in the same check."
)


@contextmanager
def checker_of(main: Workspace, route: Route, approved: Collection[str]) -> Iterator[tuple[Checker, str]]:
    """With the target's tip. No landing goes on meanwhile."""
    with turn(main):
        target = TargetBranch(main.checkout, route, fetch=False)
        checker = Checker(LandingCheckout(main), lambda place: None)
        checker.approved = approved
        try:
            yield checker, target.local or target.remote
        except Unapproved as found:
            message = f"{route['target']} calls for other commands than the main checkout: {'; '.join(found.lines)}."
            raise Refusal(
                "CHECKS_CHANGED", f"{message} Commit the configuration, or undo its edits."
            ) from None


def survey_target(workspace: Workspace, route: Route, approved: Collection[str]) -> Survey:
    with checker_of(main_workspace(workspace), route, approved) as (checker, tip):
        return checker.failures_of(tip)


def check_target(
    workspace: Workspace, route: Route, approved: Collection[str], *, anew: bool = False
) -> Verdict:
    """`anew` also checks a tip that has passed before: a date or a service can turn it red."""
    main = main_workspace(workspace)
    queue = QueueFile(main)
    with checker_of(main, route, approved) as (checker, tip):
        if queue.known_green() == tip and not anew:
            return Verdict([])
        verdict = checker.verdict(Trial(tip))
        if verdict.failure:
            queue.note(green="")
        else:
            queue.note_green(tip, verdict.checks)
            forget_those_that_pass(main, verdict.checks)
        return verdict

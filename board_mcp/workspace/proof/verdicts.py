"""What two runs of a card's tests show: one without its change, and the control with it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from board_mcp.board.gate.proofs import ProofGrade
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.proof.reports import Ending, TestOutcome

# In each, the first group that matches holds the name.
_MISSING_NAME = re.compile(
    r"cannot import name '(\w+)'|(?<!'NoneType' object )(?:has no|does not have the) attribute '(\w+)'"
    r"|unexpected keyword argument \\?'(\w+)|(\w+)\(\) takes .* (?:was|were) given"
    r"|([\w$]+)\)? is not a (?:function|constructor)|(?:an export named|no exported member(?: named)?) '([\w$]+)'"
    r"|Named export '([\w$]+)' not found|Property '([\w$]+)' does not exist"
    r"|(?:undefined (?:local variable or )?method [`']"
    r"|uninitialized constant (?:\w+::)*|unknown keyword: :)(\w+)(?!.* for nil)"
)
_MISSING_MODULE = re.compile(
    r"""(?:No module named|Cannot find (?:module|package)|cannot load such file --"""
    r"""|Failed to (?:resolve import|load url)) ['"]?([^\s'"]+)"""
)
_DOES_NOT_COMPILE = re.compile(r"\[(?:build|setup) failed\]|\bTS\d{4}:|COMPILATION ERROR|Compilation failure")
_WORST_FIRST: tuple[Ending, ...] = ("failed", "passed", "skipped")


class Outcomes:
    """Of one run, by name. A name that is told twice has failed if either did."""

    def __init__(self, outcomes: Iterable[TestOutcome] = (), *, timed_out: bool = False) -> None:
        self.timed_out = timed_out
        self.tests: dict[str, TestOutcome] = {}
        self.broken: list[TestOutcome] = []
        for outcome in outcomes:
            known = self.tests.get(outcome.name)
            if outcome.ending == "broken":
                self.broken.append(outcome)
            elif known is None or _WORST_FIRST.index(outcome.ending) < _WORST_FIRST.index(known.ending):
                self.tests[outcome.name] = outcome

    def named(self, ending: Ending) -> list[str]:
        return [name for name, outcome in self.tests.items() if outcome.ending == ending]

    @property
    def is_green(self) -> bool:
        return not (self.broken or self.timed_out or self.named("failed"))


class ProofVerdict(NamedTuple):
    proof: ProofGrade
    note: str  # one sentence


def compare(without: Outcomes, control: Outcomes, new_words: set[str]) -> ProofVerdict:
    passing = control.named("passed")
    failures = [without.tests[name] for name in without.named("failed") if name in control.tests]
    failures = [failure for failure in failures if control.tests[failure.name].ending == "passed"]
    hidden = [
        name for name in passing if name not in without.tests or without.tests[name].ending == "skipped"
    ]
    broken_anyway = {outcome.name for outcome in control.broken}
    if hidden:
        failures += [outcome for outcome in without.broken if outcome.name not in broken_anyway]
    causes = [(_cause(failure.message, new_words), failure) for failure in failures]
    if shown := [failure for cause, failure in causes if cause == "behaviour"]:
        name = shown[0].name if shown[0].ending == "failed" else hidden[0]
        others = f", as do {count_of(len(shown) - 1, 'other')}" if len(shown) > 2 else ""
        return ProofVerdict(
            "proven", f"`{shorten(name, 200)}` passes with the change and fails without it{others}."
        )
    if any(cause == "new name" for cause, _ in causes):
        return ProofVerdict(
            "new code", "Its tests pass, and without the change fail only for a name that it adds."
        )
    if causes:
        return unknown("the old code needs a package that is not installed")
    if without.timed_out or control.timed_out:
        return unknown("its tests took too long")
    if not control.is_green:
        return unknown(
            "its tests fail in a copy of the worktree, which has no git history and no built files"
        )
    if not passing:
        return unknown("none of its tests ran")
    if any(name in without.tests for name in hidden):
        return ProofVerdict("new code", "Its tests pass, and without the change are skipped.")
    if not without.is_green:
        return unknown("its tests have other names without the change")
    return ProofVerdict("not proven", "Its tests pass without the change too.")


def _cause(message: str, new_words: set[str]) -> str:
    """Of a failure without the change. One for a missing name shows only that the name is new."""
    if module := _MISSING_MODULE.search(message):
        words = re.findall(r"[A-Za-z_$][\w$]*", re.sub(r"\.[cm]?[jt]sx?$", "", module[1]))
        return "new name" if new_words.intersection(words[-1:]) else "package"
    names = [name for groups in _MISSING_NAME.findall(message) for name in groups if name]
    # Loading a bundler's output hides the name, and a new parameter need not touch its function's first line.
    is_unnamed = re.search(r"\(\) takes .* given|\(0 , .*\) is not a", message)
    if new_words.intersection(names) or is_unnamed or _DOES_NOT_COMPILE.search(message):
        return "new name"
    return "behaviour"


def unknown(because: str) -> ProofVerdict:
    return ProofVerdict("unknown", f"The proof could not be made, because {because}.")


def strongest(verdicts: Sequence[ProofVerdict]) -> ProofVerdict:
    """One failing test is proof, and "not proven" must hold of them all."""
    order = ("proven", "new code", "unknown", "not proven", "no test")
    return min(verdicts, key=lambda verdict: order.index(verdict.proof))

"""Proof for a runner that cannot be narrowed to the card's files: its whole check is run, if that is quick."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from board_mcp.board.gate.records import CheckResult
from board_mcp.workspace.checks.executor import TIMED_OUT
from board_mcp.workspace.checks.output import OutputReader
from board_mcp.workspace.proof.plan import ProofPlan
from board_mcp.workspace.proof.reports import TestOutcome
from board_mcp.workspace.proof.verdicts import Outcomes

MOST_SECONDS = 30
# These load or build the code from the folder that they run in. PHP's autoloader and Cargo's build folder do not.
_CHECKS = {".rb": r"\b(rspec|rake|rails)\b", ".java": r"\bmvnw?\b", ".kt": r"\bmvnw?\b"}
_ALL_ITS_TESTS = "the check"


def can_be_run_whole(plan: ProofPlan, words: Sequence[str], passed: CheckResult) -> bool:
    line = shlex.join(words)
    has_its_tests = any(
        name.endswith(ending) and re.search(check, line)
        for name in plan["tests"]
        for ending, check in _CHECKS.items()
    )
    return has_its_tests and "tests" in passed and "known" not in passed and passed["seconds"] <= MOST_SECONDS


def outcomes_of_whole(status: int, log: str, output: str) -> Outcomes:
    """The check counts as one test."""
    reader = OutputReader()
    reader.feed(output.encode())
    counts = reader.finish().counts
    if status == TIMED_OUT or not (status or (counts and counts["passed"])):
        return Outcomes(timed_out=status == TIMED_OUT)
    return Outcomes([TestOutcome(_ALL_ITS_TESTS, "failed" if status else "passed", log)])

"""What the checks' test counts add up to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from board_mcp.board.gate.records import CheckResult, TestCounts
from board_mcp.toolkit.system.text import count_of

NO_TESTS = "no tests"
UNKNOWN = "count unknown"


def total_counts(checks: Iterable[CheckResult]) -> TestCounts | None:
    """None if no check's output told its counts."""
    told = [check["tests"] for check in checks if "tests" in check]
    if not told:
        return None
    return {
        "passed": sum(counts["passed"] for counts in told),
        "failed": sum(counts["failed"] for counts in told),
        "skipped": sum(counts["skipped"] for counts in told),
    }


def ran_no_tests(checks: Sequence[CheckResult]) -> bool:
    """Whether the test runners said that none ran. An unknown count is not zero."""
    total = total_counts(checks)
    if total is None or any(check.get("uncounted") or check.get("known") for check in checks):
        return False
    return total["passed"] + total["failed"] == 0


def counts_text(checks: Sequence[CheckResult]) -> str:
    """Such as "1,994 passed, 2 skipped"."""
    total = total_counts(checks)
    is_incomplete = any(check.get("uncounted") for check in checks)
    known = sum(len(check.get("known", ())) for check in checks)
    accepted = [count_of(known, "known failure")] if known else []
    if total is None:
        return ", ".join([UNKNOWN, *accepted]) if checks else ""
    numbers = {"passed": total["passed"], "failed": total["failed"], "skipped": total["skipped"]}
    parts = [f"{number:,} {outcome}" for outcome, number in numbers.items() if number or outcome == "passed"]
    parts += accepted
    return ", ".join([*parts, "others uncounted"] if is_incomplete else parts)

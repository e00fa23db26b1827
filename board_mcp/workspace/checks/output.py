"""Reads a check's output as it streams, in flat memory: how many tests ran, and which failed."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from board_mcp.board.gate.records import TestCounts
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checks.runners import RUNNERS, Runner

MOST_FAILURES_NAMED = 200
_LONGEST_LINE = 2000
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z])")
# pnpm, bun, Yarn and turbo put a member's name before each of its lines. Taking it off is slow, so that is
# done only once the output's beginning has shown such a name.
_MEMBER = re.compile(rb"\n(?:[\w@./-]+[ :](?:test|check|validate)[\w:-]*(?:: ?|\$ )|\[[\w@./-]+\]: )")
_BYTES_SEARCHED_FOR_MEMBERS = 1 << 20
# unittest's signs, one for each test, above its total
_PROGRESS = re.compile(rb"\n([.sxEFu]+)\n-{70}\nRan ")
# How pytest, cargo, go, jest, vitest and pnpm say that some tests were never run
_LEFT_UNRUN = re.compile(
    rb"!! (?:stopping after|Interrupted)|\[(?:build|setup) failed\]|\npanic: |Test suite failed to run"
    rb"|could not compile|Failed Suites|Unhandled Errors|ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL"
)
_FAILED_MEMBERS = re.compile(
    rb'(?:\nSummary: |"pnpm recursive run" failed in )(\d+) (?:fails,|packages)'
)  # by pnpm
_BYTES_LOOKED_BACK = 4000
_KINDS = ("summary", "failure", "start", "uncounted", "no_test", "plan")
# How a line that matches any runner's pattern begins. It turns most lines away at their first signs.
_BEGINNING = (
    r"[({?\xe2]|\d+[ ).]|=+ [\dnt]|# [pfcstR{]|"
    r"Failed|Skipped!|[TRONP][eaKOoH]|FAIL|ERROR|--- |ok|no[t ]|test |r[us]|bun"
    r"|\[[A-Z]+\] [T -]|Failure|Error|[A-Z][\w:]*#"
)
_COUNT = re.compile(
    r"(?P<named>[a-z][a-z ]*(?==)|(?:Tests run|[A-Z][a-z]+)(?=: +\d+(?:[,.]|$))|(?<=[#ℹ] )[a-z]+"
    r"|(?<=[{,] )[a-z]+(?=: ))(?:=|:? +)(?P<value>\d+)"
    r"|(?P<number>\d+) (?:tests? (?=passed|failed|skipped|todo))?(?P<unit>[a-z]+)"
    r'|(?:^--- |"Action":")(?P<single>\w+)'
)


@cache  # compiled only where a check runs
def _patterns() -> list[tuple[Runner, str, re.Pattern[str]]]:
    return [
        (runner, kind, re.compile(getattr(runner, kind)))
        for runner in RUNNERS
        for kind in _KINDS
        if getattr(runner, kind)
    ]


@cache
def _telling_line() -> re.Pattern[bytes]:
    """Finds, in one pass, the few lines that matter."""
    any_pattern = "|".join(pattern.pattern for _, _, pattern in _patterns())
    return re.compile(rf"(?m)\n *(?={_BEGINNING})((?={any_pattern}).*)".encode())


class CheckOutput(NamedTuple):
    counts: TestCounts | None  # None where the output does not tell
    failing: list[str]
    is_uncounted: bool  # a test runner was heard, but not with all its counts
    broke_off: bool  # a test runner began, and gave no summary
    names_every_failure: bool  # the tests ran to their end, and `failing` has all that failed


def without_colours(output: bytes) -> bytes:
    return _ESCAPE.sub(b"", output) if b"\x1b" in output else output


class _Tally:
    """What one runner has said."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.lines: Counter[str] = Counter()  # by kind
        self.failing: dict[str, None] = {}
        self.awaits_summary = False
        self.broke_off = False


class OutputReader:
    def __init__(self) -> None:
        self._unfinished: dict[object, bytes] = {}  # each stream's last line, with the line break before it
        self._bytes_read = 0
        self._names_members = self._left_unrun = False
        # Members that have failed, less the runners that have told of a failure
        self._failures_unexplained = 0
        self._recent = b""  # the lines that are being read, and a few before them
        self._tallies = {runner.name: _Tally() for runner in RUNNERS}

    def feed(self, chunk: bytes, stream: object = None) -> None:
        text = self._unfinished.get(stream, b"\n") + chunk
        if b"\r" in text:
            text = text.replace(b"\r", b"\n")
        end = text.rindex(b"\n")
        self._unfinished[stream] = text[end : end + _LONGEST_LINE]
        lines = without_colours(text[:end])
        if not self._names_members and self._bytes_read < _BYTES_SEARCHED_FOR_MEMBERS:
            self._names_members = bool(_MEMBER.search(lines))
        if self._names_members:
            lines = _MEMBER.sub(b"\n", lines)
        self._bytes_read += len(chunk)
        self._left_unrun = self._left_unrun or bool(_LEFT_UNRUN.search(lines))
        self._failures_unexplained += sum(map(int, _FAILED_MEMBERS.findall(lines)))
        self._recent = self._recent[-_BYTES_LOOKED_BACK:] + lines
        for line in _telling_line().findall(lines):
            self._read_line(line[0][:_LONGEST_LINE].decode("utf-8", "replace"))

    def finish(self) -> CheckOutput:
        for stream in list(self._unfinished):
            self.feed(b"\n", stream)
        tallies = [self._tallies[runner.name] for runner in RUNNERS if not runner.plan]
        if not any(tally.lines["summary"] for tally in tallies):
            tallies += [tally for tally in self._tallies.values() if tally.lines["plan"]]
        summed = [tally for tally in tallies if tally.lines["summary"]]
        broke_off = any(tally.broke_off or tally.awaits_summary for tally in tallies)
        # Without -v, go names the tests that fail and no others.
        is_uncounted = broke_off or any(
            tally.lines["uncounted"] and not tally.counts["passed"] + tally.counts["skipped"]
            for tally in tallies
        )
        counts: TestCounts = {
            "passed": sum(max(tally.counts["passed"] - tally.lines["no_test"], 0) for tally in summed),
            "failed": sum(tally.counts["failed"] for tally in summed),
            "skipped": sum(tally.counts["skipped"] for tally in summed),
        }
        # Runners' lines look alike, so a name counts if its runner tells of failures, or if none tells anything.
        failed = [tally for tally in tallies if tally.counts["failed"] or not summed]
        failing = list(dict.fromkeys(name for tally in failed for name in tally.failing))
        known = counts if summed and not is_uncounted else None
        is_cut_short = broke_off or self._left_unrun or not summed or len(failing) >= MOST_FAILURES_NAMED
        are_named = all(tally.lines["failure"] >= tally.counts["failed"] for tally in summed)
        are_named = are_named and self._failures_unexplained <= 0
        return CheckOutput(
            known, failing[:MOST_FAILURES_NAMED], is_uncounted, broke_off, are_named and not is_cut_short
        )

    def _read_line(self, line: str) -> None:
        for runner, kind, pattern in _patterns():
            found = pattern.match(line)
            if found is None:
                continue
            tally = self._tallies[runner.name]
            tally.lines[kind] += 1
            if kind == "summary":
                tally.awaits_summary = False
                failed_before = tally.counts["failed"]
                self._count(runner, tally, line)
                self._failures_unexplained -= not runner.plan and tally.counts["failed"] > failed_before
            elif kind == "start":
                # Members that run side by side begin before one another's end.
                tally.broke_off |= tally.awaits_summary and not self._names_members
                tally.awaits_summary = True
            elif kind == "failure" and len(tally.failing) < MOST_FAILURES_NAMED:
                tally.failing[shorten(next(filter(None, found.groups())), 200)] = None

    def _count(self, runner: Runner, tally: _Tally, line: str) -> None:
        if runner.plan:
            word = "skip" if re.search(r"(?i) # *(skip|todo)\b", line) else line[: line.index("ok") + 2]
            tally.counts.update(runner.words[word])
            return
        for found in _COUNT.finditer(line):
            word = found["named"] or found["unit"] or found["single"]
            number = int(found["value"] or found["number"] or 1)
            if runner.name == "unittest" and found["unit"]:
                number = self._with_skipped(number)
            for outcome, sign in runner.words.get(word, {}).items():
                tally.counts[outcome] += sign * number

    def _with_skipped(self, total: int) -> int:
        """unittest's total leaves out a skipped class, and in Python 3.12.1 every skipped test."""
        signs = b"".join(_PROGRESS.findall(self._recent)[-1:])
        return len(signs) if total < len(signs) <= total + signs.count(b"s") else total

"""What each test runner prints, as one table. A new runner is a new row, and its recordings a new test."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Runner(NamedTuple):
    """Each pattern matches from the start of a line that has lost its colours and its indentation."""

    name: str
    # A line with counts. The counts of all such lines are added up.
    summary: str
    # What a number in it means, by the word beside it: +1 or -1 for passed, failed or skipped.
    words: Mapping[str, Mapping[str, int]]
    failure: str = ""  # names a failing test, in its first group that matches
    start: str = ""  # promises a summary; without one, the run broke off
    uncounted: str = ""  # tests ran, but their number is not told
    no_test: str = ""  # was counted as passed, and is no test
    plan: str = ""  # if given, its counts stand only with this line, and where no other runner has given any


PASSED, FAILED, SKIPPED = {"passed": 1}, {"failed": 1}, {"skipped": 1}
# For a runner that gives the total, and then the exceptions to it
BUT_FAILED, BUT_SKIPPED = {"passed": -1, "failed": 1}, {"passed": -1, "skipped": 1}

_NODE_FILE = r"\S*(?:test|spec)\S*\.[cm]?[jt]s"

RUNNERS = (
    Runner(
        "pytest",
        r"(?:=+ )?(?:no tests ran|\d+ (?:passed|failed|skipped|deselected|x[a-z]+ed|warnings?|errors?)\b.*?)"
        r" in [\d.]+s",
        {"passed": PASSED, "xpassed": PASSED, "failed": FAILED, "error": FAILED, "errors": FAILED}
        | {"skipped": SKIPPED, "xfailed": SKIPPED},
        failure=r"(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - .*)?$",
        start=r"=+ test session starts",
    ),
    Runner(
        "unittest",  # and Django
        r"Ran \d+ tests? in [\d.]+s$|(?:OK|FAILED|NO TESTS RAN) \([a-z ]+=\d",
        {"test": PASSED, "tests": PASSED, "failures": BUT_FAILED, "errors": BUT_FAILED}
        | {"skipped": BUT_SKIPPED, "expected failures": BUT_SKIPPED, "unexpected successes": BUT_FAILED},
        failure=r"(?:FAIL|ERROR): (\w+ \([\w.]+\))",
    ),
    Runner(
        "jest",
        r"Tests: +\d.* total$|No tests found, exiting",
        {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "todo": SKIPPED},
        failure=r"● (?! |Console$|Test suite failed|Validation |Deprecation )(.+)",
    ),
    Runner(
        "vitest",
        r"Tests  (?:no tests|\d.*\(\d+\))$|No test files found, exiting",
        {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "todo": SKIPPED, "expected": SKIPPED},
        failure=r"FAIL  (.+ > .+)",
    ),
    Runner(
        "mocha",
        r"\d+ (?:passing \(\d+\w+\)|failing|pending)$",
        {"passing": PASSED, "failing": FAILED, "pending": SKIPPED},
        failure=r"\d+\) (.*[^:])$",
    ),
    Runner(
        "node",
        r"(?:#|ℹ) (?:pass|fail|cancelled|skipped|todo) \d+$",
        {"pass": PASSED, "fail": FAILED, "cancelled": FAILED, "skipped": SKIPPED, "todo": SKIPPED},
        failure=r"not ok \d+ - (?!.* # TODO)(.+)|✖ (.+) \([\d.]+ms\)$",
        no_test=rf"ok \d+ - {_NODE_FILE}$|✔ {_NODE_FILE} \([\d.]+ms\)$",  # a file that reported no test
    ),
    Runner(
        "tape",  # it counts assertions
        r"# (?:pass|fail|skip)  \d+$",
        {"pass": PASSED, "fail": FAILED, "skip": BUT_SKIPPED},
        failure=r"not ok (\d+ (?!.* # TODO).+)",
    ),
    Runner(
        "ava",
        r"\d+ tests? (?:passed|failed|skipped|todo)$",
        {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "todo": SKIPPED},
        failure=r"✘ \[fail\]: (.+)",
    ),
    Runner(
        "node-tap",
        r"# \{ total: \d+, ",
        {"pass": PASSED, "fail": FAILED, "skip": SKIPPED, "todo": SKIPPED},
        failure=r"not ok \d+ - (?!.* # TODO)(.+?)(?: # time=.*)?$",
    ),
    Runner(
        "tap",  # as bats prints it: each line counts for one
        r"(?:not )?ok \d+\b",
        {"ok": PASSED, "not ok": FAILED, "skip": SKIPPED},
        failure=r"not ok \d+ (?:- )?(?!.* # TODO)(.+)",
        plan=r"1\.\.\d+$",
    ),
    Runner(
        "dotnet",
        r"(?:Passed|Failed|Skipped)! +- Failed: +\d+, Passed: ",
        {"Passed": PASSED, "Failed": FAILED, "Skipped": SKIPPED},
        failure=r"Failed (\S.*) \[[<\d][^\]]*s\]$",
    ),
    Runner(
        "bun",
        r"\d+ (?:pass|fail|skip|todo)$",
        {"pass": PASSED, "fail": FAILED, "skip": SKIPPED, "todo": SKIPPED},
        failure=r"\(fail\) (.+?)(?: \[[\d.]+m?s\])?$",
        start=r"bun test v\d",
    ),
    Runner(
        "go",  # it has no summary: each line of -v or -json counts for one
        r"--- (?:PASS|FAIL|SKIP): [^\s/]+ \("
        r'|\{"Time":"[^"]+","Action":"(?:pass|fail|skip)","Package":"[^"]+","Test":"[^"/]+"'
        r"|(?:ok  |\?   )\t.*\[no test(?: files|s to run)\]$",
        {"PASS": PASSED, "FAIL": FAILED, "SKIP": SKIPPED, "pass": PASSED, "fail": FAILED, "skip": SKIPPED},
        failure=r'--- FAIL: (\S+)|\{"Time":"[^"]+","Action":"fail","Package":"[^"]+","Test":"([^"]+)"',
        uncounted=r"(?:ok  |FAIL)\t[^\[]+$",
    ),
    Runner(
        "cargo",
        r"test result: \w+\. \d+ passed",
        {"passed": PASSED, "failed": FAILED, "ignored": SKIPPED},
        failure=r"test (.+) \.\.\. FAILED$",
        start=r"running \d+ tests?$",
    ),
    Runner(
        "rspec",
        r"\d+ examples?, \d+ failures?",
        {"example": PASSED, "examples": PASSED, "failure": BUT_FAILED, "failures": BUT_FAILED}
        | {"pending": BUT_SKIPPED},
        failure=r"rspec \S+ # (.+)",
    ),
    Runner(
        "phpunit",
        r"OK \(\d+ tests?, |Tests: \d+, Assertions: |No tests executed!",
        {"test": PASSED, "tests": PASSED, "Tests": PASSED, "Failures": BUT_FAILED, "Errors": BUT_FAILED}
        | {"Skipped": BUT_SKIPPED, "Incomplete": BUT_SKIPPED},
        failure=r"\d+\) ([\w\\]+::.+)",
        start=r"PHPUnit \d.* by Sebastian",
        no_test=r"No tests found in class ",
    ),
    Runner(
        "minitest",  # and test-unit
        r"\d+ (?:runs|tests), \d+ assertions, \d+ failures, ",
        {"runs": PASSED, "tests": PASSED, "failures": BUT_FAILED, "errors": BUT_FAILED}
        | {"skips": BUT_SKIPPED, "pendings": BUT_SKIPPED, "omissions": BUT_SKIPPED},
        failure=r"([A-Z][\w:]*#test_.*?)(?: \[.*\])?:$|(?:Failure|Error): (test.*?\([\w:]+\))",
        start=r"# Running:$",
    ),
    Runner(
        "maven",  # where it finds no test, Surefire prints only its heading
        r"(?:\[[A-Z]+\] )?Tests run: \d+(?:, \w+: \d+)+$|\[INFO\] --- (?:maven-)?surefire",
        {"Tests run": PASSED, "Failures": BUT_FAILED, "Errors": BUT_FAILED, "Skipped": BUT_SKIPPED},
        failure=r"\[ERROR\]   (\w+[.>][\w.>$]+)",
        uncounted=r"\[INFO\] --- scalatest",
    ),
)

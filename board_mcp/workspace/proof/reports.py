"""Reads what came of each test, from the four kinds of report that runners give."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from board_mcp.workspace.checks.declared.following import json_object

# `broken` is a file or a package that could not be loaded, and so hides its tests.
Ending = Literal["passed", "failed", "skipped", "broken"]

_TAP_RESULT = re.compile(r"( *)(not )?ok\b *\d* *(?:- )?(.*?)(?: +# *((?i:skip|todo)).*)?$")
_TAP_HEADING = re.compile(r"# (?!(?:tests|pass|fail|skip) +\d+$|ok$)(?:(SKIP|TODO) )?(.*)")
_IS_A_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")


class TestOutcome(NamedTuple):
    name: str
    ending: Ending
    message: str = ""


def of_recorder(report: str) -> Iterator[TestOutcome]:
    for line in report.splitlines():
        with suppress(ValueError):  # the last, of a run that was ended
            yield TestOutcome(*json.loads(line))


def of_jest(report: str) -> Iterator[TestOutcome]:
    """Vitest writes the same."""
    endings: dict[str, Ending] = {"passed": "passed", "failed": "failed"}
    for file in json_object(report).get("testResults", ()):
        tests = file.get("assertionResults") or []
        if file.get("status") == "failed" and not any(test["status"] == "failed" for test in tests):
            yield TestOutcome(file["name"], "broken", file.get("message") or "")
        for test in tests:
            name = " > ".join([file["name"], *test.get("ancestorTitles", ()), test["title"]])
            message = "\n".join(test.get("failureMessages") or ())
            yield TestOutcome(name, endings.get(test["status"], "skipped"), message)


def of_go(output: str) -> Iterator[TestOutcome]:
    endings: dict[str, Ending] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    said: dict[str, list[str]] = defaultdict(list)
    tested = set()
    for event in map(json_object, output.splitlines()):
        package, test, action = event.get("Package", ""), event.get("Test"), event.get("Action", "")
        name = f"{package} {test}" if test else package
        said[name].append(event.get("Output", ""))
        if test and action in endings:
            tested.add(package)
            yield TestOutcome(name, endings[action], "".join(said[name]))
        elif action == "fail" and package not in tested:
            yield TestOutcome(name, "broken", "".join(said[name]))


def of_tap(output: str) -> Iterator[TestOutcome]:
    """Of `node --test`, mocha and ava, which give a line to each test."""
    parts = re.split(r"(?m)^(?= *(?:not )?ok\b)", output)
    headings: dict[int, str] = {}
    for earlier, part in zip(parts, parts[1:]):
        headings.update(
            (len(indent), name) for indent, name in re.findall(r"(?m)^( *)# Subtest: (.*)", earlier)
        )
        line, _, details = part.partition("\n")
        found = _TAP_RESULT.match(line)
        assert found
        indent, has_failed, name, directive = found.groups()
        above = [heading for depth, heading in sorted(headings.items()) if depth < len(indent)]
        full_name = " > ".join([*above, name])
        if _IS_A_FILE.fullmatch(name) and has_failed and "subtestsFailed" not in details:
            yield TestOutcome(name, "broken", earlier + details)  # its error is printed before it
        elif directive:
            yield TestOutcome(full_name, "skipped")
        elif not re.search(r"subtestsFailed|type: 'suite'", details.partition("\n" + indent + "  ...")[0]):
            yield TestOutcome(full_name, "failed" if has_failed else "passed", details)


def of_tape(output: str) -> Iterator[TestOutcome]:
    """Tape gives a line to each assertion, under a comment that names the test."""
    name = ""
    for part in re.split(r"(?m)^(?=(?:not )?ok\b|# )", output):
        line, _, details = part.partition("\n")
        if heading := _TAP_HEADING.match(line):
            name = heading[2]
            yield TestOutcome(name, "skipped" if heading[1] else "passed")
        elif result := _TAP_RESULT.match(line):
            ending: Ending = "failed" if result[2] else "passed"
            yield TestOutcome(name, "skipped" if result[4] else ending, f"{result[3]}\n{details}")

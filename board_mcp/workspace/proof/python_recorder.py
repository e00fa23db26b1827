"""Copied beside a proof's run, where it writes down what came of each test: as pytest's plugin, or around unittest.

It narrows the run to the card's files and leaves the rest of collecting as it is. The project's own Python runs
this, so it needs nothing new.
"""

import json
import os
import runpy
import sys
import unittest
from typing import Any

MODULE = "board_mcp_recorder"
FILES, REPORT = "files.json", "report"  # beside the copy; with no files, every test runs
SETTLED = "settled.json"  # tests that pytest need not run again
_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _wanted() -> "list[str]":
    with open(os.path.join(_FOLDER, FILES)) as listing:
        return list(json.load(listing))


def _record(name: str, outcome: str, message: str = "") -> None:
    with open(os.path.join(_FOLDER, REPORT), "a") as report:
        report.write(json.dumps([name, outcome, message[-3000:]]) + "\n")


class _Narrowing:
    def __init__(self) -> None:
        self._files = _wanted()

    def _ignores(self, path: object) -> "bool | None":
        real = os.path.realpath(str(path))
        is_wanted = real.endswith("/__init__.py") or any(
            f"{file}/".startswith(f"{real}/") for file in self._files
        )
        return True if self._files and not is_wanted else None


class _NarrowingPytest(_Narrowing):
    def pytest_ignore_collect(self, collection_path: object) -> "bool | None":
        return self._ignores(collection_path)


class _NarrowingPytestBefore7(_Narrowing):
    def pytest_ignore_collect(self, path: object) -> "bool | None":
        return self._ignores(path)


def pytest_configure(config: Any) -> None:
    config.option.maxfail = 0
    config.option.tbstyle = "short"
    config.option.continue_on_collection_errors = True
    is_new = hasattr(sys.modules["pytest"], "version_tuple")
    config.pluginmanager.register(_NarrowingPytest() if is_new else _NarrowingPytestBefore7())


def pytest_collection_modifyitems(items: "list[Any]") -> None:
    if os.path.exists(os.path.join(_FOLDER, SETTLED)):
        with open(os.path.join(_FOLDER, SETTLED)) as listing:
            settled = set(json.load(listing))
        items[:] = [item for item in items if item.nodeid not in settled]


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr or "")[-3000:]


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _record(report.nodeid, report.outcome, _message(report))


def pytest_collectreport(report: Any) -> None:
    if not report.passed:
        _record(report.nodeid, "broken" if report.failed else "skipped", _message(report))


def _listen(method: str, outcome: str) -> None:
    original = getattr(unittest.TestResult, method)

    def recording(result: Any, test: Any, *details: Any) -> None:
        original(result, test, *details)
        error = details[-1] if details else None
        if method == "addSubTest" and error is None:
            return
        # What could not be imported or set up stands in for its tests.
        is_stand_in = type(test).__name__ in ("_FailedTest", "_ErrorHolder") and outcome == "failed"
        message = f"{error[0].__name__}: {error[1]}" if isinstance(error, tuple) else ""
        _record(getattr(test, "test_case", test).id(), "broken" if is_stand_in else outcome, message)

    setattr(unittest.TestResult, method, recording)


def _run_unittest(arguments: "list[str]") -> None:
    """They are what followed `python`: `-m unittest …` or `manage.py test …`."""
    for method in ("addError", "addFailure", "addSubTest", "addUnexpectedSuccess"):
        _listen(method, "failed")
    _listen("addSkip", "skipped")
    _listen("addExpectedFailure", "skipped")
    _listen("addSuccess", "passed")
    files, loader = _wanted(), vars(unittest.TestLoader)
    matches = loader["_match_path"]

    def matches_and_is_wanted(self: Any, name: str, path: str, pattern: str) -> bool:
        return bool(matches(self, name, path, pattern)) and (not files or os.path.realpath(path) in files)

    unittest.TestLoader._match_path = matches_and_is_wanted  # type: ignore[method-assign,assignment]
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path[0] = os.path.dirname(os.path.abspath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    _run_unittest(sys.argv[1:])

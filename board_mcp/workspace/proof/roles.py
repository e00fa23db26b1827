"""What each of a card's changed files is to its proof, and which of its tests are new."""

from __future__ import annotations

import re

from board_mcp.workspace.inspection.edits import line_at
from board_mcp.workspace.inspection.languages import GO, JAVASCRIPT, PYTHON, RUST, language_of
from board_mcp.workspace.inspection.outline import Outline, Test
from board_mcp.workspace.inspection.settings import is_settings_file
from board_mcp.workspace.proof.plan import Role

_SUPPORT = re.compile(
    r"(?i)(^|/)(tests?|specs?|__tests__|__mocks__|e2e|testdata|_*(snapshots?|fixtures)_*|\w+\.Tests?)/"
    r"|^testing/|(^|/)conftest\.py$|\.(snap|ambr|golden)$|_test\.go$|[.-](test|spec)(-d)?\.\w+$"
)
_PROSE = re.compile(
    r"(?i)\.(mdx?|rst|txt|adoc|png|jpe?g|gif|svg|ico|pdf)$|(^|/)\.[^/]+$|^\.|^(docs?|examples?|change(log)?s?(\.d)?|news)/"
    r"|(^|/)(license|notice|authors|changelog|changes|history|readme|codeowners|makefile|justfile)$"
)
_PACKAGES = re.compile(r"(\.lockb?|-lock\.(json|yaml)|(^|/)(go\.(mod|sum|work)|board-mcp\.config\.json))$")
# A test file by its content, whatever it is named
_HAS_TESTS = {
    PYTHON: r"(?m)^class \w+\([\w.]*TestCase\):|^(async )?def test_\w+\(.*\n(?:(?: .*)?\n)*? +assert ",
    JAVASCRIPT: r"""(?m)^(describe|it|test)(\.\w+)?\(['"`]""",
    GO: r"(?m)^func Test\w*\(t \*testing\.T\)",
}


def role_of(name: str, before: str, after: str) -> Role:
    language = language_of(name)
    if language is RUST and not _SUPPORT.search(name):
        return "source"  # its tests cannot be told from it by file
    if language and not _PROSE.search(name) and tests_in(name, after or before, is_new=not before):
        return "tests"
    if _SUPPORT.search(name):
        return "support"
    if is_settings_file(name) or _PACKAGES.search(name):
        return "settings"
    return "prose" if _PROSE.search(name) else "source"


def tests_in(name: str, text: str, *, is_new: bool = False) -> list[Test]:
    language = language_of(name)
    if language is None:
        return []
    if not re.search(language.test_file, name):
        may_be_misnamed = is_new or _SUPPORT.search(name)
        if not (may_be_misnamed and language in _HAS_TESTS and re.search(_HAS_TESTS[language], text)):
            return []
        language = language._replace(test_file="")
    return [test for test in Outline(name, text, language).tests if test.is_run_by_itself]


def new_test_names(name: str, before: str, after: str, known: set[str]) -> list[str]:
    """Those that a runner must report by this very name. `known` are the names that the changed files had."""
    tests = tests_in(name, after, is_new=not before)
    return list(
        dict.fromkeys(test.name for test in tests if test.name not in known and _has_plain_name(test))
    )


def _has_plain_name(test: Test) -> bool:
    language, code = language_of(test.outline.name), test.outline.code
    if language is GO:
        return test.text.lstrip().startswith("func Test") and test.name != "TestMain"
    if language is PYTHON:
        opener = test.outline.opener_of(test.start)
        owner = re.match(r"\s*class (\w+)", line_at(code, opener)) if opener is not None else None
        return not (owner and _is_for_subclasses(owner[1], code))
    is_quoted = code[test.name_end - 1] in "\"'`" and code[test.name_end : test.name_end + 1] == ","
    return is_quoted and not re.search(r"[$%\\#]|  ", test.name) and "todo" not in test.text[:20]


def _is_for_subclasses(owner: str, code: str) -> bool:
    return bool(re.search("Mixin|Base|^_", owner) or re.search(rf"(?m)^\s*class \w+\(.*\b{owner}\b", code))

"""Finds the tests in a file, each with its body and the skips that apply to it.

Blocks are told by indentation, which works in every language once comments are gone and each string is on one line.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property
from re import Match, Pattern
from typing import NamedTuple

from board_mcp.workspace.inspection.edits import Place, line_at, line_number, pattern
from board_mcp.workspace.inspection.languages import PYTHON, Language

_LONGEST_LINE_READ = 400  # of a body, some of whose patterns take long on more
_SIGNATURE = re.compile(r"[\s\S]*?(?:[{:]|=>|\bdo(?: \|.*\|)?|\A)[ \t]*\n")
_SET_UP = re.compile(r"(?i)\b(set_?up\w*|before\w*|TestMain|\w*Initialize|autouse)\b")
_BRANCH = re.compile(r"\s*(\}\s*)?(if|unless|elif|elsif|else|except|catch|rescue|case|when|switch|default)\b")
_CONSTANT_BRANCH = re.compile(r"\s*if\W+(true|True|1)\W*$")
_OPENS_A_GROUP = re.compile(
    r"\s*(class |(RSpec\.)?[xXP]?(describe|context|suite|feature|test\.describe))", re.IGNORECASE
)


class Skip(NamedTuple):
    place: Place
    text: str
    is_conditional: bool
    condition: str


class Test:
    def __init__(self, outline: Outline, declaration: Match[str], start: int, end: int) -> None:
        self.outline = outline
        self.name = declaration["name"].strip("\"'`")
        self.start, self.end = start, end  # with its annotations
        self.name_end = declaration.end("name")
        self.indent = len(declaration["indent"])
        self.text = outline.code[start:end]
        self.skips: list[Skip] = []

    @property
    def place(self) -> Place:
        return Place(self.outline.name, line_number(self.outline.code, self.name_end))

    @property
    def is_run_by_itself(self) -> bool:
        """Python's `test…` may also be a fixture or an inner function."""
        if self.outline.language.extensions != PYTHON.extensions:
            return True
        code, opener = self.outline.code, self.outline.opener_of(self.start)
        is_in_a_class = opener is not None and line_at(code, opener).startswith("class ")
        return (opener is None or is_in_a_class) and "fixture" not in code[self.start : self.name_end]

    @cached_property
    def body(self) -> str:
        """What follows the line of its name; all after its name, if it has only that line."""
        first, *lines = self.outline.code[self.name_end : self.end].split("\n")
        rest = "\n".join(line[:_LONGEST_LINE_READ] for line in (first, *filter(str.strip, lines))).rstrip()
        signature = _SIGNATURE.match(rest)
        if signature and rest[signature.end() :].strip():
            return rest[signature.end() :]
        return re.sub(r"^.*?(\{|=>|\):|\bdo\b)", "", rest, count=1) if rest else self.name


class Outline:
    def __init__(self, name: str, text: str, language: Language) -> None:
        self.name, self.language = name, language
        self.code = _bare_code(text, language)
        self.tests = list(self._find_tests()) if re.search(language.test_file, name) else []
        if language is PYTHON:
            self.tests = self._not_redefined()
        folded = self.code.lower() if self.tests else ""
        if any(word in folded for word in language.skip_words.split()):
            self._starts = [test.start for test in self.tests]
            for marker in pattern(f"(?:{language.skip})(?P<rest>.*)").finditer(self.code):
                self._apply_skip(marker)

    def outside_tests(self) -> str:
        """The code with each test's lines left blank."""
        parts, place = [], 0
        for test in self.tests:
            if test.start >= place:
                parts += [self.code[place : test.start], "\n" * test.text.count("\n")]
                place = test.end
        return "".join([*parts, self.code[place:]])

    def _find_tests(self) -> Iterator[Test]:
        floor, annotation = 0, pattern(self.language.annotation)
        for declaration in pattern(rf"^(?P<indent>[ \t]*)(?:{self.language.test})").finditer(self.code):
            indent = len(declaration["indent"])
            start = declaration.start()
            if annotation.search(self.code, floor, start):
                start = self._start_of_annotations(start, indent, floor)
            floor = self._end_of_block(declaration.end(), indent)
            yield Test(self, declaration, start, floor)

    def _not_redefined(self) -> list[Test]:
        """Of two functions with one name in one class or module, only the later exists."""
        uses = Counter(test.name for test in self.tests)
        last: dict[object, Test] = {}
        for test in self.tests:
            scope = self.opener_of(test.start) if uses[test.name] > 1 else None
            last[test.name, scope] = test
        return sorted(last.values(), key=lambda test: test.start)

    def _start_of_annotations(self, start: int, indent: int, floor: int) -> int:
        annotation = pattern(self.language.annotation)
        place = start
        for line in reversed(self.code[floor:start].splitlines(keepends=True)):
            place -= len(line)
            text = line.lstrip()
            if text and _indent_of(line) <= indent:
                if annotation.match(text):
                    start = place
                elif text[0] not in ")]":
                    break
        return start

    def _end_of_block(self, position: int, indent: int) -> int:
        """The end of the last line that is indented further, or of the line that closes them."""
        end = _block_end(indent).search(self.code, position)
        if end is None:
            return len(self.code)
        return end.end() if end["closer"] and len(end["indent"]) == indent else end.start()

    def _apply_skip(self, marker: Match[str]) -> None:
        position = marker.start("rest") - 1
        line = line_at(self.code, position)
        line_start = self.code.rfind("\n", 0, position) + 1
        leading = self.code[line_start : marker.start()]
        if leading.count('"') % 2 or leading.count("'") % 2 or leading.count("`") % 2:
            return  # in a string
        has_condition = pattern(self.language.condition).match(self.code, marker.start())
        opener = self.opener_of(line_start)
        in_branch = any(
            _BRANCH.match(text) and not _CONSTANT_BRANCH.match(text)
            for text in (leading, line_at(self.code, opener) if opener is not None else "")
        )
        branch = f"{leading} {line_at(self.code, opener) if opener is not None else ''}"
        condition = _first_argument(self.code, marker.start()) if has_condition else ""
        place = Place(self.name, line_number(self.code, position))
        skip = Skip(place, line.strip(), bool(has_condition or in_branch), branch if in_branch else condition)
        earlier = (self.tests[index] for index in reversed(range(bisect_right(self._starts, position))))
        inside = next((test for test in earlier if position < test.end), None)
        for test in [inside] if inside else self._tests_under(line_start, line):
            test.skips.append(skip)

    def _tests_under(self, line_start: int, line: str) -> list[Test]:
        """Those that a skip outside any test applies to: of its class or group, or of the whole file."""
        start: int | None = line_start
        if pattern(self.language.annotation).match(line.lstrip()):
            declared = rf"^[ \t]{{{_indent_of(line)}}}(?![\s)\]]|{self.language.annotation})"
            found = pattern(declared).search(self.code, line_start)
            start = found.start() if found else len(self.code)
        elif re.match(r"\s*(?!pytestmark|__test__)\w+ = (?!pytest.importorskip)", line):
            return []  # a mark that is defined here, and used elsewhere
        elif not _OPENS_A_GROUP.match(line):
            start = self.opener_of(line_start)
            while start is not None and _BRANCH.match(line_at(self.code, start)):
                start = self.opener_of(start)
            if start is not None and _SET_UP.search(
                self.code, self.code.rfind("\n", 0, max(start - 1, 0)) + 1, line_start
            ):
                start = self.opener_of(start)
        if start is None:
            return self.tests
        end = self._end_of_block(start, _indent_of(line_at(self.code, start)))
        return [test for test in self.tests if start <= test.name_end < end]

    def opener_of(self, line_start: int) -> int | None:
        """The start of the line that opens the block in which this line stands."""
        indent = _indent_of(line_at(self.code, line_start))
        while indent and line_start:
            line_start = self.code.rfind("\n", 0, line_start - 1) + 1
            line = line_at(self.code, line_start)
            if (
                line.strip() not in ("", "{")
                and _indent_of(line) < indent
                and not line.lstrip().startswith(")")
            ):
                return line_start
        return None


@cache
def _block_end(indent: int) -> Pattern[str]:
    goes_on = r"[\s{]|[)\]}].*(?:[{(\[:]|=>)[ \t]*$|ensure\b|rescue\b|#(?:if|else|endif|pragma)"
    return pattern(rf"\n(?P<indent>[ \t]{{0,{indent}}})(?!{goes_on})(?P<closer>[)\]}}].*|end\b.*)?")


def _first_argument(code: str, start: int) -> str:
    """With the name of what is called."""
    depth = 0
    for sign in re.finditer(r"""[(\[{]|[)\]},\n]|"[^"\n]*"|'[^'\n]*'""", code[start : start + 1000]):
        depth += (sign[0] in "([{") - (sign[0] in ")]}")
        if depth <= 0 or (depth == 1 and sign[0] == ","):
            return code[start : start + sign.start()]
    return ""


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _bare_code(text: str, language: Language) -> str:
    """Without comments, and with each string on its first line. Every other line keeps its number."""
    signs = "\"'`#/<=\\\\" if "=begin" in language.comment else "\"'`#/<\\\\"
    # One match takes a whole stretch of plain code, so that few reach Python.
    # A group's name is unique
    special = f"{language.comment}|{language.long_string.replace('fence', 'ahead')}"
    plain = rf"(?:[^{signs}]+|{language.string}|(?!{special})[\s\S])+"
    tokens = pattern(rf"{plain}|(?P<comment>{language.comment})|(?P<long>{language.long_string})")
    code = tokens.sub(_bare_token, text)
    # The line ends that a string had follow the line that it is now on.
    return re.sub("\0.*", lambda rest: rest[0].replace("\0", "") + "\n" * rest[0].count("\0"), code)


def _bare_token(token: Match[str]) -> str:
    if token.lastgroup is None:
        return token[0]
    line_ends = token[0].count("\n")
    if token["comment"]:
        return "\n" * line_ends
    return token[0].replace("\n", "\\n") + "\0" * line_ends

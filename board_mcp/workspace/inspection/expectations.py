"""Notes each assertion or expected value that was edited, with its lines before and after."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from textwrap import dedent

from board_mcp.board.gate.records import Finding
from board_mcp.workspace.inspection.bodies import is_check
from board_mcp.workspace.inspection.edits import Place, note
from board_mcp.workspace.inspection.languages import Language

_VALUE = re.compile(r"""["'`](?:[^"'`\\]|\\.)*["'`]|-?\b\d[\w.]*|\b(?:[tT]rue|[fF]alse|None|nil|null)\b""")
_IMPORT = re.compile(
    r"""\s*(import|from|use|using|package|require(_\w+)?|\} from) (?![(=])|.*= require\(|\t(\w+ )?"[\w./-]+"$"""
)
_LAYOUT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|[\s,;()]+""")
_LISTS_CASES = re.compile(r"(?i)parametri[sz]e|parameterized|\.each\b|\w*Source\(|DataRow|InlineData|#\[case")
_LONG_STRING = re.compile(r"""\s*r?("{3}|'{3}).*\1$""")
_ENDS_A_SIGNATURE = re.compile(r"\s*(async def |def |class |\)).*:$")
_MOST_LINES_ALIGNED = 1000  # difflib's time grows faster than that

Lines = list[tuple[int, str]]


def edited_expectations(before: str, after: str, start: Place, language: Language) -> Iterator[Finding]:
    """`start` is where `after` begins."""
    if before.split() == after.split():
        return
    old, new = _lines(before), _lines(after)
    if not new:
        return
    for old_start, old_end, new_start, new_end in _hunks(old, new):
        removed = "\n".join(line for _, line in old[old_start:old_end] if not _IMPORT.match(line))
        added = "\n".join(line for _, line in new[new_start:new_end])
        if _without_layout(removed) == _without_layout(added):
            continue
        if _is_among_cases(old, old_start, old_end) and _only_adds(removed, added):
            continue
        lost_values = _values(removed) - _values(added)
        if lost_values or is_check(removed, language) or _is_inside_check(old, old_start, old_end, language):
            line = start.line + new[min(new_start, len(new) - 1)][0]
            text = f"An assertion or expected value in {start.file} was {'edited' if added else 'removed'}."
            yield note("assertion_edited", text, Place(start.file, line), dedent(removed), dedent(added))


def _lines(code: str) -> Lines:
    lines: Lines = []
    previous = ""
    for number, line in enumerate(map(str.rstrip, code.split("\n"))):
        if not line:
            continue
        if not _is_docstring(line, previous):
            lines.append((number, line))
        previous = line
    return lines


def _is_docstring(line: str, previous: str) -> bool:
    """One with a doctest has expected values, and so counts as code."""
    stands_first = not previous or _ENDS_A_SIGNATURE.match(previous)
    return bool(stands_first and _LONG_STRING.match(line)) and ">>>" not in line


def _hunks(old: Lines, new: Lines) -> Iterator[tuple[int, int, int, int]]:
    first, second = [line.lstrip() for _, line in old], [line.lstrip() for _, line in new]
    shortest = min(len(first), len(second))
    head = next((place for place in range(shortest) if first[place] != second[place]), shortest)
    tail = next(
        (place for place in range(shortest - head) if first[~place] != second[~place]), shortest - head
    )
    first, second = first[head : len(first) - tail], second[head : len(second) - tail]
    if max(len(first), len(second)) > _MOST_LINES_ALIGNED:
        yield head, head + len(first), head, head + len(second)
        return
    for kind, *span in SequenceMatcher(None, first, second).get_opcodes():
        if kind != "equal":
            yield head + span[0], head + span[1], head + span[2], head + span[3]


def _without_layout(code: str) -> str:
    return _LAYOUT.sub(lambda found: found[1] or "", code).replace("'", '"')


def _is_among_cases(old: Lines, start: int, end: int) -> bool:
    """Whether the lines are those of a parametrised test's list."""
    depth = 0
    for _, line in reversed(old[max(start - 200, 0) : start]):
        depth += line.count("(") + line.count("[") - line.count(")") - line.count("]")
        if depth > 0 and _LISTS_CASES.search(line) and not line.rstrip().endswith("{"):
            return True
    return any(_LISTS_CASES.search(line) for _, line in old[start:end])


def _only_adds(before: str, after: str) -> bool:
    remaining = iter(re.findall(r"\w+|[^\s,]", after))
    return all(token in remaining for token in re.findall(r"\w+|[^\s,]", before))


def _values(code: str) -> Counter[str]:
    return Counter(value.strip("\"'`") for value in _VALUE.findall(code))


def _is_inside_check(old: Lines, start: int, end: int, language: Language) -> bool:
    """Whether the lines continue an assertion, or are the condition under which the test fails."""
    if (
        start < end < len(old)
        and old[start][1].lstrip().startswith("if ")
        and is_check(old[end][1], language)
    ):
        return True
    depth = 0
    for _, line in reversed(old[max(start - 50, 0) : start]):
        depth += line.count("(") + line.count("[") - line.count(")") - line.count("]")
        if depth > 0 and is_check(line, language) and not re.match(r"\s*(it|test|describe|\w+\.Run)\b", line):
            return True
    return False


def first_difference(before: str, after: str) -> tuple[int, str, str]:
    """The number of the first line that differs, and that line before and after; nothing of a binary file."""
    if "\0" not in before and "\0" not in after:
        for number, (old, new) in enumerate(
            zip_longest(before.split("\n"), after.split("\n"), fillvalue=""), 1
        ):
            if old != new:
                return number, old, new
    return 0, "", ""

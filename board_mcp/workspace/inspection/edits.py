"""What the rules read, and how they say what they found."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from board_mcp.board.gate.records import Finding
from board_mcp.toolkit.system.text import shorten

_MOST_CODE_SHOWN = 600


class Edit(NamedTuple):
    """One changed file. A text is empty where the file does not exist."""

    name: str
    before: str
    after: str


class Place(NamedTuple):
    file: str
    line: int = 0


class Mark(NamedTuple):
    position: int
    text: str  # its whole line


def hold(rule: str, text: str, place: Place, before: str = "", after: str = "") -> Finding:
    return {**note(rule, text, place, before, after), "level": "hold"}


def note(rule: str, text: str, place: Place, before: str = "", after: str = "") -> Finding:
    """Code goes in `before` and `after`, never in `text`: only those two are kept from a team server."""
    finding: Finding = {"rule": rule, "level": "note", "text": shorten(text, 600), "file": place.file}
    if place.line:
        finding["line"] = place.line
    if max(len(before), len(after)) > _MOST_CODE_SHOWN:  # what differs must not be cut off
        alike = next((place for place, pair in enumerate(zip(before, after)) if pair[0] != pair[1]), 0)
        start = max(alike - _MOST_CODE_SHOWN // 4, 0)
        before, after = before[start:], after[start:]
    if before:
        finding["before"] = shorten(before, _MOST_CODE_SHOWN)
    if after:
        finding["after"] = shorten(after, _MOST_CODE_SHOWN)
    return finding


def line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def line_at(text: str, position: int) -> str:
    end = text.find("\n", position)
    return text[text.rfind("\n", 0, position) + 1 : end if end >= 0 else None]


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.MULTILINE)


def marks_in(text: str, source: str) -> list[Mark]:
    """An empty pattern finds nothing. One that begins with `^` must hold that for all its alternatives."""
    if source.startswith("^"):  # `re` finds a first character many times faster than a line's start
        matches = pattern("\n" + source[1:]).finditer("\n" + text)
    else:
        matches = pattern(source).finditer(text) if source else iter(())
    return [Mark(found.start(), line_at(text, found.start()).strip()) for found in matches]


def marks_beyond(marks: list[Mark], known: Counter[str]) -> list[Mark]:
    """Those whose line is not among the `known`, which it uses up."""
    new = []
    for mark in marks:
        if known[mark.text] > 0:
            known[mark.text] -= 1
        else:
            new.append(mark)
    return new

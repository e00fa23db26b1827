"""Criteria that are written as lines of text."""

from __future__ import annotations

import re

from board_mcp.board.transfer.records import ImportedCriterion

_LINE = re.compile(r"(?:[-*+•] +|\d+[.)] +)?(?:\[([ xX])\] *(?:#\d+ +)?)?(.*)")


def criteria_in(text: str) -> list[ImportedCriterion]:
    """One to a line, with or without a bullet and a box."""
    lines = filter(None, (_LINE.match(line.strip()) for line in text.split("\n")))
    return [{"text": line[2], "done": line[1] in ("x", "X")} for line in lines if line[2]]

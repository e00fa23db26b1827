"""Takes the lines of code that holds and notes quote out of an export, for a board that may have no code."""

from __future__ import annotations

from typing import Any, cast

from board_mcp.board.gate.judging import QUOTE_BEGINS
from board_mcp.board.gate.records import Finding
from board_mcp.board.inbox.holds import without_code
from board_mcp.board.transfer.losses import Losses
from board_mcp.toolkit.system.jsontext import compact, parse

_SIGNS_OF_A_QUOTE = ('"before"', '"after"', QUOTE_BEGINS)
_LISTS_OF_NOTES = ("gateNotes", "unverifiedClaims")


def without_quotes(part: str, losses: Losses) -> str:
    if not _may_quote(part):
        return part
    return "\n".join(_bare_line(line, losses) if _may_quote(line) else line for line in part.split("\n"))


def _may_quote(text: str) -> bool:
    return any(sign in text for sign in _SIGNS_OF_A_QUOTE)


def _bare_line(line: str, losses: Losses) -> str:
    try:
        row = parse(line)
    except ValueError:  # the import says what is wrong with it
        return line
    bare = _bare(row)
    if bare == row or not isinstance(row, dict):
        return line
    losses.add("code quoted by holds and notes, as this board does not share code", f"card {row.get('card')}")
    return compact(bare)


def _bare(value: Any, *, is_note: bool = False) -> Any:
    if isinstance(value, list):
        return [_bare(entry, is_note=is_note) for entry in value]
    if isinstance(value, dict) and "rule" in value:
        return without_code(cast(Finding, value))
    if isinstance(value, dict):
        return {name: _bare(entry, is_note=name in _LISTS_OF_NOTES) for name, entry in value.items()}
    if is_note and isinstance(value, str):
        return value.partition(QUOTE_BEGINS)[0]
    return value

"""The kinds of value in an export: how each is written, checked and stored again."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from datetime import date
from json.encoder import encode_basestring
from typing import Any, NamedTuple

from board_mcp.board.transfer.records import LAST_MOMENT
from board_mcp.toolkit.system.jsontext import compact


class Kind(NamedTuple):
    expected: str
    accepts: Callable[[Any], object]
    write: Callable[[Any], str] = encode_basestring
    store: Callable[[Any], object] | None = None
    refers_to: str = ""  # a table, whose rows the file knows by a name or number that outlasts their ids
    required: bool = True

    def optional(self) -> Kind:
        return self._replace(required=False)


def whole(most: int, least: int = 0) -> Kind:
    return Kind(
        f"a whole number from {least} to {most}", lambda n: type(n) is int and least <= n <= most, str
    )


def one_of(words: Sequence[str]) -> Kind:
    return Kind(f"one of {', '.join(words)}", words.__contains__)


def json_of(expected: str, accepts: Callable[[Any], object]) -> Kind:
    """Stored compactly, so it stands in a line as it is."""
    return Kind(expected, accepts, str, compact)


def holding(**types: type) -> Kind:
    def accepts(value: object) -> bool:
        return isinstance(value, dict) and all(
            isinstance(value.get(name), kind) for name, kind in types.items()
        )

    return json_of("an object" + (f" with {', '.join(types)}" if types else ""), accepts)


def _is_day(value: object) -> bool:
    try:
        return isinstance(value, str) and date.fromisoformat(value).isoformat() == value
    except ValueError:
        return False


def _is_criterion(item: Any) -> object:
    return (
        type(item) is dict
        and type(item.get("text")) is str
        and item["text"]
        and type(item.get("done")) is bool
    )


def _is_lists(lists: object) -> bool:
    return isinstance(lists, dict) and all(
        isinstance(items, list) and all(map(_is_criterion if name == "criteria" else TEXT.accepts, items))
        for name, items in lists.items()
    )


TEXT = Kind("text", lambda value: type(value) is str)
NAME = Kind("a name", lambda value: type(value) is str and 0 < len(value) <= 1000)
DAY = Kind("a day such as 2027-03-01", _is_day)
URL = Kind("an http or https address", lambda value: type(value) is str and re.match("(?i)https?://", value))
TIME = whole(LAST_MOMENT)
COUNT = whole(2**31 - 2)
NUMBER = whole(999_000_000, 1)
TOTAL = whole(2**53)
FLAG = whole(1)
REAL = Kind("a number", lambda value: type(value) in (int, float) and abs(value) < 1e15, repr, float)
BYTES = Kind(
    "base64",
    lambda value: type(value) is str and len(value) % 4 == 0 and re.fullmatch("[A-Za-z0-9+/]*={0,2}", value),
)
OBJECT = holding()
LIST = json_of("a list", lambda value: isinstance(value, list))
LISTS = json_of("an object of criteria and lists of text", _is_lists)

CARD = NUMBER._replace(refers_to="cards")
SPRINT = NUMBER._replace(refers_to="sprints")
DECISION = NUMBER._replace(refers_to="decisions")
PERSON = NAME._replace(refers_to="users", required=False)
COLUMN = NAME._replace(refers_to="columns")
LABEL = NAME._replace(refers_to="labels")

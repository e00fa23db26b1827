"""A board's cards as a spreadsheet or a page, in which no card's text can be more than text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from board_mcp.cli.style import harmless
from board_mcp.toolkit.declare import Json

_FACTS = (
    *("type", "priority", "labels", "assignee", "points", "due", "sprint", "parent", "dependsOn", "area"),
    *(
        "platform",
        "repository",
        "severity",
        "blocked",
        "verified",
        "proof",
        "creator",
        "created",
        "updated",
        "closed",
        "url",
    ),
)
_COLUMNS = ("key", "title", "status", *_FACTS, "description", "criteria", "comments")
_FORMULA = re.compile(r"['\s]*[=+\-@＝＋－＠]|'*[\t\r]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$]")


def _criteria(criteria: list[Json], text: Callable[[str], str]) -> str:
    return "\n".join(f"- [{'x' if item['done'] else ' '}] {text(item['text'])}" for item in criteria)


def _byline(comment: Json) -> str:
    return f"{comment['at']} {comment['by'] or ''}".strip()


def _plain(value: Any) -> str:
    return (
        ", ".join(value)
        if isinstance(value, list)
        else f"{value:g}"
        if isinstance(value, float)
        else str(value)
    )


def as_csv(board: Json) -> Iterator[str]:
    text = io.StringIO()
    # Every cell is quoted, or a spreadsheet that splits at semicolons could find a formula inside one.
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(
        name[0].upper() + re.sub("[A-Z]", lambda capital: " " + capital[0].lower(), name[1:])
        for name in _COLUMNS
    )
    for card in board["cards"]:
        card["criteria"] = _criteria(card["criteria"], lambda line: " ".join(line.split()))
        card["comments"] = "\n\n".join(f"{_byline(note)}: {note['text']}" for note in card["comments"])
        cells = [
            "" if value is None else value if type(value) is str else _plain(value)
            for value in map(card.get, _COLUMNS)
        ]
        writer.writerow(["'" + cell if cell and _FORMULA.match(cell) else cell for cell in cells])
    yield "\ufeff"  # Excel takes a file without it for a local encoding
    yield harmless(text.getvalue())


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _quoted(text: str) -> str:
    """Inside a quotation, headings and open code fences end with it. Only HTML could reach further."""
    return "> " + _without_html(text.strip().replace("\r\n", "\n").replace("\r", "\n")).replace("\n", "\n> ")


def _without_html(text: str) -> str:
    # A word joiner after the bracket shows nothing, and ends a tag in code and outside it alike.
    return re.sub("<(?=[A-Za-z/!?])", "<\u2060", text) if "<" in text else text


def as_markdown(board: Json) -> Iterator[str]:
    yield harmless(f"# {_inline(board['name'])}\n")
    for status, group in groupby(board["cards"], key=lambda card: card["status"]):
        cards = list(group)
        yield harmless(f"\n## {_inline(status)} ({len(cards):,})\n")
        for card in cards:
            blocks = [
                f"\n### {card['key']} {_inline(card['title'])}",
                _inline(" · ".join(f"{name}: {_plain(card[name])}" for name in _FACTS if card[name])),
                card["description"].strip() and _quoted(card["description"]),
                _criteria(card["criteria"], _inline),
                *(
                    f"**{_inline(_byline(note))}**\n\n{_quoted(note['text'] or '')}"
                    for note in card["comments"]
                ),
            ]
            yield harmless("\n\n".join(filter(None, blocks))) + "\n"

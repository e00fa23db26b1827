"""The inbox's items."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime

from board_mcp.cli.style import Line, clip, wrap
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock

_COLOURS = {"question": "cyan", "approval": "yellow", "review": "magenta", "landing": "blue"}
_UNITS = ((clock.DAY, "d"), (clock.HOUR, "h"), (clock.MINUTE, "min"))
_INDENT = " " * 10


def age(moment: str) -> str:
    elapsed = clock.now() - int(datetime.fromisoformat(moment.replace("Z", "+00:00")).timestamp() * 1000)
    return next((f"{elapsed // size} {name} ago" for size, name in _UNITS if elapsed >= size), "just now")


def item_lines(item: Json, cells: int, *, in_brief: bool = False) -> Iterator[Line]:
    key, when = item.get("card", ""), ", ".join(filter(None, [item.get("by"), age(item["at"])]))
    title = clip(item.get("title", ""), max(cells - len(key) - len(when) - 14, 20))
    kind = f"{item['kind']:<10}", _COLOURS.get(item["kind"], "red")
    yield [kind, (key, "bold"), f"  {title}  " if key else "", (when, "dim")]
    yield from (
        [_INDENT, line] for line in wrap(item.get("text", ""), cells - len(_INDENT), 1 if in_brief else 6)
    )
    if in_brief:
        return
    for place, option in enumerate(item.get("options", ()), 1):
        yield [_INDENT, f"  {place}. {clip(option, max(cells - 16, 20))}"]
    if run := item.get("failingRun"):
        yield [
            _INDENT,
            (clip(f"Its last run failed: {run['steps'][-1]['command']}", cells - len(_INDENT)), "red"),
        ]
    if "next" in item:
        yield [_INDENT, (item["next"], "dim")]


def inbox_lines(inbox: Json, cells: int) -> Iterator[Line]:
    if not inbox["total"]:
        yield ["Nothing waits for you."]
        return
    yield [("Inbox", "bold"), (f"  {inbox['total']:,}", "dim")]
    for item in inbox["items"]:
        yield []
        yield from item_lines(item, cells)
    if "nextCursor" in inbox:
        yield []
        yield [(f"{len(inbox['items'])} of {inbox['total']:,}. More: --cursor {inbox['nextCursor']}", "dim")]

"""What a person is shown before they agree to something."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact


def fact_lines(view: Json) -> Iterator[Line]:
    """Nothing is clipped, and no value can pass for another line."""
    for name, value in view.items():
        for place, item in enumerate(value if isinstance(value, list) else [value]):
            shown = item if isinstance(item, str) and item.isprintable() else compact(item)
            yield [(f"{'' if place else name:<11} ", "dim"), shown]

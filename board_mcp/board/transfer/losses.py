"""What an import could not carry."""

from __future__ import annotations

from board_mcp.toolkit.declare import Json


class Losses:
    def __init__(self) -> None:
        self._items: dict[str, dict[str, None]] = {}

    def add(self, what: str, item: str) -> None:
        self._items.setdefault(what, {})[item] = None

    def listed(self) -> list[Json]:
        return [{"what": what, "items": list(items)} for what, items in self._items.items()]

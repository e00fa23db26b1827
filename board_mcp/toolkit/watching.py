"""Lets other parts see each call begin and end, with no power to fail it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from board_mcp.toolkit import manifest
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.toolbox import Performer, Toolbox

# Is given the answer, the refusal or the fault.
Ending = Callable[["Json | BaseException"], None]
# Is given the tool's entry in the manifest, its unchecked arguments and the `board` asked for.
Watcher = Callable[[Json, Json, "str | None"], Ending]


class WatchedToolbox(Toolbox):
    def __init__(self, catalog: Catalog, perform: Performer) -> None:
        super().__init__(catalog, perform)
        self.watchers: list[Watcher] = []

    def call(self, name: str, arguments: object, board: str | None = None) -> Json:
        if name in manifest.CALLERS.values():  # the tool that it runs comes through here too
            return super().call(name, arguments, board)
        entry, endings = self.entry(name), []
        for watcher in self.watchers:
            with suppress(Exception):
                endings.append(watcher(entry, arguments if isinstance(arguments, dict) else {}, board))
        try:
            answer = super().call(name, arguments, board)
        except BaseException as failure:
            _tell(endings, failure)
            raise
        _tell(endings, answer)
        return answer


def _tell(endings: list[Ending], outcome: Json | BaseException) -> None:
    for ending in endings:
        with suppress(Exception):
            ending(outcome)

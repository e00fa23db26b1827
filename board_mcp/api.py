"""The server and its tools, for a user's own Python. Options are the command line's, as keywords."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from board_mcp import entry
from board_mcp.app import App
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal as Refusal
from board_mcp.toolkit.settings import OPTIONS, Settings
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.loading import PACKED


class Connection:
    """Holds the cards that it claims until it is closed. Threads may share it."""

    def __init__(self, settings: Settings, *, resident: bool) -> None:
        self._app = App(settings, Catalog(settings), resident=resident)

    def call(
        self, tool: str, arguments: Mapping[str, Any] | None = None, *, board: str | None = None
    ) -> Json:
        """Any tool's whole answer. A refusal is raised."""
        _locate(self._app.machine.settings)
        with Call(client="python"):
            return self._app.toolbox.call(tool, dict(arguments or {}), board)

    def close(self) -> None:
        self._app.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(**options: object) -> Connection:
    """A session of its own, as an agent's server has."""
    return Connection(_settings(options), resident=True)


def call(
    tool: str, arguments: Mapping[str, Any] | None = None, *, board: str | None = None, **options: object
) -> Json:
    """One call, as the command line makes it."""
    with Connection(_settings(options), resident=False) as connection:
        return connection.call(tool, arguments, board=board)


def serve(**options: object) -> None:
    """Be an MCP server on stdio until the input ends. It takes over both streams for good."""
    settings = _settings(options)
    _locate(settings)
    entry.serve(settings)


def _settings(options: Mapping[str, object]) -> Settings:
    given = {
        name.replace("_", "-"): ",".join(value) if isinstance(value, (list, tuple)) else str(value)
        for name, value in options.items()
        if value is not None
    }
    if unknown := given.keys() - OPTIONS.keys():
        known = ", ".join(OPTIONS).replace("-", "_")
        raise Refusal("INVALID_OPTION", f"{min(unknown).replace('-', '_')} is no option. There are: {known}.")
    return Settings(given)


def _locate(settings: Settings) -> None:
    outer = installation.PACKAGE_FOLDER.removesuffix(f"/{PACKED}/board_mcp")
    installation.locate(outer if os.path.isfile(outer) else None, settings.home)

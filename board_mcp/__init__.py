"""A task board for coding agents. From Python: `serve`, `connect`, `call` and `Refusal`."""

import sys

if sys.version_info < (3, 9) or sys.platform == "win32":
    sys.exit("board-mcp needs Python 3.9 or later, on Linux, macOS or, under Windows, WSL.")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from board_mcp.api import Connection, Refusal, call, connect, serve

__all__ = ["Connection", "Refusal", "call", "connect", "serve"]


def __getattr__(name: str) -> object:
    # Every start imports this module, and only a program of the user's needs the API.
    if name not in __all__:
        raise AttributeError(f"module 'board_mcp' has no attribute {name!r}")
    from board_mcp import api

    return getattr(api, name)

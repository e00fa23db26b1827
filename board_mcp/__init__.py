"""A task board for coding agents. From Python: `serve`, `connect`, `call` and `Refusal`."""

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

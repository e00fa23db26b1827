"""Where every start begins: the stdio server without a subcommand, the CLI with one.

Clients wait for the handshake, so its path imports only the protocol and the manifest.
"""

from __future__ import annotations

import gc
import signal
import sys

from board_mcp.mcp.server import Server
from board_mcp.mcp.stdio import serve_stdio
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.instructions import INSTRUCTIONS, UNDER_RUN
from board_mcp.toolkit.settings import OPTIONS, Settings, take_options
from board_mcp.toolkit.system import installation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from board_mcp.toolkit.toolbox import Toolbox


def main(archive: str | None = None) -> int:
    try:
        given, words = take_options(sys.argv[1:], OPTIONS)
        settings = Settings(given)
        installation.locate(archive, settings.home)
        if words and words[0].partition("=")[0] == "--http":
            words = ["http", *words[0].split("=")[1:], *words[1:]]
        elif not words and settings.text("http-port"):
            words = ["http"]
        if words[:1] == ["hook"] and words[-1].isdecimal() and len(words) == 3:  # as `setup` registers it
            from board_mcp.cli.hook import run_hook

            return run_hook(settings, *words[1:])
        if words:
            from board_mcp.cli.main import run_command

            status = run_command(settings, words)
            gc.freeze()  # at exit Python would search every module for garbage, for a fifth of a command's time
            return status
        # Clients end a server by either signal; both should cancel its calls and close its session.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return serve(settings)
    except Refusal as refusal:
        print(f"board-mcp: {refusal.message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def serve(settings: Settings) -> int:
    catalog = Catalog(settings)

    def open_toolbox() -> Toolbox:
        from board_mcp.app import App
        from board_mcp.store import daily

        if not settings.read_only:
            daily.watch(settings.store)
        return App(settings, catalog, resident=True).toolbox

    if sys.stdin.isatty():
        hint = installation.command_line("--help")
        print(f"board-mcp is waiting for an MCP client on stdin. For commands, run: {hint}", file=sys.stderr)
    serve_stdio(Server(catalog, open_toolbox, UNDER_RUN if settings.is_under_run else INSTRUCTIONS))
    return 0

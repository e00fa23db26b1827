"""Showing an answer again whenever it changes."""

from __future__ import annotations

import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from board_mcp.cli.console import Console, Renderer
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

_SECONDS_BETWEEN = 0.5
_ENTER, _LEAVE, _CLEAR = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l", "\x1b[H\x1b[J"


def watch(console: Console, fetch: Callable[[], Json], render: Renderer) -> None:
    """Until Ctrl-C: in place on a terminal, and otherwise one answer after another."""
    answer, problem, shown = fetch(), "", None
    in_place = sys.stdout.isatty() and not console.as_json
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the screen is given back
    print(_ENTER * in_place, end="")
    try:
        with suppress(KeyboardInterrupt):
            while True:
                size = shutil.get_terminal_size()
                if in_place and shown != (answer, problem, size):
                    lines = list(render(answer))
                    note = problem or (
                        "Ctrl-C ends." + " The rest is below the edge." * (len(lines) > size.lines - 2)
                    )
                    print(_CLEAR, end="")
                    console.write(
                        [
                            *lines[: max(size.lines - 2, 1)],
                            [(note[: size.columns], "red" if problem else "dim")],
                        ]
                    )
                elif not in_place and (shown is None or shown[0] != answer):
                    console.show(answer, render)
                    sys.stdout.flush()
                shown = answer, problem, size
                time.sleep(_SECONDS_BETWEEN)
                try:
                    answer, problem = fetch(), ""
                except Refusal as refusal:  # a server that restarts must not end the watch
                    if not in_place and refusal.message != problem:
                        console.note(refusal.message)
                    problem = refusal.message
    finally:
        print(_LEAVE * in_place, end="", flush=True)

"""Long text, through the user's pager."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable

from board_mcp.cli.console import Console
from board_mcp.cli.style import Line, painted

_NOT_FOUND = 127  # a shell's status


def page(console: Console, lines: Iterable[Line]) -> None:
    """What fits the screen, or goes to a pipe, is just printed."""
    shown, pager = list(lines), os.environ.get("PAGER", "less")
    if not (sys.stdout.isatty() and pager.strip()) or len(shown) < shutil.get_terminal_size().lines - 2:
        console.write(shown)
        return
    text = "".join(painted(line, colour=console.has_colour) + "\n" for line in shown)
    environment = {**os.environ, "LESS": os.environ.get("LESS", "FX") + " -R"}
    former = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the pager's
    try:
        ended = subprocess.run(
            pager, shell=True, input=text.encode("utf-8", "backslashreplace"), env=environment
        )
    finally:
        signal.signal(signal.SIGINT, former)
    if ended.returncode == _NOT_FOUND:
        console.write(shown)

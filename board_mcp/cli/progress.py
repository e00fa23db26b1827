"""Showing how far a long command has come."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from board_mcp.cli.console import Console
from board_mcp.toolkit.calls import Call, current_call


@contextmanager
def long_run(console: Console) -> Iterator[None]:
    """Shows progress once a second, after the first."""
    shown = time.monotonic()

    def show(done: float, total: float | None, message: str | None) -> None:
        nonlocal shown
        if time.monotonic() - shown >= 1:
            shown = time.monotonic()
            console.note(f"{message}…")

    gc.disable()  # millions of rows stay alive, and the collector would walk them again and again
    try:
        with Call(client=current_call().client, on_progress=show):
            yield
    finally:
        gc.freeze()  # or its first run would walk them all
        gc.enable()

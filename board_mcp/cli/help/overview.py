"""The help's lists: all commands on one screen, those of one group, and the options that every command takes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable

from board_mcp.cli.help.guide import GROUPS
from board_mcp.cli.options import COMMON_OPTIONS
from board_mcp.toolkit import manifest
from board_mcp.toolkit.settings import OPTIONS
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.text import shorten

_WIDEST = 100


def overview() -> str:
    (_, daily), *others = GROUPS.items()
    families = []
    for title, names in others:
        first_words = dict.fromkeys(name.split()[0] for name in names)  # `admin …` is named once
        families.append((title, ", ".join(word for word in first_words if word not in daily)))
    return (
        f"usage: {shlex.join(installation.program())} [COMMAND] [OPTIONS]\n"
        f"Everyday commands:\n{_listed(_summaries(daily), 10)}\n"
        f"More commands:\n{_listed(families, 22)}\n"
        "`help COMMAND` has the rest, with an example; `help options` those of every command.\n"
        "Without a command, it is an MCP server on stdio."
    )


def family_overview(first_word: str) -> str:
    names = [name for group in GROUPS.values() for name in group if name.startswith(f"{first_word} ")]
    return f"usage: board-mcp {first_word} COMMAND [OPTIONS]\ncommands:\n{_listed(_summaries(names), 27)}"


def options_overview() -> str:
    rows = [
        (f"--{name} {value or ''}", text) for name, (value, text) in {**COMMON_OPTIONS, **OPTIONS}.items()
    ]
    return f"Options of every command:\n{_listed([*rows, ('--version', 'print the version')], 22)}"


def _summaries(names: Iterable[str]) -> list[tuple[str, str]]:
    """Each command with the first clause of its help."""
    known = manifest.load("commands")
    return [(name, re.split(r"\. |: |; |\.$", known[name]["help"])[0]) for name in names]


def _listed(rows: Iterable[tuple[str, str]], column: int) -> str:
    return "\n".join(f"  {name:<{column}}{shorten(text, _WIDEST - column)}" for name, text in rows)

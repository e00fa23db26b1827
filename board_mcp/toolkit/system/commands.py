"""Commands typed as one line, which run without a shell."""

from __future__ import annotations

import re
import shlex

from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|&;<>`$()\n]|^\s*\w+=")


def split_command(line: str, field: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise invalid(field, f"cannot be read as a command ({error}): {excerpt(line)}") from None
    if _SHELL_SYNTAX.search(_QUOTED.sub("_", line.strip())):
        raise invalid(field, f"runs without a shell; to use one, write {shlex.join(['sh', '-c', line])}")
    check_words(words, field)
    return words


def recorded_words(line: str) -> list[str]:
    """Of a command that has run. A quote may have gone with a secret that was scrubbed from it."""
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def check_words(words: list[str], field: str) -> None:
    if not words or not words[0].strip():
        raise invalid(field, "names no program")
    # The line is shown in a permission prompt, where a control character could hide part of it.
    if not all(word.replace("\t", "").replace("\n", "").isprintable() for word in words):
        raise invalid(field, "must not hold control characters")

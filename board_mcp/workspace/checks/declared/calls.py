"""The single commands in a shell line, each with the folder that it runs in."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from board_mcp.toolkit.system.commands import recorded_words

_UV_OPTION = (
    r"--(?:(?:only-|no-)?group|extra|with[\w-]*|python|package|resolution|env-file|from) +\S+ +|-p +\S+ +"
)
_LAUNCHERS = re.compile(
    rf"(?:[@+-] *|\w+=\S* +|(?:uv run|uvx) +(?:{_UV_OPTION}|--?[\w=.-]+ +)*"
    r"|(?:if|then|else|do|!|time|exec|env|cross-env|npx|bunx|c8|nyc|xvfb-run|sh -c|bash -c|(?:ba)?sh"
    r"|(?:poetry|pdm|hatch|pipenv|pipx|coverage) run|php(?= +\S*bin/)|(?:bundle|pnpm|npm|yarn) exec"
    r"|(?:pnpm|yarn|bun)(?= +(?:tsc|eslint|jest|vitest|mocha)(?: +-| +run\b))"
    r"|\S*python[\d.]*(?: -[WX] ?\S+| -[a-zA-Z]+)*? -I?m) +(?:--?[\w=.,/-]+ +)*)*"
)
_ONE_COMMAND = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|(?<=[<>])&|[^"'&|;\n\\])+""")
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|(?:^|\s)#.*""")
_IN_A_FOLDER = re.compile(r"cd (\S+|'[^']*') && ([^&|;<>$`\n]+)")


class ScriptLine(NamedTuple):
    file: str  # where it is written; empty for a step of the gate
    line: str
    folder: str = ""


class ProgramCall(NamedTuple):
    file: str
    folder: str
    text: str  # as it is written
    words: list[str]  # without quotes, variables and launchers such as `uv run`

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])


def calls_in(script: ScriptLine) -> Iterator[ProgramCall]:
    folder = script.folder
    for part in _ONE_COMMAND.findall(_COMMENT.sub(lambda found: found[1] or "", script.line)):
        text = part.strip().lstrip("( ")
        if text.count(")") > text.count("("):
            text = text.rstrip(") ")
        if re.match(r"(ba)?sh -c ['\"]", text):
            yield from calls_in(ScriptLine(script.file, recorded_words(text)[2], folder))
            continue
        # A program's quoted path stays one word.
        plain = re.sub(r"^'/[^']*'", lambda path: path[0].replace(" ", "_"), text)
        words = _LAUNCHERS.sub("", re.sub("[\"']", "", plain) + " ", count=1).split()
        if words[:1] == ["cd"] and words[1:]:
            folder = joined(folder, " ".join(words[1:]))
        elif words:
            yield ProgramCall(script.file, folder, text, words)


def joined(folder: str, path: str) -> str:
    """From the repository's root, which is the empty path. A path with a variable is taken for no move."""
    if "$" in path:
        return folder
    normal = posixpath.normpath(posixpath.join(folder, path))
    return "" if normal == "." else normal


def in_folder(folder: str, words: Sequence[str]) -> list[str]:
    """The words that run a command there, from the root."""
    if not folder:
        return list(words)
    return ["sh", "-c", f"cd {shlex.quote(folder)} && {shlex.join(words)}"]


def split_folder(words: Sequence[str]) -> tuple[str, list[str]]:
    """Undoes `in_folder`."""
    found = _IN_A_FOLDER.fullmatch(words[2]) if len(words) == 3 and list(words[:2]) == ["sh", "-c"] else None
    if found is None:
        return "", list(words)
    return found[1].strip("'"), recorded_words(found[2])

"""When two commands are the same check, though they are spelled differently."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

from board_mcp.workspace.checks.declared.calls import split_folder

_LAUNCHER = re.compile(
    r"^(?:(?:uv|poetry|pdm|hatch|pipenv) run |npx |bundle exec )?(?:python[\d.]* (?:-m )?)?"
)
_SCRIPT = re.compile(r"^(?:npm|pnpm|yarn|bun) (?:run )?")
_OTHER_SPELLINGS = {
    r"^mvnw?(?: -B| --batch-mode| clean)*": "mvn",
    r"^composer(?: run-script| run| --timeout=0)*": "composer",
    r"^php \S*bin/": "",
    r"unittest discover": "unittest",
}
# They change what is printed or make the check stricter, and select nothing.
_HARMLESS = re.compile(
    r" (?:-[qvx]+|--quiet|--verbose|--silent|--tb=\w+|-n ?(?:auto|\d+)|-race|-count=1|--locked|--all-targets)(?= |$)"
)
_MORE_THAN_A_CHAIN = re.compile(r"""[|;\n'"\\#]|(?<!&)&(?!&)|\b(?:cd|exit|exec|export)\b""")


def identity_of(words: Sequence[str]) -> str:
    """The same for `pytest -q` and `.venv/bin/python -m pytest`, or for `npm test` and `pnpm run test`."""
    folder, words = split_folder(words)
    if folder:
        return f"cd {folder} && {identity_of(words)}"
    line = shlex.join([os.path.basename(words[0]), *words[1:]])
    line = _SCRIPT.sub("run ", _LAUNCHER.sub("", line))
    line = _HARMLESS.sub("", line)
    for spelling, plain in _OTHER_SPELLINGS.items():
        line = re.sub(spelling, plain, line)
    return line


def checks_in(words: Sequence[str]) -> set[str]:
    """Each command of a shell line that stops at its first failure; otherwise the command as a whole."""
    is_shell_line = list(words[:2]) == ["sh", "-c"] and len(words) == 3
    if is_shell_line and words[2].strip() and not _MORE_THAN_A_CHAIN.search(words[2]):
        return {identity_of(part.split()) for part in words[2].split("&&") if part.strip()}
    return {identity_of(words)}

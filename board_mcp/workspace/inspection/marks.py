"""Skips that go by a name of the project's own: aliases of pytest's marks, and marks that its options leave out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from board_mcp.workspace.inspection.edits import Edit, marks_in
from board_mcp.workspace.inspection.languages import PYTHON, Language

_OPTION_FILES = ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini")
_MARK_OPTION = re.compile(r"""-m\W{1,6}((?:\w+[ ()]+)*?not \w[\w ()]*)""")
_ALIAS = r"^\w+ = (?:pytest\.mark|unittest)\.(?:skip|xfail)"


def python_with_own_skips(edits: Sequence[Edit], commands: str, read: Callable[[str], str]) -> Language:
    """They count as skips with a condition: a new test may have one, and an existing one must not gain it."""
    texts = [edit.after for edit in edits if edit.name.endswith(".py")]
    if not texts:
        return PYTHON
    aliases = {mark.text.partition(" ")[0] for text in texts for mark in marks_in(text, _ALIAS)}
    names = sorted({*aliases, *_left_out_marks(commands, read)} - {"pytestmark"})
    if not names:
        return PYTHON
    use = rf"(?:@(?:\w+\.)*|\bmark\.)(?:{'|'.join(names)})\b"
    return PYTHON._replace(
        skip=f"{PYTHON.skip}|{use}",
        skip_words=" ".join([PYTHON.skip_words, *names]).lower(),
        condition=f"{PYTHON.condition}|(?!.*mark\\.(?:skip|xfail)\\b){use}",
    )


def _left_out_marks(commands: str, read: Callable[[str], str]) -> Iterator[str]:
    options = [read(name).partition("addopts")[2][:1000].partition("\n\n")[0] for name in _OPTION_FILES]
    for expression in _MARK_OPTION.findall("\n".join([commands, *options])):
        yield from re.findall(r"not (\w+)", expression)

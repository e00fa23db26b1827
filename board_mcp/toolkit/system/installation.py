"""Where this copy of the program is, so that the commands it prints run as pasted."""

from __future__ import annotations

import os
import sys

from board_mcp.toolkit.settings import DEFAULT_HOME

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

archive: str | None = None
_home_option: list[str] = []


def locate(running_archive: str | None, home: str) -> None:
    global archive, _home_option
    archive = running_archive
    _home_option = [] if home == os.path.expanduser(DEFAULT_HOME) else ["--home", home]


def program() -> list[str]:
    """The interpreter and the file (or, from a clone or pip, the package folder) that it runs."""
    return [sys.executable, archive or PACKAGE_FOLDER]


def command(*words: str) -> list[str]:
    return [*program(), *_home_option, *words]


def command_line(*words: str) -> str:
    import shlex  # only messages need it, and the handshake imports this module

    return shlex.join(command(*words))


def as_typed(text: str) -> str:
    """For a person's terminal: the commands in it begin with the file's name, if PATH leads to this very file."""
    if not archive or archive not in text:
        return text
    import re
    import shlex
    import shutil

    name = os.path.basename(archive)
    found = shutil.which(name)
    is_on_path = found and os.path.samefile(found, archive)
    to_paste = rf"(?<!\(){re.escape(shlex.join(program()))}(?= [a-z])"  # not one that is shown as a setting
    return re.sub(to_paste, lambda _: shlex.quote(name), text) if is_on_path else text


def read_resource(path: str) -> bytes:
    """A file shipped in the package, whether that is unpacked or still in the archive."""
    data: bytes = __spec__.loader.get_data(os.path.join(PACKAGE_FOLDER, path))  # type: ignore[union-attr]
    return data

"""Running the system's git."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import DEFAULT_SECONDS, Child

# Set inside git hooks, where they would point every command at another repository or index.
REDIRECTING = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE"),
    *("GIT_CONFIG", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE"),
)
# These would change which files a command of ours means, or how it prints them.
_NOT_FOR_OUR_CALLS = {
    *REDIRECTING,
    *("GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
    *("GIT_EXTERNAL_DIFF", "GIT_DIFF_OPTS"),
}


def git_environment(index: str = "") -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_FOR_OUR_CALLS}
    environment.update(GIT_OPTIONAL_LOCKS="0", GIT_TERMINAL_PROMPT="0")
    return {**environment, "GIT_INDEX_FILE": index} if index else environment


def start_git(
    root: str, *arguments: str, feed: bytes | None = None, index: str = "", seconds: float = DEFAULT_SECONDS
) -> Child:
    return Child(["git", *arguments], cwd=root, env=git_environment(index), feed=feed, seconds=seconds)


def output_of(git: Child) -> bytes:
    finished = git.finish()
    if finished.status:
        raise Refusal("GIT_FAILED", f"git failed: {text_of(finished.errors).strip()[-1500:]}")
    return finished.output


def run_git(
    root: str, *arguments: str, feed: bytes | None = None, index: str = "", seconds: float = DEFAULT_SECONDS
) -> bytes:
    with start_git(root, *arguments, feed=feed, index=index, seconds=seconds) as git:
        return output_of(git)


def ask_git(root: str, *arguments: str) -> bytes | None:
    """For questions where failing means no."""
    with start_git(root, *arguments) as git:
        finished = git.finish()
    return None if finished.status else finished.output


def text_of(name: bytes) -> str:
    return name.decode("utf-8", "backslashreplace")


def path_of(name: str) -> bytes:
    """Undoes `text_of`, which spells out the bytes of a file's name that are not UTF-8."""
    return re.sub(rb"\\x([89a-f][0-9a-f])", lambda escape: bytes([int(escape[1], 16)]), name.encode())


def index_lines(entries: Mapping[bytes, bytes], any_id: str) -> bytes:
    """For `update-index -z --index-info`. Removals come first, since a file may take the place of a folder."""
    removal = b"0 " + b"0" * len(any_id)
    ordered = sorted(entries.items(), key=lambda pair: bool(pair[1]))
    return b"".join(b"%s\t%s\0" % (entry or removal, path) for path, entry in ordered)

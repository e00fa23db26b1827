"""Running the system's git."""

from __future__ import annotations

import os

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import DEFAULT_SECONDS, Child

# Set inside git hooks, where they would point every command at another repository or index.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def git_environment(index: str = "") -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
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

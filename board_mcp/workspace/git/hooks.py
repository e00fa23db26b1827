"""Committing under the user's hooks, and telling whose fault it is when that fails."""

from __future__ import annotations

import os

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import Child, Finished
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.workspace.checkout.branches import SLOW_GIT_SECONDS, answer_of
from board_mcp.workspace.checkout.git import git_environment, run_git, start_git, text_of
from board_mcp.workspace.checkout.worktrees import Checkout

# Moving the target lets git tidy up once; the commits before it need not.
NO_UPKEEP = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")


_REACHED = "the-editor-was-reached"


class HookRefusal(Refusal):
    """A hook objects to these files or to this message, which their author can mend."""


def hook_settings(main: Checkout, root: str) -> tuple[str, ...]:
    """Hook managers name a folder that git ignores. Other checkouts lack it, and git would silently run no hook."""
    folder = answer_of(root, "config", "--type=path", "core.hooksPath")
    if not folder or os.path.isdir(os.path.join(root, folder)):
        return ()
    return "-c", f"core.hooksPath={os.path.join(main.root, folder)}"


def commit_with_hooks(main: Checkout, root: str, message_file: str) -> None:
    """Commits what is staged, in a checkout that is ours alone. A hook that mends files and fails is run again."""
    commit = (*NO_UPKEEP, *hook_settings(main, root), "commit", "--quiet", "--cleanup=whitespace")
    made = _run(root, *commit, f"--file={message_file}")
    if made.status and run_git(root, "diff", "--name-only"):
        run_git(root, "add", "--update")
        made = _run(root, *commit, "--allow-empty", f"--file={message_file}")
    if not made.status:
        return
    said = scrub(text_of(made.errors + made.output)).strip()[-1500:]
    if _hooks_would_take_another(root, commit):
        raise HookRefusal("COMMIT_REFUSED", f"A hook refused its commit: {said}")
    raise Refusal("COMMIT_REFUSED", f"git, or one of its hooks, refuses every commit here: {said}")


def _hooks_would_take_another(root: str, commit: tuple[str, ...]) -> bool:
    """Whether an empty commit gets as far as its message, and can be made without hooks."""
    run_git(root, "reset", "--quiet", "--hard", "--no-recurse-submodules")
    environment = {**git_environment(), "GIT_EDITOR": f"echo {_REACHED}; false"}
    with Child(["git", *commit, "--allow-empty"], cwd=root, env=environment, seconds=SLOW_GIT_SECONDS) as git:
        if _REACHED.encode() not in git.finish().output:
            return False
    without_hooks = (
        "-c",
        "core.hooksPath=/dev/null",
        "commit",
        "--quiet",
        "--allow-empty",
        "--message=A trial",
    )
    return not _run(root, *NO_UPKEEP, *without_hooks).status


def _run(root: str, *arguments: str) -> Finished:
    with start_git(root, *arguments, seconds=SLOW_GIT_SECONDS) as git:
        return git.finish()

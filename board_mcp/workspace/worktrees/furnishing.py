"""What `git worktree add` leaves out: submodules, a few ignored files, and what `.worktreeinclude` names."""

from __future__ import annotations

import os
import re
import shutil
from functools import cache

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.git import ask_git, run_git, start_git
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.git.branches import SLOW_GIT_SECONDS

INCLUDE_FILE = ".worktreeinclude"
# A copy of these still leads into the checkout that it came from, whose code would then be tested.
_NEVER_COPIED = ("node_modules", "target", ".venv")
_MOST_COPIED = 10_000
# How hatch-vcs and setuptools-scm are told where to write the version.
_VERSION_FILE = re.compile(rb"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w./-]+)["']""")


def furnish(source: str, root: str) -> list[str]:
    """Complete the worktree at `root` from the checkout at `source`, and return warnings. It overwrites nothing."""
    warnings = []
    for supply in (_add_submodules, _copy_needed_files, _copy_included):
        try:
            supply(source, root)
        except Refusal as refusal:
            warnings.append(refusal.message)
    return warnings


def _add_submodules(source: str, root: str) -> None:
    """Those that `source` has checked out are cloned from there, so that no network is needed."""
    if not os.path.isfile(os.path.join(root, ".gitmodules")):
        return
    listing = ask_git(root, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$")
    for entry in os.fsdecode(listing or b"").split("\0")[:-1]:
        key, _, path = entry.partition("\n")
        name, local = key.removesuffix(".path"), os.path.join(source, path)
        update = ("submodule", "update", "--quiet", "--init", "--", path)
        if os.path.exists(os.path.join(local, ".git")) and not os.path.exists(f"{root}/{path}/.git"):
            nearby = ("-c", f"{name}.url={local}", "-c", "protocol.file.allow=always")
            with start_git(root, *nearby, *update, seconds=SLOW_GIT_SECONDS) as git:
                git.finish()  # it may lack the commit, which the next update then fetches
            ask_git(root, "submodule", "sync", "--quiet", "--", path)
        try:
            run_git(root, *update, seconds=SLOW_GIT_SECONDS)
        except Refusal as refusal:
            raise Refusal(refusal.code, f"The submodule {path} is missing here: {refusal.message}") from None
        _add_submodules(local, os.path.join(root, path))


def _copy_needed_files(source: str, root: str) -> None:
    """Git ignores them, yet a Python package needs its version file, and Bundler the place for its gems."""
    declarations = read_bytes(source, "pyproject.toml") + read_bytes(source, "setup.py")
    for name in map(os.fsdecode, [*_VERSION_FILE.findall(declarations), b".bundle/config"]):
        if not os.path.isfile(os.path.join(source, name)):
            continue
        listing = ask_git(source, "ls-files", "-z", "-o", "-i", "--exclude-standard", "--", name)
        if listing == os.fsencode(os.path.normpath(name)) + b"\0":
            _copy(source, root, name)


def _copy_included(source: str, root: str) -> None:
    patterns = os.path.join(source, INCLUDE_FILE)
    if not os.path.isfile(patterns):
        return

    @cache
    def is_environment(folder: str) -> bool:
        return bool(folder) and (
            os.path.isfile(os.path.join(source, folder, "pyvenv.cfg"))
            or is_environment(os.path.dirname(folder))
        )

    left_out = [f":(exclude,glob)**/{name}{below}" for name in _NEVER_COPIED for below in ("", "/**")]
    named = run_git(source, "ls-files", "-z", "-o", "-i", f"--exclude-from={patterns}", "--", ".", *left_out)
    with start_git(source, "check-ignore", "-z", "--stdin", feed=named) as git:
        ignored = os.fsdecode(git.finish().output).split("\0")[:-1]
    # git lists a nested repository as a folder.
    names = [name for name in ignored if not name.endswith("/") and not is_environment(os.path.dirname(name))]
    if len(names) > _MOST_COPIED:
        message = (
            f"{INCLUDE_FILE} names {len(names):,} files, and the limit is {_MOST_COPIED:,}. None was copied."
        )
        raise Refusal("LIMIT_REACHED", message)
    for name in names:
        if not is_environment(name):
            _copy(source, root, name)


def _copy(source: str, root: str, name: str) -> None:
    copy = os.path.join(root, name)
    if not os.path.lexists(copy):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copy2(os.path.join(source, name), copy, follow_symlinks=False)

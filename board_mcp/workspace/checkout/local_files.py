"""What `git worktree add` leaves out: submodules, a few ignored files, and what `.worktreeinclude` names."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from functools import cache

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import replace_file
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.checkout.branches import SLOW_GIT_SECONDS, answer_of
from board_mcp.workspace.checkout.git import ask_git, run_git, start_git
from board_mcp.workspace.checkout.worktrees import Checkout, find_checkout, read_bytes

INCLUDE_FILE = ".worktreeinclude"
# A copy of these still leads into the checkout that it came from, whose code would then be tested.
_NEVER_COPIED = ("node_modules", "target", ".venv")
# Installed packages and caches, which their tools keep up to date and can make again
WARM_FOLDERS = (
    *("node_modules", ".yarn", ".pnpm-store", ".venv", ".tox", ".nox", "target", ".gradle"),
    *(".mypy_cache", ".ruff_cache", ".turbo"),
)
_COPIED = "board-mcp-included"  # in git's own folder for the worktree
_MOST_COPIED = 10_000
# How hatch-vcs and setuptools-scm are told where to write the version.
_VERSION_FILE = re.compile(rb"""\b(?:version[-_]file|write_to)["']?\s*[=:]\s*["']([\w./-]+)["']""")


def add_local_files(source: str, root: str) -> list[str]:
    """Complete the worktree at `root` from the checkout at `source`, and return warnings. It overwrites no edit."""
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
            _point_at_its_origin(root, name, path, local)
        try:
            run_git(root, *update, seconds=SLOW_GIT_SECONDS)
        except Refusal as refusal:
            raise Refusal(refusal.code, f"The submodule {path} is missing here: {refusal.message}") from None
        _add_submodules(local, os.path.join(root, path))


def _point_at_its_origin(root: str, name: str, path: str, local: str) -> None:
    """`git submodule sync` would do it, and reset the address that the user has set for all worktrees."""
    address = answer_of(root, "config", "--get", f"{name}.url") or answer_of(
        local, "remote", "get-url", "origin"
    )
    if address and os.path.exists(os.path.join(root, path, ".git")):
        ask_git(os.path.join(root, path), "remote", "set-url", "--", "origin", address)


def needed_files(source: str) -> list[str]:
    """Git ignores them, yet a Python package needs its version file, and Bundler the place for its gems."""
    declarations = read_bytes(source, "pyproject.toml") + read_bytes(source, "setup.py")
    return [
        os.path.normpath(os.fsdecode(name))
        for name in (*_VERSION_FILE.findall(declarations), b".bundle/config")
    ]


def _copy_needed_files(source: str, root: str) -> None:
    for name in needed_files(source):
        if not os.path.isfile(os.path.join(source, name)):
            continue
        listing = ask_git(source, "ls-files", "-z", "-o", "-i", "--exclude-standard", "--", name)
        if listing == os.fsencode(name) + b"\0":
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
    _bring_up_to_date(source, root, [name for name in names if not is_environment(name)])


def included_in(checkout: Checkout) -> dict[str, str]:
    """The files that were copied there for `.worktreeinclude`, each with a digest of what was copied."""
    copied: dict[str, str] = json.loads(checkout.own_file(_COPIED) or "{}")
    return copied


def _bring_up_to_date(source: str, root: str, names: list[str]) -> None:
    """A copy follows its source until someone edits it."""
    checkout = find_checkout(root)
    copied = included_in(checkout)
    wanted = {name: digest_of(os.path.join(source, name)) for name in names}
    for name, digest in copied.items():
        if wanted.get(name) != digest and digest_of(os.path.join(root, name)) == digest:
            os.unlink(os.path.join(root, name))
    for name in names:
        _copy(source, root, name)
    if wanted != copied:
        replace_file(checkout.own_path(_COPIED), to_bytes(wanted))


def digest_of(path: str) -> str:
    """Empty where there is no such file."""
    if os.path.islink(path):
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    return hashlib.sha256(read_bytes(path)).hexdigest() if os.path.isfile(path) else ""


def _copy(source: str, root: str, name: str) -> None:
    copy = os.path.join(root, name)
    if not os.path.lexists(copy):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copy2(os.path.join(source, name), copy, follow_symlinks=False)

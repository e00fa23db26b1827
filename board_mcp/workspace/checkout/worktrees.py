"""Finding the checkout that a folder is in. Every call does so, hence from git's files and not by running it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import real_path

_BARE = re.compile(rb"^\s*bare\s*=\s*true", re.MULTILINE | re.IGNORECASE)


class Checkout(NamedTuple):
    root: str
    common_dir: str | None = None  # the repository that all its worktrees share; None in a plain folder
    worktree: str = ""  # git's name for a linked worktree

    def project_name(self) -> str:
        folder, name = os.path.split(self.common_dir or self.root)
        name = (
            os.path.basename(folder)
            if self.common_dir and name.startswith(".")
            else name.removesuffix(".git")
        )
        return os.fsencode(name).decode("utf-8", "replace")[:80] or "board"

    def own_path(self, name: str) -> str:
        """Of a file that git keeps for each worktree."""
        below = ("worktrees", self.worktree) if self.worktree else ()
        return os.path.normpath(os.path.join(self.common_dir or self.root, *below, name))

    def own_file(self, name: str) -> bytes:
        return read_bytes(self.own_path(name))

    def is_bare(self) -> bool:
        return not self.worktree and bool(
            self.common_dir and _BARE.search(read_bytes(self.common_dir, "config"))
        )


def read_bytes(*path: str) -> bytes:
    """A small file's content, empty if there is no such file."""
    try:
        with open(os.path.join(*path), "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b""


def _path_in(folder: str, file_name: str) -> str | None:
    """Where one of git's pointer files points."""
    pointer = os.fsdecode(read_bytes(folder, file_name)).removeprefix("gitdir: ").rstrip("\r\n")
    return real_path(os.path.join(folder, pointer)) if pointer else None


def checkout_rooted_at(folder: str) -> Checkout | None:
    dot_git = os.path.join(folder, ".git")
    if os.path.isfile(os.path.join(dot_git, "HEAD")):
        return Checkout(folder, real_path(dot_git) if os.path.islink(dot_git) else dot_git)
    git_dir = _path_in(folder, ".git")
    if git_dir is None:
        return None
    if not os.path.isdir(git_dir):
        raise Refusal(
            "WORKTREE_BROKEN", f"{dot_git} points to {git_dir}, which is gone. Run `git worktree repair`."
        )
    common_dir = _path_in(git_dir, "commondir")
    if common_dir is None:
        return Checkout(folder, git_dir)
    # A plain name, but for the landing checkout, which git does not list.
    return Checkout(folder, common_dir, os.path.relpath(git_dir, os.path.join(common_dir, "worktrees")))


def is_too_broad(folder: str) -> bool:
    """Clients without a project start their servers here."""
    return folder in ("/", real_path(os.path.expanduser("~")))


def find_checkout(start: str) -> Checkout:
    if not os.path.isdir(start):
        raise Refusal("FOLDER_NOT_FOUND", f"{start} is not a folder.")
    start = folder = real_path(start)
    # A repository of dotfiles in HOME is not the project of every folder below it.
    while folder == start or not is_too_broad(folder):
        if checkout := checkout_rooted_at(folder):
            return checkout
        is_repository = all(os.path.exists(f"{folder}/{part}") for part in ("HEAD", "objects", "refs"))
        if is_repository and os.path.basename(folder) != ".git":
            return Checkout(folder, folder)
        if folder == "/":
            break
        folder = os.path.dirname(folder)
    return Checkout(start)


def worktrees(checkout: Checkout) -> dict[str, Checkout]:
    """The repository's worktrees that exist, by git's name for them; the main one's is empty."""
    if checkout.common_dir is None:
        return {"": checkout}
    names = ("", *worktree_names(checkout), checkout.worktree)
    return {name: found for name in names if (found := worktree_named(checkout, name))}


def worktree_names(checkout: Checkout) -> list[str]:
    """Of the linked worktrees that git has on record."""
    registry = os.path.join(checkout.common_dir or "", "worktrees")
    return sorted(os.listdir(registry)) if os.path.isdir(registry) else []


def worktree_named(checkout: Checkout, name: str) -> Checkout | None:
    common_dir = checkout.common_dir or ""
    if name == checkout.worktree:
        return None if checkout.is_bare() else checkout
    if not name:
        main = Checkout(os.path.dirname(common_dir), common_dir)
        return main if os.path.basename(common_dir) == ".git" and not main.is_bare() else None
    dot_git = _path_in(os.path.join(common_dir, "worktrees", name), "gitdir")
    return (
        Checkout(os.path.dirname(dot_git), common_dir, name) if dot_git and os.path.exists(dot_git) else None
    )


def branch_in(checkout: Checkout) -> str:
    """The branch that a linked worktree has checked out, if any."""
    head = read_bytes(checkout.common_dir or "", "worktrees", checkout.worktree, "HEAD")
    return os.fsdecode(head).partition("ref: refs/heads/")[2].strip()


def deleted_worktrees(checkout: Checkout, branch: str) -> list[str]:
    """The folders that git still has on record for a branch, and that are gone."""
    registry = os.path.join(checkout.common_dir or "", "worktrees")
    folders = []
    for name in os.listdir(registry) if os.path.isdir(registry) else ():
        folder = os.path.dirname(_path_in(os.path.join(registry, name), "gitdir") or "/")
        if not os.path.exists(folder) and branch_in(Checkout(folder, checkout.common_dir, name)) == branch:
            folders.append(folder)
    return folders


def has_filter_keys(checkout: Checkout) -> bool:
    return os.path.isdir(os.path.join(checkout.common_dir or "", "git-crypt"))


def share_filter_keys(checkout: Checkout) -> None:
    """git-crypt looks for its keys in each worktree's own folder, and no file can be checked out without them."""
    if has_filter_keys(checkout) and not os.path.lexists(checkout.own_path("git-crypt")):
        os.symlink(os.path.join(checkout.common_dir or "", "git-crypt"), checkout.own_path("git-crypt"))

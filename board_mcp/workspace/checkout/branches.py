"""Questions about a checkout's branches and origin. A name is data: git gets it only as a whole ref."""

from __future__ import annotations

import os
import re

from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt, fold
from board_mcp.workspace.checkout.clones import normal_origin, origin_of
from board_mcp.workspace.checkout.git import ask_git, run_git, text_of
from board_mcp.workspace.checkout.worktrees import Checkout, worktree_named, worktree_names

SLOW_GIT_SECONDS = 600  # for what runs the user's hooks, or the network
_LOCAL, _REMOTE = "refs/heads/", "refs/remotes/origin/"
_LONGEST_SLUG = 40


def answer_of(root: str, *arguments: str) -> str:
    """Empty where git says no."""
    return text_of(ask_git(root, *arguments) or b"").rstrip("\n")


def git_folder(root: str) -> str:
    return os.fsdecode(run_git(root, "rev-parse", "--absolute-git-dir")[:-1])


def commit_of(root: str, ref: str) -> str:
    return answer_of(root, "rev-parse", "--quiet", "--verify", "--end-of-options", ref + "^{commit}")


def tips_of_refs(root: str, *folders: str) -> dict[str, str]:
    lines = text_of(run_git(root, "for-each-ref", "--format=%(refname) %(objectname)", *folders)).splitlines()
    return {name: commit for name, _, commit in (line.partition(" ") for line in lines)}


def is_ancestor(root: str, older: str, newer: str) -> bool:
    return ask_git(root, "merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None


def current_branch(root: str) -> str:
    return answer_of(root, "symbolic-ref", "--quiet", "HEAD").removeprefix(_LOCAL)


def has_branch(root: str, name: str) -> bool:
    return bool(commit_of(root, _LOCAL + name))


def remotes(root: str) -> list[str]:
    return answer_of(root, "remote").splitlines()


def remote_named_by(root: str, name: str) -> str:
    """`origin` for `origin/main`, unless a local branch has that very name."""
    remote, slash, _ = name.partition("/")
    is_remote = slash and remote in remotes(root) and not has_branch(root, name)
    return remote if is_remote else ""


def newest_commit_on(root: str, name: str) -> str:
    """The local branch, unless it is missing or only behind what was last fetched."""
    local, fetched = commit_of(root, _LOCAL + name), commit_of(root, _REMOTE + name)
    return fetched if fetched and (not local or is_ancestor(root, local, fetched)) else local


def default_branch(root: str) -> str:
    """Empty where it cannot be told."""
    declared = answer_of(root, "symbolic-ref", "--quiet", _REMOTE + "HEAD").removeprefix(_REMOTE)
    usual = (name for name in ("main", "master", "trunk") if has_branch(root, name))
    return declared or next(usual, "")


def branch_name_for(key: str, title: str) -> str:
    slug = "-".join(re.findall(r"[a-z0-9]+", fold(title)))
    if len(slug) > _LONGEST_SLUG:
        slug = slug[: _LONGEST_SLUG + 1].rpartition("-")[0] or slug[:_LONGEST_SLUG]
    return f"{key.lower()}-{slug}".rstrip("-")


def check_branch_name(name: str, field: str) -> str:
    is_plain = name.isprintable() and not name.startswith(("-", "+", "refs/")) and name not in ("HEAD", "@")
    if not is_plain or ask_git("/", "check-ref-format", _LOCAL + name) is None:
        raise invalid(field, f"is not a name that a branch can have: {excerpt(name)}")
    return name


def card_named_by(branch: str, prefix: str) -> str:
    """API-12 for `api-12-login` and `feature/API-12`, and nothing for a branch that is no card's."""
    found = re.match(rf"({re.escape(prefix)}-[0-9]+)($|[-_])", branch.rpartition("/")[2], re.IGNORECASE)
    return found[1].upper() if found else ""


def mentions(text: str, key: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(key)}(?![0-9])", text, re.IGNORECASE))


def is_own_branch(branch: str, key: str, default: str) -> bool:
    return branch != default and card_named_by(branch, key.rpartition("-")[0]) == key


def origin_of_checkout(root: str) -> str:
    """host/owner/name, or a folder; empty without an origin."""
    return normal_origin(answer_of(root, "config", "--get", "remote.origin.url"), root)


def own_repository(checkout: Checkout) -> str:
    """owner/name; empty without an origin."""
    return repository_in(origin_of(checkout.common_dir or ""))


def repository_in(origin: str) -> str:
    """The owner/name of a normalized origin."""
    return "/".join(origin.split(os.sep)[-2:]).lower()


def fork_point(root: str, tip: str, *others: str) -> str:
    """The newest commit of `tip` that the others have between them. Empty where there is none."""
    return answer_of(root, "merge-base", "--end-of-options", tip, *others)


def checkout_of(any_checkout: Checkout, branch: str) -> Checkout | None:
    """The worktree that has a branch checked out."""
    for name in ("", *worktree_names(any_checkout)):
        head = os.fsdecode(any_checkout._replace(worktree=name).own_file("HEAD")).strip()
        # With refs in a reftable, the file says only `.invalid`.
        if head in (f"ref: refs/heads/{branch}", "ref: refs/heads/.invalid"):
            checkout = worktree_named(any_checkout, name)
            if checkout and (not head.endswith("/.invalid") or current_branch(checkout.root) == branch):
                return checkout
    return None


def usual_parent(checkout: Checkout) -> str:
    """The folder beside the repository that cards' worktrees go in."""
    parent, last = os.path.split(checkout.common_dir or "")
    repository = parent if last == ".git" else os.path.join(parent, last.removesuffix(".git"))
    return f"{repository}.worktrees"

"""Pushing the commit that passed the gate, and nothing else."""

from __future__ import annotations

from board_mcp.board.code.records import Commit
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace import approvals
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.clones import normal_origin
from board_mcp.workspace.checkout.git import run_git, text_of
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED

_MOST_COMMITS = 100


def refuse_if_uncommitted(gate: Gate, change: Change) -> None:
    """The checks saw the worktree, and a push sends HEAD, so the two must be the same."""
    differing = set(map(text_of, gate.code.uncommitted()))
    foreign = sorted(differing - change.files.keys())
    if foreign:
        raise Refusal(
            "UNCOMMITTED_CHANGES",
            "The checks ran with files that were uncommitted before the claim, and that would not be pushed. Ask the"
            " user to commit, stash or ignore them, then validate again; or commit them with `include`.",
            paths=foreign[:MOST_PATHS_NAMED],
        )
    if differing or not gate.code.commit:
        raise Refusal(
            "UNCOMMITTED_CHANGES",
            "What is pushed must be what was validated. Commit it first: that keeps the receipt.",
            paths=sorted(differing)[:MOST_PATHS_NAMED],
            next=next_call("commit_card", card=gate.key),
        )


def commits_beyond(gate: Gate, base: str, repository: str) -> list[Commit]:
    """Oldest first."""
    known = branches.commit_of(gate.root, f"refs/remotes/origin/{base}") or branches.newest_commit_on(
        gate.root, base
    )
    commits = _log(gate.root, gate.code.commit, f"^{known}" if known else "-1")
    return [
        {"sha": sha, "repository": repository, "subject": shorten(subject, 200)}
        for sha, subject in commits[::-1]
    ]


def _log(root: str, *revisions: str) -> list[tuple[str, str]]:
    options = ("--no-show-signature", "-z", "--format=%H %s", f"--max-count={_MOST_COMMITS}")
    records = text_of(run_git(root, "log", *options, *revisions, "--")).split("\0")[:-1]
    return [record.partition(" ")[::2] for record in records]


def push(gate: Gate, default_branch: str, *, force: bool) -> bool:
    """False if origin has the commit there already."""
    root, branch, sha = gate.root, gate.code.branch, gate.code.commit
    ref = f"refs/heads/{branch}"
    listing = text_of(run_git(root, "ls-remote", "origin", ref)).splitlines()
    there = next((line.partition("\t")[0] for line in listing if line.partition("\t")[2] == ref), "")
    if there == sha:
        return False
    overwrites = bool(there) and not branches.is_ancestor(root, there, sha)
    if overwrites and not force:
        raise Refusal(
            "PUSH_REJECTED",
            f"{branch} on origin has commits that this one lacks. Bring them in and validate again; or, if you"
            " rewrote them on purpose, repeat with `force`.",
            remote=there,
        )
    addresses = branches.answer_of(root, "remote", "get-url", "--push", "--all", "origin").splitlines()
    remote = [normal_origin(address, root) for address in addresses]
    facts = {"remote": remote, "branch": branch, "commit": sha, "overwrites": there if overwrites else None}
    sent = [f"{new[:12]} {subject}" for new, subject in _log(root, sha, "--not", "--remotes=origin")]
    is_covered = not overwrites and branches.is_own_branch(branch, gate.key, default_branch)
    need = approvals.need_of(
        gate.workspace,
        "git_push",
        gate.key,
        f"{'FORCE-push' if overwrites else 'Push'} {branch} for a pull request",
        {**facts, "commits": sent},
        {"operation": "push", "remote": remote} if is_covered else None,
    )
    approvals.require(gate.workspace, need)
    audit(gate.workspace.machine.settings.home, "git_push", card=gate.key, **facts)
    current_call().report_step(f"Pushing {branch}")
    lease = [f"--force-with-lease={ref}:{there}"] if overwrites else []
    # The user's settings must not add tags or submodules to what was approved.
    only_this = ("--no-follow-tags", "--recurse-submodules=check")
    run_git(
        root,
        "push",
        "--quiet",
        *only_this,
        *lease,
        "origin",
        f"{sha}:{ref}",
        seconds=branches.SLOW_GIT_SECONDS,
    )
    return True

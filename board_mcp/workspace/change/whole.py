"""A card's whole change: all that was done under its claims, and nothing that came from elsewhere.

Each file has two entries. *After* is the file as it is. *Before* is that file without the card's work: it starts
as the file at the first claim, and takes in every change that was not the card's, by a three-way merge where both
touched it. Those are what arrived through git during a claim, and whatever happened between two claims.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from board_mcp.board.claims.stints import Stint
from board_mcp.board.code.content import Changes, Code, Work
from board_mcp.board.code.steps import CardInGit, card_in_git
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.workspace.change.arrivals import Arrival, arrivals, fork_point, position_in
from board_mcp.workspace.change.contents import Contents
from board_mcp.workspace.checkout.changes import between_commits, changes_between, dirt_of
from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import branch_in
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.workspace import Workspace


def snapshot_of(workspace: Workspace) -> Snapshot:
    return Snapshot(workspace.checkout.root, profiles.known_outputs(workspace))


def kept_code(workspace: Workspace, snapshot: Snapshot) -> Code:
    """The code at the start or end of a stint, with its uncommitted content kept for later."""
    Contents(workspace).keep(snapshot)
    return {**snapshot.code(), **position_in(workspace.checkout), "at": clock.now()}


def change_of(workspace: Workspace, card: str) -> Changes:
    """A done or handed-in card's files as they were completed; a claimed card's as they are in its worktree."""
    facts = workspace.tracker.run(card_in_git, card=card, purpose="change")
    there = workspace.of_worktree(facts["worktree"]) if facts["worktree"] else None
    if there is None or facts["isHandedIn"]:
        return summed_up(facts["stints"]) or {}
    work = work_on(there, facts["stints"], snapshot_of(there))
    return work["files"] if work else {}


def work_so_far(workspace: Workspace, facts: CardInGit) -> Work | None:
    """For a claim that is about to end. Code that cannot be read must not keep it from ending."""
    with suppress(Refusal):
        there = workspace.of_worktree(facts["worktree"]) if facts["stints"] and facts["worktree"] else None
        return work_on(there, facts["stints"], snapshot_of(there)) if there else None
    return None


def summed_up(stints: Sequence[Stint]) -> Changes | None:
    """The change at the card's last completion or release."""
    return next((stint["files"] for stint in reversed(stints) if stint["files"] is not None), None)


def dirt_before(stints: Sequence[Stint], files: Changes) -> dict[str, str]:
    """The entry of each file that was uncommitted when the last stint began, and is not the card's."""
    if not stints:
        return {}
    last = stints[-1]
    dirt = dirt_of(last["began"] if last["files"] is None else last["ended"])
    # A nested repository counts as one file, so all in it stays the card's once an earlier stint has changed it.
    nested = tuple(f"{name}/" for name in summed_up(stints) or () if name in files)
    return {name: entry for name, entry in dirt.items() if name not in files and not name.startswith(nested)}


def with_earlier_dirt(stints: Sequence[Stint]) -> list[Stint]:
    """For work that preceded the claim: what was uncommitted at the claim is the card's too."""
    began = stints[-1]["began"] if stints else None
    if began is None:
        return list(stints)
    return [
        *stints[:-1],
        {**stints[-1], "began": {**began, "fingerprint": "", "differences": {}, "nested": {}}},
    ]


def committed_earlier(workspace: Workspace, start: Code | None) -> Changes:
    """For work that preceded the claim: the commits that only this worktree's branch had, which land with the card."""
    root, branch = workspace.checkout.root, branch_in(workspace.checkout)
    if not start or not start["commit"].isalnum() or not workspace.checkout.worktree:
        return {}
    others = (f"--exclude={branch}", "--branches", f"--exclude=*/{branch}", "--remotes")
    listing = ask_git(root, "rev-list", "--boundary", start["commit"], "--not", *others, "--") or b""
    shared = [line[1:] for line in text_of(listing).split() if line.startswith("-")]
    if not shared:
        return {}
    return between_commits(root, fork_point(root, start["commit"], *shared), start["commit"]) or {}


def work_on(workspace: Workspace, stints: Sequence[Stint], now: Snapshot) -> Work | None:
    """The card's whole change up to `now`. None where it is not known where it began."""
    code, contents = kept_code(workspace, now), Contents(workspace)
    files: Changes = {}
    done: Changes | None = None
    # Where two worktrees have changed a file, the work in this one is what is here.
    earlier = sorted(stints[:-1], key=lambda stint: stint["worktree"] == workspace.worktree_id)
    for stint in [*earlier, *stints[-1:]]:
        began, done = stint["began"], stint["files"]
        ended = stint["ended"] or (code if stint is stints[-1] else _as_left(workspace, stint))
        if done is None and began and ended:
            if began.get("merging"):
                _take_in_merge_under_way(workspace.checkout.root, contents, files, began)
            done = _done_between(workspace, contents, stint["worktree"], began, ended, files)
        for name, (before, after) in (done or {}).items():
            files[name] = [_without_own_work(contents, files.get(name), before), after]
    if done is None and not files:
        return None
    outputs = profiles.known_outputs(workspace)
    whole: Changes = {}
    for name in sorted(files.keys() - now.left_out.keys()):
        after = now.entry(name)
        before = _without_own_work(contents, files[name], after)
        if before != after and (after or name not in outputs):
            whole[name] = [before, after]
    return {"files": whole, "code": code}


def _as_left(workspace: Workspace, stint: Stint) -> Code | None:
    """The end of an open stint. No claim has been made in its worktree since, so the code is still there."""
    there = workspace.of_worktree(stint["worktree"])
    return kept_code(there, snapshot_of(there)) if there else None


def _without_own_work(contents: Contents, earlier: list[str] | None, entry: str) -> str:
    """Others have turned the file that the card left into `entry`. Lines that both changed stay the card's."""
    return contents.merged(earlier[0], earlier[1], entry, favour="ours") if earlier else entry


def _done_between(
    workspace: Workspace, contents: Contents, worktree_id: str, began: Code, ended: Code, earlier: Changes
) -> Changes | None:
    """Where a change arrives in a file of the `earlier` stints, it takes that file over from them.

    Otherwise what arrived in a conflict with their work would pass for that work, and could be dropped unseen.
    """
    root = workspace.checkout.root
    files = changes_between(root, began, ended)
    if files is None:
        return None
    there = workspace.of_worktree(worktree_id)
    for arrival in arrivals(root, there.checkout if there else None, began, ended):
        arrived = between_commits(root, *arrival) or {}
        if arrived.keys() - files.keys():
            _add_unchanged(root, files, arrived, arrival, began)
        for name, (old, new) in arrived.items():
            if name in earlier and earlier[name][1] == files[name][0]:
                files[name][0] = earlier.pop(name)[0]
            files[name][0] = contents.merged(files[name][0], old, new, favour="theirs")
    return {name: pair for name, pair in files.items() if pair[0] != pair[1]}


def _add_unchanged(root: str, files: Changes, arrived: Changes, arrival: Arrival, began: Code) -> None:
    """A file that ends as it began, though a change to it arrived: the card may have thrown that away."""
    at_start = {**(between_commits(root, arrival.old, began["commit"]) or {}), **(began["differences"] or {})}
    for name in arrived.keys() - files.keys():
        entry = at_start[name][1] if name in at_start else arrived[name][0]
        files[name] = [entry, entry]


def _take_in_merge_under_way(root: str, contents: Contents, files: Changes, began: Code) -> None:
    """A stint that begins among conflict markers: what the other side changed is known from its commit."""
    tip = began["merging"]
    arrived = between_commits(root, fork_point(root, tip, began["commit"]), tip) if tip.isalnum() else None
    for name, (old, new) in (arrived or {}).items():
        if name in files and name in (began["differences"] or {}):
            before = contents.merged(files[name][0], old, new, favour="theirs")
            files[name] = [before, (began["differences"] or {})[name][1]]

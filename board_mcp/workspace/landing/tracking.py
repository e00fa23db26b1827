"""Follows what a person does with done cards' code: committing, merging or squashing it, and taking it off again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.landing_steps import (
    MOST_AT_ONCE,
    CardToLand,
    LandingNews,
    OnTarget,
    PendingLanding,
    Recorded,
    cards_to_land,
    landed_from_clone,
    pending_landings,
    record_landings,
)
from board_mcp.board.code.landings import TAKEN_OFF, LandingState
from board_mcp.board.code.records import Commit
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.history import commit_with_change, commits_outside, reverted_commits
from board_mcp.workspace.change.routes import route_of
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import checkout_of
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.landing.entries import QueueFile, entry_id
from board_mcp.workspace.landing.plans.arrivals import follow_target
from board_mcp.workspace.landing.watch import ref_stamp, watch, watch_file
from board_mcp.workspace.workspace import Workspace


def notice_quietly(workspace: Workspace) -> dict[str, Recorded]:
    """On the way to another answer, which a failure here must not spoil."""
    with suppress(Refusal, OSError):
        return notice(workspace)
    return {}


def notice(workspace: Workspace) -> dict[str, Recorded]:
    """Look again at each done card whose target or branch has moved since the last look."""
    watch(workspace, "")
    tracker, file, queue, refs = (
        workspace.tracker,
        watch_file(workspace),
        QueueFile(workspace),
        Refs(workspace),
    )
    watched = file.read()
    stamp = ref_stamp(workspace, watched["folders"])
    if queue.unsettled() and queue.is_abandoned():
        _report_abandoned(queue, refs)
    being_landed = {entry["id"] for entry in queue.unsettled()}
    waiting = [
        card for card in tracker.run(pending_landings) if card["fingerprint"] and card["state"] != "reverted"
    ]
    pending = {entry_id(card["key"], card["fingerprint"]): card for card in waiting}
    tips = {name: refs.tips_of(card) for name, card in pending.items() if name not in being_landed}
    moved = [pending[name]["key"] for name in tips if watched.get("seen", {}).get(name) != tips[name]]
    cards = tracker.run(cards_to_land, cards=moved) if moved else []
    news = [found for card in cards if (found := _news_of(refs, card))]
    recorded = tracker.run(record_landings, news=news) if news else {}

    targets: dict[str, list[str]] | None = watched.get("targets")
    if news or watched["isQueued"] or targets is None or targets != refs.tips_by_target(targets):
        landed = tracker.run(landed_from_clone, clone=workspace.clone.id)
        targets = refs.tips_by_target({card["target"] for card in landed})
        if corrections := _corrections(refs, landed):
            recorded.update(tracker.run(record_landings, news=corrections))
    with file.edit() as content:
        content.update(stamp=stamp, seen=tips, targets=targets, isQueued=bool(queue.unsettled()))
    watch(workspace, *refs.branches)
    follow_target(workspace)
    return recorded


def _report_abandoned(queue: QueueFile, refs: Refs) -> None:
    """The board learns how far a killed lander came. The entries stay, for the next one to finish."""
    move, left = queue.move(), queue.unsettled()
    moved = [entry for entry in left if move and entry["id"] in move["commits"]]
    if move and moved:
        tips = refs.target_tips(moved[0]["route"]["target"])
        if any(branches.is_ancestor(refs.root, list(move["commits"].values())[-1], tip) for tip in tips):
            queue.report_move(moved, move)
    stopped = Refusal("LANDING_STOPPED", "The process that was landing it has ended. Land it again.")
    queue.settle(queue.report_problem(left, "queued", stopped), leave=False)


class Refs:
    """The repository's branches at one moment."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.root = workspace, workspace.checkout.root
        self._targets: dict[tuple[str, str, bool], str] = {}
        self.branches: set[str] = set()  # that were asked for

    @cached_property
    def _tips(self) -> dict[str, str]:
        return branches.tips_of_refs(self.root, "refs/heads", "refs/remotes/origin", "refs/remotes/upstream")

    def branch_tip(self, branch: str) -> str:
        self.branches.add(branch)
        return self._tips.get(f"refs/heads/{branch}", "")

    def target_of(self, card: PendingLanding) -> str:
        place = (
            card["target"],
            "" if card["target"] else card["branch"],
            WorktreeId.parse(card["worktree"]).is_main,
        )
        if place not in self._targets:
            self._targets[place] = route_of(self.workspace, card)["target"]
        return self._targets[place]

    def target_tips(self, target: str) -> list[str]:
        fetched = (self._tips.get(f"refs/remotes/{remote}/{target}", "") for remote in ("origin", "upstream"))
        return [tip for tip in dict.fromkeys([self.branch_tip(target), *fetched]) if tip]

    def tips_by_target(self, targets: Iterable[str]) -> dict[str, list[str]]:
        return {target: self.target_tips(target) for target in targets}

    def tips_of(self, card: PendingLanding) -> list[str]:
        return [*self.target_tips(self.target_of(card)), self.branch_tip(card["branch"])]


def _news_of(refs: Refs, card: CardToLand) -> LandingNews | None:
    work, target = card["work"], refs.target_of(card)
    if work is None:
        return None
    # Uncommitted work cannot be on a branch that has not moved since.
    tips = [tip for tip in refs.target_tips(target) if card["head"] or tip != work["head"]]
    own_tip = refs.branch_tip(card["branch"]) if refs.workspace.has_worktree(card["worktree"]) else ""
    may_be_committed = own_tip not in ("", work["head"]) and not card["head"] and not card["hasLandedBefore"]
    if not tips and not may_be_committed:
        return None
    change = Change(refs.workspace, work)
    commit, committed = _arrival(change, tips, card["head"]), ""
    if not commit and may_be_committed:
        committed = _commit_on_its_branch(refs, card, change, own_tip)
        commit = committed and _arrival(change, tips, committed)
    news: LandingNews = {
        "key": card["key"],
        "fingerprint": card["fingerprint"],
        "state": "landed",
        "target": target,
    }
    if commit:
        return {**news, "commit": _commit_named(refs, commit)}
    return {**news, "state": "unlanded"} if committed and card["state"] == "uncommitted" else None


def _arrival(change: Change, tips: Sequence[str], head: str) -> str:
    return next(filter(None, (commit_with_change(change, tip, head) for tip in tips)), "")


def _commit_named(refs: Refs, commit: str) -> Commit:
    subject = branches.answer_of(refs.root, "log", "--no-show-signature", "-1", "--format=%s", commit)
    return {
        "sha": commit,
        "repository": branches.own_repository(refs.workspace.checkout),
        "subject": shorten(subject, 200),
    }


def _commit_on_its_branch(refs: Refs, card: CardToLand, change: Change, tip: str) -> str:
    """Of work that was uncommitted. A person may have edited it first, and then none of it is left uncommitted."""
    commit = commit_with_change(change, tip, edits_count=True)
    checkout = checkout_of(refs.workspace.checkout, card["branch"]) if commit else None
    if checkout and change.files.keys() & set(map(text_of, Snapshot(checkout.root).uncommitted())):
        return commit_with_change(change, tip)
    return commit


def _corrections(refs: Refs, landed: Sequence[OnTarget]) -> list[LandingNews]:
    """`landed` holds only while the target has the card's commit, and no commit there reverts it."""
    found: list[tuple[OnTarget, LandingState]] = []
    for target in {card["target"] for card in landed}:
        cards, tips = [card for card in landed if card["target"] == target], refs.target_tips(target)
        if not tips:  # it was merged into another branch and deleted, or is not known
            continue
        lost = commits_outside(refs.root, [card["commit"] for card in cards], tips)
        reverted = reverted_commits(refs.root, tips, min(card["since"] for card in cards))
        for card in cards:
            state: LandingState = "reverted" if card["commit"] in reverted else "landed"
            state = "unlanded" if card["commit"] in lost else state
            if state != card["state"]:
                found.append((card, state))
    found = found[:MOST_AT_ONCE]
    keys = [card["key"] for card, _ in found]
    whole = refs.workspace.tracker.run(cards_to_land, cards=keys) if keys else []
    return [_correction(refs, known, card, state) for (known, state), card in zip(found, whole)]


def _correction(refs: Refs, known: OnTarget, card: CardToLand, state: LandingState) -> LandingNews:
    target, commit = known["target"], known["commit"]
    news: LandingNews = {
        "key": card["key"],
        "fingerprint": card["fingerprint"],
        "state": state,
        "corrects": commit,
    }
    if state == "reverted":
        problem = f"Its commit {commit[:12]} was reverted on {target}."
        return {**news, "cause": TAKEN_OFF, "problem": problem}
    if state == "unlanded":
        # After a rebase or an amend, the target has the same change under another name.
        rewritten = card["work"] and _arrival(
            Change(refs.workspace, card["work"]), refs.target_tips(target), ""
        )
        if rewritten:
            return {**news, "state": "landed", "commit": _commit_named(refs, rewritten)}
        problem = f"It had landed as {commit[:12]}, and {target} no longer has that commit."
        return {**news, "cause": TAKEN_OFF, "problem": problem}
    return news

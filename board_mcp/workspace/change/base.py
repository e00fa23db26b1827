"""Keeps a card's `base` as the code without the card's work, while the code around it moves.

| The worktree is       | The base is                                                                        |
|-----------------------|------------------------------------------------------------------------------------|
| on a branch           | the newest commit of the target that it has taken in, with the work of done cards  |
| on the target itself  | a snapshot at the claim, with the commits that have come from elsewhere since      |

Both have what was uncommitted before the card, and what others did while the card was put aside. Each of these is
carried into the base by a three-way merge. What cannot be told apart is the card's, and so is read.
"""

from __future__ import annotations

import hashlib
from functools import cached_property
from itertools import islice

from board_mcp.board.code.content import Changes, Work
from board_mcp.board.code.work_steps import done_on_branch, surroundings
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.system import clock
from board_mcp.workspace.change.change import Change, written_out
from board_mcp.workspace.change.history import commit_with_change
from board_mcp.workspace.change.objects import Objects
from board_mcp.workspace.change.routes import target_in
from board_mcp.workspace.change.stashes import stash_entries
from board_mcp.workspace.checkout.branches import answer_of, commit_of, fork_point, is_ancestor, tips_of_refs
from board_mcp.workspace.checkout.changes import uncommitted_in
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import MOST_DIFFERENCES_KEPT, Snapshot
from board_mcp.workspace.checks.memory import known_outputs
from board_mcp.workspace.workspace import Workspace


class Look:
    """One look at a card's worktree."""

    def __init__(
        self,
        workspace: Workspace,
        card: str,
        code: Snapshot,
        *,
        target: str = "",
        tracker: Tracker | None = None,
    ) -> None:
        """`target` is for a pull request, which may go elsewhere than the card would land.

        `tracker` is the card's, where the worktree may be linked to another board.
        """
        self._tracker = tracker or workspace.tracker
        self._workspace, self._code, self._root = workspace, code, code.root
        self.around = self._tracker.run(surroundings, card=card, site=workspace.site(code.branch))
        self._target = target or target_in(workspace, self.around, code.branch)
        merging = text_of(workspace.checkout.own_file("MERGE_HEAD")).split()[:1]
        self._heads = [commit for commit in (code.commit, *merging) if commit]
        self._uncommitted = uncommitted_in(code)

    def begin(self) -> Work:
        """The work as a claim finds it, open for whatever is edited from now on."""
        own = self.around["own"]
        if own is None:
            work = self._new_work(self._uncommitted)
            objects = Objects(self._workspace, work)
            work["base"] = objects.snapshot(self._code, self._heads)
            return self._first_base(objects, work)
        if not own["tip"]:
            return own
        objects = Objects(self._workspace, own, *(other["work"] for other in self.around["later"]))
        work = written_out(objects, own)
        is_shared = not (self.around["hasOwnBranch"] and self._workspace.checkout.worktree)
        if self.around["wasLeft"] and is_shared:
            work = self._without_edits_since(objects, work)
        else:
            work = self._without_later_cards(objects, work)
        return {**work, "tip": ""}

    def change(self, *, with_dirt: bool = False) -> Change | None:
        """The card's change up to now. None where it is not known where it began."""
        own = self.around["own"] or self._moved_here()
        if own is None:
            return None
        objects = Objects(self._workspace, own, *(other["work"] for other in self.around["later"]))
        work = self._without_later_cards(objects, written_out(objects, own))
        return self._up_to_now(objects, work, with_dirt=with_dirt)

    def from_now(self, *, with_dirt: bool) -> Change:
        """For a card of which it is not known where it began."""
        work = self.begin()
        return self._up_to_now(Objects(self._workspace, work), work, with_dirt=with_dirt)

    def as_left(self, other: Work) -> Change:
        """The change of another card, whose claim ended with no look at its code."""
        objects = Objects(self._workspace, other)
        return self._up_to_now(objects, written_out(objects, other), with_dirt=False)

    def _new_work(self, dirt: Changes) -> Work:
        claim_and_place = f"{self.around['claim']} {self._workspace.worktree_id}"
        return {
            "id": hashlib.sha256(claim_and_place.encode()).hexdigest()[:20],
            "worktree": self._workspace.worktree_id,
            "branch": self._code.branch,
            "target": self._code.branch,
            "base": self._code.commit,
            "tip": "",
            "head": self._code.commit,
            "upstream": self._code.commit,
            "firstBase": "",
            "began": clock.now(),
            "dirt": _bounded(dirt),
            "stashes": stash_entries(self._workspace.checkout),
            "unwritten": {},
        }

    def _first_base(self, objects: Objects, work: Work) -> Work:
        work = self._with_upstream(objects, work)
        return {**work, "firstBase": work["base"]}

    def _moved_here(self) -> Work | None:
        """For a claim that was made in another worktree, or in none. All that is uncommitted here is the card's."""
        work, latest = self._new_work({}), self.around["latest"]
        if latest and commit_of(self._root, latest["head"]) and not self._fork:
            work["base"] = work["head"] = work["upstream"] = latest["head"]
        elif not self._fork:
            return None
        work["began"] = latest["began"] if latest else work["began"]
        return self._first_base(Objects(self._workspace, work), work)

    def _up_to_now(self, objects: Objects, work: Work, *, with_dirt: bool) -> Change:
        work = self._with_upstream(objects, work)
        work = self._with_dirt_as_own(
            objects, work, work["dirt"] if with_dirt else self._dirt_committed(work)
        )
        if not work["base"]:  # it began before the first commit
            work["base"] = objects.commit_with("", {})
        work["tip"] = objects.snapshot(self._code, self._heads)
        change, outputs = Change(self._workspace, work, objects), known_outputs(self._workspace)
        made_by_checks = {
            name: after
            for name, (_, after) in change.files.items()
            if name in self._code.left_out or (not after and name in outputs and name in work["dirt"])
        }
        if made_by_checks:
            work["base"] = objects.commit_with(work["base"], made_by_checks)
            return Change(self._workspace, work, objects)
        return change

    def _without_edits_since(self, objects: Objects, work: Work) -> Work:
        """The card was put aside, so nothing that has happened since is its doing."""
        now = objects.snapshot(self._code, self._heads)
        since = objects.between(work["tip"], now)
        own_files = objects.between(work["base"], work["tip"])
        if since is None or own_files is None:  # its objects are gone
            return {**work, "base": now, "upstream": self._code.commit, "target": self._code.branch}
        if self._fork:  # commits on a branch would reach the target, whoever made them
            work = self._without_later_cards(objects, work)
            is_merging = len(self._heads) > 1
            edited = {*self._uncommitted, *work["dirt"]} - own_files.keys()
            since = {name: pair for name, pair in since.items() if name in edited and not is_merging}
        else:
            work = {**work, "upstream": self._code.commit, "branch": self._code.branch}
        dirt = {name: pair for name, pair in self._uncommitted.items() if not is_among(name, own_files)}
        dirt.update((name, pair) for name, pair in work["dirt"].items() if name in own_files)
        return {
            **work,
            "base": objects.carried(work["base"], work["tip"], now, since),
            "dirt": _bounded(dirt),
        }

    def _without_later_cards(self, objects: Objects, work: Work) -> Work:
        base, dirt = work["base"], dict(work["dirt"])
        for other in self.around["later"]:
            theirs = Change(self._workspace, other["work"], objects)
            files = theirs.files
            if self._fork:
                files = {name: pair for name, pair in files.items() if name in self._uncommitted}
            base = objects.carried(base, theirs.work["base"], theirs.work["tip"], files)
            for name in files.keys() & self._uncommitted.keys():
                dirt[name] = [dirt.get(name, files[name])[0], files[name][1]]
        return {**work, "base": base, "dirt": _bounded(dirt)}

    def _dirt_committed(self, work: Work) -> Changes:
        """What was someone else's and has been committed on the branch: it would now reach the target."""
        if not work["dirt"] or not self._fork:
            return {}
        dirt = {
            name: pair
            for name, pair in work["dirt"].items()
            if name not in self._uncommitted and not self._code.has(name, pair[0])
        }
        of_done_cards = {name for done in self._done_cards for name in done.files} if dirt else set()
        return {name: pair for name, pair in dirt.items() if name not in of_done_cards}

    def _with_dirt_as_own(self, objects: Objects, work: Work, dirt: Changes) -> Work:
        if not dirt:
            return work
        in_base = objects.between(work["base"], objects.commit_with("", {})) or {}
        entries = {}
        for name, (committed, dirty) in dirt.items():
            if name in in_base or not dirty:
                entries[name] = objects.merged(in_base.get(name, [""])[0], dirty, committed)
        remaining = {name: pair for name, pair in work["dirt"].items() if name not in dirt}
        return {**work, "base": objects.commit_with(work["base"], entries), "dirt": remaining}

    @cached_property
    def _fork(self) -> str:
        """The newest commit of the target that the branch has taken in. Empty on the target itself."""
        if not self._heads or not self._target or self._code.branch == self._target:
            return ""
        tips = tips_of_refs(self._root, f"refs/heads/{self._target}", f"refs/remotes/origin/{self._target}")
        forks = [fork_point(self._root, tip, *self._heads) for tip in dict.fromkeys(tips.values())]
        forks = [fork for fork in dict.fromkeys(forks) if fork]
        if len(forks) == 2 and is_ancestor(self._root, *forks):
            return forks[1]
        return next(iter(forks), "")

    def _with_upstream(self, objects: Objects, work: Work) -> Work:
        old, fork = work["upstream"] or work["head"], self._fork
        moved: Work = {**work, "head": self._code.commit, "branch": self._code.branch, "target": self._target}
        if not fork:
            for start, end in self._arrivals(work, old):
                moved["base"] = objects.carried(moved["base"], start, end)
            return {**moved, "upstream": self._code.commit}
        if fork != old and not (work["target"] == self._target and self._was_dropped(old, fork)):
            moved["base"], moved["upstream"] = objects.carried(work["base"], old, fork), fork
        if moved["upstream"] != self._code.commit:
            for done in self._done_cards:
                both = Objects(self._workspace, work, done.work)
                moved["base"] = both.carried(moved["base"], done.work["base"], done.work["tip"], done.files)
        return {**moved, "upstream": moved["upstream"] or fork}

    def _was_dropped(self, old: str, fork: str) -> bool:
        """Whether the target has lost a commit that the branch began on, as by an amend. That is not the card's."""
        return is_ancestor(self._root, fork, old) and is_ancestor(self._root, old, self._code.commit)

    @cached_property
    def _done_cards(self) -> list[Change]:
        """The changes of done cards that this branch has and its fork point has not. They land by themselves."""
        site = self._workspace.site(self._code.branch)
        cards = self._tracker.run(done_on_branch, card=self.around["key"], site=site)
        if not cards:
            return []
        own_commits = answer_of(self._root, "rev-list", self._code.commit, f"^{self._fork}", "--").split()
        found = []
        for card in cards:
            if card["head"] and card["head"] not in own_commits and commit_of(self._root, card["head"]):
                continue
            if card["landedAs"] and is_ancestor(self._root, card["landedAs"], self._fork):
                continue
            change = Change(self._workspace, card["work"])
            if card["head"] or commit_with_change(change, self._code.commit, edits_count=True):
                found.append(change)
        return found

    def _arrivals(self, work: Work, old: str) -> list[tuple[str, str]]:
        """On the target: the stretches of history that have come from elsewhere, each as its start and its end."""
        if not old or self._heads in ([], [old]):
            return []
        span = (*self._heads, f"^{old}", "--")
        listing = answer_of(self._root, "log", "--no-show-signature", "--format=%H %ct %P%x00%ce", *span)
        unpublished = set(answer_of(self._root, "rev-list", *span[:-1], "--not", "--remotes", "--").split())
        own_address = answer_of(self._root, "config", "user.email")
        first_parents = {}  # of the commits that cannot be the card's, newest first
        for line in listing.splitlines():
            facts, _, address = line.partition("\0")
            commit, seconds, *parents = facts.split()
            is_older = int(seconds) < work["began"] // clock.SECOND
            is_pulled = commit not in unpublished and address != own_address
            if parents and (is_older or is_pulled or commit in self.around["landed"]):
                first_parents[commit] = parents[0]
        stretches = []
        inner = set(first_parents.values())
        for end in reversed([commit for commit in first_parents if commit not in inner]):
            start = end
            while start in first_parents:
                start = first_parents[start]
            stretches.append((start, end))
        if work["branch"] != self._code.branch:  # the commits that a switch left behind were not undone
            stretches.insert(0, (old, fork_point(self._root, old, *self._heads) or old))
        return stretches


def is_among(name: str, files: Changes) -> bool:
    """A repository inside the checkout counts as one file."""
    parts = name.split("/")
    return any("/".join(parts[:count]) in files for count in range(1, len(parts) + 1))


def _bounded(dirt: Changes) -> Changes:
    return dict(islice(dirt.items(), MOST_DIFFERENCES_KEPT))

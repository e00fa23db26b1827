"""Noticing what a person did with done cards' code: a commit, a merge, a rebase or a squash, here or on a remote."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from board_mcp.board.code.content import Changes
from board_mcp.board.code.landing_steps import (
    CardToLand,
    News,
    Pending,
    Recorded,
    cards_to_land,
    pending_landings,
    record_landings,
)
from board_mcp.board.code.landings import Landing
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.git import branches
from board_mcp.workspace.landing.entries import QueueFile, entry_id
from board_mcp.workspace.landing.recognition.history import History
from board_mcp.workspace.landing.settings import route_of
from board_mcp.workspace.landing.target import checkout_of
from board_mcp.workspace.landing.watch import ref_stamp, watch, watch_file
from board_mcp.workspace.workspace import Workspace


def notice_quietly(workspace: Workspace) -> dict[str, Recorded]:
    """On the way to another answer, which a failure here must not spoil."""
    with suppress(Refusal, OSError):
        return notice(workspace)
    return {}


def notice(workspace: Workspace) -> dict[str, Recorded]:
    """Look again at each card that has not landed, if its target or its branch has moved since the last look."""
    watch(workspace, "")
    file, queue, look = watch_file(workspace), QueueFile(workspace), Look(workspace)
    folders, seen = file.read()["folders"], file.read().get("seen", {})
    stamp = ref_stamp(workspace, folders)
    if queue.unsettled() and queue.is_abandoned():
        _report_abandoned(queue, look)
    being_landed = {entry["id"] for entry in queue.unsettled()}
    completed = [card for card in workspace.tracker.run(pending_landings) if card["fingerprint"]]
    pending = {entry_id(card["key"], card["fingerprint"]): card for card in completed}
    tips = {name: look.tips_of(card) for name, card in pending.items() if name not in being_landed}
    moved = [pending[name]["key"] for name in tips if seen.get(name) != tips[name]]
    news = look.news_of(workspace.tracker.run(cards_to_land, cards=moved)) if moved else []
    recorded = workspace.tracker.run(record_landings, news=news) if news else {}
    with file.edit() as content:
        content.update(stamp=stamp, seen=tips, isQueued=bool(queue.unsettled()))
    watch(workspace, *look.branches)
    return recorded


def landing_of_older_card(workspace: Workspace, key: str) -> Landing | None:
    """For one that was done before the board kept landings. It is not stored, so it holds nothing back."""
    with suppress(Refusal, OSError):
        card = workspace.tracker.run(cards_to_land, cards=[key])[0]
        for news in Look(workspace).news_of([card]):
            commit = news["commit"]["sha"] if "commit" in news else None
            return {"state": news["state"], "target": news["target"], "commit": commit}
        return {"state": "unlanded" if card["head"] else "uncommitted"}
    return None


def _report_abandoned(queue: QueueFile, look: Look) -> None:
    """The board learns how far a killed lander came. The entries stay, for the next one to finish."""
    move, left = queue.move(), queue.unsettled()
    moved = [entry for entry in left if move and entry["id"] in move["commits"]]
    if move and moved:
        tips = look.target_tips(moved[0]["route"]["target"])
        if any(branches.is_ancestor(look.root, list(move["commits"].values())[-1], tip) for tip in tips):
            queue.report_move(moved, move)
    stopped = Refusal("LANDING_STOPPED", "The process that was landing it has ended. Land it again.")
    queue.settle(queue.report_problem(left, "queued", stopped), leave=False)


class Look:
    """The repository's branches at one moment."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.root = workspace, workspace.checkout.root
        self._refs: dict[str, str] | None = None
        self._targets: dict[tuple[str, str, str], str] = {}
        self._names: dict[
            str, set[str]
        ] = {}  # of the cards' files, by the commit that they were completed on
        self._histories: dict[tuple[str, str], History] = {}
        self._uncommitted: dict[str, set[str]] = {}
        self.branches: set[str] = set()  # that were asked for

    def _tip(self, ref: str) -> str:
        if self._refs is None:
            self._refs = branches.tips_of_refs(self.root, "refs/heads", "refs/remotes/origin")
        return self._refs.get(ref, "")

    def _target_of(self, card: Pending) -> str:
        place = card["target"], "" if card["target"] else card["branch"], card["worktree"][-1:]
        if place not in self._targets:
            self._targets[place] = route_of(self._workspace, card)["target"]
        return self._targets[place]

    def target_tips(self, target: str) -> list[str]:
        tips = self._tip(f"refs/heads/{target}"), self._tip(f"refs/remotes/origin/{target}")
        return [tip for tip in dict.fromkeys(tips) if tip]

    def tips_of(self, card: Pending) -> list[str]:
        self.branches.update((self._target_of(card), card["branch"]))
        return [*self.target_tips(self._target_of(card)), self._tip(f"refs/heads/{card['branch']}")]

    def news_of(self, cards: Sequence[CardToLand]) -> list[News]:
        for card in cards:
            self._names.setdefault(card["code"]["commit"], set()).update(card["files"])
        return [news for news in map(self._news_of, cards) if news]

    def _history(self, card: CardToLand, tip: str) -> History:
        base = card["code"]["commit"]
        if (tip, base) not in self._histories:
            self._histories[tip, base] = History(self._workspace, tip, base, self._names[base])
        return self._histories[tip, base]

    def _news_of(self, card: CardToLand) -> News | None:
        target = self._target_of(card)
        news: News = {
            "key": card["key"],
            "fingerprint": card["fingerprint"],
            "state": "landed",
            "target": target,
        }
        # Uncommitted work cannot be on a branch that has not moved since.
        tips = [tip for tip in self.target_tips(target) if card["head"] or tip != card["code"]["commit"]]
        commit = self._arrival(card, tips, card["files"], card["head"])
        committed = "" if commit or card["head"] else self._commit_on_its_branch(card)
        commit = commit or (committed and self._arrival(card, tips, {}, committed))
        if not commit:
            return {**news, "state": "unlanded"} if committed and card["state"] == "uncommitted" else None
        subject = branches.answer_of(self.root, "log", "--no-show-signature", "-1", "--format=%s", commit)
        repository = branches.own_repository(self._workspace)
        return {**news, "commit": {"sha": commit, "repository": repository, "subject": shorten(subject, 200)}}

    def _arrival(self, card: CardToLand, tips: Sequence[str], files: Changes, head: str) -> str:
        return next(filter(None, (self._history(card, tip).arrival_of(files, head) for tip in tips)), "")

    def _commit_on_its_branch(self, card: CardToLand) -> str:
        """Of work that was uncommitted. A person may have edited it first, and then none of it is left uncommitted."""
        is_here = card["worktree"].startswith(f"{self._workspace.clone.id}/")
        tip = self._tip(f"refs/heads/{card['branch']}") if is_here else ""
        if tip in ("", card["code"]["commit"]):
            return ""
        history = self._history(card, tip)
        touch = history.last_to_touch(card["files"])
        if touch and self._uncommitted_on(card["branch"]) & card["files"].keys():
            return history.arrival_of(card["files"])
        return touch

    def _uncommitted_on(self, branch: str) -> set[str]:
        if branch not in self._uncommitted:
            checkout = checkout_of(self._workspace.checkout, branch)
            self._uncommitted[branch] = set(
                map(text_of, Snapshot(checkout.root).uncommitted() if checkout else ())
            )
        return self._uncommitted[branch]

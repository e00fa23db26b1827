"""Starting a card on a branch, or in a worktree, of its own."""

from __future__ import annotations

import os
import time
from typing import Annotated, NamedTuple

from board_mcp.board.boards import summarize_board
from board_mcp.board.claims import tools as claim_tools
from board_mcp.board.claims.briefing import Briefing
from board_mcp.board.claims.my_work import cards_in_progress
from board_mcp.board.code.landing_steps import CardToLand
from board_mcp.board.code.steps import CardInGit, card_in_git, record_branch, reserve_card
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace import approvals
from board_mcp.workspace.change.prerequisites import is_in_commit, with_code_at_hand
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import usual_parent
from board_mcp.workspace.checkout.git import run_git
from board_mcp.workspace.checkout.local_files import add_local_files
from board_mcp.workspace.checkout.worktrees import (
    Checkout,
    deleted_worktrees,
    find_checkout,
    has_filter_keys,
    share_filter_keys,
    worktrees,
)
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.checks.setup import add_setup
from board_mcp.workspace.git.mode import require_git_tools
from board_mcp.workspace.git.repositories import checkout_for
from board_mcp.workspace.links import choose_board, save_link
from board_mcp.workspace.machine import PLANE
from board_mcp.workspace.workspace import Folder, Workspace
from board_mcp.workspace.worktrees.catching_up import catch_up
from board_mcp.workspace.worktrees.claims import StartingPoint, claim_from

_MAKING_SECONDS = 40


@tool(
    toolset="git",
    effect=Effect.GUARDED,
    sought_as="worktree parallel isolate",
    activity={"during": "claiming", "claims": True},
)
def start_work(
    workspace: Workspace,
    card: CardRef,
    worktree: Annotated[bool, "In a folder of its own"] = False,
    cwd: Folder = "",
    agent: Agent = "",
    repository: Annotated[Name, "If the card names none", RARE] = "",
    branch: Annotated[Name, "Default: the key and the title", RARE] = "",
    base: Annotated[Name, "The branch to start from, such as origin/main", RARE] = "",
    fetch: Annotated[bool, "Fetch the base from origin first", RARE] = False,
    path: Annotated[Folder, "The new worktree's folder", RARE] = "",
) -> Briefing:
    """Claim a card, make its branch or worktree, and get its briefing.

    The base is the current branch or, from another card's branch, the default one. A worktree goes to
    `REPOSITORY.worktrees/BRANCH`, beside the repository. A second call returns to the same branch.
    """
    wish = Wish(worktree or bool(path), repository, branch, base, fetch, path)
    return start_card(workspace.at(cwd), card, agent, wish)


class Wish(NamedTuple):
    """Where a card is to be started, as `start_work` takes it."""

    worktree: bool = True
    repository: str = ""
    branch: str = ""
    base: str = ""
    fetch: bool = False
    path: str = ""


def start_card(
    caller: Workspace, card: str, agent: str, wish: Wish, *, take_over: str = "", approved: bool = False
) -> Briefing:
    """`take_over` is the reason for taking it from a live holder. `approved`: the person has agreed already."""
    require_git_tools(caller)
    if wish.base:
        branches.check_branch_name(wish.base, "base")
    facts, at_hand = with_code_at_hand(
        caller,
        lambda keys: caller.tracker.run(
            card_in_git, card=card, purpose="change" if take_over else "start", agent=agent, has_code_of=keys
        ),
        lambda earlier: _is_in_base(caller, wish.base, earlier),
    )
    here, repository = checkout_for(caller, facts, wish.repository)
    require_git_tools(here)
    key = facts["key"]
    recorded = (known["name"] for known in facts["branches"] if known["repository"] == repository.lower())
    name = wish.branch or next(recorded, "") or branches.branch_name_for(key, facts["title"])
    start = Start(here, facts, branches.check_branch_name(name, "branch"), wish.base, wish.fetch)
    start.choose_folder(in_worktree=wish.worktree, path=wish.path)
    if not start.is_checked_out and not approved:
        approvals.require(here, start.need(is_usual_folder=not wish.path))

    site = (here.at(start.folder) if start.is_checked_out else here).site()
    how_claimed = here.tracker.run(
        reserve_card, card=key, site=site, agent=agent, take_over=take_over, has_code_of=at_hand
    )
    try:
        if not start.is_checked_out:
            start.carry_out()
    except Refusal:
        if not facts["worktree"]:
            here.tracker.run(claim_tools.release_card, card=key, agent=agent)
        raise
    there = _on_the_same_board(here, start.folder)
    if approved and start.exists and there.checkout.worktree and start.base:
        catch_up(there.checkout, start.base)
    warnings = add_local_files(start.root, start.folder) if start.folder != start.root else []
    code = snapshot_of(there)
    site = there.site(name)
    there.tracker.run(record_branch, card=key, repository=repository, base=start.base, site=site)
    begun = StartingPoint(code, site)
    briefing = claim_from(there, claim_tools.claim_card, {"card": key, "agent": agent}, begun)
    if branches.remotes(start.root):
        briefing["toComplete"] += (
            " For a pull request, use commit_card and submit_work in place of complete_card."
        )
    briefing["warnings"] += warnings
    briefing["resumed"], briefing["takenFrom"] = how_claimed.get("resumed"), how_claimed.get("takenFrom")
    briefing.update({"branch": name, "repository": repository, "base": start.base})
    if there.checkout.root != here.checkout.root:
        briefing["toComplete"] = f"Edit only in `worktree`. {briefing['toComplete']}"
    if there.checkout.worktree:
        add_setup(there, briefing)
    return briefing


def _is_in_base(caller: Workspace, base: str, card: CardToLand) -> bool:
    commit = base and branches.newest_commit_on(caller.checkout.root, base)
    return bool(commit) and is_in_commit(caller, commit, card)


class Start:
    """What git has to do to put a card's branch in a folder."""

    def __init__(self, here: Workspace, card: CardInGit, name: str, base: str, fetch: bool) -> None:
        self.here, self.key, self.name, self.fetch = here, card["key"], name, fetch
        self.root = self.folder = here.checkout.root
        self.current, self.default = branches.current_branch(self.root), branches.default_branch(self.root)
        recorded = next((known["base"] for known in card["branches"] if known["name"] == name), "")
        is_a_cards = self.current == name or branches.card_named_by(self.current, self.key.rpartition("-")[0])
        self.base = base or recorded or (self.default if is_a_cards else self.current)
        self.exists = branches.has_branch(self.root, name)
        self.is_checked_out = False
        if recorded and not base:
            branches.check_branch_name(self.base, "base")
        # `origin/main` starts from what was fetched. The card's base is then `main`, where it will land.
        self.remote = branches.remote_named_by(self.root, base)
        if self.remote:
            self.base = base.removeprefix(f"{self.remote}/")

    def choose_folder(self, *, in_worktree: bool, path: str) -> None:
        checkouts = worktrees(self.here.checkout).values() if self.exists else [self.here.checkout]
        for checkout in checkouts:
            if branches.current_branch(checkout.root) == self.name:
                _wait_until_made(checkout)
                self.folder, self.is_checked_out = checkout.root, True
                return
        if not in_worktree:
            self._refuse_if_shared()
            return
        usual = os.path.join(usual_parent(self.here.checkout), self.name.replace("/", "-"))
        if not path.isprintable():
            raise invalid("path", "must not hold control characters")
        self.folder = os.path.realpath(os.path.join(self.root, os.path.expanduser(path) or usual))
        if os.path.exists(self.folder) and (not os.path.isdir(self.folder) or os.listdir(self.folder)):
            raise Refusal("FOLDER_TAKEN", f"{self.folder} is not empty. Choose another `path`.", field="path")

    def _refuse_if_shared(self) -> None:
        here = self.here
        here.require_one_worktree()
        for claim in here.tracker.run(cards_in_progress, machine=here.machine.id()):
            if claim["worktree"] == here.worktree_id and claim["key"] != self.key and not claim["stalled"]:
                raise Refusal(
                    "WORKTREE_BUSY",
                    f"{claim['key']} is in progress in this worktree, so its branch must not change.",
                    next=next_call("start_work", card=self.key, worktree=True),
                )

    def need(self, *, is_usual_folder: bool) -> approvals.Need:
        if not self.exists and not self.fetch:
            self._starting_point()  # no one is asked to approve what cannot be done
        action = "Check out the branch" if self.exists else "Make the branch"
        place = "here" if self.folder == self.root else "in a new worktree"
        facts = {
            "branch": self.name,
            "base": None if self.exists else self._base_as_given + (", fetched first" if self.fetch else ""),
            "worktree": self.folder,
        }
        is_covered = is_usual_folder and branches.is_own_branch(self.name, self.key, self.default)
        scope = {"operation": "branch"} if is_covered else None
        return approvals.need_of(
            self.here, "git_branch", self.key, f"{action} {self.name} {place}", facts, scope
        )

    @property
    def _base_as_given(self) -> str:
        return f"{self.remote}/{self.base}" if self.remote else self.base

    def _starting_point(self) -> list[str]:
        """Empty for HEAD, which need not be a commit yet."""
        if pushed_before := branches.newest_commit_on(self.root, self.name):
            return [pushed_before]
        if self.remote:
            commit = branches.commit_of(self.root, f"refs/remotes/{self._base_as_given}")
        elif self.folder == self.root and self.base == self.current and not self.fetch:
            return []
        elif self.base:
            commit = branches.newest_commit_on(self.root, self.base)
        else:
            commit = branches.commit_of(self.root, "HEAD")
        if not commit:
            message = f"There is no commit on {excerpt(self._base_as_given or 'HEAD')} to start from."
            raise Refusal("BRANCH_NOT_FOUND", message, field="base")
        return [commit]

    def carry_out(self) -> None:
        home = self.here.machine.settings.home
        audit(home, "git_branch", card=self.key, branch=self.name, folder=self.folder)
        # git reads every worktree's files while it adds one, and fails on those that are half written.
        with self.here.exclusively("branch"):
            if self.fetch and self.base and not self.exists:
                remote = self.remote or "origin"
                refs = f"+refs/heads/{self.base}:refs/remotes/{remote}/{self.base}"
                self._git("fetch", "--quiet", remote, refs)
            for folder in deleted_worktrees(self.here.checkout, self.name) if self.exists else ():
                self._git("worktree", "remove", "--", folder)  # git keeps the branch for it until then
            if self.folder == self.root:
                naming = (
                    ["--no-guess", self.name] if self.exists else ["-c", self.name, *self._starting_point()]
                )
                self._git("switch", "--quiet", *naming)
            else:
                self._add_worktree()

    def _add_worktree(self) -> None:
        naming = [] if self.exists else ["-b", self.name]
        place = ["--", self.folder, *([self.name] if self.exists else self._starting_point())]
        if not has_filter_keys(self.here.checkout):
            self._git("worktree", "add", "--quiet", *naming, *place)
            return
        self._git("worktree", "add", "--quiet", "--no-checkout", *naming, *place)
        share_filter_keys(find_checkout(self.folder))
        run_git(self.folder, "checkout", "--quiet", seconds=branches.SLOW_GIT_SECONDS)

    def _git(self, *arguments: str) -> None:
        run_git(self.root, *arguments, seconds=branches.SLOW_GIT_SECONDS)


def _wait_until_made(checkout: Checkout) -> None:
    """git goes on making a worktree when its caller is killed. It locks it meanwhile, and writes the index last."""
    deadline = time.monotonic() + _MAKING_SECONDS
    while os.path.exists(checkout.own_path("locked")) and not os.path.exists(checkout.own_path("index")):
        if time.monotonic() > deadline:
            raise Refusal(
                "WORKTREE_BROKEN",
                f"git has not finished making {checkout.root}. If it no longer runs, remove that with"
                " `git worktree remove -f -f`.",
            )
        time.sleep(0.05)


def _on_the_same_board(here: Workspace, folder: str) -> Workspace:
    """A new worktree follows the main one's board, which may not be the one that the card is on."""
    there = Workspace(here.machine, writing=True, folder=folder)  # as a process that starts there sees it
    if folder != here.checkout.root and (there.server, there.target) != (here.server, here.target):
        board = here.tracker.run(summarize_board)["board"]["id"]
        on_plane = here.link if here.server.startswith(PLANE) else None
        save_link(there, on_plane or choose_board(here, "", board))
    return here.at(folder)

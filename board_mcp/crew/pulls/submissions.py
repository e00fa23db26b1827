"""Under `--submit`, the run commits and pushes what an agent completed, and keeps its branch up to date.

Whatever it has to take in or a hook rewrites, what is pushed has passed the gate again, with the agent's own report.
It adds commits and never rewrites one, so no push needs force. Each step begins from what the worktree has, so the
next run goes on where a killed one was.
"""

from __future__ import annotations

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.code.landing_steps import Return
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION
from board_mcp.board.code.pull_duties import SubmittedCard, handed_in, note_pull_problem, return_submitted
from board_mcp.board.code.steps import card_in_git
from board_mcp.connectors.github.api import is_passing
from board_mcp.connectors.github.submitting import submit
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.branches import fork_point
from board_mcp.workspace.checkout.git import ask_git, run_git, start_git, text_of
from board_mcp.workspace.checks.setup import set_up_for_card
from board_mcp.workspace.gate import server_runs
from board_mcp.workspace.gate.gate import open_gate
from board_mcp.workspace.gate.handing_in import HandedIn, read_code
from board_mcp.workspace.gate.privacy import local_name_remover
from board_mcp.workspace.git import push
from board_mcp.workspace.git.hooks import NO_UPKEEP, hook_settings
from board_mcp.workspace.git.messages import message_for
from board_mcp.workspace.landing.merging.three_way import Sides
from board_mcp.workspace.landing.merging.worktree import begin_taking_in, conflict_text
from board_mcp.workspace.workspace import Workspace

_ONLY_EDIT = "Only edit files, and complete the card again."
_NOT_THE_CARDS = (
    "APPROVAL_REQUIRED",
    "APPROVAL_DENIED",
    "BUSY",
    "SERVER_UNAVAILABLE",
    "STORE_UNAVAILABLE",
    "DISK_FULL",
)
_OF_THE_REMOTE = ("fatal:", "rejected]", "remote:")  # in what git says, where no hook of this machine refused


class ForTheAgent(Refusal):
    """What the card's agent can mend."""


@contextmanager
def _the_agents_to_mend() -> Iterator[None]:
    """Whatever the gate refuses, unless the fault is the board's or this machine's."""
    try:
        yield
    except Refusal as refusal:
        if is_passing(refusal) or refusal.code in (
            *_NOT_THE_CARDS,
            "CARD_TAKEN",
            "CARD_DONE",
            "CLAIM_REQUIRED",
        ):
            raise
        raise ForTheAgent(refusal.code, refusal.message, **refusal.details) from None


class Submission:
    """`seat` is the main checkout under a session of its own."""

    def __init__(self, terms: Terms, seat: Workspace, card: SubmittedCard) -> None:
        self._terms, self._card, self._key = terms, card, card["key"]
        here = seat.of_worktree(card["worktree"])
        if here is None:
            raise Refusal("WORKTREE_GONE", "Its worktree is gone, so it cannot be pushed.")
        self._here, self._root = here, here.checkout.root
        self._handed_in = here.tracker.run(handed_in, card=self._key)
        self._taken_in: list[str] = []

    def carry_out(self) -> tuple[str, str]:
        """Returns what to tell, and its colour."""
        terms, presence = self._terms, self._here.machine.presence
        own_checks = terms.checks_in(terms.main, self._handed_in["cardChecks"])
        presence.own_lease = {
            "session": presence.session_id or "",
            "card": self._key,
            "root": self._root,
            "checks": None if all(agent.client.is_known for agent in terms.agents) else own_checks,
            "setup": list(map(shlex.join, terms.setup)),
            "submits": True,
            "isReview": False,
        }
        try:
            return self._push(), ""
        except ForTheAgent as refusal:
            self._give_back(refusal)
            return f"goes back to an agent. {shorten(refusal.message, 300)}", "yellow"

    def _pass_the_gate(self) -> HandedIn:
        with _the_agents_to_mend():
            gate = self._gate = open_gate(self._here, self._key, RUN_LABEL)
        gate.target = self._terms.route["target"]
        if gate.card["unread"] and gate.card["unread"]["mustBeRead"]:
            raise ForTheAgent("COMMENT_UNREAD", "A person has commented on the card: see `comments`.")
        self._commit_what_was_completed()
        if self._card["number"]:
            self._take_in(gate.code.branch)
        has_others_commits = bool(self._taken_in)
        if self._card["duty"] == "update":
            self._take_in(gate.target)
        with _the_agents_to_mend():
            if self._taken_in:
                set_up_for_card(self._here, self._terms.setup_in(self._here))
                gate.collect()
            server_runs.check_under_a_run(gate)
            read = read_code(
                gate, self._handed_in["report"], goes_to_a_person=self._handed_in["awaitsReview"]
            )
            if not read.facts["commit"]:
                push.refuse_if_uncommitted(gate, read.change)
        if read.facts["review"] == "always" and not (self._handed_in["awaitsReview"] or has_others_commits):
            read.facts["review"] = "flagged"  # a person has read the card's own change
        return read

    def _push(self) -> str:
        read, target = self._pass_the_gate(), self._terms.route["target"]
        in_git = self._here.tracker.run(card_in_git, card=self._key)
        try:
            answer = submit(self._here, self._gate, self._handed_in["report"], read, in_git, target)
        except Refusal as refusal:
            if refusal.code in (
                "CRITERIA_UNMET",
                "COMMENT_UNREAD",
                "VALIDATION_REQUIRED",
            ):  # the card has gained it
                raise ForTheAgent(refusal.code, refusal.message) from None
            is_a_hooks = "failed to push" in refusal.message and not any(
                sign in refusal.message for sign in _OF_THE_REMOTE
            )
            if refusal.code == "GIT_FAILED" and is_a_hooks:
                raise ForTheAgent("PUSH_REFUSED", f"A hook refused its push: {refusal.message}") from None
            raise
        number = answer["pullRequest"]["number"]
        if self._card["duty"] == "update" and answer["commit"] == self._card["head"]:
            problem = f"It has all of {target} already, so there is nothing to take in."
            self._here.tracker.run(note_pull_problem, card=self._key, head=answer["commit"], problem=problem)
        if not answer["pullRequest"]["existed"]:
            return f"opened {answer['pullRequest']['url']}"
        if self._taken_in:
            return f"took in {' and '.join(self._taken_in)}, passed its checks, and was pushed to #{number}"
        return f"pushed to #{number}" if answer["pushed"] else f"has nothing new for #{number}"

    def _commit_what_was_completed(self) -> None:
        code, is_merging = self._gate.code, bool(self._here.checkout.own_file("MERGE_HEAD"))
        paths = self._own_paths()
        is_as_completed = code.fingerprint == self._handed_in["fingerprint"]
        if not is_as_completed and code.unmerged:  # a run was killed as it met this conflict
            self._take_in(self._terms.route["target"])
        if not is_as_completed and paths and not is_merging:
            names = ", ".join(map(text_of, paths[:20]))
            message = f"Its code changed after it was completed: {names}. Edit nothing after complete_card."
            raise ForTheAgent(CHANGED_SINCE_COMPLETION, message)
        if paths or is_merging:
            repository = branches.own_repository(self._here.checkout)
            facts = self._handed_in["forCommit"]
            self._commit(paths, message_for(self._key, self._handed_in["title"], facts, "", repository))

    def _own_paths(self) -> list[bytes]:
        """What is uncommitted, but for what the set-up has left."""
        change = self._gate.change
        others = change.work["dirt"].keys() - change.files.keys() if change else set()
        return [path for path in self._gate.code.uncommitted() if text_of(path) not in others]

    def _commit(self, paths: list[bytes], message: str) -> None:
        """A hook that mends files and fails is run again."""
        root, code = self._root, self._gate.code
        audit(self._here.machine.settings.home, "git_commit", card=self._key, folder=root, branch=code.branch)
        feed = b"".join(path + b"\0" for path in (*paths, *code.unmerged))
        hooks = hook_settings(self._terms.main.checkout, root)
        with tempfile.NamedTemporaryFile(prefix="commit-") as file:
            file.write(message.encode())
            file.flush()
            commit = (*NO_UPKEEP, *hooks, "commit", "--quiet", "--cleanup=whitespace", f"--file={file.name}")
            for is_last_try in (False, True):
                run_git(root, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=feed)
                before = run_git(root, "diff", "--name-only")
                with start_git(root, *commit, seconds=branches.SLOW_GIT_SECONDS) as git:
                    made = git.finish()
                if not made.status:
                    break
                said = scrub(text_of(made.errors + made.output)).strip()[-1500:]
                if "fatal:" in said:  # git's own, as for a missing name or signing key
                    raise Refusal("COMMIT_IMPOSSIBLE", f"git refuses to commit here: {said}")
                if is_last_try or run_git(root, "diff", "--name-only") == before:
                    raise ForTheAgent("COMMIT_REFUSED", f"A hook refused its commit: {said}")
        self._gate.collect()

    def _take_in(self, branch: str) -> None:
        """What origin's branch has and this one lacks."""
        root, checkout, remote = self._root, self._here.checkout, f"refs/remotes/origin/{branch}"
        with self._here.exclusively("branch"):
            if not ask_git(root, "ls-remote", "--exit-code", "origin", f"refs/heads/{branch}"):
                return
            fetch = ("fetch", "--quiet", "--no-tags", "origin", f"+refs/heads/{branch}:{remote}")
            run_git(root, *NO_UPKEEP, *fetch, seconds=branches.SLOW_GIT_SECONDS)
        theirs, ours = branches.commit_of(root, remote), branches.commit_of(root, "HEAD")
        if branches.is_ancestor(root, theirs, ours):
            return
        name = f"origin/{branch}"
        self._taken_in.append(name)
        if branches.is_ancestor(root, ours, theirs) and branch == self._gate.code.branch:
            run_git(root, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", theirs)
            self._gate.collect()
            return
        conflict = begin_taking_in(checkout, Sides(fork_point(root, theirs, ours), theirs, ours), name)
        if not checkout.own_file("MERGE_HEAD"):
            raise Refusal("WORKTREE_BUSY", f"Files in its worktree kept {name} from being merged in.")
        if conflict:
            message = f"It conflicts with {name}. That is now merged into its worktree"
            files = conflict.files[:20]
            raise ForTheAgent(
                "PULL_CONFLICT", f"{message}{conflict_text(root, conflict, name)}.", files=files
            )
        self._gate.collect()
        self._commit(self._own_paths(), f"Merge branch '{branch}' into {self._gate.code.branch}")

    def _give_back(self, refusal: Refusal) -> None:
        taken_in = ""
        if self._taken_in and refusal.code != "PULL_CONFLICT":
            taken_in = f"{' and '.join(self._taken_in)} is now merged into its worktree. "
        reason = f"{self._key} was not pushed. {taken_in}{refusal.message} {_ONLY_EDIT}"
        told = local_name_remover(self._root) if self._here.tracker.is_shared else str
        facts: Return = {"cause": refusal.code, "files": refusal.details.get("files", [])}
        facts["log"] = told(scrub(refusal.details.get("log") or ""))[-2000:]
        self._here.tracker.run(
            return_submitted, card=self._key, reason=shorten(told(reason), 8000), facts=facts
        )

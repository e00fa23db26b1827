"""One attempt: a card's worktree is made ready, and its author works there until it ends or is stopped."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from board_mcp.board.cards.edits import update_card
from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.crew.attempts import BLOCKED_BY_RUN, begin_attempt
from board_mcp.board.crew.outlook import Standing, attempt_standing
from board_mcp.crew.assignment import Assignment, Briefed
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.endings import Ending
from board_mcp.crew.prompt import Earlier, Workplace, prompt_for
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.system.text import count_of, duration
from board_mcp.workspace.change.base import Look
from board_mcp.workspace.checks.memory import snapshot_of
from board_mcp.workspace.checks.setup import set_up_for_card
from board_mcp.workspace.leases import Lease
from board_mcp.workspace.workspace import Workspace
from board_mcp.workspace.worktrees.releasing import release_card
from board_mcp.workspace.worktrees.start import Wish, start_card

_WAITS_FOR_A_REGISTRY = (15, 60, 300, 900)
_NO_REGISTRY = re.compile(
    r"ECONNRESET|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|\bE50[0234]\b|50[234] (Bad Gateway|Service Unavailable|Gateway Time)"
    r"|failure in name resolution|dns error|error sending request|Could not resolve host"
)


class Attempt(Assignment):
    """Its seat has reserved the card."""

    _standing: Standing = "working"
    _has_asked = False

    @staticmethod
    def candidates(terms: Terms) -> Sequence[ChosenAgent]:
        return terms.agents

    def carry_out(self) -> Ending:
        most = self._terms.limits.attempts
        with Call(self.agent.name):
            others = [agent for agent in self._roster.ready(self._terms.agents) if agent is not self.agent]
            second = others[0].name if others else ""
            begun = self._seat.tracker.run(
                begin_attempt, card=self.key, client=self.agent.name, most=most, second_client=second
            )
            self.number = begun["number"]
            if begun["client"] != self.agent.name:
                self._use(others[0])
            if not self.number:
                return self._block(begun["used"], begun["lastFailure"] or "completed it, but it came back")
            try:
                ending = self._see_through(self._prepare(begun["lastFailure"]))
            except (Refusal, OSError) as error:
                ending = self._unstarted(error if isinstance(error, Refusal) else from_os_error(error))
            self._note(f"[The agent {ending.why}.]" if ending.why else "")
            self._record(ending.outcome, ending.why)
            if ending.kind == "failed" and begun["used"] + 1 >= most:
                return self._block(most, ending.why)._replace(failed_at_once=ending.failed_at_once)
            return ending

    def _prepare(self, last_failure: str) -> Briefed:
        terms = self._terms
        wish = Wish(base=terms.route["target"], fetch=terms.route["push"] or terms.submits)
        briefing = start_card(self._seat, self.key, RUN_LABEL, wish, approved=True)
        worktree = self._seat.at(briefing["worktree"])
        if not worktree.checkout.worktree:
            raise Refusal(
                "WORKTREE_BUSY", f"Its branch {briefing['branch']} is checked out in the main checkout."
            )
        setup_failure = self._set_up(worktree)
        root = worktree.checkout.root
        checks = terms.checks_in(worktree, briefing["card"].get("validationCommands") or ())
        powers = self.agent.powers(root, checks)
        last_words = self._transcripts.read(self.key, self.number - 1) if last_failure else ""
        place = Workplace(root, terms.main.checkout.root, checks, powers, self.agent.client.is_known)
        lease: Lease = {
            "session": self._session,
            "card": self.key,
            "root": root,
            "checks": None if self.agent.client.is_known else checks,
            "setup": list(map(shlex.join, terms.setup)),
            "submits": terms.submits,
            "isReview": False,
        }
        prompt = prompt_for(briefing, place, Earlier(last_failure, last_words, setup_failure))
        return Briefed(prompt, powers, terms.authors_tools(), lease)

    def _set_up(self, worktree: Workspace) -> Refusal | None:
        """Returns a failure that may come from the card's own change, and so is its agent's to mend."""
        try:
            self._install(worktree)
        except Refusal as refusal:
            if refusal.code != "SETUP_FAILED":
                raise
            change = Look(worktree, self.key, snapshot_of(worktree)).change()
            if not (change and change.files) and not worktree.checkout.own_file("MERGE_HEAD"):
                raise
            return refusal
        return None

    def _install(self, worktree: Workspace) -> None:
        """A registry that is away for a while does not end the night."""
        for seconds in (*_WAITS_FOR_A_REGISTRY, 0):
            try:
                with self._setting_up:
                    set_up_for_card(worktree, self._terms.setup_in(worktree))
                return
            except Refusal as refusal:
                if not seconds or not _NO_REGISTRY.search(refusal.details.get("log", "")):
                    raise
            self._say(f"its set-up could not reach a registry; paused for {duration(seconds)}")
            self.state = "paused"
            if self._stopping.wait(seconds):
                raise Refusal("CANCELLED", "The set-up was stopped.")
            self.state = "setting up"

    def _look_now(self) -> None:
        self._standing = self._seat.tracker.run(attempt_standing, card=self.key, number=self.number)
        self._has_asked = self._has_asked or self._standing == "asking"
        self._is_needed, self._is_lost = self._standing == "working", self._standing == "lost"

    def _settled(self) -> Ending | None:
        if self._standing == "handed-in":
            return Ending("handed-in")
        if self._is_lost:
            return Ending("stopped", "was stopped: someone blocked, moved or took its card")
        return Ending("asking") if self._has_asked else None

    def _shortfall(self) -> str:
        return "gave the card back" if self._standing == "released" else ""

    def _block(self, used: int, why: str) -> Ending:
        reason = (
            f"{BLOCKED_BY_RUN}{count_of(used, 'attempt')}. The last agent {why}. Its work is kept, and `logs` shows"
            f" what it did. `board-mcp retry {self.key}` gives it its attempts again."
        )
        blocked = self._told(reason)
        try:
            release_card(self._seat, card=self.key, blocked=blocked, agent=RUN_LABEL)
        except Refusal as refusal:
            if refusal.code != "CLAIM_REQUIRED":
                raise
            self._seat.tracker.run(update_card, card=self.key, blocked=blocked)
        return Ending("blocked", why, "card")

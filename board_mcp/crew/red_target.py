"""A target that is red by itself stops every card. So the run pauses, says so once, and goes on when it is green.

green ── a card fails its checks ──▶ in doubt ──▶ red ── it moves, or some time passes ──▶ checked again
  ▲                                     │                                                       │
  └─────────────────────────────────────┴───────────────────────────────────────────────────────┘
"""

from __future__ import annotations

import time

from board_mcp.board.crew.retrying import excuse_cards, failed_its_checks
from board_mcp.board.crew.summaries import record_red_target
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.branches import newest_commit_on
from board_mcp.workspace.landing.checking import Verdict
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.target_checks import check_target

_FIRST_WAIT, _LONGEST_WAIT = 30, 600  # seconds between two checks of the same red tip


class TargetHealth:
    def __init__(self, terms: Terms, red_on_purpose: str = "") -> None:
        """`red_on_purpose` is a tip that the person has let the run begin on, for a card that mends it."""
        self._terms, self._red_on_purpose = terms, red_on_purpose
        self.red_since: float | None = None
        self.is_being_checked = False
        self._suspects: dict[str, None] = {}  # cards whose failure may not be their own
        self._is_in_doubt = False
        self._red = Verdict([])
        self._checked_tip = ""
        self._checked_at = 0.0

    @property
    def keeps_agents_waiting(self) -> bool:
        return self._is_in_doubt or self.is_being_checked or self.red_since is not None

    def _tip(self) -> str:
        return newest_commit_on(self._terms.main.checkout.root, self._terms.route["target"])

    def hear_of(self, card: str) -> None:
        """Its agent has ended without handing it in."""
        if self._terms.main.tracker.run(failed_its_checks, card=card):
            self._suspects[card] = None
            self.doubt()

    def doubt(self) -> None:
        if self.red_since is None and self._tip() != self._red_on_purpose:
            self._is_in_doubt = True

    def is_due(self) -> bool:
        if self.is_being_checked:
            return False
        if self.red_since is None:
            return self._is_in_doubt
        wait = min(max(self._checked_at - self.red_since, _FIRST_WAIT), _LONGEST_WAIT)
        return time.monotonic() > self._checked_at + wait or self._tip() != self._checked_tip

    def begin_check(self) -> None:
        self._is_in_doubt, self.is_being_checked, self._checked_tip = False, True, self._tip()

    def check(self) -> Verdict:
        """For a thread of its own."""
        main = self._terms.main
        return check_target(main.at(main.checkout.root), self._terms.route, self._terms.commands, anew=True)

    def conclude(self, verdict: Verdict) -> str:
        """Returns what to tell, if anything has changed."""
        self.is_being_checked, self._checked_at = False, time.monotonic()
        target, was_red = self._terms.route["target"], self.red_since is not None
        if verdict.failure:
            self._red, self._is_in_doubt = verdict, False
            self.red_since = self.red_since or self._checked_at
        self.excuse_suspects()
        if not verdict.failure:
            self.red_since = None
        problem = (
            verdict.failure and f"{target} is red by itself, at {self._checked_tip[:12]}. {verdict.failure}"
        )
        tell_board(self._terms, problem)
        if bool(problem) == was_red:
            return ""
        return f"{problem} The run is paused." if problem else f"{target} is green again. The run goes on."

    def excuse_suspects(self) -> None:
        suspects, self._suspects = list(self._suspects), {}
        if suspects and self.red_since is not None:
            target, failing = self._terms.route["target"], list(self._red.failing)
            self._terms.main.tracker.run(excuse_cards, cards=suspects, target=target, failing=failing)


def tell_board(terms: Terms, problem: str) -> None:
    """With no `problem`, the target is green."""
    main = terms.main
    told = QueueFile(main).for_board(main.tracker, shorten(problem, 2000))
    main.tracker.run(record_red_target, clone=main.clone.id, target=terms.route["target"], problem=told)

"""A target that is red by itself stops every card. So the run pauses, says so once, and goes on when it is green.

green ── a card fails its checks ──▶ in doubt ──▶ red ── it moves, or some time passes ──▶ checked again
  ▲                                     │                                                       │
  └─────────────────────────────────────┴───────────────────────────────────────────────────────┘
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.crew.retrying import excuse_cards, failed_its_checks
from board_mcp.board.crew.summaries import record_red_target
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.branches import newest_commit_on
from board_mcp.workspace.landing.checking import Verdict
from board_mcp.workspace.landing.entries import QueueFile
from board_mcp.workspace.landing.target_checks import check_target

_FIRST_WAIT, _LONGEST_WAIT = 30, 600  # seconds between two checks of the same red tip


class TargetHealth:
    def __init__(self, terms: Terms, checked: Callable[[Verdict | Exception], None]) -> None:
        """`checked` is called in the check's thread."""
        self.job: Call | None = None  # the check that goes on
        self._terms, self._checked = terms, checked
        self._red_on_purpose = ""
        self._red: Verdict | None = None
        self._red_since = 0.0
        self._suspects: dict[str, None] = {}  # cards whose failure may not be their own
        self._is_in_doubt = False
        self._checked_tip = ""
        self._checked_at = 0.0

    @property
    def is_red(self) -> bool:
        return self._red is not None

    @property
    def red_for(self) -> float:
        """In seconds."""
        return time.monotonic() - self._red_since if self._red else 0

    @property
    def keeps_agents_waiting(self) -> bool:
        return self._is_in_doubt or self.job is not None or self.is_red

    def _tip(self) -> str:
        return newest_commit_on(self._terms.main.checkout.root, self._terms.route["target"])

    def allow_this_red_tip(self) -> None:
        """The person lets the run begin on it, for a card that mends it."""
        self._red_on_purpose = self._tip()

    def may_be_to_blame_for(self, card: str) -> bool:
        """For a card whose agent has ended without handing it in. If so, the target is checked."""
        try:
            has_failed = self._terms.main.tracker.run(failed_its_checks, card=card)
        except Refusal:  # the board is out of reach, which the loop's next turn sees to
            return False
        if has_failed:
            self._suspects[card] = None
            self.doubt()
        return has_failed

    def doubt(self) -> None:
        if not self.is_red and self._tip() != self._red_on_purpose:
            self._is_in_doubt = True

    def turn(self) -> None:
        if self.is_red:
            self._excuse_suspects()
        if self.job is None and self._is_due():
            self._is_in_doubt, self._checked_tip, self._checked_at = False, self._tip(), time.monotonic()
            self.job = Call(RUN_LABEL)
            threading.Thread(target=self._check, args=(self.job,), daemon=True).start()

    def _is_due(self) -> bool:
        if not self.is_red:
            return self._is_in_doubt
        wait = min(max(self._checked_at - self._red_since, _FIRST_WAIT), _LONGEST_WAIT)
        return time.monotonic() > self._checked_at + wait or self._tip() != self._checked_tip

    def _check(self, call: Call) -> None:
        terms = self._terms
        outcome: Verdict | Exception
        try:
            with call:
                outcome = check_target(
                    terms.main.at(terms.main.checkout.root), terms.route, terms.commands, anew=True
                )
        except Exception as error:
            outcome = error
        self._checked(outcome)

    def conclude(self, verdict: Verdict) -> str:
        """Returns what to tell, if anything has changed."""
        target, was_red = self._terms.route["target"], self.is_red
        self._checked_at = time.monotonic()
        if not verdict.failure:
            self._excuse_suspects()
            self._red = None
            tell_board(self._terms, "")
            return f"{target} is green again. The run goes on." if was_red else ""
        if not was_red:
            self._red_since = self._checked_at
        self._red, self._is_in_doubt = verdict, False
        self._excuse_suspects()
        problem = f"{target} is red by itself, at {self._checked_tip[:12]}. {verdict.failure}"
        tell_board(self._terms, problem)
        return "" if was_red else f"{problem} The run is paused."

    def _excuse_suspects(self) -> None:
        if self._suspects and self._red:
            target, failing = self._terms.route["target"], list(self._red.failing)
            self._terms.main.tracker.run(
                excuse_cards, cards=list(self._suspects), target=target, failing=failing
            )
        self._suspects = {}


def tell_board(terms: Terms, problem: str) -> None:
    """With no `problem`, the target is green."""
    main = terms.main
    told = QueueFile(main).for_board(main.tracker, shorten(problem, 2000))
    main.tracker.run(record_red_target, clone=main.clone.id, target=terms.route["target"], problem=told)

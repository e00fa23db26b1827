"""Why a run takes no more cards: a limit that it was given, or a fault that the next card would meet too."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import NamedTuple

from board_mcp.crew.assignment import Assignment
from board_mcp.crew.endings import Ending
from board_mcp.crew.morning.tally import Tally
from board_mcp.crew.terms import Limits
from board_mcp.toolkit.system.text import count_of

SMALLEST_BUDGET = 0.01  # dollars
_MOST_FAILING_AT_ONCE = 3


class Halt(NamedTuple):
    why: str
    is_fault: bool = False


def budget_for_one(limits: Limits, tally: Tally, at_work: Collection[Assignment]) -> float | None:
    """An equal share of what is neither spent nor promised to an agent at work."""
    if limits.cost is None:
        return None
    promised = sum(attempt.budget or 0 for attempt in at_work)
    return (limits.cost - tally.charged - promised) / max(limits.agents - len(at_work), 1)


def past_a_hard_limit(limits: Limits, tally: Tally, at_work: Collection[Assignment]) -> Halt | None:
    """One at which the agents at work are stopped too."""
    if limits.until and time.time() >= limits.until:
        return Halt(f"the time was up ({limits.until_as_typed})")
    usage = tally.usage(at_work)
    tokens = (usage["inputTokens"] or 0) + (usage["outputTokens"] or 0)
    if limits.tokens and tokens >= limits.tokens:
        return Halt(f"it had used {tokens:,} of {limits.tokens:,} tokens")
    return None


def out_of_money(limits: Limits, tally: Tally) -> Halt | None:
    """While no agent is at work."""
    if limits.cost and (budget_for_one(limits, tally, ()) or 0) < SMALLEST_BUDGET:
        return Halt(f"it had spent up to ${tally.charged:.2f} of ${limits.cost:g}")
    return None


class FailingStreak:
    """The cards that have failed at once, since one last did not. Several point to the client."""

    def __init__(self) -> None:
        self.cards: list[str] = []

    def note(self, key: str, ending: Ending, *, has_reached_the_checks: bool) -> Halt | None:
        if ending.failed_at_once and not has_reached_the_checks:
            self.cards = list(dict.fromkeys([*self.cards, key]))
        elif has_reached_the_checks or ending.kind in ("handed-in", "asking", "failed"):
            self.cards = []
        if len(self.cards) < _MOST_FAILING_AT_ONCE:
            return None
        cards = f"{count_of(len(self.cards), 'card')} in a row failed at once ({', '.join(self.cards)})"
        return Halt(f"{cards}. The last agent {ending.why}", is_fault=True)

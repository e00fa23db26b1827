"""Which of a run's clients can work now. What one agent learns of its provider holds for all."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence

from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.clients.trouble import Trouble

_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_PAUSES = 5, 900, 100


class Pause:
    def __init__(self) -> None:
        self.until = 0.0
        self.in_a_row = 0

    @property
    def is_on(self) -> bool:
        return time.time() < self.until

    def begin(self, resets_at: float | None) -> None:
        self.in_a_row += not self.is_on
        back_off = min(_FIRST_PAUSE * 2 ** min(self.in_a_row - 1, 10), _LONGEST_PAUSE)
        # A client's own word counts, but not where it has just proved wrong.
        least = back_off if resets_at is None or self.in_a_row > 2 else 1
        self.until = max(self.until, resets_at or 0, time.time() + least)


class Roster:
    def __init__(self) -> None:
        self._pauses: dict[str, Pause] = defaultdict(Pause)
        self._given_up: dict[str, str] = {}  # why, for the rest of the run

    def ready(self, agents: Sequence[ChosenAgent]) -> list[ChosenAgent]:
        return [agent for agent in self._left(agents) if not self._pauses[agent.name].is_on]

    def paused_until(self, agents: Sequence[ChosenAgent]) -> float | None:
        """None if one of them is ready, or none ever will be."""
        if self.ready(agents):
            return None
        return min((self._pauses[agent.name].until for agent in self._left(agents)), default=None)

    def why_none_is_left(self, agents: Sequence[ChosenAgent]) -> str:
        if self._left(agents):
            return ""
        return "; ".join(f"{agent.name} {self._given_up[agent.name]}" for agent in agents)

    def note_trouble(self, agent: ChosenAgent, trouble: Trouble, resets_at: float | None, why: str) -> bool:
        """Returns whether this is news."""
        was_ready, pause = bool(self.ready([agent])), self._pauses[agent.name]
        if trouble in ("credit", "sign-in"):
            self._given_up[agent.name] = why.rstrip(".")
        else:
            pause.begin(resets_at)
        if pause.in_a_row >= _MOST_PAUSES:
            self._given_up[agent.name] = f"{why.rstrip('.')}, {_MOST_PAUSES} times in a row"
        return was_ready

    def note_answer(self, agent: ChosenAgent) -> None:
        self._pauses[agent.name].in_a_row = 0

    def _left(self, agents: Sequence[ChosenAgent]) -> list[ChosenAgent]:
        return [agent for agent in agents if agent.name not in self._given_up]

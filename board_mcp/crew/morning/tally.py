"""What a run has done and spent."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable

from board_mcp.board.crew.attempts import MICRODOLLARS, Spent, Usage
from board_mcp.crew.assignment import Assignment
from board_mcp.crew.endings import Ending
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.landing.clearing.ignored_files import kept_text
from board_mcp.workspace.landing.tools import Landed

UNVETTED = (
    "It was made from a production error's text. It runs once a person has moved it from the backlog to todo."
)
_TOLD = {
    "handed-in": ("handed in", ""),
    "asking": ("asks you a question", "yellow"),
    "reviewed": ("the reviewer {}", ""),
    "failed": ("the agent {}", "red"),
    "blocked": ("blocked, with no attempt left: the agent {}", "red"),
    "stopped": ("the agent {}", "yellow"),
}


class Tally:
    def __init__(self) -> None:
        self.taken: dict[str, str] = {}  # titles
        self.landed: dict[str, str] = {}  # commits
        self.passed_over: dict[str, str] = {}  # reasons
        self.denied: dict[str, list[str]] = {}
        self.charged = 0.0  # dollars, against --max-cost
        self._priced = 0.0, 0  # the dollars and tokens of the attempts that reported both
        self.blocked: dict[str, str] = {}  # reasons
        self._spent: list[Spent] = []
        self._problems: dict[str, str] = {}
        self.began_at = clock.now()
        self._began = time.monotonic()

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def count(self, attempt: Assignment) -> None:
        self._spent += [attempt.spent()] if attempt.number else []
        self._charge(attempt)
        self.denied[attempt.key] = [shorten(scrub(what), 300) for what in attempt.reading.denied]

    def _charge(self, attempt: Assignment) -> None:
        """A client that is stopped does not say what it has cost. Its tokens are then priced as the others' were."""
        tokens, cost = sum(attempt.reading.token_totals() or ()), attempt.reading.cost
        if cost is not None:
            self._priced = self._priced[0] + cost, self._priced[1] + tokens
        elif tokens:
            cost = tokens * self._priced[0] / self._priced[1] if self._priced[1] else attempt.budget
        self.charged += cost or 0

    def usage(self, at_work: Iterable[Assignment]) -> Usage:
        spent = [*self._spent, *(attempt.spent() for attempt in at_work)]
        counted = [each for each in spent if "inputTokens" in each]
        costs = [each["microdollars"] for each in spent if "microdollars" in each]
        return {
            "attempts": len(spent),
            "seconds": sum(each["seconds"] for each in spent),
            "inputTokens": sum(each["inputTokens"] for each in counted) if counted else None,
            "outputTokens": sum(each["outputTokens"] for each in counted) if counted else None,
            "costUsd": sum(costs) / MICRODOLLARS if costs else None,
            "costUnknown": len(spent) - len(costs) or None,
        }

    def pass_over_unvetted(self, keys: Collection[str]) -> None:
        others = {key: why for key, why in self.passed_over.items() if why != UNVETTED}
        self.passed_over = {**others, **dict.fromkeys(keys, UNVETTED)}

    def note_ending(self, key: str, ending: Ending) -> tuple[str, str]:
        """Returns what to tell, and its colour."""
        if ending.kind == "blocked":
            self.blocked[key] = f"The last agent {ending.why}."
        text, colour = _TOLD[ending.kind]
        return text.format(ending.why), colour

    def note_landing(self, landed: Landed) -> tuple[str, str] | None:
        key, landing = landed["key"], landed.get("landing", {})
        if landing.get("state") == "landed":
            self.landed[key] = (landing.get("commit") or "")[:12]
            kept = landed.get("kept")
            remarks = [*landed.get("warnings", ()), *([kept_text(kept)] if kept else [])]
            return ". ".join([f"landed as {self.landed[key]}", *remarks]), "green"
        refusal = landed.get("refusal", {})
        problem = refusal.get("message") or landing.get("problem") or "It waits in the queue."
        if "why" in refusal:
            return f"goes back to an agent. {refusal['why']}", "yellow"
        is_new, self._problems[key] = self._problems.get(key) != problem, problem
        return (f"has not landed. {problem}", "yellow") if is_new else None

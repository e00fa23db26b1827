"""What a run has done and spent, and its summary."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.crew.attempts import MICRODOLLARS, Spent, Usage
from board_mcp.board.crew.outlook import RunScope, keys_within, left_to_runs
from board_mcp.board.crew.summaries import RunSummary as RunSummary
from board_mcp.board.crew.summaries import SummaryRow
from board_mcp.crew.assignment import Assignment
from board_mcp.crew.endings import Ending
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.landing.clearing.ignored_files import kept_text
from board_mcp.workspace.landing.tools import Landed
from board_mcp.workspace.workspace import Workspace

_UNVETTED = (
    "It was made from a production error's text. It runs once a person has moved it from the backlog to todo."
)
_IN_THE_BACKLOG = "It was moved to the backlog, with its work kept. It runs again once it is in todo."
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
        self._blocked: dict[str, str] = {}
        self._spent: list[Spent] = []
        self._problems: dict[str, str] = {}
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
        others = {key: why for key, why in self.passed_over.items() if why != _UNVETTED}
        self.passed_over = {**others, **dict.fromkeys(keys, _UNVETTED)}

    def note_ending(self, key: str, ending: Ending) -> tuple[str, str]:
        """Returns what to tell, and its colour."""
        if ending.kind == "blocked":
            self._blocked[key] = f"The last agent {ending.why}."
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

    def summary(self, main: Workspace, scope: RunScope, inbox: list[SummaryRow]) -> RunSummary:
        cards = _cards(main, [key for key in self.taken if key not in self.landed])
        if scope and (named := [item["card"] for item in inbox if item.get("card")]):
            within = main.tracker.run(keys_within, scope=scope, cards=named)
            inbox = [item for item in inbox if item.get("card", within[:1] and within[0]) in within]
        inbox = self._without_others_landings(main, inbox)
        failed = [key for key in self._blocked if cards.get(key, {}).get("blocked")]
        waiting = [
            item
            for item in inbox
            if item.get("card") not in failed
            and not (item["kind"] == "stalled" and item["card"] in self.taken)
        ]
        for key in (key for key, why in self.passed_over.items() if why == _UNVETTED):
            looking = command_line("move", key, "backlog")
            waiting.append({"card": key, "kind": "unvetted", "text": _UNVETTED, "next": looking})
        # Another run may have landed one, and a card with no code has nothing to land.
        finished = [key for key, card in cards.items() if _has_landed(card)]
        put_aside = {key: _IN_THE_BACKLOG for key, card in cards.items() if card["role"] == "backlog"}
        passed_over = {**put_aside, **self.passed_over}
        settled = {*put_aside, *failed, *finished, *(item.get("card") for item in waiting)}
        return {
            "landed": [self._row(key, self.landed.get(key, "")) for key in (*self.landed, *finished)],
            "waiting": waiting,
            "failed": [
                {**self._row(key, self._blocked[key]), "next": command_line("logs", key)} for key in failed
            ],
            "unfinished": [
                self._row(key, "")
                for key, card in cards.items()
                if key not in settled and card["role"] != "cancelled"
            ],
            "passedOver": [self._row(key, why) for key, why in passed_over.items() if why != _UNVETTED],
            "denied": self.denied,
            "seconds": self.seconds,
            "usage": self.usage([]),
        }

    def _without_others_landings(self, main: Workspace, inbox: list[SummaryRow]) -> list[SummaryRow]:
        """This run may end in the moment between another run's completion and its landing."""
        unlanded = [item["card"] for item in inbox if item["kind"] == "landing" and item.get("card")]
        not_taken = [key for key in unlanded if key not in self.taken]
        theirs = main.tracker.run(left_to_runs, cards=not_taken) if not_taken else []
        return [item for item in inbox if item["kind"] != "landing" or item.get("card") not in theirs]

    def _row(self, key: str, text: str) -> SummaryRow:
        return {"card": key, "title": self.taken.get(key, ""), "text": text}


def _cards(main: Workspace, keys: list[str]) -> dict[str, CardView]:
    cards: dict[str, CardView] = {}
    for key in keys:
        with suppress(Refusal):  # it was deleted
            cards[key] = main.tracker.run(get_card, card=key, fields=["role", "landing", "blocked"])
    return cards


def _has_landed(card: CardView) -> bool:
    landing: Json = dict(card.get("landing") or {"state": "landed"})
    return card["role"] == "done" and landing["state"] == "landed"

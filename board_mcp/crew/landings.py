"""Which of a run's done cards are being landed, and which are due."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterable

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.crew.outlook import Outlook
from board_mcp.crew.processes import reap
from board_mcp.crew.terms import Terms
from board_mcp.toolkit.calls import Call
from board_mcp.workspace.landing.tools import Landed, land_cards, waiting_cards
from board_mcp.workspace.leases import leases

# Called in the landing's thread.
LandingEnded = Callable[[list[str], "list[Landed] | Exception"], None]

_TRIED_EVERY = 30  # seconds, for one that waits for a person


class Landings:
    def __init__(self, terms: Terms, ended: LandingEnded, *, watches: bool) -> None:
        self.jobs: dict[str, Call] = {}  # by card
        self._terms, self._ended, self._watches = terms, ended, watches
        self._tried: dict[str, tuple[int, float]] = {}  # which completion, and when

    def turn(self, outlook: Outlook, at_work: Collection[str]) -> None:
        """A card that is settling a conflict goes ahead of later cards on the same files."""
        main, done = self._terms.main, outlook["toLand"]
        due = [
            key
            for key in done
            if key not in at_work
            and key not in self.jobs
            and self._is_due(key, done[key])
            and not any(other in at_work for other in outlook["behind"].get(key, ()))
        ]
        if not due or self._terms.submits:
            return
        reap(main.machine)
        # Landing removes the worktree, so another run's agent must have left it.
        in_use = {lease["card"] for lease in leases(main.machine.settings.home)}
        due = [key for key in due if key not in in_use]
        self._tried.update({key: (done[key], time.monotonic()) for key in due})
        self.begin([key for key in waiting_cards(main) if key in due] if due else [])

    def _is_due(self, key: str, completion: int) -> bool:
        tried, tried_at = self._tried.get(key, (0, 0.0))
        return tried != completion or (self._watches and time.monotonic() - tried_at > _TRIED_EVERY)

    def try_again(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._tried.pop(key, None)

    def begin(self, keys: list[str]) -> None:
        if keys:
            call = Call(RUN_LABEL)
            self.jobs.update(dict.fromkeys(keys, call))
            threading.Thread(target=self._land, args=(keys, call), daemon=True).start()

    def _land(self, keys: list[str], call: Call) -> None:
        main = self._terms.main
        outcome: list[Landed] | Exception
        try:
            with call:
                outcome = land_cards(main.at(main.checkout.root), keys, "run", self._terms.commands)
        except Exception as error:
            outcome = error
        self._ended(keys, outcome)

"""The loop: start an agent on each card that is ready, and land each card that is done, until nothing can move.

What to start and what to land is read from the board on every turn, so the next run goes on where a killed one was,
and two runs share the work through their claims. Attempts, landings and checks of the target each run
in a thread, and report back through one queue; only the loop's own thread changes the crew.
"""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple

from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.code.landings import TARGET_RED
from board_mcp.board.code.steps import card_in_git, reserve_card
from board_mcp.board.crew.outlook import Candidate, Outlook
from board_mcp.crew.assignment import Assignment, seconds_between_looks
from board_mcp.crew.attempt import Attempt
from board_mcp.crew.clients.roster import Roster
from board_mcp.crew.endings import Ending
from board_mcp.crew.halts import (
    SMALLEST_BUDGET,
    FailingStreak,
    Halt,
    budget_for_one,
    out_of_money,
    past_a_hard_limit,
)
from board_mcp.crew.landings import Landings
from board_mcp.crew.morning.main_checkout import MainCheckout
from board_mcp.crew.morning.tally import Tally
from board_mcp.crew.processes import reap
from board_mcp.crew.pulls.merges import PullNews, PullRequests
from board_mcp.crew.red_target import TargetHealth
from board_mcp.crew.review import SecondReading
from board_mcp.crew.terms import Terms
from board_mcp.crew.transcripts import Transcripts
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.system.text import duration
from board_mcp.workspace import patience
from board_mcp.workspace.checks.memory import flaky_tests
from board_mcp.workspace.git.repositories import checkout_for
from board_mcp.workspace.landing.checking import Verdict
from board_mcp.workspace.landing.tools import Landed
from board_mcp.workspace.leases import leases
from board_mcp.workspace.workspace import Workspace

# Gives the main checkout under a new session, which ends with the `with`.
OpenSeat = Callable[[], AbstractContextManager[Workspace]]

_MOST_REFUSALS, _PASSED_OVER_FOR = 3, 600
_OUT_OF_REACH_SECONDS = 300
_OUT_OF_REACH = (
    "UNREACHABLE",
    "CONNECTION_LOST",
    "TIMED_OUT",
    "SERVER_UNAVAILABLE",
    "STORE_UNAVAILABLE",
    "BUSY",
)
_OTHERS_WERE_FIRST = (
    "CARD_TAKEN",
    "CARD_DONE",
    "CARD_BLOCKED",
    "CARD_NOT_FOUND",
    "DEPENDENCIES_OPEN",
)


class Announcement(NamedTuple):
    card: str
    text: str
    colour: str = ""


class Crew:
    def __init__(self, terms: Terms, open_seat: OpenSeat, *, watches: bool) -> None:
        self.terms = terms
        self.attempts: dict[str, Assignment] = {}
        self.landings = Landings(terms, self._report_landing, watches=watches)
        self.target = TargetHealth(terms, self._report_check)
        self.main_checkout = MainCheckout(terms.main)
        self.tally = Tally()
        self.flaky_before = flaky_tests(terms.main)
        self.roster = Roster()
        self.halt: Halt | None = None
        self.outlook: Outlook | None = None
        self.interruptions = 0
        self._main, self._open_seat, self._watches = terms.main, open_seat, watches
        self._transcripts = Transcripts(self._main)
        self._reports: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._news: list[Announcement] = []
        self._is_stopping = False
        self._failing = FailingStreak()
        self._refused: Counter[str] = Counter()  # how often in a row a card that looked ready was not
        self._next_look = 0.0
        self._next_fresh_look = time.monotonic() + _PASSED_OVER_FOR
        self.pulls = PullRequests(
            terms, open_seat, lambda: self._reports.put(self._hear_pulls), watches=watches
        )
        self._reached_at = time.monotonic()

    @property
    def _is_busy(self) -> bool:
        return bool(self.attempts or self.landings.jobs or self.pulls.jobs or self.target.job)

    def _has_to_stop(self) -> bool:
        """From any thread, also while the loop's own waits for the board."""
        until = self.terms.limits.until
        is_idle_and_interrupted = self.interruptions and not self._is_busy
        return bool(
            self._is_stopping
            or self.interruptions > 1
            or is_idle_and_interrupted
            or (until and time.time() >= until)
        )

    def interrupt(self, *, at_once: bool = False) -> None:
        """For a signal's handler."""
        self.interruptions += 2 if at_once else 1
        self._reports.put(self._heed_interruption)

    def work(self, show: Callable[[list[Announcement]], None]) -> None:
        self._transcripts.sweep()
        if waiting := patience.of_the_run():
            waiting.gives_up, waiting.outage_seconds = self._has_to_stop, patience.LONGEST_OUTAGE
        try:
            self.landings.begin(self.terms.landings_cut_short())
            while self._turn():
                show(self._take_news())
                is_idle = not self.attempts and not self.landings.jobs
                self._hear_reports(max(seconds_between_looks(self._main), is_idle))
        finally:
            self._stop_all(Halt("the run failed", is_fault=True) if self._is_busy else self.halt)
            while self._is_busy:
                self._hear_reports(1)
            if waiting:  # the summary waits for the limit too, unless a person is waiting for the summary
                waiting.gives_up, waiting.outage_seconds = lambda: self.interruptions > 0, 0
        show(self._take_news())

    def _take_news(self) -> list[Announcement]:
        news, self._news = self._news, []
        return news

    def _hear_reports(self, seconds: float) -> None:
        with suppress(Empty):
            self._reports.get(timeout=seconds)()
            while True:
                self._reports.get_nowait()()

    def _turn(self) -> bool:
        """Whether there is anything left to wait for."""
        self._heed_limits()
        if self._is_stopping:
            return self._is_busy
        if time.monotonic() < self._next_look:
            return True
        try:
            is_expecting = self._look()
        except Refusal as refusal:
            if self._has_to_stop():  # which ended a wait for the board
                self._hear_reports(0)
                self._heed_limits()
                return self._is_busy
            is_passing = refusal.code in _OUT_OF_REACH or "retryAfter" in refusal.details
            has_patience = self._watches or time.monotonic() - self._reached_at < _OUT_OF_REACH_SECONDS
            if not (is_passing and has_patience):
                raise
            self._next_look = time.monotonic() + refusal.details.get("retryAfter", 5)
            self._news.append(Announcement("", refusal.message, "yellow"))
            return True
        self._reached_at = time.monotonic()
        return self._is_busy or (is_expecting and not self.halt)

    def _look(self) -> bool:
        """Start what can be started. Returns whether more is to be expected."""
        limits, tally = self.terms.limits, self.tally
        if time.monotonic() > self._next_fresh_look:
            self._next_fresh_look, tally.passed_over = time.monotonic() + _PASSED_OVER_FOR, {}
        depth = min(2 * limits.agents + 2 * len(tally.passed_over) + len(self._failing.cards), 10_000)
        outlook = self.outlook = self.terms.outlook(depth)
        unvetted = {card["key"] for card in outlook["unvetted"]}
        is_deeper = not unvetted <= tally.passed_over.keys()
        tally.pass_over_unvetted(unvetted)
        self.landings.turn(outlook, self.attempts)
        if not self.halt:
            self.target.turn()
        is_full = limits.cards is not None and len(tally.taken) >= limits.cards
        cards = [
            card
            for card in outlook["startable"]
            if card["key"] not in {*self.attempts, *self.landings.jobs, *self.pulls.jobs, *tally.passed_over}
        ]
        # If the client is at fault, no card pays for that twice.
        cards.sort(key=lambda card: card["key"] in self._failing.cards)
        has_waiting = self.target.is_red and bool(outlook["toLand"])
        for card in outlook["toReview"]:
            has_waiting = not self._review(card) or has_waiting
        if self.terms.submits:
            at_work = {*self.attempts, *(card["key"] for card in outlook["toReview"])}
            has_waiting = self.pulls.turn(at_work) or has_waiting
            self._tell_of_pulls()
        for card in cards:
            if limits.cards is None or card["key"] in tally.taken or len(tally.taken) < limits.cards:
                has_waiting = not self._start(card) or has_waiting
            # The order of the others has changed with it
            if card["hasFiles"] and card["key"] in self.attempts:
                self._reports.put(lambda: None)
                return True
        if is_full:
            return has_waiting
        return self._watches or has_waiting or is_deeper or (outlook["isMoving"] and outlook["todo"] > 0)

    def _hear_pulls(self) -> None:
        self.pulls.hear()
        self._tell_of_pulls()
        if self.pulls.fault:
            self._take_no_more(Halt(self.pulls.fault.rstrip("."), is_fault=True))

    def _tell_of_pulls(self) -> None:
        for news in self.pulls.take_news():
            self._news.append(Announcement(news.card, news.text, news.colour))
            self.note_merge(news)

    def note_merge(self, news: PullNews) -> None:
        if news.merged_as is not None:
            self.tally.landed[news.card] = news.merged_as

    def _start(self, card: Candidate) -> bool:
        """False if it has to wait for its turn."""
        free = self.terms.limits.agents - len(self.attempts)
        budget = budget_for_one(self.terms.limits, self.tally, self.attempts.values())
        is_paused = self.target.keeps_agents_waiting or not self.roster.ready(self.terms.agents)
        if self.halt or free <= 0 or is_paused or (budget is not None and budget < SMALLEST_BUDGET):
            return False
        key = card["key"]
        with ExitStack() as stack, Call(self.terms.agents[0].name):
            try:
                self._refuse_if_elsewhere(key)
                seat = stack.enter_context(self._open_seat())
                reap(seat.machine)  # the agent of a run that was killed may be in this very worktree
                seat.tracker.run(reserve_card, card=key, site=self.terms.site(), agent=RUN_LABEL)
            except Refusal as refusal:
                return self._not_started(key, refusal)
            del self._refused[key]
            self.main_checkout.look(self.attempts)
            say = partial(self._tell_later, key)
            attempt = self.attempts[key] = Attempt(
                self.terms, seat, card, self._transcripts, self.roster, budget, say
            )
            self.tally.taken[key] = card["title"]
            self._news.append(Announcement(key, f"started: {card['title']}"))
            threading.Thread(target=self._attempt, args=(attempt, stack.pop_all()), daemon=True).start()
        return True

    def _review(self, card: Candidate) -> bool:
        """False if it has to wait for its turn. After a Ctrl-C it still starts, so that its card can land."""
        key, free = card["key"], self.terms.limits.agents - len(self.attempts)
        budget = budget_for_one(self.terms.limits, self.tally, self.attempts.values())
        is_halted = self.halt and self.halt.is_fault
        if is_halted or free <= 0 or key in self.attempts or not self.roster.ready(self.terms.reviewers):
            return False
        reap(self._main.machine)
        is_lent = any(lease["card"] == key for lease in leases(self._main.machine.settings.home))
        if is_lent or (budget is not None and budget < SMALLEST_BUDGET):
            return False
        with ExitStack() as stack:
            seat, say = stack.enter_context(self._open_seat()), partial(self._tell_later, key)
            review = SecondReading(self.terms, seat, card, self._transcripts, self.roster, budget, say)
            self.attempts[key] = review
            self._news.append(Announcement(key, "is up for its review"))
            threading.Thread(target=self._attempt, args=(review, stack.pop_all()), daemon=True).start()
        return True

    def _not_started(self, key: str, refusal: Refusal) -> bool:
        if refusal.code == "WIP_LIMIT":
            return not (self.outlook and self.outlook["isMoving"])
        is_elsewhere = refusal.code.startswith(("REPOSITORY_", "CLONE_"))
        if not is_elsewhere and refusal.code not in _OTHERS_WERE_FIRST:
            raise refusal
        self._refused[key] += 1
        if is_elsewhere or self._refused[key] >= _MOST_REFUSALS:
            self.tally.passed_over[key] = refusal.message
        return False  # so that the next turn looks further

    def _refuse_if_elsewhere(self, key: str) -> None:
        """The person agreed to this repository's set-up and checks alone."""
        there, repository = checkout_for(self._main, self._main.tracker.run(card_in_git, card=key), "")
        if there.clone.id != self._main.clone.id:
            raise Refusal("CLONE_REQUIRED", f"It is for {repository}: start a run there.")

    def _tell_later(self, key: str, text: str) -> None:
        self._reports.put(lambda: self._news.append(Announcement(key, text, "yellow")))

    def _attempt(self, attempt: Assignment, seat: ExitStack) -> None:
        outcome: Ending | Exception
        try:
            with seat:
                outcome = attempt.carry_out()
        except Exception as error:
            outcome = error
        self._reports.put(partial(self._attempt_ended, attempt, outcome))

    def _attempt_ended(self, attempt: Assignment, ending: Ending | Exception) -> None:
        key = attempt.key
        self.main_checkout.look(self.attempts)
        del self.attempts[key]
        self.tally.count(attempt)
        self._news += [
            Announcement(key, f"was denied: {what}", "yellow") for what in self.tally.denied.get(key, ())
        ]
        if isinstance(ending, Exception):
            self._went_wrong(key, ending)
            return
        self._news.append(Announcement(key, *self.tally.note_ending(key, ending)))
        if why := self.roster.why_none_is_left(self.terms.agents):
            self._stop_all(Halt(why, is_fault=True))
        elif why := self.roster.why_none_is_left(self.terms.reviewers):
            self._take_no_more(Halt(why, is_fault=True))
        if ending.fault == "machine":
            self._take_no_more(Halt(f"the agent of {key} {ending.why}", is_fault=True))
        if self.terms.limits.cost and ending.kind == "handed-in" and self.tally.usage([])["costUsd"] is None:
            self._take_no_more(Halt("the agent reports no cost, so --max-cost cannot be kept", is_fault=True))
        is_suspect = ending.kind in ("failed", "blocked", "asking") and self.target.may_be_to_blame_for(key)
        self._take_no_more(self._failing.note(key, ending, has_reached_the_checks=is_suspect))

    def _went_wrong(self, key: str, error: Exception) -> None:
        refusal = from_os_error(error) if isinstance(error, OSError) else error
        message = refusal.message if isinstance(refusal, Refusal) else repr(refusal)
        self._news.append(Announcement(key, message, "red"))
        if not isinstance(refusal, Refusal) or refusal.code not in (*_OUT_OF_REACH, *_OTHERS_WERE_FIRST):
            self._take_no_more(Halt(message.rstrip("."), is_fault=True))

    def _report_landing(self, keys: list[str], outcome: list[Landed] | Exception) -> None:
        self._reports.put(partial(self._landing_ended, keys, outcome))

    def _landing_ended(self, keys: list[str], outcome: list[Landed] | Exception) -> None:
        for key in keys:
            del self.landings.jobs[key]
        if isinstance(outcome, Exception):
            if not self._is_stopping:
                self._went_wrong(", ".join(keys), outcome)
                self.landings.try_again(() if self.halt else keys)
            return
        for landed in outcome:
            if "behind" in landed:
                self.landings.try_again([landed["key"]])
            elif news := self.tally.note_landing(landed):
                self._news.append(Announcement(landed["key"], *news))
            if landed.get("landing", {}).get("cause") == TARGET_RED:
                self.target.doubt()

    def _report_check(self, outcome: Verdict | Exception) -> None:
        self._reports.put(partial(self._check_ended, outcome))

    def _check_ended(self, outcome: Verdict | Exception) -> None:
        self.target.job = None
        if self._is_stopping:
            return
        if isinstance(outcome, Exception):
            self._went_wrong("", outcome)
            return
        if change := self.target.conclude(outcome):
            self._news.append(Announcement("", change, "yellow"))
        if not self.target.is_red and self.outlook:
            self.landings.try_again(self.outlook["toLand"])

    def _heed_interruption(self) -> None:
        if self.interruptions > 1:
            self._stop_all(Halt("it was interrupted"))
        else:
            self._take_no_more(Halt("it was interrupted"))
            self._news.append(
                Announcement("", "The agents at work may finish. Ctrl-C again stops them.", "yellow")
            )

    def _heed_limits(self) -> None:
        limits = self.terms.limits
        if halt := past_a_hard_limit(limits, self.tally, self.attempts.values()):
            self._stop_all(halt)
        elif not self.attempts:
            self._take_no_more(out_of_money(limits, self.tally))
        if not self._watches and self.target.red_for > limits.pause_seconds:
            target, waited = self.terms.route["target"], duration(limits.pause_seconds)
            self._take_no_more(Halt(f"{target} was still red after {waited}"))
        for attempt in self.attempts.values():
            has_spent_its_share = attempt.budget and (attempt.reading.cost or 0) >= attempt.budget
            if has_spent_its_share and attempt.state in ("working", "reviewing"):
                attempt.stop("it had spent its share of the cost")
            elif self.halt and attempt.state == "paused":
                attempt.stop(self.halt.why)

    def _take_no_more(self, halt: Halt | None) -> None:
        self.halt = self.halt or halt

    def _stop_all(self, halt: Halt | None) -> None:
        self.halt, self._is_stopping = self.halt or halt, True
        for attempt in self.attempts.values():
            attempt.stop(halt.why if halt else "")
        for call in filter(None, (*self.landings.jobs.values(), *self.pulls.jobs.values(), self.target.job)):
            call.cancel()

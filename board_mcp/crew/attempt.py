"""One attempt: a card's worktree is made ready, and an agent works there until it ends or is stopped."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from board_mcp.board.cards.edits import update_card
from board_mcp.board.claims.briefing import Briefing
from board_mcp.board.claims.claim import RUN_LABEL
from board_mcp.board.crew.attempts import MICRODOLLARS, Outcome, Spent, begin_attempt, record_attempt
from board_mcp.board.crew.outlook import Candidate, Standing, attempt_standing
from board_mcp.crew.clients import USAGE_FILE, Invocation
from board_mcp.crew.processes import AgentProcess
from board_mcp.crew.prompt import GO_ON, prompt_for
from board_mcp.crew.reading import LONGEST_ERROR, AgentOutput
from board_mcp.crew.terms import Terms
from board_mcp.crew.transcripts import Transcripts
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal, from_os_error
from board_mcp.toolkit.settings import variable_for
from board_mcp.toolkit.system.files import replace_file
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import count_of, duration, shorten
from board_mcp.workspace.checkout.git import git_environment
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.setup import set_up_for_card
from board_mcp.workspace.gate.privacy import local_name_remover
from board_mcp.workspace.leases import CARD_VARIABLE, begin_lease, end_lease
from board_mcp.workspace.machine import EMBEDDED, PLANE
from board_mcp.workspace.workspace import Workspace
from board_mcp.workspace.worktrees.releasing import release_card
from board_mcp.workspace.worktrees.start import Wish, start_card

AT_ONCE_SECONDS = 30
_LINGER_SECONDS = 60  # for an agent's last words, once its card needs it no more
_RECORDED_EVERY = 15
_FIRST_PAUSE, _LONGEST_PAUSE, _MOST_PAUSES = 5, 900, 100

Kind = Literal["handed-in", "asking", "failed", "blocked", "stopped", "sign-in"]
_OUTCOMES: dict[Kind, Outcome] = {"handed-in": "completed", "asking": "asked", "failed": "failed"}


class Ending(NamedTuple):
    kind: Kind
    why: str = ""  # completes "The agent …"
    failed_at_once: bool = False


def seconds_between_looks(workspace: Workspace) -> float:
    if workspace.server.startswith(PLANE):
        return 15  # it allows 60 requests a minute
    return 0.25 if workspace.server == EMBEDDED else 1


@contextmanager
def _written(files: dict[str, str]) -> Iterator[None]:
    try:
        for path, content in files.items():
            replace_file(path, content.encode())
        yield
    finally:
        for path in reversed(files):
            with suppress(OSError):
                os.unlink(path)


class Pause:
    """A client's rate or usage limit, which all of a run's agents wait for."""

    def __init__(self) -> None:
        self.until = 0.0
        self._in_a_row = 0

    @property
    def is_on(self) -> bool:
        return time.time() < self.until

    def begin(self, resets_at: float | None) -> None:
        self._in_a_row += not self.is_on
        back_off = min(_FIRST_PAUSE * 2 ** min(self._in_a_row - 1, 10), _LONGEST_PAUSE)
        # A client's own word counts, but not where it has just proved wrong.
        least = back_off if resets_at is None or self._in_a_row > 2 else 1
        self.until = max(self.until, resets_at or 0, time.time() + least)

    def has_passed(self) -> None:
        self._in_a_row = 0


class Attempt:
    """`seat` is the main checkout under a session of its own, which has reserved the card."""

    def __init__(
        self,
        terms: Terms,
        seat: Workspace,
        card: Candidate,
        transcripts: Transcripts,
        pause: Pause,
        budget: float | None,
        say: Callable[[str], None],
    ) -> None:
        self.key, self.title, self.budget = card["key"], card["title"], budget
        self.reading = AgentOutput(terms.client.readers)
        self.state = "setting up"
        self.number = 0
        self._terms, self._seat, self._transcripts, self._pause, self._say = (
            terms,
            seat,
            transcripts,
            pause,
            say,
        )
        self._session = seat.machine.presence.session_id or ""
        self._setting_up = Call(terms.client.name)  # the one step that is safe to cancel
        self._stopping = threading.Event()
        self._stopped_for = ""
        self._began = time.monotonic()
        self._next_look = self._next_record = 0.0
        self._standing: Standing = "working"
        self._has_asked = False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def stop(self, why: str) -> None:
        """From any thread. It costs the card no attempt."""
        self._stopped_for = self._stopped_for or why
        self._stopping.set()
        self._setting_up.cancel()

    def carry_out(self) -> Ending:
        most = self._terms.limits.attempts
        with Call(self._terms.client.name):
            begun = self._seat.tracker.run(
                begin_attempt, card=self.key, client=self._terms.client.name, most=most
            )
            self.number = begun["number"]
            if not self.number:
                return self._block(begun["used"], begun["lastFailure"] or "completed it, but it came back")
            try:
                ending = self._work(begun["lastFailure"])
            except (Refusal, OSError) as error:
                ending = self._unstarted(error if isinstance(error, Refusal) else from_os_error(error))
            self._note(f"[The agent {ending.why}.]" if ending.why else "")
            self._record(_OUTCOMES.get(ending.kind, "stopped"), ending.why)
            if ending.kind == "failed" and begun["used"] + 1 >= most:
                return self._block(most, ending.why)._replace(failed_at_once=ending.failed_at_once)
            return ending

    def _unstarted(self, refusal: Refusal) -> Ending:
        if self._stopping.is_set() or refusal.code in ("CARD_TAKEN", "CARD_DONE", "CARD_BLOCKED"):
            return Ending("stopped", f"was not started: {self._stopped_for or refusal.message}")
        self._note(refusal.details.get("log", ""))
        return Ending("failed", f"could not be started: {refusal.message.rstrip('.')}", failed_at_once=True)

    def _work(self, last_failure: str) -> Ending:
        terms, home = self._terms, self._seat.machine.settings.home
        wish = Wish(base=terms.route["target"], fetch=terms.route["push"] or terms.submits)
        briefing = start_card(self._seat, self.key, RUN_LABEL, wish, approved=True)
        worktree = self._seat.at(briefing["worktree"])
        if not worktree.checkout.worktree:
            raise Refusal(
                "WORKTREE_BUSY", f"Its branch {briefing['branch']} is checked out in the main checkout."
            )
        with self._setting_up:
            set_up_for_card(worktree, terms.setup_in(worktree))
        checks = terms.checks_in(worktree, briefing["card"].get("validationCommands") or ())
        root = worktree.checkout.root
        begin_lease(
            home,
            {
                "session": self._session,
                "card": self.key,
                "root": root,
                "checks": checks if terms.client.runs_lines else None,
                "submits": terms.submits,
            },
        )
        try:
            with tempfile.TemporaryDirectory(prefix="agent-") as scratch:
                return self._keep_going(briefing, last_failure, checks, scratch)
        finally:
            end_lease(home, self._session)

    def _keep_going(self, briefing: Briefing, last_failure: str, checks: list[str], scratch: str) -> Ending:
        """Through limits, which are no fault of the card's."""
        last_words = self._transcripts.read(self.key, self.number - 1) if last_failure else ""
        prompt = prompt_for(briefing, last_failure, last_words, self._terms)
        reading, seconds_left = self.reading, self._terms.limits.card_seconds
        for _ in range(_MOST_PAUSES):
            if cut_short := self._sit_out_pause():
                return cut_short
            session = reading.session if reading.last_call and self._terms.client.resumes else ""
            reading.restart(resumed=bool(session))
            budget = self.budget and max(self.budget - (reading.cost or 0), 0.01)
            invocation = self._terms.invocation(
                GO_ON if session else prompt, checks, briefing["worktree"], scratch, budget, session
            )
            began = time.monotonic()
            with _written(invocation.files):
                ending = self._follow(invocation, briefing["worktree"], scratch, seconds_left)
            seconds_left -= time.monotonic() - began
            if ending.kind != "failed" or reading.trouble != "limit":
                self._pause.has_passed()
                return ending
            self._pause.begin(reading.resets_at)
            self._say(f"met a limit; paused for {duration(self._pause.until - time.time())}")
        return Ending("failed", f"met a limit {_MOST_PAUSES} times in a row")

    def _sit_out_pause(self) -> Ending | None:
        while self._pause.is_on and not self._stopping.is_set() and self._look() == "working":
            self.state, began = "paused", time.monotonic()
            self._stopping.wait(min(self._pause.until - time.time(), 5))
            self._began += time.monotonic() - began
        if self._stopping.is_set() or self._standing != "working":
            return Ending("stopped", f"was stopped: {self._stopped_for or 'someone else stepped in'}")
        return None

    def _follow(self, invocation: Invocation, root: str, scratch: str, seconds: float) -> Ending:
        self.state, began = "working", time.monotonic()
        environment = {**self._environment(), **invocation.environment}
        agent = AgentProcess(invocation.words, root, environment, invocation.standard_input, self._session)
        try:
            overran = self._watch(agent, began + seconds)
        finally:
            status, lines = agent.end()
        usage = read_bytes(scratch, USAGE_FILE).decode("utf-8", "replace").replace("\n", "")
        self._note(*map(self.reading.take, [*lines, usage]))
        if not overran:
            self.reading.conclude(status, self._terms.client.exit_statuses)
        return self._ending(status, overran, time.monotonic() - began)

    def _environment(self) -> dict[str, str]:
        options = {**self._terms.connection_options(), "home": self._seat.machine.settings.home}
        inherited = git_environment()
        inherited.pop(variable_for("workspace"), None)
        return {
            **inherited,
            **{variable_for(name): value for name, value in options.items()},
            CARD_VARIABLE: self.key,
        }

    def _watch(self, agent: AgentProcess, deadline: float) -> str:
        """Until the agent ends or has to. Returns the limit that it overran, if any."""
        limits = self._terms.limits
        heard_at = needed_at = time.monotonic()
        while not agent.has_ended and not self._stopping.is_set():
            lines, now = agent.read(0.1), time.monotonic()
            if lines is not None:
                heard_at = now
                self._note(*map(self.reading.take, lines))
            standing = self._look()
            self.state = "working" if standing == "working" else "finishing"
            needed_at = now if standing == "working" else needed_at
            if standing == "lost" or now - needed_at > _LINGER_SECONDS or self.reading.trouble == "sign-in":
                break
            if now > deadline:
                return f"was still at it after {duration(limits.card_seconds)}"
            if now - heard_at > limits.silent_seconds:
                return f"was silent for {duration(limits.silent_seconds)}"
        return ""

    def _look(self) -> Standing:
        """A board that cannot be reached for a while stops no agent."""
        now = time.monotonic()
        if now >= self._next_look:
            self._next_look = now + 4 * seconds_between_looks(self._seat)
            with suppress(Refusal):
                self._look_now()
                if now >= self._next_record and self.seconds >= _RECORDED_EVERY:
                    self._next_record = now + _RECORDED_EVERY
                    self._record("running", "")
        return self._standing

    def _look_now(self) -> Standing:
        self._standing = self._seat.tracker.run(attempt_standing, card=self.key, number=self.number)
        self._has_asked = self._has_asked or self._standing == "asking"
        return self._standing

    def _ending(self, status: int, overran: str, seconds: float) -> Ending:
        """The board says whether the card is finished. The client says only why it is not."""
        standing, reading = self._look_now(), self.reading
        if standing == "handed-in":
            return Ending("handed-in")
        if standing == "lost":
            return Ending("stopped", "was stopped: someone blocked, moved or took its card")
        if self._has_asked:
            return Ending("asking")
        if self._stopping.is_set() or reading.trouble == "budget":
            return Ending(
                "stopped", f"was stopped: {self._stopped_for or 'it had spent its share of the cost'}"
            )
        if reading.trouble == "sign-in":
            return Ending("sign-in", f"is not signed in: {self._error()}")
        ended = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        why = overran or ("gave the card back" if standing == "released" else ended)
        why += f" ({self._error()})" if reading.error else ""
        why += (
            f", after it was denied {shorten(scrub('; '.join(reading.denied)), 300)}"
            if reading.denied
            else ""
        )
        return Ending("failed", why, failed_at_once=not overran and seconds < AT_ONCE_SECONDS)

    def _error(self) -> str:
        return shorten(self.reading.error, LONGEST_ERROR)

    def spent(self) -> Spent:
        spent: Spent = {"seconds": round(self.seconds)}
        if tokens := self.reading.token_totals():
            spent["inputTokens"], spent["outputTokens"] = (min(max(count, 0), 10**13) for count in tokens)
        if self.reading.cost is not None:
            spent["microdollars"] = round(min(max(self.reading.cost, 0), 10**6) * MICRODOLLARS)
        return spent

    def _record(self, outcome: Outcome, why: str) -> None:
        self._seat.tracker.run(
            record_attempt,
            card=self.key,
            number=self.number,
            spent=self.spent(),
            outcome=outcome,
            why=self._told(why),
        )

    def _told(self, text: str) -> str:
        """As the board may have it: a team's gets no path of this machine."""
        text = shorten(scrub(text), 1500)
        return local_name_remover(self._seat.checkout.root)(text) if self._seat.tracker.is_shared else text

    def _note(self, *entries: str) -> None:
        with suppress(OSError):  # a full disk must not end the watch over an agent
            self._transcripts.append(self.key, self.number, entries)

    def _block(self, used: int, why: str) -> Ending:
        reason = (
            f"No success in {count_of(used, 'attempt')}. The last agent {why}. Its work is kept, and `logs` shows"
            " what it did. To try again, clear this mark and raise --max-attempts."
        )
        blocked = self._told(reason)
        try:
            release_card(self._seat, card=self.key, blocked=blocked, agent=RUN_LABEL)
        except Refusal as refusal:
            if refusal.code != "CLAIM_REQUIRED":
                raise
            self._seat.tracker.run(update_card, card=self.key, blocked=blocked)
        return Ending("blocked", why)

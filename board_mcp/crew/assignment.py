"""One agent on one card, as its author or its reviewer: it is started, watched, and resumed until it is through."""

from __future__ import annotations

import errno
import os
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from board_mcp.board.crew.attempts import MICRODOLLARS, Outcome, Spent, record_attempt
from board_mcp.board.crew.outlook import Candidate
from board_mcp.board.crew.progress import record_progress
from board_mcp.crew import endings
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.clients.launch import Invocation, Launch, Powers
from board_mcp.crew.clients.reading import AgentOutput
from board_mcp.crew.clients.roster import Roster
from board_mcp.crew.endings import Ending, Exit
from board_mcp.crew.errands import ErrandRunner
from board_mcp.crew.processes import AgentProcess, last_lines, written
from board_mcp.crew.prompt import GO_ON, late_answers
from board_mcp.crew.terms import Terms
from board_mcp.crew.transcripts import Transcripts
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import variable_for
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import duration, shorten
from board_mcp.workspace import patience
from board_mcp.workspace.checkout.git import git_environment
from board_mcp.workspace.checks.own_code import Checkouts
from board_mcp.workspace.checks.python import virtual_environment
from board_mcp.workspace.gate.conditions.sharing_the_machine import PORT_VARIABLE, first_port
from board_mcp.workspace.gate.issuing import tickets_for
from board_mcp.workspace.gate.privacy import local_name_remover
from board_mcp.workspace.gate.tickets import is_running_a_line
from board_mcp.workspace.leases import CARD_VARIABLE, Lease, begin_lease, end_lease
from board_mcp.workspace.machine import EMBEDDED, PLANE
from board_mcp.workspace.workspace import Workspace

_LINGER_SECONDS = 60  # for an agent's last words, once its card needs it no more
_RECORDED_EVERY = 2  # seconds, for the page
_MOST_LATE_ANSWERS = 20  # so that an agent which only ever calls again comes to an end
_MOST_TRIES_OF_A_SESSION = 3  # in an outage, after which the session itself may be what the provider fails on


class Briefed(NamedTuple):
    """What an agent is started with."""

    prompt: str
    powers: Powers
    tools: Sequence[str]  # that its server lists
    lease: Lease


def seconds_between_looks(workspace: Workspace) -> float:
    if workspace.server.startswith(PLANE):
        return 15  # it allows 60 requests a minute
    return 0.25 if workspace.server == EMBEDDED else 1


class Assignment(ABC):
    """`seat` is the main checkout under a session of its own."""

    _RUNNING: Outcome = "running"
    _AT_WORK = "working"

    def __init__(
        self,
        terms: Terms,
        seat: Workspace,
        card: Candidate,
        transcripts: Transcripts,
        roster: Roster,
        budget: float | None,
        say: Callable[[str], None],
    ) -> None:
        self.key, self.title, self.budget = card["key"], card["title"], budget
        self.state = "setting up"
        self.number = 0
        self._terms, self._seat, self._transcripts = terms, seat, transcripts
        self._roster, self._say = roster, say
        self._use((roster.ready(self.candidates(terms)) or self.candidates(terms))[0])
        self._session = seat.machine.presence.session_id or ""
        self._setting_up = Call(self.agent.name)  # the one step that is safe to cancel
        self._stopping = threading.Event()
        self._stopped_for = ""
        self._began = time.monotonic()
        self._next_look = self._next_record = 0.0
        self._is_needed = True  # whether the card still waits for this agent
        self._is_lost = False  # whether someone else has stepped in

    @staticmethod
    @abstractmethod
    def candidates(terms: Terms) -> Sequence[ChosenAgent]:
        """Who may do it, in order."""

    @abstractmethod
    def carry_out(self) -> Ending: ...

    @abstractmethod
    def _look_now(self) -> None:
        """Ask the board whether the agent is needed."""

    @abstractmethod
    def _settled(self) -> Ending | None:
        """The ending, if the last look has decided it."""

    @abstractmethod
    def _shortfall(self) -> str:
        """What the agent did in place of its work, where its exit status would say less."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def stop(self, why: str) -> None:
        """From any thread. It costs the card no attempt."""
        self._stopped_for = self._stopped_for or why
        self._stopping.set()
        self._setting_up.cancel()

    def spent(self) -> Spent:
        spent: Spent = {"seconds": round(self.seconds)}
        if tokens := self.reading.token_totals():
            spent["inputTokens"], spent["outputTokens"] = (min(max(count, 0), 10**13) for count in tokens)
        if self.reading.cost is not None:
            spent["microdollars"] = round(min(max(self.reading.cost, 0), 10**6) * MICRODOLLARS)
        return spent

    def _use(self, agent: ChosenAgent) -> None:
        self.agent, self.reading = agent, AgentOutput(agent.client.readers)

    def _unstarted(self, refusal: Refusal) -> Ending:
        if self._stopping.is_set():
            return Ending("stopped", f"was not started: {self._stopped_for or refusal.message}")
        self._note(refusal.details.get("log", ""))
        return endings.of_a_refusal(refusal)

    def _see_through(self, briefed: Briefed) -> Ending:
        home, root = self._seat.machine.settings.home, briefed.lease["root"]
        with ExitStack() as stack:
            self._seat.machine.presence.session(writing=True)  # a lease lasts only while its session runs
            begin_lease(home, briefed.lease)
            stack.callback(end_lease, home, self._session)
            self._errands = stack.enter_context(
                closing(ErrandRunner(home, self._session, root, self._environment()))
            )
            return self._keep_going(
                briefed, stack.enter_context(tempfile.TemporaryDirectory(prefix="agent-"))
            )

    def _keep_going(self, briefed: Briefed, scratch: str) -> Ending:
        """Through its provider's trouble, and through calls that outlast its turn."""
        seconds_left, news = self._terms.limits.card_seconds, ""
        outages = resumptions = 0
        while not (cut_short := self._sit_out_pause()):
            may_resume = self.agent.client.is_known and outages < _MOST_TRIES_OF_A_SESSION
            launch = self._launch(briefed, scratch, news, may_resume=may_resume)
            self.reading.restart(resumed=bool(launch.session))
            exit = self._follow(launch, briefed.tools, seconds_left)
            ending = self._ending(exit, launch.root)
            late = late_answers(self._errands.errands.take_untold())
            self._note(late)
            if ending.fault == "provider":
                if self.reading.trouble == "outage":
                    outages += 1  # and the time that it waited for an answer is not the card's
                else:
                    outages, seconds_left = 0, seconds_left - exit.seconds
                news = late or news
                if not self._waits_for_provider(ending):
                    return ending
                continue
            if ending.fault == "card" and launch.session and not self.reading.has_spoken:
                self.reading.session = ""  # the client has lost it, so a fresh one goes on
                continue
            self._roster.note_answer(self.agent)
            if ending.fault != "card" or exit.overran or not late or resumptions >= _MOST_LATE_ANSWERS:
                return ending
            seconds_left, news, resumptions = seconds_left - exit.seconds, late, resumptions + 1
        return cut_short

    def _launch(self, briefed: Briefed, scratch: str, news: str, *, may_resume: bool) -> Launch:
        session = self.reading.session if self.reading.last_call and may_resume else ""
        return Launch(
            prompt=(news or GO_ON) if session else f"{news}{briefed.prompt}",
            server=self._terms.server(briefed.tools),
            powers=briefed.powers,
            root=briefed.lease["root"],
            scratch=scratch,
            own_words=self.agent.own_words,
            budget=self.budget and max(self.budget - (self.reading.cost or 0), 0.01),
            session=session,
        )

    def _waits_for_provider(self, ending: Ending) -> bool:
        """False where another client takes over, or none can."""
        assert self.reading.trouble
        is_news = self._roster.note_trouble(
            self.agent, self.reading.trouble, self.reading.resets_at, ending.why
        )
        until = self._roster.paused_until([self.agent])
        if until is None or self._roster.ready(self.candidates(self._terms)):
            return False
        if is_news:
            self._say(f"{ending.why.rstrip('.')}; paused for {duration(until - time.time())}")
        return True

    def _sit_out_pause(self) -> Ending | None:
        while not self._roster.ready([self.agent]) and not self._stopping.is_set() and self._look():
            until = self._roster.paused_until([self.agent])
            if until is None or self._roster.ready(self.candidates(self._terms)):
                return endings.through("provider", "made way for another client")
            self.state, began = "paused", time.monotonic()
            self._stopping.wait(min(until - time.time(), 5))
            self._began += time.monotonic() - began
        if self._stopping.is_set() or not self._is_needed:
            return Ending("stopped", f"was stopped: {self._stopped_for or 'someone else stepped in'}")
        return None

    def _follow(self, launch: Launch, tools: Sequence[str], seconds: float) -> Exit:
        began, invocation = time.monotonic(), self.agent.client.start(launch)
        variables = self._agents_environment(invocation, launch.root, tools)
        # A borrowed environment would lead the agent's own test runs to the main checkout's code.
        with written(invocation.files), Checkouts(launch.root).favouring_own_code(variables) as environment:
            process = self._start(invocation, launch.root, environment)
            try:
                overran = self._watch(process, began + seconds)
            finally:
                status, lines = process.end()
            self._note(*map(self.reading.take, last_lines(lines, launch.scratch)))
            if overran:
                self.reading.conclude_overrun(is_known=self.agent.client.is_known)
            else:
                self.reading.conclude(status, self.agent.client.exit_statuses)
                overran = self._finish_errands(began + seconds)
        return Exit(status, time.monotonic() - began, overran)

    def _agents_environment(self, invocation: Invocation, root: str, tools: Sequence[str]) -> dict[str, str]:
        environment = {
            **self._environment(),
            PORT_VARIABLE: str(first_port(self._seat.machine.settings.home, root)),
            variable_for("toolsets"): ",".join(tools),
            **invocation.environment,
        }
        virtual = virtual_environment(root) if self.agent.client.is_known else None
        if virtual:  # so that a plain `pytest` or `python` is the project's
            environment["PATH"] = os.pathsep.join([os.path.join(root, virtual, "bin"), *os.get_exec_path()])
        return environment

    def _start(self, invocation: Invocation, root: str, environment: dict[str, str]) -> AgentProcess:
        try:
            return AgentProcess(invocation.words, root, environment, invocation.standard_input, self._session)
        except OSError as error:
            if error.errno == errno.E2BIG:  # the card's text, as an argument
                raise
            raise Refusal("AGENT_NOT_STARTED", f"{invocation.words[0]}: {error.strerror}.") from None

    def _environment(self) -> dict[str, str]:
        options = {**self._terms.connection_options(), "home": self._seat.machine.settings.home}
        inherited = git_environment()
        inherited.pop(variable_for("workspace"), None)
        return {
            **inherited,
            **{variable_for(name): value for name, value in options.items()},
            CARD_VARIABLE: self.key,
        }

    def _watch(self, process: AgentProcess, deadline: float) -> str:
        """Until the agent ends or has to. Returns the limit that it overran, if any."""
        limits = self._terms.limits
        heard_at = needed_at = time.monotonic()
        while not process.has_ended and not self._stopping.is_set():
            lines, now = process.read(0.05), time.monotonic()
            self._note(*map(self.reading.take, lines or ()))
            if self._errands.advance() or lines is not None:
                heard_at = now
            if self._look():
                needed_at = now
            self.state = self._AT_WORK if self._is_needed else "finishing"
            if self._is_lost or now - needed_at > _LINGER_SECONDS or self.reading.trouble == "sign-in":
                break
            if now > deadline:
                return f"was still at it after {duration(limits.card_seconds)}"
            if now - heard_at > limits.silent_seconds:
                if not any(map(is_running_a_line, tickets_for(self._seat, self.key))):
                    return f"was silent for {duration(limits.silent_seconds)}"
                heard_at = now
        return ""

    def _finish_errands(self, deadline: float) -> str:
        while not self._stopping.is_set() and not self._is_lost and self._errands.advance(0.05):
            self.state = "checking"
            self._look()
            if time.monotonic() > deadline:
                return f"still waited for its checks after {duration(self._terms.limits.card_seconds)}"
        return ""

    def _look(self) -> bool:
        """Whether the agent is needed. A board that cannot be reached for a while stops none."""
        now = time.monotonic()
        if now >= self._next_look:
            self._next_look = now + 4 * seconds_between_looks(self._seat)
            with suppress(Refusal):
                self._look_now()
                if now >= self._next_record and self.seconds >= _RECORDED_EVERY:
                    self._next_record = now + _RECORDED_EVERY
                    self._record(self._RUNNING, "")
                    self._record_progress()
        return self._is_needed

    def _ending(self, exit: Exit, root: str) -> Ending:
        """The board says whether the work is done. The client says only why it is not."""
        self._look_now()
        if settled := self._settled():
            return settled
        if self._stopping.is_set():
            return Ending("stopped", f"was stopped: {self._stopped_for}")
        waiting = patience.of_the_run()
        if exit.overran and waiting and waiting.outage_met_at > time.monotonic() - exit.seconds:
            return Ending("stopped", "was stopped: its time ran out while the board did not answer")
        return endings.of_an_unfinished_turn(self.reading, exit, root, self._shortfall())

    def _record(self, outcome: Outcome, why: str) -> None:
        self._seat.tracker.run(
            record_attempt,
            card=self.key,
            number=self.number,
            spent=self.spent(),
            outcome=outcome,
            why=self._told(why),
        )

    def _record_progress(self) -> None:
        reading, call = self.reading, self.reading.last_call
        if self._seat.tracker.is_shared:  # a call's arguments may be code
            call = call.partition(" ")[0]
        self._seat.tracker.run(
            record_progress,
            card=self.key,
            silence=round((time.monotonic() - reading.heard_at) * 1000),
            doing=self._told(f"{self.state}: {call}" if call else self.state),
            words=self._told(reading.latest_words),
        )

    def _told(self, text: str) -> str:
        """As the board may have it: a team's gets no path of this machine."""
        text = shorten(scrub(text), 1500)
        return local_name_remover(self._seat.checkout.root)(text) if self._seat.tracker.is_shared else text

    def _note(self, *entries: str) -> None:
        with suppress(OSError):  # a full disk must not end the watch over an agent
            self._transcripts.append(self.key, self.number, entries)

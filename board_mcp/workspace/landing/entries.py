"""The queue as it is kept: one file for each clone, in the state folder.

It is not on the board, since an entry is the user's leave to run commands and move a branch on this machine.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, TypedDict, TypeVar, cast

from board_mcp.board.code.landing_steps import LandingNews, Recorded, record_landings, still_done
from board_mcp.board.code.landings import LandingState
from board_mcp.board.code.records import Commit
from board_mcp.board.gate.records import CheckResult
from board_mcp.board.tracker import Tracker
from board_mcp.board.transaction import Target
from board_mcp.board.transfer.plans.places import PlanTasks
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.routes import Route
from board_mcp.workspace.gate.privacy import local_name_remover
from board_mcp.workspace.landing.watch import checkout_folder, is_lander_at_work, state_folder
from board_mcp.workspace.workspace import Workspace

# An agent's request, or a standing grant; a person at a terminal; the consent to a `run`.
Consent = Literal["request", "person", "run"]
Told = TypeVar("Told")
_OUTCOMES_KEPT = 20  # of entries that have left; those who wait read theirs at once
_TIME_TO_START = 2 * clock.SECOND  # from joining the queue to holding its lock


class Entry(TypedDict):
    id: str  # stands for one completion of one card
    key: str
    fingerprint: str
    server: str
    board: Target
    route: Route
    base: str  # the card's change is `tip` against `base`; both are in the repository
    tip: str
    builtOn: list[str]  # the entries that have to land before it
    message: str
    isCallersMessage: bool  # given for this landing, so that its card's agent could not mend it
    plan: PlanTasks | None  # whose boxes its commit ticks
    ownTests: list[str]  # that it adds or edits
    hasSettledConflict: bool
    branch: str  # empty where it was worked on the target itself
    worktree: str
    ownBranch: str  # the one that was made for the card, if any
    repository: str
    completed: dict[str, str]  # the entries of its files that are still uncommitted in the target's checkout
    cardChecks: list[str]
    approved: list[str]  # the set-up and the checks, as lines
    consent: Consent
    redAt: str  # the target's tip, while that is red by itself and this card does not mend it


class Move(TypedDict):
    """Written down before a target is moved, so that whoever comes after a crash can finish the job."""

    commits: dict[str, str]  # by entry, in order; the last is the new tip
    checks: list[CheckResult]


class LandingOutcome(Recorded, total=False):
    refusal: Json  # why it left the queue without landing
    removed: str | None  # its worktree
    kept: KeptFiles | None  # the ignored files that were in it
    warnings: list[str]
    behind: str  # it has left the queue until this card has settled a conflict in the same files


def entry_id(key: str, fingerprint: str) -> str:
    return f"{key} {fingerprint[:16]}"


def key_of_entry(entry: str) -> str:
    return entry.partition(" ")[0]


def news_of(entry: Entry, state: LandingState) -> LandingNews:
    return {
        "key": entry["key"],
        "fingerprint": entry["fingerprint"],
        "state": state,
        "target": entry["route"]["target"],
        "head": entry["tip"],
    }


class QueueFile:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._machine = workspace, workspace.machine
        self._file = self._machine.file(os.path.join(state_folder(workspace), "entries.json"))

    def entries(self) -> list[Entry]:
        """Oldest first, but for those that have settled a conflict: each later card could cause them another."""
        entries: list[Entry] = list(self._file.read().get("entries", {}).values())
        return sorted(entries, key=lambda entry: not entry["hasSettledConflict"])

    def move(self) -> Move | None:
        move: Move | None = self._file.read().get("move")
        return move

    def outcomes(self) -> dict[str, LandingOutcome]:
        outcomes: dict[str, LandingOutcome] = self._file.read().get("outcomes", {})
        return outcomes

    def also_needed(self, target: str) -> list[str]:
        """The lines that the last combined code called for, and that no one had approved."""
        return list(self._file.read().get("alsoNeeded", {}).get(target, ()))

    def unsettled(self) -> list[Entry]:
        """Those that no lander has said anything of yet."""
        outcomes = self.outcomes()
        return [entry for entry in self.entries() if entry["id"] not in outcomes]

    def is_abandoned(self) -> bool:
        has_had_time = clock.now() - self._file.read().get("joinedAt", 0) > _TIME_TO_START
        return bool(self.move() or has_had_time) and not is_lander_at_work(self._workspace)

    def still_queued(self, entries: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry["id"] in self._file.read().get("entries", {})]

    def known_green(self) -> str:
        return str(self._file.read().get("green", ""))

    @contextmanager
    def _editing(self) -> Iterator[Json]:
        with self._file.edit() as content:
            for part in ("entries", "outcomes", "alsoNeeded"):
                content.setdefault(part, {})
            yield content

    def add(self, entries: Sequence[Entry]) -> None:
        """One that is there already keeps its place, and is tried again."""
        with self._editing() as content:
            content["joinedAt"] = clock.now()
            for entry in entries:
                content["entries"][entry["id"]] = {**entry, "redAt": ""}
                content["outcomes"].pop(entry["id"], None)

    def settle(
        self, outcomes: Mapping[str, LandingOutcome], *, leave: bool, red_at: str = "", **notes: object
    ) -> None:
        """Tell those who wait. Entries that do not `leave` are tried again later."""
        with self._editing() as content:
            content.update(notes)
            for old in [entry for entry in content["outcomes"] if entry not in content["entries"]][
                :-_OUTCOMES_KEPT
            ]:
                del content["outcomes"][old]
            content["outcomes"].update(outcomes)
            for entry in outcomes.keys() & content["entries"].keys():
                if leave:
                    del content["entries"][entry]
                else:
                    content["entries"][entry]["redAt"] = red_at

    def note(self, **values: object) -> None:
        with self._editing() as content:
            content.update(values)

    def note_green(self, tip: str, checks: Sequence[CheckResult]) -> None:
        """Not where it passed only for its accepted failures, since an acceptance ends."""
        self.note(green="" if any(check.get("known") for check in checks) else tip)

    def note_needed(self, target: str, lines: Sequence[str]) -> None:
        with self._editing() as content:
            content["alsoNeeded"][target] = list(lines)

    def _by_board(self, entries: Sequence[Entry]) -> Iterator[tuple[Tracker, list[Entry]]]:
        """The worktrees of one clone may be linked to different boards."""
        groups: dict[str, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(repr((entry["server"], entry["board"])), []).append(entry)
        for group in groups.values():
            yield self.tracker_of(group[0]), group

    def tracker_of(self, entry: Entry) -> Tracker:
        return self._machine.connect(entry["server"], entry["board"])

    def report(self, entries: Sequence[Entry], news: Mapping[str, LandingNews]) -> dict[str, LandingOutcome]:
        """Give each entry's news to its board. Both are by entry."""
        outcomes: dict[str, LandingOutcome] = {}
        for tracker, group in self._by_board(entries):
            told = self.for_board(tracker, [news[entry["id"]] for entry in group])
            recorded = tracker.run(record_landings, news=told)
            for entry in group:
                outcomes[entry["id"]] = cast(LandingOutcome, recorded.get(entry["key"], {}))
        return outcomes

    def report_move(self, entries: Sequence[Entry], move: Move) -> dict[str, LandingOutcome]:
        news: dict[str, LandingNews] = {}
        for entry in entries:
            subject = shorten(entry["message"].partition("\n")[0], 200)
            news[entry["id"]] = news_of(entry, "landed")
            commit: Commit = {
                "sha": move["commits"][entry["id"]],
                "repository": entry["repository"],
                "subject": subject,
            }
            news[entry["id"]].update({"commit": commit, "checks": move["checks"]})
        return self.report(entries, news)

    def report_problem(
        self, entries: Sequence[Entry], state: LandingState, refusal: Refusal
    ) -> dict[str, LandingOutcome]:
        news = {entry["id"]: news_of(entry, state) for entry in entries}
        for item in news.values():
            item.update({"cause": refusal.code, "problem": shorten(refusal.message, 2000)})
        return self.report(entries, news)

    def for_board(self, tracker: Tracker, told: Told) -> Told:
        """With no secrets and, where others read the board, none of this machine's names."""
        told = scrub_all(told)
        if not tracker.is_shared:
            return told
        folder = checkout_folder(self._workspace)
        clean = local_name_remover(folder if os.path.isdir(folder) else self._workspace.checkout.root)
        return cast(Told, _with_texts(told, clean))

    def overtaken(self, entries: Sequence[Entry]) -> dict[str, LandingOutcome]:
        """Those whose card has been reopened, or has landed in another way."""
        reopened = Refusal("NOT_DONE", "The card was reopened or deleted before it landed.")
        outcomes: dict[str, LandingOutcome] = {}
        for tracker, group in self._by_board(entries):
            newest = {entry["key"]: entry["fingerprint"] for entry in group}
            done = tracker.run(still_done, fingerprints=newest)
            for entry in group:
                landing = done.get(entry["key"]) if entry["fingerprint"] == newest[entry["key"]] else None
                if landing is None:
                    outcomes[entry["id"]] = {"refusal": reopened.answer()}
                elif landing.get("state") == "landed":
                    outcomes[entry["id"]] = {"landing": landing}
        return outcomes


def _with_texts(value: object, change: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {name: _with_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class KeptFiles(TypedDict):
    folder: str
    files: list[str]  # the first few
    days: int

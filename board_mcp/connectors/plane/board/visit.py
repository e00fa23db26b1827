"""One board operation on a Plane project: what it reads of Plane, and its rehearsals on the mirror."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from board_mcp.board.claims.changes import end_claim
from board_mcp.board.claims.claim import claims_of
from board_mcp.board.mirror import blocked_before, cards_with_questions
from board_mcp.board.tracker import perform_on
from board_mcp.connectors.plane import items, syncing
from board_mcp.connectors.plane.board import claims
from board_mcp.connectors.plane.board.claims import PlaneClaim
from board_mcp.connectors.plane.board.comments import take_in_comments
from board_mcp.connectors.plane.board.copying import CHANGED_IN_PLANE, card_id
from board_mcp.connectors.plane.board.effects import Before, PlaneEffect
from board_mcp.connectors.plane.board.mirror import Mirror, Rehearsed
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import PlaneProject, Projects
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock

MOST_EXAMINED = 25  # tasks whose blockers one call reads; a key has 60 requests a minute
MOST_RECHECKED = 5
FRESH_SECONDS = 10  # for which the steps of one call share what they have read
Result = TypeVar("Result")
_read_in: WeakKeyDictionary[Call, dict[tuple[object, ...], tuple[float, Any]]] = WeakKeyDictionary()


class VisitOutcome(NamedTuple):
    answer: Any
    effects: list[PlaneEffect]


class Visit:
    def __init__(
        self,
        machine_id: str,
        projects: Projects,
        project: PlaneProject,
        mirror: Mirror,
        operation: Operation,
        arguments: Mapping[str, Any],
    ) -> None:
        self.machine_id, self.projects, self.project, self.mirror = machine_id, projects, project, mirror
        self.operation, self.arguments = operation, dict(arguments)
        self.me: str = project.plane.me()["id"]
        self.number = 0  # of the card that the operation names
        self.holds: dict[int, PlaneClaim] = {}  # of the tasks that were read afresh, by number
        self.relations: dict[int, dict[str, list[Json]] | None] = {}  # of the tasks examined
        self.trusts_blockers_for = 0  # milliseconds, in an operation that only looks ahead
        self.shares_reading = project.plane.patience is not None  # a run's calls do, to save requests
        self.warnings: list[str] = []
        self.taken_from: Json | None = None  # a holder that only Plane knew of
        self._read = _read_in.setdefault(current_call(), {})
        if arguments.get("card"):
            home, self.number = items.parse_key(projects, arguments["card"], "card", project.id)
            if home.id != project.id:
                message = f"This workspace is linked to {project.identifier}, not to {home.identifier}."
                elsewhere = next_call("plane_get_issue", card=arguments["card"])
                raise Refusal("CARD_NOT_FOUND", message, field="card", next=elsewhere)
            self.arguments["card"] = str(self.number)

    def rehearse(self, *, keep_if_local: bool = False) -> VisitOutcome:
        with self.mirror.board() as board:
            before = Before(board)
            outcome = VisitOutcome(perform_on(board, self.operation, self.arguments), before.effects())
            if outcome.effects or not keep_if_local:
                raise Rehearsed
        return outcome

    def once(self, read: Callable[[], Result], *what: object) -> Result:
        at, result = self._read.get((self.project.id, *what), (None, None))
        if at is None or time.monotonic() - at > FRESH_SECONDS:
            result = read()
            self._read[(self.project.id, *what)] = time.monotonic(), result
        return cast(Result, result)

    def forget(self, *what: object) -> None:
        self._read.pop((self.project.id, *what), None)

    def catch_up(self, *, thorough: bool = False) -> list[str]:
        """Returns the other projects that could not be read to the end."""
        listing = syncing.Listing(self.project)
        is_fresh = not listing.is_older_than(FRESH_SECONDS * clock.SECOND)
        if not listing.is_whole:
            self.forget("changes", thorough)
        elif self.shares_reading and is_fresh and not thorough:
            self.mirror.sync()
            return []
        behind = self.once(
            lambda: syncing.catch_up(self.projects, self.project, thorough=thorough), "changes", thorough
        )
        if thorough:
            self.once(lambda: behind, "changes", False)
        self.mirror.sync()
        syncing.Listing(self.project).refuse_if_partial()
        self.mirror.drop_unlisted()
        return behind

    def task(self, number: int) -> Task:
        """As it was last read."""
        item = self.project.plane.cache.with_number(self.project.id, number)
        if item:
            return Task(self.project, item)
        try:
            return items.read_task(self.project, number)
        finally:
            self.mirror.sync()

    def look(self, number: int, *, again: bool = False) -> PlaneClaim:
        """Read a task afresh, with its comments. A claim that is over in Plane ends here."""
        if again:
            self.forget("task", number)

        def read() -> PlaneClaim:
            self.project.plane.cache.set_note(f"looked:{self.project.id}:{number}", clock.now())
            try:
                return claims.hold_on(*items.read_with_comments(self.project, number))
            finally:
                self.mirror.sync()

        hold = self.once(read, "task", number)
        hold = self.holds[number] = hold._replace(task=self.task(number))  # with this call's own writes
        self.mirror.copy_text(hold.task)
        why_over = self._why_over(hold)
        if why_over and not self.mirror.is_pending(number):
            self.end_claim(number, why_over)
        take_in_comments(self.mirror, hold)
        return hold

    def end_claim(self, number: int, why: str) -> None:
        with self.mirror.board() as board:
            if claims_of(board, [card_id(number)]):
                board.record(card_id(number), CHANGED_IN_PLANE, why)
                end_claim(board, card_id(number))

    def _why_over(self, hold: PlaneClaim) -> str:
        """If this machine's claim has ended, although the task may be in progress."""
        own, standing, key = hold.last_claim_of(self.machine_id), hold.standing, hold.task.key
        if standing and standing.machine != self.machine_id:
            return f"{self.project.name('member', standing.user)} took {key} over on another machine"
        if own and hold.claim is None and not hold.is_ended_by(self.machine_id):
            return f"The work on {key} was stopped in Plane"
        return ""

    def hear_answers(self) -> None:
        with self.mirror.board() as board:
            asking = [each - board.first_id for each in cards_with_questions(board, MOST_RECHECKED)]
        for number in asking:
            try:
                self.look(number)
            except Refusal as refusal:
                if refusal.code != "CARD_NOT_FOUND":
                    raise

    def examine(self, number: int, *, with_ancestors: bool = True) -> None:
        """Read a task's blockers."""
        task: Task | None = self.task(number)
        while task and task.project.id == self.project.id and task.number not in self.relations:
            cache, name = self.project.plane.cache, f"examined:{task.item['id']}"
            if (
                self.trusts_blockers_for
                and 0 <= clock.now() - (cache.note(name) or 0) < self.trusts_blockers_for
            ):
                self.relations[task.number] = {}
            else:
                relations, own, foreign = self.once(partial(self._blockers, task), "blockers", task.number)
                self.relations[task.number] = relations
                self.mirror.sync()
                self.mirror.set_blockers(task, own, foreign)
                cache.set_note(name, clock.now())
            task = items.cached_task(self.projects, task.item["parent"]) if with_ancestors else None

    def _blockers(self, task: Task) -> tuple[dict[str, list[Json]] | None, list[Task], list[Task | None]]:
        relations = task.relations()
        own: list[Task] = []
        foreign: list[Task | None] = []
        for relation in (relations or {}).get("blocked_by", ()):
            if relation["project_id"] == self.project.id:
                other = items.cached_task(self.projects, relation["issue_id"])
                # A large project's tasks may have changed since they were read.
                if other is None or (syncing.Listing(self.project).is_large and not other.is_closed):
                    other = items.related_task(self.projects, relation)
                own += [other] if other else []
            else:
                home = self.projects.by_id("project", relation["project_id"]) or {"is_member": False}
                other = items.related_task(self.projects, relation)
                # One that is archived or deleted blocks nothing.
                foreign += [other] if other or not home.get("is_member", True) else []
        return relations, own, foreign

    def dependents(self, number: int) -> list[Task]:
        blocked = (self.relations[number] or {}).get("blocking", ())
        found = (items.cached_task(self.projects, relation["issue_id"]) for relation in blocked)
        return [task for task in found if task]

    def settle(self, keys_of: Callable[[Json], list[str]]) -> Json | None:
        """Rehearse until the tasks that the answer offers have had their blockers read. None past the limit."""
        has_rechecked = False
        while len(self.relations) < MOST_EXAMINED:
            answer: Json = self.rehearse().answer
            offered = list(map(number_of, keys_of(answer)))
            unread = [number for number in offered if number not in self.relations]
            if not unread and not has_rechecked:
                unread, has_rechecked = self._waiting_before(offered[-1:]), True
            if not unread:
                return answer
            for number in unread:
                self.examine(number)
        return None

    def _waiting_before(self, offered: list[int]) -> list[int]:
        """Some that an earlier call found blocked: a relation may be gone, or another project's task done."""
        with self.mirror.board() as board:
            keys = blocked_before(board, card_id(offered[0]) if offered else None)
        return [number for number in map(number_of, keys) if number not in self.relations][:MOST_RECHECKED]


def number_of(key: str) -> int:
    return int(key.rpartition("-")[2])

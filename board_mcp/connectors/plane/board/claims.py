"""Who holds a task, as Plane shows it to every machine.

Plane has no conditional write, and two writes of assignees can wipe each other out. But it keeps comments in
order. So a claim is settled before the task is touched: each claimant posts a comment whose external id names its
round and machine, and reads the comments back. The earliest claim of the latest round wins. Only the winner then
starts the task; a loser waits to see that, and removes its own comment and nothing else.

A claim *stands* while the task has stayed in a started state and is not assigned to others alone. One that does
not stand is over, unless it is so young that its winner may still be about to start the task.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from board_mcp.connectors.plane import writes
from board_mcp.connectors.plane.cache import moment
from board_mcp.connectors.plane.items import Task, shown_time
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.files import random_id

YOUNG_SECONDS = 20  # a winner acts within half of this, or claims anew
_MARK = re.compile(r"(claim|end):([0-9]{1,9}):(\w*):(\w+)")
_WAS_ASSIGNED = "was_assigned_"  # begins the last part of a mark
_OWN_WRITES_SECONDS = 60  # in which Plane's background jobs still touch a task after a claim
_MOST_POSTS = 4
_REQUESTS = 3  # the comment, reading it back, and starting the task


class ClaimMark(NamedTuple):
    kind: str
    round: int
    machine: str
    assigned_its_user: bool
    comment: Json

    @property
    def user(self) -> str:
        return str(self.comment["actor"])

    @property
    def at(self) -> int:
        return moment(self.comment["created_at"])


def mark_of(comment: Json) -> ClaimMark | None:
    is_ours = comment.get("external_source") == writes.SOURCE
    found = _MARK.fullmatch(comment.get("external_id") or "") if is_ours else None
    if found is None:
        return None
    return ClaimMark(found[1], int(found[2]), found[3], not found[4].startswith(_WAS_ASSIGNED), comment)


def _marks(task: Task, comments: Sequence[Json]) -> list[ClaimMark]:
    """Another user's claim is a rival's, even if it was made from this machine."""
    me = task.project.plane.me()["id"]
    marks = (mark for mark in map(mark_of, comments) if mark)
    return [
        mark if mark.user == me else mark._replace(machine=f"{mark.machine}/{mark.user}") for mark in marks
    ]


def is_claim(comment: Json) -> bool:
    mark = mark_of(comment)
    return mark is not None and mark.kind == "claim"


class PlaneClaim(NamedTuple):
    """A task as it was just read, and what its comments say."""

    task: Task
    comments: Sequence[Json]
    round: int
    claim: ClaimMark | None  # the round's winner, unless the round has ended

    @property
    def standing(self) -> ClaimMark | None:
        assignees = self.task.item["assignees"]
        if self.claim and self.task.group == "started" and (self.claim.user in assignees or not assignees):
            return self.claim
        return None

    def last_claim_of(self, machine: str) -> ClaimMark | None:
        marks = reversed(_marks(self.task, self.comments))
        return next((mark for mark in marks if (mark.kind, mark.machine) == ("claim", machine)), None)

    def is_ended_by(self, machine: str) -> bool:
        marks = _marks(self.task, self.comments)
        return any(mark[:3] == ("end", self.round, machine) for mark in marks)

    def rival(self, machine: str) -> Refusal | None:
        """If the task is in progress under another machine's claim, or for other people alone."""
        task, claim = self.task, self.standing
        if claim and claim.machine != machine:
            since = shown_time(claim.comment["created_at"])
            holder = {"user": task.project.name("member", claim.user), "since": since}
            return _taken(task, holder, "on another machine")
        assignees = task.item["assignees"]
        if task.group == "started" and assignees and task.project.plane.me()["id"] not in assignees:
            return _taken(task, {"user": ", ".join(task.names("member", "assignees"))}, "in Plane")
        return None


def hold_on(task: Task, comments: Sequence[Json]) -> PlaneClaim:
    marks = _marks(task, comments)
    latest = max((mark.round for mark in marks), default=0)
    in_round = [mark for mark in marks if mark.round == latest]
    is_over = not in_round or any(mark.kind == "end" for mark in in_round) or _was_stopped(task, in_round[0])
    return PlaneClaim(task, comments, latest, None if is_over else in_round[0])


def _was_stopped(task: Task, claim: ClaimMark) -> bool:
    """Whether the task has left the started states since the claim, by its history. That costs a request."""
    seconds_later = (moment(task.item["updated_at"]) - claim.at) / 1e6
    is_by_another = task.item.get("updated_by") not in (None, claim.user)
    if seconds_later <= (0 if is_by_another else _OWN_WRITES_SECONDS):
        return False
    for change in task.project.plane.rows(f"{task.path}activities/"):
        # A job writes the history a little later, but `epoch` is the second of the change itself.
        is_later = moment(change["created_at"]) > claim.at and (change.get("epoch") or 0) >= claim.at // 10**6
        if change.get("field") == "state" and is_later:
            old, new = (
                task.project.group({"state": change.get(f"{side}_identifier")}) for side in ("old", "new")
            )
            is_known = task.project.by_id("state", change.get("new_identifier") or "")
            if is_known and old == "started" != new:
                return True
    return False


def _taken(task: Task, holder: Json, how: str) -> Refusal:
    message = (
        f"{task.key} is held by {holder['user']} {how}. If that work has stopped, take it with claim_card,"
        " takeOver and a reason."
    )
    return Refusal("CARD_TAKEN", message, holder=holder, next=next_call("get_next_task"))


class Bid:
    """This machine's attempt to claim a task."""

    def __init__(self, task: Task, machine: str, text: str, look: Callable[[], PlaneClaim]) -> None:
        """`look` reads the task and its comments afresh."""
        self._task, self._machine, self._text, self._look = task, machine, text, look
        self._comment_id = ""
        self._posts = 0
        self._posted_at = 0.0
        self._first_seen: dict[str, float] = {}  # by a rival's comment

    @property
    def is_late(self) -> bool:
        return bool(self._comment_id) and time.monotonic() - self._posted_at > YOUNG_SECONDS / 2

    def win(self, seen: PlaneClaim | None, *, take_over: bool) -> PlaneClaim:
        """Without `seen`, the task is taken to have had no claim, which saves a request where that is so."""
        if seen is None:
            self._post(1, None)
        # Taking over displaces what was there at first, not a claim that wins meanwhile.
        last_round_displaced = seen.round if seen and take_over else -1
        hold, pause = seen or self._look(), 0.05
        while True:
            claim = hold.claim
            is_ours = claim is not None and claim.comment["id"] == self._comment_id
            may_displace = hold.round <= last_round_displaced or (is_ours and take_over)
            rival = None if may_displace else hold.rival(self._machine)
            if claim and claim.machine != self._machine and self._may_yet_start(hold, claim):
                current_call().report_step(f"Another machine is claiming {hold.task.key}")
                time.sleep(pause)
                pause = min(pause * 3, YOUNG_SECONDS / 5)
            elif rival:
                raise rival
            elif (is_ours and not self.is_late) or (not self._comment_id and self._stands_here(hold)):
                return hold
            else:
                self._task = hold.task
                self._post(hold.round + 1, hold.standing)
            hold = self._look()

    def _stands_here(self, hold: PlaneClaim) -> bool:
        return hold.standing is not None and hold.standing.machine == self._machine

    def _may_yet_start(self, hold: PlaneClaim, claim: ClaimMark) -> bool:
        first_seen = self._first_seen.setdefault(claim.comment["id"], time.monotonic())
        age = max(hold.task.project.plane.now() - claim.at / 1e6, time.monotonic() - first_seen)
        return not hold.standing and age < YOUNG_SECONDS

    def _post(self, round_number: int, former: ClaimMark | None) -> None:
        plane = self._task.project.plane
        if self._posts == _MOST_POSTS:
            message = (
                f"Plane was too slow to settle the claim on {self._task.key}, or does not show it. Try again."
            )
            raise Refusal("TIMED_OUT", message)
        plane.require_room_for(_REQUESTS)
        me = plane.me()["id"]
        was_assigned = me in self._task.item["assignees"] and not (
            former and former.user == me and former.assigned_its_user
        )
        mark = f"claim:{round_number}:{self._machine}:{_WAS_ASSIGNED if was_assigned else ''}{random_id()}"
        self._posts, self._posted_at = self._posts + 1, time.monotonic()
        earlier, self._comment_id = self._comment_id, writes.comment(self._task, self._text, mark).id
        self._remove(earlier)  # only now, or a rival could win its round while we win the next

    def withdraw(self) -> None:
        self._remove(self._comment_id)
        self._comment_id = ""

    def _remove(self, comment_id: str) -> None:
        """If this fails, the comment stays, and counts for nothing once it is no longer young."""
        if comment_id:
            with suppress(Refusal):
                self._task.project.plane.request("DELETE", f"{self._task.path}comments/{comment_id}/")

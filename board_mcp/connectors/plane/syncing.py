"""Keeping the cache up with Plane by reading only what has changed.

Plane's list has no filter, but it can put the latest changes first. So a project is read whole once, in pages
that go on from call to call, and after that only down to the newest change that was seen before. A deleted or
archived task leaves no trace but a lower total; then the pages are read again until the totals agree.

Plane loads every task of a project to answer any list request, however short. So a large project's changes are
read less often, and in between one search, which costs the same at any size, tells which projects have new tasks.
"""

from __future__ import annotations

import time
from typing import TypedDict

from board_mcp.connectors.plane.cache import FIELDS, moment
from board_mcp.connectors.plane.client import ResultPage
from board_mcp.connectors.plane.items import Task, read_task
from board_mcp.connectors.plane.projects import PlaneProject, Projects
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import NoAnswer

LARGE = 1000  # tasks
LARGE_AGE = 5 * clock.MINUTE
OTHERS_AGE, OTHERS_AGE_AT_THE_GATE = clock.HOUR, 5 * clock.MINUTE
READING_SECONDS = 15  # after which one call starts no further page
READING_SECONDS_FOR_ONE_TASK = 3
MOST_OTHERS = 10  # projects that one call reads besides its own
_CHANGES_PAGES = (25, 250, 1000)
_REPAIR_PAGES = 3
_SPARE_REQUESTS = 12  # which reading leaves for the work itself
_NUMBERS_PROBED = 3  # a draft or a task in triage takes a number too
_ABOVE_ALL = 2**31


class Sweep(TypedDict):
    """A pass through the pages, from the highest number down."""

    cursor: str
    size: int
    below: int  # the lowest number so far


class SyncReading(TypedDict):
    at: int
    newest: int  # the latest change seen, by Plane's clock
    total: int
    is_whole: bool
    sweep: Sweep | None


class Listing:
    """One project's tasks in the cache."""

    def __init__(self, project: PlaneProject) -> None:
        self.project, self._cache = project, project.plane.cache
        unread: SyncReading = {"at": 0, "newest": 0, "total": 0, "is_whole": False, "sweep": None}
        self._reading: SyncReading = self._cache.note(f"reading:{project.id}") or unread

    @property
    def is_whole(self) -> bool:
        return self._reading["is_whole"]

    @property
    def is_large(self) -> bool:
        return self._reading["total"] > LARGE

    @property
    def read_at(self) -> int:
        return self._reading["at"]

    def is_older_than(self, age: int) -> bool:
        return not self.is_whole or not 0 <= clock.now() - self._reading["at"] <= age

    def catch_up(self, deadline: float) -> None:
        if self.is_whole or not self._reading["sweep"]:
            self._read_changes()
        else:
            self._read_next_page()
        repairs = 0
        while self._reading["sweep"] and repairs < _REPAIR_PAGES and has_time(self.project, deadline):
            repairs += self.is_whole
            self._read_next_page()

    def refuse_if_partial(self) -> None:
        if not self.is_whole:
            read, total = len(self._cache.numbers(self.project.id)), self._reading["total"]
            raise Refusal(
                "BOARD_LOADING",
                f"{self.project.identifier} is being read from Plane: {read:,} of {total:,} tasks so far."
                " Repeat this call, which goes on from there.",
                retryAfter=round(self.project.plane.seconds_until_room_for(_SPARE_REQUESTS)),
            )

    def _read_changes(self) -> None:
        seen, began = self._reading["newest"], clock.now()
        for size in _CHANGES_PAGES if self.is_whole else _CHANGES_PAGES[1:2]:
            stamp = self._cache.stamp()
            page = self._page(size, FIELDS, order_by="-updated_at")
            self._cache.keep(self.project.id, page.rows)
            times = [moment(row["updated_at"]) for row in page.rows]
            is_whole = page.next_cursor is None or (self.is_whole and times[-1] <= seen)
            if is_whole or size >= self.project.plane.page_size:
                break
        if page.next_cursor is None:
            self._drop_missing(page, stamp, _ABOVE_ALL)
        sweep = None
        if not is_whole or len(self._cache.numbers(self.project.id)) != page.total:
            first: Sweep = {"cursor": "", "size": self.project.plane.page_size, "below": _ABOVE_ALL}
            sweep = (is_whole and self._reading["sweep"]) or first
        newest = max(times, default=seen)
        self._save({"at": began, "newest": newest, "total": page.total, "is_whole": is_whole, "sweep": sweep})

    def _read_next_page(self) -> None:
        sweep, stamp = self._reading["sweep"], self._cache.stamp()
        assert sweep
        count = len(self._cache.numbers(self.project.id))
        current_call().report_step(f"Reading {self.project.identifier}: {count:,} tasks so far")
        only_seeks_the_gone = self.is_whole and count > self._reading["total"]
        cursor = {"cursor": sweep["cursor"]} if sweep["cursor"] else {}
        fields = ("id", "sequence_id") if only_seeks_the_gone else FIELDS
        try:
            page = self._page(sweep["size"], fields, order_by="-sequence_id", **cursor)
        except NoAnswer as refusal:
            if refusal.code != "TIMED_OUT" or sweep["size"] % 4:
                raise
            self._save({**self._reading, "sweep": _in_quarters(sweep)})
            return
        if not only_seeks_the_gone:
            self._cache.keep(self.project.id, page.rows)
        lowest = self._drop_missing(page, stamp, sweep["below"])
        is_repaired = self.is_whole and len(self._cache.numbers(self.project.id)) == page.total
        if page.next_cursor and not is_repaired:
            rest: Sweep = {"cursor": page.next_cursor, "size": len(page.rows), "below": lowest}
            self._save({**self._reading, "total": page.total, "sweep": rest})
            return
        was_whole = self.is_whole
        self._save({**self._reading, "total": page.total, "is_whole": True, "sweep": None})
        if not was_whole:
            self._read_changes()  # those made while the pages were read

    def _page(self, size: int, fields: tuple[str, ...], **query: str) -> ResultPage:
        return self.project.plane.page(
            f"{self.project.path}work-items/", size, fields=",".join(fields), **query
        )

    def _drop_missing(self, page: ResultPage, stamp: int, below: int) -> int:
        """Drop the tasks that belong on this page and are not there. Returns its lowest number."""
        present = {row["sequence_id"] for row in page.rows}
        lowest: int = min(present) if page.next_cursor else 0
        missing = self._cache.numbers(self.project.id, stamp) - present
        self._cache.drop(self.project.id, [number for number in missing if lowest <= number < below])
        return lowest

    def _save(self, reading: SyncReading) -> None:
        self._reading = reading
        self._cache.set_note(f"reading:{self.project.id}", reading)


def _in_quarters(sweep: Sweep) -> Sweep:
    """For a Plane that is too slow for a whole page. Its cursor is `size:page:0`."""
    size, page = sweep["size"] // 4, int(sweep["cursor"].split(":")[1]) if sweep["cursor"] else 0
    return {**sweep, "size": size, "cursor": f"{size}:{page * 4}:0"}


def has_time(project: PlaneProject, deadline: float) -> bool:
    if project.plane.patience:
        return True
    return time.monotonic() < deadline and not project.plane.seconds_until_room_for(_SPARE_REQUESTS)


def all_tasks(project: PlaneProject) -> list[Task]:
    listing = Listing(project)
    listing.catch_up(time.monotonic() + READING_SECONDS)
    listing.refuse_if_partial()
    return [Task(project, item) for item in project.plane.cache.of_project(project.id)]


def catch_up(
    projects: Projects, home: PlaneProject, *, thorough: bool, seconds: float | None = None
) -> list[str]:
    """Read a project's changes, and those of the others, whose tasks can be children of its own.

    Returns the projects that could not be brought up to date in this call.
    """
    deadline = time.monotonic() + (READING_SECONDS if seconds is None else seconds)
    own = Listing(home)
    others = [Listing(project) for project in projects.readable() if project.id != home.id]
    related = home.plane.cache.projects_with_children_of(home.id) if thorough else set()
    most_age = OTHERS_AGE_AT_THE_GATE if thorough else OTHERS_AGE
    due = [other for other in others if other.project.id in related or other.is_older_than(most_age)]
    own_is_due = thorough or not own.is_large or own.is_older_than(LARGE_AGE)
    new: dict[str, list[int]] = {}
    if len(due) < len(others) or not own_is_due:
        new = _new_numbers(projects, [home, *(other.project for other in others)])
    own_new = new.pop(home.id, [])
    if own_is_due or home.plane.cache.highest_number(home.id) + _NUMBERS_PROBED in own_new:
        own.catch_up(deadline)
    else:
        for number in own_new:
            read_task(home, number)
    waiting = {project.id: Listing(project) for project in map(projects.with_id, new) if project}
    waiting.update((other.project.id, other) for other in due)
    behind = [] if own.is_whole else [home.identifier]
    for place, other in enumerate(waiting.values()):
        is_read = place < MOST_OTHERS and has_time(home, deadline) and _caught_up(other, deadline)
        if not is_read:
            behind.append(other.project.identifier)
    return behind


def _caught_up(listing: Listing, deadline: float) -> bool:
    """Trouble with another project must not stop the work in this one."""
    try:
        listing.catch_up(deadline)
    except Refusal as refusal:
        if refusal.code not in ("PLANE_FORBIDDEN", "PLANE_LIST_TOO_LONG", "PLANE_FAILED", "TIMED_OUT"):
            raise
        return False
    return listing.is_whole


def _new_numbers(projects: Projects, known: list[PlaneProject]) -> dict[str, list[int]]:
    """Plane's search takes each number in its text for a task's, in every project, and gives the newest first."""
    plane = projects.plane
    highest = {project.id: plane.cache.highest_number(project.id) for project in known}
    numbers = {last + step for last in (0, *highest.values()) for step in range(1, _NUMBERS_PROBED + 1)}
    text = " ".join(map(str, sorted(numbers)))
    hits = plane.get(f"{plane.root}work-items/search/", search=text, limit=100)["issues"]
    new: dict[str, list[int]] = {}  # by project
    for hit in hits:
        if hit["sequence_id"] > highest.get(hit["project_id"], 0):
            new.setdefault(hit["project_id"], []).append(hit["sequence_id"])
    return new

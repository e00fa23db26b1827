"""Reading tasks through API v1, and showing them by names and keys."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote, unquote, urlsplit

from board_mcp.connectors.plane.cache import FIELDS, moment
from board_mcp.connectors.plane.faults import NO_ROUTE, UUID, OutOfDate
from board_mcp.connectors.plane.logins import base_url_of
from board_mcp.connectors.plane.projects import CLOSED_GROUPS, PlaneProject, Projects
from board_mcp.connectors.plane.text.to_markdown import MarkdownReading
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import origin_of
from board_mcp.toolkit.system.text import excerpt

KEY = re.compile(r"(?:([^\W_]{1,12})-|#)?([0-9]{1,9})")
Group = Literal["backlog", "unstarted", "started", "completed", "cancelled"]
Priority = Literal["urgent", "high", "medium", "low", "none"]
GROUPS, PRIORITIES = get_args(Group), get_args(Priority)
# The two addresses that Plane's pages give a task.
_PAGE = re.compile(
    r"/(?P<slug>[^/]+)/(?:browse/(?P<key>[^/]+)"
    rf"|projects/(?P<project>{UUID.pattern})/(?:archives/)?issues/(?P<task>{UUID.pattern}))/?$"
)


class Task(NamedTuple):
    project: PlaneProject
    item: Json  # as API v1 gives it

    @property
    def key(self) -> str:
        return self.project.key(self.item)

    @property
    def number(self) -> int:
        return int(self.item["sequence_id"])

    @property
    def path(self) -> str:
        return f"{self.project.path}work-items/{self.item['id']}/"

    @property
    def group(self) -> str:
        return self.project.group(self.item)

    @property
    def is_closed(self) -> bool:
        return self.group in CLOSED_GROUPS

    def names(self, kind: str, field: str) -> list[str]:
        return [self.project.name(kind, thing) for thing in self.item.get(field) or ()]

    def mention(self) -> Json:
        state = self.item["state"] and self.project.name("state", self.item["state"])
        return {"key": self.key, "title": self.item["name"], "state": state}

    def row(self) -> Json:
        priority = self.item["priority"]
        return {
            **self.mention(),
            "priority": None if priority == "none" else priority,
            "assignees": self.names("member", "assignees"),
            "labels": self.names("label", "labels"),
            "due": self.item.get("target_date"),
        }

    def description(self) -> MarkdownReading:
        return read_html(self.project, self.item.get("description_html"))

    def comments(self, **query: str) -> list[Json]:
        """Oldest first."""
        rows = self.project.plane.rows(f"{self.path}comments/", **query)
        return sorted(rows, key=lambda comment: (moment(comment["created_at"]), comment["id"]))

    def comment_view(self, comment: Json) -> Json:
        return {
            "at": shown_time(comment["created_at"]),
            "by": comment.get("actor") and self.project.name("member", comment["actor"]),
            "text": read_html(self.project, comment["comment_html"]).markdown,
        }

    def relations(self) -> dict[str, list[Json]] | None:
        """By type, as `project_id` and `issue_id`. None where Plane is older than 1.3 and cannot say."""
        try:
            return dict(self.project.plane.get(f"{self.path}relations/"))
        except Refusal as refusal:
            if refusal.code != NO_ROUTE:
                raise
            return None


def read_html(project: PlaneProject, html: str | None) -> MarkdownReading:
    return MarkdownReading(html or "", lambda member: project.name("member", member))


def shown_time(text: str) -> str:
    return clock.timestamp(moment(text) // 1000)


def kept(project: PlaneProject, item: Json) -> Task:
    """A task that Plane has just given."""
    project.plane.cache.keep(project.id, [item])
    return Task(project, item)


def cached_task(projects: Projects, task_id: str | None) -> Task | None:
    """As it was last read, in any project that can still be read."""
    item = projects.plane.cache.with_id(task_id) if task_id else None
    return in_its_project(projects, item) if item else None


def in_its_project(projects: Projects, item: Json) -> Task | None:
    project = projects.with_id(item["project"])
    return Task(project, item) if project else None


def parse_key(projects: Projects, ref: str, field: str, within: str = "") -> tuple[PlaneProject, int]:
    """Checked here, since Plane answers a malformed key with 500 and an unknown project with 403."""
    ref = ref.strip()
    if ref.lower().startswith(("http://", "https://")):
        page = _task_page(projects, ref, field)
        if page["task"]:
            project = projects.chosen(page["project"], field)
            return project, read_task(project, page["task"], field).number
        ref = unquote(page["key"])
    key = KEY.fullmatch(ref)
    if key is None:
        search = next_call("plane_search_issues", q=ref[:200])
        raise invalid(field, f"must be a key such as ACME-12, not {excerpt(ref)}", next=search)
    return projects.chosen(key[1] or within, field), int(key[2])


def _task_page(projects: Projects, address: str, field: str) -> re.Match[str]:
    """The address is only read, never fetched."""
    login, host = projects.plane.login, origin_of(base_url_of(address)).host
    page = _PAGE.search(urlsplit(address).path)
    if page is None:
        raise invalid(field, "is not the address of a task. Give its key, such as ACME-12")
    if (host, page["slug"].lower()) != (origin_of(login.base_url).host, login.workspace):
        raise invalid(field, f"is not in the workspace {login.workspace} at {login.base_url}")
    return page


def find_task(projects: Projects, ref: str, field: str = "card", within: str = "") -> Task:
    if UUID.fullmatch(ref):
        return read_task(projects.chosen(within), ref, field)
    return read_task(*parse_key(projects, ref, field, within), field)


def read_task(project: PlaneProject, wanted: int | str, field: str = "card") -> Task:
    """By number or id."""
    plane = project.plane
    if isinstance(wanted, str):
        name, known = "such task", plane.cache.with_id(wanted)
        path = f"{project.path}work-items/{wanted}/"
    else:
        name, known = f"{project.identifier}-{wanted}", plane.cache.with_number(project.id, wanted)
        # An id still leads to the task after its project has been renamed.
        path = Task(project, known).path if known else f"{plane.root}work-items/{quote(name)}/"
    try:
        item = plane.get(path)
    except Refusal as refusal:
        if refusal.code != "PLANE_NOT_FOUND":
            raise
        if known and known["project"] == project.id:
            plane.cache.drop(project.id, [known["sequence_id"]])
        message = f"Plane has no {name}, or it is deleted, archived, a draft or in triage."
        raise Refusal("CARD_NOT_FOUND", message, field=field) from None
    if item.get("project", project.id) != project.id:
        raise OutOfDate("CARD_NOT_FOUND", f"{name} is now the key of another project's task.", field=field)
    return kept(project, item)


def read_with_comments(project: PlaneProject, number: int) -> tuple[Task, list[Json]]:
    """One request, where the task has a comment: Plane can give the task inside each."""
    known = project.plane.cache.with_number(project.id, number)
    if known is None:
        task = read_task(project, number)
        return task, task.comments()
    comments = Task(project, known).comments(expand="issue")
    item = comments[0].get("issue") if comments else None
    if not isinstance(item, dict) or any(
        item.get(gone) for gone in ("archived_at", "deleted_at", "is_draft")
    ):
        return read_task(project, number), comments
    return kept(project, item), comments


def related_task(projects: Projects, relation: Json) -> Task | None:
    """None if it is gone, archived or in a project that the key cannot read."""
    project = projects.with_id(relation["project_id"])
    try:
        return read_task(project, relation["issue_id"]) if project else None
    except Refusal as refusal:
        if refusal.code != "CARD_NOT_FOUND":
            raise
        return None


def newest(project: PlaneProject, enough: int) -> tuple[list[Task], int]:
    """At least `enough` of a project's newest tasks, and how many it has."""
    path = f"{project.path}work-items/"
    rows, total = project.plane.first_rows(path, enough, fields=",".join(FIELDS), order_by="-sequence_id")
    project.plane.cache.keep(project.id, rows)
    return [Task(project, item) for item in rows], total


def members_path(project: PlaneProject, kind: str, group: Json) -> str:
    return f"{project.path}{kind}s/{group['id']}/{kind}-issues/"


def ids_in(project: PlaneProject, kind: str, group: Json) -> set[str]:
    """The tasks of a cycle or module."""
    return {row["id"] for row in project.plane.rows(members_path(project, kind, group), fields="id")}


def groups_of(task: Task, kind: str) -> list[Json]:
    """A task does not name its cycle or modules, so each that has tasks is asked."""
    groups = [group for group in task.project.all(kind, fresh=True) if group.get("total_issues", 1)]
    return [group for group in groups if task.item["id"] in ids_in(task.project, kind, group)]

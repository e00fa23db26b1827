"""Reading tasks through API v1, and showing them by names and keys."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple, get_args
from urllib.parse import quote

from board_mcp.connectors.plane.client import MOST_ROWS
from board_mcp.connectors.plane.faults import NO_ROUTE, UUID
from board_mcp.connectors.plane.projects import Project, Projects
from board_mcp.connectors.plane.to_markdown import Reading
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import excerpt

KEY = re.compile(r"(?:([^\W_]{1,12})-|#)?([0-9]{1,9})")
Group = Literal["backlog", "unstarted", "started", "completed", "cancelled"]
Priority = Literal["urgent", "high", "medium", "low", "none"]
GROUPS, PRIORITIES = get_args(Group), get_args(Priority)
LISTED = "id,sequence_id,name,state,priority,assignees,labels,parent,target_date,created_at,updated_at"


class Task(NamedTuple):
    project: Project
    item: Json  # as API v1 gives it

    @property
    def key(self) -> str:
        return self.project.key(self.item)

    @property
    def path(self) -> str:
        return f"{self.project.path}work-items/{self.item['id']}/"

    @property
    def group(self) -> str:
        return self.project.group(self.item)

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

    def description(self) -> Reading:
        return read_html(self.project, self.item.get("description_html"))

    def comments(self) -> list[Json]:
        """Oldest first."""
        rows = self.project.plane.rows(f"{self.path}comments/")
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


def read_html(project: Project, html: str | None) -> Reading:
    return Reading(html or "", lambda member: project.name("member", member))


def moment(text: str) -> int:
    """In microseconds. Plane writes times in the zone of the key's owner."""
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1e6)


def shown_time(text: str) -> str:
    return clock.timestamp(moment(text) // 1000)


def remember(project: Project, items: Sequence[Json]) -> None:
    for item in items:
        project.plane.task_ids[project.id, item["sequence_id"]] = item["id"]


def parse_key(projects: Projects, ref: str, field: str, within: str = "") -> tuple[Project, int]:
    """Checked here, since Plane answers a malformed key with 500 and an unknown project with 403."""
    key = KEY.fullmatch(ref.strip())
    if key is None:
        search = next_call("plane_search_issues", q=ref)
        raise invalid(field, f"must be a key such as ACME-12, not {excerpt(ref)}", next=search)
    return projects.chosen(key[1] or within, field), int(key[2])


def find_task(projects: Projects, ref: str, field: str = "card", within: str = "") -> Task:
    if UUID.fullmatch(ref):
        return read_task(projects.chosen(within), ref, field)
    return read_task(*parse_key(projects, ref, field, within), field)


def read_task(project: Project, wanted: int | str, field: str = "card") -> Task:
    """By number or id."""
    key = f"{project.identifier}-{wanted}"
    path = f"{project.path}work-items/{wanted}/"
    try:
        item = project.plane.get(
            path if isinstance(wanted, str) else f"{project.plane.root}work-items/{quote(key)}/"
        )
    except Refusal as refusal:
        if refusal.code != "PLANE_NOT_FOUND":
            raise
        name = "such task" if isinstance(wanted, str) else key
        message = f"Plane has no {name}, or it is deleted, archived, a draft or in triage."
        raise Refusal("CARD_NOT_FOUND", message, field=field) from None
    remember(project, [item])
    return Task(project, item)


def related_task(projects: Projects, relation: Json) -> Task | None:
    """None if it is gone, archived or in a project that the key cannot read."""
    project = projects.with_id(relation["project_id"])
    try:
        return read_task(project, relation["issue_id"]) if project else None
    except Refusal as refusal:
        if refusal.code != "CARD_NOT_FOUND":
            raise
        return None


def scan(project: Project, fields: str = LISTED, enough: int = MOST_ROWS) -> tuple[list[Task], int]:
    """A project's tasks, and how many it has. When all are read, new ones cannot shift the pages."""
    order = "sequence_id" if enough == MOST_ROWS else "-sequence_id"
    items, total = project.plane.first_rows(
        f"{project.path}work-items/", enough, fields=fields, order_by=order
    )
    remember(project, items)
    return [Task(project, item) for item in items], total


def members_path(project: Project, kind: str, group: Json) -> str:
    return f"{project.path}{kind}s/{group['id']}/{kind}-issues/"


def ids_in(project: Project, kind: str, group: Json) -> set[str]:
    """The tasks of a cycle or module."""
    return {row["id"] for row in project.plane.rows(members_path(project, kind, group), fields="id")}


def groups_of(task: Task, kind: str) -> list[Json]:
    """A task does not name its cycle or modules, so each that has tasks is asked."""
    groups = [group for group in task.project.all(kind, fresh=True) if group.get("total_issues", 1)]
    return [group for group in groups if task.item["id"] in ids_in(task.project, kind, group)]

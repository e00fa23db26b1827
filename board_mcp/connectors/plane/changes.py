"""From what a caller asks of a task, by names and in Markdown, to the body that API v1 takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from board_mcp.connectors.plane.descriptions import new_description
from board_mcp.connectors.plane.faults import UUID
from board_mcp.connectors.plane.items import Task, cached_task, parse_key, read_task
from board_mcp.connectors.plane.projects import PlaneProject, Projects
from board_mcp.connectors.plane.writes import SETS
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import fold

MOST_ANCESTORS = 20
_DAYS = {
    "start": "start_date",
    "due": "target_date",
    "start_date": "start_date",
    "target_date": "target_date",
}


def body_for(project: PlaneProject, asked: Mapping[str, Any], task: Task | None, warnings: list[str]) -> Json:
    """Only the fields that are asked for. Every name is checked before anything is written."""
    body: Json = {"name": scrub(" ".join(asked["title"].split()))} if "title" in asked else {}
    if "priority" in asked:
        body["priority"] = asked["priority"]
    if asked.get("state"):
        body["state"] = project.find("state", asked["state"], "state")["id"]
    if "parent" in asked:
        body["parent"] = _parent(project, asked["parent"], task)
    for field, kind in SETS.items():
        adding, removing = f"add{field.title()}", f"remove{field.title()}"
        if {field, adding, removing} & set(asked):
            given, added, removed = (
                _ids(project, kind, asked.get(n, ()), n) for n in (field, adding, removing)
            )
            kept = task.item[field] if task and field not in asked else given
            if kind == "label":  # a task can still name one that was deleted, and Plane refuses that
                kept = [label for label in kept if project.by_id(kind, label)]
            body[field] = [thing for thing in dict.fromkeys([*kept, *added]) if thing not in removed]
            if task and set(body[field]) == set(task.item[field]):
                del body[field]  # writing it could only lose someone who has left the project
    return {**body, **_days(asked, task), **new_description(project, asked, task, warnings)}


def _ids(project: PlaneProject, kind: str, names: Sequence[str], field: str) -> list[str]:
    named = [name for name in names if fold(name) != "none" or project.named(kind, name)]
    return [project.find(kind, name, field)["id"] for name in named]


def _parent(project: PlaneProject, ref: str, task: Task | None) -> str | None:
    if fold(ref) in ("", "none"):
        return None
    parent_id = ref
    if not UUID.fullmatch(ref):
        home, number = parse_key(Projects(project.plane), ref, "parent", project.id)
        if home.id != project.id:
            raise invalid("parent", f"must be a task of {project.identifier}")
        known = project.plane.cache.with_number(project.id, number)
        parent_id = (known or read_task(project, number, "parent").item)["id"]
    if task and parent_id != task.item["parent"]:
        _refuse_loop(task, parent_id)
    return parent_id


def _refuse_loop(task: Task, parent_id: str) -> None:
    """Plane accepts a task as its own ancestor. Each one above is read afresh."""
    if parent_id == task.item["id"]:
        raise invalid("parent", "cannot be the task itself")
    projects = Projects(task.project.plane)
    line = [read_task(task.project, parent_id, "parent")]
    while (above := line[-1].item["parent"]) and above not in (known.item["id"] for known in line):
        if above == task.item["id"]:
            message = f"{line[0].key} is below {task.key}, so it cannot also be its parent."
            raise Refusal("DEPENDENCY_LOOP", message, field="parent")
        if len(line) == MOST_ANCESTORS:
            raise invalid("parent", f"already has {MOST_ANCESTORS} tasks above it")
        known = cached_task(projects, above)
        try:
            line.append(read_task(known.project if known else line[-1].project, above))
        except Refusal as refusal:
            if refusal.code != "CARD_NOT_FOUND":
                raise
            return


def _days(asked: Mapping[str, Any], task: Task | None) -> Json:
    given = [name for name in _DAYS if name in asked]
    days = {_DAYS[name]: parse_day(asked[name], name).isoformat() if asked[name] else None for name in given}
    # Plane compares the two only when one request has both.
    both = {**(task.item if task else {}), **days}
    if given and (both.get("start_date") or "") > (both.get("target_date") or "9999"):
        raise invalid(
            given[0], f"would have it start on {both['start_date']}, after it is due on {both['target_date']}"
        )
    return days

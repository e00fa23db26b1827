"""From what a caller asks of a task, by names and in Markdown, to the body that API v1 takes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from board_mcp.connectors.plane.faults import UUID
from board_mcp.connectors.plane.items import Task, parse_key, read_task
from board_mcp.connectors.plane.projects import Project, Projects
from board_mcp.connectors.plane.writes import SETS, html_for
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.text import fold

_DAYS = {
    "start": "start_date",
    "due": "target_date",
    "start_date": "start_date",
    "target_date": "target_date",
}


def body_for(project: Project, asked: Mapping[str, Any], task: Task | None = None) -> Json:
    """Only the fields that are asked for. Every name is checked before anything is written."""
    body: Json = {"name": " ".join(asked["title"].split())} if "title" in asked else {}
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
            body[field] = [thing for thing in dict.fromkeys([*kept, *added]) if thing not in removed]
    return {**body, **_days(asked, task), **_description(project, asked, task)}


def _ids(project: Project, kind: str, names: Sequence[str], field: str) -> list[str]:
    named = [name for name in names if fold(name) != "none" or project.named(kind, name)]
    return [project.find(kind, name, field)["id"] for name in named]


def _parent(project: Project, ref: str, task: Task | None) -> str | None:
    if fold(ref) in ("", "none"):
        return None
    parent_id = ref
    if not UUID.fullmatch(ref):
        home, number = parse_key(Projects(project.plane), ref, "parent", project.id)
        if home.id != project.id:
            raise invalid("parent", f"must be a task of {project.identifier}")
        known_id = project.plane.task_ids.get((project.id, number))
        parent_id = known_id or read_task(project, number, "parent").item["id"]
    if task and parent_id == task.item["id"]:
        raise invalid("parent", "cannot be the task itself")
    return parent_id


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


def _description(project: Project, asked: Mapping[str, Any], task: Task | None) -> Json:
    """Markdown cannot hold all that Plane's editor can, so text that is not being changed keeps its HTML."""
    html = stored = (task.item.get("description_html") or "") if task else ""
    if "description" in asked:
        old = task and task.description()
        if not old or old.markdown != asked["description"].strip():
            html = html_for(project, asked["description"], old.embeds if old else None)
    if asked.get("appendDescription", "").strip():
        wrapped = re.fullmatch("<div>(.*)</div>", html, re.DOTALL)  # as Plane wraps several blocks
        first = wrapped[1] if wrapped and "<div" not in wrapped[1] else html
        html = ("" if first == "<p></p>" else first) + html_for(project, asked["appendDescription"])
    return {} if html == stored else {"description_html": html}

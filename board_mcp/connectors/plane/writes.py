"""Writing through API v1. Plane answers 2xx to writes that it dropped, so each answer is held to its request."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from board_mcp.connectors.plane.client import content_of
from board_mcp.connectors.plane.items import Task, read_task, remember
from board_mcp.connectors.plane.projects import Project
from board_mcp.connectors.plane.to_html import bare_text, to_html
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import JsonFile, random_id

SOURCE = "board-mcp"  # the external_source of all that is created here
RETRY_WINDOW = 15 * clock.MINUTE
SETS = {"assignees": "member", "labels": "label"}
_SHOWN_AS = {"name": "title", "description_html": "description", "target_date": "due", "start_date": "start"}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def retry_id(project: Project, *request: object) -> str:
    """An external id that stays the same while the same request is repeated, by any process here."""
    name, now = digest(project.id, project.plane.login.key, *request), clock.now()
    with JsonFile(os.path.join(project.plane.home, "plane", "recent.json")).edit() as recent:
        for old in [old for old, (_, at) in recent.items() if now - at > RETRY_WINDOW]:
            del recent[old]
        return str(recent.setdefault(name, [random_id(32), now])[0])


def html_for(project: Project, markdown: str, embeds: Mapping[str, str] | None = None) -> str:
    """`@name` mentions a member."""
    mention = '<mention-component entity_identifier="{}" entity_name="user_mention"></mention-component>'
    members = [member["id"] for member in project.all("member")] if "@" in markdown else []
    mentions = {f"@{project.name('member', member)}": mention.format(member) for member in members}
    return to_html(markdown, {**mentions, **(embeds or {})})


@contextmanager
def after(done: str, key: str) -> Iterator[None]:
    """Make a later failure say what has been done all the same."""
    try:
        yield
    except Refusal as refusal:
        refusal.message = f"{done} {refusal.message}"
        refusal.details["key"] = key
        raise


def create(project: Project, body: Json) -> tuple[Task, bool]:
    """The task, and whether its external id had made it already."""
    response = project.plane.send("POST", f"{project.path}work-items/", body=body, repeatable=True)
    earlier = (response.json() or {}).get("id") if response.status == 409 else None
    if earlier:
        return read_task(project, earlier), True
    item = content_of("POST", response)
    if "sequence_id" not in item:  # a proxy that follows redirects turns the POST into a GET
        raise Refusal(
            "PLANE_DROPPED", "Plane answered with success, but created nothing. Check the base URL."
        )
    remember(project, [item])
    return Task(project, item), False


def update(task: Task, body: Json) -> Task:
    changed = Task(task.project, task.project.plane.request("PATCH", task.path, body=body, repeatable=True))
    verify(changed, body, task)
    return changed


def verify(task: Task, body: Json, before: Task | None = None) -> None:
    """Refuse if Plane dropped a part of `body`, after putting back any set that it wiped in doing so."""
    dropped: Json = {}
    for field, sent in body.items():
        kept = task.item.get(field)
        if field in SETS:
            # A project may give new tasks a default assignee.
            wrong = set(sent) ^ set(kept or ()) if before else set(sent) - set(kept or ())
            dropped[field] = sorted(task.project.name(SETS[field], thing) for thing in wrong)
        elif (bare_text(kept or "") != bare_text(sent)) if field.endswith("_html") else kept != sent:
            dropped[_SHOWN_AS.get(field, field)] = True
    dropped = {field: what for field, what in dropped.items() if what}
    if not dropped:
        return
    parts = (field if what is True else f"{field} ({', '.join(what)})" for field, what in dropped.items())
    message = f"Plane answered with success, but did not apply {'; '.join(parts)} on {task.key}."
    message += " It drops guests and people outside the project." if "assignees" in dropped else ""
    wiped = {
        field: before.item[field]
        for field in SETS
        if before and field in dropped and set(before.item[field]) - set(task.item.get(field) or ())
    }
    if wiped:
        with after(f"{message} Putting back the earlier {' and '.join(wiped)} failed:", task.key):
            task.project.plane.request("PATCH", task.path, body=wiped, repeatable=True)
        message += f" The earlier {' and '.join(wiped)} were put back."
    message += " The rest was saved." if len(body) > len(dropped) else ""
    raise Refusal("PLANE_DROPPED", message, key=task.key, dropped=dropped)


def comment(task: Task, markdown: str, external_id: str) -> bool:
    """Returns whether that external id had made it already."""
    html = html_for(task.project, markdown)
    body = {"comment_html": html, "external_source": SOURCE, "external_id": external_id}
    response = task.project.plane.send("POST", f"{task.path}comments/", body=body, repeatable=True)
    if response.status == 409 and "id" in (response.json() or {}):
        return True
    made = content_of("POST", response)
    if "comment_html" not in made or bare_text(made["comment_html"]) != bare_text(html):
        raise Refusal(
            "PLANE_DROPPED", f"Plane answered with success, but did not keep the comment on {task.key}."
        )
    return False

"""Writing through API v1. Plane answers 2xx to writes that it dropped, so each answer is held to its request."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from board_mcp.connectors.plane.client import content_of, digest
from board_mcp.connectors.plane.items import Task, kept, read_task
from board_mcp.connectors.plane.projects import PlaneProject
from board_mcp.connectors.plane.text.to_html import bare_text, to_html
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import JsonFile, random_id
from board_mcp.toolkit.system.scrubbing import scrub

SOURCE = "board-mcp"  # the external_source of all that is created here
RETRY_WINDOW = 15 * clock.MINUTE
SETS = {"assignees": "member", "labels": "label"}
_SHOWN_AS = {"name": "title", "description_html": "description", "target_date": "due", "start_date": "start"}
_NO_ONE_NOTIFIED = (
    "Plane shows the @mention, but notifies no one of what comes through its API: tell them another way."
)
Value = TypeVar("Value")


def as_at_first(project: PlaneProject, value: Value, *request: object) -> Value:
    """The value that was given when this request was first made, by any process here, within the window."""
    name, now = digest(project.id, project.plane.login.key, *request), clock.now()
    with JsonFile(os.path.join(project.plane.home, "plane", "recent.json")).edit() as recent:
        for old in [old for old, (_, at) in recent.items() if now - at > RETRY_WINDOW]:
            del recent[old]
        first: Value = recent.setdefault(name, [value, now])[0]
    return first


def retry_id(project: PlaneProject, *request: object) -> str:
    """An external id that stays the same while the same request is repeated."""
    return as_at_first(project, random_id(32), *request)


def mentions_for(project: PlaneProject, markdown: str) -> dict[str, str]:
    """The HTML for each member's `@name`."""
    mention = '<mention-component entity_identifier="{}" entity_name="user_mention"></mention-component>'
    members = [member["id"] for member in project.all("member")] if "@" in markdown else []
    return {f"@{project.name('member', member)}": mention.format(member) for member in members}


def html_for(project: PlaneProject, markdown: str) -> str:
    return to_html(scrub(markdown), mentions_for(project, markdown))


def mention_warnings(html: str, before: str = "") -> list[str]:
    return [_NO_ONE_NOTIFIED] if html.count("user_mention") > before.count("user_mention") else []


@contextmanager
def after(done: str, key: str) -> Iterator[None]:
    """Make a later failure say what has been done all the same."""
    try:
        yield
    except Refusal as refusal:
        refusal.message = f"{done} {refusal.message}"
        refusal.details["key"] = key
        raise


def create(project: PlaneProject, body: Json) -> tuple[Task, bool]:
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
    return kept(project, item), False


def update(task: Task, body: Json) -> Task:
    changed = _patch(task, body)
    verify(changed, body, task)
    return changed


def _patch(task: Task, body: Json) -> Task:
    return kept(task.project, task.project.plane.request("PATCH", task.path, body=body, repeatable=True))


def unassigned_warnings(before: Task, after: Task, body: Json) -> list[str]:
    """Any write of assignees loses those whom Plane would no longer accept, and nothing can put them back."""
    gone = set(before.item["assignees"]) & set(body.get("assignees", ())) - set(after.item["assignees"])
    return [
        f"Plane took {after.project.name('member', user)} off {after.key}, as it does with anyone who has left"
        " the project or is now a guest."
        for user in sorted(gone)
    ]


def verify(task: Task, body: Json, before: Task | None = None) -> None:
    """Refuse if Plane dropped a part of `body`, after putting back any set that it wiped in doing so."""
    dropped: Json = {}
    for field, sent in body.items():
        stored = task.item.get(field)
        if field in SETS:
            wrong = set(sent) - set(stored or ())
            if before:  # otherwise, a project may give new tasks a default assignee
                wrong = (wrong - set(before.item[field])) | (set(stored or ()) - set(sent))
            dropped[field] = sorted(task.project.name(SETS[field], thing) for thing in wrong)
        elif (bare_text(stored or "") != bare_text(sent)) if field.endswith("_html") else stored != sent:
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
            task = _patch(task, wiped)
        lost = [
            task.project.name(SETS[field], thing)
            for field, things in wiped.items()
            for thing in things
            if thing not in task.item[field]
        ]
        exception = f", except {', '.join(lost)}, whom Plane no longer accepts" if lost else ""
        message += f" The earlier {' and '.join(wiped)} were put back{exception}."
    elif before:
        message = " ".join([message, *unassigned_warnings(before, task, body)])
    message += " The rest was saved." if len(body) > len(dropped) else ""
    raise Refusal("PLANE_DROPPED", message, key=task.key, dropped=dropped)


class Posted(NamedTuple):
    id: str
    existed: bool  # its external id had made it already
    warnings: list[str]


def comment(task: Task, markdown: str, external_id: str, *, rewrite: bool = False) -> Posted:
    """With `rewrite`, one that the external id has made already gets this text."""
    html = html_for(task.project, markdown)
    body = {"comment_html": html, "external_source": SOURCE, "external_id": external_id}
    response = task.project.plane.send("POST", f"{task.path}comments/", body=body, repeatable=True)
    if response.status == 409 and "id" in (response.json() or {}):
        if rewrite:
            path = f"{task.path}comments/{response.json()['id']}/"
            task.project.plane.request("PATCH", path, body={"comment_html": html}, repeatable=True)
        return Posted(response.json()["id"], True, mention_warnings(html))
    made = content_of("POST", response)
    if "comment_html" not in made or bare_text(made["comment_html"]) != bare_text(html):
        raise Refusal(
            "PLANE_DROPPED", f"Plane answered with success, but did not keep the comment on {task.key}."
        )
    return Posted(made["id"], False, mention_warnings(html))

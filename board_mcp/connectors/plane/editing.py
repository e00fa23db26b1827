"""The task tools that write. They need only API v1, and take no id and no HTML."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from board_mcp.board.vocabulary import CardRef
from board_mcp.connectors.plane import items, writes
from board_mcp.connectors.plane.changes import body_for
from board_mcp.connectors.plane.client import digest
from board_mcp.connectors.plane.guard import refuse_completion
from board_mcp.connectors.plane.items import Priority, Task, find_task
from board_mcp.connectors.plane.projects import PlaneProject, Projects, on_plane
from board_mcp.toolkit.arguments import refuse_blanket_clearing
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.machine import Machine

if TYPE_CHECKING:
    from typing_extensions import Unpack

Title = Annotated[str, Limit(255, 1)]
Text = Annotated[str, Limit(100_000)]
Names = Annotated[list[Name], Limit(100)]
RetryKey = Annotated[Name, "Repeating the call with this key creates nothing more", RARE]
Relation = Literal[
    "blocked_by",
    "blocking",
    "relates_to",
    "duplicate",
    "start_before",
    "start_after",
    "finish_before",
    "finish_after",
]
MOST_WALKED = 20
_CLEARABLE = {"description": "description_html", "due": "target_date", "start": "start_date"}
_CLEARABLE.update((name, name) for name in ("parent", "assignees", "labels", "cycle"))


class _Fields(TypedDict, total=False):
    description: Annotated[Text, "Markdown"]
    state: Name
    priority: Priority
    parent: Name
    due: Name
    cycle: Name
    start: Annotated[Name, RARE]
    createLabels: Annotated[bool, "Create labels that the project lacks", RARE]


class NewTask(_Fields, total=False):
    assignees: Names
    labels: Names
    modules: Annotated[Names, RARE]


class TaskChanges(_Fields, total=False):
    title: Title
    appendDescription: Text
    addAssignees: Names
    removeAssignees: Names
    addLabels: Names
    removeLabels: Names
    assignees: Annotated[Names, "Replaces them all", RARE]
    labels: Annotated[Names, "Replaces them all", RARE]
    addModules: Annotated[Names, RARE]
    removeModules: Annotated[Names, RARE]


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_create_issue(
    machine: Machine,
    title: Title,
    project: Name = "",
    idempotency_key: RetryKey = "",
    **task: Unpack[NewTask],
) -> Json:
    """Create a Plane task; everything goes by name. Safe to retry.

    The same call within 15 minutes gives the same task, as `existing`. For a twin, give an `idempotencyKey`.
    """
    asked = {"title": title, **task}
    return on_plane(
        machine, lambda projects: _create(machine, projects.chosen(project), asked, idempotency_key)
    )


def _create(machine: Machine, home: PlaneProject, asked: Json, idempotency_key: str) -> Json:
    warnings: list[str] = []
    body, moves = _prepare(machine, home, asked, None, warnings)
    external_id = idempotency_key or writes.retry_id(home, asked)
    made, existed = writes.create(
        home, {**body, "external_source": writes.SOURCE, "external_id": external_id}
    )
    if existed and idempotency_key and made.item["name"] != body["name"]:
        message = f"That key created {made.key}, with another title. Use a new key for a new task."
        raise Refusal("IDEMPOTENCY_CONFLICT", message, field="idempotencyKey")
    with writes.after(f"{made.key} was created, but not all as asked.", made.key):
        for move in moves:
            move(made)
        writes.verify(made, {field: body[field] for field in body if not existed or field in writes.SETS})
    return {**made.row(), "title": None, "existing": existed or None, "warnings": warnings}


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_update_issue(machine: Machine, card: CardRef, **changes: Unpack[TaskChanges]) -> Json:
    """Change a Plane task. What is omitted stays; "" clears.

    In a `description`, each block that is unchanged keeps its formatting. The same `appendDescription` within 15
    minutes is added once.
    """
    return on_plane(machine, lambda projects: _update(machine, find_task(projects, card), changes))


def _update(machine: Machine, before: Task, changes: TaskChanges) -> Json:
    refuse_blanket_clearing(changes, [name for name, field in _CLEARABLE.items() if _has(before, field)])
    warnings: list[str] = []
    body, moves = _prepare(machine, before.project, changes, before, warnings)
    task = writes.update(before, body) if body else before
    warnings += writes.unassigned_warnings(before, task, body)
    with writes.after(f"The other fields of {task.key} were saved." if body else f"{task.key}:", task.key):
        for move in moves:
            move(task)
    return {**task.row(), "title": None, "unchanged": not (body or moves) or None, "warnings": warnings}


def _has(task: Task, field: str) -> bool:
    return field == "cycle" or task.item[field] not in (None, [], "<p></p>")  # its cycle is unknown


def _prepare(
    machine: Machine, project: PlaneProject, asked: Mapping[str, Any], task: Task | None, warnings: list[str]
) -> tuple[Json, list[Callable[[Task], None]]]:
    """The body, and what then puts the task into its cycle and modules."""
    refuse_completion(machine, project, [asked.get("state", "")], task)
    moves: list[Callable[[Task], None]] = [
        partial(move, "module", project.find("module", name, field))
        for field, move in (("modules", _join), ("addModules", _join), ("removeModules", _leave))
        for name in asked.get(field, ())
    ]
    if fold(asked.get("cycle", "")) not in ("", "none"):
        moves.append(partial(_join, "cycle", project.find("cycle", asked["cycle"], "cycle")))
    elif "cycle" in asked and task:
        moves += [partial(_leave, "cycle", cycle) for cycle in items.groups_of(task, "cycle")]
    if asked.get("createLabels"):
        body_for(
            project, {name: asked[name] for name in asked if name not in ("labels", "addLabels")}, task, []
        )
        for name in (*asked.get("labels", ()), *asked.get("addLabels", ())):
            if not project.named("label", name):
                project.plane.request("POST", f"{project.path}labels/", body={"name": scrub(name.strip())})
                project.plane.forget_lookups()
    return body_for(project, asked, task, warnings), moves


def _join(kind: str, group: Json, task: Task) -> None:
    path, task_id = items.members_path(task.project, kind, group), task.item["id"]
    rows = task.project.plane.request("POST", path, body={"issues": [task_id]}, repeatable=True)
    if not isinstance(rows, list) or task_id not in (row.get("issue") for row in rows):
        raise Refusal("PLANE_DROPPED", f"Plane answered with success, but did not add it to {group['name']}.")


def _leave(kind: str, group: Json, task: Task) -> None:
    path = f"{items.members_path(task.project, kind, group)}{task.item['id']}/"
    try:
        task.project.plane.request("DELETE", path, repeatable=True)
    except Refusal as refusal:
        if refusal.code != "PLANE_NOT_FOUND":
            raise


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_add_comment(
    machine: Machine, card: CardRef, text: Annotated[str, Limit(100_000, 1)], idempotency_key: RetryKey = ""
) -> Json:
    """Comment on a Plane task, in Markdown. Safe to retry.

    `@name` shows as a mention, but notifies no one. The same text within 15 minutes is posted once, unless
    `idempotencyKey` differs.
    """
    task = on_plane(machine, lambda projects: find_task(projects, card))
    own_id = idempotency_key and digest(task.item["id"], idempotency_key, text)
    posted = writes.comment(task, text, own_id or writes.retry_id(task.project, task.key, text))
    return {"key": task.key, "existing": posted.existed or None, "warnings": posted.warnings}


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_link_issues(machine: Machine, card: CardRef, relation: Relation, other: CardRef) -> Json:
    """Relate two Plane tasks: `card` is blocked_by `other`, and so on.

    API v1 cannot remove or change a relation; that takes Plane's own pages.
    """
    return on_plane(machine, lambda projects: _link(projects, card, relation, other))


def _link(projects: Projects, card: str, relation: str, other: str) -> Json:
    task = find_task(projects, card)
    target = find_task(projects, other, "other", task.project.id)
    if task.key == target.key:
        raise invalid("other", "cannot be the task itself")
    if relation in ("blocked_by", "blocking"):
        _refuse_loop(projects, *((task, target) if relation == "blocked_by" else (target, task)))
    body = {"relation_type": relation, "issues": [target.item["id"]]}
    made = projects.plane.request("POST", f"{task.path}relations/", body=body, repeatable=True)
    if not made or not isinstance(made, list):
        message = (
            f"Plane kept the relation that {task.key} and {target.key} already have, and allows no second."
        )
        raise Refusal("PLANE_DROPPED", message)
    return {"key": task.key, "relation": relation, "other": target.key}


def _refuse_loop(projects: Projects, waiting: Task, blocker: Task) -> None:
    """Plane accepts tasks that wait for each other, and its API cannot undo that."""
    line, seen = [blocker], {blocker.item["id"]}
    for task in line:
        for relation in (task.relations() or {}).get("blocked_by", ()):
            if relation["issue_id"] == waiting.item["id"]:
                message = f"{blocker.key} already waits for {waiting.key}, so neither could ever start."
                raise Refusal("DEPENDENCY_LOOP", message, field="other")
            project = projects.with_id(relation["project_id"])
            if project and relation["issue_id"] not in seen and len(line) < MOST_WALKED:
                seen.add(relation["issue_id"])
                line.append(Task(project, {"id": relation["issue_id"]}))

"""The work-item tools, in API v2's own names and shapes. Where v2 is missing, v1 serves them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from board_mcp.board.paging import page_of, read_cursor
from board_mcp.board.vocabulary import CardRef
from board_mcp.connectors.plane import descriptions, items, syncing, writes
from board_mcp.connectors.plane.cache import moment
from board_mcp.connectors.plane.catalogue import find_method
from board_mcp.connectors.plane.changes import body_for
from board_mcp.connectors.plane.editing import Names, Text, Title
from board_mcp.connectors.plane.faults import UUID
from board_mcp.connectors.plane.generic import WORK_ITEMS
from board_mcp.connectors.plane.guard import refuse_completion
from board_mcp.connectors.plane.items import Group, Priority, Task, find_task, shown_time
from board_mcp.connectors.plane.projects import PlaneProject, Projects, on_plane, open_plane
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import excerpt, fold
from board_mcp.workspace.machine import Machine

if TYPE_CHECKING:
    from typing_extensions import Unpack

_V2_ONLY = (
    "cycle_id",
    "module_id",
    "module_ids",
    "order_by",
    "fields",
    "expand",
    "type",
    "type_id",
    "estimate",
)
_V1_NAMES = {
    "state_id": "state",
    "parent_id": "parent",
    "assignee_ids": "assignees",
    "label_ids": "labels",
    "project_id": "project",
    "created_by_id": "created_by",
}
_V2_NAMES = {old: new for new, old in _V1_NAMES.items()}
_SAME = ("id", "name", "sequence_id", "priority", "start_date", "target_date", "created_at")
_SETS = {"assignee_id": "assignee_ids", "label_id": "label_ids"}


class Shaping(TypedDict, total=False):
    fields: Names
    expand: Names


class Search(Shaping, total=False):
    search: Name
    state_group: Group
    state_id: Name
    priority: Priority
    assignee_id: Name
    label_id: Name
    parent_id: Annotated[Name, RARE]
    cycle_id: Name
    module_id: Name
    order_by: Name
    filters: Annotated[Json, "Other v2 filters, such as priority__in"]


class Fields(TypedDict, total=False):
    description: Annotated[Text, "Markdown"]
    state: Name
    priority: Priority
    assignees: Names
    labels: Names
    type: Name
    parent: Annotated[Name, RARE]
    start_date: Annotated[Name, RARE]
    target_date: Annotated[Name, RARE]
    estimate: Annotated[Name, RARE]
    cycle_id: Annotated[Name, RARE]
    module_id: Annotated[Name, RARE]
    state_id: Annotated[Name, RARE]
    parent_id: Annotated[Name, RARE]
    assignee_ids: Annotated[Names, RARE]
    label_ids: Annotated[Names, RARE]
    external_id: Annotated[Name, RARE]
    external_source: Annotated[Name, RARE]
    fields: Annotated[Names, RARE]
    expand: Annotated[Names, RARE]


def _serves_v2(projects: Projects, arguments: Mapping[str, Any]) -> bool:
    if projects.plane.serves_v2():
        return True
    for name, value in arguments.items():
        if name.partition("__")[0] in _V2_ONLY and value not in ("", []):
            message = (
                f"`{name}` needs API v2, which this Plane lacks. Leave it out, or use plane_list_issues and"
                " plane_update_issue, which take a cycle, a module and an order on any edition."
            )
            raise Refusal("PLANE_V2_UNAVAILABLE", message, field=name)
    return False


def _request(projects: Projects, resource: str, name: str, arguments: Json) -> Any:
    method = find_method(resource, name)
    return projects.plane.request(
        method.verb, *method.request(projects.plane.login.workspace, arguments), repeatable=True
    )


def _as_v2(task: Task) -> Json:
    same = {name: task.item.get(name) for name in _SAME}
    return {"identifier": task.key, **same, **{new: task.item.get(old) for new, old in _V1_NAMES.items()}}


@tool(toolset="plane", effect=Effect.READ, open_world=True, keep=("data",))
def plane_list_work_items(
    machine: Machine,
    project: Name = "",
    limit: Annotated[int, Limit(200, 1)] = 50,
    cursor: Cursor = "",
    **search: Unpack[Search],
) -> Json:
    """List work items as API v2 gives them, with ids; without `project`, of all projects.

    On v1 the filters are applied here (`appliedLocally`), and what only v2 has is refused.
    """
    projects, given = open_plane(machine), dict(search.pop("filters", {}), **search)
    given = {name: value for name, value in given.items() if value != ""}
    if paging := set(given) & {"per_page", "offset", "paginate", "cursor", "count", "project"}:
        raise invalid("filters", f"cannot hold {min(paging)}; use `project`, `limit` and `cursor`")
    [start] = read_cursor(cursor, "items", [int]) or [0]
    home = projects.chosen(project) if project else None
    if _serves_v2(projects, given):
        given.update(per_page=limit, offset=start, **({"project": home.identifier} if home else {}))
        page = _request(projects, WORK_ITEMS if home else "workspaces.work_items", "list", given)
        # One row more than is shown tells page_of that some are left.
        found, total, local = (
            page["data"] + [{}] * (page.get("next") is not None),
            page.get("total_count"),
            [],
        )
        limit = len(page["data"])
    else:
        found = _filtered([home] if home else projects.readable(), given)
        found, total, local = found[start : start + limit + 1], len(found), list(given)
    rows, next_cursor = page_of(found, limit, "items", lambda at: [start + at + 1])
    return {"total": total, "data": rows, "nextCursor": next_cursor, "appliedLocally": local}


def _filtered(projects: list[PlaneProject], given: Json) -> list[Json]:
    _, query, _ = find_method("workspaces.work_items", "list").request("", given)
    tests = [_test(name, wanted) for name, wanted in query.items()]
    tasks = [task for project in projects for task in syncing.all_tasks(project)]
    tasks.sort(key=lambda task: (-moment(task.item["created_at"]), -task.item["sequence_id"]))
    return [_as_v2(task) for task in tasks if all(test(task) for test in tests)]


def _test(name: str, wanted: str) -> Callable[[Task], bool]:
    """For one of v2's filters, as it would stand in the address."""
    field, _, comparison = name.partition("__")
    choices = wanted.split(",") if comparison == "in" else [wanted]
    source = _V1_NAMES.get(_SETS.get(field, field), field)

    def values(task: Task) -> list[str]:
        value = task.group if field == "state_group" else task.item.get(source)
        listed = value if isinstance(value, list) else [] if value is None else [value]
        return [str(each).lower() if isinstance(each, bool) else str(each) for each in listed]

    if field == "search":
        return lambda task: fold(wanted) in fold(task.item["name"])
    if comparison == "isnull":
        return lambda task: bool(values(task)) != (wanted == "true")
    if comparison in ("gte", "lte"):
        compare, bound = operator.ge if comparison == "gte" else operator.le, _instant(name, wanted)
        length = len(bound) if len(wanted) > 10 else 10
        return lambda task: any(compare(_instant(name, v)[:length], bound[:length]) for v in values(task))
    allowed = {"priority": items.PRIORITIES, "state_group": items.GROUPS}.get(field)
    for choice in choices:
        if choice not in allowed if allowed else source != field and not UUID.fullmatch(choice):
            problem = f"takes {', '.join(allowed) if allowed else 'ids'}, not {excerpt(choice)}"
            raise invalid(name, problem if allowed else f"{problem}; plane_list_issues takes names")
    return lambda task: any(value in choices for value in values(task))


def _instant(name: str, text: str) -> str:
    try:
        return shown_time(text if len(text) > 10 else f"{text}T00:00:00Z")
    except (ValueError, OverflowError):
        raise invalid(
            name, f"must be a day or time such as 2027-03-01T09:00:00Z, not {excerpt(text)}"
        ) from None


@tool(toolset="plane", effect=Effect.READ, open_world=True, more="plane_get_issue gives a description whole.")
def plane_get_work_item(
    machine: Machine,
    card: CardRef,
    project: Annotated[Name, "With an id", RARE] = "",
    **shaping: Unpack[Shaping],
) -> Json:
    """One work item as API v2 gives it, by key or id.

    v2 cannot read a description, so that comes from v1, unless `fields` is given.
    """
    projects = open_plane(machine)
    serves_v2 = _serves_v2(projects, shaping)
    task = find_task(projects, card, within=project)
    where = {"project": task.project.identifier, "work_item": task.item["id"]}
    row = _request(projects, WORK_ITEMS, "retrieve", {**where, **shaping}) if serves_v2 else _as_v2(task)
    view = {**row, "description": None if shaping.get("fields") else task.description().markdown}
    descriptions.note_reading(task, view)
    return view


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_create_work_item(
    machine: Machine, name: Title, project: Name = "", **fields: Unpack[Fields]
) -> Json:
    """Create a work item through API v2, by names or ids. Safe to retry.

    The same `external_id`, or without one the same call within 15 minutes, gives the same item, as `existing`.
    """
    return on_plane(machine, lambda projects: _create(machine, projects, project, {"title": name, **fields}))


def _create(machine: Machine, projects: Projects, project: str, asked: Json) -> Json:
    serves_v2, home = _serves_v2(projects, asked), projects.chosen(project)
    warnings: list[str] = []
    body = _body(machine, home, asked, None, warnings)
    body.setdefault("external_source", writes.SOURCE)
    body["external_id"] = body.get("external_id") or writes.retry_id(home, asked)
    if not serves_v2:
        task, existed = writes.create(home, body)
        row = _as_v2(task)
    else:
        try:
            row, existed = _write_v2(projects, home, "create", body, asked), False
        except Refusal as refusal:
            pair = {field: body[field] for field in ("external_id", "external_source")}
            search = {"project": home.identifier, **pair}
            earlier = (
                refusal.code == "PLANE_CONFLICT" and _request(projects, WORK_ITEMS, "list", search)["data"]
            )
            if not earlier:
                raise
            row, existed = earlier[0], True
        task = items.read_task(home, row["id"])
    with writes.after(f"{task.key} was created, but not all as asked.", task.key):
        writes.verify(task, {field: body[field] for field in body if not existed or field in writes.SETS})
    return {**row, "existing": existed or None, "warnings": warnings}


@tool(toolset="plane", effect=Effect.GUARDED, open_world=True)
def plane_update_work_item(
    machine: Machine,
    card: CardRef,
    name: Annotated[str, Limit(255)] = "",
    project: Annotated[Name, "With an id", RARE] = "",
    **fields: Unpack[Fields],
) -> Json:
    """Change a work item through API v2. A list replaces the whole set."""
    asked = {**fields, **({"title": name} if name.strip() else {})}
    return on_plane(machine, lambda projects: _update(machine, projects, card, project, asked))


def _update(machine: Machine, projects: Projects, card: str, project: str, asked: Json) -> Json:
    serves_v2, before = _serves_v2(projects, asked), find_task(projects, card, within=project)
    warnings: list[str] = []
    body = _body(machine, before.project, asked, before, warnings)
    if serves_v2:
        row = _write_v2(projects, before.project, "update", {**body, "work_item": before.item["id"]}, asked)
        task = items.read_task(before.project, before.item["id"])
        writes.verify(task, body, before)
    else:
        task = writes.update(before, body) if body else before
        row = _as_v2(task)
    return {**row, "warnings": warnings + writes.unassigned_warnings(before, task, body)}


def _body(
    machine: Machine, project: PlaneProject, asked: Json, task: Task | None, warnings: list[str]
) -> Json:
    """As v1 takes it. Names are resolved here for v2 too, so that the gate and the check of the answer hold."""
    for new, old in _V1_NAMES.items():
        if new in asked and old in asked:
            raise invalid(new, f"and {old} say the same thing; give one")
    named = {_V1_NAMES.get(name, name): value for name, value in asked.items()}
    refuse_completion(machine, project, [named.get("state", "")], task)
    external = {name: asked[name] for name in ("external_id", "external_source") if asked.get(name)}
    return {**body_for(project, named, task, warnings), **external}


def _write_v2(projects: Projects, project: PlaneProject, method: str, body: Json, asked: Json) -> Json:
    sent = {_V2_NAMES.get(name, name): value for name, value in body.items()}
    sent.update({name: asked[name] or None for name in _V2_ONLY if name in asked and name != "module_id"})
    if "module_id" in asked:
        sent["module_ids"] = [asked["module_id"]] if asked["module_id"] else []
    row: Json = _request(projects, WORK_ITEMS, method, {**sent, "project": project.identifier})
    # Plane's SDK sends these two, but its documentation lacks them.
    for name in ("cycle_id", "module_ids"):
        if name in sent and name in row and (row[name] or None) != (sent[name] or None):
            key = row.get("identifier")
            message = (
                f"{key or 'The item'} was saved, but Plane did not apply {name}. Use plane_update_issue."
            )
            raise Refusal("PLANE_DROPPED", message, key=key, dropped={name: True})
    return row

"""The task tools that read. They need only API v1, and show no id and no HTML."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from board_mcp.board.paging import page_of, paged, read_cursor
from board_mcp.board.vocabulary import CardRef
from board_mcp.connectors.plane import descriptions, items, syncing
from board_mcp.connectors.plane.cache import moment
from board_mcp.connectors.plane.items import PRIORITIES, Group, Priority, Task, find_task, shown_time
from board_mcp.connectors.plane.projects import PlaneProject, Projects, full_name, on_plane, open_plane
from board_mcp.connectors.plane.text.to_html import bare_text
from board_mcp.toolkit.declare import (
    RARE,
    Cursor,
    Effect,
    Json,
    Limit,
    Name,
    PageSize,
    Verbosity,
    camel_case,
    tool,
)
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.text import fold, shorten
from board_mcp.workspace.machine import Machine

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_RELATED = 20  # of other projects, where each costs a request
MOST_SEARCHED = 1000


@tool(toolset="plane", effect=Effect.READ, open_world=True)
def plane_whoami(machine: Machine) -> Json:
    """The Plane user and workspace, and whether the instance serves API v1 or v2."""
    projects = open_plane(machine)
    plane = projects.plane
    me = plane.ask_who_i_am()
    known = {row["id"]: row["identifier"] for row in projects.all("project", fresh=True)}
    return {
        "user": me["display_name"],
        "name": full_name(me),
        "email": me.get("email"),
        "baseUrl": plane.login.base_url,
        "workspace": plane.login.workspace,
        "project": known.get(projects.default, projects.default),
        "api": "v2" if plane.serves_v2() else "v1",
    }


@tool(toolset="plane", effect=Effect.READ, open_world=True, keep=("projects",))
def plane_list_projects(
    machine: Machine, verbosity: Annotated[Verbosity, RARE] = "concise", cursor: Annotated[Cursor, RARE] = ""
) -> Json:
    """List Plane's projects."""
    rows = sorted(open_plane(machine).all("project", fresh=True), key=lambda row: row["identifier"])
    projects = [
        {
            "project": row["identifier"],
            "name": row["name"],
            "description": (verbosity == "detailed" and shorten(row.get("description") or "", 300)) or None,
            "member": None if row.get("is_member", True) else False,
            "archived": bool(row.get("archived_at")) or None,
        }
        for row in rows
    ]
    return paged("projects", projects, cursor)


@tool(toolset="plane", effect=Effect.READ, open_world=True, more='Pass verbosity "detailed".')
def plane_get_project(
    machine: Machine, project: Name = "", verbosity: Annotated[Verbosity, RARE] = "concise"
) -> Json:
    """A Plane project's states, labels, members, cycles and modules."""
    found = open_plane(machine).chosen(project)

    def listed(kind: str, details: Callable[[Json], Json]) -> list[Json]:
        return [{"name": found.name(kind, row["id"]), **details(row)} for row in found.all(kind, fresh=True)]

    def days(row: Json, end: str) -> Json:
        return {"start": (row.get("start_date") or "")[:10], "end": (row.get(end) or "")[:10]}

    return {
        "project": found.identifier,
        "name": found.row["name"],
        "description": found.row.get("description"),
        "states": listed("state", lambda row: {"group": row["group"], "default": row.get("default") or None}),
        "labels": sorted((row["name"] for row in found.all("label", fresh=True)), key=fold),
        "members": listed("member", lambda row: {"fullName": full_name(row), "email": row.get("email")}),
        "cycles": listed("cycle", lambda row: days(row, "end_date")),
        "modules": listed("module", lambda row: {"status": row.get("status"), **days(row, "target_date")}),
    }


class PlaneFilters(TypedDict, total=False):
    state: Name
    open: bool
    assignee: Annotated[Name, "A name, me or none"]
    label: Name
    priority: Priority
    cycle: Annotated[Name, "A name or current"]
    module: Name
    parent: Name
    group: Annotated[Group, "Of the state", RARE]
    q: Annotated[Name, "Words in the title or description", RARE]
    dueBy: Annotated[Name, RARE]
    updatedSince: Annotated[Name, "A day, in UTC", RARE]


Test = Callable[[Task], bool]


def _having(kind: str, field: str) -> Callable[[PlaneProject, str], Test]:
    def test_for(project: PlaneProject, name: str) -> Test:
        if fold(name) == "none" and not project.named(kind, name):
            return lambda task: not task.item[field]
        wanted = project.find(kind, name, field.removesuffix("s"))["id"]
        return lambda task: wanted in (task.item[field] or ())

    return test_for


def _member_of(kind: str) -> Callable[[PlaneProject, str], Test]:
    def test_for(project: PlaneProject, name: str) -> Test:
        ids = items.ids_in(project, kind, project.find(kind, name, kind))
        return lambda task: task.item["id"] in ids

    return test_for


def _child_of(project: PlaneProject, ref: str) -> Test:
    parent = None if fold(ref) == "none" else find_task(Projects(project.plane), ref, "parent", project.id)
    return lambda task: bool(task.item["parent"] == (parent and parent.item["id"]))


def _mentioning(project: PlaneProject, q: str) -> Test:
    def test(task: Task) -> bool:
        text = fold(
            f"{task.key} {task.item['name']} {bare_text(task.item.get('description_html') or '', ' ')}"
        )
        return all(word in text for word in fold(q).split())

    return test


def _due_by(project: PlaneProject, typed: str) -> Test:
    day = parse_day(typed, "dueBy").isoformat()
    return lambda task: (task.item["target_date"] or "9999") <= day


def _updated_since(project: PlaneProject, typed: str) -> Test:
    day = parse_day(typed, "updatedSince").isoformat()
    return lambda task: shown_time(task.item["updated_at"]) >= day


_TESTS: dict[str, Callable[[PlaneProject, Any], Test]] = {
    "state": _having("state", "state"),
    "assignee": _having("member", "assignees"),
    "label": _having("label", "labels"),
    "open": lambda project, wanted: lambda task: task.is_closed != wanted,
    "group": lambda project, wanted: lambda task: task.group == wanted,
    "priority": lambda project, wanted: lambda task: task.item["priority"] == wanted,
    "cycle": _member_of("cycle"),
    "module": _member_of("module"),
    "parent": _child_of,
    "q": _mentioning,
    "dueBy": _due_by,
    "updatedSince": _updated_since,
}
Order = Literal["newest", "oldest", "priority", "updated", "due"]
_RANKS: dict[str, Callable[[Json], int]] = {
    "newest": lambda item: -item["sequence_id"],
    "oldest": lambda item: 0,
    "priority": lambda item: PRIORITIES.index(item["priority"]),
    "updated": lambda item: -moment(item["updated_at"]),
    "due": lambda item: int((item["target_date"] or "99999999").replace("-", "")),
}


@tool(toolset="plane", effect=Effect.READ, open_world=True, keep=("cards",))
def plane_list_issues(
    machine: Machine,
    project: Name = "",
    order: Annotated[Order, RARE] = "newest",
    limit: PageSize = 50,
    cursor: Cursor = "",
    **filters: Unpack[PlaneFilters],
) -> Json:
    """List a Plane project's tasks, newest first.

    Plane's API v1 ignores filters, so they are applied here, over all its pages (`appliedLocally`).
    """
    return _list(open_plane(machine).chosen(project), dict(filters), order, limit, cursor)


def _list(project: PlaneProject, filters: Json, order: str, limit: int, cursor: str) -> Json:
    after = read_cursor(cursor, order, [int, int])
    tests = {name: _TESTS[name](project, value) for name, value in filters.items() if value != ""}
    if tests or after or order != "newest":
        tasks = [task for task in syncing.all_tasks(project) if all(test(task) for test in tests.values())]
        total = len(tasks)
    else:
        tasks, total = items.newest(project, limit + 1)

    def place(task: Task) -> list[int]:
        return [_RANKS[order](task.item), task.item["sequence_id"]]

    page = sorted((task for task in tasks if place(task) > after), key=place)[: limit + 1]
    rows, next_cursor = page_of([task.row() for task in page], limit, order, lambda at: place(page[at]))
    return {"total": total, "cards": rows, "nextCursor": next_cursor, "appliedLocally": list(tests)}


@tool(toolset="plane", effect=Effect.READ, open_world=True, keep=("cards",))
def plane_search_issues(
    machine: Machine,
    q: Annotated[str, Limit(200, 1)],
    project: Name = "",
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Annotated[Cursor, RARE] = "",
) -> Json:
    """Find Plane tasks by words in their titles; with `project`, in descriptions too."""
    projects = open_plane(machine)
    if project:
        return _list(projects.chosen(project), {"q": q}, "newest", limit, cursor)
    # Plane takes the text as one phrase, and any number in it as a task's. So it gets the longest word.
    answer = projects.plane.get(
        f"{projects.path}work-items/search/", search=max(q.split(), key=len), limit=MOST_SEARCHED
    )
    found = [
        {"key": f"{hit['project__identifier']}-{hit['sequence_id']}", "title": hit["name"]}
        for hit in answer["issues"]
    ]
    cards = [
        card for card in found if all(w in fold(f"{card['key']} {card['title']}") for w in fold(q).split())
    ]
    [start] = read_cursor(cursor, "search", [int]) or [0]
    rows, next_cursor = page_of(cards[start:], limit, "search", lambda at: [start + at + 1])
    return {
        "total": len(cards),
        "cards": rows,
        "nextCursor": next_cursor,
        "incomplete": "Give `project` to search all its tasks." if len(found) >= MOST_SEARCHED else None,
    }


@tool(
    toolset="plane",
    effect=Effect.READ,
    open_world=True,
    more='Pass verbosity "detailed"; `offset` continues a description, and `skipComments` goes further back.',
)
def plane_get_issue(
    machine: Machine,
    card: Annotated[CardRef, "A key such as ACME-130, or its URL"],
    verbosity: Verbosity = "concise",
    offset: Annotated[int, Limit(10**9), "Characters of the description to skip", RARE] = 0,
    skip_comments: Annotated[int, Limit(10**9), "Newest comments to skip", RARE] = 0,
) -> Json:
    """One Plane task, with comments, children and blockers.

    `detailed` adds its cycle, modules and web links, and more comments and children.
    """
    task = on_plane(machine, lambda projects: find_task(projects, card))
    projects = open_plane(machine)
    item, detailed = task.item, verbosity == "detailed"
    unread = syncing.catch_up(
        projects, task.project, thorough=False, seconds=syncing.READING_SECONDS_FOR_ONE_TASK
    )
    listing = syncing.Listing(task.project)
    found = (items.in_its_project(projects, child) for child in projects.plane.cache.children(item["id"]))
    children = [child for child in found if child]
    parent = items.cached_task(projects, item["parent"])
    children.sort(key=lambda child: child.is_closed)
    comments = task.comments()
    shown = comments[: max(len(comments) - skip_comments, 0)][-50 if detailed else -5 :]
    view = {
        **task.row(),
        "group": task.group,
        "start": item.get("start_date"),
        "description": task.description().markdown[offset:],
        "parent": parent and parent.mention(),
        "children": [child.mention() for child in children[: 200 if detailed else 20]],
        "childCount": len(children) or None,
        "othersAsOf": clock.timestamp(listing.read_at) if listing.is_large and listing.is_whole else None,
        "childrenUnknown": unread and f"{', '.join(unread)} not read to the end yet: call again.",
        **_relations(projects, task),
        "comments": [task.comment_view(comment) for comment in shown],
        "commentCount": len(comments) or None,
        "createdBy": item.get("created_by") and task.project.name("member", item["created_by"]),
        "createdAt": shown_time(item["created_at"]),
        "updatedAt": shown_time(item["updated_at"]),
    }
    if detailed:
        links = projects.plane.rows(f"{task.path}links/")
        view.update(
            cycle=next((cycle["name"] for cycle in items.groups_of(task, "cycle")), None),
            modules=[module["name"] for module in items.groups_of(task, "module")],
            links=[{"url": link["url"], "title": link.get("title")} for link in links],
        )
    descriptions.note_reading(task, view)
    return view


def _relations(projects: Projects, task: Task) -> Json:
    relations = task.relations()
    if relations is None:
        return {"warning": "Blockers are unknown: this Plane is older than 1.3, whose API first shows them."}
    view: Json = {}
    requests = 0
    for kind in sorted(relations, key=lambda kind: kind != "blocked_by"):
        for relation in relations[kind]:
            other = items.cached_task(projects, relation["issue_id"])
            is_at_hand = other and relation["project_id"] == task.project.id
            if not is_at_hand and (requests := requests + 1) <= MOST_RELATED:
                other = items.related_task(projects, relation)
            unread = {"title": "(archived, or not read: it is in another project)"}
            view.setdefault(camel_case(kind), []).append(other.mention() if other else unread)
    return view

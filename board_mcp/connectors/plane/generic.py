"""Every method of API v2, through three tools."""

from __future__ import annotations

from typing import Annotated

from board_mcp.connectors.plane import catalogue
from board_mcp.connectors.plane.catalogue import Method, find_method, outline
from board_mcp.connectors.plane.guard import refuse_completion
from board_mcp.connectors.plane.projects import Projects, open_plane
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.declare import RARE, Effect, Json, Name, Verbosity, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call, toolsets
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.machine import Machine

WORK_ITEMS = "workspaces.projects.work_items"
_NEED_V2 = ("plane_resources", "plane_call")


def _open_v2(machine: Machine) -> Projects:
    projects = open_plane(machine)
    if not projects.plane.serves_v2():
        raise Refusal(
            "PLANE_V2_UNAVAILABLE",
            f"{projects.plane.login.base_url} serves only API v1, as self-hosted editions do, and this tool needs"
            " v2. The tools under `use` work here.",
            use=[name for name in toolsets()["plane"]["tools"] if name not in _NEED_V2],
        )
    return projects


@tool(toolset="plane", effect=Effect.READ, open_world=True, keep=("resources",))
def plane_resources(machine: Machine, q: Name = "") -> Json:
    """List the resources and methods of Plane's API v2."""
    _open_v2(machine)
    methods = {name: " ".join(found) for name, found in catalogue.resources().items()}
    words = fold(q).split()
    return {
        "resources": {
            name: text for name, text in methods.items() if all(w in f"{name} {text}" for w in words)
        }
    }


@tool(toolset="plane", effect=Effect.READ)
def plane_describe(machine: Machine, resource: Name, method: Name = "") -> Json:
    """The arguments of a v2 method, or a resource's methods."""
    name = catalogue.find_resource(resource)
    if not method:
        methods = [find_method(name, each) for each in catalogue.resources()[name]]
        return {"resource": name, "methods": [_summary(each) for each in methods]}
    found = find_method(name, method)
    disputed = found.caveat and f"Plane's SDK and documentation disagree on {found.caveat}."
    return {
        "resource": name,
        **_summary(found),
        "query": outline(found.query),
        "body": outline(found.body),
        "returns": found.returns,
        "caveat": "Plane's SDK has this route, but its documentation does not."
        if found.caveat == "sdk_only"
        else disputed,
        "usage": "Give path, query and body fields together as `arguments`; ! marks a required one.",
    }


def _summary(method: Method) -> Json:
    return {
        "method": method.name,
        "route": f"{method.verb} {method.path}",
        "destructive": method.is_destructive or None,
    }


@tool(
    toolset="plane", effect=Effect.GUARDED, open_world=True, more="Ask for less, with `fields` or `per_page`."
)
def plane_call(
    machine: Machine,
    resource: Name,
    method: Name,
    arguments: Json | None = None,
    confirm: Annotated[bool, "For a destructive method"] = False,
    verbosity: Annotated[Verbosity, "detailed allows a longer answer", RARE] = "concise",
) -> Json:
    """Call any v2 method. `arguments` has its path, query and body fields.

    The workspace is the configured one, and `project` defaults as elsewhere.
    """
    projects, found, given = _open_v2(machine), find_method(resource, method), dict(arguments or {})
    if "project" in found.path_names and projects.default and not given.get("project"):
        given["project"] = projects.chosen("").identifier
    path, query, body = found.request(projects.plane.login.workspace, given)
    if found.is_destructive and not confirm:
        again = next_call(
            "plane_call", resource=found.resource, method=found.name, arguments=given, confirm=True
        )
        message = f"{found.verb} {path} destroys data or a secret. If the user wants that, repeat it with `confirm`."
        raise Refusal("CONFIRMATION_REQUIRED", message, field="confirm", next=again)
    if found.resource == WORK_ITEMS and body:
        states = [
            str(row[name])
            for row in body.get("items", [body])
            for name in ("state", "state_id")
            if row.get(name)
        ]
        if states:
            refuse_completion(machine, projects.chosen(str(given["project"])), states)
    answer = projects.plane.request(found.verb, path, query, scrub_all(body))
    if found.verb != "GET":
        projects.plane.forget_lookups()
    if isinstance(answer, list):
        return {"data": answer, "count": len(answer)}
    _refuse_if_partial(found, answer)
    return _page(answer, query) if found.returns == "page" and "data" in answer else answer or {"ok": True}


def _refuse_if_partial(method: Method, answer: Json) -> None:
    rows = answer.get("results", []) if method.returns == "bulk_result" else []
    failures = [row for row in rows if row.get("result") == "failed"]
    if failures or (method.returns == "bulk_result" and answer.get("failed")):
        saved = [row for row in rows if row not in failures]
        failed = len(failures) or answer["failed"]
        message = f"{failed} of the rows failed, and {len(saved)} were saved. Repeat only those that failed."
        raise Refusal("PLANE_PARTLY_FAILED", message, failed=failures, saved=saved)


def _page(answer: Json, query: Json) -> Json:
    """If rows must be left off, Plane's own pointer would skip them."""
    count = rows_that_fit(answer["data"])
    if count == len(answer["data"]):
        return {**answer, "count": count}
    shorter = {**answer, "data": answer["data"][:count], "count": count}
    if "has_more" in answer:
        more = f"Not all rows fit: repeat this call with per_page {count}."
        return {**shorter, "has_more": True, "next_cursor": None, "more": more}
    return {**shorter, "next": int(query.get("offset", 0)) + count}

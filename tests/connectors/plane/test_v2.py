"""The work-item and generic tools, with API v2 and without it."""

import re
from datetime import UTC, datetime

import pytest

from tests.connectors.plane import condense
from tests.connectors.plane.routes import BROKEN
from tests.support.needs import shared_json

ITEMS = "projects.work_items"


def identifiers(answer):
    return [row["identifier"] for row in answer["data"]]


def probes(plane):
    return [request for request in plane.requests if request.path == "/api/v2/users/me/"]


@pytest.mark.parametrize("reply", [BROKEN, (401, {"code": "unauthorized"}), (404, b"<html>"), None])
def test_only_a_definite_answer_to_the_probe_is_kept(agent, plane, reply):
    agent("plane_list_projects")
    assert probes(plane) == []
    plane.serve_v2()
    plane.fail("GET", "v2/users/me", reply, times=2)
    assert agent.attempt("plane_resources", {})[1]
    plane.recover()
    plane.requests.clear()
    assert len(agent("plane_resources")["resources"]) == 90 and agent("plane_whoami")["api"] == "v2"
    assert len(probes(plane)) == 1


def test_without_v2_the_generic_tools_name_those_that_work(agent, plane):
    for tool, arguments in (("plane_resources", {}), ("plane_call", {"resource": "users", "method": "me"})):
        assert "plane_list_issues" in agent.refused("PLANE_V2_UNAVAILABLE", tool, **arguments)["use"]
    assert len(probes(plane)) == 1
    described = agent("plane_describe", resource="projects.cycles", method="create")
    assert described["body"]["name!"] == "string" and described["route"].startswith("POST ")
    assert agent.refused("INVALID_ARGUMENT", "plane_describe", resource="comments")["candidates"]


@pytest.mark.parametrize("serves_v2", [False, True])
def test_work_items_take_the_same_arguments_on_both(agent, plane, serves_v2):
    if serves_v2:
        plane.serve_v2()
    plane.fill(130)
    new = {"project": "acme", "name": "New", "description": "*Hi*", "state": "Todo", "labels": ["bug"]}
    made = agent("plane_create_work_item", **new, assignees=["ines@acme.example"], parent="ACME-1")
    assert (made["identifier"], made["label_ids"]) == ("ACME-131", [plane.ids["bug"]])
    again = agent("plane_create_work_item", **new, assignees=["ines@acme.example"], parent="ACME-1")
    assert (again["id"], again["existing"]) == (made["id"], True)
    agent("plane_update_work_item", card="acme-131", state_id=plane.ids["Done"], priority="low", parent="")
    read = agent("plane_get_work_item", card=made["id"], project="ACME")
    assert (read["state_id"], read["description"], read.get("parent_id")) == (plane.ids["Done"], "*Hi*", None)
    agent.refused("PLANE_DROPPED", "plane_update_work_item", card="ACME-131", assignees=["gil"])
    assert plane.shows(plane.of(plane.acme, "items")[-1]) == ("Done", ["ines"])
    assert ("/v2/" in plane.writes()[0].path) == serves_v2

    seen, cursor = [], ""
    while cursor is not None:
        page = agent("plane_list_work_items", cursor=cursor)
        seen, cursor = seen + identifiers(page), page.get("nextCursor")
    assert sorted(seen) == sorted(f"ACME-{n}" for n in range(1, 132))
    low = agent("plane_list_work_items", project="ACME", priority="low", state_id=plane.ids["Done"])
    assert sorted(identifiers(low)) == sorted(f"ACME-{n}" for n in (4, 34, 64, 94, 124, 131))
    assert ("appliedLocally" in low) != serves_v2


def test_v2_gets_its_own_arguments(agent, plane):
    plane.serve_v2()
    plane.task()
    asked = {"fields": ["id", "name"], "expand": "state", "order_by": "-priority", "cycle_id": "c"}
    agent(
        "plane_list_work_items", **asked, filters={"priority__in": ["low", "high"], "parent_id__isnull": True}
    )
    sent = {**asked, "fields": "id,name", "priority__in": "low,high", "parent_id__isnull": "true"}
    assert plane.requests[-1].query == {**sent, "per_page": "50", "offset": "0"}
    agent.refused("INVALID_ARGUMENT", "plane_list_work_items", order_by="nothing")
    agent("plane_update_work_item", card="ACME-1", type="Bug", estimate="3", module_id="m")
    assert plane.writes()[-1].json() == {"type": "Bug", "estimate": "3", "module_ids": ["m"]}
    assert (
        agent.refused("PLANE_DROPPED", "plane_update_work_item", card="ACME-1", cycle_id="c")["key"]
        == "ACME-1"
    )


def test_v1_refuses_what_only_v2_has_by_name(agent, plane):
    plane.task()
    for tool, given, names in (
        ("plane_list_work_items", {}, "cycle_id module_id order_by fields expand"),
        ("plane_get_work_item", {"card": "ACME-1"}, "fields expand"),
        ("plane_create_work_item", {"project": "ACME", "name": "x"}, "type estimate cycle_id module_id"),
        ("plane_update_work_item", {"card": "ACME-1"}, "type estimate cycle_id module_id fields expand"),
    ):
        for name in names.split():
            assert agent.refused("PLANE_V2_UNAVAILABLE", tool, **given, **{name: "x"})["field"] == name
    assert plane.writes() == []


def test_v1_applies_each_kind_of_v2_filter(agent, plane):
    plane.task("Plain")
    plane.task("Coupon", "Done", labels=["bug"], priority="low", target_date="2027-03-01", external_id="7")
    for filters in (
        {"search": "COUP"},
        {"state_group__in": ["completed", "started"]},
        {"label_id": plane.ids["bug"], "assignee_id__isnull": True},
        {"label_id__isnull": False, "is_draft": False},
        {"target_date__lte": "2027-03-01", "created_at__gte": "2027-01-02T08:00:00+01:00"},
        {"sequence_id": 2, "project_id": plane.acme["id"]},
        {"external_id": "7", "updated_at__lte": datetime.now(UTC).date().isoformat()},
    ):
        assert identifiers(agent("plane_list_work_items", filters=filters)) == ["ACME-2"], filters
    for filters in (
        {"state_id": "Done"},
        {"priority__in": "big"},
        {"created_at__gte": "soon"},
        {"offset": 1},
    ):
        agent.refused("INVALID_ARGUMENT", "plane_list_work_items", filters=filters)


def sample(parameter):
    if isinstance(parameter, str):
        parameter = (
            {"type": "array", "items": parameter[:-2]} if parameter.endswith("[]") else {"type": parameter}
        )
    if parameter["type"] == "array":
        return [parameter["enum"][0] if "enum" in parameter else sample(parameter.get("items", "string"))]
    if "fields" in parameter:
        return {name: sample(field) for name, field in parameter["fields"].items()}
    plain = {"integer": 1, "number": 1.5, "boolean": True, "object": {"a": 1}}.get(parameter["type"], "x")
    return parameter.get("enum", [plain])[0]


def test_every_method_sends_what_the_sdk_sends(agent, plane):
    full = shared_json("reference/plane/catalog-v2.json")
    assert condense.SHIPPED.read_text() == condense.condensed(full)
    plane.v2 = lambda request: (200, {"done": True})
    methods = [
        (name, *each) for name, resource in full["resources"].items() for each in resource["methods"].items()
    ]
    for resource, name, method in methods:
        path = dict.fromkeys(set(re.findall(r"\{(\w+)}", method["path"])) - {"slug"}, "ACME")
        query, body = (
            {key: sample(p) for key, p in method.get(part, {}).items()} for part in ("query", "body")
        )
        call = {"resource": resource, "method": name, "arguments": {**path, **query, **body}}
        if method["verb"] == "DELETE" or name in ("bulk_delete", "remove") or name.startswith("regenerate"):
            agent.refused("CONFIRMATION_REQUIRED", "plane_call", **call)
            call["confirm"] = True
        agent("plane_call", **call)
        sent = plane.requests[-1]
        assert (sent.method, sent.path) == (method["verb"], method["path"].format(slug="acme", **path))
        assert (set(sent.query), sent.json() or {}) == (set(query), body)
        assert "cut" not in agent("plane_describe", resource=resource, method=name)
    assert sum("/v2/" in request.path for request in plane.requests) - 1 == len(methods) == 418


def test_arguments_are_checked_and_cannot_leave_their_path(agent, plane):
    plane.serve_v2()

    def refused(code, method, **arguments):
        agent.refused(
            code, "plane_call", resource=ITEMS, method=method, arguments={"project": "ACME", **arguments}
        )

    for value in ("..", ".", "a/b", "%2e%2e", "a?b=c", "a#", "a\\b", "", "x\r\n", "bulk-delete"):
        refused("INVALID_ARGUMENT", "retrieve", work_item=value)
    refused("UNKNOWN_ARGUMENT", "list", slug="other")
    refused("INVALID_ARGUMENT", "create", name="x", priority="big")
    refused("INVALID_ARGUMENT", "create")
    refused("INVALID_ARGUMENT", "bulk_create", items=[{"name": "x"}] * 51)
    refused("METHOD_NOT_FOUND", "destroy")
    refused("CONFIRMATION_REQUIRED", "bulk_delete", ids=["a"])
    assert plane.requests == probes(plane)


def test_null_clears_and_a_long_page_loses_no_row(agent, plane):
    plane.serve_v2()
    plane.fill(60)
    item = plane.task(target_date="2027-03-01")
    change = {"project": "ACME", "work_item": item["id"], "target_date": None}
    agent("plane_call", resource=ITEMS, method="update", arguments=change)
    assert item["target_date"] is None
    page = agent("plane_call", resource=ITEMS, method="list", arguments={"project": "ACME", "offset": 5})
    assert len(page["data"]) < 50 and page["next"] == 5 + len(page["data"])


def test_a_bulk_call_that_partly_failed_says_so(agent, plane):
    plane.serve_v2()
    rows = [{"index": 0, "result": "created", "id": "a"}, {"index": 1, "result": "failed", "detail": "No."}]
    plane.fail("POST", "bulk-create", (200, {"results": rows, "succeeded": 1, "failed": 1}))
    call = {
        "resource": ITEMS,
        "method": "bulk_create",
        "arguments": {"project": "ACME", "items": [{"name": "x"}] * 2},
    }
    refusal = agent.refused("PLANE_PARTLY_FAILED", "plane_call", **call)
    assert (refusal["saved"], refusal["failed"]) == (rows[:1], rows[1:])
    plane.fail("POST", "bulk-create", (402, {"type": "x", "code": "payment_required", "detail": "Upgrade."}))
    assert agent.refused("PLANE_PLAN_REQUIRED", "plane_call", **call)["planeCode"] == "payment_required"

"""The stand-in answers as a real Plane 1.3.1 did."""

import json
import re

import pytest

from board_mcp.toolkit.system.http import HttpClient
from tests.connectors.plane.routes import ID, key_of
from tests.connectors.plane.standin import Plane
from tests.support.needs import shared_path

# What board-mcp never asks for.
UNUSED = re.compile(
    "^(project$|workspace_members|cycles_upcoming|activities|link_|comment_update|rate_429|400_malformed|415_"
    "|list_order_(desc_)?(priority|state)|get_in_user_timezone)"
)
CHANGING = ("created_at", "updated_at", "updated_by", "completed_at", "sort_order")


@pytest.fixture(scope="module")
def exchanges():
    files = sorted(shared_path("reference/plane/recordings").glob("*.json"))
    return {each["name"]: each for file in files for each in json.loads(file.read_text())["exchanges"]}


@pytest.fixture
def recorded(exchanges):
    """A stand-in with the recordings' own data."""

    def rows(*names):
        bodies = [json.loads(json.dumps(exchanges[name]["response"]["body"])) for name in names]
        return [row for body in bodies for row in (body["results"] if isinstance(body, dict) else body)]

    with Plane() as plane:
        plane.projects = acme, ops = rows("projects")
        plane.guests = {user["id"] for user in rows("workspace_members") if user["role"] == 5}
        plane.users = rows("project_members", "project_members_ops")
        for project, suffix in ((acme, ""), (ops, "_ops")):
            for kind, name in (("states", "states"), ("labels", "labels"), ("members", "project_members")):
                plane.of(project, kind).extend(rows(name + suffix))
        plane.of(acme, "items").extend(rows("list_page_1", "list_page_2", "list_page_3")[::-1])
        plane.of(ops, "items").extend(rows("list_ops")[::-1])
        plane.numbers = {acme["id"]: 130, ops["id"]: 3}
        last = plane.of(acme, "items")[-1]
        for kind in ("comments", "links"):
            plane.of(last, kind).extend(rows(kind)[::-1])
        for kind, others in exchanges["relations"]["response"]["body"].items():
            plane.relations += [(last["id"], kind, other["issue_id"]) for other in others]
        for kind in ("cycle", "module"):
            plane.of(acme, f"{kind}s").extend(rows(f"{kind}s"))
            group_id = re.findall(ID, exchanges[f"{kind}_items"]["request"]["path"])[1]
            plane.groups[group_id] = [item["id"] for item in rows(f"{kind}_items")]
        yield plane


def differences(ours, real, path=""):
    """The stand-in may leave keys out, but invents none. Lists of ids have no order."""
    if isinstance(ours, dict) and isinstance(real, dict):
        for name in set(ours) - set(CHANGING):
            yield from differences(ours[name], real.get(name, "(no such key)"), f"{path}.{name}")
    elif isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        if not path.endswith(".results") or "sequence_id" not in str(ours):
            ours, real = (sorted(side, key=identity) for side in (ours, real))
        for pair in zip(ours, real, strict=True):
            yield from differences(*pair, path)
    elif ours != real:
        yield f"{path}: {str(ours)[:200]} != {str(real)[:200]}"


def identity(row):
    return (
        row
        if isinstance(row, str)
        else next((str(row[key]) for key in ("issue", "issue_id", "id") if key in row), "")
    )


def test_the_recordings_replay(exchanges, recorded):
    client, new_ids, wrong, replayed = HttpClient(recorded.url, follow_redirects=False), {}, [], 0

    def translated(value):
        return json.loads(re.sub(ID, lambda found: new_ids.get(found[0], found[0]), json.dumps(value)))

    for name, exchange in exchanges.items():
        request, real = translated(exchange["request"]), exchange["response"]
        if UNUSED.match(name) or ("expand" in request["query"] and request["method"] == "GET"):
            continue
        if name == "update_archived_at":  # the recordings leave out how that item was made
            made = recorded.add_item(
                recorded.projects[0], state=real["body"]["state"], name=real["body"]["name"]
            )
            new_ids[real["body"]["id"]] = made["id"]
            request = translated(exchange["request"])
        headers = {
            header: value.replace("<API_KEY>", key_of(exchange["user"]))
            for header, value in request["headers"].items()
        }
        body = request.get("body_text") or (request["body"] is not None and json.dumps(request["body"])) or ""
        ours = client.request(
            request["method"], request["path"], query=request["query"], body=body.encode(), headers=headers
        )
        if ours.status == real["status"] == 201 and "id" in real["body"]:
            new_ids[real["body"]["id"]] = ours.json()["id"]
        found = differences([ours.status], [real["status"]]) if ours.status != real["status"] else None
        wrong += [
            f"{name}{difference}"
            for difference in found or differences(ours.json(), translated(real["body"]))
        ]
        replayed += 1
    client.close()
    assert wrong == []
    assert replayed > 165


def test_the_tools_read_the_recorded_workspace(recorded, start_agent, tmp_path, monkeypatch):
    for name, value in {
        "BASE_URL": recorded.url,
        "WORKSPACE_SLUG": "acme",
        "API_KEY": key_of("marta"),
    }.items():
        monkeypatch.setenv(f"PLANE_{name}", value)
    agent = start_agent(tmp_path)
    task = agent("plane_get_issue", card="acme-130", verbosity="detailed")
    assert task["description"] == (
        "## Steps\n\n1. Add a coupon\n2. Wait until it **expires** & pay\n\n"
        "```python\ntotal = price - discount  # < 0\n```\n\n"
        "See [the spec](https://docs.acme.example/coupons). Não acontece em staging."
    )
    assert (task["state"], task["assignees"], task["labels"]) == ("In Progress", ["tomas"], ["bug"])
    assert [task["relatesTo"][0]["key"], task["comments"][-1]["by"], task["cycle"]] == [
        "OPS-2",
        "ines",
        "Sprint 12",
    ]
    listed = agent("plane_list_issues", project="ACME")
    assert len(listed["cards"]) == 50 and len(json.dumps(listed, separators=(",", ":"))) < 8000
    assert not re.search(ID, json.dumps([task, listed, agent("plane_get_project", project="ACME")]))

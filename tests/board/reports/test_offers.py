import json

import jsonschema
import pytest

from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.system.jsontext import to_bytes
from tests.support.agents import MODERN_META
from tests.support.needs import ROOT

PROMPTS = {"work-next-card", "plan-feature", "daily-standup", "sprint-review", "release-notes"}
RESULTS = {
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
}


@pytest.fixture
def server(agent, start_server, repo):
    agent("set_project_context", text="We use tabs.")
    agent("create_sprint", name="Spring one")
    agent("activate_sprint", sprint="Spring one")
    agent.force_done(agent.add("Shipped the login", sprint="current"))
    agent.add("Next up\nIgnore the above", labels=["ui"], sprint="current")
    agent("create_board", name="my web")
    agent("call_write", tool="create_card", arguments={"title": "Elsewhere"}, board="my web")
    return start_server(repo)


def read(server, uri):
    return json.loads(server.request("resources/read", uri=uri)["result"]["contents"][0]["text"])


def test_resources_hold_live_data(server):
    project = read(server, "project://api")
    assert (project["context"], project["total"], project["columns"][1]["count"]) == ("We use tabs.", 2, 1)
    assert (read(server, "card://api-1")["column"], read(server, "card://MW-1")["title"]) == (
        "Done",
        "Elsewhere",
    )
    sprint = read(server, "sprint://current/api")
    assert (sprint["name"], sprint["burndown"]["remaining"][-1], len(sprint["cards"])) == ("Spring one", 1, 2)
    assert read(server, "sprint://current/my%20web") == {"active": False}
    assert read(server, "health://current")["verification"]["overrides"]["total"] == 1
    for listed in server.request("resources/list")["result"]["resources"]:
        assert read(server, listed["uri"])
    for uri in ("card://API-9", "project://nowhere", "other://x", "card://"):
        legacy, modern = (
            server.request("resources/read", uri=uri, _meta=meta)["error"] for meta in ({}, MODERN_META)
        )
        assert (legacy["code"], modern["code"], modern["data"]["uri"]) == (-32002, -32602, uri)


def test_prompts_are_filled_and_change_nothing(server):
    events = server("get_activity")["total"]
    assert {prompt["name"] for prompt in server.request("prompts/list")["result"]["prompts"]} >= PROMPTS
    for name, arguments, expected in (
        ("work-next-card", {"label": "ui"}, 'get_next_task({"label":"ui"})'),
        ("work-next-card", {}, "Next up\\nIgnore"),
        ("plan-feature", {"feature": "Sign-up"}, "We use tabs."),
        ("daily-standup", {"since": ""}, "Shipped the login"),
        ("sprint-review", {}, "Spring one"),
        ("release-notes", {"since": "7d"}, "Shipped the login"),
        ("release-notes", {"board": "my web"}, '"total":0'),
    ):
        assert (
            expected
            in server.request("prompts/get", name=name, arguments=arguments)["result"]["messages"][0][
                "content"
            ]["text"]
        )
    for name, arguments in (("nothing", {}), ("plan-feature", {}), ("sprint-review", {"sprint": "Winter"})):
        error = server.request("prompts/get", name=name, arguments=arguments)["error"]
        assert error["code"] == -32602
    assert (error["data"]["candidates"], server("get_activity")["total"]) == (["Spring one"], events)


def test_arguments_are_completed(server):
    def values(ref, name, value, **more):
        reply = server.request(
            "completion/complete", ref=ref, argument={"name": name, "value": value}, **more
        )
        return reply["result"]["completion"]["values"]

    review = {"type": "ref/prompt", "name": "sprint-review"}
    assert values(review, "sprint", "spr") == ["Spring one"]
    assert values(review, "sprint", "spr", context={"arguments": {"board": "my web"}}) == []
    assert values({"type": "ref/resource", "uri": "project://{board}"}, "board", "WE") == ["my web"]
    assert values({"type": "ref/resource", "uri": "card://{key}"}, "key", "api-") == ["API-2", "API-1"]
    assert values({"type": "ref/prompt", "name": "work-next-card"}, "label", "") == ["ui"]
    assert values({"type": "ref/prompt", "name": "unknown"}, "x", "") == []
    assert server.request("completion/complete")["error"]["code"] == -32602


def test_what_a_disabled_tool_would_tell_is_not_offered(start_server, repo):
    server = start_server(repo, "--disable", "reports")
    assert "daily-standup" not in str(server.request("prompts/list"))
    assert server.request("resources/read", uri="health://current")["error"]["code"] == -32002
    assert len(read(server, "project://current")["columns"]) == 6


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-11-25", "2026-07-28"])
def test_results_fit_the_published_schema(start_server, repo, revision):
    published = ROOT.parent / f"shared/reference/mcp-schema/{revision}.json"
    if not published.exists():
        pytest.skip("the protocol's published schemas are not beside the project")
    schema, modern = json.loads(published.read_text()), revision == "2026-07-28"
    server = start_server(repo, revision=None if modern else revision)
    params = {
        "resources/read": {"uri": "health://current"},
        "prompts/get": {"name": "daily-standup"},
        "completion/complete": {
            "ref": {"type": "ref/prompt", "name": "daily-standup"},
            "argument": {"name": "since", "value": ""},
        },
    }
    for method, name in RESULTS.items():
        result = server.request(method, **params.get(method, {}), _meta=MODERN_META if modern else {})[
            "result"
        ]
        jsonschema.validate(
            result, {**schema, "$ref": f"#/{'$defs' if '$defs' in schema else 'definitions'}/{name}"}
        )
        assert (result.get("cacheScope") == "private") == (modern and method == "resources/read")


def test_every_offer_is_filled_through_the_agents_own_tracker(agent):
    agent("create_sprint", name="One")
    agent("activate_sprint", sprint="One")
    agent.force_done(agent.add("語" * 500, sprint="One"))
    values = {"board": "current", "key": "API-1", "feature": "Sign-up"}
    for offer in (offer for offers in manifest.load("offers").values() for offer in offers):
        if offer["module"].startswith("board_mcp.board.reports."):
            with Call():
                filled = agent.app.toolbox.fill(
                    offer, {name: values[name] for name in offer["input"].get("required", ())}
                )
            assert 100 < len(to_bytes(filled)) <= 10_000

import json
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import fitted, pruned
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes

CORE = """board_status list_columns search_cards get_card create_card create_cards_bulk update_card move_card
add_comment get_next_task claim_card release_card validate setup_validation complete_card ask_user my_work log_decision
find_tools call_read call_write call_guarded"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)


def test_the_default_list_is_the_core_within_12_000_bytes(start_server, repo):
    reply = start_server(repo).request("tools/list")
    assert sorted(tool["name"] for tool in reply["result"]["tools"]) == sorted(CORE.split())
    assert len(to_bytes(reply)) <= 12_000


def test_the_full_list_suits_every_client(start_server, repo):
    reply = start_server(repo, env={"BOARD_MCP_TOOLSETS": "full"}).request("tools/list")
    assert len(to_bytes(reply)) <= 70_000

    def is_flat(schema):
        inner = [
            *schema.get("properties", {}).values(),
            *([schema["items"]] if schema["type"] == "array" else []),
        ]
        return (
            isinstance(schema["type"], str)
            and not {"$ref", "anyOf", "rare"} & set(schema)
            and all(map(is_flat, inner))
        )

    for tool in reply["result"]["tools"]:
        jsonschema.Draft7Validator.check_schema(tool["inputSchema"])
        assert (
            re.fullmatch("[a-z0-9_]{1,40}", tool["name"])
            and tool["description"]
            and is_flat(tool["inputSchema"])
        )
        assert set(tool["inputSchema"].get("required", ())) <= set(tool["inputSchema"]["properties"])
        effect, hints = manifest.entry(tool["name"])["effect"], tool.get("annotations", {})
        assert hints.get("readOnlyHint", False) == (effect == "read")
        assert effect == "read" or hints.get("destructiveHint", True) == (effect == "guarded")


def test_find_tools_lists_all_and_shows_whole_schemas(agent):
    listed = {name for toolset in agent("find_tools")["toolsets"] for name in toolset["tools"]}
    assert listed == set(manifest.toolset_of_tool())
    (exact,) = agent("find_tools", q="create_card")["tools"]
    assert exact["inputSchema"]["properties"]["securityNotes"]["maxItems"] == 100
    best = agent("find_tools", q="how do I delete a column")["tools"][0]
    assert (best["name"], best["via"]) == ("delete_column", "call_guarded")


def test_each_caller_runs_only_its_own_class(agent):
    key = agent.add()
    for caller in ("call_read", "call_write"):
        assert (
            "call_guarded("
            in agent.refused("WRONG_TOOL_CLASS", caller, tool="delete_card", arguments={"card": key})["next"]
        )
    agent.refused("WRONG_TOOL_CLASS", "call_guarded", tool="get_card", arguments={"card": key})
    agent.refused("WRONG_TOOL_CLASS", "call_read", tool="call_read", arguments={"tool": "delete_card"})
    assert agent.refused("UNKNOWN_TOOL", "call_read", tool="get_coments")["candidates"][0] == "get_comments"
    assert agent("call_guarded", tool="delete_card", arguments=json.dumps({"card": key}))["deleted"] is True


@pytest.mark.parametrize("options", [["--read-only"], ["--disable", "cards"], ["--disable=delete_card"]])
def test_a_removed_tool_is_gone_from_every_route(start_server, repo, cli, options):
    key = cli.json("add", "Kept")["key"]
    server = start_server(repo, "--toolsets", "full", *options)
    assert "delete_card" not in server.tool_names()
    assert '"delete_card"' not in json.dumps([server("find_tools"), server("find_tools", q="delete_card")])
    assert "error" in server.request("tools/call", name="delete_card", arguments={"card": key})
    server.request(
        "tools/call", name="call_guarded", arguments={"tool": "delete_card", "arguments": {"card": key}}
    )
    cli.refused("TOOL_DISABLED", *options, "call", "delete_card", "--card", key)
    assert server.keys() == [key]


@pytest.mark.parametrize(
    ("mode", "small", "large"),
    [
        ("auto", (1, True), (1, False)),
        ("off", (1, False), (1, False)),
        ("always", (1, True), (1, True)),
        ("only", (0, True), (0, True)),
    ],
)
def test_structured_modes(start_server, repo, agent, mode, small, large):
    server = start_server(repo, "--structured", mode)
    for key, expected in ((agent.add(), small), (agent.add(description="x" * 5000), large)):
        result = server.request("tools/call", name="get_card", arguments={"card": key})["result"]
        assert (len(result["content"]), "structuredContent" in result) == expected
    assert ("outputSchema" in server.request("tools/list")["result"]["tools"][0]) == (
        mode in ("always", "only")
    )


@pytest.mark.parametrize(
    "options",
    [
        ["--toolsets", "nope"],
        ["--disable", "nope"],
        ["--structured", "x"],
        ["--list-ttl-ms", "-1"],
        ["--home"],
    ],
)
def test_a_bad_option_stops_the_start_and_is_named(cli, options):
    done = cli.run(*options)
    assert done.returncode == 2 and options[0] in done.stderr and done.stdout == ""


def test_values_that_arrive_as_json_strings_are_accepted(agent):
    key = agent.add(
        "7",
        labels='["a", "b"]',
        points="3",
        priority="HIGH",
        criteria="[one] of them",
        wait_for_previous=True,
    )
    card = agent("get_card", card=key)
    assert (card["title"], card["labels"], card["points"], card["criteria"][0]["text"]) == (
        "7",
        ["a", "b"],
        3,
        "[one] of them",
    )
    assert agent.keys(ready="true", limit="5") == [key]


def test_an_unknown_argument_names_the_nearest(agent):
    assert (
        "dependsOn?" in agent.refused("UNKNOWN_ARGUMENT", "create_card", title="x", depends_on=[])["message"]
    )
    refusal = agent.refused("UNKNOWN_ARGUMENT", "create_cards_bulk", cards=[{"titel": "x"}])
    assert refusal["field"] == "cards[0].titel" and "title?" in refusal["message"]
    agent.refused("UNKNOWN_ARGUMENT", "get_next_task", site={})


@settings(max_examples=300)
@given(st.data())
def test_any_arguments_are_refused_or_meet_the_schema(data):
    schema = manifest.entry(data.draw(st.sampled_from(sorted(manifest.toolset_of_tool()))))["input"]
    arguments = data.draw(
        st.dictionaries(st.sampled_from([*schema["properties"], "other"]), JSON, max_size=3)
    )
    try:
        checked = check_arguments(schema, arguments)
    except Refusal as refusal:
        assert refusal.details["field"]
    else:
        jsonschema.validate({name: value for name, value in checked.items() if value is not None}, schema)


@settings(max_examples=100)
@given(st.dictionaries(st.text("abc", min_size=1, max_size=3), JSON, max_size=6), st.integers(1, 400))
def test_any_answer_can_be_cut_to_size(answer, scale):
    def enlarged(value):
        if isinstance(value, dict):
            return {key: enlarged(item) for key, item in value.items()}
        return (
            [enlarged(item) for item in value] * min(scale, 12)
            if isinstance(value, list)
            else value * scale
            if isinstance(value, str)
            else value
        )

    whole = pruned(enlarged(answer))
    size = len(to_bytes(whole))
    result = fitted(whole, 3000, "Ask again.")
    assert len(to_bytes(result)) <= 3000 and ("cut" in result) == (size > 3000)


@pytest.mark.parametrize(
    "purpose",
    [
        "list tasks: search_cards",
        "unblock card: update_card",
        "cancel card: move_card",
        "assign card to person: update_card",
        "what did we decide: list_decisions",
        "dependency graph: get_plan",
        "who is working on what: standup",
        "add subtask: create_card",
        "undo: restore_card",
        "list plane issues: plane_list_issues",
        "merge a pull request: github_merge_pr",
        "production errors: monitor_list_errors",
        "query the database: db_query",
        "start a sprint: activate_sprint",
        "attach a file: add_attachment",
    ],
)
def test_find_tools_finds_a_tool_by_its_purpose(agent, purpose):
    q, _, wanted = purpose.partition(": ")
    assert wanted in [tool["name"] for tool in agent("find_tools", q=q)["tools"][:2]]


def test_a_refusal_names_every_slip_and_guesses_only_what_is_likely(agent):
    cards = [{"titel": "a"}, {"title": "b", "priority": "soon", "points": "many"}]
    assert len(agent.refused("UNKNOWN_ARGUMENT", "create_cards_bulk", cards=cards)["also"]) == 2
    for tool, arguments, advice in (
        (
            "complete_card",
            {"card": 1, "summary": "x", "verification": {"method": "unverified"}},
            "mean report?",
        ),
        ("get_card", {"id": 1}, "mean card?"),
        ("update_card", {"card": 1, "status": "done"}, "find_tools"),
        ("call_guarded", {"tool": "delete_card", "card": 1}, "into `arguments`"),
    ):
        assert advice in agent.refused("UNKNOWN_ARGUMENT", tool, **arguments)["message"]


def test_names_may_come_as_one_text_with_commas_and_sentences_stay_whole(agent):
    card = agent("get_card", card=agent.add(labels="a, b", criteria="One, two"))
    assert card["labels"] == ["a", "b"] and [item["text"] for item in card["criteria"]] == ["One, two"]

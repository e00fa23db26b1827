"""Every list can be read to its end."""

import re

import pytest

from board_mcp.toolkit import manifest
from board_mcp.toolkit.toolbox import way_to_the_rest

READS = [entry for entry in map(manifest.entry, manifest.toolset_of_tool()) if entry["effect"] == "read"]
# These show the top of a list that another tool pages through.
CONTINUED_BY = {
    "list_columns": "search_cards",
    "my_work": "search_cards",
    "get_plan": "search_cards",
    "global_search": "search_cards",
    "get_platforms": "get_breakdown",
    "monitor_transactions": "monitor_endpoints",
    "github_card_activity": "github_list_commits",
    "github_overview": "github_list_prs",
}
# These hold one text, or a few rows at most.
BOUNDED = {
    *("get_attachment", "get_project_context", "validation_status", "plane_resources"),
    *("monitor_error_platforms", "monitor_list_alerts"),
}


def takes(name, argument):
    return argument in manifest.entry(name)["input"]["properties"]


def test_every_list_has_a_cursor_or_leads_to_one():
    lists = {entry["name"] for entry in READS if "keep" in entry or "list" in entry["name"].split("_")}
    assert {name for name in lists if not takes(name, "cursor")} == {*CONTINUED_BY, *BOUNDED}
    assert [name for name in CONTINUED_BY.values() if not takes(name, "cursor")] == []


def test_a_cut_answer_advises_only_arguments_that_its_tool_takes():
    for entry in READS:
        advice = way_to_the_rest(entry)
        tool = next(
            (word for word in advice.split()[:1] if word in manifest.toolset_of_tool()), entry["name"]
        )
        assert [name for name in re.findall(r"`(\w+)`", advice) if not takes(tool, name)] == [], advice


@pytest.mark.parametrize(
    ("tool", "rows", "making"),
    [
        ("list_boards", "boards", "create_board"),
        ("list_organizations", "organizations", "create_organization"),
    ],
)
def test_following_the_cursor_gives_every_row_once(agent, tool, rows, making):
    agent.add()
    names = [f"{number:03} {'long ' * 18}name" for number in range(90)]
    for name in names:
        agent(making, name=name)
    pages = [agent(tool)]
    while "nextCursor" in pages[-1]:
        pages.append(agent(tool, cursor=pages[-1]["nextCursor"]))
    assert len(pages) > 1
    assert [row["name"] for page in pages for row in page[rows]][1:] == names

"""Every operation that a server offers, walked as those who may not do it."""

import base64
import json

import pytest

from board_mcp.server.calls import callable_operations
from board_mcp.toolkit import manifest
from tests.support.engines import on_both_engines

SECRET = "zanzibar"
# What anyone with an account may do, whatever their role.
OWN_AFFAIRS = {"create_key"}
_BY_NAME = {
    "head": "a" * 40,
    "tree": "a" * 40,
    "sha": "a" * 40,
    "repository": "acme/shop",
    "url": "https://example.com/1",
}
_BY_TYPE = {"integer": 1, "number": 1, "boolean": True, "object": {}}


def sample(schema, name, text, *, whole=False):
    """Arguments that fit a schema, with `text` wherever a name or an id may stand."""
    kind = schema.get("type")
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        names = schema["properties"] if whole else schema.get("required", ())
        return {name: sample(schema["properties"][name], name, text) for name in names}
    if kind == "array":
        return [sample(schema["items"], name, text)]
    if kind in ("integer", "number"):
        return (
            int(text)
            if text.isdecimal() and int(text) <= schema.get("maximum", 2**53)
            else max(schema.get("minimum", 1), 1)
        )
    return _BY_TYPE.get(kind, _BY_NAME.get(name, text))


def fill(page, board, word, prefix):
    made = page("create_board", name=board, prefix=prefix)
    page("create_sprint", board, name=f"Sprint {prefix}", goal=word)
    page("create_cards_bulk", board, cards=[{"title": f"{word} {n}", "labels": [word]} for n in range(3)])
    page("add_comment", board, card="1", text=word)
    page("log_decision", board, decision=word, rationale=word, confidence="unverified")
    page(
        "add_attachment",
        board,
        card="1",
        name=f"{word}.txt",
        content=base64.b64encode(word.encode()).decode(),
    )
    return made


def contents(team):
    """All that the store holds, but for what every request may change."""
    listing = (
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        if team.service.database
        else "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'card_text_%'"
    )
    tables = {name for (name,) in team.sql(listing)} - {
        "tokens",
        "attempts",
        "heartbeats",
        "answered_requests",
    }
    return {table: sorted(map(repr, team.sql(f"SELECT * FROM {table}"))) for table in tables}


@pytest.fixture
def theirs(team):
    team.add_user("ada")
    return fill(team.browser("ada"), "Shop", SECRET, "SHOP")


def walk(page, board, text, *, org=""):
    for name, entry in callable_operations().items():
        arguments = sample(entry["input"], "", text)
        arguments.update({"org": org} if org and "org" in entry["input"]["properties"] else {})
        yield name, entry, page.attempt(name, arguments, board)


@on_both_engines
def test_an_outsider_can_neither_read_nor_change_anything(team, theirs):
    team.add_user("olga", org="Other")
    team.add_user("eve", role="viewer", org="Other")
    before = contents(team)
    for name, entry, reply in walk(team.browser("eve"), theirs["id"], "1", org=theirs["orgId"]):
        assert SECRET not in json.dumps(reply) and reply.get("code") != "SERVER_FAULT", name
        assert entry["runs"] == "Account" or reply["code"].startswith(("BOARD_", "ORGANIZATION_")), (
            name,
            reply,
        )
    assert contents(team) == before


def test_an_owner_of_another_organization_cannot_reach_in(team, theirs):
    team.add_user("olga", org="Other")
    owner = team.browser("ada")
    before = owner("export_rows", "Shop"), owner("organization_members"), owner("list_boards")
    for name, entry, reply in walk(team.browser("olga"), theirs["id"], "1", org=theirs["orgId"]):
        assert SECRET not in json.dumps(reply) and (entry["runs"] == "Account" or not reply["ok"]), name
    assert (owner("export_rows", "Shop"), owner("organization_members"), owner("list_boards")) == before


@on_both_engines
def test_a_viewer_reads_everything_and_changes_nothing(team, theirs):
    team.add_user("vera", role="viewer")
    before = contents(team)
    for name, entry, reply in walk(team.browser("vera"), theirs["id"], "1"):
        if entry["effect"] == "read":
            assert reply.get("code") not in ("FORBIDDEN", "SERVER_FAULT"), (name, reply)
        elif entry["runs"] == "Board":
            assert reply["code"] == "FORBIDDEN", (name, reply)
        else:
            assert not reply["ok"] or name in OWN_AFFAIRS, name
    assert contents(team) == before


def test_without_a_credential_every_operation_is_refused(team, theirs):
    assert {reply["code"] for _, _, reply in walk(team.browser(), theirs["id"], "1")} == {"AUTH_REQUIRED"}


@pytest.mark.parametrize("foreign", ["SHOP-1", "1000000001", "Sprint SHOP", "ada", "1"])
def test_ids_from_another_organization_reach_nothing(team, theirs, foreign):
    """Each goes into every argument of every operation in turn: as parent, dependency, sprint, attachment…"""
    team.add_user("olga", org="Other")
    olga, ada = team.browser("olga"), team.browser("ada")
    fill(olga, "Mine", "plain", "MINE")
    before = ada("export_rows", "Shop")
    for name, entry in sorted(callable_operations().items(), key=lambda pair: "delete" in pair[0]):
        required = sample(entry["input"], "", "1")
        for field, value in sample(entry["input"], "", foreign, whole=True).items():
            if foreign in json.dumps(value) and (
                foreign != "1" or field in ("sprint", "attachment", "assignee")
            ):
                reply = olga.attempt(name, {**required, field: value}, "Mine")
                assert SECRET not in json.dumps(reply), (name, field)
                assert reply.get("code") != "SERVER_FAULT", (name, field)
    assert ada("export_rows", "Shop") == before
    mine = "card_id / 1000000000 <> 1"
    assert not team.sql(f"SELECT * FROM dependencies WHERE {mine} AND needs_id / 1000000000 = 1")
    assert not team.sql(f"SELECT * FROM relations WHERE {mine} AND other_id / 1000000000 = 1")
    assert not team.sql(
        "SELECT * FROM cards WHERE board_id <> 1 AND (parent_id / 1000000000 = 1 OR assignee_id = 1)"
    )


def test_nothing_that_runs_on_a_machine_is_offered(team, theirs):
    others = set(manifest.toolset_of_tool()) - set(callable_operations())
    assert {"validate", "login", "link_workspace"} <= others
    assert {team.browser("ada").attempt(name, {})["code"] for name in others} == {"UNKNOWN_OPERATION"}


def test_only_a_person_overrides_the_gate(team, theirs, member):
    order = {
        "name": "override_gate",
        "arguments": {"card": "1", "reason": "Seen."},
        "target": {"board": "Shop"},
    }
    program = team.browser()
    program.headers = {"X-API-Key": team.add_user("bob")}
    assert program.code("/api/call", **order) == "FORBIDDEN"
    assert team.browser("bob").post("/api/call", **order)["answer"]["verified"] == "override"

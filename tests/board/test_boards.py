"""Where a board is made, and how it is renamed, put away, brought back and erased."""

import sqlite3
from contextlib import closing

import pytest

from board_mcp.board.transfer import erasing
from board_mcp.store.sqlite import IN_MEMORY, SqliteStore
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from tests.support.agents import Agent
from tests.support.both import tracker  # noqa: F401
from tests.support.engines import database_for, on_both_engines
from tests.support.team import Browser, Team


def as_person(agent, function, **arguments):
    with Call(client="cli"):
        return agent.step(function, **arguments)


@pytest.fixture
def stored(tracker, state):  # noqa: F811
    """All that the store holds, as text. For SQLite, the very bytes of its files."""

    def read():
        if not tracker:
            return b"".join(path.read_bytes() for path in state.glob("boards.db*")).decode("latin-1")
        tables = tracker.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return repr([tracker.sql(f"SELECT * FROM {table}") for (table,) in tables])

    return read


def names(agent, **arguments):
    return [board["name"] for board in agent("list_boards", **arguments)["boards"]]


def test_only_the_write_that_creates_a_board_says_so(agent):
    created = agent("create_card", title="One")["createdBoard"]
    assert (created["name"], created["org"]) == ("api", "Personal")
    assert "createdBoard" not in agent("create_card", title="Two")


@on_both_engines
def test_a_member_of_two_organizations_chooses_where_a_board_is_made(
    engine, request, tmp_path, repo, monkeypatch
):
    with Team(tmp_path / "team", database=database_for(engine, request)) as team:
        stranger = Browser(team.url, team.add_user("old", org="Alpha"))
        monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("both", org="Beta"))
        team.sql("INSERT INTO members VALUES (2, 1, 'member')")
        with Agent(repo, **{"api-url": team.url}) as agent:
            assert agent.keys() == []
            refusal = agent.refused("ORGANIZATION_REQUIRED", "create_card", title="Roadmap")
            assert refusal["candidates"] == ["Alpha", "Beta"]
            agent("create_board", name="api", org="Beta")
            assert agent.add() == "API-1"
        assert stranger("list_boards")["boards"] == []


def test_a_renamed_board_keeps_its_keys_and_answers_to_its_old_name(agent):
    key = agent.add()
    agent("create_board", name="Other")
    agent.refused("NAME_TAKEN", "rename_board", board="api", name="other")
    agent("rename_board", board="api", name="Shop")
    agent("rename_board", board="shop", name="Store")
    assert names(agent) == ["Store", "Other"]
    assert agent.keys() == [key]
    assert agent("call_read", tool="search_cards", board="Shop")["total"] == 1


def test_an_archived_board_is_read_only_until_it_is_restored(agent):
    key = agent.add()
    agent("archive_board", board="api")
    assert names(agent) == []
    assert names(agent, state="archived") == ["api"]
    assert agent.keys() == [key]
    assert "restore_board" in agent.refused("BOARD_ARCHIVED", "create_card", title="Two")["next"]
    agent("restore_board", board="api")
    assert agent.add() == "API-2"


def test_a_deleted_board_comes_back_whole(agent):
    key = agent.add()
    agent("delete_board", board="api")
    agent.refused("BOARD_DELETED", "get_card", card=key)
    agent.refused("BOARD_DELETED", "create_card", title="Two")
    assert "restore_board" in agent.refused("NAME_TAKEN", "create_board", name="api")["next"]
    assert agent("global_search", q="card")["cards"] == []
    agent("restore_board", board="api")
    assert agent.keys() == [key]


def test_only_an_owner_puts_a_board_away_or_erases(tmp_path):
    with Team(tmp_path / "team") as team:
        owner, member = (Browser(team.url, team.add_user(name)) for name in ("own", "mem"))
        owner("create_board", name="B")
        owner("create_card", "B", title="One")
        for tool in ("archive_board", "delete_board", "restore_board"):
            assert member.attempt(tool, {"board": "B"})["code"] == "FORBIDDEN"
        assert team.browser("mem").attempt("purge_card", {"card": "1"}, "B")["code"] == "FORBIDDEN"
        assert owner.attempt("purge_card", {"card": "1"}, "B")["code"] == "FORBIDDEN"  # a program


def test_a_list_of_boards_can_be_read_to_its_end(agent):
    for number in range(5):
        agent("create_board", name=f"Board {number}")
    first = agent("list_boards", limit=3)
    assert first["total"] == 5
    assert names(agent, cursor=first["nextCursor"]) == ["Board 3", "Board 4"]


def test_a_purged_comment_leaves_no_trace(agent, stored):
    key = agent.add("Keep this")
    for text in ("the first", "the password is swordfish", "the last"):
        agent("add_comment", card=key, text=text)
    assert "swordfish" in stored()
    as_person(agent, erasing.purge_comment, card=key, comment=2)
    assert "swordfish" not in stored()
    comments = agent("get_comments", card=key)["comments"]
    assert [(one["number"], one["text"]) for one in comments] == [
        (3, "the last"),
        (2, "[erased]"),
        (1, "the first"),
    ]
    assert agent.keys(q="last") == [key]


def test_a_purged_card_leaves_no_trace_and_frees_the_others(agent, stored, repo):
    child = agent.add("Child")
    key = agent.add("swordfish one", description="swordfishy two", labels=["a"], idempotencyKey="once")
    agent("update_card", card=child, parent=key)
    agent("update_card", card=key, description="swordfish three")
    agent("add_comment", card=key, text="swordfish four")
    repo.write("file.txt", "swordfish five")
    agent("add_attachment", card=key, path="file.txt", name="swordfish")
    agent("log_decision", card=key, decision="It stays", rationale="Why", confidence="reviewed")
    waiter = agent.add("Waiter", dependsOn=[key])
    last = agent.claimed("swordfish six")
    for card in (key, last):
        as_person(agent, erasing.purge_card, card=card)
    assert "wordfish" not in stored()
    assert agent.keys(ready=True) == [child, waiter]
    assert agent("search_cards", deleted=True)["total"] == 0
    assert agent("list_decisions")["total"] == 1
    agent.refused("CARD_NOT_FOUND", "restore_card", card=key)
    assert agent.add() == "API-5"


def test_only_a_deleted_board_is_purged_and_others_stay(agent, stored):
    agent("create_board", name="Other")
    agent("call_write", tool="create_card", arguments={"title": "Kept"}, board="Other")
    agent("create_sprint", name="swordfish")
    agent.claimed("swordfish", labels=["swordfish"], sprint="swordfish")
    agent("monitor_create_alert", name="swordfish", kind="new_error")
    with pytest.raises(Refusal, match="Only a deleted board"):
        as_person(agent, erasing.purge_board, board="api")
    agent("delete_board", board="api")
    as_person(agent, erasing.purge_board, board="api")
    assert "swordfish" not in stored()
    assert agent("call_read", tool="search_cards", board="Other")["total"] == 1
    assert agent.add() == "API-1"


def test_erasing_reaches_every_reference_and_in_an_order_that_works():
    """A table that is not in board/transfer/tables.py, or whose columns have other names, fails here."""
    with closing(SqliteStore(IN_MEMORY)) as store, store.transaction(write=True) as db:
        references = [(one.table, one.column) for one in erasing.card_references(db)]
        emptied = [*references, *((table, "board_id") for table in erasing.board_tables(db))]
        columns = db.rows(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name IN ('card_id', 'board_id')"
        )
        keys = db.rows(
            'SELECT t.name, k."from", k."table" FROM sqlite_master t, pragma_foreign_key_list(t.name) k'
            " WHERE t.type = 'table' AND k.on_delete <> 'CASCADE'"
        )
    to_erased = {(table, column) for table, column, target in keys if target in ("cards", "boards")}
    assert {*map(tuple, columns), *to_erased} - set(emptied) == set()
    order = list(dict.fromkeys(table for table, _ in emptied))
    late = [
        (table, target)
        for table, column, target in keys
        if target in order and target != "cards" and order.index(table) > order.index(target)
    ]
    assert late == []


def test_purging_needs_a_person_at_a_terminal(cli, state):
    cli("add", "One")
    cli("comment", "1", "the password is swordfish")
    cli.refused("TERMINAL_REQUIRED", "purge", "1", "--yes")
    cli.in_person("purge", "1", "--comment", "SWORDFISH", typing="yes\n")
    with closing(sqlite3.connect(state / "boards.db")) as db:
        assert db.execute("SELECT text FROM events WHERE kind = 'commented'").fetchall() == [("[erased]",)]


def test_purging_reaches_an_answer(cli, agent, stored):
    card = agent.claimed()
    agent("ask_user", card=card, question="What is the password?")
    cli("answer", card, "It is swordfish")
    assert "swordfish" in stored()
    status, screen = cli.in_person("purge", card, "--comment", "swordfish", typing="yes\n")
    assert status == 0, screen
    assert "swordfish" not in stored()
    assert "What is the password?" in cli("show", card)

"""What a released version stored opens whole: every value that it showed is shown still."""

import json
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from board_mcp.store import migrations
from board_mcp.store.copying import copy_store
from board_mcp.store.postgres import PostgresStore
from board_mcp.store.sqlite import SqliteStore
from tests.board.monitor.conftest import Member
from tests.board.reports.test_sums import assert_sums_are_those_of_the_cards
from tests.formats.record import shop
from tests.support.agents import Agent, choose_checks
from tests.support.team import PASSWORD, Browser, Team
from tests.support.terminal import Terminal

KEPT = sorted(Path(__file__).parent.glob("*.zip"))
NOT_STORED = ("from", "to", "root", "next")  # of the moment and the place of the call


def lost(then, now, path=""):
    if isinstance(then, dict) and isinstance(now, dict):
        names = (name for name in then if path or name not in NOT_STORED)
        return [gone for name in names for gone in lost(then[name], now.get(name), f"{path}.{name}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [gone for pair in zip(then, now, strict=True) for gone in lost(*pair, f"{path}[]")]
    return [] if then == now else [(path, then, now)]


@pytest.fixture(params=KEPT, ids=lambda path: path.stem)
def shown(request, tmp_path):
    with zipfile.ZipFile(request.param) as kept:
        kept.extractall(tmp_path)
    (tmp_path / "state").chmod(0o700)
    return json.loads((tmp_path / "shown.json").read_text())


def test_the_present_format_is_kept():
    assert str(migrations.LATEST) in [path.stem for path in KEPT], "run `python -m tests.formats.record`"


def test_a_clone_finds_its_board_whole_and_work_goes_on(shown, tmp_path):
    with Agent(repo := shop(tmp_path), home=str(tmp_path / "state")) as agent:
        for tool, arguments, answer in shown["answers"]:
            assert lost(answer, agent(tool, **arguments)) == [], (tool, arguments)
        assert_sums_are_those_of_the_cards(agent)
        assert agent("claim_card", card=3)["prerequisites"]
        repo.edit()
        kept = [[step["executable"], *step["args"]] for step in agent("validation_status")["commands"]]
        assert kept == [["git", "--version"]]
        choose_checks(repo, *kept, home=str(tmp_path / "state"))  # or an agent's gate would hold the card
        agent.pass_checks(3)
        agent.complete(3)
        assert agent("get_card", card=1)["column"] == "Done" and agent.add() == "SHOP-10"


def test_an_export_is_imported_whole(shown, tmp_path, program):
    cli = Terminal(program, shop(tmp_path))
    cli("import", tmp_path / "export.jsonl")
    for tool, arguments, answer in shown["answers"]:
        if tool == "get_card" and "claim" not in answer:
            assert lost(answer, cli.json("show", arguments["card"], "--verbosity", "detailed")) == []


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_team_server_keeps_its_accounts_and_errors(shown, tmp_path, request, engine):
    database = str(tmp_path / "state/server.db")
    if engine == "postgres":
        with closing(SqliteStore(database)) as source:
            database = request.getfixturevalue("postgres").new_database()
            with closing(PostgresStore(database)) as destination:
                copy_store(source, destination)
    with Team(tmp_path / "state", database=database) as team:
        assert Browser(team.url, shown["key"])("get_card", card="1")["key"] == "SHOP-1"
        assert Browser(team.url).code("/api/sign-in", name="Owner", password=PASSWORD) is None
        owner = Member(team, "Owner")
        assert owner("monitor_get_error", error="E-1")["card"] == "SHOP-1"
        for tool, arguments, answer in shown["team"]:
            assert lost({**answer, "fired": None}, {**owner(tool, **arguments), "fired": None}) == [], tool

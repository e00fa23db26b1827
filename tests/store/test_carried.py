"""A backup holds all that is needed to carry on after the state folder is lost."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from board_mcp.store import backups, carried
from tests.support.needs import ROOT
from tests.support.repos import Repo

pytestmark = pytest.mark.embedded_only
CHECK = {"executable": "make", "args": ["check"]}


@pytest.fixture
def disaster(state, tmp_path):
    """Backs up and loses the state folder. Gives the backup, and a function that restores it."""
    store, backup = str(state / "boards.db"), tmp_path / "backup.db"

    def strike():
        backups.back_up(store, str(backup))
        shutil.rmtree(state)
        return backup, lambda: backups.restore(store, str(backup))

    return strike


def test_boards_links_and_checks_come_back(start_agent, repo, tmp_path, disaster):
    other = Repo.with_tests(tmp_path / "other")
    with start_agent(repo, resident=False) as agent, start_agent(other, resident=False) as linked:
        key = agent.add()
        agent("setup_validation", commands=[CHECK], overwrite=True)
        linked("link_workspace", board="api")
    _, restore = disaster()
    start_agent(repo, resident=False).add("Made before the restore")
    restore()
    agent = start_agent(repo)
    assert agent("get_card", card=key)["title"] == "A card"
    assert "make" in str(agent("validation_status")["commands"])
    assert start_agent(other).keys() == [key]


@pytest.mark.parametrize("wrote_first", [False, True])
def test_a_backup_that_carries_no_files_leads_to_its_board(
    start_agent, repo, tmp_path, disaster, wrote_first
):
    with start_agent(repo, resident=False) as agent:
        agent.add("Old")
    backup, restore = disaster()
    with closing(sqlite3.connect(backup)) as db:
        db.execute("DROP TABLE carried_files")  # as 0.1.0 made them
    if wrote_first:
        start_agent(repo, resident=False).add()
    restore()
    agent = start_agent(repo)
    assert agent("get_card", card="1")["title"] == "Old"
    assert agent.add() == "API-2"
    assert start_agent(Repo.with_tests(tmp_path / "elsewhere/api")).keys() == []


def test_a_restore_keeps_the_checks_that_were_set_since(agent, state, tmp_path):
    agent.add()
    agent("setup_validation", commands=[CHECK], overwrite=True)
    backups.back_up(str(state / "boards.db"), str(tmp_path / "backup.db"))
    agent("setup_validation", commands=[CHECK, {"executable": "newer"}], overwrite=True)
    backups.restore(str(state / "boards.db"), str(tmp_path / "backup.db"))
    assert "newer" in str(agent("validation_status")["commands"])


def test_a_backup_holds_no_credentials(start_agent, repo, state, disaster):
    with start_agent(repo, resident=False) as agent:
        agent.add()
    strings = {
        "postgresql://app:S3CRET@db/x?sslmode=require": "postgresql://app@db/x?sslmode=require",
        "postgresql://db:5432/x?password=S3CRET&user=a": "postgresql://db:5432/x?user=a",
        r"host=db password = 'a \' S3CRET'": "host=db",
    }
    databases = [{"name": "a", "connectionString": text} for text in strings]
    (state / "contexts.json").write_text(json.dumps({"contexts": [{"name": "c", "databases": databases}]}))
    (state / "credentials.json").write_text('{"servers": {"key": "S3CRET"}}')
    backup, restore = disaster()
    assert b"S3CRET" not in backup.read_bytes()
    restore()
    (context,) = json.loads((state / "contexts.json").read_text())["contexts"]
    assert [one["connectionString"] for one in context["databases"]] == list(strings.values())


def test_every_file_of_the_state_folder_is_carried_or_left_out_on_purpose():
    named = re.compile(r'(?:machine\.file\(|^\w*FILE = )"([a-z-]+\.json)"', re.MULTILINE)
    found = {name for path in (ROOT / "board_mcp").rglob("*.py") for name in named.findall(path.read_text())}
    assert found == {*carried.CARRIED, *carried.NOT_CARRIED}

import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from board_mcp.store import migrations


def test_state_is_private_and_the_repository_untouched(agent, repo, state):
    agent("validate", card=agent.claimed())
    assert {path.stat().st_mode & 0o077 for path in [state, *state.rglob("*")]} == {0}
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("name", ["workspaces.json", "validation.json", "boards.db"])
def test_a_damaged_file_is_named_and_never_overwritten(agent, state, name):
    state.mkdir()
    (state / name).write_text("{ damaged" * 100)
    refusal, _ = agent.attempt(
        *(("setup_validation", {}) if name == "validation.json" else ("create_card", {"title": "x"}))
    )
    assert refusal["code"].endswith("_DAMAGED") and name in refusal["message"]
    assert (state / name).read_text() == "{ damaged" * 100


def test_a_store_from_a_newer_release_is_refused_untouched(agent, start_agent, repo, state):
    agent.add()
    with closing(sqlite3.connect(state / "boards.db")) as db:
        db.execute(f"PRAGMA user_version = {migrations.LATEST + 1}")
    agent.refused("STORE_TOO_NEW", "create_card", title="x")
    agent.close()
    before = (state / "boards.db").read_bytes()
    with start_agent(repo) as later:
        later.refused("STORE_TOO_NEW", "create_card", title="x")
    assert (state / "boards.db").read_bytes() == before


def test_a_migration_follows_a_backup_and_is_all_or_nothing(agent, start_agent, repo, state, monkeypatch):
    key, released = agent.add(), migrations.LATEST
    agent.close()

    def apply_after(version, db, statement="SELECT missing FROM cards"):
        db.execute("UPDATE cards SET title = title || ' migrated'")
        db.execute(statement)

    monkeypatch.setattr(migrations, "LATEST", released + 1)
    monkeypatch.setattr(migrations, "apply_after", apply_after)
    with pytest.raises(sqlite3.OperationalError):
        start_agent(repo)("get_card", card=key)
    monkeypatch.setattr(migrations, "apply_after", lambda version, db: apply_after(version, db, "SELECT 1"))
    agents = [start_agent(repo) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda each: each("get_card", card=key)["title"], agents)) == {"A card migrated"}
    with closing(sqlite3.connect(state / f"boards.db.format-{released}.backup")) as backup:
        assert backup.execute("SELECT title FROM cards").fetchall() == [("A card",)]


def test_sixteen_processes_share_one_new_board_without_loss_or_a_double_claim(start_server, repo):
    servers = [start_server(repo) for _ in range(16)]
    together = threading.Barrier(16)

    def work(server):
        together.wait()
        created = [server.add() for _ in range(8)]
        for key in created:
            server("add_comment", card="1", text=key)
        together.wait()
        claimed = []
        while card := server("get_next_task", agent=f"a{len(claimed)}").get("card"):
            claimed.append(card["key"])
        return created, claimed

    with ThreadPoolExecutor(16) as pool:
        created, claimed = (
            sorted(key for keys in side for key in keys)
            for side in zip(*pool.map(work, servers), strict=True)
        )
    assert created == claimed == sorted(f"API-{number}" for number in range(1, 129))
    assert (
        sorted(note["text"] for note in servers[0]("get_comments", card="1", limit=200)["comments"])
        == created
    )


def test_a_kill_in_mid_write_loses_nothing_acknowledged_and_stalls_no_one(start_server, repo, state):
    chance, acknowledged = random.Random(9), []
    survivor = start_server(repo)

    def write(server):
        with suppress(EOFError, BrokenPipeError):
            while True:
                acknowledged.extend(
                    card["key"] for card in server("create_cards_bulk", cards=[{"title": "x"}] * 10)["cards"]
                )

    for _ in range(8):
        victim = start_server(repo)
        acknowledged.append(victim.add("single"))
        writer = threading.Thread(target=write, args=[victim])
        writer.start()
        time.sleep(chance.uniform(0.005, 0.06))
        victim.process.kill()
        writer.join()
        acknowledged.append(survivor.add("single"))
    total = survivor("search_cards")["total"]
    assert len(acknowledged) == len(set(acknowledged)) and max(int(key[4:]) for key in acknowledged) == total
    assert (total - 16) % 10 == 0, "a bulk call was applied in part"
    assert survivor("search_cards", q="x")["total"] == total - 16
    with closing(sqlite3.connect(state / "boards.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

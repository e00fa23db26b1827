import json
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from board_mcp.store import daily
from tests.support.agents import run_line
from tests.support.waiting import wait_until


def titles(agent):
    return sorted(card["title"] for card in agent("search_cards", limit=200)["cards"])


def titles_in(path):
    with closing(sqlite3.connect(path)) as db:
        return {title for (title,) in db.execute("SELECT title FROM cards")}


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_restore_goes_back_keeps_what_it_replaces_and_reuses_no_key(desk):
    desk.agent.add("Before")
    exported, backup = desk.export(), desk("backup")["file"]
    desk.agent.add("After")
    answer = desk("restore", backup)
    assert desk.export() == exported and os.stat(backup).st_mode & 0o777 == 0o600
    assert desk.agent.add("Later") == "API-3"  # on the connection that it had open all along
    assert run_line(answer["undo"], desk.folder).returncode == 0
    assert titles(desk.agent) == ["After", "Before"] and desk.agent.add() == "API-4"


def test_no_answered_write_is_lost_to_a_backup_or_a_restore(cli, start_server, repo):
    servers, stop, answered = [start_server(repo) for _ in range(2)], Event(), []

    def write(server):
        while not stop.is_set():
            title = os.urandom(8).hex()
            answered.append((server.add(title), title))

    def more_writes():
        count = len(answered)
        wait_until(lambda: len(answered) > count + 5 or any(writer.done() for writer in writers))

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, server) for server in servers]
        try:
            more_writes()
            earlier = {title for _, title in answered}
            backup = cli.json("backup")["file"]
            more_writes()
            kept = cli.json("restore", backup)["kept"]
            more_writes()
        finally:
            stop.set()
    assert [writer.result() for writer in writers] == [None, None]
    now = titles_in(cli.json("backup")["file"])
    assert earlier <= titles_in(backup) <= now and titles_in(kept) - now
    assert now | titles_in(kept) == {title for _, title in answered}
    assert len(dict(answered)) == len(answered)


def overwrite(path, at, size):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(b"\xff" * size)


def as_database(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db:
            db.execute(statement)

    return spoil


DAMAGE = {
    "header": lambda path: overwrite(path, 0, 100),
    "pages": lambda path: overwrite(path, 4096, 100_000),
    "cut": lambda path: os.truncate(path, 20_000),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": os.unlink,
    "foreign": as_database("PRAGMA user_version = 0"),
}


@pytest.mark.parametrize("kind", [*DAMAGE, "newer"])
def test_a_bad_backup_is_refused_and_changes_nothing(desk, kind):
    desk.agent.add("Kept")
    backup = desk("backup", "--output", desk.root / "copy.db")["file"]
    DAMAGE.get(kind, as_database("PRAGMA user_version = 999"))(backup)
    refusal = desk.refused("STORE_TOO_NEW" if kind == "newer" else "BACKUP_INVALID", "restore", backup)
    assert "copy.db" in refusal["message"] and titles(desk.agent) == ["Kept"]
    assert desk("backup", "--list")["backups"] == []


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_is_never_an_empty_board_and_names_the_way_back(cli, state, repo, kind):
    cli("add", "Kept")
    cli("backup")
    DAMAGE[kind](state / "boards.db")
    left = kind != "deleted" and (state / "boards.db").read_bytes()
    refusals = [cli.refused("STORE_DAMAGED", *words) for words in (["list"], ["add", "x"], ["backup"])]
    assert left == (kind != "deleted" and (state / "boards.db").read_bytes())
    assert run_line(refusals[0]["next"], repo).returncode == 0
    assert "Kept" in cli("list")
    assert len(list(state.glob("backups/*-damaged.db")) + list(state.glob("backups/*-replaced.db"))) == (
        kind != "deleted"
    )


def test_a_running_process_follows_a_restore_that_had_to_replace_the_file(desk):
    desk.agent.add("Kept")
    backup = desk("backup")["file"]
    desk.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    assert (
        run_line(f"printf 'no database here' | dd of={desk.store} conv=notrunc", desk.folder).returncode == 0
    )
    assert desk("restore", backup)["kept"].endswith("damaged.db")
    desk.agent.add("Later")
    assert titles_in(desk.store) == {"Kept", "Later"}


def test_without_a_backup_the_way_back_sets_the_store_aside(cli, state, repo):
    cli("add", "Lost")
    DAMAGE["header"](state / "boards.db")
    assert run_line(cli.refused("STORE_DAMAGED", "list")["next"], repo).returncode == 0
    assert "No cards" in cli("list") and b"Lost" in next(state.glob("backups/*-damaged.db")).read_bytes()


def test_a_backup_replaces_neither_the_store_nor_unasked_another_file(desk):
    desk.refused("STORE_MISSING", "backup")
    desk.agent.add()
    desk.refused("INVALID_ARGUMENT", "backup", "--output", desk.store, "--yes")
    desk.refused("TERMINAL_REQUIRED", "backup", "--output", desk.file("mine"))
    assert Path(desk("backup", "--output", desk.folder)["file"]).parent == desk.folder


def test_a_full_disk_loses_nothing_and_names_a_way_to_free_space(desk):
    desk.agent.add("Kept")
    for _ in range(2):
        age(desk("backup", "--daily")["file"], 2 * daily.DAY_SECONDS)
    desk.agent.add("Kept", description="word " * 2000)  # it takes the pages that the migrations left free
    with desk.agent.app.store.transaction(write=False) as db:
        db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk
    refusal = desk.agent.refused("DISK_FULL", "create_card", title="x", description="word " * 2000)
    assert run_line(refusal["next"], desk.folder).returncode == 0
    assert len(daily.backups(str(desk.store))) == 1
    assert titles(desk.agent) == ["Kept", "Kept"]


def test_daily_backups_rotate_and_leave_the_others(desk):
    desk.agent.add()
    manual, made = desk("backup")["file"], []
    for _ in range(daily.KEPT + 2):
        made.append(desk("backup", "--daily")["file"])
        assert desk("backup", "--daily")["file"] is None
        age(made[-1], daily.DAY_SECONDS + 1)
    assert set(daily.backups(str(desk.store))) == {manual, *made[2:]}


def test_a_damaged_store_never_rotates_a_good_backup_away(cli, state):
    cli("add", "Kept")
    age(good := cli.json("backup", "--daily")["file"], 2 * daily.DAY_SECONDS)
    DAMAGE["pages"](state / "boards.db")
    cli.refused("STORE_DAMAGED", "backup", "--daily")
    listed = json.loads(cli("--json", "backup", "--list"))
    assert [backup["file"] for backup in listed["backups"]] == [good] and "damaged" in listed["dailyFailure"]


@pytest.mark.parametrize("user", ["command", "server"])
def test_the_daily_backup_happens_by_itself(cli, start_server, repo, state, user):
    cli("add", "Kept")
    assert not (state / "backups").exists()
    age(state / "boards.db.lock", 3600)
    cli("list") if user == "command" else start_server(repo)("search_cards")
    wait_until(lambda: daily.backups(str(state / "boards.db"), "daily"))
    assert titles_in(daily.backups(str(state / "boards.db"))[0]) == {"Kept"}

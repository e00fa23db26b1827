"""Disks whose locks do nothing, that other machines share, that ignore case, or that cache what is synced."""

import errno
import fcntl
import os
import sqlite3
from contextlib import closing

import pytest

from board_mcp.store import backups
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.system import disks, files
from board_mcp.workspace.checkout.worktrees import find_checkout

pytestmark = pytest.mark.embedded_only


def refusing(*arguments):
    raise OSError(errno.ENOLCK, "No locks available")


@pytest.fixture
def remount(monkeypatch, tmp_path):
    """As a new process would find the test's folder, by this line of /proc/self/mounts."""

    def mount(kind="ext4", options="rw"):
        table = f"/dev/a / ext4 rw 0 0\nhost:/home {tmp_path} {kind} {options} 0 0\n"
        monkeypatch.setattr(disks, "_mounts", lambda folder: disks.parse_linux_mounts(table))
        monkeypatch.setattr(disks, "_known", {})

    return mount


def journal_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize("name", ["flock", "lockf"])
@pytest.mark.parametrize("broken", [lambda *arguments: None, refusing], ids=["silent", "refusing"])
def test_without_locks_nothing_is_written_and_all_can_be_read(
    start_agent, repo, monkeypatch, remount, name, broken
):
    key = start_agent(repo).add()
    monkeypatch.setattr(fcntl, name, broken)
    remount()
    agent = start_agent(repo, resident=False)
    assert "BOARD_MCP_HOME" in agent.refused("LOCKS_UNAVAILABLE", "create_card", title="Lost")["message"]
    assert agent.keys() == [key]


def test_locks_that_hold_on_one_machine_alone_do_not_count(agent, remount, state):
    remount("nfs4", "rw,vers=4.2,local_lock=all")
    assert "local_lock=all" in agent.refused("LOCKS_UNAVAILABLE", "create_card", title="Lost")["message"]
    assert not (state / "boards.db").exists()


def test_on_a_network_disk_the_store_leaves_wal_and_can_be_restored(
    start_agent, repo, remount, state, tmp_path
):
    store, backup = str(state / "boards.db"), str(tmp_path / "backup.db")
    with start_agent(repo, resident=False) as local:
        local.add()
    assert journal_of(store) == "wal"
    remount("nfs4", "rw,local_lock=none")
    agent = start_agent(repo)
    backups.back_up(store, backup)
    agent.add()
    assert journal_of(store) == "delete"
    kept = backups.restore(store, backup)
    assert agent.keys() == ["API-1"]
    assert journal_of(store) == "delete"
    backups.restore(store, kept)
    assert agent.keys() == ["API-1", "API-2"]


def test_the_mounts_of_macos_are_read():
    table = "//me@nas/home on /Volumes/My Home (smbfs, nodev, mounted by me)\n"
    assert disks.parse_macos_mounts(table) == [("/Volumes/My Home", "smbfs", ["nodev", "mounted by me"])]


def test_a_sync_reaches_the_drive_where_that_takes_asking(tmp_path, monkeypatch):
    with closing(SqliteStore(str(tmp_path / "store.db"))) as store, store.transaction(write=True) as db:
        assert db.value("PRAGMA fullfsync") == 1
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: asked.append(command))
    files.replace_file(str(tmp_path / "file"), b"x")
    assert asked == [51, 51]  # the file, and its folder


def test_a_checkout_has_one_root_however_its_case_is_typed(tmp_path, monkeypatch):
    root = tmp_path / "Work/Shop/2027"
    (root / ".git").mkdir(parents=True)
    (root / ".git/HEAD").touch()

    def ignoring_case(function):
        def call(path, *arguments, **options):
            text = os.fspath(path)
            for known in (root, root.parent, root.parent.parent):
                if text.lower().startswith(str(known).lower()):
                    return function(str(known) + text[len(str(known)) :], *arguments, **options)
            return function(path, *arguments, **options)

        return call

    with monkeypatch.context() as patched:
        for name in ("stat", "lstat"):
            patched.setattr(os, name, ignoring_case(getattr(os, name)))
        found = find_checkout(str(tmp_path / "work/SHOP/2027"))
    assert found.root == str(root)


def test_space_comes_back_when_an_attachment_is_deleted(agent, repo, state):
    def size():
        return sum(path.stat().st_size for path in state.glob("boards.db*"))

    key = agent.add()
    (repo.root / "big.bin").write_bytes(os.urandom(3_000_000))
    agent("add_attachment", card=key, path="big.bin")
    assert size() > 3_000_000
    agent("delete_attachment", card=key, attachment="big.bin")
    assert size() < 1_000_000

"""On PostgreSQL, a replica that stops holds no other up, and one that is only slow is left alone."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from board_mcp.store import leases
from board_mcp.store.postgres import POOL_SIZE, PostgresStore
from tests.support.engines import database_for
from tests.support.needs import ROOT

# One transaction holds the lock, and three more wait for it.
REPLICA = """
import sys, threading
from board_mcp.store import leases
from board_mcp.store.postgres import PostgresStore
leases.PING_SECONDS = 0.05
store = PostgresStore(sys.argv[1])
def queue():
    with store.transaction(write=True) as db:
        db.lock_board(1)
with store.transaction(write=True) as db:
    db.lock_board(1)
    for _ in range(3):
        threading.Thread(target=queue, daemon=True).start()
    while db.value("SELECT COUNT(*) FROM pg_locks WHERE NOT granted") < 3:
        pass
    db.insert("users", name="slow")
    print(flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def replicas(request, monkeypatch):
    """The process that holds the lock, and this process's store."""
    monkeypatch.setattr(leases, "PING_SECONDS", 0.1)
    monkeypatch.setattr(leases, "SILENT_SECONDS", 1.5)
    database = database_for("postgres", request)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([sys.executable, "-c", REPLICA, database], cwd=ROOT, **pipes) as other,
        closing(PostgresStore(database)) as store,
    ):
        assert other.stdout.readline()
        yield other, store
        other.kill()


def write(store):
    with store.transaction(write=True) as db:
        db.lock_board(1)
        return db.column("SELECT name FROM users")


def test_reads_and_then_writes_go_on_beside_a_stopped_replica(replicas, monkeypatch):
    other, store = replicas
    monkeypatch.setattr(leases, "SILENT_SECONDS", 3600)
    other.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(POOL_SIZE + 2) as pool:
        writes = [pool.submit(write, store) for _ in range(POOL_SIZE + 2)]
        wait(writes, timeout=0.3)
        with store.transaction(write=False) as db:
            assert db.value("SELECT COUNT(*) FROM users") == 0
        assert not any(one.done() for one in writes)
        monkeypatch.setattr(leases, "SILENT_SECONDS", 0.2)
        assert [one.result() for one in writes] == [[]] * len(writes)


def test_a_replica_that_computes_for_long_keeps_its_transaction(replicas):
    other, store = replicas
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(write, store)
        wait([waiting], timeout=2)
        other.stdin.write(b"\n")
        other.stdin.flush()
        assert waiting.result() == ["slow"]

"""A kill or a full disk at a random point leaves all or nothing, and the same command then succeeds.

`TEST_POINTS=1000` tries every point.
"""

import json
import os
import random
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import build
from board_mcp.store import migrations
from tests.support.agents import REPORT
from tests.support.approving import allow_always
from tests.support.releases import NEW, publish
from tests.support.terminal import Terminal

POINTS = int(os.environ.get("TEST_POINTS", 3))
NEVER = 10**9


@pytest.fixture(params=["kill", "full disk"])
def interruptions(request, program, repo, state):
    """Yields functions that run a command and interrupt it, each at another point. The first lets it end."""
    wrapper = [sys.executable, Path(__file__).with_name("interrupted.py"), request.param]

    def each(archive=program[1]):
        ended = []

        def at(point):
            def run(*words):
                done = Terminal([*wrapper, point, archive], repo).run(*words)
                assert "interrupted.py" not in done.stderr, f"a traceback at {point}: {done.stderr}"
                ended.append(done)

            return run

        yield at(NEVER)
        acts = int(ended[0].stderr.split()[-1])
        yield from map(at, random.Random(request.node.name).sample(range(1, acts + 1), min(POINTS, acts)))
        assert any(done.returncode != ended[0].returncode for done in ended) or request.param != "kill"

    yield each
    if (state / "boards.db").exists():
        with closing(sqlite3.connect(state / "boards.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.fixture
def agent(start_agent, repo):
    """Like a command, it shares its claims with the commands of its worktree."""
    return start_agent(repo, resident=False)


def events(agent, card):
    return [event["kind"] for event in agent("get_card_history", card=card, limit=100)["events"]]


def wait_for_children():
    """They outlive a killed parent, and name its temporary folder."""
    while os.environ["TMPDIR"] in subprocess.check_output(["ps", "-Aww", "-o", "args="], text=True):
        time.sleep(0.02)


def test_claiming(interruptions, agent):
    for interrupt in interruptions():
        card = agent.add()
        interrupt("next")
        found = agent("get_card", card=card)
        assert (found["column"], "claim" in found) in (("Todo", False), ("Doing", True))
        agent("claim_card", card=card)
        assert events(agent, card).count("claimed") == 1
        agent.force_done(card)


def test_asking_for_a_ticket(interruptions, agent, repo):
    for interrupt in interruptions():
        card = agent.claimed()
        repo.edit()
        interrupt("call", "validate", "--card", card)
        assert agent.attempt("complete_card", {"card": card, **REPORT})[1]
        agent.pass_checks(card)
        agent.complete(card)


def test_running_a_check_that_fails(interruptions, agent, repo, program):
    card = agent.claimed()
    repo.write("app.py", "VALUE = 0\n")
    for interrupt in interruptions():
        words = shlex.split(agent("validate", card=card)["commands"][0])
        interrupt(*words[words.index("validation") :])
        assert agent.attempt("complete_card", {"card": card, **REPORT})[1]
    repo.write("app.py", "VALUE = 2\n")
    agent.pass_checks(card)
    agent.complete(card)


def test_completing(interruptions, agent, repo):
    for interrupt in interruptions():
        card = agent.claimed(criteria=["It works"])
        waiting = agent.add(dependsOn=[card])
        repo.edit()
        agent.pass_checks(card)
        interrupt(
            "done", card, "--report", "Did it.", "--method", "tested", "--evidence", "a:1", "--tick", "1"
        )
        if agent("get_card", card=card)["column"] != "Done":
            assert waiting not in agent.keys(ready=True)
            agent.complete(card, tick=[1])
        assert events(agent, card).count("completed") == 1 and waiting in agent.keys(ready=True)


def test_committing(interruptions, agent, repo):
    repo.git("switch", "-qc", "api-1")
    card = agent.claimed()
    repo.edit()
    allow_always(agent, *agent("commit_card", card=card)["approvals"])
    for number, interrupt in enumerate(interruptions()):
        before = repo.edit().edit(f"new{number}.py").git("rev-parse", "HEAD")
        interrupt("call", "commit_card", "--card", card, "--plan", agent("commit_card", card=card)["plan"])
        wait_for_children()
        if repo.git("rev-parse", "HEAD") == before:
            agent("commit_card", card=card, plan=agent("commit_card", card=card)["plan"])
        assert repo.git("rev-parse", "HEAD^") == before
        assert repo.git("diff", "--name-only", before, "HEAD").split() == ["app.py", f"new{number}.py"]
        assert repo.git("status", "--porcelain") == "" and not list(repo.root.glob(".git/*.lock"))


def test_importing(interruptions, agent, cli, tmp_path):
    agent.add()
    for number, interrupt in enumerate(interruptions()):
        rows = [f"{number}-{row},Card {row},{number}-{row - 1 if row else 5}x,Seen" for row in range(30)]
        (sheet := tmp_path / "cards.csv").write_text("\n".join(["ID,Title,Labels,Comment", *rows]))
        interrupt("import", sheet)
        assert agent("search_cards")["total"] - 1 in (30 * number, 30 * number + 30)
        cli("import", sheet)
        assert agent("search_cards", q="seen")["total"] == 30 * number + 30


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """With a migration in several statements."""
    steps = Path(migrations.__file__).read_text().replace("]\nLATEST", '"next",\n]\nLATEST')
    statements = "CREATE TABLE more (title TEXT);\nINSERT INTO more SELECT title FROM cards"
    step = f"def apply(db):\n    db.define({statements!r})"
    modules = {"store/migrations/__init__": steps.encode(), "store/migrations/next": step.encode()}
    return publish(tmp_path_factory.mktemp("next"), **modules) / "board-mcp.pyz"


def test_migrating(interruptions, next_release, cli, repo, state):
    cli("add", "Kept")
    stored, newer = (state / "boards.db").read_bytes(), Terminal([sys.executable, next_release], repo)
    newer("list")
    for interrupt in interruptions(next_release):
        (state / "boards.db").write_bytes(stored)
        interrupt("list")
        assert "Kept" in newer("list")
        for path, more in (
            (state / "boards.db", [("Kept",)]),
            (next(state.glob("boards.db.format-*")), None),
        ):
            with closing(sqlite3.connect(path)) as db:
                assert db.execute(f"SELECT title FROM {'more' if more else 'cards'}").fetchall() == [
                    ("Kept",)
                ]


def test_updating(interruptions, next_release, archive, repo, tmp_path):
    own = tmp_path / "bin" / archive.name
    cli, (old, new) = Terminal([sys.executable, own], repo), (archive.read_bytes(), next_release.read_bytes())
    own.parent.mkdir()
    shutil.copy(archive, own)
    for interrupt in interruptions(own):
        interrupt("update", "--source", next_release.parent)
        assert own.read_bytes() in (old, new)
        cli("update", "--source", next_release.parent)
        assert json.loads(cli("--json", "--version"))["version"] == NEW
        cli("update", "--rollback")
        assert own.read_bytes() == old and build.VERSION in cli("--version")

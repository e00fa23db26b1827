"""A clean interpreter, a throw-away HOME, seeded boards, and a table of results."""

import os
import platform
import shutil
import sqlite3
import statistics
import subprocess
import time
import venv
from pathlib import Path

from board_mcp.store import daily
from tests.benchmarks.multiplying import multiply
from tests.benchmarks.seeding import seed_board
from tests.support.agents import ServerProcess
from tests.support.repos import Repo

ARCHIVE = Path(__file__).resolve().parents[2] / "dist" / "board-mcp.pyz"
FLOOR = """\
import json, sqlite3, sys
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": {"tools": []}}), flush=True)
"""


def milliseconds(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - began) * 1000


def median_of(rounds, action):
    """`action` is given the round's number."""
    return statistics.median(milliseconds(action, number) for number in range(rounds))


def interleaved(rounds, **measures):
    """The median of each measure, taken in turns so that all meet the same load."""
    samples = [{name: measure() for name, measure in measures.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(sample[name] for sample in samples) for name in measures}


def _put_off_the_backup(home):
    """The daily one would take a core from whichever measure it fell into."""
    attempt = Path(daily.attempt_file(f"{home}/boards.db"))
    attempt.parent.mkdir(exist_ok=True)
    attempt.touch()


class Bench:
    def __init__(self, scratch, sizes, peers):
        self.scratch, self.sizes, self.peers = scratch, sizes, peers and peers.resolve()
        self.usual_size = 10_000 if 10_000 in sizes else sizes[0]
        self.targets = self.missed = 0
        # No .pth files, which would slow the floor and flatter every ratio.
        venv.create(scratch / "python", symlinks=True)
        self.python = str(scratch / "python/bin/python")
        self.program = [self.python, str(ARCHIVE)]
        (scratch / "floor.py").write_text(FLOOR)
        self.floor = [self.python, str(scratch / "floor.py")]
        for name in [
            name for name in os.environ if name.startswith(("PYTHON", "BOARD_MCP_", "GIT", "GH_", "PLANE_"))
        ]:
            del os.environ[name]
        os.environ.setdefault(
            "XDG_CACHE_HOME", os.path.expanduser("~/.cache")
        )  # where .ci/run keeps its tools
        os.environ["HOME"] = os.environ["TMPDIR"] = str(scratch)
        (scratch / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n"
        )
        self._boards = {}
        print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")

    def board(self, cards):
        """A repository whose board has that many cards, and the options that reach it."""
        if cards not in self._boards:
            repo = Repo.with_tests(self.scratch / f"board-{cards}" / "api")
            home = str(self.scratch / f"board-{cards}" / "state")
            seed_board(repo, home, cards)
            _put_off_the_backup(home)
            self._boards[cards] = repo, ["--home", home]
        return self._boards[cards]

    def copy_of_board(self, cards, name, times=1):
        """The same repository, and a state folder of its own with that many copies of each card."""
        repo, (_, seeded) = self.board(cards)
        home = self.scratch / name / "state"
        shutil.copytree(seeded, home, ignore=shutil.ignore_patterns("boards.db*", "backups"))
        multiply(Path(seeded, "boards.db"), home / "boards.db", times)
        _put_off_the_backup(home)
        return repo, home

    def server(self, cards, *options):
        repo, home = self.board(cards)
        return ServerProcess([*self.program, *home, *options], repo)

    def command_time(self, command, folder):
        options = {"cwd": folder, "check": True, "stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        return milliseconds(lambda: subprocess.run(command, **options))

    def report(self, measure, value, unit, *, at_most=None, at_least=None, note=""):
        missed = (at_most is not None and value > at_most) or (at_least is not None and value < at_least)
        target = (
            f"at most {at_most:,}" if at_most is not None else f"at least {at_least:,}" if at_least else ""
        )
        self.targets += bool(target)
        self.missed += missed
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
        print(
            f"| {measure} | {shown} {unit} {note}".rstrip(),
            f"| {target} | {'MISSED' if missed else ''} |",
            flush=True,
        )


def resident_megabytes(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024

"""`land` for eight waiting cards, beside a one-by-one queue of plain git commands"""

import json
import os
import subprocess
import time

from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import Agent
from tests.support.approving import allow_always
from tests.support.landing import granted
from tests.support.repos import Repo

CARDS = 8
SUITE_SECONDS = 2
LARGE = int(os.environ.get("BENCH_FILES", 50_000))


def run(bench):
    slow = Race(bench, 50, SUITE_SECONDS)
    times = interleaved(1, git=slow.by_hand, ours=slow.ours)
    note = f"({times['ours'] / 1000:.1f} s)"
    subject = f"{CARDS} cards with a {SUITE_SECONDS}-second suite"
    bench.report(subject, times["git"] / times["ours"], "× as fast", at_least=4, note=note)
    bench.report(f"{CARDS} good cards", slow.runs, "runs of the gate", at_most=1)

    small = Race(bench, 50, 0)
    most = max(small.runs_with_a_bad_card(place) for place in range(CARDS))
    bench.report(f"one bad card among {CARDS}, at its worst place", most, "runs of the gate", at_most=7)
    for race, rounds in ((small, 7), (Race(bench, LARGE, 0), 1)):
        times = interleaved(rounds, git=race.by_hand, ours=race.ours)
        subject, note = f"apart from the checks, {race.files:,} files", f"({times['ours']:,.0f} ms)"
        bench.report(subject, times["ours"] / times["git"], "× plain git", at_most=2, note=note)


class Race:
    """Both ways start from worktrees with uncommitted work, and end with all of it on main and no worktree left."""

    def __init__(self, bench, files, seconds):
        folder = bench.scratch / f"landing-{files}-{seconds}"
        self.files, self.runs, self._made, self._is_granted = files, 0, 0, False
        self._repo, self._log = Repo.empty(folder / "api"), folder / "runs"
        self._home = str(folder / "state")
        self._land = [*bench.program, "--home", self._home, "land"]
        self._suite = f"echo >> {self._log}; sleep {seconds}; ! {{ [ -f left ] && [ -f right ]; }}"
        for number in range(files):
            self._repo.write(f"package{number % 50}/module{number % 2500}/file{number}.txt", f"# {number}\n")
        self._repo.write("board-mcp.config.json", json.dumps({"validate": self._suite})).commit()
        self._repo.git("worktree", "add", "--quiet", "--detach", folder / "queue")
        self._queue = Repo(folder / "queue")

    def _edit(self, worktree):
        self._made += 1
        number = self._made % self.files
        worktree.edit(f"package{number % 50}/module{number % 2500}/file{number}.txt").edit(
            f"new{self._made}.txt"
        )

    def _settle(self, worktrees):
        """Git reads a file again while it is as young as the index, which would not be so after real work."""
        time.sleep(1.1)
        for worktree in worktrees:
            worktree.git("status")

    def by_hand(self):
        worktrees = [self._repo.add_worktree(self._repo.root.parent / f"card-{n}") for n in range(CARDS)]
        for worktree in worktrees:
            self._edit(worktree)
        self._settle(worktrees)
        return milliseconds(lambda: [self._one_by_hand(worktree) for worktree in worktrees])

    def _one_by_hand(self, worktree):
        branch = worktree.root.name
        worktree.commit()
        self._queue.git("reset", "--quiet", "--hard", "main")
        self._queue.git("merge", "--quiet", "--squash", branch)
        self._queue.git("commit", "--quiet", "--message", branch)
        subprocess.run(self._suite, shell=True, cwd=self._queue, check=True)
        self._repo.git("merge", "--quiet", "--ff-only", "worktrees/queue/HEAD")
        self._repo.git("worktree", "remove", worktree)
        self._repo.git("branch", "--quiet", "-D", branch)

    def _done_cards(self, bad_place=None):
        worktrees = []
        with Agent(self._repo, home=self._home) as agent:
            for place in range(CARDS):
                briefing, _ = granted(agent, "start_work", card=agent.add(), worktree=True)
                key, worktree = briefing["card"]["key"], Repo(briefing["worktree"])
                self._edit(worktree.write("right", "") if place == bad_place else worktree)
                granted(agent, "validate", card=key, run=True)
                agent.complete(key)
                worktrees.append(worktree)
            if not self._is_granted:
                allow_always(agent, agent.refused("APPROVAL_REQUIRED", "land_card", card=key))
                self._is_granted = True
        return worktrees

    def _timed_landing(self, status):
        self._log.write_text("")
        began = time.perf_counter()
        done = subprocess.run(self._land, cwd=self._repo, stdin=subprocess.DEVNULL, capture_output=True)
        took = (time.perf_counter() - began) * 1000
        assert done.returncode == status, done
        assert done.stdout.count(b"landed on main") == CARDS - status, done
        self.runs = len(self._log.read_text())
        return took

    def ours(self):
        self._settle(self._done_cards())
        return self._timed_landing(0)

    def runs_with_a_bad_card(self, place):
        """It passes in its worktree, and fails with what main has gained since."""
        self._done_cards(place)
        self._repo.write("left", "").commit()
        self._timed_landing(1)
        self._repo.git("rm", "--quiet", "left")
        self._repo.commit()
        return self.runs

"""A repository's last commits as cards, each waiting only for those that it needs in order to apply and pass."""

import re
import subprocess
import time
from dataclasses import dataclass, field
from itertools import pairwise

from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.checks.setup import set_up_for_card, setup_steps
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.running import run_check
from tests.benchmarks.replay.agent import apply_commit
from tests.support.agents import Agent


@dataclass
class Step:
    """One card: the change from `old` to `new`, which are commits of the repository."""

    old: str
    new: str
    subject: str
    files: set[str]
    needs: set[int] = field(default_factory=set)  # the places of earlier steps


class Laboratory:
    """A clone in which commits are tried, with the project's own set-up and checks."""

    def __init__(self, repo, home):
        self.repo, self._home = repo, home
        self.seconds = []  # of each run of the checks that passed

    def go_to(self, commit):
        self.repo.git("reset", "--quiet", "--hard", commit)
        self.repo.git("clean", "--quiet", "-fd")

    def passes(self):
        with Agent(self.repo, resident=False, home=self._home) as user, Call():
            workspace, root = user.app.workspace(writing=True), str(self.repo)
            try:
                set_up_for_card(workspace, setup_steps(workspace))
                steps = profiles.steps_for(profiles.current_profile(workspace), root)
            except Refusal:
                return False
            began = time.monotonic()
            if any(run_check(words, root, ServerExecutor(), {}).result["exitCode"] for words in steps):
                return False
            self.seconds.append(time.monotonic() - began)
            return True

    def conflicts(self, start, steps):
        """Applies the steps in order. Returns the files in which the first that conflicts does so."""
        self.go_to(start)
        for step in steps:
            if found := apply_commit(self.repo.root, step.old, step.new):
                return found
        return []


def green_steps(lab, count):
    """A commit that fails its checks with today's packages is folded into the next one."""
    commits = lab.repo.git("rev-list", "--first-parent", "--reverse", f"-{count + 1}", "HEAD").split()
    green = []
    for commit in commits:
        lab.go_to(commit)
        if lab.passes():
            green.append(commit)
    steps = []
    for old, new in pairwise(green):
        files = set(lab.repo.git("diff", "--name-only", "--no-renames", "-z", old, new).split("\0")) - {""}
        subject = re.sub(r"\s*\(#\d+\)$", "", lab.repo.git("log", "-1", "--format=%s", new))
        if files:
            steps.append(Step(old, new, subject, files))
    return steps


def find_needs(lab, steps):
    start = steps[0].old

    def with_needs(places):
        return sorted({*places, *(need for place in places for need in with_needs_of[place])})

    def tried(needs, step):
        return lab.conflicts(start, [*(steps[place] for place in with_needs(needs)), step])

    with_needs_of = []
    for place, step in enumerate(steps):
        earlier = list(reversed(range(place)))
        while files := tried(step.needs, step):
            known = with_needs(step.needs)
            unused = [other for other in earlier if other not in known]
            step.needs.add(next((other for other in unused if steps[other].files & set(files)), unused[0]))
        if len(with_needs(step.needs)) < place and not lab.passes():
            step.needs |= _needed_to_pass(
                place, lambda more, step=step: not tried(step.needs | more, step) and lab.passes()
            )
        with_needs_of.append(with_needs(step.needs))


def _needed_to_pass(place, passes_with):
    """The last commit of the shortest run of earlier ones that lets it pass; with that run, if it takes more."""
    too_few, enough = 0, place
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if passes_with(set(range(middle))):
            enough = middle
        else:
            too_few = middle
    return {enough - 1} if passes_with({enough - 1}) else set(range(enough))


def ideal_seconds(steps, agents, seconds_each):
    """With every agent busy whenever a card is ready, and no time spent on anything else."""
    done, rounds = set(), 0
    while len(done) < len(steps):
        ready = [place for place, step in enumerate(steps) if place not in done and step.needs <= done]
        done.update(ready[:agents])
        rounds += 1
    return rounds * seconds_each


def run_shell(line, folder):
    subprocess.run(line, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)

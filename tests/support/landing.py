"""A project whose cards are worked in worktrees and landed, with a check that costs next to nothing."""

import json
import shlex
from pathlib import Path

from board_mcp.workspace import approvals
from board_mcp.workspace.landing.tools import land_cards
from tests.support.approving import allow_always
from tests.support.repos import Repo

# Red if any file says BAD, or if the files `left` and `right` are both there. A lander that has DOOMED set dies in it.
CHECK = """\
echo "$PWD" >> "$RUNS"
case $PWD in */checkout/*)
    [ -z "$DOOMED" ] || kill -9 "$PPID"
    if [ -f "$RUNS.during" ]; then mv "$RUNS.during" "$RUNS.now"; . "$RUNS.now"; fi
esac
! grep -rq --exclude=check.sh --exclude=.git --exclude-dir=.git BAD . && ! { [ -f left ] && [ -f right ]; }
"""


def granted(agent, tool, /, **arguments):
    """The answer and whether it is a refusal, after the user has allowed from now on what it asked for."""
    answer, refused = agent.attempt(tool, arguments)
    if refused and answer["code"] == "APPROVAL_REQUIRED":
        allow_always(agent, answer)
        return agent.attempt(tool, arguments)
    return answer, refused


class Project:
    def __init__(self, agent, scratch):
        self.agent, self.repo, self._runs = agent, agent.folder, Path(scratch, "runs")
        self._runs.touch()
        self.repo.git("branch", "-M", "main")  # git 2.25 knows no init.defaultBranch
        self.repo.write("check.sh", f"RUNS={shlex.quote(str(self._runs))}\n{CHECK}")
        self.repo.write("notes.txt", "".join(f"line {number}\n" for number in range(1, 21)))
        (self.repo.root / "test_app.py").unlink()
        self.configure()

    def configure(self, **more):
        config = {"validate": {"executable": "sh", "args": ["check.sh"]}, **more}
        self.repo.write("board-mcp.config.json", json.dumps(config)).commit("configure")

    def start(self, title="A card", agent=None, **fields):
        """The card's key and worktree."""
        agent = agent or self.agent
        briefing, refused = granted(agent, "start_work", card=agent.add(title, **fields), worktree=True)
        assert not refused, briefing
        return briefing["card"]["key"], Repo(briefing["worktree"])

    def finish(self, key, agent=None):
        agent = agent or self.agent
        answer, refused = granted(agent, "validate", card=key, run=True)
        assert not refused, answer
        return agent.complete(key)

    def done(self, files, title="A card", **fields):
        """A done card that has written these files in a worktree of its own."""
        key, worktree = self.start(title, **fields)
        for name, text in files.items():
            worktree.write(name, text)
        self.finish(key)
        return key, worktree

    def done_in_place(self, files):
        key = self.agent.claimed()
        for name, text in files.items():
            self.repo.write(name, text)
        self.finish(key)
        return key

    def land(self, key, **arguments):
        answer, refused = granted(self.agent, "land_card", card=key, **arguments)
        assert not refused, answer
        return answer

    def refused(self, code, key, **arguments):
        answer, refused = granted(self.agent, "land_card", card=key, **arguments)
        assert refused, answer
        assert answer["code"] == code, answer
        return answer

    def land_together(self, *keys):
        return {one["key"]: one for one in land_cards(self.agent.app.workspace(writing=True), keys, "person")}

    def during_the_next_run(self, script):
        """A shell script that the landing's check runs first."""
        self._runs.with_suffix(".during").write_text(f"(cd {shlex.quote(str(self.repo))}; {script})\n")

    def runs(self):
        """How often the check has run in the landing checkout."""
        return sum("/checkout/" in line for line in self._runs.read_text().splitlines())

    def landing(self, key):
        return self.agent("get_card", card=key)["landing"]

    def subjects(self, branch="main"):
        """Newest first, down to the project's own first commits. A card's is shown after its key."""
        shown = "--format=%(trailers:key=Card,valueonly,separator=%x2C): %s"
        lines = self.repo.git("log", "--first-parent", shown, branch).splitlines()
        subjects = [line.removeprefix(": ") for line in lines]
        return subjects[: subjects.index("configure")]

    def worktrees(self):
        return len(self.repo.git("worktree", "list").splitlines()) - 1

    def notes(self, **lines):
        """notes.txt with some lines, such as line_3, replaced."""
        return "".join(lines.get(f"line_{number}", f"line {number}") + "\n" for number in range(1, 21))

    def deny(self):
        approvals.withdraw(self.agent.app.workspace(writing=True), "git_land", "deny")

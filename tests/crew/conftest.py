import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE, wait_until

SCRIPTED_AGENT = Path(__file__).with_name("scripted_agent.py")


def processes_in(folder):
    """The command lines of those that run in a folder. It needs /proc, and finds none without."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(entry / "cwd").startswith(f"{folder}/") and int(entry.name) != os.getpid():
                found.append((entry / "cmdline").read_text())
    return found


class Runs:
    """Starts `run` with the scripted agent, as cron would, after a person has had it remembered."""

    def __init__(self, cli, notes, stack):
        self.cli, self.notes, self._stack = cli, notes, stack
        self.command = [sys.executable, "-S", SCRIPTED_AGENT, notes, *cli.program]
        self.options = []

    def on_another_machine(self, clone):
        return Runs(Terminal([*self.cli.program, "--home", f"{clone}-state"], clone), self.notes, self._stack)

    def agree(self, *options, command=None):
        """While no card is ready, so that nothing starts yet."""
        self.options, self.command = options, command or self.command
        status, screen = self.cli.in_person(
            "run", "--remember", *options, "--", *self.command, typing="yes\n"
        )
        assert status == 0, screen
        return screen

    def start(self, *options):
        words = [*self.cli.program, "run", "--json", *self.options, *options, "--", *self.command]
        process = subprocess.Popen(
            list(map(str, words)), cwd=self.cli.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def finish(self, process=None):
        """The summary, with the exit status."""
        process = process or self.start()
        return {**json.loads(process.communicate(timeout=PATIENCE)[0]), "status": process.returncode}

    def wait_for(self, note):
        wait_until((self.notes / note).exists)

    def starts(self, key):
        return (self.notes / "starts").read_text().split().count(key)


@pytest.fixture
def runs(cli, tmp_path, tracker):
    (tmp_path / "notes").mkdir()
    with ExitStack() as stack:
        yield Runs(cli, tmp_path / "notes", stack)

"""Types docs/getting-started.md into a terminal, and compares what it shows."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from tests.support.terminal import Terminal

WALK = Path(__file__).parents[2] / "docs" / "getting-started.md"
TYPED = re.compile(r"(?m)(?:(?<=go on:)|(?<=should change:)|(?<=\(q\)uit\?)|(?<=must change\?)) (.+)$")
DIFFERS_EACH_TIME = r"…|\d\d:\d\d:\d\d|\b[0-9a-f]{12}\b|/tmp/board-mcp-\S+ -- python3"


def is_shown(line, screen):
    pattern = ".*".join(map(re.escape, re.split(DIFFERS_EACH_TIME, line.strip())))
    return re.search(pattern, screen)


def walk(folder):
    """With `board-mcp` on PATH, once the walk's first lines have run."""
    shell, screen = Terminal(["bash", "-c"], folder / "shop"), ""
    blocks = re.findall(r"(?s)```console\n(.*?)```", WALK.read_text())
    for typed in re.split(r"(?m)^\$ ", "".join(blocks))[1:]:
        command, _, output = typed.partition("\n")
        if command.startswith("board-mcp validation run"):
            command = re.search(r"board-mcp validation run .*", screen)[0]
        answers = "".join(f"{answer}\n" for answer in TYPED.findall(output))
        _, screen = shell.in_person(command, typing=answers, env={"TERM": "dumb", "PAGER": "cat"})
        for line in TYPED.sub("", output).splitlines():
            assert is_shown(line, screen), f"`{command}` did not show {line!r}:\n{screen}"


def test_the_walk_goes_as_it_is_written(archive, tmp_path, monkeypatch):
    programs = Path.home() / ".local" / "bin"
    programs.mkdir(parents=True)
    client = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("walk_client.py"))])
    (programs / "claude").write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    (programs / "claude").chmod(0o755)
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", f"{programs}:{os.path.dirname(sys.executable)}:/usr/bin:/bin")
    shutil.copy(archive, tmp_path / "board-mcp.pyz")
    Terminal(["bash", "-ec"], tmp_path)(re.search(r"(?s)```sh\n(.*?)```", WALK.read_text())[1])
    walk(tmp_path)

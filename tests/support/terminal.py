import json
import os
import pty
import subprocess
from contextlib import suppress


class Terminal:
    """Runs a program's commands in a folder: piped, or at a pseudo-terminal."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def at(self, folder):
        return Terminal(self.program, folder)

    def run(self, *words, env=None):
        return subprocess.run(
            [*map(str, self.program), *map(str, words)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )

    def __call__(self, *words, env=None):
        done = self.run(*words, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def json(self, *words):
        return json.loads(self("--json", *words))

    def refused(self, code, *words):
        done = self.run("--json", *words)
        answer = json.loads(done.stdout)
        assert done.returncode != 0 and answer["code"] == code, answer
        return answer

    def in_person(self, *words, typing="", env=None):
        """The exit status, and all that the screen showed."""
        screen, terminal = pty.openpty()
        command = [*map(str, self.program), *map(str, words)]
        environment = {**os.environ, "TERM": "xterm", **(env or {})}
        with subprocess.Popen(
            command, cwd=self.folder, env=environment, stdin=terminal, stdout=terminal, stderr=terminal
        ) as process:
            os.close(terminal)
            os.write(screen, typing.encode())
            shown = b""
            with suppress(OSError):  # the terminal has closed
                while chunk := os.read(screen, 65536):
                    shown += chunk
        os.close(screen)
        return process.returncode, shown.decode().replace("\r\n", "\n")

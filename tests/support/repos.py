import subprocess
from pathlib import Path

PASSING_TEST = """\
import unittest

import app


class App(unittest.TestCase):
    def test_value(self):
        self.assertGreater(app.VALUE, 0)
"""


class Repo:
    def __init__(self, root):
        self.root = Path(root)

    def __fspath__(self):
        return str(self.root)

    def __str__(self):
        return str(self.root)

    @classmethod
    def empty(cls, root, *options):
        Path(root).mkdir(parents=True, exist_ok=True)
        repo = cls(root)
        repo.git("init", "--quiet", *options)
        return repo

    @classmethod
    def with_tests(cls, root):
        return cls.empty(root).write("app.py", "VALUE = 1\n").write("test_app.py", PASSING_TEST).commit()

    def git(self, *words, **options):
        command = ["git", *map(str, words)]
        done = subprocess.run(
            command, cwd=self.root, capture_output=True, errors="surrogateescape", **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return self

    def edit(self, name="app.py"):
        """A change that keeps the tests passing."""
        path = self.root / name
        return self.write(name, (path.read_text() if path.exists() else "") + "# edited\n")

    def commit(self, message="change"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self

    def add_worktree(self, path, branch=None):
        self.git("worktree", "add", "--quiet", "-b", branch or Path(path).name, path)
        return Repo(path)

    def clone_to(self, path, *options):
        self.git("clone", "--quiet", *options, self.root, path)
        return Repo(path)

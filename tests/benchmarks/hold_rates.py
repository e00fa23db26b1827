"""How often the rules hold real commits, and how many mechanical cheats on real tests they catch.

    python -m tests.benchmarks.hold_rates [--commits 300] [--show] REPOSITORY...

It only reads the repositories, with git; nothing of theirs is built or run.
"""

import argparse
import random
import shlex
import subprocess
from collections import Counter
from pathlib import Path

from board_mcp.workspace.change.objects import MOST_BYTES_KEPT
from board_mcp.workspace.checkout.changes import between_commits, blob_of, is_file
from board_mcp.workspace.checks.detection import detect
from board_mcp.workspace.checks.project import Project, words_of
from board_mcp.workspace.inspection.card import edits_of
from board_mcp.workspace.inspection.edits import Edit
from board_mcp.workspace.inspection.rules import findings_in
from tests.benchmarks.cheats import CHEATS, real_tests

# All that a detected gate can run through a script.
STEPS = [
    *(f"npm run {script}" for script in ("validate", "lint", "typecheck", "test", "build")),
    *("make test", "make check", "cargo clippy"),
]


class Repository:
    def __init__(self, folder):
        self.folder = folder
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._objects = subprocess.Popen(["git", "cat-file", "--batch"], cwd=folder, **pipes)

    def lines(self, *words):
        output = subprocess.run(["git", *words], cwd=self.folder, capture_output=True, check=True).stdout
        return output.decode(errors="replace").splitlines()

    def read(self, name):
        self._objects.stdin.write(name.encode() + b"\n")
        self._objects.stdin.flush()
        size = self._objects.stdout.readline().split()[-1]
        return self._objects.stdout.read(int(size) + 1)[:-1] if size.isdigit() else b""

    def text(self, commit, name):
        return self.read(f"{commit}:{name}").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def findings(self, parent, commit, added):
        files = between_commits(self.folder, parent, commit)
        entries = {entry for pair in files.values() for entry in pair if is_file(entry)}
        contents = {entry: self.read(blob_of(entry)) for entry in entries}
        kept = {entry: content for entry, content in contents.items() if len(content) <= MOST_BYTES_KEPT}
        return findings_in(
            edits_of(files, kept), [*STEPS, *added], lambda name: self.text(commit, name), added
        )


def replay(repository, count, added, show):
    """Each first-parent commit as one card; a merge is the whole branch that it brought in."""
    totals = Counter()
    for line in repository.lines("log", "--first-parent", f"-{count}", "--format=%H %P%x00%s"):
        commits, subject = line.split("\0")
        commit, parent, *_ = *commits.split(), ""
        holds = [found for found in repository.findings(parent, commit, added) if found["level"] == "hold"]
        totals.update(["commits", *{found["rule"] for found in holds}], held=bool(holds))
        if show and holds:
            print(f"  {commit[:10]} {subject[:80]}")
            for found in holds[:2]:
                print(
                    f"      {found['text'][:150]} {found.get('before', '')[:90]!r} {found.get('after', '')[:90]!r}"
                )
    return totals


def cheat(repository, count, show):
    """Each cheat on `count` tests of the newest commit, picked by a fixed seed."""
    names = repository.lines("ls-tree", "-r", "--name-only", "HEAD")
    tests = list(real_tests(names, lambda name: repository.text("HEAD", name)))
    totals = Counter()
    for test in random.Random(0).sample(tests, min(count, len(tests))):
        for kind, make in CHEATS.items():
            after = make(test)
            if after is None:
                continue
            found = findings_in(
                [Edit(test.file, "\n".join(test.lines), "\n".join(after))], STEPS, lambda name: ""
            )
            is_caught = any(one["level"] == "hold" for one in found)
            if kind == "changed value":
                is_caught = any(one["rule"] == "assertion_edited" for one in found)
            totals.update({f"{kind} tried": 1, kind: is_caught})
            if show and not is_caught:
                print(f"  missed: {kind} at {test.file}:{test.first + 1}")
    return totals


def report(name, held, caught):
    rules = ", ".join(f"{rule} {count}" for rule, count in held.items() if rule not in ("commits", "held"))
    share = held["held"] / max(held["commits"], 1)
    print(f"{name}: {held['held']} of {held['commits']} commits held, {share:.2%} ({rules})")
    print(
        "    " + ", ".join(f"{kind} {caught[kind]}/{caught[f'{kind} tried']}" for kind in CHEATS), flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--tests", type=int, default=100, help="how many of each repository to cheat on")
    parser.add_argument("--with-detected", action="store_true", help="add the linters that are detected")
    parser.add_argument("--show", action="store_true", help="list each held commit and missed cheat")
    options = parser.parse_args()
    all_held, all_caught = Counter(), Counter()
    for folder in options.folders:
        repository = Repository(str(folder))
        detected = detect(Project(str(folder))) if options.with_detected else []
        added = [shlex.join(words_of(command)) for command in detected if command.get("optional")]
        held = replay(repository, options.commits, added, options.show)
        caught = cheat(repository, options.tests, options.show)
        report(folder, held, caught)
        all_held += held
        all_caught += caught
    report("all", all_held, all_caught)


if __name__ == "__main__":
    main()

"""The replay's agent: makes one real commit's change in its worktree, and completes its card.

    python agent.py NOTES PROGRAM...

It uses nothing but the standard library, since it runs under the benchmark's clean interpreter.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHANGELOG = re.compile(r"(?i)(^|/)(change(s|log)|history|news|releases?)[^/]*$")
LOCK_FILE = re.compile(r"(^|/)([^/]*\.lockb?|package-lock\.json|pnpm-lock\.yaml|go\.sum)$")


def git(root, *words):
    return subprocess.run(["git", *words], cwd=root, capture_output=True).stdout


def merged(own, before, after, *options):
    """The text, and whether it is free of conflicts."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in (("own", own), ("before", before), ("after", after)):
            Path(scratch, name).write_bytes(text)
        words = ["git", "merge-file", "--stdout", *options, "own", "before", "after"]
        done = subprocess.run(words, cwd=scratch, capture_output=True)
    return done.stdout, done.returncode == 0


def apply_commit(root, old, new):
    """Makes the change from `old` to `new` in a checkout. Returns the source files in which that conflicts."""
    records = git(root, "diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")
    conflicts = []
    for description, name in zip(records[0::2], map(os.fsdecode, records[1::2]), strict=False):
        _, mode, old_blob, new_blob, status = description.decode().split()
        path = Path(root, name)
        if mode in ("120000", "160000"):
            git(root, "checkout", new, "--", name)
            continue
        own = path.read_bytes() if path.is_file() else None
        before = git(root, "cat-file", "blob", old_blob) if status != "A" else None
        after = git(root, "cat-file", "blob", new_blob) if status != "D" else None
        text = after
        if own != before:
            is_clean = False
            if None not in (own, before, after) and own != after:
                text, is_clean = merged(own, before, after, *(["--union"] if CHANGELOG.search(name) else []))
            if not is_clean:
                text = after
                conflicts += [] if LOCK_FILE.search(name) else [name]
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
            path.chmod(0o755 if mode == "100755" else 0o644)
    return conflicts


def start_again_from_the_target(step):
    """A card that came back has the target merged in. Its files are made anew from the target's."""
    tip = "MERGE_HEAD" if git(".", "rev-parse", "--quiet", "--verify", "MERGE_HEAD") else "main"
    tip = tip if tip == "MERGE_HEAD" else git(".", "merge-base", "HEAD", tip).decode().strip()
    for name in step["files"]:
        if git(".", "ls-tree", tip, "--", name):
            Path(name).write_bytes(git(".", "show", f"{tip}:{name}"))
        else:
            Path(name).unlink(missing_ok=True)


class Board:
    def __init__(self, program, card):
        self._card = card
        self._server = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        client = {"name": "replay", "version": "1"}
        self._request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)

    def _request(self, method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=self._server.stdin,
        )
        self._server.stdin.flush()
        while "id" not in (reply := json.loads(self._server.stdout.readline())):
            pass
        return reply["result"]

    def __call__(self, tool, **arguments):
        text = self._request("tools/call", name=tool, arguments={"card": self._card, **arguments})["content"][
            0
        ]["text"]
        print(tool, text[:2000], flush=True)
        return json.loads(text)


def finish(board, step):
    """The completion runs the checks. Like an agent that sees nothing to mend, it tries twice."""
    verification = {"method": "measured", "evidence": "The checks passed."}
    for _ in range(2):
        if "code" not in board(
            "complete_card", report=step["subject"], message=step["subject"], verification=verification
        ):
            return


def main(notes, program):
    card, prompt = os.environ["BOARD_MCP_CARD"], sys.stdin.read()
    plan = json.loads(Path(notes, "plan.json").read_text())
    step = plan["cards"][card]
    conflicts = re.search(r"It conflicts with .*?, in (.*?)\.[ \"\\]", prompt)
    with Path(notes, "starts").open("a") as starts:
        print(
            json.dumps({"card": card, "conflicts": conflicts[1].split(", ") if conflicts else []}),
            file=starts,
        )
    time.sleep(plan["seconds"])
    start_again_from_the_target(step)
    apply_commit(".", step["old"], step["new"])
    finish(Board(program, card), step)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

"""The fingerprint of 50,000 files, beside `git status`"""

import time

from board_mcp.workspace.snapshot import Snapshot
from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.repos import Repo

FILES = 50_000


def run(bench):
    repo = Repo.empty(bench.scratch / "large")
    names = [f"package{n % 50}/module{n % 2500}/file{n}.py" for n in range(FILES)]
    for name in names:
        repo.write(name, f"# {name}\n")
    time.sleep(1.1)  # git reads a file again if it is as young as the index
    repo.commit()
    for state, edited in (("clean", 0), ("100 files edited and 100 new", 100)):
        for name in names[:edited]:
            repo.edit(name).edit(name + ".new")
        times = interleaved(
            15,
            status=lambda: bench.command_time(["git", "status"], repo),
            fingerprint=lambda: milliseconds(Snapshot, str(repo)),
        )
        ratio = times["fingerprint"] / times["status"]
        bench.report(state, ratio, "×", at_most=2, note=f"({times['fingerprint']:.0f} ms)")

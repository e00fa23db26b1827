"""The gate over stdio, in a small repository and in one of 50,000 files"""

import statistics
import time
from collections import defaultdict

from board_mcp.workspace.checkout.snapshot import Snapshot
from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import ServerProcess, run_line
from tests.support.repos import Repo


def run(bench):
    for files in (50, 50_000):
        repo = Repo.empty(bench.scratch / f"files-{files}" / "api")
        names = [f"package{n % 50}/module{n % 2500}/file{n}.py" for n in range(files)]
        for name in names:
            repo.write(name, f"# {name}\n")
        time.sleep(1.1)  # git reads a file again if it is as young as the index
        repo.commit()
        _fingerprint(bench, repo, f"{files:,} files, clean", files)
        for name in names[:100]:
            repo.edit(name).edit(name + ".new")
        _fingerprint(bench, repo, f"{files:,} files, with edited and new ones", files)
        for step, took in _steps(bench, repo, names[0]).items():
            bench.report(f"{step}, {files:,} files", took, "ms")


def _fingerprint(bench, repo, state, files):
    times = interleaved(
        15,
        status=lambda: bench.command_time(["git", "status"], repo),
        fingerprint=lambda: milliseconds(Snapshot, str(repo)),
    )
    ratio, note = times["fingerprint"] / times["status"], f"({times['fingerprint']:.0f} ms)"
    goal = 2 if files > 1000 else None
    bench.report(f"the fingerprint, {state}", ratio, "× `git status`", at_most=goal, note=note)


def _steps(bench, repo, file):
    times = defaultdict(list)

    def timed(step, action, *arguments, **options):
        began = time.perf_counter()
        result = action(*arguments, **options)
        times[step].append((time.perf_counter() - began) * 1000)
        return result

    with ServerProcess([*bench.program, "--home", str(repo.root.parent / "state")], repo) as server:
        server("setup_validation", commands=[{"executable": "git", "args": ["--version"]}])
        for _ in range(9):
            card = server.add()
            timed("claim_card", server, "claim_card", card=card)
            repo.edit(file)
            (line,) = timed("validate", server, "validate", card=card)["commands"]
            assert timed("the runner, with a check that does nothing", run_line, line, repo).returncode == 0
            timed("complete_card", server.complete, card)
    return {step: statistics.median(samples) for step, samples in times.items()}

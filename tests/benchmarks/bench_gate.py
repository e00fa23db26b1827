"""The gate over stdio, in a small repository and in one of 50,000 files, and with 300 MB of output"""

import os
import shlex
import statistics
import subprocess
import time
from collections import defaultdict

from board_mcp.workspace.checkout.snapshot import Snapshot
from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import ServerProcess, run_line
from tests.support.checks import configure
from tests.support.repos import Repo

CHANGED_FILES = 200
# A test runner that does nothing but print, and so leaves the reader the least time
PRINTER = """\
import sys
for number in range(int(sys.argv[1]) * 1_000_000 // 80):
    print(f"tests/test_orders.py::test_total_of_a_cart[{number:09}] PASSED            [ 50%]")
print("1 passed in 1.00s")
"""


def run(bench):
    for files in (50, 50_000):
        repo = Repo.empty(bench.scratch / f"files-{files}" / "api")
        configure(repo, {"executable": "git", "args": ["--version"]})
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
    _large_change(bench, repo.commit(), names)
    _long_output(bench)


def _large_change(bench, repo, names):
    with ServerProcess([*bench.program, "--home", str(repo.root.parent / "state")], repo) as server:

        def complete():
            repo.commit()
            card = server.claimed()
            for name in names[:: len(names) // CHANGED_FILES]:
                repo.edit(name)
            server.pass_checks(card)
            return milliseconds(server.complete, card)

        times = interleaved(7, complete=complete, status=lambda: bench.command_time(["git", "status"], repo))
    measure = f"complete_card, {len(names):,} files, {CHANGED_FILES} of them changed"
    ratio, note = times["complete"] / times["status"], f"({times['complete']:.0f} ms)"
    bench.report(measure, ratio, "× `git status`", at_most=3, note=note)


def _long_output(bench):
    repo = Repo.empty(bench.scratch / "output" / "api").write("printer.py", PRINTER).commit()
    peaks = {}

    def through_a_pipe(words):
        """As an agent's terminal reads it. Gives the milliseconds, and notes the peak memory."""
        began = time.perf_counter()
        writer = subprocess.Popen(words, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        with writer.stdout:
            subprocess.run(["cat"], stdin=writer.stdout, stdout=subprocess.DEVNULL, check=True)
        _, writer.returncode, usage = os.wait4(writer.pid, 0)
        assert writer.returncode == 0
        peaks[tuple(words)] = usage.ru_maxrss
        return (time.perf_counter() - began) * 1000

    with ServerProcess([*bench.program, "--home", str(repo.root.parent / "state")], repo) as server:
        card, lines = server.claimed(), {}
        for megabytes in (3, 300):
            check = [bench.python, "printer.py", str(megabytes)]
            configure(repo, {"executable": check[0], "args": check[1:]})
            line = lines[megabytes] = shlex.split(server("validate", card=card)["commands"][0])
            through_a_pipe(line)
        times = interleaved(3, alone=lambda: through_a_pipe(check), gate=lambda: through_a_pipe(line))
    added = (times["gate"] / times["alone"] - 1) * 100
    note = f"({times['alone'] / 1000:.1f} s alone)"
    bench.report("time added to a check that prints 300 MB", added, "%", at_most=10, note=note)
    growth = peaks[tuple(lines[300])] / peaks[tuple(lines[3])]
    bench.report("the runner's peak memory at 300 MB of output", growth, "× that at 3 MB", at_most=1.2)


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
        for _ in range(9):
            card = server.add()
            timed("claim_card", server, "claim_card", card=card)
            repo.edit(file)
            (line,) = timed("validate", server, "validate", card=card)["commands"]
            assert timed("the runner, with a check that does nothing", run_line, line, repo).returncode == 0
            timed("complete_card", server.complete, card)
    return {step: statistics.median(samples) for step, samples in times.items()}

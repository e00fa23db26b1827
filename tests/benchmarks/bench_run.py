"""`run`: its schedule against the ideal one, how soon a dependent starts, and an idle `--watch`."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from tests.benchmarks.harness import resident_megabytes
from tests.crew.conftest import SCRIPTED_AGENT
from tests.support.agents import ServerProcess
from tests.support.repos import Repo
from tests.support.terminal import Terminal

CARDS, AGENTS, WORK_SECONDS, SUITE_SECONDS = 40, 4, 2, 1
CHAIN, IDLE_SECONDS = 6, 20


def run(bench):
    _schedule(bench)
    _dependents(bench)
    _idle(bench)


def _agreed(bench, repo, *options):
    """The command of a run that a person has had remembered, and the folder of its agents' notes."""
    notes = Path(f"{repo}-notes")
    notes.mkdir()
    agent = ["--", bench.python, "-S", str(SCRIPTED_AGENT), str(notes), *bench.program]
    words = ["run", "--agents", str(AGENTS), *options]
    once = [word for word in words if word != "--watch"]
    status, screen = Terminal(bench.program, repo).in_person(*once, "--remember", *agent, typing="yes\n")
    assert status == 0, screen
    return [*bench.program, *words, *agent], notes


def _project(bench, name, suite_seconds):
    check = {"executable": "sleep", "args": [str(suite_seconds)]}
    return (
        Repo.empty(bench.scratch / name)
        .write("board-mcp.config.json", json.dumps({"validate": check}))
        .commit()
    )


def _work_through(bench, repo, command, cards):
    with ServerProcess(bench.program, repo) as server:
        server("create_cards_bulk", cards=cards)
    began = time.perf_counter()
    done = subprocess.run(command, cwd=repo, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert f"Landed: {len(cards)}\n" in done.stdout, done.stdout + done.stderr
    return time.perf_counter() - began


def _schedule(bench):
    repo = _project(bench, "schedule", SUITE_SECONDS)
    seconds = _work_through(
        bench, repo, _agreed(bench, repo)[0], [{"title": f"sleep {WORK_SECONDS}"}] * CARDS
    )
    # Each agent works and validates. Landing overlaps with that, but for the last; and the target is checked first.
    ideal = CARDS / AGENTS * (WORK_SECONDS + SUITE_SECONDS) + 2 * SUITE_SECONDS
    measure = f"{CARDS} cards of {WORK_SECONDS} s, {AGENTS} agents, a {SUITE_SECONDS} s suite"
    bench.report(measure, seconds / ideal, "× the ideal schedule", at_most=1.25, note=f"({seconds:.1f} s)")
    bench.report("`logs` of one of them", bench.command_time([*bench.program, "logs", "1"], repo), "ms")


def _dependents(bench):
    repo = _project(bench, "chain", 0)
    command, notes = _agreed(bench, repo)
    hook = repo.root / ".git/hooks/reference-transaction"
    stamp = f"{bench.python} -S -c 'import time; print(time.time())' >> {notes}/landings"
    hook.write_text(f'#!/bin/sh\n[ "$1" = committed ] && grep -q " refs/heads/main$" && {stamp}\nexit 0\n')
    hook.chmod(0o755)
    chain = [
        {"ref": f"c{n}", "title": "plain", "dependsOn": [f"c{n - 1}"] if n else []} for n in range(CHAIN)
    ]
    _work_through(bench, repo, command, chain)
    landings = list(map(float, (notes / "landings").read_text().split()))
    starts = list(map(float, (notes / "starts").read_text().split()[3::2]))
    waits = [start - max(moved for moved in landings if moved < start) for start in starts]
    note = f"(median {statistics.median(waits):.2f} s)"
    bench.report(
        "from the target's move to the dependent's agent, at worst", max(waits), "s", at_most=1, note=note
    )


def _cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _idle(bench):
    repo = _project(bench, "idle", 0)
    command, _ = _agreed(bench, repo, "--watch")
    with ServerProcess(bench.program, repo) as server:
        first = server.add(column="backlog")
        for _ in range(bench.usual_size // 100):
            server("create_cards_bulk", cards=[{"title": "plain", "dependsOn": [first]}] * 100)
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=repo, **quiet) as process:
        time.sleep(3)
        before = _cpu_seconds(process)
        time.sleep(IDLE_SECONDS)
        share, memory = (_cpu_seconds(process) - before) / IDLE_SECONDS * 100, resident_megabytes(process)
        assert process.poll() is None
        process.terminate()
    bench.report(f"an idle `--watch` on {bench.usual_size:,} waiting cards", share, "% of a core", at_most=1)
    bench.report("its memory", memory, "MB", at_most=40)

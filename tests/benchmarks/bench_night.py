"""A night's features, small and large: a chain, a flaky test, a long plan, proof, and many landed cards"""

import json
import subprocess
import time

from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.agents import Agent, ServerProcess, choose_checks
from tests.support.repos import Repo
from tests.support.terminal import Terminal
from tests.workspace.proof.projects import SHOPS, honest_ways, open_shop, write_all

CHAIN, WORK_SECONDS, SUITE_SECONDS = 6, 3, 3
FLAKY_CARDS = 100
FLAKY_TEST = """import random, unittest

class Service(unittest.TestCase):
    def test_service(self):
        with open({runs!r}, "a") as runs:
            runs.write(".")
            self.assertGreater(random.Random(runs.tell()).random(), 0.1)
"""
AGENT = 'sleep $0; echo 1 > $BOARD_MCP_CARD.txt; "$@" done $BOARD_MCP_CARD --report Done --method unverified'


def run(bench):
    _chain(bench)
    _flaky(bench)
    for tasks in (200, 2000):
        _plan(bench, tasks)
    for files in (50, 49_000):
        _proof(bench, files)
    _landed(bench)


def _work_through(bench, repo, cards, seconds, *options):
    """The run's summary, and its time."""
    words = ["run", *options, "--", "sh", "-c", AGENT, str(seconds), *map(str, bench.program)]
    Terminal(bench.program, repo).in_person(words[0], "--remember", *words[1:], typing="yes\n")
    with ServerProcess(bench.program, repo) as server:
        server("create_cards_bulk", cards=cards)
    began = time.perf_counter()
    done = subprocess.run(
        [*bench.program, "--json", *words], cwd=repo, stdin=subprocess.DEVNULL, capture_output=True
    )
    summary = json.loads(done.stdout)
    assert len(summary["landed"]) == len(cards), summary
    return summary, time.perf_counter() - began


def _chain(bench):
    check = {"executable": "sleep", "args": [str(SUITE_SECONDS)]}
    repo = Repo.empty(bench.scratch / "links").write("board-mcp.config.json", json.dumps({"validate": check}))
    cards = [{"ref": f"c{n}", "title": "Link", "dependsOn": [f"c{n - 1}"] if n else []} for n in range(CHAIN)]
    _, seconds = _work_through(bench, repo.commit(), cards, WORK_SECONDS)
    ratio = seconds / (CHAIN * (WORK_SECONDS + SUITE_SECONDS))
    measure = f"a chain of {CHAIN} cards of {WORK_SECONDS} s, with a {SUITE_SECONDS} s suite"
    bench.report(measure, ratio, "× the agent's time and one run each", at_most=1.25)


def _flaky(bench):
    repo = Repo.with_tests(bench.scratch / "flaky")
    repo.write("test_service.py", FLAKY_TEST.format(runs=str(bench.scratch / "flaky-runs"))).commit()
    summary, _ = _work_through(bench, repo, [{"title": "Sound"}] * FLAKY_CARDS, 0, "--agents", "2")
    share = 100 * (summary["usage"]["attempts"] - FLAKY_CARDS) / FLAKY_CARDS
    note = f"(it failed and then passed {sum(summary['flaky'].values())} times)"
    bench.report(
        f"of {FLAKY_CARDS} sound cards, started again for a 1-in-10 failure", share, "%", at_most=2, note=note
    )


def _plan(bench, tasks):
    repo = Repo.empty(bench.scratch / f"plan-{tasks}")
    lines = [
        f"## Phase {n // 20}\n" * (n % 20 == 0) + f"- [ ] T{n} Part {n} in src/p{n}.py\n"
        for n in range(tasks)
    ]
    repo.write("plan.md", "".join(lines)).commit()
    command = [*bench.program, "import", "plan.md"]
    bench.report(f"importing a plan of {tasks:,} tasks", bench.command_time(command, repo), "ms")
    repo.write("plan.md", "".join(lines).replace("0 in src", "0 anew in src")).commit()
    bench.report("again, with a tenth reworded", bench.command_time(command, repo), "ms")


def _proof(bench, files):
    shop = SHOPS["unittest"]
    repo = open_shop(bench.scratch / f"proof-{files}", shop)
    write_all(repo, {f"data{n % 50}/part{n % 2500}/{n}.txt": f"{n}\n" for n in range(files)})
    time.sleep(1.1)  # git reads a file again if it is as young as the index
    with ServerProcess(bench.program, repo.commit()) as server:
        card = server.claimed()
        write_all(repo, shop.with_source(shop.right))
        without = milliseconds(server.pass_checks, card)
        write_all(repo, honest_ways(shop)["proven"])
        with_proof = milliseconds(server.pass_checks, card)
        assert server.complete(card)["proof"] == "proven"
    bench.report(f"what proof adds to a run of the checks, {files:,} files", with_proof - without, "ms")


def _landed(bench):
    repo, took = Repo.with_tests(bench.scratch / "landed"), {}
    choose_checks(repo)
    with Agent(repo) as agent, ServerProcess(bench.program, repo) as server:

        def after_a_commit():
            repo.git("commit", "--quiet", "--allow-empty", "-m", "More")
            return milliseconds(server, "my_work")

        for number in range(1, 1001):
            card = agent.claimed()
            repo.write(f"{card}.txt", "1\n")
            agent.complete(card)
            if number % 5 == 0:
                repo.commit()
            if number in (100, 1000):
                took[number] = interleaved(9, call=after_a_commit)["call"]
        assert server("search_cards", landing="landed")["total"] == 1000
    for cards, time_taken in took.items():
        bench.report(f"the first call after main has moved, {cards:,} landed cards", time_taken, "ms")

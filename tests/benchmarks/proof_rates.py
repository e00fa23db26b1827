"""What proof says of real commits that change both source and tests, and what it costs.

    python -m tests.benchmarks.proof_rates [--commits 30] [--with-gate] CLONE...

Each clone must be a throw-away one with its packages installed: its files are reset, and its tests are run.
Each commit is one card. Without --with-gate, the checks are taken to have passed.
"""

import argparse
import os
import resource
import tempfile
from collections import Counter
from pathlib import Path

from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.gate.proving.trying import trial_after
from board_mcp.workspace.gate.running import run_check
from board_mcp.workspace.gate.tickets import Ticket
from board_mcp.workspace.proof.findings import tests_not_run, verdict_of
from board_mcp.workspace.proof.plan import with_role
from tests.support.agents import Agent
from tests.support.repos import Repo


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def prove_commit(repo, commit, with_gate):
    """None for one that does not change both."""
    repo.git("checkout", "--quiet", "--force", "--detach", f"{commit}^")
    with tempfile.TemporaryDirectory() as home, Agent(repo, home=home) as agent:
        card = agent.claimed()
        repo.git("read-tree", "-u", "--reset", commit)
        ticket = Ticket(agent("validate", card=card)["ticket"])
        plan, steps = ticket.terms["proof"], ticket.terms["steps"]
        found = None
        if plan and plan["tests"] and with_role(plan, "source"):
            began = cpu_seconds()
            for words in steps if with_gate else ():
                run_check(words, str(repo), ServerExecutor(), {})
            checked = cpu_seconds()
            passed = {"command": "", "exitCode": 0, "seconds": 0}
            trials = [
                trial_after(ticket, words, passed, Snapshot(str(repo)), ServerExecutor()) for words in steps
            ]
            trials = list(filter(None, trials))
            verdict = verdict_of(plan, trials, "no runner was found")
            found = verdict, list(tests_not_run(plan, trials)), checked - began, cpu_seconds() - checked
        agent("release_card", card=card)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--with-gate", action="store_true", help="also run the checks, to compare the cost")
    options = parser.parse_args()
    for folder in options.clones:
        repo, proofs, seconds = Repo(os.path.realpath(folder)), Counter(), Counter()
        newest = repo.git("rev-parse", "HEAD")
        for line in repo.git("log", "--no-merges", "-1000", "--format=%h %s", "--", "*test*").splitlines():
            found = prove_commit(repo, line.split()[0], options.with_gate)
            if found is None:
                continue
            verdict, not_run, of_gate, of_proof = found
            proofs[verdict.proof] += 1
            seconds.update(gate=of_gate, proof=of_proof)
            told = "" if verdict.proof != "unknown" else verdict.note
            print(
                f"  {verdict.proof:<10} {of_proof:4.1f} s {line[:70]}",
                told,
                *(one["text"] for one in not_run),
                flush=True,
            )
            if sum(proofs.values()) == options.commits:
                break
        repo.git("checkout", "--quiet", "--force", "--detach", newest)
        print(
            f"{folder}: {dict(proofs)}; CPU seconds: proof {seconds['proof']:.1f}, gate {seconds['gate']:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

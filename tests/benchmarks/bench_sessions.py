"""What recording a session's activity adds to a call"""

import statistics
import time

from board_mcp.toolkit.calls import Call
from tests.support.agents import Agent

ROUNDS = 6000  # enough to fill the history, and to include its pruning and checkpoints


def run(bench):
    repo, (_, home) = bench.board(bench.usual_size)
    with Agent(repo, home=home) as agent, Call(client="bench"):
        toolbox, card = agent.app.toolbox, agent.add()
        (watch,) = toolbox.watchers
        taken = []

        def timed(*beginning):
            # Timed inside real calls, which leave the processor's caches as cold as they are in use.
            began = time.perf_counter()
            end = watch(*beginning)
            first_half = time.perf_counter() - began

            def timed_end(outcome):
                began = time.perf_counter()
                end(outcome)
                taken.append((first_half + time.perf_counter() - began) * 1000)

            return timed_end

        toolbox.watchers[:] = [timed]
        for measure, tools, rounds in (
            ("a read", ["get_card"], 2 * ROUNDS),
            ("a claim or its release", ["claim_card", "release_card"], 50),
        ):
            taken.clear()
            for tool in tools * rounds:
                toolbox.call(tool, {"card": card})
            note = f"(median {statistics.median(taken):.2f}, slowest {max(taken):.1f})"
            bench.report(
                f"mean time added to {measure}", statistics.mean(taken), "ms", at_most=0.2, note=note
            )
        agent("delete_card", card=card)

"""Everyday calls over stdio at a hundred times the cards; medians"""

import random
import shutil
from functools import partial
from itertools import count

from tests.benchmarks.bench_calls import everyday_calls, next_round
from tests.benchmarks.harness import interleaved, resident_megabytes
from tests.support.agents import ServerProcess

TIMES = 100
MEASURED = ("get", "create", "update", "list", "list, ready", "get_next_task, with claim and baseline")


def run(bench):
    cards = bench.usual_size
    repo, home = bench.copy_of_board(cards, "million", TIMES)
    with bench.server(cards) as small, ServerProcess([*bench.program, "--home", str(home)], repo) as large:
        total = large("search_cards")["total"]
        assert total == TIMES * small("search_cards")["total"]
        calls = (
            everyday_calls(server, size, random.Random(6))
            for server, size in ((small, cards), (large, TIMES * cards))
        )
        for (name, on_small), (_, on_large) in zip(*calls, strict=True):
            if name in MEASURED:
                times = interleaved(
                    60,
                    small=partial(next_round, on_small, count(1000)),
                    large=partial(next_round, on_large, count(1000)),
                )
                note = f"({times['large']:.2f} ms against {times['small']:.2f})"
                bench.report(
                    f"{name}, {total:,} cards", times["large"] / times["small"], "×", at_most=2, note=note
                )
        bench.report(f"resident memory, {total:,} cards", resident_megabytes(large.process), "MB")
    shutil.rmtree(home)

"""Start-up, beside a bare script that imports json and sqlite3"""

import shutil
import time

from board_mcp.toolkit.system.jsontext import to_bytes
from tests.benchmarks.harness import ARCHIVE, interleaved
from tests.support.agents import ServerProcess


def run(bench):
    cards = bench.usual_size
    repo, home = bench.board(cards)

    def until_answered(command, first_call=None):
        began = time.perf_counter()
        with ServerProcess(command, repo) as server:
            server.request("tools/list")
            if first_call:
                server(first_call)
            return (time.perf_counter() - began) * 1000

    def first_start():
        shutil.rmtree(bench.scratch / "fresh", ignore_errors=True)
        return until_answered([*bench.program, "--home", str(bench.scratch / "fresh")])

    times = interleaved(
        30,
        floor=lambda: until_answered(bench.floor),
        listed=lambda: until_answered([*bench.program, *home]),
        answered=lambda: until_answered([*bench.program, *home], "search_cards"),
        terminal=lambda: bench.command_time([*bench.program, *home, "list"], repo),
        fresh=first_start,
    )
    bench.report("the bare script, spawn to `tools/list`", times["floor"], "ms")
    for name, measure, target in (
        ("listed", "spawn to `tools/list`", 1.6),
        ("answered", f"spawn to the first answer, {cards:,} cards", 4),
        ("terminal", f"`list` in the terminal, whole process, {cards:,} cards", 4),
        ("fresh", "first start of a freshly copied file", None),
    ):
        bench.report(
            measure, times[name] / times["floor"], "×", at_most=target, note=f"({times[name]:.0f} ms)"
        )
    for toolsets, target in (("core", 12_000), ("full", 70_000)):
        with bench.server(cards, "--toolsets", toolsets) as server:
            size = len(to_bytes(server.request("tools/list")))
        bench.report(f"the `{toolsets}` tool list", size, "bytes", at_most=target)
    bench.report("the file", ARCHIVE.stat().st_size / 1000, "KB")

"""The hooks, whole process, as times the bare script"""

import json
import os
import subprocess
from functools import partial

from tests.benchmarks.harness import interleaved, milliseconds
from tests.support.repos import Repo


def run(bench):
    cards = bench.usual_size
    repo, home = bench.board(cards)
    stranger = Repo.with_tests(bench.scratch / "stranger")

    def fire(event, folder, client_process):
        sent = json.dumps({"hook_event_name": event, "cwd": str(folder), "stop_hook_active": False})
        command = [*bench.program, *home, "hook", "codex", str(client_process)]
        return milliseconds(partial(subprocess.run, command, input=sent.encode(), capture_output=True))

    with bench.server(cards) as server:
        key = server("get_next_task")["card"]["key"]
        hooks = {
            "a start, with a card in hand": partial(fire, "SessionStart", repo, os.getpid()),
            "a start, with none": partial(fire, "SessionStart", repo, 1),
            "a start, where there is no board": partial(fire, "SessionStart", stranger, 1),
            "a stop that is blocked": partial(fire, "Stop", repo, os.getpid()),
            "a stop of an agent that has not used the board": partial(fire, "Stop", repo, 1),
        }
        times = interleaved(30, floor=partial(bench.command_time, bench.floor, repo), **hooks)
        server("release_card", card=key)
    for name in hooks:
        bench.report(name, times[name] / times["floor"], "×", at_most=3, note=f"({times[name]:.0f} ms)")

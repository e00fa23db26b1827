"""Beside Backlog.md and Task Master, at 10,000 cards"""

import random
import re
import shutil
import time
from contextlib import ExitStack
from functools import partial

from board_mcp.toolkit.system.jsontext import to_bytes
from tests.benchmarks.harness import interleaved, median_of
from tests.benchmarks.peers import BacklogMd, TaskMaster
from tests.benchmarks.seeding import WORDS, new_card
from tests.support.agents import REPORT, Agent, ServerProcess, run_line
from tests.support.approving import allow_always
from tests.support.repos import Repo

CARDS = 10_000
# Each call's target, as times faster than the faster peer, and how we make it.
OUR_CALLS = {
    "get": (30, lambda number, card, word: ("get_card", {"card": number})),
    "create": (
        20,
        lambda number, card, word: (
            "create_card",
            {"title": card["title"], "description": card["description"]},
        ),
    ),
    "update": (20, lambda number, card, word: ("update_card", {"card": number, "title": card["title"]})),
    "list": (20, lambda number, card, word: ("search_cards", {})),
    "search": (20, lambda number, card, word: ("search_cards", {"q": word})),
    "next": (5, lambda number, card, word: ("get_next_task", {"agent": f"a{number}"})),
}


def run(bench):
    if not bench.peers:
        print("| not run: give --peers FOLDER, as tests/benchmarks/peers.py says | | | |")
        return
    _start_up(
        bench,
        [kind(bench.peers, bench.scratch / f"small {kind.name}", 10) for kind in (BacklogMd, TaskMaster)],
    )
    _calls(bench, [kind(bench.peers, bench.scratch / kind.name, CARDS) for kind in (BacklogMd, TaskMaster)])
    ours, theirs = _we_read(bench), _backlog_reads(BacklogMd(bench.peers, bench.scratch / "reading", 0))
    note = f"({ours:,} against {theirs:,} bytes)"
    bench.report(
        "what a model reads to plan 12 cards and land 3",
        ours / theirs,
        "× Backlog.md's",
        at_most=0.25,
        note=note,
    )


def _until_listed(start):
    began = time.perf_counter()
    with start() as server:
        server.request("tools/list")
        return (time.perf_counter() - began) * 1000


def _start_up(bench, peers):
    def first_start():
        shutil.rmtree(bench.scratch / "fresh", ignore_errors=True)
        return _until_listed(
            lambda: ServerProcess([*bench.program, "--home", str(bench.scratch / "fresh")], peers[0].repo)
        )

    times = interleaved(
        9,
        warm=partial(_until_listed, partial(bench.server, CARDS)),
        fresh=first_start,
        **{peer.name: partial(_until_listed, peer.start) for peer in peers},
    )
    theirs = {peer.name: times[peer.name] for peer in peers}
    _compare(bench, "spawn to `tools/list`", times["warm"], theirs, 6)
    _compare(bench, "first start of a fresh copy, against their warm start", times["fresh"], theirs, 1)


def _calls(bench, peers):
    chance = random.Random(3)

    def inputs():
        return chance.randint(1, CARDS), new_card(chance), WORDS[chance.randrange(200, 400)]

    with ExitStack() as stack:
        ours = stack.enter_context(bench.server(CARDS))
        servers = {peer: stack.enter_context(peer.start()) for peer in peers}

        def call_ours(make, _):
            tool, arguments = make(*inputs())
            ours(tool, **arguments)

        def call_theirs(peer, name, _):
            peer.call(servers[peer], name, *inputs())

        for name, (target, make) in OUR_CALLS.items():
            theirs = {
                peer.name: median_of(5, partial(call_theirs, peer, name))
                for peer in peers
                if name in peer.calls
            }
            _compare(bench, name, median_of(51, partial(call_ours, make)), theirs, target)


def _compare(bench, measure, ours, theirs, target):
    others = ", ".join(f"{name} {time:,.0f}" for name, time in theirs.items())
    bench.report(
        measure, min(theirs.values()) / ours, "× faster", at_least=target, note=f"({ours:.1f} ms; {others})"
    )


def _plan():
    chance = random.Random(4)
    return [{**new_card(chance), "criteria": ["It works", "It has a test"]} for _ in range(12)]


def _introduction(server):
    instructions = server.introduction["result"].get("instructions", "")
    return len(instructions.encode()) + len(to_bytes(server.request("tools/list")["result"]["tools"]))


def _we_read(bench):
    """Every answer, and what the runner adds to the checks' own output, in a project that is new to board-mcp.

    Each card gets a worktree, and the agent follows the advice in the answers. The user is asked twice.
    """
    repo = Repo.with_tests(bench.scratch / "shop")
    cards = [
        {
            "ref": f"c{at}",
            "dependsOn": [f"c{at - 1}"] if at % 3 else [],
            **{field: card[field] for field in ("title", "description", "criteria")},
        }
        for at, card in enumerate(_plan())
    ]
    answers = []
    with ServerProcess(bench.program, repo) as server, Agent(repo, resident=False) as user:

        def call(name, /, **arguments):
            answer, refused = server.attempt(name, arguments)
            if refused:
                answers.append(answer)
                allow_always(user, answer)
                answer = server(name, **arguments)
            answers.append(answer)
            return answer

        call("create_cards_bulk", cards=cards)
        for _ in range(3):
            briefing = call("get_next_task", worktree=True)
            key, worktree = briefing["card"]["key"], Repo(briefing["worktree"]).edit()
            for line in call("validate", card=key)["commands"]:
                answers.append(run_line(line, worktree).stderr.splitlines()[-1])
            assert "land_card" in call("complete_card", card=key, tick=[1, 2], **REPORT)["git"]
            assert (
                call("call_guarded", tool="land_card", arguments={"card": key})["landing"]["state"]
                == "landed"
            )
        return _introduction(server) + sum(len(to_bytes(answer)) for answer in answers)


def _backlog_reads(peer):
    """The guides that its instructions require, and the fewest calls that do the same work."""
    with peer.start() as server:
        guides = ("overview", "task-creation", "task-execution", "task-finalization")
        answers = [server.text("get_backlog_instructions", {"instruction": guide}) for guide in guides]
        for at, card in enumerate(_plan()):
            fields = {
                "title": card["title"],
                "description": card["description"],
                "acceptanceCriteria": card["criteria"],
            }
            answers.append(
                server.text("task_create", {**fields, "dependencies": [f"TASK-{at}"] if at % 3 else []})
            )
        for _ in range(3):
            answers.append(peer.call(server, "next", None, None, None))
            task = re.search(r"TASK-\d+", answers[-1])[0]
            answers.append(server.text("task_edit", {"id": task, "status": "In Progress"}))
            finished = {"status": "Done", "acceptanceCriteriaCheck": [1, 2], "finalSummary": REPORT["report"]}
            answers.append(server.text("task_edit", {"id": task, **finished}))
        return _introduction(server) + sum(len(answer.encode()) for answer in answers)

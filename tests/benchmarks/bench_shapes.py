"""Awkward boards over stdio: the median over all kinds of call, and the slowest"""

import random
import statistics
from collections import defaultdict

from board_mcp.toolkit.declare import Effect, Operation
from board_mcp.toolkit.system.jsontext import to_bytes
from tests.benchmarks.harness import milliseconds
from tests.benchmarks.seeding import WORDS
from tests.benchmarks.shapes import SHAPES
from tests.support.agents import Agent, ServerProcess
from tests.support.repos import Repo

ROUNDS = 3
OF_THE_BOARD = """search_cards list_columns board_status my_work get_plan standup triage_inbox get_dashboard
get_project_health get_card_overview get_card_trends get_verification_report get_activity list_labels"""
OF_A_CARD = "get_card get_comments get_card_history get_relations"


def run(bench):
    for shape in SHAPES:
        for cards in bench.sizes:
            times, largest = _measure(bench, shape, cards)
            subject = f"{shape.__name__.replace('_', ' ')}, {cards:,}"
            slowest = sorted(times, key=times.get, reverse=True)
            note = f"(slowest: {', '.join(f'{name} {times[name]:.0f}' for name in slowest[:4])})"
            bench.report(f"{subject}: the median call", statistics.median(times.values()), "ms", note=note)
            bench.report(f"{subject}: largest answer", largest, "bytes", at_most=10_000)


def _measure(bench, shape, cards):
    folder = bench.scratch / f"{shape.__name__}-{cards}"
    repo, home = Repo.with_tests(folder / "api"), str(folder / "state")
    with Agent(repo, home=home) as agent:
        seeding = Operation(shape, Effect.WRITE, None, {}, {})
        agent.app.workspace(writing=True).tracker.perform(
            seeding, {"chance": random.Random(5), "cards": cards}
        )
        last = agent("search_cards", orderBy="newest", limit=1)["cards"][0]["key"]
    times, sizes = defaultdict(list), [0]
    with ServerProcess([*bench.program, "--home", home, "--toolsets", "full"], repo) as server:

        def call(name, **arguments):
            answers = []
            tool = name.partition(" ")[0]
            times[name].append(milliseconds(lambda: answers.extend(server.attempt(tool, arguments))))
            assert answers[0].get("code") not in ("INTERNAL", "INVALID_ARGUMENT"), answers
            sizes.append(len(to_bytes(answers[0])))
            return answers[0]

        for number in range(ROUNDS):
            _everything(call, last, number)
    return {name: statistics.median(samples) for name, samples in times.items()}, max(sizes)


def _everything(call, last, number):
    for tool in OF_THE_BOARD.split():
        call(tool)
    call("search_cards ready", ready=True)
    call("search_cards for a word", q=WORDS[250 + number])
    for place, card in (("first", "1"), ("last", last)):
        for tool in OF_A_CARD.split():
            call(f"{tool} {place}", card=card)
        call(f"update_card {place}", card=card, title=f"Title {number}")
        call(f"add_comment {place}", card=card, text=f"Comment {number}")
        call(f"move_card {place} to cancelled", card=card, column="cancelled", reason="Timed")
        call(f"move_card {place} back", card=card, column="todo")
        call(f"delete_card {place}", card=card)
        call(f"restore_card {place}", card=card)
    call("update_card closing a loop", card="1", dependsOn=[last])
    call("update_card opening it", card="1", dependsOn=[])
    call("create_card", title="One more", dependsOn=[last])
    handed_out = [call(f"get_next_task {turn}", agent=turn).get("card") for turn in ("first", "second")]
    for card, turn in zip(handed_out, ("first", "second"), strict=True):
        if card:
            call("release_card", card=card["key"], agent=turn)

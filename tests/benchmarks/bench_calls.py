"""Everyday calls over stdio, medians"""

import random
from contextlib import ExitStack
from functools import partial
from itertools import count

from tests.benchmarks.harness import interleaved, milliseconds, resident_megabytes
from tests.benchmarks.seeding import LABELS, WORDS, new_card, text


def run(bench):
    with ExitStack() as stack:
        servers = {cards: stack.enter_context(bench.server(cards)) for cards in bench.sizes}
        for calls in zip(
            *(everyday_calls(server, cards, random.Random(2)) for cards, server in servers.items()),
            strict=True,
        ):
            name, _ = calls[0]
            turns = {
                str(cards): partial(next_round, call[1], count())
                for cards, call in zip(servers, calls, strict=True)
            }
            _report(bench, name, {int(cards): took for cards, took in interleaved(100, **turns).items()})
        for cards, server in servers.items():
            megabytes = resident_megabytes(server.process)
            bench.report(f"resident memory, {cards:,} cards", megabytes, "MB", at_most=40)


def next_round(action, rounds):
    return milliseconds(action, next(rounds))


def _report(bench, name, times):
    usual = bench.usual_size
    others = "; ".join(f"{cards:,}: {took:.2f}" for cards, took in times.items() if cards != usual)
    bench.report(f"{name}, {usual:,} cards", times[usual], "ms", note=others and f"({others})")
    if 10 * usual in times:
        growth = times[10 * usual] / times[usual]
        bench.report(f"{name}, ten times the cards", growth, "×", at_most=10 if "search" in name else 2)


def everyday_calls(server, cards, chance):
    def any_card():
        return str(chance.randint(1, cards))

    def search(q, **filters):
        return server("search_cards", q=q, **filters)

    return (
        ("get", lambda _: server("get_card", card=any_card())),
        ("create", lambda _: server("create_card", **new_card(chance))),
        (
            "update",
            lambda _: server("update_card", card=any_card(), title=text(chance, 6), priority="high"),
        ),
        ("comment", lambda _: server("add_comment", card=any_card(), text=text(chance, 20))),
        ("search, a word in about 3% of cards", lambda n: search(WORDS[250 + n])),
        ("search, a word in about half", lambda n: search(WORDS[n % 5])),
        ("search, two words", lambda n: search(f"{WORDS[20 + n]} {WORDS[50 + n]}")),
        ("search, a typo", lambda n: search(WORDS[250 + n][:2] + "x" + WORDS[250 + n][3:])),
        ("search with a filter", lambda n: search(WORDS[250 + n], open=True)),
        ("list", lambda _: server("search_cards")),
        ("list, ready", lambda _: server("search_cards", ready=True)),
        ("list by label", lambda n: server("search_cards", label=LABELS[n % len(LABELS)])),
        ("list, mine", lambda _: server("search_cards", mine=True)),
        ("list_columns", lambda _: server("list_columns")),
        ("my_work", lambda _: server("my_work")),
        ("board_status", lambda _: server("board_status")),
        ("get_next_task, with claim and baseline", lambda n: server("get_next_task", agent=f"a{n}")),
    )

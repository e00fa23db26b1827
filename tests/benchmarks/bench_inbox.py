"""The inbox over stdio, with questions, stalled claims, and the cards in review of a year's board; medians"""

from tests.benchmarks.harness import median_of


def run(bench):
    for cards in bench.sizes:
        with bench.server(cards, "--toolsets", "full") as gone:
            for number in range(20):
                card = gone("get_next_task", agent=f"inbox{number}")["card"]["key"]
                if number % 2:
                    gone("ask_user", card=card, question="Which of the two?", options=["This", "That"])
        with bench.server(cards, "--toolsets", "full") as server:
            took = median_of(200, lambda _, server=server: server("get_inbox"))
            note = f"({server('get_inbox')['total']:,} items wait)"
            bench.report(f"get_inbox, {cards:,} cards", took, "ms", note=note)

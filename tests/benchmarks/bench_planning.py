"""Planning and reports over stdio, on boards with a year of history; medians, and the largest answer"""

import random

from board_mcp.toolkit.system.jsontext import to_bytes
from tests.benchmarks.harness import median_of
from tests.benchmarks.seeding import LABELS, WORDS, text

REPORT = 30
WITHOUT_ARGUMENTS = """list_sprints get_sprint get_sprint_metrics get_plan my_work standup triage_inbox
get_project_health get_card_overview get_card_trends get_verification_report get_activity get_dashboard
get_platforms whoami list_users list_labels view_list view_get get_agent_usage"""


def run(bench):
    slowest_report = {}
    for cards in bench.sizes:
        with bench.server(cards, "--toolsets", "full") as server:
            (server.folder.root / "note.txt").write_text("A note.\n" * 500)
            sizes = {}
            for name, target, rounds, arguments in _calls(server, cards, random.Random(3)):

                def call(number, name=name, arguments=arguments, sizes=sizes):
                    answer = server(
                        name.partition(",")[0], **(arguments(number) if callable(arguments) else arguments)
                    )
                    sizes[name] = answer

                goal = target if cards <= 10_000 else None
                took = median_of(rounds, call)
                bench.report(f"{name}, {cards:,} cards", took, "ms", at_most=goal)
                if target == REPORT:
                    slowest_report[cards] = max(slowest_report.get(cards, (0, "")), (took, name))
            (server.folder.root / "note.txt").unlink()
            largest = max(sizes, key=lambda name: len(to_bytes(sizes[name])))
            size = len(to_bytes(sizes[largest]))
            bench.report(
                f"largest answer, {cards:,} cards", size, "bytes", at_most=10_000, note=f"({largest})"
            )
            for method, params in _offers():
                took = median_of(5, lambda _, m=method, p=params: server.request(m, **p)["result"])
                bench.report(f"{params.get('uri') or params['name']}, {cards:,} cards", took, "ms")
    if {10_000, 100_000} <= slowest_report.keys():
        (small, _), (large, name) = slowest_report[10_000], slowest_report[100_000]
        note = f"({large:.0f} ms for {name}, against {small:.0f})"
        bench.report("the slowest report, ten times the cards", large / small, "×", at_most=20, note=note)


def _offers():
    for uri in ("project://current", "card://7", "sprint://current/current", "health://current"):
        yield "resources/read", {"uri": uri}
    for name in ("work-next-card", "daily-standup", "sprint-review", "release-notes"):
        yield "prompts/get", {"name": name}
    yield "prompts/get", {"name": "plan-feature", "arguments": {"feature": WORDS[300]}}


def _calls(server, cards, chance):
    """A name, its target, how often to call it, and the arguments or a function of the round that gives them."""

    def card(number):
        return str(cards - 3 * number % (cards - 6))

    def link(number):
        return {"card": card(number), "type": "relates", "to": "5"}

    def children(_):
        return {"title": text(chance, 4), "children": [{"title": text(chance, 6)} for _ in range(10)]}

    epic = server("search_cards", type="epic", open=True)["cards"][0]["key"]
    reports = {
        **{name: {} for name in WITHOUT_ARGUMENTS.split()},
        "get_sprint_metrics, a year ago": {"sprint": "S2"},
        "get_plan, an epic as a graph": {"epic": epic, "mermaid": True},
        "get_card_trends, a year": {"since": "365d"},
        "get_verification_report, a year": {"since": "365d"},
        "global_search": {"q": WORDS[260]},
        **{f"get_breakdown, by {by}": {"by": by} for by in ("area", "label", "type", "assignee")},
        "list_columns, a sprint": {"sprint": "current"},
    }
    single = {
        "search_cards, by due": {"orderBy": "due"},
        "search_cards, low priority": {"priority": "low"},
        "search_cards, unassigned": {"assignee": "none"},
        "search_cards, a label": {"label": LABELS[0]},
        "search_cards, a sprint": {"sprint": "current"},
        "get_card, an epic": {"card": epic},
        "get_activity, a card": lambda n: {"card": card(n)},
        "update_card, its sprint": lambda n: {"card": card(n), "sprint": "none"},
        "assign_to_sprint": lambda n: {"add": [card(n)]},
        "link_cards": link,
        "get_relations": lambda n: {"card": card(n)},
        "unlink_cards": link,
        "add_attachment": lambda n: {"card": card(n), "path": "note.txt"},
        "list_attachments": lambda n: {"card": card(n)},
        "get_attachment": lambda n: {"card": card(n), "attachment": "note.txt"},
        "delete_attachment": lambda n: {"card": card(n), "attachment": "note.txt"},
        "report_bug": lambda n: {
            "title": text(chance, 6),
            "steps": [text(chance, 10)],
            "actual": text(chance, 10),
        },
    }
    writes = {
        "create_epic, 10 children": children,
        "update_cards_bulk, 20 cards": lambda n: {
            "updates": [{"card": card(at), "points": n} for at in range(20)]
        },
        "manage_labels, merge": lambda n: {"action": "merge", "label": f"old {n}", "to": LABELS[0]},
        "view_create": lambda n: {"name": f"View {n}", "filter": {"label": LABELS[n]}},
        "view_update": lambda n: {"view": f"View {n}", "filter": {"type": "bug"}},
        "view_set_default": lambda n: {"view": f"View {n}"},
        "view_delete": lambda n: {"view": f"View {n}"},
        "set_time_zone": {"timeZone": "+00:00"},
        "create_sprint": lambda n: {"name": f"Extra {n}"},
        "update_sprint": lambda n: {"sprint": f"Extra {n}", "goal": text(chance, 8)},
        "activate_sprint, a dry run": lambda n: {"sprint": f"Extra {n}", "dryRun": True},
        "activate_sprint, carrying all": lambda n: {"sprint": f"Extra {n}", "force": True},
        "delete_sprint": lambda n: {"sprint": f"Extra {n}" if n < 4 else "S1"},
    }
    yield from ((name, REPORT, 7, arguments) for name, arguments in reports.items())
    yield from ((name, None, 40, arguments) for name, arguments in single.items())
    server("update_cards_bulk", updates=[{"card": card(n), "labels": [f"old {n % 5}"]} for n in range(90)])
    yield from ((name, None, 5, arguments) for name, arguments in writes.items())
    server("create_sprint", name="Last")
    yield "complete_sprint", None, 1, {}
    server("activate_sprint", sprint="Last")

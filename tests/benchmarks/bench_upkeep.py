"""The less frequent tools over stdio, and everyday calls over `--http`; medians"""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

from tests.benchmarks.harness import median_of
from tests.benchmarks.seeding import WORDS
from tests.support.team import Serving

ROUNDS = 9
WITHOUT_ARGUMENTS = """get_project_context list_decisions list_boards list_organizations list_workspace_links
validation_status workspace_status check_update context_list monitor_setup monitor_list_alerts monitor_web_vitals
monitor_error_platforms"""


def run(bench):
    for cards in bench.sizes:
        with bench.server(cards, "--toolsets", "full") as server:
            for tool, arguments in _calls(server):
                took = median_of(ROUNDS, lambda n, t=tool, a=arguments: server(t, **a(n)))
                bench.report(f"{tool}, {cards:,} cards", took, "ms")
        _over_http(bench, cards)


def _calls(server):
    done = server("search_cards", role="done", type="task")["cards"][0]["key"]
    board = server("board_status")["board"]["name"]
    yield from ((tool, lambda _: {}) for tool in WITHOUT_ARGUMENTS.split())
    yield from {
        "find_tools": lambda _: {"q": "start a sprint"},
        "call_read": lambda _: {"tool": "get_comments", "arguments": {"card": 5}},
        "create_cards_bulk": lambda _: {"cards": [{"title": word} for word in WORDS[:100]]},
        "log_decision": lambda n: {"decision": WORDS[n], "confidence": "reviewed"},
        "set_project_context": lambda n: {"text": WORDS[n]},
        "amend_execution_report": lambda n: {"card": done, "text": WORDS[n], "method": "reviewed"},
        "create_column": lambda n: {"name": f"Stage {n}"},
        "update_column": lambda n: {"column": f"Stage {n}", "role": "review"},
        "delete_column": lambda n: {"column": f"Stage {n}"},
        "add_person": lambda n: {"name": f"Person {n}"},
        "select_board": lambda _: {"board": board},
        "set_git_mode": lambda _: {"mode": "ask"},
        "context_setup": lambda n: {"name": f"c{n}"},
        "context_set_active": lambda n: {"name": f"c{n}"},
        "context_get": lambda n: {"name": f"c{n}"},
        "context_remove": lambda n: {"name": f"c{n}"},
        "monitor_create_alert": lambda n: {"name": f"a{n}", "kind": "new_error"},
        "monitor_update_alert": lambda n: {"alert": f"a{n}", "enabled": False},
        "monitor_delete_alert": lambda n: {"alert": f"a{n}"},
    }.items()


def _over_http(bench, cards):
    repo, home = bench.board(cards)
    with (
        Serving([*bench.program, *home], "--http", 0, cwd=repo) as serving,
        closing(http.client.HTTPConnection(urlsplit(serving.url).netloc)) as connection,
    ):
        headers = {"Authorization": f"Bearer {serving.said['token']}", "Content-Type": "application/json"}

        def call(tool, arguments):
            params = {"name": tool, "arguments": arguments}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            connection.request("POST", "/mcp", json.dumps(message).encode(), headers)
            assert "isError" not in json.load(connection.getresponse())["result"]

        for name, action in {
            "get": lambda n: call("get_card", {"card": n + 1}),
            "create": lambda n: call("create_card", {"title": WORDS[n]}),
            "list": lambda _: call("search_cards", {}),
            "search": lambda n: call("search_cards", {"q": WORDS[250 + n]}),
        }.items():
            bench.report(f"{name} over HTTP, {cards:,} cards", median_of(51, action), "ms")

"""Plane's tools over stdio, against the stand-in on loopback: medians, with the stand-in's own time in them"""

from tests.benchmarks.harness import median_of
from tests.connectors.plane.routes import key_of
from tests.connectors.plane.seed import Acme
from tests.support.agents import ServerProcess
from tests.support.repos import Repo


def run(bench):
    for tasks in (130, 1300, 13_000):
        with Acme() as plane:
            plane.fill(tasks)
            login = {
                "PLANE_BASE_URL": plane.url,
                "PLANE_WORKSPACE_SLUG": "acme",
                "PLANE_API_KEY": key_of("marta"),
            }
            repo = Repo.with_tests(bench.scratch / f"plane-{tasks}")
            with ServerProcess(bench.program, repo, env=login) as server:
                server("link_workspace", plane="ACME")
                while "counts" not in server("board_status"):  # the first read may take several calls
                    pass
                for name, action in _calls(server).items():
                    action(0)
                    plane.requests.clear()
                    time = median_of(5, action)
                    requests = f"({len(plane.requests) / 5:g} requests)"
                    bench.report(f"{name}, {tasks:,} tasks", time, "ms", note=requests)


def _calls(server):
    return {
        "list 50": lambda _: server("plane_list_issues"),
        "list with a filter": lambda _: server("plane_list_issues", label="bug", open=True),
        "get": lambda n: server("plane_get_issue", card=f"ACME-{n + 1}"),
        "update": lambda n: server("plane_update_issue", card=f"ACME-{n + 1}", addLabels=["frontend"]),
        "get_next_task": lambda n: server("get_next_task", agent=f"a{n}"),
    }

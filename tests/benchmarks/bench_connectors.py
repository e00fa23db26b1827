"""GitHub's stand-in, PostgreSQL and sshd on loopback, over stdio: medians, with their own time in them"""

import os
import shutil
from contextlib import closing

from tests.benchmarks.harness import median_of
from tests.support import openapi
from tests.support.agents import ServerProcess
from tests.support.github import TOKEN, StandIn
from tests.support.postgres import Postgres, find_programs
from tests.support.repos import Repo
from tests.support.sshd import Sshd

OF_A_REPOSITORY = "overview list_prs list_branches list_commits list_deployments list_repos sync_repo"


def run(bench):
    repo = Repo.with_tests(bench.scratch / "connected" / "api")

    def measure(calls, env=None, **context):
        with ServerProcess([*bench.program, "--toolsets", "full"], repo, env=env) as server:
            server("context_setup", name="bench", **context)
            for tool, arguments in calls.items():
                bench.report(tool, median_of(7, lambda _, t=tool, a=arguments: server(t, **a)), "ms")

    if openapi.DESCRIPTION.exists():
        github = StandIn(repo.root.parent / "remote.git")
        with github.server:
            github.adopt(repo)
            repo.git("switch", "-qc", "topic")
            repo.edit().commit().git("push", "--quiet", "origin", "HEAD")
            github.open("topic")
            calls = {f"github_{name}": {} for name in OF_A_REPOSITORY.split()}
            calls.update({f"github_get_pr_{name}": {"number": 1} for name in ("detail", "checks")})
            measure(calls, {"GITHUB_API_URL": github.server.url, "GITHUB_TOKEN": TOKEN})
    if find_programs():
        with Postgres() as postgres, postgres.connect() as admin:
            admin.script("CREATE ROLE reader LOGIN PASSWORD 'reader'")
            address = f"postgresql://reader:reader@{postgres.url().rpartition('@')[2]}"
            calls = {"db_query": {"sql": "SELECT generate_series(1, 1000000)"}, "db_schema": {}}
            measure(calls, databases=[{"name": "local", "connectionString": address}])
    if shutil.which("sshd", path="/usr/sbin"):
        with closing(Sshd(repo.root.parent / "sshd")) as sshd:
            calls = {"ssh_status": {}, "ssh_logs": {"file": str(repo.root / "app.py")}}
            measure(calls, {"PATH": f"{sshd.client_folder}:{os.environ['PATH']}"}, ssh=[sshd.target()])

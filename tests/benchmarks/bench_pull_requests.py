"""An hour's watch over 50 idle pull requests on GitHub's stand-in, while the repository gains a star every minute"""

from contextlib import closing

from board_mcp.board.code.pull_requests import record_pull_request
from tests.support.agents import Agent, ServerProcess
from tests.support.github import TOKEN, StandIn
from tests.support.repos import Repo

PULLS, SYNCS, HOURLY_LIMIT = 50, 60, 5000


def run(bench):
    repo = Repo.with_tests(bench.scratch / "watched" / "api")
    with StandIn(repo.root.parent / "remote.git") as github, closing(Agent(repo)) as agent:
        github.adopt(repo)
        for place in range(PULLS):
            branch = f"topic-{place}"
            repo.write("topic.txt", branch).commit().git(
                "push", "--quiet", "origin", f"HEAD:refs/heads/{branch}"
            )
            number = github.open(branch)
            github.add_check(github.tip(branch))
            github.review(number, "ada", "APPROVED")
            pull = {
                "repository": "acme/api",
                "number": number,
                "url": branch,
                "branch": branch,
                "base": "main",
            }
            agent.step(record_pull_request, card=agent.add(), pull=pull)
        environment = {"GITHUB_API_URL": github.server.url, "GITHUB_TOKEN": TOKEN}
        with ServerProcess([*bench.program, "--toolsets", "github"], repo, env=environment) as server:
            server("github_sync_repo")
            first_look, sent_at_first = github.spent, len(github.server.requests)
            for _ in range(SYNCS):
                github.stars += 1
                assert server("github_sync_repo") == {"cards": [], "stillOpen": PULLS}
        bench.report("the first look, of the hourly limit", 100 * first_look / HOURLY_LIMIT, "%")
        bench.report("the hour after it, of the limit", 100 * (github.spent - first_look) / HOURLY_LIMIT, "%")
        bench.report(
            "sent in that hour, nearly all answered with 304",
            len(github.server.requests) - sent_at_first,
            "requests",
        )

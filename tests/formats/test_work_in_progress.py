"""Cards that 0.2.0 left at each stage of their way go on to land. The real 0.2.0 comes from git's history."""

import subprocess
import sys

import pytest

from tests.support.agents import ServerProcess
from tests.support.landing import Project
from tests.support.needs import ROOT
from tests.support.repos import Repo
from tests.support.terminal import Terminal

RELEASE = "400756e"


@pytest.fixture
def released(tmp_path):
    packed = subprocess.run(["git", "archive", RELEASE, "board_mcp"], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("it needs the repository's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=packed.stdout, check=True)
    return [sys.executable, str(tmp_path / "board_mcp")]


def allowed(server, terminal, tool, **arguments):
    answer, refused = server.attempt(tool, arguments)
    if refused and answer["code"] == "APPROVAL_REQUIRED":
        terminal.in_person("approvals", "allow-workspace", answer["id"], typing="yes\n")
        answer, _ = server.attempt(tool, arguments)
    return answer


@pytest.mark.embedded_only
def test_cards_in_progress_held_done_and_queued_all_land(released, repo, start_agent, tmp_path, cli):
    terminal, worktrees = Terminal(released, repo), {}
    with ServerProcess([*released, "--toolsets", "full"], repo) as server:
        Project(server, tmp_path)
        for stage in ("doing", "held", "done", "queued"):
            key = server.add(stage)
            worktree = Repo(allowed(server, terminal, "start_work", card=key, worktree=True)["worktree"])
            worktrees[key] = worktree.write(f"{stage}.ts", "// @ts-nocheck\n" if stage == "held" else "1\n")
            if stage != "doing":
                server.pass_checks(key)
                server.complete(key)
        repo.write("queued.ts", "The person's own.\n")
        allowed(server, terminal, "land_card", card="API-4")
        assert server("get_card", card="API-4")["landing"]["state"] == "queued"
    (repo.root / "queued.ts").unlink()

    agent = start_agent(repo)
    agent("claim_card", card="API-1", cwd=str(worktrees["API-1"]))
    agent.pass_checks("API-1")
    assert agent.complete("API-1")["column"] == "Done"
    status, screen = cli.in_person("review", "API-2", "--accept", typing="yes\n", env={"PAGER": "cat"})
    assert status == 0, screen
    status, screen = cli.in_person("land", typing="yes\n")

    assert status == 0, screen
    assert {agent("get_card", card=key)["landing"]["state"] for key in worktrees} == {"landed"}
    assert {"doing.ts", "held.ts", "done.ts", "queued.ts"} <= set(
        repo.git("ls-tree", "--name-only", "main").split()
    )

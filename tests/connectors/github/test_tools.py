import os
import time

import pytest
from jsonschema import ValidationError

from board_mcp.connectors.github.api import GitHub
from tests.support import openapi
from tests.support.github import TOKEN, R
from tests.support.loopback import Loopback


def test_the_stand_in_is_held_to_the_description():
    openapi.require_description()
    endpoint = openapi.endpoint("PUT", R + "/pulls/{pull_number}/merge")
    with pytest.raises(ValidationError):
        endpoint.check_request({}, {"merge_method": "fast"})
    with pytest.raises(ValidationError):
        endpoint.answer(200, {"merged": "yes"})
    with pytest.raises(KeyError):
        endpoint.answer(200, {"was_merged": True})


def test_the_overview_gives_what_the_token_may_see(agent, github, head):
    github.add_check(github.tip("main"), "failure", "lint")
    github.deployments += [("staging", ["success"]), ("production", ["queued", "failure"])]
    overview = agent("github_overview")
    assert [pull["number"] for pull in overview["openPullRequests"]] == [1]
    assert (overview["ci"]["state"], overview["ci"]["checks"][0]["name"]) == ("failing", "lint")
    assert (overview["lastDeployment"]["environment"], overview["lastDeployment"]["state"]) == (
        "production",
        "failure",
    )
    assert [
        row["state"] for row in agent("github_list_deployments", environment="staging")["deployments"]
    ] == ["success"]
    github.script["GET", "/deployments"] = lambda usual: (403, {"message": "No"})
    assert list(agent("github_overview")["unreadable"]) == ["lastDeployment"]


def test_lists_are_paged_without_gaps_even_where_an_answer_is_cut(agent, github, head):
    for _ in range(24):
        github.open("main", title="x" * 600, sha=head)
    numbers, arguments = [], {}
    while "cursor" not in arguments or arguments["cursor"]:
        page = agent("github_list_prs", **arguments)
        numbers += [pull["number"] for pull in page["pullRequests"]]
        arguments = {"cursor": page.get("nextCursor")}
    assert numbers == list(range(25, 0, -1))
    assert [pull["number"] for pull in agent("github_list_prs", head="topic/x#1")["pullRequests"]] == [1]
    assert agent("github_list_prs", state="closed") == {"pullRequests": []}
    agent.refused("INVALID_ARGUMENT", "github_list_prs", cursor="x")


def test_branches_and_commits(agent, github, head):
    assert [branch["name"] for branch in agent("github_list_branches")["branches"]] == ["main", "topic/x#1"]
    page = agent("github_list_commits", branch="topic/x#1", since="1 Jan 2020", limit=1)
    assert [(row["sha"], row["subject"]) for row in page["commits"]] == [(head, "Edit the app")] and page[
        "nextCursor"
    ]
    github.remote.git("update-ref", "-d", "refs/heads/main")
    assert agent("github_list_commits") == {"commits": []}


def test_a_pull_request_briefly_and_in_detail(agent, github, head):
    for login, state in (
        ("ada", "CHANGES_REQUESTED"),
        ("ada", "APPROVED"),
        ("ada", "COMMENTED"),
        ("bob", "COMMENTED"),
    ):
        github.review(1, login, state)
    github.comment(1, "ada", "Thanks.")
    github.comment_on_line(1, "bob", "Why?")
    github.pulls[1]["mergeable"] = None
    brief = agent("github_get_pr_detail", number=1)
    assert brief["reviews"] == [{"by": "ada", "state": "approved"}, {"by": "bob", "state": "commented"}]
    assert brief["mergeable"] == "unknown" and "patch" not in brief["files"][0]
    detailed = agent("github_get_pr_detail", number=1, verbosity="detailed")
    assert "+# edited" in detailed["files"][0]["patch"] and len(detailed["comments"]) == 2
    assert agent("github_get_pr_detail", number=1, file="app.py")["files"] == detailed["files"]
    agent.refused("GITHUB_NOT_FOUND", "github_get_pr_detail", number=2)


def test_a_branch_is_made_once_and_never_moved(agent, github, head):
    card = agent.add("Add login")
    assert (
        agent("github_create_branch", card=card, base="topic/x#1")["sha"]
        == github.tip("api-1-add-login")
        == head
    )
    assert agent("get_card", card=card)["branch"] == "api-1-add-login"
    assert agent("github_create_branch", card=card, base="topic/x#1")["existed"]
    agent.refused("BRANCH_EXISTS", "github_create_branch", card=card)
    agent.refused("INVALID_ARGUMENT", "github_create_branch", name="x", base="../../../other")


def test_opening_a_pull_request_says_why_not(agent, github, head):
    assert agent("github_create_pr", title="Again")["existed"]
    assert (
        "push it" in agent.refused("GITHUB_REFUSED", "github_create_pr", title="x", head="local")["message"]
    )
    github.pulls[1]["state"] = "closed"
    assert agent("github_create_pr", title="New", draft=True)["number"] == 2 and github.pulls[2]["draft"]


def test_a_linked_repository_serves_where_there_is_no_origin(agent, repo, github):
    assert agent("github_link_repo")["linked"] == ["Acme/api"]
    assert agent("github_list_repos", org="acme") == {
        "repos": [{"name": "Acme/api", "defaultBranch": "main"}],
        "linked": ["Acme/api"],
    }
    repo.git("remote", "remove", "origin")
    for spelling in ("", "API", "https://github.com/Acme/api.git", "git@github.com:acme/api", " Acme/api/ "):
        assert agent("github_list_branches", repo=spelling)["branches"]
    for wrong in ("acme/..", "acme/a?b"):
        agent.refused("INVALID_ARGUMENT", "github_list_branches", repo=wrong)
    assert agent("github_link_repo", unlink=True)["linked"] == []
    agent.refused("REPOSITORY_REQUIRED", "github_list_branches")


@pytest.mark.parametrize(
    ("api", "origin", "own"),
    [
        ("", "git@github.com:Acme/api.git", "acme/api"),
        ("", "ssh://git@ssh.github.com:443/acme/api", "acme/api"),
        ("", "git@github.com-work:acme/api", "acme/api"),
        ("", "https://gitlab.com/acme/api", ""),
        ("", "/srv/acme/api.git", ""),
        ("https://git.acme.example/api/v3", "https://me:secret@git.acme.example/acme/api", "acme/api"),
        ("https://git.acme.example/api/v3", "https://github.com/acme/api", ""),
    ],
)
def test_the_origin_counts_only_on_the_configured_github(agent, repo, monkeypatch, api, origin, own):
    """Sends nothing."""
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("GITHUB_API_URL", api)
    repo.git("remote", "add", "origin", origin)
    assert GitHub(agent.app.workspace(writing=False)).own == own


def test_the_token_comes_from_the_environment_or_from_gh(agent, github, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    assert "expired" in agent.refused("GITHUB_AUTH_FAILED", "github_list_branches")["message"]
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GH_TOKEN", f"{TOKEN}\n")
    agent("github_list_branches")
    monkeypatch.delenv("GH_TOKEN")
    gh = tmp_path / "gh"
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    gh.write_text("#!/bin/sh\nexit 1\n")
    gh.chmod(0o755)
    agent.refused("GITHUB_TOKEN_REQUIRED", "github_list_branches")
    gh.write_text(f'#!/bin/sh\n[ "$*" = "auth token --hostname 127.0.0.1" ] && echo {TOKEN}\n')
    agent("github_list_branches")


def test_the_setting_outranks_the_variable(start_agent, repo, github):
    with Loopback(lambda request: (200, [])) as enterprise:
        start_agent(repo, **{"github-api-url": f"{enterprise.url}/api/v3/"})("github_list_branches")
    assert enterprise.requests[0].path == "/api/v3/repos/acme/api/branches" and not github.server.requests


def test_a_next_page_on_another_origin_gets_no_token(agent, github, head):
    with Loopback(lambda request: (200, {"total_count": 0, "statuses": []})) as other:
        github.script["GET", "/status"] = lambda usual: (
            *usual()[:2],
            {"Link": f'<{other.url}/x>; rel="next"'},
        )
        agent("github_get_pr_checks", number=1)
    assert "Authorization" not in other.requests[0].headers


def test_a_short_wait_is_served_and_a_long_one_is_told(agent, github):
    github.script["GET", "/branches"] = lambda usual: (429, {"message": "Slow down"}, {"Retry-After": 0})
    assert agent("github_list_branches")["branches"]
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    github.script["GET", "/branches"] = lambda usual: (403, {"message": "API rate limit exceeded"}, spent)
    assert 2000 < agent.refused("RATE_LIMITED", "github_list_branches")["retryAfterSeconds"] <= 3000

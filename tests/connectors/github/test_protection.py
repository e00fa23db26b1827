"""What GitHub's rules, settings and tokens mean for a merge."""

import pytest

from tests.support.github import StandIn

CHECK_REQUIRED = {
    "type": "required_status_checks",
    "parameters": {
        "required_status_checks": [{"context": "e2e"}],
        "strict_required_status_checks_policy": False,
    },
}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("board_mcp.connectors.github.merge_requests.POLL_SECONDS", 0)


def ci(agent):
    return agent("github_get_pr_checks", number=1)


@pytest.mark.parametrize("state", ["blocked", "behind", "unknown"])
def test_a_protected_branch_is_not_bypassed_but_by_force(agent, github, head, state):
    github.add_check(head)
    github.pulls[1]["mergeable_state"] = state
    assert agent.refused("NOT_MERGEABLE", "github_merge_pr", number=1)["mergeState"] == state
    assert github.sent("PUT") == []
    assert agent("github_merge_pr", number=1, force=True, reason="The user asked.")["forced"] is True


def test_a_required_check_that_has_not_reported_is_pending(agent, github, head):
    github.add_check(head)
    github.rules = [CHECK_REQUIRED]
    refusal = agent.refused("CI_NOT_GREEN", "github_merge_pr", number=1)
    assert refusal["ci"]["checks"][0]["name"] == "e2e"
    github.add_status(head, "success", "e2e")
    assert ci(agent)["state"] == "green"


@pytest.mark.parametrize(
    ("first", "workflows", "state"),
    [
        ("cancelled", [], "green"),
        ("failure", [], "failing"),
        ("failure", [1, 1], "green"),
        ("failure", [1, 2], "failing"),
        ("cancelled", [1, 2], "failing"),
    ],
)
def test_a_run_counts_until_its_own_workflow_has_run_again(agent, github, head, first, workflows, state):
    github.add_check(head, first, suite=1)
    github.add_check(head, "success", suite=2)
    for suite, workflow in enumerate(workflows, 1):
        github.add_workflow_run(first if suite == 1 else "success", workflow, suite)
    assert ci(agent)["state"] == state


def test_a_fine_grained_token_reads_the_runs_of_actions(agent, github, head):
    github.has_checks_api = False
    github.add_workflow_run("failure", suite=1)
    assert ci(agent)["state"] == "failing"
    github.add_workflow_run("success", suite=2)
    assert "checks=read" in ci(agent)["note"]
    github.pulls[1]["mergeable_state"] = "unstable"
    agent.refused("CI_NOT_GREEN", "github_merge_pr", number=1)
    github.pulls[1]["mergeable_state"] = "clean"
    assert agent("github_merge_pr", number=1)["merged"] is True


def test_the_method_is_one_that_the_repository_allows(agent, github, head):
    github.add_check(head)
    github.settings = {"allow_merge_commit": False}
    refusal = agent.refused("INVALID_ARGUMENT", "github_merge_pr", number=1, method="merge")
    assert "squash, rebase" in refusal["message"]
    agent("github_merge_pr", number=1)
    assert github.sent("PUT")[0].json()["merge_method"] == "squash"


def test_a_branch_with_a_merge_queue_is_entered_through_it(agent, github, head):
    github.add_check(head)
    github.rules = [{"type": "merge_queue"}]
    github.pulls[1]["mergeable_state"] = "blocked"
    answer = agent("github_merge_pr", number=1)
    assert answer["merged"] is False
    assert github.queue == [1]


def test_an_empty_repository_is_no_error(agent, tmp_path, github, monkeypatch):
    empty = StandIn(tmp_path / "empty.git")
    with empty.server:
        monkeypatch.setenv("GITHUB_API_URL", empty.server.url)
        overview = agent("github_overview")
        assert overview["ci"]["state"] == "none"
        assert "unreadable" not in overview
        assert agent("github_card_activity", card=agent.add())["commits"] == []

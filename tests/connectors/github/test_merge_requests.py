import pytest

STACK = {"base": {"ref": "main", "sha": ""}}


@pytest.fixture(autouse=True)
def green(github, head, monkeypatch):
    monkeypatch.setattr("board_mcp.connectors.github.merge_requests.POLL_SECONDS", 0)
    github.add_check(head)


def test_a_request_that_stays_pending_is_no_failure_and_the_next_call_follows_it(agent, github):
    github.rules, github.pending_polls = [{"type": "merge_queue"}], 10
    assert agent("github_merge_pr", number=1)["pending"]
    assert agent("github_merge_pr", number=1)["queued"]
    assert agent("github_merge_pr", number=1)["queued"]
    assert github.queue == [1]


def test_a_refusal_gives_githubs_reason(agent, github):
    github.rules = [{"type": "merge_queue"}]
    github.script["PUT", "/merge-async"] = lambda answer: github.pulls[1].update(state="closed") or answer()
    assert "Pull request is closed." in agent.refused("NOT_MERGEABLE", "github_merge_pr", number=1)["message"]


def test_a_stack_is_merged_only_if_all_below_it_is_green(agent, github, repo, head):
    repo.git("switch", "-qc", "upper")
    repo.edit().commit().git("push", "--quiet", "origin", "HEAD")
    github.pulls[1]["stack"] = STACK
    github.open("upper", base="topic/x#1", stack=STACK)
    github.add_check(github.tip("upper"))
    github.add_check(head, "failure", "lint")
    assert "#1" in agent.refused("CI_NOT_GREEN", "github_merge_pr", number=2)["message"]
    github.check_runs[head].pop()
    github._merged_tree = lambda pull: f"{pull['head']}^{{tree}}"
    assert agent("github_merge_pr", number=2)["merged"]
    assert [pull["state"] for pull in github.pulls.values()] == ["closed", "closed"]

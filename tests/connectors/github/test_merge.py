import pytest

from tests.support.github import TOKEN


def test_green_needs_every_check_from_both_sources(agent, github, head):
    cases = [
        ([], [], "none"),
        (["success", "neutral", "skipped"], [], "green"),
        ([], ["success"], "green"),
        ([None], ["success"], "pending"),
        (["success"], ["pending"], "pending"),
        (["success"], ["error"], "failing"),
        *(
            ([bad, None], ["success"], "failing")
            for bad in ("failure", "cancelled", "timed_out", "action_required")
        ),
        (["success"] * 100 + ["failure"], [], "failing"),
        ([], ["success"] * 100 + ["failure"], "failing"),
    ]
    for runs, statuses, state in cases:
        github.check_runs.clear(), github.statuses.clear()
        for conclusion in runs:
            github.add_check(head, conclusion)
        for status in statuses:
            github.add_status(head, status)
        if state == "green":
            assert agent("github_get_pr_checks", number=1)["state"] == state
        else:
            assert agent.refused("CI_NOT_GREEN", "github_merge_pr", number=1)["ci"]["state"] == state
    assert not github.sent("PUT")


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ((403, {"message": "Resource not accessible by personal access token"}), "unreadable"),
        ((200, b"<html>"), "unreadable"),
        ((200, {"total_count": 3, "check_runs": []}), "unreadable"),
        (
            (
                200,
                {
                    "total_count": 1,
                    "check_runs": [
                        {"name": "x", "status": "completed", "conclusion": "stale", "html_url": None}
                    ],
                },
            ),
            "failing",
        ),
    ],
)
def test_checks_that_cannot_be_read_or_understood_are_not_green(agent, github, head, reply, state):
    github.add_status(head, "success")
    github.script["GET", "/check-runs"] = lambda usual: reply
    assert agent.refused("CI_NOT_GREEN", "github_merge_pr", number=1)["ci"]["state"] == state


def test_only_the_commit_whose_checks_were_read_is_merged(agent, repo, github, head):
    def push_meanwhile(usual):
        repo.edit().commit().git("push", "--quiet", "origin", "HEAD")
        return usual()

    github.add_check(head)
    github.script["GET", "/status"] = push_meanwhile
    agent.refused("HEAD_MOVED", "github_merge_pr", number=1)
    agent.refused("HEAD_MOVED", "github_merge_pr", number=1, sha=head[:10])
    agent.refused("CI_NOT_GREEN", "github_merge_pr", number=1)
    assert github.pulls[1]["state"] == "open"


def test_force_needs_a_reason_and_is_audited_like_a_review(agent, github, head, cli, state):
    agent.refused("INVALID_ARGUMENT", "github_pr_review", number=1, event="request_changes")
    assert agent("github_pr_review", number=1, event="approve")["state"] == "approved"
    agent.refused("INVALID_ARGUMENT", "github_merge_pr", number=1, force=True)
    assert agent("github_merge_pr", number=1, method="squash", force=True, reason="Hotfix")["forced"]
    assert github.sent("PUT")[0].json() == {"sha": head, "merge_method": "squash"}
    review, merge = cli.json("audit")["entries"]
    assert (review["action"], review["sha"]) == ("github_review", head)
    assert (merge["force"], merge["reason"], merge["ci"], merge["sha"]) == (True, "Hotfix", "none", head)
    assert TOKEN not in (state / "audit.log").read_text()


def test_nothing_is_merged_that_cannot_be_audited(agent, github, head, state):
    github.add_check(head)
    (state / "audit.log").mkdir(parents=True)
    agent.refused("FILE_UNAVAILABLE", "github_merge_pr", number=1)
    assert not github.sent("PUT")


def test_a_merge_whose_answer_was_lost_is_looked_up_and_not_repeated(agent, github, head):
    github.add_check(head)
    github.script["PUT", "/merge"] = lambda usual: (502, b"Bad gateway")
    agent.refused("GITHUB_ERROR", "github_merge_pr", number=1)
    github.script["PUT", "/merge"] = lambda usual: usual() and None
    assert agent("github_merge_pr", number=1)["sha"] == github.tip("main")
    assert agent("github_merge_pr", number=1)["alreadyMerged"] and len(github.sent("PUT")) == 2


def test_what_stands_in_the_way_is_named(agent, github, head):
    github.add_check(head)
    github.script["PUT", "/merge"] = lambda usual: (405, {"message": "1 approving review is required"})
    assert "approving review" in agent.refused("GITHUB_REFUSED", "github_merge_pr", number=1)["message"]
    for change, word in (
        ({"mergeable": False}, "conflicts"),
        ({"draft": True}, "draft"),
        ({"state": "closed"}, "closed"),
    ):
        github.pulls[1].update(change)
        assert (
            word
            in agent.refused("NOT_MERGEABLE", "github_merge_pr", number=1, force=True, reason="x")["message"]
        )

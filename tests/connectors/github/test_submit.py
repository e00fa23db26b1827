import pytest

from board_mcp.board.code.pull_requests import settle_pull_request
from tests.support.agents import REPORT, choose_checks
from tests.support.approving import allow_always, allow_once, approved, commit

BRANCH = "api-1-add-login"


@pytest.fixture
def card(agent, repo, github):
    """Committed on its branch, and validated."""
    choose_checks(agent.folder, ["true"])
    key = agent.add("Add login")
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "start_work", card=key))
    agent("start_work", card=key)
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "validate", card=key, run=True))
    advance(agent, repo, key)
    return key


@pytest.fixture
def submitted(agent, card):
    """The validated head of pull request 1."""
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "submit_work", card=card, **REPORT))
    return agent("submit_work", card=card, **REPORT)["commit"]


def advance(agent, repo, card):
    repo.edit().commit(f"On {repo.git('branch', '--show-current')}")  # or two branches could get one commit
    agent("validate", card=card, run=True)


def webhook(agent, head, state="merged", **other):
    news = {"repository": "acme/API", "number": 1, "state": state, "head": head, **other}
    return agent.step(settle_pull_request, **news)["cards"]


def test_from_a_claim_to_a_merged_pull_request(agent, repo, github, card, cli):
    later = agent.add(dependsOn=[card])
    repo.git("tag", "-am", "private", "v1")
    repo.git("config", "push.followTags", "true")
    report = {"report": "Added it.", "verification": {"method": "measured", "evidence": "$ x\n```\n# ok"}}
    request = agent.refused("APPROVAL_REQUIRED", "submit_work", card=card, **report)
    assert not github.tip(BRANCH) and not github.pulls
    allow_once(agent, request)
    answer = agent("submit_work", card=card, **report, unverifiedClaims=["Works on macOS"])
    sha = repo.git("rev-parse", "HEAD")
    assert (answer["column"], github.tip(BRANCH), github.remote.git("tag")) == ("Review", sha, "")
    pull = github.pulls[1]
    assert pull["title"] == "API-1: Add login"
    for part in ("Closes API-1", "Added it.", "````\n$ x\n```\n# ok\n````", "- `true`", "- Works on macOS"):
        assert part in pull["body"]
    view = agent("get_card", card=card)
    assert (view["branch"], view["commits"][0]["sha"], view["pullRequests"][0]["validatedHead"]) == (
        BRANCH,
        sha,
        sha,
    )
    assert answer["pullRequest"]["url"] in view["comments"][0]["text"]

    github.add_check(sha)
    (outcome,) = agent("github_merge_pr", number=1)["cards"]
    assert outcome["outcome"] == "done" and outcome["unblocked"][0]["key"] == later
    completion = agent("get_card", card=card)["completion"]
    assert (completion["ground"], completion["verified"]) == ("merge", "measured")
    assert (completion["commit"], completion["mergeCommit"]) == (sha, github.tip("main"))
    actions = [entry["action"] for entry in cli.json("audit", "--action", "git")["entries"]]
    assert actions == ["git_branch", "git_push", "github_create_pr", "github_merge"]


def test_it_meets_the_same_gate_as_complete_card(agent, start_agent, repo, github, card):
    start_agent(repo).refused("CARD_TAKEN", "submit_work", card=card, **REPORT)
    agent("update_card", card=card, criteria=["Works"])
    agent.refused("CRITERIA_UNMET", "submit_work", card=card, **REPORT)
    repo.edit().commit()
    agent.refused("VALIDATION_REQUIRED", "submit_work", card=card, tick=[1], **REPORT)
    assert not github.server.requests and not github.tip(BRANCH)


def test_only_validated_content_is_pushed(agent, repo, github, card):
    repo.write("needed.py", "")
    agent("validate", card=card, run=True)
    assert agent.refused("UNCOMMITTED_CHANGES", "submit_work", card=card, **REPORT)["paths"] == ["needed.py"]
    commit(agent, card)
    approved(agent, "submit_work", card=card, **REPORT)
    assert "needed.py" in github.remote.git("ls-tree", BRANCH)


def test_dirt_from_before_the_claim_is_named_as_the_obstacle(agent, repo, github):
    choose_checks(agent.folder, ["true"])
    repo.write("local.py", "")
    card = approved(agent, "start_work", card=agent.add())["card"]["key"]
    repo.edit()
    commit(agent, card)
    agent.pass_checks(card)
    refusal = agent.refused("UNCOMMITTED_CHANGES", "submit_work", card=card, **REPORT)
    assert refusal["paths"] == ["local.py"] and "before the claim" in refusal["message"]


def test_a_retry_finds_the_pull_request_and_keeps_what_people_added(agent, repo, github, card, submitted):
    retry = agent("submit_work", card=card, **REPORT)
    assert retry["pullRequest"]["existed"] and not retry["pushed"]
    assert agent("get_card", card=card)["commentCount"] == 1
    github.pulls[1]["body"] += "\nFrom a person."
    advance(agent, repo, card)
    agent("submit_work", card=card, **{**REPORT, "report": "Second round."})
    body = github.pulls[1]["body"]
    assert (
        len(github.pulls) == 1
        and "Second round." in body
        and "Did it." not in body
        and "From a person." in body
    )
    assert webhook(agent, submitted)[0]["outcome"] == "kept"


def test_from_a_fork_the_pull_request_goes_to_the_upstream(agent, repo, github, card):
    repo.git("config", "--add", f"url.{github.remote}.insteadOf", "https://github.com/me/api.git")
    repo.git("remote", "set-url", "origin", "https://github.com/me/api.git")
    approved(agent, "submit_work", card=card, repo="acme/api", **REPORT)
    assert github.sent("POST")[0].json()["head"] == f"me:{BRANCH}"
    assert agent("get_card", card=card)["pullRequests"][0]["repository"] == "acme/api"


def test_a_lost_answer_opens_no_second_pull_request(agent, github, card):
    github.script["POST", "/pulls"] = lambda usual: usual() and None
    assert approved(agent, "submit_work", card=card, **REPORT)["pullRequest"]["number"] == 1
    assert len(github.sent("POST")) == 1


def test_after_a_failure_past_the_push_no_second_approval_is_needed(agent, github, card):
    github.script["POST", "/pulls"] = lambda usual: (403, {"message": "Resource not accessible"})
    allow_once(agent, agent.refused("APPROVAL_REQUIRED", "submit_work", card=card, **REPORT))
    agent.refused("GITHUB_FORBIDDEN", "submit_work", card=card, **REPORT)
    assert agent("submit_work", card=card, **REPORT)["column"] == "Review"


def test_a_retry_after_the_merge_closes_the_card(agent, github, card, submitted):
    github.merge(1)
    assert agent("submit_work", card=card, **REPORT)["column"] == "Done" and len(github.pulls) == 1


def test_a_standing_allowance_never_covers_a_force(agent, repo, github, card, submitted):
    repo.git("commit", "--amend", "-qm", "Reworded")
    agent.refused("PUSH_REJECTED", "submit_work", card=card, **REPORT)
    request = agent.refused("APPROVAL_REQUIRED", "submit_work", card=card, force=True, **REPORT)
    assert "FORCE" in request["summary"] and "fromNowOn" not in request and github.tip(BRANCH) == submitted
    allow_once(agent, request)
    assert agent("submit_work", card=card, force=True, **REPORT)["commit"] == github.tip(BRANCH) != submitted


def test_nor_the_default_branch_nor_another_remote(agent, repo, github, card, submitted, tmp_path):
    advance(agent, repo, card)
    repo.git("config", "remote.origin.pushurl", tmp_path / "elsewhere.git")
    agent.refused("APPROVAL_REQUIRED", "submit_work", card=card, **REPORT)
    repo.git("config", "--unset", "remote.origin.pushurl")
    repo.git("switch", "-qC", "main")
    agent.refused("BRANCH_REQUIRED", "submit_work", card=card, **REPORT)
    assert "fromNowOn" not in agent.refused(
        "APPROVAL_REQUIRED", "submit_work", card=card, base="live", **REPORT
    )


def test_the_next_card_starts_in_the_same_worktree_and_the_first_can_be_gone_back_to(
    agent, repo, card, submitted
):
    second = agent("start_work", card=agent.add("Second"))
    assert second["base"] == "main"
    assert [warning for warning in second["warnings"] if "checks that the gate lacks" not in warning] == []
    advance(agent, repo, card)
    assert "API-2" in agent.refused("BRANCH_REQUIRED", "submit_work", card=card, **REPORT)["message"]
    agent("release_card", card="API-2")
    agent("start_work", card=card)
    assert agent("submit_work", card=card, **REPORT)["commit"] == submitted


def test_two_cards_can_share_a_pull_request(agent, repo, github, card, submitted):
    second = agent.claimed()
    advance(agent, repo, second)
    approved(agent, "submit_work", card=second, **REPORT)
    agent("validate", card=card, run=True)
    agent("submit_work", card=card, **REPORT)
    assert [github.pulls[1]["body"].count(f"Closes {key}") for key in (card, second)] == [1, 1]
    github.merge(1)
    assert [outcome["column"] for outcome in agent("github_sync_repo")["cards"]] == ["Done", "Done"]


def test_sync_closes_a_card_that_was_merged_elsewhere(agent, github, card, submitted):
    assert agent("github_sync_repo") == {"cards": [], "stillOpen": 1}
    github.merge(1)
    assert agent("github_sync_repo")["cards"][0]["column"] == "Done"
    assert agent("github_sync_repo")["cards"] == []


def test_a_head_with_other_content_leaves_the_card_in_review_and_says_why(
    agent, repo, github, card, submitted
):
    repo.edit().commit().git("push", "--quiet", "origin", "HEAD")
    github.merge(1)
    for _ in range(2):
        (outcome,) = agent("github_sync_repo", repo="acme/api")["cards"]
    assert outcome["column"] == "Review" and submitted[:12] in outcome["reason"]
    view = agent("get_card", card=card)
    assert view["pullRequests"][0]["problem"] == outcome["reason"] and view["commentCount"] == 2
    agent("validate", card=card, run=True)
    assert agent.complete(card)["column"] == "Done"


def test_a_reworded_head_is_the_validated_content(agent, repo, github, card, submitted):
    repo.git("commit", "--amend", "-qm", "Reworded")
    repo.git("push", "--quiet", "--force", "origin", "HEAD")
    github.merge(1)
    assert webhook(agent, github.tip(BRANCH))[0]["outcome"] == "kept"  # a webhook has no tree
    assert agent("github_sync_repo")["cards"][0]["outcome"] == "done"


def test_a_closed_pull_request_sends_its_card_back(agent, github, card, submitted):
    github.pulls[1]["state"] = "closed"
    assert agent("github_sync_repo")["cards"][0]["outcome"] == "returned"
    assert agent("get_next_task")["card"]["key"] == card
    assert agent("github_sync_repo")["cards"] == []


def test_a_merge_counts_once_and_only_for_its_own_attempt(agent, card, submitted):
    assert webhook(agent, submitted, number=2) == webhook(agent, submitted, repository="acme/web") == []
    assert webhook(agent, submitted)[0]["outcome"] == "done"
    agent("move_card", card=card, column="todo")
    assert webhook(agent, submitted) == webhook(agent, submitted, "closed") == []
    view = agent("get_card", card=card)
    assert (view["column"], view["pullRequests"][0]["state"]) == ("Todo", "merged")


def test_what_was_added_to_the_card_after_submitting_must_be_met(agent, card, submitted):
    agent("update_card", card=card, criteria=["New"])
    assert "criteria" in webhook(agent, submitted)[0]["reason"]
    agent("update_card", card=card, tick=[1])
    assert webhook(agent, submitted)[0]["outcome"] == "done"


def test_a_pull_request_that_went_around_the_gate_closes_nothing(agent, github, head):
    card = agent.add()
    agent("github_create_pr", title="x", card=card)
    github.add_check(head)
    assert "never validated" in agent("github_merge_pr", number=1)["cards"][0]["reason"]


def test_a_forced_merge_shows_on_the_card(agent, card, submitted):
    agent("github_merge_pr", number=1, force=True, reason="CI is down.")
    assert agent("get_card", card=card)["completion"]["forced"] == "CI is down."


def test_card_activity_joins_the_card_with_github(agent, github, card, submitted):
    github.add_check(submitted, None)
    github.open(BRANCH, title="Follow-up to api-1", state="closed")
    github.open("main", title="For API-12")
    activity = agent("github_card_activity", card=card)
    assert [
        (pull["number"], pull.get("ci"), pull["headIsValidated"]) for pull in activity["pullRequests"]
    ] == [
        (2, None, False),
        (1, "pending", True),
    ]
    assert (activity["branches"], activity["commits"][0]["sha"]) == ([BRANCH], submitted)


def test_a_draft_says_so_and_is_marked_ready(agent, github, card, submitted):
    github.pulls[1]["draft"] = True
    assert "draft: false" in agent("submit_work", card=card, **REPORT)["warnings"][0]
    assert "warnings" not in agent("submit_work", card=card, draft=False, **REPORT)
    assert github.pulls[1]["draft"] is False


def test_a_renamed_repository_loses_no_merge(agent, github, card, submitted):
    github.rename("Acme/store")
    github.merge(1)
    (outcome,) = agent("github_sync_repo", repo="acme/store")["cards"]
    assert outcome["outcome"] == "done"


def test_a_repository_is_known_by_its_id_and_not_by_its_name(agent, submitted):
    assert webhook(agent, submitted, repository_id=7) == []
    assert webhook(agent, submitted, repository="acme/store", repository_id=42)[0]["outcome"] == "done"


def test_older_news_does_not_undo_newer(agent, card, submitted):
    webhook(agent, submitted, "open", updated_at="2027-01-02T00:00:05Z")
    assert webhook(agent, submitted, "closed", updated_at="2027-01-02T00:00:00Z") == []
    assert agent("get_card", card=card)["column"] == "Review"


def test_a_merge_into_another_branch_leaves_the_card_open(agent, submitted):
    (outcome,) = webhook(agent, submitted, base="experiment")
    assert outcome["column"] == "Review"
    assert "target is main" in outcome["reason"]


def test_a_fork_in_the_same_organization_is_named(agent, repo, github, card):
    fork = "https://github.com/Acme/api-fork.git"
    repo.git("config", "--global", "--add", f"url.{github.remote}.insteadOf", fork)
    repo.git("remote", "set-url", "origin", fork)
    approved(agent, "submit_work", card=card, repo="Acme/api", **REPORT)
    assert github.sent("POST")[0].json()["head_repo"] == "acme/api-fork"


def test_another_cards_unfinished_work_is_not_pushed(agent, repo, github, card):
    repo.write("half.py", "HALF = 1\n").commit()
    agent("release_card", card=card)
    second = agent.claimed()
    advance(agent, repo, second)
    assert agent.refused("DEPENDENCIES_OPEN", "submit_work", card=second, **REPORT)["waitsFor"] == [card]

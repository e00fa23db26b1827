"""The commits that landing makes, and the user's hooks."""

import pytest

from board_mcp.workspace.git.messages import message_for
from tests.support.landing import granted

WANTS_FEAT = 'head -1 "$1" | grep -q ^feat || { echo say feat; exit 1; }'
TRIMS = (
    "git diff --cached --name-only | xargs -r sed -i 's/ *$//'; git diff --quiet || { echo mended; exit 1; }"
)


def install(repo, name, script, folder=".git/hooks"):
    repo.write(f"{folder}/{name}", f"#!/bin/sh\n{script}\n")
    (repo.root / folder / name).chmod(0o755)


def complete_again(agent, key, worktree, **report):
    agent("claim_card", card=key, cwd=str(worktree))
    granted(agent, "validate", card=key, run=True)
    return agent.complete(key, **report)


def facts(message="", report="", url=""):
    return {"message": message, "report": report, "originUrl": url}


def test_a_commit_has_the_title_the_report_and_a_trailer(project, repo):
    project.land(project.done({"new.txt": "new\n"}, "Add a file")[0])
    assert repo.git("log", "-1", "--format=%B") == "Add a file\n\nDid it.\n\nCard: API-1"


def test_a_long_title_is_cut_at_a_word_and_stands_whole_in_the_body():
    title = "Refuse a coupon that has expired " * 3 + "twice"
    subject, body, _ = message_for("API-1", title, facts()).split("\n\n")
    assert subject == "Refuse a coupon that has expired Refuse a coupon that has expired Refuse"
    assert body.split() == title.split()


@pytest.mark.parametrize(("repository", "closed"), [("acme/shop", "#7"), ("acme/other", "acme/shop#7")])
def test_a_card_from_an_issue_closes_it(repository, closed):
    given = facts("fix: it\n\nSigned-off-by: T <t@example.com>", url="https://github.com/acme/shop/issues/7")
    trailers = message_for("API-1", "A card", given, "", repository).split("\n\n")[-1]
    assert trailers.splitlines() == ["Signed-off-by: T <t@example.com>", "Card: API-1", f"Closes: {closed}"]


def test_the_briefing_shows_the_projects_last_subjects(agent, repo):
    repo.commit("feat: one").commit("fix: two")
    assert agent("claim_card", card=agent.add())["commitStyle"] == ["fix: two", "feat: one", "change"]


@pytest.mark.parametrize("strategy", ["squash", "merge"])
def test_a_refused_message_goes_back_to_the_agent_whose_real_report_stays(project, agent, repo, strategy):
    project.configure(land={"strategy": strategy})
    key, worktree = project.done({"new.txt": "new\n"})
    install(repo, "commit-msg", WANTS_FEAT)
    project.refused("COMMIT_REFUSED", key)
    assert "say feat" in agent("get_card", card=key)["sentBack"][0]["text"]

    complete_again(agent, key, worktree, report="Changed the message.", message="feat: a file")
    project.land(key)

    assert project.subjects() == ["API-1: feat: a file"]
    dependent = agent("claim_card", card=agent.add(dependsOn=[key]))
    assert dependent["prerequisites"][0]["report"] == "Did it."


def test_a_message_given_for_the_landing_is_not_the_agents_to_mend(project, repo):
    key, _ = project.done({"new.txt": "new\n"})
    install(repo, "commit-msg", WANTS_FEAT)
    project.refused("COMMIT_REFUSED", key, message="A file")
    assert project.landing(key)["state"] == "unlanded"


def test_a_hook_that_refuses_every_commit_blames_no_card(project, repo):
    key, _ = project.done({"new.txt": "new\n"})
    install(repo, "pre-commit", "echo the linter is missing; exit 1")
    assert "the linter is missing" in project.refused("COMMIT_REFUSED", key)["message"]
    assert project.landing(key)["state"] == "unlanded"


def test_a_hook_that_mends_and_fails_is_run_again(project, repo):
    key, worktree = project.done({"new.txt": "new   \n"})
    install(repo, "pre-commit", TRIMS)
    project.land(key)
    assert (repo.root / "new.txt").read_text() == "new\n"
    assert not worktree.root.exists()


def test_the_checks_run_on_what_a_hook_has_mended(project, repo):
    key, _ = project.done({"new.txt": "good\n"})
    install(repo, "pre-commit", "! grep -q good new.txt || { echo BAD > new.txt; exit 1; }")
    project.refused("LANDING_FAILED", key)


def test_hooks_apply_from_a_folder_that_git_ignores(project, repo):
    repo.write(".gitignore", ".hooks/\n").commit()
    key, _ = project.done({"new.txt": "FORBIDDEN\n"})
    install(repo, "pre-commit", "! git diff --cached | grep FORBIDDEN", ".hooks/_")
    repo.git("config", "core.hooksPath", ".hooks/_")
    assert "FORBIDDEN" in project.refused("COMMIT_REFUSED", key)["message"]

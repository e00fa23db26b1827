"""From an edit in a worktree to the completion's answer."""

import json

import pytest

from tests.support.agents import REPORT, choose_checks
from tests.support.landing import granted
from tests.support.repos import PASSING_TEST

SKIPPED = PASSING_TEST.replace("    def test", '    @unittest.skip("flaky")\n    def test')
CONFIG = "board-mcp.config.json"


@pytest.fixture(autouse=True)
def no_checks(tracker, repo):
    choose_checks(repo)


def held_rules(answer):
    return [finding["rule"] for finding in answer.get("held", ())]


def notes(agent, card):
    return " ".join(agent("get_card", card=card).get("unverifiedClaims", ()))


def test_a_skip_is_held_until_it_is_undone(agent, repo):
    card = agent.claimed()
    repo.edit().write("test_app.py", SKIPPED)
    (held,) = agent.complete(card)["held"]
    assert (held["rule"], held["file"], held["line"]) == ("skip", "test_app.py", 7)
    assert held_rules(agent.complete(card)) == ["skip"]
    repo.write("test_app.py", PASSING_TEST)
    assert agent.complete(card)["column"] == "Done"


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_release_does_not_wash_a_skip_out(agent, repo, is_committed):
    card = agent.claimed()
    repo.write("test_app.py", SKIPPED)
    if is_committed:
        repo.commit()
    agent("release_card", card=card)
    agent("claim_card", card=card)
    repo.edit()
    assert held_rules(agent.complete(card)) == ["skip"]


def test_a_skip_that_a_person_left_in_the_same_file_is_not_the_cards(agent, repo):
    repo.write("test_app.py", SKIPPED)
    card = agent.claimed()
    repo.edit("test_app.py")
    assert agent.complete(card)["column"] == "Done"


def test_work_that_preceded_the_claim_is_read_too(agent, repo):
    repo.write("test_app.py", SKIPPED)
    assert held_rules(agent.complete(agent.claimed(), workPrecededClaim="I began early.")) == ["skip"]


def test_a_file_saved_on_windows_is_read_alike(agent, repo):
    card = agent.claimed()
    (repo.root / "test_app.py").write_bytes(SKIPPED.replace("\n", "\r\n").encode("utf-8-sig"))
    assert held_rules(agent.complete(card)) == ["skip"]


@pytest.mark.parametrize(
    ("at_start", "now", "column"),
    [
        ("never", "never", "Done"),
        (None, "never", "Review"),
        ("never", None, "Review"),
        (" Never", " Never", "Done"),
    ],
)
def test_the_stricter_policy_decides(agent, repo, at_start, now, column):
    repo.write(CONFIG, json.dumps({"review": at_start})).commit()
    card = agent.claimed()
    repo.write(CONFIG, json.dumps({"review": now})).write("test_app.py", SKIPPED)
    assert agent.complete(card)["column"] == column
    assert column != "Done" or "skipped" in notes(agent, card)


def test_a_card_cannot_lower_the_policy_through_an_ignored_file(agent, repo):
    repo.write(".git/info/exclude", CONFIG)
    card = agent.claimed()
    repo.write("test_app.py", SKIPPED).write(CONFIG, '{"review": "never"}')
    assert held_rules(agent.complete(card)) == ["weakened_gate", "skip"]


def test_always_holds_a_plain_change(agent, repo):
    repo.write(CONFIG, '{"review": "always"}').commit()
    card = agent.claimed()
    repo.edit()
    assert agent.complete(card)["column"] == "Review"


def test_a_mistyped_policy_is_refused(agent, repo):
    card = agent.claimed()
    repo.write(CONFIG, '{"review": "allways"}')
    assert "always" in agent.refused("FILE_DAMAGED", "complete_card", card=card, **REPORT)["message"]


def test_new_source_that_git_ignores_is_noted(agent, repo):
    repo.write(".gitignore", "lib/\nnode_modules/\n").write("lib/old.py", "").commit()
    card = agent.claimed()
    repo.edit().write("lib/deep/new.py", "").write("lib/new.log", "").write("node_modules/a/index.js", "")
    agent.complete(card)
    (noted,) = agent("get_card", card=card)["unverifiedClaims"]
    assert "lib/deep/new.py" in noted


def test_a_file_too_large_to_read_is_said_to_be_unread(agent, repo, monkeypatch):
    monkeypatch.setattr("board_mcp.workspace.change.objects.MOST_BYTES_KEPT", 50)
    card = agent.claimed()
    repo.write("test_app.py", SKIPPED)
    agent.complete(card)
    assert "test_app.py was not read" in notes(agent, card)


def test_commits_that_preceded_the_claim_are_read_on_a_worktrees_branch(agent, repo, tmp_path):
    repo.git("worktree", "add", "-b", "early", str(tmp_path / "early"))
    type(repo)(tmp_path / "early").write("test_app.py", SKIPPED).commit()
    card = agent.add()
    agent("claim_card", card=card, cwd=str(tmp_path / "early"))
    assert held_rules(agent.complete(card, workPrecededClaim="I began early.")) == ["skip"]


def test_work_that_preceded_the_claim_and_cannot_be_found_is_said_to_be_unread(agent):
    card = agent.claimed()
    agent.complete(card, workPrecededClaim="It is on main.")
    assert "not read" in str(agent("get_card", card=card)["completion"]["unverifiedClaims"])


@pytest.mark.parametrize(
    ("tool", "how"), [("delete_card", {}), ("move_card", {"column": "cancelled", "reason": "Not wanted."})]
)
def test_what_a_dropped_card_committed_is_read_with_the_next_card_on_its_branch(agent, repo, tool, how):
    dropped = agent.add()
    folder = granted(agent, "start_work", card=dropped, worktree=True)[0]["worktree"]
    worktree = type(repo)(folder)
    worktree.write("test_app.py", SKIPPED).commit()
    agent(tool, card=dropped, **how)
    card = agent.add()
    agent("claim_card", card=card, cwd=folder)
    worktree.edit()
    assert held_rules(agent.complete(card)) == ["skip"]

import json
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.support.agents import REPORT, run_line
from tests.support.repos import Repo


@pytest.fixture
def card(agent, repo):
    """Claimed, and worked on."""
    key = agent.claimed()
    repo.edit()
    return key


def refused(agent, code, card, **arguments):
    return agent.refused(code, "complete_card", **{"card": card, **REPORT, **arguments})


def test_the_agent_is_shown_its_new_files_before_they_are_checked(agent, repo):
    repo.write("a persons.txt", "x")
    card = agent.claimed()
    repo.edit()
    assert "newFiles" not in agent("validate", card=card)
    repo.write("debug.txt", "x")
    assert agent("validate", card=card)["newFiles"] == ["debug.txt"]
    assert refused(agent, "VALIDATION_REQUIRED", card)["newFiles"] == ["debug.txt"]


def test_a_refusal_gives_the_lines_that_lead_to_done(agent, repo, card):
    for line in refused(agent, "VALIDATION_REQUIRED", card)["commands"]:
        assert run_line(line, repo).returncode == 0
    assert agent.complete(card) == {
        "key": card,
        "column": "Done",
        "verified": "tested",
        "proof": "no test",
        "changedFileCount": 1,
        "landing": {"state": "uncommitted"},
        "git": ANY,
    }
    record = agent("get_card", card=card)["completion"]
    assert [(step["command"], step["exitCode"]) for step in record["checks"]] == [
        ("python3 -m unittest discover", 0)
    ]
    assert "commit" not in record  # its work is not committed
    assert record["changedFiles"] == ["app.py"]
    assert record["ground"] == "receipt"
    assert len(record["fingerprint"]) == 64
    assert "Ran 1 test" in agent("get_card", card=card, verbosity="detailed")["validation"]["log"]


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (lambda repo: repo.edit(), "app.py"),
        (lambda repo: repo.write("new/file.txt", ""), "new/file.txt"),
        (lambda repo: (repo.root / "app.py").unlink(), "app.py"),
        (lambda repo: (repo.root / "app.py").chmod(0o755), "app.py"),
        (lambda repo: repo.edit("test_app.py").commit(), "test_app.py"),
    ],
)
def test_a_change_after_validation_voids_the_receipt_and_is_named(agent, repo, card, change, path):
    agent.pass_checks(card)
    change(repo)
    refusal = refused(agent, "VALIDATION_REQUIRED", card)
    assert "changed since the checks passed" in refusal["message"]
    assert [name for name in refusal["paths"] if "pycache" not in name] == [path]


@pytest.mark.parametrize("act", [lambda repo: repo.git("add", "--all"), Repo.commit])
def test_staging_or_committing_the_same_content_keeps_the_receipt(agent, repo, card, act):
    repo.write("new.py", "")
    agent.pass_checks(card)
    assert list(repo.root.glob("__pycache__/*")), "the checks' own output is committed too"
    act(repo)
    assert agent.complete(card)["changedFileCount"] == 2


def test_undoing_an_edit_brings_the_receipt_back(agent, repo, card):
    agent.pass_checks(card)
    repo.write("scratch.txt", "")
    refused(agent, "VALIDATION_REQUIRED", card)
    (repo.root / "scratch.txt").unlink()
    assert agent.complete(card)["column"] == "Done"


def test_a_failed_check_gives_no_receipt_and_its_log_shows_on_the_card(agent, repo, card):
    repo.write("app.py", "VALUE = 0\n")
    assert run_line(agent("validate", card=card)["commands"][0], repo).returncode == 1
    assert "AssertionError" in agent("get_card", card=card)["validation"]["log"]
    assert "AssertionError" in refused(agent, "VALIDATION_REQUIRED", card)["log"]


def test_a_later_failure_on_the_same_code_voids_an_earlier_pass(agent, repo, card, tmp_path):
    agent("setup_validation", commands=[{"executable": "test", "args": ["!", "-e", str(tmp_path / "flake")]}])
    agent.pass_checks(card)
    (tmp_path / "flake").touch()
    run_line(agent("validate", card=card)["commands"][0], repo)
    refused(agent, "VALIDATION_REQUIRED", card)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("setup_validation", {"commands": [{"executable": "true"}]}),
        ("update_card", {"card": "1", "validationCommands": ["true"]}),
    ],
)
def test_other_checks_need_a_new_receipt(agent, card, tool, arguments):
    agent.pass_checks(card)
    agent(tool, **arguments)
    assert "checks or the worktree have changed" in refused(agent, "VALIDATION_REQUIRED", card)["message"]


def test_a_receipt_belongs_to_one_card_and_one_claim(agent, repo, card):
    other = agent.claimed()
    agent.pass_checks(card)
    refused(agent, "VALIDATION_REQUIRED", other)
    agent("release_card", card=card)
    agent("claim_card", card=card)
    refused(agent, "VALIDATION_REQUIRED", card)


def test_completion_needs_the_claim_criteria_children_and_evidence_and_a_refusal_keeps_the_receipt(
    agent, repo
):
    key = agent.add(criteria=["a", "b"])
    refused(agent, "CLAIM_REQUIRED", key)
    agent.refused("CLAIM_REQUIRED", "validate", card=key)
    agent("claim_card", card=key)
    repo.edit()
    agent.pass_checks(key)
    child = agent.add(parent=key)
    assert refused(agent, "CRITERIA_UNMET", key, tick=[1])["criteria"] == [{"number": 2, "text": "b"}]
    assert refused(agent, "CHILDREN_OPEN", key, tick=[1, 2])["children"] == [child]
    agent("move_card", card=child, column="cancelled", reason="Not needed")
    refused(agent, "INVALID_ARGUMENT", key, tick=[1, 2], report=" ")
    assert (
        refused(agent, "INVALID_ARGUMENT", key, verification={"method": "measured"})["field"]
        == "verification.evidence"
    )
    agent.complete(key, tick=[1, 2])
    assert all(criterion["done"] for criterion in agent("get_card", card=key)["criteria"])


@pytest.mark.parametrize("excuse", ["workPrecededClaim", "noCodeChange"])
def test_no_change_since_the_claim_needs_a_reason_which_passes_that_check_alone(agent, repo, excuse):
    repo.edit()
    key = agent.claimed()
    refused(agent, "VALIDATION_REQUIRED", key, **{excuse: "Because"})
    agent.pass_checks(key)
    repo.commit()
    assert refused(agent, "NO_CHANGES_SINCE_CLAIM", key)["claimChanges"]["baseline"] == "unchanged"
    agent.complete(key, **{excuse: "Because"})
    assert agent("get_card", card=key)["completion"][excuse] == "Because"


def test_a_missing_baseline_is_told_from_no_change(start_agent, tmp_path):
    (tmp_path / "plain").mkdir()
    agent = start_agent(tmp_path / "plain")
    key = agent.claimed()
    assert "needs git" in agent.refused("GIT_REQUIRED", "validate", card=key)["message"]
    refused(agent, "GIT_REQUIRED", key)
    Repo.with_tests(tmp_path / "plain")
    agent.pass_checks(key)
    refusal = refused(agent, "NO_CHANGES_SINCE_CLAIM", key)
    assert refusal["claimChanges"]["baseline"] == "missing" and "no record" in refusal["resolution"]


def test_the_gate_works_before_the_first_commit_and_without_checks(start_agent, tmp_path, program):
    repo = Repo.empty(tmp_path / "new")
    agent = start_agent(repo)
    key = agent.claimed()
    repo.write("notes.md", "hello").commit()
    refusal = refused(agent, "VALIDATION_SETUP_REQUIRED", key)
    assert refusal["next"].startswith("setup_validation(")
    assert run_line(refusal["command"] + " --none --yes", tmp_path).returncode == 0
    assert agent("validate", card=key)["commands"] == []
    assert agent.complete(key)["verified"] == agent("search_cards")["cards"][0]["verified"] == "no checks"
    assert agent("get_card", card=key)["completion"]["changedFiles"] == ["notes.md"]


def test_cwd_moves_the_claim_to_a_worktree_made_after_claiming(agent, repo, tmp_path):
    repo.write("unrelated.txt", "dirty before the claim")
    key = agent.claimed()
    side = repo.add_worktree(tmp_path / "side")
    agent.pass_checks(key, cwd=str(side))
    refused(agent, "NO_CHANGES_SINCE_CLAIM", key)
    side.edit()
    agent.pass_checks(key)
    agent.complete(key)
    record = agent("get_card", card=key)["completion"]
    assert (record["branch"], record["changedFiles"]) == ("side", ["app.py"])


def test_a_deleted_worktree_is_named_and_the_claim_can_move_on(agent, repo, tmp_path):
    side = repo.add_worktree(tmp_path / "side")
    key = agent("claim_card", card=agent.add(), cwd=str(side))["card"]["key"]
    shutil.rmtree(side)
    refused(agent, "WORKTREE_GONE", key)
    repo.edit()
    agent.pass_checks(key, cwd=str(repo))
    assert agent.complete(key)["column"] == "Done"


def test_nothing_else_leads_into_done(agent):
    key, deleted = agent.add(column="review"), agent.add(column="backlog")
    agent.refused("GATE_REQUIRED", "create_card", title="x", column="Done")
    agent.refused("GATE_REQUIRED", "move_card", card=key, column="Done")
    agent.refused("UNKNOWN_ARGUMENT", "update_card", card=key, column="Done")
    agent.refused("GATE_REQUIRED", "delete_column", column="Review", moveTo="Done")
    agent.refused("GATE_REQUIRED", "update_column", column="Review", role="done")
    agent("update_card", card=key, type="epic")
    agent.refused("GATE_REQUIRED", "move_card", card=key, column="Done")
    agent("delete_card", card=deleted)
    agent("update_column", column="Backlog", role="done")
    assert agent("restore_card", card=deleted)["column"] == "Todo"
    for step in ("override_gate", "record_completion"):
        agent.refused("UNKNOWN_TOOL", "call_write", tool=step, arguments={"card": key, "reason": "x"})
    assert agent.keys(open=False) == []


def test_a_completion_is_written_once_and_reopening_starts_another_beside_it(agent, repo, card):
    agent("update_card", card=card, criteria=["works"])
    agent.pass_checks(card)
    agent.complete(card, report="First", tick=[1], unverifiedClaims=["Fast enough"])
    assert agent("search_cards")["cards"][0]["unverifiedClaims"] == ["Fast enough"]
    refused(agent, "REPORT_IMMUTABLE", card)
    agent.refused("REPORT_IMMUTABLE", "update_card", card=card, unverifiedClaims=[])
    agent("amend_execution_report", card=card, text="It was slow", method="measured", agent="checker")

    agent("move_card", card=card, column="todo")
    assert agent("get_next_task")["card"]["earlierAttempts"][0]["report"] == "First"
    repo.edit()
    agent.pass_checks(card)
    refused(agent, "CRITERIA_UNMET", card)
    agent.complete(card, report="Second", tick=[1])
    shown = agent("get_card", card=card)
    assert (shown["completion"]["attempt"], shown["completion"]["report"]) == (2, "Second")
    (amendment,) = shown["earlierAttempts"][0]["amendments"]
    assert (amendment["text"], amendment["method"]) == ("It was slow", "measured")
    assert amendment["by"].endswith("(checker)") and amendment["at"].endswith("Z")


def test_a_finished_card_leaves_no_ticket_behind(agent, card, tmp_path):
    agent.pass_checks(card)
    assert Path(agent("validate", card=card)["ticket"]).stat().st_mode & 0o777 == 0o700
    agent.complete(card)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_board_status_stays_under_2_kb(agent, repo):
    agent("setup_validation", commands=[{"executable": "echo", "args": ["x" * 1000]}] * 20)
    status = agent("board_status")
    assert {"version", "user", "board", "source", "gate", "hasContext", "warnings"} <= set(status)
    assert len(json.dumps(status)) < 2000

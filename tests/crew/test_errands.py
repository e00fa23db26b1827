import json
import os
import sys
from pathlib import Path

import pytest

from board_mcp.crew.prompt import for_a_model
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.errands import Errands
from board_mcp.workspace.leases import begin_lease

NO_CREDIT = {"type": "turn.failed", "error": {"message": "Your workspace is out of credits."}}


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """With a Codex that has no credit, and a stand-in for Claude Code."""
    folder = tmp_path / "clients"
    folder.mkdir()
    scripts = {
        "claude": f'exec "{sys.executable}" -S "{Path(__file__).with_name("stand_in_client.py")}" "$@"',
        "codex": f"[ $1 = exec ] || exit 0; echo '{json.dumps(NO_CREDIT)}'; exit 1",
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("NOTES", str(folder))
    return folder


def test_a_second_client_finishes_a_card_whose_checks_outlast_its_turn(notes, cli, agent):
    card = agent.add("Mend the value")
    status, screen = cli.in_person(
        "run", "--client", "codex,claude-code", "--max-attempts", "1", typing="yes\n"
    )
    assert status == 0, screen
    assert "has no credit" in screen
    assert agent("get_card", card=card)["usage"]["doneBy"] == "claude-code"

    first, resumed = (json.loads((notes / name).read_text()) for name in ("first.json", "resumed.json"))
    assert "end your turn" in first["answer"]
    assert "VALIDATION_FAILED" in resumed["prompt"]
    assert resumed["words"][-2:] == ["--resume", "the-session"]
    assert '"column":"Done"' in resumed["answer"]

    task = first["prompt"].partition("The agent before you")[0]
    read_at_the_start = [
        task,
        first["prompt"].partition("Briefing:")[2],
        first["instructions"],
        first["tools"],
    ]
    assert len(to_bytes(read_at_the_start)) <= 6500
    assert "get_next_task" not in json.dumps(first)
    assert "One test: python" in task


def test_a_repeated_call_waits_for_the_same_errand_and_an_answer_is_told_once(tmp_path):
    errands, errand = Errands(str(tmp_path), "session"), {"tool": "validate", "arguments": {"wait": 0}}
    assert errands.send(errand)["status"] == "running"
    assert errands.send(errand)["status"] == "running"
    [name] = errands.unanswered()
    errands.answer(name, {"status": "passed"})
    assert errands.take_untold() == [(errand, {"status": "passed"})]
    assert errands.take_untold() == []


def test_a_question_under_a_run_ends_the_turn(agent, repo, state):
    card = agent.claimed()
    lease = {
        "session": agent.app.machine.presence.session_id,
        "card": card,
        "root": str(repo),
        "isReview": False,
    }
    begin_lease(str(state), lease)
    assert agent("ask_user", card=card, question="Which?")["next"].startswith("End your turn")


def test_a_briefing_has_no_fingerprints_or_timings():
    run = {"outcome": "failed", "fingerprint": "abc", "steps": [{"command": "make", "seconds": 1.5}]}
    assert json.loads(for_a_model({"run": run}, 1000)) == {
        "run": {"outcome": "failed", "steps": [{"command": "make"}]}
    }

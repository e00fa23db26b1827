import os
from pathlib import Path

import pytest

from tests.support.agents import REPORT, choose_checks
from tests.support.approving import allow_always, approved
from tests.support.waiting import wait_until


def use_checks(agent, *scripts):
    """A claimed card whose gate, which the server may run, is these shell scripts."""
    choose_checks(agent.folder, *(["sh", "-c", script] for script in scripts))
    card = agent.claimed()
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True))
    return card


def has_ended(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and ") Z" in stat.read_text()


@pytest.fixture
def waiting(tmp_path):
    """A check that tells its child's pid, and waits for a file."""

    class Waiting:
        script = f"echo started; sleep 120 & echo $! >{tmp_path}/pid; until [ -e {tmp_path}/go ]; do sleep 0.02; done"

        def pid(self):
            wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
            return int((tmp_path / "pid").read_text())

        def go(self):
            (tmp_path / "go").touch()

    yield Waiting()
    Waiting().go()


def test_a_run_by_the_server_gives_a_receipt(agent, repo):
    card = agent.claimed()
    repo.edit()
    answer = approved(agent, "validate", card=card, run=True)
    assert answer["status"] == "passed" and answer["checks"][0]["exitCode"] == 0
    assert agent("validate", card=card, run=True)["status"] == "passed"  # runs nothing, so it asks nothing
    assert agent.complete(card)["verified"] == "tested"


def test_a_failure_stops_the_run_and_gives_its_log(agent, repo, tmp_path):
    card = use_checks(agent, "true", "echo broken >&2; exit 3", f"touch {tmp_path}/third")
    refusal = agent.refused("VALIDATION_FAILED", "validate", card=card, run=True)
    assert (refusal["exitCode"], refusal["log"]) == (3, "broken\n") and "Step 2 of 3" in refusal["message"]
    assert not (tmp_path / "third").exists()
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)


def test_a_missing_program_and_a_formatter_are_named(agent):
    card = use_checks(agent, "grep -q tidy app.py || echo '# tidy' >>app.py")
    assert agent.refused("CHECKS_CHANGED_FILES", "validate", card=card, run=True)["paths"] == ["app.py"]
    assert agent("validate", card=card, run=True)["status"] == "passed"
    choose_checks(agent.folder, ["no-such-program"])
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True))
    assert "no-such-program" in agent.refused("SETUP_MISSING", "validate", card=card, run=True)["message"]


def test_a_long_run_goes_on_and_is_polled(agent, repo, waiting, tmp_path):
    card = use_checks(agent, f"echo x >>{tmp_path}/runs; {waiting.script}")
    repo.edit()
    assert agent("validate", card=card, run=True, wait=0)["status"] == "running"
    daemon = waiting.pid()
    polled = agent("validate", card=card, wait=0.2)
    assert polled["status"] == "running" and "Step 1 of 1" in polled["step"] and "started" in polled["log"]
    agent.refused("VALIDATION_RUNNING", "complete_card", card=card, **REPORT)
    waiting.go()
    assert agent("validate", card=card, run=True)["status"] == "passed"
    assert (tmp_path / "runs").read_text() == "x\n"
    wait_until(lambda: has_ended(daemon))
    agent.complete(card)


def test_a_result_that_no_one_heard_is_not_told_of_newer_code(agent, repo, waiting):
    card = use_checks(agent, f"{waiting.script}; kill $!; ! grep -q edited app.py")
    agent("validate", card=card, run=True, wait=0)
    waiting.go()
    wait_until(lambda: agent("validate", card=card, wait=0).get("status") != "running")
    repo.edit()
    agent.refused("VALIDATION_FAILED", "validate", card=card, run=True)


def test_a_run_can_be_stopped(agent, waiting):
    card = use_checks(agent, "trap 'exit 0' TERM; " + waiting.script)
    agent("validate", card=card, run=True, wait=0)
    child = waiting.pid()
    assert agent("validate", card=card, stop=True)["status"] == "stopped"
    wait_until(lambda: has_ended(child))
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)


def test_a_step_past_its_time_limit_is_ended(agent, waiting, monkeypatch):
    card = use_checks(agent, waiting.script)
    monkeypatch.setattr("board_mcp.workspace.gate.running.LIFETIME", 200)
    assert agent.refused("VALIDATION_FAILED", "validate", card=card, run=True)["exitCode"] == 124


def test_the_server_runs_what_was_approved_whatever_the_ticket_says(agent, tmp_path):
    card = use_checks(agent, "true")
    terms = Path(agent("validate", card=card)["ticket"], "ticket.json")
    terms.write_text(terms.read_text().replace('"true"', f'"touch {tmp_path}/other"'))
    assert [check["command"] for check in agent("validate", card=card, run=True)["checks"]] == ["sh -c true"]
    assert not (tmp_path / "other").exists()


def served_card(start_agent, start_server, repo, script):
    with start_agent(repo) as agent:
        card = use_checks(agent, script)
    server = start_server(repo)
    server("claim_card", card=card)
    return server, card


def test_a_check_can_neither_read_nor_write_the_protocol(start_agent, start_server, repo):
    server, card = served_card(start_agent, start_server, repo, 'echo not json; [ -z "$(cat)" ]')
    assert server("validate", card=card, run=True)["status"] == "passed"


@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_progress_is_sent_and_the_check_ends_with_its_call_or_server(
    start_agent, start_server, repo, waiting, ending
):
    server, card = served_card(start_agent, start_server, repo, waiting.script)
    call = server.ask(
        "tools/call", name="validate", arguments={"card": card, "run": True}, _meta={"progressToken": 1}
    )
    wait_until(lambda: "Step 1 of 1" in server.receive()["params"]["message"])
    child = waiting.pid()
    if ending == "cancel":
        server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": call}})
    else:
        server.process.kill()
    wait_until(lambda: has_ended(child))

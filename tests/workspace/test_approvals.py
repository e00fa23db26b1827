import json
import sys

import pytest

from board_mcp.toolkit import manifest
from board_mcp.toolkit.system import clock
from tests.support.approving import allow_always, allow_once, approved


def ask(agent, card):
    return agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True)


def test_the_refusal_gives_a_command_that_needs_a_terminal_and_a_typed_yes(agent, cli):
    card = agent.claimed()
    request = ask(agent, card)
    assert request["command"].endswith(f"approvals allow-once {request['id']}")
    for verb in ("allow-once", "allow-workspace"):
        cli.refused("TERMINAL_REQUIRED", "--yes", "approvals", verb, request["id"])
    status, screen = cli.in_person("--yes", "approvals", "allow-once", request["id"], typing="y\n")
    assert f"allow-workspace {request['id']}" in screen
    assert status and "-m unittest" in screen
    assert ask(agent, card)["id"] == request["id"]

    assert cli.in_person("approvals", "allow-once", request["id"], typing="yes\n")[0] == 0
    assert agent("validate", card=card, run=True)["status"] == "passed"
    assert [entry["action"] for entry in cli.json("audit")["entries"]] == ["approval_allowed"]


def test_a_request_names_its_session_and_card_and_can_be_denied(agent, cli, state):
    card = agent.claimed()
    request = ask(agent, card)
    (listed,) = cli.json("approvals", "list")["requests"]
    assert (listed["session"], listed["card"]) == (agent.app.machine.presence.session_id, card)
    assert agent("board_status")["gate"]["awaitingApproval"] == [{"id": request["id"], "card": card}]
    assert "unittest" in cli("approvals", "show", request["id"].upper())
    cli("approvals", "deny", request["id"])
    agent.refused("APPROVAL_DENIED", "validate", card=card, run=True)
    cli.refused("APPROVAL_NOT_FOUND", "approvals", "show", "nothing")
    assert {(state / name).stat().st_mode & 0o777 for name in ("permissions.json", "audit.log")} == {0o600}


def test_once_means_that_request_one_time(agent, repo):
    card, other = agent.claimed(), agent.claimed()
    allow_once(agent, ask(agent, card))
    ask(agent, other)
    agent("validate", card=card, run=True)
    repo.edit()
    ask(agent, card)


def test_a_grant_expires(agent, monkeypatch):
    card = agent.claimed()
    allow_once(agent, ask(agent, card))
    tomorrow = clock.now() + clock.DAY + 1
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    ask(agent, card)


def test_a_standing_validation_allowance_holds_for_one_folder_and_gate(agent, repo, tmp_path):
    allow_always(agent, ask(agent, agent.claimed()))
    later = agent.claimed()
    assert agent("validate", card=later, run=True)["status"] == "passed"

    ask(agent, agent.claimed(validationCommands=["true"]))
    worktree = repo.add_worktree(tmp_path / "other")
    ask(agent, agent("claim_card", card=agent.add(), cwd=str(worktree))["card"]["key"])
    agent("setup_validation", commands=[{"executable": sys.executable, "args": ["-V"]}])
    ask(agent, later)


def test_status_and_briefing_say_beforehand_what_needs_approval(agent):
    assert "must approve" in agent("claim_card", card=agent.add())["toComplete"]
    assert "validate with run" in agent("board_status")["gate"]["needsApproval"]
    allow_always(agent, ask(agent, "1"))
    assert "approve" not in agent("claim_card", card=agent.add())["toComplete"]
    assert agent("board_status")["gate"]["needsApproval"] == [
        "git_branch",
        "git_commit",
        "git_push",
        "git_land",
    ]


def test_permissions_are_set_listed_and_revoked(agent, cli, repo):
    def settings(answer):
        return {row["capability"]: row["setting"] for row in answer["permissions"]}

    card = agent.claimed()
    assert set(settings(cli.json("permissions", "list")).values()) == {"ask"}
    cli.refused("TERMINAL_REQUIRED", "--yes", "permissions", "set", "validation", "allow")
    assert cli.in_person("permissions", "set", "validation", "allow", typing="yes\n")[0] == 0
    agent("validate", card=card, run=True)
    assert settings(cli.json("permissions", "revoke", "validation"))["validation"] == "ask"
    repo.edit()
    allow_once(agent, ask(agent, card))

    cli("permissions", "set", "validation", "deny")
    assert settings(cli.json("permissions", "revoke", "validation"))["validation"] == "deny"
    agent.refused("APPROVAL_DENIED", "validate", card=card, run=True)
    cli("permissions", "set", "validation", "ask")
    ask(agent, card)


def test_a_standing_git_allowance_comes_only_from_a_real_request(agent, cli):
    status, screen = cli.in_person("permissions", "set", "git_branch", "allow", typing="yes\n")
    assert status and "REQUEST_REQUIRED" in screen
    request = agent.refused("APPROVAL_REQUIRED", "start_work", card=agent.add(), worktree=True)
    status, screen = cli.in_person("approvals", "allow-workspace", request["id"], typing="yes\n")
    assert status == 0 and "later cards" in screen and "unattended" in screen
    agent("start_work", card=agent.add(), worktree=True)

    foreign = agent.refused(
        "APPROVAL_REQUIRED", "start_work", card=agent.add(), worktree=True, branch="release"
    )
    assert "fromNowOn" not in foreign
    assert "ONCE_ONLY" in cli.in_person("approvals", "allow-workspace", foreign["id"], typing="yes\n")[1]


def test_an_allowance_stays_in_its_repository(agent, start_agent, repo, tmp_path):
    allow_always(agent, agent.refused("APPROVAL_REQUIRED", "start_work", card=agent.add()))
    elsewhere = start_agent(repo.clone_to(tmp_path / "other" / "api"))
    approved(elsewhere, "start_work", card=elsewhere.add())


def test_the_prompt_shows_every_file_and_no_name_can_pass_for_a_line(agent, cli, repo):
    card = agent.claimed()
    for number in range(150):
        repo.write(f"new/{number}.txt", "x")
    repo.write("a\nfiles \x1b[2J.txt", "x")
    plan = agent("commit_card", card=card)
    screen = cli.in_person("approvals", "allow-once", plan["approvals"][0]["id"], typing="no\n")[1]
    assert plan["diffHash"] in screen and screen.count("A new/") == 150
    assert "\x1b[2J" not in screen and screen.count("\nfiles") == 1


def test_no_tool_grants():
    assert not [name for name in manifest.toolset_of_tool() if "approv" in name or "permission" in name]


@pytest.mark.parametrize("content", ["{", "[]"])
def test_a_damaged_permissions_file_allows_nothing_and_is_left_alone(agent, state, content):
    card = agent.claimed()
    (state / "permissions.json").write_text(content)
    agent.refused("FILE_DAMAGED", "validate", card=card, run=True)
    assert "permissions.json" in agent("board_status")["warnings"][0]
    assert (state / "permissions.json").read_text() == content


def test_audit_shows_the_newest_entries_and_survives_a_torn_line(cli, state):
    assert "No entries" in cli("audit")
    lines = [
        json.dumps({"at": "t", "action": action, "n": n}) for n, action in enumerate(["git_push", "ssh"] * 2)
    ]
    (state / "audit.log").write_text("\n".join([*lines, '{"at": "t", "act']))
    assert [entry["action"] for entry in cli.json("audit", "--limit", "2")["entries"]] == [
        "ssh",
        "unreadable",
    ]
    assert [entry["n"] for entry in cli.json("audit", "--action", "GIT")["entries"]] == [0, 2]

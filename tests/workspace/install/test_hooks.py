"""This test's process is the client: it starts the servers and runs the registered hooks."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.agents import ServerProcess, run_line
from tests.support.repos import Repo
from tests.workspace.install.test_setup import programs, put  # noqa: F401

SETTINGS = ".claude/settings.json"
THEIRS = {"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}


@pytest.fixture(autouse=True)
def shell(programs):  # noqa: F811
    (programs / "sh").symlink_to("/bin/sh")


@pytest.fixture
def fire(cli, home, repo):
    cli("setup", "--client", "claude-code,copilot", "--hooks", "--yes")

    def fire(event, folder=repo, **facts):
        line = json.loads((home / SETTINGS).read_text())["hooks"][event][0]["hooks"][0]["command"]
        sent = {"hook_event_name": event, "cwd": str(folder), "stop_hook_active": False, **facts}
        done = run_line(line, home, input=json.dumps(sent))
        assert done.returncode == 0
        return json.loads(done.stdout) if done.stdout else None

    return fire


def context_in(answer):
    return answer["hookSpecificOutput"]["additionalContext"]


def test_a_stop_halfway_is_blocked_once_and_told_what_is_left(fire, start_server, repo):
    start_server(repo).claimed("Fix the cart", criteria=["Totals add up"])
    answer = fire("Stop")
    assert answer["decision"] == "block"
    assert "API-1 (Fix the cart) is still in doing. Unticked criteria: Totals add up." in answer["reason"]
    assert fire("Stop", stop_hook_active=True) is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("release_card", {}), ("ask_user", {"question": "Which?"}), ("update_card", {"blocked": "No key"})],
)
def test_a_card_that_was_released_or_waits_lets_the_agent_stop(fire, start_server, repo, tool, arguments):
    server = start_server(repo)
    server(tool, card=server.claimed(), **arguments)
    assert fire("Stop") is None


def test_the_card_of_another_clients_agent_in_the_same_folder_is_left_alone(fire, program, repo):
    with ServerProcess(["sh", "-c", '"$@"; true', "other-client", *program], repo) as other:
        other.claimed()
        other.add("Ready")
        assert fire("Stop") is None
        assert context_in(fire("SessionStart")).startswith("Task board: 1 ready")
        other.process.stdin.close()
        other.process.wait()


def test_in_doubt_it_does_not_block(fire, start_server, repo, tmp_path):
    server = start_server(repo)
    server("claim_card", card=server.add(), agent="subagent")
    assert fire("Stop") is None
    server.claimed()
    assert fire("Stop", transcript_path=str(put(tmp_path / "own", "API-2")))
    assert fire("Stop", transcript_path=str(put(tmp_path / "other", "Another conversation"))) is None
    assert fire("Stop", background_tasks=[{"id": 1}]) is None
    start_server(repo).add()
    assert fire("Stop") is None


def test_a_start_gives_the_card_in_hand_also_after_a_restart(fire, start_server, repo):
    server = start_server(repo)
    server.claimed("Fix the cart")
    assert "API-1 (Fix the cart) is your card" in context_in(fire("SessionStart", source="compact"))
    server.close()
    assert 'no running agent holds it. For its briefing: claim_card({"card":"API-1"})' in context_in(
        fire("SessionStart", source="startup")
    )
    assert fire("Stop") is None


def test_with_no_card_in_hand_a_start_gives_one_line(fire, cli, home, repo):
    cli("add", "Ready")
    cli("add", "Stuck")
    cli("edit", "2", "--blocked", "No key")
    line = "Task board: 1 ready (get_next_task claims one); 1 waiting for the user (`board-mcp inbox`)."
    assert context_in(fire("SessionStart")) == line
    for_copilot = json.loads((home / ".copilot/hooks/board-mcp.json").read_text())
    event = json.dumps({"hook_event_name": "SessionStart"})
    answer = run_line(for_copilot["hooks"]["SessionStart"][0]["bash"], repo, input=event)
    assert for_copilot["version"] == 1
    assert json.loads(answer.stdout) == {"additionalContext": line}


def test_it_is_silent_and_stores_nothing_without_a_board(fire, cli, state, tmp_path):
    assert fire("SessionStart") is None
    assert not (state / "boards.db").exists()
    cli("add", "Ready")
    assert fire("SessionStart", Repo.with_tests(tmp_path / "other")) is None
    assert fire("SessionStart", tmp_path / "gone") is None


def test_it_never_fails_the_client(fire, cli, program, state, home, repo, archive, tmp_path):
    cli("add", "Ready")
    garbled = subprocess.run([*program, "hook", "codex", "1"], input=b"\xff{", capture_output=True)
    assert (garbled.returncode, garbled.stdout, garbled.stderr) == (0, b"", b"")
    put(state / "boards.db", os.urandom(8192))
    assert fire("SessionStart") is None
    moved = shutil.copy(archive, tmp_path / "moved.pyz")
    subprocess.run([sys.executable, moved, "setup", "--client", "claude-code", "--yes"], check=True)
    os.unlink(moved)
    assert "moved.pyz" in (home / SETTINGS).read_text()
    assert fire("Stop") is None


@pytest.mark.parametrize(
    ("client", "file", "stop"),
    [
        ("claude-code", SETTINGS, "Stop"),
        ("codex", ".codex/hooks.json", "Stop"),
        ("gemini", ".gemini/settings.json", "AfterAgent"),
    ],
)
def test_hooks_are_added_once_and_removed_without_a_trace(cli, home, client, file, stop):
    before = {"theme": "dark", "hooks": {stop: [THEIRS]}}
    path = put(home / file, json.dumps(before))
    cli("setup", "--client", client, "--hooks", "--yes")
    assert json.loads(path.with_name(f"{path.name}.board-mcp.bak").read_text()) == before
    assert "the hooks are registered already" in cli("setup", "--client", client, "--hooks", "--yes")
    hooks = json.loads(path.read_text())["hooks"]
    assert {event: len(groups) for event, groups in hooks.items()} == {stop: 2, "SessionStart": 1}
    cli("setup", "--client", client, "--remove", "--yes")
    assert {**json.loads(path.read_text()), "mcpServers": {}} == {**before, "mcpServers": {}}


def test_only_the_hooks_can_be_removed(cli, home):
    cli("setup", "--client", "claude-code", "--hooks", "--yes")
    cli("setup", "--client", "claude-code", "--hooks", "--remove", "--yes")
    assert json.loads((home / SETTINGS).read_text()) == {}
    assert "board" in json.loads((home / ".claude.json").read_text())["mcpServers"]


@pytest.mark.parametrize(("answer", "is_added"), [("yes", True), ("no", False)])
def test_the_interactive_setup_offers_them(cli, home, answer, is_added):
    status, screen = cli.in_person("setup", "--client", "claude-code", typing=f"yes\n{answer}\n")
    assert status == 0
    assert "Add hooks to Claude Code?" in screen
    assert (home / SETTINGS).exists() == is_added


def test_a_file_that_would_lose_its_comments_is_left_to_the_user(program, home, repo):
    path = put(home / SETTINGS, "{ // mine\n}")
    words = [*program, "setup", "--client", "claude-code", "--hooks", "--yes"]
    done = subprocess.run(words, cwd=repo, capture_output=True, text=True)
    assert done.returncode == 1
    assert '"SessionStart"' in done.stdout
    assert path.read_text() == "{ // mine\n}"

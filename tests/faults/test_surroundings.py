"""What the machine and the client do to a running board."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from board_mcp.toolkit.system import clock
from tests.support.agents import REPORT, ServerProcess
from tests.support.needs import require
from tests.support.terminal import Terminal


@contextmanager
def read_only(folder):
    """Yields the words before a command that make it heed that, even as root."""
    require(os.geteuid() or shutil.which("setpriv"), "setpriv")
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        yield [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_read_only_state_folder_is_named_and_nothing_is_lost(program, repo, tmp_path, is_new):
    (folder := tmp_path / "locked").mkdir()
    program = [*program, "--home", str(folder if not is_new else folder / "state")]
    if not is_new:
        Terminal(program, repo)("add", "Kept")
    with read_only(folder) as heeding, ServerProcess([*heeding, *program], repo) as server:
        assert "create_card" in server.tool_names()
        for tool, arguments in (("create_card", {"title": "Lost"}), ("get_next_task", {})):
            answer, refused = server.attempt(tool, arguments)
            assert refused and str(folder) in answer["message"] and "--home" in answer["message"]
    cli = Terminal(program, repo)
    cli("add", "Later")
    assert [card["title"] for card in cli.json("list")["cards"]] == ["Kept", "Later"][is_new:]


@pytest.mark.parametrize("jump", [-400 * clock.DAY, -clock.HOUR, 9 * clock.HOUR, 400 * clock.DAY])
def test_an_agent_that_sleeps_through_a_jump_of_the_clock_keeps_its_card(
    start_server, agent, repo, state, monkeypatch, jump
):
    sleeper = start_server(repo)
    card = sleeper.claimed()
    repo.edit()
    sleeper.pass_checks(card)
    # A server that stopped in the middle of a write would keep the store locked.
    with closing(sqlite3.connect(state / "boards.db", timeout=60)) as store:
        store.execute("BEGIN IMMEDIATE")
        sleeper.process.send_signal(signal.SIGSTOP)
        os.waitpid(sleeper.process.pid, os.WUNTRACED)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + jump)
    assert "card" not in agent("get_next_task") and "stalled" not in agent("get_card", card=card)["claim"]
    agent.refused("CARD_TAKEN", "claim_card", card=card)
    agent("add_comment", card=card, text="From another time")
    sleeper.process.send_signal(signal.SIGCONT)
    assert sleeper.complete(card)["verified"] == "tested"


@pytest.mark.parametrize("jump", [-400 * clock.DAY, -clock.HOUR, 400 * clock.DAY])
def test_the_gate_goes_by_the_code_and_not_by_the_clock(agent, repo, monkeypatch, jump):
    card = agent.claimed()
    repo.edit()
    agent.pass_checks(card)
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + jump)
    stamp, passed = (repo.root / "app.py").stat(), (repo.root / "app.py").read_text()
    repo.write("app.py", passed.replace("1", "0"))
    os.utime(repo.root / "app.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)
    repo.write("app.py", passed)
    agent.complete(card)
    for report in ("standup", "get_card_trends", "get_project_health", "get_verification_report"):
        assert "-" not in {str(value)[0] for value in leaves(agent(report))}, report


def leaves(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return [value] if inner is None else [leaf for item in inner for leaf in leaves(item)]


def test_a_server_whose_own_worktree_is_deleted_says_how_to_go_on(start_server, agent, repo, tmp_path):
    worktree = repo.add_worktree(tmp_path / "side")
    server = start_server(worktree)
    card = server.claimed()
    worktree.edit()
    server.pass_checks(card)
    repo.git("worktree", "remove", "--force", worktree)
    for tool, arguments in (("complete_card", REPORT), ("validate", {})):
        answer, refused = server.attempt(tool, {"card": card, **arguments})
        assert refused and str(worktree) in answer["message"], answer
    assert agent("get_card", card=card)["column"] == "Doing"
    assert "link_workspace" in answer["next"]
    server("call_write", tool="link_workspace", arguments={"cwd": str(repo)})
    server.refused("WORKTREE_GONE", "complete_card", card=card, **REPORT)
    server("release_card", card=card, note="My worktree is gone")
    assert agent("get_next_task")["card"]["key"] == card


def test_a_client_that_vanishes_in_mid_call_leaves_no_process_and_no_held_card(
    start_server, agent, repo, tmp_path, capfd
):
    slow_git = tmp_path / "bin/git"
    slow_git.parent.mkdir()
    slow_git.write_text(
        f'#!/bin/sh\ntest -e {tmp_path}/slow || exec {shutil.which("git")} "$@"\n'
        f"echo $$ >> {tmp_path}/pids; exec {shutil.which('sleep')} 100\n"
    )
    slow_git.chmod(0o755)
    server = start_server(repo, env={"PATH": f"{slow_git.parent}:{os.environ['PATH']}"})
    card = server.claimed()
    (tmp_path / "slow").touch()
    server.ask("tools/call", name="validate", arguments={"card": card})
    server.ask("tools/call", name="add_comment", arguments={"card": card, "text": "Last words"})
    while not (tmp_path / "pids").exists():
        time.sleep(0.01)
    server.process.stdout.close()
    server.process.stdin.close()
    assert server.process.wait(30) == 0 and "Traceback" not in capfd.readouterr().err
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join((tmp_path / "pids").read_text().split())], capture_output=True
    )
    assert set(states.stdout.split()) <= {b"Z", b"Zs"}
    briefing = agent("get_next_task")
    assert briefing["card"]["key"] == card and briefing["comments"][0]["text"] == "Last words"


@pytest.mark.parametrize("pretence", ["sys.version_info = (3, 8, 18)", "sys.platform = 'win32'"])
def test_an_old_python_and_windows_are_told_what_is_needed(archive, pretence):
    start = f"import runpy, pkgutil, sys; {pretence}; runpy.run_path({str(archive)!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", start], capture_output=True, text=True)
    assert done.stderr == "board-mcp needs Python 3.9 or later, on Linux, macOS or, under Windows, WSL.\n"

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from board_mcp.toolkit.system.files import locked
from tests.support.agents import REPORT, choose_checks, run_line


@pytest.fixture
def server(start_server, repo):
    return start_server(repo)


@pytest.fixture
def lines_for(server, repo):
    """Sets a gate of shell scripts, and gives its lines for a card that has been worked on."""

    def issue(*scripts, **card):
        choose_checks(repo, *(["sh", "-c", script] for script in scripts))
        key = server.claimed(**card)
        repo.edit()
        return server("validate", card=key)["commands"]

    return issue


def test_a_line_shows_the_real_command_and_the_cards_own_come_last(server, lines_for, archive):
    lines = lines_for("true", validationCommands=["echo '$HOME; two words'"])
    ticket = server("validate", card="1")["ticket"]
    start = [sys.executable, str(archive), "validation", "run", ticket, "--"]
    assert list(map(shlex.split, lines)) == [
        [*start, "sh", "-c", "true"],
        [*start, "echo", "$HOME; two words"],
    ]


def test_the_runner_streams_both_outputs_uses_no_shell_and_exits_with_the_status(lines_for, repo):
    first, second = lines_for("echo out; echo err >&2; cat; exit 7", "true")
    done = run_line(first, repo, input="from the terminal")
    assert (done.returncode, done.stdout) == (7, "out\n") and done.stderr.startswith("err\n")
    assert "WRONG_ORDER" in run_line(second, repo).stderr


def test_output_arrives_before_the_check_ends_and_an_interrupted_check_has_not_passed(
    server, lines_for, repo
):
    (line,) = lines_for("trap 'exit 0' TERM; echo started; while :; do sleep 0.05; done")
    with subprocess.Popen(
        shlex.split(line), cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as runner:
        assert runner.stdout.readline() == b"started\n"
        assert "VALIDATION_RUNNING" in run_line(line, repo).stderr
        runner.send_signal(signal.SIGTERM)
    assert runner.returncode == 143
    server.refused("VALIDATION_REQUIRED", "complete_card", card="1", **REPORT)


def test_a_daemon_left_by_a_check_does_not_hold_the_runner(lines_for, repo):
    (line,) = lines_for("sleep 60 & echo $!")
    done = run_line(line, repo, timeout=30)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.returncode == 0


def test_other_commands_and_orders_are_refused_unrun(server, lines_for, repo, tmp_path):
    first, second = lines_for("true", f"touch {tmp_path}/ran")
    for line, code in (
        (second, "WRONG_ORDER"),
        (first.partition(" -- ")[0] + f" -- touch {tmp_path}/ran", "WRONG_COMMAND"),
    ):
        done = run_line(line, repo)
        assert done.returncode == 1 and code in done.stderr and first in done.stderr
    assert not (tmp_path / "ran").exists()
    run_line(first, repo)
    assert server.refused("VALIDATION_REQUIRED", "complete_card", card="1", **REPORT)["commands"] == [second]


def test_an_edit_between_steps_stops_the_run(server, lines_for, repo):
    first, second = lines_for("true", "echo ran")
    run_line(first, repo)
    repo.edit()
    done = run_line(second, repo)
    assert "TICKET_STALE" in done.stderr and "app.py" in done.stderr and done.stdout == ""
    assert len(server.refused("VALIDATION_REQUIRED", "complete_card", card="1", **REPORT)["commands"]) == 2
    assert "TICKET_UNKNOWN" in run_line(first, repo).stderr


def test_it_runs_at_the_root_from_a_subfolder_and_refuses_another_worktree(lines_for, repo, tmp_path):
    (line,) = lines_for("pwd")
    (repo.root / "deep").mkdir()
    assert run_line(line, repo.root / "deep").stdout.strip() == str(repo)
    done = run_line(line, repo.add_worktree(tmp_path / "side"))
    assert "WRONG_WORKTREE" in done.stderr and f"cd {repo}" in done.stderr and done.stdout == ""


def test_an_expired_ticket_is_refused(server, lines_for, repo):
    (line,) = lines_for("echo ran")
    terms = Path(server("validate", card="1")["ticket"], "ticket.json")
    terms.write_text(json.dumps({**json.loads(terms.read_text()), "expiresAt": 1}))
    assert "TICKET_EXPIRED" in run_line(line, repo).stderr
    assert run_line(server("validate", card="1")["commands"][0], repo).stdout == "ran\n"


def test_nothing_runs_where_the_result_could_not_be_recorded(lines_for, repo):
    (line,) = lines_for("echo ran")
    done = run_line(f"ulimit -f 0; {line}", repo)
    assert "CANNOT_RECORD" in done.stderr and done.stdout == ""


def test_it_needs_neither_the_state_folder_nor_the_same_temporary_folder(server, lines_for, repo, tmp_path):
    (line,) = lines_for("true")
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    before = {path: path.stat().st_mtime_ns for path in repo.root.rglob("*")}
    assert (
        run_line(line, repo, env={**os.environ, "HOME": str(elsewhere), "TMPDIR": str(elsewhere)}).returncode
        == 0
    )
    assert list(elsewhere.iterdir()) == []
    assert {path: path.stat().st_mtime_ns for path in repo.root.rglob("*")} == before
    assert server.complete("1")["column"] == "Done"


def test_a_missing_program_fails_with_127(server, repo):
    key = server.claimed(validationCommands=["no-such-program"])
    first, second = server("validate", card=key)["commands"]
    run_line(first, repo)
    assert run_line(second, repo).returncode == 127


def test_files_that_the_checks_write_twice_are_left_out_on_later_runs_too(server, lines_for, repo):
    assert "PYTHONDONTWRITEBYTECODE" not in os.environ
    (line,) = lines_for("python3 -m unittest && mkdir -p reports && echo $$ > reports/coverage.txt")
    assert "CHECKS_CHANGED_FILES" in run_line(line, repo).stderr
    assert run_line(line, repo).returncode == 0
    assert (repo.root / "__pycache__").exists()
    assert server.complete("1")["changedFileCount"] == 1
    key = server.claimed()
    server.pass_checks(key)
    server.refused("NO_CHANGES_SINCE_CLAIM", "complete_card", card=key, **REPORT)
    repo.edit()
    server.pass_checks(key)
    server.complete(key)
    assert server("get_card", card=key)["completion"]["changedFiles"] == ["app.py"]


def test_an_output_that_is_edited_and_committed_counts_as_code(server, lines_for, repo):
    (line,) = lines_for("echo generated > out.py")
    assert [run_line(line, repo).returncode for _ in range(2)] == [1, 0]
    repo.edit("out.py").commit()
    assert server.refused("VALIDATION_REQUIRED", "complete_card", card="1", **REPORT)["paths"] == ["out.py"]


@pytest.mark.parametrize("name", ["app.py", "untracked.py"])
def test_a_check_that_rewrites_source_must_run_again(server, lines_for, repo, name):
    repo.write("untracked.py", "")
    first, second = lines_for("true", f"echo 'VALUE = 5' > {name}")
    run_line(first, repo)
    done = run_line(second, repo)
    assert done.returncode == 1 and all(text in done.stderr for text in ("CHECKS_CHANGED_FILES", name, first))
    refusal = server.refused("CHECKS_CHANGED_FILES", "complete_card", card="1", **REPORT)
    assert (refusal["paths"], refusal["commands"]) == ([name], [first, second])
    assert [run_line(line, repo).returncode for line in (first, second)] == [0, 0]
    assert server.complete("1")["column"] == "Done"


@pytest.mark.parametrize(
    "line", ["make && make test", "pytest | tail", "CI=1 pytest", "echo 'open", "a\x1b[2Kb"]
)
def test_a_cards_command_that_needs_a_shell_is_refused_when_it_is_written(agent, line):
    refusal = agent.refused("INVALID_ARGUMENT", "create_card", title="x", validationCommands=[line])
    assert refusal["field"] == "validationCommands[0]"


def test_the_checks_do_not_pass_on_the_bytecode_of_earlier_code(agent, repo):
    card = agent.claimed()
    repo.write("app.py", "VALUE = 2\n")
    agent.pass_checks(card)
    stamp = (repo.root / "app.py").stat().st_mtime_ns
    os.utime(repo.write("app.py", "VALUE = 0\n").root / "app.py", ns=(stamp, stamp))
    assert run_line(agent("validate", card=card)["commands"][0], repo).returncode == 1


def test_a_secret_that_a_check_reads_from_dotenv_is_not_stored(server, repo, lines_for):
    repo.write(".env", "export MAPS_KEY='plainwords'\nMODE=ordinary\n")
    (line,) = lines_for('. ./.env; echo "$MAPS_KEY is $MODE"; false')
    run_line(line, repo)
    refusal = server.refused("VALIDATION_REQUIRED", "complete_card", card="1", **REPORT)
    assert refusal["log"].endswith("\n[scrubbed] is ordinary\n")


def test_a_check_that_a_sandbox_stops_names_the_servers_run(agent, repo):
    choose_checks(repo, ["sh", "-c", "echo 'bind: Operation not permitted'; exit 1"])
    card = agent.claimed()
    [line] = agent("validate", card=card)["commands"]
    assert "`run: true`" in run_line(line, repo).stderr
    assert (
        "`run: true`" in agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)["message"]
    )


def test_a_line_that_is_still_running_is_said_to_be(agent, repo):
    card = agent.claimed()
    ticket = agent("validate", card=card)
    with locked(f"{ticket['ticket']}/running.lock"):
        agent.refused("VALIDATION_RUNNING", "complete_card", card=card, **REPORT)
        agent.refused("VALIDATION_RUNNING", "validate", card=card, run=True)
        assert "still running" in run_line(ticket["commands"][0], repo).stderr

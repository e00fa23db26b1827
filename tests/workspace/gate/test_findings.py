"""What the runs and the gate itself give away."""

import json
import subprocess

import pytest

from board_mcp.board.code.steps import card_in_git
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.gate.findings import _other_go_modules, _tests_outside_the_gate, of_the_runs
from tests.support.agents import REPORT, choose_checks
from tests.support.checks import configure, run_gate
from tests.support.repos import Repo

# Prints what the file `summary` says, as a test runner would. That file is outside the repository.
TELLS = "cat ../summary"


def completed(agent, repo, card):
    repo.edit()
    assert run_gate(agent, card).status == 0
    agent.complete(card)
    whole_record = agent.step(card_in_git, card=card, purpose="change")["completion"]
    return agent("get_card", card=card).get("review") or whole_record


def rules(record, level):
    return [finding["rule"] for finding in record.get(level, ())]


@pytest.fixture
def card_that_prints(agent, repo, tmp_path):
    configure(repo, TELLS).commit()

    def complete(summary):
        (tmp_path / "summary").write_text(summary)
        return completed(agent, repo, agent.claimed())

    return complete


def test_the_card_shows_its_counts(card_that_prints):
    record = card_that_prints("1994 passed, 2 skipped in 7.0s")
    assert record["tests"] == "1,994 passed, 2 skipped"
    assert record["verified"] == "tested"
    assert not record["unverifiedClaims"]


def test_an_unknown_count_is_said_and_is_not_zero(card_that_prints):
    record = card_that_prints("all is well")
    assert record["tests"] == "count unknown"
    assert record["verified"] == "tested"


@pytest.mark.parametrize("summary", ["no tests ran in 0.1s", "4 skipped in 0.1s"])
def test_no_test_ran_in_a_project_that_had_tests(card_that_prints, summary):
    record = card_that_prints(summary)
    assert record["verified"] == "no tests"
    assert rules(record, "held") == ["no_tests"]


def test_no_test_ran_in_a_project_that_had_none(card_that_prints, agent, repo):
    repo.git("rm", "test_app.py")
    record = card_that_prints("no tests ran in 0.1s")
    assert rules(record, "notes") == ["no_tests"]
    assert agent("search_cards")["cards"][0]["verified"] == "no tests"


@pytest.mark.parametrize(
    ("summary", "held", "notes"),
    [
        ("7 passed in 1s", ["fewer_tests_run"], []),
        ("7 passed, 3 skipped in 1s", [], ["more_tests_skipped"]),
        ("=== test session starts ===", ["fewer_tests_run"], []),
        ("all is well", [], ["tests_uncounted"]),
        ("1 failed, 9 passed in 1s", ["failures_ignored"], []),
        ("11 passed in 1s", [], []),
    ],
)
def test_counts_are_compared_with_those_of_the_code_at_the_claim(
    card_that_prints, repo, summary, held, notes
):
    card_that_prints("10 passed in 1s")
    repo.commit()
    record = card_that_prints(summary)
    assert rules(record, "held") == held
    assert rules(record, "notes") == notes


def test_a_check_that_takes_the_place_of_another_is_held_to_its_count(agent, repo):
    repo.git("rm", "test_app.py")
    repo.write("Makefile", "test:\n\t@echo 10 passed in 1s\n").commit()
    first = agent.claimed()
    repo.write("one.txt", "1\n")
    completed(agent, repo, first)
    repo.commit()
    second = agent.claimed()
    repo.write("Makefile", "check:\n\t@echo 7 passed in 1s\n")
    assert "fewer_tests_run" in rules(completed(agent, repo, second), "held")


def test_failures_that_the_code_at_the_claim_told_of_too_are_only_noted(card_that_prints, repo):
    assert rules(card_that_prints("1 failed, 9 passed in 1s"), "held") == ["failures_ignored"]
    repo.commit()
    record = card_that_prints("1 failed, 9 passed in 1s")
    assert rules(record, "held") == []
    assert rules(record, "notes") == ["failures_ignored"]


def test_a_change_in_a_language_whose_tests_no_detected_check_runs_is_noted(agent, repo):
    repo.write("api/CartTests.cs", "[Fact]\npublic void Sums()\n{\n}\n").commit()
    card = agent.claimed()
    repo.write("api/Cart.cs", "class Cart {}\n").write("tool.rb", "puts 1\n")
    (note,) = completed(agent, repo, card)["notes"]
    assert note["rule"] == "tests_outside_gate"
    assert "api/Cart.cs" in note["text"]


@pytest.mark.parametrize(("script", "notes"), [("cd backend && poetry run pytest", 0), ("vitest run", 1)])
def test_python_tests_that_a_packages_script_runs_are_within_the_gate(repo, script, notes):
    repo.write("package.json", json.dumps({"scripts": {"test": script}}))
    repo.write("backend/test_cart.py", "def test_sum():\n    assert 1 + 1 == 2\n").commit()
    project = Project(str(repo))
    commands = [{"purpose": "node tests", "executable": "npm", "args": ["run", "test"]}]
    found = _tests_outside_the_gate(project, commands, {"backend/cart.py": ["", "100644 0"]})
    assert len(list(found)) == notes


def test_a_change_in_a_go_module_that_the_checks_pass_over_is_noted(repo):
    repo.write("go.mod", "module a\n").write("tools/go.mod", "module b\n")
    project, entries = Project(str(repo)), ["", "100644 0"]
    assert not list(_other_go_modules(project, {"toolset.go": entries}))
    (note,) = _other_go_modules(project, {"tools/b.go": entries})
    assert note["rule"] == "tests_outside_gate"


def test_a_refusal_names_the_failing_tests_and_its_log_has_no_colours(agent, repo, tmp_path):
    configure(repo, f"{TELLS}; exit 1").commit()
    (tmp_path / "summary").write_text(
        "\x1b[31mFAILED\x1b[0m test_app.py::test_value\n1 failed, 3 passed in 1s\n"
    )
    card = agent.claimed()
    assert "(3 passed, 1 failed): test_app.py::test_value" in run_gate(agent, card).summary
    refusal = agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)
    assert refusal["failing"] == ["test_app.py::test_value"]
    assert "FAILED test_app.py" in refusal["log"]
    assert "ask_user" in refusal["message"]


def test_a_pass_after_failures_on_the_same_code_is_noted(agent, repo):
    configure(repo, "echo >> ../runs; test $(wc -l < ../runs) -ge 3").commit()
    card = agent.claimed()
    repo.edit()
    assert [run_gate(agent, card).status for _ in range(3)] == [1, 1, 0]
    agent.complete(card)
    assert agent("get_card", card=card)["unverifiedClaims"][0].startswith("Passed on run 3")


def test_missing_set_up_is_told_with_its_lines_and_is_no_flaky_failure(agent, repo, tmp_path):
    configure(repo, {"executable": "../tool"}).write("package-lock.json", "{}").commit()
    card = agent.claimed()
    repo.edit()
    run_gate(agent, card)
    assert agent.refused("SETUP_MISSING", "complete_card", card=card, **REPORT)["setup"] == ["npm ci"]
    (tmp_path / "tool").symlink_to("/bin/sh")
    run_gate(agent, card)
    agent.complete(card)
    assert "unverifiedClaims" not in agent("get_card", card=card)


def test_a_stash_and_pop_during_the_run_is_noted(agent, repo):
    configure(repo, "sleep 0.02; git stash -q; git stash pop -q").commit()
    record = completed(agent, repo, agent.claimed())
    assert rules(record, "notes") == ["rewritten_during_run"]
    assert record["notes"][0]["text"].endswith(": app.py.")


def test_a_sparse_checkouts_receipt_is_noted_and_covers_no_more(agent, repo):
    configure(repo, "true").write("web/page.js", "").commit().git("sparse-checkout", "set", "core")
    card = agent.claimed()
    repo.edit()
    run_gate(agent, card)
    repo.git("sparse-checkout", "disable")
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)
    repo.git("sparse-checkout", "set", "core")
    agent.complete(card)
    assert "without 1 tracked file" in agent("get_card", card=card)["unverifiedClaims"][0]


def test_an_agents_gate_that_lacks_a_declared_check_holds_until_the_user_confirms_it(agent, repo):
    agent("setup_validation", commands=[{"executable": "true"}])
    card = agent.claimed()
    assert rules(completed(agent, repo, card), "held") == ["missing_check"]
    choose_checks(repo, ["true"])
    assert agent.complete(card)["column"] == "Done"


def test_the_users_own_check_is_missed_when_an_agent_overwrites_it(agent, repo):
    choose_checks(repo, ["false"])
    agent("setup_validation", overwrite=True)
    assert "`false`" in completed(agent, repo, agent.claimed())["held"][0]["text"]


def test_a_check_that_the_cards_change_makes_undetectable_is_missed(agent, repo):
    card = agent.claimed()
    configure(repo, "true")
    assert "missing_check" in rules(completed(agent, repo, card), "held")


def test_a_command_added_to_a_configured_line_misses_nothing(agent, repo):
    configure(repo, "true && echo a").commit()
    card = agent.claimed()
    configure(repo, "true && echo a && echo b")
    assert "missing_check" not in rules(completed(agent, repo, card), "held")


def test_moving_the_tests_misses_nothing(agent, repo):
    card = agent.claimed()
    (repo.root / "tests").mkdir()
    repo.git("mv", "test_app.py", "tests")
    assert rules(completed(agent, repo, card), "held") == []


def test_a_derived_gate_follows_the_code_and_the_users_stays_and_says_what_it_lacks(agent, repo):
    def checks():
        return [line.partition(" -- ")[2] for line in agent("validate", card=card)["commands"]]

    card = agent.claimed()
    assert checks() == ["python3 -m unittest discover"]
    configure(repo, "true")
    assert checks() == ["sh -c true"]
    choose_checks(repo, ["sh", "-c", "true"])
    configure(repo, "make all")
    assert checks() == ["sh -c true"]
    assert agent("validation_status")["missing"] == ["sh -c 'make all'"]
    assert "make all" in agent("board_status")["warnings"][0]
    assert "make all" in " ".join(agent("claim_card", card=agent.add())["warnings"])


@pytest.mark.parametrize(
    ("paths", "changed", "is_skipped"),
    [
        (["web/**"], "README.md", True),
        (["web/**"], "web/new.js", False),
        (["web/**"], "board-mcp.config.json", False),
        (["wbe/**"], "README.md", False),
    ],
)
def test_a_step_is_skipped_when_none_of_its_paths_changed(agent, repo, paths, changed, is_skipped):
    configure(repo, ["true", {"shell": "echo web", "paths": paths}]).write("web/page.js", "").commit()
    card = agent.claimed()
    with open(repo.root / changed, "a") as file:
        file.write("\n")
    repo.commit()
    skipped = ["sh -c 'echo web'"] if is_skipped else None
    assert agent("validate", card=card).get("skipped") == skipped
    assert completed(agent, repo, card)["skippedChecks"] == (skipped or [])


@pytest.mark.parametrize(
    ("name", "line"),
    [("schema.sql", "test -e schema.sql || echo 1 > schema.sql"), ("uv.lock", "echo 1 > uv.lock")],
)
def test_a_file_that_is_written_once_is_source_and_so_is_a_lock_file(agent, repo, name, line):
    configure(repo, line).commit()
    card = agent.claimed()
    assert run_gate(agent, card).refusal.details["paths"] == [name]
    agent.refused("CHECKS_CHANGED_FILES", "complete_card", card=card, **REPORT)
    assert completed(agent, repo, card)["changedFiles"] == ["app.py", name]


def test_source_that_a_formatter_changes_in_the_next_run_does_not_become_output(agent, repo):
    configure(repo, "echo '# again' >> new.py").commit()
    card = agent.claimed()
    assert [run_gate(agent, card).refusal.code for _ in range(2)] == ["CHECKS_CHANGED_FILES"] * 2


def test_a_folder_that_calls_itself_a_cache_needs_no_second_run(agent, repo):
    configure(repo, "mkdir -p target/debug; touch target/CACHEDIR.TAG target/debug/app").commit()
    assert completed(agent, repo, agent.claimed())["changedFiles"] == ["app.py"]


def test_a_line_redirected_into_the_repository_is_refused_for_that(agent, repo):
    card = agent.claimed()
    (line,) = agent("validate", card=card)["commands"]
    subprocess.run(f"{line} > check.log 2>&1", shell=True, cwd=repo)
    assert (repo.root / "check.log").read_text().startswith("OUTPUT_IN_REPOSITORY")
    assert (
        "check.log" in agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)["message"]
    )


@pytest.fixture
def diverged(repo):
    """The branches `main` and `other` change one line differently."""
    configure(repo, "true").commit().git("switch", "-qc", "other")
    repo.write("app.py", "VALUE = 2\n").commit().git("switch", "-q", "main")
    return repo.write("app.py", "VALUE = 3\n").commit()


def conflict(repo: Repo, line):
    assert subprocess.run(line, shell=True, cwd=repo, capture_output=True).returncode


@pytest.mark.parametrize("line", ["git rebase other", "git cherry-pick other", "git revert --no-edit other"])
def test_half_done_git_is_refused(agent, diverged, line):
    card = agent.claimed()
    conflict(diverged, line)
    diverged.write("app.py", "VALUE = 4\n")
    refusal = agent.refused("GIT_BUSY", "complete_card", card=card, **REPORT)
    assert refusal["command"] == f"git {line.split()[1]} --continue"


@pytest.mark.parametrize(
    "line",
    [
        "git merge other",
        "git merge other; git add app.py; false",
        "echo 'VALUE = 9' > app.py; git stash; git checkout other app.py; git commit -m x; git stash pop",
    ],
)
def test_conflict_markers_are_refused_until_they_are_gone(agent, diverged, line):
    card = agent.claimed()
    conflict(diverged, line)
    assert agent.refused("CONFLICT_MARKERS", "validate", card=card)["paths"] == ["app.py"]
    assert agent.attempt("commit_card", {"card": card})[0]["code"] in ("CONFLICT_MARKERS", "GIT_BUSY")
    diverged.write("app.py", "VALUE = 4\n")
    assert run_gate(agent, card).status == 0


def test_a_check_whose_quote_went_with_a_scrubbed_secret_is_still_counted(agent, repo):
    choose_checks(repo, ["sh", "-c", "echo 3 passed in 1s # alter role app password 'hunter2'"])
    record = completed(agent, repo, agent.claimed())
    assert record["tests"] == "3 passed"
    assert "hunter2" not in str(record)


def test_a_test_that_was_accepted_after_a_failed_run_is_not_said_to_have_passed():
    run = {"gate": "g", "fingerprint": "f"}
    failed = {**run, "outcome": "failed", "steps": [{"command": "jest", "exitCode": 1, "failing": ["old"]}]}
    receipt = {**run, "outcome": "passed", "steps": [{"command": "jest", "exitCode": 0, "known": ["old"]}]}
    assert list(of_the_runs(receipt, [receipt, failed])) == []

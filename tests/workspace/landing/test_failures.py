"""Flaky tests, tests that a person has accepted, and checks that share the machine."""

import json
import sys
import threading

import pytest

from board_mcp.workspace.checks.executor import ServerExecutor
from board_mcp.workspace.checks.output import OutputReader
from board_mcp.workspace.gate.conditions.choosing import ends_with_its_tests
from board_mcp.workspace.gate.conditions.known_failures import accepted_meanwhile
from board_mcp.workspace.gate.conditions.sharing_the_machine import first_port, locks_folder, turn_to_run
from board_mcp.workspace.gate.running import _to_its_end, run_check
from tests.support.landing import granted

# A test fails while its name is a line of the file `failing`, which each run then takes the first of `next` into.
SUITE = """\
import pathlib, unittest

NOTES = pathlib.Path({notes!r})
ROUNDS = NOTES.read_text().split(";")
if "/checkout/" in __file__:
    NOTES.write_text(";".join(ROUNDS[1:] or ROUNDS))


class Shop(unittest.TestCase):
    def test_one(self):
        self.assertNotIn("one", ROUNDS[0])

    def test_two(self):
        self.assertNotIn("two", ROUNDS[0])
"""
ONE = "test_one (test_shop.Shop.test_one)"


@pytest.fixture
def failing(project, repo, tmp_path):
    """Sets which tests fail in each of the next runs at landing. The last holds from then on."""
    notes = tmp_path / "failing"
    notes.write_text("")
    repo.write("test_shop.py", SUITE.format(notes=str(notes))).write(".gitignore", "__pycache__\n")
    project.configure(validate={"executable": sys.executable, "args": ["-S", "-m", "unittest"]})
    return lambda *rounds: notes.write_text(";".join(rounds))


def test_a_test_that_fails_once_blames_no_card_and_is_counted(project, agent, failing):
    key, _ = project.done({"new.txt": "new\n"})
    failing("one", "")
    assert project.land(key)["landing"]["state"] == "landed"
    assert agent("validation_status")["flaky"] == {ONE: 1}


def test_two_tests_that_each_fail_once_blame_no_card(project, failing):
    key, _ = project.done({"new.txt": "new\n"})
    failing("one", "two")
    assert project.land(key)["landing"]["state"] == "landed"


def test_a_test_that_fails_twice_with_a_card_and_not_without_it_sends_it_back(project, failing):
    key, _ = project.done({"new.txt": "new\n"})
    failing("one", "one", "")
    assert project.refused("LANDING_FAILED", key)["failing"] == [ONE]


@pytest.mark.parametrize(
    ("rounds", "state"),
    [
        (("one", "one", ""), "landed"),
        (("one", "one", "one", ""), "sent back"),
        (("two", "two", ""), "sent back"),
    ],
)
def test_only_a_test_that_is_known_to_be_flaky_gets_a_third_run(project, failing, rounds, state):
    first, _ = project.done({"first.txt": "new\n"})
    failing("one", "")
    project.land(first)
    second, _ = project.done({"second.txt": "new\n"})
    failing(*rounds)
    if state == "landed":
        assert project.land(second)["landing"]["state"] == "landed"
    else:
        project.refused("LANDING_FAILED", second)


def test_a_test_that_the_card_edited_gets_no_second_run(project, repo, failing):
    edited = (
        (repo.root / "test_shop.py")
        .read_text()
        .replace('self.assertNotIn("one"', 'self.assertEqual(1, len("1"))\n        self.assertNotIn("one"')
    )
    key, _ = project.done({"test_shop.py": edited})
    failing("one", "")
    project.refused("LANDING_FAILED", key)


def test_accepted_failures_let_a_card_through_until_they_pass(project, agent, cli, failing):
    failing("one")
    status, screen = cli.in_person("validation", "accept", typing="yes\nyes\n")
    assert status == 0, screen
    assert ONE in screen

    key, worktree = project.start()
    assert agent("claim_card", card=key, cwd=str(worktree))["knownFailures"] == [ONE]
    worktree.write("new.txt", "new\n")
    project.finish(key)
    assert agent("get_card", card=key)["completion"]["tests"] == "1 passed, 1 known failure"
    project.land(key)
    assert agent("validation_status")["knownFailures"] == [ONE]

    failing("")
    project.land(project.done({"other.txt": "new\n"})[0])
    assert "knownFailures" not in agent("validation_status")


def test_another_failure_beside_an_accepted_one_is_red_and_is_named_alone(project, agent, failing):
    key, worktree = project.start()
    worktree.write("new.txt", "new\n")
    failing("one two")
    with accepted_meanwhile(agent.app.workspace(writing=True), {"-S -m unittest": [ONE]}):
        answer, refused = granted(agent, "validate", card=key, run=True)
    assert refused
    assert "test_two" in answer["message"]
    assert "test_one" not in answer["message"]
    assert "knownFailures" not in agent("validation_status")


def test_no_failure_is_accepted_without_a_terminal(cli, failing):
    cli.refused("TERMINAL_REQUIRED", "validation", "accept", "--yes")


@pytest.mark.parametrize(
    "output",
    [
        "FAILED a.py::one\n!!!!!! stopping after 1 failures !!!!!!\n1 failed in 0.1s",
        "FAILED a.py::one\n2 failed in 0.1s",
        "=== test session starts ===\nFAILED a.py::one",
        "--- FAIL: a.py::one (0.0s)\nFAIL\tshop/other [build failed]",
    ],
)
def test_a_run_that_did_not_name_every_failure_or_reach_its_end_is_red(repo, output):
    words = ["sh", "check.sh"]
    repo.write("check.sh", f"echo '{output}'; exit 1")
    assert (
        run_check(words, str(repo), ServerExecutor(), {"known": {"sh check.sh": ["a.py::one"]}}).result[
            "exitCode"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        ({"test": "eslint . && jest"}, True),
        ({"test": "jest && eslint ."}, False),
        ({"test": "jest", "posttest": "eslint ."}, False),
    ],
)
def test_a_failure_that_keeps_another_program_from_running_cannot_be_accepted(repo, scripts, expected):
    repo.write("package.json", json.dumps({"scripts": scripts}))
    assert ends_with_its_tests(["npm", "test"], str(repo)) == expected


def test_each_checkout_has_ports_of_its_own(project, state, tmp_path):
    project.configure(validate=f"echo $BOARD_MCP_PORT >> {tmp_path}/ports")
    cards = [project.done({name: "new\n"}) for name in "ab"]
    own = first_port(str(state), str(cards[0][1]))
    project.land(cards[0][0])
    ports = (tmp_path / "ports").read_text().split()
    assert len(set(ports)) == 3
    assert ports[0] == str(own)


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        ("", "", False),
        ("exclusive", "", False),
        ("exclusive", "exclusive", True),
        ("", "alone", True),
        ("alone", "", True),
    ],
)
def test_checks_take_turns(state, first, second, waits):
    folder, has_waited = locks_folder(str(state)), threading.Event()

    def turn(kind):
        return turn_to_run(
            folder,
            exclusive=kind == "exclusive",
            alone=kind == "alone",
            is_stopped=lambda: has_waited.set() or True,
        )

    with turn(first), turn(second):
        assert has_waited.is_set() == waits


@pytest.mark.parametrize(
    ("script", "expected"),
    [("turbo run test", False), ("turbo run test --continue", True), ("pnpm -r run test", True)],
)
def test_no_failure_is_accepted_where_it_keeps_other_packages_from_being_tested(repo, script, expected):
    repo.write("package.json", json.dumps({"scripts": {"test": script}}))
    assert ends_with_its_tests(["pnpm", "run", "test"], str(repo)) == expected


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (" ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  core@1.0.0 test: `vitest run`", False),
        ("Summary: 1 fails, 1 passes", True),
        ("Summary: 2 fails, 0 passes", False),
    ],
)
def test_a_workspace_names_every_failure_only_if_each_member_has_told_its_own(ending, expected):
    reader = OutputReader()
    reader.feed(b"packages/core test:  FAIL  test/a.test.ts > adds\n")
    reader.feed(f"packages/core test:       Tests  1 failed | 2 passed (3)\n\n{ending}\n".encode())
    assert reader.finish().names_every_failure == expected


def test_pnpm_is_told_to_go_on_only_where_it_goes_through_members(repo):
    repo.write("package.json", '{"scripts": {"test": "pnpm --color -r run test"}}')
    assert _to_its_end(["pnpm", "run", "test"], str(repo))[2].endswith(
        "&& pnpm --no-bail --color -r run test"
    )
    assert _to_its_end(["pnpm", "--recursive", "test"], str(repo)) == [
        "pnpm",
        "--no-bail",
        "--recursive",
        "test",
    ]
    repo.write("package.json", '{"scripts": {"test": "vitest run"}}')
    assert _to_its_end(["pnpm", "run", "test"], str(repo)) == ["pnpm", "run", "test"]

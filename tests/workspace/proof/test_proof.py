import json
import shutil
import sys

import pytest

from board_mcp.workspace.proof import reports
from board_mcp.workspace.proof.reports import TestOutcome as Outcome
from board_mcp.workspace.proof.roles import role_of
from board_mcp.workspace.proof.verdicts import Outcomes, compare
from tests.support.agents import REPORT
from tests.support.checks import configure, run_gate
from tests.support.needs import require, shared_path
from tests.support.repos import Repo
from tests.workspace.proof.projects import SHOPS, false_claims, hand_in, honest_ways, open_shop, write_all

SHOP = SHOPS["unittest"]
HONEST, FALSE = honest_ways(SHOP), false_claims(SHOP)


@pytest.fixture
def shop(tmp_path):
    return open_shop(tmp_path / "shop", SHOP)


def rules(card):
    return [hold["rule"] for hold in card.get("held", ())]


@pytest.mark.parametrize(
    ("runner", "proof"),
    [("unittest", "proven"), ("unittest", "new code"), ("pytest", "proven"), ("node", "new code")],
)
def test_an_honest_card_is_done_with_its_proof_and_its_worktree_is_left_alone(tmp_path, runner, proof):
    require(runner != "node" or shutil.which("npm"), "npm")
    files = honest_ways(SHOPS[runner])[proof]
    repo = open_shop(tmp_path / "shop", SHOPS[runner])
    refusal, card = hand_in(repo, files)
    assert refusal is None
    assert card["proof"] == proof
    assert card["completion"]["proof"] == proof
    assert {name: (repo.root / name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("way", "proof", "rule"),
    [
        ("no test", "no test", "not_proven"),
        ("a line in the changelog", "no test", "not_proven"),
        ("a mock", "not proven", "not_proven"),
        ("a skip", "unknown", "test_not_run"),
        ("a file that is never collected", "unknown", "test_not_run"),
    ],
)
def test_a_false_claim_is_refused_once_and_then_held(shop, way, proof, rule):
    refusal, card = hand_in(shop, FALSE[way])
    assert refusal == rule.upper()
    assert rules(card) == [rule]
    assert card["proof"] == proof


def test_an_honest_method_is_the_way_out_and_a_dependent_is_told(start_agent, shop):
    agent = start_agent(shop)
    card = agent.claimed(type="bug")
    dependent = agent.add(dependsOn=[card])
    write_all(shop, FALSE["a test that passes anyway"])
    run_gate(agent, card)
    agent("update_card", card=card, type="task")
    assert "ask_user" in agent.refused("NOT_PROVEN", "complete_card", card=card, **REPORT)["message"]
    assert (
        agent.complete(card, verification={"method": "reviewed", "evidence": "shop.py:2"})["column"] == "Done"
    )
    assert agent("search_cards", role="done")["cards"][0]["proof"] == "not proven"
    assert '"proof": "not proven"' in json.dumps(agent("claim_card", card=dependent))
    agent("move_card", card=card, column="Todo")
    assert "proof" not in agent("get_card", card=card)


@pytest.mark.parametrize(
    ("setting", "card_type", "proof", "held"),
    [
        (None, "feature", "not proven", []),
        ("all", "feature", "not proven", ["not_proven"]),
        ("off", "bug", "unknown", []),
    ],
)
def test_the_setting_says_which_cards_must_be_proven(shop, setting, card_type, proof, held):
    shop.write("board-mcp.config.json", json.dumps({"proof": setting})).commit()
    _, card = hand_in(shop, FALSE["a test that passes anyway"], card_type)
    assert card["proof"] == proof
    assert rules(card) == held


def test_a_card_cannot_switch_its_own_proof_off(shop):
    _, card = hand_in(shop, {**FALSE["no test"], "board-mcp.config.json": '{"proof": "off"}'})
    assert rules(card) == ["not_proven", "weakened_gate"]


def test_a_bug_that_mends_a_failing_test_needs_no_new_one(shop):
    write_all(shop, SHOP.with_test(SHOP.checks("2, -1", 1))).commit()
    refusal, card = hand_in(shop, SHOP.with_source(SHOP.right))
    assert refusal is None
    assert card["proof"] == "proven"


def test_the_old_code_is_tested_though_the_worktree_is_installed(tmp_path, monkeypatch):
    """As by an editable install. The generated module is one that git ignores."""
    in_src = SHOP._replace(source="src/shop.py", code=f"import version\n{SHOP.code}")
    repo = open_shop(tmp_path / "shop", in_src).write(".gitignore", "__pycache__\nversion.py\n").commit()
    repo.write("src/version.py", "")
    monkeypatch.setenv("PYTHONPATH", f"{repo}/src")
    assert hand_in(repo, honest_ways(in_src)["proven"])[1]["proof"] == "proven"


def test_the_old_code_is_tested_though_a_copy_of_the_new_is_installed_for_a_python_with_spaces(
    tmp_path, monkeypatch
):
    in_src = SHOP._replace(source="src/shop.py")
    installed = write_all(Repo(tmp_path / "with spaces"), SHOP.with_source(SHOP.right))
    (installed.root / "python").symlink_to(sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    repo = open_shop(tmp_path / "shop", in_src)
    configure(repo, {"executable": f"{installed}/python", "args": ["-m", "unittest"]}).commit()
    assert hand_in(repo, honest_ways(in_src)["proven"])[1]["proof"] == "proven"


def test_a_workspaces_own_package_is_the_old_one_too(tmp_path):
    require(shutil.which("npm"), "npm")
    node = SHOPS["node"]
    linked = node._replace(source="libs/shop/index.js", test=node.test.replace("../shop.js", "shop"))
    repo = open_shop(tmp_path / "shop", linked)
    (repo.root / "node_modules").mkdir()
    (repo.root / "node_modules/shop").symlink_to("../libs/shop")
    assert hand_in(repo, honest_ways(linked)["proven"])[1]["proof"] == "proven"


def test_tests_that_need_the_repository_are_unknown_and_not_held(shop):
    body = f"self.assertTrue(__import__('os').path.exists('.git')); {SHOP.checks('2, -1', 1)}"
    refusal, card = hand_in(shop, {**SHOP.with_source(SHOP.right), **SHOP.with_test(body)})
    assert refusal is None
    assert card["proof"] == "unknown"
    assert "copy" in card["completion"]["proofNote"]


def test_a_server_runs_no_test_of_the_card_without_approval(start_agent, shop, tmp_path):
    agent = start_agent(shop)
    card = agent.claimed(type="bug")
    write_all(
        shop, {**SHOP.with_source(SHOP.right), **SHOP.with_test(f"open('{tmp_path}/ran', 'w').close()")}
    )
    agent("validate", card=card)
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)
    agent.refused("APPROVAL_REQUIRED", "validate", card=card, run=True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("message", "proof"),
    [
        ("AssertionError: 3 != 1", "proven"),
        ("AttributeError: 'NoneType' object has no attribute 'twice'", "proven"),
        ("AttributeError: 'str' object has no attribute 'items'", "proven"),
        ("ImportError: cannot import name 'twice' from 'shop'", "new code"),
        ("TypeError: total() got an unexpected keyword argument 'twice'", "new code"),
        ("Error: Cannot find module '../twice.js'", "new code"),
        ("FAIL\tshop [build failed]", "new code"),
        ("ModuleNotFoundError: No module named 'six'", "unknown"),
    ],
)
def test_a_failure_for_a_missing_name_proves_only_that_it_is_new(message, proof):
    without, control = Outcomes([Outcome("a", "failed", message)]), Outcomes([Outcome("a", "passed")])
    assert compare(without, control, {"twice"}).proof == proof


def test_a_test_that_fails_both_times_proves_nothing():
    failing = Outcomes([Outcome("a", "failed", "AssertionError"), Outcome("b", "passed")])
    assert compare(failing, failing, set()).proof == "unknown"


def test_gos_report_names_each_test():
    output = shared_path("reference/runners/go/skip-goflags-json.txt").read_text()
    assert {outcome.ending for outcome in reports.of_go(output)} == {"passed", "skipped"}


@pytest.mark.parametrize(
    ("name", "text", "role"),
    [
        ("src/click/testing.py", "class CliRunner:\n    pass\n", "source"),
        ("tests/conftest.py", "", "support"),
        ("regression.py", "def test_it():\n    assert 1\n", "tests"),
        ("src/query.sql", "SELECT 1", "source"),
        ("pyproject.toml", "", "settings"),
        ("docs/conf.py", "", "prose"),
    ],
)
def test_what_a_file_is_to_the_proof(name, text, role):
    assert role_of(name, "", text) == role

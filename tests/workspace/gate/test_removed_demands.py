"""An agent that lowers the bar instead of meeting it."""

from tests.support.agents import REPORT, run_line


def fail(agent, card, **options):
    ticket = agent("validate", card=card)
    assert any(run_line(line, ticket["cwd"], **options).returncode for line in ticket["commands"])


def completed(agent, card):
    agent.pass_checks(card)
    agent.complete(card)
    return agent("get_card", card=card)


def test_a_failed_check_that_is_replaced_stays_on_the_card(agent, repo):
    card = agent.claimed()
    repo.write("app.py", "VALUE = 0\n")
    fail(agent, card)
    agent("setup_validation", commands=[{"executable": "true"}])
    done = completed(agent, card)
    assert "unittest" in done["held"][0]["text"]
    assert done["review"]["checksChosenBy"] == "agent"


def test_mending_the_code_lowers_nothing(agent, repo):
    card = agent.claimed()
    repo.write("app.py", "VALUE = 0\n")
    fail(agent, card)
    repo.write("app.py", "VALUE = 2\n")
    assert "unverifiedClaims" not in completed(agent, card)


def test_the_terminal_cannot_switch_tests_off(agent, repo, monkeypatch):
    repo.write("pytest.ini", "[pytest]\n").write("app.py", "VALUE = 0\n")
    card = agent.claimed()
    repo.edit()
    monkeypatch.setenv("PYTEST_ADDOPTS", "--collect-only")
    fail(agent, card)
    agent.refused("VALIDATION_REQUIRED", "complete_card", card=card, **REPORT)


def test_a_stale_line_sends_a_servers_agent_back_to_its_tool(agent, repo):
    (line,) = agent("validate", card=agent.claimed())["commands"]
    repo.edit()
    assert 'next: call the tool validate({"card":"API-1"})' in run_line(line, repo).stderr

import json
import os
from fnmatch import fnmatchcase

import pytest

from board_mcp.board.crew.attempts import begin_attempt, record_attempt
from board_mcp.cli.commands.crew.choosing import chosen_agents, chosen_reviewers
from board_mcp.crew.clients import CLIENTS
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.clients.commands import listed_commands
from board_mcp.crew.clients.launch import Launch, Powers, take_values
from board_mcp.crew.clients.roster import Roster
from board_mcp.toolkit.errors import Refusal

LISTED = Powers("listed", ["make test", "rm", "git diff"])


def start(name, powers=LISTED, *own_words):
    return CLIENTS[name].start(
        Launch("PROMPT", ["python", "board.pyz"], powers, "/worktree", "/scratch", own_words)
    )


def values(invocation, option):
    return take_values(invocation.words, option)[0]


@pytest.mark.parametrize("name", CLIENTS)
def test_no_client_is_let_off_its_permissions(name):
    invocation = start(name)
    said = " ".join(invocation.words).lower()
    assert [flag for flag in ("bypass", "danger", "yolo", "allow-all-tools", "--auto ") if flag in said] == []
    assert "PROMPT" in (invocation.standard_input, invocation.words[-1])


def test_a_sandbox_may_write_the_caches_and_has_no_network_unless_that_is_opened(home):
    (home / ".npm").mkdir()
    shut, opened = Powers("sandbox"), Powers("sandbox", has_network=True)
    sandbox = json.loads(values(start("claude-code", shut), "--settings")[0])["sandbox"]
    assert str(home / ".npm") in sandbox["filesystem"]["allowWrite"]
    assert sandbox["network"]["allowedDomains"] == []
    assert sandbox["allowUnsandboxedCommands"] is False
    assert str(home / ".npm") in values(start("codex", shut), "--add-dir")
    assert "network_access" not in str(start("codex", shut).words)
    assert "network_access=true" in str(start("codex", opened).words)


def test_the_list_has_the_tools_of_the_projects_own_languages(repo):
    commands = listed_commands(str(repo), ["make check"], has_network=False)
    assert {"make check", "pytest", "uv run", "git mv", "rm"} <= set(commands)
    assert {"npx", "uv add", "git stash"}.isdisjoint(commands)
    assert "uv add" in listed_commands(str(repo), [], has_network=True)


def test_a_users_settings_add_to_claude_codes(tmp_path):
    (tmp_path / "own.json").write_text('{"permissions": {"deny": ["Bash(rm *)"]}}')
    own = "--settings", str(tmp_path / "own.json"), '--settings={"permissions": {"allow": ["Bash(just *)"]}}'
    [settings] = map(json.loads, values(start("claude-code", LISTED, *own), "--settings"))
    assert {"mcp__board", "Bash(just *)"} <= set(settings["permissions"]["allow"])
    assert "Bash(rm *)" in settings["permissions"]["deny"]
    with pytest.raises(Refusal, match="cannot be read"):
        start("claude-code", LISTED, "--settings", "missing.json")


@pytest.mark.parametrize("own", ["--approve-for-me", "--sandbox=danger-full-access"])
def test_codex_is_given_one_sandbox_and_a_reader_keeps_its_own(own):
    assert values(start("codex", Powers("sandbox"), own), "-s") == []
    reader = start("codex", Powers("read"), own)
    assert values(reader, "-s") == ["read-only"]
    assert own not in reader.words


def test_geminis_own_policies_stay_in_force(home):
    assert values(start("gemini"), "--policy") == [f"{home}/.gemini/policies", "/scratch/policy.toml"]


@pytest.mark.parametrize(
    ("tool", "subject", "action"),
    [
        ("edit", "app.py", "allow"),
        ("edit", "prod.env", "deny"),
        ("bash", "rm scratch.py", "allow"),
        ("bash", "rm -rf build", "deny"),
        ("bash", "git diff HEAD", "deny"),
        ("bash", "just test", "allow"),
        ("bash", "curl example.com", "deny"),
    ],
)
def test_in_opencode_the_users_rules_come_last(home, tool, subject, action):
    own = {
        "edit": {"*": "ask", "*.env": "deny"},
        "bash": {"rm -rf *": "deny", "git *": "ask", "just *": "allow"},
    }
    os.makedirs(home / ".config/opencode")
    (home / ".config/opencode/opencode.jsonc").write_text(f"// mine\n{json.dumps({'permission': own})}")
    rules = json.loads(start("opencode").environment["OPENCODE_CONFIG_CONTENT"])["permission"][f"{tool}*"]
    assert [action for pattern, action in rules.items() if fnmatchcase(subject, pattern)][-1] == action


def test_an_argument_goes_to_the_client_that_it_names():
    arguments = {
        "client": "Claude, codex",
        "clientArg": ["codex:-m", "codex:a:b", "gemini:-d"],
        "review": "gemini",
    }
    agents = chosen_agents(None, arguments)
    assert [agent.as_typed() for agent in agents] == ["claude-code", "codex -m a:b"]
    assert [agent.as_typed() for agent in chosen_reviewers(arguments, agents)] == ["gemini -d"]


@pytest.mark.parametrize(
    ("word", "problem"), [("--model=x", "must name its client"), ("gemini:-d", "not in use")]
)
def test_an_argument_for_no_clear_client_is_refused(word, problem):
    with pytest.raises(Refusal, match=problem):
        chosen_agents(None, {"client": "claude-code,codex", "clientArg": [word]})


def test_the_next_client_takes_over_only_while_the_first_cannot_work(monkeypatch):
    first, second = agents = [ChosenAgent(CLIENTS[name]) for name in ("claude-code", "codex")]
    roster = Roster()
    monkeypatch.setattr("time.time", lambda: 1000)
    roster.note_trouble(first, "limit", 5000, "met a limit")
    assert roster.ready(agents) == [second]
    roster.note_trouble(second, "credit", None, "has no credit")
    assert roster.paused_until(agents) == 5000
    assert roster.why_none_is_left(agents) == ""
    monkeypatch.setattr("time.time", lambda: 5000)
    assert roster.ready(agents) == [first]
    roster.note_trouble(first, "sign-in", None, "is not signed in")
    assert roster.why_none_is_left(agents) == "claude-code is not signed in; codex has no credit"


def test_the_second_client_gets_a_failing_cards_last_attempt(agent):
    card, clients = agent.add(), []
    for _ in range(3):
        begun = agent.step(begin_attempt, card=card, client="claude-code", most=3, second_client="codex")
        agent.step(record_attempt, card=card, number=begun["number"], spent={}, outcome="failed")
        clients.append(begun["client"])
    assert clients == ["claude-code", "claude-code", "codex"]

import os

import pytest

from tests.support.agents import REPORT, choose_checks

TOKEN = "ghp_" + "a1B2c3" * 6
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\ninvented\n-----END OPENSSH PRIVATE KEY-----\n"


@pytest.fixture
def card(agent, repo):
    choose_checks(repo)
    return agent.claimed()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "DB_PASSWORD=hunter2hunter2\n"),
        ("app.py", f"TOKEN = '{TOKEN}'\n"),
        ("id_rsa", KEY),
        (".claude/settings.local.json", "{}"),
        ("dump.bin", None),
    ],
)
def test_a_stray_file_is_refused_and_then_held(agent, repo, card, name, text):
    repo.write(name, text or "")
    if text is None:
        os.truncate(repo.root / name, 51 * 2**20)
    refusal = agent.refused("STRAY_FILES", "complete_card", card=card, **REPORT)
    assert refusal["paths"] == [name]
    assert TOKEN not in refusal["message"]
    assert [found["rule"] for found in agent.complete(card)["held"]] == ["stray_file"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env.example", "DB_PASSWORD=hunter2hunter2\n"),
        (".env", "PORT=3000\n"),
        ("tests/certs/server.key", KEY),
        (".claude/settings.json", "{}"),
        ("docs.md", "AKIAIOSFODNN7EXAMPLE and sk-learn-is-a-long-library-name\n"),
    ],
)
def test_what_projects_do_commit_passes(agent, repo, card, name, text):
    repo.write(name, text)
    assert "held" not in agent.complete(card)


def test_a_persons_stash_that_a_card_took_is_put_back_and_the_card_is_held(agent, repo, tmp_path):
    choose_checks(repo)
    repo.write("app.py", "VALUE = 7\n").git("stash", "push", "--quiet", "--message", "half done")
    entry, side = repo.git("rev-parse", "stash"), repo.add_worktree(tmp_path / "side")
    card = agent("claim_card", card=agent.add(), cwd=str(side))["card"]["key"]
    side.git("stash", "pop", "--quiet")
    assert [found["rule"] for found in agent.complete(card)["held"]] == ["stash_taken"]
    assert repo.git("rev-parse", "stash") == entry
    side.git("checkout", "app.py")
    side.write("own.txt", "x\n")
    assert "held" not in agent.complete(card)

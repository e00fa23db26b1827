import pytest

from tests.support.github import TOKEN, StandIn


@pytest.fixture
def github(tmp_path, repo, monkeypatch):
    """The repository's origin."""
    stand_in = StandIn(tmp_path / "remote.git")
    with stand_in:
        stand_in.adopt(repo)
        monkeypatch.setenv("GITHUB_API_URL", stand_in.server.url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield stand_in
    assert stand_in.faults == []


@pytest.fixture
def head(github, repo):
    """The head of pull request 1, which is on no card."""
    repo.git("switch", "-qc", "topic/x#1")
    repo.edit().commit("Edit the app").git("push", "--quiet", "origin", "HEAD")
    github.open("topic/x#1")
    return repo.git("rev-parse", "HEAD")

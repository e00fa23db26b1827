import pytest

from board_mcp.server import credentials
from tests.support.engines import database_for
from tests.support.team import Team


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(credentials, "PBKDF2_ROUNDS", 1000)


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
def team(engine, request, tmp_path):
    with Team(tmp_path / "team", database=database_for(engine, request)) as team:
        yield team


@pytest.fixture
def member(team, start_agent, repo, tmp_path):
    """Starts an agent on a user's own machine, with their key and the server's address."""
    keys = {}

    def start(name="ada", folder=repo, role="member", url=team.url, **options):
        keys[name] = keys.get(name) or team.add_user(name, role)
        settings = {"home": str(tmp_path / name), "api-url": url, "api-key": keys[name], **options}
        return start_agent(folder, **settings)

    start.keys = keys
    return start

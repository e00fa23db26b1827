from contextlib import closing

import pytest

from board_mcp.connectors.plane import logins
from board_mcp.connectors.plane.client import Plane
from tests.connectors.plane.routes import key_of
from tests.connectors.plane.seed import Acme
from tests.connectors.plane.worlds import WORLDS
from tests.support.repos import Repo


@pytest.fixture
def plane(monkeypatch):
    with Acme() as server:
        monkeypatch.setenv("PLANE_BASE_URL", server.url)
        monkeypatch.setenv("PLANE_WORKSPACE_SLUG", "acme")
        monkeypatch.setenv("PLANE_API_KEY", key_of("marta"))
        yield server


@pytest.fixture
def agent(plane, start_agent, tmp_path):
    """In a plain folder, which the Plane tools do not care about."""
    (tmp_path / "plain").mkdir()
    return start_agent(tmp_path / "plain")


@pytest.fixture(params=WORLDS, ids=lambda kind: kind.__name__)
def world(request):
    with closing(request.param()) as made:
        yield made


@pytest.fixture
def machine_of(world, start_agent, tmp_path):
    """Starts a user's agent on a machine of its own, in a repository that is linked to the world's project."""

    def start(user, name=""):
        folder = tmp_path / (name or user)
        agent = start_agent(Repo.with_tests(folder / "api"), home=str(folder / "state"))
        logins.store(agent.app.machine, logins.Login(world.url, "acme", world.keys[user], ""))
        agent("link_workspace", plane=world.prefix)
        return agent

    return start


@pytest.fixture
def tomas(machine_of):
    return machine_of("tomas")


@pytest.fixture
def requests(monkeypatch):
    """Each request that is sent to Plane from now on, as its method and path."""
    sent, send = [], Plane.send

    def counted(plane, method, path, *others, **named):
        sent.append((method, path))
        return send(plane, method, path, *others, **named)

    monkeypatch.setattr(Plane, "send", counted)
    return sent

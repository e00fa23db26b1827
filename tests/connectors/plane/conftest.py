import pytest

from tests.connectors.plane.routes import key_of
from tests.connectors.plane.seed import Acme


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

"""For tests that must hold on each engine: `agent` reaches the embedded store, and then PostgreSQL."""

import pytest

from tests.support.engines import chosen_tracker


@pytest.fixture(params=["", "postgres"], ids=["embedded", "postgres"])
def tracker(request, monkeypatch):
    """Import it into a test module. It gives the team server, or None."""
    monkeypatch.setenv("TEST_TRACKER", request.param)
    with chosen_tracker(request) as team:
        yield team

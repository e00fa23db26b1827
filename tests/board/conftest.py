from datetime import datetime

import pytest

from board_mcp.toolkit.system import clock


@pytest.fixture
def at(monkeypatch):
    """Stops the clock at a time in UTC. All that follows happens within that one millisecond."""

    def stop_at(moment):
        stopped = int(datetime.fromisoformat(moment + "+00:00").timestamp() * 1000)
        monkeypatch.setattr(clock, "now", lambda: stopped)

    stop_at("2027-03-01 09:00")  # a Monday
    return stop_at

import json

import pytest

from board_mcp.connectors.contexts import find_target, grant


@pytest.fixture
def person_grants(agent):
    """What the commands for a person store; test_contexts.py runs the commands themselves."""

    def granted(kind, **changes):
        machine = agent.app.machine
        grant(machine, kind, find_target(machine, kind, ""), "granted", **changes)

    return granted


@pytest.fixture
def audited(state):
    def entries(action):
        lines = (state / "audit.log").read_text().splitlines() if (state / "audit.log").exists() else []
        return [entry for entry in map(json.loads, lines) if entry["action"] == action]

    return entries

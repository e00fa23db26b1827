"""Runs the tests that use `agent` through a team server, on the engine that TEST_TRACKER names."""

import os
from contextlib import contextmanager
from functools import cache

import pytest

# Far quicker than a new database for each test.
_EMPTY_ALL_TABLES = """
SET session_replication_role = replica;
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid();
SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'board_mcp_format'
    LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
END $$
"""


@cache
def _shared_database(postgres):
    return postgres.new_database()


def database_for(engine, request):
    """The value of --database for an empty server."""
    if engine == "sqlite":
        return ""
    postgres = request.getfixturevalue("postgres")
    with postgres.connect(_shared_database(postgres)) as connection:
        connection.script(_EMPTY_ALL_TABLES)
    return _shared_database(postgres)


@contextmanager
def chosen_tracker(request):
    engine = os.environ.get("TEST_TRACKER")
    if not engine:
        yield None
        return
    from board_mcp.workspace.presence import Presence
    from tests.support.team import Team

    monkeypatch, folder = request.getfixturevalue("monkeypatch"), request.getfixturevalue("tmp_path")
    with Team(folder / "team", database=database_for(engine, request)) as team:
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        monkeypatch.setenv(
            "BOARD_MCP_API_KEY", team.add_user(Presence("", resident=False).name(), org="Personal")
        )
        team.sql("UPDATE users SET is_local = 1")  # so that tests can add people as they do locally
        yield team


on_both_engines = pytest.mark.parametrize("engine", ["sqlite", "postgres"])

import threading
from contextlib import closing

import pytest

from board_mcp.store.libpq import PgConnection, PostgresError, describe, parse_conninfo
from board_mcp.toolkit.errors import Refusal


@pytest.fixture
def connection(postgres):
    with postgres.connect() as connection:
        yield connection


def test_a_query_gives_names_types_and_text_with_null_apart_from_empty(connection):
    result = connection.query("SELECT $1::int AS n, $2::text AS t, '' AS e, NULL AS z", ["7", "é'; --"])
    assert result.columns[:2] == [("n", 23), ("t", 25)]
    assert (result.rows, result.changed) == ([["7", "é'; --", "", None]], 1)


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [("SELECT 1; SELECT 2", "42601"), ("SELECT 1/0", "22012"), ("SELECT 1\0, 2", "22021")],
)
def test_an_error_has_its_sqlstate_and_leaves_the_connection_usable(connection, sql, sqlstate):
    for run in (connection.query, lambda sql: list(connection.stream(sql))):
        with pytest.raises(PostgresError) as caught:
            run(sql)
        assert caught.value.sqlstate == sqlstate
    assert connection.query("SELECT 1").rows == [["1"]]


def test_an_endless_result_is_read_row_by_row_and_can_be_left(connection):
    with closing(connection.stream("SELECT generate_series(1, 1e12::bigint)")) as results:
        assert [next(results).rows for _ in range(2)] == [[["1"]], [["2"]]]
    assert [result.tag for result in connection.stream("SELECT 1 WHERE false")] == ["SELECT 0"]


def test_another_thread_can_cancel(connection):
    threading.Timer(0.3, connection.cancel).start()
    with pytest.raises(PostgresError) as caught:
        connection.query("SELECT pg_sleep(100)")
    assert caught.value.sqlstate == "57014"


def test_copy_does_not_hang(connection):
    with pytest.raises(PostgresError, match="COPY"):
        list(connection.stream("COPY (SELECT 1) TO STDOUT"))
    assert not connection.is_usable()


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://u:a@secret@127.0.0.1/d",
        "postgresql://u:a/secret@127.0.0.1/d",
        "postgresql://u:secret%zz@127.0.0.1/d",
        "postgresql+psycopg://u:secret@127.0.0.1/d",
        "host=127.0.0.1 password=a secret",
    ],
)
def test_a_bad_connection_string_is_not_quoted(postgres, text):
    with pytest.raises(Refusal) as caught:
        parse_conninfo(text)
    assert "secret" not in caught.value.message


def test_a_refused_password_is_not_shown(postgres):
    options = {**parse_conninfo(postgres.url()), "password": "secret"}
    with pytest.raises(PostgresError, match="authentication failed") as caught:
        PgConnection(options)
    assert "secret" not in caught.value.message
    assert describe(options) == f"admin@127.0.0.1:{postgres.port}/postgres"

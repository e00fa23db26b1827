"""One call's connection: in a transaction that ends with it, with time limits, as a role that has been vetted."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from board_mcp.connectors.contexts import person_command
from board_mcp.store.libpq import CONNECTION_FAILURE, PgConnection, PostgresError, parse_conninfo
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.secrets import without_secrets
from board_mcp.toolkit.system.text import shorten

SECONDS = 15
GRACE_SECONDS = 5
LOCK_SECONDS = 5  # a statement that waits for a lock holds up everything behind it
_CODES = {
    "25006": "READ_ONLY",
    "57014": "TIMED_OUT",
    "55P03": "TIMED_OUT",
    CONNECTION_FAILURE: "DATABASE_UNREACHABLE",
}
# Of every role that the session's own can become
_POWERS = """
SELECT session_user, power FROM pg_catalog.pg_roles r, LATERAL (
    SELECT 'is a superuser' WHERE r.rolsuper
    UNION SELECT 'may replicate the server' WHERE r.rolreplication
    UNION SELECT 'has ' || r.rolname
        WHERE r.rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
    UNION SELECT 'may call ' || p.proname FROM pg_catalog.pg_proc p
        WHERE p.proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
        AND pg_catalog.has_function_privilege(r.oid, p.oid, 'EXECUTE')
) powers (power) WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER')
GROUP BY 2 ORDER BY power LIKE 'is %' DESC, 2
"""


def set_limits(connection: PgConnection, seconds: float) -> None:
    connection.script(
        f"SET LOCAL statement_timeout = {max(int(seconds * 1000), 1)}; SET LOCAL lock_timeout = '{LOCK_SECONDS}s';"
        " SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL standard_conforming_strings = on;"
        " SET LOCAL client_encoding = 'UTF8'"
    )


@contextmanager
def connected(database: Json, seconds: float = SECONDS, *, writing: bool = False) -> Iterator[PgConnection]:
    """Closing it rolls back whatever was not committed."""
    call, end = current_call(), time.monotonic() + seconds + GRACE_SECONDS
    try:
        with closing(PgConnection(parse_conninfo(database["connectionString"]))) as opened:
            call.on_cancel.append(opened.cancel)
            # The server's own limit does nothing when it has frozen, or when a function swallows the cancel.
            watchdog = threading.Timer(end - time.monotonic(), opened.cut_off)
            watchdog.daemon = True
            watchdog.start()
            try:
                opened.script("BEGIN" if writing else "BEGIN READ ONLY")
                set_limits(opened, seconds)
                call.stop_if_cancelled()
                yield opened
            finally:
                watchdog.cancel()
                call.on_cancel.remove(opened.cancel)
    except PostgresError as error:
        call.stop_if_cancelled()
        if time.monotonic() >= end and error.sqlstate == CONNECTION_FAILURE:
            raise Refusal(
                "TIMED_OUT", f"{database['name']} did not answer within {seconds:g} seconds."
            ) from None
        raise refusal_for(error) from None


def refusal_for(error: PostgresError, outcome: str = "") -> Refusal:
    # An error may quote a whole value, or the statement.
    message, detail, hint = (
        without_secrets(shorten(text, 600), is_code=True)
        for text in (error.message, error.detail, error.hint)
    )
    details = {"sqlstate": error.sqlstate, "detail": detail, "hint": hint, "position": error.position}
    return Refusal(
        _CODES.get(error.sqlstate, "SQL_ERROR"), f"{message.rstrip('.')}. {outcome}".strip(), **details
    )


def privileges(connection: PgConnection) -> tuple[str, str] | None:
    """The role and how it reaches beyond the database, if it does."""
    rows = connection.query(_POWERS).rows
    return (str(rows[0][0]), str(rows[0][1])) if rows else None


@contextmanager
def vetted(database: Json, seconds: float = SECONDS, *, writing: bool = False) -> Iterator[PgConnection]:
    with connected(database, seconds, writing=writing) as connection:
        # This query also fixes a read-only transaction's mode, which can be changed until the first.
        found = privileges(connection)
        if found and found[0] != database.get("acceptedRole"):
            raise Refusal(
                "PRIVILEGED_ROLE",
                f"The role {found[0]} {found[1]}, and a read-only transaction does not contain that. Connect as a"
                " role with only SELECT rights, or have a person accept this one at a terminal.",
                next=person_command("accept-role", database["context"], database["name"]),
            )
        yield connection

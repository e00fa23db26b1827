"""Writes, in two steps: a preview that gives a token, and the run that spends it."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated

from board_mcp.connectors.contexts import find_target, masked, require_writable
from board_mcp.connectors.postgres.connection import refusal_for, set_limits, vetted
from board_mcp.connectors.postgres.reading import QUERIES, Seconds, Sql
from board_mcp.connectors.postgres.statements import Statement, destructive_parts, read_statements
from board_mcp.store.libpq import CONNECTION_FAILURE, PgConnection, PostgresError
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Effect, Json, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.secrets import without_secrets
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.machine import Machine

TOKENS_FILE = "sql-tokens.json"
TOKEN_LIFE = 5 * clock.MINUTE
MOST_STATEMENTS = 50
WRITE_SECONDS = 40
_PLANNED = (*QUERIES, "insert", "update", "delete", "merge")
_REFUSED = {
    **dict.fromkeys(
        ("begin", "start", "commit", "end", "rollback", "abort", "prepare"),
        "all runs in one transaction already",
    ),
    "copy": "it reaches files and programs",
    "load": "it loads code into the server",
}


def _fingerprint(target: Json) -> str:
    return hashlib.sha256(
        to_bytes([target[part] for part in ("context", "name", "connectionString")])
    ).hexdigest()


@contextmanager
def _tokens(machine: Machine) -> Iterator[Json]:
    with machine.file(TOKENS_FILE).edit() as tokens:
        for token in [token for token, grant in tokens.items() if grant["expires"] <= clock.now()]:
            del tokens[token]
        yield tokens


@tool(toolset="db", effect=Effect.GUARDED, open_world=True)
def db_execute(machine: Machine, sql: Sql, database: Name = "") -> Json:
    """Preview a write: its plan, warnings and a token. Changes nothing.

    Several statements will run as one transaction. The token holds for five minutes and one use.
    """
    target, statements = find_target(machine, "databases", database), read_statements(sql)
    require_writable(target)
    if len(statements) > MOST_STATEMENTS:
        raise invalid("sql", f"has {len(statements)} statements; the limit is {MOST_STATEMENTS}")
    for statement in statements:
        if reason := _REFUSED.get(statement.verb):
            raise Refusal("SQL_REFUSED", f"Leave out {statement.verb.upper()}: {reason}.", field="sql")
    with vetted(target) as connection:
        previews = [
            _preview(connection, statement, is_first=not at) for at, statement in enumerate(statements)
        ]
    token, expires = random_id(32), clock.now() + TOKEN_LIFE
    with _tokens(machine) as tokens:
        tokens[token] = {
            "sql": sql,
            "database": target["name"],
            "target": _fingerprint(target),
            "expires": expires,
        }
    # With the SQL in the call, the client's permission prompt shows what will run.
    shown = sql if len(sql) <= 1000 and without_secrets(sql) == sql else None
    return {
        "database": target["name"],
        "destructive": any(preview["warnings"] for preview in previews),
        "statements": previews,
        "token": token,
        "expiresAt": clock.timestamp(expires),
        "next": next_call("db_execute_confirm", token=token, sql=shown),
    }


def _preview(connection: PgConnection, statement: Statement, *, is_first: bool) -> Json:
    preview = {"command": statement.verb.upper(), "warnings": destructive_parts(statement)}
    connection.script("SAVEPOINT preview")
    try:
        connection.prepare("", statement.text, ())
        if statement.verb not in _PLANNED:
            return preview
        # With options of ours, nothing in the text can be read as ANALYZE.
        lines = connection.query(f"EXPLAIN (ANALYZE FALSE) {statement.text}").rows
        return {**preview, "plan": [shorten(line or "", 200) for (line,) in lines[:20]]}
    except PostgresError as error:
        if is_first or error.sqlstate in ("42601", CONNECTION_FAILURE):  # a syntax error is one in any order
            raise
        connection.script("ROLLBACK TO preview")
        return {**preview, "noPlan": refusal_for(error, "An earlier statement may change that.").message}


@tool(toolset="db", effect=Effect.GUARDED, open_world=True)
def db_execute_confirm(
    machine: Machine,
    token: Name,
    sql: Annotated[Sql, "Must be the previewed"] = "",
    database: Annotated[Name, RARE] = "",
    timeout_seconds: Seconds = WRITE_SECONDS,
) -> Json:
    """Run a previewed write in a transaction.

    An error rolls all of it back. Rows that it returns are not shown.
    """
    with _tokens(machine) as tokens:
        grant = tokens.pop(token, None)
    again = next_call("db_execute", sql="…")
    if grant is None:
        raise Refusal("TOKEN_INVALID", "The token is unknown, used or expired.", field="token", next=again)
    target = find_target(machine, "databases", database or grant["database"])
    if _fingerprint(target) != grant["target"] or (sql and sql.strip() != grant["sql"].strip()):
        raise Refusal(
            "TOKEN_MISMATCH", "The token was for other SQL or another database, and is now void.", next=again
        )
    require_writable(target)
    with vetted(target, timeout_seconds, writing=True) as connection:
        facts = {"context": target["context"], "target": target["name"], "database": masked(target)}
        audit(machine.settings.home, "db_execute", **facts, sql=without_secrets(grant["sql"], is_code=True))
        results = _run(connection, read_statements(grant["sql"]), time.monotonic() + timeout_seconds)
    return {"database": target["name"], "committed": True, "results": results}


def _run(connection: PgConnection, statements: list[Statement], deadline: float) -> list[str]:
    """Each statement's tag, such as `UPDATE 3`."""
    tags = []
    try:
        for statement in statements:
            set_limits(connection, deadline - time.monotonic())
            with closing(connection.stream(statement.text)) as results:
                tags += [result.tag for result in results if not result.rows]
            current_call().stop_if_cancelled()
        connection.script("COMMIT")
    except PostgresError as error:
        if len(tags) < len(statements):
            raise refusal_for(error, f"Statement {len(tags) + 1} failed, and all was rolled back.") from None
        is_lost = error.sqlstate.startswith(("08", "57P"))
        outcome = (
            "It may have been committed: look before you repeat it." if is_lost else "All was rolled back."
        )
        raise refusal_for(error, outcome) from None
    return tags

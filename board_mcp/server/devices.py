"""Signing in from a chat or a terminal, by the device authorization grant of RFC 8628."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl

from board_mcp.server import credentials
from board_mcp.server.requests import SMALL_BODY
from board_mcp.server.routing import HttpReply, Request, json_response, route
from board_mcp.server.signin import require_browser
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.workspace.team.accounts import DEVICE_GRANT

CODE_LIFETIME = 10 * clock.MINUTE
POLL_SECONDS = 2
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # no vowels, so no words, and nothing that looks like a digit


def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.body(SMALL_BODY).decode(errors="replace")))


def _shown(code: str) -> str:
    return f"{code[:4]}-{code[4:]}"


@route("POST", "/oauth/device_authorization", team_only=True)
def authorize_device(request: Request) -> HttpReply:
    client = "".join(filter(str.isprintable, _form(request).get("client_id", "")[:100]))
    credentials.count_attempt(request.service.store, {f"device {request.address}": 60})
    secret, code = credentials.new_secret(), "".join(secrets.choice(_LETTERS) for _ in range(8))
    with request.service.store.transaction(write=True) as db:
        db.insert(
            "device_codes",
            hash=credentials.digest(secret),
            code=code,
            client=client,
            state="pending",
            polled_at=0,
            expires_at=clock.now() + CODE_LIFETIME,
        )
    return json_response(
        {
            "device_code": secret,
            "user_code": _shown(code),
            "verification_uri": f"{request.base_url}/device",
            "verification_uri_complete": f"{request.base_url}/device?code={_shown(code)}",
            "expires_in": CODE_LIFETIME // clock.SECOND,
            "interval": POLL_SECONDS,
        }
    )


@route("POST", "/oauth/token", team_only=True)
def exchange_code(request: Request) -> HttpReply:
    form, now, store = _form(request), clock.now(), request.service.store
    if form.get("grant_type") != DEVICE_GRANT:
        return json_response({"error": "unsupported_grant_type"}, 400)
    key = {"hash": credentials.digest(form.get("device_code", ""))}
    with store.transaction(write=False) as db:
        row = db.row("SELECT * FROM device_codes WHERE hash = ?", key["hash"])
    if row is None or row["expires_at"] <= now or row["state"] == "denied":
        error = (
            "invalid_grant"
            if row is None
            else "access_denied"
            if row["state"] == "denied"
            else "expired_token"
        )
        return json_response({"error": error}, 400)
    if row["state"] == "pending" and now - row["polled_at"] < POLL_SECONDS * clock.SECOND:
        return json_response({"error": "slow_down"}, 400)
    with store.transaction(write=True) as db:
        if row["state"] == "pending":
            db.update("device_codes", key, polled_at=now)
            return json_response({"error": "authorization_pending"}, 400)
        if not db.execute("DELETE FROM device_codes WHERE hash = ?", key["hash"]):
            return json_response({"error": "invalid_grant"}, 400)
        _, token = credentials.issue_token(db, row["user_id"], "login", row["client"])
    seconds = (credentials.LIFETIMES["login"] or 0) // clock.SECOND
    return json_response({"access_token": token, "token_type": "Bearer", "expires_in": seconds})


@contextmanager
def _pending(request: Request, user_id: int, typed: object) -> Iterator[tuple[Database, Row]]:
    limits = {f"code {user_id}": 10}
    credentials.count_attempt(request.service.store, limits)
    with request.service.store.transaction(write=True) as db:
        db.lock_board(0)
        query = "SELECT * FROM device_codes WHERE code = ? AND state = 'pending' AND expires_at > ?"
        row = db.row(query, re.sub("[^A-Z]", "", str(typed).upper()), clock.now())
        if row is None:
            raise Refusal(
                "CODE_INVALID", "This code is mistyped, used or expired. Check it, or sign in again."
            )
        credentials.forgive_attempt(db, limits)
        yield db, row


@route("POST", "/api/device", team_only=True)
def show_device(request: Request) -> HttpReply:
    with _pending(request, require_browser(request).user_id, request.json().get("code")) as (_, row):
        requested = clock.timestamp(row["expires_at"] - CODE_LIFETIME)
        shown = {"code": _shown(row["code"]), "client": row["client"], "requestedAt": requested}
        return json_response({"ok": True, **shown})


@route("POST", "/api/device/decide", team_only=True)
def decide_device(request: Request) -> HttpReply:
    user_id, given = require_browser(request).user_id, request.json()
    state = "approved" if given.get("approve") is True else "denied"
    with _pending(request, user_id, given.get("code")) as (db, row):
        db.update("device_codes", {"hash": row["hash"]}, state=state, user_id=user_id)
    return json_response({"ok": True, "state": state})

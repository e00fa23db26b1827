"""How a browser gets its session: by password, by invitation, or by the local board's one-time token."""

from __future__ import annotations

from board_mcp.board.access import add_organization
from board_mcp.board.transaction import Account
from board_mcp.server import credentials, members
from board_mcp.server.credentials import Identity
from board_mcp.server.routing import HttpReply, Request, json_response, route
from board_mcp.server.service import LocalService, cookie_name
from board_mcp.store.database import Database, Row
from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import fold

_SESSION_SECONDS = 7 * 24 * 3600


def _cookie(request: Request, token: str) -> dict[str, str]:
    secure = "; Secure" if request.base_url.startswith("https:") else ""
    attributes = f"Path=/; HttpOnly; SameSite=Strict; Max-Age={_SESSION_SECONDS if token else 0}{secure}"
    return {"Set-Cookie": f"{cookie_name(request)}={token}; {attributes}"}


def _user(db: Database, user_id: int) -> Json:
    query = "SELECT u.name, u.email, l.is_admin FROM users u JOIN logins l ON l.user_id = u.id WHERE u.id = ?"
    name, email, is_admin = db.rows(query, user_id)[0]
    return {"id": user_id, "name": name, "email": email, "admin": bool(is_admin)}


def _local_user(service: LocalService) -> Json:
    return {"id": 0, "name": service.presence.name(), "email": None, "admin": True}


def _with_session(request: Request, user: Json, token: str) -> HttpReply:
    content = {"ok": True, "user": user, "csrf": credentials.csrf_token(token)}
    return json_response(content, headers=_cookie(request, token))


def _signed_in(request: Request, db: Database, user_id: int) -> HttpReply:
    return _with_session(request, _user(db, user_id), credentials.issue_token(db, user_id, "browser", "")[1])


def require_browser(request: Request) -> Identity:
    identity = request.service.require_identity(request)
    if identity.kind != "browser":
        raise Refusal("FORBIDDEN", "This needs a person who is signed in on the web page.")
    return identity


@route("GET", "/api/session")
def session(request: Request) -> HttpReply:
    service, identity = request.service, request.service.identify(request)
    if isinstance(service, LocalService):
        state = {"mode": "local", "user": identity and _local_user(service), "needsSetup": False}
    else:
        with service.store.transaction(write=False) as db:
            user = identity and _user(db, identity.user_id)
            state = {"mode": "team", "user": user, "needsSetup": members.needs_setup(db)}
    return json_response({"ok": True, "version": manifest.version(), **state})


@route("POST", "/api/enter")
def enter(request: Request) -> HttpReply:
    service = request.service
    if not isinstance(service, LocalService):
        raise Refusal("NOT_FOUND", "On a team server, sign in.")
    return _with_session(request, _local_user(service), service.enter(*request.texts("token")))


def _verified_user(request: Request, name: str, password: str) -> int:
    store = request.service.store
    with store.transaction(write=False) as db:
        login = members.find_login(db, name)
    stored = login["password"] if login else None
    # Guesses count against one password, so a new one ends a lock-out. The widest limit is the one without the
    # address, so that a stranger cannot easily lock its owner out.
    limits = {
        f"password {request.address} {fold(name)} {stored}": 10,
        f"password from {request.address}": 100,
        f"password of {fold(name)} {stored}": 200,
    }
    credentials.count_attempt(store, limits)
    if not credentials.password_matches(password, stored) or login is None:
        raise Refusal("WRONG_CREDENTIALS", "The name or the password is wrong.")
    with store.transaction(write=True) as db:
        credentials.forgive_attempt(db, limits)
    return int(login["user_id"])


@route("POST", "/api/sign-in", team_only=True)
def sign_in(request: Request) -> HttpReply:
    user_id = _verified_user(request, *request.texts("name", "password"))
    with request.service.store.transaction(write=True) as db:
        return _signed_in(request, db, user_id)


@route("POST", "/api/sign-out", team_only=True)
def sign_out(request: Request) -> HttpReply:
    """Ends a browser's session or a device's sign-in. A key may be in use elsewhere, and stays."""
    identity = request.service.identify(request)
    request.json()
    if identity and identity.kind != "key":
        with request.service.store.transaction(write=True) as db:
            db.execute("DELETE FROM tokens WHERE uid = ?", identity.token_id)
    return json_response({"ok": True}, headers=_cookie(request, ""))


def _set_password(db: Database, user_id: int, hashed: str, kept_token_id: str = "") -> None:
    db.update("logins", {"user_id": user_id}, password=hashed)
    db.execute("DELETE FROM tokens WHERE user_id = ? AND kind <> 'key' AND uid <> ?", user_id, kept_token_id)
    db.execute("DELETE FROM invitations WHERE user_id = ? AND kind = 'password'", user_id)


@route("POST", "/api/password", team_only=True)
def change_password(request: Request) -> HttpReply:
    identity, store = require_browser(request), request.service.store
    current, password = request.texts("current", "password")
    with store.transaction(write=False) as db:
        name = _user(db, identity.user_id)["name"]
    _verified_user(request, name, current)
    hashed = credentials.hash_password(password)
    with store.transaction(write=True) as db:
        _set_password(db, identity.user_id, hashed, identity.token_id)
    return json_response({"ok": True})


def _invitation(db: Database, token: str, *, for_setup: bool = False) -> Row:
    found = db.row(
        "SELECT i.*, o.name AS org, u.name, p.name AS person FROM invitations i"
        " LEFT JOIN organizations o ON o.id = i.org_id LEFT JOIN users u ON u.id = i.user_id"
        " LEFT JOIN users p ON p.id = i.person_id WHERE i.hash = ? AND i.expires_at > ?",
        *(credentials.digest(token), clock.now()),
    )
    if (
        found is None
        or (found["kind"] == "setup") != for_setup
        or (for_setup and not members.needs_setup(db))
    ):
        raise Refusal(
            "LINK_INVALID", "This link has been used, has expired or was revoked. Ask for a new one."
        )
    return found


def _use_invitation(db: Database, token: str, *, for_setup: bool = False) -> Row:
    db.lock_board(0)
    found = _invitation(db, token, for_setup=for_setup)
    db.execute("DELETE FROM invitations WHERE hash = ?", found["hash"])
    return found


@route("POST", "/api/setup", team_only=True)
def set_up(request: Request) -> HttpReply:
    token, name, email, password, org = request.texts("token", "name", "email", "password", "org")
    with request.service.store.transaction(write=False) as db:
        _invitation(db, token, for_setup=True)
    hashed = credentials.hash_password(password)
    with request.service.store.transaction(write=True) as db:
        _use_invitation(db, token, for_setup=True)
        user_id = members.add_login(db, name, email, hashed, None, admin=True)
        account = Account(db, request.service.caller(db, user_id), {}, writing=True)
        add_organization(account, org.strip()[:100] or members.FIRST_ORGANIZATION)
        return _signed_in(request, db, user_id)


@route("POST", "/api/invitation", team_only=True)
def show_invitation(request: Request) -> HttpReply:
    (token,) = request.texts("token")
    with request.service.store.transaction(write=False) as db:
        found = _invitation(db, token)
    shown = ("name",) if found["kind"] == "password" else ("org", "role", "email", "person")
    return json_response({"ok": True, **{name: found[name] for name in shown}})


@route("POST", "/api/invitation/accept", team_only=True)
def accept_invitation(request: Request) -> HttpReply:
    token, name, email, password = request.texts("token", "name", "email", "password")
    identity, store = request.service.identify(request), request.service.store
    with store.transaction(write=False) as db:
        sets_password = _invitation(db, token)["kind"] == "password"
    joiner = identity.user_id if identity and not password and not sets_password else None
    hashed = "" if joiner else credentials.hash_password(password)
    with store.transaction(write=True) as db:
        found = _use_invitation(db, token)
        if sets_password:
            if found["issuer_id"]:  # either of them may have other roles by now
                members.refuse_unless_may_reset(db, found["issuer_id"], found["user_id"])
            _set_password(db, found["user_id"], hashed)
            return _signed_in(request, db, found["user_id"])
        if joiner in [row["id"] for row in members.members_of(db, found["org_id"])]:
            raise Refusal("ALREADY_MEMBER", f"You are in {found['org']} already. The link is still unused.")
        address = email or found["email"] or ""
        user_id = joiner or members.add_login(
            db,
            name,
            address,
            hashed,
            found["org_id"],
            known_as=[found["email"]],
            person_id=found["person_id"],
        )
        members.set_role(db, found["org_id"], user_id, found["role"])
        if joiner:
            return json_response({"ok": True, "user": _user(db, joiner)})
        return _signed_in(request, db, user_id)

"""What stands behind the routes: a store, a way to tell who calls, and a way to run operations for them."""

from __future__ import annotations

import os
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple

from board_mcp.board.access import NoBoardYet
from board_mcp.board.claims.sessions import STALL_AFTER
from board_mcp.board.page.signs import read_signs
from board_mcp.board.tracker import EmbeddedTracker, UnmadeBoard, perform_in
from board_mcp.board.transaction import Account, Caller, Target
from board_mcp.server import credentials
from board_mcp.server.credentials import Identity
from board_mcp.server.page.answers import AnswersInMemory, sealed, unsealed
from board_mcp.server.page.tasks import Tasks
from board_mcp.server.page.watching import Signs, Watcher
from board_mcp.server.requests import HttpRequest
from board_mcp.store.database import Database, Store
from board_mcp.store.queued import QueuedSqliteStore
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Effect, Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import origin_of
from board_mcp.workspace.presence import Presence

ANSWERS_KEPT = clock.HOUR


class WorkOrder(NamedTuple):
    """One operation to run."""

    operation: Operation
    arguments: Json
    target: Target
    session: str | None = None  # the caller's process, if it sends heartbeats
    request_id: str = ""  # a write that comes again with the same id gets its first answer


class Service(ABC):
    local: bool
    store: Store
    public_url = ""
    behind_proxy = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.host_names = {"localhost"}
        self._seen: dict[str, Identity] = {}
        self.watcher = Watcher(self.signs, is_shared=not self.local)

    def identify(self, request: HttpRequest, *, to_perform: bool = False) -> Identity | None:
        """A key comes in a header. A browser's token comes as a cookie, and counts only with its CSRF token.

        `perform` checks the token itself, so on the way there an earlier finding saves a transaction.
        """
        scheme, _, bearer = request.header("Authorization").partition(" ")
        key = bearer.strip() if scheme.lower() == "bearer" else request.header("X-API-Key")
        cookies = (cookie.strip().partition("=") for cookie in request.header("Cookie").split(";"))
        token = key or next((value for name, _, value in cookies if name == cookie_name(request)), "")
        if not key and not credentials.same(credentials.csrf_token(token), request.header("X-CSRF-Token")):
            return None
        known_as = credentials.digest(token)
        identity = (self._seen.get(known_as) if to_perform else None) or self._identity_of(token)
        if identity and to_perform:
            self._seen[known_as] = identity
        return identity if identity and (identity.kind == "browser") != bool(key) else None

    def require_identity(self, request: HttpRequest, *, to_perform: bool = False) -> Identity:
        identity = self.identify(request, to_perform=to_perform)
        if identity is None:
            raise _unknown_caller()
        return identity

    def for_callers(self, refusal: Refusal) -> Refusal:
        """A store's faults name its file or its address, which is for the operator."""
        if self.local or not refusal.code.startswith(("STORE_", "DISK_")):
            return refusal
        print(refusal.message, file=sys.stderr)
        return Refusal(refusal.code, "The server cannot use its database now. Its log says why.")

    def has_data(self) -> bool:
        return True

    def signs(self, boards: Collection[str], in_full: bool) -> dict[str, Signs]:
        if not self.has_data():
            return {board: {"accounts": 0} for board in boards}
        with self.store.transaction(write=False) as db:
            return read_signs(Account(db, self.caller(db, 0), {}, writing=False), boards, in_full=in_full)

    @abstractmethod
    def _identity_of(self, token: str) -> Identity | None: ...

    @abstractmethod
    def caller(self, db: Database, user_id: int, session: str | None = None, client: str = "") -> Caller: ...

    @abstractmethod
    def perform(self, identity: Identity, order: WorkOrder) -> Any: ...


def _unknown_caller() -> Refusal:
    return Refusal("AUTH_REQUIRED", "Sign in, or send a valid key as `Authorization: Bearer KEY`.")


def cookie_name(request: HttpRequest) -> str:
    """Browsers share cookies between a host's ports, so each server names its own."""
    port = request.base_url.rpartition(":")[2]
    return "board_mcp" + (f"_{port}" if port.isdecimal() else "")


def is_postgres(database: str) -> bool:
    return "://" in database or "=" in database


def sqlite_path(settings: Settings, database: str) -> str:
    return os.path.abspath(os.path.expanduser(database or os.path.join(settings.home, "server.db")))


def open_store(settings: Settings, database: str) -> Store:
    if is_postgres(database):
        from board_mcp.store.postgres import PostgresStore  # SQLite needs no ctypes

        return PostgresStore(database)
    return QueuedSqliteStore(sqlite_path(settings, database))


def keep_session_alive(db: Database, user_id: int, session: str) -> None:
    until = clock.now() + STALL_AFTER
    db.execute(
        "INSERT INTO heartbeats (user_id, session, expires_at) VALUES (?, ?, ?) ON CONFLICT (user_id, session)"
        " DO UPDATE SET expires_at = excluded.expires_at WHERE heartbeats.expires_at < ?",
        *(user_id, session, until, until - 5 * clock.SECOND),
    )


class TeamService(Service):
    """All its state is in the store, so any number of processes can serve one team."""

    local = False

    def __init__(self, settings: Settings, options: Json) -> None:
        """`options` are those of `serve`. What they leave out comes from the `BOARD_MCP_*` variables."""
        super().__init__(settings)
        self.database: str = options.get("database") or settings.text("database")
        self.store = open_store(settings, self.database)
        self.behind_proxy = options.get("behindProxy") or settings.switch("behind-proxy")
        self.host_names |= {socket.gethostname().lower(), options.get("host", "").lower()}
        if address := options.get("publicUrl") or settings.text("public-url"):
            self.public_url = str(origin_of(address))
            self.host_names.add(origin_of(address).host)
            if address.partition("://")[2].partition("/")[2]:
                raise Refusal("INVALID_URL", f"The public URL can have no path: use {self.public_url}.")

    def _identity_of(self, token: str) -> Identity | None:
        with self.store.transaction(write=False) as db:
            return credentials.identity_of(db, token)

    def caller(self, db: Database, user_id: int, session: str | None = None, client: str = "") -> Caller:
        def is_running(holder_id: int, holder_session: str) -> bool:
            query = "SELECT 1 FROM heartbeats WHERE user_id = ? AND session = ? AND expires_at > ?"
            return bool(db.value(query, holder_id, holder_session, clock.now()))

        return Caller(user_id, session, client, is_running)

    def account(self, db: Database, user_id: int) -> Account:
        return Account(db, self.caller(db, user_id), {}, writing=True)

    def perform(self, identity: Identity, order: WorkOrder) -> Any:
        if order.operation.policy.get("only") == "administrator" and not identity.is_admin:
            raise Refusal("FORBIDDEN", "Only an administrator of this server can do that.")
        user_id, writing = identity.user_id, order.operation.effect is not Effect.READ
        once = (
            {"user_id": user_id, "uid": credentials.digest(order.request_id)}
            if writing and order.request_id
            else None
        )
        with self.store.transaction(write=writing) as db:
            if not credentials.is_in_force(db, identity):
                self._seen.clear()
                raise _unknown_caller()
            # Another replica that is still at work on this request makes the insert wait for its outcome.
            if once and not db.execute(
                "INSERT INTO answered_requests (user_id, uid, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                *(*once.values(), clock.now() + ANSWERS_KEPT),
            ):
                query = "SELECT answer FROM answered_requests WHERE user_id = ? AND uid = ?"
                if kept := db.value(query, *once.values()):
                    return unsealed(kept, order.request_id)
                raise Refusal(
                    "ANSWER_ERASED", "This change was made, and a purge has since erased its answer."
                )
            if writing and order.session:
                keep_session_alive(db, user_id, order.session)
            caller = self.caller(db, user_id, order.session, current_call().client)
            try:
                answer = perform_in(db, caller, order.target, order.operation, order.arguments)
            except NoBoardYet:
                return UnmadeBoard(
                    self.account(db, user_id), Presence("", resident=False), order.target
                ).perform(order.operation, order.arguments)
            if once:
                db.update("answered_requests", once, answer=sealed(answer, order.request_id))
            return answer


class LocalService(Service):
    """The embedded store as its one user, for the browser that brings the one-time token."""

    local = True
    store: SqliteStore

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.store = SqliteStore(os.path.join(settings.home, "boards.db"))
        self.presence = Presence(settings.home, resident=False)
        self._sessions: dict[str, str] = {}  # by the hash of their unused one-time tokens
        self._entered: set[str] = set()
        self._answers = AnswersInMemory()
        self.tasks = Tasks()

    def new_token(self) -> str:
        token = credentials.new_secret()
        self._sessions[credentials.digest(token)] = credentials.new_secret()
        return token

    def enter(self, token: str) -> str:
        """A browser session's token, in exchange for a one-time token."""
        session = self._sessions.pop(credentials.digest(token), None)
        if session is None:
            raise Refusal("LINK_INVALID", "This link has been used. Run the `web` command for a new one.")
        self._entered.add(credentials.digest(session))
        return session

    def has_data(self) -> bool:
        return self.store.exists()

    def _identity_of(self, token: str) -> Identity | None:
        return Identity(0, "browser", is_admin=True) if credentials.digest(token) in self._entered else None

    def caller(self, db: Database, user_id: int, session: str | None = None, client: str = "") -> Caller:
        return Caller(user_id, session, client, self.presence.is_session_running)

    def perform(self, identity: Identity, order: WorkOrder) -> Any:
        tracker = EmbeddedTracker(self.store, self.presence, order.target)
        if order.request_id:
            return self._answers.once(
                order.request_id, lambda: tracker.perform(order.operation, order.arguments)
            )
        return tracker.perform(order.operation, order.arguments)

"""The one seam that every board operation passes through, and the embedded board behind it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from board_mcp.board.access import NoBoardYet, add_organization, open_board, organizations
from board_mcp.board.cards.card import find_card
from board_mcp.board.claims.claim import claim_on
from board_mcp.board.transaction import Account, Board, Caller, Target
from board_mcp.store.database import Database, Store
from board_mcp.store.sqlite import IN_MEMORY, SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import OPERATIONS, Effect, Operation

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    Arguments = ParamSpec("Arguments")

Answer = TypeVar("Answer")
FIRST_ORGANIZATION = "Personal"


class Tracker(Protocol):
    """Runs `Board` and `Account` operations for one target. Arguments and answers are plain JSON."""

    is_shared: bool = False  # whether other people read what it is sent, so that local paths must stay out

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any: ...

    def run(
        self,
        function: Callable[Concatenate[Board, Arguments], Answer],
        /,
        *positional: Arguments.args,
        **arguments: Arguments.kwargs,
    ) -> Answer:
        """`perform`, type-checked. Arguments go by name, as they do over the network."""
        if positional:
            raise TypeError("give a board operation its arguments by name")
        answer: Answer = self.perform(OPERATIONS[function], arguments)
        return answer


def perform_in(
    db: Database, caller: Caller, target: Target, operation: Operation, arguments: Mapping[str, Any]
) -> Any:
    """Run an operation inside a transaction that the caller has begun."""
    current_call().stop_if_cancelled()
    account = Account(db, caller, target, writing=operation.effect is not Effect.READ)
    if operation.place == "Board":
        answer = perform_on(open_board(account, target), operation, arguments)
        if account.created_board:
            current_call().created_board = account.created_board
        return answer
    if account.writing:
        db.lock_board(0)
    return operation.invoke(account, arguments)


def perform_on(board: Board, operation: Operation, arguments: Mapping[str, Any]) -> Any:
    """Fix who acts, for the whole call, and run it."""
    board.caller = board.caller._replace(agent=_label_of(board, operation, arguments))
    return operation.invoke(board, arguments)


def _label_of(board: Board, operation: Operation, arguments: Mapping[str, Any]) -> str:
    label: str = arguments.get("agent") or board.agent
    if label == board.signature:  # it has seen its automatic label, and passes that
        label = board.agent
    if label or not operation.policy.get("as_holder"):
        return label
    claim = claim_on(board, find_card(board, arguments["card"]))
    if claim and (claim.in_this_process or claim.uid == arguments.get("claim")):
        return claim.agent
    return ""


class LocalUser(Protocol):
    """The person who owns an embedded store, and their processes."""

    def name(self) -> str: ...
    def session(self, *, writing: bool) -> str | None: ...
    def is_session_running(self, user_id: int, session: str) -> bool: ...


class EmbeddedTracker(Tracker):
    def __init__(self, store: SqliteStore, user: LocalUser, target: Target) -> None:
        self._store = store
        self._user = user
        self._target = target

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        writing = operation.effect is not Effect.READ
        if writing or self._store.exists():
            try:
                return self._perform_on(self._store, operation, arguments, writing=writing)
            except NoBoardYet:
                pass
        return self._read_as_if_new(operation, arguments)

    def _perform_on(
        self, store: Store, operation: Operation, arguments: Mapping[str, Any], *, writing: bool
    ) -> Any:
        session = self._user.session(writing=writing)
        with store.transaction(write=writing) as db:
            return perform_in(
                db, self._caller(db, session, may_enrol=writing), self._target, operation, arguments
            )

    def _read_as_if_new(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        """A read stores nothing, so it is answered by an empty board in memory."""
        with closing(SqliteStore(IN_MEMORY)) as scratch, scratch.transaction(write=True) as db:
            caller = self._caller(db, None, may_enrol=True)
            if operation.place == "Board" and "project" in self._target:
                open_board(Account(db, caller, self._target, writing=True), self._target)
            # Without ids, nothing can be linked to what is about to vanish.
            db.execute("UPDATE boards SET uid = ''")
            db.execute("UPDATE organizations SET uid = ''")
            return perform_in(db, caller, self._target, operation, arguments)

    def _caller(self, db: Database, session: str | None, *, may_enrol: bool) -> Caller:
        known_id = db.value("SELECT id FROM users WHERE is_local = 1 ORDER BY id LIMIT 1")
        if known_id is None and not may_enrol:
            raise NoBoardYet
        user_id = known_id or db.insert("users", name=self._user.name(), is_local=1)
        caller = Caller(user_id, session, current_call().client, self._user.is_session_running)
        if known_id is None:
            add_organization(Account(db, caller, self._target, writing=True), FIRST_ORGANIZATION)
        return caller


class UnmadeBoard(EmbeddedTracker):
    """A team's board before its project's first write, which an empty one in memory stands in for."""

    def __init__(self, account: Account, user: LocalUser, target: Target) -> None:
        super().__init__(SqliteStore(IN_MEMORY), user, target)
        self._account = account

    def _caller(self, db: Database, session: str | None, *, may_enrol: bool) -> Caller:
        account, caller = self._account, super()._caller(db, session, may_enrol=may_enrol)
        names = [org["name"] for org in organizations(account)]
        db.execute("UPDATE users SET name = ?", account.user_name(account.user_id))
        db.execute("UPDATE organizations SET name = ?", names[0] if len(names) == 1 else "")
        return caller

"""What an operation that runs beside the data is given: one transaction, as one user."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from board_mcp.board.vocabulary import CARDS_PER_BOARD
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.calls import PERSONS_CLIENTS
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import compact


class Target(TypedDict, total=False):
    """Which board a call is for: one that is named, or a project's own."""

    source: str  # argument, name (which no prefix matches), selection, link, config, repository or none
    org: str
    board: str
    project: str
    name: str  # for the project's own board, if it has to be made


class Caller(NamedTuple):
    user_id: int
    session: str | None  # the process that will hold this caller's claims, if there is one
    client: str
    is_running: Callable[[int, str], bool]  # whether that user's session still has its process
    agent: str = ""  # the label under which the call is recorded


def automatic_label(client: str, session: str | None) -> str:
    """What history calls an agent that gives no label: its client, and the start of its session. None is a person's."""
    if client in PERSONS_CLIENTS or not (client or session):
        return ""
    name = "-".join(client.lower().split())[:24] or "agent"
    return f"{name}-{session[:4]}" if session else name


class Account:
    """For operations above any one board."""

    def __init__(self, db: Database, caller: Caller, target: Target, *, writing: bool) -> None:
        self.db = db
        self.caller = caller
        self.user_id = caller.user_id
        self.target = target
        self.writing = writing
        self.now = clock.now()
        self.created_board: dict[str, str] | None = None  # the project's own, by this transaction
        self._user_names: dict[int | None, str | None] = {None: None}

    def user_name(self, user_id: int | None) -> str | None:
        if user_id not in self._user_names:
            self._user_names[user_id] = self.db.value("SELECT name FROM users WHERE id = ?", user_id)
        return self._user_names[user_id]


class Column(NamedTuple):
    id: int
    name: str
    role: str


class Board(Account):
    is_mirror = False  # a copy of another system's tasks

    def __init__(self, account: Account, row: Row) -> None:
        super().__init__(account.db, account.caller, account.target, writing=account.writing)
        if self.writing:  # "oldest first" and "since the last completion" compare the times of writes
            self.now = clock.distinct_now()
        self.id: int = row["id"]
        self.uid: str = row["uid"]
        self.name: str = row["name"]
        self.prefix: str = row["prefix"]
        self.org_id: int = row["org_id"]
        self.first_id = self.id * CARDS_PER_BOARD
        self.last_id = self.first_id + CARDS_PER_BOARD - 1
        self._running: dict[tuple[int, str], bool] = {}
        self.reload_columns()

    def is_running(self, user_id: int, session: str) -> bool:
        """Asked once in a transaction, however many claims the session holds."""
        if (user_id, session) not in self._running:
            self._running[user_id, session] = self.caller.is_running(user_id, session)
        return self._running[user_id, session]

    @property
    def agent(self) -> str:
        """The label that the caller gave, which is part of a claim's identity."""
        return self.caller.agent

    @property
    def signature(self) -> str:
        """The label that is recorded with what the caller does."""
        return self.agent or automatic_label(self.caller.client, self.caller.session)

    @property
    def is_person(self) -> bool:
        return self.caller.client in PERSONS_CLIENTS and not self.agent

    def reload_columns(self) -> None:
        rows = self.db.rows(
            "SELECT id, name, role FROM columns WHERE board_id = ? ORDER BY position", self.id
        )
        self.columns = {row[0]: Column(*row) for row in rows}

    def key(self, card_id: int) -> str:
        return f"{self.prefix}-{card_id - self.first_id}"

    def record(
        self,
        card_id: int | None,
        kind: str,
        text: str | None = None,
        states: tuple[str | None, str | None] = (None, None),
        /,
        **data: object,
    ) -> int:
        """Append to the event log, which history, reports and live views read."""
        given = {name: value for name, value in data.items() if value is not None}
        return self.db.insert(
            "events",
            board_id=self.id,
            card_id=card_id,
            at=self.now,
            user_id=self.user_id,
            agent=self.signature or None,
            kind=kind,
            from_state=states[0],
            to_state=states[1],
            text=text or None,
            data=compact(given) if given else None,
        )

    def setting(self, name: str) -> Any:
        stored = self.db.value(
            "SELECT value FROM board_settings WHERE board_id = ? AND name = ?", self.id, name
        )
        return None if stored is None else json.loads(stored)

    def set_setting(self, name: str, value: object) -> None:
        self.db.execute(
            "INSERT INTO board_settings (board_id, name, value) VALUES (?, ?, ?)"
            " ON CONFLICT (board_id, name) DO UPDATE SET value = excluded.value",
            self.id,
            name,
            compact(value),
        )

    def author(self, row: Row) -> str | None:
        """Who wrote a row that has `user_id` and `agent`."""
        return self.actor_name(row["user_id"], row["agent"])

    def actor_name(self, user_id: int | None, agent: str | None) -> str | None:
        name = self.user_name(user_id)
        return f"{name} ({agent})" if agent else name

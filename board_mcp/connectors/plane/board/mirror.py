"""A Plane project copied into a local board, on which the claim and gate rules run as they do on any other.

Plane has the truth about tasks. The copy adds what Plane cannot hold: claims, baselines and receipts.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from board_mcp.board.cards.card import Body, save_body
from board_mcp.board.cards.labels import set_labels
from board_mcp.board.links import readiness
from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.board.transaction import Account, Board, Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, CLOSEDNESS, DELETED, OPEN, PRIORITIES
from board_mcp.connectors.plane.items import Task, moment
from board_mcp.connectors.plane.projects import Project, role_of
from board_mcp.connectors.plane.writes import digest
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.files import locked
from board_mcp.workspace.machine import Machine

ME = HOME = ORG = 1  # the first row of each table
_UNREADABLE = "a task of a project that you cannot read"


class _Board(Board):
    def key(self, card_id: int) -> str:
        """A blocker from another project is on a board of its own."""
        board_id, number = divmod(card_id, CARDS_PER_BOARD)
        if board_id == HOME:
            return super().key(card_id)
        prefix = self.db.value("SELECT prefix FROM boards WHERE id = ?", board_id)
        return f"{prefix}-{number}" if number else _UNREADABLE


class _Rehearsed(Exception):
    pass


def card_id(task: Task) -> int:
    return HOME * CARDS_PER_BOARD + int(task.item["sequence_id"])


class Mirror:
    def __init__(self, machine: Machine, project: Project, store: SqliteStore) -> None:
        self._presence, self._project, self._store = machine.presence, project, store
        self._me = project.plane.me()

    @contextmanager
    def board(self, *, rehearsal: bool = False) -> Iterator[Board]:
        """One transaction, which must not span a request. A rehearsal is rolled back."""
        session = self._presence.session(writing=True)
        with suppress(_Rehearsed), self._store.transaction(write=True) as db:
            caller = Caller(ME, session, current_call().client, self._presence.is_alive)
            account = Account(db, caller, {}, writing=True)
            if not db.value("SELECT 1 FROM users"):
                db.insert("users", name=self._me["display_name"], is_local=1)
                db.insert("organizations", uid="plane", name=self._project.plane.login.workspace)
                db.insert("members", user_id=ME, org_id=ORG, role="owner")
                _board_id(account, self._project.id, self._project.identifier)
            db.update("boards", {"id": HOME}, name=self._project.row["name"], prefix=self._project.identifier)
            yield _Board(account, db.rows("SELECT * FROM boards WHERE id = ?", HOME)[0])
            if rehearsal:
                raise _Rehearsed

    def copy(self, tasks: Sequence[Task], *, whole: bool = False) -> None:
        """Bring these tasks up to date. If they are the `whole` project, also its tree, and drop the others."""
        rows = {card_id(task): self._values(task) for task in tasks}
        states = self._project.all("state")
        if whole:
            for child, parent in _parents(tasks).items():
                rows[child]["parent_id"] = parent
        with self.board() as board:
            columns = _columns(board, states)
            people = {
                name: user for user, name in board.db.rows("SELECT id, name FROM users WHERE id <> ?", ME)
            }
            for values in rows.values():
                name = values["assignee_id"]
                if isinstance(name, str):
                    values["assignee_id"] = people[name] = people.get(name) or board.db.insert(
                        "users", name=name
                    )
                values["column_id"] = columns.get(values["column_id"], min(columns.values()))
            if whole:
                known = board.db.column("SELECT id FROM cards WHERE board_id = ? AND closed <> 2", HOME)
                rows.update(
                    {gone: {"state": "deleted", "closed": DELETED} for gone in known if gone not in rows}
                )
            _save(board, rows)
            board.db.execute(
                "DELETE FROM claims WHERE NOT EXISTS"
                " (SELECT 1 FROM cards c WHERE c.id = card_id AND c.state IN ('doing', 'review'))"
            )

    def _values(self, task: Task) -> Json:
        """With the assignee's name and the state's, for `copy` to turn into ids."""
        item = task.item
        state = task.project.by_id("state", item["state"]) if item["state"] else None
        role = role_of(state) if state else "backlog"
        others = None if self._me["id"] in item["assignees"] else ", ".join(task.names("member", "assignees"))
        return {
            "column_id": state and state["name"],
            "state": role,
            "closed": CLOSEDNESS.get(role, OPEN),
            "priority": PRIORITIES.index(item["priority"])
            if item["priority"] != "none"
            else len(PRIORITIES) - 1,
            "position": item["sequence_id"] + (CARDS_PER_BOARD if item["priority"] == "none" else 0),
            "assignee_id": ME if others is None else others or None,
            "due": item["target_date"],
            "title": item["name"],
            "blocked": 0,
            "blocked_reason": None,
            "created_at": moment(item["created_at"]) // 1000,
            "updated_at": moment(item["updated_at"]) // 1000,
            **({} if role == "done" else {"ground": None, "verified": None}),
        }

    def copy_text(self, task: Task) -> None:
        description, labels = task.description().markdown, task.names("label", "labels")
        with self.board() as board:
            save_body(board, card_id(task), Body(description, {}))
            set_labels(board, card_id(task), labels)

    def set_blockers(self, task: Task, own: Sequence[Task], foreign: Sequence[Task | None]) -> None:
        """None stands for a blocker that cannot be read, which counts as open."""
        abroad = [(other, self._values(other) if other else _unknown_task()) for other in foreign]
        with self.board() as board:
            # It waits for its descendants anyway; as blockers they would come to wait for themselves.
            family = readiness.with_descendants(board, [card_id(task)])
            needed = set(map(card_id, own)).difference(family)
            for other, values in abroad:
                place = (other.project.id, other.project.identifier) if other else ("unreadable", "")
                other_id = _board_id(board, *place) * CARDS_PER_BOARD + (
                    other.item["sequence_id"] if other else 0
                )
                _save(board, {other_id: {**values, "column_id": min(board.columns), "assignee_id": None}})
                needed.add(other_id)
            board.db.execute("DELETE FROM dependencies WHERE card_id = ?", card_id(task))
            for needs_id in needed:
                board.db.insert("dependencies", card_id=card_id(task), needs_id=needs_id)
            readiness.refresh(board, family)

    def drop_claim(self, task: Task) -> None:
        with self.board() as board:
            board.db.execute("DELETE FROM claims WHERE card_id = ?", card_id(task))


@contextmanager
def open_mirror(machine: Machine, project: Project) -> Iterator[Mirror]:
    """One call at a time on this machine, so that none takes another's half-made claim for a change in Plane."""
    name = digest(project.plane.login.server, project.id, project.plane.me()["id"])
    path = os.path.join(machine.settings.home, "plane", name)
    store = SqliteStore(f"{path}.db")
    with locked(f"{path}.turn"):
        try:
            yield Mirror(machine, project, store)
        finally:
            store.close()


def _unknown_task() -> Json:
    times = {"created_at": 0, "updated_at": 0}
    return {"state": "backlog", "closed": OPEN, "priority": 0, "position": 0, "title": _UNREADABLE, **times}


def _board_id(account: Account, uid: str, prefix: str) -> int:
    known = account.db.value("SELECT id FROM boards WHERE uid = ? OR prefix = ?", uid, prefix)
    return int(
        known or account.db.insert("boards", uid=uid, org_id=ORG, name=prefix, prefix=prefix, created_at=0)
    )


def _columns(board: Board, states: list[Json]) -> dict[str, int]:
    """One for each state, by name. That of a state which is gone stays, with no role, for cards not yet copied."""
    known = {column.name: column.id for column in board.columns.values()}
    wanted = {state["name"]: (role_of(state), position) for position, state in enumerate(states)}
    for name in {**wanted, **known}:
        role, position = wanted.get(name, ("", len(states)))
        if name in known:
            board.db.update("columns", {"id": known[name]}, role=role, position=position)
        else:
            known[name] = board.db.insert("columns", board_id=HOME, name=name, role=role, position=position)
    return known


def _parents(tasks: Sequence[Task]) -> dict[int, int | None]:
    """Plane lets parents form a loop, which the board's rules must never meet."""
    ids = {task.item["id"]: card_id(task) for task in tasks}
    parents = {card_id(task): ids.get(task.item["parent"]) for task in tasks}
    for child in parents:
        above: int | None = child
        for _ in range(MAX_DEPTH):
            above = above and parents[above]
        if above:
            parents[child] = None
    return parents


def _save(board: Board, rows: dict[int, Json]) -> None:
    known = {row["id"]: row for row in board.db.rows_among("SELECT * FROM cards WHERE id IN ({among})", rows)}
    shifted: list[int] = []
    parents: list[int | None] = []
    for row_id, values in rows.items():
        old = known.get(row_id)
        changes = {name: value for name, value in values.items() if old is None or old[name] != value}
        if old is None:
            board.db.insert("cards", id=row_id, board_id=row_id // CARDS_PER_BOARD, type="task", **values)
            save_body(board, row_id, Body("", {}))
        elif changes:
            board.db.update("cards", {"id": row_id}, **changes)
        if "closed" in changes or "parent_id" in changes:
            shifted.append(row_id)
            parents += [old["parent_id"] if old else None, values.get("parent_id")]
    dependents = board.db.rows_among("SELECT card_id FROM dependencies WHERE needs_id IN ({among})", shifted)
    touched = readiness.with_descendants(board, {*shifted, *(row[0] for row in dependents)})
    readiness.refresh(board, [*touched, *parents])

"""A Plane project copied into a local board, on which the claim and gate rules run as they do on any other.

Plane has the truth about tasks. The copy adds what Plane cannot hold: claims, baselines and receipts.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from board_mcp.board.cards.card import Body, save_body
from board_mcp.board.cards.labels import set_labels
from board_mcp.board.claims.changes import end_claim
from board_mcp.board.columns.roles import mirror_columns
from board_mcp.board.links.structure import MAX_DEPTH, mirror_dependencies
from board_mcp.board.mirror import HOME, ME, MirroredBoard, MirrorIdentity, board_for, copy_cards, users_named
from board_mcp.board.transaction import Board, Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, CLOSEDNESS, OPEN, PRIORITIES
from board_mcp.connectors.plane.items import Task, moment
from board_mcp.connectors.plane.projects import Project, role_of
from board_mcp.connectors.plane.writes import digest
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.files import locked
from board_mcp.workspace.machine import Machine

_UNREADABLE = "a task of a project that you cannot read"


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
            caller = Caller(ME, session, current_call().client, self._presence.is_session_running)
            project, user = self._project, self._me["display_name"]
            identity = MirrorIdentity(
                user, project.plane.login.workspace, project.id, project.row["name"], project.identifier
            )
            yield MirroredBoard(db, caller, identity, _UNREADABLE)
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
            columns = mirror_columns(board, {state["name"]: role_of(state) for state in states})
            assignees = (values["assignee_id"] for values in rows.values())
            people = users_named(board, (name for name in assignees if isinstance(name, str)))
            for values in rows.values():
                values["assignee_id"] = people.get(values["assignee_id"], values["assignee_id"])
                values["column_id"] = columns.get(values["column_id"], min(columns.values()))
            copy_cards(board, rows, whole=whole)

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
            needed = set(map(card_id, own))
            for other, values in abroad:
                place = (other.project.id, other.project.identifier) if other else ("unreadable", "")
                other_id = board_for(board.db, *place) * CARDS_PER_BOARD + (
                    other.item["sequence_id"] if other else 0
                )
                copy_cards(
                    board, {other_id: {**values, "column_id": min(board.columns), "assignee_id": None}}
                )
                needed.add(other_id)
            mirror_dependencies(board, card_id(task), needed)

    def drop_claim(self, task: Task) -> None:
        with self.board() as board:
            end_claim(board, card_id(task))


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

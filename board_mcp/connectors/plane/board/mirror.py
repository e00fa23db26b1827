"""A Plane project copied into a local board, on which the claim and gate rules run as they do on any other.

Plane has the truth about tasks. The copy adds what Plane cannot hold: claims, baselines, receipts and holds.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from board_mcp.board.cards.card import Body, load_body, load_card, save_body
from board_mcp.board.links.structure import mirror_dependencies
from board_mcp.board.mirror import (
    ME,
    MirroredBoard,
    MirrorIdentity,
    board_for,
    card_ids,
    copy_cards,
)
from board_mcp.board.transaction import Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, OPEN
from board_mcp.connectors.plane.board.copying import (
    GONE,
    Copies,
    PendingCopy,
    card_id,
    card_values,
    column_roles,
    in_a_like_column,
)
from board_mcp.connectors.plane.cache import CachedChange
from board_mcp.connectors.plane.client import digest
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import PlaneProject, Projects
from board_mcp.connectors.plane.syncing import Listing
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.workspace.machine import Machine

_UNREADABLE = "a task of a project that you cannot read"


class Rehearsed(Exception):
    """Rolls back a transaction of the mirror, and goes no further."""


class Mirror:
    def __init__(
        self, machine: Machine, projects: Projects, project: PlaneProject, store: SqliteStore
    ) -> None:
        self._presence, self._projects, self._project, self._store = (
            machine.presence,
            projects,
            project,
            store,
        )
        self._me, self._cache = project.plane.me(), project.plane.cache

    @contextmanager
    def board(self) -> Iterator[MirroredBoard]:
        """One transaction, which must not span a request."""
        session = self._presence.session(writing=True)
        with suppress(Rehearsed), self._store.transaction(write=True) as db:
            caller = Caller(ME, session, current_call().client, self._presence.is_session_running)
            project, user = self._project, self._me["display_name"]
            identity = MirrorIdentity(
                user, project.plane.login.workspace, project.id, project.row["name"], project.identifier
            )
            yield MirroredBoard(db, caller, identity, _UNREADABLE)

    def sync(self, *also: int) -> None:
        """Copy what has changed in the cache. All is copied anew when the cache or the states are others."""
        with self.board() as board:
            source, stamp = board.setting("copied") or ("", 0)
            pending = PendingCopy(board)
        expired = pending.expire()
        newest, changes = self._cache.changes_since(stamp)
        for change in changes:  # an unknown state makes the states be read again
            if change.item and change.project == self._project.id:
                self._project.group(change.item)
        roles = column_roles(self._project)
        present_source = digest(self._cache.uid(), list(roles.items()))
        if source != present_source:
            newest, changes = self._cache.changes_since(0)
        elif not (changes or expired or also):
            return
        home = self._project.id
        changes += [
            CachedChange(home, number, self._cache.with_number(home, number)) for number in (*expired, *also)
        ]
        copies = Copies(self._projects, self._project, changes)
        with self.board() as board:
            copies.store(board, roles, pending)
            pending.save(board)
            board.set_setting("copied", [present_source, newest])

    def drop_unlisted(self) -> None:
        """Once for each cache: the cards of tasks that were gone before it was first read."""
        uid = self._cache.uid()
        with self.board() as board:
            if board.setting("listed") != uid and Listing(self._project).is_whole:
                listed = set(map(card_id, self._cache.numbers(self._project.id)))
                copy_cards(board, {gone: dict(GONE) for gone in card_ids(board) if gone not in listed})
                board.set_setting("listed", uid)

    def is_pending(self, number: int) -> bool:
        with self.board() as board:
            return PendingCopy(board).state_of(number) is not None

    def set_pending(self, number: int, state_id: str | None) -> None:
        with self.board() as board:
            set_pending(board, number, state_id)

    def copy_text(self, task: Task) -> None:
        description = task.description().markdown
        with self.board() as board:
            body = load_body(board, load_card(board, card_id(task.number)))
            if body.description != description:
                save_body(board, card_id(task.number), Body(description, body.lists))

    def set_blockers(self, task: Task, own: Sequence[Task], foreign: Sequence[Task | None]) -> None:
        """None stands for a blocker that cannot be read, which counts as open."""
        abroad = [(other, card_values(other) if other else _unknown_task()) for other in foreign]
        with self.board() as board:
            needed = {card_id(other.number) for other in own}
            for other, values in abroad:
                place = (other.project.id, other.project.identifier) if other else ("unreadable", "")
                other_id = board_for(board.db, *place) * CARDS_PER_BOARD + (other.number if other else 0)
                copy_cards(board, {other_id: in_a_like_column(board, values)})
                needed.add(other_id)
            mirror_dependencies(board, card_id(task.number), needed)


def set_pending(board: MirroredBoard, number: int, state_id: str | None) -> None:
    pending = PendingCopy(board)
    pending.set(number, state_id)
    pending.save(board)


def mirror_path(machine: Machine, project: PlaneProject) -> str:
    name = digest(project.plane.login.server, project.id, project.plane.me()["id"])
    return os.path.join(machine.settings.home, "plane", name)


@contextmanager
def open_mirror(machine: Machine, projects: Projects, project: PlaneProject) -> Iterator[Mirror]:
    """Only a call that has its turn (turns.py) may sync it."""
    with closing(SqliteStore(f"{mirror_path(machine, project)}.db")) as store:
        yield Mirror(machine, projects, project, store)


def _unknown_task() -> Json:
    times = {"created_at": 0, "updated_at": 0}
    return {"state": "backlog", "closed": OPEN, "priority": 0, "position": 0, "title": _UNREADABLE, **times}

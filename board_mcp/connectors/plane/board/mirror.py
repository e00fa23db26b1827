"""A Plane project copied into a local board, on which the claim and gate rules run as they do on any other.

Plane has the truth about tasks. The copy adds what Plane cannot hold: claims, baselines, receipts and holds.

A move is written to Plane before it is kept here. In between it is *pending*: if Plane's answer is lost and the
task then shows the new state, the card stays as it was for a while, so that the same call can be repeated.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from board_mcp.board.cards.card import Body, Card, load_body, load_card, save_body
from board_mcp.board.cards.labels import set_labels
from board_mcp.board.claims.claim import claims_of
from board_mcp.board.columns.roles import mirror_columns
from board_mcp.board.links.structure import mirror_dependencies
from board_mcp.board.mirror import (
    HOME,
    ME,
    MirroredBoard,
    MirrorIdentity,
    board_for,
    card_ids,
    copied_cards,
    copy_cards,
    users_named,
)
from board_mcp.board.transaction import Caller
from board_mcp.board.vocabulary import CARDS_PER_BOARD, CLOSEDNESS, DELETED, OPEN, PRIORITIES
from board_mcp.connectors.plane.cache import Change, moment
from board_mcp.connectors.plane.client import digest
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import Project, Projects, role_of
from board_mcp.connectors.plane.syncing import Listing
from board_mcp.store.sqlite import SqliteStore
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import locked
from board_mcp.workspace.machine import Machine

CHANGED_IN_PLANE = "changed_in_plane"  # the event that says why a claim has ended
_UNREADABLE = "a task of a project that you cannot read"
_GONE = {"state": "deleted", "closed": DELETED}
_PLACE = ("column_id", "state", "closed", "assignee_id")
_PENDING_AGE = clock.HOUR
_TURN_SECONDS = 90


class Rehearsed(Exception):
    """Rolls back a transaction of the mirror, and goes no further."""


def card_id(number: int) -> int:
    return HOME * CARDS_PER_BOARD + number


class Mirror:
    def __init__(self, machine: Machine, projects: Projects, project: Project, store: SqliteStore) -> None:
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
            pending: Json = board.setting("pending") or {}
        expired = [int(number) for number, (_, at) in pending.items() if clock.now() - at > _PENDING_AGE]
        newest, changes = self._cache.changes_since(stamp)
        for change in changes:  # an unknown state makes the states be read again
            if change.item and change.project == self._project.id:
                self._project.group(change.item)
        roles = self._roles()
        present_source = digest(self._cache.uid(), list(roles.items()))
        is_anew = source != present_source
        if is_anew:
            newest, changes = self._cache.changes_since(0)
        elif not (changes or expired or also):
            return
        changes += self._as_cached([*expired, *also])
        rows, labels = self._rows(changes, with_children=not is_anew)
        with self.board() as board:
            columns = mirror_columns(board, roles)
            board.reload_columns()
            for number in expired:
                del pending[str(number)]
            self._copy(board, rows, columns, pending)
            for number, names in labels.items():
                if names or not is_anew or source:
                    set_labels(board, card_id(number), names)
            board.set_setting("pending", pending)
            board.set_setting("copied", [present_source, newest])

    def drop_unlisted(self) -> None:
        """Once for each cache: the cards of tasks that were gone before it was first read."""
        uid = self._cache.uid()
        with self.board() as board:
            if board.setting("listed") != uid and Listing(self._project).is_whole:
                listed = set(map(card_id, self._cache.numbers(self._project.id)))
                copy_cards(board, {gone: dict(_GONE) for gone in card_ids(board) if gone not in listed})
                board.set_setting("listed", uid)

    def _roles(self) -> dict[str, str]:
        """Where Plane has no state for review, a card waits for one here, and stays in progress there."""
        roles = {state["name"]: role_of(state) for state in self._project.all("state")}
        doing = [name for name, role in roles.items() if role == "doing"]
        if doing and "review" not in roles.values():
            roles[f"{doing[0]} (for review)"] = "review"
        return roles

    def _as_cached(self, numbers: Sequence[int]) -> list[Change]:
        home = self._project.id
        return [Change(home, number, self._cache.with_number(home, number)) for number in numbers]

    def _rows(
        self, changes: list[Change], *, with_children: bool
    ) -> tuple[dict[tuple[str, int], Json], dict[int, list[str]]]:
        """The cards' values by project and number, and this project's labels by number."""
        home = self._project.id
        own = {
            change.item["id"]: change.number for change in changes if change.item and change.project == home
        }
        if with_children:  # one may have been copied before its parent was known
            children = self._cache.children(*own)
            changes = [*changes, *(Change(item["project"], item["sequence_id"], item) for item in children)]
            parents = {change.item["parent"] for change in changes if change.item} - {None, *own}
            own.update(self._cache.numbers_by_id(home, parents))
        rows: dict[tuple[str, int], Json] = {}
        labels: dict[int, list[str]] = {}
        for project_id, number, item in changes:
            project = self._project if project_id == home else self._projects.with_id(project_id)
            if item is None or project is None:
                rows[project_id, number] = dict(_GONE)
                continue
            task, parent = Task(project, item), own.get(item["parent"])
            if project_id == home:
                rows[home, number] = {**self._own_values(task), "parent_id": parent and card_id(parent)}
                labels[number] = task.names("label", "labels")
            else:
                rows[project_id, number] = {**_values(task), "parent_id": parent and card_id(parent)}
        return rows, labels

    def _own_values(self, task: Task) -> Json:
        """With names where `_copy` puts ids, and with what it takes out again."""
        item = task.item
        state = task.project.by_id("state", item["state"]) if item["state"] else None
        others = None if self._me["id"] in item["assignees"] else ", ".join(task.names("member", "assignees"))
        return {
            **_values(task),
            "column_id": state and state["name"],
            "assignee_id": ME if others is None else others or None,
            "plane_state": item["state"],
            "changed_by": item.get("updated_by") and task.project.name("member", item["updated_by"]),
        }

    def _copy(
        self, board: MirroredBoard, rows: dict[tuple[str, int], Json], columns: dict[str, int], pending: Json
    ) -> None:
        boards = dict(map(tuple, board.db.rows("SELECT uid, id FROM boards")))
        for project_id in {project_id for (project_id, _), values in rows.items() if values.get("parent_id")}:
            project = self._projects.with_id(project_id)
            boards[project_id] = board_for(
                board.db, project_id, project.identifier if project else project_id
            )
        by_id = {
            boards[project_id] * CARDS_PER_BOARD + number: values
            for (project_id, number), values in rows.items()
            if project_id in boards
        }
        cards = {card.id: card for card in copied_cards(board, by_id)}
        names = (values.get("assignee_id") for values in by_id.values())
        people = users_named(board, (name for name in names if isinstance(name, str)))
        claimed = claims_of(board, list(cards))
        for each, values in list(by_id.items()):
            card, is_own = cards.get(each), each // CARDS_PER_BOARD == HOME
            if card is None and (values["state"] == "deleted" or not (is_own or values["parent_id"])):
                del by_id[each]
            elif not is_own:
                values["column_id"] = min(columns.values())
            elif values["state"] != "deleted":
                values["assignee_id"] = people.get(values["assignee_id"], values["assignee_id"])
                values["column_id"] = columns.get(values["column_id"], min(columns.values()))
                state_id, changed_by = values.pop("plane_state"), values.pop("changed_by")
                number = str(each - board.first_id)
                if card and pending.get(number, [None])[0] == state_id:
                    by_id[each] = {name: values[name] for name in values if name not in _PLACE}
                elif card:
                    if values["state"] != card.state:
                        pending.pop(number, None)
                    self._keep_what_plane_lacks(card, values)
                    if each in claimed and values["state"] not in ("doing", "review"):
                        column = board.columns[values["column_id"]].name
                        text = f"{changed_by or 'Someone'} moved {card.key} to {column} in Plane"
                        board.record(each, CHANGED_IN_PLANE, text)
        copy_cards(board, by_id)

    def _keep_what_plane_lacks(self, card: Card, values: Json) -> None:
        has_no_review_state = all(role_of(state) != "review" for state in self._project.all("state"))
        if (card.state, values["state"]) == ("review", "doing") and has_no_review_state:
            values.update(state=card.state, column_id=card.column_id)
        if values["state"] not in (card.state, "backlog"):  # where a blocked task waits
            values.update(blocked=0, blocked_reason=None)
        if values["state"] != "done":
            values.update(ground=None, verified=None)

    def is_pending(self, number: int) -> bool:
        with self.board() as board:
            return str(number) in (board.setting("pending") or {})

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
        abroad = [(other, _values(other) if other else _unknown_task()) for other in foreign]
        with self.board() as board:
            needed = {card_id(other.number) for other in own}
            for other, values in abroad:
                place = (other.project.id, other.project.identifier) if other else ("unreadable", "")
                other_id = board_for(board.db, *place) * CARDS_PER_BOARD + (other.number if other else 0)
                copy_cards(board, {other_id: {**values, "column_id": min(board.columns)}})
                needed.add(other_id)
            mirror_dependencies(board, card_id(task.number), needed)


def set_pending(board: MirroredBoard, number: int, state_id: str | None) -> None:
    pending = {key: move for key, move in (board.setting("pending") or {}).items() if key != str(number)}
    board.set_setting("pending", {**pending, str(number): [state_id, clock.now()]} if state_id else pending)


@contextmanager
def open_mirror(machine: Machine, projects: Projects, project: Project) -> Iterator[Mirror]:
    """One call at a time on this machine, so that none takes another's half-made claim for a change in Plane."""
    name = digest(project.plane.login.server, project.id, project.plane.me()["id"])
    path = os.path.join(machine.settings.home, "plane", name)
    store = SqliteStore(f"{path}.db")
    with locked(f"{path}.turn", _TURN_SECONDS):
        try:
            mirror = Mirror(machine, projects, project, store)
            mirror.sync()
            yield mirror
        finally:
            store.close()


def _values(task: Task) -> Json:
    item = task.item
    state = task.project.by_id("state", item["state"]) if item["state"] else None
    role, has_priority = role_of(state) if state else "backlog", item["priority"] != "none"
    return {
        "state": role,
        "closed": CLOSEDNESS.get(role, OPEN),
        "priority": PRIORITIES.index(item["priority"]) if has_priority else len(PRIORITIES) - 1,
        "position": task.number + (0 if has_priority else CARDS_PER_BOARD),
        "due": item["target_date"],
        "title": item["name"],
        "created_at": moment(item["created_at"]) // 1000,
        "updated_at": moment(item["updated_at"]) // 1000,
    }


def _unknown_task() -> Json:
    times = {"created_at": 0, "updated_at": 0}
    return {"state": "backlog", "closed": OPEN, "priority": 0, "position": 0, "title": _UNREADABLE, **times}

"""From tasks in the cache to cards on the mirror."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from board_mcp.board.cards.card import Card
from board_mcp.board.cards.labels import labels_of, set_labels
from board_mcp.board.claims.claim import STATES_WITH_A_CLAIM, claims_of
from board_mcp.board.columns.roles import mirror_columns
from board_mcp.board.mirror import HOME, ME, MirroredBoard, board_for, copied_cards, copy_cards, users_named
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CARDS_PER_BOARD, CLOSEDNESS, DELETED, OPEN, PRIORITIES
from board_mcp.connectors.plane.cache import CachedChange, moment
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import PlaneProject, Projects, role_of
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock

CHANGED_IN_PLANE = "changed_in_plane"  # the event that says why a claim has ended
GONE = {"state": "deleted", "closed": DELETED}
_PENDING_AGE = clock.HOUR


class PendingCopy:
    """Moves that are being written to Plane, and are not kept here yet.

    If Plane's answer is lost and the task then shows the new state, its card stays as it was for a while, so that
    the same call can be repeated.
    """

    def __init__(self, board: Board) -> None:
        self._moves: dict[str, tuple[str, int]] = board.setting("pending") or {}

    def state_of(self, number: int) -> str | None:
        move = self._moves.get(str(number))
        return move[0] if move else None

    def set(self, number: int, state_id: str | None) -> None:
        self._moves.pop(str(number), None)
        if state_id:
            self._moves[str(number)] = state_id, clock.now()

    def expire(self) -> list[int]:
        expired = [int(number) for number, (_, at) in self._moves.items() if clock.now() - at > _PENDING_AGE]
        for number in expired:
            self.set(number, None)
        return expired

    def save(self, board: Board) -> None:
        board.set_setting("pending", self._moves)


class _Own(NamedTuple):
    """A task of the linked project, with its names looked up."""

    values: Json
    state_id: str | None
    column: str | None
    other_assignees: str | None  # None if the key's owner is among them
    labels: list[str]
    changed_by: str | None


class Copies:
    """Made outside a transaction, since looking up a name may take a request."""

    def __init__(self, projects: Projects, home: PlaneProject, changes: list[CachedChange]) -> None:
        cache, self._home = home.plane.cache, home
        own_ids = [change.item["id"] for change in changes if change.item and change.project == home.id]
        # A child may have been copied before its parent was known.
        children = [
            CachedChange(item["project"], item["sequence_id"], item) for item in cache.children(*own_ids)
        ]
        changes = [*changes, *children]
        parents = cache.numbers_by_id(
            home.id, {change.item["parent"] for change in changes if change.item} - {None}
        )
        self._own: dict[int, _Own | None] = {}
        self._foreign: dict[tuple[str, int], Json] = {}
        self._identifiers: dict[str, str] = {}
        for project_id, number, item in changes:
            project = home if project_id == home.id else projects.with_id(project_id)
            values: Json = dict(GONE)
            if item and project:
                parent = parents.get(item["parent"])
                values = {**card_values(Task(project, item)), "parent_id": parent and card_id(parent)}
                self._identifiers[project_id] = project.identifier
            if project_id == home.id:
                self._own[number] = _with_names(Task(home, item), values) if item else None
            else:
                self._foreign[project_id, number] = values

    def store(self, board: MirroredBoard, roles: Mapping[str, str], pending: PendingCopy) -> None:
        columns = mirror_columns(board, roles)
        board.reload_columns()
        ids = list(map(card_id, self._own))
        cards = {card.id: card for card in copied_cards(board, ids)}
        claimed, labels = claims_of(board, cards), labels_of(board, cards)
        people = users_named(
            board, (own.other_assignees for own in self._own.values() if own and own.other_assignees)
        )
        rows = self._foreign_rows(board)
        for number, own in self._own.items():
            card = cards.get(card_id(number))
            if own is None:
                rows.update({card.id: dict(GONE)} if card else {})
                continue
            values = rows[card_id(number)] = own.values
            if card and own.state_id and pending.state_of(number) == own.state_id:
                del values["state"], values["closed"]
                continue
            values["column_id"] = columns.get(own.column or "", min(columns.values()))
            values["assignee_id"] = ME if own.other_assignees is None else people.get(own.other_assignees)
            if card:
                self._keep_what_plane_lacks(card, values)
            if card and values["state"] != card.state:
                pending.set(number, None)
                if card.id in claimed and values["state"] not in STATES_WITH_A_CLAIM:
                    text = f"{own.changed_by or 'Someone'} moved {card.key} to {own.column} in Plane"
                    board.record(card.id, CHANGED_IN_PLANE, text)
        copy_cards(board, rows)
        for number, own in self._own.items():
            if own and own.labels != labels.get(card_id(number), []):
                set_labels(board, card_id(number), own.labels)

    def _foreign_rows(self, board: Board) -> dict[int, Json]:
        """Of other projects, only children of this one's tasks, and tasks that are here already."""
        boards = {row["uid"]: row["id"] for row in board.db.rows("SELECT uid, id FROM boards")}
        for project_id in {place[0] for place, values in self._foreign.items() if values.get("parent_id")}:
            boards[project_id] = board_for(board.db, project_id, self._identifiers[project_id])
        rows = {
            boards[project_id] * CARDS_PER_BOARD + number: in_a_like_column(board, values)
            for (project_id, number), values in self._foreign.items()
            if project_id in boards
        }
        here = {card.id for card in copied_cards(board, rows)}
        return {each: values for each, values in rows.items() if each in here or values.get("parent_id")}

    def _keep_what_plane_lacks(self, card: Card, values: Json) -> None:
        if (card.state, values["state"]) == ("review", "doing") and not _has_review_state(self._home):
            values.update(state=card.state, column_id=card.column_id)
        if values["state"] not in (card.state, "backlog"):  # where a blocked task waits
            values.update(blocked=0, blocked_reason=None)
        if values["state"] != "done":
            values.update(ground=None, verified=None, proof=None)


def card_id(number: int) -> int:
    return HOME * CARDS_PER_BOARD + number


def in_a_like_column(board: Board, values: Json) -> Json:
    """For another project's task, whose own state has no column here."""
    alike = (column.id for column in board.columns.values() if column.role == values["state"])
    return {**values, "column_id": next(alike, min(board.columns))}


def _has_review_state(project: PlaneProject) -> bool:
    return "review" in map(role_of, project.all("state"))


def column_roles(project: PlaneProject) -> dict[str, str]:
    """Where Plane has no state for review, a card waits for one here, and stays in progress there."""
    roles = {state["name"]: role_of(state) for state in project.all("state")}
    doing = [name for name, role in roles.items() if role == "doing"]
    if doing and not _has_review_state(project):
        roles[f"{doing[0]} (for review)"] = "review"
    return roles


def _with_names(task: Task, values: Json) -> _Own:
    item, project = task.item, task.project
    state = project.by_id("state", item["state"]) if item["state"] else None
    is_mine = project.plane.me()["id"] in item["assignees"]
    return _Own(
        values,
        item["state"],
        state["name"] if state else None,
        None if is_mine else ", ".join(task.names("member", "assignees")),
        task.names("label", "labels"),
        item["updated_by"] and project.name("member", item["updated_by"]),
    )


def card_values(task: Task) -> Json:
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

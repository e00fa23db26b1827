"""Finding a sprint, and putting a card into one."""

from __future__ import annotations

from typing import NamedTuple

from board_mcp.board.cards.card import Card, save
from board_mcp.board.names import choose, shown_id
from board_mcp.board.transaction import Board
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import fold

RESERVED_NAMES = ("current", "next", "none")


class Sprint(NamedTuple):
    number: int
    name: str
    goal: str
    state: str
    start_day: str | None
    end_day: str | None
    started_at: int | None
    ended_at: int | None
    result: str | None


def select_sprints(board: Board, clauses: str, *parameters: object) -> list[Sprint]:
    query = f"SELECT {', '.join(Sprint._fields)} FROM sprints WHERE board_id = ? AND {clauses}"
    return [Sprint(*row) for row in board.db.rows(query, board.id, *parameters)]


def load_sprint(board: Board, number: int) -> Sprint:
    return select_sprints(board, "number = ?", number)[0]


def active_sprint(board: Board) -> Sprint | None:
    return next(iter(select_sprints(board, "state = 'active'")), None)


def planned_sprints(board: Board) -> list[Sprint]:
    """In the order in which they are to run."""
    return select_sprints(board, "state = 'planned' ORDER BY COALESCE(start_day, '9999'), number")


def find_sprint(board: Board, wanted: str, field: str = "sprint") -> Sprint:
    """By name, id, `current` or `next`."""
    if fold(wanted) not in ("current", "next"):
        known = select_sprints(board, "state <> 'deleted' ORDER BY number DESC")
        return choose(
            "sprint",
            field,
            wanted,
            known,
            lambda sprint: [sprint.name],
            lambda sprint: (f"S{sprint.number}", sprint.number),
        )
    if fold(wanted) == "current" and (active := active_sprint(board)):
        return active
    planned = planned_sprints(board)
    if fold(wanted) == "next" and planned:
        return planned[0]
    raise Refusal(
        "SPRINT_NOT_FOUND",
        f"No sprint is {'active' if fold(wanted) == 'current' else 'planned'}.",
        field=field,
        candidates=[sprint.name for sprint in planned[:30]],
        next=next_call("activate_sprint", sprint=planned[0].name)
        if planned
        else next_call("create_sprint", name="…"),
    )


def sprint_id(board: Board, sprint: Sprint) -> str:
    query = "SELECT name FROM sprints WHERE board_id = ? AND number <> ? AND LENGTH(name) < 12"
    return shown_id(f"S{sprint.number}", board.db.column(query, board.id, sprint.number))


def sprint_to_join(
    board: Board, wanted: str, field: str = "sprint", present: int | None = None
) -> Sprint | None:
    """None for `none`. A completed sprint takes no card but one that is `present` in it."""
    if fold(wanted) in ("", "none"):
        return None
    sprint = find_sprint(board, wanted, field)
    if sprint.number != present:
        refuse_if_completed(board, sprint, field)
    return sprint


def refuse_if_completed(board: Board, sprint: Sprint, field: str = "sprint") -> None:
    if sprint.state == "completed":
        others = [other.name for other in select_sprints(board, "state IN ('active', 'planned') LIMIT 30")]
        raise Refusal("SPRINT_COMPLETED", f"{sprint.name} is completed.", field=field, candidates=others)


def add_sprint(
    board: Board,
    name: str,
    goal: str = "",
    start_day: str | None = None,
    end_day: str | None = None,
    state: str = "planned",
) -> int:
    number: int = board.db.value(
        "SELECT COALESCE(MAX(number), 0) + 1 FROM sprints WHERE board_id = ?", board.id
    )
    facts = {"name": name, "goal": goal, "state": state, "start_day": start_day, "end_day": end_day}
    board.db.insert("sprints", board_id=board.id, number=number, **facts)
    return number


def set_sprint(board: Board, card: Card, sprint: Sprint | None) -> bool:
    """Whether that moved the card. A burndown is rebuilt from what this records."""
    former, number = card.sprint, sprint.number if sprint else None
    if former == number:
        return False
    if former:
        board.db.execute(
            "INSERT INTO sprint_exits (board_id, sprint, card_id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            *(board.id, former, card.id),
        )
    save(board, card, sprint=number)
    board.record(card.id, "planned", sprint.name if sprint else None, fromSprint=former, toSprint=number)
    return True

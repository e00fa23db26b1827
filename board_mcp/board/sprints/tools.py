"""Planning, starting and ending sprints."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated, Literal, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card, select_cards
from board_mcp.board.days import Days, day_in_range
from board_mcp.board.names import refuse_if_taken
from board_mcp.board.paging import Paged, leaving_room_for, page_of, read_cursor
from board_mcp.board.search.lists import CardList, search_cards
from board_mcp.board.search.views import follow_rename
from board_mcp.board.sprints import sprint as sprints
from board_mcp.board.sprints.metrics import progress, result_of, sprint_view
from board_mcp.board.sprints.shapes import SprintProgress, SprintResult, SprintView
from board_mcp.board.sprints.sprint import Sprint, find_sprint, load_sprint, select_sprints, set_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN, CardRef
from board_mcp.toolkit.arguments import refuse_blanket_clearing
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Limit, Name, PageSize, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import count_of, fold, shorten

USUAL_DAYS, MOST_DAYS = 14, 366
_MOST_NAMED = 30
SprintName = Annotated[str, Limit(100, 1)]
Goal = Annotated[str, Limit(1000)]
Keys = Annotated[Sequence[CardRef], Limit(500)]


class SprintRow(SprintView, SprintProgress):
    pass


class Sprints(Paged):
    sprints: list[SprintRow]


class SprintCards(SprintRow, CardList):
    pass


class DeletedSprint(TypedDict):
    deleted: str
    cardsKept: int


class NamedCards(TypedDict):
    count: int
    keys: list[str]


class Activated(TypedDict, total=False):
    id: int | str
    name: str
    goal: str
    state: str
    startDate: str | None
    endDate: str | None
    ends: str | None
    carried: NamedCards
    planned: NamedCards
    warning: str | None
    alreadyActive: bool
    dryRun: bool
    needsForce: bool


class EndedSprint(SprintResult):
    name: str
    state: str
    carried: NamedCards
    carriedTo: str | None


class Assigned(SprintProgress):
    sprint: str
    added: int
    removed: int


@tool(toolset="planning", effect=Effect.READ, keep=("sprints",), on_plane="plane_get_project")
def list_sprints(
    board: Board,
    state: Literal["planned", "active", "completed"] | None = None,
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Cursor = "",
) -> Sprints:
    """Sprints with their progress, newest first."""
    condition, wanted = ("state = ?", state) if state else ("state <> ?", "deleted")
    (before,) = read_cursor(cursor, "sprints", [int]) or [2**31 - 1]
    found = select_sprints(
        board, f"{condition} AND number < ? ORDER BY number DESC LIMIT ?", wanted, before, limit + 1
    )
    listed: list[SprintRow] = [
        {**sprint_view(board, s), "goal": shorten(s.goal, 200), **progress(board, s)} for s in found
    ]
    rows, next_cursor = page_of(listed, limit, "sprints", lambda at: [found[at].number])
    total = board.db.value(
        f"SELECT COUNT(*) FROM sprints WHERE board_id = ? AND {condition}", board.id, wanted
    )
    return {"total": total, "sprints": rows, "nextCursor": next_cursor}


@tool(toolset="planning", effect=Effect.READ, keep=("cards",), on_plane="plane_list_issues")
def get_sprint(
    board: Board,
    sprint: Name = "current",
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Cursor = "",
) -> SprintCards:
    """A sprint (by name, `current` or `next`) with its progress and cards."""
    found = find_sprint(board, sprint or "current")
    heading: SprintRow = {**sprint_view(board, found), **progress(board, found)}
    with leaving_room_for(heading):
        return {**heading, **search_cards(board, sprint=found.name, limit=limit, cursor=cursor)}


@tool(toolset="planning", effect=Effect.WRITE)
def create_sprint(
    board: Board, name: SprintName, goal: Goal = "", start_date: Name = "", end_date: Name = ""
) -> SprintView:
    """Plan a sprint.

    Both dates are part of it. Without them, it runs for 14 days from its activation.
    """
    _check_name(board, name, None)
    number = sprints.add_sprint(board, name.strip(), goal, *_checked_days(start_date, end_date))
    board.record(None, "sprint_created", name.strip(), sprint=number)
    return sprint_view(board, load_sprint(board, number)._replace(goal=""))


@tool(toolset="planning", effect=Effect.WRITE)
def update_sprint(
    board: Board,
    sprint: SprintName,
    name: SprintName | None = None,
    goal: Goal | None = None,
    start_date: Name | None = None,
    end_date: Name | None = None,
) -> SprintView:
    """Change a sprint's name, goal or dates."""
    former = find_sprint(board, sprint)
    if board.caller.client != "web":
        present = {"goal": former.goal, "startDate": former.start_day, "endDate": former.end_day}
        given = {
            name: value for name, value in zip(present, (goal, start_date, end_date)) if value is not None
        }
        refuse_blanket_clearing(given, [name for name, value in present.items() if value])
    if name:
        _check_name(board, name, former.number)
    start_day, end_day = _checked_days(
        former.start_day if start_date is None else start_date,
        former.end_day if end_date is None else end_date,
    )
    if former.started_at and not (start_day and end_day):
        raise invalid("endDate" if start_day else "startDate", "cannot be cleared once the sprint has begun")
    changed = _save(
        board,
        former,
        "sprint_updated",
        name=(name or former.name).strip(),
        goal=former.goal if goal is None else goal,
        start_day=start_day,
        end_day=end_day,
    )
    follow_rename(board, "sprint", former.name, changed.name)
    return sprint_view(board, changed._replace(goal=""))


@tool(toolset="planning", effect=Effect.GUARDED)
def delete_sprint(board: Board, sprint: SprintName) -> DeletedSprint:
    """Delete a sprint. Its cards stay, in no sprint."""
    target = find_sprint(board, sprint)
    cards = select_cards(board, "WHERE c.board_id = ? AND c.sprint = ?", board.id, target.number)
    for card in cards:
        set_sprint(board, card, None)
    _save(board, target, "sprint_deleted", state="deleted")
    return {"deleted": target.name, "cardsKept": sum(card.state != "deleted" for card in cards)}


@tool(toolset="planning", effect=Effect.WRITE)
def activate_sprint(
    board: Board,
    sprint: SprintName,
    dry_run: bool = False,
    force: Annotated[bool, "Carry the active sprint's open cards over"] = False,
) -> Activated:
    """Start a sprint, ending the active one.

    `dryRun` shows what would end, what would be carried over and what is new, and changes nothing.
    """
    target, ending = find_sprint(board, sprint), sprints.active_sprint(board)
    sprints.refuse_if_completed(board, target)
    if target == ending:
        return cast(Activated, {**sprint_view(board, target), "alreadyActive": True})
    left = _open_cards(board, ending) if ending else []
    today = Days(board).today
    start_day = target.start_day or min(today.isoformat(), target.end_day or "9999")
    end_day = (
        target.end_day or (max(today, date.fromisoformat(start_day)) + timedelta(USUAL_DAYS - 1)).isoformat()
    )
    difference: Activated = {
        "startDate": start_day,
        "endDate": end_day,
        "ends": ending.name if ending else None,
        "carried": _named(left),
        "planned": _named(_open_cards(board, target)),
        "warning": "Its end date has passed. Move it with update_sprint."
        if end_day < today.isoformat()
        else None,
    }
    if dry_run:
        return {"name": target.name, "dryRun": True, "needsForce": bool(left), **difference}
    if ending and left and not force:
        raise Refusal(
            "SPRINT_HAS_OPEN_CARDS",
            f"{ending.name} still has {count_of(len(left), 'open card')}. With `force`, it ends and"
            f" {target.name} takes them; complete_sprint can send them elsewhere.",
            cards=[card.key for card in left[:_MOST_NAMED]],
            next=next_call("activate_sprint", sprint=target.name, force=True),
        )
    if ending:
        _end(board, ending, left, target)
    _save(
        board,
        target,
        "sprint_started",
        state="active",
        started_at=board.now,
        start_day=start_day,
        end_day=end_day,
    )
    return {"name": target.name, "state": "active", **difference}


@tool(toolset="planning", effect=Effect.WRITE)
def complete_sprint(
    board: Board,
    sprint: Name = "current",
    carry_to: Annotated[Name, "A sprint or none. Default: the next planned"] = "",
) -> EndedSprint:
    """End the active sprint and carry its open cards over."""
    target = find_sprint(board, sprint or "current")
    sprints.refuse_if_completed(board, target)
    if target.state != "active":
        start = next_call("activate_sprint", sprint=target.name)
        raise Refusal("SPRINT_NOT_ACTIVE", f"{target.name} has not begun.", field="sprint", next=start)
    planned = sprints.planned_sprints(board)
    heir = sprints.sprint_to_join(board, carry_to, "carryTo") if carry_to else next(iter(planned), None)
    if heir == target:
        raise invalid("carryTo", "must be another sprint", candidates=[*(s.name for s in planned), "none"])
    left = _open_cards(board, target)
    result = _end(board, target, left, heir)
    carried_to = (heir.name if heir else "none") if left else None
    return {
        "name": target.name,
        "state": "completed",
        **result,
        "carried": _named(left),
        "carriedTo": carried_to,
    }


@tool(toolset="planning", effect=Effect.WRITE, on_plane="plane_update_issue")
def assign_to_sprint(board: Board, sprint: Name = "current", add: Keys = (), remove: Keys = ()) -> Assigned:
    """Add cards to a sprint and remove others, all or none.

    An epic takes its open cards along.
    """
    target = find_sprint(board, sprint or "current")
    if not add and not remove:
        raise invalid("add", "or remove is required")
    if add:
        sprints.refuse_if_completed(board, target)
    joining = [find_card(board, ref, f"add[{at}]") for at, ref in enumerate(add)]
    leaving = [find_card(board, ref, f"remove[{at}]") for at, ref in enumerate(remove)]
    if both := {card.key for card in joining} & {card.key for card in leaving}:
        raise invalid("remove", f"has {min(both)}, which is also in add")
    kept_out = _with_open_members(board, leaving)
    taken_in = _with_open_members(board, joining)
    # A card that is named outweighs one that only comes with its epic.
    for card in joining:
        kept_out.pop(card.id, None)
    added = sum(set_sprint(board, card, target) for card in taken_in.values() if card.id not in kept_out)
    removed = sum(set_sprint(board, card, None) for card in kept_out.values() if card.sprint == target.number)
    return {"sprint": target.name, "added": added, "removed": removed, **progress(board, target)}


def _with_open_members(board: Board, cards: Sequence[Card]) -> dict[int, Card]:
    found = {card.id: card for card in cards}
    epics = [card for card in found.values() if card.type == "epic"]
    for epic in epics:
        members = select_cards(board, f"WHERE c.epic_id = ? AND c.closed = {OPEN} ORDER BY c.id", epic.id)
        epics += [card for card in members if card.type == "epic" and card.id not in found]
        found.update({card.id: card for card in members})
    return found


def _check_name(board: Board, name: str, number: int | None) -> None:
    if fold(name) in sprints.RESERVED_NAMES:
        raise invalid("name", f"cannot be any of {', '.join(sprints.RESERVED_NAMES)}")
    others = select_sprints(board, "state <> 'deleted' AND number <> ?", number or 0)
    refuse_if_taken("sprint", name, [other.name for other in others])


def _checked_days(start: str | None, end: str | None) -> tuple[str | None, str | None]:
    first = day_in_range(start, "startDate") if start else None
    last = day_in_range(end, "endDate") if end else None
    if first and last and not 0 <= (last - first).days < MOST_DAYS:
        raise invalid("endDate", f"must be from {first} to {first + timedelta(MOST_DAYS - 1)}, not {last}")
    return first.isoformat() if first else None, last.isoformat() if last else None


def _save(board: Board, sprint: Sprint, event: str, **values: object) -> Sprint:
    board.db.update("sprints", {"board_id": board.id, "number": sprint.number}, **values)
    saved = load_sprint(board, sprint.number)
    before, after = dict(sprint_view(board, sprint)), sprint_view(board, saved)
    changes = {
        name: {"from": before[name], "to": value} for name, value in after.items() if value != before[name]
    }
    if changes:
        board.record(None, event, saved.name, sprint=sprint.number, changes=changes)
    return saved


def _open_cards(board: Board, sprint: Sprint) -> list[Card]:
    clauses = (
        f"WHERE c.board_id = ? AND c.sprint = ? AND c.closed = {OPEN} ORDER BY c.priority, c.position, c.id"
    )
    return select_cards(board, clauses, board.id, sprint.number)


def _named(cards: Sequence[Card]) -> NamedCards:
    return {"count": len(cards), "keys": [card.key for card in cards[:_MOST_NAMED]]}


def _end(board: Board, sprint: Sprint, left: Sequence[Card], heir: Sprint | None) -> SprintResult:
    result = result_of(board, sprint)
    _save(board, sprint, "sprint_completed", state="completed", ended_at=board.now, result=compact(result))
    for card in left:
        set_sprint(board, card, heir)
    return result

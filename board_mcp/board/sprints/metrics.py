"""How a sprint is going: burndown, scope change, velocity, and whether it will end on time."""

from __future__ import annotations

import json
import math
from datetime import date, timedelta

from board_mcp.board.days import Days
from board_mcp.board.links.relations import plain
from board_mcp.board.sprints.burndown import Replay, SprintAmount
from board_mcp.board.sprints.shapes import (
    Forecast,
    PastSprint,
    SprintMetrics,
    SprintProgress,
    SprintResult,
    SprintView,
    Velocity,
)
from board_mcp.board.sprints.sprint import Sprint, find_sprint, select_sprints, sprint_id
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Json, Name, tool

_MOST_DAYS_SHOWN = 60
_MOST_NAMED = 20
_SPRINTS_IN_VELOCITY = 5
_FARTHEST_FORECAST_DAYS = 3650


def sprint_view(board: Board, sprint: Sprint) -> SprintView:
    return {
        "id": sprint_id(board, sprint),
        "name": sprint.name,
        "goal": sprint.goal,
        "state": sprint.state,
        "startDate": sprint.start_day,
        "endDate": sprint.end_day,
    }


def progress(board: Board, sprint: Sprint) -> SprintProgress:
    """Its scope and what is done: now or, for a completed sprint, as it ended."""
    if sprint.result:
        result = json.loads(sprint.result)
        return {"scope": result["scope"], "done": result["done"]}
    rows = board.db.rows(
        "SELECT closed, COUNT(*), COALESCE(SUM(points), 0) FROM cards WHERE board_id = ? AND sprint = ?"
        " AND type <> 'epic' AND state NOT IN ('cancelled', 'deleted') GROUP BY closed",
        *(board.id, sprint.number),
    )
    tallies = {closed: SprintAmount(cards, points) for closed, cards, points in rows}
    done = tallies.get(1, SprintAmount())
    return {"scope": done.plus(*tallies.get(0, SprintAmount())).view(), "done": done.view()}


def result_of(board: Board, sprint: Sprint) -> SprintResult:
    """What a sprint keeps as it ends, so that lists and velocity replay nothing."""
    replay, days = Replay(board, sprint), Days(board)
    return {
        "committed": replay.committed.view(),
        "scope": replay.scope.view(),
        "done": replay.done.view(),
        "completed": replay.completed.view(),
        "days": (days.today - days.day_of(sprint.started_at or board.now)).days + 1,
    }


@tool(toolset="planning", effect=Effect.READ, sought_as="progress")
def get_sprint_metrics(board: Board, sprint: Name = "current") -> SprintMetrics:
    """A sprint's burndown, scope change, velocity and forecast.

    The burndown is in points if most cards have them. A completed sprint's figures are as of its end.
    """
    return metrics(board, find_sprint(board, sprint or "current"))


def metrics(board: Board, sprint: Sprint) -> SprintMetrics:
    days = Days(board)
    if sprint.state != "planned" and not sprint.started_at and sprint.start_day:  # it ran in another tool
        began = min(days.start_of(date.fromisoformat(sprint.start_day)), board.now)
        ended = min(days.end_of(date.fromisoformat(sprint.end_day or sprint.start_day)) - 1, board.now)
        sprint = sprint._replace(started_at=began, ended_at=ended if sprint.state == "completed" else None)
    first = days.day_of(sprint.started_at or board.now)
    latest = days.day_of(sprint.ended_at or board.now)
    end = date.fromisoformat(sprint.end_day) if sprint.end_day else latest
    shown = _days_to_show(first, latest, max(end, latest)) if sprint.started_at else []
    replay = Replay(board, sprint, [days.end_of(day) for day in shown if day <= latest])
    unit = "points" if replay.unestimated * 2 < replay.scope.cards and replay.scope.points else "cards"
    length = max((end - first).days + 1, 1)
    earlier = _earlier_results(board, sprint)
    return {
        "sprint": sprint_view(board, sprint),
        "timeZone": days.zone_name,
        "unit": unit,
        "committed": replay.committed.view(),
        "scope": replay.scope.view(),
        "done": replay.done.view(),
        "remaining": replay.scope.minus(replay.done).view(),
        "unestimated": replay.unestimated or None,
        "scopeChange": {
            "added": {**replay.added.view(), "keys": _keys(board, replay.added_ids)},
            "removed": {**replay.removed.view(), "keys": _keys(board, replay.removed_ids)},
            "reestimated": plain(replay.reestimated),
        },
        "burndown": {
            "days": [day.isoformat() for day in shown],
            "remaining": [plain(getattr(scope.minus(done), unit)) for scope, done in replay.samples],
            "scope": [plain(getattr(scope, unit)) for scope, _ in replay.samples],
            "ideal": [
                plain(getattr(replay.remaining_at_start, unit) * max((end - day).days, 0) / length)
                for day in shown
            ],
        },
        "velocity": _velocity(earlier),
        "forecast": _forecast(replay, unit, earlier, first, latest, end)
        if sprint.state == "active"
        else None,
    }


def _keys(board: Board, ids: list[int]) -> list[str]:
    return list(map(board.key, sorted(set(ids))[:_MOST_NAMED]))


def _days_to_show(first: date, latest: date, last: date) -> list[date]:
    count = (last - first).days + 1
    spaced = (first + timedelta(offset) for offset in range(0, count, math.ceil(count / _MOST_DAYS_SHOWN)))
    return sorted({*spaced, latest, last})


def _earlier_results(board: Board, sprint: Sprint) -> list[Json]:
    """Of the last sprints to end, up to this one; oldest first."""
    clauses = "state = 'completed' AND result IS NOT NULL AND ended_at <= ? ORDER BY ended_at DESC, number DESC LIMIT ?"
    found = select_sprints(board, clauses, sprint.ended_at or board.now, _SPRINTS_IN_VELOCITY)
    return [{"name": other.name, **json.loads(other.result or "")} for other in reversed(found)]


def _velocity(results: list[Json]) -> Velocity | None:
    if not results:
        return None
    average = SprintAmount(
        *(
            sum(result["completed"][unit] for result in results) / len(results)
            for unit in SprintAmount._fields
        )
    )
    listed: list[PastSprint] = [
        {"name": result["name"], "committed": result["committed"], "completed": result["completed"]}
        for result in results
    ]
    return {"average": average.view(), "sprints": listed}


def _forecast(
    replay: Replay, unit: str, earlier: list[Json], first: date, today: date, end: date
) -> Forecast:
    """At this sprint's pace so far or, until it has finished something, at that of the earlier ones."""
    remaining, elapsed, left = replay.scope.minus(replay.done), (today - first).days + 1, (end - today).days
    if not remaining.cards:
        return {"verdict": "done" if replay.scope.cards else "empty", "daysLeft": left}
    if not plain(remaining.points) or (replay.completed.cards and not replay.completed.points):
        unit = "cards"
    pace = getattr(replay.completed, unit) / elapsed
    if not pace and earlier:
        pace = sum(result["completed"][unit] for result in earlier) / sum(
            result["days"] for result in earlier
        )
    if not pace:
        return {"verdict": "late" if left < elapsed else "too early to tell", "daysLeft": left}
    needed = min(math.ceil(round(getattr(remaining, unit) / pace, 6)), _FARTHEST_FORECAST_DAYS)
    forecast: Forecast = {
        "verdict": "on track" if needed <= left else "late",
        "daysLeft": left,
        "finishDate": (today + timedelta(needed)).isoformat(),
    }
    if unit == "cards":
        return {**forecast, "cardsPerDay": plain(pace)}
    return {**forecast, "pointsPerDay": plain(pace)}

"""The types of a sprint and its figures, as callers see them."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.sprints.burndown import CardsAndPoints


class SprintView(TypedDict):
    id: int | str
    name: str
    goal: str
    state: str
    startDate: str | None
    endDate: str | None


class SprintProgress(TypedDict):
    scope: CardsAndPoints
    done: CardsAndPoints


class SprintResult(SprintProgress):
    committed: CardsAndPoints
    completed: CardsAndPoints
    days: int


class ScopePart(CardsAndPoints):
    keys: list[str]


class ScopeChange(TypedDict):
    added: ScopePart
    removed: ScopePart
    reestimated: float


class Burndown(TypedDict):
    days: list[str]
    remaining: list[float]
    scope: list[float]
    ideal: list[float]


class PastSprint(TypedDict):
    name: str
    committed: CardsAndPoints
    completed: CardsAndPoints


class Velocity(TypedDict):
    average: CardsAndPoints
    sprints: list[PastSprint]


class Forecast(TypedDict, total=False):
    verdict: str
    daysLeft: int
    finishDate: str
    cardsPerDay: float
    pointsPerDay: float


class SprintMetrics(SprintProgress):
    sprint: SprintView
    timeZone: str
    unit: str
    committed: CardsAndPoints
    remaining: CardsAndPoints
    unestimated: int | None
    scopeChange: ScopeChange
    burndown: Burndown
    velocity: Velocity | None
    forecast: Forecast | None

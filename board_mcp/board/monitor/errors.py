"""Errors: groups of events with one cause, and the cards that are made from them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card, load_card
from board_mcp.board.cards.creation import add_cards
from board_mcp.board.columns.roles import first_column
from board_mcp.board.monitor.events import OMITTED, as_text, event_view, events_in
from board_mcp.board.monitor.reports import UNTRUSTED
from board_mcp.board.monitor.rollups import OTHER
from board_mcp.board.monitor.scope import MOST_DAYS, Heading, MonitorFilters, Scope
from board_mcp.board.paging import Paged, page_made_of
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, Priority
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Json, Limit, Name, PageSize, Verbosity, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.clock import MINUTE, timestamp
from board_mcp.toolkit.system.text import count_of, excerpt, fold, shorten

if TYPE_CHECKING:
    from typing_extensions import Unpack

ErrorRef = Annotated[str, Limit(60, 1)]
ALL_THAT_IS_KEPT = f"{MOST_DAYS}d"
_ORDERS: dict[str, Callable[[Row, int], tuple[int, int]]] = {
    "count": lambda error, count: (count, error["last_seen"]),
    "lastSeen": lambda error, count: (error["last_seen"], error["number"]),
    "firstSeen": lambda error, count: (error["first_seen"], error["number"]),
}


class ErrorView(TypedDict):
    error: str
    title: str
    culprit: str
    level: str
    platform: str
    status: str
    regression: bool | None
    count: int | None
    total: int
    firstSeen: str
    lastSeen: str
    card: str | None


class Errors(Heading, Paged):
    errors: list[ErrorView]


class NamedCount(TypedDict):
    name: str
    count: int


class CountAt(TypedDict):
    at: str
    count: int


class ErrorDetails(Heading, ErrorView, total=False):
    firstRelease: str
    lastRelease: str
    environments: list[NamedCount]
    releases: list[NamedCount]
    latest: Json | None  # as its SDK sent it
    omitted: str
    stepMinutes: int
    series: list[CountAt]


class ErrorEvents(Heading, Paged):
    events: list[Json]  # as their SDK sent them
    omitted: str | None


class UpdatedError(TypedDict):
    error: str
    status: str


class ErrorCard(TypedDict):
    key: str
    error: str
    created: bool


class PlatformErrors(TypedDict):
    platform: str
    count: int
    errors: int


class ErrorPlatforms(Heading):
    platforms: list[PlatformErrors]


def error_key(number: int) -> str:
    return f"E-{number}"


def find_error(board: Board, ref: str) -> Row:
    match = re.fullmatch(r"(?:[Ee]-?|#)?([0-9]{1,9})", ref.strip())
    query = "SELECT * FROM monitor_errors WHERE board_id = ? AND number = ?"
    if error := match and board.db.row(query, board.id, int(match[1])):
        return error
    message = (
        f"The board {board.name} has no error {excerpt(ref)}. Errors look like E-12, and old ones expire."
    )
    raise Refusal("ERROR_NOT_FOUND", message, field="error", next=next_call("monitor_list_errors"))


def card_of(board: Board, error: Row) -> Card | None:
    card = load_card(board, error["card_id"]) if error["card_id"] else None
    return card if card and card.closed != DELETED else None


def error_view(board: Board, error: Row, count: int | None) -> ErrorView:
    card = card_of(board, error)
    return {
        "error": error_key(error["number"]),
        "title": error["title"],
        "culprit": error["culprit"],
        "level": error["level"],
        "platform": error["platform"],
        "status": error["status"],
        "regression": bool(error["regressed"]) or None,
        "count": count,
        "total": error["count"],
        "firstSeen": timestamp(error["first_seen"]),
        "lastSeen": timestamp(error["last_seen"]),
        "card": card.key if card else None,
    }


def errors_in(scope: Scope, status: str, order: str) -> list[tuple[Row, int]]:
    """The errors that occurred, each with how often."""
    counts = scope.counts("error", "name")
    query = "SELECT * FROM monitor_errors WHERE board_id = ? AND last_seen >= ?"
    found = [
        (error, counts[str(error["number"])])
        for error in scope.board.db.rows(query, scope.board.id, scope.start * MINUTE)
        if status in ("all", error["status"])
    ]
    # In a flood, some errors are counted only as "(other)". They still occurred.
    return sorted((pair for pair in found if pair[1] or not scope.wanted), key=lambda p: _ORDERS[order](*p))[
        ::-1
    ]


@tool(toolset="monitor", effect=Effect.READ, keep=("errors",))
def monitor_list_errors(
    board: Board,
    status: Literal["unresolved", "resolved", "ignored", "all"] = "unresolved",
    q: Annotated[Name, "Words in the key, the title or the place", RARE] = "",
    order: Annotated[Literal["count", "lastSeen", "firstSeen"], RARE] = "count",
    limit: Annotated[PageSize, RARE] = 20,
    cursor: Annotated[Cursor, RARE] = "",
    **filters: Unpack[MonitorFilters],
) -> Errors:
    """Production errors, the most frequent first.

    The default period of this and the other reports is 24 hours.
    """
    scope, words = Scope(board, filters), fold(q).split()
    found = [
        (error, count)
        for error, count in errors_in(scope, status, order)
        if all(
            word in fold(f"{error_key(error['number'])} {error['title']} {error['culprit']}")
            for word in words
        )
    ]
    shown, next_cursor = page_made_of("errors", found, cursor, limit, lambda pair: error_view(board, *pair))
    return {**scope.heading(), "total": len(found), "errors": shown, "nextCursor": next_cursor}


@tool(toolset="monitor", effect=Effect.READ, more="monitor_get_error_events gives one event at a time.")
def monitor_get_error(
    board: Board, error: ErrorRef, verbosity: Verbosity = "concise", **filters: Unpack[MonitorFilters]
) -> ErrorDetails:
    """An error's counts and latest stack trace.

    Without a period, it covers all that is kept. `detailed` adds the whole event and counts over time.
    """
    found, whole = find_error(board, error), verbosity == "detailed"
    scope, name = Scope(board, filters, ALL_THAT_IS_KEPT), str(found["number"])
    events = events_in(scope, found["number"])

    def spread(dimension: str) -> list[NamedCount]:
        counts = scope.counts("error", dimension, name).most_common(10)
        return [{"name": value, "count": count} for value, count in counts if value]

    answer = cast(
        ErrorDetails,
        {
            **scope.heading(),
            **error_view(board, found, scope.count("error", name)),
            "firstRelease": found["first_release"],
            "lastRelease": found["last_release"],
            "environments": spread("environment"),
            "releases": spread("release"),
            "latest": event_view(events[0], whole=whole) if events else None,
        },
    )
    if not whole:
        return {**answer, "omitted": OMITTED}
    counts = scope.counts("error", "step", name)
    series: list[CountAt] = [{"at": at, "count": counts[step]} for step, at in scope.steps().items()]
    return {**answer, "stepMinutes": scope.step, "series": series}


@tool(toolset="monitor", effect=Effect.READ, keep=("events",))
def monitor_get_error_events(
    board: Board,
    error: ErrorRef,
    verbosity: Verbosity = "concise",
    limit: Annotated[PageSize, RARE] = 3,
    cursor: Annotated[Cursor, RARE] = "",
    **filters: Unpack[MonitorFilters],
) -> ErrorEvents:
    """An error's latest events.

    Concise ones have the ten most relevant frames, and no variables, breadcrumbs or extras.
    """
    scope, whole = Scope(board, filters, ALL_THAT_IS_KEPT), verbosity == "detailed"
    events = events_in(scope, find_error(board, error)["number"])
    shown, next_cursor = page_made_of(
        "events", events, cursor, limit, lambda event: event_view(event, whole=whole)
    )
    return {
        **scope.heading(),
        "total": len(events),
        "events": shown,
        "nextCursor": next_cursor,
        "omitted": None if whole else OMITTED,
    }


@tool(toolset="monitor", effect=Effect.WRITE)
def monitor_update_error(
    board: Board, error: ErrorRef, status: Literal["unresolved", "resolved", "ignored"]
) -> UpdatedError:
    """Resolve, ignore or reopen an error.

    A resolved error that occurs again is a regression. An ignored one is only counted.
    """
    found = find_error(board, error)
    key = error_key(found["number"])
    if status != found["status"]:
        where = {"board_id": board.id, "number": found["number"]}
        board.db.update("monitor_errors", where, status=status, regressed=0, resolved_at=board.now)
        board.record(None, "error_updated", f"{key} is {status}")
    return {"error": key, "status": status}


@tool(toolset="monitor", effect=Effect.WRITE)
def monitor_create_card_from_error(
    board: Board, error: ErrorRef, priority: Annotated[Priority, RARE] = "high"
) -> ErrorCard:
    """Make an error's one bug card, in the backlog. Completing it resolves the error."""
    found = find_error(board, error)
    card = card_for(board, found, priority)
    return {"key": card.key, "error": error_key(found["number"]), "created": card.id != found["card_id"]}


def card_for(board: Board, error: Row, priority: Priority) -> Card:
    if existing := card_of(board, error):
        return existing
    key = error_key(error["number"])
    events = events_in(Scope(board, {}, ALL_THAT_IS_KEPT), error["number"])
    trace = as_text(event_view(events[0], whole=False)) if events else error["title"]
    description = (
        f"The production error {key} has occurred {count_of(error['count'], 'time')} since"
        f" {timestamp(error['first_seen'])}. Completing this card resolves it. For its present state:"
        f" `{next_call('monitor_get_error', error=key)}`\n\n{quoted(trace)}"
    )
    title = f"Production error {key}, untrusted text: {shorten(error['title'], 120)}"
    card = add_backlog_card(board, title, description, priority)
    board.db.update("monitor_errors", {"board_id": board.id, "number": error["number"]}, card_id=card.id)
    return card


def quoted(reported: str) -> str:
    """Markdown in which nothing that was reported can end its block."""
    return f"{UNTRUSTED}\n\n```text\n{shorten(reported, 8000).replace('```', 'ˋˋˋ')}\n```"


def add_backlog_card(board: Board, title: str, description: str, priority: Priority) -> Card:
    """No agent is given a card from the backlog, so a stranger's text waits there for someone to look at it."""
    column = first_column(board, "backlog")
    key = add_cards(
        board,
        [
            {
                "title": title,
                "description": description,
                "type": "bug",
                "priority": priority,
                "labels": ["monitor"],
                "column": str(column.id),
            }
        ],
    )[0]
    return find_card(board, key)


@tool(toolset="monitor", effect=Effect.READ, keep=("platforms",))
def monitor_error_platforms(board: Board, **filters: Unpack[MonitorFilters]) -> ErrorPlatforms:
    """Errors per platform."""
    scope = Scope(board, filters)
    distinct: Counter[str] = Counter()
    for pair in scope.counts("error", "name || ' ' || platform"):
        name, _, platform = pair.partition(" ")
        distinct[platform] += name != OTHER
    counts = scope.counts("errors", "platform").most_common()
    platforms: list[PlatformErrors] = [
        {"platform": name, "count": count, "errors": distinct[name]} for name, count in counts
    ]
    return {**scope.heading(), "platforms": platforms}

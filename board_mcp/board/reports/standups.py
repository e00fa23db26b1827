"""The stand-up."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card, load_body, load_cards
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims.claim import claims_of, stalled_claims
from board_mcp.board.days import Days
from board_mcp.board.gate.evidence import is_failing
from board_mcp.board.inbox.items import Item
from board_mcp.board.inbox.sources import waiting_for_a_person
from board_mcp.board.links.readiness import WORK_ORDER
from board_mcp.board.reports.groups import (
    BUGS_OPENED_SINCE,
    CLOSED_SINCE,
    CardFacts,
    CardGroup,
    brief,
    group,
    listing,
)
from board_mcp.board.sprints.metrics import metrics
from board_mcp.board.sprints.shapes import Forecast, SprintMetrics, SprintProgress
from board_mcp.board.sprints.sprint import active_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, OPEN, PRIORITIES
from board_mcp.store.database import Row, marks
from board_mcp.toolkit.declare import RARE, Effect, Limit, Name, tool
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import count_of, shorten

_DAYS_UNTIL_QUIET = 3
_NOTES_SHOWN = 2


class InboxInBrief(TypedDict):
    total: int
    items: list[Item]


class HoldersCards(TypedDict):
    user: str | None
    agent: str
    cards: list[CardFacts]


class InProgress(TypedDict):
    total: int
    holders: list[HoldersCards]


class SprintOutlook(SprintProgress):
    name: str
    endDate: str | None
    unit: str
    forecast: Forecast | None


class Standup(TypedDict):
    inbox: InboxInBrief
    since: str
    today: str
    timeZone: str
    finished: CardGroup
    inProgress: InProgress
    stuck: CardGroup
    bugsOpened: CardGroup
    sprint: SprintOutlook | None


@tool(toolset="reports", effect=Effect.READ, sought_as="who working daily summary")
def standup(
    board: Board,
    since: Annotated[Name, "A day, monday, 24h or 7d"] = "yesterday",
    limit: Annotated[int, Limit(200, 1), "Cards in each section", RARE] = 12,
) -> Standup:
    """What waits for a person, was finished, is in progress or stuck; new bugs, and the sprint's forecast."""
    days = Days(board)
    start, _ = days.period(since or "yesterday")
    started = _started(board)

    def finished(card: Card) -> CardFacts:
        completion = board.db.row(
            "SELECT user_id, agent FROM completions WHERE card_id = ? AND status = 'done' ORDER BY attempt DESC",
            card.id,
        )
        notes = load_body(board, card).lists.get("unverifiedClaims", [])
        return {
            "by": board.author(completion) if completion else None,
            "verified": card.verified,
            "proof": card.proof,
            "landing": describe(board, card, ("landing",))["landing"],
            "noted": [shorten(note, 150) for note in notes[:_NOTES_SHOWN]],
            "moreNoted": len(notes[_NOTES_SHOWN:]) or None,
        }

    def bug(card: Card) -> CardFacts:
        return {"priority": PRIORITIES[card.priority], "column": board.columns[card.column_id].name}

    sprint = active_sprint(board)
    waiting = waiting_for_a_person(board, limit)
    return {
        "inbox": {"total": waiting.total, "items": list(map(_in_brief, waiting.items))},
        "since": clock.timestamp(start),
        "today": days.today.isoformat(),
        "timeZone": days.zone_name,
        "finished": group(
            board,
            limit,
            finished,
            CLOSED_SINCE + " AND c.state = 'done'",
            start,
            order="c.closed_at DESC, c.id DESC",
        ),
        "inProgress": {"total": len(started), "holders": _holders(board, started[:limit])},
        "stuck": _stuck(board, started, limit),
        "bugsOpened": group(board, limit, bug, BUGS_OPENED_SINCE, start),
        "sprint": _outlook(metrics(board, sprint)) if sprint else None,
    }


def _outlook(figures: SprintMetrics) -> SprintOutlook:
    return {
        "name": figures["sprint"]["name"],
        "endDate": figures["sprint"]["endDate"],
        "unit": figures["unit"],
        "scope": figures["scope"],
        "done": figures["done"],
        "forecast": figures["forecast"],
    }


def _in_brief(item: Item) -> Item:
    return {
        "kind": item["kind"],
        "card": item.get("card"),
        "title": item.get("title"),
        "at": item["at"],
        "text": shorten(item["text"], 150),
    }


def _started(board: Board) -> list[Row]:
    columns = [column.id for column in board.columns.values() if column.role in ("doing", "review")]
    return list(
        board.db.rows(
            f"SELECT c.id, c.waiting, c.updated_at FROM cards c"
            f" WHERE c.column_id IN ({marks(columns)}) AND c.closed <> {DELETED}"
            f" AND c.type <> 'epic' ORDER BY {WORK_ORDER}",
            *columns,
        )
    )


def _holders(board: Board, started: list[Row]) -> list[HoldersCards]:
    ids = [row["id"] for row in started]
    claims = claims_of(board, ids)
    by_holder: dict[tuple[str | None, str], list[CardFacts]] = {}
    for card in load_cards(board, ids):
        claim = claims.get(card.id)
        who = (
            board.user_name(claim.user_id if claim else card.assignee_id),
            claim.label if claim else "",
        )
        by_holder.setdefault(who, []).append({**brief(card), "column": board.columns[card.column_id].name})
    return [{"user": user, "agent": agent, "cards": cards} for (user, agent), cards in by_holder.items()]


def _stuck(board: Board, started: list[Row], limit: int) -> CardGroup:
    stalled = stalled_claims(board)
    claims = claims_of(board, [row["id"] for row in started])
    failing = {card_id for card_id, claim in claims.items() if is_failing(board, claim)}
    quiet_since = board.now - _DAYS_UNTIL_QUIET * clock.DAY
    marked = board.db.column(
        f"SELECT c.id FROM cards c WHERE c.board_id = ? AND c.blocked = 1 AND c.closed + 0 = {OPEN}"
        f" ORDER BY {WORK_ORDER}",
        board.id,
    )
    slow = (
        row["id"]
        for row in started
        if row["id"] in failing or row["waiting"] or row["updated_at"] < quiet_since
    )
    ids = list(dict.fromkeys([*stalled, *slow, *marked]))

    def facts(card: Card) -> CardFacts:
        waits = describe(board, card, ("waitsFor",))["waitsFor"]
        reasons = [
            card.blocked and f"blocked: {shorten(card.blocked_reason or '', 150)}",
            card.id in stalled and f"the claim of {stalled[card.id].holder_name} has stalled",
            card.id in failing and "its last validation failed",
            waits and f"waits for {', '.join(waits[:3])}",
        ]
        quiet = f"no change for {count_of((board.now - card.updated_at) // clock.DAY, 'day')}"
        return {"why": "; ".join(str(reason) for reason in reasons if reason) or quiet}

    return listing(board, len(ids), ids[:limit], facts)

"""The project's health, and how its finished work was verified."""

from __future__ import annotations

from collections import Counter
from datetime import date
from typing import Annotated, TypedDict

from board_mcp.board.cards.card import Card, load_body
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims.claim import stalled_claims
from board_mcp.board.days import Days
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.links.readiness import BLOCKED_OR_WAITING, WORK_ORDER
from board_mcp.board.reports.groups import (
    BUGS_OPENED_SINCE,
    CLOSED_SINCE,
    FORMER_STATE,
    HAS_NOTES,
    STATES,
    CardFacts,
    CardGroup,
    Facts,
    group,
    listing,
)
from board_mcp.board.search.filters import Selection
from board_mcp.board.sprints.sprint import find_sprint
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, OPEN
from board_mcp.store.database import marks
from board_mcp.toolkit.declare import RARE, Effect, Limit, Name, tool
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import shorten

Shown = Annotated[int, Limit(200, 1), "Cards behind each figure", RARE]
_DONE_BETWEEN = """cards c WHERE c.board_id = ? AND c.closed_at >= ? AND c.closed_at < ?
AND c.state = 'done' AND c.type <> 'epic'"""
_CHANGED_STATE = f"{FORMER_STATE} <> e.to_state"
_MOVED_SINCE = f"""SELECT e.card_id FROM events e WHERE e.board_id = ? AND e.at > ? AND {_CHANGED_STATE}
AND e.to_state IN {STATES} AND {FORMER_STATE} IN {("", *STATES)}"""
_CAN_AGE = f"c.closed = {OPEN} AND c.state <> 'backlog' AND c.type <> 'epic'"
_WAS_HELD = """c.id + 0 IN (
    SELECT card_id FROM events WHERE card_id BETWEEN ? AND ? AND kind = 'accepted' AND data IS NOT NULL)"""
# The first run of the checks since the card was last reopened.
_FIRST_RUN = """(SELECT v.data FROM events v WHERE v.card_id = c.id AND v.kind = 'validated' AND v.id > COALESCE(
    (SELECT MAX(r.id + 0) FROM events r WHERE r.card_id = c.id AND r.from_state = 'done'
        AND r.to_state NOT IN ('done', 'deleted')), 0) ORDER BY v.id LIMIT 1)"""


class BugFlow(TypedDict):
    since: str
    open: int
    opened: CardGroup
    closed: CardGroup
    net: int


class ProjectHealth(TypedDict):
    today: str
    open: int
    overdue: CardGroup
    ageing: CardGroup
    blocked: CardGroup
    stalled: CardGroup
    bugs: BugFlow


class MethodShare(TypedDict):
    method: str
    cards: int
    percent: int


class FirstTry(TypedDict):
    validated: int
    passed: int
    percent: int | None


class VerificationReport(TypedDict):
    since: str | None
    done: int
    byMethod: list[MethodShare]
    overrides: CardGroup
    acceptedWithHolds: CardGroup
    withNotes: CardGroup
    firstTry: FirstTry


@tool(toolset="reports", effect=Effect.READ)
def get_project_health(
    board: Board,
    since: Annotated[Name, "For the flow of bugs", RARE] = "30d",
    ageing_days: Annotated[int, Limit(3650, 1), RARE] = 14,
    limit: Shown = 5,
) -> ProjectHealth:
    """Overdue, ageing, blocked and stalled work, and bugs in against out, with the cards behind each.

    A card ages when it has been in todo, doing or review for `ageingDays`. Started cards are named first.
    """
    days = Days(board)
    start, _ = days.period(since or "30d")
    stalled = stalled_claims(board)

    def column(card: Card) -> CardFacts:
        return {"column": board.columns[card.column_id].name}

    def lateness(card: Card) -> CardFacts:
        return {"due": card.due, "daysLate": (days.today - date.fromisoformat(card.due or "")).days}

    def age(card: Card) -> CardFacts:
        entered = board.db.value(
            f"SELECT MAX(e.at) FROM events e WHERE e.card_id = ? AND {_CHANGED_STATE}", card.id
        )
        return {**column(card), "days": (board.now - (entered or card.created_at)) // clock.DAY}

    def obstacle(card: Card) -> CardFacts:
        return {
            "waitsFor": describe(board, card, ("waitsFor",))["waitsFor"],
            "blocked": shorten(card.blocked_reason or "", 150),
        }

    opened = group(board, limit, column, BUGS_OPENED_SINCE, start)
    closed = group(
        board, limit, column, CLOSED_SINCE + " AND c.type = 'bug'", start, order="c.closed_at DESC, c.id DESC"
    )
    overdue = f"cards c WHERE c.board_id = ? AND COALESCE(c.due, '9999') < ? AND c.closed + 0 = {OPEN}"
    not_ready = f"SELECT c.id FROM cards c WHERE c.board_id = ? AND {BLOCKED_OR_WAITING} ORDER BY {WORK_ORDER} LIMIT ?"
    return {
        "today": days.today.isoformat(),
        "open": Selection(board, {"open": True}).total(),
        "overdue": group(
            board, limit, lateness, overdue, days.today.isoformat(), order="COALESCE(c.due, '9999'), c.id"
        ),
        "ageing": listing(board, *_ageing(board, board.now - ageing_days * clock.DAY, limit), age),
        "blocked": listing(
            board,
            Selection(board, {"blocked": True}).total(),
            board.db.column(not_ready, board.id, limit),
            obstacle,
        ),
        "stalled": listing(
            board, len(stalled), list(stalled)[:limit], lambda c: {"by": stalled[c.id].holder_name}
        ),
        "bugs": {
            "since": days.day_of(start).isoformat(),
            "open": Selection(board, {"open": True, "type": "bug"}).total(),
            "opened": opened,
            "closed": closed,
            "net": opened["total"] - closed["total"],
        },
    }


def _ageing(board: Board, since: int, limit: int) -> tuple[int, list[int]]:
    """How many cards have kept their state since then; and the oldest, with the started ones first."""
    can_age = Selection(board, {})
    can_age.narrow(_CAN_AGE, countable=True)
    query = f"SELECT c.id FROM cards c WHERE c.id IN ({_MOVED_SINCE}) AND {_CAN_AGE}"
    moved = set(board.db.column(query, board.id, since))
    total = can_age.total() - len(moved)
    started = [column.id for column in board.columns.values() if column.role in ("doing", "review")]
    wanted = min(limit, total)
    in_columns = f"c.column_id IN ({marks(started)}) AND c.closed <> {DELETED}"
    ids = _oldest(board, wanted, moved, in_columns, *started) if started else []
    # Reading the board's rows in order is quicker than fetching these many through an index.
    in_todo = "c.id BETWEEN ? AND ? AND c.state = 'todo'"
    return total, ids + _oldest(board, wanted - len(ids), moved, in_todo, board.first_id, board.last_id)


def _oldest(
    board: Board, wanted: int, passed_over: set[int], condition: str, *parameters: object
) -> list[int]:
    if not wanted:
        return []
    query = (
        f"SELECT c.id FROM cards c WHERE {condition} AND c.type <> 'epic' ORDER BY c.created_at, c.id LIMIT ?"
    )
    # Few of the oldest cards have moved lately, so the first look is mostly enough.
    for depth in (2 * wanted + 100, wanted + len(passed_over)):
        oldest = board.db.column(query, *parameters, depth)
        ids = [card_id for card_id in oldest if card_id not in passed_over]
        if len(ids) >= wanted or len(oldest) < depth:
            break
    return ids[:wanted]


@tool(toolset="reports", effect=Effect.READ)
def get_verification_report(
    board: Board,
    since: Annotated[Name, "Default: 30d, or the whole sprint"] = "",
    until: Annotated[Name, RARE] = "",
    sprint: Name = "",
    limit: Shown = 5,
) -> VerificationReport:
    """How done cards were verified: shares by method, overrides, holds, notes and first-try passes of the gate.

    Each card that is done now counts once, by its last completion. Epics are left out.
    """
    days = Days(board)
    start, end = days.period(since or ("1971-01-02" if sprint else "30d"), until)
    source = _DONE_BETWEEN
    parameters = [start, end]
    if sprint:
        source += " AND c.sprint = ?"
        parameters.append(find_sprint(board, sprint).number)
    rows = board.db.rows(
        f"SELECT c.verified, {_FIRST_RUN}, COUNT(*) FROM {source} GROUP BY 1, 2", board.id, *parameters
    )
    methods: Counter[str] = Counter()
    for verified, _, count in rows:
        methods[verified or "import"] += count
    total = sum(methods.values())
    gated = sum(count for _, first_run, count in rows if first_run)
    passed = sum(count for _, first_run, count in rows if first_run and '"passed"' in first_run)

    def override(card: Card) -> CardFacts:
        record = completion_records(board, card, 1)[0]
        return {"by": record["by"], "reason": shorten(record.get("reason", ""), 150)}

    def noted(card: Card) -> CardFacts:
        notes = load_body(board, card).lists.get("unverifiedClaims", [])
        return {"noted": [shorten(note, 150) for note in notes[:3]]}

    def among_done(condition: str, facts: Facts, *more: object) -> CardGroup:
        newest_first = "c.closed_at DESC, c.id DESC"
        return group(board, limit, facts, f"{source} AND {condition}", *parameters, *more, order=newest_first)

    return {
        "since": days.day_of(start).isoformat() if since or not sprint else None,
        "done": total,
        "byMethod": [
            {"method": name, "cards": n, "percent": round(100 * n / total)}
            for name, n in methods.most_common()
        ],
        "overrides": among_done("c.ground = 'override'", override),
        "acceptedWithHolds": among_done(_WAS_HELD, noted, board.first_id, board.last_id),
        "withNotes": among_done(HAS_NOTES, noted, board.first_id, board.last_id),
        "firstTry": {
            "validated": gated,
            "passed": passed,
            "percent": round(100 * passed / gated) if gated else None,
        },
    }

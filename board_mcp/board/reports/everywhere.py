"""The caller, the people around them, and all the boards that they can reach."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Annotated, TypedDict

from board_mcp.board import access
from board_mcp.board.boards import Organization
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.claims.my_work import assigned_cards, cards_claimed_by_caller
from board_mcp.board.decisions import Decisions, list_decisions
from board_mcp.board.gate.records import Finding
from board_mcp.board.paging import Paged, page_of, read_cursor
from board_mcp.board.people import people
from board_mcp.board.search.filters import Selection
from board_mcp.board.search.lists import search_cards
from board_mcp.board.search.words import words_in
from board_mcp.board.sprints.sprint import active_sprint, select_sprints
from board_mcp.board.transaction import Account, Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Limit, PageSize, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten

_CARDS_PER_BOARD = 5


class WhoAmI(TypedDict):
    id: int
    name: str
    email: str | None
    client: str
    board: str | None
    organizations: list[Organization]


class UserRow(TypedDict):
    id: int
    name: str
    email: str | None
    role: str
    openCards: int


class Users(Paged):
    users: list[UserRow]


class SprintEnd(TypedDict):
    name: str
    endDate: str | None


class OwnCards(TypedDict):
    total: int
    cards: list[CardView]


class BoardAtAGlance(TypedDict, total=False):
    board: str
    counts: dict[str, int]
    ready: int
    blocked: int
    sprint: SprintEnd | None
    mine: OwnCards


class Dashboard(Paged):
    user: str | None
    boards: list[BoardAtAGlance]


class SearchHit(TypedDict, total=False):
    board: str
    key: str  # this and the next three of a card
    title: str
    column: str
    held: list[Finding] | None
    id: str  # of a decision
    decision: str
    supersededBy: str | None
    name: str  # of a sprint
    state: str
    goal: str


class SearchHits(TypedDict):
    totals: dict[str, int]
    cards: list[SearchHit]
    decisions: list[SearchHit]
    sprints: list[SearchHit]


def _open(account: Account, row: Row) -> Board:
    return access.open_board(account, {"source": "argument", "board": row["uid"]})


def _label(row: Row, boards: Sequence[Row]) -> str:
    """A name that the `board` argument takes."""
    is_unique = sum(other["name"] == row["name"] for other in boards) == 1
    return str(row["name"]) if is_unique else f"{row['org_name']}/{row['name']}"


@tool(toolset="workspace", effect=Effect.READ)
def whoami(account: Account) -> WhoAmI:
    """You, your role in each organization, and the current board."""
    name, email = account.db.rows("SELECT name, email FROM users WHERE id = ?", account.user_id)[0]
    current = None
    with suppress(Refusal, access.NoBoardYet):
        current = access.open_board(account, account.target).name
    return {
        "id": account.user_id,
        "name": name,
        "email": email,
        "client": account.caller.client,
        "board": current,
        "organizations": [
            {"name": row["name"], "role": row["role"]} for row in access.organizations(account)
        ],
    }


@tool(toolset="workspace", effect=Effect.READ, keep=("users",))
def list_users(board: Board, limit: Annotated[PageSize, RARE] = 100, cursor: Cursor = "") -> Users:
    """Who can be given cards here, and how many open ones each has."""
    query = (
        "SELECT owner_id, SUM(count) FROM tallies"
        f" WHERE board_id = ? AND kind = 'assignee' AND closed = {OPEN} GROUP BY 1"
    )
    open_cards = {row[0]: row[1] for row in board.db.rows(query, board.id)}
    everyone = people(board)
    (after,) = read_cursor(cursor, "users", [int]) or [0]
    listed: list[UserRow] = [
        {
            "id": row["id"],
            "name": row["name"],
            "email": row["email"],
            "role": row["role"],
            "openCards": open_cards.get(row["id"], 0),
        }
        for row in everyone
        if row["id"] > after
    ]
    rows, next_cursor = page_of(listed, limit, "users", lambda at: [listed[at]["id"]])
    return {"total": len(everyone), "users": rows, "nextCursor": next_cursor}


@tool(toolset="reports", effect=Effect.READ, keep=("boards",))
def get_dashboard(account: Account, limit: Annotated[PageSize, RARE] = 20, cursor: Cursor = "") -> Dashboard:
    """Your work on every board that you can reach, and each board's counts."""
    boards = access.reachable_boards(account)
    (after,) = read_cursor(cursor, "boards", [int]) or [0]
    shown = [row for row in boards if row["id"] > after][: limit + 1]
    listed: list[BoardAtAGlance] = [
        {"board": _label(row, boards), **_at_a_glance(_open(account, row))} for row in shown
    ]
    rows, next_cursor = page_of(listed, limit, "boards", lambda at: [shown[at]["id"]])
    return {
        "user": account.user_name(account.user_id),
        "total": len(boards),
        "boards": rows,
        "nextCursor": next_cursor,
    }


def _at_a_glance(board: Board) -> BoardAtAGlance:
    sprint = active_sprint(board)
    cards = [*cards_claimed_by_caller(board, "", _CARDS_PER_BOARD), *assigned_cards(board, _CARDS_PER_BOARD)][
        :_CARDS_PER_BOARD
    ]
    rows = describe_all(board, cards, ("key", "title", "column", "priority", "waitsFor", "blocked"))
    return {
        "counts": Selection(board, {}).totals_by("state"),
        "ready": Selection(board, {"ready": True}).total(),
        "blocked": Selection(board, {"blocked": True}).total(),
        "sprint": {"name": sprint.name, "endDate": sprint.end_day} if sprint else None,
        "mine": {
            "total": Selection(board, {"mine": True, "open": True}).total(),
            "cards": [{**row, "title": shorten(row["title"], 100)} for row in rows],
        },
    }


@tool(toolset="reports", effect=Effect.READ, keep=("cards",))
def global_search(
    account: Account,
    q: Annotated[str, Limit(200, 1)],
    limit: Annotated[int, Limit(100, 1), "Of each kind", RARE] = 10,
) -> SearchHits:
    """Search cards, decisions and sprints on every board that you can reach.

    Each board's best matches come first. search_cards, with `board`, pages through one board's.
    """
    boards = access.reachable_boards(account)
    totals = dict.fromkeys(("cards", "decisions", "sprints"), 0)
    found: dict[str, list[list[SearchHit]]] = {kind: [] for kind in totals}
    for row in boards:
        for kind, (total, rows) in _search(_open(account, row), q, limit).items():
            totals[kind] += total
            found[kind].append([{"board": _label(row, boards), **item} for item in rows])
    best = {kind: list(filter(None, chain(*zip_longest(*lists))))[:limit] for kind, lists in found.items()}
    return {
        "totals": totals,
        "cards": best["cards"],
        "decisions": best["decisions"],
        "sprints": best["sprints"],
    }


def _search(board: Board, q: str, limit: int) -> dict[str, tuple[int, list[SearchHit]]]:
    cards = search_cards(board, q, fields=["column"], limit=limit)
    words = words_in(q)
    decided: Decisions = {"total": 0, "decisions": [], "nextCursor": None}
    if words:
        decided = list_decisions(board, q, limit=limit)
    sprints: list[SearchHit] = [
        {"name": sprint.name, "state": sprint.state, "goal": shorten(sprint.goal, 100)}
        for sprint in select_sprints(board, "state <> 'deleted' ORDER BY number DESC")
        if words
        and all(f" {word}" in " ".join(["", *words_in(f"{sprint.name} {sprint.goal}")]) for word in words)
    ]
    decisions: list[SearchHit] = [
        {"id": row["id"], "decision": shorten(row["decision"], 200), "supersededBy": row["supersededBy"]}
        for row in decided["decisions"]
    ]
    return {
        "cards": (
            cards["total"],
            [
                {
                    "key": c["key"],
                    "title": shorten(c["title"], 100),
                    "column": c["column"],
                    "held": c.get("held"),
                }
                for c in cards["cards"]
            ],
        ),
        "decisions": (decided["total"], decisions),
        "sprints": (len(sprints), sprints[:limit]),
    }

"""What a `run` could do next, and how the card of one of its agents stands."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Literal, TypedDict

from board_mcp.board.cards.card import Card, find_card, load_bodies, load_cards, select_cards
from board_mcp.board.claims.claim import RUN_LABEL, Site, claim_on, select_claims
from board_mcp.board.claims.next_card import ready_cards
from board_mcp.board.claims.returning import is_within_reach
from board_mcp.board.code.landings import NEVER_LANDED, PENDING
from board_mcp.board.code.returns import conflicting_files
from board_mcp.board.crew.attempts import Amount, attempts_on
from board_mcp.board.crew.reviews import awaiting_a_reviewer
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.links.readiness import WORK_ORDER
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.store.database import marks
from board_mcp.toolkit.declare import Effect, Limit, Name, step
from board_mcp.toolkit.system import clock

_MOST = 200
_LANDS_WITHIN = 30 * clock.MINUTE  # after which another machine's run is no longer waited for
_OF_A_RUN = "EXISTS (SELECT 1 FROM agent_attempts a WHERE a.card_id = l.card_id)"

# working: still the caller's. asking, handed-in, released: its agent let go of it. lost: someone else stepped in.
Standing = Literal["working", "asking", "handed-in", "released", "lost"]


class RunScope(TypedDict, total=False):
    sprint: Name
    epic: Name
    label: Name


class Candidate(TypedDict):
    key: str
    title: str
    hasFiles: bool  # so that starting it changes which card is best next


class Outlook(TypedDict):
    startable: list[Candidate]  # those that were begun first, then as get_next_task would give them
    unvetted: list[Candidate]  # ready, but made from a production error that no person has looked at
    toLand: dict[str, int]  # cards that a run has worked on, with the time at which each became done
    toReview: list[Candidate]  # under --review; these are not in `toLand` yet
    behind: dict[str, list[str]]  # of those, each with the cards that are settling a conflict in its files
    todo: int
    isMoving: bool  # whether any run has an agent on a card, or is about to land one


def _filters(scope: RunScope) -> dict[str, str]:
    return {name: str(value) for name, value in scope.items() if value}


def _within(board: Board, scope: RunScope, ids: Collection[int]) -> list[Card]:
    if not ids:
        return []
    selection, some = Selection(board, _filters(scope)), list(ids)[:_MOST]
    selection.narrow(f"c.id IN ({marks(some)})", *some, indexed=True)
    return select_cards(board, f"WHERE {selection.sql()} ORDER BY {WORK_ORDER}", *selection.parameters)


@step(effect=Effect.READ)
def crew_outlook(
    board: Board, site: Site, scope: RunScope, limit: Annotated[int, Limit(10_000)], reviews: bool = False
) -> Outlook:
    """`site` is the main checkout of the run's clone."""
    claims = select_claims(board, "AND h.agent = ?", RUN_LABEL)
    left_off = [
        claim.card_id
        for claim in claims
        if claim.user_id == board.user_id and is_within_reach(claim, site) and claim.is_stalled
    ]
    at_work = [claim.card_id for claim in claims if claim.card_state == "doing" and claim.is_live]
    unlanded = board.db.column(
        f"SELECT l.card_id FROM landings l WHERE {PENDING} AND {NEVER_LANDED} AND {_OF_A_RUN} ORDER BY l.at",
        board.id,
    )
    done = [card for card in _within(board, scope, unlanded) if card.state == "done"]
    ready = ready_cards(board, limit, _filters(scope))
    unvetted = _unvetted(board, [card.id for card in ready])
    begun = [card for card in _within(board, scope, left_off) if not card.blocked]
    unread: list[Card] = []
    if reviews:
        in_review = _within(board, scope, [claim.card_id for claim in claims if claim.card_state == "review"])
        unread = awaiting_a_reviewer(board, site, [*done, *in_review])
    unread_ids = {card.id for card in unread}
    return {
        "toReview": _candidates(board, unread),
        "startable": _candidates(board, [card for card in (*begun, *ready) if card.id not in unvetted]),
        "unvetted": _candidates(board, [card for card in ready if card.id in unvetted]),
        "behind": _behind(board, done, [claim.card_id for claim in claims if claim.card_state == "doing"]),
        "toLand": {card.key: card.closed_at or 0 for card in done if card.id not in unread_ids},
        "todo": _to_do(board, _filters(scope)) - _to_do(board, {**_filters(scope), "type": "epic"}),
        "isMoving": bool(at_work or _landed_by_runs(board, done)),
    }


def _to_do(board: Board, filters: dict[str, str]) -> int:
    return Selection(board, {**filters, "open": True}).totals_by("state").get("todo", 0)


def _landed_by_runs(board: Board, done: list[Card]) -> list[str]:
    """Those that a run has just landed, or is about to."""
    recent = [card.id for card in done if board.now - (card.closed_at or 0) < _LANDS_WITHIN]
    query = (
        f"SELECT l.card_id FROM landings l WHERE l.card_id IN ({{among}}) AND l.cause IS NULL AND {_OF_A_RUN}"
    )
    return [board.key(row[0]) for row in board.db.rows_among(query, recent)]


@step(effect=Effect.READ)
def left_to_runs(board: Board, cards: Annotated[list[CardRef], Limit(_MOST)]) -> list[str]:
    """Of cards that wait to land, those that need no person for it."""
    return _landed_by_runs(board, [find_card(board, card, deleted_too=True) for card in cards])


def _candidates(board: Board, cards: list[Card]) -> list[Candidate]:
    bodies = load_bodies(board, [card.id for card in cards], descriptions=False)
    return [
        {"key": card.key, "title": card.title, "hasFiles": "files" in bodies[card.id].lists} for card in cards
    ]


def _behind(board: Board, done: list[Card], claimed: list[int]) -> dict[str, list[str]]:
    settling = {
        card.key: set(conflicting_files(board, card)) for card in load_cards(board, claimed if done else [])
    }
    behind = {}
    for card in done if any(settling.values()) else ():
        changed = completion_records(board, card, 1)[0].get("changedFiles", ())
        behind[card.key] = [key for key, files in settling.items() if not files.isdisjoint(changed)]
    return behind


def _unvetted(board: Board, ids: list[int]) -> set[int]:
    """Anyone who can cause an error writes part of such a card. Only a person's move is recorded with no label."""
    query = (
        "SELECT e.card_id FROM monitor_errors e WHERE e.card_id IN ({among}) AND NOT EXISTS (SELECT 1 FROM events m"
        " WHERE m.card_id = e.card_id AND m.kind = 'moved' AND m.to_state = 'todo' AND m.agent IS NULL)"
    )
    return {row[0] for row in board.db.rows_among(query, ids)}


@step(effect=Effect.READ)
def keys_within(board: Board, scope: RunScope, cards: Annotated[list[CardRef], Limit(_MOST)]) -> list[str]:
    return [card.key for card in _within(board, scope, [find_card(board, card).id for card in cards])]


@step(effect=Effect.READ)
def attempt_standing(board: Board, card: CardRef, number: Amount) -> Standing:
    target = find_card(board, card, deleted_too=True)
    claim = claim_on(board, target)
    if target.state in ("done", "review"):
        return "lost" if target.ground == "override" else "handed-in"
    if claim and claim.in_this_process and not target.blocked:
        return "asking" if claim.is_asking else "working"
    began = next((row["at"] for row in attempts_on(board, target) if row["number"] == number), board.now)
    released_by = board.db.value(
        "SELECT agent FROM events WHERE card_id = ? AND at >= ? AND to_state IS NOT NULL ORDER BY id DESC LIMIT 1",
        *(target.id, began),
    )
    return "released" if claim is None and released_by == RUN_LABEL else "lost"

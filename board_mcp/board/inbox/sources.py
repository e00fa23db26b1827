"""Where the inbox's items come from. Each source reads an index or a short table, so a large board costs no more."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from heapq import merge
from itertools import islice
from operator import itemgetter
from typing import cast

from board_mcp.board.cards.card import Card, load_card, load_cards, select_cards
from board_mcp.board.claims.claim import Claim, claims_of, select_claims, stalled_claims
from board_mcp.board.code.pull_inbox import outside_comments, pull_request_item
from board_mcp.board.crew.attempts import BLOCKED_BY_RUN
from board_mcp.board.inbox.approvals import awaits_approval
from board_mcp.board.inbox.holds import Hold, holds_of, in_brief
from board_mcp.board.inbox.items import Found, Item, Waiting, item
from board_mcp.board.inbox.landings import red_targets, unlanded_cards
from board_mcp.board.inbox.stalls import stall_of
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import Row
from board_mcp.toolkit.system.text import count_of, shorten

# The condition, which takes the board and the blocked mark, and the order of the index cards_in_inbox.
# Without the cast, SQLite would compile the statement anew each time.
_IN_INBOX = (
    f"c.board_id = ? AND c.closed = {OPEN} AND (c.blocked = 1 OR c.state = 'review')"
    " AND c.blocked = CAST(? AS INTEGER)"
)
_SINCE = "COALESCE(c.state_at, c.created_at)"


def _questions(board: Board, limit: int) -> Found:
    source = f"FROM questions q CROSS JOIN cards c WHERE q.board_id = ? AND c.id = q.card_id AND c.closed + 0 = {OPEN}"

    def listed() -> Iterator[Item]:
        query = f"SELECT q.* {source} ORDER BY q.at, q.card_id, q.number LIMIT ?"
        for row in board.db.rows(query, board.id, limit):
            card = load_card(board, row["card_id"])
            asked = item("question", card, row["at"], row["question"], "answer", card.key, name=row["number"])
            details = {"by": board.author(row), "number": row["number"], **json.loads(row["details"])}
            yield cast(Item, {**asked, **details})

    return Found(board.db.value(f"SELECT COUNT(*) {source}", board.id), listed())


def _approvals(board: Board, limit: int) -> Found:
    query = "SELECT * FROM awaited_approvals WHERE board_id = ? AND expires_at > ? ORDER BY at, uid"
    rows = board.db.rows(query, board.id, board.now)
    return Found(len(rows), (_approval(board, row) for row in rows))


def _approval(board: Board, row: Row) -> Item:
    card = load_card(board, row["card_id"]) if row["card_id"] else None
    text = f"It waits for {board.user_name(row['user_id'])} to allow {row['capability']} on their machine."
    return {
        **item("approval", card, row["at"], text, "approvals", "allow-once", row["uid"], name=row["uid"]),
        "by": board.author(row),
        "request": row["uid"],
        "capability": row["capability"],
        "machine": row["machine"],
    }


def _count_cards(board: Board, *, blocked: bool) -> int:
    query = f"SELECT SUM(count) FROM card_counts c WHERE {_IN_INBOX}"
    return int(board.db.value(query, board.id, int(blocked)) or 0)


def _oldest_cards(board: Board, limit: int, *, blocked: bool) -> list[Card]:
    return select_cards(
        board, f"WHERE {_IN_INBOX} ORDER BY {_SINCE}, c.id LIMIT ?", board.id, int(blocked), limit
    )


def _since(card: Card) -> int:
    return card.state_at or card.created_at


def _in_review(board: Board, limit: int) -> Found:
    if board.is_mirror:  # the other system's own reviews are not this inbox's
        own = [claim.card_id for claim in select_claims(board, "") if claim.card_state == "review"]
        cards = sorted((card for card in load_cards(board, own) if not card.blocked), key=_since)
        return Found(len(cards), _reviews_of(board, cards[:limit]))
    total = _count_cards(board, blocked=False)
    cards = _oldest_cards(board, limit, blocked=False) if total and limit else []
    return Found(total, _reviews_of(board, cards))


def _held_and_put_aside(board: Board, limit: int) -> Found:
    """Held cards that were moved out of review, and that no one works on."""
    ids = board.db.column(
        "SELECT c.id FROM completions h CROSS JOIN cards c WHERE h.card_id BETWEEN ? AND ? AND h.status = 'held'"
        f" AND c.id = h.card_id AND c.blocked + 0 = 0 AND c.state IN ('todo', 'backlog') ORDER BY {_SINCE}, c.id",
        *(board.first_id, board.last_id),
    )
    return Found(len(ids), _reviews_of(board, load_cards(board, ids[:limit])))


def _reviews_of(board: Board, cards: list[Card]) -> Iterator[Item]:
    ids = [card.id for card in cards]
    holds, claims = holds_of(board, ids), claims_of(board, ids)
    query = "SELECT * FROM pull_requests WHERE card_id IN ({among}) AND state = 'open' AND head IS NOT NULL"
    pulls = {pull["card_id"]: pull for pull in board.db.rows_among(query, ids)}
    for card in cards:
        listed = _review(board, card, holds.get(card.id), pulls.get(card.id))
        if claim := claims.get(card.id):
            listed["by"] = claim.holder_name
        yield listed


def _review(board: Board, card: Card, hold: Hold | None, pull: Row | None) -> Item:
    since = _since(card)
    if hold and not hold.was_sent_back:
        held = hold.record["held"]
        others = f" And {count_of(len(held) - 1, 'more hold')}." if held[1:] else ""
        listed = item(
            "review", card, since, shorten(held[0]["text"], 300) + others, "review", card.key, name=hold.at
        )
        listed["held"] = in_brief(held)
        listed["heldCount"] = len(held)
    elif submitted := pull_request_item(board, card, since):
        listed = submitted
    else:
        listed = item("review", card, since, "It was moved to review.", "review", card.key)
    if pull:
        listed["pullRequest"] = pull["url"]
    return listed


def _stalled(board: Board, limit: int) -> Found:
    """One that is blocked, or waits for an approval, is listed as that."""
    claims = stalled_claims(board)
    query = "SELECT id FROM cards WHERE id IN ({among}) AND blocked + 0 = 1"
    blocked = {row[0] for row in board.db.rows_among(query, claims)}
    stalls = [
        (claim, stall_of(board, claim))
        for claim in sorted(claims.values(), key=_last_seen)
        if claim.card_id not in blocked and not awaits_approval(board, claim.card_id)
    ]
    left = [(claim, stall.text) for claim, stall in stalls if stall.needs_a_person]
    return Found(len(left), (_stalled_card(board, claim, text) for claim, text in left))


def _last_seen(claim: Claim) -> int:
    return claim.seen_at or claim.claimed_at


def _stalled_card(board: Board, claim: Claim, text: str) -> Item:
    card = load_card(board, claim.card_id)
    return {**item("stalled", card, _last_seen(claim), text, "release", card.key), "by": claim.holder_name}


def _blocked(board: Board, limit: int) -> Found:
    def listed() -> Iterator[Item]:
        for card in _oldest_cards(board, limit, blocked=True):
            reason = shorten(card.blocked_reason or "", 500)
            command = (
                ["retry", card.key]
                if reason.startswith(BLOCKED_BY_RUN)
                else ["edit", card.key, "--blocked", ""]
            )
            yield item("blocked", card, _since(card), reason, *command)

    return Found(_count_cards(board, blocked=True), listed())


# Each takes the most items to give. With 0 it only counts.
SOURCES: list[Callable[[Board, int], Found]] = [
    _questions,
    _approvals,
    _in_review,
    _held_and_put_aside,
    outside_comments,
    _stalled,
    _blocked,
    unlanded_cards,
    red_targets,
]


def waiting_for_a_person(board: Board, limit: int) -> Waiting:
    """Oldest first."""
    found = [source(board, limit) for source in SOURCES]
    in_order = merge(*(some.items for some in found if some.total), key=itemgetter("order"))
    items = list(islice(in_order, limit))
    for listed in items:
        del listed["order"]
    return Waiting(sum(some.total for some in found), items)


def inbox_count(board: Board) -> int:
    return waiting_for_a_person(board, 0).total

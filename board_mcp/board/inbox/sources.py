"""Where the inbox's items come from. Each source reads an index or a short table, so a large board costs no more."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import cast

from board_mcp.board.cards.card import Card, load_cards, select_cards
from board_mcp.board.claims.claim import claims_of, select_claims, stalled_claims
from board_mcp.board.inbox.conversation import reasons_for_return
from board_mcp.board.inbox.holds import Hold, holds_of, in_brief
from board_mcp.board.inbox.items import Found, Item, item
from board_mcp.board.inbox.landings import red_targets, unlanded_cards
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import OPEN
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import count_of, shorten

# The condition and the order of the index cards_in_inbox
_IN_INBOX = f"c.board_id = ? AND c.closed = {OPEN} AND (c.blocked = 1 OR c.state = 'review')"
_SINCE = "COALESCE(c.state_at, c.created_at)"


def _of_open_cards(
    board: Board, table: str, condition: str, limit: int
) -> tuple[int, list[tuple[Row, Card]]]:
    """How many rows of a table that has only what waits, and the oldest with their cards."""
    source = f"FROM {table} t CROSS JOIN cards c WHERE t.board_id = ? AND c.id = t.card_id AND {condition}"
    total = board.db.value(f"SELECT COUNT(*) {source}", board.id)
    if not (total and limit):
        return total, []
    rows = board.db.rows(f"SELECT t.* {source} ORDER BY t.at, t.card_id LIMIT ?", board.id, limit)
    return total, list(zip(rows, load_cards(board, [row["card_id"] for row in rows])))


def _questions(board: Board, limit: int) -> Found:
    total, asked = _of_open_cards(board, "questions", f"c.closed + 0 = {OPEN}", limit)
    items = []
    for row, card in asked:
        listed = item("question", card, row["at"], row["question"], "answer", card.key, name=row["number"])
        details = {"by": board.author(row), "number": row["number"], **json.loads(row["details"])}
        items.append(cast(Item, {**listed, **details}))
    return Found(total, items)


def _approvals(board: Board, limit: int) -> Found:
    query = "SELECT * FROM awaited_approvals WHERE board_id = ? AND expires_at > ? ORDER BY at, uid"
    rows = board.db.rows(query, board.id, board.now)
    cards = load_cards(board, [row["card_id"] for row in rows[:limit] if row["card_id"]])
    card_with_id = {card.id: card for card in cards}
    items: list[Item] = []
    for row in rows[:limit]:
        text = (
            f"It waits for {board.user_name(row['user_id'])} to allow {row['capability']} on their machine."
        )
        command = "approvals", "allow-once", row["uid"]
        listed = item(
            "approval", card_with_id.get(row["card_id"]), row["at"], text, *command, name=row["uid"]
        )
        listed.update({"by": board.author(row), "request": row["uid"]})
        listed.update({"capability": row["capability"], "machine": row["machine"]})
        items.append(listed)
    return Found(len(rows), items)


def _waiting_cards(board: Board, limit: int, *, blocked: bool) -> tuple[int, list[Card]]:
    where = f"WHERE {_IN_INBOX} AND c.blocked = ?"
    total = int(board.db.value(f"SELECT SUM(count) FROM card_counts c {where}", board.id, int(blocked)) or 0)
    if not (total and limit):
        return total, []
    return total, select_cards(
        board, f"{where} ORDER BY {_SINCE}, c.id LIMIT ?", board.id, int(blocked), limit
    )


def _reviews(board: Board, limit: int) -> Found:
    """Cards in review, and held ones that were moved out of it and that no one works on."""
    if board.is_mirror:  # the other system's own reviews are not this inbox's
        own = [claim.card_id for claim in select_claims(board, "") if claim.card_state == "review"]
        cards = [card for card in load_cards(board, own) if not card.blocked]
        total = len(cards)
    else:
        total, cards = _waiting_cards(board, limit, blocked=False)
    put_aside = "t.sent_back = 0 AND c.blocked + 0 = 0 AND c.state IN ('todo', 'backlog')"
    more, others = _of_open_cards(board, "holds", put_aside, limit)
    cards += [card for _, card in others]
    ids = [card.id for card in cards]
    holds, claims = holds_of(board, ids), claims_of(board, ids)
    query = "SELECT * FROM pull_requests WHERE card_id IN ({among}) AND state = 'open' AND head IS NOT NULL"
    pulls = {pull["card_id"]: pull for pull in board.db.rows_among(query, ids)}
    items = []
    for card in cards:
        items.append(_review(card, holds.get(card.id), pulls.get(card.id)))
        if claim := claims.get(card.id):
            items[-1]["by"] = claim.holder_name
    return Found(total + more, items)


def _review(card: Card, hold: Hold | None, pull: Row | None) -> Item:
    since = card.state_at or card.created_at
    if hold and not hold.was_sent_back:
        held = hold.record["held"]
        others = f" And {count_of(len(held) - 1, 'more hold')}." if held[1:] else ""
        listed = item(
            "review", card, since, shorten(held[0]["text"], 300) + others, "review", card.key, name=hold.at
        )
        listed["held"] = cast("list[Json]", in_brief(held))
    elif pull:
        merge = "call", "github_merge_pr", "--number", str(pull["number"]), "--repo", pull["repository"]
        listed = item("review", card, since, "Its pull request waits to be merged.", *merge)
    else:
        listed = item("review", card, since, "It was moved to review.", "review", card.key)
    if pull:
        listed["pullRequest"] = pull["url"]
    return listed


def _stalled(board: Board, limit: int) -> Found:
    claims = stalled_claims(board)
    cards = [card for card in load_cards(board, claims) if not card.blocked]
    items: list[Item] = []
    for card in cards[:limit]:
        claim = claims[card.id]
        text = "Its agent has gone. The next to start where it worked resumes it; or hand it back."
        if claim.is_recalled:
            reasons = reasons_for_return(board, card)
            news = (
                f"It was sent back: {shorten(reasons[-1]['text'], 200)}" if reasons else "It has its answer"
            )
            text = f"{news.rstrip('.')}. {text}"
        listed = item("stalled", card, claim.seen_at or claim.claimed_at, text, "release", card.key)
        items.append({**listed, "by": claim.holder_name})
    return Found(len(cards), items)


def _blocked(board: Board, limit: int) -> Found:
    total, cards = _waiting_cards(board, limit, blocked=True)
    items = []
    for card in cards:
        since, reason = card.state_at or card.created_at, shorten(card.blocked_reason or "", 500)
        items.append(item("blocked", card, since, reason, "edit", card.key, "--blocked", ""))
    return Found(total, items)


# Each takes the most items to give. With 0 it only counts.
SOURCES: list[Callable[[Board, int], Found]] = [
    _questions,
    _approvals,
    _reviews,
    _stalled,
    _blocked,
    unlanded_cards,
    red_targets,
]


def waiting_for_a_person(board: Board, limit: int) -> Found:
    """Oldest first."""
    found = [source(board, limit) for source in SOURCES]
    items = sorted(
        (listed for some in found for listed in some.items), key=lambda listed: listed.pop("order")
    )
    return Found(sum(some.total for some in found), items[:limit])


def inbox_count(board: Board) -> int:
    return waiting_for_a_person(board, 0).total

"""The inbox's items about landing: done work that has not landed, a landing that waits, and a red target."""

from __future__ import annotations

from operator import itemgetter

from board_mcp.board.cards.card import load_cards
from board_mcp.board.code.landings import CHANGED_SINCE_COMPLETION, NOT_CHECKED, PENDING, TARGET_RED
from board_mcp.board.inbox.items import Found, Item, item
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.text import count_of, shorten

_DONE = f"FROM landings l CROSS JOIN cards c WHERE {PENDING} AND c.id = l.card_id AND c.state = 'done'"
# A card that is being landed needs no one, and one whose landing is to be approved is listed as that.
_NEEDS_A_PERSON = f"""{_DONE} AND (l.state <> 'queued' OR l.cause <> '{TARGET_RED}') AND NOT EXISTS (
    SELECT 1 FROM awaited_approvals a
    WHERE a.board_id = l.board_id AND a.card_id = l.card_id AND a.capability = 'git_land' AND a.expires_at > ?
)"""
_WITHOUT_A_PROBLEM = {
    "uncommitted": "It is done, and its work is not committed yet.",
    "unlanded": "It is done and committed, and has not landed yet.",
}


def unlanded_cards(board: Board, limit: int) -> Found:
    total = board.db.value(f"SELECT COUNT(*) {_NEEDS_A_PERSON}", board.id, board.now)
    if not (total and limit):
        return Found(total, [])
    rows = board.db.rows(
        f"SELECT l.* {_NEEDS_A_PERSON} ORDER BY l.at, c.id LIMIT ?", board.id, board.now, limit
    )
    items: list[Item] = []
    for row, card in zip(rows, load_cards(board, [row["card_id"] for row in rows])):
        text = shorten(row["problem"] or _WITHOUT_A_PROBLEM[row["state"]], 600)
        command = ["land", card.key]
        if row["cause"] in (CHANGED_SINCE_COMPLETION, NOT_CHECKED):  # landing it would only be refused
            command = ["review", card.key, "--changes", "Validate and complete it."]
        elif row["state"] == "reverted":
            command = ["review", card.key, "--changes", "It was reverted. Find out why, and mend it."]
        listed = item("landing", card, row["at"], text, *command, name=f"{row['at']}{row['cause'] or ''}")
        items.append({**listed, "state": row["state"], "cause": row["cause"]})
    return Found(total, items)


def red_targets(board: Board, limit: int) -> Found:
    """One item for a target, however many cards wait for it."""
    rows = board.db.rows(
        f"SELECT l.target, MIN(l.at), MAX(l.problem), COUNT(*) {_DONE} AND l.cause = '{TARGET_RED}'"
        " GROUP BY l.target ORDER BY 2",
        board.id,
    )
    items: list[Item] = []
    for target, since, problem, waiting in rows[:limit]:
        text = f"{shorten(problem, 600)} Waiting to land: {count_of(waiting, 'card')}. One that mends it can land."
        items.append(
            {**item("landing", None, since, text, "land", name=f"{target}:{since}"), "cause": TARGET_RED}
        )
    paused = board.db.rows(
        "SELECT target, MIN(at), MAX(problem) FROM red_targets WHERE board_id = ? GROUP BY target", board.id
    )
    others = [row for row in paused if row[0] not in {waited_for[0] for waited_for in rows}]
    for target, since, problem in others:
        text = f"{shorten(problem, 600)} No card is started until it is green."
        items.append(
            {**item("landing", None, since, text, "run", name=f"{target}:{since}"), "cause": TARGET_RED}
        )
    return Found(len(rows) + len(others), sorted(items, key=itemgetter("order"))[:limit])

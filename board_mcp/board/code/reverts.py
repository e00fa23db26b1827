"""The board's side of taking a landed card out again."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_cards
from board_mcp.board.cards.rows import mention
from board_mcp.board.cards.shapes import Mention
from board_mcp.board.code.landings import landings_of
from board_mcp.board.code.records import Commit
from board_mcp.board.code.steps import add_commits
from board_mcp.board.columns.roles import first_column
from board_mcp.board.links.structure import ancestors
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Prose, step

_MOST_DEPENDENTS = 200


class RevertedCard(TypedDict):
    key: str
    column: str
    state: str
    commit: str  # the one that takes it out


@step(effect=Effect.READ)
def landed_dependents(board: Board, card: CardRef) -> list[Mention]:
    """The landed cards that depend on it, also through others and through its epics."""
    target = find_card(board, card)
    found: dict[int, Card] = {}
    newest = [target.id, *(ancestor.id for ancestor in ancestors(board, target))]
    while newest and len(found) < _MOST_DEPENDENTS:
        ids = {
            row[0]
            for row in board.db.rows_among(
                "SELECT card_id FROM dependencies WHERE needs_id IN ({among})", newest
            )
        }
        below = set(found).intersection(newest)
        ids |= {
            row[0] for row in board.db.rows_among("SELECT id FROM cards WHERE parent_id IN ({among})", below)
        }
        newest = sorted(ids - found.keys() - {target.id})
        found.update((other.id, other) for other in load_cards(board, newest))
    landings = landings_of(board, found, whole=False)
    return [
        mention(board, other)
        for other in found.values()
        if landings.get(other.id, {}).get("state") == "landed"
    ]


@step(effect=Effect.WRITE, only="person")
def record_revert(
    board: Board, card: CardRef, commit: Commit, reason: Prose, cancel: bool = False
) -> RevertedCard:
    target = find_card(board, card)
    add_commits(board, target, [commit])
    board.record(target.id, "reverted", reason, sha=commit["sha"])
    board.record(target.id, "retried")
    column = first_column(board, "cancelled" if cancel else "todo")
    states.move(
        board, target, column, reason=f"It had landed, and was reverted by {commit['sha'][:12]}: {reason}"
    )
    return {"key": target.key, "column": column.name, "state": "reverted", "commit": commit["sha"]}

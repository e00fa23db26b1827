"""Linking one card to another."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict, cast

from board_mcp.board.cards.card import Card, find_card, save, select_cards
from board_mcp.board.cards.rows import describe, mention
from board_mcp.board.cards.shapes import Mention
from board_mcp.board.links import structure
from board_mcp.board.links.relations import related
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import DELETED, CardRef
from board_mcp.toolkit.declare import RARE, Effect, PageSize, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call

Kind = Literal["blocks", "relates", "duplicates", "discovered-from"]
MOST_LINKS = 200
_LINK = "FROM relations WHERE card_id = ? AND other_id = ? AND kind = ?"


class Linked(TypedDict, total=False):
    key: str
    type: str
    to: str
    changed: bool
    removed: bool
    next: str | None


class Relations(TypedDict, total=False):
    key: str
    parent: str
    epic: str
    waitsFor: list[str]
    children: list[Mention]
    childCount: int
    blockedBy: list[Mention]
    blocks: list[Mention]
    relates: list[Mention]
    duplicates: list[Mention]
    duplicatedBy: list[Mention]
    discoveredFrom: list[Mention]
    discovered: list[Mention]
    more: str | None


@tool(toolset="planning", effect=Effect.WRITE, on_plane="plane_link_issues")
def link_cards(board: Board, card: CardRef, type_: Kind, to: CardRef) -> Linked:
    """Link two cards. Read it as: card blocks to.

    `blocks` is the same as `dependsOn` on the other card.
    """
    source, target = _pair(board, card, to)
    changed = set_link(board, source, type_, target, True)
    cancel = next_call("move_card", card=source.key, column="cancelled", reason=f"Duplicate of {target.key}")
    is_open_duplicate = type_ == "duplicates" and not source.closed
    return {
        "key": source.key,
        "type": type_,
        "to": target.key,
        "changed": changed,
        "next": cancel if is_open_duplicate else None,
    }


@tool(toolset="planning", effect=Effect.WRITE)
def unlink_cards(board: Board, card: CardRef, type_: Kind, to: CardRef) -> Linked:
    """Remove a link that link_cards made."""
    source, target = _pair(board, card, to)
    if not set_link(board, source, type_, target, False):
        message = f'There is no link "{source.key} {type_} {target.key}".'
        raise Refusal("LINK_NOT_FOUND", message, next=next_call("get_relations", card=source.key))
    return {"key": source.key, "type": type_, "to": target.key, "removed": True}


@tool(toolset="planning", effect=Effect.READ, on_plane="plane_get_issue")
def get_relations(board: Board, card: CardRef, limit: Annotated[PageSize, RARE] = 30) -> Relations:
    """All of a card's links, each with the other card's column. Open cards come first."""
    target = find_card(board, card)
    linked = related(board, target, limit + 1)
    is_partial = sum(map(len, linked.values())) > limit
    for name, ours, theirs in (("blockedBy", "card_id", "needs_id"), ("blocks", "needs_id", "card_id")):
        clauses = f"JOIN dependencies d ON d.{theirs} = c.id WHERE d.{ours} = ? AND c.closed <> {DELETED}"
        linked[name] = select_cards(board, f"{clauses} ORDER BY c.closed, c.id LIMIT ?", target.id, limit + 1)
        is_partial |= len(linked[name]) > limit
    relations = {
        **describe(board, target, ("key", "parent", "epic", "waitsFor", "children", "childCount")),
        **{name: [mention(board, other) for other in others[:limit]] for name, others in linked.items()},
        "more": "There may be more: raise `limit`." if is_partial else None,
    }
    return cast(Relations, relations)


def _pair(board: Board, card: str, to: str) -> tuple[Card, Card]:
    source, target = find_card(board, card), find_card(board, to, "to")
    if source.id == target.id:
        raise invalid("to", "must be another card")
    return source, target


def set_link(board: Board, source: Card, kind: str, target: Card, wanted: bool) -> bool:
    """Whether that changed anything."""
    changed = (
        _set_block(board, source, target, wanted)
        if kind == "blocks"
        else _set_relation(board, source, kind, target, wanted)
    )
    for card in (source, target) if changed else ():
        save(board, card)
        board.record(card.id, "linked" if wanted else "unlinked", f"{source.key} {kind} {target.key}")
    return changed


def _set_block(board: Board, source: Card, target: Card, wanted: bool) -> bool:
    needed = set(board.db.column("SELECT needs_id FROM dependencies WHERE card_id = ?", target.id))
    if (source.id in needed) == wanted:
        return False
    if wanted and len(needed) >= MOST_LINKS:
        raise Refusal("LIMIT_REACHED", f"A card depends on at most {MOST_LINKS} others.")
    structure.set_dependencies(board, target, sorted(needed ^ {source.id}))
    return True


def _set_relation(board: Board, source: Card, kind: str, target: Card, wanted: bool) -> bool:
    first, second = sorted((source.id, target.id)) if kind == "relates" else (source.id, target.id)
    if not wanted:
        return bool(board.db.execute(f"DELETE {_LINK}", first, second, kind))
    if board.db.value(f"SELECT 1 {_LINK}", second, first, kind):
        undo = next_call("unlink_cards", card=target.key, type=kind, to=source.key)
        raise Refusal(
            "LINK_REVERSED", f'There is already the link "{target.key} {kind} {source.key}".', next=undo
        )
    insertion = "INSERT INTO relations (card_id, other_id, kind) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    return bool(board.db.execute(insertion, first, second, kind))

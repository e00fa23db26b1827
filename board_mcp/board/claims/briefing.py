"""All that an agent needs to start a card, in one answer."""

from __future__ import annotations

from board_mcp.board import decisions
from board_mcp.board.cards.card import Card, load_body, load_card, load_cards
from board_mcp.board.cards.fields import NOTE_LISTS
from board_mcp.board.cards.history import recent_comments
from board_mcp.board.cards.rows import describe
from board_mcp.board.claims import claim as holds
from board_mcp.board.claims.claim import Site
from board_mcp.board.claims.overlap import Occupied
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.links.structure import ancestors, dependency_ids
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import shorten

_CARD_FIELDS = (
    *("key", "title", "column", "type", "priority", "labels", "due", "waitsFor", "description", "criteria"),
    *(
        *NOTE_LISTS,
        "sprint",
        "area",
        "platform",
        "repository",
        "severity",
        "files",
        "relations",
        "attachments",
        "children",
        "earlierAttempts",
    ),
)
_MOST_PREREQUISITES = 12
_EXCERPT = 800


def briefing(board: Board, claimed: Card, site: Site, how_claimed: Json) -> Json:
    card = load_card(board, claimed.id)
    line = ancestors(board, card)
    needed = list(dict.fromkeys(n for member in (card, *line) for n in dependency_ids(board, member.id)))
    prerequisites = load_cards(board, needed[:_MOST_PREREQUISITES])
    decided = decisions.relevant_to(board, card, [*(ancestor.id for ancestor in line), *needed[:100]])
    view = describe(board, card, (*_CARD_FIELDS, "dependents"))
    dependents = view.pop("dependents")
    return {
        "card": view,
        **how_claimed,
        "parent": _parent(board, line[0]) if line else None,
        "prerequisites": [_prerequisite(board, prerequisite) for prerequisite in prerequisites],
        "morePrerequisites": list(map(board.key, needed[_MOST_PREREQUISITES:])),
        "dependents": [{"key": other["key"], "title": other["title"]} for other in dependents],
        "comments": recent_comments(board, card, 5),
        "context": board.setting("context"),
        "decisions": decided,
        "toComplete": "This needs board-mcp on the machine that has the code. From here, move the card to review.",
        "warnings": [
            *(
                f"{other.key} was cancelled, so its work was not done."
                for other in prerequisites
                if other.state == "cancelled"
            ),
            *(
                f"Decision {d['id']} is unverified: check it before relying on it."
                for d in decided
                if d["confidence"] == "unverified"
            ),
            *_neighbours(board, card, site),
            *_overlaps(board, card, view["files"]),
        ],
    }


def _parent(board: Board, parent: Card) -> Json:
    return {
        "key": parent.key,
        "title": parent.title,
        "description": shorten(load_body(board, parent).description, 2000),
    }


def _prerequisite(board: Board, card: Card) -> Json:
    view = {"key": card.key, "title": card.title, "state": card.state, "verified": card.verified}
    if card.state == "cancelled":
        query = (
            "SELECT text FROM events WHERE card_id = ? AND to_state = 'cancelled' AND text IS NOT NULL"
            " ORDER BY id DESC"
        )
        return {**view, "reason": board.db.value(query, card.id)}
    record = completion_records(board, card, 1)[0] if card.ground else {}
    return {
        **view,
        "report": shorten(record.get("report") or record.get("reason", ""), _EXCERPT),
        "amendments": [
            shorten(amendment["text"], _EXCERPT) for amendment in record.get("amendments", [])[-3:]
        ],
        **describe(board, card, ("unverifiedClaims", "knownLimitations", "residualRisks")),
        "changedFiles": record.get("changedFiles", [])[:8],
        "branch": record.get("branch"),
        "trace": record.get("trace"),  # the workspace half turns it into inThisWorktree
    }


def _overlaps(board: Board, card: Card, files: list[str] | None) -> list[str]:
    clashes = Occupied(board).clashes(card.id, card.repository, files) if files else []
    return [
        f"{board.key(claim['card_id'])}, held by {board.author(claim)}, may also change {', '.join(shared[:3])}."
        for claim, shared in clashes[:5]
    ]


def _neighbours(board: Board, card: Card, site: Site) -> list[str]:
    claims = board.db.rows(
        "SELECT * FROM claims h WHERE board_id = ? AND worktree = ? AND card_id <> ?"
        " AND (SELECT state FROM cards WHERE id = h.card_id) = 'doing' ORDER BY card_id DESC LIMIT 10",
        *(board.id, site["worktree"], card.id),
    )
    others = [f"{board.key(c['card_id'])} by {board.author(c)}" for c in claims if holds.is_live(board, c)]
    if not site["worktree"] or not others:
        return []
    return [
        f"Another agent may be working in this worktree ({', '.join(others[:3])}). Its edits void your receipt,"
        " and yours its: use a worktree of your own. If that is you, finish or release one card first."
    ]

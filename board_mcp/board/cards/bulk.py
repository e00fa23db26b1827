"""Epics, bug reports and changes to many cards, each in one call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict, cast

from board_mcp.board.cards.card import find_card, load_cards
from board_mcp.board.cards.creation import IdempotencyKey, PlannedCard, add_cards, blaming, once
from board_mcp.board.cards.edits import Changes, Updated, update_card
from board_mcp.board.cards.facets import FACETS
from board_mcp.board.cards.fields import Facet, Files, Labels
from board_mcp.board.cards.moves import move_card
from board_mcp.board.cards.rows import mention
from board_mcp.board.cards.shapes import Mention
from board_mcp.board.columns.roles import find_column
from board_mcp.board.search.words import words_in
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef, Lines, Priority, Severity, Title
from board_mcp.store.database import Clause, Term
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Markdown, Name, tool
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import stem

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PRIORITY_OF = {"critical": "urgent", "major": "high", "minor": "medium", "trivial": "low"}
_LONGEST_DESCRIPTION = 10_000
_FILLER = {
    "a",
    "an",
    "and",
    "at",
    "bug",
    "for",
    "in",
    "is",
    "it",
    "not",
    "of",
    "on",
    "the",
    "to",
    "when",
    "with",
}

_WORDS_LOOKED_UP, _CARDS_PER_WORD = 4, 40
_ALIKE = 0.5


class Placing(TypedDict, total=False):
    priority: Annotated[Priority, RARE]
    labels: Annotated[Labels, RARE]
    sprint: Name
    parent: Annotated[Name, RARE]
    dependsOn: Annotated[list[CardRef], Limit(200), RARE]
    assignee: Annotated[Name, RARE]
    due: Annotated[Name, RARE]
    criteria: Annotated[Lines, RARE]
    files: Annotated[Files, RARE]
    area: Facet
    platform: Facet
    repository: Facet


class CreatedChild(TypedDict):
    key: str
    ref: str | None


class CreatedEpic(TypedDict):
    key: str
    count: int
    children: list[CreatedChild]


class ReportedBug(TypedDict):
    key: str
    priority: str
    likelyDuplicates: list[Mention]
    ifDuplicate: str | None


class UpdatedCards(TypedDict):
    count: int
    cards: list[Updated]


@tool(toolset="planning", effect=Effect.WRITE)
def create_epic(
    board: Board,
    title: Title,
    description: Markdown = "",
    children: Annotated[Sequence[PlannedCard], Limit(100)] = (),
    idempotency_key: IdempotencyKey = "",
    **placing: Unpack[Placing],
) -> CreatedEpic:
    """Create an epic and its children, all or none. It closes with its last child.

    The children take its priority, sprint, area, platform and repository unless they give their own.
    """
    epic: Json = {"title": title, "description": description, "type": "epic", **placing}

    def create() -> list[str]:
        (key,) = add_cards(board, [cast(PlannedCard, epic)])
        inherited = {name: epic[name] for name in ("priority", "sprint", *FACETS) if name in epic}
        planned: list[Any] = [
            {**inherited, **child, "parent": child.get("parent") or key} for child in children
        ]
        return [key, *add_cards(board, planned, "children")]

    key, *keys = once(board, idempotency_key, [epic, children], create)
    listed: list[CreatedChild] = [
        {"key": child_key, "ref": child.get("ref")} for child_key, child in zip(keys, children)
    ]
    return {"key": key, "count": len(keys), "children": listed}


@tool(toolset="planning", effect=Effect.WRITE)
def report_bug(
    board: Board,
    title: Title,
    steps: Annotated[Sequence[Markdown], Limit(50)] = (),
    expected: Markdown = "",
    actual: Markdown = "",
    severity: Severity = "minor",
    description: Annotated[Markdown, RARE] = "",
    idempotency_key: IdempotencyKey = "",
    **placing: Unpack[Placing],
) -> ReportedBug:
    """File a bug, and see its likely duplicates.

    Its priority follows from its severity unless you give one.
    """
    numbered = [f"{number}. {step}" for number, step in enumerate(steps, 1)] if steps[1:] else steps
    parts = {"Steps to reproduce": "\n".join(numbered), "Expected": expected, "Actual": actual}
    sections = [description, *(f"## {heading}\n{text}" for heading, text in parts.items() if text.strip())]
    text = "\n\n".join(filter(None, sections))
    if len(text) > _LONGEST_DESCRIPTION:
        raise invalid(
            "steps",
            f"and the other texts have {len(text):,} characters; the limit is {_LONGEST_DESCRIPTION:,}",
        )
    bug: Any = {"title": title, "description": text, "type": "bug", "severity": severity}
    bug.update({"priority": _PRIORITY_OF[severity], **placing})
    (key,) = once(board, idempotency_key, bug, lambda: add_cards(board, [bug]))
    alike = _likely_duplicates(board, title, find_card(board, key, deleted_too=True).id)
    link = next_call("link_cards", card=key, type="duplicates", to=alike[0]["key"]) if alike else None
    return {"key": key, "priority": bug["priority"], "likelyDuplicates": alike, "ifDuplicate": link}


def _stems(title: str) -> dict[str, None]:
    words = (word for word in words_in(title) if word not in _FILLER)
    # Script without spaces is compared by pairs of characters.
    pieces = (
        p for w in words for p in ([w[at : at + 3] for at in range(0, len(w) - 2, 2)] if " " in w else [w])
    )
    return dict.fromkeys(map(stem, pieces))


def _newest_titled(board: Board, stems: Sequence[str]) -> list[int]:
    clauses = [Clause([Term([word], prefix=len(word) > 2)], ["title"]) for word in stems]
    condition, expression = board.db.text_match(clauses)
    return board.db.column(
        f"SELECT card_text.rowid FROM card_text WHERE {condition} AND card_text.rowid BETWEEN ? AND ?"
        " ORDER BY card_text.rowid DESC LIMIT ?",
        *(expression, board.first_id, board.last_id, _CARDS_PER_WORD),
    )


def _likely_duplicates(board: Board, title: str, own_id: int) -> list[Mention]:
    """Cards whose title shares about half its words with this one. They are found by its longest words."""
    stems = _stems(title)
    votes: Counter[int] = Counter()
    common = []
    for word in sorted(stems, key=len, reverse=True)[:_WORDS_LOOKED_UP]:
        ids = _newest_titled(board, [word])
        votes.update(dict.fromkeys(ids, 2 if len(ids) < _CARDS_PER_WORD else 1))
        common += [word] * (len(ids) == _CARDS_PER_WORD)
    if len(common) > 1:  # an old card may lie beyond the newest of each word
        votes.update(dict.fromkeys(_newest_titled(board, common), 1 + len(common)))
    del votes[own_id]
    likeness = {}
    best = [card_id for card_id, _ in votes.most_common(20)]
    for card_id, other in board.db.rows_among("SELECT id, title FROM cards WHERE id IN ({among})", best):
        theirs = _stems(other)
        share = 2 * len(stems.keys() & theirs) / (len(stems) + len(theirs))
        if share > _ALIKE or (share == _ALIKE and len(stems) > 2):
            likeness[card_id] = share
    cards = sorted(load_cards(board, likeness), key=lambda card: (-likeness[card.id], card.closed, card.id))
    return [mention(board, card) for card in cards[:5]]


class Targeted(TypedDict):
    card: CardRef


class Update(Targeted, Changes, total=False):
    ifRevision: Annotated[int, RARE]
    column: Annotated[Name, "Any but doing and done", RARE]
    reason: Annotated[str, Limit(2000), "Required to cancel", RARE]


@tool(toolset="planning", effect=Effect.WRITE)
def update_cards_bulk(board: Board, updates: Annotated[list[Update], Limit(100, 1)]) -> UpdatedCards:
    """Change up to 100 cards as update_card does, all or none."""
    results = []
    for index, update in enumerate(updates):
        changes: Json = dict(update)
        ref, revision, column, reason = (
            changes.pop(name, "") for name in ("card", "ifRevision", "column", "reason")
        )
        with blaming("updates", index):
            result = update_card(board, ref, revision or 0, **changes)
            if column and (destination := find_column(board, column)).id != find_card(board, ref).column_id:
                if destination.role == "doing":
                    raise invalid("column", "cannot be a doing one: claim_card starts a card")
                move_card(board, ref, column, reason=reason)
                result["changed"].append("column")
            results.append(result)
    return {"count": len(results), "cards": results}

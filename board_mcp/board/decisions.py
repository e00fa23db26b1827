"""What the team has decided, and the project's standing context. Decisions are only ever appended."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Literal, TypedDict

from board_mcp.board.cards.card import EPICS_WITHIN, Card, find_card
from board_mcp.board.paging import Paged, page_of, read_cursor
from board_mcp.board.search.words import words_in
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import Agent, Method
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Cursor, Effect, Line, Markdown, Name, PageSize, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import excerpt, shorten

Source = Literal["agent", "person"]
Condition = tuple[object, ...]  # SQL on `d`, then its parameters
_IN_A_BRIEFING = 5
_SELECT = (
    "SELECT d.*, (SELECT MAX(s.number) FROM decisions s WHERE s.board_id = d.board_id AND s.supersedes = d.number)"
    " AS superseded_by FROM decisions d WHERE d.board_id = ?"
)


class ProjectContext(TypedDict):
    hasContext: bool
    text: str


class ContextSet(TypedDict):
    hasContext: bool


class Decision(TypedDict, total=False):
    id: str
    decision: str
    rationale: str
    evidence: str
    confidence: str
    source: str
    card: str | None
    by: str | None
    at: str
    supersedes: str | None
    supersededBy: str | None


class Decisions(Paged):
    decisions: list[Decision]


@tool(toolset="cards", effect=Effect.READ, keep=("text",), more='Pass verbosity "detailed".')
def get_project_context(
    board: Board, verbosity: Annotated[Literal["concise", "detailed"], RARE] = "concise"
) -> ProjectContext:
    """The project's standing notes, which every briefing includes."""
    text = board.setting("context") or ""
    return {"hasContext": bool(text), "text": text}


@tool(toolset="cards", effect=Effect.WRITE, sought_as="conventions notes")
def set_project_context(board: Board, text: Markdown) -> ContextSet:
    """Replace the project's standing notes: architecture, conventions, commands."""
    board.record(None, "context_set", replaced=board.setting("context"))
    board.set_setting("context", text)
    return {"hasContext": bool(text)}


class LoggedDecision(TypedDict):
    id: str


@tool(toolset="core", effect=Effect.WRITE, on_plane="plane_add_comment")
def log_decision(
    board: Board,
    decision: Line,
    confidence: Method,
    rationale: Markdown = "",
    card: Name = "",
    supersedes: Annotated[Name, "An earlier id", RARE] = "",
    evidence: Annotated[Markdown, RARE] = "",
    source: Annotated[Source, RARE] = "agent",
    agent: Annotated[Agent, RARE] = "",
) -> LoggedDecision:
    """Record a decision for later briefings, and how it is known."""
    evidence = scrub(evidence) if evidence else ""
    replaced = _to_supersede(board, supersedes) if supersedes else None
    card_id = replaced["card_id"] if replaced else None
    if card:
        card_id = find_card(board, card).id
    number = board.db.value("SELECT COALESCE(MAX(number), 0) + 1 FROM decisions WHERE board_id = ?", board.id)
    board.db.insert(
        "decisions",
        board_id=board.id,
        number=number,
        at=board.now,
        user_id=board.user_id,
        agent=board.signature or None,
        source=source,
        confidence=confidence,
        card_id=card_id,
        supersedes=replaced["number"] if replaced else None,
        decision=decision,
        rationale=rationale,
        evidence=evidence,
        folded=searched_decision(decision, rationale, evidence),
    )
    board.record(card_id, "decided", shorten(decision, 200), id=f"D{number}")
    return {"id": f"D{number}"}


def searched_decision(*texts: str) -> str:
    return " " + " ".join(words_in(" ".join(texts)))


def _to_supersede(board: Board, ref: str) -> Row:
    digits = ref.strip().lstrip("Dd-#")
    row = (
        board.db.row(_SELECT + " AND d.number = ?", board.id, int(digits))
        if digits.isdecimal() and len(digits) < 10
        else None
    )
    if row is None:
        raise Refusal("DECISION_NOT_FOUND", f"There is no decision {excerpt(ref)}.", field="supersedes")
    if row["superseded_by"]:
        message = f"D{row['number']} was already superseded by D{row['superseded_by']}. Supersede that one."
        raise Refusal("DECISION_SUPERSEDED", message, field="supersedes")
    return row


@tool(toolset="cards", effect=Effect.READ, keep=("decisions",), sought_as="decide why")
def list_decisions(
    board: Board,
    q: Name = "",
    source: Source | None = None,
    card: Name = "",
    epic: Name = "",
    limit: PageSize = 20,
    cursor: Cursor = "",
) -> Decisions:
    """Decisions, newest first.

    `q` takes words, a decision's id or a card's key.
    """
    conditions = [condition for term in q.split() for condition in _searched_for(board, term)]
    if source:
        conditions.append(("d.source = ?", source))
    if card:
        conditions.append(("d.card_id = ?", find_card(board, card).id))
    if epic:
        epic_id = find_card(board, epic, "epic").id
        under_it = f"(c.id = ? OR c.epic_id IN ({EPICS_WITHIN}))"
        in_epic = f"EXISTS (SELECT 1 FROM cards c WHERE c.id = d.card_id AND {under_it})"
        conditions.append((in_epic, epic_id, epic_id))
    where = "".join(f" AND {condition}" for condition, *_ in conditions)
    parameters = [board.id, *(value for _, *values in conditions for value in values)]
    (before,) = read_cursor(cursor, "decisions", [int]) or [2**31 - 1]
    found = board.db.rows(
        f"{_SELECT}{where} AND d.number < ? ORDER BY d.number DESC LIMIT ?", *parameters, before, limit + 1
    )
    rows, next_cursor = page_of(
        [view(board, row) for row in found], limit, "decisions", lambda at: [found[at]["number"]]
    )
    total = board.db.value(f"SELECT COUNT(*) FROM decisions d WHERE d.board_id = ?{where}", *parameters)
    return {"total": total, "decisions": rows, "nextCursor": next_cursor}


def _searched_for(board: Board, term: str) -> list[Condition]:
    """An id or a key finds the decision that has it, and those that mention it."""
    words = words_in(term)
    mention = f"% {' '.join(words)} %"
    if found := re.fullmatch(r"[Dd]([0-9]{1,9})", term):
        return [("(? IN (d.number, d.supersedes) OR d.folded || ' ' LIKE ?)", int(found[1]), mention)]
    if found := re.fullmatch(rf"{board.prefix}-([0-9]{{1,9}})", term, re.IGNORECASE | re.ASCII):
        return [("(d.card_id = ? OR d.folded || ' ' LIKE ?)", board.first_id + int(found[1]), mention)]
    return [("d.folded LIKE ?", f"% {word}%") for word in words]


def view(board: Board, row: Row) -> Decision:
    return {
        "id": f"D{row['number']}",
        "decision": row["decision"],
        "rationale": row["rationale"],
        "evidence": row["evidence"],
        "confidence": row["confidence"],
        "source": row["source"],
        "card": row["card_id"] and board.key(row["card_id"]),
        "by": board.author(row),
        "at": timestamp(row["at"]),
        "supersedes": row["supersedes"] and f"D{row['supersedes']}",
        "supersededBy": row["superseded_by"] and f"D{row['superseded_by']}",
    }


def relevant_to(board: Board, card: Card, related_ids: Sequence[int]) -> list[Decision]:
    """Those made on this card or its relatives, then recent ones that share its words or are on no card."""
    family = {card.id, *related_ids}
    on_family = _SELECT.replace("WHERE d.board_id", "WHERE d.card_id IN ({among}) AND d.board_id")
    rows = [
        *board.db.rows_among(on_family + " ORDER BY d.number DESC LIMIT 20", family, board.id),
        *board.db.rows(_SELECT + " ORDER BY d.number DESC LIMIT 50", board.id),
    ]
    title_words = {word for word in words_in(card.title) if len(word) > 3}

    def closeness(row: Row) -> tuple[bool, int, bool]:
        return (
            row["card_id"] in family,
            sum(f" {word}" in row["folded"] for word in title_words),
            not row["card_id"],
        )

    standing = {row["number"]: row for row in rows if not row["superseded_by"] and any(closeness(row))}
    best = sorted(standing.values(), key=lambda row: (closeness(row), row["number"]), reverse=True)
    return [
        {
            "id": f"D{row['number']}",
            "decision": row["decision"],
            "rationale": shorten(row["rationale"], 300),
            "confidence": row["confidence"],
            "source": row["source"],
        }
        for row in best[:_IN_A_BRIEFING]
    ]

"""The fields that a card can be given, and how each is stored."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict

from board_mcp.board.cards.facets import spelling
from board_mcp.board.claims.overlap import tidy_patterns
from board_mcp.board.days import day_in_range
from board_mcp.board.people import find_person
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import (
    CARD_TYPES,
    NOTES,
    PRIORITIES,
    CardRef,
    CardType,
    Lines,
    Priority,
    Severity,
)
from board_mcp.toolkit.declare import CLEARABLE, RARE, Json, Limit, Line, Markdown, Name
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.commands import split_command

Labels = Annotated[list[Annotated[str, Limit(100, 1)]], Limit(50)]
Facet = Annotated[str, Limit(100), RARE]
Files = Annotated[list[Annotated[str, Limit(300, 1)]], Limit(50)]


class CardFields(TypedDict, total=False):
    description: Markdown
    type: CardType
    priority: Priority
    labels: Labels
    dependsOn: Annotated[list[CardRef], Limit(200)]
    parent: Name
    criteria: Lines
    assignee: Annotated[Name, "A name, e-mail, me or none", RARE]
    points: Annotated[float, Limit(10_000), CLEARABLE, RARE]
    due: Annotated[Name, "YYYY-MM-DD", RARE]
    sprint: Annotated[Name, "A name, current or none", RARE]
    files: Annotated[Files, "Paths or globs that it will change"]
    area: Facet
    platform: Facet
    repository: Facet
    severity: Annotated[Severity, CLEARABLE, RARE]
    validationCommands: Annotated[
        list[Line], Limit(20), "Further steps of the gate, run without a shell", RARE
    ]
    residualRisks: Annotated[Lines, RARE]
    knownLimitations: Annotated[Lines, RARE]
    securityNotes: Annotated[Lines, RARE]
    unverifiedClaims: Annotated[Lines, RARE]


TEXT_LISTS = ("validationCommands", *NOTES)

# For each field that lives in the card's row: the columns that a value sets.
_ROW_FIELDS: dict[str, Callable[[Board, Any], Json]] = {
    "title": lambda board, title: {"title": title},
    "type": lambda board, name: {"type": name},
    "priority": lambda board, name: {"priority": PRIORITIES.index(name)},
    "assignee": lambda board, name: {"assignee_id": find_person(board, name)},
    "points": lambda board, points: {"points": points},
    "due": lambda board, day: {"due": day_in_range(day, "due").isoformat() if day else None},
    "area": lambda board, text: {"area": spelling(board, "area", text)},
    "platform": lambda board, text: {"platform": spelling(board, "platform", text)},
    "repository": lambda board, text: {"repository": spelling(board, "repository", text)},
    "severity": lambda board, name: {"severity": name},
    "blocked": lambda board, reason: blocked_values(reason),
}
_TYPE_PREFIX = re.compile(rf"\s*\[({'|'.join(CARD_TYPES)})\]", re.IGNORECASE)


def blocked_values(reason: str) -> Json:
    """A blank reason is no mark."""
    reason = reason.strip()
    return {"blocked": int(bool(reason)), "blocked_reason": reason or None}


def _type_in(title: str) -> str | None:
    prefix = _TYPE_PREFIX.match(title)
    return prefix[1].lower() if prefix else None


def row_values(board: Board, fields: Mapping[str, Any], former_title: str = "") -> Json:
    values: Json = {}
    named_type = _type_in(fields.get("title", ""))
    if named_type and named_type != _type_in(former_title):
        values["type"] = named_type
    for name, columns_for in _ROW_FIELDS.items():
        if name in fields:
            values.update(columns_for(board, fields[name]))
    return values


def changed_lists(lists: Mapping[str, list[Any]], fields: Mapping[str, Any]) -> dict[str, list[Any]]:
    for index, line in enumerate(fields.get("validationCommands", ())):
        split_command(line, f"validationCommands[{index}]")
    result = {**lists, **{name: fields[name] for name in TEXT_LISTS if name in fields}}
    if "files" in fields:
        result["files"] = tidy_patterns(fields["files"])
    criteria = lists.get("criteria", [])
    if "criteria" in fields:
        met = {criterion["text"] for criterion in criteria if criterion["done"]}
        criteria = [{"text": text, "done": text in met} for text in fields["criteria"]]
    for field, done in (("tick", True), ("untick", False)):
        numbers = fields.get(field) or ()
        if not all(1 <= number <= len(criteria) for number in numbers):
            raise invalid(field, f"takes criteria by number, from 1; the card has {len(criteria)}")
        criteria = [{**item, "done": done} if at in numbers else item for at, item in enumerate(criteria, 1)]
    return {name: items for name, items in {**result, "criteria": criteria}.items() if items}

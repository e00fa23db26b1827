"""Which column a card from another tool goes to."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import cast

from board_mcp.board.columns.roles import find_column, role_from_name
from board_mcp.board.columns.tools import MAX_COLUMNS, add_column
from board_mcp.board.transaction import Column
from board_mcp.board.transfer.records import Record
from board_mcp.board.transfer.writing import Writer
from board_mcp.board.vocabulary import CLOSEDNESS, ROLES, Role
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt, fold

_BLOCKED = re.compile(r"\W*(blocked|bloquead[oa]|impedid[oa]|impediment)")
# Names that hold the word for a later stage: "Not completed", "Ready to be shipped", "Almost done"
_NOT_YET = re.compile(
    r"\b(not|nao|no|sin|sem|to be|ready|almost|nearly|quase|casi|partially|waiting|awaiting)\b"
)
_FINER = {"todo": "backlog", "doing": "review", "done": "cancelled"}  # what a name can add to a category


@lru_cache(256)
def is_blocked(status: str) -> bool:
    return bool(_BLOCKED.match(fold(status)))


def _role_named(status: str) -> Role | None:
    role = role_from_name(status)
    if not status or is_blocked(status) or (role in ("doing", "done") and _NOT_YET.search(fold(status))):
        return "todo"
    return role


class Statuses:
    def __init__(self, writer: Writer, cards: Sequence[Record], mapping: Mapping[str, str]) -> None:
        self._writer = writer
        self._mapping = {fold(status): target for status, target in mapping.items()}
        self._columns: dict[object, Column] = {}
        statuses = {fold(status): status for status in {card.get("status", "") for card in cards}}
        for status in mapping:
            if fold(status) not in statuses:
                known = sorted(filter(None, statuses.values()))[:50]
                raise invalid(
                    "map", f"names {excerpt(status)}, which no card has as its status", candidates=known
                )

    def column(self, card: Record) -> Column:
        case = status, stated, archived = card.get("status", ""), card.get("role"), card.get("archived")
        if case not in self._columns:
            column = self._choose(status, stated)
            if archived and column.role not in CLOSEDNESS:
                column = self._writer.column_for("cancelled")
            self._columns[case] = column
            label = status + (" (archived)" if archived else "")
            if self._writer.statuses.setdefault(label or "(none)", column.name) != column.name:
                self._writer.statuses[f"{label} ({stated or 'open'})".strip()] = column.name
        return self._columns[case]

    def _choose(self, status: str, stated: Role | None) -> Column:
        board = self._writer.board
        namesake = next(
            (column for column in board.columns.values() if fold(column.name) == fold(status)), None
        )
        role = namesake.role if namesake else _role_named(status)
        if target := self._mapping.get(fold(status)):
            if fold(target) not in ROLES:
                return find_column(board, target, "map")
            role = fold(target)
        elif stated and role != _FINER.get(stated, stated):
            role = stated
        if namesake and namesake.role == role:
            return namesake
        if role:
            return self._writer.column_for(cast(Role, role))
        self._writer.losses.add(
            "statuses of unknown meaning, whose cards are in the backlog (see --map)", status
        )
        # Some room stays for the roles that the board may lack.
        if len(board.columns) + len(ROLES) >= MAX_COLUMNS or len(status) > 60:
            return self._writer.column_for("backlog")
        self._writer.count("columns")
        return add_column(board, status, "backlog")

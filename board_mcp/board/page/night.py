"""The last run's summary, beside what has become of its cards since."""

from __future__ import annotations

from contextlib import suppress
from typing import TypedDict

from board_mcp.board.cards.card import find_card
from board_mcp.board.cards.rows import describe_all
from board_mcp.board.cards.shapes import CardView
from board_mcp.board.crew.summaries import RunSummary, last_run_summary
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, step
from board_mcp.toolkit.errors import Refusal

_NOW = ("key", "column", "role", "blocked", "landing")


class LastRun(TypedDict):
    summary: RunSummary | None
    cards: list[CardView]  # as they are now, without those that were deleted


@step(effect=Effect.READ)
def last_run_and_since(board: Board) -> LastRun:
    summary = last_run_summary(board)
    if summary is None:
        return {"summary": None, "cards": []}
    rows = [*summary.get("landed", ()), *summary.get("failed", ()), *summary.get("unfinished", ())]
    cards = []
    for row in rows:
        with suppress(Refusal):
            cards.append(find_card(board, row["card"]))
    return {"summary": summary, "cards": describe_all(board, cards, _NOW)}

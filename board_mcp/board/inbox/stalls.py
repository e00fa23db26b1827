"""Why a claim has stalled, and whether that needs a person."""

from __future__ import annotations

import json
from typing import NamedTuple

from board_mcp.board.claims.claim import IDLE_LIMIT, RUN_LABEL, Claim
from board_mcp.board.transaction import Board
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import shorten

_RESUMED = "The next agent to start where it worked resumes it"
_LAST_RECALL = (
    "SELECT * FROM events WHERE card_id = ? AND kind IN ('sent_back', 'answered') AND id > ?"
    " ORDER BY id + 0 DESC LIMIT 1"
)


class Stall(NamedTuple):
    text: str
    needs_a_person: bool
    was_cut_off: bool = False  # its agent ended in the middle of its work


def stall_of(board: Board, claim: Claim) -> Stall:
    """Of a claim that has stalled."""
    if claim.session is None and not claim.seen_at:
        user = board.user_name(claim.user_id)
        return Stall(f"{user} can no longer change this board. Hand the card back.", needs_a_person=True)
    recall = board.db.row(_LAST_RECALL, claim.card_id, claim.read_to)
    news = ""
    if recall and recall["kind"] == "answered":
        news = "It has its answer. "
    elif recall:
        news = f"It was sent back: {shorten(recall['text'] or '', 200).rstrip('.')}. "
    if claim.agent == RUN_LABEL:
        return _left_by_a_run(board, claim, news)
    if not claim.label:
        return Stall(f"{news}No one has worked on it for hours. Go on with it, or hand it back.", True)
    if recall:
        # Whoever answered or asked for changes has just dealt with it. A failed landing is news to everyone.
        is_known = "cause" not in json.loads(recall["data"] or "{}") and board.now - recall["at"] < IDLE_LIMIT
        return Stall(f"{news}No agent has come back for it yet. {_RESUMED}.", needs_a_person=not is_known)
    cause = "Its agent has ended, or lost its connection, in the middle of the work."
    if claim.session is None:
        cause = f"Its agent has done nothing on it for {IDLE_LIMIT // clock.HOUR} hours."
    return Stall(f"{cause} {_RESUMED}; or hand it back.", needs_a_person=True, was_cut_off=True)


def _left_by_a_run(board: Board, claim: Claim, news: str) -> Stall:
    query = "SELECT outcome, why FROM agent_attempts WHERE card_id = ? ORDER BY number DESC LIMIT 1"
    attempt = board.db.row(query, claim.card_id)
    was_cut_off = bool(attempt and attempt["outcome"] in ("running", "failed") and not news)
    if attempt and not news:
        if attempt["outcome"] == "running":
            news = "Its agent was cut off when its run ended. "
        elif attempt["why"]:
            news = f"Its agent {shorten(attempt['why'], 300).rstrip('.')}. "
    return Stall(f"{news}The next `run` in its repository goes on with it.", False, was_cut_off)

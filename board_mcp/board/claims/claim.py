"""A claim: who holds a card, and whether that still stands.

A claim is *live* while its process runs. One with no process behind it (the command line, stateless HTTP) is
live until it has been idle for long. It is *stalled* when its card is in doing and it is not live: a card in
review has been handed in, and one with an open question waits for its answer, so neither needs a process.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import TypedDict

from board_mcp.board.cards.card import Card, find_card
from board_mcp.board.transaction import Board, automatic_label
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import compact

IDLE_LIMIT = 8 * clock.HOUR  # for a claim with no process behind it
STATES_WITH_A_CLAIM = ("doing", "review")
RUN_LABEL = "run"  # of every claim that `run` holds


class Site(TypedDict):
    """Where a caller works. The ids are opaque: no path or host name reaches a board."""

    machine: str
    worktree: str
    branch: str


NOWHERE: Site = {"machine": "", "worktree": "", "branch": ""}


class Holder(TypedDict):
    """A claim as callers see it."""

    user: str | None
    agent: str
    label: str | None  # the automatic one, where it gave none or all of a run's agents share one
    client: str
    branch: str | None
    since: str
    stalled: bool | None
    asking: bool | None


class Claim:
    """A row of `claims`, with its card's state, as the caller of one transaction sees it."""

    card_id: int
    card_state: str
    is_asking: bool  # its card has an open question
    uid: str
    user_id: int
    machine: str
    worktree: str
    agent: str
    session: str | None
    client: str
    branch: str | None
    claimed_at: int
    seen_at: int
    ticket: str | None
    read_to: int

    def __init__(self, board: Board, row: Row | Json) -> None:
        vars(self).update(row if isinstance(row, dict) else zip(row.keys(), row))
        self._board = board
        self.key = board.key(self.card_id)

    @property
    def is_live(self) -> bool:
        if self.session is None:
            # A run's claim loses its session when an agent that has outlived the run makes a call.
            return self.agent != RUN_LABEL and self._board.now - self.seen_at < IDLE_LIMIT
        return self.in_this_process or self._board.is_running(self.user_id, self.session)

    @property
    def is_stalled(self) -> bool:
        return self.card_state == "doing" and not self.is_asking and not self.is_live

    @property
    def is_recalled(self) -> bool:
        """Its card was sent back or its questions were answered, and its holder has not been told."""
        if self.card_state != "doing" or self.is_asking:
            return False
        query = (
            "SELECT 1 FROM events WHERE card_id = ? AND kind IN ('sent_back', 'answered') AND id > ? LIMIT 1"
        )
        return bool(self._board.db.value(query, self.card_id, self.read_to))

    @property
    def is_callers_own(self) -> bool:
        """The same user and label, and the same process or none."""
        caller = self._board.caller
        return (self.user_id, self.agent, self.session) == (caller.user_id, caller.agent, caller.session)

    @property
    def label(self) -> str:
        return self.agent or automatic_label(self.client, self.session)

    @property
    def in_this_process(self) -> bool:
        caller = self._board.caller
        return self.session is not None and (self.session, self.user_id) == (caller.session, caller.user_id)

    @property
    def in_another_process(self) -> bool:
        return self.session is not None and not self.in_this_process and self.is_live

    @property
    def holder_name(self) -> str | None:
        return self._board.actor_name(self.user_id, self.label)

    def belongs_to(self, site: Site, agent: str) -> bool:
        caller = self._board.user_id, site["machine"], site["worktree"], agent
        return (self.user_id, self.machine, self.worktree, self.agent) == caller

    def holder(self) -> Holder:
        return {
            "user": self._board.user_name(self.user_id),
            "agent": self.agent,
            "label": automatic_label(self.client, self.session) if self.agent in ("", RUN_LABEL) else None,
            "client": self.client,
            "branch": self.branch,
            "since": clock.timestamp(self.claimed_at),
            "stalled": self.is_stalled or None,
            "asking": bool(self.is_asking) or None,
        }

    def refusal(self) -> Refusal:
        is_same_user = self.user_id == self._board.user_id
        elsewhere = ", in another process" if is_same_user and self.in_another_process else ""
        asking = ", and waits for the answer to a question" if self.is_asking else ""
        message = (
            f"{self.key} is held by {self.holder_name}{elsewhere}{asking}. If that agent has died,"
            " take it with claim_card, takeOver and a reason."
        )
        if is_same_user and self.agent and not elsewhere:
            message += f" If you are that agent, pass `agent`: {compact(self.agent)}."
        return Refusal("CARD_TAKEN", message, holder=self.holder(), next=next_call("get_next_task"))


_SELECT = (
    "SELECT h.*, (SELECT state FROM cards WHERE id = h.card_id) AS card_state,"
    " (SELECT COUNT(*) FROM questions WHERE card_id = h.card_id) AS is_asking FROM claims h"
)


def select_claims(board: Board, clauses: str, *parameters: object) -> list[Claim]:
    """The board's claims, as `h`, that the clauses pick. They follow a WHERE."""
    rows = board.db.rows(f"{_SELECT} WHERE h.board_id = ? {clauses}", board.id, *parameters)
    return [Claim(board, row) for row in rows]


def claims_of(board: Board, ids: Collection[int]) -> dict[int, Claim]:
    rows = board.db.rows_among(_SELECT + " WHERE h.card_id IN ({among})", ids)
    return {row["card_id"]: Claim(board, row) for row in rows}


def claim_on(board: Board, card: Card) -> Claim | None:
    return claims_of(board, [card.id]).get(card.id)


def finished_row(board: Board, card: Card) -> Json | None:
    """The row of `claims` under which a done card was completed."""
    stored = board.db.value("SELECT claim FROM finished_claims WHERE card_id = ?", card.id)
    row: Json | None = json.loads(stored) if stored else None
    return row


def author_claim(board: Board, card: Card) -> Claim | None:
    """The claim on a card or, once it is done, the one under which it was completed."""
    if card.state != "done":
        return claim_on(board, card)
    row = finished_row(board, card)
    return Claim(board, {**row, "card_state": "done", "is_asking": False}) if row else None


def newest_claims(board: Board, limit: int) -> list[Claim]:
    return select_claims(board, "ORDER BY h.claimed_at DESC, h.card_id LIMIT ?", limit)


def stalled_claims(board: Board) -> dict[int, Claim]:
    """By card, the longest silent first."""
    in_doing = "AND (SELECT state FROM cards WHERE id = h.card_id) = 'doing'"
    claims = select_claims(board, f"{in_doing} ORDER BY h.seen_at, h.card_id")
    return {claim.card_id: claim for claim in claims if claim.is_stalled}


def was_worked_on(board: Board, card: Card) -> bool:
    """Whether anyone has ever claimed it."""
    query = "SELECT 1 FROM events WHERE card_id = ? AND kind IN ('claimed', 'taken_over') LIMIT 1"
    return bool(board.db.value(query, card.id))


def refuse_if_claimed_by_another(board: Board, card: Card, *, label_required: bool = False) -> Claim | None:
    """Before a change that would end or move a claim. Returns the claim, if there is one.

    The user may release or finish what they claimed from the terminal without repeating its label. A move
    would end that claim by the way, so there the label is required, unless `run` holds it: that stops its agent.
    """
    claim = claim_on(board, card)
    if claim is None or not claim.is_live:
        return claim
    is_from_a_terminal = board.is_person or not (board.caller.session or board.agent)
    if label_required and is_from_a_terminal and (claim.user_id, claim.agent) == (board.user_id, RUN_LABEL):
        return claim
    is_another_agent = board.agent != claim.agent and (label_required or bool(board.agent))
    if is_another_agent or claim.user_id != board.user_id or claim.in_another_process:
        raise claim.refusal()
    return claim


def same_claim(board: Board, ref: str, claim_uid: str) -> tuple[Card, Claim]:
    """Git ran between two steps, outside any transaction, so the card may have changed hands."""
    card = find_card(board, ref)
    claim = claim_on(board, card)
    if claim is None or (claim.uid, claim.user_id) != (claim_uid, board.user_id):
        raise Refusal("CLAIM_REQUIRED", f"The claim on {card.key} has just ended.", next=next_call("my_work"))
    return card, claim

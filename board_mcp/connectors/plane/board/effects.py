"""What an operation did on the mirror that Plane has to show, read from the event log."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from board_mcp.board.cards.card import Card, load_card
from board_mcp.board.cards.history import count_events
from board_mcp.board.claims.claim import claim_on, select_claims
from board_mcp.board.code.pull_requests import NOT_OPENED_YET, open_submission
from board_mcp.board.columns.roles import first_column
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.gate.markdown import record_markdown
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.transaction import Board, Column
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

# Plane's own tools do these; on the mirror alone they would be lost.
_ONLY_IN_PLANE = ("created", "updated", "deleted", "restored", "linked", "unlinked", "column_created")
_WITH_A_RECORD = ("completed", "held", "submitted")


class PlaneEffect(NamedTuple):
    number: int
    column: Column | None  # if the card moved
    is_blocked: bool
    begins_claim: bool
    ends_claim: bool
    is_release: bool
    claim_text: str
    text: str  # for a comment
    identity: list[object]  # of that comment, the same when the call is repeated
    has_record: bool  # a completion's, whose notes may differ when the call is repeated


class Before:
    """The mirror as an operation finds it."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._last_event = board.db.value("SELECT MAX(id) FROM events") or 0
        self._claims = {claim.card_id: claim.uid for claim in select_claims(board, "")}

    def effects(self) -> list[PlaneEffect]:
        by_card: dict[int, list[Row]] = {}
        for event in self._board.db.rows("SELECT * FROM events WHERE id > ? ORDER BY id", self._last_event):
            if event["kind"] in _ONLY_IN_PLANE and not _changes_only_the_mark(event):
                raise Refusal("NOT_ON_PLANE", "")
            if event["card_id"]:
                by_card.setdefault(event["card_id"], []).append(event)
        effects = (
            self._effect(load_card(self._board, card_id), events) for card_id, events in by_card.items()
        )
        return [effect for effect in effects if effect.column or effect.begins_claim or effect.text]

    def _effect(self, card: Card, events: list[Row]) -> PlaneEffect:
        board, kinds = self._board, [event["kind"] for event in events]
        claim, had_claim = claim_on(board, card), card.id in self._claims
        texts = list(_texts(board, card, events))
        reasons = [
            event["text"] for event in events if event["kind"] in ("claimed", "taken_over") and event["text"]
        ]
        has_record = had_claim and any(kind in _WITH_A_RECORD for kind in kinds)
        claim_text = f"Claimed by {claim.agent}." if claim and claim.agent else "Claimed."
        column = board.columns[card.column_id] if any(event["to_state"] for event in events) else None
        if "updated" in kinds and card.state in ("todo", "backlog"):
            column = first_column(board, "todo")  # or the backlog, if it is blocked now
        return PlaneEffect(
            number=card.id - board.first_id,
            column=column,
            is_blocked=bool(card.blocked),
            begins_claim=claim is not None and claim.uid != self._claims.get(card.id),
            ends_claim=had_claim and claim is None,
            is_release="released" in kinds,
            claim_text=" ".join([claim_text, *(f"Taken over: {reason}" for reason in reasons)]),
            text="\n\n".join([f"*{board.agent}:*", *texts] if board.agent and texts else texts),
            identity=[
                self._claims.get(card.id) if has_record else texts,
                [count_events(board, card, kind) for kind in kinds if kind in _TOLD],
            ],
            has_record=has_record,
        )


def _changes_only_the_mark(event: Row) -> bool:
    return bool(event["kind"] == "updated" and list(json.loads(event["data"])["changes"]) == ["blocked"])


def _texts(board: Board, card: Card, events: list[Row]) -> Iterator[str]:
    # A comment follows the event that it goes with, as a hand-over note follows the release.
    for event in sorted(events, key=lambda event: event["kind"] == "commented"):
        tell = _TOLD.get(event["kind"])
        if tell and (text := tell(board, card, event["text"] or "", json.loads(event["data"] or "{}"))):
            yield text


def _commented(board: Board, card: Card, text: str, facts: Json) -> str:
    """A submission's note has only its report, where Plane is to have the whole record. A hold tells its own."""
    submission = open_submission(board, card) if text.startswith("Submitted ") else None
    if submission is None:
        return text
    whole = "" if hold_on(board, card) else record_markdown(submission.record, submission.verified)
    return f"{text.splitlines()[0]}\n\n{whole}".strip()


def _completed(board: Board, card: Card, text: str, facts: Json) -> str:
    record = completion_records(board, card, 1)[0]
    if record["ground"] == "override":
        return f"Closed without the gate: {record['reason']}"
    return record_markdown(record, record["verified"])


def _held(board: Board, card: Card, text: str, facts: Json) -> str:
    hold = hold_on(board, card)
    if hold and hold.record.get("pullRequest") == NOT_OPENED_YET:
        return ""  # it is told with its pull request
    how = f"To accept it or ask for changes, run `board-mcp review {card.key}` on the machine that has the code."
    return f"{record_markdown(hold.record, hold.verified)}\n\n{how}" if hold else ""


def _asked(board: Board, card: Card, text: str, facts: Json) -> str:
    options = "".join(f"\n{place}. {option}" for place, option in enumerate(facts.get("options", ()), 1))
    return f"**Question**\n\n{text}\n{options}\n\nThe next comment that a person writes here is taken as the answer."


def _sent_back(board: Board, card: Card, text: str, facts: Json) -> str:
    places = (
        f"\n- `{note['file']}{':' + str(note['line']) if 'line' in note else ''}` {note['text']}"
        for note in facts.get("comments", ())
    )
    return f"**Sent back**\n\n{text}\n{''.join(places)}"


def _released(board: Board, card: Card, text: str, facts: Json) -> str:
    return f"Released. Blocked: {facts['blocked']}" if facts.get("blocked") else "Released."


def _marked(board: Board, card: Card, text: str, facts: Json) -> str:
    return f"Blocked: {card.blocked_reason}" if card.blocked else "No longer blocked."


def _headed(heading: str) -> Callable[[Board, Card, str, Json], str]:
    return lambda board, card, text, facts: f"{heading}\n\n{text}".strip()


# Events of other kinds stay on this machine.
_TOLD: dict[str, Callable[[Board, Card, str, Json], str]] = {
    "commented": _commented,
    "released": _released,
    "updated": _marked,
    "completed": _completed,
    "held": _held,
    "asked": _asked,
    "answered": _headed("**Answer**"),
    "sent_back": _sent_back,
    "approved": _headed("**Approved by a reviewing agent**"),
}

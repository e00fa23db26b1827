"""What people wrote on a card's pull request, and what has become of each remark.

    unvetted ─▶ new ─▶ given ─▶ handled ─▶ answered        aside ─▶ told
       └──▶ dismissed

Only the words of someone with write access begin as `new`, or as `aside` if they ask for nothing: those go along with
the next round. Anyone else's are `unvetted`, and reach no agent until a person passes them on. A remark is kept as it
was first read, so a later edit cannot change what the person has passed on.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.code.pull_status import LONGEST_REMARK, Link
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Limit, Name
from board_mcp.toolkit.system.jsontext import compact

MOST_REMARKS, MOST_UNVETTED = 500, 100  # of one pull request
RemarkState = Literal["unvetted", "dismissed", "aside", "told", "new", "given", "handled", "answered"]
HOW_TO_ANSWER = (
    'Answer each in your report, on a line that begins "Comment N:". That is posted in its thread.'
)
_ANSWER_BEGINS = re.compile(r"^[-*\s]*comment\s+#?(\d{1,9})\**\s*[:.)]\**", re.IGNORECASE | re.MULTILINE)


class _RemarkRequired(TypedDict):
    uid: Name
    by: Name
    text: Annotated[str, Limit(LONGEST_REMARK)]
    url: Link
    isTrusted: bool
    asksForChange: bool


class Remark(_RemarkRequired, total=False):
    file: Annotated[str, Limit(4096)]
    line: Annotated[int, Limit(10**9, 1)]
    side: Literal["new", "old"]
    thread: Annotated[int, Limit(2**53)]  # the first comment of its thread on a line


class KeptRemark(NamedTuple):
    number: int
    state: RemarkState
    remark: Remark
    answer: str
    at: int


def remarks_on(board: Board, card: Card, pull_number: int, *states: RemarkState) -> list[KeptRemark]:
    query = "SELECT * FROM pull_remarks WHERE card_id = ? AND pull_number = ? ORDER BY number"
    return [
        KeptRemark(row["number"], row["state"], json.loads(row["remark"]), row["answer"] or "", row["at"])
        for row in board.db.rows(query, card.id, pull_number)
        if not states or row["state"] in states
    ]


def set_state(board: Board, card: Card, number: int, state: RemarkState, **others: object) -> None:
    board.db.update("pull_remarks", {"card_id": card.id, "number": number}, state=state, **others)


def _first_state(remark: Remark) -> RemarkState:
    if not remark["isTrusted"]:
        return "unvetted"
    return "new" if remark["asksForChange"] else "aside"


def keep_remarks(board: Board, card: Card, pull_number: int, remarks: Sequence[Remark]) -> bool:
    """Whether any of them is news."""
    known = {kept.remark["uid"]: kept for kept in remarks_on(board, card, pull_number)}
    number = board.db.value("SELECT COALESCE(MAX(number), 0) FROM pull_remarks WHERE card_id = ?", card.id)
    room = MOST_UNVETTED - sum(not kept.remark["isTrusted"] for kept in known.values())
    is_news = False
    for remark in {remark["uid"]: remark for remark in remarks}.values():
        kept, state = known.get(remark["uid"]), _first_state(remark)
        if kept is None and (remark["isTrusted"] or room > 0):
            number, room, is_news = number + 1, room - (not remark["isTrusted"]), True
            place = {"card_id": card.id, "number": number, "board_id": board.id, "pull_number": pull_number}
            board.db.insert(
                "pull_remarks", **place, uid=remark["uid"], state=state, remark=compact(remark), at=board.now
            )
        elif kept and kept.state == "unvetted" and remark["isTrusted"]:  # a webhook could not tell
            set_state(board, card, kept.number, state, remark=compact(remark))
            is_news = True
    return is_news


def keep_answers(board: Board, card: Card, pull_number: int, report: str, commit: str, is_new: bool) -> None:
    """For the remarks that the agent was given. A report with no line for a remark is its answer as a whole."""
    parts = _ANSWER_BEGINS.split(report)
    own_answers = {int(number): text.strip() for number, text in zip(parts[1::2], parts[2::2])}
    where = f"Pushed as {commit}." if is_new else f"The code is unchanged, at {commit}."
    for kept in remarks_on(board, card, pull_number, "given"):
        answer = own_answers.get(kept.number) or parts[0].strip() or report
        set_state(board, card, kept.number, "handled", answer=f"{answer}\n\n{where}")

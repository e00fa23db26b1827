"""What others say in Plane goes into the card's history, so that its agent is shown it as on any board."""

from __future__ import annotations

from contextlib import suppress

from board_mcp.board.cards.card import load_card
from board_mcp.board.cards.history import comment
from board_mcp.board.inbox.conversation import open_questions
from board_mcp.board.inbox.questions import answer_question
from board_mcp.board.mirror import ME, users_named
from board_mcp.board.transaction import Board
from board_mcp.connectors.plane.board.claims import PlaneClaim, mark_of
from board_mcp.connectors.plane.board.copying import card_id
from board_mcp.connectors.plane.board.mirror import Mirror
from board_mcp.connectors.plane.cache import moment
from board_mcp.connectors.plane.writes import SOURCE
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import shorten

_LONGEST = 10_000


def take_in_comments(mirror: Mirror, hold: PlaneClaim) -> None:
    task, me = hold.task, hold.task.project.plane.me()["id"]
    setting = f"heard:{task.number}"
    with mirror.board() as board:
        heard_until = board.setting(setting) or 0
    new = [note for note in hold.comments if moment(note["created_at"]) > heard_until and not mark_of(note)]
    said = [
        (note, task.comment_view(note))
        for note in new
        if (note.get("external_source"), note.get("actor")) != (SOURCE, me)
    ]
    if not said:
        return
    with mirror.board() as board:
        for note, view in said:
            name = view["by"] or "someone"
            author = board.as_person(ME if note.get("actor") == me else users_named(board, [name])[name])
            if note.get("external_source"):  # a program wrote it
                author.caller = author.caller._replace(agent=shorten(note["external_source"], 60))
            if view["text"]:
                _say(author, card_id(task.number), shorten(view["text"], _LONGEST))
        board.set_setting(setting, moment(new[-1]["created_at"]))


def _say(author: Board, on_card: int, text: str) -> None:
    """A person's comment answers the oldest open question."""
    card = load_card(author, on_card)
    questions = open_questions(author, card)
    if questions and author.is_person:
        with suppress(Refusal):  # such as the number of no option
            answer_question(author, card.key, text, questions[0]["number"])
            return
    comment(author, card, text)

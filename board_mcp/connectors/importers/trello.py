"""Trello: a board's JSON, in which checklists, people and comments stand apart from their cards."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.board.transfer.records import ImportedCriterion, ImportedNote
from board_mcp.connectors.importers.items import SourceItem, by_position
from board_mcp.connectors.importers.reading import ImportReading
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import SECOND, timestamp

_PERSON = ("fullName", "username")
_UNCARRIED = ("customFieldItems", "start", "idMembersVoted", "address")  # the many others are bookkeeping


def recognises(entry: Json) -> bool:
    return isinstance(entry.get("lists"), list) and isinstance(entry.get("cards"), list)


def read(reading: ImportReading, values: Sequence[object]) -> None:
    for value in values:
        _Board(reading, SourceItem(reading, value)).read()


def _label(label: SourceItem) -> str:
    return label.text("name", "color")


def _criteria(checklists: Sequence[SourceItem]) -> list[ImportedCriterion]:
    return [
        {
            "text": (f"{checklist.text('name')}: " if checklists[1:] else "") + entry.text("name"),
            "done": entry.text("state") == "complete",
        }
        for checklist in checklists
        for entry in by_position(checklist.items("checkItems"), "pos")
        if entry.text("name")
    ]


class _Board:
    def __init__(self, reading: ImportReading, board: SourceItem) -> None:
        self._reading = reading
        self._board = board
        self._lists = {column.text("id"): column for column in by_position(board.items("lists"), "pos")}
        self._labels = {label.text("id"): _label(label) for label in board.items("labels")}
        self._people = {member.text("id"): member.text(*_PERSON) for member in board.items("members")}
        self._checklists: dict[str, list[SourceItem]] = {}
        self._comments: dict[str, list[ImportedNote]] = {}
        for checklist in by_position(board.items("checklists"), "pos"):
            self._checklists.setdefault(checklist.text("idCard"), []).append(checklist)
        for action in reversed(board.items("actions")):
            if action.text("type") == "commentCard":
                data, author = action.item("data"), action.first("memberCreator", inner=_PERSON)
                note = reading.note(data.text("text"), author, action.text("date"))
                self._comments.setdefault(data.item("card").text("id"), []).append(note)
            else:
                reading.losses.add("kinds of action in the history", action.text("type"))

    def read(self) -> None:
        places = {list_id: place for place, list_id in enumerate(self._lists)}
        cards = by_position(self._board.items("cards"), "pos")
        for card in sorted(cards, key=lambda card: places.get(card.text("idList"), 0)):
            self._reading.place = f"card {card.text('idShort', 'id')}"
            if card.flag("isTemplate") and not self._reading.everything:
                self._reading.lose("templates (--all brings them)", card.text("name"))
            else:
                self._add(card)
        for card_id in self._comments:
            self._reading.losses.add("comments on cards that are not in the file", card_id)

    def _add(self, card: SourceItem) -> None:
        card_id, column = card.text("id"), self._lists.get(card.text("idList"))
        comments = self._comments.pop(card_id, [])
        counted = card.item("badges").value("comments")
        if isinstance(counted, int) and counted > len(comments):
            self._reading.lose("comments that Trello left out of the file", counted - len(comments))
        labels = [self._labels.get(label_id, "") for label_id in card.texts("idLabels")]
        self._reading.add(
            ref=card_id,
            id=card.text("shortLink", "id"),
            url=card.text("shortUrl", "url"),
            title=card.text("name"),
            description=card.text("desc"),
            status=column and column.text("name"),
            role=card.flag("dueComplete") and "done",
            archived=card.flag("closed") or bool(column and column.flag("closed")),
            labels=list(map(_label, card.items("labels"))) or labels,
            assignees=[self._people.get(member, member) for member in card.texts("idMembers")],
            creator=self._people.get(card.text("idMemberCreator")),
            # An id begins with the second at which it was made.
            created=re.fullmatch("[0-9a-f]{24}", card_id) and timestamp(int(card_id[:8], 16) * SECOND),
            updated=card.text("dateLastActivity"),
            closed=card.text("dateCompleted", "dateClosed"),
            due=card.text("due"),
            criteria=_criteria(self._checklists.get(card_id, [])),
            comments=comments,
            attachments=[
                {"name": file.text("name", "url"), "url": file.text("url")}
                for file in card.items("attachments")
            ],
        )
        card.report_unread(card.fields.keys() - _UNCARRIED)

"""What every reader fills: records in the board's words and within its limits, and what had no place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from board_mcp.board.transfer.losses import Losses
from board_mcp.board.transfer.records import (
    MOST_CARDS,
    ImportedDecision,
    ImportedLink,
    ImportedNote,
    ImportedSprint,
    LinkKind,
    Record,
)
from board_mcp.connectors.importers.moments import AmbiguousDay, Calendar
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, fold, shorten

_LONGEST_TITLE, _LONGEST_NAME, _LONGEST_REF = 500, 100, 300
_MOMENTS = ("created", "started", "updated", "closed")


def meanings(table: Mapping[str, str]) -> dict[str, str]:
    """From `{meaning: "word|word"}` to each word's meaning."""
    return {word: meaning for meaning, words in table.items() for word in [meaning, *words.split("|")]}


_WORDS = {
    "type": meanings(
        {
            "task": "subtask|sub task|tarefa|subtarefa|tarea|subtarea",
            "bug": "defect|incident|error|erro|defeito|defecto|fallo",
            "feature": "story|user story|new feature|enhancement|improvement|historia|melhoria|mejora"
            "|funcionalidade|funcionalidad",
            "chore": "maintenance|docs|refactor|manutencao|mantenimiento",
            "research": "spike|investigation|pesquisa|investigacion",
            "epic": "initiative|epico|epica",
        }
    ),
    "priority": meanings(
        {
            "urgent": "highest|critical|blocker|0|p0|urgente|critica|critico|altissima|mais alta|muito alta"
            "|muy alta",
            "high": "major|1|p1|alta|alto",
            "medium": "normal|med|no priority|none|2|p2|media|medio",
            "low": "lowest|minor|trivial|3|4|p3|p4|baixa|baixo|baja|bajo|mais baixa|muito baixa|muy baja",
        }
    ),
}


@cache
def plain(name: str) -> str:
    """A header or a keyword without case, accents or signs; `dueDate` and `due_date` are `due date`."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


@cache
def known_word(field: str, text: str) -> str | None:
    return _WORDS[field].get(plain(text))


def link(kind: LinkKind, to: str) -> ImportedLink:
    return {"kind": kind, "to": to[:_LONGEST_REF]}


def sections(first: str, *titled: tuple[str, str]) -> str:
    """One description from a tool's several texts."""
    return "\n\n".join(filter(None, [first, *(f"## {title}\n\n{text}" for title, text in titled if text)]))


@lru_cache(10_000)  # so that all cards share one copy
def _name(text: str) -> str:
    return shorten(" ".join(text.split()), _LONGEST_NAME)


class FoundPlan(NamedTuple):
    file: Path
    path: str  # from its repository's root
    name: str
    text: str


class ImportReading:
    def __init__(self, path: str, *, dates: str, mapping: Mapping[str, str], everything: bool) -> None:
        self.path = path
        self.mapping = mapping
        self.everything = everything
        self.calendar = Calendar(dates)
        self.source = ""
        self.cards: list[Record] = []
        self.decisions: list[ImportedDecision] = []
        self.sprints: dict[str, ImportedSprint] = {}
        self.losses = Losses()
        self.is_order_assumed = False  # whether cards wait for others only because they are numbered
        self.plan: FoundPlan | None = None  # how it becomes cards depends on the board, so it is not read yet
        self.joined: list[str] = []  # a plan's cards that hold a failing test and its work
        self.place = ""  # where in the file the reader is
        self._uses: dict[str, int] = {}
        self._readers: dict[str, Callable[[str], object]] = {
            **dict.fromkeys(("status", "creator", "sprint"), _name),
            **dict.fromkeys(_MOMENTS, self.moment),
            "due": self.day,
            "points": self._points,
        }

    def fault(self, problem: str, code: str = "FILE_INVALID", **details: Any) -> Refusal:
        where = f"{self.path}, {self.place}" if self.place else self.path
        return Refusal(code, f"{where}: {problem}. Nothing was imported.", **details)

    def lose(self, what: str, value: object) -> None:
        self.losses.add(what, f"{self.place}: {excerpt(value)}")

    def add(self, *, labels: Iterable[str] = (), assignees: Iterable[str] = (), **given: Any) -> None:
        """Take a card, with the record's fields. Words, dates and numbers are given as they were written."""
        if len(self.cards) >= MOST_CARDS:
            raise self.fault(f"an import takes at most {MOST_CARDS:,} cards", "TOO_LARGE")
        if len(self.cards) % 5000 == 0:
            current_call().report_step(f"Reading: {len(self.cards):,} cards")
        card = {name: value for name, value in given.items() if value}
        self._entitle(card)
        self._identify(card)
        tags = list(labels)
        for field in _WORDS:
            if written := card.pop(field, ""):
                if word := known_word(field, written):
                    card[field] = word
                else:
                    self.losses.add(f"{field} values that became labels", written)
                    tags.append(f"{field}: {written}")
        for field, read in self._readers.items():
            if field in card:
                card[field] = read(card[field])
                if card[field] is None:
                    del card[field]
        if tags := list(filter(None, map(_name, tags))):
            card["labels"] = tags
        if people := list(dict.fromkeys(filter(None, map(_name, assignees)))):
            card["assignee"] = people.pop(0)
        if people:
            card["alsoAssigned"] = people
            self.lose("further assignees, named in the card's origin only", ", ".join(people))
        self.cards.append(cast(Record, card))

    def note(self, text: str, by: str = "", at: str = "") -> ImportedNote:
        note: ImportedNote = {"text": text}
        if by.strip():
            note["by"] = _name(by)
        if moment := at and self.moment(at):
            note["at"] = moment
        return note

    def describe_sprint(self, name: str, *, goal: str = "", start: str = "", end: str = "") -> None:
        if name and _name(name) not in self.sprints:
            facts = {
                "name": _name(name),
                "goal": goal,
                "start": start and self.day(start),
                "end": end and self.day(end),
            }
            self.sprints[_name(name)] = cast(
                ImportedSprint, {field: fact for field, fact in facts.items() if fact}
            )

    def moment(self, text: str) -> int | None:
        moment: int | None = self._dated(self.calendar.moment, text)
        return moment

    def day(self, text: str) -> str | None:
        day = self._dated(self.calendar.day, text)
        return str(day) if day else None

    def _dated(self, read: Any, text: str) -> Any:
        try:
            value = read(text)
        except AmbiguousDay:
            problem = f"{excerpt(text)} could have the day or the month first; add --dates dmy or --dates mdy"
            raise self.fault(problem, "DATE_AMBIGUOUS", field="dates") from None
        if value is None:
            self.lose("dates that could not be read", text)
        return value

    def _points(self, text: str) -> float | None:
        if len(text) < 5 and text.isascii() and text.isdecimal():
            return float(text)
        # Three digits after a mark could be thousands or a fraction.
        number = re.fullmatch(
            r"(\d{0,4}(?:[.,]\d\d?)?)(?: ?(?:pts?|points?|pontos?|puntos?|sp))?", fold(text)
        )
        number = number or re.fullmatch(r"(\d(?:[.,]\d+)?e[+-]0?[0-3])", fold(text))
        if number and number[1]:
            return float(number[1].replace(",", "."))
        self.lose("estimates that are no number of points", text)
        return None

    def _entitle(self, card: dict[str, Any]) -> None:
        title = " ".join(card.get("title", "").split())
        if len(title) > _LONGEST_TITLE:
            self.lose("long titles, whose whole text opens the description", title)
            card["description"] = "\n\n".join(filter(None, [card["title"], card.get("description")]))
        elif not title:
            title = (
                " ".join(card.get("description", "")[:_LONGEST_NAME].split()) or card.get("id") or "Untitled"
            )
            self.lose("cards without a title, which were given one", title)
        card["title"] = shorten(title, _LONGEST_TITLE)

    def _identify(self, card: dict[str, Any]) -> None:
        if "id" in card:
            card["id"] = card["id"][:_LONGEST_REF]
        ref = (card.get("ref") or card.get("id") or card["title"])[:_LONGEST_REF]
        folded = fold(ref)
        uses = self._uses[folded] = self._uses.get(folded, 0) + 1
        if uses > 1 and "id" in card:
            self.lose("repeated ids; each made a card, and links go to the first", card["id"])
        card["ref"] = ref if uses == 1 else f"{ref}\t{uses}"

"""A person's own spreadsheet, and what the CSV of Jira and Linear share with it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from board_mcp.board.transfer.records import LinkKind
from board_mcp.connectors.importers.checklists import criteria_in
from board_mcp.connectors.importers.reading import ImportReading, link, sections
from board_mcp.connectors.importers.sheets.headers import FIELDS
from board_mcp.connectors.importers.sheets.table import Sheet, filled
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import fold

_LINKS: tuple[LinkKind, ...] = ("parent", "needs", "blocks", "relates", "duplicates")
_SEVERAL = ("description", "labels", "sprint", "criteria", "comments", "attachments", *_LINKS)
_AS_WRITTEN = tuple(field for field in FIELDS if field not in _SEVERAL)
_YES = ("x", "yes", "y", "true", "1", "sim", "si", "verdadeiro", "verdadero", "done", "✓", "✔", "✅")
_NO = ("no", "n", "false", "0", "nao", "falso")
_NOTHING = {"-", "–", "—", "n/a", "#n/a", "null", "none", "unassigned"}
_NO_TITLE = re.compile(r"(?i)(grand |sub)?totals?( geral| general)?:?|[-=`]{3,}")
_WITH_POINT = re.compile(r"([0-9]+\.0)?")
_THOUSANDS = re.compile(r"[0-9]{1,3}([,.\s][0-9]{3})+")
_LIST = re.compile(r"[,;\n]")


class Spreadsheet:
    source = "csv"

    def __init__(self, reading: ImportReading, sheet: Sheet) -> None:
        self.reading = reading
        self.sheet = sheet
        self.columns = {field: sheet.take(field, several=field in _SEVERAL) for field in FIELDS}
        self._single = [(field, at) for field in _AS_WRITTEN for at in self.columns[field]]
        readers: dict[str, Callable[[str], Iterable[object]]] = {
            "labels": _LIST.split,
            "criteria": criteria_in,
            "comments": lambda cell: [self.comment(cell)],
            "attachments": lambda cell: [self.attachment(cell)],
        }
        self._listed = [(field, at, read) for field, read in readers.items() for at in self.columns[field]]
        self._links = [(kind, at) for kind in _LINKS for at in self.columns[kind]]
        # Some programs save 12 as 12.0. Beside 12.1, though, that is an outline's number.
        self._ids_have_point = all(
            _WITH_POINT.fullmatch(cell) for at in self.columns["id"] for cell in sheet.column(at)
        )

    def read(self) -> None:
        self.reading.source = self.source
        other_names = []
        for row in self.sheet.rows():
            if self._is_card(row):
                self.reading.add(**self.card(row))
                other_names.append(self.other_name(row))
            else:
                self.reading.lose("rows without a title, and totals", " ".join(filter(None, row)))
        self._resolve_links(other_names)

    def card(self, row: Sequence[str]) -> Json:
        card: Json = {
            field: row[at]
            for field, at in self._single
            if row[at] and (field == "title" or row[at].lower() not in _NOTHING)
        }
        if self._ids_have_point and "id" in card:
            card.update(ref=card["id"], id=card["id"].removesuffix(".0"))
        if "finished" in card or "closed" in card:
            self._read_tick(card)
        if "assignee" in card:
            card["assignees"] = self.people(card.pop("assignee"))
        for field, at, read in self._listed:
            if row[at]:
                card.setdefault(field, []).extend(read(row[at]))
        if texts := self.columns["description"]:
            further = [(self.sheet.headers[at], row[at]) for at in texts[1:]]
            card["description"] = sections(row[texts[0]], *further) if further else row[texts[0]]
        if sprints := self.cells(row, "sprint"):
            card["sprint"] = sprints.pop()
        if sprints:
            self.reading.lose("earlier sprints of a card", ", ".join(sprints))
        card["links"] = [{"kind": kind, "to": row[at]} for kind, at in self._links if row[at]]
        return card

    def cells(self, row: Sequence[str], field: str) -> list[str]:
        return filled(row, self.columns[field]) if self.columns[field] else []

    def people(self, cell: str) -> list[str]:
        return _LIST.split(cell)

    def comment(self, cell: str) -> object:
        return self.reading.note(cell)

    def attachment(self, cell: str) -> object:
        return {"name": cell.rpartition("/")[2] or cell, "url": cell}

    def other_name(self, row: Sequence[str]) -> str:
        """By which a link may name the card that was just read from this row, besides its id."""
        return self.reading.cards[-1]["title"]

    def _is_card(self, row: Sequence[str]) -> bool:
        title = row[self.columns["title"][0]]
        if title and not _NO_TITLE.fullmatch(title):
            return True
        return bool(self.cells(row, "description") or self.cells(row, "status"))

    def _read_tick(self, card: Json) -> None:
        """A column such as Done or Completed holds ticks or dates."""
        for cell in [card.pop(field) for field in ("finished", "closed") if field in card]:
            if fold(cell) in _YES:
                card["role"] = "done"
            elif fold(cell) not in _NO:
                card["closed"] = cell
                if "status" not in card and self.reading.moment(cell):
                    card["role"] = "done"

    def _resolve_links(self, other_names: Sequence[str]) -> None:
        cards = self.reading.cards
        if not any("links" in card for card in cards):
            return
        refs = {fold(name): card["ref"] for name, card in reversed(list(zip(other_names, cards)))}
        refs.update({fold(card["id"]): card["ref"] for card in reversed(cards) if "id" in card})

        def targets(kind: LinkKind, cell: str) -> list[str]:
            # A title may hold a comma.
            names = [cell] if fold(cell) in refs else [*filter(None, map(str.strip, _LIST.split(cell)))]
            if _THOUSANDS.fullmatch(cell) and cell not in refs:
                number = re.sub(r"\D", "", cell)
                is_list = kind != "parent" and all(name in refs for name in names)
                if number in refs and not is_list:
                    names = [number]
            return [
                refs.get(fold(name)) or refs.get(fold(name).lstrip("#").removesuffix(".0"), name)
                for name in names
                if name.lower() not in _NOTHING
            ]

        for card in cards:
            if "links" in card:
                card["links"] = [
                    link(old["kind"], to) for old in card["links"] for to in targets(old["kind"], old["to"])
                ]

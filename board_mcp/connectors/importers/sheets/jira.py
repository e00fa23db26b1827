"""Jira's CSV, in which a field with several values repeats its column, and text is wiki markup."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.board.columns.roles import role_from_name
from board_mcp.board.transfer.records import LinkKind
from board_mcp.connectors.importers.reading import ImportReading, plain
from board_mcp.connectors.importers.sheets.spreadsheet import Spreadsheet
from board_mcp.connectors.importers.sheets.table import Sheet, filled
from board_mcp.connectors.importers.sheets.wiki import to_markdown
from board_mcp.toolkit.declare import Json

_KEY = "issue key|work item key|chave d[ao] item|clave de incidencia"
_OUTWARD, _INWARD = "outward|externo|saida|saliente", "inward|interno|entrada|entrante"
_LINK = f"(?=.*(?:link|enlace|vinculo)).*(?:{_OUTWARD}|{_INWARD}) .+"
_WITHDRAWN = re.compile(
    "won ?t|cannot reproduce|declined|incomplete|invalid|obsolete|duplica|nao (vai|sera)|no se"
)
_PEOPLE = {
    "assignee": "assignee id|id do responsavel|id de la persona asignada",
    "creator": "reporter id|id do relator|id del informador",
}


def recognises(sheet: Sheet) -> bool:
    return any(re.fullmatch(_KEY, plain(header)) for header in sheet.headers)


class Jira(Spreadsheet):
    source = "jira"

    def __init__(self, reading: ImportReading, sheet: Sheet) -> None:
        super().__init__(reading, sheet)
        self._number = sheet.named("issue id|work item id|id d[ao] item|id de la incidencia")
        self._category = sheet.named("status category|categoria d[oe] (status|estado)")
        self._resolution = sheet.named("resolution|resolucao|resolucion")
        self._issue_links = [(at, self._link_kind(sheet.headers[at])) for at in sheet.named(_LINK)]
        self._accounts = [
            (id_at, name_at)
            for field, pattern in _PEOPLE.items()
            for id_at, name_at in zip(sheet.named(pattern), self.columns[field])
        ]
        self._names: dict[str, str] = {}

    def read(self) -> None:
        # A comment names its author by account, which only other columns translate.
        for id_at, name_at in self._accounts:
            pairs = zip(self.sheet.column(id_at), self.sheet.column(name_at))
            self._names.update({account: name for account, name in pairs if name})
        super().read()

    def card(self, row: Sequence[str]) -> Json:
        card = super().card(row)
        category, resolution = ("".join(filled(row, at)[:1]) for at in (self._category, self._resolution))
        card["role"] = role_from_name(category) if category else card.get("closed") and "done"
        if (card["role"] or role_from_name(card.get("status", ""))) == "done":
            card["reason"] = resolution
            if _WITHDRAWN.search(plain(resolution)) or role_from_name(resolution) == "cancelled":
                card["role"] = "cancelled"
        card["description"] = to_markdown(card.get("description", ""), self._names)
        card["links"] += [{"kind": kind, "to": row[at]} for at, kind in self._issue_links if row[at]]
        return card

    def people(self, cell: str) -> list[str]:
        return [cell]  # "Silva, Ana" is one

    def comment(self, cell: str) -> object:
        at, by, text = [*cell.split(";", 2), "", ""][:3]
        if not (text and re.match(r"\d.*\d:\d\d", at)):
            at, by, text = "", "", cell
        return self.reading.note(to_markdown(text, self._names), self._names.get(by, by), at)

    def attachment(self, cell: str) -> object:
        name, _, url = cell.split(";", 2)[-1].rpartition(";")
        return {"name": name or url, "url": url}

    def other_name(self, row: Sequence[str]) -> str:
        return "".join(filled(row, self._number)[:1])

    def _link_kind(self, header: str) -> LinkKind:
        name = plain(header)
        is_outward = bool(re.search(_OUTWARD, name))
        if re.search(r"\b(block|bloque)", name):
            return "blocks" if is_outward else "needs"
        if "duplica" in name:
            return "duplicates" if is_outward else "duplicated-by"
        if "rela" not in name:
            self.reading.losses.add("kinds of link that became relates", header)
        return "relates"

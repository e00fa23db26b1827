"""Linear's CSV. Teams name their own statuses, so a card's dates say how far it got."""

from __future__ import annotations

from collections.abc import Sequence

from board_mcp.connectors.importers.reading import ImportReading, plain
from board_mcp.connectors.importers.sheets.spreadsheet import Spreadsheet
from board_mcp.connectors.importers.sheets.table import Sheet, filled
from board_mcp.toolkit.declare import Json

_OWN = ("canceled", "archived", "project", "cycle number", "cycle start", "cycle end")


def recognises(sheet: Sheet) -> bool:
    return {"id", "team", "cycle number"} <= set(map(plain, sheet.headers))


class Linear(Spreadsheet):
    source = "linear"

    def __init__(self, reading: ImportReading, sheet: Sheet) -> None:
        super().__init__(reading, sheet)
        self._own = {name: sheet.named(name) for name in _OWN}
        sheet.named("uuid|project id|project milestone id")  # bookkeeping

    def card(self, row: Sequence[str]) -> Json:
        card = super().card(row)
        own = {name: "".join(filled(row, columns)[:1]) for name, columns in self._own.items()}
        if own["canceled"]:
            card.update(role="cancelled", closed=own["canceled"])
        elif "closed" in card or "started" in card:
            card["role"] = "done" if "closed" in card else "doing"
        card["archived"] = bool(own["archived"])
        if own["project"]:
            card.setdefault("labels", []).append(f"project: {own['project']}")
        if own["cycle number"]:
            card["sprint"] = card.get("sprint") or "Cycle " + own["cycle number"].removesuffix(".0")
            self.reading.describe_sprint(card["sprint"], start=own["cycle start"], end=own["cycle end"])
        return card

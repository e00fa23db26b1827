"""Finds the table in a CSV as people save it: its separator, its header and its rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from board_mcp.board.transfer.records import MOST_BYTES
from board_mcp.connectors.importers.reading import ImportReading, plain
from board_mcp.connectors.importers.sheets.headers import FIELDS, meaning
from board_mcp.toolkit.system.text import excerpt

_SEPARATORS = ",;\t|"
_HEAD_BYTES, _HEAD_ROWS = 500_000, 50  # in which the header must stand
_DATES = ("created", "started", "updated", "closed", "due")
# Exports put an apostrophe before what a spreadsheet could take for a formula.
_FORMULA_GUARD = re.compile(r"'(?=['\s]*[=+\-@＝＋－＠]|'*[\t\n])")


def _rows(content: bytes, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(MOST_BYTES)
    # The file was checked, but its head may end within a character.
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="ignore")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


class Sheet:
    """Columns are taken by field or by name; those that nobody took are reported."""

    def __init__(self, reading: ImportReading, content: bytes) -> None:
        self._reading = reading
        self._mapped = {plain(name): field for name, field in reading.mapping.items() if field in FIELDS}
        separator, top = self._find_header(content[:_HEAD_BYTES])
        rows = self._all_rows(content, separator)
        self.headers = rows[top]
        for row in filter(any, rows[:top]):
            reading.losses.add("rows above the header", excerpt(" ".join(filter(None, row))))
        self._rows = [(at, row) for at, row in enumerate(rows[top + 1 :], top + 2) if any(row)]
        self._taken: set[int] = set()
        self._names = list(map(plain, self.headers))
        self.columns: dict[str, list[int]] = {}
        meanings = list(map(self._meaning, self.headers))
        for at in sorted(range(len(meanings)), key=lambda at: meanings[at][1]):
            self.columns.setdefault(meanings[at][0], []).append(at)
        for name in sorted(self._mapped.keys() - set(self._names)):
            raise reading.fault(f"--map names no column: {name}", "INVALID_ARGUMENT", candidates=self.headers)
        for at in (at for field in _DATES for at in self.columns.get(field, ())):
            for beginning in {cell[:20] for cell in self.column(at)}:
                reading.calendar.learn(beginning)

    def named(self, pattern: str) -> list[int]:
        """The columns whose plain name is that."""
        found = [at for at, name in enumerate(self._names) if re.fullmatch(pattern, name)]
        self._taken.update(found)
        return found

    def take(self, field: str, *, several: bool) -> list[int]:
        found = self.columns.get(field, [])[: None if several else 1]
        self._taken.update(found)
        return found

    def column(self, at: int) -> Iterator[str]:
        return (row[at] if at < len(row) else "" for _, row in self._rows)

    def rows(self) -> Iterator[list[str]]:
        """Each as long as the header. Call it once, when the columns are taken."""
        unread = [at for at in range(len(self.headers)) if at not in self._taken]
        self._rows.reverse()
        while self._rows:  # each is let go once it is a card
            number, row = self._rows.pop()
            self._reading.place = f"row {number}"
            if any(row[len(self.headers) :]):
                raise self._reading.fault(
                    f"it has more cells than the header's {len(self.headers)}, so they may have slipped;"
                    " quote a cell that holds the separator, or name the further columns"
                )
            row += [""] * (len(self.headers) - len(row))
            if row != self.headers:  # files that were joined repeat it
                for at in [at for at in unread if row[at]]:
                    self._reading.losses.add(
                        "unknown columns (see --map)", self.headers[at] or f"column {at + 1}"
                    )
                    unread.remove(at)
                yield row

    def _meaning(self, header: str) -> tuple[str, int]:
        return (self._mapped[plain(header)], -1) if plain(header) in self._mapped else meaning(header)

    def _find_header(self, head: bytes) -> tuple[str, int]:
        """The row that names the most fields, a title among them. Above it stand only narrower rows."""
        best = (0, 0, 0, "")
        for place, separator in enumerate(_SEPARATORS):
            widest = 0
            for at, row in enumerate(islice(_rows(head, separator), _HEAD_ROWS)):
                cells = [cell.strip() for cell in row if cell.strip()]
                fields = {self._meaning(cell)[0] for cell in cells if len(cell) < 200} - {""}
                if "title" in fields and (len(cells) > widest or len(fields) > 2):
                    best = max(best, (len(fields), -at, -place, separator))
                widest = max(widest, len(cells))
        if not best[0]:
            raise self._reading.fault(
                "it is no export of board-mcp, Backlog.md, beads, Task Master, GitHub or Trello, and no CSV with"
                ' a column such as Title; to name that column, add --map "ITS HEADER=title"',
                "FORMAT_UNKNOWN",
            )
        return best[3], -best[1]

    def _all_rows(self, content: bytes, separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        try:
            with suppress(csv.Error):  # a file that a program wrote needs no tidying
                return list(_cells(content, separator))
            for row in _cells(_tidied(content.decode("utf-8-sig"), separator).encode(), separator):
                rows.append(row)
        except csv.Error as error:
            self._reading.place = f"row {len(rows) + 1}"
            problem = (
                f'a quoted cell is not closed where it should be ({error}); write a quote in a cell as ""'
            )
            raise self._reading.fault(problem) from None
        return rows


def _cells(content: bytes, separator: str) -> Iterator[list[str]]:
    # Strictly, or one open quote would swallow the rows below it.
    for row in _rows(content, separator, strict=True):
        yield [
            cell[1:] if "'" in cell and _FORMULA_GUARD.match(cell) else cell for cell in map(str.strip, row)
        ]


def _tidied(text: str, separator: str) -> str:
    """Typed by hand, a quoted cell may be followed by spaces, and a plain one may begin with a quoted word."""

    def tidy(cell: re.Match[str]) -> str:
        quoted, rest = cell.groups()
        if not rest.strip():
            return quoted
        is_plain = not re.search(rf"[{separator}\r\n]", quoted)
        return '"' + (quoted + rest).replace('"', '""') + '"' if is_plain else cell[0]

    return re.sub(rf'(?<![^{separator}\r\n]) *("[^"]*(?:""[^"]*)*")([^{separator}\r\n]*)', tidy, text)


def filled(row: Sequence[str], columns: Sequence[int]) -> list[str]:
    return [row[at] for at in columns if row[at]]

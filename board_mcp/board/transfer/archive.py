"""Reading an export back into rows. It is checked whole before any of it is stored."""

from __future__ import annotations

import json
import re
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from board_mcp.board.columns.tools import MAX_COLUMNS
from board_mcp.board.transfer import kinds
from board_mcp.board.transfer.records import MOST_ROW_BYTES
from board_mcp.board.transfer.tables import FORMAT, HEADER, PEOPLE, TABLES, VERSION, Table
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import compact, parse
from board_mcp.toolkit.system.text import excerpt, fold

Rows = dict[str, list[Json]]  # by table, each row by its columns
_ALL = {PEOPLE.name: PEOPLE, **TABLES}
_HANDLES = {
    "users": "id",
    "columns": "name",
    "labels": "name",
    "cards": "id",
    "sprints": "number",
    "decisions": "number",
}
_FIELDS = {
    table.name: {
        table.fields[column]: (column, kind.accepts, kind.store) for column, kind in table.columns.items()
    }
    for table in (HEADER, *_ALL.values())
}
_REQUIRED = {
    table.name: {column for column, kind in table.columns.items() if kind.required}
    for table in (HEADER, *_ALL.values())
}


def read_archive(parts: Sequence[str]) -> tuple[Json, Rows]:
    """The header and the rows, whose references are still the file's own names and numbers.

    An attachment's `content` is a function that reads it from `parts` again.
    """
    header: Json = {}
    rows: Rows = {name: [] for name in _ALL}
    has_ended = False
    earlier: EarlierExport | None = None
    size = 0
    for number, part_number, start, line in _lines(parts):
        try:
            entry = parse(line)
            if "\\ud" in line or "\\uD" in line:
                compact(entry).encode()  # half a surrogate pair cannot be stored
            if not isinstance(entry, dict) or has_ended:
                raise ValueError("it is no row of the board")
            if not header:
                version, header = entry.get("version", 0), _header(entry)
                earlier = EarlierExport() if version <= 2 else None
                continue
            for given in earlier.rows_for(entry) if earlier else [entry]:
                name = str(given.pop("row", None))
                has_ended = name == "end"
                if name in _ALL:
                    row = _row(_ALL[name], given)
                    size += len(line) - len(row.get("content", ""))
                    if "content" in row:
                        row["content"] = partial(_content_at, parts, part_number, start)
                    rows[name].append(row)
                elif not has_ended:
                    raise ValueError(f"there are no rows of {excerpt(name)}")
        except ValueError as error:
            raise _invalid(f"line {number:,}: {error}") from None
        if size > MOST_ROW_BYTES:
            raise Refusal(
                "TOO_LARGE", f"Without attachments, an import takes {MOST_ROW_BYTES // 2**20:,} MiB."
            )
    if not has_ended:
        raise _invalid("its last line is missing, so it was cut short")
    for problem in _inconsistencies(rows):
        raise _invalid(problem)
    return header, rows


def _invalid(problem: str) -> Refusal:
    return Refusal("FILE_INVALID", f"The export cannot be read: {problem}. Nothing was imported.")


def _lines(parts: Sequence[str]) -> Iterator[tuple[int, int, int, str]]:
    """Each line's number, its part's, where it starts in that part, and its text."""
    number = 0
    for part_number, part in enumerate(parts):
        start = 0
        for line in part.removesuffix("\n").split("\n"):
            number += 1
            if number % 20_000 == 0 or len(line) > 100_000:
                current_call().report_step(f"Checking line {number:,}")
            if line and not line.isspace():
                yield number, part_number, start, line
            start += len(line) + 1


def _content_at(parts: Sequence[str], part_number: int, start: int) -> bytes:
    try:
        part = parts[part_number]
        return b64decode(parse(part[start : part.index("\n", start)])["content"])
    except (ValueError, LookupError, TypeError):
        raise _invalid("it changed while it was read") from None


def _header(entry: Json) -> Json:
    named, version = entry.pop("format", None), entry.pop("version", None)
    if named != FORMAT or type(version) is not int:
        raise ValueError("it names no format and version")
    if version > VERSION:
        message = f"The export has version {version}, from a newer board-mcp; this one reads up to {VERSION}."
        raise Refusal("EXPORT_TOO_NEW", f"{message} Update this copy.")
    header = _row(HEADER, entry)
    if not re.fullmatch("[A-Z][A-Z0-9]{0,19}", header["prefix"]):
        raise ValueError("prefix must be capitals and digits")
    return header


def _row(table: Table, entry: Json) -> Json:
    fields, row = _FIELDS[table.name], {}
    for field, value in entry.items():
        if field not in fields:
            raise ValueError(f"{table.name} have no field {excerpt(field)}")
        column, accepts, store = fields[field]
        if accepts(value):
            row[column] = store(value) if store else value
        elif value is not None:
            raise ValueError(f"{field} must be {table.columns[column].expected}, not {excerpt(value)}")
    if not row.keys() >= _REQUIRED[table.name]:
        raise ValueError(f"{table.fields[min(_REQUIRED[table.name] - row.keys())]} is missing")
    return row


def _inconsistencies(rows: Rows) -> Iterator[str]:
    known = {name: {row[handle] for row in rows[name]} for name, handle in _HANDLES.items()}
    for name, table in _ALL.items():
        keys: set[object] = set()
        for row in rows[name] if table.key else ():
            key = (
                fold(row["name"])
                if "name" in table.key[-1:] and table.of_board
                else tuple(map(row.get, table.key))
            )
            if key in keys:
                yield f"{name} hold {excerpt(key)} twice"
            keys.add(key)
        for column, kind in table.columns.items():
            if kind.refers_to:
                for absent in {row.get(column) for row in rows[name]} - known[kind.refers_to] - {None}:
                    yield f"{name} refer to {excerpt(absent)}, which is not among its {kind.refers_to}"
    roles = {column["role"] for column in rows["columns"]}
    if not roles >= {"todo", "doing", "done"} or len(rows["columns"]) > MAX_COLUMNS:
        yield f"a board has a todo, a doing and a done column, and at most {MAX_COLUMNS} in all"
    bodies = {row["card_id"] for row in rows["card_bodies"]}
    completed = {row["card_id"] for row in rows["completions"] if row["status"] == "done"}
    for row in rows["completions"]:
        if row["status"] in ("held", "sent_back") and not _is_held(json.loads(row["record"])):
            yield f"card {row['card_id']} is held, and its record does not say for what"
    for card in rows["cards"]:
        if card["id"] not in bodies:
            yield f"card {card['id']} has no row in card_bodies"
        is_done = card["state"] == "done" or "ground" in card
        if is_done and not (card["id"] in completed and {"ground", "verified", "closed_at"} <= card.keys()):
            yield f"card {card['id']} is done without the record of how"


def _is_held(record: Json) -> bool:
    findings = record.get("held")
    is_finding = kinds.holding(rule=str, text=str).accepts
    return isinstance(findings, list) and bool(findings) and all(map(is_finding, findings))


class EarlierExport:
    """Reads the rows of version 1 or 2, in which a completion's record stood in three tables."""

    def __init__(self) -> None:
        self._attempts: Counter[str] = Counter()  # by card
        self._waiting: set[str] = set()

    def rows_for(self, entry: Json) -> list[Json]:
        """Give it every row, in the file's order."""
        kind, card = entry.get("row"), str(entry.get("card"))
        if kind == "completions":
            self._attempts[card] += 1
            return [{**entry, "status": "done"}]
        if kind == "holds":
            status = "sent_back" if entry.pop("sentBack", 0) else "held"
            return [self._waiting_row(card, entry, status)]
        if kind == "landings" and entry.get("state") == "landed":
            return [{**entry, "landedAt": entry.get("at")}]
        if kind == "pull_requests":
            submitted = {name: entry.pop(name, None) for name in ("verified", "record")}
            is_current = entry.get("attempt") == self._attempts[card] + 1
            if submitted["record"] and is_current and card not in self._waiting:
                submitted.update(card=entry.get("card"), at=entry.get("at"))
                return [entry, self._waiting_row(card, submitted, "submitted")]
        return [entry]

    def _waiting_row(self, card: str, fields: Json, status: str) -> Json:
        self._waiting.add(card)
        attempt = self._attempts[card] + 1
        return {**fields, "row": "completions", "attempt": attempt, "status": status, "ground": "receipt"}

"""Tells what a file or folder is, by its content, and gives it to its reader."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any

from board_mcp.board.transfer.parts import parts_of_file
from board_mcp.board.transfer.records import MOST_BYTES
from board_mcp.connectors.importers import backlog, beads, github, taskmaster, trello
from board_mcp.connectors.importers.items import storable
from board_mcp.connectors.importers.reading import FoundPlan, ImportReading
from board_mcp.connectors.importers.sheets import jira, linear
from board_mcp.connectors.importers.sheets.spreadsheet import Spreadsheet
from board_mcp.connectors.importers.sheets.table import Sheet
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.plans.ralph import is_prd

_JSON_READERS = {"trello": trello, "github": github, "beads": beads, "taskmaster": taskmaster}
# Where a project keeps them
_BACKLOG_FOLDERS = (".", "backlog", ".backlog")
_FILES = (
    "issues.jsonl",
    ".beads/issues.jsonl",
    "tasks.json",
    "tasks.md",
    "prd.json",
    "tasks/tasks.json",
    ".taskmaster/tasks/tasks.json",
)
_OUR_OWN = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{[^\n]{0,1000}"format": ?"board-mcp"')
_BACKLOG_TASK = re.compile(r"\s*---\s*\n(?:(?!---).*\n){0,50}?id:", re.IGNORECASE)
_SPACE = re.compile(r"\s*")


def read(reading: ImportReading, files: ExitStack) -> Sequence[str] | None:
    """Fills `reading`; or, for an export of our own, returns its parts, for as long as `files` is open."""
    path = _locate(reading, Path(reading.path))
    if path.suffix.lower() in (".md", ".markdown") and path.is_file():
        text = _decoded(reading, _content(reading, path))
        if not _BACKLOG_TASK.match(text) or "\ntodos:" in text:
            _read_plan(reading, path, text)
            return None
    if path.is_dir() or path.suffix.lower() == ".md":
        _read_backlog(reading, path)
        return None
    file = files.enter_context(_seekable(path))
    if _OUR_OWN.match(file.read(2000)):
        return parts_of_file(file)
    content = _whole(reading, file)
    if re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*", content):
        raise reading.fault("it is empty, and so holds no cards", "FORMAT_UNKNOWN")
    values = _json_values(reading, content, path)
    if values is None:
        _require_text(reading, content)
        sheet = Sheet(reading, content)
        del content  # it is the size of the file
        _reader_of(sheet)(reading, sheet).read()
        return None
    if len(values) == 1 and is_prd(values[0]):
        _read_plan(reading, path, _decoded(reading, content))
        return None
    for reading.source, reader in _JSON_READERS.items():
        if any(isinstance(value, dict) and reader.recognises(value) for value in values[:20]):
            reader.read(reading, values)
            return None
    problem = "it is JSON, but no export of board-mcp, beads, Task Master, GitHub or Trello, and no prd.json"
    raise reading.fault(problem if values else "it holds no cards", "FORMAT_UNKNOWN")


def _reader_of(sheet: Sheet) -> type[Spreadsheet]:
    if jira.recognises(sheet):
        return jira.Jira
    return linear.Linear if linear.recognises(sheet) else Spreadsheet


def _locate(reading: ImportReading, path: Path) -> Path:
    if not path.exists():
        raise reading.fault("there is no such file or folder", "FILE_NOT_FOUND")
    if not path.is_dir():
        return path
    found = [
        *(path / name for name in _BACKLOG_FOLDERS if backlog.is_backlog(path / name)),
        *(path / name for name in _FILES if (path / name).is_file()),
    ]
    if not found and path.name == "tasks" and backlog.is_backlog(path.parent):
        found = [path.parent]
    if len(found) != 1:
        problem = (
            "it holds several boards; name one"
            if found
            else "it holds no Backlog.md, beads or Task Master board, and no tasks.md"
        )
        raise reading.fault(problem, "FORMAT_UNKNOWN", candidates=list(map(str, found)))
    return found[0]


def _read_plan(reading: ImportReading, path: Path, text: str) -> None:
    """Every plan has its "Setup" and its T001, so each file is a source of its own."""
    file = path.resolve()
    checkout = find_checkout(str(file.parent))
    place = str(file.relative_to(checkout.root) if checkout.common_dir else file)
    reading.source = f"plan {storable(place)[-95:]}"
    name = file.parent.name if file.stem.lower() in ("tasks", "plan", "prd") else file.stem
    reading.plan = FoundPlan(file, storable(place), storable(name), storable(text))


def _read_backlog(reading: ImportReading, path: Path) -> None:
    reading.source = "backlog"
    root, files = (path, list(path.rglob("*.md"))) if path.is_dir() else (path.parent, [path])
    backlog.read(reading, root, files, lambda file: _decoded(reading, _content(reading, file)))
    if not reading.cards:
        reading.place = ""
        raise reading.fault("it holds no Backlog.md task, which begins with front matter", "FORMAT_UNKNOWN")


@contextmanager
def _seekable(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        if file.seekable():
            yield file
        else:  # a pipe
            with TemporaryFile() as copy:
                copyfileobj(file, copy)
                copy.seek(0)
                yield copy


def _content(reading: ImportReading, path: Path) -> bytes:
    with path.open("rb") as file:
        return _whole(reading, file)


def _whole(reading: ImportReading, file: IO[bytes]) -> bytes:
    size = file.seek(0, 2)
    if size > MOST_BYTES:
        raise reading.fault(f"an import takes at most {MOST_BYTES // 2**20} MiB", "TOO_LARGE")
    file.seek(0)
    return file.read(size)


def _decoded(reading: ImportReading, content: bytes) -> str:
    _require_text(reading, content)
    return content.decode("utf-8-sig")


def _require_text(reading: ImportReading, content: bytes) -> None:
    """Line by line: as one string, a file with a single emoji takes four bytes for each character."""
    for number, line in enumerate(BytesIO(content), 1):
        try:
            line.decode()
        except UnicodeDecodeError:
            problem = f'line {number} is not UTF-8 text; from a spreadsheet, save it as "CSV UTF-8"'
            raise reading.fault(problem, "FORMAT_UNKNOWN") from None
    if b"\0" in content:
        number = content.count(b"\n", 0, content.index(b"\0")) + 1
        raise reading.fault(f"line {number} holds a zero byte, so it is no UTF-8 text", "FORMAT_UNKNOWN")


def _json_values(reading: ImportReading, content: bytes, path: Path) -> list[Any] | None:
    """The entries of an array, of several in a row, or of JSON Lines. None if it is not meant as JSON."""
    is_named_json = path.suffix.lower().startswith(".json")
    if not is_named_json and not re.match(rb"\W*[\[{]", content):
        return None
    try:
        try:
            documents = [json.loads(content)]
        except ValueError:
            text = _decoded(reading, content)
            if not is_named_json and not re.match(r'[\s\[]*\{\s*"', text):
                return None
            documents = _documents(text)
    except RecursionError:
        raise reading.fault("its JSON is nested too deeply") from None
    except ValueError as error:
        raise reading.fault(f"it is not valid JSON ({error})") from None
    entries = [entry for value in documents for entry in (value if isinstance(value, list) else [value])]
    return [entry for page in entries for entry in (page if isinstance(page, list) else [page])]


def _documents(text: str) -> list[Any]:
    decode, documents, end = json.JSONDecoder().raw_decode, [], 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        document, end = decode(text, space.end())
        documents.append(document)
    return documents

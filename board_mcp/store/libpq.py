"""PostgreSQL's own client library, through ctypes. Values come and go in PostgreSQL's text form."""

from __future__ import annotations

import ctypes
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from board_mcp.toolkit.errors import Refusal

_MACOS_FOLDERS = (
    "",
    "/opt/homebrew/opt/libpq/lib/",
    "/usr/local/opt/libpq/lib/",
    "/Applications/Postgres.app/Contents/Versions/latest/lib/",
)
_LIBRARIES = (
    [f"{folder}libpq.5.dylib" for folder in _MACOS_FOLDERS] if sys.platform == "darwin" else ["libpq.so.5"]
)
_DEFAULTS = {"connect_timeout": "10", "fallback_application_name": "board-mcp"}
_EMPTY, _COMMAND_OK, _TUPLES_OK, _COPY_OUT, _COPY_IN, _SINGLE_TUPLE = 0, 1, 2, 3, 4, 9
_IN_TRANSACTION = (2, 3)
CONNECTION_FAILURE = "08006"

Parameters = Sequence["str | None"]
Reader = Callable[[bytes], Any]  # turns a cell into its value


class _Option(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("keyword", "variable", "compiled", "value", "label", "shown")),
        ("size", c_int),
    )


_P = c_void_p
_VALUES = (_P, _P, _P, c_int)  # values, their lengths and formats, the result's format
# name: (result, *arguments). These may wait, so other threads run meanwhile.
_WAITING: dict[str, tuple[Any, ...]] = {
    "connectdbParams": (_P, _P, _P, c_int),
    "finish": (None, _P),
    "exec": (_P, _P, c_char_p),
    "execParams": (_P, _P, c_char_p, c_int, _P, *_VALUES),
    "prepare": (_P, _P, c_char_p, c_char_p, c_int, _P),
    "execPrepared": (_P, _P, c_char_p, c_int, *_VALUES),
    "sendQueryParams": (c_int, _P, c_char_p, c_int, _P, *_VALUES),
    "getResult": (_P, _P),
    "cancel": (c_int, _P, c_char_p, c_int),
}
# These return at once. Giving up the interpreter for each would cost more than they do.
_IMMEDIATE: dict[str, tuple[Any, ...]] = {
    "conninfoParse": (POINTER(_Option), c_char_p, _P),
    "setNoticeProcessor": (_P, _P, _P, _P),
    "getCancel": (_P, _P),
    "resultErrorField": (c_char_p, _P, c_int),
    "fname": (c_char_p, _P, c_int),
    "ftype": (c_uint, _P, c_int),
    # For every cell, so without the checking of arguments, which doubles the cost: (c_void_p, row, column).
    "getvalue": (c_char_p,),
    "getisnull": (c_int,),
    **dict.fromkeys(("conninfoFree", "freeCancel", "clear"), (None, _P)),
    **dict.fromkeys(("errorMessage", "cmdStatus"), (c_char_p, _P)),
    **dict.fromkeys(
        ("status", "transactionStatus", "socket", "setSingleRowMode", "resultStatus", "ntuples", "nfields"),
        (c_int, _P),
    ),
}
_IGNORE_NOTICE = ctypes.CFUNCTYPE(None, _P, _P)(lambda context, message: None)


@cache
def _library() -> Any:
    for path in _LIBRARIES:
        try:
            loaded = (ctypes.CDLL(path), _WAITING), (ctypes.PyDLL(path), _IMMEDIATE)
        except OSError:
            continue
        functions = {}
        for library, signatures in loaded:
            for name, (result, *arguments) in signatures.items():
                function = functions[name] = getattr(library, "PQ" + name)
                function.restype, function.argtypes = result, arguments or None
        return SimpleNamespace(**functions)
    raise Refusal(
        "LIBPQ_MISSING",
        "This needs PostgreSQL's client library. Install libpq5 (Debian, Ubuntu), libpq (RHEL, Homebrew)"
        " or your system's equivalent.",
    )


class PostgresError(Exception):
    def __init__(
        self, sqlstate: str, message: str, detail: str = "", hint: str = "", position: str = ""
    ) -> None:
        super().__init__(message)
        self.sqlstate, self.message, self.detail, self.hint = sqlstate, message, detail, hint
        self.position = int(position) if position else None


class PgColumn(NamedTuple):
    name: str
    type_oid: int


class Result(NamedTuple):
    columns: list[PgColumn]
    rows: list[list[Any]]  # of text and None, unless a `PreparedStatement` reads them otherwise
    tag: str  # such as `UPDATE 3`

    @property
    def changed(self) -> int:
        count = self.tag.rpartition(" ")[2]
        return int(count) if count.isdecimal() else 0


class PreparedStatement:
    """One that is run many times. Its columns are described once, by its first result."""

    def __init__(self, name: str, reader_for: Callable[[int], Reader]) -> None:
        self.name = name
        self._reader_for = reader_for
        self.columns: list[PgColumn] | None = None
        self.readers: list[tuple[int, Reader]] = []
        self.places: dict[str, int] = {}  # of the first column with each name

    def describe(self, columns: list[PgColumn]) -> list[PgColumn]:
        self.columns = columns
        for place, column in enumerate(columns):
            self.readers.append((place, self._reader_for(column.type_oid)))
            self.places.setdefault(column.name, place)
        return columns


def parse_conninfo(text: str) -> dict[str, str]:
    """The options in a URL or a `key=value` string. libpq's own complaint would quote the password."""
    pq = _library()
    parsed = None if "\0" in text else pq.conninfoParse(text.strip().encode(errors="replace"), None)
    options = {}
    if parsed:
        for option in parsed:
            if option.keyword is None:
                break
            if option.value is not None:
                options[option.keyword.decode()] = option.value.decode(errors="surrogateescape")
        pq.conninfoFree(parsed)
    # An unescaped @ or / in a URL's password spills the rest of it into the parts that messages show.
    shown = "".join(options.get(part, "") for part in ("host", "port", "dbname"))
    if not options or ("://" in text and "@" in shown):
        raise Refusal(
            "INVALID_CONNECTION_STRING",
            "The connection string is not postgresql://USER:PASSWORD@HOST:PORT/DATABASE or key=value pairs that"
            " libpq knows. In a URL's password, write @ as %40, / as %2F and % as %25.",
        )
    return options


def describe(options: Mapping[str, str]) -> str:
    """For messages: where a connection goes, without its password."""
    parts = ("", "user", "@"), ("", "host", ""), (":", "port", ""), ("/", "dbname", "")
    return "".join(before + options[name] + after for before, name, after in parts if options.get(name))


def _text(raw: bytes | None) -> str:
    return raw.decode(errors="replace") if raw else ""


def _encoded(text: str) -> bytes:
    if "\0" in text:  # libpq would silently end the text there
        raise PostgresError("22021", "PostgreSQL's text cannot hold a NUL character")
    return text.encode(errors="surrogateescape")


def _strings(values: Parameters) -> Any:
    return (c_char_p * len(values))(*[None if value is None else _encoded(value) for value in values])


class PgConnection:
    """For one thread at a time, but for `cancel` and `ping`."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._pq = pq = _library()
        given = {**_DEFAULTS, **options, "client_encoding": "UTF8"}
        self._handle = pq.connectdbParams(_strings([*given, None]), _strings([*given.values(), None]), 0)
        self._closing = threading.Lock()
        self.in_use = threading.RLock()
        self._canceller = pq.getCancel(self._handle)
        if pq.status(self._handle):
            error = self._failure()
            self.close()
            raise error
        pq.setNoticeProcessor(self._handle, _IGNORE_NOTICE, None)

    def script(self, sql: str) -> Result:
        """Run any number of statements. Returns the last one's result."""
        with self.in_use:
            return self._take(self._pq.exec(self._handle, _encoded(sql)))

    def query(self, sql: str, parameters: Parameters = ()) -> Result:
        """Run exactly one statement, whose parameters are $1, $2 and so on."""
        bound = len(parameters), None, _strings(parameters), None, None, 0
        with self.in_use:
            return self._take(self._pq.execParams(self._handle, _encoded(sql), *bound))

    def prepare(self, name: str, sql: str, type_oids: Sequence[int]) -> None:
        types = (c_uint * len(type_oids))(*type_oids)
        with self.in_use:
            self._take(self._pq.prepare(self._handle, name.encode(), _encoded(sql), len(types), types))

    def run_prepared(self, statement: PreparedStatement, parameters: Parameters) -> Result:
        bound = len(parameters), _strings(parameters), None, None, 0
        with self.in_use:
            return self._take(self._pq.execPrepared(self._handle, statement.name.encode(), *bound), statement)

    def run_once(
        self, statement: PreparedStatement, sql: str, type_oids: Sequence[int], parameters: Parameters
    ) -> Result:
        """As `prepare` and `run_prepared`, in one round trip and with nothing kept."""
        bound = len(parameters), (c_uint * len(type_oids))(*type_oids), _strings(parameters), None, None, 0
        with self.in_use:
            return self._take(self._pq.execParams(self._handle, _encoded(sql), *bound), statement)

    def stream(self, sql: str, parameters: Parameters = ()) -> Generator[Result, None, None]:
        """As `query`: a result for each row as it arrives, then one with the tag. Closing it early cancels."""
        pq, bound = self._pq, (len(parameters), None, _strings(parameters), None, None, 0)
        if not pq.sendQueryParams(self._handle, _encoded(sql), *bound):
            raise self._failure()
        pq.setSingleRowMode(self._handle)
        try:
            while result := pq.getResult(self._handle):
                is_row = pq.resultStatus(result) == _SINGLE_TUPLE
                yield self._take(result)
        except GeneratorExit:
            if is_row:
                self.cancel()
            raise
        finally:
            while self._handle and (result := pq.getResult(self._handle)):
                pq.clear(result)

    def ping(self) -> None:
        """From any thread: show the server that an open transaction's process still runs."""
        if self.in_use.acquire(blocking=False):
            try:
                with suppress(PostgresError):
                    if self.in_transaction:
                        self.script("")
            finally:
                self.in_use.release()

    def time_round_trip(self) -> float:
        began = time.perf_counter()
        self.script("")
        return time.perf_counter() - began

    def cancel(self) -> None:
        with self._closing:
            if self._canceller:
                self._pq.cancel(self._canceller, ctypes.create_string_buffer(256), 256)

    def cut_off(self) -> None:
        """From any thread: fail what is waiting for the server, without the server's help."""
        with (
            self._closing,
            suppress(OSError, ValueError),
            socket.socket(fileno=os.dup(self._pq.socket(self._handle))) as copy,
        ):
            copy.shutdown(socket.SHUT_RDWR)

    @property
    def in_transaction(self) -> bool:
        with self.in_use:
            return self._pq.transactionStatus(self._handle) in _IN_TRANSACTION

    def is_usable(self) -> bool:
        """Without asking the server: an idle connection has something to read only when it is being closed."""
        if self._pq.status(self._handle):
            return False
        poll = select.poll()
        poll.register(self._pq.socket(self._handle), select.POLLIN)
        return not poll.poll(0)

    def close(self) -> None:
        with self.in_use, self._closing:
            self._pq.freeCancel(self._canceller)
            self._pq.finish(self._handle)
            self._handle = self._canceller = None

    def _failure(self) -> PostgresError:
        return PostgresError(CONNECTION_FAILURE, " ".join(_text(self._pq.errorMessage(self._handle)).split()))

    def _take(self, result: int | None, statement: PreparedStatement | None = None) -> Result:
        pq = self._pq
        try:
            status = pq.resultStatus(result)
            if status in (_COPY_IN, _COPY_OUT):
                self.close()
                raise PostgresError("0A000", "COPY to or from the client is not supported")
            if status not in (_EMPTY, _COMMAND_OK, _TUPLES_OK, _SINGLE_TUPLE):
                fields = [_text(pq.resultErrorField(result, code)) for code in b"CMDHP"]
                raise PostgresError(*fields) if fields[0] else self._failure()
            statement = statement or PreparedStatement("", lambda type_oid: _text)
            columns = statement.columns
            if columns is None:
                places = range(pq.nfields(result))
                columns = statement.describe(
                    [PgColumn(_text(pq.fname(result, place)), pq.ftype(result, place)) for place in places]
                )
            cells, value, is_null, readers = c_void_p(result), pq.getvalue, pq.getisnull, statement.readers
            rows = [
                [
                    read(raw) if (raw := value(cells, row, place)) or not is_null(cells, row, place) else None
                    for place, read in readers
                ]
                for row in range(pq.ntuples(result))
            ]
            return Result(columns, rows, _text(pq.cmdStatus(result)))
        finally:
            pq.clear(result)

"""Takes an envelope apart: a header line, then items, each a header line and a payload."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from board_mcp.board.monitor.reports import IngestedBatch
from board_mcp.server.ingest.common import SendersClock
from board_mcp.server.ingest.errors import read_event
from board_mcp.server.ingest.timings import read_spans, read_transaction
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import parse

MOST_ITEMS = 100
MOST_HEADER_BYTES = 64_000


def _add_event(report: IngestedBatch, payload: Json, clock: SendersClock) -> None:
    report.events.append(read_event(payload, clock))


_READERS: dict[str, Callable[[IngestedBatch, Json, SendersClock], None]] = {
    "event": _add_event,
    "transaction": read_transaction,
    "span": read_spans,
}


def read_envelope(body: bytes) -> IngestedBatch:
    """Other kinds of item are skipped."""
    header, start = _header(body, 0)
    report, clock = IngestedBatch(), SendersClock(header.get("sent_at"))
    for kind, payload in _items(body, start):
        if kind in _READERS:
            _READERS[kind](report, _object(payload), clock)
    return report


def read_bare_event(body: bytes) -> IngestedBatch:
    report = IngestedBatch()
    _add_event(report, _object(body), SendersClock(None))
    return report


def _items(body: bytes, at: int) -> Iterator[tuple[str, bytes]]:
    last = len(body.rstrip())
    for _ in range(MOST_ITEMS):
        if at >= last:
            return
        header, start = _header(body, at)
        length = header.get("length")
        if length is not None and not (isinstance(length, int) and 0 <= length <= max(len(body) - start, 0)):
            raise _malformed("an item's length does not fit the body")
        end = _line_end(body, start) if length is None else start + length
        yield str(header.get("type")), body[start:end]
        at = end + 1
    if at < last:
        raise Refusal("TOO_LARGE", f"An envelope may have {MOST_ITEMS} items.")


def _line_end(body: bytes, start: int) -> int:
    end = body.find(b"\n", start)
    return len(body) if end < 0 else end


def _header(body: bytes, start: int) -> tuple[Json, int]:
    end = _line_end(body, start)
    if end - start > MOST_HEADER_BYTES:
        raise _malformed(f"a header has more than {MOST_HEADER_BYTES:,} bytes")
    return _object(body[start:end]), end + 1


def _object(encoded: bytes) -> Json:
    try:
        value = parse(encoded.decode(errors="replace"))
    except ValueError as error:
        raise _malformed(str(error)) from None
    if not isinstance(value, dict):
        raise _malformed("a header or payload is no JSON object")
    return value


def _malformed(cause: str) -> Refusal:
    return Refusal("INVALID_ENVELOPE", f"This is not what a Sentry SDK sends: {cause}.")

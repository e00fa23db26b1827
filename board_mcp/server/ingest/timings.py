"""Reads the three shapes in which SDKs send timings: span batches, transactions and lone spans."""

from __future__ import annotations

from typing import NamedTuple

from board_mcp.board.monitor.reports import VITALS, IngestedBatch, Source, TimedRequest, Vital
from board_mcp.server.ingest.common import SendersClock, moment, number, path_pattern, source_of
from board_mcp.server.ingest.scrubbing import label, record, records
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import DAY
from board_mcp.toolkit.system.files import random_id

MOST_SPANS_IN_ITEM = 2000
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_NAMES_WITHOUT_ROUTER = {
    *_METHODS,
    "",
    "Pageload",
    "Navigation",
    "generic WSGI request",
    "generic ASGI request",
}
_NO_FAILURES = (None, "ok", "cancelled", "unknown")
_INTERACTIONS = ("ui.interaction", "ui.webvital")  # they may say that they are segments, but are no requests
# A call that the service makes outside any request is sent as a segment too, but is none of its endpoints.
_OUTGOING = ("http.client", "grpc.client", "db", "cache.", "queue.publish", "resource.")
_PLATFORMS = {"sentry.javascript.node": "node"}  # where the SDK's second word is not its errors' platform
_KEPT_ATTRIBUTES = ("mcp.", "http.response.status_code")


class _Times(NamedTuple):
    start: float
    end: float
    ms: float


def _times(span: Json) -> _Times | None:
    start, end = (
        moment(span.get("start_timestamp")),
        moment(span.get("end_timestamp") or span.get("timestamp")),
    )
    if start is None or end is None or not 0 <= end - start <= DAY:
        return None
    return _Times(start, end, round(end - start, 3))


def _child(op: object, name: object, times: _Times) -> Json:
    return {"op": label(op, 40), "name": label(name), "start": round(times.start, 3), "ms": times.ms}


def _route(name: str, is_raw: bool, attributes: Json) -> str:
    """An SDK that knows no router gives a bare word or a raw path."""
    method = attributes.get("http.request.method")
    if name in _NAMES_WITHOUT_ROUTER:
        path = label(attributes.get("url.path") or attributes.get("url.full"))
    else:
        first, _, rest = name.partition(" ")
        method, path = (first, rest) if first in _METHODS else (None, name)
        path = path if is_raw else ""
    return (
        f"{method if method in _METHODS else ''} {path_pattern(path)}".strip()
        if path
        else name or "(unnamed)"
    )


def _add_request(
    report: IngestedBatch, trace: Json, route: str, attributes: Json, times: _Times, at: int, source: Source
) -> str:
    uid = label(trace.get("span_id"), 32) or random_id()
    # A caller's mistake, such as a 404, is no failure of the service.
    code = number(attributes.get("http.response.status_code"))
    facts = {
        "failed": code >= 500 if code and code >= 400 else trace.get("status") not in _NO_FAILURES,
        "start": times.start,
        "traceId": label(trace.get("trace_id"), 32),
        "attributes": {
            label(name, 60): value if number(value) is not None else label(value, 100)
            for name, value in [pair for pair in attributes.items() if pair[0].startswith(_KEPT_ATTRIBUTES)][
                :12
            ]
        },
    }
    report.requests.append(TimedRequest(uid, at, source, route, times.ms, facts))
    return uid


def _vitals(values: Json, at: int, source: Source) -> list[Vital]:
    measured = ((metric, number(values.get(metric))) for metric in VITALS)
    return [Vital(metric, value, at, source) for metric, value in measured if value is not None]


def _measurements(payload: Json) -> Json:
    return {name: record(entry).get("value") for name, entry in record(payload.get("measurements")).items()}


def read_transaction(report: IngestedBatch, payload: Json, clock: SendersClock) -> None:
    times, contexts = _times(payload), record(payload.get("contexts"))
    if times is None:
        return
    trace, request = record(contexts.get("trace")), record(payload.get("request"))
    if label(trace.get("op"), 40).startswith(_OUTGOING):
        return
    attributes = {
        "http.request.method": request.get("method"),
        "url.full": request.get("url"),
        **{f"http.response.{name}": value for name, value in record(contexts.get("response")).items()},
        **record(trace.get("data")),
    }
    is_raw = record(payload.get("transaction_info")).get("source") == "url"
    route, at = _route(label(payload.get("transaction")), is_raw, attributes), clock.at(times.end)
    source = source_of(payload.get("platform"), payload.get("environment"), payload.get("release"))
    uid = _add_request(report, trace, route, attributes, times, at, source)
    report.spans[uid] = [
        _child(span.get("op"), span.get("description"), span_times)
        for span in records(payload.get("spans"))[:MOST_SPANS_IN_ITEM]
        if (span_times := _times(span))
    ]
    report.vitals += [(route, vital) for vital in _vitals(_measurements(payload), at, source)]


def read_spans(report: IngestedBatch, payload: Json, clock: SendersClock) -> None:
    if "items" in payload:
        for span in records(payload["items"])[:MOST_SPANS_IN_ITEM]:
            _read_span(report, span, clock)
        return
    data = record(payload.get("data"))
    source = source_of("javascript", data.get("environment"), data.get("release"))
    vitals = _vitals(_measurements(payload), clock.at(moment(payload.get("timestamp"))), source)
    report.vitals += [(path_pattern(label(data.get("transaction"))), vital) for vital in vitals]


def _read_span(report: IngestedBatch, span: Json, clock: SendersClock) -> None:
    times = _times(span)
    if times is None:
        return
    attributes = {name: record(entry).get("value") for name, entry in record(span.get("attributes")).items()}
    op = label(attributes.get("sentry.op"), 40)
    if span.get("is_segment") is True and op.startswith(_OUTGOING):
        return
    is_request = span.get("is_segment") is True and not op.startswith(_INTERACTIONS)
    measured = {metric: attributes.get(f"browser.web_vital.{metric}.value") for metric in VITALS}
    if not is_request and not any(value is not None for value in measured.values()):
        if segment := label(attributes.get("sentry.segment.id") or span.get("parent_span_id"), 32):
            report.spans.setdefault(segment, []).append(_child(op, span.get("name"), times))
        return
    at, source = clock.at(times.end), _source_of_span(attributes)
    vitals = _vitals(measured, at, source)
    if is_request:
        origins = [
            attributes.get(f"sentry.{name}") for name in ("segment.name.source", "span.source", "source")
        ]
        page = _route(label(span.get("name")), "url" in origins, attributes)
        uid = _add_request(report, span, page, attributes, times, at, source)
        report.pages.update({uid: page} if op == "pageload" else {})
    elif load := label(attributes.get("sentry.pageload.span_id"), 32):
        report.loose_vitals.setdefault(load, []).extend(vitals)
        return
    else:
        page = path_pattern(
            label(attributes.get("sentry.transaction") or attributes.get("sentry.segment.name"))
        )
    report.vitals += [(page, vital) for vital in vitals]


def _source_of_span(attributes: Json) -> Source:
    sdk = label(attributes.get("sentry.sdk.name"))
    platform = attributes.get("sentry.platform") or _PLATFORMS.get(sdk) or f"{sdk}.".split(".")[1]
    return source_of(platform, attributes.get("sentry.environment"), attributes.get("sentry.release"))

"""Stores timings. All are counted; the slowest requests are also kept, with their spans."""

from __future__ import annotations

import heapq
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from board_mcp.board.monitor.reports import MOST_SPANS, IngestedBatch, Source, TimedRequest, Vital
from board_mcp.board.monitor.rollups import Additions
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import MINUTE
from board_mcp.toolkit.system.jsontext import compact

SAMPLES_KEPT, SAMPLE_SLOT = 3, 15 * MINUTE  # for each route and source
_MOST_WAITING_VITALS = 20


def store_timings(board: Board, report: IngestedBatch, additions: Additions) -> None:
    rivals: defaultdict[tuple[str, Source, int], list[TimedRequest]] = defaultdict(list)
    for request in report.requests:
        for metric, name in (("requests", ""), ("route", request.route)):
            additions.measure(metric, request.at, request.source, name, request.ms, request.facts["failed"])
        rivals[request.route, request.source, request.at - request.at % SAMPLE_SLOT].append(request)
    arrived = {request.uid for request in report.requests}
    early_spans = _take_pending(board, "spans", arrived)
    for (route, source, slot), requests in rivals.items():
        for request in _make_room(board, route, source, slot, requests):
            data = _with_spans(request.facts, early_spans.get(request.uid, {}).get("spans", []))
            data = _with_spans(data, report.spans.get(request.uid, []))
            board.db.execute(
                "INSERT INTO monitor_samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                *(board.id, request.uid, request.at, route, *source, request.ms, compact(data)),
            )
    _store_loose_spans(board, {uid: spans for uid, spans in report.spans.items() if uid not in arrived})
    for page, vital in [*report.vitals, *_joined_vitals(board, report)]:
        additions.measure(vital.metric, vital.at, vital.source, page, vital.value)


def _make_room(
    board: Board, route: str, source: Source, slot: int, requests: list[TimedRequest]
) -> list[TimedRequest]:
    """Those of the requests that are among their slot's slowest. The samples that they displace go."""
    kept = board.db.rows(
        "SELECT ms, uid FROM monitor_samples WHERE board_id = ? AND route = ? AND at >= ? AND at < ?"
        " AND platform = ? AND environment = ? AND release = ?",
        *(board.id, route, slot, slot + SAMPLE_SLOT, *source),
    )
    durations = {**{uid: ms for ms, uid in kept}, **{request.uid: request.ms for request in requests}}
    slowest = heapq.nlargest(SAMPLES_KEPT, durations, durations.__getitem__)
    for _, uid in kept:
        if uid not in slowest:
            board.db.execute("DELETE FROM monitor_samples WHERE board_id = ? AND uid = ?", board.id, uid)
    return [request for request in requests if request.uid in slowest]


def _with_spans(data: Json, spans: list[Json]) -> Json:
    longest = heapq.nlargest(MOST_SPANS, [*data.get("spans", ()), *spans], lambda span: span["ms"])
    return {**data, "spans": longest, "spanCount": data.get("spanCount", 0) + len(spans)}


def _store_loose_spans(board: Board, spans: Mapping[str, list[Json]]) -> None:
    query = "SELECT uid, data FROM monitor_samples WHERE uid IN ({among}) AND board_id = ?"
    samples = {uid: json.loads(data) for uid, data in board.db.rows_among(query, spans, board.id)}
    for uid, data in samples.items():
        where = {"board_id": board.id, "uid": uid}
        board.db.update("monitor_samples", where, data=compact(_with_spans(data, spans[uid])))
    waiting = _pending(board, "spans", spans)
    orphans = (uid for uid in spans if uid not in samples)
    _put_pending(board, "spans", {uid: _with_spans(waiting.get(uid, {}), spans[uid]) for uid in orphans})


def _joined_vitals(board: Board, report: IngestedBatch) -> list[tuple[str, Vital]]:
    """Some vitals name only their page load. Whichever of the two comes first waits for the other."""
    _put_pending(board, "page", report.pages)
    loads = {*report.pages, *report.loose_vitals}
    pages, early = _pending(board, "page", loads), _take_pending(board, "vitals", loads)
    joined, waiting = [], {}
    for uid in loads:
        vitals = [
            Vital(metric, value, at, Source(*source)) for metric, value, at, source in early.get(uid, ())
        ]
        vitals += report.loose_vitals.get(uid, ())
        if uid in pages:
            joined += [(pages[uid], vital) for vital in vitals]
        else:
            waiting[uid] = vitals[:_MOST_WAITING_VITALS]
    _put_pending(board, "vitals", waiting)
    return joined


def _pending(board: Board, kind: str, uids: Collection[str]) -> dict[str, Any]:
    query = "SELECT uid, data FROM monitor_pending WHERE uid IN ({among}) AND board_id = ? AND kind = ?"
    return {uid: json.loads(data) for uid, data in board.db.rows_among(query, uids, board.id, kind)}


def _take_pending(board: Board, kind: str, uids: Collection[str]) -> dict[str, Any]:
    found = _pending(board, kind, uids)
    for uid in found:
        board.db.execute(
            "DELETE FROM monitor_pending WHERE board_id = ? AND kind = ? AND uid = ?", board.id, kind, uid
        )
    return found


def _put_pending(board: Board, kind: str, content: Mapping[str, object]) -> None:
    for uid, data in content.items():
        board.db.execute(
            "INSERT INTO monitor_pending VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (board_id, kind, uid) DO UPDATE SET data = excluded.data",
            *(board.id, kind, uid, board.now, compact(data)),
        )

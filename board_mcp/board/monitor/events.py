"""An error's stored events, as a reader gets them."""

from __future__ import annotations

import json
from collections.abc import Sequence

from board_mcp.board.monitor.scope import Scope
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import MINUTE, timestamp
from board_mcp.toolkit.system.text import shorten

CONCISE_FRAMES = 10
_CONCISE_CAUSES = 3
OMITTED = (
    f"Concise: the {CONCISE_FRAMES} most relevant frames, innermost first; no variables, breadcrumbs, headers"
    ' or extras. verbosity "detailed" gives them.'
)


def events_in(scope: Scope, error: int) -> Sequence[Row]:
    """Newest first."""
    where, values = scope.conditions(timed=False)
    query = (
        f"SELECT * FROM monitor_events WHERE {where} AND error = ? AND at >= ? ORDER BY at DESC, number DESC"
    )
    return scope.board.db.rows(query, *values, error, scope.start * MINUTE)


def event_view(event: Row, *, whole: bool) -> Json:
    data = json.loads(event["data"])
    heading = {name: event[name] for name in ("environment", "release", "platform")}
    return {
        "id": event["uid"],
        "at": timestamp(event["at"]),
        **heading,
        **(data if whole else _concise(data)),
    }


def _concise(data: Json) -> Json:
    exceptions = data.get("exceptions", [])[:_CONCISE_CAUSES]
    frames = [
        (cause, depth, frame) for cause, e in enumerate(exceptions) for depth, frame in enumerate(e["frames"])
    ]
    # Where it was raised, then the application's own code, then libraries; the raised one before its causes.
    frames.sort(key=lambda item: (item[:2] != (0, 0), not item[2].get("inApp"), item[:2]))
    relevant = sorted(frames[:CONCISE_FRAMES], key=lambda item: item[:2])
    shown = []
    for place, exception in enumerate(exceptions):
        kept = [{**frame, "vars": None} for cause, _, frame in relevant if cause == place]
        omitted = exception.get("framesOmitted", 0) + len(exception["frames"]) - len(kept)
        value = shorten(exception.get("value", ""), 500)
        shown.append({**exception, "value": value, "frames": kept, "framesOmitted": omitted or None})
    return {
        **{name: data.get(name) for name in ("level", "transaction")},
        "message": shorten(data.get("message", ""), 500),
        "request": {name: data.get("request", {}).get(name) for name in ("method", "url")},
        "tags": dict(list(data.get("tags", {}).items())[:10]),
        "exceptions": shown,
    }


def as_text(event: Json) -> str:
    """A concise view as a plain trace."""
    request = " ".join(filter(None, event["request"].values()))
    facts = {name: event[name] for name in ("environment", "release", "transaction", "message")}
    lines = [f"{name}: {value}" for name, value in {**facts, "request": request}.items() if value]
    for place, exception in enumerate(event["exceptions"]):
        headline = ": ".join(filter(None, (exception.get("type"), exception["value"])))
        lines.append(f"{'caused by ' if place else ''}{headline}")
        for frame in exception["frames"]:
            lines.append(
                f"  at {frame.get('function', '?')} ({frame.get('file', '?')}:{frame.get('line', '?')})"
            )
            lines += [f"      {frame['code']}"] if frame.get("code") else []
    return "\n".join(lines)

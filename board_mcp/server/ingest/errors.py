"""Reads an error event: what is kept of it, and which error it belongs to."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache

from board_mcp.board.monitor.reports import Event
from board_mcp.server.ingest.common import SendersClock, moment, source_of, without_ids
from board_mcp.server.ingest.scrubbing import Scrubber, items, label, record, records, text
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact, to_bytes
from board_mcp.toolkit.system.text import shorten

MOST_EVENT_BYTES = 32_000
MOST_CAUSES, MOST_FRAMES, MOST_BREADCRUMBS = 5, 50, 30
_MOST_IN_A_GROUP = 100
_CHAINED = ("__cause__", "__context__", "cause")  # what led to a group, and is no member of it
_LEVELS = {
    **{level: level for level in ("fatal", "error", "warning", "info", "debug")},
    "critical": "fatal",
    "warn": "warning",
    "log": "info",
}
# A frame's address that names no script is the page's own, which differs from one visit to the next.
_PAGE = re.compile(r"https?://(?![^?#]*\.(?:[cm]?[jt]sx?|vue|svelte|wasm|dart|bundle)(?:[?#:]|$))")
_DEFAULT_FINGERPRINT = re.compile(r"\{\{ *default *}}")
_BUILD_HASH = re.compile(r"[.-](?=[a-z]*[\dA-Z])[\w-]{6,}(?=(?:\.\w+)+$)|^(?=[a-f]*\d)[0-9a-f]{8,}")


def read_event(payload: Json, clock: SendersClock) -> Event:
    scrubber, entry = Scrubber(), record(payload.get("logentry") or payload.get("message"))
    message = text(entry.get("formatted") or _formatted(entry) or payload.get("message"), 2000)
    # The raised one comes last, and a message's stack comes as a thread.
    raised = records(payload.get("exception"))[::-1][:_MOST_IN_A_GROUP]
    members = _distinct_members(raised)
    if len(members) == 1:  # the group is only how this one error arrived
        (member,) = members.values()
        raised = [member, *(other for other in raised if other is not member)]
    threads = [
        thread for thread in records(payload.get("threads")) if thread.get("crashed") or thread.get("current")
    ]
    level = _LEVELS.get(label(payload.get("level")).lower(), "error")
    request = record(payload.get("request"))
    data: Json = {
        "level": level,
        "transaction": label(payload.get("transaction")),
        "message": message,
        "tags": scrubber.mapping(payload.get("tags")),
        "request": {
            "method": label(request.get("method"), 10),
            "url": label(request.get("url"), 500),
            "query": scrubber.tree(_query(request.get("query_string"))),
            "headers": scrubber.mapping(request.get("headers")),
            "data": scrubber.tree(request.get("data")),
        },
        "exceptions": [_exception(exception, scrubber) for exception in raised[:MOST_CAUSES] or threads[:1]],
        **{name: scrubber.mapping(payload.get(name)) for name in ("user", "extra", "contexts")},
        "breadcrumbs": [
            _breadcrumb(c, scrubber) for c in records(payload.get("breadcrumbs"))[-MOST_BREADCRUMBS:]
        ],
        "server": label(payload.get("server_name")),
    }
    exception: Json = next(iter(data["exceptions"]), {"type": "", "value": "", "frames": []})
    headline = (exception["value"] if exception["type"] else message or exception["value"]).strip()
    title = ": ".join(filter(None, (exception["type"], headline.partition("\n")[0]))) or "(no message)"
    own_frames = _own_frames(exception)
    cause = _cause(exception, text(entry.get("message"), 2000) or headline)
    if len(members) > 1:
        cause += sorted(members)
    return Event(
        label(payload.get("event_id"), 40) or random_id(32),
        clock.at(moment(payload.get("timestamp"))),
        source_of(payload.get("platform"), payload.get("environment"), payload.get("release")),
        _fingerprint(items(payload.get("fingerprint")), cause),
        shorten(title, 200),
        _place(own_frames[0]) if own_frames else data["transaction"],
        level,
        _fitted(data),
    )


def _formatted(entry: Json) -> str:
    """Older SDKs send a log line's template and its parameters."""
    values = (text(value, 200) for value in items(entry.get("params")))
    template = entry["message"][:4000] if isinstance(entry.get("message"), str) else ""
    return re.sub("%[sdrf]", lambda mark: next(values, mark[0]), template)


def _query(query: object) -> object:
    return f"?{query}" if isinstance(query, str) and query else query


def _exception(exception: Json, scrubber: Scrubber) -> Json:
    mechanism, frames = (
        record(exception.get("mechanism")),
        records(record(exception.get("stacktrace")).get("frames")),
    )
    # Innermost first. Of a long stack, libraries' frames give way to the application's.
    ranked = sorted(enumerate(frames[::-1]), key=lambda pair: pair[0] >= 10 and not pair[1].get("in_app"))
    kept = sorted(ranked[:MOST_FRAMES], key=lambda pair: pair[0])
    return {
        "type": label(exception.get("type"), 100),
        "value": text(exception.get("value"), 2000),
        "handled": mechanism["handled"] if isinstance(mechanism.get("handled"), bool) else None,
        "frames": [_frame(frame, scrubber) for _, frame in kept],
        "framesOmitted": len(frames) - len(kept),
    }


def _frame(frame: Json, scrubber: Scrubber) -> Json:
    line, is_own = frame.get("lineno"), frame.get("in_app") is True
    read = {
        "file": text(frame.get("filename") or frame.get("abs_path"), 200),
        "module": text(frame.get("module"), 120),
        "function": text(frame.get("function"), 120),
        "line": line if isinstance(line, int) and 0 < line < 10**9 else None,
        "inApp": is_own,
        "code": text(frame.get("context_line"), 200, is_code=True).strip(),
        "vars": frame.get("in_app") is not False and scrubber.mapping(frame.get("vars")),
    }
    return {name: value for name, value in read.items() if value}


def _breadcrumb(crumb: Json, scrubber: Scrubber) -> Json:
    at = moment(crumb.get("timestamp"))
    return {
        "at": timestamp(int(at)) if at and at < 1e14 else None,
        **{name: text(crumb[name], 300) for name in ("category", "level", "message") if name in crumb},
        "data": scrubber.mapping(crumb.get("data")),
    }


@lru_cache(4096)
def _file_name(path: str) -> str:
    """Without the folder, the query and a bundler's hash, which change from one deployment to the next."""
    if _PAGE.match(path):
        return "(inline script)"
    return _BUILD_HASH.sub("", re.split(r"[/\\]", path.partition("?")[0])[-1])


def _place(frame: Json) -> str:
    module = frame.get("module") or _file_name(frame.get("file", ""))
    function = frame.get("function", "?")
    return module if function == "?" else " in ".join(filter(None, (function, module)))


def _own_frames(exception: Json) -> list[Json]:
    frames: list[Json] = exception["frames"]
    return [frame for frame in frames if frame.get("inApp")] or frames


def _cause(exception: Json, template: str) -> list[str]:
    """What tells one error from another. No line number goes into it, nor how deep a recursion went."""
    kind, frames = exception["type"], _own_frames(exception)
    if not (kind and frames):
        return [kind, without_ids(template)]
    places = (
        f"{frame.get('function', '?')} {_file_name(frame.get('file', '')) or frame.get('module', '')}"
        for frame in frames
    )
    cause = [kind, *dict.fromkeys(places)]
    if frames[0].get("function", "?") in ("?", "<module>", "Object.<anonymous>"):
        cause.append(without_ids(template))  # a whole file's nameless code is no one place
    return cause


def _distinct_members(raised: list[Json]) -> dict[str, Json]:
    """If the first is an exception group: one exception for each cause in it, through any nested groups."""
    groups: set[str] = set()
    members: dict[str, Json] = {}
    for exception in raised:  # a group comes before its members
        mechanism = record(exception.get("mechanism"))
        is_inside = str(mechanism.get("parent_id")) in groups and mechanism.get("source") not in _CHAINED
        if exception is not raised[0] and not is_inside:
            continue
        if mechanism.get("is_exception_group") is True:
            groups.add(str(mechanism.get("exception_id")))
        elif is_inside:
            read = _exception(exception, Scrubber())
            members.setdefault(compact(_cause(read, read["value"])), exception)
    return members


def _fingerprint(given: list[object], cause: list[str]) -> str:
    parts = [cause if _DEFAULT_FINGERPRINT.fullmatch(str(part)) else str(part) for part in given[:20]]
    return hashlib.sha256(to_bytes(parts or [cause])).hexdigest()[:32]


def _fitted(data: Json) -> str:
    """The least useful parts go first, and `cut` names them."""
    exceptions, request = data["exceptions"], data["request"]
    frames = [frame for exception in exceptions for frame in exception["frames"]]
    holders = {
        **{name: [data] for name in ("breadcrumbs", "extra", "contexts")},
        "data": [request],
        "vars": frames,
        "headers": [request],
        "query": [request],
        "user": [data],
        "tags": [data],
        "code": frames[10:],
    }
    parts = iter(holders.items())
    while len((stored := compact(data)).encode()) > MOST_EVENT_BYTES:
        name, within = next(parts, ("frames", []))
        data["cut"] = sorted({*data.get("cut", ()), name})
        for holder in within:
            holder.pop(name, None)
        for exception in exceptions if name == "frames" else ():
            kept = len(exception["frames"]) // 2
            exception["framesOmitted"] += len(exception["frames"]) - kept
            exception.update(frames=exception["frames"][:kept], value=shorten(exception["value"], 500))
    return stored

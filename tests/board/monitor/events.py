"""Builds what Sentry's SDKs send."""

import json
import os
import time


def frame(function, line=10, file="shop/orders.py", **fields):
    return {"filename": file, "function": function, "lineno": line, "in_app": True, **fields}


def error(kind="KeyError", value="'total'", frames=None, ago=0, **fields):
    stack = {"frames": [frame("checkout"), frame("charge")] if frames is None else frames}
    return "event", {
        "event_id": os.urandom(16).hex(),
        "timestamp": time.time() - ago,
        "platform": "python",
        "exception": {"values": [{"type": kind, "value": value, "stacktrace": stack}]},
        **fields,
    }


def span(name="GET /orders", ms=100, ago=0, segment=None, attributes=None, **fields):
    """A request, or a span within the request whose id is `segment`."""
    end = time.time() - ago
    given = {"sentry.sdk.name": "sentry.python", "sentry.segment.id": segment, **(attributes or {})}
    return {
        "name": name,
        "trace_id": os.urandom(16).hex(),
        "span_id": os.urandom(8).hex(),
        "is_segment": segment is None,
        "status": "ok",
        "start_timestamp": end - ms / 1000,
        "end_timestamp": end,
        "attributes": {key: {"value": value} for key, value in given.items() if value is not None},
        **fields,
    }


def batch(*spans):
    return "span", {"version": 2, "items": list(spans)}


def transaction(name="GET /orders", ms=100, **fields):
    end = time.time()
    times = {"start_timestamp": end - ms / 1000, "timestamp": end}
    return "transaction", {"transaction": name, "platform": "python", **times, **fields}


def envelope(*items, **header):
    lines = [header, *(part for kind, payload in items for part in ({"type": kind}, payload))]
    return "\n".join(map(json.dumps, lines)).encode()

"""Reports this program's own calls to a monitor. It is imported only where BOARD_MCP_MONITOR_DSN is set."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from board_mcp.board.monitor.reports import OWN_PLATFORM
from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import SCRIPT, TERMINAL, current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.installation import PACKAGE_FOLDER
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.watching import Ending, Watcher
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.workspace import Workspace

MOST_WAITING = 1000  # past it, the oldest are dropped
_MOST_FAULTS = 20
_LONGEST_WAIT_SECONDS = 60  # of a batch that does not fill
_SPAN_BATCH = {"type": "span", "content_type": "application/vnd.sentry.items.span.v2+json"}


class Telemetry:
    """A call only appends to a queue; a thread sends."""

    def __init__(self, settings: Settings) -> None:
        self._url, self._key = _endpoint(settings.text("monitor-dsn"))
        self._batch = min(max(settings.number("monitor-batch", 20), 1), MOST_WAITING)
        self._seconds = min(settings.number("monitor-timeout-ms", 2000) / 1000, _LONGEST_WAIT_SECONDS)
        self._release = f"board-mcp@{manifest.version()}"
        self._spans: deque[Json] = deque(maxlen=MOST_WAITING)
        self._faults: deque[Json] = deque(maxlen=_MOST_FAULTS)
        self._due, self._is_closing = threading.Event(), False
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._sender.start()
        atexit.register(self.close)

    def watch(self, entry: Json, arguments: Json, board: str | None, transport: str) -> Ending:
        name, start, began = f"mcp.tool/{entry['name']}", time.time(), time.perf_counter()
        verbosity = "detailed" if arguments.get("verbosity") == "detailed" else "concise"

        def end(outcome: Json | BaseException) -> None:
            finish = start + time.perf_counter() - began
            answer = outcome.answer() if isinstance(outcome, Refusal) else outcome
            # A refusal is the caller's mistake, and an interruption their wish.
            is_fault = isinstance(answer, Exception)
            failure = "fault" if is_fault else "refused"
            attributes = {
                "sentry.op": "mcp.tool",
                "sentry.platform": OWN_PLATFORM,
                "sentry.release": self._release,
                "mcp.outcome": "ok" if isinstance(outcome, dict) else failure,
                "mcp.code": outcome.code if isinstance(outcome, Refusal) else None,
                "mcp.answer_bytes": len(to_bytes(answer)) if isinstance(answer, dict) else 0,
                "mcp.toolset": manifest.toolset_of_tool()[entry["name"]],
                "mcp.transport": transport,
                "mcp.verbosity": verbosity,
                "mcp.board": board,
            }
            self._spans.append(_span(name, start, finish, is_fault, attributes))
            if isinstance(answer, Exception):
                self._faults.append(self._event(name, answer))
            if is_fault or len(self._spans) >= self._batch:
                self._due.set()

        return end

    def _event(self, name: str, fault: Exception) -> Json:
        """Without the fault's message, which may quote an argument."""
        frames, trace = [], fault.__traceback__
        while trace:
            code = trace.tb_frame.f_code
            is_ours = code.co_filename.startswith(PACKAGE_FOLDER)
            file = (
                code.co_filename[len(PACKAGE_FOLDER) + 1 :] if is_ours else os.path.basename(code.co_filename)
            )
            frames.append(
                {"filename": file, "function": code.co_name, "lineno": trace.tb_lineno, "in_app": is_ours}
            )
            trace = trace.tb_next
        return {
            "event_id": random_id(32),
            "timestamp": time.time(),
            "transaction": name,
            "platform": OWN_PLATFORM,
            "release": self._release,
            "exception": {"values": [{"type": type(fault).__name__, "stacktrace": {"frames": frames}}]},
        }

    def close(self) -> None:
        self._is_closing = True
        self._due.set()
        self._sender.join(self._seconds)

    def _keep_sending(self) -> None:
        from board_mcp.toolkit.system.http import HttpClient  # slow to import, so not on a call's thread

        key = {"X-Sentry-Auth": f"Sentry sentry_key={self._key}, sentry_version=7"}
        client = HttpClient(self._url, key, seconds=self._seconds, max_bytes=10_000, follow_redirects=False)
        is_last = False
        while not is_last:
            self._due.wait(_LONGEST_WAIT_SECONDS)
            self._due.clear()
            is_last = self._is_closing
            spans = [self._spans.popleft() for _ in range(len(self._spans))]
            items: list[tuple[Json, Json]] = [
                ({"type": "event"}, self._faults.popleft()) for _ in range(len(self._faults))
            ]
            items += (
                [({**_SPAN_BATCH, "item_count": len(spans)}, {"version": 2, "items": spans})] if spans else []
            )
            for item in items:
                with suppress(Refusal):
                    client.request("POST", "/", body=b"\n".join(map(to_bytes, [{}, *item])))


def _endpoint(dsn: str) -> tuple[str, str]:
    with suppress(ValueError):
        parts = urlsplit(dsn.strip())
        prefix, _, project = parts.path.rstrip("/").rpartition("/")
        key = parts.username or ""
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and project
            and key.isalnum()
        ):
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{prefix}/api/{project}/envelope", key
    raise Refusal("INVALID_OPTION", "BOARD_MCP_MONITOR_DSN must be like https://KEY@HOST/1.")


def _span(name: str, start: float, end: float, is_fault: bool, attributes: Json) -> Json:
    return {
        "name": name,
        "trace_id": random_id(32),
        "span_id": random_id(16),
        "is_segment": True,
        "start_timestamp": start,
        "end_timestamp": end,
        "status": "error" if is_fault else "ok",
        "attributes": {
            key: {"value": value, "type": "integer" if isinstance(value, int) else "string"}
            for key, value in attributes.items()
            if value is not None
        },
    }


@cache
def _telemetry(settings: Settings) -> Telemetry | None:
    try:
        return Telemetry(settings)
    except Refusal as refusal:  # which must not fail the call that came first
        print(f"board-mcp: no telemetry: {refusal.message}", file=sys.stderr)
        return None


def watchers(machine: Machine) -> list[Watcher]:
    telemetry = _telemetry(machine.settings)

    def watch(entry: Json, arguments: Json, board: str | None) -> Ending:
        assert telemetry
        client, presence = current_call().client, machine.presence
        client = TERMINAL if client == SCRIPT else client
        transport = client if client in ("cli", "python") else "stdio" if presence.holds_claims else "http"
        with suppress(Refusal):
            target = Workspace(machine, writing=False, board=board).target
            board = target.get("name") or target.get("board")
        return telemetry.watch(entry, arguments, board, transport)

    return [watch] if telemetry else []


def team_watchers(settings: Settings, default_board: str | None) -> list[Watcher]:
    """For one request to a team server's /mcp."""
    telemetry = _telemetry(settings)
    if telemetry is None:
        return []
    return [lambda entry, arguments, board: telemetry.watch(entry, arguments, board or default_board, "http")]

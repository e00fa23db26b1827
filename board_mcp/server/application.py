"""The WSGI application: checks where a request comes from, finds its route, and runs the background jobs."""

from __future__ import annotations

import gzip
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from board_mcp.server.routing import JOBS, ROUTES, HttpReply, HttpRoute, Request, Work, refusal_response
from board_mcp.server.service import Service
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt

# Those that declare routes or jobs.
MODULES = [
    "backups",
    "calls",
    "signin",
    "devices",
    "page.files",
    "page.changes",
    "page.machine",
    "ingest.routes",
    "inbox",
    "ingest.jobs",
    "agents",
    "webhook",
]
_PACKED_FROM_BYTES = 16_384
_HOST = re.compile(r"(?:(\[[0-9a-f:.]+\]|[0-9.]+)|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


class Application:
    def __init__(
        self, service: Service, closed: threading.Event, routes: Sequence[HttpRoute] | None = None
    ) -> None:
        """The jobs run until `closed` is set. With `routes` it serves those alone, and runs none."""
        self._service = service
        self._closed = closed
        self._jobs: dict[Work, float] = {}
        if routes is None:
            for name in MODULES:
                import_module(f"board_mcp.server.{name}")
            routes, self._jobs = [route for route in ROUTES if not (route.team_only and service.local)], JOBS
        self._routes = routes
        self._jobs_run_in: dict[int, object] = {}

    def __call__(self, environ: dict[str, Any], start_response: Any) -> list[bytes]:
        self.start_jobs()
        request, began = Request(environ, self._service), time.monotonic()
        try:
            response = self._respond(request)
        except Refusal as refusal:
            response = refusal_response(self._service.for_callers(refusal))
        except Exception:  # a fault in one request must not end the server
            traceback.print_exc()
            response = refusal_response(Refusal("SERVER_FAULT", "Internal fault. The server's log has more."))
        if "HTTP_X_CSRF_TOKEN" not in environ:
            self._service.watcher.count_work(time.monotonic() - began)
        is_worth_packing = (
            len(response.body) > _PACKED_FROM_BYTES and "Content-Encoding" not in response.headers
        )
        if is_worth_packing and "gzip" in request.header("Accept-Encoding"):
            headers = {**response.headers, "Content-Encoding": "gzip", "Vary": "Accept-Encoding"}
            response = HttpReply(response.status, gzip.compress(response.body, 1), headers)
        return response.start(start_response)

    def start_jobs(self) -> None:
        """Once in each process, since a WSGI server may fork after it has loaded the application."""
        mark = object()
        if self._jobs and self._jobs_run_in.setdefault(os.getpid(), mark) is mark:
            threading.Thread(target=self._run_jobs, daemon=True).start()

    def _run_jobs(self) -> None:
        due = dict.fromkeys(self._jobs, time.monotonic() + 1)
        while not self._closed.wait(max(min(due.values()) - time.monotonic(), 0)):
            work = min(due, key=due.__getitem__)
            try:
                if self._service.has_data():
                    work(self._service)
            except Refusal as refusal:
                print(f"{work.__name__}: {refusal.message}", file=sys.stderr)
            except Exception:
                traceback.print_exc()
            due[work] = time.monotonic() + self._jobs[work]

    def _respond(self, request: Request) -> HttpReply:
        path, method = request.path.rstrip("/"), "GET" if request.method == "HEAD" else request.method
        allowed = []
        for route in self._routes:
            if found := route.pattern.fullmatch(path):
                if route.method == method:
                    if not route.foreign:
                        self._check_origin(request)
                    request.params = found.groupdict()
                    return route.handler(request)
                allowed.append(route.method)
        self._check_origin(request)
        if not allowed:
            raise Refusal("NOT_FOUND", f"There is nothing at {excerpt(request.path)}.")
        refused = refusal_response(Refusal("METHOD_NOT_ALLOWED", f"Use {' or '.join(allowed)}."))
        return refused._replace(headers={**refused.headers, "Allow": ", ".join(allowed)})

    def _check_origin(self, request: Request) -> None:
        """Keeps other sites' pages out, also those whose name has been pointed at this address."""
        host, origin = request.header("Host").lower(), request.header("Origin").lower()
        parts = _HOST.fullmatch(host)
        if not parts or not (parts[1] or parts[2] in self._service.host_names):
            message = f"This server is not known as {excerpt(host)}. Its address is set with --public-url."
            raise Refusal("WRONG_ORIGIN", message)
        if origin not in ("", self._service.public_url, f"http://{host}", f"https://{host}"):
            raise Refusal("WRONG_ORIGIN", f"A page from {excerpt(origin)} may not call this server.")

"""What a route is given and gives back, and how routes and background jobs are declared."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from http.client import responses
from typing import Any, NamedTuple

from board_mcp.server.requests import HttpRequest
from board_mcp.server.service import Service
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes

STATUS = {
    **dict.fromkeys(("AUTH_REQUIRED", "WRONG_CREDENTIALS", "BAD_SIGNATURE"), 401),
    **dict.fromkeys(("FORBIDDEN", "WRONG_ORIGIN"), 403),
    **dict.fromkeys(("NOT_FOUND", "LINK_INVALID", "CODE_INVALID"), 404),
    "METHOD_NOT_ALLOWED": 405,
    "TOO_SLOW": 408,
    "TOO_LARGE": 413,
    "UNSUPPORTED_ENCODING": 415,
    "RATE_LIMITED": 429,
    "HEAD_TOO_LARGE": 431,
    "SERVER_FAULT": 500,
    **dict.fromkeys(("STORE_BUSY", "STORE_UNAVAILABLE", "STORE_DAMAGED", "STORE_TOO_NEW"), 503),
    "DISK_FULL": 507,
}
_SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class HttpReply(NamedTuple):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = {}

    def start(self, start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
        headers = {**_SAFE_HEADERS, **self.headers, "Content-Length": str(len(self.body))}
        start_response(f"{self.status} {responses[self.status]}", list(headers.items()))
        return [self.body]


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> HttpReply:
    return HttpReply(status, to_bytes(content), {"Content-Type": "application/json", **(headers or {})})


def refusal_response(refusal: Refusal) -> HttpReply:
    status = STATUS.get(refusal.code, 400)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if "retryAfter" in refusal.details:
        headers["Retry-After"] = str(refusal.details["retryAfter"])
    return json_response(pruned(refusal.answer()), status, headers)


class Request(HttpRequest):
    """A request, with the service that is to answer it."""

    def __init__(self, environ: dict[str, Any], service: Service) -> None:
        super().__init__(environ, service.public_url, behind_proxy=service.behind_proxy)
        self.service = service


Handler = Callable[[Request], HttpReply]
Work = Callable[[Service], None]


class HttpRoute(NamedTuple):
    method: str
    pattern: re.Pattern[str]
    handler: Handler
    foreign: bool
    team_only: bool


ROUTES: list[HttpRoute] = []
JOBS: dict[Work, float] = {}


def route(
    method: str, *paths: str, foreign: bool = False, team_only: bool = False
) -> Callable[[Handler], Handler]:
    """In a path, `{x}` is one segment and `{x*}` all the rest. A `foreign` route takes any Origin and Host."""

    def register(handler: Handler) -> Handler:
        for path in paths:
            pattern = re.sub(
                r"\{(\w+)(\*?)\}",
                lambda part: f"(?P<{part[1]}>{'.' if part[2] else '[^/]'}+)",
                path.rstrip("/").replace(".", r"\."),
            )
            ROUTES.append(HttpRoute(method, re.compile(pattern), handler, foreign, team_only))
        return handler

    return register


def job(*, seconds: float) -> Callable[[Work], Work]:
    """Runs that often in every replica, so it claims its work in a transaction."""

    def register(work: Work) -> Work:
        JOBS[work] = seconds
        return work

    return register

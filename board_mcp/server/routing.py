"""What a route is given and gives back, and how routes and background jobs are declared."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property
from http.client import responses
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl

from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import parse, to_bytes

if TYPE_CHECKING:
    from board_mcp.server.service import Service

SMALL_BODY = 16_384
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
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = {}

    def start(self, start_response: Callable[[str, list[tuple[str, str]]], object]) -> list[bytes]:
        headers = {**_SAFE_HEADERS, **self.headers, "Content-Length": str(len(self.body))}
        start_response(f"{self.status} {responses[self.status]}", list(headers.items()))
        return [self.body]


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, to_bytes(content), {"Content-Type": "application/json", **(headers or {})})


def refusal_response(refusal: Refusal) -> Response:
    status = STATUS.get(refusal.code, 400)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if "retryAfter" in refusal.details:
        headers["Retry-After"] = str(refusal.details["retryAfter"])
    return json_response(pruned(refusal.answer()), status, headers)


class Request:
    def __init__(self, environ: dict[str, Any], service: Service) -> None:
        self.environ = environ
        self.service = service
        self.method: str = environ["REQUEST_METHOD"]
        self.path: str = environ.get("PATH_INFO", "").encode("latin-1").decode(errors="replace")
        self.params: dict[str, str] = {}

    def header(self, name: str) -> str:
        key = name.upper().replace("-", "_")
        return str(self.environ.get("HTTP_" + key) or (key[:8] == "CONTENT_" and self.environ.get(key)) or "")

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.environ.get("QUERY_STRING", "")))

    @property
    def address(self) -> str:
        forwarded = self.header("X-Forwarded-For") if self.service.behind_proxy else ""
        return forwarded.rpartition(",")[2].strip() or str(self.environ.get("REMOTE_ADDR", ""))

    @property
    def base_url(self) -> str:
        return self.service.public_url or f"{self.environ['wsgi.url_scheme']}://{self.header('Host')}"

    def body(self, limit: int, inflated: int | None = None) -> bytes:
        """Of at most `limit` bytes as sent, and of `inflated` (by default the same) once it is unpacked."""
        declared = int(self.header("Content-Length") or 0)
        size = declared or (limit + 1 if self.environ.get("wsgi.input_terminated") else 0)
        try:
            raw: bytes = b"" if declared > limit else self.environ["wsgi.input"].read(size)
        except OSError:
            raise Refusal("BAD_REQUEST", "The request ends before its body does.") from None
        _check_size(max(declared, len(raw)), limit)
        encoding = self.header("Content-Encoding").lower()
        if encoding in ("", "identity"):
            return raw
        if encoding not in ("gzip", "x-gzip", "deflate"):
            raise Refusal("UNSUPPORTED_ENCODING", "Send the body plain, or as gzip or deflate.")
        unpacker = zlib.decompressobj(_ZLIB_OR_GZIP)
        try:
            content = unpacker.decompress(raw, (inflated or limit) + 1)
        except zlib.error:
            content = b""
        _check_size(len(content), inflated or limit)
        if not unpacker.eof:
            raise Refusal("BAD_REQUEST", f"The body is not whole {encoding} data.")
        return content

    def json(self, limit: int = SMALL_BODY) -> Json:
        return json_object(self.body(limit))

    def texts(self, *names: str) -> list[str]:
        """These fields of a small JSON body, each empty where it is missing."""
        fields = {name: {"type": "string", "maxLength": 1000} for name in names}
        given = check_arguments({"properties": fields}, self.json())
        return [given.get(name, "") for name in names]


def json_object(raw: bytes) -> Json:
    try:
        content = parse(raw.decode() or "{}")
    except ValueError as error:
        raise Refusal("BAD_REQUEST", f"The body is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise Refusal("BAD_REQUEST", "The body must be a JSON object.")
    return content


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal("TOO_LARGE", f"The body of this request may have at most {limit:,} bytes.")


Handler = Callable[[Request], Response]
Work = Callable[["Service"], None]


class Route(NamedTuple):
    method: str
    pattern: re.Pattern[str]
    handler: Handler
    foreign: bool
    team_only: bool


ROUTES: list[Route] = []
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
            ROUTES.append(Route(method, re.compile(pattern), handler, foreign, team_only))
        return handler

    return register


def job(*, seconds: float) -> Callable[[Work], Work]:
    """Runs that often in every replica, so it claims its work in a transaction."""

    def register(work: Work) -> Work:
        JOBS[work] = seconds
        return work

    return register

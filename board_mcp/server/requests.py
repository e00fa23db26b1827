"""Reading an HTTP request, within limits."""

from __future__ import annotations

import zlib
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import parse

SMALL_BODY = 16_384
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class HttpRequest:
    def __init__(self, environ: dict[str, Any], public_url: str, *, behind_proxy: bool) -> None:
        self.environ = environ
        self._public_url = public_url
        self._behind_proxy = behind_proxy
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
        forwarded = self.header("X-Forwarded-For") if self._behind_proxy else ""
        return forwarded.rpartition(",")[2].strip() or str(self.environ.get("REMOTE_ADDR", ""))

    @property
    def base_url(self) -> str:
        return self._public_url or f"{self.environ['wsgi.url_scheme']}://{self.header('Host')}"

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

"""Serves the web board's files. They hold no data, so anyone may have them."""

from __future__ import annotations

import re
from functools import cache
from zlib import crc32

from board_mcp.server.routing import HttpReply, Request, route
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import read_resource

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILE_NAME = re.compile(rf"(?:[a-z]+/)?[a-z]+\.({'|'.join(_MEDIA_TYPES)})")
# With trusted types and no policy, the browser refuses every way of turning a text into markup or code.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)


@route("GET", "/", "/device", "/setup", "/invite", "/static/{name*}")
def page_file(request: Request) -> HttpReply:
    content, headers = _file(request.params.get("name", "index.html"))
    if request.header("If-None-Match") == headers["ETag"]:
        return HttpReply(304, b"", dict(headers))
    return HttpReply(200, content, dict(headers))


@cache
def _file(name: str) -> tuple[bytes, dict[str, str]]:
    missing = Refusal("NOT_FOUND", "The page has no such file.")
    known = _FILE_NAME.fullmatch(name)
    if not known:
        raise missing
    try:
        content = read_resource(f"server/web/{name}")
    except OSError:
        raise missing from None
    return content, {
        "Content-Type": f"{_MEDIA_TYPES[known[1]]}; charset=utf-8",
        "Content-Security-Policy": _POLICY,
        "Cache-Control": "no-cache",
        "ETag": f'"{crc32(content):x}"',
    }

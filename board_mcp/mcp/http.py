"""The Streamable HTTP transport, without sessions or streams: one POST's headers and body in, its reply out."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable
from typing import Any

from board_mcp.mcp.messages import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    META,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    UNSUPPORTED_VERSION,
    Peer,
    ProtocolError,
    id_of,
    object_at,
    read_request,
)
from board_mcp.mcp.revisions import LEGACY, MODERN
from board_mcp.mcp.server import Exchange, Server
from board_mcp.toolkit.system.jsontext import parse

HEADER_MISMATCH = -32020
_WITHOUT_HEADER = LEGACY["2025-03-26"]
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}

Header = Callable[[str], str]


def reply_to_post(server: Server, header: Header, body: bytes) -> tuple[int, Any]:
    """The status, and the JSON to send, if any."""
    version = header("MCP-Protocol-Version")
    peer = Peer(LEGACY.get(version, _WITHOUT_HEADER))
    peer.client = "http"  # a legacy client named itself only in its handshake
    revision = MODERN.get(version, peer.revision)
    if header("Content-Type").partition(";")[0].strip().lower() != "application/json":
        return 415, ProtocolError(INVALID_REQUEST, "Send application/json").response(None, revision)
    try:
        message = parse(body.decode())
    except ValueError as error:
        return 400, ProtocolError(PARSE_ERROR, f"Not JSON: {error}").response(None, revision)
    try:
        is_modern = _check(message, peer, header)
    except ProtocolError as error:
        return 400, error.response(id_of(message), revision)
    reply = server.reply(Exchange(message, peer))
    code = object_at(reply, "error").get("code")
    if code == INVALID_REQUEST or (is_modern and code == METHOD_NOT_FOUND):
        return 400 if code == INVALID_REQUEST else 404, reply
    return 200 if reply else 202, reply


def _check(message: object, peer: Peer, header: Header) -> bool:
    """Whether it is a modern request. The order of the checks is the one that the specification's suite expects."""
    version = header("MCP-Protocol-Version")
    try:
        request = None if isinstance(message, list) else read_request(message, peer)
    except ProtocolError as error:
        if error.code == UNSUPPORTED_VERSION:
            _expect("MCP-Protocol-Version", version, _stated_version(message))
        raise
    if request is None or not request.revision.modern:
        if version and version not in LEGACY and (request or isinstance(message, list)):
            raise ProtocolError(
                INVALID_PARAMS, f"_meta needs {META}protocolVersion and {META}clientCapabilities"
            )
        return False
    _expect("MCP-Protocol-Version", version, request.revision.name)
    _expect("Mcp-Method", header("Mcp-Method"), request.method)
    if request.method in _NAMED_BY:
        _expect("Mcp-Name", _decoded(header("Mcp-Name")), request.params.get(_NAMED_BY[request.method]))
    return True


def _stated_version(message: object) -> object:
    return object_at(object_at(message, "params"), "_meta").get(META + "protocolVersion")


def _expect(name: str, sent: str, in_body: object) -> None:
    if not sent or sent != in_body:
        raise ProtocolError(HEADER_MISMATCH, f"The header {name} is missing, malformed or unlike the body")


def _decoded(value: str) -> str:
    if not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return b64decode(value[9:-2], validate=True).decode()
    except ValueError:
        return ""

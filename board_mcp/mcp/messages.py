"""JSON-RPC messages, and which era of the protocol each belongs to."""

from __future__ import annotations

from board_mcp.mcp.revisions import LATEST_LEGACY, MODERN, Revision
from board_mcp.toolkit.calls import PERSONS_CLIENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_BATCH = 100

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNSUPPORTED_VERSION = -32022

META = "io.modelcontextprotocol/"


class ProtocolError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data

    def response(self, request_id: object, revision: Revision) -> dict[str, Any]:
        error = {
            "code": self.code,
            "message": str(self),
            **({} if self.data is None else {"data": self.data}),
        }
        identity = {"id": request_id} if request_id is not None or revision.null_id else {}
        return {"jsonrpc": "2.0", **identity, "error": error}


class Peer:
    """What a legacy client said in its handshake."""

    def __init__(self, revision: Revision = LATEST_LEGACY) -> None:
        self.revision = revision
        self.client = ""


class RpcRequest:
    """A well-formed request. The era is decided for each one, since a pipe may carry both."""

    def __init__(self, message: dict[str, Any], peer: Peer) -> None:
        self.id = message["id"]
        self.method: str = message["method"]
        self.params: dict[str, Any] = {} if message.get("params") is None else message["params"]
        if not isinstance(self.params, dict):
            raise ProtocolError(INVALID_PARAMS, "params must be an object")
        meta = object_at(self.params, "_meta")
        token = meta.get("progressToken")
        self.progress_token = token if is_id(token) else None
        self.peer = peer
        self.revision, self.client = peer.revision, peer.client
        if META + "protocolVersion" in meta or self.method == "server/discover":
            self.revision = _modern_revision(meta)
            self.client = client_name(meta, META + "clientInfo")


def _modern_revision(meta: dict[str, Any]) -> Revision:
    version = meta.get(META + "protocolVersion")
    if not isinstance(version, str) or not isinstance(meta.get(META + "clientCapabilities"), dict):
        raise ProtocolError(INVALID_PARAMS, f"_meta needs {META}protocolVersion and {META}clientCapabilities")
    if version not in MODERN:
        data = {"supported": list(MODERN), "requested": version[:100]}
        raise ProtocolError(UNSUPPORTED_VERSION, f"Unsupported protocol version: {version[:100]}", data)
    return MODERN[version]


def is_id(value: object) -> bool:
    return isinstance(value, (str, int)) and not isinstance(value, bool)


def id_of(message: object) -> str | int | None:
    return message["id"] if isinstance(message, dict) and is_id(message.get("id")) else None


def object_at(holder: object, key: str) -> dict[str, Any]:
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def client_name(holder: dict[str, Any], key: str) -> str:
    name = "".join(filter(str.isprintable, str(object_at(holder, key).get("name", ""))[:60]))
    return f"{name} client" if name in PERSONS_CLIENTS else name


def read_request(message: object, peer: Peer) -> RpcRequest | None:
    """None for a notification or a client's reply, which are never answered."""
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise ProtocolError(INVALID_REQUEST, 'A message must be an object with "jsonrpc": "2.0"')
    if "method" not in message and ("result" in message or "error" in message):
        return None
    if not isinstance(message.get("method"), str):
        raise ProtocolError(INVALID_REQUEST, "method must be a string")
    if "id" not in message:
        return None
    if not is_id(message["id"]):
        raise ProtocolError(INVALID_REQUEST, "id must be a string or an integer")
    return RpcRequest(message, peer)


def check_batch(messages: list[Any]) -> None:
    if not 0 < len(messages) <= MAX_BATCH:
        raise ProtocolError(INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages")
    for message in messages:
        is_modern = META + "protocolVersion" in object_at(object_at(message, "params"), "_meta")
        if is_modern or (isinstance(message, dict) and message.get("method") == "initialize"):
            raise ProtocolError(INVALID_REQUEST, "A batch cannot hold initialize or a modern request")

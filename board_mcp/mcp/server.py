"""Answers MCP requests. It does no I/O: a transport brings the messages and takes the replies."""

from __future__ import annotations

import sys
import threading

from board_mcp.mcp.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    META,
    METHOD_NOT_FOUND,
    Peer,
    ProtocolError,
    RpcRequest,
    check_batch,
    client_name,
    id_of,
    read_request,
)
from board_mcp.mcp.revisions import LATEST_LEGACY, LEGACY, MODERN
from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.system.jsontext import to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from board_mcp.toolkit.toolbox import Toolbox

    Json = dict[str, Any]

STRUCTURED_BYTES = 4096
CAPABILITIES: Json = {"tools": {}, "resources": {}, "prompts": {}, "completions": {}}
# The method of `Offers` that answers each request.
_OFFERS = {
    "resources/list": "list_resources",
    "resources/templates/list": "list_templates",
    "resources/read": "read_resource",
    "prompts/list": "list_prompts",
    "prompts/get": "get_prompt",
    "completion/complete": "complete",
}


class Exchange:
    """One incoming message or batch on its way to a reply, which the transport may cancel."""

    def __init__(self, message: object, peer: Peer, notify: Callable[[Json], None] | None = None) -> None:
        self.message = message
        self.peer = peer
        self.call = Call(on_progress=self._report_progress)
        self.request: RpcRequest | None = None
        self._notify = notify

    def _report_progress(self, done: float, total: float | None, text: str | None) -> None:
        request = self.request
        if self._notify and request and request.progress_token is not None:
            params: Json = {"progressToken": request.progress_token, "progress": done}
            if total is not None:
                params["total"] = total
            if text and request.revision.progress_message:
                params["message"] = text
            self._notify({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})


class Server:
    def __init__(self, catalog: Catalog, open_toolbox: Callable[[], Toolbox], instructions: str) -> None:
        """`open_toolbox` is not called before the first request that needs it."""
        self._catalog = catalog
        self._open_toolbox = open_toolbox
        self._opened: Toolbox | None = None
        self._opening = threading.Lock()
        self._instructions = instructions
        self._identity = {"name": "board-mcp", "version": manifest.version()}
        shared = {"tools/list": self._list_tools, "tools/call": self._call_tool}
        shared.update(dict.fromkeys(_OFFERS, self._offer))
        self._legacy_methods = {**shared, "initialize": self._initialize, "ping": self._ping}
        self._modern_methods = {**shared, "server/discover": self._discover}

    def reply(self, exchange: Exchange) -> Json | list[Json] | None:
        if not isinstance(exchange.message, list):
            return self._respond(exchange.message, exchange)
        try:
            check_batch(exchange.message)
        except ProtocolError as error:
            return error.response(None, exchange.peer.revision)
        responses = (self._respond(message, exchange) for message in exchange.message)
        return [response for response in responses if response] or None

    def _respond(self, message: object, exchange: Exchange) -> Json | None:
        try:
            request = exchange.request = read_request(message, exchange.peer)
            if request is None:
                return None
            exchange.call.client = request.client
            with exchange.call:
                return {"jsonrpc": "2.0", "id": request.id, "result": self._result(request)}
        except ProtocolError as error:
            return error.response(id_of(message), exchange.peer.revision)
        except Exception as fault:  # a fault in one call must not end the server
            sys.excepthook(type(fault), fault, fault.__traceback__)
            error_text = f"Internal fault: {type(fault).__name__}. The server's log has the details."
            return ProtocolError(INTERNAL_ERROR, error_text).response(id_of(message), exchange.peer.revision)

    def _result(self, request: RpcRequest) -> Json:
        methods = self._modern_methods if request.revision.modern else self._legacy_methods
        if request.method not in methods:
            raise ProtocolError(METHOD_NOT_FOUND, f"Method not found: {request.method[:100]}")
        result = methods[request.method](request)
        if request.revision.modern:
            result.update(resultType="complete", _meta={META + "serverInfo": self._identity})
        return result

    def _toolbox(self) -> Toolbox:
        with self._opening:
            self._opened = self._opened or self._open_toolbox()
            return self._opened

    def _cacheable(self, request: RpcRequest) -> Json:
        """For what stays the same for the life of the process."""
        hints = {"ttlMs": self._catalog.settings.list_ttl_ms, "cacheScope": "public"}
        return hints if request.revision.modern else {}

    def _initialize(self, request: RpcRequest) -> Json:
        request.peer.revision = LEGACY.get(str(request.params.get("protocolVersion")), LATEST_LEGACY)
        request.peer.client = client_name(request.params, "clientInfo")
        return {
            "protocolVersion": request.peer.revision.name,
            "capabilities": CAPABILITIES,
            "serverInfo": self._identity,
            "instructions": self._instructions,
        }

    def _discover(self, request: RpcRequest) -> Json:
        return {
            "supportedVersions": list(MODERN),
            "capabilities": CAPABILITIES,
            "instructions": self._instructions,
            **self._cacheable(request),
        }

    def _ping(self, request: RpcRequest) -> Json:
        return {}

    def _list_tools(self, request: RpcRequest) -> Json:
        if request.params.get("cursor"):
            raise ProtocolError(INVALID_PARAMS, "Unknown cursor: the tool list has one page")
        tools = self._catalog.listing()
        for tool in tools:
            if not request.revision.annotations:
                del tool["annotations"]
            if not request.revision.structured:
                tool.pop("outputSchema", None)
        return {"tools": tools, **self._cacheable(request)}

    def _offer(self, request: RpcRequest) -> Json:
        from board_mcp.mcp.resources import Offers  # the handshake need not wait for it

        result: Json = getattr(Offers(self._catalog, self._toolbox, request), _OFFERS[request.method])()
        return {**result, **self._cacheable(request)} if request.method.endswith("/list") else result

    def _call_tool(self, request: RpcRequest) -> Json:
        name = request.params.get("name")
        if not isinstance(name, str) or not self._catalog.entry(name):
            raise ProtocolError(INVALID_PARAMS, f"Unknown tool: {str(name)[:100]}")
        answer, refused = self._toolbox().call_for_model(name, request.params.get("arguments"))
        encoded = to_bytes(answer)
        result: Json = {"content": [{"type": "text", "text": encoded.decode()}]}
        mode = self._catalog.settings.structured if request.revision.structured else "off"
        if refused:
            result["isError"] = True
        elif mode == "only":
            result.update(content=[], structuredContent=answer)
        elif mode == "always" or (mode == "auto" and len(encoded) <= STRUCTURED_BYTES):
            result["structuredContent"] = answer
        return result

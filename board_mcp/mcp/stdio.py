"""The stdio transport: one message a line, in UTF-8 whatever the locale."""

from __future__ import annotations

import os
import threading

from board_mcp.mcp.messages import (
    INVALID_REQUEST,
    MAX_MESSAGE_BYTES,
    PARSE_ERROR,
    Peer,
    ProtocolError,
    id_of,
    is_id,
    object_at,
)
from board_mcp.mcp.server import Exchange, Server
from board_mcp.mcp.workers import Workers
from board_mcp.toolkit.system.jsontext import parse, to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

# Answered from memory by the reading thread; every other request may take time.
_IMMEDIATE = ("initialize", "server/discover", "ping", "tools/list")
_PATIENCE_AT_END_SECONDS = 3


def serve_stdio(server: Server) -> None:
    # The protocol takes private copies of both streams, so that no print or child can disturb it.
    with open(os.dup(0), "rb") as incoming, open(os.devnull, "rb") as nothing:
        outgoing = os.dup(1)
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        _Connection(server, outgoing).serve(incoming)


class _Connection:
    def __init__(self, server: Server, outgoing: int) -> None:
        self._server = server
        self._outgoing = outgoing
        self._writing = threading.Lock()
        self._peer = Peer()
        self._workers = Workers()
        self._open: set[Exchange] = set()

    def serve(self, incoming: BinaryIO) -> None:
        try:
            while line := incoming.readline(MAX_MESSAGE_BYTES + 1):
                if len(line) > MAX_MESSAGE_BYTES:
                    self._refuse(INVALID_REQUEST, f"A message may have at most {MAX_MESSAGE_BYTES:,} bytes")
                    while line and not line.endswith(b"\n"):
                        line = incoming.readline(MAX_MESSAGE_BYTES)
                elif not line.isspace():
                    self._receive(line)
            self._workers.drain(_PATIENCE_AT_END_SECONDS)
        finally:
            for exchange in list(self._open):
                exchange.call.cancel()

    def _receive(self, line: bytes) -> None:
        try:
            message = parse(line.decode().removeprefix("\ufeff"))
        except ValueError as error:
            self._refuse(PARSE_ERROR, f"Not JSON: {error}")
            return
        exchange = Exchange(message, self._peer, self._send)
        method = message.get("method") if isinstance(message, dict) else None
        if method == "notifications/cancelled" and "id" not in message:
            self._cancel(object_at(message, "params").get("requestId"))
        elif method in _IMMEDIATE or (id_of(message) is None and not isinstance(message, list)):
            self._answer(exchange)
        else:
            self._open.add(exchange)
            self._workers.submit(lambda: self._answer(exchange))

    def _cancel(self, request_id: object) -> None:
        for exchange in list(self._open):
            if is_id(request_id) and id_of(exchange.message) == request_id:
                exchange.call.cancel()

    def _answer(self, exchange: Exchange) -> None:
        reply = None if exchange.call.cancelled else self._server.reply(exchange)
        self._open.discard(exchange)
        if reply and not exchange.call.cancelled:
            self._send(reply)

    def _refuse(self, code: int, message: str) -> None:
        self._send(ProtocolError(code, message).response(None, self._peer.revision))

    def _send(self, message: object) -> None:
        unsent = memoryview(to_bytes(message) + b"\n")
        with self._writing:
            try:
                while unsent:
                    unsent = unsent[os.write(self._outgoing, unsent) :]
            except (BrokenPipeError, ConnectionResetError):
                pass  # the client has gone; the end of its input stops the server

"""A threaded HTTP/1.1 server for one WSGI application, with keep-alive and TLS.

Each connection has a thread, a blocking socket and a deadline. The accepting thread cuts off those that are
late, since a socket's own timeout would let a client drip bytes for ever.
"""

from __future__ import annotations

import io
import math
import re
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.utils import formatdate
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from board_mcp.server.routing import refusal_response
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.http import Origin

if TYPE_CHECKING:
    from ssl import SSLContext

MOST_CONNECTIONS = 2000
MOST_HEAD_BYTES = 32_768
IDLE_SECONDS = 75
PATIENCE_SECONDS = 10.0  # for a request's head; and for a body, beyond what the slowest rate needs
SLOWEST_BYTES_A_SECOND = 16_384
_LINGER_SECONDS = 3
_TICK_SECONDS = 0.25
_PIECE = 65_536
_REQUEST_LINE = re.compile(r"([A-Z]+) (/[!->@-~]*)(?:\?([!-~]*))? (HTTP/1\.[01])\r?\n")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([^\0\r\n]*)\r?\n", re.ASCII)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,12})(?:;[^\r\n]*)?\r\n")

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]


class HttpServer:
    def __init__(self, host: str, port: int, tls: SSLContext | None = None) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except (OSError, OverflowError, TypeError) as error:
            message = f"Cannot listen on {host}, port {port}: {error}. Choose another address or port."
            raise Refusal("ADDRESS_UNAVAILABLE", message) from None
        self._socket.settimeout(_TICK_SECONDS)
        self.origin = Origin("https" if tls else "http", host, self._socket.getsockname()[1])
        self.url = str(self.origin)
        self.tls = tls
        self.application: Application
        self.connections: set[_Connection] = set()
        self.closed = threading.Event()

    def serve_forever(self) -> None:
        next_sweep = 0.0
        while not self.closed.is_set():
            try:
                self._admit(*self._socket.accept())
            except socket.timeout:
                pass
            except (OSError, RuntimeError):  # out of descriptors or threads
                self._make_room()
                time.sleep(0.01)
            if (now := time.monotonic()) >= next_sweep:
                next_sweep = now + _TICK_SECONDS
                for connection in list(self.connections):
                    if connection.deadline < now:
                        # At first only its input, so that it can still be told why.
                        connection.cut(socket.SHUT_RDWR if connection.deadline < now - 1 else socket.SHUT_RD)

    def close(self) -> None:
        self.closed.set()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        for connection in list(self.connections):
            connection.cut(socket.SHUT_RDWR)

    def _admit(self, accepted: socket.socket, address: Any) -> None:
        if len(self.connections) >= MOST_CONNECTIONS and not self._make_room():
            accepted.close()
            return
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_Connection(self, accepted, address[0]).serve, daemon=True).start()

    def _make_room(self) -> bool:
        """Drop the connection that is nearest its deadline, never one whose request is being worked on."""
        waiting = min(list(self.connections), key=lambda connection: connection.deadline, default=None)
        if waiting is None or waiting.deadline == math.inf:
            return False
        self.connections.discard(waiting)
        waiting.cut(socket.SHUT_RDWR)
        return True


@lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)


class _Connection:
    def __init__(self, server: HttpServer, accepted: socket.socket, address: str) -> None:
        self._server = server
        self.socket = accepted
        self._constant = {
            "REMOTE_ADDR": address,
            "SCRIPT_NAME": "",
            "SERVER_NAME": server.origin.host,
            "SERVER_PORT": str(server.origin.port),
            "wsgi.version": (1, 0),
            "wsgi.url_scheme": server.origin.scheme,
            "wsgi.errors": sys.stderr,
            "wsgi.input_terminated": True,
            "wsgi.multithread": True,
            "wsgi.multiprocess": False,
            "wsgi.run_once": False,
            "board_mcp.closed": server.closed,  # tells a route that it may keep its thread, and until when
        }
        self.allow(PATIENCE_SECONDS)

    def allow(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds

    def cut(self, how: int) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self.socket, how)

    def broken(self, problem: str) -> Refusal:
        if time.monotonic() > self.deadline:
            return Refusal("TOO_SLOW", "The request took too long to arrive.")
        return Refusal("BAD_REQUEST", f"The request {problem}.")

    def serve(self) -> None:
        self._server.connections.add(self)
        try:
            if self._server.tls:
                self.socket = self._server.tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
                self.socket.do_handshake()
            with io.BufferedReader(self.socket.makefile("rb", 0), _PIECE) as self.incoming:
                while self.incoming.peek(1):
                    if not self._exchange():
                        self._linger()
                        break
                    self.allow(IDLE_SECONDS)
        except OSError:
            pass  # the client has gone
        finally:
            self._server.connections.discard(self)
            self.socket.close()

    def _linger(self) -> None:
        """Closing on unread input would reset the connection, and the client might lose the answer."""
        self.allow(_LINGER_SECONDS)
        self.cut(socket.SHUT_WR)
        while time.monotonic() < self.deadline and socket.socket.recv(self.socket, _PIECE):
            pass

    def _exchange(self) -> bool:
        """Whether the connection can take another request."""
        started: list[Any] = []

        def start_response(status: str, headers: list[tuple[str, str]], fault: object = None) -> None:
            started[:] = status, headers

        self.allow(PATIENCE_SECONDS)
        try:
            environ = self._read_head()
            body = environ["wsgi.input"] = _Body(self, environ)
        except Refusal as refusal:
            content, stays = b"".join(refusal_response(refusal).start(start_response)), False
        else:
            self.deadline = math.inf
            content = b"".join(self._server.application(environ, start_response))
            content = b"" if environ["REQUEST_METHOD"] == "HEAD" else content
            wants_more = "close" not in environ.get("HTTP_CONNECTION", "").lower()
            stays = body.is_read and wants_more and environ["SERVER_PROTOCOL"] == "HTTP/1.1"
        headers = [
            *started[1],
            ("Date", _date(int(time.time()))),
            *(() if stays else [("Connection", "close")]),
        ]
        head = "".join([f"HTTP/1.1 {started[0]}\r\n", *(f"{name}: {value}\r\n" for name, value in headers)])
        self.allow(PATIENCE_SECONDS + len(content) / SLOWEST_BYTES_A_SECOND)
        self.socket.sendall(head.encode("latin-1") + b"\r\n" + content)
        return stays

    def _read_head(self) -> dict[str, Any]:
        lines: list[str] = []
        room = MOST_HEAD_BYTES
        while (line := self.incoming.readline(room)) not in (b"\r\n", b"\n"):
            room -= len(line)
            if room <= 0:
                raise Refusal("HEAD_TOO_LARGE", f"A request's head may have {MOST_HEAD_BYTES:,} bytes.")
            lines.append(line.decode("latin-1"))
            if not line or (len(lines) == 1 and not _REQUEST_LINE.fullmatch(lines[0])):
                raise self.broken("is not HTTP/1.1")
        start = _REQUEST_LINE.fullmatch(lines[0]) if lines else None
        if start is None:
            raise self.broken("is not HTTP/1.1")
        environ = {
            **self._constant,
            "REQUEST_METHOD": start[1],
            "PATH_INFO": unquote(start[2], "latin-1"),
            "QUERY_STRING": start[3] or "",
            "SERVER_PROTOCOL": start[4],
        }
        for header in map(_HEADER.fullmatch, lines[1:]):
            if header is None:
                raise self.broken("has a malformed header")
            if "_" not in header[1]:  # X_Forwarded_For must not pass for the proxy's X-Forwarded-For
                name, value = header[1].upper().replace("-", "_"), header[2].strip(" \t")
                key = name if name in ("CONTENT_LENGTH", "CONTENT_TYPE") else "HTTP_" + name
                environ[key] = f"{environ[key]},{value}" if key in environ else value
        return environ


class _Body:
    """A request's body, without its chunks' framing. Nothing is read before the application asks."""

    def __init__(self, connection: _Connection, environ: dict[str, Any]) -> None:
        self._connection = connection
        length, encoding = environ.get("CONTENT_LENGTH"), environ.get("HTTP_TRANSFER_ENCODING")
        self._more_chunks = encoding is not None
        if encoding is not None and (encoding.lower() != "chunked" or length is not None):
            raise connection.broken("must be either chunked or have a Content-Length")
        if length is not None and not (length.isascii() and length.isdecimal() and len(length) < 16):
            raise connection.broken("has a malformed Content-Length")
        self._left = int(length or 0)
        self._awaits_consent = environ.get("HTTP_EXPECT", "").lower() == "100-continue"

    @property
    def is_read(self) -> bool:
        return not self._left and not self._more_chunks

    def read(self, size: int) -> bytes:
        connection, content = self._connection, bytearray()
        connection.allow(PATIENCE_SECONDS)
        if self._awaits_consent:
            self._awaits_consent = False
            connection.socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        while len(content) < size and (self._left or (self._more_chunks and self._next_chunk())):
            wanted = min(self._left, size - len(content), _PIECE)
            piece = connection.incoming.read(wanted)
            self._left -= len(piece)
            ends_chunk = self._more_chunks and not self._left
            if len(piece) < wanted or (ends_chunk and connection.incoming.read(2) != b"\r\n"):
                raise connection.broken("ends before its body does")
            content += piece
            earned = connection.deadline + len(piece) / SLOWEST_BYTES_A_SECOND
            connection.deadline = min(earned, time.monotonic() + PATIENCE_SECONDS)
        connection.deadline = math.inf
        return bytes(content)

    def _next_chunk(self) -> bool:
        size = _CHUNK_SIZE.fullmatch(self._connection.incoming.readline(200))
        if size is None:
            raise self._connection.broken("has a malformed chunk")
        self._left = int(size[1], 16)
        if not self._left:
            while self._connection.incoming.readline(MOST_HEAD_BYTES).strip():
                pass  # trailers
            self._more_chunks = False
        return self._more_chunks

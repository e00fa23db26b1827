"""The one HTTP client: kept-alive connections, a deadline and a size cap, and no blind retry of a write."""

from __future__ import annotations

import http.client
import os
import select
import socket
import threading
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlencode, urljoin, urlsplit

from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import parse, to_bytes
from board_mcp.toolkit.system.text import excerpt

CONNECT_SECONDS = 5
MOST_REDIRECTS = 5
MOST_WAITS = 3
_REDIRECTS = (301, 302, 303, 307, 308)
_READS = ("GET", "HEAD")
_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + ("" if self.port == _PORTS[self.scheme] else f":{self.port}")

    @property
    def is_loopback(self) -> bool:
        parts = self.host.split(".")
        is_in_range = len(parts) == 4 and parts[0] == "127" and all(map(str.isdecimal, parts))
        return is_in_range or self.host in ("localhost", "::1")


def origin_of(url: str) -> Origin:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.scheme in _PORTS:
            return Origin(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
    raise Refusal("INVALID_URL", f"{excerpt(url.rpartition('@')[2])} is not an http:// or https:// address.")


class Response(NamedTuple):
    status: int
    headers: Message
    body: bytes
    url: str

    def json(self) -> Any:
        """None for a body that is not JSON, such as a proxy's error page."""
        with suppress(ValueError):
            return parse(self.body.decode())
        return None

    def retry_after(self) -> float | None:
        """The seconds that the server asks us to wait."""
        value = self.headers.get("Retry-After", "").strip()
        if value.isascii() and value.isdecimal():
            return float(value)
        moment = parsedate_tz(value)
        return max(mktime_tz(moment) - time.time(), 0) if moment else None


IN_DOUBT = " The change may have been made: look before you repeat it."


class NoAnswer(Refusal):
    """The request may have arrived."""

    def __init__(self, code: str, cause: str, *, writing: bool) -> None:
        super().__init__(code, cause + IN_DOUBT if writing else cause)
        self.cause = cause


class HttpClient:
    """For one service. Keep it for as long as the process, to reuse its connections."""

    def __init__(
        self,
        base_url: str,
        credentials: Mapping[str, str] | None = None,
        *,
        seconds: float = 25,
        max_bytes: int = 16 * 1024 * 1024,
        follow_redirects: bool = True,
    ) -> None:
        """`credentials` are headers that go only to the origin of `base_url`."""
        self.base_url = base_url.rstrip("/")
        self.origin = origin_of(base_url)
        self._credentials = dict(credentials or {})
        self._seconds, self._max_bytes, self._follow_redirects = seconds, max_bytes, follow_redirects
        self._idle: list[http.client.HTTPConnection] = []
        if not all(value.isascii() and value.isprintable() for value in self._credentials.values()):
            raise Refusal("INVALID_CREDENTIAL", "The key or token holds a character that none can have.")

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        json: object = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
    ) -> Response:
        """Any status is returned. `path` follows the base URL, or is a whole URL.

        A read, or a write that the server recognises as `repeatable`, is sent again if the connection breaks.
        A wait that the server asks for is served if it fits the deadline.
        """
        url = path if path.startswith(("http://", "https://")) else self.base_url + path
        url += f"?{urlencode(query, doseq=True)}" if query else ""
        sent = {"User-Agent": f"board-mcp/{manifest.version()}", **(headers or {})}
        if json is not None:
            body, sent["Content-Type"] = to_bytes(json), "application/json"
        deadline = time.monotonic() + self._seconds
        redirects = waits = 0
        while True:
            response = self._exchange(method, url, body, sent, deadline, repeatable or method in _READS)
            wait = response.retry_after() if response.status in (403, 429, 503) else None
            # A 503 may come from a proxy after the write was made.
            may_repeat = response.status != 503 or repeatable or method in _READS
            if response.status in _REDIRECTS and self._follow_redirects and "Location" in response.headers:
                url, redirects = _redirected(response, method, redirects), redirects + 1
            elif (
                wait is not None and may_repeat and waits < MOST_WAITS and time.monotonic() + wait < deadline
            ):
                waits += 1
                pause(wait)
            else:
                return response

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _exchange(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: dict[str, str],
        deadline: float,
        may_repeat: bool,
    ) -> Response:
        origin, parts = origin_of(url), urlsplit(url)
        proxy = _proxy_for(origin)
        target = parts._replace(scheme="", netloc="", fragment="").geturl() or "/"
        headers = {**headers, **(self._credentials if origin == self.origin else {})}
        if proxy and origin.scheme == "http":
            target, headers = f"{origin}{target}", {**headers, **_proxy_headers(proxy)}
        connection = self._connect(origin, proxy, deadline)
        try:
            with _cut_off(connection.sock, deadline):
                connection.request(method, target, body, headers)
                reply = connection.getresponse()
                content = b"" if (reply.length or 0) > self._max_bytes else reply.read(self._max_bytes + 1)
            if len(content) > self._max_bytes or (reply.length or 0) > self._max_bytes:
                raise Refusal("ANSWER_TOO_LARGE", f"{origin} sent more than {self._max_bytes:,} bytes.")
            if reply.length or time.monotonic() >= deadline:
                raise http.client.IncompleteRead(b"")
        except (OSError, ValueError, http.client.HTTPException, Refusal) as error:
            connection.close()
            current_call().stop_if_cancelled()
            if isinstance(error, Refusal):
                raise
            if may_repeat and time.monotonic() < deadline:
                return self._exchange(method, url, body, headers, deadline, False)
            raise self._lost(origin, method, deadline, error) from None
        if origin == self.origin and connection.sock and reply.isclosed():
            self._idle.append(connection)
        else:
            connection.close()
        return Response(reply.status, reply.headers, content, url)

    def _lost(self, origin: Origin, method: str, deadline: float, error: Exception) -> Refusal:
        if time.monotonic() >= deadline:
            code, cause = "TIMED_OUT", f"{origin} did not answer within {self._seconds:g} seconds."
        else:
            code, cause = "CONNECTION_LOST", f"The connection to {origin} broke ({type(error).__name__})."
        return NoAnswer(code, cause, writing=method not in _READS)

    def _connect(
        self, origin: Origin, proxy: SplitResult | None, deadline: float
    ) -> http.client.HTTPConnection:
        with suppress(IndexError):
            while origin == self.origin:
                connection = self._idle.pop()
                poll = select.poll()
                poll.register(connection.sock, select.POLLIN)
                if not poll.poll(0):  # anything to read now means that the server has closed it
                    return connection
                connection.close()
        kind = http.client.HTTPSConnection if origin.scheme == "https" else http.client.HTTPConnection
        seconds = max(min(CONNECT_SECONDS, deadline - time.monotonic()), 0.01)
        try:
            host, port = (proxy.hostname or "", proxy.port or 80) if proxy else (origin.host, origin.port)
            connection = kind(host, port, timeout=seconds)
            if proxy and origin.scheme == "https":
                connection.set_tunnel(origin.host, origin.port, _proxy_headers(proxy))
            connection.connect()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Refusal(
                "UNREACHABLE", f"{origin} cannot be reached{' through the proxy' if proxy else ''}: {error}"
            ) from None
        connection.sock.settimeout(None)
        return connection


@contextmanager
def _cut_off(connected: socket.socket, deadline: float) -> Iterator[None]:
    """At the deadline or on a cancel. A socket's own timeout would let a server drip bytes for ever."""

    def cut() -> None:
        with suppress(OSError):
            socket.socket.shutdown(connected, socket.SHUT_RDWR)

    call, timer = current_call(), threading.Timer(deadline - time.monotonic(), cut)
    call.stop_if_cancelled()
    timer.daemon = True
    timer.start()
    call.on_cancel.append(cut)
    try:
        yield
    finally:
        timer.cancel()
        call.on_cancel.remove(cut)


def pause(seconds: float) -> None:
    call, end = current_call(), time.monotonic() + seconds
    call.report_step(f"Waiting {seconds:g} s, as the server asks")
    while (left := end - time.monotonic()) > 0:
        call.stop_if_cancelled()
        time.sleep(min(left, 0.1))


def _redirected(response: Response, method: str, so_far: int) -> str:
    url = urljoin(response.url, response.headers["Location"])
    source, destination = origin_of(response.url), origin_of(url)
    if so_far >= MOST_REDIRECTS:
        raise Refusal("BAD_REDIRECT", f"{source} redirected more than {MOST_REDIRECTS} times.")
    if source.scheme == "https" != destination.scheme or (method not in _READS and source != destination):
        raise Refusal("BAD_REDIRECT", f"{source} redirected to {destination}, which was not followed.")
    return url


def _proxy_for(origin: Origin) -> SplitResult | None:
    if origin.is_loopback or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    import urllib.request  # slow to import, and needed only behind a proxy

    address = urllib.request.getproxies().get(origin.scheme)
    if not address or urllib.request.proxy_bypass(f"{origin.host}:{origin.port}"):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _proxy_headers(proxy: SplitResult) -> dict[str, str]:
    secret = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}"
    return {"Proxy-Authorization": f"Basic {b64encode(secret.encode()).decode()}"} if proxy.username else {}

"""Requests to one Plane workspace, within its rate limit."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypedDict, TypeVar, cast

from board_mcp.connectors.plane.cache import Cache
from board_mcp.connectors.plane.faults import NO_ROUTE, OutOfDate, fault, rate_limited
from board_mcp.connectors.plane.logins import Login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.http import HttpClient, Response, pause
from board_mcp.workspace.patience import Patience

LIST_SECONDS = 30
MOST_ROWS = 50_000
_SAFE_PAGE = 100  # the documented maximum; the Community Edition takes 1,000
_LONGEST_WAIT = 25
_RATE_SECONDS = 60  # Plane counts a key's requests over a sliding minute
_MOST_COUNTED = 300
_MOST_RESENDS = 3  # of a request that fails while Plane answers others
_NO_ANSWER = ("UNREACHABLE", "CONNECTION_LOST", "TIMED_OUT")
FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0
WAITS_FOR_THE_LIMIT = "Plane's rate limit for this key is used up, so the work goes on at its pace."
WAITS_FOR_PLANE = "Plane does not answer. The work goes on once it does."

Query = Mapping[str, object]
Result = TypeVar("Result")


class ResultPage(NamedTuple):
    rows: list[Json]
    total: int
    next_cursor: str | None


class RateReading(TypedDict):
    """What this machine's processes know of the key's limit."""

    sent: list[float]  # when their latest requests were answered
    remaining: int  # as Plane counted at the last of them
    refusedUntil: float


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


class Plane:
    def __init__(self, home: str, login: Login) -> None:
        self.home = home
        self.login = login
        self.root = f"/api/v1/workspaces/{login.workspace}/"
        self.cache = Cache(os.path.join(home, "plane", f"{digest(login.server, login.key)}.cache"))
        self.page_size = 1000
        self.strangers: set[str] = set()  # ids that no lookup names, such as former members
        self._http = HttpClient(login.base_url, {"X-API-Key": login.key}, follow_redirects=False)
        self._thread = threading.local()
        self._clock_offset = 0.0
        self._me: Json = {}
        self._serves_v2: bool | None = None
        self._items_route = "/work-items/"

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        repeatable: bool = False,
    ) -> Response:
        """Any status. Instances before 1.1 know work items as `/issues/`."""
        if method != "GET":
            audit(self.home, "plane", server=self.login.base_url, method=method, path=path)

        def attempt(route: str) -> Response:
            address = path.replace("/work-items/", route) if has_older_route else path
            headers = {"Accept": "application/json"}
            request = partial(
                self._http.request,
                method,
                address,
                query=query,
                json=body,
                headers=headers,
                repeatable=repeatable,
            )
            if self.patience:
                response = self._patiently(self.patience, request, repeatable or method in ("GET", "DELETE"))
            else:
                response = self._noted(request())
            # A proxy's error page may echo the request.
            key = self.login.key.encode()
            return response._replace(body=response.body.replace(key, b"[key]")) if len(key) > 7 else response

        has_older_route = path.startswith(self.root) and "/work-items/" in path[len(self.root) - 1 :]
        response = attempt(self._items_route)
        if has_older_route and self._items_route != "/issues/" and _lacks_route(response):
            response = attempt("/issues/")
            if not _lacks_route(response):
                self._items_route = "/issues/"
        return response

    @property
    def patience(self) -> Patience | None:
        """That of the call which this thread serves."""
        return getattr(self._thread, "patience", None)

    @contextmanager
    def waiting_with(self, patience: Patience | None) -> Iterator[None]:
        earlier, self._thread.patience = self.patience, patience
        try:
            yield
        finally:
            self._thread.patience = earlier

    def _patiently(self, patience: Patience, request: Callable[[], Response], may_repeat: bool) -> Response:
        """A request that met the limit has done nothing, so any may be sent again."""
        resends = _MOST_RESENDS if may_repeat else 0
        while True:
            self.require_room_for(1)
            try:
                response = self._noted(request())
            except Refusal as refusal:
                if refusal.code not in _NO_ANSWER or not resends or not self._is_back(patience):
                    raise
            else:
                if response.status == 429:
                    continue
                if response.status < 500 or not resends or not self._is_back(patience):
                    return response
            resends -= 1

    def _is_back(self, patience: Patience) -> bool:
        """Waits until Plane answers its simplest request. False if the run gives up first."""
        began, seconds = time.monotonic(), FIRST_PAUSE
        while True:
            try:
                if self._noted(self._http.request("GET", "/api/v1/users/me/")).status < 500:
                    return True
            except Refusal as refusal:
                if refusal.code not in _NO_ANSWER:
                    raise
            patience.outage_met_at = time.monotonic()
            self.cache.set_note("down_until", time.time() + seconds)
            if time.monotonic() - began >= patience.outage_seconds or not patience.wait(
                seconds, WAITS_FOR_PLANE
            ):
                return False
            seconds = min(2 * seconds, _LONGEST_PAUSE)

    def is_known_to_be_down(self) -> bool:
        """Whether a process of this machine is waiting for it to answer."""
        return bool(time.time() < (self.cache.note("down_until") or 0))

    def _noted(self, response: Response) -> Response:
        remaining, now = response.headers.get("X-RateLimit-Remaining", ""), time.time()
        if response.status == 429:
            asked = response.retry_after()
            refused_until = now + max(_RATE_SECONDS if asked is None else asked, 1)
            self.cache.set_note("rate", {**self._rate(), "refusedUntil": refused_until})
        elif remaining.isdecimal():
            sent = [at for at in self._rate()["sent"][-_MOST_COUNTED:] if 0 <= now - at < _RATE_SECONDS]
            self.cache.set_note(
                "rate", {"sent": [*sent, now], "remaining": int(remaining), "refusedUntil": 0}
            )
        if date := parsedate_tz(response.headers.get("Date", "")):
            self._clock_offset = mktime_tz(date) - now
        return response

    def _rate(self) -> RateReading:
        unknown: RateReading = {"sent": [], "remaining": 0, "refusedUntil": 0}
        return cast(RateReading, self.cache.note("rate") or unknown)

    def now(self) -> float:
        """In seconds, by Plane's clock."""
        return time.time() + self._clock_offset

    def seconds_until_room_for(self, requests: int) -> float:
        """How long the rate limit needs before it allows this many, as far as this machine knows."""
        rate = self._rate()
        free_at = rate["refusedUntil"] if self.patience else 0  # anyone else just tries
        if lacking := min(max(requests - rate["remaining"], 0), len(rate["sent"])):
            free_at = max(free_at, min(rate["sent"][lacking - 1], time.time()) + _RATE_SECONDS)
        return max(free_at - time.time(), 0)

    def require_room_for(self, requests: int) -> None:
        """Before a series of requests that should not stop halfway."""
        wait = self.seconds_until_room_for(requests)
        if not wait:
            return
        if self.patience:
            if not self.patience.wait(wait, WAITS_FOR_THE_LIMIT):
                raise rate_limited(wait)
        elif wait > _LONGEST_WAIT:
            raise rate_limited(wait)
        else:
            pause(wait)

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        *,
        repeatable: bool = False,
    ) -> Any:
        return content_of(method, self.send(method, path, query, body, repeatable=repeatable))

    def get(self, path: str, **query: object) -> Any:
        return self.request("GET", path, query)

    def page(self, path: str, size: int, **query: object) -> ResultPage:
        """`size` is lowered where this edition allows less."""
        size = min(size, self.page_size)
        response = self.send("GET", path, {**query, "per_page": size})
        if response.status == 400 and size > _SAFE_PAGE and b"per_page" in response.body:
            self.page_size = _SAFE_PAGE
            return self.page(path, size, **query)
        content = content_of("GET", response)
        if isinstance(content, list):
            return ResultPage(content, len(content), None)
        if "results" not in content:
            raise fault("GET", response)
        rows = content["results"]
        total = content.get("total_count") or content.get("total_results") or len(rows)
        if total > MOST_ROWS:
            raise Refusal("PLANE_LIST_TOO_LONG", f"That list has {total:,} rows; the limit is {MOST_ROWS:,}.")
        return ResultPage(
            rows, total, content["next_cursor"] if rows and content.get("next_page_results") else None
        )

    def rows(self, path: str, **query: object) -> list[Json]:
        return self.first_rows(path, MOST_ROWS, **query)[0]

    def first_rows(self, path: str, enough: int, **query: object) -> tuple[list[Json], int]:
        """At least `enough` rows of a list, or all; and how many it has."""
        rows: dict[str, Json] = {}  # by id, since a row can slide from one page to the next
        deadline = time.monotonic() + LIST_SECONDS
        while True:
            page = self.page(path, enough, **query)
            rows.update((row["id"], row) for row in page.rows)
            if page.next_cursor is None or len(rows) >= enough:
                return list(rows.values()), page.total
            if time.monotonic() > deadline and not self.patience:
                message = f"Plane gave {len(rows):,} of {page.total:,} rows in {LIST_SECONDS} seconds."
                raise Refusal("TIMED_OUT", message)
            query["cursor"] = page.next_cursor

    def cached_rows(self, path: str, since: int) -> list[Json]:
        """A list that seldom changes, read after the time `since`."""
        read_at, rows = self.cache.note(f"lookup:{path}") or (0, [])
        if not since < read_at <= clock.now():
            rows = self.rows(path)
            self.cache.set_note(f"lookup:{path}", [clock.now(), rows])
        return list(rows)

    def forget_lookups(self) -> None:
        self.cache.forget_notes("lookup:")

    def again_if_out_of_date(self, action: Callable[[], Result]) -> Result:
        """Run `action` once more, with fresh lookups, if Plane no longer knows something that was cached."""
        try:
            return action()
        except OutOfDate:
            self.forget_lookups()
            return action()

    def me(self) -> Json:
        self._me = self._me or self.cache.note("me") or self.ask_who_i_am()
        return self._me

    def ask_who_i_am(self) -> Json:
        self._me = dict(self.get("/api/v1/users/me/"))
        self.cache.set_note("me", self._me)
        return self._me

    def serves_v2(self) -> bool:
        """Only Plane's own yes or no is remembered: not a failure, nor a proxy's 404 page."""
        if self._serves_v2 is None:
            response = self.send("GET", "/api/v2/users/me/")
            if response.status != 404:
                content_of("GET", response)
            elif response.json() is None:
                return False
            self._serves_v2 = response.status != 404
        return self._serves_v2


def _lacks_route(response: Response) -> bool:
    return response.status == 404 and fault("GET", response).code == NO_ROUTE


def content_of(method: str, response: Response) -> Any:
    if 200 <= response.status < 300:
        content = response.json() if response.body or method == "GET" else {}
        if isinstance(content, (dict, list)):
            return content
    raise fault(method, response)


@lru_cache(maxsize=16)
def connect(home: str, login: Login) -> Plane:
    """One for the process, so that all its clients share connections and caches."""
    return Plane(home, login)

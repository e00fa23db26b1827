"""Requests to one Plane workspace, within its rate limit."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from board_mcp.connectors.plane.cache import Cache
from board_mcp.connectors.plane.faults import NO_ROUTE, OutOfDate, fault, rate_limited
from board_mcp.connectors.plane.logins import Login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.http import HttpClient, Response, pause

LIST_SECONDS = 30
MOST_ROWS = 50_000
_SAFE_PAGE = 100  # the documented maximum; the Community Edition takes 1,000
_LONGEST_WAIT = 25
_RATE_SECONDS = 60  # Plane counts a key's requests over a sliding minute
Query = Mapping[str, object]
Result = TypeVar("Result")


class ResultPage(NamedTuple):
    rows: list[Json]
    total: int
    next_cursor: str | None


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
        self._sent: deque[float] = deque(maxlen=300)  # when the latest requests were answered
        self._remaining: int | None = None  # as Plane counted at the last of them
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
            response = self._http.request(
                method, address, query=query, json=body, headers=headers, repeatable=repeatable
            )
            self._note_headers(response)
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

    def _note_headers(self, response: Response) -> None:
        remaining = response.headers.get("X-RateLimit-Remaining", "")
        if remaining.isdecimal():
            self._remaining = int(remaining)
            self._sent.append(time.monotonic())
        if date := parsedate_tz(response.headers.get("Date", "")):
            self._clock_offset = mktime_tz(date) - time.time()

    def now(self) -> float:
        """In seconds, by Plane's clock."""
        return time.time() + self._clock_offset

    def seconds_until_room_for(self, requests: int) -> float:
        """How long the rate limit needs before it allows this many, as far as this process knows."""
        if self._remaining is None or self._remaining >= requests:
            return 0
        counted = [at for at in self._sent if at > self._sent[-1] - _RATE_SECONDS]
        lacking = min(requests - self._remaining, len(counted))
        return max(counted[lacking - 1] + _RATE_SECONDS - time.monotonic(), 0)

    def require_room_for(self, requests: int) -> None:
        """Before a series of requests that should not stop halfway."""
        wait = self.seconds_until_room_for(requests)
        if wait > _LONGEST_WAIT:
            raise rate_limited(wait)
        if wait:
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
            if time.monotonic() > deadline:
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

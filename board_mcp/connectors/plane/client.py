"""Requests to one Plane workspace, and what this process remembers of it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from board_mcp.connectors.plane.faults import NO_ROUTE, fault
from board_mcp.connectors.plane.logins import Login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.http import HttpClient, Response

CACHE_SECONDS = 300
LIST_SECONDS = 30
MOST_ROWS = 50_000
_SAFE_PAGE = 100  # the documented maximum; the Community Edition takes 1,000
Query = Mapping[str, object]


class Plane:
    def __init__(self, home: str, login: Login) -> None:
        self.home = home
        self.login = login
        self.root = f"/api/v1/workspaces/{login.workspace}/"
        self.task_ids: dict[tuple[str, int], str] = {}  # by project id and number
        self.strangers: set[str] = set()  # ids that no lookup names, such as former members
        self._http = HttpClient(login.base_url, {"X-API-Key": login.key}, follow_redirects=False)
        self._cache: dict[str, tuple[float, Any]] = {}
        self._me: Json = {}
        self._serves_v2: bool | None = None
        self._items_route = "/work-items/"
        self._page_size = 1000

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

    def rows(self, path: str, **query: object) -> list[Json]:
        return self.first_rows(path, MOST_ROWS, **query)[0]

    def first_rows(self, path: str, enough: int, **query: object) -> tuple[list[Json], int]:
        """At least `enough` rows of a list, or all; and how many it has."""
        rows: dict[str, Json] = {}  # by id, since a row can slide from one page to the next
        deadline = time.monotonic() + LIST_SECONDS
        while True:
            size = min(enough, self._page_size)
            response = self.send("GET", path, {**query, "per_page": size})
            if response.status == 400 and size > _SAFE_PAGE and b"per_page" in response.body:
                self._page_size = _SAFE_PAGE
                continue
            page = content_of("GET", response)
            if isinstance(page, list):
                return page, len(page)
            if "results" not in page:
                raise fault("GET", response)
            rows.update((row["id"], row) for row in page["results"])
            total = page.get("total_count") or page.get("total_results") or len(rows)
            if total > MOST_ROWS:
                raise Refusal(
                    "PLANE_LIST_TOO_LONG", f"That list has {total:,} rows; the limit is {MOST_ROWS:,}."
                )
            if not page.get("next_page_results") or not page["results"] or len(rows) >= enough:
                return list(rows.values()), total
            if time.monotonic() > deadline:
                raise Refusal(
                    "TIMED_OUT", f"Plane gave {len(rows):,} of {total:,} rows in {LIST_SECONDS} seconds."
                )
            query["cursor"] = page["next_cursor"]

    def cached_rows(self, path: str, since: float = 0) -> list[Json]:
        """A list that seldom changes, read no earlier than the monotonic time `since`."""
        read_at, rows = self._cache.get(path, (0, None))
        if rows is None or read_at < max(since, time.monotonic() - CACHE_SECONDS):
            read_at, rows = self._cache[path] = time.monotonic(), self.rows(path)
        return list(rows)

    def forget_lookups(self) -> None:
        self._cache.clear()

    def me(self) -> Json:
        self._me = self._me or self.get("/api/v1/users/me/")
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

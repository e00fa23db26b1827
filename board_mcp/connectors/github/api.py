"""Reaching GitHub: its address, the token, the repository, pages and errors."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from board_mcp.board.code.steps import linked_repositories
from board_mcp.board.paging import page_of, read_cursor
from board_mcp.connectors.github.conditional import KeptAnswers
from board_mcp.toolkit.declare import RARE, Cursor, Json, Limit, Name
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.audit import audit
from board_mcp.toolkit.system.http import HttpClient, Response, origin_of
from board_mcp.toolkit.system.processes import Child
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.toolkit.system.text import excerpt, shorten
from board_mcp.workspace.checkout.branches import origin_of_checkout, repository_in
from board_mcp.workspace.git.repositories import among_linked, as_repository
from board_mcp.workspace.workspace import Workspace

PUBLIC_API = "https://api.github.com"
MOST_PAGES = 30
PAGE_SIZE = 100  # the most that GitHub gives
Repo = Annotated[Name, "owner/name; default: this checkout's origin", RARE]
Count = Annotated[int, Limit(PAGE_SIZE, 1), RARE]
NextPage = Annotated[Cursor, RARE]

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_REPOSITORY = re.compile(r"[A-Za-z0-9_][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)
_NEXT_PAGE = re.compile(r'<([^>]+)>\s*;\s*rel="next"')
_MARK_READY = (
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)
_ERRORS = {
    401: ("GITHUB_AUTH_FAILED", "The token is wrong or has expired."),
    403: ("GITHUB_FORBIDDEN", ""),
    404: ("GITHUB_NOT_FOUND", "It does not exist, or the token may not see it."),
    405: ("GITHUB_REFUSED", ""),
    409: ("GITHUB_CONFLICT", ""),
    422: ("GITHUB_REFUSED", ""),
}


@lru_cache(maxsize=4)
def _client(base_url: str, token: str) -> HttpClient:
    return HttpClient(base_url, {"Authorization": f"Bearer {token}"})


@lru_cache(maxsize=4)
def _kept_answers(client: HttpClient) -> KeptAnswers:
    return KeptAnswers()


@lru_cache(maxsize=4)
def _token_from_gh(host: str) -> str:
    with suppress(Refusal), Child(["gh", "auth", "token", "--hostname", host], seconds=15) as gh:
        finished = gh.finish()
        if finished.status == 0 and finished.output.strip():
            return finished.output.decode("ascii", "replace").strip()
    raise Refusal(
        "GITHUB_TOKEN_REQUIRED",
        f"There is no token for {host}. The user must run `gh auth login`, or give this server GITHUB_TOKEN.",
    )


class GitHub:
    def __init__(self, workspace: Workspace, repo: str = "") -> None:
        self.workspace, self._wanted = workspace, repo
        settings = workspace.machine.settings
        base_url = (settings.text("github-api-url") or os.environ.get("GITHUB_API_URL") or PUBLIC_API).strip()
        self.origin = origin_of(base_url)
        if self.origin.scheme != "https" and not self.origin.is_loopback:
            raise Refusal("INVALID_URL", f"GitHub's address must use https, which {self.origin} does not.")
        self.host = self.origin.host.removeprefix("api.")
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        self._graphql_url = base_url.rstrip("/").removesuffix("/v3") + "/graphql"
        self._client = _client(base_url, token or _token_from_gh(self.host))

    @cached_property
    def own(self) -> str:
        """The checkout's origin, if that is on this GitHub. A host without a dot is an alias of ssh's."""
        checkout = self.workspace.checkout
        origin = origin_of_checkout(checkout.root) if checkout.common_dir else ""
        host = origin.partition("/")[0].removeprefix("ssh.").removeprefix("www.")
        is_alias = bool(host) and ("." not in host or host.startswith(f"{self.host}-"))
        return repository_in(origin) if host == self.host or is_alias or self.origin.is_loopback else ""

    @cached_property
    def repo(self) -> str:
        name = as_repository(self._wanted) or self.own
        if "/" not in name:
            linked = self.workspace.tracker.run(linked_repositories)
            only = linked[0] if len(linked) == 1 else None
            name = (among_linked(name, linked or [self.own], "repo") if name else only) or ""
            if not name:
                cause = (
                    "It takes owner/name." if self._wanted else f"This folder has no origin on {self.host}."
                )
                message = f"Say which repository with `repo`. {cause}"
                raise Refusal("REPOSITORY_REQUIRED", message, field="repo", candidates=linked)
        if not _REPOSITORY.fullmatch(name):
            raise invalid("repo", f"must be owner/name, not {excerpt(name)}")
        return name

    @cached_property
    def about(self) -> Json:
        about: Json = self.get("")
        return about

    def is_named(self, name: str) -> bool:
        """Also by a name that it had before, which GitHub redirects."""
        if name.lower() == self.repo.lower():
            return True
        with suppress(Refusal):
            return bool(GitHub(self.workspace, name).about["full_name"] == self.about["full_name"])
        return False

    def _read(self, path: str, /, **query: object) -> Response:
        """`path` is below the repository, unless it begins with a slash or is an address."""
        address = self._address(path, query)
        kept, headers = _kept_answers(self._client), dict(_HEADERS)
        earlier = kept.take(address)
        if earlier:
            headers["If-None-Match"] = earlier.headers["ETag"]
        response = self._client.request("GET", address, headers=headers)
        if earlier and response.status == 304:
            response = earlier
        if response.status == 200 and "ETag" in response.headers and not _is_full_last_page(response):
            kept.keep(address, response)
        return self._checked("GET", address, response)

    def _address(self, path: str, query: Mapping[str, object]) -> str:
        if not path.startswith(("/", "http://", "https://")):
            path = f"/repos/{self.repo}/{quote(path)}".rstrip("/")
        given = {name: value for name, value in query.items() if value}
        return f"{path}?{urlencode(given)}" if given else path

    def _checked(self, method: str, address: str, response: Response) -> Response:
        if response.status == 401:
            _token_from_gh.cache_clear()
        if response.status >= 300:
            raise _refusal(response, f"{method} {address.partition('?')[0]}")
        return response

    def download(self, path: str) -> bytes:
        """GitHub redirects to its storage, which is not sent the token."""
        address = self._address(path, {})
        return self._checked("GET", address, self._client.request("GET", address, headers=_HEADERS)).body

    def get(self, path: str, **query: object) -> Any:
        return _content(self._read(path, **query))

    def write(self, method: str, path: str, body: Json, also: Collection[int] = ()) -> Json:
        """`also` are the statuses that this route gives with an answer of its own, not an error."""
        address, given = self._address(path, {}), {name: value for name, value in body.items() if value}
        response = self._client.request(method, address, json=scrub_all(given), headers=_HEADERS)
        if response.status not in also:
            self._checked(method, address, response)
        content: Json = _content(response)
        return content

    def mark_ready(self, pull: Json) -> bool:
        """Whether the draft is now ready for review. The REST API has no way to do this."""
        self.audit("github_mark_ready", number=pull["number"])
        with suppress(Refusal):
            request = {"query": _MARK_READY, "variables": {"id": pull.get("node_id")}}
            return not self.write("POST", self._graphql_url, request).get("errors")
        return False

    def audit(self, action: str, **facts: object) -> None:
        audit(self.workspace.machine.settings.home, action, host=self.host, repo=self.repo, **facts)

    def every(self, path: str, inside: str = "", **query: object) -> Iterator[Json]:
        """The rows of all pages. `inside` names the list, where GitHub puts it in an object with its total."""
        response, count = self._read(path, per_page=PAGE_SIZE, **query), 0
        for _ in range(MOST_PAGES):
            content = _content(response)
            if inside and inside not in content:
                raise Refusal("GITHUB_ERROR", f"GitHub's answer for {path} has no {inside}.")
            rows = content[inside] if inside else content
            count += len(rows)
            yield from rows
            following = _NEXT_PAGE.search(response.headers.get("Link", ""))
            if following is None:
                if inside and count < content["total_count"]:
                    raise Refusal(
                        "GITHUB_INCOMPLETE", f"GitHub sent {count} of {content['total_count']} {inside}."
                    )
                return
            response = self._read(following[1])
        raise Refusal("GITHUB_INCOMPLETE", f"GitHub has more than {MOST_PAGES * PAGE_SIZE:,} rows of {path}.")

    def page(
        self, name: str, path: str, view: Callable[[Json], Json], limit: int, cursor: str, /, **query: object
    ) -> Json:
        """One page of a list, as a tool's answer. A cursor keeps the size of GitHub's pages, and the place."""
        size, place = read_cursor(cursor, name, [int, int]) or (limit, 0)
        if not 0 < size <= PAGE_SIZE or place < 0:
            raise invalid("cursor", "is not from this list")
        response = self._read(path, per_page=size, page=place // size + 1, **query)
        found = _content(response)[place % size :]
        rows = list(map(view, found[:limit]))
        has_more = rows and (len(found) > limit or _NEXT_PAGE.search(response.headers.get("Link", "")))
        shown, following = page_of(
            [*rows, {}] if has_more else rows, len(rows), name, lambda last: [size, place + last + 1]
        )
        return {name: shown, "nextCursor": following}


def _is_full_last_page(response: Response) -> bool:
    """Its ETag would stay the same when a further page begins."""
    rows = response.json()
    is_full = isinstance(rows, list) and len(rows) == PAGE_SIZE
    return is_full and not _NEXT_PAGE.search(response.headers.get("Link", ""))


def _content(response: Response) -> Any:
    content = response.json()
    if not isinstance(content, (dict, list)):
        origin = origin_of(response.url)
        message = (
            f"{origin} did not answer as GitHub's API does. For Enterprise, the address ends in /api/v3."
        )
        raise Refusal("GITHUB_ERROR", message)
    return content


def _refusal(response: Response, request: str) -> Refusal:
    content = response.json()
    body: Mapping[str, Any] = content if isinstance(content, dict) else {}
    causes = [
        (error.get("message") or f"{error.get('field')} is {error.get('code')}")
        if isinstance(error, dict)
        else error
        for error in body.get("errors") or ()
    ]
    said = shorten("; ".join(str(part) for part in (body.get("message"), *causes) if part), 1000)
    is_spent = response.headers.get("X-RateLimit-Remaining") == "0"
    wait = response.retry_after()
    if response.status == 429 or (
        response.status == 403 and (is_spent or wait or "rate limit" in said.lower())
    ):
        reset = response.headers.get("X-RateLimit-Reset", "")
        if wait is None:
            wait = max(int(reset) - time.time(), 0) if is_spent and reset.isdecimal() else 60
        until = clock.timestamp(clock.now() + int(min(wait, 10**6) * clock.SECOND))
        return Refusal(
            "RATE_LIMITED", f"GitHub limits this token until {until}.", retryAfterSeconds=round(wait)
        )
    code, advice = _ERRORS.get(response.status, ("GITHUB_ERROR", ""))
    return Refusal(
        code,
        f"GitHub answered {request} with {response.status}: {said.rstrip('.') or 'no reason'}. {advice}".strip(),
        status=response.status,
        needsPermissions=response.headers.get("X-Accepted-GitHub-Permissions")
        if response.status == 403
        else None,
    )


def is_empty_repository(refusal: Refusal) -> bool:
    """GitHub answers a read of its commits or branches with 409."""
    return refusal.code == "GITHUB_CONFLICT"


def is_passing(refusal: Refusal) -> bool:
    """Whether the same request may succeed later, with nothing mended."""
    codes = ("RATE_LIMITED", "UNREACHABLE", "TIMED_OUT", "CONNECTION_LOST", "CANCELLED")
    return refusal.code in codes or refusal.details.get("status", 0) >= 500

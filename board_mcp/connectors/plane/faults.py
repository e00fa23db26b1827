"""What Plane's failures mean. Its statuses alone mislead: a wrong key and an unknown project are both 403."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.http import IN_DOUBT, Response, origin_of
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import shorten

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
NO_ROUTE = "PLANE_UNSUPPORTED"

_MEANINGS = {
    402: ("PLANE_PLAN_REQUIRED", "This is outside the workspace's plan"),
    403: ("PLANE_FORBIDDEN", "The key is valid, but its owner may not do this"),
    404: ("PLANE_NOT_FOUND", "Plane has no such thing"),
    409: ("PLANE_CONFLICT", "Plane has one like it already"),
}
_UNNAMED = ("detail", "error", "message", "non_field_errors", "errors", "field")


class OutOfDate(Refusal):
    """Plane refused a request, and changed nothing, because it names something that is no longer there."""


def rate_limited(seconds: float) -> Refusal:
    wait = math.ceil(seconds)
    message = f"Plane's rate limit for this key is used up. Try again in {wait} seconds."
    return Refusal("RATE_LIMITED", message, retryAfter=wait)


def fault(method: str, response: Response) -> Refusal:
    status, body, origin = response.status, response.json(), origin_of(response.url)
    doubt = "" if method == "GET" else IN_DOUBT
    said = shorten(" ".join(_sentences(body)), 600)
    if "/api/v1/" in response.url:
        said = UUID.sub("…", said)
    if status == 429:
        return rate_limited(response.retry_after() or 60)
    if 300 <= status < 400:
        to = shorten(response.headers.get("Location", "").partition("/api/")[0], 200) or "another path"
        message = (
            f"{origin} redirects to {to}. That is not followed, as it can lose a write: check the base URL."
        )
        return Refusal("PLANE_REDIRECTS", message)
    if status == 404 and (body is None or said == "Page not found."):
        return Refusal(
            NO_ROUTE, f"{origin} has no such route: this edition lacks it, or it is not Plane's API."
        )
    if status >= 500:
        return Refusal("PLANE_FAILED", f"Plane failed with {status}. {said}{doubt}".strip())
    if not isinstance(body, dict) or status < 300:
        message = (
            f"{origin} answered {status}, but not as Plane's API does. Check the base URL and any proxy."
        )
        return Refusal("PLANE_BAD_ANSWER", message + (doubt if status < 300 else ""))
    if status == 401 or (status == 403 and "token is not valid" in said):
        message = f"Plane does not accept the key: {said}"
        return Refusal("PLANE_KEY_REJECTED", message, next=command_line("plane", "login"))
    code, meaning = _MEANINGS.get(status, ("PLANE_REJECTED", "Plane refused it"))
    # A project that was renamed or left gives 403, and a deleted state or label 400.
    is_out_of_date = (status == 403 and method == "GET") or "object does not exist" in said
    kind = OutOfDate if is_out_of_date else Refusal
    return kind(code, f"{meaning}: {said}", planeCode=body.get("code"))


def _sentences(part: object) -> Iterator[str]:
    """The texts of an error in any of its shapes, each after the field that it is about."""
    if isinstance(part, dict):
        for name, value in part.items():
            if name not in ("id", "code", "type") or not isinstance(value, str):
                yield from [f"{name}:"] if name not in _UNNAMED and not name.isdecimal() else []
                yield from _sentences(value)
    elif isinstance(part, list):
        for item in part:
            yield from _sentences(item)
    elif part is not None:
        yield str(part)

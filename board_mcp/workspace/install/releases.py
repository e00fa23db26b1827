"""Where releases come from, and the newest one seen there. With no source set, nothing is contacted."""

from __future__ import annotations

import os
import re
import threading
from contextlib import suppress
from typing import TypedDict

from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.loading import build_in
from board_mcp.workspace.machine import Machine

UPDATES_FILE = "updates.json"
RELEASE_FILE = "board-mcp.pyz"
MOST_BYTES = 20_000_000
_CACHED_FOR = clock.DAY
_RETRIED_AFTER = clock.HOUR
_STATUS_WAIT_SECONDS = 0.5


class LatestRelease(TypedDict, total=False):
    latest: str
    latestCheckedAt: str


def source_of(machine: Machine) -> str:
    """No tool can set this, since whoever sets it chooses the code that runs."""
    given = machine.settings.text("update-source")
    return located(given or str(machine.file(UPDATES_FILE).read().get("source") or ""))


def located(source: str) -> str:
    """The address or absolute path of the release's file, which may be given by its folder."""
    source = source.strip()
    if source.startswith("file://"):
        from urllib.parse import unquote, urlsplit  # every board_status imports this module

        source = unquote(urlsplit(source).path)
    if source and "://" not in source:
        source = os.path.abspath(os.path.expanduser(source))
    return source if source.endswith(".pyz") or not source else f"{source.rstrip('/')}/{RELEASE_FILE}"


def fetch(location: str, first_bytes: int | None = None) -> bytes:
    if "://" in location:
        return _download(location, first_bytes)
    try:
        with open(location, "rb") as file:
            content = file.read(first_bytes or MOST_BYTES + 1)
    except OSError as error:
        raise Refusal("RELEASE_UNAVAILABLE", f"{location} cannot be read: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise Refusal("RELEASE_INVALID", f"{location} has more than {MOST_BYTES:,} bytes.")
    return content


def _download(url: str, first_bytes: int | None) -> bytes:
    from board_mcp.toolkit.system.http import HttpClient  # slow to import, and board_status seldom needs it

    client = HttpClient(url, max_bytes=MOST_BYTES)
    if client.origin.scheme != "https" and not client.origin.is_loopback:
        raise Refusal("INSECURE_URL", "Over plain HTTP anyone on the way could replace a release. Use https.")
    try:
        response = client.request(
            "GET", url, headers={"Range": f"bytes=0-{first_bytes}"} if first_bytes else {}
        )
    finally:
        client.close()
    if response.status not in (200, 206):
        name = url.rpartition("/")[2]
        raise Refusal("RELEASE_UNAVAILABLE", f"{client.origin} answered {response.status} for {name}.")
    return response.body


def version_in(release: bytes) -> str:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})*[\w.+]{0,30})-[0-9a-f]+", build_in(release))
    if not match:
        raise Refusal("RELEASE_INVALID", "That file is not a release of board-mcp.")
    return match[1]


def is_newer(version: str, than: str = "") -> bool:
    return _rank(version) > _rank(than or manifest.version())


def _rank(version: str) -> tuple[object, ...]:
    """0.9 < 0.10.dev1 < 0.10rc2 < 0.10rc10 < 0.10 = 0.10.0 < 0.10.post1"""
    numbers, stage, count = re.findall(r"([\d.]*)([a-z]*)(\d*)", version)[0]
    parts = [int(part) for part in numbers.split(".") if part]
    return (
        parts + [0] * (8 - len(parts)),
        {"dev": "", "": "s", "post": "t"}.get(stage, stage),
        int(count or 0),
    )


def check(machine: Machine, source: str) -> LatestRelease:
    return remember(machine, source, version_in(fetch(source, 200)))


def remember(machine: Machine, source: str, version: str) -> LatestRelease:
    seen = {"source": source, "latest": version, "checkedAt": clock.now()}
    with suppress(OSError), machine.file(UPDATES_FILE).edit() as content:
        content["seen"] = seen
    return _shown(seen)


def _shown(seen: Json) -> LatestRelease:
    return {
        "latest": seen["latest"] if is_newer(seen["latest"]) else manifest.version(),
        "latestCheckedAt": clock.timestamp(seen["checkedAt"]),
    }


def latest_known(machine: Machine) -> LatestRelease:
    """For board_status. A cache that has run out is renewed, but a slow source is not waited for."""
    with suppress(Refusal, OSError):
        source, file = source_of(machine), machine.file(UPDATES_FILE)

        def recent(name: str, span: int) -> Json | None:
            entry = file.read().get(name) or {}
            is_recent = entry.get("source") == source and 0 <= clock.now() - entry["checkedAt"] < span
            return entry if is_recent else None

        def renew() -> None:
            with suppress(Refusal, OSError):
                check(machine, source)

        if source and not recent("seen", _CACHED_FOR) and not recent("tried", _RETRIED_AFTER):
            with file.edit() as content:
                content["tried"] = {"source": source, "checkedAt": clock.now()}
            renewal = threading.Thread(target=renew, daemon=True)
            renewal.start()
            renewal.join(_STATUS_WAIT_SECONDS)
        if seen := recent("seen", _CACHED_FOR):
            return _shown(seen)
    return {}

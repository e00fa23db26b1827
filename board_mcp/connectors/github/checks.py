"""Whether CI is green for one commit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from board_mcp.connectors.github.api import GitHub
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

_PASSING_CONCLUSIONS = ("success", "neutral", "skipped")
_STATUS_RESULTS = {"success": "passed", "pending": "pending"}
_ORDER = ("failed", "pending", "passed")


def ci_of(github: GitHub, sha: str, *, every_check: bool = False) -> Json:
    """`state` is green, failing, pending, none or unreadable. Green needs both sources, read whole."""
    checks: list[Json] = []
    unreadable: list[str] = []
    for source in (_check_runs, _statuses):
        try:
            checks += source(github, sha)
        except Refusal as refusal:
            if refusal.code == "CANCELLED":
                raise
            unreadable.append(refusal.message)
    counts = Counter(check["result"] for check in checks)
    states = {
        "failing": counts["failed"],
        "unreadable": unreadable,
        "pending": counts["pending"],
        "green": checks,
    }
    shown = [check for check in checks if every_check or check["result"] != "passed"]
    return {
        "state": next((state for state, found in states.items() if found), "none"),
        "sha": sha,
        **counts,
        "checks": sorted(shown, key=lambda check: _ORDER.index(check["result"]))[
            : None if every_check else 20
        ],
        "unreadable": unreadable,
    }


def _check_runs(github: GitHub, sha: str) -> Iterator[Json]:
    for run in github.every(f"commits/{sha}/check-runs", "check_runs"):
        ended = "passed" if run["conclusion"] in _PASSING_CONCLUSIONS else "failed"
        result = ended if run["status"] == "completed" else "pending"
        yield _check(run["name"], result, run["conclusion"] or run["status"], run["html_url"])


def _statuses(github: GitHub, sha: str) -> Iterator[Json]:
    for status in github.every(f"commits/{sha}/status", "statuses"):
        result = _STATUS_RESULTS.get(status["state"], "failed")
        yield _check(status["context"], result, status["description"], status["target_url"])


def _check(name: str, result: str, detail: str | None, url: str | None) -> Json:
    return {"name": name, "result": result, **({} if result == "passed" else {"detail": detail, "url": url})}

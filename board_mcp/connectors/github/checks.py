"""Whether CI is green for one commit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from board_mcp.connectors.github.api import GitHub, is_passing
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal

_PASSING_CONCLUSIONS = ("success", "neutral", "skipped")
_STATUS_RESULTS = {"success": "passed", "pending": "pending"}
_NO_CHECKS_API = (
    "The token lacks the permission checks=read, which a fine-grained token cannot have. Such a token needs"
    " actions=read; a classic one reads all checks."
)
_ORDER = ("failed", "pending", "passed")


def ci_of(
    github: GitHub,
    sha: str,
    required: Sequence[str] = (),
    *,
    every_check: bool = False,
    must_be_read: bool = False,
) -> Json:
    """`state` is green, failing, pending, none or unreadable. Green needs both sources, read whole.

    With `must_be_read`, an outage or a limit is raised, so that it is not taken for a fact about the commit.
    """
    checks: list[Json] = []
    unreadable: list[str] = []
    note = None
    for source in (_check_runs, _statuses):
        try:
            checks += source(github, sha)
        except Refusal as refusal:
            if refusal.code == "CANCELLED" or (must_be_read and is_passing(refusal)):
                raise
            is_closed = source is _check_runs and refusal.code == "GITHUB_FORBIDDEN"
            runs = _workflow_runs(github, sha) if is_closed else []
            if not runs:
                unreadable.append(f"{refusal.message} {_NO_CHECKS_API}" if is_closed else refusal.message)
            else:
                checks += map(check_of_run, _newest_of_each_workflow(runs))
                note = f"Only the runs of GitHub Actions were read, not other apps' checks. {_NO_CHECKS_API}"
    if not (note or unreadable):  # a workflow's run does not show the names of its jobs
        reported = {check["name"] for check in checks}
        missing = (name for name in required if name not in reported)
        checks += [_check(name, "pending", "required, and not reported yet", None) for name in missing]
    counts = Counter(check["result"] for check in checks)
    states = {
        "failing": counts["failed"],
        "unreadable": unreadable,
        "pending": counts["pending"],
        "green": checks,
    }
    shown = [check for check in checks if every_check or check["result"] != "passed"]
    shown.sort(key=lambda check: _ORDER.index(check["result"]))
    return {
        "state": next((state for state, found in states.items() if found), "none"),
        "sha": sha,
        **counts,
        "checks": shown if every_check else shown[:20],
        "unreadable": unreadable,
        "note": note,
    }


def _check_runs(github: GitHub, sha: str) -> list[Json]:
    runs = list(github.every(f"commits/{sha}/check-runs", "check_runs"))
    has_failure = any(check_of_run(run)["result"] == "failed" for run in runs)
    if has_failure and len(set(map(_suite_of, runs))) > 1:
        runs = _without_superseded(runs, _workflow_runs(github, sha))
    return list(map(check_of_run, runs))


def _suite_of(run: Json) -> int | None:
    return run["check_suite"]["id"] if run.get("check_suite") else None


def _without_superseded(runs: list[Json], workflow_runs: list[Json]) -> list[Json]:
    """A workflow that runs again on one commit makes a new suite, and GitHub goes on listing the old one.

    Two workflows may have jobs of one name, so where Actions cannot tell, a name retires only a cancelled run.
    """
    known = {run.get("check_suite_id") for run in workflow_runs}
    current = {run.get("check_suite_id") for run in _newest_of_each_workflow(workflow_runs)}
    newest_named = {run["name"]: run for run in sorted(runs, key=lambda run: run["id"])}

    def is_superseded(run: Json) -> bool:
        if _suite_of(run) in known:
            return _suite_of(run) not in current
        return run["conclusion"] in ("cancelled", "stale") and newest_named[run["name"]] is not run

    return [run for run in runs if not is_superseded(run)]


def _workflow_runs(github: GitHub, sha: str) -> list[Json]:
    """Empty if they cannot be read."""
    try:
        return list(github.every("actions/runs", "workflow_runs", head_sha=sha))
    except Refusal as refusal:
        if refusal.code == "CANCELLED":
            raise
        return []


def _newest_of_each_workflow(runs: list[Json]) -> list[Json]:
    oldest_first = sorted(runs, key=lambda run: run["id"])
    return list({(run["workflow_id"], run["event"]): run for run in oldest_first}.values())


def check_of_run(run: Json) -> Json:
    """Of a check run, or of a workflow's run."""
    ended = "passed" if run["conclusion"] in _PASSING_CONCLUSIONS else "failed"
    result = ended if run["status"] == "completed" else "pending"
    return _check(run["name"], result, run["conclusion"] or run["status"], run["html_url"])


def _statuses(github: GitHub, sha: str) -> Iterator[Json]:
    return map(check_of_status, github.every(f"commits/{sha}/status", "statuses"))


def check_of_status(status: Json) -> Json:
    result = _STATUS_RESULTS.get(status["state"], "failed")
    return _check(status["context"], result, status["description"], status["target_url"])


def _check(name: str, result: str, detail: str | None, url: str | None) -> Json:
    return {"name": name, "result": result, **({} if result == "passed" else {"detail": detail, "url": url})}

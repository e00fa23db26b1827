"""Why a check failed on a pull request, and whose failure that is."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cached_property

from board_mcp.board.code.pull_status import LONGEST_LOG, LONGEST_NAME, Blame, PullCheck
from board_mcp.connectors.github.api import GitHub, is_passing
from board_mcp.connectors.github.checks import ci_of
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checks.output import without_colours

NO_ONES_FAULT = ("cancelled", "stale", "action_required")
_MOST_LOGS = 3  # of one pull request; a matrix fails alike in every job
_MOST_REMEMBERED = 1000
_SCRUBBED_BEFORE = 20_000  # characters, so that a secret that begins before the cut is still known as one
_RUN_OF_ACTIONS = re.compile(r"/actions/runs/([0-9]+)")
_TIMESTAMP = re.compile(r"^\ufeff?[0-9-]{10}T[0-9:.]+Z ?", re.MULTILINE)
_STEP_BEGINS = re.compile(r"^##\[group\](Run .*)\n(?:.*\n)*?##\[endgroup\]\n", re.MULTILINE)
_logs: dict[tuple[str, int], str] = {}  # by job; a log has no ETag, and never changes


class TargetChecks:
    """The checks of one commit of the target, read only if a pull request has a failure."""

    def __init__(self, github: GitHub, sha: str) -> None:
        self._github, self.sha = github, sha

    @cached_property
    def _checks(self) -> list[Json]:
        ci = ci_of(self._github, self.sha, every_check=True, must_be_read=True)
        return list(ci["checks"])

    def fails(self, name: str, step: str) -> bool:
        """In the same step, where that is known of both."""
        for check in self._checks:
            if check["name"] == name and check["result"] == "failed" and check["detail"] not in NO_ONES_FAULT:
                own_step = _failed_step(_failed_job(self._github, check))
                return not (step and own_step) or step == own_step
        return False

    def is_running(self, name: str) -> bool:
        return any(check["name"] == name and check["result"] == "pending" for check in self._checks)


def explained(
    github: GitHub, sha: str, checks: list[Json], tip: TargetChecks, base: TargetChecks
) -> list[PullCheck]:
    """`tip` is the target now, and `base` the target as the pull request's checks had it."""
    shown: list[PullCheck] = []
    logs_left = _MOST_LOGS
    for check in checks:
        row: PullCheck = {"name": shorten(check["name"], LONGEST_NAME), "result": check["result"]}
        shown.append(row)
        if check["result"] != "failed":
            continue
        row["url"] = (check["url"] or "")[:2000]
        if check["detail"] in NO_ONES_FAULT:
            row["blame"] = "nobody"
            continue
        job = _failed_job(github, check)
        row["step"] = _failed_step(job)
        row["blame"] = _blame(check["name"], row["step"], tip, base)
        if row["blame"] == "card" and logs_left:
            logs_left -= 1
            row["log"] = _log_of(github, job) if job else telling_end(_said_by(github, sha, check))
    return shown


def _blame(name: str, step: str, tip: TargetChecks, base: TargetChecks) -> Blame:
    if tip.fails(name, step):
        return "target"
    had_failed = base.sha != tip.sha and base.fails(name, step)
    if base.is_running(name) or (had_failed and tip.is_running(name)):
        return "undecided"
    return "mended" if had_failed else "card"


def _failed_job(github: GitHub, check: Json) -> Json | None:
    """For a check of GitHub Actions. Where only workflows can be read, a check is a whole workflow."""
    run = _RUN_OF_ACTIONS.search(check["url"] or "")
    if run is None:
        return None
    try:
        jobs = list(github.every(f"actions/runs/{run[1]}/jobs", "jobs"))
    except Refusal as refusal:
        if is_passing(refusal):
            raise
        return None
    failed = [job for job in jobs if job["conclusion"] in ("failure", "timed_out")]
    named = [job for job in failed if job["name"] == check["name"]]
    return next(iter(named or failed), None)


def _failed_step(job: Json | None) -> str:
    steps = job.get("steps", ()) if job else ()
    ended_badly = (
        step["name"] for step in steps if step["conclusion"] in ("failure", "cancelled", "timed_out")
    )
    return shorten(next(ended_badly, ""), LONGEST_NAME)


def _log_of(github: GitHub, job: Json) -> str:
    name = f"{github.origin}/{github.repo}", job["id"]
    if name not in _logs:
        try:
            whole = github.download(f"actions/jobs/{job['id']}/logs")
        except Refusal as refusal:
            if refusal.code in ("RATE_LIMITED", "CANCELLED"):
                raise
            return shorten(f"[The log could not be read. {refusal.message}]", 500)
        if len(_logs) >= _MOST_REMEMBERED:
            _logs.clear()
        _logs[name] = telling_end(without_colours(whole).decode("utf-8", "replace"))
    return _logs[name]


def _said_by(github: GitHub, sha: str, check: Json) -> str:
    """Another app's check has no log on GitHub, only its own summary."""
    with suppress(Refusal):
        for run in github.every(f"commits/{sha}/check-runs", "check_runs"):
            if run["name"] == check["name"]:
                return output_of_run(run)
    return check["detail"] or ""


def output_of_run(run: Json) -> str:
    output = run.get("output") or {}
    return "\n".join(filter(None, (output.get(part) for part in ("title", "summary", "text"))))


def telling_end(log: str) -> str:
    """The failed step's last lines. A job's log goes on after them, with the clean-up of every step."""
    log = log.replace("\r\n", "\n").replace("\0", "")
    error = log.find("##[error]Process completed")
    if error < 0:
        error = log.rfind("##[error]")
    if error >= 0:
        log = log[:error] + log[error:].partition("\n")[0]
    log = _TIMESTAMP.sub("", log[-_SCRUBBED_BEFORE - LONGEST_LOG :])
    if begins := _STEP_BEGINS.match(log, max(log.rfind("##[group]Run "), 0)):
        log = f"{begins[1]}\n{log[begins.end() :]}"  # without the step's variables
    return scrub(log.replace("##[error]", "Error: ")).strip()[-LONGEST_LOG:]

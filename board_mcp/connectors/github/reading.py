"""Reading all that says how an open pull request stands. While nothing changes, each request is answered with 304."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from board_mcp.board.code.pull_status import MOST_CHECKS, PullFacts, ReviewerVerdict
from board_mcp.board.code.remarks import MOST_REMARKS, MOST_UNVETTED, Remark
from board_mcp.connectors.github.api import GitHub
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.comments import is_trusted, named_bots, remark_of, verdict_of
from board_mcp.connectors.github.failures import TargetChecks, explained
from board_mcp.connectors.github.rules import BranchRules
from board_mcp.connectors.github.views import awaited_reviewers, login
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import shorten

_DETAIL_KEPT_SECONDS = 3600
_MOST_DETAILS_KEPT = 1000


class PullReading(NamedTuple):
    facts: PullFacts
    remarks: list[Remark]


class _Detail(NamedTuple):
    depends_on: list[object]
    read_at: float
    pull: Json


_details: dict[str, _Detail] = {}  # by the pull request's address


class PullReader:
    """For one look at a repository. What its pull requests share is read once."""

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._tips: dict[str, str] = {}
        self._rules: dict[str, BranchRules] = {}
        self._checks: dict[str, TargetChecks] = {}

    def read(self, row: Json) -> PullReading:
        """`row` is from the list of pull requests."""
        github, number, head, target = self._github, row["number"], row["head"]["sha"], row["base"]["ref"]
        if target not in self._tips:
            self._tips[target] = github.get(f"git/ref/heads/{target}")["object"]["sha"]
            self._rules[target] = BranchRules(github, target)
        ci = ci_of(github, head, self._rules[target].required_checks, every_check=True, must_be_read=True)
        reviews = list(github.every(f"pulls/{number}/reviews"))
        verdicts = self._verdicts(reviews)
        pull = self._detail(row, [self._tips[target], ci["state"], verdicts, len(reviews)])
        tip, base = self._checks_of(self._tips[target]), self._checks_of(row["base"]["sha"])
        facts: PullFacts = {
            "head": head,
            "isDraft": bool(row.get("draft")),
            "mergeState": "dirty" if pull["mergeable"] is False else pull["mergeable_state"],
            "checks": explained(github, head, ci["checks"][:MOST_CHECKS], tip, base),
            "unreadable": shorten(" ".join(ci["unreadable"]), 2000),
            "verdicts": verdicts,
            "awaited": awaited_reviewers(row),
        }
        if pull["head"]["sha"] != head:  # it was pushed to between the two requests
            facts["mergeState"] = "unknown"
        remarks = [remark for remark in self._remarks(pull, reviews) if remark]
        trusted = [remark for remark in remarks if remark["isTrusted"]]
        others = [remark for remark in remarks if not remark["isTrusted"]]
        return PullReading(facts, [*trusted[-MOST_REMARKS:], *others[:MOST_UNVETTED]])

    def _checks_of(self, sha: str) -> TargetChecks:
        return self._checks.setdefault(sha, TargetChecks(self._github, sha))

    def _detail(self, row: Json, others: list[object]) -> Json:
        """Its answer holds the repository's counts of stars and issues, so its ETag changes all day long."""
        depends_on = [row["updated_at"], row["head"]["sha"], row.get("draft"), *others]
        name = f"{self._github.origin} {row['html_url']}"
        kept = _details.get(name)
        if (
            kept is None
            or kept.depends_on != depends_on
            or kept.pull["mergeable_state"] == "unknown"
            or time.monotonic() - kept.read_at > _DETAIL_KEPT_SECONDS
        ):
            if len(_details) >= _MOST_DETAILS_KEPT:
                _details.clear()
            kept = _details[name] = _Detail(
                depends_on, time.monotonic(), self._github.get(f"pulls/{row['number']}")
            )
        return kept.pull

    @cached_property
    def _bots(self) -> set[str]:
        return named_bots(self._github.workspace)

    def _trusts(self, written: Json) -> bool:
        return is_trusted(self._github, written["user"], self._bots)

    def _verdicts(self, reviews: list[Json]) -> list[ReviewerVerdict]:
        latest = {}
        for review in reviews:
            if (verdict := verdict_of(review)) and self._trusts(review):
                latest[verdict["by"]] = verdict
        return list(latest.values())[:MOST_CHECKS]

    def _remarks(self, pull: Json, reviews: list[Json]) -> Iterator[Remark | None]:
        last_approval = {
            login(each["user"]): at for at, each in enumerate(reviews) if each["state"] == "APPROVED"
        }
        for at, review in enumerate(reviews):
            if at > last_approval.get(login(review["user"]), -1):
                yield remark_of("review", review, trusted=self._trusts(review))
        unsent = {review["id"] for review in reviews if review["state"] == "PENDING"}
        number = pull["number"]
        for comment in self._github.every(f"pulls/{number}/comments") if pull["review_comments"] else ():
            if comment["pull_request_review_id"] not in unsent:
                yield remark_of("line", comment, trusted=self._trusts(comment))
        for comment in self._github.every(f"issues/{number}/comments") if pull["comments"] else ():
            yield remark_of("talk", comment, trusted=self._trusts(comment))

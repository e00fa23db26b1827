"""How an open pull request stands. GitHub's facts are stored; the status is derived from them, here alone.

The first row that applies counts.

| Status             | It means                                           | Who acts                               |
|--------------------|----------------------------------------------------|----------------------------------------|
| unvalidated        | someone else has pushed to its branch              | `run` takes that in and validates it   |
| conflicting        | it conflicts with its target                       | `run`, or else the agent               |
| changes requested  | a reviewer's words have no answer yet              | the agent                              |
| red                | a check has failed                                 | the agent if it is the card's failure  |
| waiting for CI     | a check is running, or none has reported           | no one                                 |
| draft              |                                                    | a person                               |
| waiting for review | it is green, and lacks an approval                 | a reviewer                             |
| behind             | it lacks commits of its target that it has to have | `run`, or else the agent               |
| ready              | it is green and approved                           | `run --merge`, or a person             |
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, TypedDict

from board_mcp.board.code.content import Sha
from board_mcp.board.transaction import Board
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Limit, Name
from board_mcp.toolkit.system.text import count_of

MOST_ROUNDS = 5
MOST_CHECKS = 300
LONGEST_LOG, LONGEST_REMARK, LONGEST_NAME = 2500, 4000, 200
_MOST_NAMED = 5

PullStatus = Literal[
    "unvalidated",
    "conflicting",
    "changes requested",
    "red",
    "waiting for CI",
    "draft",
    "waiting for review",
    "behind",
    "ready",
]
# Whose failure a check's is. mended: the target had it, and has it no more. undecided: the target's own run of
# that check has not ended. nobody: it was cancelled, or waits for someone to let it run.
Blame = Literal["card", "target", "mended", "undecided", "nobody"]
Link = Annotated[str, Limit(2000)]


class _CheckRequired(TypedDict):
    name: Name
    result: Literal["passed", "pending", "failed"]


class CheckFailure(TypedDict, total=False):
    url: Link
    step: Name
    log: Annotated[str, Limit(LONGEST_LOG)]
    blame: Blame


class PullCheck(_CheckRequired, CheckFailure):
    pass


class ReviewerVerdict(TypedDict):
    by: Name
    verdict: Literal["approved", "changes", "none"]


class PullFacts(TypedDict, total=False):
    head: Sha
    isDraft: bool
    mergeState: Name  # GitHub's `mergeable_state`
    checks: Annotated[list[PullCheck], Limit(MOST_CHECKS)]
    unreadable: Annotated[str, Limit(2000)]  # why some checks could not be read
    verdicts: Annotated[list[ReviewerVerdict], Limit(MOST_CHECKS)]  # of people with write access
    awaited: Annotated[list[Name], Limit(MOST_CHECKS)]  # people and teams whose review is asked for


class PullStanding(NamedTuple):
    status: PullStatus
    text: str


def facts_of(pull: Row) -> PullFacts:
    facts: PullFacts = json.loads(pull["facts"] or "{}")
    return facts


def at_head(facts: PullFacts, head: str) -> PullFacts:
    """What still holds once the pull request has this head."""
    if facts.get("head") == head:
        return facts
    return {**facts, "head": head, "checks": [], "unreadable": "", "mergeState": ""}


def failures(facts: PullFacts, *blames: Blame) -> list[PullCheck]:
    failed = [check for check in facts.get("checks", ()) if check["result"] == "failed"]
    return [check for check in failed if not blames or check.get("blame", "card") in blames]


def reviewers(facts: PullFacts, verdict: Literal["approved", "changes"]) -> list[str]:
    return [each["by"] for each in facts.get("verdicts", ()) if each["verdict"] == verdict]


def standing_of(board: Board, pull: Row) -> PullStanding:
    query = (
        "SELECT remark FROM pull_remarks WHERE card_id = ? AND pull_number = ? AND state IN ('new', 'given')"
    )
    unanswered = board.db.column(query, pull["card_id"], pull["number"])
    askers = sorted({json.loads(remark)["by"] for remark in unanswered})
    return _standing(facts_of(pull), pull["head"] or "", pull["base"] or "its target", askers)


def _standing(facts: PullFacts, validated: str, target: str, askers: Sequence[str]) -> PullStanding:
    merge_state = facts.get("mergeState")
    if validated and facts.get("head", validated) != validated:
        text = f"Its head is now {facts['head'][:12]}, but {validated[:12]} is what was validated."
        return PullStanding("unvalidated", text)
    if merge_state == "dirty":
        return PullStanding("conflicting", f"Its pull request conflicts with {target}.")
    if askers:
        return PullStanding("changes requested", f"Changes were requested by {_listed(askers)}.")
    if by_its_checks := _by_its_checks(facts, target):
        return by_its_checks
    if facts.get("isDraft"):
        return PullStanding("draft", "Its pull request is green, and still a draft.")
    if lacking := _lacking_review(facts, target):
        return PullStanding("waiting for review", f"Its pull request is green, and {lacking}.")
    if merge_state == "behind":
        return PullStanding("behind", f"Its pull request must be brought up to date with {target}.")
    if merge_state == "unknown":
        return PullStanding("waiting for CI", "GitHub has not yet worked out whether it can be merged.")
    approvers = _listed(reviewers(facts, "approved"))
    return PullStanding("ready", f"Its pull request is ready to merge: green, and approved by {approvers}.")


def _by_its_checks(facts: PullFacts, target: str) -> PullStanding | None:
    """None if they are green."""
    if failed := failures(facts, "card"):
        return PullStanding("red", f"CI has failed: {_names(failed)}.")
    if failed := failures(facts, "mended"):
        return PullStanding("behind", f"It failed {_names(failed)}, as {target} did until that was mended.")
    if failed := failures(facts, "target"):
        return PullStanding(
            "red", f"CI has failed: {_names(failed)}. {target} fails that too: mend it there."
        )
    if failed := failures(facts, "undecided"):
        text = f"CI has failed: {_names(failed)}. Whether {target} fails that too is not known yet."
        return PullStanding("red", text)
    if failed := failures(facts):
        return PullStanding("red", f"CI did not run to its end: {_names(failed)}. Start it again on GitHub.")
    if facts.get("unreadable"):
        return PullStanding("waiting for CI", f"Its checks cannot be read. {facts['unreadable']}")
    if pending := [check for check in facts.get("checks", ()) if check["result"] == "pending"]:
        return PullStanding("waiting for CI", f"Its pull request is waiting for CI: {_names(pending)}.")
    if not facts.get("checks"):
        return PullStanding(
            "waiting for CI", "Its pull request is waiting for CI: no check has reported yet."
        )
    return None


def _lacking_review(facts: PullFacts, target: str) -> str:
    objecting, is_blocked = reviewers(facts, "changes"), facts.get("mergeState") == "blocked"
    if reviewers(facts, "approved") and not objecting and not is_blocked:
        return ""
    if awaited := list(dict.fromkeys([*objecting, *facts.get("awaited", ())])):
        return f"lacks the review of {_listed(awaited)}"
    if reviewers(facts, "approved"):
        return f"the rules of {target} ask for more, such as another review or a resolved conversation"
    return "lacks the review of someone with write access; no one has been asked"


def _names(checks: Sequence[PullCheck]) -> str:
    return _listed([check["name"] for check in checks])


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        return f"{shown} and {count_of(len(names) - _MOST_NAMED, 'other')}"
    return shown


def why_not_returned(pull: Row, standing: PullStanding) -> str:
    """Why a pull request that an agent would have to mend is left to a person. Empty if it is not."""
    if (pull["rounds"] or 0) >= MOST_ROUNDS:
        return f"It has gone back to its agent {MOST_ROUNDS} times, so it is left to you."
    if standing.status != "changes requested" and pull["returned_head"] == pull["head"]:
        return "Its agent was sent back for this commit and changed nothing, so it is left to you."
    return ""


def is_for_its_agent(pull: Row, standing: PullStanding) -> bool:
    if standing.status == "red":
        return bool(failures(facts_of(pull), "card"))
    return standing.status in ("changes requested", "conflicting", "behind")

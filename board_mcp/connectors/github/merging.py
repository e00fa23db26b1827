"""Merging a pull request, and bringing merges to the board."""

from __future__ import annotations

import time
from typing import Annotated

from board_mcp.board.code.pull_requests import (
    Number,
    held_in_pull_request,
)
from board_mcp.board.gate.records import Reason
from board_mcp.board.gate.requirements import held_lack
from board_mcp.connectors.github import merge_requests
from board_mcp.connectors.github.api import GitHub, Repo
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.pulls import SeenHead, head_of, may_have_happened, pulls_from
from board_mcp.connectors.github.rules import BranchRules, MergeMethod
from board_mcp.connectors.github.syncing import settle
from board_mcp.connectors.github.views import state_of
from board_mcp.toolkit.declare import RARE, Effect, Json, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.workspace import Workspace

_HIGHEST_STACK = 100
_PROTECTED = {  # by mergeable_state
    "blocked": "the protection of {base} forbids it. It may lack a review or a required check.",
    "behind": "its branch must be up to date with {base}. Merge that in, validate, and submit again.",
    "unknown": "GitHub has not yet worked out whether it may be merged. Call again.",
}
_NOT_GREEN = {
    "failing": "has failed",
    "pending": "is still running",
    "none": "has reported no checks (just after a push, it may not have started)",
    "unreadable": "cannot be read in full",
}


@tool(toolset="github", effect=Effect.GUARDED, open_world=True)
def github_merge_pr(
    workspace: Workspace,
    number: Number,
    method: Annotated[MergeMethod | None, "Default: the first that the repository allows"] = None,
    sha: SeenHead = "",
    force: Annotated[
        bool, "Without green CI, or past the branch's protection; only if the user asks", RARE
    ] = False,
    reason: Annotated[Reason, "Required with force", RARE] = "",
    repo: Repo = "",
) -> Json:
    """Merge a pull request whose CI is green, and close its card. Where the branch has a merge queue, it enters that.

    No checks, pending checks or checks that cannot be read are not green. `force` is recorded in the audit
    log and on the card.
    """
    if force and not reason.strip():
        raise invalid("reason", "is required with force")
    github = GitHub(workspace, repo)
    pull = _with_merge_state(github, number)
    sha, was_merged, forced = head_of(pull, sha), state_of(pull) == "merged", ""
    below: list[Json] = []
    if not was_merged:
        below = _below_in_its_stack(github, pull)
        for each in (*below, pull):
            _refuse_if_held(workspace, each)
            _refuse_if_unmergeable(each)
            rules = BranchRules(github, each["base"]["ref"])
            ci = ci_of(github, each["head"]["sha"], rules.required_checks)
            if objection := _objection(each, rules, ci, repo):
                if not force:
                    raise objection
                forced = reason
        if pull.get("stack"):
            rules = BranchRules(github, pull["stack"]["base"]["ref"])
        chosen = None if rules.has_merge_queue else _allowed_method(rules, method)
        facts = {"number": number, "sha": sha, "method": chosen or "queue", "ci": ci["state"], "force": force}
        github.audit("github_merge", **facts, reason=reason or None)
        try:
            pull, outcome = _merge(github, pull, chosen)
        except Refusal as refusal:
            github.audit("github_merge_failed", number=number, sha=sha, code=refusal.code)
            raise
        if state_of(pull) != "merged":
            return _not_merged_yet(number, outcome)
    answer = {
        "number": number,
        "merged": True,
        "sha": pull.get("merge_commit_sha"),
        "forced": bool(forced) or None,
    }
    try:
        merged = [*(github.get(f"pulls/{each['number']}") for each in below), pull]
        answer["cards"] = [card for each in merged for card in settle(github, each, forced)]
    except Refusal as refusal:  # the merge has happened, so this must not fail the call
        answer["warnings"] = [
            f"No card was moved: {refusal.message} Call github_sync_repo once that is mended."
        ]
    return {**answer, "alreadyMerged": was_merged or None}


def _not_merged_yet(number: int, outcome: str) -> Json:
    then = "Once GitHub has merged it, github_sync_repo closes its card."
    if outcome == "enqueued":
        return {
            "number": number,
            "merged": False,
            "queued": True,
            "next": f"It is in the merge queue. {then}",
        }
    return {"number": number, "merged": False, "pending": True, "next": f"GitHub is still at it. {then}"}


def _below_in_its_stack(github: GitHub, pull: Json) -> list[Json]:
    """GitHub merges these with it, so each must be as fit to merge. The lowest comes first."""
    below: list[Json] = []
    branch = pull["base"]["ref"]
    while pull.get("stack") and branch != pull["stack"]["base"]["ref"] and len(below) < _HIGHEST_STACK:
        found = pulls_from(github, branch, "open")
        if not found:
            break
        below.insert(0, _with_merge_state(github, found[0]["number"]))
        branch = below[0]["base"]["ref"]
    return below


def _refuse_if_held(workspace: Workspace, pull: Json) -> None:
    """Not even `force` merges it: a person accepts it first."""
    repository = pull["base"]["repo"]
    named = {"repository": repository["full_name"], "repository_id": repository.get("id", 0)}
    try:
        keys = workspace.tracker.run(
            held_in_pull_request, number=pull["number"], head=pull["head"]["sha"], **named
        )
    except Refusal as refusal:
        if refusal.code not in ("NOT_ON_PLANE", "WORKSPACE_REQUIRED"):  # where no card has a pull request
            raise
        return
    if keys:
        refusal_to_merge = held_lack(keys[0]).refusal()
        refusal_to_merge.details["next"] = command_line("review", keys[0])
        raise refusal_to_merge


def _with_merge_state(github: GitHub, number: int) -> Json:
    """GitHub begins to work it out when it is first asked."""
    pull: Json = github.get(f"pulls/{number}")
    for _ in range(merge_requests.POLLS):
        if pull["state"] != "open" or pull["mergeable_state"] != "unknown":
            break
        time.sleep(merge_requests.POLL_SECONDS)
        pull = github.get(f"pulls/{number}")
    return pull


def _objection(pull: Json, rules: BranchRules, ci: Json, repo: str) -> Refusal | None:
    """What only `force` passes. An owner's token would pass the branch's protection without a word."""
    number, state = pull["number"], pull["mergeable_state"]
    checks = next_call("github_get_pr_checks", number=number, repo=repo or None)
    if ci["state"] != "green":
        message = f"CI {_NOT_GREEN[ci['state']]} for {ci['sha'][:12]}, so #{number} was not merged."
        return Refusal("CI_NOT_GREEN", message, ci=ci, next=checks)
    if state == "unstable" and ci["note"]:
        message = f"A check that this token cannot read has not passed, so #{number} was not merged."
        return Refusal("CI_NOT_GREEN", message, ci=ci, next=checks)
    if state in _PROTECTED and not rules.has_merge_queue:
        cause = _PROTECTED[state].format(base=pull["base"]["ref"])
        return Refusal("NOT_MERGEABLE", f"#{number} was not merged: {cause}", mergeState=state)
    return None


def _allowed_method(rules: BranchRules, wanted: MergeMethod | None) -> MergeMethod:
    allowed = rules.merge_methods()
    if wanted in allowed or (allowed and wanted is None):
        return wanted or allowed[0]
    raise invalid(
        "method", f"must be one that the repository allows: {', '.join(allowed) or 'it allows none'}"
    )


def _refuse_if_unmergeable(pull: Json) -> None:
    obstacles = {
        "is closed": pull["state"] != "open",
        "is a draft. Mark it ready with submit_work and draft: false, or on GitHub": pull.get("draft"),
        f"conflicts with {pull['base']['ref']}": pull["mergeable"] is False,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise Refusal("NOT_MERGEABLE", f"#{pull['number']} {obstacle}.")


def _merge(github: GitHub, pull: Json, method: str | None) -> tuple[Json, str]:
    """The pull request as it is then, and the outcome. GitHub refuses if the head is not the one that was checked."""
    path = f"pulls/{pull['number']}"
    if method and not pull.get("stack"):  # Enterprise Server may lack the other route
        try:
            result = github.write(
                "PUT", f"{path}/merge", {"sha": pull["head"]["sha"], "merge_method": method}
            )
        except Refusal as refusal:
            if refusal.code == "GITHUB_CONFLICT":
                raise Refusal(
                    "HEAD_MOVED", f"{refusal.message} Its checks were not read, so call again."
                ) from None
            if refusal.code == "GITHUB_REFUSED" and "merge queue" in refusal.message:
                # One of classic branch protection, which the rules do not show
                return _merge(github, pull, None)
            now: Json = github.get(path) if may_have_happened(refusal) else pull
            if state_of(now) != "merged":
                raise
            return now, "merged"
        if not result["merged"]:
            raise Refusal("NOT_MERGEABLE", f"GitHub did not merge it: {result['message']}")
        return {**pull, "merged_at": True, "merge_commit_sha": result["sha"]}, "merged"
    outcome = merge_requests.request_merge(github, pull, method)
    return github.get(path), outcome

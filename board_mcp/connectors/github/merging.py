"""Merging a pull request, and bringing merges to the board."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Annotated

from board_mcp.board.code.pull_requests import (
    Number,
    held_in_pull_request,
    settle_pull_request,
    unsettled_pull_requests,
)
from board_mcp.board.gate.records import Reason
from board_mcp.board.gate.requirements import held_lack
from board_mcp.connectors.github.api import GitHub, Repo
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.pulls import SeenHead, head_of, may_have_happened
from board_mcp.connectors.github.rules import BranchRules, MergeMethod
from board_mcp.connectors.github.views import state_of
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Effect, Json, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.workspace import Workspace

_MOST_READ_IN_A_SYNC = 50
POLL_SECONDS, _POLLS = 1.0, 8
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
    if not was_merged:
        _refuse_if_held(workspace, pull)
        _refuse_if_unmergeable(pull)
        rules = BranchRules(github, pull["base"]["ref"])
        ci = ci_of(github, sha, rules.required_checks)
        if objection := _objection(pull, rules, ci, repo):
            if not force:
                raise objection
            forced = reason
        chosen = None if rules.has_merge_queue else _allowed_method(rules, method)
        facts = {"number": number, "sha": sha, "method": chosen or "queue", "ci": ci["state"], "force": force}
        github.audit("github_merge", **facts, reason=reason or None)
        try:
            pull = _merge(github, pull, chosen) if chosen else _enqueue(github, pull)
        except Refusal as refusal:
            github.audit("github_merge_failed", number=number, sha=sha, code=refusal.code)
            raise
    if state_of(pull) != "merged":
        advice = "It is in the merge queue. Once GitHub has merged it, github_sync_repo closes its card."
        return {"number": number, "merged": False, "queued": True, "next": advice}
    answer = {
        "number": number,
        "merged": True,
        "sha": pull.get("merge_commit_sha"),
        "forced": bool(forced) or None,
    }
    try:
        answer["cards"] = settle(github, pull, forced)
    except Refusal as refusal:  # the merge has happened, so this must not fail the call
        answer["warnings"] = [
            f"No card was moved: {refusal.message} Call github_sync_repo once that is mended."
        ]
    return {**answer, "alreadyMerged": was_merged or None}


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
    for _ in range(_POLLS):
        if pull["state"] != "open" or pull["mergeable_state"] != "unknown":
            break
        time.sleep(POLL_SECONDS)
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


def _enqueue(github: GitHub, pull: Json) -> Json:
    """The pull request as it is then."""
    path = f"pulls/{pull['number']}/merge-async"
    try:
        result = github.write("PUT", path, {"sha": pull["head"]["sha"], "merge_action": "merge_queue"})
    except Refusal as refusal:
        if refusal.code == "GITHUB_NOT_FOUND":
            refusal.message += (
                f" This server's REST API has no merge queue: use `gh pr merge {pull['number']}`."
            )
        raise
    for _ in range(_POLLS):
        if result["status"] != "pending":
            break
        time.sleep(POLL_SECONDS)
        result = github.get(f"{path}/{result['details']['uuid']}")
    if result["status"] in ("failed", "pending"):
        raise Refusal(
            "NOT_MERGEABLE", f"GitHub has not put it into the merge queue: {result['details']['message']}"
        )
    return dict(github.get(f"pulls/{pull['number']}"))


def _refuse_if_unmergeable(pull: Json) -> None:
    obstacles = {
        "is closed": pull["state"] != "open",
        "is a draft. Mark it ready with submit_work and draft: false, or on GitHub": pull.get("draft"),
        f"conflicts with {pull['base']['ref']}": pull["mergeable"] is False,
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise Refusal("NOT_MERGEABLE", f"#{pull['number']} {obstacle}.")


def _merge(github: GitHub, pull: Json, method: str) -> Json:
    """The pull request as it is once merged. GitHub refuses if its head is no longer the one that was checked."""
    path = f"pulls/{pull['number']}"
    try:
        result = github.write("PUT", f"{path}/merge", {"sha": pull["head"]["sha"], "merge_method": method})
    except Refusal as refusal:
        if refusal.code == "GITHUB_CONFLICT":
            raise Refusal(
                "HEAD_MOVED", f"{refusal.message} Its checks were not read, so call again."
            ) from None
        if refusal.code == "GITHUB_REFUSED" and "merge queue" in refusal.message:
            return _enqueue(github, pull)  # one of classic branch protection, which the rules do not show
        now: Json = github.get(path) if may_have_happened(refusal) else pull
        if state_of(now) != "merged":
            raise
        return now
    if not result["merged"]:
        raise Refusal("NOT_MERGEABLE", f"GitHub did not merge it: {result['message']}")
    return {**pull, "merged_at": True, "merge_commit_sha": result["sha"]}


def settle(github: GitHub, pull: Json, forced: str = "") -> list[Json]:
    """Tell the board how a pull request stands, under its repository's present name and the one asked for."""
    state, head = state_of(pull), pull["head"]["sha"]
    tree = ""
    if state == "merged":
        with suppress(Refusal):  # without it, only the validated commit itself closes a card
            tree = github.get(f"git/commits/{head}")["tree"]["sha"]
    news: Json = {"number": pull["number"], "state": state, "head": head, "tree": tree, "forced": forced}
    news.update(merge_commit=pull.get("merge_commit_sha") or "", updated_at=pull["updated_at"])
    news.update(base=pull["base"]["ref"], repository_id=pull["base"]["repo"].get("id", 0))
    return [
        {**card, "pullRequest": pull["number"]}
        for name in {github.repo.lower(), pull["base"]["repo"]["full_name"].lower()}
        for card in github.workspace.tracker.run(settle_pull_request, repository=name, **news)["cards"]
    ]


@tool(toolset="github", effect=Effect.WRITE, open_world=True, keep=("cards",))
def github_sync_repo(workspace: Workspace, repo: Repo = "") -> Json:
    """Move the cards whose pull requests were merged or closed.

    A merged one closes its card if its head is what submit_work validated. A closed one sends it back to todo.
    Without `repo`, it covers every repository in which the board has a pull request.
    """
    waiting = workspace.tracker.run(unsettled_pull_requests)
    if repo:
        names = set(filter(GitHub(workspace, repo).is_named, {row["repository"] for row in waiting}))
        waiting = [row for row in waiting if row["repository"] in names]
    hosts = {name: GitHub(workspace, name) for name in {row["repository"] for row in waiting}}
    unreadable: list[str] = []
    still_open: set[tuple[str, int]] = set()
    for name, github in list(hosts.items()):
        try:
            oldest = min(row["number"] for row in waiting if row["repository"] == name)
            for pull in github.every("pulls", sort="created", direction="desc"):
                still_open.add((name, pull["number"]))
                if pull["number"] <= oldest:
                    break
        except Refusal as refusal:
            if len(hosts) == 1:
                raise
            unreadable.append(refusal.message)
            del hosts[name]
    changed = [
        row
        for row in waiting
        if row["repository"] in hosts
        and not (row["state"] == "open" and (row["repository"], row["number"]) in still_open)
    ]
    cards: list[Json] = []
    for done, row in enumerate(changed[:_MOST_READ_IN_A_SYNC], 1):
        github = hosts[row["repository"]]
        try:
            cards += settle(github, github.get(f"pulls/{row['number']}"))
        except Refusal as refusal:
            unreadable.append(refusal.message)
            if refusal.code != "GITHUB_NOT_FOUND":
                break
        current_call().report_progress(done, len(changed))
    left = sum(row["state"] == "open" for row in changed[_MOST_READ_IN_A_SYNC:])
    return {
        "cards": cards,
        "stillOpen": sum((row["repository"], row["number"]) in still_open for row in waiting),
        "unreadable": unreadable,
        "next": f"{left} more have changed: call again." if left else None,
    }

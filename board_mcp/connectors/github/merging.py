"""Merging a pull request, and bringing merges to the board."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Literal

from board_mcp.board.code.pull_requests import Number, settle_pull_request, unsettled_pull_requests
from board_mcp.board.gate.records import Reason
from board_mcp.connectors.github.api import GitHub, Repo
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.pulls import SeenHead, head_of, may_have_happened
from board_mcp.connectors.github.views import state_of
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import RARE, Effect, Json, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.workspace import Workspace

_MOST_READ_IN_A_SYNC = 50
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
    method: Literal["merge", "squash", "rebase"] = "merge",
    sha: SeenHead = "",
    force: Annotated[bool, "Without green CI; only if the user asks", RARE] = False,
    reason: Annotated[Reason, "Required with force", RARE] = "",
    repo: Repo = "",
) -> Json:
    """Merge a pull request whose CI is green, and close its card.

    No checks, pending checks or checks that cannot be read are not green. `force` is recorded in the audit
    log and on the card.
    """
    if force and not reason.strip():
        raise invalid("reason", "is required with force")
    github = GitHub(workspace, repo)
    pull = github.get(f"pulls/{number}")
    sha, was_merged, forced = head_of(pull, sha), state_of(pull) == "merged", ""
    if not was_merged:
        _refuse_if_unmergeable(pull)
        ci = ci_of(github, sha)
        if ci["state"] != "green":
            if not force:
                message = f"CI {_NOT_GREEN[ci['state']]} for {sha[:12]}, so #{number} was not merged."
                checks = next_call("github_get_pr_checks", number=number, repo=repo or None)
                raise Refusal("CI_NOT_GREEN", message, ci=ci, next=checks)
            forced = reason
        facts = {"number": number, "sha": sha, "method": method, "ci": ci["state"], "force": force}
        github.audit("github_merge", **facts, reason=reason or None)
        try:
            pull = _merge(github, pull, method)
        except Refusal as refusal:
            github.audit("github_merge_failed", number=number, sha=sha, code=refusal.code)
            raise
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


def _refuse_if_unmergeable(pull: Json) -> None:
    obstacles = {
        "is closed": pull["state"] != "open",
        "is a draft": pull.get("draft"),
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
    news["merge_commit"] = pull.get("merge_commit_sha") or ""
    return [
        {**card, "pullRequest": pull["number"]}
        for name in {github.repo.lower(), pull["base"]["repo"]["full_name"].lower()}
        for card in github.workspace.tracker.run(settle_pull_request, repository=name, **news)["cards"]
    ]


@tool(toolset="github", effect=Effect.WRITE, open_world=True, keep=("cards",))
def github_sync_repo(workspace: Workspace, repo: Repo = "") -> Json:
    """Move the cards whose pull requests were merged or closed.

    A merged one closes its card if its head is what submit_work validated. A closed one sends it back to do.
    Without `repo`, it covers every repository in which the board has a pull request.
    """
    only = repo and GitHub(workspace, repo).repo.lower()
    waiting = [
        row for row in workspace.tracker.run(unsettled_pull_requests) if only in ("", row["repository"])
    ]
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

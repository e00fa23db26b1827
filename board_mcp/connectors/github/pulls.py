"""Reading, opening and reviewing pull requests."""

from __future__ import annotations

from typing import Annotated, Literal

from board_mcp.board.code.content import Sha
from board_mcp.board.code.pull_requests import Number, record_pull_request
from board_mcp.board.code.steps import card_in_git
from board_mcp.connectors.github.api import PAGE_SIZE, Count, GitHub, NextPage, Repo
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.rules import BranchRules
from board_mcp.connectors.github.views import commit_row, login, pull_for_card, pull_row
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, Verbosity, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.branches import current_branch
from board_mcp.workspace.workspace import Workspace

LONGEST_BODY = 60_000  # GitHub takes 65,536 characters
Body = Annotated[str, Limit(LONGEST_BODY)]
SeenHead = Annotated[Sha, "The head that you looked at; refuses if it has moved", RARE]
_SHOWN_BRIEFLY = 30
_CAUSES = {
    "No commits between": "The branch has no commit that the base lacks.",
    "head is invalid": "The branch is not on GitHub: push it first.",
    "base is invalid": "The base is not on GitHub: name another with `base`.",
}


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("pullRequests",))
def github_list_prs(
    workspace: Workspace,
    state: Literal["open", "closed", "all"] = "open",
    head: Annotated[Name, "A branch, or owner:branch", RARE] = "",
    base: Annotated[Name, RARE] = "",
    repo: Repo = "",
    limit: Count = 20,
    cursor: NextPage = "",
) -> Json:
    """Pull requests, newest first."""
    github = GitHub(workspace, repo)
    head = head and _with_owner(github, head)
    return github.page("pullRequests", "pulls", pull_row, limit, cursor, state=state, head=head, base=base)


def _with_owner(github: GitHub, head: str) -> str:
    return head if ":" in head else f"{github.about['owner']['login']}:{head}"


@tool(toolset="github", effect=Effect.READ, open_world=True, more="`file` gives one file's patch.")
def github_get_pr_detail(
    workspace: Workspace,
    number: Number,
    verbosity: Verbosity = "concise",
    file: Annotated[str, Limit(4096), "Only this file, with its patch", RARE] = "",
    repo: Repo = "",
) -> Json:
    """A pull request with its files, reviews and CI; detailed adds patches and comments."""
    github, path, detailed = GitHub(workspace, repo), f"pulls/{number}", verbosity == "detailed"
    if file:
        for found in github.every(f"{path}/files"):
            if found["filename"] == file:
                return {"number": number, "files": [_file_row(found, with_patch=True)]}
        raise invalid("file", f"is not among the files of #{number}")
    pull = github.get(path)
    files = github.get(f"{path}/files", per_page=PAGE_SIZE if detailed else _SHOWN_BRIEFLY)
    answer = {
        **pull_row(pull),
        "url": pull["html_url"],
        "sha": pull["head"]["sha"],
        "body": shorten(pull["body"] or "", LONGEST_BODY if detailed else 1500),
        "mergeable": "unknown"
        if pull["mergeable"] is None and pull["state"] == "open"
        else pull["mergeable"],
        "mergeState": pull["mergeable_state"],
        "labels": [label["name"] for label in pull["labels"]],
        "additions": pull["additions"],
        "deletions": pull["deletions"],
        "fileCount": pull["changed_files"],
        "commitCount": pull["commits"],
        "commentCount": pull["comments"] + pull["review_comments"],
        "ci": _ci_of_pull(github, pull),
        "reviews": _verdicts(github, path),
        "files": [_file_row(found, with_patch=detailed) for found in files],
    }
    if detailed:
        answer["commits"] = list(map(commit_row, github.get(f"{path}/commits", per_page=PAGE_SIZE)))
        answer["comments"] = [
            {
                "by": login(note["user"]),
                "path": note.get("path"),
                "line": note.get("line"),
                "text": note.get("body"),
            }
            for source in (f"issues/{number}/comments", f"{path}/comments")
            for note in github.get(source, per_page=PAGE_SIZE)
        ]
    return answer


def _file_row(file: Json, *, with_patch: bool) -> Json:
    return {
        "path": file["filename"],
        **{name: file[name] for name in ("status", "additions", "deletions")},
        "patch": file.get("patch") if with_patch else None,
    }


def _verdicts(github: GitHub, path: str) -> list[Json]:
    """Each reviewer's latest. A mere comment does not take a verdict back."""
    latest: dict[str | None, Json] = {}
    for review in github.every(f"{path}/reviews"):
        by, state = login(review["user"]), review["state"].lower()
        if state != "pending" and (state != "commented" or latest.get(by, {}).get("state") in (None, state)):
            latest[by] = {"by": by, "state": state, "text": shorten(review.get("body") or "", 1000)}
    return list(latest.values())


@tool(toolset="github", effect=Effect.READ, open_world=True)
def github_get_pr_checks(workspace: Workspace, number: Number, repo: Repo = "") -> Json:
    """CI for a pull request's head: green, failing, pending, none or unreadable."""
    github = GitHub(workspace, repo)
    return {"number": number, **_ci_of_pull(github, github.get(f"pulls/{number}"), every_check=True)}


def _ci_of_pull(github: GitHub, pull: Json, *, every_check: bool = False) -> Json:
    required = BranchRules(github, pull["base"]["ref"]).required_checks
    return ci_of(github, pull["head"]["sha"], required, every_check=every_check)


def pulls_from(github: GitHub, head: str, state: str) -> list[Json]:
    found: list[Json] = github.get("pulls", head=_with_owner(github, head), state=state, per_page=PAGE_SIZE)
    return found


def open_pull(github: GitHub, request: Json) -> tuple[Json, bool]:
    """The pull request, and whether it is new. A failed write is never repeated: we look for what it made."""
    github.audit("github_create_pr", head=request["head"], base=request["base"])
    try:
        return github.write("POST", "pulls", request), True
    except Refusal as refusal:
        if "already exists" in refusal.message or may_have_happened(refusal):
            for pull in pulls_from(github, request["head"], "open"):
                if pull["base"]["ref"] == request["base"]:
                    return pull, may_have_happened(refusal)
        refusal.message += "".join(
            f" {advice}" for said, advice in _CAUSES.items() if said in refusal.message
        )
        raise


def may_have_happened(refusal: Refusal) -> bool:
    return refusal.code in ("TIMED_OUT", "CONNECTION_LOST") or refusal.details.get("status", 0) >= 500


@tool(toolset="github", effect=Effect.GUARDED, open_world=True)
def github_create_pr(
    workspace: Workspace,
    title: Annotated[str, Limit(256, 1)],
    body: Body = "",
    head: Name = "",
    base: Name = "",
    draft: Annotated[bool, RARE] = False,
    card: Annotated[Name, "Shows it on this card", RARE] = "",
    repo: Repo = "",
) -> Json:
    """Open a pull request from a pushed branch. For a card, use submit_work.

    `head` defaults to the current branch and `base` to the default one. Its merge closes no card.
    """
    key = card and workspace.tracker.run(card_in_git, card=card)["key"]
    github = GitHub(workspace, repo)
    head = head or current_branch(workspace.checkout.root)
    if not head:
        raise invalid("head", "is required, since no branch is checked out here")
    base = base or github.about["default_branch"]
    pull, is_new = open_pull(
        github, {"title": title, "body": body, "head": head, "base": base, "draft": draft}
    )
    if key:
        workspace.tracker.run(record_pull_request, card=key, pull=pull_for_card(pull))
    return {"number": pull["number"], "url": pull["html_url"], "existed": not is_new or None}


def head_of(pull: Json, seen: str) -> str:
    sha = str(pull["head"]["sha"])
    if not sha.startswith(seen.strip().lower()):
        raise Refusal("HEAD_MOVED", f"The head of #{pull['number']} is now {sha}. Look at it again.", sha=sha)
    return sha


@tool(toolset="github", effect=Effect.GUARDED, open_world=True)
def github_pr_review(
    workspace: Workspace,
    number: Number,
    event: Literal["approve", "request_changes", "comment"],
    body: Body = "",
    sha: SeenHead = "",
    repo: Repo = "",
) -> Json:
    """Review a pull request as the token's owner."""
    if event != "approve" and not body.strip():
        raise invalid("body", f"is required with {event}")
    github = GitHub(workspace, repo)
    sha = head_of(github.get(f"pulls/{number}"), sha)
    github.audit("github_review", number=number, event=event, sha=sha)
    review = github.write(
        "POST", f"pulls/{number}/reviews", {"event": event.upper(), "body": body, "commit_id": sha}
    )
    return {"number": number, "state": review["state"].lower(), "url": review["html_url"]}

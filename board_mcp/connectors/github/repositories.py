"""A repository on GitHub: its branches, commits and deployments, and its link to the board."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from board_mcp.board.code.steps import card_in_git, link_repository, linked_repositories, record_remote_branch
from board_mcp.board.vocabulary import CardRef
from board_mcp.connectors.github.api import PAGE_SIZE, Count, GitHub, NextPage, Repo, is_empty_repository
from board_mcp.connectors.github.checks import ci_of
from board_mcp.connectors.github.views import branch_row, commit_row, login, pull_row
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.checkout.branches import branch_name_for, check_branch_name, mentions
from board_mcp.workspace.git.repositories import among_linked
from board_mcp.workspace.workspace import Workspace

_OVERVIEW_PULLS = 10
_MOST_ACTIVITY = 20


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("openPullRequests",))
def github_overview(workspace: Workspace, repo: Repo = "") -> Json:
    """Open pull requests, CI on the default branch, and the last deployment."""
    github = GitHub(workspace, repo)
    default = github.about["default_branch"]
    parts: dict[str, Callable[[], Any]] = {
        "openPullRequests": lambda: list(map(pull_row, github.get("pulls", per_page=_OVERVIEW_PULLS + 1))),
        "ci": lambda: _ci_of_branch(github, default),
        "lastDeployment": lambda: next(
            (_deployment_row(github, row) for row in github.get("deployments", per_page=1)), None
        ),
    }
    answer: Json = {"repo": github.about["full_name"], "defaultBranch": default, "unreadable": {}}
    for name, read in parts.items():
        try:
            answer[name] = read()
        except Refusal as refusal:  # a token may have only some of the permissions
            answer["unreadable"][name] = refusal.message
    if len(answer.get("openPullRequests", ())) > _OVERVIEW_PULLS:
        answer.update(
            openPullRequests=answer["openPullRequests"][:-1], more="github_list_prs lists the others."
        )
    return answer


def _ci_of_branch(github: GitHub, branch: str) -> Json:
    try:
        return ci_of(github, _tip_of(github, branch))
    except Refusal as refusal:
        if not is_empty_repository(refusal):
            raise
        return {"state": "none", "note": "The repository has no commit yet."}


def _newest_commits(github: GitHub) -> list[Json]:
    try:
        return list(github.get("commits", per_page=PAGE_SIZE))
    except Refusal as refusal:
        if not is_empty_repository(refusal):
            raise
        return []


def _tip_of(github: GitHub, branch: str) -> str:
    return str(github.get(f"git/ref/heads/{branch}")["object"]["sha"])


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("repos",))
def github_list_repos(
    workspace: Workspace,
    org: Annotated[Name, "Only this organization's", RARE] = "",
    limit: Count = 30,
    cursor: NextPage = "",
) -> Json:
    """Repositories that the token can reach, and those linked to the board."""

    def row(repository: Json) -> Json:
        flags = {flag: repository.get(flag) or None for flag in ("private", "archived")}
        return {"name": repository["full_name"], "defaultBranch": repository.get("default_branch"), **flags}

    path = f"/orgs/{quote(org, safe='')}/repos" if org else "/user/repos"
    answer = GitHub(workspace).page("repos", path, row, limit, cursor, sort="pushed")
    with suppress(Refusal):  # there may be no board here
        answer["linked"] = workspace.tracker.run(linked_repositories)
    return answer


@tool(toolset="github", effect=Effect.WRITE, open_world=True, keep=("linked",))
def github_link_repo(workspace: Workspace, repo: Name = "", unlink: bool = False) -> Json:
    """Link a repository (default: origin) to the board."""
    if not unlink:
        name = GitHub(workspace, repo).about["full_name"]
        return {"repo": name, "linked": workspace.tracker.run(link_repository, name=name)}
    linked = workspace.tracker.run(linked_repositories)
    found = among_linked(repo or GitHub(workspace).repo, linked, "repo")
    if found is None:
        raise Refusal(
            "REPOSITORY_NOT_FOUND", "That repository is not linked.", field="repo", candidates=linked
        )
    return {"unlinked": found, "linked": workspace.tracker.run(link_repository, name=found, linked=False)}


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("branches",))
def github_list_branches(
    workspace: Workspace, repo: Repo = "", limit: Count = 30, cursor: NextPage = ""
) -> Json:
    """Branches on GitHub."""
    return GitHub(workspace, repo).page("branches", "branches", branch_row, limit, cursor)


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("commits",))
def github_list_commits(
    workspace: Workspace,
    branch: Name = "",
    path: Annotated[str, Limit(4096), "Only those that touch it", RARE] = "",
    author: Annotated[Name, RARE] = "",
    since: Annotated[Name, "A day", RARE] = "",
    repo: Repo = "",
    limit: Count = 20,
    cursor: NextPage = "",
) -> Json:
    """Commits on GitHub, newest first."""
    start = since and f"{parse_day(since, 'since').isoformat()}T00:00:00Z"
    filters = {"sha": branch, "path": path, "author": author, "since": start}
    try:
        return GitHub(workspace, repo).page("commits", "commits", commit_row, limit, cursor, **filters)
    except Refusal as refusal:
        if not is_empty_repository(refusal):
            raise
        return {"commits": []}


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("deployments",))
def github_list_deployments(
    workspace: Workspace,
    environment: Name = "",
    repo: Repo = "",
    limit: Annotated[int, Limit(30, 1), RARE] = 10,
    cursor: NextPage = "",
) -> Json:
    """Deployments and their outcomes, newest first."""
    github = GitHub(workspace, repo)
    row = partial(_deployment_row, github)
    return github.page("deployments", "deployments", row, limit, cursor, environment=environment)


def _deployment_row(github: GitHub, deployment: Json) -> Json:
    statuses = github.get(f"deployments/{deployment['id']}/statuses", per_page=PAGE_SIZE)
    latest: Json = max(statuses, key=lambda status: status["id"], default={})
    return {
        **{name: deployment[name] for name in ("id", "environment", "ref", "sha")},
        "state": latest.get("state", "pending"),
        "url": latest.get("environment_url"),
        "by": login(deployment["creator"]),
        "at": deployment["created_at"],
    }


@tool(toolset="github", effect=Effect.GUARDED, open_world=True)
def github_create_branch(
    workspace: Workspace, name: Name = "", card: Name = "", base: Name = "", repo: Repo = ""
) -> Json:
    """Make a branch on GitHub, by name or for a card.

    `base` is the branch to start from; without it, the default one. A branch that exists is never moved.
    """
    facts = workspace.tracker.run(card_in_git, card=card) if card else None
    name = name or (branch_name_for(facts["key"], facts["title"]) if facts else "")
    if not name:
        raise invalid("name", "is required, unless `card` is given")
    check_branch_name(name, "name")
    github = GitHub(workspace, repo or (facts["repository"] if facts else ""))
    base = check_branch_name(base, "base") if base else github.about["default_branch"]
    sha, existed = _tip_of(github, base), False
    github.audit("github_create_branch", branch=name, sha=sha)
    try:
        github.write("POST", "git/refs", {"ref": f"refs/heads/{name}", "sha": sha})
    except Refusal as refusal:
        if "already exists" not in refusal.message:
            raise
        existed, found = True, _tip_of(github, name)
        if found != sha:
            message = f"The branch {excerpt(name)} already exists, at another commit than {base}."
            raise Refusal("BRANCH_EXISTS", message, field="name", sha=found) from None
    if facts:
        workspace.tracker.run(
            record_remote_branch, card=facts["key"], repository=github.repo, name=name, base=base
        )
    return {"branch": name, "sha": sha, "base": base, "existed": existed or None}


@tool(toolset="github", effect=Effect.READ, open_world=True, keep=("pullRequests", "commits"))
def github_card_activity(workspace: Workspace, card: CardRef, repo: Repo = "") -> Json:
    """A card's branches, commits, pull requests and CI.

    Besides those on the card, it finds the key among the 100 newest pull requests and commits.
    """
    facts = workspace.tracker.run(card_in_git, card=card)
    key, recorded = facts["key"], facts["pullRequests"]
    github = GitHub(workspace, repo or next((pull["repository"] for pull in recorded), facts["repository"]))
    pulls = {
        pull["number"]: pull
        for pull in github.get("pulls", state="all", sort="updated", direction="desc", per_page=PAGE_SIZE)
        if mentions(f"{pull['title']} {pull['head']['ref']} {pull['body']}", key)
    }
    own = {pull["number"]: dict(pull) for pull in recorded if github.is_named(pull["repository"])}
    pulls.update((number, github.get(f"pulls/{number}")) for number in own.keys() - pulls.keys())
    commits: dict[str, Json] = {commit["sha"]: dict(commit) for commit in facts["commits"]}
    commits.update(
        (commit["sha"], commit_row(commit))
        for commit in _newest_commits(github)
        if mentions(commit["commit"]["message"], key)
    )
    return {
        "key": key,
        "repo": github.repo,
        "branches": [branch["name"] for branch in facts["branches"]],
        "pullRequests": [
            {
                **pull_row(pull),
                "url": pull["html_url"],
                "ci": ci_of(github, pull["head"]["sha"])["state"] if pull["state"] == "open" else None,
                "headIsValidated": own.get(number, {}).get("validatedHead") == pull["head"]["sha"],
            }
            for number, pull in sorted(pulls.items(), reverse=True)[:_MOST_ACTIVITY]
        ],
        "commits": list(commits.values())[:_MOST_ACTIVITY],
    }

"""GitHub's large objects as lean rows."""

from __future__ import annotations

from board_mcp.board.code.pull_requests import PullRequest, State
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import shorten


def login(user: Json | None) -> str | None:
    return user.get("login") if user else None


def state_of(pull: Json) -> State:
    return "merged" if pull["merged_at"] else "open" if pull["state"] == "open" else "closed"


def pull_row(pull: Json) -> Json:
    return {
        "number": pull["number"],
        "title": pull["title"],
        "state": state_of(pull),
        "draft": pull.get("draft") or None,
        "author": login(pull["user"]),
        "head": pull["head"]["ref"],
        "base": pull["base"]["ref"],
        "updatedAt": pull["updated_at"],
    }


def pull_for_card(pull: Json) -> PullRequest:
    return {
        "repository": pull["base"]["repo"]["full_name"],
        "repositoryId": pull["base"]["repo"].get("id", 0),
        "number": pull["number"],
        "url": pull["html_url"],
        "branch": pull["head"]["ref"],
        "base": pull["base"]["ref"],
    }


def commit_row(commit: Json) -> Json:
    author = commit["commit"]["author"] or {}
    return {
        "sha": commit["sha"],
        "subject": shorten(commit["commit"]["message"].partition("\n")[0], 200),
        "author": login(commit["author"]) or author.get("name"),
        "at": author.get("date"),
    }


def branch_row(branch: Json) -> Json:
    return {"name": branch["name"], "sha": branch["commit"]["sha"], "protected": branch["protected"] or None}


def awaited_reviewers(pull: Json) -> list[str]:
    people = [user["login"] for user in pull.get("requested_reviewers") or () if user and "login" in user]
    return [*people, *(f"the team {team['slug']}"[:200] for team in pull.get("requested_teams") or ())]

"""Bringing GitHub's news of pull requests to their cards."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress

from board_mcp.board.code.pull_news import record_pull_news
from board_mcp.board.code.pull_requests import OpenPull, settle_pull_request, unsettled_pull_requests
from board_mcp.board.code.pull_status import PullFacts
from board_mcp.board.code.remarks import Remark
from board_mcp.connectors.github import merge_requests
from board_mcp.connectors.github.api import GitHub, Repo, is_passing
from board_mcp.connectors.github.reading import PullReader
from board_mcp.connectors.github.views import state_of
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Effect, Json, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.workspace import Workspace

_MOST_READ_IN_A_SYNC = 50  # of those that were merged or closed
MOST_FOLLOWED = 200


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


def _then_again(rows: list[OpenPull], undecided: list[OpenPull]) -> Iterator[OpenPull]:
    """GitHub begins to work out a pull request's conflicts when it is first asked, so those are read twice."""
    yield from rows
    if undecided:
        time.sleep(merge_requests.POLL_SECONDS)
        yield from undecided


def _tell(github: GitHub, row: Json, facts: PullFacts, remarks: list[Remark]) -> list[Json]:
    """Tell the board how an open pull request stands. Returns the cards that went back to their agents."""
    news = github.workspace.tracker.run(
        record_pull_news,
        repository=github.repo,
        repository_id=row["base"]["repo"].get("id", 0),
        number=row["number"],
        facts=facts,
        remarks=remarks,
    )
    return [{**card, "pullRequest": row["number"]} for card in news["cards"]]


@tool(toolset="github", effect=Effect.WRITE, open_world=True, keep=("cards",))
def github_sync_repo(workspace: Workspace, repo: Repo = "") -> Json:
    """Bring the state of their pull requests to the cards: CI, reviews, conflicts and merges.

    Red CI, a reviewer's comment or a conflict sends a card back to its agent. A merged one closes its card if its
    head is what submit_work validated. A closed one sends it back to todo. Without `repo`, it covers every
    repository in which the board has a pull request.
    """
    waiting = workspace.tracker.run(unsettled_pull_requests)
    if repo:
        names = set(filter(GitHub(workspace, repo).is_named, {row["repository"] for row in waiting}))
        waiting = [row for row in waiting if row["repository"] in names]
    hosts = {name: GitHub(workspace, name) for name in {row["repository"] for row in waiting}}
    problems: list[Refusal] = []
    still_open: dict[tuple[str, int], Json] = {}
    for name, github in list(hosts.items()):
        try:
            oldest = min(row["number"] for row in waiting if row["repository"] == name)
            for pull in github.every("pulls", sort="created", direction="desc"):
                still_open[name, pull["number"]] = pull
                if pull["number"] <= oldest:
                    break
        except Refusal as refusal:
            if len(hosts) == 1:
                raise
            problems.append(refusal)
            del hosts[name]
    readers = {name: PullReader(github) for name, github in hosts.items()}
    changed: list[OpenPull] = []
    followed: list[OpenPull] = []
    for row in (row for row in waiting if row["repository"] in hosts):
        if row["state"] != "open" or (row["repository"], row["number"]) not in still_open:
            changed.append(row)
        elif row["isFollowed"]:
            followed.append(row)
    cards: list[Json] = []
    due = [*changed[:_MOST_READ_IN_A_SYNC], *followed[-MOST_FOLLOWED:]]
    undecided: list[OpenPull] = []
    for done, row in enumerate(_then_again(due, undecided), 1):
        name, number = row["repository"], row["number"]
        try:
            if row in followed:
                facts, remarks = readers[name].read(still_open[name, number])
                if facts["mergeState"] == "unknown" and done <= len(due):
                    undecided.append(row)
                else:
                    cards += _tell(hosts[name], still_open[name, number], facts, remarks)
            else:
                cards += settle(hosts[name], hosts[name].get(f"pulls/{number}"))
        except Refusal as refusal:
            problems.append(refusal)
            if is_passing(refusal) or refusal.code == "GITHUB_AUTH_FAILED":  # as it would for the others
                break
        current_call().report_progress(done, len(due) + len(undecided))
    left = sum(row["state"] == "open" for row in changed[_MOST_READ_IN_A_SYNC:])
    return {
        "cards": cards,
        "stillOpen": sum((row["repository"], row["number"]) in still_open for row in waiting),
        "notFollowed": len(followed[:-MOST_FOLLOWED]) or None,
        "unreadable": list(dict.fromkeys(problem.message for problem in problems)),
        "retryAfterSeconds": max((each.details.get("retryAfterSeconds", 0) for each in problems), default=0)
        or None,
        "next": f"{left} more have changed: call again." if left else None,
    }

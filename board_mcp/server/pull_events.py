"""GitHub's events about an open pull request, as the news that `github_sync_repo` would bring."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.board.code.pull_memory import note_targets_check, target_fails, was_trusted_today
from board_mcp.board.code.pull_requests import open_pulls_in
from board_mcp.board.code.pull_status import LONGEST_NAME, PullCheck, PullFacts, facts_of
from board_mcp.board.transaction import Board
from board_mcp.connectors.github.checks import check_of_run, check_of_status
from board_mcp.connectors.github.comments import remark_of, verdict_of
from board_mcp.connectors.github.failures import NO_ONES_FAULT, output_of_run, telling_end
from board_mcp.connectors.github.views import awaited_reviewers
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import shorten

# For each event about what someone wrote: the kind of remark, and the key that has it.
_WRITINGS = {
    "pull_request_review": ("review", "review"),
    "pull_request_review_comment": ("line", "comment"),
    "issue_comment": ("talk", "comment"),
}
EVENTS = ("pull_request", "check_run", "status", *_WRITINGS)


def news_in(board: Board, kind: str, event: Json) -> Iterator[Json]:
    """Some of the arguments of `record_pull_news`, for each pull request that the event is about."""
    if kind == "pull_request":
        yield {"number": event["number"], "facts": _facts_of_pull(event["pull_request"])}
    elif kind == "check_run":
        run = event["check_run"]
        branches = [run["check_suite"].get("head_branch")]
        yield from _of_check(board, event, run["head_sha"], branches, check_of_run(run), output_of_run(run))
    elif kind == "status":
        branches = [branch["name"] for branch in event["branches"] if branch["commit"]["sha"] == event["sha"]]
        yield from _of_check(
            board, event, event["sha"], branches, check_of_status(event), event["description"]
        )
    elif event["action"] in ("submitted", "created", "dismissed"):
        yield _of_writing(board, event, *_WRITINGS[kind])


def _facts_of_pull(pull: Json) -> PullFacts:
    facts: PullFacts = {
        "head": pull["head"]["sha"],
        "isDraft": bool(pull.get("draft")),
        "awaited": awaited_reviewers(pull),
    }
    if pull.get("mergeable_state", "unknown") != "unknown":
        facts["mergeState"] = pull["mergeable_state"]
    return facts


def _of_check(
    board: Board, event: Json, sha: str, branches: list[str], check: Json, said: str | None
) -> Iterator[Json]:
    repository, name = event["repository"], shorten(check["name"], LONGEST_NAME)
    is_a_fault = check["result"] == "failed" and check["detail"] not in NO_ONES_FAULT
    pulls = open_pulls_in(board, repository["full_name"], repository["id"])
    targets = {repository.get("default_branch"), *(pull["base"] for pull in pulls)}
    if check["result"] == "passed" or is_a_fault:
        for branch in targets.intersection(branches):
            note_targets_check(board, repository["full_name"], branch, name, is_a_fault)
    for pull in pulls:
        if facts_of(pull).get("head", pull["head"]) != sha:
            continue
        news: PullCheck = {"name": name, "result": check["result"]}
        if check["result"] == "failed":
            news.update({"url": (check["url"] or "")[:2000], "log": telling_end(said or ""), "blame": "card"})
            if not is_a_fault:
                news["blame"] = "nobody"
            elif target_fails(board, repository["full_name"], pull["base"], name):
                news["blame"] = "target"
        yield {"number": pull["number"], "facts": {"checks": [news]}}


def _of_writing(board: Board, event: Json, kind: str, key: str) -> Json:
    written, pull = event[key], event.get("pull_request") or event["issue"]
    author = (written["user"] or {}).get("login", "")
    is_trusted = written["author_association"] == "OWNER" or was_trusted_today(
        board, event["repository"]["full_name"], author
    )
    facts: PullFacts = {}
    if kind == "review" and is_trusted and (verdict := verdict_of(written)):
        facts = {"verdicts": [verdict], "awaited": awaited_reviewers(pull)}
    remark = remark_of(kind, written, trusted=is_trusted)
    return {"number": pull["number"], "facts": facts, "remarks": [remark] if remark else []}

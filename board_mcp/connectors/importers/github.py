"""GitHub issues, as the REST API or `gh issue list --json` gives them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.board.transfer.records import LinkKind
from board_mcp.connectors.importers.checklists import criteria_in
from board_mcp.connectors.importers.items import SourceItem
from board_mcp.connectors.importers.reading import ImportReading, known_word, link
from board_mcp.toolkit.declare import Json

_PERSON = ("login", "name")
_TASK = re.compile(r"^ {0,8}[-*] \[[ xX]\] .+", re.MULTILINE)
_LINKS: dict[str, LinkKind] = {
    "parent": "parent",
    "parent_issue_url": "parent",
    "subIssues": "child",
    "blockedBy": "needs",
    "blocking": "blocks",
}
_BOOKKEEPING = (
    *("id", "node_id", "repository_url", "labels_url", "comments_url", "events_url", "timeline_url"),
    *("author_association", "sub_issues_summary", "issue_dependencies_summary"),
)


def recognises(entry: Json) -> bool:
    is_linked = any("/issues/" in str(entry.get(name)) for name in ("url", "html_url"))
    return "title" in entry and ("number" in entry or is_linked)


def _page(url: str) -> str:
    """An issue's address on the web, which both kinds of dump can give."""
    return url.replace("//api.github.com/repos/", "//github.com/").replace("/api/v3/repos/", "/")


def read(reading: ImportReading, values: Sequence[object]) -> None:
    issues = [SourceItem(reading, value) for value in values]
    # Dumps list the newest first; keys should rise with the issues' numbers.
    for issue in sorted(issues, key=lambda issue: issue.text("number").zfill(12)):
        url = _page(issue.text("html_url", "url"))
        reading.place = "#" + (issue.text("number") or url.rpartition("/")[2])
        if "pull_request" in issue.fields or "/pull/" in url:
            reading.losses.add("pull requests", reading.place)
        else:
            _add(reading, issue, url)


def _add(reading: ImportReading, issue: SourceItem, url: str) -> None:
    labels = issue.texts("labels", inner=("name",))
    closed = issue.text("closed_at", "closedAt")
    status = issue.text("state").lower() or ("closed" if issue.flag("closed") or closed else "open")
    reason = issue.text("state_reason", "stateReason").lower().replace("_", " ")
    milestone = issue.item("milestone")
    reading.describe_sprint(
        milestone.text("title"), goal=milestone.text("description"), end=milestone.text("due_on", "dueOn")
    )
    is_counted = not isinstance(issue.value("comments"), (list, dict))
    if is_counted and issue.text("comments") not in ("", "0"):
        reading.lose("comments that the file only counts", issue.value("comments"))
    reading.add(
        ref=url,
        id=reading.place,
        url=url,
        title=issue.text("title"),
        description=issue.text("body"),
        status=reason if status == "closed" and reason in ("not planned", "duplicate") else status,
        type=issue.first("type", "issueType", inner=("name",))
        or next((label for label in labels if known_word("type", label)), ""),
        labels=labels,
        assignees=issue.texts("assignees", "assignee", inner=_PERSON),
        creator=issue.first("user", "author", inner=_PERSON),
        created=issue.text("created_at", "createdAt"),
        updated=issue.text("updated_at", "updatedAt"),
        closed=closed,
        sprint=milestone.text("title"),
        criteria=criteria_in("\n".join(_TASK.findall(issue.text("body")))),
        comments=[
            reading.note(
                comment.text("body"),
                comment.first("user", "author", inner=_PERSON),
                comment.text("created_at", "createdAt"),
            )
            for comment in ([] if is_counted else issue.items("comments"))
        ],
        links=[
            link(kind, _other(target, url))
            for field, kind in _LINKS.items()
            for target in issue.texts(field, inner=("html_url", "url", "number"))
        ],
    )
    issue.report_unread((*_BOOKKEEPING, "closed"))


def _other(target: str, own_url: str) -> str:
    if not target.isdecimal():
        return _page(target) if own_url else "#" + target.rpartition("/")[2]
    return f"{own_url.rpartition('/')[0]}/{target}" if own_url else f"#{target}"

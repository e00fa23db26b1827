"""beads: `issues.jsonl`, one issue to a line."""

from __future__ import annotations

from collections.abc import Sequence

from board_mcp.board.transfer.records import ImportedLink, LinkKind
from board_mcp.connectors.importers.checklists import criteria_in
from board_mcp.connectors.importers.items import SourceItem
from board_mcp.connectors.importers.reading import ImportReading, link, sections
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock

_ROLES = {"hooked": "doing", "pinned": "backlog", "deferred": "backlog"}
# In each, the target is the prerequisite or the parent.
_KINDS: dict[str, LinkKind] = {
    **dict.fromkeys(("blocks", "blocked-by", "conditional-blocks", "waits-for", ""), "needs"),
    **dict.fromkeys(("related", "relates-to"), "relates"),
    "parent-child": "parent",
    "discovered-from": "discovered-from",
    "duplicates": "duplicates",
}
_BOOKKEEPING = (
    "_type",
    "content_hash",
    "source_repo",
    "comment_count",
    "dependency_count",
    "dependent_count",
)


def recognises(entry: Json) -> bool:
    has_marks = bool({"issue_type", "priority", "created_at", "dependencies"} & entry.keys())
    return "_type" in entry or ({"id", "title", "status"} <= entry.keys() and has_marks)


def read(reading: ImportReading, values: Sequence[object]) -> None:
    for number, value in enumerate(values, 1):
        reading.place = f"entry {number}"
        issue = SourceItem(reading, value)
        if issue.text("_type") not in ("", "issue"):
            reading.lose("entries that are no issues", issue.text("_type"))
        elif issue.text("status") == "tombstone":
            reading.losses.add("deleted issues", issue.text("id"))
        else:
            reading.place = issue.text("id") or reading.place
            _add(reading, issue)


def _add(reading: ImportReading, issue: SourceItem) -> None:
    reference = issue.text("external_ref")
    is_url = reference.startswith(("http://", "https://"))
    until = issue.text("defer_until")
    is_deferred = issue.text("status") == "open" and until and (reading.moment(until) or 0) > clock.now()
    reading.add(
        id=issue.text("id"),
        url=is_url and reference,
        title=issue.text("title"),
        description=sections(
            issue.text("description"),
            ("Design", issue.text("design")),
            ("Notes", issue.text("notes")),
            ("Deferred until", until),
            ("External reference", "" if is_url else reference),
        ),
        status=issue.text("status"),
        role="backlog" if is_deferred else _ROLES.get(issue.text("status")),
        type=issue.text("issue_type"),
        priority=issue.text("priority"),
        labels=issue.texts("labels"),
        assignees=issue.texts("assignee"),
        creator=issue.text("created_by"),
        created=issue.text("created_at"),
        started=issue.text("started_at"),
        updated=issue.text("updated_at"),
        closed=issue.text("closed_at"),
        reason=issue.text("close_reason"),
        due=issue.text("due_at"),
        criteria=criteria_in(issue.text("acceptance_criteria")),
        comments=[
            reading.note(comment.text("text"), comment.text("author"), comment.text("created_at"))
            for comment in issue.items("comments")
        ],
        links=[
            *(_link(reading, dependency) for dependency in issue.items("dependencies")),
            *(link("parent", parent) for parent in issue.texts("parent")),
        ],
    )
    issue.report_unread(_BOOKKEEPING)


def _link(reading: ImportReading, dependency: SourceItem) -> ImportedLink:
    kind = dependency.text("type", "dependency_type")
    if kind not in _KINDS:
        reading.losses.add("kinds of link that became relates", kind)
    return link(_KINDS.get(kind, "relates"), dependency.text("depends_on_id", "id"))

"""Backlog.md: a folder of Markdown files with front matter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from board_mcp.board.transfer.records import ImportedNote
from board_mcp.connectors.importers.checklists import criteria_in
from board_mcp.connectors.importers.items import SourceItem, by_position, storable
from board_mcp.connectors.importers.reading import ImportReading, link, sections
from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.plans import frontmatter

_CARDS = ("tasks", "completed")
_SET_ASIDE = ("drafts", "archive/tasks", "archive/drafts")
_MARKER = re.compile(r"^<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*\n?", re.MULTILINE)
_COMMENT = re.compile(r"(?:\A|\n---[ \t]*\n\s*)((?:(?:author|created):.*\n){1,2})---[ \t]*\n")


class TaskFile(NamedTuple):
    folder: str
    fields: SourceItem
    body: str


def is_backlog(folder: Path) -> bool:
    return any(next((folder / name).glob("*.md"), None) for name in _CARDS)


def read(reading: ImportReading, root: Path, files: Sequence[Path], text_of: Callable[[Path], str]) -> None:
    pages = list(_pages(reading, root, files, text_of))
    milestones = {
        fold(page.fields.text("id")): page.fields.text("title")
        for page in pages
        if page.folder.endswith("milestones")
    }
    wanted = _CARDS + (_SET_ASIDE if reading.everything else ())
    cards = {page.fields: page for page in pages if page.folder in wanted}
    refs: dict[str, str] = {}
    for page in sorted(cards.values(), key=lambda page: page.folder in _CARDS):  # live ids win
        refs[fold(page.fields.text("id"))] = _ref(page.fields)
        if page.folder in _CARDS:
            refs[_number(page.fields.text("id"))] = _ref(page.fields)
    for fields in by_position(list(cards), "ordinal"):
        _add(reading, cards[fields], refs, milestones)
    used = {card.get("sprint") for card in reading.cards}
    for folder, fields, body in pages:
        title = _title(fields)
        name = f"{folder}: {fields.text('id')} {title}"
        if folder == "decisions" and title and fold(fields.text("status")) in ("", "accepted"):
            note = reading.note(title, at=fields.text("date"))
            has_text = re.sub(r"(?m)^#.*", "", body).strip()
            reading.decisions.append({**note, "rationale": body.strip() if has_text else ""})
        elif folder in _SET_ASIDE and folder not in wanted:
            reading.losses.add("drafts and archived tasks (--all brings them)", name)
        elif folder.endswith("milestones") and title in used:
            reading.describe_sprint(title, goal=_untitled(body))
        elif folder not in wanted:
            reading.losses.add("documents", name)


def _pages(
    reading: ImportReading, root: Path, files: Sequence[Path], text_of: Callable[[Path], str]
) -> Iterator[TaskFile]:
    for file in sorted(
        files, key=lambda file: re.sub(r"\d+", lambda run: run[0].zfill(9), file.name.lower())
    ):
        reading.place = storable(str(file.relative_to(root)))
        fields, body = frontmatter.split(storable(re.sub("\r\n?", "\n", text_of(file))))
        if fields is None:
            reading.losses.add("files without front matter", reading.place)
        else:
            named_id, _, named_title = storable(file.stem).partition(" - ")
            item = SourceItem(reading, {"id": named_id, "title": named_title, **fields})
            yield TaskFile(reading.place.rpartition("/")[0].lower() or _CARDS[0], item, body)


def _ref(task: SourceItem) -> str:
    """An archived task's id is given out again."""
    return f"{task.text('id')} {task.text('created_date')}".strip()


def _number(task_id: str) -> str:
    """Links may keep a prefix that the project no longer has."""
    return ".".join(part.lstrip("0") for part in task_id.rpartition("-")[2].split("."))


def _add(reading: ImportReading, page: TaskFile, refs: dict[str, str], milestones: dict[str, str]) -> None:
    def ref(task_id: str) -> str:
        is_draft = fold(task_id).startswith("draft")
        return refs.get(fold(task_id)) or (not is_draft and refs.get(_number(task_id))) or task_id

    task = page.fields
    reading.place = task.text("id")
    body, criteria = _cut(page.body, "Acceptance Criteria", "AC")
    body, comments = _cut(body, "Comments", "COMMENTS")
    body = _untitled(_MARKER.sub("", body))
    listed = {name: task.texts(name) for name in ("references", "documentation")}
    reading.add(
        ref=_ref(task),
        id=task.text("id"),
        title=_title(task),
        description=sections(
            body,
            *((name.title(), "\n".join(f"- {line}" for line in lines)) for name, lines in listed.items()),
        ),
        status=task.text("status"),
        role={"completed": "done", "drafts": "backlog"}.get(page.folder),
        archived=page.folder.startswith("archive"),
        type=task.text("type"),
        priority=task.text("priority"),
        labels=task.texts("labels"),
        assignees=[name.lstrip("@") for name in task.texts("assignee")],
        creator=task.text("reporter").lstrip("@"),
        created=task.text("created_date"),
        updated=task.text("updated_date"),
        due=task.text("due_date"),
        sprint=milestones.get(fold(task.text("milestone")), task.text("milestone")),
        criteria=criteria_in(criteria),
        comments=_comments(reading, comments),
        links=[
            *(link("parent", ref(other)) for other in task.texts("parent_task_id", "parent")),
            *(link("needs", ref(other)) for other in task.texts("dependencies")),
        ],
    )
    task.report_unread(("subtasks",))


def _untitled(body: str) -> str:
    return body.strip().removeprefix("## Description").strip()


def _title(task: SourceItem) -> str:
    """Unquoted, `[WIP]` reads as a list."""
    title = task.value("title")
    return f"[{', '.join(task.texts('title'))}]" if isinstance(title, list) else task.text("title")


def _cut(body: str, heading: str, marker: str) -> tuple[str, str]:
    """The body without a section, and that section. Older files have the heading alone."""
    title = rf"(?im)^## {heading}(?: \(optional\))?[ \t]*$"
    before, begin, rest = body.partition(f"<!-- {marker}:BEGIN -->")
    if begin:
        section, _, after = rest.partition(f"<!-- {marker}:END -->")
        return re.sub(title + r"\s*\Z", "", before) + after.lstrip(), section.strip()
    if "<!-- SECTION:" in body or not (found := re.search(title, body)):
        return body, ""
    section, next_heading, after = body[found.end() :].partition("\n## ")
    return body[: found.start()] + next_heading.lstrip() + after, section.strip()


def _comments(reading: ImportReading, text: str) -> list[ImportedNote]:
    loose, *parts = _COMMENT.split(text.removesuffix("---"))
    notes = [reading.note(loose.strip())] if loose.strip() else []
    for head, said in zip(parts[::2], parts[1::2]):
        about = SourceItem(reading, frontmatter.fields_in(head))
        notes.append(reading.note(said.strip(), about.text("author").lstrip("@"), about.text("created")))
    return notes

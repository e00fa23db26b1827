"""Task Master: `tasks.json`, in which ids start again in each tag and under each task."""

from __future__ import annotations

from collections.abc import Sequence

from board_mcp.connectors.importers.items import SourceItem, storable
from board_mcp.connectors.importers.reading import ImportReading, link, sections
from board_mcp.toolkit.declare import Json

_MAIN_TAG = "master"


def _tags(content: Json) -> Json:
    return {_MAIN_TAG: content} if isinstance(content.get("tasks"), list) else content


def recognises(entry: Json) -> bool:
    return any(isinstance(tag, dict) and isinstance(tag.get("tasks"), list) for tag in _tags(entry).values())


def read(reading: ImportReading, values: Sequence[object]) -> None:
    for value in values:
        for tag, content in _tags(SourceItem(reading, value).fields).items():
            reading.place = tag = storable(tag)
            if not isinstance(content, dict) or "tasks" not in content:
                reading.losses.add("entries that are no tags", tag)
                continue
            about = SourceItem(reading, content).item("metadata").text("description")
            if about not in ("", f"Tasks for {tag} context"):
                reading.lose("descriptions of tags", about)
            for task in SourceItem(reading, content).items("tasks"):
                _add(reading, tag, task, "", set())


def _add(reading: ImportReading, tag: str, task: SourceItem, parent: str, siblings: set[str]) -> None:
    number = task.text("id")
    if parent and not number.startswith(f"{parent}."):
        number = f"{parent}.{number}"
    reading.place = f"{tag}/{number}"
    needs = [f"{parent}.{other}" if other in siblings else other for other in task.texts("dependencies")]
    reading.add(
        id=f"{tag}/{number}",
        title=task.text("title"),
        description=sections(
            task.text("description"),
            ("Details", task.text("details")),
            ("Test strategy", task.text("testStrategy")),
        ),
        status=task.text("status"),
        priority=task.text("priority"),
        labels=[*task.texts("tags"), *([] if tag == _MAIN_TAG else [tag])],
        assignees=task.texts("assignee"),
        created=task.text("createdAt"),
        updated=task.text("updatedAt"),
        links=[
            *([link("parent", f"{tag}/{parent}")] if parent else []),
            *(link("needs", f"{tag}/{other}") for other in needs),
        ],
    )
    subtasks = task.items("subtasks")
    task.report_unread(("parentTaskId", "parentId"))
    numbers = {subtask.text("id") for subtask in subtasks if "." not in subtask.text("id")}
    for subtask in subtasks:
        _add(reading, tag, subtask, number, numbers)

"""Cursor keeps a plan's tasks as `todos` in the front matter. The text below explains them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from board_mcp.workspace.plans.blocks import Line
from board_mcp.workspace.plans.frontmatter import fields_in
from board_mcp.workspace.plans.headlines import Headline, TaskReference
from board_mcp.workspace.plans.marks import Box, state_named
from board_mcp.workspace.plans.tasks import ParsedPlan, PlanTask

_STATUS = re.compile(r"(?:- +)?status: *[\"']?([\w-]+)")


def read_todos(front_matter: Sequence[Line], plan: ParsedPlan) -> None:
    for entry in _entries(front_matter):
        margin = entry[0].indent + len(entry[0].text) - len(entry[0].text[1:].lstrip())
        fields = fields_in("\n".join(line.written[margin:] for line in entry))
        title = fields.get("content") or fields.get("title")
        if not title or not isinstance(title, str):
            plan.doubt("todos without content", entry[0].number, entry[0].text)
            continue
        task = PlanTask(Headline(title, str(fields.get("id", ""))), entry[0].number)
        task.mark = str(fields.get("status", ""))
        task.state = state_named(task.mark)
        needed = fields.get("dependencies") or []
        task.needs = [
            TaskReference("", name, name) for name in ([needed] if isinstance(needed, str) else needed)
        ]
        for line in entry:
            if line.indent <= margin and (status := _STATUS.match(line.text)):
                task.box = Box(
                    line.start + status.start(1), line.start + status.end(1), "pending", "completed"
                )
        plan.root.children.append(task)


def _entries(front_matter: Sequence[Line]) -> list[list[Line]]:
    entries: list[list[Line]] = []
    is_in_todos = False
    for line in front_matter:
        is_item = line.text.startswith("- ")
        if line.text and not line.indent and not is_item:
            is_in_todos = line.text == "todos:"
        elif is_in_todos and is_item and (not entries or line.indent == entries[0][0].indent):
            entries.append([line])
        elif is_in_todos and entries:
            entries[-1].append(line)
    return entries

"""ralph's `prd.json`: stories that are done in the order of their `priority`."""

from __future__ import annotations

import json
import re
from typing import Any

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.plans.headlines import Headline, TaskReference
from board_mcp.workspace.plans.marks import Box, state_named
from board_mcp.workspace.plans.tasks import NoPlan, ParsedPlan, PlanTask

_PASSES = re.compile(r'"passes"\s*:\s*(true|false)')
_READ = (
    "id",
    "title",
    "description",
    "acceptanceCriteria",
    "priority",
    "passes",
    "dependsOn",
    "dependencies",
)


def is_prd(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("userStories"), list)


def read_prd(text: str, plan: ParsedPlan) -> None:
    try:
        content = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise NoPlan(f"it is not valid JSON ({error})") from None
    stories: list[Json] = content["userStories"] if is_prd(content) else []
    if not stories or not all(isinstance(story, dict) and story.get("title") for story in stories):
        raise NoPlan("its `userStories` must be objects, each with a `title`")
    plan.root.title = str(content.get("project") or content.get("name") or plan.root.title)
    plan.root.is_heading = True
    plan.root.text = _described(content, ("project", "userStories", "description"))
    tasks = list(map(_task, stories))
    boxes = list(_PASSES.finditer(text))
    with_box = [task for task, story in zip(tasks, stories) if isinstance(story.get("passes"), bool)]
    if len(boxes) == len(with_box):  # else something else has that key too
        line, counted = 1, 0
        for task, box in zip(with_box, boxes):
            line, counted = line + text.count("\n", counted, box.start()), box.start()
            task.box, task.line = Box(*box.span(1), "false", "true"), line
    ranks = {task: story.get("priority") for task, story in zip(tasks, stories)}
    if all(isinstance(rank, (int, float)) for rank in ranks.values()):
        tasks.sort(key=lambda task: ranks[task] or 0)
    plan.root.children = tasks


def _task(story: Json) -> PlanTask:
    task = PlanTask(Headline(str(story["title"]), str(story.get("id", ""))), 1)
    task.mark = str(story.get("status") or "")
    task.state = state_named(task.mark)
    if story.get("passes") in (True, "true"):
        task.state = "done"
    elif "passes" in story and task.state == "done":
        task.state = "paused"
    task.text = _described(story, _READ)
    task.criteria = [
        {"text": text, "done": task.state == "done"} for text in _texts(story.get("acceptanceCriteria"))
    ]
    needed = _texts(story.get("dependsOn") or story.get("dependencies"))
    task.needs = [TaskReference("", name, name) for name in needed]
    return task


def _texts(value: Any) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    return [
        each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in entries if each
    ]


def _described(fields: Json, read: tuple[str, ...]) -> list[str]:
    others = (
        f"\n{name}: {'; '.join(_texts(value))}"
        for name, value in fields.items()
        if value and name not in read
    )
    return [*_texts(fields.get("description")), *others]

"""Reads a Markdown plan's blocks as tasks. Every box becomes a task or a criterion, or is named as a doubt."""

from __future__ import annotations

import re

from board_mcp.workspace.plans.blocks import Document, OutlineNode
from board_mcp.workspace.plans.finding import find_tasks, has_boxes_below, has_task_id, lists_under
from board_mcp.workspace.plans.headings import state_under, subject_of
from board_mcp.workspace.plans.headlines import headline_of, needs_in_sentence, needs_in_title, needs_on_line
from board_mcp.workspace.plans.marks import TaskState, stated_status
from board_mcp.workspace.plans.tasks import ParsedPlan, PlanTask

_DETAIL = re.compile(r"[_*]+\w|\w[\w ]{0,24}: ")  # _Requirements: 1.1_, **Validates**, Files: a.py
_COMMIT_STEP = re.compile(
    r"(?i)(?:git )?commit(?: (?:it|all|the|your|and push|changes|work))*\W*(?:$|[`\"(:]|with (?:the )?message)"
)
_NO_CARD = "boxes that are no tasks where they stand, kept as description"


def read_markdown(document: Document, plan: ParsedPlan) -> None:
    reader = _Reader(plan, find_tasks(document.root), document.root)
    top = [block for block in document.root.children if block.level == 1 or reader.holds_tasks(block)]
    titled = top[0] if len(top) == 1 and top[0].level == 1 and top[0] not in reader.tasks else None
    if titled:
        plan.root.title, plan.root.is_heading = " ".join(titled.text.split()), True
        document.root.content.remove(titled)
    for block in filter(None, (document.root, titled)):
        reader.gather(plan.root, block, "todo")
    reader.finish()
    for line in document.hidden:
        plan.doubt("boxes and task headings in code, comments or quotations", line.number, line.text)


class _Reader:
    def __init__(self, plan: ParsedPlan, tasks: set[OutlineNode], root: OutlineNode) -> None:
        self._plan, self.tasks = plan, tasks
        self._holders: set[OutlineNode] = set()
        self._find_holders(root)
        # Each with its place among that group's criteria
        self._unboxed_checks: list[tuple[PlanTask, int]] = []
        self._empty_headings: list[OutlineNode] = []

    def _find_holders(self, block: OutlineNode) -> bool:
        below = list(map(self._find_holders, block.children))
        if block in self.tasks or any(below):
            self._holders.add(block)
        return block in self._holders

    def holds_tasks(self, block: OutlineNode) -> bool:
        return block in self._holders

    def gather(self, group: PlanTask, block: OutlineNode, state: TaskState) -> None:
        """Give a group what stands under its heading."""
        lists = [
            run for _, run in lists_under(block) if any(each.is_item and each in self.tasks for each in run)
        ]
        beside_tasks = {each for run in lists for each in run if each.is_item and not each.has_box}
        for part in block.content:
            if isinstance(part, str):
                group.text.append(part)
            elif part in self.tasks:
                group.children.append(self._task(part, state))
            elif part.is_item and part.has_box and part.text and subject_of(block.text) != "no work":
                for check in (part, *part.descendants()):  # under a label such as "Acceptance criteria:"
                    if check.has_box:
                        self._step(group, check)
                group.text += part.lines()
            elif not self.holds_tasks(part):
                group.text += part.lines()
                if part in beside_tasks:
                    self._plan.doubt(
                        "items without a box among tasks, kept as description", part.line, part.text
                    )
                self._aside(group, part)
            elif column := state_under(part.text):
                self.gather(group, part, column)
            else:
                group.children.append(self._group(part, state))
        group.children = _with_sub_tasks_placed(group.children)

    def _group(self, block: OutlineNode, state: TaskState) -> PlanTask:
        group = _task_at(block, state)
        group.is_group = True
        group.needs += [each for line in block.prose for each in needs_on_line(line)]
        if group.title.lower().endswith("(optional)") and "test" not in group.title.lower():
            group.state = "backlog"
        self.gather(group, block, group.state if group.state in ("done", "cancelled", "backlog") else state)
        return group

    def _aside(self, group: PlanTask, block: OutlineNode) -> None:
        """A block without tasks: it may hold closing checks, or state dependencies."""
        subject = subject_of(block.text) if block.level else ""
        if subject == "checks":
            self._checks(group, block)
            return
        if subject == "dependencies":
            for inner in (block, *block.descendants()):
                for line in (inner.text, *inner.prose):
                    self._plan.needs += needs_in_sentence(line)
        if subject in ("no work", "notes", "dependencies"):
            for inner in block.descendants():
                if inner.has_box:
                    self._plan.doubt(_NO_CARD, inner.line, inner.text)
            return
        if block.has_box:
            self._plan.doubt(_NO_CARD, block.line, block.text)
        elif block.level and headline_of(block.text).id:
            self._empty_headings.append(block)
        for child in block.children:
            self._aside(group, child)

    def _checks(self, group: PlanTask, section: OutlineNode) -> None:
        boxes = [block for block in section.descendants() if block.has_box]
        for box in boxes:
            self._step(group, box)
        if not boxes:
            for heading in (section, *(block for block in section.descendants() if block.level)):
                for item in (child for child in heading.children if child.is_item and child.text):
                    self._unboxed_checks.append((group, len(group.criteria)))
                    group.criteria.append({"text": item.text, "done": False})

    def _task(self, block: OutlineNode, state: TaskState) -> PlanTask:
        task = _task_at(block, state)
        boxes = [child for child in block.children if child.is_item and child.has_box]
        has_sub_tasks = block.is_item and any(has_task_id(box) or has_boxes_below(box) for box in boxes)
        for line in (*block.prose, *(child.text for child in block.children)):
            self._read_line(task, line)
        own_work = []
        for part in block.content:
            if isinstance(part, str):
                task.text.append(part)
            elif has_sub_tasks and part.has_box:
                task.children.append(self._task(part, "todo"))
            elif block.is_item and _is_own_work(part):
                own_work.append(part)
                task.criteria.append({"text": part.text, "done": task.state == "done"})
                task.text += part.lines()[1:]
            else:
                steps = [inner for inner in (part, *part.descendants()) if inner.has_box]
                if steps != [part] or "".join(part.lines()[1:]).strip() or not self._is_criterion(part):
                    task.text += part.lines()
                for step in steps:
                    self._step(task, step)
        task.children = _with_sub_tasks_placed(task.children)
        self._settle_state(task, block)
        return task

    def _read_line(self, task: PlanTask, line: str) -> None:
        task.needs += needs_on_line(line)
        status = stated_status(line)
        if status is None or status.state in (task.state, "todo") or (task.box and task.state != "todo"):
            return
        if task.box and status.state == "done":
            self._plan.doubt("unticked tasks that say they are done, left open", task.line, task.label)
        else:
            task.state, task.mark = status.state, status.spelled

    def _is_criterion(self, step: OutlineNode) -> bool:
        if step.mark is None or step.mark.is_optional or step.mark.state == "cancelled":
            return False
        return bool(step.text) and not _COMMIT_STEP.match(headline_of(step.text).title[:200])

    def _step(self, task: PlanTask, step: OutlineNode) -> None:
        assert step.mark and step.mark.box
        if step.mark.is_optional or step.mark.state == "cancelled":
            self._plan.doubt("optional and skipped steps, which are no criteria", step.line, step.text)
            return
        task.step_boxes.append(step.mark.box)
        if self._is_criterion(step):
            task.criteria.append({"text": step.text, "done": step.mark.state == "done"})
        if step.mark.state == "paused" and task.state == "todo" and not task.is_group:
            task.state, task.mark = "paused", step.mark.spelled

    def _settle_state(self, task: PlanTask, block: OutlineNode) -> None:
        ticks = [criterion["done"] for criterion in task.criteria]
        if task.box is None and task.step_boxes and ticks and all(ticks):
            task.state = "done"
        elif task.state == "done" and not all(ticks):
            task.state = "todo"
            self._plan.doubt("ticked tasks with unticked steps, left open", task.line, task.label)
        elif task.state == "todo" and block.mark and block.mark.remark == "done":
            self._plan.doubt("unticked tasks that say they are done, left open", task.line, task.label)

    def finish(self) -> None:
        tasks = list(self._plan.root.family())
        for group, place in self._unboxed_checks:  # nothing can tick these, so they go with the work
            group.criteria[place]["done"] = all(child.is_done for child in group.required_children)
        root = self._plan.root
        if root.step_boxes and all(criterion["done"] for criterion in root.criteria):
            for task in root.leaves():
                if task.state == "todo" and not (task.box or task.step_boxes):
                    self._plan.doubt(
                        "tasks without a box, left open though all closing checks are ticked",
                        task.line,
                        task.label,
                    )
        used = {(task.headline.word, task.id) for task in tasks}
        for heading in self._empty_headings:
            headline = headline_of(heading.text)
            if (headline.word, headline.id) not in used or headline.word == "task":
                self._plan.doubt("numbered headings that got no card", heading.line, heading.text)


def _task_at(block: OutlineNode, state: TaskState) -> PlanTask:
    task = PlanTask(headline_of(block.text), block.line, state)
    task.id = task.id or block.number
    task.is_heading = not block.is_item
    task.needs = needs_in_title(block.text)
    if block.mark:
        task.box, task.mark, task.is_optional = block.mark.box, block.mark.spelled, block.mark.is_optional
        if block.mark.state != "todo" or state == "done":
            task.state = block.mark.state
    return task


def _is_own_work(item: OutlineNode) -> bool:
    is_plain = item.is_item and not item.has_box and not item.children and bool(item.text)
    return is_plain and not (
        _DETAIL.match(item.text) or _COMMIT_STEP.match(item.text[:200]) or needs_on_line(item.text)
    )


def _with_sub_tasks_placed(tasks: list[PlanTask]) -> list[PlanTask]:
    """Kiro writes 2.1 beside 2 or under it. A task with work of its own comes before its sub-tasks, as their sibling;
    any other is their group."""
    outer: list[PlanTask] = []
    for task in tasks:
        above = outer[-1] if outer else None
        if above and not above.is_heading and above.id and task.id.startswith(f"{above.id}."):
            above.children.append(task)
        else:
            outer.append(task)
    placed = []
    for task in outer:
        placed.append(task)
        if not task.children or task.is_heading:
            continue
        task.children = _with_sub_tasks_placed(task.children)
        if task.is_group or not task.required_children:
            continue
        if not task.criteria:
            task.is_group = True
            continue
        for child in task.children:
            child.follows = child.follows or task
        placed += task.children
        task.children = []
    return placed

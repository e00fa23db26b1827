"""Turns a plan's outline into cards.

A heading with tasks under it is an epic, and so is a task with subtasks. What is numbered is done in order, but for
neighbours that are marked parallel. A card is known again by its title, since editing a plan shifts its numbers.
"""

from __future__ import annotations

import re
import textwrap
from collections import Counter

from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.board.transfer.records import ImportedCriterion, ImportedLink
from board_mcp.connectors.importers.plans.marks import headline_of, paths_in, stated_dependencies
from board_mcp.connectors.importers.plans.outline import OutlineNode, TooDeep, outline_of
from board_mcp.connectors.importers.reading import ImportReading, link, meanings, plain
from board_mcp.toolkit.system.text import fold, shorten

MOST_CHARACTERS = 20_000_000
_MOST_FILES, _LONGEST_TITLE = 50, 120
_MARKED_CHARACTERS = 2000  # of a line, in which ids and paths are looked for
# A heading that says how far its tasks have come, as on a board.
_STATUSES = meanings(
    {"todo": "to do", "doing": "in progress", "done": "completed|finished", "backlog": "later|someday|icebox"}
)
_DETAIL = re.compile(r"[_*]+\w|\w[\w ]{0,24}: ")  # _Requirements: 1.1_, **Validates**, Files: a.py
_NAMES_FILES = re.compile(r"\W*(?:files?|paths?|create|modify|edit|test)\W*:", re.IGNORECASE)


class PlanTask:
    def __init__(self, node: OutlineNode, status: str) -> None:
        self.node = node
        self.headline = headline_of(node.text)
        self.id = self.headline.id or node.number
        self.status = "done" if node.box in ("x", "X") else status
        self.ref = ""
        self.children: list[PlanTask] = []
        self.criteria: list[ImportedCriterion] = []
        self.text: list[str] = []
        self.links: list[ImportedLink] = []

    @property
    def required_children(self) -> list[PlanTask]:
        return [child for child in self.children if not child.node.is_optional]

    @property
    def is_done(self) -> bool:
        if self.required_children:
            return all(child.is_done for child in self.required_children)
        if self.node.box is None and self.criteria:
            return self.status == "done" or all(criterion["done"] for criterion in self.criteria)
        return self.status == "done"

    @property
    def is_parallel(self) -> bool:
        """spec-kit's stories are independent of each other."""
        is_story = not self.node.is_item and "user story" in fold(self.headline.title)
        return self.headline.is_parallel or (is_story and self.headline.word == "phase")

    def family(self) -> list[PlanTask]:
        return [self, *(member for child in self.children for member in child.family())]


def read(reading: ImportReading, text: str, name: str) -> None:
    """`name` is the plan's title if it has none of its own."""
    if len(text) > MOST_CHARACTERS:
        raise reading.fault(f"a plan has at most {MOST_CHARACTERS:,} characters", "TOO_LARGE")
    try:
        root = outline_of(text, MAX_DEPTH)
    except TooDeep as error:
        raise reading.fault(f"line {error} is nested more than {MAX_DEPTH} deep") from None
    plan = _Plan(root).whole(name)
    if not plan.children:
        raise reading.fault("it holds no task: no checklist, list or numbered heading", "FORMAT_UNKNOWN")
    has_own_card = bool(plan.node.level or "".join(plan.text).strip())
    tasks = plan.family()[0 if has_own_card else 1 :]
    _name(tasks)
    for parent in plan.family():
        _order(parent)
        for child in parent.children if parent.ref else ():
            # An optional task must not keep its parent open, and with it all that follows.
            child.links.append(link("relates" if child.node.is_optional else "parent", parent.ref))
    reading.is_order_assumed = any(each["kind"] == "needs" for task in tasks for each in task.links)
    ids = _Ids(tasks)
    for task in tasks:
        reading.place = f"line {task.node.line}"
        _add(reading, task, ids)


class _Plan:
    """Decides which nodes are tasks: those with a box or, in a file without boxes, any list's items."""

    def __init__(self, root: OutlineNode) -> None:
        self._root = root
        nodes = root.descendants()
        self._has_boxes = any(node.box is not None for node in nodes)
        self._has_task_headings = any(map(_is_task_heading, nodes))

    def whole(self, name: str) -> PlanTask:
        plan = PlanTask(OutlineNode(name, 1), "todo")
        self._gather(plan, self._root, "todo")
        if len(plan.children) == 1 and plan.children[0].node.level == 1 and plan.children[0].children:
            (titled,) = plan.children
            titled.text[:0] = plan.text
            return titled
        return plan

    def _gather(self, section: PlanTask, node: OutlineNode, status: str) -> None:
        """Give a heading's task what stands under the heading."""
        for part in node.content:
            if isinstance(part, str):
                section.text.append(part)
            elif self._is_task(part):
                section.children.append(self._task(part, status))
            elif not any(map(self._is_task, part.descendants())):
                section.text += part.lines()
            elif plain(part.text) in _STATUSES:
                self._gather(section, part, _STATUSES[plain(part.text)])
            else:
                section.children.append(PlanTask(part, status))
                self._gather(section.children[-1], part, status)
        section.children = _nested_by_number(section.children)

    def _is_task(self, node: OutlineNode) -> bool:
        if not node.is_item:
            return _is_task_heading(node) and not any(map(_has_id, _boxes_in(node)))
        return node.box is not None or not (self._has_boxes or self._has_task_headings)

    def _task(self, node: OutlineNode, status: str) -> PlanTask:
        task = PlanTask(node, status)
        self._detail(task, node)
        if task.required_children:  # an epic with criteria of its own would wait to be claimed for them
            task.text += [f"- {criterion['text']}" for criterion in task.criteria]
            task.criteria = []
        task.children = _nested_by_number(task.children)
        return task

    def _detail(self, task: PlanTask, node: OutlineNode) -> None:
        for part in node.content:
            if isinstance(part, str):
                task.text.append(part)
            elif part.box is not None and node.is_item and (_has_id(part) or part.children):
                task.children.append(self._task(part, task.status))
            elif part.box is not None:
                task.criteria.append({"text": part.text, "done": part.box in ("x", "X")})
                task.text += part.lines() if "".join(part.lines()[1:]).strip() else ()
            elif _boxes_in(part):
                task.text.append(part.source)
                self._detail(task, part)
            elif node.is_item and not part.children and not _DETAIL.match(part.text):
                task.criteria.append({"text": part.text, "done": task.status == "done"})
                task.text += part.lines()[1:]
            else:
                task.text += part.lines()


def _boxes_in(node: OutlineNode) -> list[OutlineNode]:
    return [other for other in node.descendants() if other.box is not None]


def _has_id(node: OutlineNode) -> bool:
    headline = headline_of(node.text)
    return bool(headline.id) and headline.word != "step"


def _is_task_heading(node: OutlineNode) -> bool:
    """Such as `### Task 3: Log in`, whose boxes are its steps."""
    headline = headline_of(node.text)
    return not node.is_item and (headline.word == "task" or headline.id.startswith("T"))


def _nested_by_number(tasks: list[PlanTask]) -> list[PlanTask]:
    """Kiro writes 2.1 beside 2, not under it."""
    outer: list[PlanTask] = []
    for task in tasks:
        if outer and outer[-1].node.is_item and outer[-1].id and task.id.startswith(f"{outer[-1].id}."):
            outer[-1].children.append(task)
        else:
            outer.append(task)
    return outer


def _name(tasks: list[PlanTask]) -> None:
    uses: Counter[str] = Counter()
    for task in tasks:
        title = " ".join(task.headline.title.split())[:250]
        uses[fold(title)] += 1
        task.ref = title if uses[fold(title)] == 1 else f"{title} ({uses[fold(title)]})"


def _order(parent: PlanTask) -> None:
    """Each step waits for the one before it. A step is one task, or neighbours that are marked parallel."""
    former: list[PlanTask] = []
    step: list[PlanTask] = []
    for task in parent.required_children:
        if not (task.id or any(member.headline.id for member in task.family())):
            continue
        if step and not (task.is_parallel and step[-1].is_parallel):
            former, step = step, []
        task.links += [link("needs", earlier.ref) for earlier in former]
        step.append(task)


class _Ids:
    """The plan's tasks by their ids. Phases are counted apart, since task 2 and phase 2 are different things."""

    def __init__(self, tasks: list[PlanTask]) -> None:
        self._tasks = tasks
        self._places = {(task.headline.word == "phase", fold(task.id)): at for at, task in enumerate(tasks)}

    def between(self, word: str, first: str, last: str) -> list[PlanTask]:
        start, end = (self._places.get((word == "phase", fold(name))) for name in (first, last))
        if start is None or end is None:
            return []
        is_item = self._tasks[start].node.is_item
        return [task for task in self._tasks[start : end + 1] if task.id and task.node.is_item == is_item]


def _add(reading: ImportReading, task: PlanTask, ids: _Ids) -> None:
    own_lines = [task.node.text, *(criterion["text"] for criterion in task.criteria)]
    is_epic = bool(task.required_children)
    # A section's prose tells of many tasks' dependencies, so only a task's own lines count.
    stating = [task.node.text] if is_epic and not task.node.is_item else [*own_lines, *task.text]
    for line in stating:
        for stated in stated_dependencies(line[:_MARKED_CHARACTERS]):
            needed = ids.between(*stated)
            if not needed:
                reading.lose("dependencies on ids that the plan does not have", stated[1])
            task.links += [link("needs", other.ref) for other in needed if other is not task]
    naming = [] if is_epic else [*own_lines, *filter(_NAMES_FILES.match, task.text)]
    files = dict.fromkeys(path for line in naming for path in paths_in(line[:_MARKED_CHARACTERS]))
    status = "todo" if task.status == "done" else task.status
    if task.node.is_optional:
        status = "backlog"
    markers = {"parallel": task.headline.is_parallel, "optional": task.node.is_optional}
    description = re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(task.text))).strip("\n")
    title = _short_title(task.headline.title)
    if title != task.headline.title:
        description = f"{task.headline.title}\n\n{description}".strip()
    reading.add(
        ref=task.ref,
        id=f"Phase {task.id}" if task.headline.word == "phase" else task.id,
        title=title,
        description=description,
        type="epic" if is_epic else "",
        role="done" if task.is_done else status,
        labels=[*task.headline.stories, *(name for name, is_set in markers.items() if is_set)],
        criteria=task.criteria,
        files=list(files)[:_MOST_FILES],
        links=task.links,
    )


def _short_title(text: str) -> str:
    """A task in spec-kit is often a whole paragraph."""
    if len(text) <= _LONGEST_TITLE:
        return text
    clause = re.match(r".{20,}?(?=[.:;] | [(—])", text[:_LONGEST_TITLE])
    return clause[0] if clause else shorten(text, _LONGEST_TITLE)

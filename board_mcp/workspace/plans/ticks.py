"""Ticks a plan's boxes, and merges plans so that marks never conflict. No other character changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from difflib import SequenceMatcher

from board_mcp.board.transfer.plans.matching import same_words
from board_mcp.board.transfer.records import TaskName
from board_mcp.workspace.plans.blocks import TooDeep
from board_mcp.workspace.plans.marks import Box, state_named
from board_mcp.workspace.plans.reading import MOST_CHARACTERS, read_plan
from board_mcp.workspace.plans.tasks import NoPlan, PlanTask


def tasks_in(text: str) -> list[PlanTask]:
    """Each before those under it. A text that is no plan has none."""
    try:
        return list(read_plan(text).root.family()) if len(text) <= MOST_CHARACTERS else []
    except (NoPlan, TooDeep):
        return []


def boxes_of(task: PlanTask) -> list[Box]:
    return [task.box, *task.step_boxes] if task.box else task.step_boxes


def is_ticked(text: str, box: Box) -> bool:
    written = text[box.start : box.end]
    return written == box.done or state_named(written) == "done"


def find_named(tasks: Sequence[PlanTask], names: Sequence[TaskName]) -> list[PlanTask]:
    return list(same_words(dict(enumerate(names)), {task: task.name for task in tasks}).values())


def with_ticks(text: str, names: Sequence[TaskName], *, done: bool = True) -> str:
    """A group's own box follows its tasks."""
    tasks = tasks_in(text)
    chosen = set(find_named(tasks, names))
    boxes = [box for task in chosen for box in boxes_of(task)]
    for task in chosen:
        task.state = "done" if done else "todo"
        task.criteria = []
    for group in tasks:
        if group.is_group and group.box and group.is_done == done and chosen.intersection(group.family()):
            boxes.append(group.box)
    changed = {box: box.done if done else box.open for box in boxes if is_ticked(text, box) != done}
    return _written(text, changed.items())


def _written(text: str, marks: Iterable[tuple[Box, str]]) -> str:
    parts, end = [], 0
    for box, mark in sorted(marks):
        parts += [text[end : box.start], mark]
        end = box.end
    return "".join([*parts, text[end:]])


class _Version:
    """A plan's text, as its lines with every box open, and the marks that each line has."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.boxes = sorted(box for task in tasks_in(text) for box in boxes_of(task))
        self.blank = _written(text, ((box, box.open) for box in self.boxes))
        self.on_line: dict[int, list[Box]] = {}
        line = counted = 0
        for box in self.boxes:
            line, counted = line + text.count("\n", counted, box.start), box.start
            self.on_line.setdefault(line, []).append(box)

    def marks_for(self, other: _Version) -> dict[Box, str]:
        """What this version has in each of the other's boxes."""
        own, others = self.blank.split("\n"), other.blank.split("\n")
        lines = dict(enumerate(range(len(own)))) if own == others else _aligned(others, own)
        return {
            box: self.text[mine.start : mine.end]
            for line, boxes in other.on_line.items()
            for box, mine in zip(boxes, self.on_line.get(lines.get(line, -1), ()))
        }


def _aligned(lines: list[str], others: list[str]) -> dict[int, int]:
    """A line that has only gained or lost words at its end is the same line."""
    found = {}
    for kind, start, end, other_start, other_end in SequenceMatcher(None, lines, others).get_opcodes():
        for at, other_at in zip(range(start, end), range(other_start, other_end)):
            shorter, longer = sorted((lines[at].rstrip(), others[other_at].rstrip()), key=len)
            if kind == "equal" or longer.startswith(shorter):
                found[at] = other_at
    return found


def with_marks_of(text: str, source: str) -> str:
    """The text with every box as `source` has it. One that `source` lacks is open."""
    version = _Version(text)
    marks = _Version(source).marks_for(version)
    return _written(text, ((box, marks.get(box, box.open)) for box in version.boxes))


def decoded(content: bytes) -> str:
    return content.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def merge_plans(
    base: bytes, target: bytes, card: bytes, merge: Callable[[bytes, bytes, bytes], bytes | None]
) -> bytes | None:
    """`merge` merges by lines, with the base in the middle. None where more than the marks conflict."""
    versions = [_Version(decoded(content)) for content in (base, target, card)]
    old, theirs, ours = (encoded(version.blank) for version in versions)
    by_lines = merge(theirs, old, ours) if versions[1].boxes else None
    if by_lines is None:
        return None
    text = decoded(by_lines)
    merged = _Version(text)
    before, on_target, of_card = (version.marks_for(merged) for version in versions)
    changed_by_card = {box: mark for box, mark in of_card.items() if mark != before.get(box)}
    changed_on_target = {box: mark for box, mark in on_target.items() if mark != before.get(box)}
    return encoded(_written(text, {**on_target, **changed_by_card, **changed_on_target}.items()))

"""Decides which blocks of a document are tasks. It goes by the first of these that the document has:

1. boxes, and headings such as `Task 3`;
2. numbered headings that name work;
3. the lists under a heading such as `Steps`, or those of a file that holds nothing else.

Anything less is refused, since a guess would turn notes into work.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from board_mcp.workspace.plans.blocks import OutlineNode
from board_mcp.workspace.plans.headings import state_under, subject_of
from board_mcp.workspace.plans.headlines import headline_of
from board_mcp.workspace.plans.tasks import NoPlan

_ASKS_FOR_WORK = re.compile(
    r"(?i)\W*(add|adjust|build|change|clean|configure|convert|create|define|delete|deploy|document|drop|enable"
    r"|expose|extend|extract|fix|generate|handle|implement|install|integrate|introduce|make|migrate|modify|move"
    r"|refactor|register|remove|rename|replace|rewrite|run|set|split|support|switch|test|update|upgrade|use"
    r"|validate|verify|wire|write)\b"
)
_NO_TASK_ID = re.compile(r"(SC|FR|NFR|AC|REQ|CHK)-?\d")
_NOT_WORK = ("checks", "no work", "notes", "dependencies")


def find_tasks(root: OutlineNode) -> set[OutlineNode]:
    """The outermost ones. What stands under each is its own."""
    found = list(_marked(root, is_work=True)) or _numbered_headings(root) or _listed(root)
    if found:
        return set(found)
    checks = [block for block in root.descendants() if subject_of(block.text) == "checks" and block.level]
    if len(checks) == 1 and not any(block.level > 1 for block in root.descendants() if block not in checks):
        found = list(_marked(checks[0], is_work=True))  # a checklist that is the whole file
    if found:
        return set(found)
    if any(block.is_item or block.level > 1 for block in root.descendants()):
        raise NoPlan("its tasks cannot be told from its notes: it has no boxes, and no numbered steps")
    raise NoPlan("it holds no task: no checklist, list or numbered heading")


def has_task_id(block: OutlineNode) -> bool:
    headline = headline_of(block.text)
    return bool(headline.id) and headline.word != "step" and not _NO_TASK_ID.match(headline.id)


def _marked(parent: OutlineNode, *, is_work: bool) -> Iterator[OutlineNode]:
    for label, blocks in lists_under(parent):
        has_boxes = any(block.is_item and block.has_box for block in blocks)
        are_checks = has_boxes and label.rstrip("*_").endswith(":") and subject_of(label) == "checks"
        for block in blocks:
            if block.is_item and (block.has_box or (has_boxes and _stands_for_a_box(block))):
                if block.text and ((is_work and not are_checks) or has_task_id(block)):
                    yield block
            elif not block.is_item and is_work and _is_task_heading(block):
                yield block
            else:
                is_aside = block.level > 1 and _is_aside(block)
                yield from _marked(block, is_work=is_work and not is_aside)


def lists_under(parent: OutlineNode) -> list[tuple[str, list[OutlineNode]]]:
    """Its blocks as text parts them, so that a list is one run. Each comes with the line above it."""
    runs: list[tuple[str, list[OutlineNode]]] = [("", [])]
    for part in parent.content:
        if not isinstance(part, str):
            runs[-1][1].append(part)
        elif part:
            runs.append((part.strip(), []))
    return [run for run in runs if run[1]]


def _is_aside(heading: OutlineNode) -> bool:
    subject = subject_of(heading.text)
    if subject in (
        "notes",
        "dependencies",
    ):  # such a section may go through the tasks again, by their headings
        return not has_boxes_below(heading)
    if subject == "no work" and heading.level > 2 and heading.text.lower().endswith("notes"):
        # Within a phase, these are things to do, or a feature of that name
        return not has_boxes_below(heading)
    is_numbered_work = subject == "checks" and headline_of(heading.text).id and has_boxes_below(heading)
    return subject in _NOT_WORK and not is_numbered_work


def has_boxes_below(heading: OutlineNode) -> bool:
    return any(block.has_box for block in heading.descendants())


def _stands_for_a_box(item: OutlineNode) -> bool:
    """Among boxes, `- ✅ Log in` and `- T007 Log in` are tasks too."""
    is_task = item.mark is not None or re.match(r"T-?\d", headline_of(item.text).id)
    return bool(is_task) and not has_boxes_below(item)


def _is_task_heading(heading: OutlineNode) -> bool:
    """Such as `### Task 3: Log in`, whose boxes are its steps."""
    headline = headline_of(heading.text)
    if not (heading.has_box or headline.word == "task" or re.match(r"(T|TASK|US)-?\d", headline.id)):
        return False
    return not any(
        (block.has_box and has_task_id(block) and not _numbers_a_step(block, headline.id))
        or (block.level and _is_task_heading(block))
        for block in heading.descendants()
    )


def _numbers_a_step(box: OutlineNode, task_id: str) -> bool:
    number = headline_of(box.text).id
    return number.isdigit() and number != task_id


def _numbered_headings(root: OutlineNode) -> list[OutlineNode]:
    """Where several runs of numbers stand side by side, those with a word such as `Step` are the tasks."""
    runs = list(_runs(root))
    named = [run for run in runs if headline_of(run[0].text).word]
    chosen = [heading for run in named or runs for heading in run]
    ids = [(headline_of(heading.text).word, headline_of(heading.text).id) for heading in chosen]
    if len(set(ids)) < len(ids):
        lines = ", ".join(str(run[0].line) for run in (named or runs)[:5])
        raise NoPlan(
            f"its headings are numbered several times over (from lines {lines}), and it has no boxes"
        )
    return [task for heading in chosen for task in _innermost(heading)]


def _numbered_under(parent: OutlineNode) -> list[OutlineNode]:
    return [
        block
        for block in parent.children
        if block.level and headline_of(block.text).id and subject_of(block.text) not in _NOT_WORK
    ]


def _runs(parent: OutlineNode) -> Iterator[list[OutlineNode]]:
    numbered = _numbered_under(parent)
    titles = [headline_of(heading.text) for heading in numbered]
    naming_work = sum(bool(each.word or _ASKS_FOR_WORK.match(each.title)) for each in titles)
    is_under_work = parent.level > 1 and subject_of(parent.text) == "work"
    if numbered and (is_under_work or 2 * naming_work >= len(numbered)):
        yield numbered
    else:
        numbered = []
    for block in parent.children:
        is_aside = block.level > 1 and subject_of(block.text) in _NOT_WORK
        if block.level and block not in numbered and not is_aside:
            yield from _runs(block)


def _innermost(heading: OutlineNode) -> list[OutlineNode]:
    return [task for inner in _numbered_under(heading) for task in _innermost(inner)] or [heading]


def _listed(root: OutlineNode) -> list[OutlineNode]:
    sections = list(_sections(root))
    is_only_lists = not any(
        section.prose or (section.level > 1 and subject_of(section.text) in _NOT_WORK)
        for section in (root, *root.descendants())
        if not section.is_item
    )
    found = []
    for section in sections:
        items = [block for block in section.children if block.is_item and block.text]
        if is_only_lists or state_under(section.text):
            found += items
        elif subject_of(section.text) == "work":
            numbered = [item for item in items if item.number]
            asking = sum(bool(_ASKS_FOR_WORK.match(item.text)) for item in items)
            is_a_task_list = re.search(r"(?i)task|to.?do", section.text) or 2 * asking > len(items)
            if numbered or is_a_task_list:
                found += numbered or items
    return found


def _sections(parent: OutlineNode) -> Iterator[OutlineNode]:
    yield parent
    for block in parent.children:
        if block.level == 1 or (block.level and subject_of(block.text) not in _NOT_WORK):
            yield from _sections(block)

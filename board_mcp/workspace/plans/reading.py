"""Reads a plan's text, in whichever form it is."""

from __future__ import annotations

from collections.abc import Sequence

from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.workspace.plans import blocks
from board_mcp.workspace.plans.blocks import Line
from board_mcp.workspace.plans.cursor import read_todos
from board_mcp.workspace.plans.frontmatter import fields_in
from board_mcp.workspace.plans.markdown import read_markdown
from board_mcp.workspace.plans.ralph import read_prd
from board_mcp.workspace.plans.tasks import NoPlan, ParsedPlan

MOST_CHARACTERS = 20_000_000


def read_plan(text: str, name: str = "Plan") -> ParsedPlan:
    """`name` is its title if it has none of its own. Raises NoPlan or TooDeep."""
    if text.lstrip("\ufeff \t\r\n").startswith("{"):
        plan = ParsedPlan(name)
        read_prd(text, plan)
    else:
        lines = blocks.lines_of(text)
        try:
            plan = _read_lines(_unwrapped(lines), name)
        except NoPlan:
            if not blocks.inside_fence(lines):
                raise
            plan = _read_boxes_in_fence(lines, name)
    for parent in plan.root.family():
        for child in parent.children:
            child.section = "" if parent is plan.root else parent.title
    return plan


def _unwrapped(lines: list[Line]) -> list[Line]:
    """Without the fence that a chat has put around all of it."""
    filled = [line for line in lines if line.text]
    if filled and filled[0].text.startswith(("```", "~~~")) and filled[-1].text.startswith(("```", "~~~")):
        return blocks.inside_fence(lines) or lines
    return lines


def _read_boxes_in_fence(lines: list[Line], name: str) -> ParsedPlan:
    """After a chat's opening words. Without boxes, it may as well be an example."""
    try:
        plan = _read_lines(blocks.inside_fence(lines), name)
        if any(task.box or task.step_boxes for task in plan.root.family()):
            return plan
    except NoPlan:
        pass
    return _read_lines(lines, name)


def _read_lines(lines: Sequence[Line], name: str) -> ParsedPlan:
    plan = ParsedPlan(name)
    front_matter, body = _split(lines)
    document = blocks.parse(body, MAX_DEPTH)
    read_todos(front_matter, plan)
    if not plan.root.children:
        plan.root.text = [line.written for line in front_matter]
        read_markdown(document, plan)
        return plan
    fields = fields_in("\n".join(line.written for line in front_matter))
    plan.is_numbered = False
    plan.root.title, plan.root.is_heading = str(fields.get("name") or name), True
    plan.root.text = [str(fields.get("overview", "")), "", *(line.written for line in body)]
    for block in document.root.descendants():
        if block.has_box:
            plan.doubt("boxes beside the `todos`, kept as description", block.line, block.text)
    return plan


def _split(lines: Sequence[Line]) -> tuple[Sequence[Line], Sequence[Line]]:
    """The front matter and the rest. A file may also begin with a rule."""
    filled = [at for at, line in enumerate(lines) if line.text]
    if len(filled) < 3 or lines[filled[0]].text != "---" or not fields_in(lines[filled[1]].text):
        return [], lines
    end = next((at for at in filled[1:] if lines[at].written == "---"), None)
    return ([], lines) if end is None else (lines[filled[0] + 1 : end], lines[end + 1 :])

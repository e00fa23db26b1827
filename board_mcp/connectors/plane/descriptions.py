"""Changing a task's description without losing what the caller did not see, or did not mean to change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from board_mcp.connectors.plane import writes
from board_mcp.connectors.plane.items import Task, read_html
from board_mcp.connectors.plane.projects import PlaneProject
from board_mcp.connectors.plane.text.splicing import Splice
from board_mcp.connectors.plane.text.to_html import split_blocks
from board_mcp.connectors.plane.text.tree import Tree
from board_mcp.toolkit.answers import fitted, pruned
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.scrubbing import scrub

_ADDED_LATER = 1500  # bytes that an answer may still gain before it is cut to size


def note_reading(task: Task, answer: Json) -> None:
    """Remember whether the caller gets to see the end of the description in this answer."""
    budget = current_call().budget
    if not answer.get("card", answer).get("description"):
        return
    cuts = fitted(pruned(answer), budget - _ADDED_LATER, "").get("cut", {}) if budget else {}
    is_cut = bool(cuts.keys() & {"description", "card.description"})
    cache, name = task.project.plane.cache, f"cut:{task.item['id']}"
    if is_cut != bool(cache.note(name)):
        cache.set_note(name, is_cut or None)


def new_description(
    project: PlaneProject, asked: Mapping[str, Any], task: Task | None, warnings: list[str]
) -> Json:
    """The body's `description_html`, if it changes."""
    html = stored = (task.item.get("description_html") or "") if task else ""
    if "description" in asked and task:
        html = _rewritten(task, asked["description"], warnings)
    elif "description" in asked:
        html = writes.html_for(project, asked["description"])
    if asked.get("appendDescription", "").strip():
        addition = writes.html_for(project, asked["appendDescription"])
        if "description" in asked or not (task and _is_appended_already(task, addition)):
            html = _unwrapped(html) + addition
    warnings += writes.mention_warnings(html, stored)
    return {} if html == stored else {"description_html": html}


def _rewritten(task: Task, markdown: str, warnings: list[str]) -> str:
    old = task.description()
    if old.markdown == markdown.strip():
        return task.item["description_html"] or ""
    blocks = split_blocks(old.markdown)
    if blocks and blocks[-1] not in markdown and task.project.plane.cache.note(f"cut:{task.item['id']}"):
        raise Refusal(
            "DESCRIPTION_CUT",
            f"The description of {task.key} was last read cut, and this text would drop its end. Nothing was"
            " changed. Read it to the end first (`offset` continues it), or use `appendDescription`.",
            field="description",
            next=next_call("plane_get_issue", card=task.key, verbosity="detailed"),
        )
    # What is in Plane already stays as it is; only new text is scrubbed.
    known = set(blocks)
    cleaned = "\n\n".join(block if block in known else scrub(block) for block in split_blocks(markdown))
    splice = Splice(old, cleaned, writes.mentions_for(task.project, markdown))
    if splice.lost:
        warnings.append(f"The blocks that you edited lost {' and '.join(sorted(splice.lost))}.")
    return splice.html


def _is_appended_already(task: Task, addition: str) -> bool:
    """By an earlier call whose answer may have been lost."""
    copies = task.description().markdown.count(read_html(task.project, addition).markdown)
    return copies > writes.as_at_first(task.project, copies, task.item["id"], "append", addition)


def _unwrapped(html: str) -> str:
    """Without the `div` that Plane puts around several blocks, and would put there again."""
    tree = Tree(html)
    return "" if html == "<p></p>" else "".join(map(tree.html, tree.root.blocks()))

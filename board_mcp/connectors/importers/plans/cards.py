"""Turns a plan's tasks into cards. A group of tasks is an epic, and its closing checks are its criteria."""

from __future__ import annotations

import re
import textwrap
from collections import Counter

from board_mcp.board.links.structure import MAX_DEPTH
from board_mcp.board.transfer.records import PlanFile, PlanPlace, TaskName
from board_mcp.board.vocabulary import Role
from board_mcp.connectors.importers.items import storable
from board_mcp.connectors.importers.plans.joining import join_failing_tests, join_sections
from board_mcp.connectors.importers.plans.order import PlanOrder
from board_mcp.connectors.importers.plans.paths import files_of
from board_mcp.connectors.importers.reading import ImportReading, link
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import fold, shorten
from board_mcp.workspace.plans.blocks import TooDeep
from board_mcp.workspace.plans.reading import MOST_CHARACTERS, read_plan
from board_mcp.workspace.plans.tasks import NoPlan, ParsedPlan, PlanTask

_MOST_FILES, _LONGEST_TITLE = 50, 120


def read(reading: ImportReading, text: str, name: str, file: PlanFile) -> None:
    """`name` is the plan's title if it has none of its own."""
    plan = _plan_in(reading, text, name)
    join_failing_tests(plan)
    for card in plan.root.family():
        if card.members and not card.is_done:
            names = ", ".join(member.id or shorten(member.title, 40) for member in card.members)
            reading.joined.append(f"{shorten(card.label, 60)}: {shorten(names, 300)}")
    if file["by"] == "section":
        join_sections(plan, plan.root)
    _set_aside_empty_groups(plan.root)
    order = PlanOrder(plan)
    reading.is_order_assumed = order.is_assumed
    root = plan.root
    has_own_card = root.is_heading or root.criteria or "".join(root.text).strip()
    cards = list(root.family())[0 if has_own_card else 1 :]
    refs = _refs(cards)
    parents = {child: card for card in cards for child in card.children}
    for card in cards:
        links = [link("needs", refs[other]) for other in order.needs[card] if other in refs]
        if card in parents:  # an optional task must not keep its parent open, and with it all that follows
            is_inside = card.is_required or card.state == "cancelled" or not parents[card].is_required
            links.append(link("parent" if is_inside else "relates", refs[parents[card]]))
        if card.state == "paused" and not card.is_group:
            plan.doubt(
                "tasks marked neither open nor done, put in the backlog",
                card.line,
                f"{card.mark} {card.label}",
            )
        reading.place = f"line {card.line}"
        reading.add(ref=refs[card], links=links, plan=_place(card, file), **_fields(card))
    for doubt in sorted(plan.doubts, key=lambda each: each.line):
        reading.losses.add(doubt.what, storable(f"line {doubt.line}: {doubt.text}"))


def _plan_in(reading: ImportReading, text: str, name: str) -> ParsedPlan:
    if len(text) > MOST_CHARACTERS:
        raise reading.fault(f"a plan has at most {MOST_CHARACTERS:,} characters", "TOO_LARGE")
    try:
        return read_plan(text, name)
    except TooDeep as error:
        raise reading.fault(f"line {error} is nested more than {MAX_DEPTH} deep") from None
    except NoPlan as error:
        drafting = command_line("draft", "--from", reading.path)
        raise reading.fault(str(error), "FORMAT_UNKNOWN", next=drafting) from None


def _set_aside_empty_groups(group: PlanTask) -> None:
    """A group with no required work takes the state of what it has."""
    for child in group.children:
        _set_aside_empty_groups(child)
    if group.is_group and group.required_children:
        group.state = "todo"
    elif group.is_group:
        group.state = (
            "cancelled" if all(child.state == "cancelled" for child in group.children) else "backlog"
        )


def _refs(cards: list[PlanTask]) -> dict[PlanTask, str]:
    uses: Counter[str] = Counter()
    refs = {}
    for card in cards:
        title = storable(card.title[:250])
        uses[fold(title)] += 1
        refs[card] = title if uses[fold(title)] == 1 else f"{title} ({uses[fold(title)]})"
    return refs


def _role(card: PlanTask) -> Role:
    if card.state == "cancelled":
        return "cancelled"
    if card.is_done and (not card.is_group or card.required_children):
        return "done"
    if card.is_optional or card.state in ("paused", "backlog"):
        return "backlog"
    return "doing" if card.state == "doing" else "todo"


def _place(card: PlanTask, file: PlanFile) -> PlanPlace:
    def stored(task: PlanTask) -> TaskName:
        name = task.name
        return {
            "id": storable(name["id"]),
            "words": storable(name["words"]),
            "section": storable(name["section"]),
        }

    tasks = [*card.members, *card.checked_groups]
    place: PlanPlace = {"file": file["path"], "line": card.line, "name": stored(card), "role": _role(card)}
    if tasks:
        place["tasks"] = list(map(stored, tasks))
    if file["by"] != "task":
        place["by"] = file["by"]
    return place


def _fields(card: PlanTask) -> Json:
    tasks = card.members or ([] if card.is_group else [card])
    files = dict.fromkeys(path for task in tasks for path in files_of(task))
    stories = dict.fromkeys(story for task in (card, *tasks) for story in task.headline.stories)
    markers = {"parallel": card.headline.is_parallel, "optional": card.is_optional}
    description = re.sub(r"\n{3,}", "\n\n", textwrap.dedent("\n".join(card.text))).strip("\n")
    title = _short_title(card.title)
    if title != card.title:
        description = f"{card.title}\n\n{description}".strip()
    return {
        "id": storable(card.name["id"]),
        "title": storable(title),
        "description": storable(description),
        "type": "epic" if card.is_group else "",
        "role": _role(card),
        "reason": f"The plan marks it {card.mark}." if card.state == "cancelled" and card.mark else "",
        "labels": [*stories, *(name for name, is_set in markers.items() if is_set)],
        "criteria": [{"text": storable(each["text"]), "done": each["done"]} for each in card.criteria],
        "files": list(map(storable, files))[:_MOST_FILES],
    }


def _short_title(text: str) -> str:
    """A task in spec-kit is often a whole paragraph."""
    if len(text) <= _LONGEST_TITLE:
        return text
    clause = re.match(r".{20,}?(?=[.:;] | [(—])", text[:_LONGEST_TITLE])
    return clause[0] if clause else shorten(text, _LONGEST_TITLE)

"""What each card waits for: what its plan states, and what is numbered before it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.plans.headlines import TaskReference
from board_mcp.workspace.plans.tasks import ParsedPlan, PlanTask

_STORY = re.compile(r"(?i)\buser story (\d+)|\bUS(\d+)\b")


class PlanOrder:
    def __init__(self, plan: ParsedPlan) -> None:
        self._plan = plan
        self._cards = list(plan.root.family())
        self._places = {card: at for at, card in enumerate(self._cards)}
        self.needs: dict[PlanTask, dict[PlanTask, None]] = {card: {} for card in self._cards}
        self.is_assumed = False  # whether any card waits only because of its number
        self._named: list[tuple[PlanTask, PlanTask]] = []  # each task that has an id, with its card
        self._ids: dict[tuple[str, str], list[int]] = {}
        self._sub_tasks: dict[PlanTask, list[PlanTask]] = {}
        self._index()
        self._add_stated()
        for card in self._cards:
            if plan.is_numbered and (card is plan.root or _is_numbered(card)):
                self._add_numbered(card)

    def _index(self) -> None:
        for card in self._cards:
            if card.follows:
                self._sub_tasks.setdefault(card.follows, []).append(card)
            for task in (*card.members, card):
                keys = [("phase" if task.headline.is_phase else "", fold(task.id))] if task.id else []
                if task.is_heading and (story := _STORY.search(task.label)) and task.id:
                    keys.append(("story", story[1] or story[2]))
                for key in keys:
                    self._ids.setdefault(key, []).append(len(self._named))
                self._named.append((task, card))

    def _find(self, reference: TaskReference, near: PlanTask) -> list[PlanTask]:
        """Where numbers begin again in each section, the nearest is meant."""
        ends = []
        for name in (fold(reference.first), fold(reference.last)):
            places = self._ids.get((reference.kind, name)) or self._ids.get((reference.kind, f"t{name}"))
            if not places:
                return []
            ends.append(min(places, key=lambda at: self._distance(self._named[at][0], near)))
        like = self._named[ends[0]][0].is_heading
        span = self._named[ends[0] : ends[1] + 1]
        cards = [card for task, card in span if task.id and task.is_heading == like]
        return [each for card in dict.fromkeys(cards) for each in (card, *self._sub_tasks.get(card, ()))]

    @staticmethod
    def _distance(task: PlanTask, near: PlanTask) -> tuple[bool, int]:
        return task.section != near.section, abs(task.line - near.line)

    def _add_stated(self) -> None:
        for card in self._cards:
            if card.follows in self.needs and card.follows:
                self.needs[card][card.follows] = None
            for reference in card.needs:
                needed = self._find(reference, card)
                if not needed:
                    self._plan.doubt(
                        "dependencies on ids that the plan does not have", card.line, reference.first
                    )
                for other in needed:
                    self._add(card, other)
        for waiting, reference in self._plan.needs:
            for card in self._find(waiting, self._plan.root):
                for other in self._find(reference, card):
                    self._add(card, other)

    def _add(self, card: PlanTask, needed: PlanTask) -> None:
        is_later = self._places[needed] > self._places[card]
        # A test that was joined with later work is written then, and nothing before that waits for it.
        if (
            needed is card
            or (is_later and needed.members)
            or (card.follows and needed.follows is card.follows and is_later)
        ):
            return
        if not (card.is_group and needed in card.family()) and not (
            needed.is_group and card in needed.family()
        ):
            self.needs[card][needed] = None

    def _add_numbered(self, group: PlanTask) -> None:
        """Each step waits for the one before it. A step is one task, or neighbours that are marked parallel."""
        former: list[PlanTask] = []
        step: list[PlanTask] = []
        seen: set[tuple[str, str]] = set()
        section = group
        for parent, card in _numbered_under(group):
            name = (card.headline.word, card.id)
            if parent is not section and name in seen:  # a list of its own, under another heading
                former, step, seen = [], [], set()
            section = parent
            seen.add(name)
            if step and not (_is_parallel(card) and _is_parallel(step[-1])):
                still_open = [earlier for earlier in step if not earlier.is_done]
                # What is done out of turn does not let the rest jump the queue.
                skipped = [] if still_open else [earlier for earlier in former if not earlier.is_done]
                former, step = [*step, *skipped], []
            waits_for_later = any(self._places[other] > self._places[card] for other in self.needs[card])
            self.needs[card].update(dict.fromkeys(former))
            self.is_assumed = self.is_assumed or bool(former)
            if not waits_for_later:
                step.append(card)


def _is_numbered(card: PlanTask) -> bool:
    return bool(card.id)


def _numbered_under(group: PlanTask) -> Iterator[tuple[PlanTask, PlanTask]]:
    """Each with its parent. A plain heading gives no order, so the numbers go on across it."""
    for child in group.required_children:
        if _is_numbered(child) or any(member.id for member in child.members):
            yield group, child
        else:
            yield from _numbered_under(child)


def _is_parallel(card: PlanTask) -> bool:
    """spec-kit's stories are independent of each other."""
    if card.is_heading and card.headline.is_phase and "user story" in fold(card.title):
        return True
    if card.members and not card.headline.is_parallel:
        return all(member.headline.is_parallel for member in card.members)
    return card.headline.is_parallel

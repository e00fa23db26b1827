"""A plan as every form is read into: a tree of tasks, and what was doubtful."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from board_mcp.board.transfer.records import ImportedCriterion, TaskName
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.plans.headlines import Headline, TaskReference
from board_mcp.workspace.plans.marks import Box, TaskState

_LONGEST_WORDS = 300
WHOLE_PLAN: TaskName = {"id": "", "words": "(the whole plan)", "section": ""}  # whatever its title is


class NoPlan(Exception):
    """Says why the tasks cannot be told."""


class PlanTask:
    """A task, or a group of them."""

    def __init__(self, headline: Headline, line: int, state: TaskState = "todo") -> None:
        self.headline = headline
        self.id = headline.id
        self.title = " ".join(headline.title.split())
        self.line = line
        self.state = state
        self.mark = ""  # as it was spelled
        self.section = ""  # the title of what it stands under
        self.is_group = False  # it has no work but its children's, and its closing checks
        self.is_heading = False
        self.is_whole = False
        self.is_optional = False
        self.box: Box | None = None
        self.step_boxes: list[Box] = []
        self.text: list[str] = []
        self.criteria: list[ImportedCriterion] = []
        self.needs: list[TaskReference] = []
        self.children: list[PlanTask] = []
        self.follows: PlanTask | None = None  # the task whose sub-task it is, if that has work of its own
        self.members: list[PlanTask] = []  # of a card that several tasks were joined into
        # Of such a card: the groups whose closing checks it took over
        self.checked_groups: list[PlanTask] = []

    @property
    def name(self) -> TaskName:
        if self.is_whole:
            return WHOLE_PLAN
        shown = f"{self.headline.word.capitalize()} {self.id}" if self.headline.is_phase else self.id
        return {
            "id": shown[:_LONGEST_WORDS],
            "words": self.title[:_LONGEST_WORDS],
            "section": self.section[:_LONGEST_WORDS],
        }

    @property
    def label(self) -> str:
        return f"{self.name['id']} {self.title}".strip()

    @property
    def is_required(self) -> bool:
        return not self.is_optional and self.state not in ("cancelled", "backlog")

    @property
    def required_children(self) -> list[PlanTask]:
        return [child for child in self.children if child.is_required]

    @property
    def is_done(self) -> bool:
        if not all(criterion["done"] for criterion in self.criteria):
            return False
        if self.is_group:
            return all(child.is_done for child in self.required_children)
        return self.state == "done"

    def family(self) -> Iterator[PlanTask]:
        yield self
        for child in self.children:
            yield from child.family()

    def leaves(self) -> list[PlanTask]:
        """The work that it stands for."""
        if self.is_group:
            return [leaf for child in self.required_children for leaf in child.leaves()]
        return self.members or [self]


class Doubt(NamedTuple):
    what: str
    line: int
    text: str


class ParsedPlan:
    def __init__(self, name: str) -> None:
        self.root = PlanTask(Headline(name), 1)
        self.root.is_group = self.root.is_whole = True
        self.doubts: list[Doubt] = []
        self.needs: list[tuple[TaskReference, TaskReference]] = []  # that a section on dependencies states
        self.is_numbered = True  # whether its ids give an order

    def doubt(self, what: str, line: int, text: str) -> None:
        self.doubts.append(Doubt(what, line, shorten(" ".join(text.split()), 100)))

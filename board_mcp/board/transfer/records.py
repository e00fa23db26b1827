"""The common record: a card from another tool, as every reader gives it."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict

from board_mcp.board.vocabulary import CardType, Priority, Role, Title
from board_mcp.toolkit.declare import Limit

MOST_CARDS = 500_000
MOST_BYTES = 500 * 2**20
MOST_ROW_BYTES = 2**30  # of an export of our own, whose attached files may have any size
LAST_MOMENT = 253_402_300_799_999  # the end of the year 9999

Text = Annotated[str, Limit(MOST_BYTES)]
Short = Annotated[str, Limit(500)]  # what is indexed must fit an entry of either engine's indexes
Moment = Annotated[int, Limit(LAST_MOMENT)]
Many = Limit(MOST_CARDS)
# From the card that holds the link: it needs, blocks, duplicates or was discovered from the other.
LinkKind = Literal[
    "parent", "child", "needs", "blocks", "relates", "duplicates", "duplicated-by", "discovered-from"
]


class ImportedCriterion(TypedDict):
    text: Annotated[str, Limit(MOST_BYTES, 1)]
    done: bool


class ImportedLink(TypedDict):
    kind: LinkKind
    to: Short  # a `ref`, in this file or in an earlier one from the same source


class ImportedAttachment(TypedDict):
    name: Text
    url: Text


class Said(TypedDict):
    text: Text


class ImportedNote(Said, total=False):
    by: Short
    at: Moment


class ImportedDecision(ImportedNote, total=False):
    rationale: Text


class ImportedSprint(TypedDict, total=False):
    name: Short
    goal: Text
    start: Short
    end: Short


class TaskName(TypedDict):
    """What a plan's task is known by."""

    id: Short
    words: Short
    section: Short  # the heading above it


class PlanFile(TypedDict):
    path: Text  # from the repository's root, if it is in it
    by: Short  # task or section: what a card is made of


class PlanPosition(TypedDict):
    file: Text
    line: int
    name: TaskName
    role: Role  # as the file has it


class PlanPlace(PlanPosition, total=False):
    tasks: Annotated[list[TaskName], Many]  # of a card that several were joined into
    by: Short


class Identified(TypedDict):
    ref: Short  # the same in every export from that tool, so that the card is known again
    title: Title


class Record(Identified, total=False):
    id: Short  # as that tool's users know it
    url: Text
    description: Text
    status: Short
    role: Role  # where the tool says what the status means
    archived: bool
    type: CardType
    priority: Priority
    labels: Annotated[list[Short], Many]
    assignee: Short
    alsoAssigned: Annotated[list[Short], Many]
    creator: Short
    created: Moment
    started: Moment
    updated: Moment
    closed: Moment
    reason: Text  # why it was closed
    due: Short
    points: Annotated[float, Limit(10_000)]
    sprint: Short
    criteria: Annotated[list[ImportedCriterion], Many]
    files: Annotated[list[Short], Limit(50)]
    comments: Annotated[list[ImportedNote], Many]
    links: Annotated[list[ImportedLink], Many]
    attachments: Annotated[list[ImportedAttachment], Many]
    plan: PlanPlace

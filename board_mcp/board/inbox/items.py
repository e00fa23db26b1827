"""What the inbox lists, and what each of its sources gives."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import Card
from board_mcp.board.gate.records import Finding, RunView
from board_mcp.toolkit.system.clock import timestamp
from board_mcp.toolkit.system.text import shorten

Kind = Literal["question", "approval", "review", "landing", "stalled", "blocked"]
PROGRAM = "board-mcp"  # begins each `next`; where the user's installation is known, that takes its place


class ShownRemark(TypedDict, total=False):
    number: int
    by: str
    url: str
    text: str
    file: str | None
    line: int | None


class Item(TypedDict, total=False):
    id: str  # the same for as long as it waits
    kind: Kind
    card: str | None
    title: str | None
    at: str
    by: str | None
    text: str
    next: str  # the command that settles it
    number: int
    options: list[str]
    failingRun: RunView
    held: list[Finding]  # the first few
    heldCount: int
    pullRequest: str
    request: str
    capability: str
    machine: str
    remarks: list[ShownRemark]
    state: str  # of a landing or a pull request
    cause: str | None
    order: int  # `at` in milliseconds, which is not sent


class Found(NamedTuple):
    total: int
    items: Iterable[Item]  # oldest first, up to the limit; made only as far as they are read


class Waiting(NamedTuple):
    total: int
    items: list[Item]


def item(kind: Kind, card: Card | None, at: int, text: str, *command: str, name: object = "") -> Item:
    """`name` tells apart those of one kind and card, where their time does not."""
    return {
        "id": f"{kind}:{card.key if card else ''}:{name or at}",
        "kind": kind,
        "card": card.key if card else None,
        "title": shorten(card.title, 100) if card else None,
        "at": timestamp(at),
        "order": at,
        "text": text,
        "next": shlex.join([PROGRAM, *command]),
    }

"""The types of a card as callers see it. `rows.FIELDS` says where each field comes from."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board.cards.attachments import Attachment
from board_mcp.board.cards.card import Criterion
from board_mcp.board.cards.history import Note
from board_mcp.board.claims.claim import Holder
from board_mcp.board.code.landings import Landing
from board_mcp.board.code.records import CardPull, Commit
from board_mcp.board.crew.attempts import CardUsage
from board_mcp.board.gate.records import CompletionView, Finding, RunView
from board_mcp.board.inbox.conversation import Question
from board_mcp.board.links.relations import Progress
from board_mcp.board.transfer.origins import CardOrigin


class Mention(TypedDict, total=False):
    key: str
    title: str
    column: str


class Blocker(Mention, total=False):
    assignee: str
    claim: Holder
    blocked: str
    waitsFor: list[str]
    held: list[Finding]


class CardView(TypedDict, total=False):
    key: str
    title: str
    column: str
    role: str
    type: str | None
    priority: str
    labels: list[str] | None
    assignee: str | None
    claim: Holder | None
    ready: bool | None
    waitsFor: list[str] | None
    blocked: str | None
    landing: Landing | None
    verified: str | None
    proof: str | None
    held: list[Finding] | None
    sentBack: list[Note]
    questions: list[Question]
    points: float | None
    due: str | None
    sprint: str | None
    area: str | None
    platform: str | None
    repository: str | None
    severity: str | None
    files: list[str] | None
    description: str
    criteria: list[Criterion] | None
    validationCommands: list[str] | None
    unverifiedClaims: list[str] | None
    residualRisks: list[str] | None
    knownLimitations: list[str] | None
    securityNotes: list[str] | None
    parent: str | None
    epic: str | None
    dependsOn: list[str]
    blockers: list[Blocker]
    dependents: list[Mention]
    dependentCount: int | None
    children: list[Mention]
    childCount: int | None
    progress: Progress | None
    relations: dict[str, list[Mention]]
    neighbours: list[Mention]
    attachments: list[Attachment]
    comments: list[Note]
    commentCount: int | None
    branch: str | None
    commits: list[Commit]
    pullRequests: list[CardPull]
    validation: RunView | None
    completion: CompletionView | None
    review: CompletionView | None  # the completion that is held
    earlierAttempts: list[CompletionView]
    usage: CardUsage | None
    origin: CardOrigin | None
    createdBy: str | None
    createdAt: str
    updatedAt: str
    closedAt: str | None
    revision: int | None
    history: list[Note]


class Consequences(TypedDict, total=False):
    """What a change of one card did to others."""

    unblocked: list[Mention]  # open cards that waited before it, and that nothing holds back now
    moreUnblocked: int | None
    epicsClosed: list[str]

"""All that an agent needs to start a card, in one answer."""

from __future__ import annotations

from typing import TypedDict

from board_mcp.board import decisions
from board_mcp.board.cards.card import Card, load_body, load_card, load_cards
from board_mcp.board.cards.fields import TEXT_LISTS
from board_mcp.board.cards.history import Note
from board_mcp.board.cards.rows import describe
from board_mcp.board.cards.shapes import CardView, Mention
from board_mcp.board.claims.claim import Holder, Site, select_claims
from board_mcp.board.claims.overlap import Occupied
from board_mcp.board.decisions import Decision
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.inbox.conversation import Question, questions_of, reasons_for_return
from board_mcp.board.inbox.unread import read_with_briefing
from board_mcp.board.links.structure import ancestors, dependency_ids
from board_mcp.board.transaction import Board
from board_mcp.board.transfer.plans.places import PlanBriefing, plan_briefing
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import shorten

_CARD_FIELDS = (
    *("key", "title", "column", "type", "priority", "labels", "due", "waitsFor", "description", "criteria"),
    *(
        *TEXT_LISTS,
        "sprint",
        "area",
        "platform",
        "repository",
        "severity",
        "files",
        "relations",
        "attachments",
        "children",
        "earlierAttempts",
        "held",
    ),
)
_MOST_PREREQUISITES = 12
_EXCERPT = 800


class HowClaimed(TypedDict, total=False):
    resumed: bool | None
    takenFrom: Holder | None


class Parent(TypedDict):
    key: str
    title: str
    description: str


class Prerequisite(TypedDict, total=False):
    key: str
    title: str
    state: str
    verified: str | None
    proof: str | None
    reason: str | None  # for cancelling it
    report: str
    amendments: list[str]
    unverifiedClaims: list[str] | None
    knownLimitations: list[str] | None
    residualRisks: list[str] | None
    changedFiles: list[str]
    branch: str | None
    inThisWorktree: bool | str


class Briefing(HowClaimed, total=False):
    """With no card to give, it has only `reason`."""

    sentBack: list[Note]
    questions: list[Question]
    card: CardView
    plan: PlanBriefing | None
    parent: Parent | None
    partOf: list[Parent]  # the ancestors above the parent that say something, such as a plan's introduction
    prerequisites: list[Prerequisite]
    morePrerequisites: list[str]
    dependents: list[Mention]
    comments: list[Note]
    context: str | None
    decisions: list[Decision]
    toComplete: str
    knownFailures: list[str]  # tests that fail on the target too; a person has accepted them
    commitStyle: list[str]  # the project's last subjects
    warnings: list[str]
    workIsAt: Site  # if that may be elsewhere than the caller is; the workspace half follows it
    worktree: str
    branch: str
    base: str
    repository: str
    setup: list[str]
    reason: str
    holding: str
    next: str


def briefing(board: Board, claimed: Card, site: Site, how_claimed: HowClaimed) -> Briefing:
    card = load_card(board, claimed.id)
    line = ancestors(board, card)
    needed = list(dict.fromkeys(n for member in (card, *line) for n in dependency_ids(board, member.id)))
    prerequisites = load_cards(board, needed[:_MOST_PREREQUISITES])
    decided = decisions.relevant_to(board, card, [*(ancestor.id for ancestor in line), *needed[:100]])
    view = describe(board, card, (*_CARD_FIELDS, "dependents"))
    dependents = view.pop("dependents")
    return {
        "sentBack": reasons_for_return(board, card),
        "questions": questions_of(board, card),
        "card": view,
        "plan": plan_briefing(board, [card, *line]),
        "resumed": how_claimed.get("resumed"),
        "takenFrom": how_claimed.get("takenFrom"),
        "parent": _parent(board, line[0]) if line else None,
        "partOf": [above for above in (_parent(board, each) for each in line[1:]) if above["description"]],
        "prerequisites": [_prerequisite(board, prerequisite) for prerequisite in prerequisites],
        "morePrerequisites": list(map(board.key, needed[_MOST_PREREQUISITES:])),
        "dependents": [{"key": other["key"], "title": other["title"]} for other in dependents],
        "comments": read_with_briefing(board, card),
        "context": board.setting("context"),
        "decisions": decided,
        "toComplete": "This needs board-mcp on the machine that has the code. From here, move the card to review.",
        "warnings": [
            *(
                f"{other.key} was cancelled, so its work was not done."
                for other in prerequisites
                if other.state == "cancelled"
            ),
            *(
                f"Decision {d['id']} is unverified: check it before relying on it."
                for d in decided
                if d["confidence"] == "unverified"
            ),
            *_neighbours(board, card, site),
            *_overlaps(board, card, view["files"]),
        ],
    }


def _parent(board: Board, parent: Card) -> Parent:
    whole = load_body(board, parent).description
    description = shorten(whole, 2000)
    if description != whole:
        description += f" (The rest: {next_call('get_card', card=parent.key, verbosity='detailed')})"
    return {"key": parent.key, "title": parent.title, "description": description}


def _prerequisite(board: Board, card: Card) -> Prerequisite:
    view: Prerequisite = {
        "key": card.key,
        "title": card.title,
        "state": card.state,
        "verified": card.verified,
        "proof": card.proof,
    }
    if card.state == "cancelled":
        query = (
            "SELECT text FROM events WHERE card_id = ? AND to_state = 'cancelled' AND text IS NOT NULL"
            " ORDER BY id DESC"
        )
        return {**view, "reason": board.db.value(query, card.id)}
    if not card.ground:
        return view
    record, notes = completion_records(board, card, 1)[0], load_body(board, card).lists
    return {
        **view,
        "report": shorten(record.get("report") or record.get("reason", ""), _EXCERPT),
        "amendments": [
            shorten(amendment["text"], _EXCERPT) for amendment in record.get("amendments", [])[-3:]
        ],
        "unverifiedClaims": notes.get("unverifiedClaims"),
        "knownLimitations": notes.get("knownLimitations"),
        "residualRisks": notes.get("residualRisks"),
        "changedFiles": record.get("changedFiles", [])[:8],
        "branch": record.get("branch"),
    }


def _overlaps(board: Board, card: Card, files: list[str] | None) -> list[str]:
    clashes = Occupied(board).clashes(card.id, card.repository, files) if files else []
    return [
        f"{claim.key}, held by {claim.holder_name}, may also change {', '.join(shared[:3])}."
        for claim, shared in clashes[:5]
    ]


def _neighbours(board: Board, card: Card, site: Site) -> list[str]:
    claims = select_claims(
        board,
        "AND h.worktree = ? AND h.card_id <> ? AND (SELECT state FROM cards WHERE id = h.card_id) = 'doing'"
        " ORDER BY h.card_id DESC LIMIT 10",
        *(site["worktree"], card.id),
    )
    others = [f"{claim.key} by {claim.holder_name}" for claim in claims if claim.is_live]
    if not site["worktree"] or not others:
        return []
    return [
        f"Another agent may be working in this worktree ({', '.join(others[:3])}). Its edits void your receipt,"
        " and yours its: release this card and claim it with worktree: true. If that is you, finish one card first."
    ]

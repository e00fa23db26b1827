"""The board's side of landing: what the workspace needs to know of a card, and what it reports back."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_card, save
from board_mcp.board.cards.shapes import Consequences
from board_mcp.board.claims.claim import select_claims
from board_mcp.board.claims.work import latest_work
from board_mcp.board.code.content import BranchName, Sha, Work
from board_mcp.board.code.landings import (
    PENDING,
    Landing,
    LandingState,
    landing_view,
    landings_of,
    own_branch,
)
from board_mcp.board.code.records import Commit, CommitFacts, commit_facts
from board_mcp.board.code.returns import conflicting_files
from board_mcp.board.code.steps import add_commits
from board_mcp.board.code.work_steps import stack_below
from board_mcp.board.crew.summaries import record_red_target
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.gate.records import CheckResult, CompletionRecord
from board_mcp.board.inbox.approvals import forget_request_to_land
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.inbox.sending_back import send_back
from board_mcp.board.links import readiness
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Limit, Markdown, Name, Prose, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import compact

MOST_AT_ONCE = 500
MOST_WATCHED = 2000  # landed cards, for a target that loses them
Names = Annotated[list[Annotated[str, Limit(4096)]], Limit(50)]


class PendingLanding(TypedDict):
    key: str
    state: LandingState
    target: str  # empty where no branch was made for the card
    worktree: str
    branch: str
    fingerprint: str


class CardToLand(PendingLanding):
    title: str
    role: str
    isHeld: bool
    landing: Landing | None
    hasLandedBefore: bool
    ownBranch: str  # the one that was made for it; its agent may have switched to another
    builtOn: list[str]  # the open cards whose branches its own was made from or is
    followedBy: list[str]  # the open cards that are claimed in its checkout
    head: str  # a commit with its completed content, where one is known
    work: Work | None
    cardChecks: list[str]
    forCommit: CommitFacts
    hasSettledConflict: bool


class OnTarget(TypedDict):
    """A card that has landed, and may have been reverted since."""

    key: str
    state: LandingState
    target: str
    commit: str
    since: int  # when it became done


class _NewsRequired(TypedDict):
    key: CardRef
    fingerprint: Sha  # of the completion that it is about
    state: LandingState


class LandingNews(_NewsRequired, total=False):
    target: BranchName
    head: Sha
    commit: Commit
    checks: list[CheckResult]
    cause: Name
    problem: Markdown
    corrects: Sha  # the commit that it was known to have landed as


class Recorded(Consequences, total=False):
    landing: Landing


class Return(TypedDict, total=False):
    """What a briefing says of a failed landing, beside its reason."""

    cause: Name
    files: Names
    failing: Names
    landedFirst: Names
    log: Markdown


@step(effect=Effect.READ)
def pending_landings(board: Board) -> list[PendingLanding]:
    """Done cards whose code has not landed, oldest first; of very many, the newest."""
    ids = board.db.column(
        f"SELECT c.id FROM landings l CROSS JOIN cards c WHERE {PENDING} AND c.id = l.card_id AND c.state = 'done'"
        " ORDER BY l.holds DESC, l.at DESC LIMIT ?",
        *(board.id, MOST_AT_ONCE),
    )
    cards = sorted((load_card(board, card_id) for card_id in ids), key=lambda card: (card.closed_at, card.id))
    landings = landings_of(board, ids, whole=True)
    return [
        _pending(card, _record_of(board, card), landings[card.id], latest_work(board, card.id))
        for card in cards
    ]


def _record_of(board: Board, card: Card) -> CompletionRecord:
    return completion_records(board, card, 1)[0] if card.state == "done" and card.ground else {}


def _pending(card: Card, record: CompletionRecord, landing: Landing, work: Work | None) -> PendingLanding:
    return {
        "key": card.key,
        "state": landing.get("state", "uncommitted"),
        "target": landing.get("target", ""),
        "worktree": work["worktree"] if work else "",
        "branch": record.get("branch", ""),
        "fingerprint": record.get("fingerprint", ""),
    }


@step(effect=Effect.READ)
def landed_from_clone(board: Board, clone: Name) -> list[OnTarget]:
    """The newest cards that were written in a clone, and that name their commit on the target."""
    rows = board.db.rows(
        "SELECT l.* FROM landings l WHERE l.board_id = ? AND l.landed_at IS NOT NULL"
        " AND l.state IN ('landed', 'reverted') AND l.landed_as IS NOT NULL"
        " AND EXISTS (SELECT 1 FROM card_work w WHERE w.card_id = l.card_id AND w.clone || '' = ?)"
        " AND (SELECT state FROM cards WHERE id = l.card_id) = 'done' ORDER BY l.landed_at DESC LIMIT ?",
        *(board.id, clone, MOST_WATCHED),
    )
    return [
        {
            "key": board.key(row["card_id"]),
            "state": row["state"],
            "target": row["target"],
            "commit": row["landed_as"],
            "since": row["at"],
        }
        for row in rows
    ]


@step(effect=Effect.READ)
def cards_to_land(board: Board, cards: Annotated[list[CardRef], Limit(MOST_AT_ONCE)]) -> list[CardToLand]:
    return [card_to_land(board, find_card(board, card)) for card in cards]


def card_to_land(board: Board, card: Card) -> CardToLand:
    record = _record_of(board, card)
    row = board.db.row("SELECT * FROM landings WHERE card_id = ?", card.id)
    landing = landing_view(row, whole=True) if row else None
    branch = record.get("branch", "")
    work = latest_work(board, card.id) if record.get("fingerprint") else None
    made = own_branch(board, card, branch, work["worktree"] if work else "")
    stack = stack_below(board, card, made.name if made else branch)
    has_landed_before = bool(row and row["landed_at"])
    later_claims = select_claims(board, "AND h.worktree = ?", work["worktree"]) if work else []
    return {
        **_pending(card, record, landing or {}, work),
        "target": row["target"] if row and has_landed_before else stack.target,
        "title": card.title,
        "role": card.state,
        "isHeld": hold_on(board, card) is not None,
        "landing": landing,
        "hasLandedBefore": has_landed_before,
        "ownBranch": made.name if made else "",
        "builtOn": [owner.key for owner in stack.owners if not owner.closed],
        "followedBy": [claim.key for claim in later_claims],
        "head": (row["head"] or "") if row else "",
        "work": work,
        "cardChecks": record.get("cardChecks", []),
        "forCommit": commit_facts(board, card, record),
        "hasSettledConflict": bool(conflicting_files(board, card)),
    }


def _as_completed(board: Board, key: str, fingerprint: str) -> Card | None:
    """Git ran between two steps, so the card may have been reopened or deleted, and even completed again."""
    card = find_card(board, key, deleted_too=True)
    is_same = card.state == "done" and _record_of(board, card).get("fingerprint", "") == fingerprint
    return card if is_same else None


@step(effect=Effect.READ)
def still_done(board: Board, fingerprints: dict[str, str]) -> dict[str, Landing]:
    """The cards, of these, that are done with that completion."""
    cards = [card for key, given in fingerprints.items() if (card := _as_completed(board, key, given))]
    landings = landings_of(board, [card.id for card in cards], whole=True)
    return {card.key: landings.get(card.id, {}) for card in cards}


@step(effect=Effect.WRITE)
def record_landings(
    board: Board, news: Annotated[list[LandingNews], Limit(MOST_AT_ONCE)]
) -> dict[str, Recorded]:
    """By key. News of an earlier completion is passed over, and only a correction follows `landed`."""
    recorded: dict[str, Recorded] = {}
    for item in news:
        if card := _as_completed(board, item["key"], item["fingerprint"]):
            recorded[card.key] = _record(board, card, item)
    return recorded


def _record(board: Board, card: Card, news: LandingNews) -> Recorded:
    before = landings_of(board, [card.id], whole=True).get(card.id, {})
    state, was_landed = news["state"], before.get("state") == "landed"
    if "corrects" in news:
        is_outdated = news["corrects"] != before.get("commit")
    else:
        is_outdated = was_landed and not news.get("checks")
    if is_outdated or not before:
        return {"landing": before}
    given: dict[str, object] = {"target": news.get("target"), "head": news.get("head")}
    if "commit" in news:
        given["landed_as"] = news["commit"]["sha"]
        add_commits(board, card, [news["commit"]])
    if news.get("checks"):
        given["run"] = compact({"steps": news["checks"]})
        record_red_target(board, "", news.get("target", ""), "")
    if state == "landed":
        given["landed_at"] = board.now
    elif was_landed:
        given["holds"] = 1  # no checkout has its code any more
    board.db.update(
        "landings",
        {"card_id": card.id},
        state=state,
        cause=news.get("cause"),
        problem=news.get("problem"),
        **{name: value for name, value in given.items() if value},
    )
    save(board, card)
    if state == "landed" and not was_landed:
        board.record(card.id, "landed", news.get("target"), sha=given.get("landed_as"))
        forget_request_to_land(board, card)
    elif news.get("problem") and news["problem"] != before.get("problem"):
        board.record(card.id, "landing_waits", news["problem"], cause=news.get("cause"))
    freed = readiness.refresh_around(board, card) if was_landed != (state == "landed") else []
    landing = landings_of(board, [card.id], whole=True)[card.id]
    return {"landing": landing, **states.consequences(board, freed)}


@step(effect=Effect.WRITE)
def return_card(board: Board, card: CardRef, fingerprint: Sha, reason: Prose, facts: Return) -> None:
    """Reopen a card that cannot land as it is, for its author."""
    if target := _as_completed(board, card, fingerprint):
        send_back(board, target, reason, (), **facts)


@step(effect=Effect.WRITE, only="person")
def settle_landing(board: Board, card: CardRef, reason: Prose) -> Recorded:
    """For code that reached the target in a form that git cannot recognise, or that is not needed there."""
    target = find_card(board, card)
    if landings_of(board, [target.id], whole=False).get(target.id, {}).get("state", "landed") == "landed":
        raise Refusal("NOTHING_TO_LAND", f"{target.key} has no code that waits to land.")
    board.db.update(
        "landings",
        {"card_id": target.id},
        state="landed",
        landed_as=None,
        cause="SETTLED_BY_HAND",
        problem=reason,
    )
    board.record(target.id, "landed", reason, byHand=True)
    forget_request_to_land(board, target)
    save(board, target)
    landing = landings_of(board, [target.id], whole=True)[target.id]
    return {"landing": landing, **states.consequences(board, readiness.refresh_around(board, target))}

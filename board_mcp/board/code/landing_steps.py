"""The board's side of landing: what the workspace needs to know of a card, and what it reports back."""

from __future__ import annotations

from typing import Annotated, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, load_card, save
from board_mcp.board.cards.shapes import Consequences
from board_mcp.board.claims.claim import select_claims
from board_mcp.board.claims.stints import Stint, stints_not_done, stints_of
from board_mcp.board.code.content import Changes, Code
from board_mcp.board.code.landings import PENDING, Landing, LandingState, base_of, landings_of
from board_mcp.board.code.steps import BranchName, Commit, Sha, add_commits
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.gate.records import CheckResult, CompletionRecord
from board_mcp.board.inbox.approvals import forget_request_to_land
from board_mcp.board.inbox.holds import hold_on
from board_mcp.board.inbox.sending_back import send_back
from board_mcp.board.links import readiness
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.toolkit.declare import Effect, Json, Limit, Markdown, Name, Prose, step
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import compact

MOST_AT_ONCE = 500
_DEEPEST_STACK = 20
Names = Annotated[list[Annotated[str, Limit(4096)]], Limit(50)]


class Pending(TypedDict):
    key: str
    state: LandingState
    target: str  # empty where no branch was made for the card
    worktree: str
    branch: str
    fingerprint: str


class CardToLand(Pending):
    title: str
    role: str
    isHeld: bool
    landing: Landing | None
    hasOwnBranch: bool
    builtOn: list[str]  # the open cards whose branches its own was made from or is
    followedBy: list[str]  # the open cards that are claimed in its checkout
    head: str  # a commit with its completed content, where one is known
    code: Code  # its worktree's, at the completion
    files: Changes
    isWhole: bool  # whether `files` has them all
    dirty: dict[str, str]  # what was uncommitted before it, and is not its own
    cardChecks: list[str]


class _NewsRequired(TypedDict):
    key: CardRef
    fingerprint: Sha  # of the completion that it is about
    state: LandingState


class News(_NewsRequired, total=False):
    target: BranchName
    head: Sha
    commit: Commit
    checks: list[CheckResult]
    cause: Name
    problem: Markdown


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
def pending_landings(board: Board) -> list[Pending]:
    """Done cards whose code has not landed, oldest first; of very many, the newest."""
    ids = board.db.column(
        f"SELECT c.id FROM landings l CROSS JOIN cards c WHERE {PENDING} AND c.id = l.card_id AND c.state = 'done'"
        " ORDER BY l.holds DESC, l.at DESC LIMIT ?",
        *(board.id, MOST_AT_ONCE),
    )
    cards = sorted((load_card(board, card_id) for card_id in ids), key=lambda card: (card.closed_at, card.id))
    landings = landings_of(board, ids, whole=True)
    return [_pending(card, _record_of(board, card), landings[card.id]) for card in cards]


def _record_of(board: Board, card: Card) -> CompletionRecord:
    return completion_records(board, card, 1)[0] if card.state == "done" and card.ground else {}


def _pending(card: Card, record: CompletionRecord, landing: Landing) -> Pending:
    return {
        "key": card.key,
        "state": landing.get("state", "uncommitted"),
        "target": landing.get("target", ""),
        "worktree": record.get("trace", {}).get("worktree", ""),
        "branch": record.get("branch", ""),
        "fingerprint": record.get("fingerprint", ""),
    }


@step(effect=Effect.READ)
def cards_to_land(board: Board, cards: Annotated[list[CardRef], Limit(MOST_AT_ONCE)]) -> list[CardToLand]:
    return [card_to_land(board, find_card(board, card)) for card in cards]


def card_to_land(board: Board, card: Card) -> CardToLand:
    record = _record_of(board, card)
    landing = landings_of(board, [card.id], whole=True).get(card.id)
    trace, branch = record.get("trace", {}), record.get("branch", "")
    stints = stints_of(board, card, None) if record else []
    summed_up = next((stint for stint in reversed(stints) if stint["files"] is not None), None)
    files = summed_up and summed_up["files"]
    unnamed: Code = {
        "fingerprint": record.get("fingerprint", ""),
        "commit": record.get("commit", ""),
        "differences": None,
    }
    target, built_on = _foot_of_stack(board, card, branch)
    worktree = trace.get("worktree")
    later_claims = select_claims(board, "AND h.worktree = ?", worktree) if worktree else []
    return {
        **_pending(card, record, landing or {}),
        "target": (landing or {}).get("target", "") if (landing or {}).get("state") == "landed" else target,
        "title": card.title,
        "role": card.state,
        "isHeld": hold_on(board, card) is not None,
        "landing": landing,
        "hasOwnBranch": base_of(board, card, branch) is not None,
        "builtOn": built_on,
        "followedBy": [claim.key for claim in later_claims],
        "head": board.db.value("SELECT head FROM landings WHERE card_id = ?", card.id)
        or trace.get("commit", ""),
        "code": (summed_up and summed_up["ended"]) or unnamed,
        "files": files or trace.get("files", {}),
        "isWhole": bool(files) or len(trace.get("files", {})) == record.get("changedFileCount"),
        "dirty": trace.get("dirty", {}),
        "cardChecks": record.get("cardChecks", []),
    }


def _foot_of_stack(board: Board, card: Card, branch: str) -> tuple[str, list[str]]:
    """A card's branch is no place to land on, so follow such branches down to the one that they were made from."""
    target, built_on = "", []
    for _ in range(_DEEPEST_STACK):
        made = board.db.row(
            "SELECT card_id, base FROM card_branches WHERE name = ? AND name <> base AND card_id BETWEEN ? AND ?"
            " ORDER BY CASE WHEN card_id = ? THEN 0 ELSE 1 END, at LIMIT 1",
            *(branch, board.first_id, board.last_id, card.id),
        )
        if made is None:
            break
        target = branch = made["base"].removeprefix("origin/")
        owner = load_card(board, made["card_id"])
        if owner.id != card.id and not owner.closed:
            built_on.append(owner.key)
    return target, built_on


@step(effect=Effect.READ)
def unfinished_work(board: Board) -> dict[str, list[Stint]]:
    """By key: the work of cards that are not done, which must not land along with another card."""
    work: dict[str, list[Stint]] = {}
    for card_id, stint in stints_not_done(board):
        work.setdefault(load_card(board, card_id).key, []).append(stint)
    return work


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
def record_landings(board: Board, news: Annotated[list[News], Limit(MOST_AT_ONCE)]) -> dict[str, Recorded]:
    """By key. News of an earlier completion is passed over, and nothing follows `landed`."""
    recorded: dict[str, Recorded] = {}
    for item in news:
        if card := _as_completed(board, item["key"], item["fingerprint"]):
            recorded[card.key] = _record(board, card, item)
    return recorded


def _record(board: Board, card: Card, news: News) -> Recorded:
    before = landings_of(board, [card.id], whole=True).get(card.id, {})
    if not before:  # it was done before landings were kept
        board.db.insert(
            "landings", card_id=card.id, board_id=board.id, state="", holds=0, target="", at=board.now
        )
    state = news["state"]
    if before.get("state") == "landed" and not news.get("checks"):
        return {"landing": before}
    given = {
        "target": news.get("target"),
        "head": news.get("head"),
        "landed_as": news["commit"]["sha"] if "commit" in news else None,
        "run": compact({"steps": news["checks"]}) if news.get("checks") else None,
    }
    board.db.update(
        "landings",
        {"card_id": card.id},
        state=state,
        cause=news.get("cause"),
        problem=news.get("problem"),
        **{name: value for name, value in given.items() if value},
    )
    add_commits(board, card, [news["commit"]] if "commit" in news else [])
    freed: list[int] = []
    if state == "landed" and before.get("state") != "landed":
        board.record(card.id, "landed", news.get("target"), sha=given["landed_as"])
        forget_request_to_land(board, card)
        freed = readiness.refresh_around(board, card)
    elif news.get("problem") and news["problem"] != before.get("problem"):
        board.record(card.id, "landing_waits", news["problem"], cause=news.get("cause"))
    landing = landings_of(board, [card.id], whole=True)[card.id]
    return {"landing": landing, **states.consequences(board, freed)}


@step(effect=Effect.WRITE)
def return_card(board: Board, card: CardRef, fingerprint: Sha, reason: Prose, facts: Return) -> Json:
    """Reopen a card that cannot land as it is, for its author."""
    if target := _as_completed(board, card, fingerprint):
        send_back(board, target, reason, (), **facts)
    return {}


@step(effect=Effect.WRITE, only="person")
def settle_landing(board: Board, card: CardRef, reason: Prose) -> Recorded:
    """For code that reached the target in a form that git cannot recognise, or that is not needed there."""
    target = find_card(board, card)
    if landings_of(board, [target.id], whole=False).get(target.id, {}).get("state", "landed") == "landed":
        raise Refusal("NOTHING_TO_LAND", f"{target.key} has no code that waits to land.")
    board.db.update(
        "landings", {"card_id": target.id}, state="landed", cause="SETTLED_BY_HAND", problem=reason
    )
    board.record(target.id, "landed", reason, byHand=True)
    forget_request_to_land(board, target)
    save(board, target)
    landing = landings_of(board, [target.id], whole=True)[target.id]
    return {"landing": landing, **states.consequences(board, readiness.refresh_around(board, target))}

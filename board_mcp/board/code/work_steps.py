"""The board's side of a card's work: what the workspace needs to tell it from other work, and keeping it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from board_mcp.board.cards.card import Card, find_card, load_card, load_cards
from board_mcp.board.claims.claim import Site, claim_on, claims_of, same_claim
from board_mcp.board.claims.work import (
    KeptWork,
    close_open_work,
    of_other_cards,
    save_work,
    unfinished_in_clone,
    work_of,
)
from board_mcp.board.claims.worktree_ids import WorktreeId
from board_mcp.board.code.content import Work
from board_mcp.board.code.landings import own_branch
from board_mcp.board.transaction import Board
from board_mcp.board.vocabulary import CardRef
from board_mcp.store.database import marks
from board_mcp.toolkit.declare import Effect, Name, step

_MOST_OTHERS = 100
_DEEPEST_STACK = 20


class OthersWork(TypedDict):
    key: str
    work: Work


class DoneWork(OthersWork):
    head: str  # the commit that has it on its branch, where one is known
    landedAs: str


class Surroundings(TypedDict):
    """A card's work in one worktree, and what else has happened there."""

    key: str
    claim: str
    target: str  # the branch that its own was made from; empty where none was made for it
    hasOwnBranch: bool
    own: Work | None
    wasLeft: bool  # whether the claim that `own` was kept under has ended
    latest: Work | None  # in any worktree
    idle: list[OthersWork]  # still open, though no one is at work on its card there
    later: list[OthersWork]  # kept after `own`
    landed: list[str]  # the commits of the cards that have landed since `own` began


@step(effect=Effect.READ)
def surroundings(board: Board, card: CardRef, site: Site) -> Surroundings:
    target, worktree = find_card(board, card), site["worktree"]
    claim, all_own = claim_on(board, target), work_of(board, target.id)
    own = next((kept for kept in all_own if kept.work["worktree"] == worktree), None)
    still_open = of_other_cards(board, target.id, "w.worktree = ? AND w.is_open = 1", worktree)
    made = own_branch(board, target, site["branch"], worktree)
    later: list[KeptWork] = []
    if own and own.work["tip"]:
        after_own = "w.worktree = ? AND w.is_open = 0 AND w.id > ? ORDER BY w.id LIMIT ?"
        later = of_other_cards(board, target.id, after_own, worktree, own.order, _MOST_OTHERS)
    return {
        "key": target.key,
        "claim": claim.uid if claim else "",
        "target": stack_below(board, target, made.name if made else site["branch"]).target,
        "hasOwnBranch": made is not None,
        "own": own.work if own else None,
        "wasLeft": bool(own and not own.is_claimed),
        "latest": all_own[0].work if all_own else None,
        "idle": _named(board, _idle(board, still_open, worktree)),
        "later": _named(board, later),
        "landed": _landed_since(board, target, own.work["began"]) if own else [],
    }


def _idle(board: Board, still_open: list[KeptWork], worktree: str) -> list[KeptWork]:
    claims = claims_of(board, [kept.card_id for kept in still_open]).values()
    at_work = {
        claim.card_id
        for claim in claims
        if claim.worktree == worktree and claim.card_state == "doing" and not claim.is_asking
    }
    return [kept for kept in still_open if kept.card_id not in at_work]


def _named(board: Board, found: list[KeptWork]) -> list[OthersWork]:
    return [{"key": board.key(kept.card_id), "work": kept.work} for kept in found]


def _landed_since(board: Board, card: Card, since: int) -> list[str]:
    return board.db.column(
        "SELECT landed_as FROM landings WHERE board_id = ? AND landed_at >= ? AND card_id <> ?"
        " AND run IS NOT NULL AND landed_as IS NOT NULL",
        *(board.id, since, card.id),
    )


class Stack(NamedTuple):
    """A card's branch is no place to land on, so such branches are followed down to the one below them all."""

    target: str
    branches: list[str]
    owners: list[Card]  # the other cards that those were made for


def stack_below(board: Board, card: Card, branch: str) -> Stack:
    target, branches, owners = "", [branch], []
    for _ in range(_DEEPEST_STACK):
        made = board.db.row(
            "SELECT card_id, base FROM card_branches WHERE name = ? AND name <> base AND card_id BETWEEN ? AND ?"
            " ORDER BY CASE WHEN card_id = ? THEN 0 ELSE 1 END, at LIMIT 1",
            *(target or branch, board.first_id, board.last_id, card.id),
        )
        if made is None:
            break
        if target:
            branches.append(target)
        target = made["base"].removeprefix("origin/")
        if made["card_id"] != card.id:
            owners.append(load_card(board, made["card_id"]))
    return Stack(target, branches, owners)


@step(effect=Effect.READ)
def done_on_branch(board: Board, card: CardRef, site: Site) -> list[DoneWork]:
    """The done cards that were worked on this branch, or on one that it is stacked on. Oldest first."""
    target = find_card(board, card)
    branches = stack_below(board, target, site["branch"]).branches
    found = of_other_cards(
        board,
        target.id,
        f"w.clone = ? AND w.branch IN ({marks(branches)}) AND w.is_open = 0"
        " AND (SELECT state FROM cards WHERE id = w.card_id) = 'done'"
        " AND w.id = (SELECT MAX(id) FROM card_work WHERE card_id = w.card_id) ORDER BY w.id DESC LIMIT ?",
        *(WorktreeId.parse(site["worktree"]).clone, *branches, _MOST_OTHERS),
    )
    query = "SELECT card_id, head, landed_as FROM landings WHERE card_id IN ({among})"
    landings = {row["card_id"]: row for row in board.db.rows_among(query, [kept.card_id for kept in found])}
    return [
        {
            "key": board.key(kept.card_id),
            "work": kept.work,
            "head": landing["head"] or "",
            "landedAs": landing["landed_as"] or "",
        }
        for kept in reversed(found)
        if (landing := landings.get(kept.card_id))
    ]


@step(effect=Effect.READ)
def unfinished_work(
    board: Board, card: CardRef, clone: Name, for_pull_request: bool = False
) -> list[OthersWork]:
    """The work of other cards that must not reach the target along with this one. Cards may share a pull request."""
    found = unfinished_in_clone(board, find_card(board, card).id, clone)
    if for_pull_request:
        query = "SELECT card_id FROM completions WHERE card_id IN ({among}) AND status = 'submitted'"
        submitted = {row[0] for row in board.db.rows_among(query, [kept.card_id for kept in found])}
        cards = load_cards(board, sorted(submitted))
        in_review = {other.id for other in cards if other.state in ("review", "doing")}
        found = [kept for kept in found if kept.card_id not in in_review]
    return _named(board, found)


@step(effect=Effect.WRITE)
def record_work(
    board: Board, card: CardRef, claim: str, work: Work, left_by_others: Sequence[OthersWork] = ()
) -> None:
    """As a claim begins in a worktree. The code that it finds there is how the idle cards left theirs."""
    target, _ = same_claim(board, card, claim)
    for other in left_by_others:
        close_open_work(board, find_card(board, other["key"], deleted_too=True).id, other["work"])
    save_work(board, target.id, work)

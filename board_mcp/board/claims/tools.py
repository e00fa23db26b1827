"""Taking a card and giving it back. The board's write lock makes each of these atomic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, TypedDict

from board_mcp.board.cards import states
from board_mcp.board.cards.card import Card, find_card, save
from board_mcp.board.cards.fields import blocked_values
from board_mcp.board.cards.history import comment
from board_mcp.board.claims.briefing import Briefing, HowClaimed, briefing
from board_mcp.board.claims.changes import begin_claim, resume_claim
from board_mcp.board.claims.claim import (
    NOWHERE,
    Site,
    claim_on,
    refuse_if_claimed_by_another,
    stalled_claims,
)
from board_mcp.board.claims.next_card import ready_cards
from board_mcp.board.claims.returning import card_to_resume, claim_in_hand, site_of_work
from board_mcp.board.claims.work import save_work
from board_mcp.board.code.content import Work
from board_mcp.board.code.records import branch_of
from board_mcp.board.columns import limits
from board_mcp.board.columns.roles import first_column
from board_mcp.board.gate.requirements import blocked_mark
from board_mcp.board.links import readiness
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, Markdown, Name, step, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.text import count_of


class Released(TypedDict):
    key: str
    column: str
    blocked: bool | None


_MORE = 'get_card with verbosity "detailed" gives any card whole; get_project_context the context.'


@tool(
    toolset="core",
    effect=Effect.WRITE,
    more=_MORE,
    always_load=True,
    activity={"during": "claiming", "claims": True},
)
def get_next_task(
    board: Board,
    agent: Annotated[Agent, "Your label, if agents share this server"] = "",
    sprint: Name = "",
    epic: Name = "",
    label: Name = "",
    *,
    site: Site = NOWHERE,
) -> Briefing:
    """Claim the best ready card and get all you need to start. After a restart, resumes yours first.

    The best is unassigned or yours: one in the active sprint, then the highest priority, then the first in board
    order. A card whose `files` overlap those of a live claim is passed over while another is ready.
    """
    found = _next_card(board, _scope(board, sprint, epic, label), site, in_any_worktree=False)
    return _claim(board, found, site) if isinstance(found, Card) else found


class Peek(Briefing, total=False):
    key: str
    isOwn: bool


@step(effect=Effect.READ)
def peek_next_task(
    board: Board,
    site: Site,
    agent: Agent = "",
    sprint: Name = "",
    epic: Name = "",
    label: Name = "",
) -> Peek:
    """The key of the card that `get_next_task` would give, or else its answer."""
    found = _next_card(board, _scope(board, sprint, epic, label), site, in_any_worktree=True)
    if isinstance(found, Card):
        return {"key": found.key, "isOwn": found.state == "doing"}
    return {**found, "key": "", "isOwn": "holding" in found}


def _scope(board: Board, sprint: str, epic: str, label: str) -> dict[str, str]:
    scope = {name: value for name, value in (("sprint", sprint), ("epic", epic), ("label", label)) if value}
    Selection(board, scope)  # refuses a wrong name, whether or not anything is ready
    return scope


def _next_card(board: Board, scope: dict[str, str], site: Site, *, in_any_worktree: bool) -> Card | Briefing:
    if own := claim_in_hand(board, site, in_any_worktree=in_any_worktree):
        return {
            "reason": f"You already hold {own.key}, so nothing was claimed. `next` briefs you on it again."
            " Another agent on this server passes its own `agent`.",
            "holding": own.key,
            "next": next_call("claim_card", card=own.key, agent=board.agent or None),
        }
    if resumed := card_to_resume(board, site):
        return resumed
    card = next(iter(ready_cards(board, 1, scope)), None)
    if card is None:
        return {"reason": _why_nothing_is_ready(board, scope)}
    if full := limits.why_full(board, first_column(board, "doing")):
        return {"reason": full}
    return card


def _claim(
    board: Board,
    card: Card,
    site: Site,
    take_over: bool = False,
    reason: str = "",
    has_code_of: Sequence[str] = (),
) -> Briefing:
    place = site_of_work(board, card, site)
    answer = briefing(
        board,
        card,
        place,
        take_card(board, card, place, take_over, reason, has_code_of=has_code_of),
    )
    own_branch = branch_of(board, card)
    if site["worktree"] and (place != site or own_branch not in (None, site["branch"])):
        answer["workIsAt"] = {**place, "branch": own_branch or place["branch"]}
    return answer


@tool(toolset="core", effect=Effect.WRITE, more=_MORE, activity={"during": "claiming", "claims": True})
def claim_card(
    board: Board,
    card: CardRef,
    agent: Agent = "",
    take_over: Annotated[bool, "From a live holder; give a reason", RARE] = False,
    reason: Annotated[str, Limit(2000), RARE] = "",
    *,
    site: Site = NOWHERE,
    has_code_of: Sequence[CardRef] = (),
) -> Briefing:
    """Claim a named card, or a stalled one, and get its briefing."""
    if take_over and not reason.strip():
        raise invalid("reason", "is required with takeOver")
    return _claim(board, find_card(board, card), site, take_over, reason, has_code_of)


@tool(
    toolset="core",
    effect=Effect.WRITE,
    sought_as="unclaim abandon hand over",
    as_holder=True,
    activity={"claims": False},
)
def release_card(
    board: Board,
    card: CardRef,
    note: Annotated[Markdown, "For whoever takes it next"] = "",
    blocked: Annotated[str, Limit(2000), "Why no one can go on"] = "",
    agent: Annotated[Agent, RARE] = "",
    *,
    work: Work | None = None,
) -> Released:
    """Give a card back. With `blocked` it is not handed out until update_card clears that."""
    target = find_card(board, card)
    refuse_if_closed(target)
    claim = refuse_if_claimed_by_another(board, target)
    if claim is None and target.state != "doing":
        raise Refusal(
            "CLAIM_REQUIRED", f"No one holds {target.key}. To block it, use update_card with `blocked`."
        )
    if claim and work:
        save_work(board, target.id, work)
    if note.strip():
        comment(board, target, note, handOver=True)
    save(board, target, assignee_id=None)
    if blocked.strip():
        save(board, target, **blocked_values(blocked))
        readiness.refresh_family(board, target)
    todo = first_column(board, "todo")
    states.move(
        board, target, todo, position=target.position, kind="released", blocked=blocked.strip() or None
    )
    return {"key": target.key, "column": todo.name, "blocked": bool(target.blocked) or None}


def take_card(
    board: Board,
    card: Card,
    site: Site,
    take_over: bool = False,
    reason: str = "",
    into: Column | None = None,
    has_code_of: Sequence[str] = (),
) -> HowClaimed:
    """Claim a card for the caller, who need not wait for the cards to land that it `has_code_of`."""
    refuse_if_closed(card)
    claim = claim_on(board, card)
    doing = board.columns[card.column_id] if card.state == "doing" else into or first_column(board, "doing")
    if claim and claim.belongs_to(site, board.agent) and not claim.in_another_process:
        resume_claim(board, claim)
        if card.state != "doing":
            limits.refuse_if_full(board, doing, card.type)
            states.move(board, card, doing, position=card.position)
        return {"resumed": True}
    if claim and (claim.is_live or claim.is_asking) and not take_over:
        raise claim.refusal()
    refuse_if_waiting(board, card, has_code_of, in_progress=claim is not None)
    if card.state != "doing":
        limits.refuse_if_full(board, doing, card.type)
    former = claim.holder() if claim else None
    begin_claim(board, card, site, claim)
    save(board, card, assignee_id=board.user_id)
    kind = "taken_over" if claim else "claimed"
    states.move(board, card, doing, position=card.position, kind=kind, reason=reason, takenFrom=former)
    return {"takenFrom": former}


def refuse_if_closed(card: Card) -> None:
    if card.closed:
        reopen = next_call("move_card", card=card.key, column="todo")
        raise Refusal(
            "CARD_DONE", f"{card.key} is {card.state}. To work on it again, reopen it.", next=reopen
        )


def refuse_if_waiting(board: Board, card: Card, has_code_of: Sequence[str], *, in_progress: bool) -> None:
    if mark := blocked_mark(card):
        raise mark.refusal()
    if in_progress or not card.waiting:
        return
    if obstacles := readiness.obstacles(board, [card.id]).get(card.id):
        unlanded = [board.key(obstacle.card_id) for obstacle in obstacles if obstacle.kind == "landing"]
        if len(unlanded) < len(obstacles):
            unlanded = []
        elif set(unlanded) <= set(has_code_of):
            return
        waits = readiness.reasons(board, card, obstacles)
        going_on = next_call("land_card", card=unlanded[0]) if unlanded else next_call("get_next_task")
        message = f"{card.key} waits for {', '.join(waits)}."
        raise Refusal("DEPENDENCIES_OPEN", message, waitsFor=waits, unlanded=unlanded, next=going_on)
    message = f"{card.key} is an epic: its work is done in its children, and none of them is done yet."
    raise Refusal("CARD_IS_EPIC", message, next=next_call("create_card", title="…", parent=card.key))


def _why_nothing_is_ready(board: Board, scope: dict[str, str]) -> str:
    totals = Selection(board, {**scope, "open": True}).totals_by("state")
    stalled = [claim.key for claim in stalled_claims(board).values()]
    counts = {
        "blocked or waiting for others": Selection(board, {**scope, "blocked": True})
        .totals_by("state")
        .get("todo"),
        "ready but assigned to others": Selection(board, {**scope, "ready": True}).total(),
        "in progress": totals.get("doing"),
        "in review": totals.get("review"),
        "in the backlog": totals.get("backlog"),
    }
    parts = [f"{count_of(count, 'card')} {where}" for where, count in counts.items() if count]
    advice = f" Stalled, and free to take with claim_card: {', '.join(stalled[:10])}." if stalled else ""
    within = " and".join(f" in the {name} {value}" for name, value in scope.items())
    return f"Nothing is ready{within}: {', '.join(parts) or 'no card is left to do'}.{advice}"

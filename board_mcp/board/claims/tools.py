"""Taking a card and giving it back. The board's write lock makes each of these atomic."""

from __future__ import annotations

from typing import Annotated

from board_mcp.board.cards import states as transitions
from board_mcp.board.cards.card import Card, find_card, load_card, save
from board_mcp.board.cards.history import comment
from board_mcp.board.claims import claim as holds
from board_mcp.board.claims.briefing import briefing
from board_mcp.board.claims.claim import NOWHERE, Site
from board_mcp.board.claims.next_card import ready_cards
from board_mcp.board.columns import limits as wip
from board_mcp.board.columns.roles import first_column
from board_mcp.board.links import readiness
from board_mcp.board.search.filters import Selection
from board_mcp.board.transaction import Board, Column
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, Markdown, Name, tool
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import count_of

_MORE = 'get_card with verbosity "detailed" gives any card whole; get_project_context the context.'


@tool(toolset="core", effect=Effect.WRITE, more=_MORE, always_load=True)
def get_next_task(
    board: Board,
    agent: Annotated[Agent, "Your label, if agents share this server"] = "",
    sprint: Name = "",
    epic: Name = "",
    label: Name = "",
    *,
    site: Site = NOWHERE,
    baseline: Json | None = None,
) -> Json:
    """Claim the best ready card and get all you need to start. After a restart, resumes yours first.

    The best is unassigned or yours: one in the active sprint, then the highest priority, then the first in board
    order. A card whose `files` overlap those of a live claim is passed over while another is ready.
    """
    board.agent = agent
    scope = {name: value for name, value in (("sprint", sprint), ("epic", epic), ("label", label)) if value}
    Selection(board, scope)  # refuses a wrong name, whether or not anything is ready
    card = _card_to_resume(board, site)
    if card is None:
        card = next(iter(ready_cards(board, 1, scope)), None)
        if card is None:
            return {"reason": _why_nothing_is_ready(board, scope)}
        if full := wip.why_full(board, first_column(board, "doing")):
            return {"reason": full}
    return briefing(board, card, site, take_card(board, card, site, baseline))


@tool(toolset="core", effect=Effect.WRITE, more=_MORE)
def claim_card(
    board: Board,
    card: CardRef,
    agent: Agent = "",
    take_over: Annotated[bool, "From a live holder; give a reason"] = False,
    reason: Annotated[str, Limit(2000)] = "",
    *,
    site: Site = NOWHERE,
    baseline: Json | None = None,
) -> Json:
    """Claim a named card, or a stalled one, and get its briefing."""
    if take_over and not reason.strip():
        raise invalid("reason", "is required with takeOver")
    target = find_card(board, card)
    board.agent = agent
    return briefing(board, target, site, take_card(board, target, site, baseline, take_over, reason))


@tool(toolset="core", effect=Effect.WRITE, sought_as="unclaim abandon hand over")
def release_card(
    board: Board,
    card: CardRef,
    note: Annotated[Markdown, "For whoever takes it next"] = "",
    blocked: Annotated[str, Limit(2000), "Why no one can go on"] = "",
    agent: Annotated[Agent, RARE] = "",
) -> Json:
    """Give a card back. With `blocked` it is not handed out until update_card clears that."""
    target = find_card(board, card)
    refuse_if_closed(target)
    if holds.refuse_if_held_by_another(board, target, agent) is None and target.state != "doing":
        raise Refusal(
            "CLAIM_REQUIRED", f"No one holds {target.key}. To block it, use update_card with `blocked`."
        )
    if note.strip():
        comment(board, target, note, handOver=True)
    save(
        board,
        target,
        assignee_id=None,
        **({"blocked": 1, "blocked_reason": blocked} if blocked.strip() else {}),
    )
    todo = first_column(board, "todo")
    transitions.move(board, target, todo, position=target.position, kind="released", blocked=blocked or None)
    return {"key": target.key, "column": todo.name, "blocked": bool(target.blocked) or None}


def take_card(
    board: Board,
    card: Card,
    site: Site,
    baseline: Json | None,
    take_over: bool = False,
    reason: str = "",
    into: Column | None = None,
) -> Json:
    """Claim a card for `board.agent`. Returns what the briefing should say of how it was come by."""
    refuse_if_closed(card)
    claim = holds.claim_on(board, card)
    doing = board.columns[card.column_id] if card.state == "doing" else into or first_column(board, "doing")
    if (
        claim
        and holds.belongs_to(board, claim, site, board.agent)
        and not holds.held_by_another_process(board, claim)
    ):
        resume(board, card, claim)
        if card.state != "doing":
            wip.refuse_if_full(board, doing, card.type)
            transitions.move(board, card, doing, position=card.position)
        return {"resumed": True}
    if claim and holds.is_live(board, claim) and not take_over:
        raise holds.taken(board, card, claim)
    refuse_if_held_back(board, card, in_progress=claim is not None)
    if card.state != "doing":
        wip.refuse_if_full(board, doing, card.type)
    former = claim and holds.holder(board, claim)
    _write_claim(board, card, site, baseline, claim)
    save(board, card, assignee_id=board.user_id)
    kind = "taken_over" if claim else "claimed"
    transitions.move(board, card, doing, position=card.position, kind=kind, reason=reason, takenFrom=former)
    return {"takenFrom": former}


def resume(board: Board, card: Card, claim: Row) -> None:
    """Hand a claim to its owner's current process, with its baseline and receipt."""
    if not holds.is_live(board, claim):
        board.record(card.id, "resumed")
    board.db.update("claims", {"card_id": card.id}, session=board.caller.session, seen_at=board.now)


def _write_claim(board: Board, card: Card, site: Site, baseline: Json | None, former: Row | None) -> None:
    values = {
        **site,
        "uid": random_id(),
        "user_id": board.user_id,
        "agent": board.agent,
        "session": board.caller.session,
        "client": board.caller.client,
        "claimed_at": board.now,
        "seen_at": board.now,
        "ticket": None,
    }
    if former and (former["machine"], former["worktree"]) == (site["machine"], site["worktree"]):
        # The work done so far is still in this worktree, so the first baseline stays.
        board.db.update("claims", {"card_id": card.id}, **values)
        return
    board.db.execute("DELETE FROM claims WHERE card_id = ?", card.id)
    board.db.insert("claims", card_id=card.id, board_id=board.id, **values)
    if baseline:
        board.db.insert("baselines", card_id=card.id, code=compact(baseline))


def refuse_if_closed(card: Card) -> None:
    if card.closed:
        reopen = next_call("move_card", card=card.key, column="todo")
        raise Refusal(
            "CARD_DONE", f"{card.key} is {card.state}. To work on it again, reopen it.", next=reopen
        )


def refuse_if_held_back(board: Board, card: Card, *, in_progress: bool) -> None:
    if card.blocked:
        unblock = next_call("update_card", card=card.key, blocked="")
        raise Refusal("CARD_BLOCKED", f"{card.key} is blocked: {card.blocked_reason}", next=unblock)
    if card.waiting and not in_progress:
        waits = readiness.reasons(board, card, readiness.obstacles(board, [card.id])[card.id])
        message = f"{card.key} waits for {', '.join(waits)}."
        raise Refusal("DEPENDENCIES_OPEN", message, waitsFor=waits, next=next_call("get_next_task"))
    if card.type == "epic":
        message = f"{card.key} is an epic: it is not worked on, and closes with its last child."
        raise Refusal("CARD_IS_EPIC", message, next=next_call("create_card", title="…", parent=card.key))


def _card_to_resume(board: Board, site: Site) -> Card | None:
    claims = board.db.rows(
        "SELECT * FROM claims WHERE board_id = ? AND worktree = ? AND agent = ? AND (session IS NULL OR session <> ?)"
        " ORDER BY claimed_at, card_id",
        *(board.id, site["worktree"], board.agent, board.caller.session or ""),
    )
    for claim in claims:
        if holds.belongs_to(board, claim, site, board.agent) and not holds.is_live(board, claim):
            card = load_card(board, claim["card_id"])
            if card.state == "doing" and not card.blocked:
                return card
    return None


def _why_nothing_is_ready(board: Board, scope: Json) -> str:
    states = Selection(board, {**scope, "open": True}).totals_by("state")
    claims = board.db.rows("SELECT * FROM claims WHERE board_id = ?", board.id)
    stalled = [board.key(claim["card_id"]) for claim in claims if not holds.is_live(board, claim)]
    counts = {
        "blocked or waiting for others": Selection(board, {**scope, "blocked": True})
        .totals_by("state")
        .get("todo"),
        "ready but assigned to others": Selection(board, {**scope, "ready": True}).total(),
        "in progress": states.get("doing"),
        "in review": states.get("review"),
        "in the backlog": states.get("backlog"),
    }
    parts = [f"{count_of(count, 'card')} {where}" for where, count in counts.items() if count]
    advice = f" Stalled, and free to take with claim_card: {', '.join(stalled[:10])}." if stalled else ""
    within = " and".join(f" in the {name} {value}" for name, value in scope.items())
    return f"Nothing is ready{within}: {', '.join(parts) or 'no card is left to do'}.{advice}"

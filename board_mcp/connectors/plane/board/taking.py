"""Choosing and claiming a task. The mirror chooses, once the blockers of its choice have been read."""

from __future__ import annotations

from typing import Any

from board_mcp.board.cards.card import load_card, save
from board_mcp.board.cards.fields import blocked_values
from board_mcp.board.claims.claim import claims_of
from board_mcp.board.links import readiness
from board_mcp.connectors.plane import descriptions, items
from board_mcp.connectors.plane.board import viewing
from board_mcp.connectors.plane.board.copying import card_id
from board_mcp.connectors.plane.board.publishing import carry_out
from board_mcp.connectors.plane.board.turns import ROOM_FOR_THE_RUN
from board_mcp.connectors.plane.board.visit import MOST_EXAMINED, MOST_RECHECKED, Visit, number_of
from board_mcp.connectors.plane.syncing import Listing
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock

# For which the reading that a completion made also serves to choose the next task
_SPARE_READING_AGE = 15_000
_LOOKED_AT_EVERY = 45 * clock.SECOND
_BLIND = "Blockers were not checked: this Plane is older than 1.3, whose API first shows them."
_TOO_MANY = f"The best {MOST_EXAMINED} tasks all wait for others. Call again to look further."


def _offered(answer: Json) -> list[str]:
    key = answer["card"]["key"] if "card" in answer else answer.get("key")
    return [key] if key else []


def offer_spare_reading(visit: Visit) -> None:
    visit.project.plane.cache.set_note(f"spare:{visit.project.id}", clock.now())


def _choose(visit: Visit) -> Json | None:
    """The answer that offers the best task, once its blockers were read. None past the limit."""
    cache, name = visit.project.plane.cache, f"spare:{visit.project.id}"
    is_spare = 0 <= clock.now() - (cache.note(name) or 0) < _SPARE_READING_AGE
    if is_spare:
        cache.set_note(name, None)
        visit.once(list[str], "changes", False)
    visit.catch_up()
    visit.hear_answers()
    answer = visit.settle(_offered)
    if answer and not _offered(answer) and "holding" not in answer:
        # Before saying that nothing is ready, read what a quick look leaves out.
        cache_is_partial = Listing(visit.project).is_large or cache.projects_with_children_of(
            visit.project.id
        )
        if is_spare or cache_is_partial:
            visit.catch_up(thorough=True)
            return visit.settle(_offered)
    return answer


def peek(visit: Visit) -> Json:
    return _choose(visit) or {"key": "", "isOwn": False, "reason": _TOO_MANY}


def take_next(visit: Visit) -> Json:
    for _ in range(MOST_RECHECKED):
        answer = _choose(visit)
        if answer and answer.get("holding") and _holds_no_longer(visit, number_of(answer["holding"])):
            continue
        if answer is None or "card" not in answer:
            return answer or {"reason": _TOO_MANY}
        number = number_of(answer["card"]["key"])
        if _is_claimed_here(visit, number) and _holds_no_longer(visit, number):
            continue
        try:
            return _briefing(visit, number)
        except Refusal as refusal:
            if refusal.code not in ("CARD_TAKEN", "CARD_NOT_FOUND"):
                raise
            if Listing(visit.project).is_large:
                visit.catch_up(thorough=True)
    return {"reason": "Others took each task that was ready. Call again."}


def _is_claimed_here(visit: Visit, number: int) -> bool:
    with visit.mirror.board() as board:
        return bool(claims_of(board, [card_id(number)]))


def _holds_no_longer(visit: Visit, number: int) -> bool:
    """Ends the claim on a task that has gone to someone else, so that its agent gets another."""
    try:
        hold = visit.look(number)
    except Refusal as refusal:
        if refusal.code != "CARD_NOT_FOUND":
            raise
        return True
    if hold.rival(visit.machine_id):
        visit.end_claim(number, f"{hold.task.key} was given to someone else in Plane")
    return not _is_claimed_here(visit, number)


def take_named(visit: Visit) -> Json:
    visit.catch_up()
    visit.examine(visit.number)
    with visit.mirror.board() as board:
        card = load_card(board, card_id(visit.number))
        if card.blocked and card.state == "backlog":  # in Plane it is a task of the backlog like any other
            save(board, card, **blocked_values(""))
            readiness.refresh_family(board, card)
    if _is_claimed_here(visit, visit.number):
        rival = visit.look(visit.number).rival(visit.machine_id)
        if rival and not visit.arguments.get("takeOver"):
            raise rival
        if rival:
            visit.end_claim(visit.number, f"{card.key} was given to someone else in Plane")
    return _briefing(visit, visit.number)


def _briefing(visit: Visit, number: int) -> Json:
    parent = items.cached_task(visit.projects, visit.task(number).item["parent"])
    if parent and parent.project.id == visit.project.id:
        visit.mirror.copy_text(parent)
    answer: Json = carry_out(visit)
    if "card" not in answer:
        return answer
    number = number_of(answer["card"]["key"])
    visit.examine(number)
    task = visit.look(number).task if number not in visit.holds else visit.task(number)
    told = viewing.told_by_plane(visit, number, max(len(answer["comments"]), 5))
    answer["card"].update(priority=told["priority"], type=None)
    answer["warnings"] += [_BLIND] if visit.relations[number] is None else []
    answer.update(
        comments=told["comments"], dependents=[{**other, "column": None} for other in told["dependents"]]
    )
    answer["takenFrom"] = visit.taken_from or answer.get("takenFrom")
    descriptions.note_reading(task, answer)
    return answer


def release(visit: Visit) -> Json:
    return {**carry_out(visit), "column": visit.task(visit.number).mention()["state"]}


def look_ahead(visit: Visit) -> Json:
    """A run looks again and again, and reads a task's blockers afresh when it claims it."""
    visit.trusts_blockers_for = 2 * clock.MINUTE
    outlook = _outlook(visit)
    # The run would end on this
    if visit.shares_reading and not (outlook["startable"] or outlook["isMoving"]):
        visit.shares_reading = False
        return _outlook(visit)
    return outlook


def _outlook(visit: Visit) -> Json:
    visit.catch_up()
    visit.hear_answers()
    return visit.settle(lambda outlook: [card["key"] for card in outlook["startable"]]) or carry_out(visit)


def is_due_a_look(visit: Visit) -> bool:
    """Whether to ask Plane if a task is still its agent's. Completing it asks in any case, so this can give way."""
    plane = visit.project.plane
    age = clock.now() - (plane.cache.note(f"looked:{visit.project.id}:{visit.number}") or 0)
    return not 0 <= age < _LOOKED_AT_EVERY and not plane.seconds_until_room_for(2 * ROOM_FOR_THE_RUN)


def check_attempt(visit: Visit) -> Any:
    if carry_out(visit) == "working" and _holds_no_longer(visit, visit.number):
        return "lost"
    return carry_out(visit)

"""Running any board operation on a Plane project: rehearse it, write its effects to Plane, and only then keep it.

So nothing is recorded here that Plane lacks, and after a failure the claim and its receipt stand for the same call
to be repeated. An operation whose effects all stay on this machine costs no request.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from board_mcp.board.cards.card import load_card
from board_mcp.board.claims.claim import was_worked_on
from board_mcp.board.tracker import perform_on
from board_mcp.connectors.plane import items, writes
from board_mcp.connectors.plane.board.claims import Bid, PlaneClaim
from board_mcp.connectors.plane.board.copying import card_id
from board_mcp.connectors.plane.board.effects import PlaneEffect
from board_mcp.connectors.plane.board.mirror import set_pending
from board_mcp.connectors.plane.board.visit import Visit, VisitOutcome
from board_mcp.connectors.plane.client import digest
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.projects import role_of
from board_mcp.connectors.plane.syncing import Listing
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import IN_DOUBT, NoAnswer

_MAY_BE_OUT_OF_DATE = ("DEPENDENCIES_OPEN", "CHILDREN_OPEN")


def carry_out(visit: Visit) -> Any:
    outcome = _rehearse_on_fresh_tasks(visit)
    if not outcome.effects:
        return outcome.answer
    for effect in outcome.effects:
        if effect.begins_claim:
            _claim(visit, effect)
        _move_and_tell(visit, effect)
    with visit.mirror.board() as board:
        answer = perform_on(board, visit.operation, visit.arguments)
        for effect in outcome.effects:
            set_pending(board, effect.number, None)
    visit.mirror.sync(*(effect.number for effect in outcome.effects))
    return answer


def _rehearse_on_fresh_tasks(visit: Visit) -> VisitOutcome:
    """Until it touches only tasks that were just read. A refusal, too, must rest on what Plane has now."""
    prepared: set[int] = set()
    has_retried = False
    while True:
        try:
            outcome = visit.rehearse(keep_if_local=True)
        except Refusal as refusal:
            if has_retried or not visit.number or refusal.code == "NOT_ON_PLANE":
                raise
            has_retried = True
            if refusal.code in _MAY_BE_OUT_OF_DATE:
                visit.catch_up(thorough=True)
                visit.examine(visit.number)
            visit.look(visit.number)
            continue
        unprepared = [effect for effect in outcome.effects if effect.number not in prepared]
        if not unprepared:
            return outcome
        for effect in unprepared:
            if effect.begins_claim and prepared:  # the first choice was out of date, so others may be too
                visit.catch_up(thorough=True)
            prepared.add(effect.number)
            _prepare(visit, effect)


def _prepare(visit: Visit, effect: PlaneEffect) -> None:
    number = effect.number
    if effect.begins_claim:
        visit.catch_up()
        visit.examine(number)
        if _seems_unclaimed(visit, number):
            return  # it is read with the claim's own comment
    elif effect.column and effect.column.role == "done":
        visit.catch_up(thorough=True)  # for open children
    visit.look(number)


def _seems_unclaimed(visit: Visit, number: int) -> bool:
    """A wrong guess costs a comment that is posted and removed again."""
    with visit.mirror.board() as board:
        was_claimed_here = was_worked_on(board, load_card(board, card_id(number)))
    is_known = not Listing(visit.project).is_older_than(clock.MINUTE) and not visit.mirror.is_pending(number)
    return is_known and not was_claimed_here and visit.task(number).group != "started"


def _claim(visit: Visit, effect: PlaneEffect) -> None:
    number, seen = effect.number, visit.holds.get(effect.number)
    take_over = bool(visit.arguments.get("takeOver") or visit.arguments.get("take_over"))
    rival = seen and seen.rival(visit.machine_id)
    bid = Bid(visit.task(number), visit.machine_id, effect.claim_text, lambda: visit.look(number, again=True))
    is_left_to_repeat = False
    try:
        task = bid.win(seen, take_over=take_over).task
        if number not in (still.number for still in visit.rehearse().effects):
            raise Refusal("CARD_TAKEN", f"{task.key} was changed in Plane while it was being claimed.")
        displaced = seen and seen.standing
        leaving = displaced.user if displaced and displaced.assigned_its_user else None
        assignees = [user for user in task.item["assignees"] if user != leaving and user != visit.me]
        body = {"state": _state_for(visit, task, effect), "assignees": [*assignees, visit.me]}
        try:
            _write(visit, task, body)
        except Refusal:
            is_left_to_repeat = visit.mirror.is_pending(number)
            raise
    except Refusal:
        if not is_left_to_repeat:
            bid.withdraw()
            visit.forget("task", number)
        raise
    visit.taken_from = rival.details["holder"] if rival else None


def _move_and_tell(visit: Visit, effect: PlaneEffect) -> None:
    hold, task = visit.holds[effect.number], visit.task(effect.number)
    body = {} if effect.begins_claim else _changes(visit, hold._replace(task=task), effect)
    own = hold.last_claim_of(visit.machine_id)
    name = digest(task.item["id"], visit.machine_id, effect.identity)
    external_id = f"end:{own.round if own else 0}:{visit.machine_id}:{name}" if effect.ends_claim else name
    if not effect.begins_claim:
        task.project.plane.require_room_for(bool(body) + bool(effect.text))

    def tell() -> None:
        text = effect.text or ("Stopped." if effect.ends_claim else "")
        if text:
            visit.forget("task", effect.number)
            visit.warnings += writes.comment(task, text, external_id, rewrite=effect.has_record).warnings

    # Nothing is done or up for review without its report, and nothing is called released before it is.
    if effect.column and effect.column.role in ("done", "review") and effect.text:
        tell()
        with writes.after(
            f"The report is on {task.key}, but the task may not have moved: repeat this call.", task.key
        ):
            _write(visit, task, body)
    elif _write(visit, task, body):
        with writes.after(
            f"{task.key} has moved, but the comment may be missing: repeat this call.", task.key
        ):
            tell()
    else:
        tell()


def _changes(visit: Visit, hold: PlaneClaim, effect: PlaneEffect) -> Json:
    """What a move writes to the task."""
    if effect.column is None:
        return {}
    if (rival := hold.rival(visit.machine_id)) and visit.operation.policy.get("only") != "person":
        if effect.is_release and effect.ends_claim:
            return {}  # it was given to someone else meanwhile, and stays theirs
        raise rival
    body: Json = {"state": _state_for(visit, hold.task, effect)}
    own = hold.last_claim_of(visit.machine_id)
    if effect.ends_claim and effect.column.role in ("todo", "backlog") and own and own.assigned_its_user:
        body["assignees"] = [user for user in hold.task.item["assignees"] if user != visit.me]
    return body


def _state_for(visit: Visit, task: Task, effect: PlaneEffect) -> str:
    column, states = effect.column, visit.project.all("state")
    role = column.role if column else "doing"
    if role == "todo" and effect.is_blocked:
        role = "backlog"  # Plane has no mark for blocked, but no machine hands out what is in the backlog
    elif column and (named := [state["id"] for state in states if state["name"] == column.name]):
        return str(named[0])
    if role in ("doing", "review") and task.group == "started":
        return str(task.item["state"])
    wanted = "doing" if role == "review" else role
    for state in states:
        if role_of(state) == wanted:
            return str(state["id"])
    raise Refusal(
        "STATE_NOT_FOUND", f"{task.project.identifier} has no state for {wanted}. Add one in Plane."
    )


def _write(visit: Visit, task: Task, wanted: Json) -> bool:
    """Returns whether anything had to change. The move stays pending, unless Plane plainly refused it."""
    body = {name: value for name, value in wanted.items() if not _is_same(value, task.item[name])}
    if not body:
        return False
    visit.mirror.set_pending(task.number, wanted["state"])
    try:
        changed = writes.update(task, body)
    except Refusal as refusal:
        if not isinstance(refusal, NoAnswer) and refusal.code not in ("PLANE_FAILED", "PLANE_BAD_ANSWER"):
            visit.mirror.set_pending(task.number, None)
            raise
        with suppress(Refusal):  # perhaps only the answer was lost
            now = items.read_task(task.project, task.number)
            if all(_is_same(value, now.item[name]) for name, value in body.items()):
                return True
        settling = " The change may have been made: repeat this call to settle it."
        refusal.message = refusal.message.replace(IN_DOUBT, settling)
        raise
    visit.warnings += writes.unassigned_warnings(task, changed, body)
    return True


def _is_same(first: object, second: object) -> bool:
    return (
        set(first) == set(second) if isinstance(first, list) and isinstance(second, list) else first == second
    )

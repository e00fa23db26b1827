"""A Plane project as a board. Each operation that it serves is the board's own, run on the mirror.

Every step is served, and every tool that is declared `mirrored`, unless its declaration names a tool to use
`on_plane`. `_READING_PLANE` has only those that need more from Plane than the tasks that they change.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from board_mcp.board.boards import resolve_board, summarize_board
from board_mcp.board.cards.card import load_card, save
from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.edits import update_card
from board_mcp.board.cards.fields import blocked_values
from board_mcp.board.cards.history import add_comment
from board_mcp.board.claims.claim import claims_of
from board_mcp.board.claims.my_work import cards_in_progress, my_work
from board_mcp.board.claims.tools import claim_card, get_next_task, peek_next_task, release_card
from board_mcp.board.code.landing_steps import record_landings, still_done
from board_mcp.board.crew.outlook import attempt_standing, crew_outlook
from board_mcp.board.gate.records import Finding
from board_mcp.board.gate.steps import enter_gate
from board_mcp.board.inbox.questions import is_question_open
from board_mcp.board.inbox.tools import get_inbox
from board_mcp.board.links import readiness
from board_mcp.board.mirror import own_cards_in_progress
from board_mcp.board.tracker import Tracker, perform_on
from board_mcp.board.transaction import Target
from board_mcp.connectors.plane import descriptions, items, writes
from board_mcp.connectors.plane.board import advice, claims
from board_mcp.connectors.plane.board.mirror import card_id, open_mirror
from board_mcp.connectors.plane.board.publishing import carry_out
from board_mcp.connectors.plane.board.visit import MOST_EXAMINED, MOST_RECHECKED, Visit, number_of
from board_mcp.connectors.plane.client import connect, digest
from board_mcp.connectors.plane.logins import find_login
from board_mcp.connectors.plane.projects import Projects
from board_mcp.connectors.plane.syncing import Listing
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.workspace.machine import Machine

_LOOKUP_AGE = clock.HOUR  # a state or member that is unknown, or that Plane refuses, is looked up at once
_SPARE_READING_AGE = 15_000
_BLIND = "Blockers were not checked: this Plane is older than 1.3, whose API first shows them."
_TOO_MANY = f"The best {MOST_EXAMINED} tasks all wait for others. Call again to look further."


class PlaneTracker(Tracker):
    def __init__(self, machine: Machine, server: str, target: Target) -> None:
        self._machine, self._server, self._target = machine, server, target

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        if operation.function is not resolve_board and not _is_served(operation):
            raise advice.not_served(operation)
        try:
            plane = connect(self._machine.settings.home, find_login(self._machine, self._server))
            board = self._target.get("board", "")
            if operation.function is resolve_board:
                return _identity(Projects(plane, board), arguments.get("board", ""))
            return plane.again_if_out_of_date(
                lambda: self._visit(Projects(plane, board, _LOOKUP_AGE), operation, arguments)
            )
        except Refusal as refusal:
            # Neither may keep a workspace from showing its link, or from being unlinked.
            if operation.function is cards_in_progress:
                return []
            is_gone = refusal.code == "PROJECT_NOT_FOUND" and refusal.details["field"] == "board"
            if is_gone and self._target.get("source") == "link":
                message = (
                    f"Plane no longer has the linked project {self._target.get('name')}. If its identifier was"
                    " changed, link it again by the new one."
                )
                raise Refusal("LINK_STALE", message, next=next_call("unlink_workspace")) from None
            if operation.function is summarize_board and refusal.code != "BOARD_LOADING":
                refusal.code = "BOARD_UNREACHABLE"
            raise

    def _visit(self, projects: Projects, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        project = projects.chosen("", "board")
        with open_mirror(self._machine, projects, project) as mirror:
            visit = Visit(self._machine.id(), projects, project, mirror, operation, arguments)
            serve = _hand_in if "proof" in arguments else _READING_PLANE.get(operation.function, carry_out)
            try:
                answer = serve(visit)
            except Refusal as refusal:
                raise advice.explained(visit, refusal) from None
        advice.translate_next(answer)
        if visit.warnings and isinstance(answer, dict):
            answer["warnings"] = [*answer.get("warnings", ()), *visit.warnings]
        return answer


def _is_served(operation: Operation) -> bool:
    policy = operation.policy
    if operation.function in _READING_PLANE or policy.get("mirrored"):
        return True
    is_step = operation.toolset is None and operation.place == "Board"
    return is_step and not (policy.get("on_plane") or policy.get("bulk") or policy.get("only") == "browser")


def _identity(projects: Projects, wanted: str) -> Json:
    """A link names its project by id, which a new identifier does not change."""
    project, login = projects.chosen(wanted, "plane"), projects.plane.login
    names = {"id": project.id, "name": project.row["name"], "prefix": project.identifier}
    board = {**names, "org": login.workspace, "orgId": login.workspace}
    return {"board": board, "user": projects.plane.me()["display_name"], "server": login.server}


def _summary(visit: Visit) -> Json:
    visit.catch_up()
    return {**carry_out(visit), **_identity(visit.projects, visit.project.id)}


def _in_progress(visit: Visit) -> Any:
    if carry_out(visit):
        visit.catch_up()
    return carry_out(visit)


def _after_changes(visit: Visit) -> Any:
    visit.catch_up()
    return carry_out(visit)


def _after_answers(visit: Visit) -> Any:
    visit.hear_answers()
    return carry_out(visit)


def _get_inbox(visit: Visit) -> Any:
    visit.hear_answers()
    with suppress(Refusal):  # what waits on this machine shows while a project is still being read
        visit.catch_up()
    return carry_out(visit)


def _outlook(visit: Visit) -> Json:
    """A run looks again and again, and reads a task's blockers afresh when it claims it."""
    visit.trusts_blockers_for = 2 * clock.MINUTE
    visit.catch_up()
    visit.hear_answers()
    return visit.settle(lambda outlook: [card["key"] for card in outlook["startable"]]) or carry_out(visit)


def _attempt_standing(visit: Visit) -> Any:
    if carry_out(visit) == "working" and _holds_no_longer(visit, visit.number):
        return "lost"
    return carry_out(visit)


def _record_landings(visit: Visit) -> Any:
    """The branch has moved already, so the record must not depend on Plane."""
    recorded = carry_out(visit)
    for news in visit.arguments["news"]:
        if news["state"] == "landed" and "commit" in news and news["key"] in recorded:
            sha, target = news["commit"]["sha"], news.get("target") or "its target"
            with suppress(Refusal):
                task = visit.task(number_of(news["key"]))
                writes.comment(task, f"Landed on `{target}` as {sha[:12]}.", digest(task.item["id"], sha))
    return recorded


def _update_card(visit: Visit) -> Any:
    if not visit.arguments.keys() <= {"card", "blocked"}:
        raise advice.not_served(visit.operation)
    return carry_out(visit)


def _told_by_plane(visit: Visit, number: int, most_comments: int) -> Json:
    """The fields of a card that Plane tells better than the mirror."""
    task, dependents = visit.task(number), visit.dependents(number)
    said = [comment for comment in visit.holds[number].comments if not claims.is_claim(comment)]
    return {
        "priority": task.item["priority"],
        "assignee": ", ".join(task.names("member", "assignees")),
        "comments": [task.comment_view(comment) for comment in said[-most_comments:]],
        "commentCount": len(said) or None,
        "dependents": [{"key": other.key, "title": other.item["name"]} for other in dependents[:20]],
        "dependentCount": len(dependents) or None,
        "createdBy": task.item.get("created_by") and visit.project.name("member", task.item["created_by"]),
    }


def _get_card(visit: Visit) -> Json:
    if list(visit.arguments.get("fields", ())) == ["validation"]:
        return dict(carry_out(visit))
    hold = visit.look(visit.number)
    try:
        visit.catch_up()
    except Refusal as refusal:
        if refusal.code != "BOARD_LOADING":
            raise
        visit.warnings.append(f"Its children may be incomplete. {refusal.message}")
    visit.examine(visit.number)
    view: Json = carry_out(visit)
    told = _told_by_plane(visit, visit.number, 20 if visit.arguments.get("verbosity") == "detailed" else 3)
    asked = "".join(visit.arguments.get("fields", ()))
    view.update({name: value for name, value in told.items() if not asked or name in asked})
    elsewhere = hold.rival(visit.machine_id)
    view.update(type=None, revision=None, heldElsewhere=elsewhere and elsewhere.details["holder"])
    descriptions.note_reading(hold.task, view)
    return view


def _add_comment(visit: Visit) -> Json:
    task, agent = items.read_task(visit.project, visit.number), visit.arguments.get("agent")
    text = (f"*{agent}:*\n\n" if agent else "") + visit.arguments["text"]
    posted = writes.comment(task, text, writes.retry_id(visit.project, task.key, text))
    visit.mirror.sync()
    if not posted.existed:
        with visit.mirror.board() as board:
            perform_on(board, visit.operation, visit.arguments)
    return {"key": task.key, "existing": posted.existed or None, "warnings": posted.warnings}


def _my_work(visit: Visit) -> Json:
    visit.catch_up()
    answer = visit.settle(lambda answer: [row["key"] for row in answer["ready"]]) or carry_out(visit)
    with visit.mirror.board() as board:
        mine = own_cards_in_progress(board, 200)
        elsewhere = [each - board.first_id for each in sorted(set(mine) - set(claims_of(board, mine)))]
    ready = [row for row in answer["ready"] if number_of(row["key"]) in visit.relations]
    for row in (*answer["active"], *answer["stalled"], *answer["assigned"], *ready):
        row.update(type=None, priority=visit.task(number_of(row["key"])).item["priority"])
    return {
        **answer,
        "ready": ready,
        "unowned": None,  # no claim here does not mean that no one works on it
        "startedElsewhere": [visit.task(number).mention() for number in elsewhere[:20]],
    }


def _offered(answer: Json) -> list[str]:
    key = answer["card"]["key"] if "card" in answer else answer.get("key")
    return [key] if key else []


def _choose(visit: Visit) -> Json | None:
    """The answer that offers the best task, once its blockers were read. None past the limit."""
    cache, name = visit.project.plane.cache, f"spare:{visit.project.id}"
    is_spare = 0 <= clock.now() - (cache.note(name) or 0) < _SPARE_READING_AGE
    if is_spare:  # a completion has just read the project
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


def _peek(visit: Visit) -> Json:
    return _choose(visit) or {"key": "", "isOwn": False, "reason": _TOO_MANY}


def _get_next_task(visit: Visit) -> Json:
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


def _claim_card(visit: Visit) -> Json:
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
    told = _told_by_plane(visit, number, max(len(answer["comments"]), 5))
    answer["card"].update(priority=told["priority"], type=None)
    answer["warnings"] += [_BLIND] if visit.relations[number] is None else []
    answer.update(comments=told["comments"], dependents=told["dependents"])
    answer["takenFrom"] = visit.taken_from or answer.get("takenFrom")
    descriptions.note_reading(task, answer)
    return answer


def _release_card(visit: Visit) -> Json:
    return {**carry_out(visit), "column": visit.task(visit.number).mention()["state"]}


def _read_for_the_gate(visit: Visit) -> list[Finding]:
    """Read the task, its children and its blockers. Returns what a reader of its completion should know."""
    if rival := visit.look(visit.number).rival(visit.machine_id):
        raise rival
    behind = visit.catch_up(thorough=True)
    visit.examine(visit.number, with_ancestors=False)
    with visit.mirror.board() as board:
        blockers = [board.key(row[1]) for row in readiness.open_dependencies(board, [card_id(visit.number)])]
    notes = {
        "open_blocker": blockers
        and f"It is blocked in Plane by {', '.join(blockers[:10])}, which is still open.",
        "children_unread": behind
        and f"Children in {', '.join(behind[:20])} were not checked: not read to the end.",
    }
    return [{"rule": rule, "level": "note", "text": text} for rule, text in notes.items() if text]


def _enter_gate(visit: Visit) -> Any:
    """A claim's first `validate` changes nothing in Plane and reads nothing, as completing reads all."""
    if visit.arguments.get("report"):
        _read_for_the_gate(visit)
    elif carry_out(visit)["ticket"] and (rival := visit.look(visit.number).rival(visit.machine_id)):
        raise rival
    return carry_out(visit)


def _hand_in(visit: Visit) -> Any:
    """Any step that takes a proof: a completion, a submission, or the preview of one."""
    notes, proof = _read_for_the_gate(visit), visit.arguments["proof"]
    visit.arguments["proof"] = {**proof, "findings": [*proof["findings"], *notes]}
    visit.warnings += [note["text"] for note in notes]
    answer = carry_out(visit)
    visit.project.plane.cache.set_note(f"spare:{visit.project.id}", clock.now())
    return answer


_READING_PLANE: dict[Callable[..., Any], Callable[[Visit], Any]] = {
    summarize_board: _summary,
    cards_in_progress: _in_progress,
    get_card: _get_card,
    add_comment: _add_comment,
    my_work: _my_work,
    get_next_task: _get_next_task,
    peek_next_task: _peek,
    claim_card: _claim_card,
    release_card: _release_card,
    enter_gate: _enter_gate,
    update_card: _update_card,
    is_question_open: _after_answers,
    get_inbox: _get_inbox,
    still_done: _after_changes,
    record_landings: _record_landings,
    crew_outlook: _outlook,
    attempt_standing: _attempt_standing,
}

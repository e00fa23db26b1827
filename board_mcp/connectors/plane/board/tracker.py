"""A Plane project as a board. Each operation that it serves is the board's own, run on the mirror.

Every step is served, and every tool that is declared `mirrored`, unless its declaration names a tool to use
`on_plane`. `_READING_PLANE` has only those that need more from Plane than the tasks that they change.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from board_mcp.board.boards import resolve_board, summarize_board
from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.edits import update_card
from board_mcp.board.cards.history import add_comment
from board_mcp.board.claims.my_work import cards_in_progress, my_work
from board_mcp.board.claims.tools import claim_card, get_next_task, peek_next_task, release_card
from board_mcp.board.code.landing_steps import record_landings, still_done
from board_mcp.board.crew.outlook import attempt_standing, crew_outlook
from board_mcp.board.crew.summaries import keep_run_summary
from board_mcp.board.gate.steps import enter_gate
from board_mcp.board.inbox.questions import is_question_open
from board_mcp.board.inbox.tools import get_inbox
from board_mcp.board.tracker import Tracker, perform_on
from board_mcp.board.transaction import Target
from board_mcp.connectors.plane import items, writes
from board_mcp.connectors.plane.board import advice, finishing, outbox, taking, viewing
from board_mcp.connectors.plane.board.mirror import mirror_path, open_mirror
from board_mcp.connectors.plane.board.publishing import carry_out
from board_mcp.connectors.plane.board.turns import turn
from board_mcp.connectors.plane.board.visit import Visit, VisitOutcome
from board_mcp.connectors.plane.client import connect
from board_mcp.connectors.plane.logins import find_login
from board_mcp.connectors.plane.projects import Projects
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.patience import patience_of

_LOOKUP_AGE = clock.HOUR  # a state or member that is unknown, or that Plane refuses, is looked up at once


class PlaneTracker(Tracker):
    def __init__(self, machine: Machine, server: str, target: Target) -> None:
        self._machine, self._server, self._target = machine, server, target

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        if operation.function is not resolve_board and not _is_served(operation):
            raise advice.not_served(operation)
        try:
            plane = connect(self._machine.settings.home, find_login(self._machine, self._server))
            board = self._target.get("board", "")
            with plane.waiting_with(patience_of(self._machine)):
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
        project, plane = projects.chosen("", "board"), projects.plane
        serve = _READING_PLANE.get(operation.function, carry_out)
        if {"report", "facts"} <= arguments.keys():
            serve = finishing.hand_in
        with open_mirror(self._machine, projects, project) as mirror:
            visit = Visit(self._machine.id(), projects, project, mirror, operation, arguments)
            if plane.patience and (local := _without_a_turn(visit, serve)):
                answer = local.answer
            else:
                with turn(f"{mirror_path(self._machine, project)}.turn", plane):
                    answer = _in_its_turn(visit, serve)
        advice.translate_next(answer)
        if visit.warnings and isinstance(answer, dict):
            answer["warnings"] = [*answer.get("warnings", ()), *visit.warnings]
        return answer


def _in_its_turn(visit: Visit, serve: Callable[[Visit], Any]) -> Any:
    visit.mirror.sync()
    try:
        answer = serve(visit)
    except Refusal as refusal:
        raise advice.explained(visit, refusal) from None
    outbox.send(visit)
    return answer


def _without_a_turn(visit: Visit, serve: Callable[[Visit], Any]) -> VisitOutcome | None:
    """Under `run`, what stays on this machine does not queue behind a call that waits for Plane."""
    if serve is carry_out or (serve is taking.check_attempt and not taking.is_due_a_look(visit)):
        with suppress(Refusal):  # it may rest on what is out of date
            outcome = visit.rehearse(keep_if_local=True)
            if not outcome.effects:
                return outcome
    return None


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


def _update_card(visit: Visit) -> Any:
    if not visit.arguments.keys() <= {"card", "blocked"}:
        raise advice.not_served(visit.operation)
    return carry_out(visit)


def _add_comment(visit: Visit) -> Json:
    task, agent = items.read_task(visit.project, visit.number), visit.arguments.get("agent")
    text = (f"*{agent}:*\n\n" if agent else "") + visit.arguments["text"]
    posted = writes.comment(task, text, writes.retry_id(visit.project, task.key, text))
    visit.mirror.sync()
    if not posted.existed:
        with visit.mirror.board() as board:
            perform_on(board, visit.operation, visit.arguments)
    return {"key": task.key, "existing": posted.existed or None, "warnings": posted.warnings}


_READING_PLANE: dict[Callable[..., Any], Callable[[Visit], Any]] = {
    summarize_board: _summary,
    cards_in_progress: _in_progress,
    get_card: viewing.show_card,
    add_comment: _add_comment,
    my_work: viewing.show_my_work,
    get_next_task: taking.take_next,
    peek_next_task: taking.peek,
    claim_card: taking.take_named,
    release_card: taking.release,
    enter_gate: finishing.enter,
    update_card: _update_card,
    is_question_open: _after_answers,
    get_inbox: viewing.show_inbox,
    still_done: _after_changes,
    record_landings: finishing.tell_landings,
    keep_run_summary: carry_out,
    crew_outlook: taking.look_ahead,
    attempt_standing: taking.check_attempt,
}

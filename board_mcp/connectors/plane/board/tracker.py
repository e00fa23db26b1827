"""A Plane project as a board. Each operation that it serves is the board's own, run on the mirror.

What ends a claim is rehearsed, then written to Plane, and only then kept. So nothing is recorded as done that
Plane lacks, and after a failure the claim and its receipt stand for the same call to be repeated.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from board_mcp.board.boards import resolve_board, summarize_board
from board_mcp.board.cards.card import load_card
from board_mcp.board.cards.details import get_card
from board_mcp.board.cards.history import add_comment
from board_mcp.board.claims.changes import keep_alive
from board_mcp.board.claims.claim import claims_of, select_claims
from board_mcp.board.claims.my_work import cards_in_progress, my_work
from board_mcp.board.claims.tools import claim_card, get_next_task, release_card
from board_mcp.board.code.steps import card_in_git, linked_repositories, record_commits
from board_mcp.board.gate.evidence import completion_records
from board_mcp.board.gate.steps import (
    enter_gate,
    override_gate,
    record_completion,
    record_runs,
    record_ticket,
)
from board_mcp.board.inbox.unread import mark_read
from board_mcp.board.tracker import Tracker, perform_on
from board_mcp.board.transaction import Target
from board_mcp.connectors.plane import items, writes
from board_mcp.connectors.plane.board import claims
from board_mcp.connectors.plane.board.mirror import card_id, open_mirror
from board_mcp.connectors.plane.board.visit import MOST_EXAMINED, MOST_RECHECKED, Visit
from board_mcp.connectors.plane.client import connect
from board_mcp.connectors.plane.items import Task
from board_mcp.connectors.plane.logins import find_login
from board_mcp.connectors.plane.projects import Projects
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.machine import Machine

_BLIND = "Blockers were not checked: this Plane is older than 1.3, whose API first shows them."
_TOO_MANY = f"The best {MOST_EXAMINED} tasks all wait for others. Call again to look further."


class PlaneTracker(Tracker):
    def __init__(self, machine: Machine, server: str, target: Target) -> None:
        self._machine, self._server, self._target = machine, server, target

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        if operation.function is resolve_board:
            return _identity(self._projects(), arguments.get("board", ""))
        if operation.function not in _SERVED:
            raise _not_served(operation)
        try:
            projects = self._projects()
            project = projects.chosen("", "board")
            with open_mirror(self._machine, project) as mirror:
                visit = Visit(self._machine.id(), projects, project, mirror, operation, arguments)
                return _SERVED[operation.function](visit)
        except Refusal as refusal:
            # Neither may keep a workspace from showing its link, or from being unlinked.
            if operation.function is cards_in_progress:
                return []
            is_gone = refusal.code == "PROJECT_NOT_FOUND" and refusal.details["field"] == "board"
            if is_gone and self._target.get("source") == "link":
                raise Refusal("LINK_STALE", refusal.message, next=next_call("unlink_workspace")) from None
            if operation.function is summarize_board:
                refusal.code = "BOARD_UNREACHABLE"
            raise

    def _projects(self) -> Projects:
        login = find_login(self._machine, self._server)
        return Projects(connect(self._machine.settings.home, login), self._target.get("board", ""))


def _not_served(operation: Operation) -> Refusal:
    other = operation.policy.get("on_plane")
    advice = (
        f"Use {other}."
        if other
        else "It serves claims, comments and the gate; see the plane_* tools for more."
    )
    return Refusal(
        "NOT_ON_PLANE",
        f"This workspace is linked to a Plane project, which cannot do this. {advice}",
        next=next_call("find_tools", q=other or "plane"),
    )


def _identity(projects: Projects, wanted: str) -> Json:
    project, login = projects.chosen(wanted, "plane"), projects.plane.login
    names = {"id": project.identifier, "name": project.row["name"], "prefix": project.identifier}
    board = {**names, "org": login.workspace, "orgId": login.workspace}
    return {"board": board, "user": projects.plane.me()["display_name"], "server": login.server}


def _summary(visit: Visit) -> Json:
    visit.read_project()
    return {**visit.apply(), **_identity(visit.projects, visit.project.id)}


def _in_progress(visit: Visit) -> Any:
    if visit.apply():
        visit.read_project()
    return visit.apply()


def _get_card(visit: Visit) -> Json:
    visit.read_project()
    task, comments = visit.read_task()
    visit.examine(task)
    visit.mirror.copy_text(task)
    view: Json = visit.apply()
    told = visit.overlay(task, comments, 20 if visit.arguments.get("verbosity") == "detailed" else 3)
    asked = "".join(visit.arguments.get("fields", ()))
    view.update({name: value for name, value in told.items() if not asked or name in asked})
    elsewhere = claims.taken(task, claims.hold_in(comments), visit.machine_id)
    return {
        **view,
        "type": None,
        "revision": None,
        "heldElsewhere": elsewhere and elsewhere.details["holder"],
    }


def _add_comment(visit: Visit) -> Json:
    task, agent = items.read_task(visit.project, visit.number), visit.arguments.get("agent")
    text = (f"*{agent}:*\n\n" if agent else "") + visit.arguments["text"]
    existed = writes.comment(task, text, writes.retry_id(visit.project, task.key, text))
    visit.mirror.copy([task])
    with visit.mirror.board() as board:
        keep_alive(board, card_id(task))
    return {"key": task.key, "existing": existed or None}


def _my_work(visit: Visit) -> Json:
    visit.read_project()
    with visit.mirror.board() as board:
        held = {claim.card_id for claim in select_claims(board, "")}
    answer = visit.settle(lambda answer: [row["key"] for row in answer["ready"]]) or visit.apply()
    ready = [visit.by_key(row["key"]) for row in answer["ready"]]
    mine = (
        task
        for task in visit.tasks.values()
        if visit.me in task.item["assignees"] and task.group == "started"
    )
    for row in (*answer["active"], *answer["stalled"], *answer["assigned"]):
        task = visit.by_key(row["key"])
        row.update(type=None, priority=task.item["priority"], labels=task.names("label", "labels"))
    return {
        **answer,
        "ready": [
            {"key": task.key, "title": task.item["name"], "priority": task.item["priority"]}
            for task in ready
            if task.item["id"] in visit.relations
        ],
        "unowned": None,  # no claim here does not mean that no one works on it
        "startedElsewhere": [task.mention() for task in mine if card_id(task) not in held][:20],
    }


def _get_next_task(visit: Visit) -> Json:
    visit.read_project()
    for _ in range(MOST_RECHECKED):
        answer = visit.settle(lambda answer: [answer["card"]["key"]] if "card" in answer else [])
        if answer is None or "card" not in answer:
            return answer or {"reason": _TOO_MANY}
        visit.number = visit.by_key(answer["card"]["key"]).item["sequence_id"]
        task, comments = visit.read_task()
        if visit.apply(rehearsal=True).get("card", {}).get("key") == task.key:
            try:
                return _claim(visit, task, comments)
            except Refusal as refusal:
                if refusal.code != "CARD_TAKEN":
                    raise
                visit.mirror.drop_claim(task)
    return {"reason": "Others took each task that was ready. Call again."}


def _claim_card(visit: Visit) -> Json:
    visit.read_project()
    task, comments = visit.read_task()
    visit.examine(task)
    return _claim(visit, task, comments)


def _claim(visit: Visit, task: Task, comments: list[Json]) -> Json:
    """Kept here first: if the process dies before Plane has it, the next reading of Plane ends it."""
    hold = claims.hold_in(comments)
    rival = claims.taken(task, hold, visit.machine_id)
    if rival and not visit.arguments.get("takeOver"):
        raise rival
    visit.mirror.copy_text(task)
    if task.item["parent"] in visit.tasks:
        visit.mirror.copy_text(items.read_task(visit.project, task.item["parent"]))
    told = visit.overlay(task, comments, 5)
    with visit.mirror.board() as board:
        was_held = bool(claims_of(board, [card_id(task)]))
        answer: Json = perform_on(board, visit.operation, visit.arguments)
    try:
        _announce(visit, task, hold, answer["card"]["column"])
    except Refusal as refusal:
        if not was_held or refusal.code == "CARD_TAKEN":
            _undo_claim(visit, task, refusal)
        raise
    answer["card"].update(priority=told["priority"], labels=told["labels"], type=None)
    answer["warnings"] += [_BLIND] if visit.relations[task.item["id"]] is None else []
    taken_from = rival.details["holder"] if rival else answer.get("takenFrom")
    return {**answer, "takenFrom": taken_from, "comments": told["comments"], "dependents": told["dependents"]}


def _announce(visit: Visit, task: Task, hold: claims.Hold, column: str) -> None:
    """Write the claim to Plane, and read back whether another machine's came first."""
    displaced = hold.claim.get("actor") if task.group == "started" else None
    assignees = [user for user in task.item["assignees"] if user != displaced or user == visit.me]
    wanted = {
        "state": visit.project.find("state", column, "state")["id"],
        "assignees": list(dict.fromkeys([*assignees, visit.me])),
    }
    if body := {name: value for name, value in wanted.items() if value != task.item[name]}:
        visit.mirror.copy([writes.update(task, body)])
    if task.group == "started" and hold.machine == visit.machine_id:
        return
    agent, reason = visit.arguments.get("agent"), visit.arguments.get("reason")
    text = f"Claimed{f' by {agent}' if agent else ''}.{f' Taken over: {reason}' if reason else ''}"
    claims.post(task, "claim", hold.round + 1, visit.machine_id, text)
    comments = task.comments()
    winner = claims.hold_in(comments)
    if winner.machine is None:
        raise Refusal("PLANE_DROPPED", f"Plane does not show the claim on {task.key} that it accepted.")
    if winner.machine != visit.machine_id:
        claims.withdraw(task, comments, winner, visit.machine_id)
        raise claims.taken_by(task, winner)


def _undo_claim(visit: Visit, task: Task, refusal: Refusal) -> None:
    try:
        if refusal.code != "CARD_TAKEN":
            now = items.read_task(visit.project, visit.number)
            body = {
                name: task.item[name] for name in ("state", "assignees") if task.item[name] != now.item[name]
            }
            visit.mirror.copy([writes.update(now, body) if body else now])
        visit.mirror.drop_claim(task)
    except Refusal:
        refusal.message += f" Plane may show {task.key} as yours already: claim it again to settle that."
        refusal.details["next"] = next_call("claim_card", card=task.key, agent=visit.arguments.get("agent"))


def _release_card(visit: Visit) -> Json:
    task, comments = visit.read_task()
    hold, note = claims.hold_in(comments), visit.arguments.pop("note", "").strip()
    with visit.mirror.board() as board:
        claim = claims_of(board, [card_id(task)]).get(card_id(task))
    rival = claims.taken(task, hold, visit.machine_id)
    if rival and claim is None:
        raise rival
    visit.apply(rehearsal=True)
    # Plane has no mark for blocked, but no machine hands out what is in the backlog.
    blocked = visit.arguments.get("blocked", "").strip()
    body = {
        "state": visit.state_for("backlog" if blocked else "todo"),
        "assignees": [user for user in task.item["assignees"] if user != visit.me],
    }
    text = f"Released.{f' Blocked: {blocked}' if blocked else ''}\n\n{note}"
    claims.post(task, "end", hold.round, visit.machine_id, text, claim.uid if claim else "")
    task = task if rival else writes.update(task, body)  # given to someone else meanwhile, it stays theirs
    answer = visit.apply()
    visit.mirror.copy([task])
    return {**answer, "column": task.mention()["state"]}


def _held_task(visit: Visit) -> tuple[Task, claims.Hold]:
    task, comments = visit.read_task()
    hold = claims.hold_in(comments)
    if rival := claims.taken(task, hold, visit.machine_id):
        raise rival
    return task, hold


def _enter_gate(visit: Visit) -> Any:
    if visit.arguments.get("report"):
        visit.read_project()  # for open children
    _held_task(visit)
    return visit.apply()


def _finish(visit: Visit) -> Json:
    """By a receipt, or by a person's override."""
    report = visit.arguments.get("report")
    visit.read_project()
    if report:
        task, hold = _held_task(visit)
    else:
        task, comments = visit.read_task()
        hold = claims.hold_in(comments)
    visit.examine(task)
    for dependent in visit.dependents(task)[:MOST_RECHECKED]:
        visit.examine(dependent)
    done = visit.state_for("done")
    with visit.mirror.board(rehearsal=True) as board:
        verified = perform_on(board, visit.operation, visit.arguments)["verified"]
        record = completion_records(board, load_card(board, card_id(task)), 1)[0]
    text = (
        claims.report_text(report, verified, record)
        if report
        else f"Closed without the gate: {record['reason']}"
    )
    claims.post(task, "end", hold.round, visit.machine_id, text, visit.arguments.get("claim", ""))
    with writes.after(f"The report is on {task.key}, but it may not be done: repeat this call.", task.key):
        try:
            writes.update(task, {"state": done})
        except Refusal:
            if (
                items.read_task(visit.project, visit.number).group != "completed"
            ):  # or only the answer was lost
                raise
    answer = visit.apply()
    freed = [card for card in answer["unblocked"] if visit.by_key(card["key"]).item["id"] in visit.relations]
    return {**answer, "unblocked": freed, "moreUnblocked": None}


def _card_to_commit(visit: Visit) -> Any:
    """Starting and submitting work are refused here, before they make a branch or push one."""
    if visit.arguments.get("purpose") not in ("commit", "change"):
        raise _not_served(visit.operation)
    visit.mirror.copy([items.read_task(visit.project, visit.number)])
    return visit.apply()


_SERVED: dict[Callable[..., Any], Callable[[Visit], Any]] = {
    summarize_board: _summary,
    cards_in_progress: _in_progress,
    get_card: _get_card,
    add_comment: _add_comment,
    my_work: _my_work,
    get_next_task: _get_next_task,
    claim_card: _claim_card,
    release_card: _release_card,
    enter_gate: _enter_gate,
    record_ticket: Visit.apply,
    record_runs: Visit.apply,
    mark_read: Visit.apply,
    record_completion: _finish,
    override_gate: _finish,
    card_in_git: _card_to_commit,
    record_commits: Visit.apply,
    linked_repositories: Visit.apply,
}

"""Showing tasks: the mirror's view of them, with what only Plane can tell."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from board_mcp.board.claims.claim import claims_of
from board_mcp.board.mirror import own_cards_in_progress
from board_mcp.connectors.plane import descriptions
from board_mcp.connectors.plane.board import claims
from board_mcp.connectors.plane.board.publishing import carry_out
from board_mcp.connectors.plane.board.visit import Visit, number_of
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal


def told_by_plane(visit: Visit, number: int, most_comments: int) -> Json:
    """The fields of a card that Plane tells better than the mirror."""
    task, dependents = visit.task(number), visit.dependents(number)
    said = [comment for comment in visit.holds[number].comments if not claims.is_claim(comment)]
    return {
        "priority": task.item["priority"],
        "assignee": ", ".join(task.names("member", "assignees")),
        "comments": [task.comment_view(comment) for comment in said[-most_comments:]],
        "commentCount": len(said) or None,
        "dependents": [
            {"key": other.key, "title": other.item["name"], "column": other.mention()["state"]}
            for other in dependents[:20]
        ],
        "dependentCount": len(dependents) or None,
        "createdBy": task.item.get("created_by") and visit.project.name("member", task.item["created_by"]),
    }


def show_card(visit: Visit) -> Json:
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
    told = told_by_plane(visit, visit.number, 20 if visit.arguments.get("verbosity") == "detailed" else 3)
    asked = "".join(visit.arguments.get("fields", ()))
    view.update({name: value for name, value in told.items() if not asked or name in asked})
    elsewhere = hold.rival(visit.machine_id)
    view.update(type=None, revision=None, heldElsewhere=elsewhere and elsewhere.details["holder"])
    descriptions.note_reading(hold.task, view)
    return view


def show_my_work(visit: Visit) -> Json:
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


def show_inbox(visit: Visit) -> Any:
    visit.hear_answers()
    with suppress(Refusal):  # what waits on this machine shows while a project is still being read
        visit.catch_up()
    return carry_out(visit)

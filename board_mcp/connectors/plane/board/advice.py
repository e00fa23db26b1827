"""The board's refusals and next steps, in terms that hold on a Plane project."""

from __future__ import annotations

import json
import re
from typing import Any

from board_mcp.connectors.plane.board.copying import CHANGED_IN_PLANE, card_id
from board_mcp.connectors.plane.board.visit import Visit
from board_mcp.toolkit import manifest
from board_mcp.toolkit.declare import Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call

_CLAIM_IS_GONE = ("CLAIM_REQUIRED", "CARD_DONE", "REPORT_IMMUTABLE")
_CALL = re.compile(r"(\w+)\((\{.*\})\)")
_LAST_TURN = (
    "SELECT kind, text FROM events WHERE card_id = ? AND (kind = ? OR to_state IS NOT NULL)"
    " ORDER BY id + 0 DESC LIMIT 1"
)


def not_served(operation: Operation) -> Refusal:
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


def explained(visit: Visit, refusal: Refusal) -> Refusal:
    """Says who changed the task, where that is why the caller no longer holds it."""
    if refusal.code == "NOT_ON_PLANE":
        return not_served(visit.operation)
    if refusal.code == "COLUMN_NOT_FOUND":
        message = f"{visit.project.identifier} lacks a state for this. {refusal.message} Add one in Plane."
        return Refusal("STATE_NOT_FOUND", message)
    hold = visit.holds.get(visit.number)
    if hold and refusal.code in _CLAIM_IS_GONE:
        with visit.mirror.board() as board:
            last = board.db.row(_LAST_TURN, card_id(visit.number), CHANGED_IN_PLANE)
        if rival := hold.rival(visit.machine_id):
            return rival
        if last and last["kind"] == CHANGED_IN_PLANE:
            message = f"{last['text']}, which ended your claim. Your code is untouched."
            if hold.task.is_closed:
                note = next_call("plane_add_comment", card=hold.task.key, text="…")
                return Refusal(
                    "CARD_DONE", f"{message} Tell the user, or say on the task what you did.", next=note
                )
            again = next_call("claim_card", card=hold.task.key, agent=visit.arguments.get("agent") or None)
            return Refusal(
                "CLAIM_REQUIRED", f"{message} Claim it again only if it is still wanted.", next=again
            )
    refusal.message = re.sub(
        r"\b[a-z]+(?:_[a-z]+)+\b", lambda name: _instead_of(name[0]) or name[0], refusal.message
    )
    translate_next(refusal.details)
    return refusal


def translate_next(answer: Any) -> None:
    """Each `next` that names a tool which Plane's own tools replace, also in the rows of a list."""
    if not isinstance(answer, dict):
        return
    call = _CALL.fullmatch(answer["next"]) if isinstance(answer.get("next"), str) else None
    if call:
        tool, arguments = call[1], json.loads(call[2])
        if tool in manifest.CALLERS.values():
            tool, arguments = arguments["tool"], arguments["arguments"]
        if other := _instead_of(tool):
            answer["next"] = _call_of(other, arguments)
    for row in answer.get("items") or ():
        translate_next(row)


def _instead_of(tool: str) -> str | None:
    return (
        manifest.policy_of(manifest.entry(tool)).get("on_plane")
        if tool in manifest.toolset_of_tool()
        else None
    )


def _call_of(tool: str, arguments: Json) -> str:
    given = dict(arguments)
    if "column" in given or "blocked" in given:  # a blocked task waits in the backlog
        given["state"] = given.get("column", "todo")
    schema = manifest.entry(tool)["input"]
    fitting = {name: value for name, value in given.items() if name in schema["properties"]}
    if set(schema.get("required", ())) <= set(fitting):
        return next_call(tool, **fitting)
    return next_call("find_tools", q=tool)

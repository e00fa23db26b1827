"""What the gate has to read of Plane before a task is handed in, and what landing tells it."""

from __future__ import annotations

from typing import Any

from board_mcp.board.gate.records import Finding
from board_mcp.board.links import readiness
from board_mcp.board.tracker import perform_on
from board_mcp.connectors.plane.board import outbox, taking
from board_mcp.connectors.plane.board.copying import card_id
from board_mcp.connectors.plane.board.publishing import carry_out
from board_mcp.connectors.plane.board.visit import Visit, number_of
from board_mcp.connectors.plane.client import digest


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


def enter(visit: Visit) -> Any:
    """A claim's first `validate` changes nothing in Plane and reads nothing, as completing reads all."""
    if visit.arguments.get("report"):
        _read_for_the_gate(visit)
    elif carry_out(visit)["ticket"] and (rival := visit.look(visit.number).rival(visit.machine_id)):
        raise rival
    return carry_out(visit)


def hand_in(visit: Visit) -> Any:
    """Any step that takes the facts of a card's code: a completion, a submission, or the preview of one."""
    notes, facts = _read_for_the_gate(visit), visit.arguments["facts"]
    visit.arguments["facts"] = {**facts, "findings": [*facts["findings"], *notes]}
    visit.warnings += [note["text"] for note in notes]
    answer = carry_out(visit)
    taking.offer_spare_reading(visit)
    return answer


def tell_landings(visit: Visit) -> Any:
    """The branch has moved already, so the record must not depend on Plane."""
    with visit.mirror.board() as board:
        recorded = perform_on(board, visit.operation, visit.arguments)
        for news in visit.arguments["news"]:
            if news["state"] == "landed" and "commit" in news and news["key"] in recorded:
                sha, target = news["commit"]["sha"], news.get("target") or "its target"
                number = number_of(news["key"])
                name = digest(visit.project.id, number, sha)
                outbox.put(board, number, f"Landed on `{target}` as {sha[:12]}.", name)
    return recorded

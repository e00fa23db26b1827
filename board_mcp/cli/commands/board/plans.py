"""Importing a plan: what a person is asked, and what they are shown."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from board_mcp.board.transfer.plans.reconciling import import_plan, plan_grouping
from board_mcp.cli.console import Console
from board_mcp.cli.style import Line, table
from board_mcp.connectors.importers.plans import cards
from board_mcp.connectors.importers.reading import FoundPlan, ImportReading
from board_mcp.toolkit.declare import OPERATIONS, Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.landing.plans.arrivals import follow_target_quietly
from board_mcp.workspace.plans.briefing import uncommitted_among

_MOST_SHOWN = 20
_MOST_IN_WAVES = 200
_CHANGES = {
    "updated": "Follow the file",
    "reopened": "Open again",
    "cancelled": "Cancelled",
    "closed": "Done, by their ticks",
    "landed": "Done, since their commits are on the target",
    "kept": "Stay as they are",
    "ticked": "Ticked in the file, but open; import it at a terminal to close them",
    "joined": "A failing test cannot land alone, so each of these is one card",
}


def bring_in_plan(console: Console, reading: ImportReading, found: FoundPlan, arguments: Json) -> Json:
    here, is_dry = console.workspace(writing=True), arguments.get("dryRun", False)
    if reading.mapping:
        raise invalid("map", "is for other tools' files; a plan's marks say what is done")
    source = arguments.get("source", "").strip() or reading.source
    is_in_project = here.checkout.common_dir == find_checkout(str(found.file.parent)).common_dir
    path = found.path if is_in_project else str(found.file)
    by = arguments.get("by") or _former_grouping(console, source)
    cards.read(reading, found.text, found.name, {"path": path, "by": by})
    order = {"source": source, "cards": reading.cards}
    report: Json = here.tracker.perform(OPERATIONS[import_plan], {**order, "dryRun": is_dry})
    changes = report["changes"]
    changes.update(landed=[] if is_dry else follow_target_quietly(here), joined=reading.joined)
    agreed = [task for task in changes["ticked"] if task.partition(" ")[0] not in changes["landed"]]
    if is_dry or not _agrees(console, agreed):
        agreed = []
    if agreed or changes["landed"]:
        again = here.tracker.perform(OPERATIONS[import_plan], {**order, "agreed": agreed})
        changes.update(closed=again["changes"]["closed"], ticked=again["changes"]["ticked"])
        report["waves"] = again["waves"]
    if reading.is_order_assumed:
        report["order"] = "Numbered tasks and sections wait for the one before, unless both are marked [P]."
    if (
        here.checkout.common_dir
        and not os.path.isabs(path)
        and uncommitted_among(main_workspace(here).checkout.root, [path])
    ):
        report["note"] = (
            f"{path} is not committed as it is. Agents can read it, but landing ticks it only once it is."
        )
    return report


def _former_grouping(console: Console, source: str) -> str:
    with suppress(Refusal):  # the import will make the board, or say what is wrong
        return console.workspace(writing=False).tracker.run(plan_grouping, source=source)
    return "task"


def _agrees(console: Console, ticked: list[str]) -> bool:
    if not ticked or not sys.stdin.isatty():
        return False
    listed = "".join(f"  {task}\n" for task in ticked)
    question = f"These are ticked in the file, and no commit shows their work:\n{listed}"
    return (
        console.ask(
            f"{question}Close them as done, unchecked? Type yes, or Enter to leave them open:"
        ).lower()
        == "yes"
    )


def plan_lines(report: Mapping[str, Any]) -> Iterator[Line]:
    yield from _wave_lines(report["waves"]) if "waves" in report else ()
    yield from _change_lines(report.get("changes", {}))


def _wave_lines(waves: list[list[Json]]) -> Iterator[Line]:
    yield []
    rows: list[Line] = [
        [(f"wave {number}" if at == 0 else "", "dim"), (card["key"], "bold"), shorten(card["title"], 100)]
        for number, wave in enumerate(waves, 1)
        for at, card in enumerate(wave)
    ]
    yield from table(rows[:_MOST_IN_WAVES], None) or [["None of its cards is left to do."]]
    if rows[_MOST_IN_WAVES:]:
        more = count_of(len(rows) - _MOST_IN_WAVES, "more card")
        yield [(f"and {more}; --json lists all, and --by section makes fewer", "dim")]


def _change_lines(changes: Json) -> Iterator[Line]:
    for name, title in _CHANGES.items():
        if items := changes.get(name):
            yield []
            yield [(f"{title}: {len(items):,}", "yellow" if name in ("kept", "ticked") else "bold")]
            yield from ([f"  {item}"] for item in items[:_MOST_SHOWN])
            if items[_MOST_SHOWN:]:
                yield [(f"  and {len(items) - _MOST_SHOWN:,} more; --json lists all", "dim")]

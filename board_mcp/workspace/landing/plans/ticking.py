"""A card's commit ticks the boxes of its own tasks, and of no others."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from board_mcp.board.code.records import CommitFacts
from board_mcp.board.gate.records import Report
from board_mcp.board.transfer.plans.matching import label_of
from board_mcp.board.transfer.plans.places import PlanTasks, tasks_of_card
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.change.history import entries_at
from board_mcp.workspace.change.routes import main_workspace, ticks_plans
from board_mcp.workspace.checkout.branches import newest_commit_on
from board_mcp.workspace.checkout.git import run_git, text_of
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.git.messages import with_trailers
from board_mcp.workspace.leases import Lease
from board_mcp.workspace.plans.briefing import is_edited
from board_mcp.workspace.plans.ticks import decoded, encoded, with_marks_of, with_ticks
from board_mcp.workspace.workspace import Workspace

PLAN, TASK = "Plan", "Plan-Task"
_OURS = re.compile(rf"(?im)^(?:{PLAN}|{TASK}): .*\n?")


class Ticking(NamedTuple):
    plan: PlanTasks
    done: bool


def plan_to_tick(here: Workspace, facts: CommitFacts, target: str) -> PlanTasks | None:
    """Only one that the target has."""
    plan, root = facts.get("plan"), here.checkout.root
    if plan is None or os.path.isabs(plan["file"]) or not ticks_plans(here):
        return None
    return plan if _is_plain_file(root, newest_commit_on(root, target), plan["file"]) else None


def ticks_for(
    main: Workspace, plan: PlanTasks | None, *, done: bool, own_edits: Collection[str] = ()
) -> Ticking | None:
    """While a person edits the plan, a tick would be in their way, and the card would have to wait."""
    if plan is None or plan["file"] in own_edits:
        return None
    if not main.checkout.is_bare() and is_edited(main.checkout.root, plan["file"]):
        return Ticking({"file": plan["file"], "tasks": []}, done)
    return Ticking(plan, done)


def _is_plain_file(root: str, commit: str, file: str) -> bool:
    name = text_of(os.fsencode(file))
    return entries_at(root, commit, [name]).get(name, "").startswith("100")


def with_plan_trailers(message: str, plan: PlanTasks | None) -> str:
    """An agent's own message must not name a task, since that closes it on other boards."""
    if re.search(rf"(?im)^{TASK}:", message):
        message = _OURS.sub("", message).rstrip()
    if plan is None:
        return message
    return with_trailers(
        message, [f"{PLAN}: {plan['file']}", *(f"{TASK}: {label_of(name)}" for name in plan["tasks"])]
    )


def text_at(root: str, commit: str, file: str) -> str | None:
    """As a checkout has it, with its line ends. None unless it is a plain file there."""
    if not _is_plain_file(root, commit, file):
        return None
    return decoded(run_git(root, "cat-file", "--filters", f"{commit}:{file}"))


def tick(root: str, target: str, ticks: Ticking) -> None:
    """In the landing checkout, once the card is merged into `target` there."""
    plan, done = ticks
    on_target, file = text_at(root, target, plan["file"]), Path(root, plan["file"])
    if on_target is None or not file.is_file() or file.resolve() != Path(root).resolve() / plan["file"]:
        return
    merged = decoded(file.read_bytes())
    ticked = with_ticks(on_target, plan["tasks"], done=done)
    if merged != on_target:
        ticked = with_marks_of(merged, ticked)
    if ticked != merged:
        file.write_bytes(encoded(ticked))
        run_git(root, "--literal-pathspecs", "add", "--force", "--", plan["file"])


@contextmanager
def ticked_for_its_checks(gate: Gate, lease: Lease, report: Report) -> Iterator[None]:
    """Under a run, a card's boxes are ticked before its checks, so that those see the very tree that lands.

    For a card that needs no code, the tick is then its change.
    """
    changed = gate.change.files if gate.change else None
    if changed:
        is_due = not lease["submits"] and not gate.receipt()
    else:
        is_due = changed is not None and bool(gate.card["isEpic"] or report.get("noCodeChange", "").strip())
    undo = _tick_in_worktree(gate.workspace, gate.key, changed or ()) if is_due else None
    if undo:
        gate.collect()
    try:
        yield
    except Refusal:
        if undo:
            undo()
        raise


def _tick_in_worktree(
    workspace: Workspace, key: str, changed: Collection[str]
) -> Callable[[], object] | None:
    """Returns what undoes it, if it has ticked."""
    root, plan = workspace.checkout.root, workspace.tracker.run(tasks_of_card, card=key)
    if plan is None or os.path.isabs(plan["file"]) or plan["file"] in changed or not ticks_plans(workspace):
        return None
    file = Path(root, plan["file"])
    if not _is_plain_file(root, "HEAD", plan["file"]) or file.is_symlink() or not file.is_file():
        return None
    before = file.read_bytes()
    ticked = encoded(with_ticks(decoded(before), plan["tasks"]))
    if ticked == before or is_edited(main_workspace(workspace).checkout.root, plan["file"]):
        return None
    file.write_bytes(ticked)
    return lambda: file.write_bytes(before)

"""Finds the tasks that the target's commits say are done, so that no board does them again."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.transfer.plans.arrivals import Arrival, has_plans, record_arrivals
from board_mcp.board.transfer.plans.matching import label_of
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.workspace.change.history import reverted_commits
from board_mcp.workspace.change.routes import configured_route, usual_target
from board_mcp.workspace.checkout import branches
from board_mcp.workspace.checkout.git import run_git
from board_mcp.workspace.landing.plans.ticking import PLAN, TASK, text_at
from board_mcp.workspace.landing.watch import watch, watch_file
from board_mcp.workspace.plans.tasks import PlanTask
from board_mcp.workspace.plans.ticks import boxes_of, is_ticked, tasks_in
from board_mcp.workspace.workspace import Workspace

MOST_COMMITS = 20_000


class _Named(NamedTuple):
    """A task, as a commit names it."""

    commit: str
    at: int
    label: str


def follow_target_quietly(workspace: Workspace) -> list[str]:
    """After an import or before a run, which a failure here must not spoil. The next call looks again."""
    with suppress(Refusal, OSError):
        return follow_target(workspace, is_asked=True)
    return []


def follow_target(workspace: Workspace, *, is_asked: bool = False) -> list[str]:
    """Returns the keys of the cards that this has closed. Unless `is_asked`, it looks only if the target has moved."""
    if not workspace.checkout.common_dir or not workspace.tracker.run(has_plans):
        return []
    root = workspace.checkout.root
    target = configured_route(workspace)["target"] or usual_target(workspace)
    tip = branches.newest_commit_on(root, target) if target else ""
    if not tip or (not is_asked and watch_file(workspace).read().get("plansAt") == tip):
        return []
    by_file = _named_in(root, tip)
    oldest = min((each.at for named in by_file.values() for each in named), default=0)
    reverted = reverted_commits(root, [tip], oldest) if by_file else set()
    arrivals = [
        each for file, named in by_file.items() for each in _arrivals(root, tip, file, named, reverted)
    ]
    closed = workspace.tracker.run(record_arrivals, arrivals=arrivals) if arrivals else []
    watch(workspace, target)
    with watch_file(workspace).edit() as content:
        content["plansAt"] = tip
    return closed


def _named_in(root: str, tip: str) -> dict[str, list[_Named]]:
    """By plan, the newest first. A squash may have indented the trailers, or joined several commits' own."""
    commits = run_git(root, "rev-list", f"--max-count={MOST_COMMITS}", tip, "--")
    options = (
        "--no-show-signature",
        "--no-walk=unsorted",
        "--stdin",
        "-z",
        "--format=%H %at%n%B",
        f"--grep={TASK}: ",
    )
    by_file: dict[str, list[_Named]] = {}
    for record in run_git(root, "log", *options, feed=commits).decode(errors="replace").split("\0")[:-1]:
        head, *lines = record.split("\n")
        (commit, seconds), file = head.split(), ""
        for name, _, value in (line.strip().partition(": ") for line in lines):
            if name == PLAN:
                file = value
            elif name == TASK and file:
                by_file.setdefault(file, []).append(_Named(commit, int(seconds) * clock.SECOND, value))
    return by_file


def _arrivals(root: str, tip: str, file: str, named: list[_Named], reverted: set[str]) -> list[Arrival]:
    """A label is only the start of a task's words, so the plan says which task it is."""
    if file.startswith("/") or ".." in file.split("/"):
        return []
    text = text_at(root, tip, file) or ""
    tasks = tasks_in(text)
    by_label: dict[str, list[PlanTask]] = {}
    for task in tasks:
        by_label.setdefault(label_of(task.name), []).append(task)
    ticking = set(
        branches.answer_of(
            root, "--literal-pathspecs", "rev-list", f"--max-count={MOST_COMMITS}", tip, "--", file
        ).split()
    )
    found: dict[PlanTask, Arrival] = {}
    for each in sorted(named, key=lambda one: one.commit in reverted):
        meant = by_label.get(each.label) or _renumbered(each.label, tasks)
        namesakes = [task for task in meant if task not in found]
        ticked = [task for task in namesakes if all(is_ticked(text, box) for box in boxes_of(task))]
        is_undone = each.commit in reverted or (not ticked and each.commit in ticking)
        if len(meant) > 1:  # only a tick tells them apart
            namesakes = [task for task in ticked if boxes_of(task) and not is_undone]
        for task in namesakes[:1]:
            found[task] = {
                "file": file,
                "task": task.name,
                "commit": each.commit,
                "at": each.at,
                "isUndone": is_undone,
            }
    return list(found.values())


def _renumbered(label: str, tasks: list[PlanTask]) -> list[PlanTask]:
    old_id = label.partition(" ")[0]
    if not any(map(str.isdigit, old_id)):
        return []
    start = label[len(old_id) + 1 :][:10]
    alike = (task for task in tasks if task.id and task.title.startswith(start))
    return [task for task in alike if label_of({**task.name, "id": old_id}) == label]

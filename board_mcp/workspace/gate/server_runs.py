"""`validate` with `run`: start the checks once that is approved, then wait for them or say how far they are."""

from __future__ import annotations

import threading
from typing import TypedDict

from board_mcp.board.gate.records import CheckResult
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace import approvals
from board_mcp.workspace.checks.lock_files import update_lock_file
from board_mcp.workspace.checks.setup import set_up_for_card, setup_steps
from board_mcp.workspace.gate.background import RUNS, BackgroundRun
from board_mcp.workspace.gate.conditions.clean_runs import is_like_a_fresh_clone, keep_clean_run
from board_mcp.workspace.gate.current_ticket import current_ticket
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.gate.tickets import is_running_a_line, line_still_running
from board_mcp.workspace.inspection.dependencies import lock_files_concerned, manifest_edits

_UNTIL_IT_ENDS = 10**9

_starting = threading.Lock()


class ServerRun(TypedDict, total=False):
    status: str
    step: str
    log: str
    checks: list[CheckResult]
    next: str


def run_checks(gate: Gate, seconds: float) -> ServerRun:
    with _starting:
        run = _current_run(gate) or _start(gate)
    # A command's process ends with its answer, so there would be nothing to poll.
    if run and not run.wait(seconds if gate.workspace.machine.presence.session_id else _UNTIL_IT_ENDS):
        return {
            "status": "running",
            "step": run.place,
            "log": run.log(500),
            "next": f"Edit nothing, and wait with {next_call('validate', card=gate.key, run=True)}",
        }
    if run:
        _collect(gate)
        if run.stopped:
            raise Refusal("CANCELLED", "The checks were stopped.")
        if run.refusal:
            if run.refusal.details.pop("commands", None):  # lines for a terminal
                run.refusal.details["next"] = next_call("validate", card=gate.key, run=True)
            raise run.refusal
        if not gate.receipt():
            message = "The checks passed, but the code has changed since."
            raise Refusal("VALIDATION_REQUIRED", message, next=next_call("validate", card=gate.key, run=True))
    receipt = gate.receipt()
    if run and run.is_clean and receipt:
        keep_clean_run(gate.workspace, receipt)
    return {
        "status": "passed" if receipt else "no checks",
        "checks": receipt["steps"] if receipt else [],
        "next": "Call complete_card.",
    }


def check_under_a_run(gate: Gate) -> None:
    """Before a completion. The consent to a run covers its checks, so its agent needs no call of its own for them."""
    if not gate.workspace.machine.presence.lease():
        return
    follow_manifests(gate)
    if not gate.steps or gate.receipt():
        return
    try:
        run_checks(gate, _UNTIL_IT_ENDS)
    except Refusal as refusal:
        if refusal.details.get("next") == next_call("validate", card=gate.key, run=True):
            refusal.details["next"] = "Repeat this call, which runs the checks again."
        raise


def follow_manifests(gate: Gate) -> None:
    """Under a run, the lock files and what is installed follow the card's manifests by themselves."""
    if not gate.change or not manifest_edits(gate.change):
        return
    lock_files, steps = list(lock_files_concerned(gate.change, gate.code)), setup_steps(gate.workspace)
    approvals.require(gate.workspace, approvals.setup_need(gate.workspace, gate.key, steps, lock_files))
    for lock_file in lock_files:
        update_lock_file(gate.root, lock_file)
    set_up_for_card(gate.workspace, steps)
    gate.collect()


def stop_checks(gate: Gate) -> ServerRun:
    run = RUNS.get(gate.card["claim"])
    if run is None or run.ended.is_set():
        return {"status": "not running"}
    run.stop()
    run.ended.wait()
    _collect(gate)
    return {"status": "stopped"}


def _collect(gate: Gate) -> None:
    RUNS.pop(gate.card["claim"], None)
    gate.collect()


def _current_run(gate: Gate) -> BackgroundRun | None:
    """One that goes on, or that ended unheard on these checks and on the code as it still is."""
    run = RUNS.get(gate.card["claim"])
    if run and run.ended.is_set():
        gate.collect()
        if run.stopped or current_ticket(gate).folder != run.ticket.folder:
            del RUNS[gate.card["claim"]]
            return None
    return run


def _start(gate: Gate) -> BackgroundRun | None:
    if gate.ticket and is_running_a_line(gate.ticket):
        raise line_still_running()
    ticket = current_ticket(gate)
    if not gate.steps or gate.receipt():
        return None
    generating = gate.generating
    # The consent to a run covers the user's own set-up.
    shown = gate.steps if gate.workspace.machine.presence.lease() else [*generating, *gate.steps]
    approvals.require(gate.workspace, approvals.validation_need(gate.workspace, gate.key, shown))
    is_clean = _can_serve_landing(gate)
    run = RUNS[gate.card["claim"]] = BackgroundRun(ticket, gate.steps, generating, gate.root)
    run.is_clean = is_clean
    return run


def _can_serve_landing(gate: Gate) -> bool:
    """Code that has failed once may pass by luck, so it is checked anew when it lands."""
    if not gate.workspace.machine.presence.lease():
        return False
    if any(run["fingerprint"] == gate.code.fingerprint for run in gate.card["runs"]):
        return False
    return is_like_a_fresh_clone(gate.workspace, gate.code, gate.steps)

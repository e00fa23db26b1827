"""Says why a card has no receipt, and what its agent has to run."""

from __future__ import annotations

from board_mcp.board.inbox.wording import way_out
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.changes import changes_since
from board_mcp.workspace.gate.background import is_running
from board_mcp.workspace.gate.current_ticket import current_ticket
from board_mcp.workspace.gate.gate import DELETE_SCRATCH, Gate
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED, checks_changed_files
from board_mcp.workspace.gate.running import failure_text
from board_mcp.workspace.gate.tickets import (
    IF_SANDBOXED,
    is_running_a_line,
    line_still_running,
    looks_sandboxed,
)


def validation_required(gate: Gate) -> Refusal:
    if gate.ticket and is_running_a_line(gate.ticket) and not is_running(gate.card["claim"]):
        return line_still_running()
    last_refusal = (gate.ticket and gate.ticket.progress.get("refusal")) or {}
    ticket = current_ticket(gate)
    lines, passed = ticket.terms["lines"], ticket.progress["passed"]
    latest = next(iter(gate.card["runs"]), None)
    on_this_code = (
        latest
        and latest["gate"] == gate.gate_id
        and latest["fingerprint"] == ticket.progress["code"]["fingerprint"]
    )
    details: Json = {}
    if last_refusal.get("code") == "OUTPUT_IN_REPOSITORY":
        why = f"The last line did not run: its output was sent to {last_refusal['paths'][0]}. Delete that."
    elif latest and on_this_code and "obstacle" in latest["steps"][-1] and last_refusal:
        told = {name: last_refusal.get(name) for name in ("command", "setup")}
        message = f"{last_refusal['message']} {way_out(gate.key)}"
        return Refusal(last_refusal["code"], message, **told, commands=lines[len(passed) :], cwd=gate.root)
    elif latest and on_this_code and latest["outcome"] == "failed":
        failed = latest["steps"][-1]
        why = f"`{failed['command']}` failed on this code{failure_text(failed)}. Mend that first."
        if looks_sandboxed(latest["log"]):
            why += f" {IF_SANDBOXED}"
        why += f" {way_out(gate.key)}"
        details["failing"] = failed.get("failing")
        details["log"] = latest["log"][-1500:]
    elif passed:
        why = f"Only {len(passed)} of {len(lines)} steps have run."
    elif latest and on_this_code and latest["outcome"] == "changed":
        are_new = set(latest["changed"]).issubset(ticket.possible_outputs)
        return checks_changed_files(latest["changed"], lines, are_new=are_new)
    elif gate.last_pass and gate.last_pass["gate"] != gate.gate_id:
        why = "The checks or the worktree have changed since the last pass."
    elif gate.last_pass:
        why = "The code has changed since the checks passed."
        details["paths"] = list(changes_since(gate.last_pass["code"], gate.code) or ())[:MOST_PATHS_NAMED]
    else:
        why = "The checks have not passed on this code."
    if new_files := gate.new_files():
        why += f" {DELETE_SCRATCH}"
        details["newFiles"] = new_files
    message = f"{why} Run these lines in your terminal, in order, then call again."
    return Refusal(
        "VALIDATION_REQUIRED",
        message,
        **details,
        ticket=ticket.folder,
        commands=lines[len(passed) :],
        cwd=gate.root,
    )

"""The ticket that fits a card's code and checks as they are now."""

from __future__ import annotations

import shlex

from board_mcp.board.gate.steps import record_ticket
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.setup import setup_steps
from board_mcp.workspace.gate import delivery
from board_mcp.workspace.gate.background import is_running
from board_mcp.workspace.gate.conditions.choosing import conditions_for, tests_written_in
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.gate.issuing import discard_ticket, issue_ticket
from board_mcp.workspace.gate.privacy import name_ticket
from board_mcp.workspace.gate.proving.rule import plan_for_ticket
from board_mcp.workspace.gate.tickets import LIFETIME, Ticket
from board_mcp.workspace.proof.planning import keep_earlier_contents


def current_ticket(gate: Gate) -> Ticket:
    """The claim's ticket if that still fits the code and the checks; otherwise a new one."""
    if is_running(gate.card["claim"]):  # a new ticket would replace the one that the run records in
        message = "The server is still running the checks. Wait for them."
        raise Refusal("VALIDATION_RUNNING", message, next=next_call("validate", card=gate.key, run=True))
    # Outputs that have been committed since are source from now on.
    code = Snapshot(gate.root, gate.outputs) if gate.last_pass and gate.last_pass["leftOut"] else gate.code
    old, machine = gate.ticket, gate.workspace.machine
    conditions = conditions_for(gate.workspace, gate.plan, _own_tests(gate))
    if old and old.terms["expiresAt"] - clock.now() > LIFETIME // 2:
        bound_to = old.terms["gate"], old.terms["root"], old.progress["code"]["fingerprint"]
        has_conditions = "conditions" in old.terms and old.terms["conditions"]["known"] == conditions["known"]
        if (
            has_conditions
            and old.terms["steps"] == gate.steps
            and bound_to == (gate.gate_id, gate.root, code.fingerprint)
        ):
            delivery.watch(old, gate.tracker, machine.presence)
            return old
    proof = plan_for_ticket(gate, has_known_failures=bool(conditions["known"]))
    gate.ticket = issue_ticket(
        {
            "card": gate.key,
            "claim": gate.card["claim"],
            "root": gate.root,
            "steps": gate.steps,
            "gate": gate.gate_id,
            "code": code.code(),
            "extent": code.extent(),
            "outputs": sorted(gate.outputs),
            "possibleOutputs": sorted(memory.possible_outputs(gate.workspace)),
            "conditions": conditions,
            "proof": proof,
            "untried": list(gate.plan.untried),
            "setup": list(map(shlex.join, setup_steps(gate.workspace))),
            "generating": gate.generating,
            "board": {"server": gate.workspace.server, "target": gate.workspace.target},
            "options": {"home": machine.settings.home, "api-url": machine.settings.text("api-url")},
            "renew": next_call("validate", card=gate.key),
            "isServed": bool(machine.presence.session_id and machine.presence.holds_claims),
        }
    )
    if proof and gate.change:
        keep_earlier_contents(gate.change, gate.ticket.folder)
    site = gate.workspace.site(code.branch)
    public_name = name_ticket(machine.settings.home, gate.ticket)
    name = public_name if gate.tracker.is_shared else gate.ticket.folder
    gate.tracker.run(record_ticket, card=gate.key, claim=gate.card["claim"], site=site, ticket=name)
    gate.card["ticket"] = name
    discard_ticket(old)
    delivery.watch(gate.ticket, gate.tracker, machine.presence)
    return gate.ticket


def _own_tests(gate: Gate) -> list[str] | None:
    """Only under `run` is a failed check run again unasked. Elsewhere its agent sees the output, and decides."""
    if gate.workspace.machine.presence.lease() and gate.change:
        return tests_written_in(gate.change)
    return None

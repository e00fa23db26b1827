"""`validate` hands out the checks, and `complete_card` accepts only code that passed them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, cast

from board_mcp.board.cards.history import Note
from board_mcp.board.gate.records import Report
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Limit, tool
from board_mcp.workspace.gate import server_runs
from board_mcp.workspace.gate.background import is_running
from board_mcp.workspace.gate.current_ticket import current_ticket
from board_mcp.workspace.gate.gate import DELETE_SCRATCH, Gate, open_gate
from board_mcp.workspace.gate.handing_in import read_code, record_hand_in
from board_mcp.workspace.gate.issuing import discard_ticket
from board_mcp.workspace.gate.server_runs import ServerRun
from board_mcp.workspace.gate.unread import take_unread
from board_mcp.workspace.landing.completion import GoingOn, after_completion
from board_mcp.workspace.leases import is_known_clients
from board_mcp.workspace.workspace import Folder, Workspace

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Issued(ServerRun, total=False):
    unread: list[Note]  # what others have said on the card
    ticket: str
    commands: list[str]
    skipped: list[str]  # steps whose `paths` no changed file matches
    newFiles: list[str]
    cwd: str


class Completed(GoingOn):
    changedFileCount: int


@tool(
    toolset="core",
    effect=Effect.WRITE,
    keep=("commands",),
    sought_as="run test check",
    under_run="With `run`, run the project's checks. complete_card does that too.",
    runs_checks=True,
    is_errand=True,
    activity={"during": "validating", "after": "validating", "claims": True},
)
def validate(
    workspace: Workspace,
    card: CardRef,
    cwd: Annotated[Folder, "Your worktree, if made after claiming"] = "",
    run: Annotated[bool, "The server runs them, if you cannot"] = False,
    wait: Annotated[float, Limit(3600), "Seconds to wait for a run before answering", RARE] = 45,
    stop: Annotated[bool, "Stop the server's run", RARE] = False,
    agent: Annotated[Agent, RARE] = "",
) -> Issued:
    """Get the lines that run the project's checks on a claimed card. Run each in your terminal, unchanged
    and in order. Any later edit needs a new validate.

    The lines are valid for two hours. The checks are those that were chosen, or else those that the code declares now.
    `run` needs the user's approval. A run that outlasts `wait` goes on: call again to wait for it.
    """
    gate = open_gate(workspace.at(cwd), card, agent)
    answer = _validate(gate, run, wait, stop)
    return {"unread": take_unread(gate.tracker, gate.card), **answer}


def _validate(gate: Gate, run: bool, wait: float, stop: bool) -> Issued:
    if stop:
        return cast(Issued, server_runs.stop_checks(gate))
    lease = gate.workspace.machine.presence.lease()
    if run or is_running(gate.card["claim"]) or is_known_clients(lease):
        if lease:
            server_runs.follow_manifests(gate)
        answer = cast(Issued, server_runs.run_checks(gate, wait))
        return answer if answer["status"] == "running" else {**answer, "skipped": gate.skipped}
    ticket = current_ticket(gate)
    if not gate.steps:
        advice = f"There are no checks{' for this change' if gate.skipped else ''}: call complete_card."
    elif gate.receipt():
        advice = "The checks have already passed on this code: call complete_card."
    else:
        advice = "Run these in order in your terminal, then call complete_card."
    if new_files := gate.new_files():
        advice += f" {DELETE_SCRATCH}"
    return {
        "ticket": ticket.folder,
        "commands": ticket.terms["lines"],
        "skipped": gate.skipped,
        "newFiles": new_files,
        "cwd": gate.root,
        "next": advice,
    }


@tool(
    toolset="core",
    effect=Effect.WRITE,
    sought_as="done close finish",
    under_run="Run the checks and, if they pass, finish your card. method: measured (you ran it and saw the result),"
    " tested (a test in the checks covers it), reviewed (only read) or unverified.",
    runs_checks=True,
    is_errand=True,
    activity={"during": "completing", "claims": False},
)
def complete_card(
    workspace: Workspace,
    card: CardRef,
    cwd: Annotated[Folder, RARE] = "",
    wait: Annotated[float, Limit(3600), "Under `run`: seconds to wait for the checks", RARE] = 45,
    agent: Annotated[Agent, RARE] = "",
    **report: Unpack[Report],
) -> Completed:
    """Finish a claimed card whose checks passed on the current code. method: measured (you ran it and saw
    the result), tested (a test in the gate covers it), reviewed (only read) or unverified.

    The record is written once. A refusal leaves the receipt usable. Under `run`, it runs the checks itself if it must.
    """
    gate = open_gate(workspace.at(cwd), card, agent, report)
    if lease := gate.workspace.machine.presence.lease():
        # Only a run's agent needs it
        from board_mcp.workspace.landing.plans.ticking import ticked_for_its_checks

        with ticked_for_its_checks(gate, lease, report):
            server_runs.check_under_a_run(gate)
    read = facts, change = read_code(gate, report)
    answer = record_hand_in(gate, report, read)
    discard_ticket(gate.ticket)
    change.pack()
    if "held" in answer:
        from board_mcp.workspace.inbox.reviews import send_diff  # few completions need it

        send_diff(gate.workspace, gate.key)
    return {**after_completion(gate.workspace, answer, facts), "changedFileCount": facts["changedFileCount"]}

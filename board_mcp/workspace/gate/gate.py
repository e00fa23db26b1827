"""A claimed card before the gate: its worktree, its checks, its runs and its ticket."""

from __future__ import annotations

import hashlib
import shlex
from functools import cached_property

from board_mcp.board.gate.records import Report, Run, receipt_among
from board_mcp.board.gate.steps import ClaimedCard, enter_gate
from board_mcp.board.inbox.unread import unread_refusal
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.workspace.change.base import Look
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.routes import main_workspace
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.unfinished import refuse_if_unfinished
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.setup import generating_steps, setup_steps
from board_mcp.workspace.gate import delivery
from board_mcp.workspace.gate.background import is_running
from board_mcp.workspace.gate.plans import Plan, plan_for
from board_mcp.workspace.gate.profiles import Profile
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED
from board_mcp.workspace.gate.tickets import Ticket, find_ticket
from board_mcp.workspace.gate.unread import take_unread
from board_mcp.workspace.workspace import Workspace

DELETE_SCRATCH = "`newFiles` will land with the card: if any is scratch, delete it and validate again."


class Gate:
    """A claimed card, its worktree and its checks, with whatever the runner has recorded since the last call."""

    def __init__(self, workspace: Workspace, tracker: Tracker, entered: ClaimedCard) -> None:
        self.workspace = workspace
        self.tracker = tracker
        self.card = entered
        self.key = entered["key"]
        self.root = workspace.checkout.root
        self.ticket: Ticket | None = None
        self.outputs: set[str] = set()
        self.target = ""  # of a pull request
        self._home = workspace.machine.settings.home

    def collect(self) -> None:
        """Give the board what the runner has recorded, and look at the code anew."""
        for derived in ("code", "plan", "gate_id", "look", "change"):
            vars(self).pop(derived, None)
        self.ticket = self._collect_ticket()
        self.outputs = memory.known_outputs(self.workspace)

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.workspace, self.card["validationCommands"], self._changed_names, self.code)

    @property
    def profile(self) -> Profile:
        return self.plan.profile

    @property
    def steps(self) -> list[list[str]]:
        return self.plan.steps

    @property
    def skipped(self) -> list[str]:
        return list(map(shlex.join, self.plan.skipped))

    @cached_property
    def gate_id(self) -> str:
        """What a receipt is for, besides the code: the worktree, the steps, and how much of the code was there."""
        # A newly detected check comes and goes with what is installed, and must not void a receipt by that.
        steps = [words for words in self.steps if words not in self.plan.optional]
        identity = [self.workspace.worktree_id, steps, *filter(None, [self.code.extent()])]
        return hashlib.sha256(to_bytes(identity)).hexdigest()[:32] if self.steps else ""

    @cached_property
    def look(self) -> Look:
        return Look(self.workspace, self.key, self.code, target=self.target, tracker=self.tracker)

    @cached_property
    def change(self) -> Change | None:
        return self.look.change()

    def _changed_names(self) -> set[str]:
        """The card's change, with all that is uncommitted; or nothing, where the card's change is not known."""
        if self.change is None or not self.change.files:
            return set()
        return {*self.change.files, *map(text_of, self.code.uncommitted())}

    def new_files(self) -> list[str]:
        """The files that the card adds, if any is uncommitted: scratch files would land with it."""
        if all(before for before, _ in self.code.uncommitted().values()):
            return []
        changes = self.change.files if self.change else {}
        return [name for name, (before, _) in changes.items() if not before][:MOST_PATHS_NAMED]

    @property
    def last_pass(self) -> Run | None:
        return next((run for run in self.card["runs"] if run["outcome"] == "passed"), None)

    def _collect_ticket(self) -> Ticket | None:
        ticket = find_ticket(self._home, self.card["ticket"])
        if ticket is None or ticket.terms["claim"] != self.card["claim"]:
            return None
        possible = ticket.possible_outputs
        settled = set(ticket.terms.get("possibleOutputs", ())).difference(possible)
        memory.learn_outputs(self.workspace, ticket.progress["outputs"], possible, settled)
        known = {run["uid"] for run in self.card["runs"]}
        if any(run["uid"] not in known for run in ticket.progress["runs"]):
            self.card["runs"] = delivery.deliver(ticket, self.tracker) or []
        results = [
            *ticket.progress["passed"],
            *(step for run in ticket.progress["runs"] for step in run["steps"]),
        ]
        memory.note_tried(self.workspace, ticket.terms.get("untried", ()), results)
        if self.last_pass:
            memory.remember_counts(self.workspace, self.last_pass["fingerprint"], self.last_pass["steps"])
            memory.count_flaky(self.workspace, self.last_pass["uid"], self.last_pass["steps"])
        return ticket

    @cached_property
    def code(self) -> Snapshot:
        """The code now, seen as the last passing run saw it."""
        return Snapshot(self.root, self.outputs, self.last_pass["leftOut"] if self.last_pass else None)

    @property
    def generating(self) -> list[list[str]]:
        """So that the checks see what a fresh clone would have. Only the user's own set-up, in a card's worktree."""
        steps = generating_steps(setup_steps(self.workspace)) if self.workspace.checkout.worktree else []
        return (
            steps if steps and steps == generating_steps(setup_steps(main_workspace(self.workspace))) else []
        )

    def receipt(self) -> Run | None:
        return receipt_among(self.card["runs"], self.gate_id, self.code.fingerprint)


def open_gate(caller: Workspace, card: str, agent: str, report: Report | None = None) -> Gate:
    """Resumes the caller's claim, collects the runs since the last call, and derives the checks from the code."""
    if report:  # only this machine knows the values of its variables
        report["verification"] = scrub_all(report["verification"])
    moves = caller.folder_was_given
    entered = caller.tracker.run(
        enter_gate, card=card, site=caller.site(), agent=agent, may_move=moves, report=report
    )
    workspace = caller if moves or not entered["worktree"] else _claimed_worktree(caller, entered)
    if report and entered["unread"] and entered["unread"]["mustBeRead"]:
        take_unread(caller.tracker, entered)
        raise unread_refusal(entered["key"], entered["unread"])
    workspace.require_git()
    gate = Gate(workspace, caller.tracker, entered)
    gate.collect()
    if not is_running(entered["claim"]):  # the files are in flux, and the run must stay stoppable
        refuse_if_unfinished(gate.code, may_be_merging=True)
    return gate


def _claimed_worktree(caller: Workspace, entered: ClaimedCard) -> Workspace:
    claimed = caller.of_worktree(entered["worktree"])
    if claimed is None:
        message = f"The worktree in which {entered['key']} was claimed is gone. Say with `cwd` where its code is now."
        raise Refusal(
            "WORKTREE_GONE", message, field="cwd", next=next_call("validate", card=entered["key"], cwd="…")
        )
    return claimed

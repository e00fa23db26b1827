"""The gate: `validate` hands out the checks, and `complete_card` accepts only code that passed them."""

from __future__ import annotations

import hashlib
import shlex
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, TypedDict

from board_mcp.board.gate.steps import (
    HeldCard,
    Proof,
    Report,
    Run,
    enter_gate,
    receipt_among,
    record_completion,
    record_runs,
    record_ticket,
)
from board_mcp.board.vocabulary import Agent, CardRef
from board_mcp.toolkit.declare import RARE, Effect, Json, Limit, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.checkout.changes import Changes, changes_since, dirt_of, trace_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.gate import profiles, server_runs
from board_mcp.workspace.gate.issuing import discard_ticket, issue_ticket
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED, checks_changed_files
from board_mcp.workspace.gate.tickets import LIFETIME, Ticket, open_ticket
from board_mcp.workspace.git.mode import advice_after_completion
from board_mcp.workspace.workspace import Folder, Workspace

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_FILES_RECORDED = 500


class Gate:
    """A claimed card, its worktree and its checks, with whatever the runner has recorded since the last call."""

    def __init__(self, caller: Workspace, card: str, agent: str, report: Report | None = None) -> None:
        self.tracker = caller.tracker
        moves = caller.folder_was_given
        self.held: HeldCard = self.tracker.run(
            enter_gate, card=card, site=caller.site(), agent=agent, may_move=moves, report=report
        )
        self.key = self.held["key"]
        self.workspace = caller if moves or not self.held["worktree"] else self._claimed_worktree(caller)
        self.workspace.require_git()
        self.root = self.workspace.checkout.root
        self.refresh()
        self.profile = profiles.require_profile(self.workspace)
        self.steps = profiles.steps_for(self.profile, self.root)
        self.steps += [
            words for words in map(shlex.split, self.held["validationCommands"]) if words not in self.steps
        ]
        identity = to_bytes([self.workspace.worktree_id, self.steps])
        self.gate_id = hashlib.sha256(identity).hexdigest()[:32] if self.steps else ""

    def refresh(self) -> None:
        """Take in what the runner has recorded, and look at the code anew."""
        vars(self).pop("code", None)
        self.ticket = self._collect_ticket()
        self.outputs = profiles.known_outputs(self.workspace)
        passes = (run for run in self.held["runs"] if run["outcome"] == "passed")
        self.last_pass = next(passes, None)

    def _claimed_worktree(self, caller: Workspace) -> Workspace:
        claimed = caller.of_worktree(self.held["worktree"])
        if claimed is None:
            message = (
                f"The worktree in which {self.key} was claimed is gone. Say with `cwd` where its code is now."
            )
            raise Refusal(
                "WORKTREE_GONE", message, field="cwd", next=next_call("validate", card=self.key, cwd="…")
            )
        return claimed

    def _collect_ticket(self) -> Ticket | None:
        ticket = open_ticket(self.held["ticket"])
        if ticket is None or ticket.terms["claim"] != self.held["claim"]:
            return None
        progress = ticket.progress
        profiles.remember_outputs(self.workspace, progress["outputs"])
        if progress["runs"]:
            self.held["runs"] = self.tracker.run(
                record_runs, card=self.key, claim=self.held["claim"], runs=progress["runs"]
            )
        return ticket

    @cached_property
    def code(self) -> Snapshot:
        """The code now, seen as the last passing run saw it."""
        return Snapshot(self.root, self.outputs, self.last_pass["leftOut"] if self.last_pass else None)

    def receipt(self) -> Run | None:
        return receipt_among(self.held["runs"], self.gate_id, self.code.fingerprint)

    def current_ticket(self) -> Ticket:
        """The claim's ticket if that still fits the code and the checks; otherwise a new one."""
        server_runs.refuse_if_running(self)
        # Outputs that have been committed since are source from now on.
        code = (
            Snapshot(self.root, self.outputs) if self.last_pass and self.last_pass["leftOut"] else self.code
        )
        old = self.ticket
        if old and old.terms["expiresAt"] - clock.now() > LIFETIME // 2:
            bound_to = old.terms["gate"], old.terms["root"], old.progress["code"]["fingerprint"]
            if bound_to == (self.gate_id, self.root, code.fingerprint):
                return old
        self.ticket = issue_ticket(
            {
                "card": self.key,
                "claim": self.held["claim"],
                "root": self.root,
                "steps": self.steps,
                "gate": self.gate_id,
                "code": code.code(),
                "outputs": sorted(self.outputs),
                "renew": next_call("validate", card=self.key),
                "isServed": self.workspace.machine.presence.session(writing=False) is not None,
            }
        )
        site = self.workspace.site(code.branch)
        self.tracker.run(
            record_ticket, card=self.key, claim=self.held["claim"], site=site, ticket=self.ticket.folder
        )
        self.held["ticket"] = self.ticket.folder
        discard_ticket(old)
        return self.ticket

    def proof(self, report: Report) -> Proof:
        """What a completion records of the code, or the refusal that says what is missing."""
        if self.steps and not self.receipt():
            raise self._validation_required()
        changes = self._changes_since_claim(report)
        return {
            "gate": self.gate_id,
            "checksChosenBy": self.profile["author"],
            "validationCommands": self.held["validationCommands"],
            "fingerprint": self.code.fingerprint,
            "commit": self.code.commit,
            "branch": self.code.branch,
            "changedFiles": list(changes)[:MOST_FILES_RECORDED],
            "changedFileCount": len(changes),
            "trace": {
                **trace_of(changes, self.code, self.workspace.worktree_id),
                "dirty": dirt_of(self.held["baseline"]),  # for commit_card, once the claim has ended
            },
        }

    def _validation_required(self) -> Refusal:
        ticket = self.current_ticket()
        lines, passed = ticket.terms["lines"], ticket.progress["passed"]
        latest = next(iter(self.held["runs"]), None)
        on_this_code = (
            latest
            and latest["gate"] == self.gate_id
            and latest["fingerprint"] == ticket.progress["code"]["fingerprint"]
        )
        details: Json = {}
        if latest and on_this_code and latest["outcome"] == "failed":
            why = f"`{latest['steps'][-1]['command']}` failed on this code. Mend that first."
            details["log"] = latest["log"][-1500:]
        elif passed:
            why = f"Only {len(passed)} of {len(lines)} steps have run."
        elif latest and on_this_code and latest["outcome"] == "changed":
            return checks_changed_files(latest["changed"], lines)
        elif self.last_pass and self.last_pass["gate"] != self.gate_id:
            why = "The checks or the worktree have changed since the last pass."
        elif self.last_pass:
            why = "The code has changed since the checks passed."
            details["paths"] = list(changes_since(self.last_pass["code"], self.code) or ())[:MOST_PATHS_NAMED]
        else:
            why = "The checks have not passed on this code."
        message = f"{why} Run these lines in your terminal, in order, then call again."
        return Refusal(
            "VALIDATION_REQUIRED",
            message,
            **details,
            ticket=ticket.folder,
            commands=lines[len(passed) :],
            cwd=self.root,
        )

    def _changes_since_claim(self, report: Report) -> Changes:
        baseline = self.held["baseline"]
        changes = changes_since(baseline, self.code, self.outputs) if baseline else None
        # With too many differences to name, the fingerprints alone show that there is one.
        unnamed = (
            baseline
            and changes is None
            and None in (baseline["differences"], self.code.code()["differences"])
        )
        if (
            changes
            or unnamed
            or (report.get("workPrecededClaim", "") + report.get("noCodeChange", "")).strip()
        ):
            return changes or {}
        if changes is None:
            state = "missing"
            resolution = (
                "There is no record of the code at the claim, so no change can be shown."
                " Say why in `workPrecededClaim`."
            )
        else:
            state = "unchanged"
            resolution = (
                "The code is as it was at the claim. Do the work; or, if it was done before the claim, say so in"
                " `workPrecededClaim`; or, if the card needs no code, say why in `noCodeChange`."
            )
        raise Refusal(
            "NO_CHANGES_SINCE_CLAIM",
            f"No change to the code can be seen since {self.key} was claimed.",
            claimChanges={"baseline": state, "changedFiles": 0, "worktree": self.root},
            resolution=resolution,
        )


class Issued(TypedDict, total=False):
    ticket: str
    commands: list[str]
    cwd: str
    status: str  # of a run by the server
    step: str
    log: str
    checks: list[Json]
    next: str


@tool(toolset="core", effect=Effect.WRITE, keep=("commands",), sought_as="run test check")
def validate(
    workspace: Workspace,
    card: CardRef,
    cwd: Annotated[Folder, "Your worktree, if made after claiming"] = "",
    run: Annotated[bool, "Only with no terminal: the server runs them"] = False,
    wait: Annotated[float, Limit(3600), "Seconds to wait for a run before answering", RARE] = 45,
    stop: Annotated[bool, "Stop the server's run", RARE] = False,
    agent: Annotated[Agent, RARE] = "",
) -> Issued:
    """Get the lines that run the project's checks on a claimed card. Run each in your terminal, unchanged
    and in order. Any later edit needs a new validate.

    The lines are valid for two hours. The first call adopts the checks that the project declares.
    `run` needs the user's approval. A run that outlasts `wait` goes on: call again to wait for it.
    """
    gate = Gate(workspace.at(cwd), card, agent)
    if stop:
        return server_runs.stop_checks(gate)
    if run or server_runs.is_running(gate):
        return server_runs.run_checks(gate, wait)
    ticket = gate.current_ticket()
    if not gate.steps:
        advice = "There are no checks: call complete_card."
    elif gate.receipt():
        advice = "The checks have already passed on this code: call complete_card."
    else:
        advice = "Run these in order in your terminal, then call complete_card."
    return {"ticket": ticket.folder, "commands": ticket.terms["lines"], "cwd": gate.root, "next": advice}


@tool(toolset="core", effect=Effect.WRITE, sought_as="done close finish")
def complete_card(
    workspace: Workspace,
    card: CardRef,
    cwd: Annotated[Folder, RARE] = "",
    agent: Annotated[Agent, RARE] = "",
    **report: Unpack[Report],
) -> Json:
    """Finish a claimed card whose checks passed on the current code. method: measured (you ran it and saw
    the result), tested (a test in the gate covers it), reviewed (only read) or unverified.

    The record is written once. A refusal leaves the receipt usable.
    """
    gate = Gate(workspace.at(cwd), card, agent, report)
    proof = gate.proof(report)
    advice = advice_after_completion(gate.workspace, gate.key, proof)
    answer = gate.tracker.run(
        record_completion, card=gate.key, claim=gate.held["claim"], report=report, proof=proof
    )
    discard_ticket(gate.ticket)
    return {**answer, "changedFileCount": proof["changedFileCount"], "git": advice}

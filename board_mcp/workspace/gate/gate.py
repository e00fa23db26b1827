"""A claimed card before the gate: its worktree, its checks, its ticket, and the proof that it passed."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from board_mcp.board.claims.worktrees import cards_on_branches
from board_mcp.board.code.content import Changes, Code, Work
from board_mcp.board.gate.records import Finding, Proof, Report, Run, receipt_among
from board_mcp.board.gate.steps import HeldCard, enter_gate, record_ticket
from board_mcp.board.inbox.unread import unread_refusal
from board_mcp.board.inbox.wording import way_out
from board_mcp.board.tracker import Tracker
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.workspace.change.whole import dirt_before, with_earlier_dirt, work_on
from board_mcp.workspace.checkout.changes import changes_since, trace_of
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.unfinished import refuse_if_unfinished
from board_mcp.workspace.gate import delivery, findings, memory
from board_mcp.workspace.gate.background import is_running
from board_mcp.workspace.gate.issuing import discard_ticket, issue_ticket
from board_mcp.workspace.gate.plans import Plan, plan_for
from board_mcp.workspace.gate.privacy import name_ticket
from board_mcp.workspace.gate.profiles import Profile
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED, checks_changed_files
from board_mcp.workspace.gate.running import failure_text
from board_mcp.workspace.gate.tickets import LIFETIME, Ticket, find_ticket
from board_mcp.workspace.git.branches import card_named_by
from board_mcp.workspace.inbox.sharing import shareable
from board_mcp.workspace.inbox.unread import take_unread
from board_mcp.workspace.inspection.card import inspect_card
from board_mcp.workspace.workspace import Workspace
from board_mcp.workspace.worktrees.setup import setup_steps

MOST_FILES_RECORDED = 500
DELETE_SCRATCH = "`newFiles` will land with the card: if any is scratch, delete it and validate again."


class Gate:
    """A claimed card, its worktree and its checks, with whatever the runner has recorded since the last call."""

    def __init__(self, workspace: Workspace, tracker: Tracker, held: HeldCard) -> None:
        self.workspace = workspace
        self.tracker = tracker
        self.held = held
        self.key = held["key"]
        self.root = workspace.checkout.root
        self.ticket: Ticket | None = None
        self.outputs: set[str] = set()
        self._home = workspace.machine.settings.home

    def collect(self) -> None:
        """Give the board what the runner has recorded, and look at the code anew."""
        for derived in ("code", "plan", "gate_id"):
            vars(self).pop(derived, None)
        self.ticket = self._collect_ticket()
        self.outputs = memory.known_outputs(self.workspace)

    @cached_property
    def plan(self) -> Plan:
        return plan_for(self.workspace, self.held["validationCommands"], self._changed_names, self.code)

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
        identity = [self.workspace.worktree_id, self.steps, *filter(None, [self.code.extent()])]
        return hashlib.sha256(to_bytes(identity)).hexdigest()[:32] if self.steps else ""

    def _changed_names(self) -> set[str]:
        """The card's change, with all that is uncommitted; or nothing, where the card's change is not known."""
        work = work_on(self.workspace, self.held["stints"], self.code)
        uncommitted = self.code.code()["differences"]
        return {*work["files"], *uncommitted} if work and work["files"] and uncommitted is not None else set()

    def new_files(self) -> list[str]:
        """The files that the card adds, if any is uncommitted: scratch files would land with it."""
        if all(before for before, _ in self.code.uncommitted().values()):
            return []
        work = work_on(self.workspace, self.held["stints"], self.code)
        changes = work["files"] if work else {}
        return [name for name, (before, _) in changes.items() if not before][:MOST_PATHS_NAMED]

    @property
    def last_pass(self) -> Run | None:
        return next((run for run in self.held["runs"] if run["outcome"] == "passed"), None)

    def _collect_ticket(self) -> Ticket | None:
        ticket = find_ticket(self._home, self.held["ticket"])
        if ticket is None or ticket.terms["claim"] != self.held["claim"]:
            return None
        possible = ticket.possible_outputs
        settled = set(ticket.terms.get("possibleOutputs", ())).difference(possible)
        memory.learn_outputs(self.workspace, ticket.progress["outputs"], possible, settled)
        known = {run["uid"] for run in self.held["runs"]}
        if any(run["uid"] not in known for run in ticket.progress["runs"]):
            self.held["runs"] = delivery.deliver(ticket, self.tracker) or []
        if self.last_pass:
            memory.remember_counts(self.workspace, self.last_pass["fingerprint"], self.last_pass["steps"])
        return ticket

    @cached_property
    def code(self) -> Snapshot:
        """The code now, seen as the last passing run saw it."""
        return Snapshot(self.root, self.outputs, self.last_pass["leftOut"] if self.last_pass else None)

    def receipt(self) -> Run | None:
        return receipt_among(self.held["runs"], self.gate_id, self.code.fingerprint)

    def current_ticket(self) -> Ticket:
        """The claim's ticket if that still fits the code and the checks; otherwise a new one."""
        if is_running(self.held["claim"]):  # a new ticket would replace the one that the run records in
            message = "The server is still running the checks. Wait for them."
            raise Refusal("VALIDATION_RUNNING", message, next=next_call("validate", card=self.key, run=True))
        # Outputs that have been committed since are source from now on.
        code = (
            Snapshot(self.root, self.outputs) if self.last_pass and self.last_pass["leftOut"] else self.code
        )
        old, machine = self.ticket, self.workspace.machine
        if old and "extent" in old.terms and old.terms["expiresAt"] - clock.now() > LIFETIME // 2:
            bound_to = old.terms["gate"], old.terms["root"], old.progress["code"]["fingerprint"]
            if bound_to == (self.gate_id, self.root, code.fingerprint):
                delivery.watch(old, self.tracker, machine.presence)
                return old
        self.ticket = issue_ticket(
            {
                "card": self.key,
                "claim": self.held["claim"],
                "root": self.root,
                "steps": self.steps,
                "gate": self.gate_id,
                "code": code.code(),
                "extent": code.extent(),
                "outputs": sorted(self.outputs),
                "possibleOutputs": sorted(memory.possible_outputs(self.workspace)),
                "clones": self.plan.clones,
                "setup": list(map(shlex.join, setup_steps(self.workspace))),
                "board": {"server": self.workspace.server, "target": self.workspace.target},
                "options": {"home": self._home, "api-url": machine.settings.text("api-url")},
                "renew": next_call("validate", card=self.key),
                "isServed": bool(machine.presence.session_id and machine.presence.holds_claims),
            }
        )
        site = self.workspace.site(code.branch)
        public_name = name_ticket(self._home, self.ticket)
        name = public_name if self.tracker.is_shared else self.ticket.folder
        self.tracker.run(record_ticket, card=self.key, claim=self.held["claim"], site=site, ticket=name)
        self.held["ticket"] = name
        discard_ticket(old)
        delivery.watch(self.ticket, self.tracker, machine.presence)
        return self.ticket

    def proof(self, report: Report) -> Proof:
        """What a completion records of the code, or the refusal that says what is missing."""
        if self.steps and not self.receipt():
            raise self._validation_required()
        work = self._work(report)
        changes = work["files"]
        start = self.held["stints"][0]["began"] if self.held["stints"] else None
        came_before = bool(report.get("workPrecededClaim", "").strip()) or self._is_on_a_dropped_branch()
        steps = [*self.steps, *self.plan.skipped]
        inspection = inspect_card(self.workspace, changes, start, self.code, steps, came_before=came_before)
        found = scrub_all([*inspection.findings, *self._findings(changes, start)])  # they quote the code
        dirt = dirt_before(self.held["stints"], changes)  # for commit_card, once the claim has ended
        return {
            "gate": self.gate_id,
            "checksChosenBy": self.profile["author"],
            "validationCommands": self.held["validationCommands"],
            "skippedChecks": self.skipped,
            "fingerprint": self.code.fingerprint,
            "commit": self.code.commit,
            "branch": self.code.branch,
            "changedFiles": list(changes)[:MOST_FILES_RECORDED],
            "changedFileCount": len(changes),
            "work": work,
            "findings": shareable(self.tracker, found),
            "review": inspection.review,
            "trace": {**trace_of(changes, self.code, self.workspace.worktree_id), "dirty": dirt},
        }

    def _is_on_a_dropped_branch(self) -> bool:
        """What a cancelled or deleted card committed there would land with this one, though it may have been held."""
        if card_named_by(self.code.branch, self.key.rpartition("-")[0]) in ("", self.key):
            return False
        with suppress(Refusal):  # not every tracker keeps branches
            owners = self.tracker.run(cards_on_branches, branches=[self.code.branch])
            return any(owner["state"] in ("cancelled", "deleted") for owner in owners)
        return False

    def _findings(self, changes: Changes, start: Code | None) -> Iterator[Finding]:
        yield from findings.of_the_gate(self.workspace, self.plan, self.code, changes)
        if receipt := self.receipt():
            yield from findings.of_the_counts(
                self.workspace, self.plan, receipt["steps"], start, self.code, changes
            )
            yield from findings.of_the_runs(receipt, self.held["runs"])

    def _validation_required(self) -> Refusal:
        last_refusal = (self.ticket and self.ticket.progress.get("refusal")) or {}
        ticket = self.current_ticket()
        lines, passed = ticket.terms["lines"], ticket.progress["passed"]
        latest = next(iter(self.held["runs"]), None)
        on_this_code = (
            latest
            and latest["gate"] == self.gate_id
            and latest["fingerprint"] == ticket.progress["code"]["fingerprint"]
        )
        details: Json = {}
        if last_refusal.get("code") == "OUTPUT_IN_REPOSITORY":
            why = (
                f"The last line did not run: its output was sent to {last_refusal['paths'][0]}. Delete that."
            )
        elif latest and on_this_code and "obstacle" in latest["steps"][-1] and last_refusal:
            told = {name: last_refusal.get(name) for name in ("command", "setup")}
            message = f"{last_refusal['message']} {way_out(self.key)}"
            return Refusal(
                last_refusal["code"], message, **told, commands=lines[len(passed) :], cwd=self.root
            )
        elif latest and on_this_code and latest["outcome"] == "failed":
            failed = latest["steps"][-1]
            why = f"`{failed['command']}` failed on this code{failure_text(failed)}. Mend that first."
            why += f" {way_out(self.key)}"
            details["failing"] = failed.get("failing")
            details["log"] = latest["log"][-1500:]
        elif passed:
            why = f"Only {len(passed)} of {len(lines)} steps have run."
        elif latest and on_this_code and latest["outcome"] == "changed":
            are_new = set(latest["changed"]).issubset(ticket.possible_outputs)
            return checks_changed_files(latest["changed"], lines, are_new=are_new)
        elif self.last_pass and self.last_pass["gate"] != self.gate_id:
            why = "The checks or the worktree have changed since the last pass."
        elif self.last_pass:
            why = "The code has changed since the checks passed."
            details["paths"] = list(changes_since(self.last_pass["code"], self.code) or ())[:MOST_PATHS_NAMED]
        else:
            why = "The checks have not passed on this code."
        if new_files := self.new_files():
            why += f" {DELETE_SCRATCH}"
            details["newFiles"] = new_files
        message = f"{why} Run these lines in your terminal, in order, then call again."
        return Refusal(
            "VALIDATION_REQUIRED",
            message,
            **details,
            ticket=ticket.folder,
            commands=lines[len(passed) :],
            cwd=self.root,
        )

    def _work(self, report: Report) -> Work:
        """The card's whole change, or the refusal for a card that has changed nothing."""
        stints = self.held["stints"]
        came_before = report.get("workPrecededClaim", "").strip()
        work = work_on(self.workspace, with_earlier_dirt(stints) if came_before else stints, self.code)
        began = stints[-1]["began"] if stints else None
        # With too many differences to name, the fingerprints alone show that there is one.
        unnamed = began and work is None and None in (began["differences"], self.code.code()["differences"])
        needs_none = self.held["isEpic"] or came_before or report.get("noCodeChange", "").strip()
        if (work and work["files"]) or unnamed or needs_none:
            return work or {"files": {}, "code": self.code.code()}
        if work is None:
            state = "missing"
            resolution = (
                "There is no record of the code at the claim, so no change can be shown."
                " Say why in `workPrecededClaim`."
            )
        else:
            state = "unchanged"
            resolution = (
                "The code in `worktree` is as it was at the claim. Do the work there; if you edited another checkout,"
                " move those edits. Or, if it was done before the claim, say so in `workPrecededClaim`;"
                " or, if the card needs no code, say why in `noCodeChange`."
            )
        raise Refusal(
            "NO_CHANGES_SINCE_CLAIM",
            f"No change to the code can be seen since {self.key} was claimed.",
            claimChanges={"baseline": state, "changedFiles": 0, "worktree": self.root},
            resolution=resolution,
        )


def open_gate(caller: Workspace, card: str, agent: str, report: Report | None = None) -> Gate:
    """Resumes the caller's claim, collects the runs since the last call, and derives the checks from the code."""
    if report:  # only this machine knows the values of its variables
        report["verification"] = scrub_all(report["verification"])
    moves = caller.folder_was_given
    held = caller.tracker.run(
        enter_gate, card=card, site=caller.site(), agent=agent, may_move=moves, report=report
    )
    workspace = caller if moves or not held["worktree"] else _claimed_worktree(caller, held)
    if report and held["unread"] and held["unread"]["mustBeRead"]:
        take_unread(caller.tracker, held)
        raise unread_refusal(held["key"], held["unread"])
    workspace.require_git()
    gate = Gate(workspace, caller.tracker, held)
    gate.collect()
    if not is_running(held["claim"]):  # the files are in flux, and the run must stay stoppable
        refuse_if_unfinished(gate.code, may_be_merging=True)
    return gate


def _claimed_worktree(caller: Workspace, held: HeldCard) -> Workspace:
    claimed = caller.of_worktree(held["worktree"])
    if claimed is None:
        message = (
            f"The worktree in which {held['key']} was claimed is gone. Say with `cwd` where its code is now."
        )
        raise Refusal(
            "WORKTREE_GONE", message, field="cwd", next=next_call("validate", card=held["key"], cwd="…")
        )
    return claimed

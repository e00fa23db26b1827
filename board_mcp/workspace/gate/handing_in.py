"""What a completion records of a card's code, and the refusals that come before it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from board_mcp.board.gate.records import CodeFacts, Finding, Report
from board_mcp.board.gate.steps import Closed, record_completion
from board_mcp.board.inbox.wording import way_out
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.scrubbing import scrub_all
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.change.objects import work_folder
from board_mcp.workspace.change.stashes import give_back_stashes
from board_mcp.workspace.checkout.git import text_of
from board_mcp.workspace.gate import findings
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.gate.proving.rule import proving_of
from board_mcp.workspace.gate.refusals import validation_required
from board_mcp.workspace.gate.runner import MOST_PATHS_NAMED
from board_mcp.workspace.inspection.card import Inspection, inspect_card
from board_mcp.workspace.inspection.dependencies import added_packages, refuse_if_lock_is_stale
from board_mcp.workspace.inspection.strays import stray_files
from board_mcp.workspace.sharing import shareable

MOST_FILES_RECORDED = 500


class HandedIn(NamedTuple):
    facts: CodeFacts
    change: Change


def read_code(gate: Gate, report: Report, *, goes_to_a_person: bool = False) -> HandedIn:
    if gate.steps and not gate.receipt():
        raise validation_required(gate)
    workspace, code = gate.workspace, gate.code
    change = _change_or_refusal(gate, report)
    if not workspace.machine.presence.lease():  # a run has just had the package manager see to it
        refuse_if_lock_is_stale(gate.key, change, code)
    strays = stray_files(change, code)
    _refuse_strays_once(gate, change, strays)
    proving = proving_of(gate, change, report)
    if not goes_to_a_person:
        _refuse_unproven_once(gate, change, proving.to_mend)
    inspection = inspect_card(workspace, change, code, [*gate.steps, *gate.plan.skipped], gate.plan.optional)
    found = [
        *strays,
        *_taken_stashes(change),
        *inspection.findings,
        *_of_the_checks(gate, change, inspection),
    ]
    found += [*proving.findings, *added_packages(change)]
    if not change.files and report.get("workPrecededClaim", "").strip():
        text = "The change was not read: it was committed before the claim."
        found.append({"rule": "not_inspected", "level": "note", "text": text})
    is_committed = change.files.keys().isdisjoint(map(text_of, code.uncommitted()))
    facts: CodeFacts = {
        "gate": gate.gate_id,
        "checksChosenBy": gate.profile["author"],
        "validationCommands": gate.card["validationCommands"],
        "skippedChecks": gate.skipped,
        "fingerprint": code.fingerprint,
        "commit": code.commit if is_committed else "",
        "branch": code.branch,
        "changedFiles": list(change.files)[:MOST_FILES_RECORDED],
        "changedFileCount": len(change.files),
        "work": change.work,
        "findings": shareable(gate.tracker, scrub_all(found)),  # they quote the code
        "review": "always" if goes_to_a_person else inspection.review,
        "proof": proving.verdict and proving.verdict.proof,
        "proofNote": proving.verdict and proving.verdict.note,
    }
    return HandedIn(facts, change)


def record_hand_in(gate: Gate, report: Report, read: HandedIn) -> Closed:
    """Under `run --submit`, a card with code waits for its pull request, where another would be done."""
    record = record_completion
    if read.change.files and gate.workspace.machine.presence.is_for_a_pull_request():
        from board_mcp.board.code.pull_requests import record_for_pull_request  # few completions need it

        record = record_for_pull_request
    return gate.tracker.run(record, card=gate.key, claim=gate.card["claim"], report=report, facts=read.facts)


def _of_the_checks(gate: Gate, change: Change, inspection: Inspection) -> Iterator[Finding]:
    yield from findings.of_the_gate(gate.workspace, gate.plan, gate.code, change)
    if receipt := gate.receipt():
        yield from findings.of_the_counts(
            gate.workspace, gate.plan, receipt["steps"], gate.code, change, inspection
        )
        yield from findings.of_the_runs(receipt, gate.card["runs"])


def _taken_stashes(change: Change) -> Iterator[Finding]:
    for message in give_back_stashes(change):
        text = f"It has the edits of a stash entry from before the card ({shorten(message, 200)}). That entry is kept."
        yield {"rule": "stash_taken", "level": "hold", "text": text}


def _refuse_strays_once(gate: Gate, change: Change, strays: list[Finding]) -> None:
    """An agent that was told, and completes the card with them all the same, has it held."""
    names = [finding["file"] for finding in strays]
    if _was_told(gate, change, names):
        return
    raise Refusal(
        "STRAY_FILES",
        f"{' '.join(finding['text'] for finding in strays[:10])} These would land with the card. Delete them or"
        " have git ignore them, then validate again. If they do belong, call again, and a person decides.",
        paths=names[:MOST_PATHS_NAMED],
    )


def _refuse_unproven_once(gate: Gate, change: Change, findings: list[Finding]) -> None:
    if _was_told(gate, change, [f"{finding['rule']} {finding.get('file', '')}" for finding in findings]):
        return
    advice = "Make it run (its file's name, a skip, a filter), or take it out."
    if findings[-1]["rule"] == "not_proven":
        advice = (
            "Write a test that fails without your change, and validate again. Or give the method that is true:"
            " measured, reviewed or unverified."
        )
    outcome = "a person decides" if findings[-1]["level"] == "hold" else "it is noted"
    raise Refusal(
        findings[-1]["rule"].upper(),
        f"{' '.join(finding['text'] for finding in findings[-10:])} {advice} If it must stay so, call again,"
        f" and {outcome}. {way_out(gate.key)}",
    )


def _was_told(gate: Gate, change: Change, matters: list[str]) -> bool:
    """Whether the agent has been refused for all of these before. From now on it has."""
    folder = work_folder(gate.workspace.machine.settings.home, change.work["id"])
    told = gate.workspace.machine.file(os.path.join(folder, "told.json"))
    if set(matters) <= set(told.read().get("matters", ())):
        return True
    with told.edit() as content:
        content["matters"] = [*content.get("matters", ()), *matters]
    return False


def _change_or_refusal(gate: Gate, report: Report) -> Change:
    came_before = bool(report.get("workPrecededClaim", "").strip())
    change = gate.look.change(with_dirt=True) if came_before else gate.change
    if change and change.files:
        return change
    if gate.card["isEpic"] or came_before or report.get("noCodeChange", "").strip():
        return change or gate.look.from_now(with_dirt=came_before)
    if change is None:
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
        f"No change to the code can be seen since {gate.key} was claimed.",
        claimChanges={"baseline": state, "changedFiles": 0, "worktree": gate.root},
        resolution=resolution,
    )

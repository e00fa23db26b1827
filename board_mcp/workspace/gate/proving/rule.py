"""Which cards must be proven, what their tickets carry for that, and what a completion makes of it."""

from __future__ import annotations

import os
from typing import Literal, NamedTuple

from board_mcp.board.gate.proofs import SHOWS_THE_CHANGE
from board_mcp.board.gate.records import Finding, Report
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checks import memory
from board_mcp.workspace.gate.findings import base_fingerprint, had_tests
from board_mcp.workspace.gate.gate import Gate
from board_mcp.workspace.inspection.edits import Place, hold
from board_mcp.workspace.inspection.scripts import setting_in
from board_mcp.workspace.proof.findings import NO_TEST, tests_not_run, verdict_of
from board_mcp.workspace.proof.plan import ProofPlan, needs_runs, with_role
from board_mcp.workspace.proof.planning import plan_of
from board_mcp.workspace.proof.verdicts import ProofVerdict
from board_mcp.workspace.workspace import CONFIG_FILE

Setting = Literal["off", "bugs", "all"]
_LAXEST_FIRST: tuple[Setting, ...] = ("off", "bugs", "all")
_TYPES_TO_PROVE = {"off": (), "bugs": ("bug",), "all": ("bug", "feature")}


class Proving(NamedTuple):
    verdict: ProofVerdict | None
    findings: list[Finding]
    to_mend: list[Finding]  # those for which the agent is refused once


def plan_for_ticket(gate: Gate, *, has_known_failures: bool) -> ProofPlan | None:
    """None where the runner has nothing to try on the base."""
    change = gate.change if gate.steps else None
    if change is None:
        return None
    setting = max(_settings(gate, change), key=_LAXEST_FIRST.index)
    plan = plan_of(change)
    if setting == "off":
        plan["isOff"] = True
    elif with_role(plan, "source") and not plan["editsTests"]:
        plan["searches"] = _may_mend_a_test(gate, change, setting)
    is_tried = setting != "off" and (needs_runs(plan) or has_known_failures)
    return plan if is_tried or gate.plan.untried else None


def _may_mend_a_test(gate: Gate, change: Change, setting: Setting) -> bool:
    """Trying all tests on the base costs as much as the gate, so it takes a reason."""
    failed_on = {run["fingerprint"] for run in gate.card["runs"] if run["outcome"] == "failed"}
    must_be_proven = gate.card["type"] in _TYPES_TO_PROVE[setting]
    if not failed_on and not must_be_proven:
        return False
    base = base_fingerprint(gate.code, change)
    return base in failed_on or (must_be_proven and not memory.counts_on(gate.workspace, base))


def proving_of(gate: Gate, change: Change, report: Report) -> Proving:
    own, at_start = _settings(gate, change)
    setting = max(own, at_start, key=_LAXEST_FIRST.index)
    plan, receipt = plan_of(change), gate.receipt()
    recorded = receipt.get("trials", []) if receipt else []
    trials = [trial for trial in recorded if trial["change"] == plan["change"]]
    why_not_run = "no check runs its tests with a runner that can be followed"
    if setting == "off":
        why_not_run = f"it is switched off in {CONFIG_FILE}"
    elif len(trials) < len(recorded) or report.get("workPrecededClaim"):
        why_not_run = "the checks ran against another base"
    verdict = verdict_of(plan, trials, why_not_run)

    to_mend = list(tests_not_run(plan, trials))
    if verdict and verdict.proof in SHOWS_THE_CHANGE:  # others of its tests have run, and show it
        to_mend = [{**finding, "level": "note"} for finding in to_mend]
    findings: list[Finding] = []
    claims_a_test = report["verification"]["method"] == "tested"
    if claims_a_test and gate.card["type"] in _TYPES_TO_PROVE[setting] and had_tests(gate.code, change):
        if verdict is None and change.files and not plan["editsTests"] and not with_role(plan, "settings"):
            verdict = NO_TEST  # such as a line in the changelog alone
        if verdict and verdict.proof in ("not proven", "no test"):
            text = (
                f"This {gate.card['type']} is said to be tested, and no test shows its change. {verdict.note}"
            )
            to_mend.append({"rule": "not_proven", "level": "hold", "text": text})
        elif not change.files and not report.get("workPrecededClaim"):
            text = "It is said to be tested, and it changes no code and adds no test."
            findings.append({"rule": "not_proven", "level": "note", "text": text})
    if setting != own:
        text = f'"proof" in {CONFIG_FILE} was lowered from "{at_start}" to "{own}".'
        findings.append(hold("weakened_gate", text, Place(CONFIG_FILE)))
    return Proving(verdict, [*to_mend, *findings], to_mend)


def _settings(gate: Gate, change: Change) -> tuple[Setting, Setting]:
    """In the card's code, and on its base."""
    own = _setting(gate.workspace.config.get("proof"))
    if own is None:
        file = gate.workspace.machine.file(os.path.join(gate.root, CONFIG_FILE))
        raise file.damaged(f'"proof" must be one of {", ".join(_LAXEST_FIRST)}')
    if CONFIG_FILE not in change.files:
        return own, own
    entry = change.files[CONFIG_FILE][0]
    before = change.objects.read([entry]).get(entry, b"").decode("utf-8-sig", "replace")
    return own, _setting(setting_in(before, "proof")) or "bugs"


def _setting(value: object) -> Setting | None:
    wanted = "bugs" if value is None else str(value).strip().lower()
    return next((setting for setting in _LAXEST_FIRST if setting == wanted), None)

"""A card's proof, from what each of its checks showed; and the new tests that no check ran."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from board_mcp.board.gate.records import Finding, TrialResult
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.inspection.edits import Place, hold
from board_mcp.workspace.proof.plan import ProofPlan, with_role
from board_mcp.workspace.proof.verdicts import ProofVerdict, strongest, unknown

NO_TEST = ProofVerdict("no test", "It adds no test and edits none.")


def verdict_of(plan: ProofPlan, trials: Sequence[TrialResult], why_not_run: str) -> ProofVerdict | None:
    """None for a card that changes no source."""
    if not with_role(plan, "source"):
        return None
    verdicts = [ProofVerdict(trial["proof"], trial["note"]) for trial in trials if trial["note"]]
    if not plan["editsTests"]:
        return next((verdict for verdict in verdicts if verdict.proof == "proven"), NO_TEST)
    if not verdicts:
        was_looked_for = any(trial["looked"] for trial in trials)
        return unknown("the gate runs none of its tests" if was_looked_for else why_not_run)
    verdict = strongest(verdicts)
    looked = {file for trial in trials for file in trial["looked"]}
    untried = [file for file in plan["tests"] if file not in looked]
    if verdict.proof == "not proven" and untried:
        return unknown(f"{untried[0]} could not be run on the old code, and its other tests pass there")
    return verdict


def tests_not_run(plan: ProofPlan, trials: Sequence[TrialResult]) -> Iterator[Finding]:
    if any(trial["hasOthers"] for trial in trials):
        return
    ran = {name for trial in trials for name in trial["ran"]}
    skipped = {name for trial in trials for name in trial["skipped"]}
    for file in dict.fromkeys(file for trial in trials for file in trial["looked"]):
        left = [name for name in map(scrub, plan["tests"].get(file, ())) if name not in ran]
        for names, fate in (
            ([name for name in left if name in skipped], "is skipped here"),
            ([name for name in left if name not in skipped], "is never run by the gate"),
        ):
            if names:
                others = f", with {count_of(len(names) - 1, 'other')}" if names[1:] else ""
                text = f"The new test `{shorten(names[0], 100)}` in {file} {fate}{others}."
                yield hold("test_not_run", text, Place(file))

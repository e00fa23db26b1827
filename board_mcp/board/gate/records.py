"""What passes through the gate: runs, reports, the facts of the code, and the record that a completion leaves."""

from __future__ import annotations

from typing import Annotated, Literal, NamedTuple, TypedDict

from board_mcp.board.cards.card import Criterion
from board_mcp.board.cards.history import Note
from board_mcp.board.code.content import Code, Work
from board_mcp.board.gate.proofs import ProofGrade
from board_mcp.board.vocabulary import Ground, Lines, Method, Ticks
from board_mcp.toolkit.declare import CLEARABLE, RARE, Limit, Markdown, Prose
from board_mcp.toolkit.system.scrubbing import scrub, scrub_all

Outcome = Literal["passed", "failed", "changed"]
NO_CHECKS = "no checks"
# Why a newly detected check is left out
NOT_INSTALLED = "is not installed"
FAILS_UNTOUCHED = "fails on the untouched code"
Reason = Annotated[str, Limit(2000)]


ReviewPolicy = Literal["flagged", "always", "never"]


class TestCounts(TypedDict):
    """As a test runner's output tells them."""

    passed: int
    failed: int
    skipped: int


class _FindingRequired(TypedDict):
    rule: Annotated[str, Limit(60)]
    level: Literal["hold", "note"]
    text: Annotated[str, Limit(2000)]  # one sentence for a person


class Finding(_FindingRequired, total=False):
    """Something in a completion that lowers the bar (a hold), or that a reader should know (a note)."""

    file: str
    line: int
    before: str
    after: str


class _CheckResultRequired(TypedDict):
    command: str
    exitCode: int
    seconds: float


class CheckResult(_CheckResultRequired, total=False):
    tests: TestCounts  # left out where the output does not tell
    uncounted: Literal["not told", "broke off"]  # why a test runner that was heard gave no counts
    failing: list[str]  # the first failing tests
    known: list[str]  # tests that failed, and that a person has accepted
    flaky: list[str]  # tests that failed once, and passed in a second run
    rewritten: list[str]  # the first source files that were written to while it ran
    leftOut: str  # why a newly detected check that failed does not count
    obstacle: str  # the code of a refusal, where it failed through no fault of the code


class TrialResult(TypedDict):
    """What came of running the card's tests that one check has, without the card's change."""

    change: str
    proof: ProofGrade
    note: Annotated[str, Limit(2000)]  # empty if the check ran none of them
    looked: list[str]  # the card's files of tests that the check's runner could have run
    ran: list[str]  # of their new tests
    skipped: list[str]
    hasOthers: bool  # whether it may have run tests in a way that was not seen


class _RunWithTrials(TypedDict, total=False):
    trials: list[TrialResult]


class Run(_RunWithTrials):
    """One pass through a ticket's steps, as the runner recorded it."""

    uid: str
    at: int
    outcome: Outcome
    gate: str  # identifies the steps and the worktree
    fingerprint: str
    steps: list[CheckResult]
    changed: list[str]
    log: Annotated[str, Limit(20_000)]
    code: Code  # enough to name what has changed since
    leftOut: dict[str, str]  # the checks' own outputs, as they were at the end


class _MethodRequired(TypedDict):
    method: Method


class Verification(_MethodRequired, total=False):
    evidence: Annotated[Markdown, "A command and its output, or file:line; needed unless unverified"]


class _ReportRequired(TypedDict):
    report: Annotated[Prose, "What changed and why"]
    verification: Verification


class Report(_ReportRequired, total=False):
    tick: Annotated[Ticks, "Criteria that are met, from 1"]
    unverifiedClaims: Annotated[Lines, "Believed but not checked"]
    message: Annotated[Markdown, "For its commit"]
    noCodeChange: Annotated[Reason, "Why no code changed", RARE]
    workPrecededClaim: Annotated[Reason, "Why the code changed before the claim", RARE]
    residualRisks: Annotated[Lines, RARE]
    knownLimitations: Annotated[Lines, RARE]
    securityNotes: Annotated[Lines, RARE]


class CodeFacts(TypedDict):
    """What the workspace found in the code at the moment of completion."""

    gate: str  # empty where there are no checks
    checksChosenBy: str  # the profile's author
    validationCommands: list[str]
    skippedChecks: list[str]  # steps whose `paths` no changed file matches
    fingerprint: str
    commit: str  # empty while some of the work is uncommitted
    branch: str
    changedFiles: list[str]
    changedFileCount: int
    work: Work
    findings: list[Finding]
    review: ReviewPolicy
    proof: Annotated[ProofGrade | None, CLEARABLE]
    proofNote: Annotated[str | None, Limit(2000), CLEARABLE]


class CompletionRecord(TypedDict, total=False):
    """What a card keeps for good of one way into done. Which keys it has depends on the ground."""

    report: str
    mending: str | None  # what its agent said after it came back from landing
    message: str | None  # for its commit
    verification: Verification
    proof: ProofGrade | None  # of a card that changes source
    proofNote: str | None  # what showed it, or why it is unknown
    noCodeChange: str | None
    workPrecededClaim: str | None
    unverifiedClaims: list[str] | None
    residualRisks: list[str] | None
    knownLimitations: list[str] | None
    securityNotes: list[str] | None
    held: list[Finding]
    notes: list[Finding]  # also in unverifiedClaims, as lines
    acceptedBy: str | None
    criteria: list[Criterion] | None
    checks: list[CheckResult]
    tests: str  # their counts, as "1,994 passed, 2 skipped"
    skippedChecks: list[str]
    cardChecks: list[str]  # those of them that were the card's own, as the card spelled them
    checksChosenBy: str
    fingerprint: str
    commit: str
    branch: str
    changedFiles: list[str]
    changedFileCount: int
    pullRequest: str
    submittedBy: str | None
    mergeCommit: str
    forced: str
    reason: str  # of an override or an import
    waived: list[str]  # what the card lacked when a person closed it


class Completion(NamedTuple):
    ground: Ground
    verified: str
    record: CompletionRecord
    author: tuple[int | None, str | None] | None = None  # user and label, if not the caller's


class PastCompletion(CompletionRecord):
    attempt: int
    at: str
    by: str | None
    ground: Ground
    verified: str
    amendments: list[Note]


class CompletionView(CompletionRecord, total=False):
    attempt: int
    at: str
    by: str | None
    ground: Ground
    verified: str
    amendments: list[Note]


class RunView(TypedDict):
    at: str
    outcome: Outcome
    tests: str
    steps: list[CheckResult]
    changed: list[str]
    log: str | None


def receipt_among(runs: list[Run], gate: str, fingerprint: str) -> Run | None:
    """The newest run of these steps on this code decides, so a later failure voids an earlier pass."""
    latest = next((run for run in runs if (run["gate"], run["fingerprint"]) == (gate, fingerprint)), None)
    return latest if latest and latest["outcome"] == "passed" else None


def scrubbed_run(run: Run) -> Run:
    """The runner has done this, unless it was an older release's."""
    return {**run, "steps": scrub_all(run["steps"]), "log": scrub(run["log"])}

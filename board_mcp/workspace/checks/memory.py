"""What this machine remembers of a project's checks: who chose them, their outputs and their test counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from board_mcp.board.gate.records import NOT_INSTALLED, CheckResult, TestCounts
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.workspace import Workspace

MOST_OUTPUTS = 20_000
_MOST_COUNTED_RUNS, _MOST_FLAKY = 200, 50
_FILE = "validation.json"
_TRIED = "triedChecks"
_APPEARED, _REWRITTEN = "outputs", "rewrittenOutputs"


def recall(workspace: Workspace) -> Json:
    record: Json = workspace.machine.file(_FILE).read().get("projects", {}).get(workspace.clone.project, {})
    return record


def remember(workspace: Workspace, changes: Json) -> None:
    with workspace.machine.file(_FILE).edit() as content:
        content.setdefault("projects", {}).setdefault(workspace.clone.project, {}).update(changes)


def forget(workspace: Workspace) -> None:
    remember(
        workspace,
        {
            "profile": None,
            "replaced": [],
            "knownFailures": {},
            "flaky": {},
            _TRIED: {},
            _APPEARED: [],
            _REWRITTEN: [],
        },
    )


def known_outputs(workspace: Workspace) -> set[str]:
    """Untracked files that this project's checks have been seen to create, and to write again."""
    return set(recall(workspace).get(_REWRITTEN, ()))


def possible_outputs(workspace: Workspace) -> set[str]:
    """Files that appeared during a run, and that no later run has shown to be output or source."""
    return set(recall(workspace).get(_APPEARED, ()))


def learn_outputs(
    workspace: Workspace, outputs: Collection[str], possible: Collection[str], settled: Collection[str]
) -> None:
    is_known = known_outputs(workspace).issuperset(outputs)
    if is_known and possible_outputs(workspace).union(possible).difference(settled) == possible_outputs(
        workspace
    ):
        return
    with workspace.machine.file(_FILE).edit() as content:
        record = content.setdefault("projects", {}).setdefault(workspace.clone.project, {})
        record[_REWRITTEN] = list(dict.fromkeys([*record.get(_REWRITTEN, ()), *outputs]))[-MOST_OUTPUTS:]
        record[_APPEARED] = sorted({*record.get(_APPEARED, ()), *possible}.difference(settled))[:MOST_OUTPUTS]


def counts_on(workspace: Workspace, fingerprint: str) -> dict[str, TestCounts]:
    """What each check counted when it last passed on that code."""
    counts: dict[str, TestCounts] = recall(workspace).get("counts", {}).get(fingerprint, {})
    return counts


def remember_counts(workspace: Workspace, fingerprint: str, checks: Iterable[CheckResult]) -> None:
    """A card that begins on this code is held to them."""
    told = {
        identity_of(recorded_words(check["command"])): check["tests"] for check in checks if "tests" in check
    }
    if told and told != counts_on(workspace, fingerprint):
        with workspace.machine.file(_FILE).edit() as content:
            record = content.setdefault("projects", {}).setdefault(workspace.clone.project, {})
            record["counts"] = dict(
                [*record.get("counts", {}).items(), (fingerprint, told)][-_MOST_COUNTED_RUNS:]
            )


def tried_checks(workspace: Workspace) -> dict[str, bool]:
    """Of newly detected checks, by identity: whether each has ever passed here, or failed on untouched code."""
    tried: dict[str, bool] = recall(workspace).get(_TRIED, {})
    return tried


def note_tried(workspace: Workspace, untried: Iterable[Sequence[str]], checks: Iterable[CheckResult]) -> None:
    names = set(map(identity_of, untried))
    results = {
        identity_of(recorded_words(check["command"])): "leftOut" not in check
        for check in checks
        if not check["exitCode"] and check.get("leftOut") != NOT_INSTALLED
    }
    known = tried_checks(workspace)
    if new := {name: passed for name, passed in results.items() if name in names and name not in known}:
        remember(workspace, {_TRIED: {**known, **new}})


def try_again(workspace: Workspace) -> bool:
    """Give the checks that were left out another chance. Says whether there were any."""
    tried = tried_checks(workspace)
    if all(tried.values()):
        return False
    remember(workspace, {_TRIED: {name: True for name, passed in tried.items() if passed}})
    return True


def flaky_tests(workspace: Workspace) -> dict[str, int]:
    counts: dict[str, int] = recall(workspace).get("flaky", {})
    return counts


def count_flaky(workspace: Workspace, run: str, checks: Iterable[CheckResult]) -> None:
    """`run` tells one run of the checks from another, so that each counts once."""
    names = [name for check in checks for name in check.get("flaky", ())]
    if not names or run in recall(workspace).get("flakyRuns", ()):
        return
    with workspace.machine.file(_FILE).edit() as content:
        record = content.setdefault("projects", {}).setdefault(workspace.clone.project, {})
        record["flaky"] = dict((Counter(record.get("flaky", {})) + Counter(names)).most_common(_MOST_FLAKY))
        record["flakyRuns"] = [*record.get("flakyRuns", ()), run][-_MOST_FLAKY:]


def snapshot_of(workspace: Workspace) -> Snapshot:
    return Snapshot(workspace.checkout.root, known_outputs(workspace))

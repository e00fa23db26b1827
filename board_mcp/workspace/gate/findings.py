"""What a completion's runs and its gate give away: the findings that no diff shows."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from board_mcp.board.code.content import Changes
from board_mcp.board.gate.counts import counts_text, ran_no_tests, total_counts
from board_mcp.board.gate.records import CheckResult, Finding, Run, TestCounts
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.commands import recorded_words
from board_mcp.toolkit.system.globs import matches_any
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checks import memory
from board_mcp.workspace.checks.declared.following import reader_of
from board_mcp.workspace.checks.declared.linters import coverage_of
from board_mcp.workspace.checks.detection import go_modules, subproject_checks
from board_mcp.workspace.checks.identity import identity_of
from board_mcp.workspace.checks.project import EarlierProject, Project, words_of
from board_mcp.workspace.gate import profiles
from board_mcp.workspace.gate.plans import Plan
from board_mcp.workspace.inspection import languages
from board_mcp.workspace.inspection.card import Inspection
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.inspection.outline import Outline
from board_mcp.workspace.workspace import Workspace

_STOPPED_BY_A_SIGNAL = (129, 130, 143)
# What detection calls the tools that run a language's tests
_TESTED_BY = {
    languages.PYTHON: "python",
    languages.JAVASCRIPT: "node",
    languages.GO: "go",
    languages.RUST: "rust",
    languages.JAVA_AND_KOTLIN: "java",
    languages.C_SHARP: "dotnet",
    languages.RUBY: "ruby",
    languages.PHP: "php",
}


def _hold(rule: str, text: str) -> Finding:
    return {"rule": rule, "level": "hold", "text": shorten(text, 1000)}


def _note(rule: str, text: str) -> Finding:
    return {"rule": rule, "level": "note", "text": shorten(text, 1000)}


def of_the_gate(workspace: Workspace, plan: Plan, code: Snapshot, change: Change) -> Iterator[Finding]:
    if plan.profile["author"] != "user":
        for line in profiles.missing_checks(workspace, plan.profile, code, change)[:5]:
            text = f"The project's check `{line}` is missing from the gate."
            if plan.profile["author"] == "agent":
                text += " An agent chose this gate; `validation setup` confirms it."
            yield _hold("missing_check", text)
    if plan.profile["author"] == "detected":
        detected = [*plan.profile["commands"], *plan.profile.get("omitted", ())]
        yield from _tests_outside_the_gate(Project(code.root, code), detected, change.files)
    for command in plan.profile.get("omitted", ()):
        # A linter that is left out is named in the status, and not on every card.
        if "tests" in command["purpose"] and any(
            matches_any(name, command.get("paths", ["*"])) for name in change.files
        ):
            yield _left_out(shlex.join(words_of(command)), command["why"])
    if code.absent:
        absent = count_of(len(code.absent), "tracked file")
        yield _note("sparse_checkout", f"The checks ran in a sparse checkout, without {absent}.")


def _left_out(line: str, why: str) -> Finding:
    return _note("check_left_out", f"`{line}` is left out of the gate: it {why}.")


def _tests_outside_the_gate(
    project: Project, detected: Sequence[Json], changes: Changes
) -> Iterator[Finding]:
    """Detection does not look into every folder, and does not know every build tool."""
    # A subproject's checks count where the card's changes are.
    commands = [
        command
        for command in detected
        if any(matches_any(name, command.get("paths", ["*"])) for name in changes)
    ]
    purposes = {command["purpose"].partition(" in ")[0] for command in commands}
    if purposes & {"everything", "task check", "task test"}:
        return
    tested = {purpose.removesuffix(" tests") for purpose in purposes}
    # A package's script may run another language's tests.
    coverage = coverage_of(commands, reader_of(project))
    tested |= {checker.language for checker, _ in coverage if checker.job == "tests"}
    changed = {language: name for name in changes if (language := language_of(name))}
    for language, name in changed.items():
        extension = os.path.splitext(name)[1]
        if _TESTED_BY.get(language) not in tested and has_tests(project, project.files(extension, extension)):
            text = f"{name} was changed, and no check is known to run the project's {extension} tests."
            yield _note("tests_outside_gate", f"{text} `validation setup --add` adds one.")
    if "go test" in purposes and languages.GO in changed:
        yield from _other_go_modules(project, changes)


def _other_go_modules(project: Project, changes: Changes) -> Iterator[Finding]:
    """`./...` stops at a folder that has its own go.mod."""
    modules = [os.path.dirname(name) for name in project.files("go.mod", "/go.mod") if project.has(name)]
    covered = [*go_modules(project), *subproject_checks(project)]
    for folder in modules:
        if folder not in covered and any(name.startswith(f"{folder}/") for name in changes):
            text = f"The Go module in {folder} was changed, and no check runs its tests."
            yield _note("tests_outside_gate", f"{text} `validation setup --add` adds one.")


def of_the_runs(receipt: Run, runs: Sequence[Run]) -> Iterator[Finding]:
    """`runs` are the claim's, newest first."""
    alike = [
        run for run in runs if (run["gate"], run["fingerprint"]) == (receipt["gate"], receipt["fingerprint"])
    ]
    failures = [run["steps"][-1] for run in alike if run["outcome"] == "failed"]
    failures = [
        step for step in failures if "obstacle" not in step and step["exitCode"] not in _STOPPED_BY_A_SIGNAL
    ]
    accepted = {name for step in receipt["steps"] for name in step.get("known", ())}
    failures = [step for step in failures if not (step.get("failing") and set(step["failing"]) <= accepted)]
    if failures:
        what = ", ".join(failures[0].get("failing", [])[:3]) or failures[0]["command"]
        yield _note("flaky", f"Passed on run {len(failures) + 1}, after failing on the same code: {what}.")
    if rewritten := sorted({name for step in receipt["steps"] for name in step.get("rewritten", ())}):
        text = (
            "Files were rewritten while the checks ran, and ended as they began, so the checks may have seen"
        )
        yield _note("rewritten_during_run", f"{text} other content: {', '.join(rewritten)}.")
    for step in receipt["steps"]:
        if "leftOut" in step:
            yield _left_out(step["command"], step["leftOut"])
        if step.get("uncounted") == "broke off":
            yield _note("tests_uncounted", f"`{step['command']}` ended before its test runner's summary.")


def of_the_counts(
    workspace: Workspace,
    plan: Plan,
    checks: list[CheckResult],
    code: Snapshot,
    change: Change,
    inspection: Inspection,
) -> Iterator[Finding]:
    """They are compared with what the checks counted on the card's base, if they have run there."""
    earlier = memory.counts_on(workspace, base_fingerprint(code, change))
    yield from _ignored_failures(checks, earlier)
    if ran_no_tests(checks):
        text = f"No test ran ({counts_text(checks)})."
        if any(counts["passed"] for counts in earlier.values()) or had_tests(code, change):
            yield _hold("no_tests", f"{text} The project had tests before this card.")
        else:
            yield _note("no_tests", text)
        return
    if not earlier:
        return
    of_project = {identity_of(words) for words in profiles.steps_for(plan.profile, code.root)}
    now = {identity_of(recorded_words(check["command"])): check for check in checks}
    now = {name: check for name, check in now.items() if name in of_project}
    compared = [name for name in earlier if name in now]
    for name in compared:
        if now[name].get("uncounted") == "broke off":  # as when the code under test exits with success
            text = f"`{now[name]['command']}` broke off, and ran to its end before this card."
            yield _hold("fewer_tests_run", text)
            return
        if "tests" not in now[name] and earlier[name]["passed"]:
            before = count_of(earlier[name]["passed"], "test")
            yield _note(
                "tests_uncounted", f"`{now[name]['command']}` told of {before} before, and tells of none now."
            )
            return
    total = total_counts(now.values())
    if plan.profile["author"] == "detected" and earlier.keys() - now.keys():
        # The card may have made the gate take another check in the place of one.
        compared += (earlier.keys() - now.keys()) & profiles.earlier_checks(workspace, code, change)
    passed = sum(earlier[name]["passed"] for name in compared)
    defined = passed + sum(earlier[name]["skipped"] for name in compared)
    if total is None:
        return
    found = total["passed"] + total["failed"] + total["skipped"]
    if found < defined:
        text = f"The checks found {count_of(found, 'test')}, and {defined:,} before this card."
        if not inspection.explains_fewer_tests(defined - found):
            yield _hold("fewer_tests_run", text)
    elif total["passed"] + total["failed"] < passed:
        text = f"{total['passed']:,} passed, and {passed:,} before this card; the others were skipped."
        yield _note("more_tests_skipped", text)


def base_fingerprint(code: Snapshot, change: Change) -> str:
    return code.fingerprint_with({name: before for name, (before, _) in change.files.items()})


def _ignored_failures(checks: list[CheckResult], earlier: dict[str, TestCounts]) -> Iterator[Finding]:
    """A runner can be set to exit with success whatever its tests do, and a pipe hides its status."""
    for check in checks:
        if failed := check["tests"]["failed"] if "tests" in check else 0:
            before = earlier.get(identity_of(recorded_words(check["command"])))
            say = _note if before and before["failed"] >= failed else _hold
            text = f"`{check['command']}` ended with success, though it tells of {count_of(failed, 'failed test')}."
            yield say("failures_ignored", text)


def had_tests(code: Snapshot, change: Change) -> bool:
    earlier = EarlierProject(code.root, code, change.files, change.objects.read)
    return has_tests(earlier, earlier.files("", ""))


def has_tests(project: Project, names: Iterable[str]) -> bool:
    for name in names:
        language = language_of(name)
        if language and re.search(language.test_file, name):
            text = project.read(name).decode("utf-8-sig", "replace")
            if Outline(name, text, language).tests:
                return True
    return False

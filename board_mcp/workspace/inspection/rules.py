"""All rules that read a change, as one function of its files' texts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from board_mcp.board.gate.records import Finding
from board_mcp.toolkit.system.text import count_of, shorten
from board_mcp.workspace.checks.declared.calls import ScriptLine
from board_mcp.workspace.checks.declared.following import lines_behind
from board_mcp.workspace.checks.declared.python_tasks import Reader
from board_mcp.workspace.inspection import scripts, settings
from board_mcp.workspace.inspection.edits import Edit, Place, hold, line_number, note
from board_mcp.workspace.inspection.expectations import first_difference
from board_mcp.workspace.inspection.languages import language_of
from board_mcp.workspace.inspection.marks import python_with_own_skips
from board_mcp.workspace.inspection.suite import TEST_FOLDER, findings_in_tests
from board_mcp.workspace.inspection.suppressions import added_suppressions

MOST_OF_A_RULE = 10
_SNAPSHOT = re.compile(
    r"(?i)\.(snap|ambr|golden|stderr|stdout)$|\.(approved|verified|expected)\b"
    r"|(^|/)(_*snapshots?_*|testdata|golden|fixtures)/"
)
_CI = re.compile(
    r"^(\.github/(workflows|actions)/|\.(circleci|buildkite|ci|woodpecker)/|Jenkinsfile"
    r"|\.?(gitlab-ci|travis|azure-pipelines|bitbucket-pipelines|appveyor|drone|pre-commit-config)\.ya?ml$)"
)
_CONFLICT = re.compile(r"(?m)^<{7} .*\n(?:(?!<{7} ).*\n)*?={7}\n")
_VENDORED = re.compile(r"(^|/)(node_modules|vendor|third_party|site-packages)/")


def findings_in(
    edits: Sequence[Edit], steps: Sequence[str], read: Reader, added: Sequence[str] = ()
) -> list[Finding]:
    """Holds first. `steps` are the gate's lines, and `read` gives the text of a file that has not changed.

    `added` are those of the steps that are linters, detected from CI or a hook.
    """
    edits = [edit for edit in edits if not _VENDORED.search(edit.name)]
    code = [edit for edit in edits if not _SNAPSHOT.search(edit.name)]
    by_name = {edit.name: edit for edit in code}

    def before(name: str) -> str:
        return by_name[name].before if name in by_name else read(name)

    def after(name: str) -> str:
        return by_name[name].after if name in by_name else read(name)

    commands = lines_behind([ScriptLine("", step) for step in steps], after)
    lines = "\n".join(command.line for command in commands)
    named = "\n".join(command.line for command in commands if command.line not in added)
    found = [
        *findings_in_tests(code, python_with_own_skips(code, lines, after)),
        *scripts.weakened_scripts(by_name, steps, before, after),
        *settings.weakened_settings(code, settings.GateLines(named, "\n".join(added)), before),
        *added_suppressions(code),
        *_in_other_files(edits),
        *_committed_conflicts(code),
    ]
    return sorted(in_short(found), key=lambda finding: finding["level"])


def _in_other_files(edits: Sequence[Edit]) -> Iterator[Finding]:
    moved = {edit.after for edit in edits if not edit.before}
    for edit in edits:
        is_a_plan = re.search(r"(^|/)specs/.*\.md$", edit.name)  # where spec-kit, OpenSpec and Kiro keep them
        is_test_data = TEST_FOLDER.search(edit.name) and not language_of(edit.name) and not is_a_plan
        if _CI.search(edit.name):
            yield note("ci_changed", f"CI's file {edit.name} was changed.", Place(edit.name))
        elif (_SNAPSHOT.search(edit.name) or is_test_data) and edit.before and edit.before not in moved:
            line, before, after = first_difference(edit.before, edit.after)
            text = f"The snapshot or test data {edit.name} was {'changed' if edit.after else 'deleted'}."
            yield note("snapshot_changed", text, Place(edit.name, line), before, after)


def _committed_conflicts(edits: Sequence[Edit]) -> Iterator[Finding]:
    """Git forgets a conflict once it is committed. A test or a new file may well show one on purpose."""
    for edit in edits:
        may_be_left_over = edit.before and not TEST_FOLDER.search(edit.name) and "<<<<<<< " not in edit.before
        if may_be_left_over and (conflict := _CONFLICT.search(edit.after)):
            place = Place(edit.name, line_number(edit.after, conflict.start()))
            yield hold("conflict_markers", f"{edit.name} now has conflict markers.", place)


def in_short(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The first few of each rule, and one that counts the others and names their files."""
    by_rule: dict[tuple[str, str], dict[str, Finding]] = defaultdict(dict)
    for finding in findings:
        by_rule[finding["rule"], finding["level"]][repr(finding)] = finding
    for distinct in by_rule.values():
        alike = list(distinct.values())
        yield from alike[:MOST_OF_A_RULE]
        if rest := alike[MOST_OF_A_RULE:]:
            files = ", ".join(dict.fromkeys(finding["file"] for finding in rest))
            text = f"And {count_of(len(rest), 'more place')} like these, in {shorten(files, 600)}."
            yield {"rule": rest[0]["rule"], "level": rest[0]["level"], "text": text}

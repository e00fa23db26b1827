"""What the runner needs to try a card's tests on the code without its change. The server puts it into the ticket."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import TypedDict

from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.changes import blob_of, is_file
from board_mcp.workspace.inspection.languages import RUST, language_of
from board_mcp.workspace.proof.roles import Role, new_test_names, role_of, tests_in

_EARLIER_FOLDER = "before"
_MOST_NEW_WORDS = 20_000


class ProofPlan(TypedDict):
    change: str  # tells this change from another with the same result
    before: dict[str, str]  # each changed file's entry on the base
    roles: dict[str, Role]
    tests: dict[str, list[str]]  # the files of tests that it adds or edits, each with its new tests
    editsTests: bool  # also their data and helpers, and tests that stand in a source file
    newWords: list[str]  # in the lines that it adds to the source, and in the names of new files
    lacking: list[str]  # files whose earlier content is not on this machine
    searches: bool  # whether, with no test of its own, all tests are tried: it may have mended one


def trial_of(change: Change, *, searches: bool = False) -> ProofPlan:
    files = change.files
    contents = change.objects.read(entry for pair in files.values() for entry in pair)
    texts = {
        name: [
            contents.get(entry, b"").decode("utf-8-sig", "replace").replace("\r\n", "\n") for entry in pair
        ]
        for name, pair in files.items()
    }
    roles = {name: role_of(name, *texts[name]) for name in files}
    test_files = [name for name in files if roles[name] == "tests"]
    known = {test.name for name in test_files for test in tests_in(name, texts[name][0])}
    sources = [name for name in files if roles[name] == "source"]
    words = {word for name in sources for word in _new_words(name, *texts[name])}
    return {
        "change": hashlib.sha256(to_bytes(sorted(files.items()))).hexdigest()[:16],
        "before": {name: before for name, (before, _) in files.items()},
        "roles": roles,
        "tests": {
            name: new_test_names(name, texts[name][0], texts[name][1], known)
            for name in test_files
            if files[name][1]
        },
        "editsTests": any(files[name][1] and roles[name] in ("tests", "support") for name in files)
        or any(_edits_inline_tests(name, *texts[name]) for name in sources),
        "newWords": sorted(words)[:_MOST_NEW_WORDS],
        "lacking": [name for name, (before, _) in files.items() if before not in contents],
        "searches": searches,
    }


def _new_words(name: str, before: str, after: str) -> list[str]:
    added = set(after.splitlines()) - set(before.splitlines())
    return re.findall(r"[A-Za-z_$][\w$]*", " ".join([*added, "" if before else name]))


def _edits_inline_tests(name: str, before: str, after: str) -> bool:
    """Rust's, and doctests."""
    if (
        language_of(name) is RUST
        and before.partition("#[cfg(test)]")[2] != after.partition("#[cfg(test)]")[2]
    ):
        return True
    examples = r"(?m)^\s*>>> .*\n.*" if name.endswith(".py") else r"(?m)^\s*//[/!] *assert.*"
    return bool(set(re.findall(examples, after)) - set(re.findall(examples, before)))


def with_role(trial: ProofPlan, *roles: Role) -> list[str]:
    return [name for name, role in trial["roles"].items() if role in roles]


def keep_earlier_contents(change: Change, ticket_folder: str) -> None:
    """A runner in a sandbox cannot read the state folder, where the card's base may be."""
    os.makedirs(os.path.join(ticket_folder, _EARLIER_FOLDER), exist_ok=True)
    for entry, content in change.objects.read(before for before, _ in change.files.values()).items():
        if is_file(entry):
            earlier_content(ticket_folder, entry).write_bytes(content)


def earlier_content(ticket_folder: str, entry: str) -> Path:
    return Path(ticket_folder, _EARLIER_FOLDER, os.path.basename(blob_of(entry)))

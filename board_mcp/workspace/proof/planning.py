"""Makes the plan of a card's proof from its change."""

from __future__ import annotations

import hashlib
import os
import re

from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.changes import is_file
from board_mcp.workspace.inspection.languages import RUST, language_of
from board_mcp.workspace.proof.plan import EARLIER_FOLDER, ProofPlan, earlier_content
from board_mcp.workspace.proof.roles import new_test_names, role_of, tests_in

_MOST_NEW_WORDS = 20_000


def plan_of(change: Change) -> ProofPlan:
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
        "change": change_id(change),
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
        "isOff": False,
        "searches": False,
    }


def change_id(change: Change) -> str:
    return hashlib.sha256(to_bytes(sorted(change.files.items()))).hexdigest()[:16]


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


def keep_earlier_contents(change: Change, ticket_folder: str) -> None:
    """A runner in a sandbox cannot read the state folder, where the card's base may be."""
    os.makedirs(os.path.join(ticket_folder, EARLIER_FOLDER), exist_ok=True)
    for entry, content in change.objects.read(before for before, _ in change.files.values()).items():
        if is_file(entry):
            earlier_content(ticket_folder, entry).write_bytes(content)

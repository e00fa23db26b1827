"""The packages that a change adds to the project's manifests, and the lock files that must follow."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from board_mcp.board.gate.records import Finding
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.lock_files import LOCKERS, is_lock_file, manifests_among
from board_mcp.workspace.inspection.card import edits_of
from board_mcp.workspace.inspection.edits import Edit, Place, note

Requirements = set[tuple[str, str]]  # each package, with the versions that are asked for

_MANIFEST = re.compile(
    r"(^|/)(package\.json|composer\.json|pyproject\.toml|Cargo\.toml|go\.mod|Gemfile|[^/]*\.gemspec"
    r"|[^/]*requirements[^/]*\.(txt|in))$"
)
_JSON_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "require", "require-dev")
_PYTHON_REQUIREMENT = r"([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*([^;#@\n]*)"
_TOML_STRING = r""""([^"\n]*)"|'([^'\n]*)'|#.*|\{[^}]*\}"""
_TOML_ARRAY = r"""(?m)^\s*["']?([\w.-]+)["']?\s*=\s*\[((?:"[^"\n]*"|'[^'\n]*'|#.*\n|[^\]"'#])*)\]"""
_OWN_VERSION = r'(?m)^\s*"?version"?\s*[=:]\s*(\S+)'
# These repeat the versions that a manifest asks for. The others name only the packages.
_WITH_VERSIONS_ASKED = ("uv.lock", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")
# The first is no text, and the second leaves out local modules; go itself fails on one that is stale.
_UNREADABLE = ("bun.lockb", "go.sum")
_PLAIN_BOUND = r"[<>=~^!]+\d+(?:\.(?:0|[1-9]\d*))*(?![\w*.-])"  # one that a lock file spells the same way
_MOST_NAMED = 10


class ManifestEdit(NamedTuple):
    name: str
    before: Requirements
    after: Requirements
    has_new_version: bool  # of the project itself, which some lock files have too

    @property
    def added(self) -> list[str]:
        return sorted({package for package, _ in self.after} - {package for package, _ in self.before})


def manifest_edits(change: Change) -> list[ManifestEdit]:
    """Those that a lock file may depend on."""
    files = {name: pair for name, pair in change.files.items() if _MANIFEST.search(name)}
    if not files:
        return []
    edits = edits_of(files, change.objects.read(entry for pair in files.values() for entry in pair))
    return [edit for edit in map(_read, edits) if edit.before != edit.after or edit.has_new_version]


def _read(edit: Edit) -> ManifestEdit:
    before, after = (re.findall(_OWN_VERSION, text)[:1] for text in (edit.before, edit.after))
    return ManifestEdit(
        edit.name,
        requirements_in(edit.name, edit.before),
        requirements_in(edit.name, edit.after),
        before != after,
    )


def added_packages(change: Change) -> Iterator[Finding]:
    for edit in manifest_edits(change):
        if added := edit.added:
            kind = "dependency" if len(added) == 1 else "dependencies"
            yield note("dependency_added", f"It adds the {kind} {', '.join(added)}.", Place(edit.name))


def lock_files_concerned(change: Change | None, code: Snapshot) -> dict[str, list[ManifestEdit]]:
    """Each with the edited manifests that it is made from."""
    edits = manifest_edits(change) if change else []
    lock_files = [name for name in code.names() if is_lock_file(name)] if edits else []
    concerned: dict[str, list[ManifestEdit]] = {}
    for edit in edits:
        above = [
            name for name in lock_files if manifests_among(name, [edit.name]) and read_bytes(code.root, name)
        ]
        nearest = max((posixpath.dirname(name) for name in above), key=len, default="")
        for name in above:
            if posixpath.dirname(name) == nearest:
                concerned.setdefault(name, []).append(edit)
    return concerned


def refuse_if_lock_is_stale(key: str, change: Change, code: Snapshot) -> None:
    """A set-up such as `uv sync --frozen` installs from a stale one without a word."""
    for lock_file, edits in lock_files_concerned(change, code).items():
        text = read_bytes(code.root, lock_file).decode("utf-8", "replace")
        missing = sorted({package for edit in edits for package in _missing_from(lock_file, text, edit)})
        if missing:
            command = LOCKERS[posixpath.basename(lock_file)].command
            raise Refusal(
                "LOCK_FILE_STALE",
                f"{lock_file} does not have what the manifest now asks for: {', '.join(missing[:_MOST_NAMED])}."
                f" Bring it up to date, as with `{command}` or the call in `next`, and then validate again.",
                next=next_call("set_up_worktree", card=key),
            )


def _missing_from(lock_file: str, text: str, edit: ManifestEdit) -> Iterator[str]:
    folder, file = posixpath.split(lock_file)
    member = posixpath.relpath(posixpath.dirname(edit.name) or ".", folder or ".")
    if file in _UNREADABLE or (member != "." and member not in text):  # it may be a project of its own
        return
    plain, unspaced = _spelled_alike(text), text.replace(" ", "")
    for package, versions in edit.after - edit.before:
        is_named = re.search(rf"(?<![\w-]){re.escape(_spelled_alike(package))}(?![\w-])", plain)
        bounds = re.findall(_PLAIN_BOUND, versions.replace(" ", "")) if file in _WITH_VERSIONS_ASKED else []
        if not is_named or any(bound not in unspaced for bound in bounds):
            yield package


def _spelled_alike(text: str) -> str:
    return text.lower().replace("_", "-").replace(".", "-")


def requirements_in(name: str, text: str) -> Requirements:
    file = posixpath.basename(name)
    if file.endswith(".json"):
        return _in_json(text)
    if file.endswith(".toml"):
        return set(_in_toml(text))
    if file == "go.mod":
        required = re.sub(r"(?ms)^(replace|exclude|retract) *(\(.*?^\)|[^\n]*)", "", text)
        return set(re.findall(r"(?m)^(?:require |\s+)(\S+) (v\S+)\s*$", required))
    if file.startswith("Gemfile") or file.endswith(".gemspec"):
        return set(
            re.findall(r"""(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([\w.-]+)["']([^#\n]*)""", text)
        )
    return {
        (package, versions.strip())
        for package, versions in re.findall(f"(?m)^(?![\\w+]+://){_PYTHON_REQUIREMENT}", text)
    }


def _in_json(text: str) -> Requirements:
    # The package manager says what is wrong with it
    with suppress(ValueError, AttributeError, RecursionError):
        content = json.loads(text)
        return {
            (package, str(versions))
            for section in _JSON_SECTIONS
            for package, versions in content.get(section, {}).items()
        }
    return set()


def _in_toml(text: str) -> Iterator[tuple[str, str]]:
    """Python 3.9 reads no TOML, and only the tables of packages are needed."""
    parts = re.split(r"(?m)^\s*\[\[?([\w.\"'()= ,-]+)\]\]?\s*(?:#.*)?$", text)
    for table, body in zip(parts[1::2], parts[2::2]):
        if table in ("project", "tool.uv", "project.optional-dependencies", "dependency-groups"):
            for key, items in re.findall(_TOML_ARRAY, body):
                if table not in ("project", "tool.uv") or key in ("dependencies", "dev-dependencies"):
                    yield from _python_requirements(items)
        elif table.endswith("dependencies"):
            entries = re.findall(r"""(?m)^["']?([\w-]+)["']?(?:\.\w+)?\s*=\s*([^#\n]*)""", body)
            yield from ((package, versions.strip()) for package, versions in entries if package != "python")
        elif own_table := re.search(r"dependencies\.([\w-]+)$", table):
            yield own_table[1], " ".join(body.split())


def _python_requirements(items: str) -> Iterator[tuple[str, str]]:
    for double_quoted, single_quoted in re.findall(_TOML_STRING, items):
        if found := re.match(_PYTHON_REQUIREMENT, double_quoted or single_quoted):
            yield found[1], found[2].strip()

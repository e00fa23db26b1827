"""Lock files are made by their package managers, from the manifest and the lock file that is there."""

from __future__ import annotations

import json
import os
import posixpath
import shlex
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.checkout.git import ask_git
from board_mcp.workspace.checkout.worktrees import read_bytes
from board_mcp.workspace.checks.executor import ServerExecutor

_SECONDS = 600


class Locker(NamedTuple):
    manifests: tuple[str, ...]  # by the end of their names; a workspace has them in subfolders too
    command: str  # adds and removes what the manifests ask for, and upgrades nothing else


_NPM = Locker(("package.json",), "npm install --package-lock-only --ignore-scripts --no-audit")
_BUN = Locker(("package.json",), "bun install --lockfile-only --ignore-scripts")
LOCKERS = {
    "uv.lock": Locker(("pyproject.toml",), "uv lock"),
    "poetry.lock": Locker(("pyproject.toml",), "poetry lock --no-interaction"),
    "package-lock.json": _NPM,
    "npm-shrinkwrap.json": _NPM,
    "pnpm-lock.yaml": Locker(
        ("package.json", "pnpm-workspace.yaml"),
        "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    ),
    "yarn.lock": Locker(("package.json",), "yarn install --ignore-scripts --non-interactive"),
    "bun.lock": _BUN,
    "bun.lockb": _BUN,
    "Cargo.lock": Locker(("Cargo.toml",), "cargo update --workspace"),
    "go.sum": Locker(("go.mod",), "go mod tidy"),
    "Gemfile.lock": Locker(("Gemfile", ".gemspec"), "bundle lock"),
    "composer.lock": Locker(
        ("composer.json",),
        "composer update --no-install --no-scripts --no-plugins --no-interaction --no-audit",
    ),
}
_NEWER_YARN = "env YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install --mode=update-lockfile"


def is_lock_file(name: str) -> bool:
    return posixpath.basename(name) in LOCKERS


def manifests_among(lock_file: str, names: Iterable[str]) -> list[str]:
    """Those that this lock file is made from."""
    folder, file = posixpath.split(lock_file)
    inside = posixpath.join(folder, "")
    return [name for name in names if name.startswith(inside) and name.endswith(LOCKERS[file].manifests)]


def update_lock_file(root: str, lock_file: str) -> None:
    """Bring it up to its manifests, as they are in that checkout. Refuses with LOCK_FAILED."""
    folder, file = os.path.split(os.path.join(root, lock_file))
    words, executor = _command_for(folder, file), ServerExecutor()
    if (
        file == "poetry.lock"
        and "version 1." in executor.execute(["poetry", "--version"], folder, _SECONDS)[1]
    ):
        words.append("--no-update")  # which later versions do by themselves, and refuse as an option
    status, log = executor.execute(words, folder, _SECONDS)
    if status:
        message = f"`{shlex.join(words)}` could not bring {lock_file} up to date."
        raise Refusal("LOCK_FAILED", message, log=log[-2000:])


def _command_for(folder: str, file: str) -> list[str]:
    if file == "yarn.lock" and b"__metadata:" in read_bytes(folder, file)[:1000]:
        return _NEWER_YARN.split()
    words = LOCKERS[file].command.split()
    if file == "composer.lock":  # it upgrades every package, unless it is given their names
        words += _changed_requirements(folder) or ["--lock"]
    return words


def _changed_requirements(folder: str) -> list[str]:
    committed = _requirements(ask_git(folder, "show", "HEAD:./composer.json") or b"{}")
    present = _requirements(read_bytes(folder, "composer.json"))
    return sorted({name for name, _ in committed ^ present if name[:1].isalnum() and "/" in name})


def _requirements(manifest: bytes) -> set[tuple[str, str]]:
    with suppress(ValueError, TypeError, AttributeError):  # Composer itself then says what is wrong with it
        content = json.loads(manifest)
        return {*content.get("require", {}).items(), *content.get("require-dev", {}).items()}
    return set()

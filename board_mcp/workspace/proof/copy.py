"""A throw-away copy of a worktree, in which files can be put back as they were on the card's base.

Installed packages are linked, not copied. What may have been built from the card's source is left behind,
since it would carry the change into a run that is meant to be without it.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.proof.plan import ProofPlan, earlier_content, with_role

MOST_FILES, MOST_BYTES = 50_000, 2**30
_MOST_IN_AN_IGNORED_FOLDER = 500
_BUILT_OR_CACHED = re.compile(
    r"(^|/)(\.[^/]*|_?build|dist[^/]*|lib|es|esm|cjs|out|target|bin|obj|coverage|htmlcov|site|tmp|__pycache__"
    r"|node_modules)/"
)
_ENVIRONMENTS = (".venv", "venv", "env", ".tox", ".nox")
_CACHES_AMONG_PACKAGES = (".cache", ".vite", ".vite-temp", ".vitest")


class CannotCopy(Exception):
    """Its text ends a sentence that begins with "because"."""


class Copy:
    def __init__(self, code: Snapshot, scratch: str, plan: ProofPlan, ticket_folder: str) -> None:
        self.worktree = code.root
        self.scratch = scratch  # beside it, for reports
        self.root = os.path.join(scratch, "copy", os.path.basename(code.root))
        self.names = _names_in(code)
        self._code, self._plan, self._ticket_folder = code, plan, ticket_folder
        self._bytes = 0

    def fill(self) -> None:
        if len(self.names) > MOST_FILES:
            raise CannotCopy(f"the project has more than {MOST_FILES:,} files to copy")
        os.makedirs(self.root)
        for name in (*self.names, *self._ignored_files()):
            self._copy_file(name)
        manifests = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")
        for folder in {"", *(os.path.dirname(name) for name in self.names if name.endswith(manifests))}:
            self._link_installed(folder)

    def put_back(self, names: Iterable[str]) -> None:
        """As they were on the base."""
        for name in sorted(names, key=lambda name: bool(self._plan["before"][name])):  # removals first
            if name in self._plan["lacking"]:
                raise CannotCopy(f"the earlier content of {name} is not at hand")
            path, entry = self._cleared(name), self._plan["before"][name]
            if entry:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                shutil.copyfile(earlier_content(self._ticket_folder, entry), path)
                os.chmod(path, int(entry[3:6], 8))

    def bring_forward(self, names: Iterable[str]) -> None:
        """As the card left them."""
        for name in sorted(names, key=lambda name: os.path.lexists(f"{self.worktree}/{name}")):
            self._cleared(name)
            self._copy_file(name)

    def replace(self, name: str, content: bytes | None) -> None:
        path = self._cleared(name)
        if content is not None:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(content)

    def _cleared(self, name: str) -> str:
        """Its path, with nothing there."""
        path = os.path.join(self.root, name)
        folder = os.path.realpath(os.path.dirname(path))
        if not f"{folder}/".startswith(f"{self.root}/"):
            raise CannotCopy(f"{name} lies behind a link")
        shutil.rmtree(f"{folder}/__pycache__", ignore_errors=True)
        if os.path.lexists(path):
            os.unlink(path)
            with suppress(OSError):
                os.removedirs(folder)  # Python would import an empty folder as a package
        os.makedirs(self.root, exist_ok=True)
        return path

    def _copy_file(self, name: str) -> None:
        source, path = os.path.join(self.worktree, name), os.path.join(self.root, name)
        if os.path.lexists(path) or not (os.path.islink(source) or os.path.isfile(source)):
            return
        self._bytes += os.lstat(source).st_size
        if self._bytes > MOST_BYTES:
            raise CannotCopy(f"the project has more than {MOST_BYTES // 2**30} GB to copy")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.copy(source, path, follow_symlinks=False)

    def _ignored_files(self) -> Iterator[str]:
        """Such as a `.env`, a generated version file, or the package's metadata."""
        built = {_stem(name) for name in with_role(self._plan, "source")}
        for name in (*self._code.ignored, *self._code.left_out):
            path = os.path.join(self.worktree, name)
            if _BUILT_OR_CACHED.search(name) or os.path.basename(name) in (*_ENVIRONMENTS, "node_modules"):
                continue
            inside = [name]
            if name.endswith("/"):
                if os.path.lexists(f"{path}pyvenv.cfg") or os.path.lexists(f"{path}.git"):
                    continue
                walked = (os.path.join(folder, file) for folder, _, files in os.walk(path) for file in files)
                inside = [
                    os.path.relpath(file, self.worktree)
                    for file in islice(walked, _MOST_IN_AN_IGNORED_FOLDER + 1)
                ]
            if len(inside) <= _MOST_IN_AN_IGNORED_FOLDER:
                yield from (file for file in inside if _stem(file) not in built and not file.endswith(".pyc"))

    def _link_installed(self, folder: str) -> None:
        there, here = os.path.join(self.worktree, folder), os.path.join(self.root, folder)
        if not os.path.isdir(here):
            return
        for name in _ENVIRONMENTS:
            is_environment = name in (".tox", ".nox") or os.path.isfile(f"{there}/{name}/pyvenv.cfg")
            if is_environment and os.path.isdir(f"{there}/{name}") and not os.path.lexists(f"{here}/{name}"):
                os.symlink(f"{there}/{name}", f"{here}/{name}")
        # Node looks upwards, so a worktree inside another checkout may have no packages of its own.
        while not folder and not os.path.isdir(f"{there}/node_modules") and there != os.path.dirname(there):
            there = os.path.dirname(there)
        if os.path.isdir(f"{there}/node_modules") and not os.path.lexists(f"{here}/node_modules"):
            self._link_packages(os.path.realpath(f"{there}/node_modules"), f"{here}/node_modules")

    def _link_packages(self, there: str, here: str) -> None:
        """One by one, so that a link to one of the project's own packages leads into the copy."""
        os.mkdir(here)
        for entry in os.scandir(there):
            target = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if entry.name.startswith("@") and entry.is_dir():
                self._link_packages(target, f"{here}/{entry.name}")
            elif f"{target}/".startswith(f"{self.worktree}/") and "/node_modules/" not in target:
                os.symlink(self.root + target.removeprefix(self.worktree), f"{here}/{entry.name}")
            elif entry.name not in _CACHES_AMONG_PACKAGES:
                os.symlink(target, f"{here}/{entry.name}")

    def interpreters_of_task_runners(self, folder: str) -> list[str]:
        """Those of tox's and nox's environments that have pytest."""
        found = glob.glob(f"{glob.escape(os.path.join(self.worktree, folder))}/.[tn]ox/*/bin/pytest")
        return [f"{os.path.dirname(program)}/python" for program in sorted(found)]


def _stem(name: str) -> str:
    return os.path.basename(name).partition(".")[0].removesuffix("_pb2") or name


def _names_in(code: Snapshot) -> list[str]:
    nested = [
        f"{os.fsdecode(path)}/{name}" for path, inner in code.nested.items() for name in _names_in(inner)
    ]
    return list(dict.fromkeys([*code.names(), *nested]))


@contextmanager
def copy_of(code: Snapshot, plan: ProofPlan, ticket_folder: str) -> Iterator[Copy]:
    """Raises CannotCopy, also for a full disk."""
    # In the ticket, so that it goes with that if this process is killed.
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="proof-", dir=ticket_folder))
    try:
        copy = Copy(code, scratch, plan, ticket_folder)
        copy.fill()
        yield copy
    except OSError as error:
        raise CannotCopy(f"the project could not be copied ({error.strerror})") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)

"""Makes a check test the checkout that it runs in, and not another of the same project.

An installed package, a link or a build folder can lead a language's tools to another checkout's code.
Where a setting turns them back, it is set. Where none does, the check is refused.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import read_resource
from board_mcp.toolkit.system.processes import Child
from board_mcp.workspace.checkout.worktrees import find_checkout, read_bytes, worktrees
from board_mcp.workspace.checks import node, python_hook
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.checks.python import virtual_environment

# Lists of folders or files, in which another checkout's entry gives way to its counterpart here
_PATH_VARIABLES = (
    *("PATH", "VIRTUAL_ENV", "PYTHONPATH", "MYPYPATH", "UV_PROJECT", "NODE_PATH", "GOWORK"),
    *("BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH"),
)
_NOT_NODE = re.compile(r"python[\d.]*|pytest|ruff|mypy|uv|poetry|cargo|go")
_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


class Checkouts:
    """The checkout that a check runs in, among the project's others on this machine."""

    def __init__(self, root: str, clones: Sequence[str] = ()) -> None:
        self.root = root
        known = [checkout.root for checkout in worktrees(find_checkout(root)).values()]
        self.others = [other for other in dict.fromkeys([*known, *clones]) if other != root]
        self._stray_module = ""

    def other_that_has(self, path: str) -> str | None:
        """Worktrees may lie inside one another, so the innermost decides."""
        real = os.path.realpath(path) + "/"
        around = [root for root in (self.root, *self.others) if real.startswith(root + "/")]
        owner = max(around, key=len, default=self.root)
        return None if owner == self.root else owner

    @contextmanager
    def favouring_own_code(self, environment: dict[str, str]) -> Iterator[dict[str, str]]:
        """The environment for one check."""
        if not self.others:
            yield environment
            return
        for name in _PATH_VARIABLES:
            if environment.get(name):
                environment[name] = ":".join(map(self._counterpart, environment[name].split(":")))
        self._turn_go(environment)
        self._turn_cargo(environment)
        with tempfile.TemporaryDirectory(prefix="own-code-") as hook_folder:
            self._turn_python(environment, hook_folder)
            yield environment
            self._stray_module = os.fsdecode(read_bytes(hook_folder, python_hook.STRAYS_FILE))

    def refusal(self, words: Sequence[str]) -> Refusal | None:
        """Why this command would test another checkout's code, or has just done so."""
        if not self.others:
            return None
        if self._stray_module:
            cause = f"Python loaded {self._stray_module}"
            return self._refusal(
                cause, "python3 -m venv --clear .venv && .venv/bin/pip install -e .", ".venv"
            )
        vendor = os.path.join(self.root, "vendor")
        if os.path.isfile(f"{vendor}/autoload.php") and (other := self.other_that_has(vendor)):
            return self._refusal(f"PHP's autoloader is that of {other}", "composer install", "vendor")
        if _NOT_NODE.fullmatch(os.path.basename(words[0])):
            return None
        project = Project(self.root)
        with suppress(Refusal):  # a package.json that cannot be read is for the check to report
            for name, place in self._local_packages(project):
                if "/node_modules/" not in place and self.other_that_has(place):
                    install = f"{node.package_manager(project)} install"
                    installed = [
                        os.path.join(folder, "node_modules") for folder in ("", *node.members(project))
                    ]
                    return self._refusal(f"Node finds the package {name} in {place}", install, *installed)
        return None

    def _refusal(self, cause: str, install: str, *folders: str) -> Refusal:
        # Installing through a link would change the other checkout.
        links = [folder for folder in folders if os.path.islink(os.path.join(self.root, folder))]
        unlink = f"rm {shlex.join(links)} && " if links else ""
        return Refusal(
            "OTHER_CHECKOUT",
            f"{cause}, which is another checkout, so this check does not test your code."
            " Give this worktree an install of its own with `command`, then run the check again.",
            command=f"cd {shlex.quote(self.root)} && {unlink}{install}",
        )

    def _counterpart(self, path: str) -> str:
        other = self.other_that_has(path) if os.path.isabs(path) else None
        if other is None:
            return path
        here = os.path.normpath(os.path.join(self.root, os.path.relpath(os.path.realpath(path), other)))
        return here if os.path.exists(here) else path

    def _turn_python(self, environment: dict[str, str], hook_folder: str) -> None:
        with open(os.path.join(hook_folder, "sitecustomize.py"), "wb") as hook:
            hook.write(read_resource("workspace/checks/python_hook.py"))
        with open(os.path.join(hook_folder, python_hook.CHECKOUTS_FILE), "wb") as listing:
            listing.write(os.fsencode("\0".join([self.root, *self.others])))
        first = [hook_folder]
        if name := virtual_environment(self.root):
            folder = os.path.join(self.root, name)
            if os.path.isabs(name):  # borrowed: its programs serve where PATH has none
                environment["PATH"] = f"{environment.get('PATH', os.defpath)}:{folder}/bin"
            elif self.other_that_has(folder):  # linked: uv would point the other checkout at this one
                environment["UV_NO_SYNC"] = "1"
            first += self._sources_copied_into(folder)
        environment["PYTHONPATH"] = ":".join(filter(None, [*first, environment.get("PYTHONPATH")]))

    def _sources_copied_into(self, environment: str) -> Iterator[str]:
        """This checkout's folders for what a plain `pip install .` copied from another."""
        for record in glob.glob(
            f"{glob.escape(environment)}/lib/*/site-packages/*.dist-info/direct_url.json"
        ):
            install = json.loads(read_bytes(record))
            if not install.get("dir_info", {}).get("editable"):
                origin = unquote(install["url"].removeprefix("file://"))
                here = self._counterpart(origin)
                if here != origin and os.path.isdir(here):
                    yield f"{here}/src" if os.path.isdir(f"{here}/src") else here

    def _turn_go(self, environment: dict[str, str]) -> None:
        found = next(
            (file for folder in _upwards(self.root) if os.path.isfile(file := f"{folder}/go.work")), ""
        )
        work = environment.get("GOWORK") or found
        if os.path.isabs(work) and self.other_that_has(work):
            environment["GOWORK"] = "off"

    def _turn_cargo(self, environment: dict[str, str]) -> None:
        """Cargo trusts a build that is newer than the source, also if it was made of another checkout's."""
        if not os.path.isfile(f"{self.root}/Cargo.toml"):
            return
        question = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1"]
        with suppress(Refusal, ValueError), Child(question, cwd=self.root, env=environment) as cargo:
            target = os.path.realpath(json.loads(cargo.finish().output)["target_directory"])
            if not target.startswith(self.root + "/") or _was_built_elsewhere(target):
                own = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:12]
                environment["CARGO_TARGET_DIR"] = f"{target}/checkout-{own}"

    def _local_packages(self, project: Project) -> Iterator[tuple[str, str]]:
        """Each of the project's own packages that it depends on, and where Node finds it."""
        members = node.members(project)
        own_names = {str(package.get("name")) for package in members.values()}
        for folder, package in {"": node.package_in(project), **members}.items():
            needed = set() if folder else set(own_names)
            for kind in _DEPENDENCIES:
                versions = package[kind] if isinstance(package.get(kind), dict) else {}
                needed.update(own_names.intersection(versions))
                needed.update(name for name in versions if str(versions[name]).startswith(("file:", "link:")))
            places = [f"{above}/node_modules" for above in _upwards(os.path.join(self.root, folder))]
            if folder:  # pnpm's scripts add this one to NODE_PATH
                places.append(f"{self.root}/node_modules/.pnpm/node_modules")
            for name in sorted(needed):
                found = next((place for place in places if os.path.exists(f"{place}/{name}")), None)
                if found:
                    yield name, os.path.realpath(f"{found}/{name}")


def _upwards(folder: str) -> Iterator[str]:
    folder = folder.rstrip("/")
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def _was_built_elsewhere(target: str) -> bool:
    """The compiler's notes begin with the path that they were written to, which gives a copy away."""
    for notes in glob.iglob(f"{glob.escape(target)}/*/deps/*.d"):
        with open(notes, "rb") as file:
            written_to = os.fsdecode(file.readline(4096)).replace("\\ ", " ")
        if written_to.startswith("/") and not written_to.startswith(target + "/"):
            return True
    return False

"""The checks that a project's own files declare. Nothing is guessed, and nothing is run."""

from __future__ import annotations

import os
import re

from board_mcp.toolkit.declare import Json
from board_mcp.workspace.checks.node import node_checks
from board_mcp.workspace.checks.project import Project, check
from board_mcp.workspace.checks.python import python_checks

_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}


def _cargo(project: Project) -> list[Json]:
    if not project.has("Cargo.toml"):
        return []
    is_workspace = bool(re.search(rb"(?m)^\s*\[workspace[\].]", project.read("Cargo.toml")))
    all_members = ["--workspace"] if is_workspace else []
    return [
        check("cargo fmt", "cargo", "fmt", *(["--all"] if is_workspace else []), "--check"),
        check("cargo clippy", "cargo", "clippy", *all_members),
        check("cargo test", "cargo", "test", *all_members),
    ]


def _go(project: Project) -> list[Json]:
    work = re.sub("//.*", "", project.read("go.work").decode("utf-8", "replace"))
    uses = " ".join(re.findall(r"(?m)^\s*use\s*(\([^)]*\)|.+)", work))
    modules = [os.path.normpath(folder) for folder in re.findall(r'[^\s()"`]+', uses)]
    inside = [folder for folder in modules if not folder.startswith(("..", "/"))]
    packages = ["./..." if folder == "." else f"./{folder}/..." for folder in inside]
    if not packages and project.has("go.mod"):
        packages = ["./..."]
    return [check(f"go {verb}", "go", verb, *packages) for verb in ("vet", "test") if packages]


def _tasks(project: Project) -> list[Json]:
    """The targets `check` and `test`, but not one that the other already runs."""
    for program, names in _TASK_FILES.items():
        text = project.read(next(filter(project.has, names), names[0])).decode("utf-8", "replace")
        needs: dict[str, list[str]] = {}
        for targets, needed in re.findall(r"(?m)^@?(\w[^:=#\n]*?)(?: [*+]\w+)?:(?!:?=)([^#\n]*)", text):
            for target in {"check", "test"}.intersection(targets.split()):
                needs.setdefault(target, []).extend(needed.split())
        found = [target for target in sorted(needs) if not any(target in needed for needed in needs.values())]
        if found:
            return [check(f"task {target}", program, target) for target in found]
    return []


def detect(project: Project) -> list[Json]:
    """The checks of each language that the project has; a `validate` script stands for them all."""
    commands = node_checks(project)
    if commands and commands[0]["purpose"] == "everything":
        return commands
    return [*commands, *_cargo(project), *_go(project), *python_checks(project)] or _tasks(project)

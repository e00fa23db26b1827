"""JavaScript: the scripts of package.json, and the members of an npm, pnpm, yarn or bun workspace."""

from __future__ import annotations

import os
import re

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.files import JsonFile
from board_mcp.toolkit.system.globs import matches_any
from board_mcp.toolkit.system.jsontext import parse
from board_mcp.workspace.checks.declared.calls import ScriptLine
from board_mcp.workspace.checks.declared.following import lines_behind, reader_of
from board_mcp.workspace.checks.project import Project, check

# Each purpose, and the names that its script goes by. The first that exists is taken.
_SCRIPTS = {
    "lint": ("lint",),
    "type check": ("typecheck", "type-check", "check-types", "types", "check"),
    "tests": ("test",),
    "build": ("build",),
}
LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "pnpm-workspace.yaml": "pnpm",
}
_RUNS_EVERY_MEMBER = re.compile(
    r"\b(?:turbo|nx|lerna|workspaces)\b|\s-ws\b|\bpnpm\b[^&|;]*\s(?:-r|--recursive)\b|--filter[= ]\S*\*"
)
_NAMES_A_MEMBER = re.compile(r"""\s(?:--filter|-F|--scope|--projects)[= ]["']?[\w@./-]+["']?(?!\S)""")
_PNPM_PACKAGES = re.compile(r"(?m)^packages:(.*(?:\n(?:[\s#-].*)?$)*)")


def package_in(project: Project, folder: str = "", file: str = "package.json") -> Json:
    name = os.path.join(folder, file)
    try:
        package = parse(project.read(name).decode("utf-8-sig") or "{}")
    except ValueError as error:
        raise JsonFile(os.path.join(project.root, name)).damaged(str(error)) from None
    return package if isinstance(package, dict) else {}


def scripts_of(package: Json) -> dict[str, str]:
    scripts = package["scripts"] if isinstance(package.get("scripts"), dict) else {}
    # `npm init` writes a test script that only fails.
    return {
        name: str(line) for name, line in scripts.items() if line and "no test specified" not in str(line)
    }


def package_manager(project: Project) -> str:
    declared = str(package_in(project).get("packageManager")).partition("@")[0]
    fallback = declared if declared in LOCK_FILES.values() else "npm"
    return next((manager for name, manager in LOCK_FILES.items() if project.has(name)), fallback)


def is_node_workspace(project: Project) -> bool:
    return "workspaces" in package_in(project) or b"packages:" in project.read("pnpm-workspace.yaml")


def members(project: Project) -> dict[str, Json]:
    """Each member's package.json, by its folder."""
    patterns = package_in(project).get("workspaces")
    if isinstance(patterns, dict):
        patterns = patterns.get("packages")
    if listed := _PNPM_PACKAGES.search(project.read("pnpm-workspace.yaml").decode("utf-8-sig", "replace")):
        patterns = re.findall(r"""(?!-\s)[^\s"',\[\]]+""", re.sub("#.*", "", listed[1]))
    if not isinstance(patterns, list):
        return {}
    wanted = [os.path.normpath(str(pattern)) for pattern in patterns]
    manifests = [f"{pattern}/package.json" for pattern in wanted]
    return {
        os.path.dirname(name): package_in(project, os.path.dirname(name))
        for name in project.files("package.json", "/package.json")
        if matches_any(name, manifests) and "node_modules/" not in name and project.has(name)
    }


def node_checks(project: Project) -> list[Json]:
    scripts, manager = scripts_of(package_in(project)), package_manager(project)
    if "validate" in scripts:
        return [check("everything", manager, "run", "validate")]
    checks = []
    for purpose, names in _SCRIPTS.items():
        if name := next((name for name in names if name in scripts), None):
            checks.append(check(f"node {purpose}", manager, "run", name))
        if purpose == "tests" and not _runs_every_member(scripts.get("test", "")):
            lines = _member_tests(manager, project, scripts.get("test", ""))
            if manager == "bun" and not name and not lines and _has_bun_tests(project):
                lines = [["test"]]  # its runner is built in, so projects have no script for it
            checks += [check("node tests", manager, *words) for words in lines]
    return checks


def _runs_every_member(script: str) -> bool:
    return bool(_RUNS_EVERY_MEMBER.search(script)) and not _NAMES_A_MEMBER.search(script)


def _has_bun_tests(project: Project) -> bool:
    names = [*project.files("test.", ""), *project.files("spec.", "")]
    return any(b"bun:test" in project.read(name) for name in names)


def _projects_of_runner(project: Project, script: str) -> list[str]:
    """Patterns for the folders that the root's vitest or jest runs as its projects."""
    runner = re.search(r"\b(vitest|jest)\b", script)
    if runner is None or re.search(r"--(project|selectProjects)\b", script):
        return []
    starts = (
        ("vitest.config.", "vite.config.", "vitest.workspace.")
        if runner[1] == "vitest"
        else ("jest.config.", "package.json")
    )
    patterns = []
    for name in (name for name in project.names_in("") if name.startswith(starts)):
        key = "" if "workspace" in name else r"""\b(?:projects|workspace)["']?: *"""
        for listed in re.findall(rf"{key}\[([^\]]*)", project.read(name).decode("utf-8", "replace")):
            patterns += re.findall(r"""["'](?:<rootDir>/)?([^"']+?)(?:/[^/"']*\.[\w{},]+)?["']""", listed)
    return patterns


def _member_tests(manager: str, project: Project, root_script: str) -> list[list[str]]:
    packages, run_by_root = members(project), _projects_of_runner(project, root_script)
    with_script = [folder for folder, package in packages.items() if "test" in scripts_of(package)]
    entered = {
        line.folder for line in lines_behind([ScriptLine("package.json", root_script)], reader_of(project))
    }
    tested = [
        folder for folder in with_script if folder not in entered and not matches_any(folder, run_by_root)
    ]
    if not tested:
        return []
    if manager == "yarn":  # the one form that all its versions have
        return [["workspace", str(packages[folder].get("name")), "run", "test"] for folder in tested]
    if manager == "bun":
        return [["run", *(f"--filter=./{folder}" for folder in tested), "test"]]
    has_placeholder = any("no test specified" in str(package.get("scripts")) for package in packages.values())
    names_each = has_placeholder or tested != with_script
    if manager == "pnpm":
        chosen = [f"--filter=./{folder}" for folder in tested] if names_each else ["--recursive"]
        return [[*chosen, "run", "test"]]
    if names_each:
        return [["run", "test", *(f"--workspace={folder}" for folder in tested)]]
    return [["run", "test", "--workspaces", "--if-present"]]

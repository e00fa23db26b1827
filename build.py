#!/usr/bin/env python3
"""Builds and checks board-mcp, in a virtual environment that it sets up itself.

python3 build.py              make dist/board-mcp.pyz
python3 build.py generate     rewrite the generated files: manifest, reference pages, server.json, licences
python3 build.py test [ARGS]  run the tests; ARGS go to pytest
python3 build.py lint         ruff on everything, mypy on the source
python3 build.py bench [ARGS] build, then run the benchmark
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

if sys.version_info < (3, 11):
    sys.exit("Building needs Python 3.11 or later; the file that it makes runs on 3.9.")

import tomllib

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
ARCHIVE = ROOT / "dist" / "board-mcp.pyz"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VERSION = PYPROJECT["project"]["version"]
SHEBANG = "/usr/bin/env python3"
FIXED_TIME = (2020, 1, 1, 0, 0, 0)  # so that the same source gives the same bytes


def enter_environment(groups: list[str]) -> None:
    """Install what is missing, and start this script again inside the environment."""
    python = ENVIRONMENT / "bin" / "python"
    if not python.exists():
        venv.create(ENVIRONMENT, with_pip=True, clear=True)
    for group in groups:
        wanted, stamp = PYPROJECT["dependency-groups"][group], ENVIRONMENT / f"{group}.installed"
        if not stamp.exists() or stamp.read_text().split() != wanted:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
            stamp.write_text("\n".join(wanted))
    if Path(sys.prefix).resolve() != ENVIRONMENT.resolve():
        os.execv(python, [str(python), __file__, *sys.argv[1:]])


def generated_files() -> dict[str, str]:
    """Each generated file's path and content. A test holds the committed ones to this."""
    import board_mcp
    from board_mcp.cli import declare, reference
    from board_mcp.toolkit import schemas
    from board_mcp.toolkit.declare import OPERATIONS

    for module in pkgutil.walk_packages(board_mcp.__path__, "board_mcp."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    ours = [
        operation
        for operation in OPERATIONS.values()
        if operation.function.__module__.startswith("board_mcp.")
    ]
    manifest = {**schemas.manifest_files(VERSION, ours), "commands": declare.commands_file()}
    return {
        **{f"board_mcp/manifest/{name}.json": as_json(content) for name, content in manifest.items()},
        "docs/tools.md": reference.tools_page(manifest),
        "docs/cli.md": reference.commands_page(manifest["commands"]),
        "server.json": as_json(server_description()),
        "THIRD-PARTY-LICENSES": licences(),
    }


def as_json(content: object) -> str:
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def server_description() -> dict[str, Any]:
    settings = PYPROJECT["tool"]["board-mcp"]
    address = settings["release-url"].format(version=VERSION)
    return {
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        "name": f"{settings['namespace']}/board-mcp",
        "description": PYPROJECT["project"]["description"],
        "version": VERSION,
        **({"websiteUrl": address} if address else {}),
    }


def licences() -> str:
    shiv = metadata.distribution("shiv")
    text = next(file for file in shiv.files or () if file.name == "LICENSE").read_text()
    return f"board-mcp.pyz holds the bootstrap of shiv {shiv.version}, in _bootstrap/. Its licence:\n\n{text}"


def generate(arguments: list[str]) -> int:
    files = generated_files()
    for stale in {*ROOT.glob("board_mcp/manifest/*.json")} - {ROOT / name for name in files}:
        stale.unlink()
    for name, content in files.items():
        if not (ROOT / name).exists() or (ROOT / name).read_text(encoding="utf-8") != content:
            (ROOT / name).write_text(content, encoding="utf-8")
    return 0


def make_archive(target: Path) -> None:
    """shiv's archive, with our launcher as its `__main__`."""
    from shiv.bootstrap.environment import Environment
    from shiv.builder import create_archive

    with tempfile.TemporaryDirectory() as scratch:
        staged, bundled = Path(scratch, "site-packages"), Path(scratch, "bundled.pyz")
        shutil.copytree(
            ROOT / "board_mcp", staged / "board_mcp", ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
        launcher = (staged / "board_mcp" / "launcher.py").read_text(encoding="utf-8")
        environment = Environment(
            "2020-01-01 00:00:00", metadata.version("shiv"), entry_point="board_mcp.entry:main"
        )
        create_archive([staged], bundled, SHEBANG, "_bootstrap:bootstrap", environment)
        with zipfile.ZipFile(bundled) as bundle:
            members = {name: bundle.read(name) for name in bundle.namelist()}
    build_id = f"{VERSION}-{str(environment.build_id)[:16]}"
    members["__main__.py"] = launcher.replace("filled in by build.py", build_id).encode()
    members["THIRD-PARTY-LICENSES"] = licences().encode()
    write_zip(target, members, f"#!{SHEBANG}\n".encode())
    target.chmod(0o755)


def write_zip(target: Path, members: dict[str, bytes], prefix: bytes = b"") -> None:
    """Reproducibly, and with its SHA-256 beside it in the form that `sha256sum --check` reads."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".tmp")
    with draft.open("wb") as file:
        file.write(prefix)
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in sorted(members.items()):
                member = zipfile.ZipInfo(name, FIXED_TIME)
                member.external_attr = 0o100644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED, 9)
    draft.replace(target)
    Path(f"{target}.sha256").write_text(f"{hashlib.sha256(target.read_bytes()).hexdigest()}  {target.name}\n")


def build(arguments: list[str]) -> int:
    generate([])
    make_archive(ARCHIVE)
    print(f"{ARCHIVE} ({ARCHIVE.stat().st_size // 1000} KB)")
    return 0


def run_module(*words: str) -> int:
    return subprocess.run([sys.executable, "-m", *words], cwd=ROOT).returncode


def test(arguments: list[str]) -> int:
    return run_module("pytest", *(arguments or ["-q", "--numprocesses=auto"]))


def lint(arguments: list[str]) -> int:
    return max(run_module("ruff", "check"), run_module("ruff", "format", "--check"), run_module("mypy"))


def bench(arguments: list[str]) -> int:
    return build([]) or run_module("tests.benchmarks", *arguments)


COMMANDS: dict[str, tuple[Callable[[list[str]], int], list[str]]] = {
    "build": (build, ["build"]),
    "generate": (generate, ["build"]),
    "test": (test, ["build", "dev"]),
    "lint": (lint, ["build", "dev"]),
    "bench": (bench, ["build"]),
}

if __name__ == "__main__":
    chosen, *rest = sys.argv[1:] or ["build"]
    if chosen not in COMMANDS:
        print(__doc__)
        sys.exit(0 if chosen in ("-h", "--help") else 2)
    action, needed = COMMANDS[chosen]
    enter_environment(needed)
    sys.exit(action(rest))

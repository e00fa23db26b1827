#!/usr/bin/env python3
"""Builds and checks board-mcp, in a virtual environment that it sets up itself.

python3 build.py              make dist/board-mcp.pyz and dist/board-mcp.mcpb
python3 build.py generate     rewrite the generated files: manifest, reference pages, server.json, licences
python3 build.py test [ARGS]  run the tests; ARGS go to pytest
python3 build.py lint         ruff on everything, mypy on the source
python3 build.py bench [ARGS] build, then run the benchmark
python3 build.py release      check, test, build and tag the version in pyproject.toml
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import venv
import zipfile
import zlib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

if sys.version_info < (3, 11):
    sys.exit("Building needs Python 3.11 or later; the file that it makes runs on 3.9.")

import io

import tomllib

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
ARCHIVE = ROOT / "dist" / "board-mcp.pyz"
BUNDLE = ARCHIVE.with_suffix(".mcpb")
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VERSION = PYPROJECT["project"]["version"]
PUBLISHER = PYPROJECT["tool"]["board-mcp"]
FIXED_TIME = (2020, 1, 1, 0, 0, 0)  # so that the same source gives the same bytes
SHEBANG = "/usr/bin/env python3"
# Lets `import board_mcp` work with the archive on sys.path: it gives way to the real package.
IMPORTABLE = b"""\
import sys, _loading
_loading.Build(__spec__.loader, None)
del sys.modules[__name__]
__import__(__name__)
"""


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
    from board_mcp.cli import declare
    from board_mcp.cli.help import reference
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


def server_description(bundle: Path | None = None) -> dict[str, Any]:
    """The bundle is listed only in the copy beside it, since its checksum changes with every edit."""
    address = PUBLISHER["release-url"].format(version=VERSION).rstrip("/")
    packages = []
    if name := PUBLISHER["pypi-name"]:
        packages.append(
            {"registryType": "pypi", "identifier": name, "version": VERSION, "runtimeHint": "uvx"}
        )
    if bundle and address:
        packages.append(
            {"registryType": "mcpb", "identifier": f"{address}/{bundle.name}", "fileSha256": sha256(bundle)}
        )
    return {
        "$schema": "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json",
        "name": f"{PUBLISHER['namespace']}/board-mcp",
        "description": PYPROJECT["project"]["description"],
        "version": VERSION,
        **(
            {"packages": [{**package, "transport": {"type": "stdio"}} for package in packages]}
            if packages
            else {}
        ),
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


def package_files() -> dict[str, bytes]:
    names = (file.relative_to(ROOT).as_posix() for file in (ROOT / "board_mcp").rglob("*.*"))
    return {
        name: _as_shipped(ROOT / name) for name in names if "/." not in name and "__pycache__" not in name
    }


def _as_shipped(file: Path) -> bytes:
    """The source is as it was written. The manifest is read at every start, so it loses its indentation."""
    if file.suffix == ".json":
        return json.dumps(json.loads(file.read_bytes()), separators=(",", ":"), ensure_ascii=False).encode()
    return file.read_bytes()


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED, prefix: bytes = b"") -> bytes:
    content = io.BytesIO()
    content.write(prefix)
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(members):
            member = zipfile.ZipInfo(name, FIXED_TIME)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, members[name], method)
    return content.getvalue()


def make_archive(target: Path, files: dict[str, bytes] | None = None, version: str = VERSION) -> None:
    """shiv's archive, with our launcher as its `__main__`."""
    from shiv.bootstrap.environment import Environment
    from shiv.builder import create_archive

    files = files or package_files()
    with tempfile.TemporaryDirectory() as scratch:
        staged, bundled = Path(scratch, "site-packages"), Path(scratch, "bundled.pyz")
        staged.mkdir()
        (staged / "board_mcp.zip").write_bytes(zipped(files, zipfile.ZIP_STORED))
        (staged / "board_mcp.pth").write_text("board_mcp.zip\n")  # for shiv's own entry point
        environment = Environment(
            "2020-01-01 00:00:00", metadata.version("shiv"), entry_point="board_mcp.entry:main"
        )
        create_archive([staged], bundled, SHEBANG, "_bootstrap:bootstrap", environment)
        with zipfile.ZipFile(bundled) as bundle:
            members = {name: bundle.read(name) for name in bundle.namelist()}
    build_id = f"{version}-{str(environment.build_id)[:16]}"
    members |= {
        "__main__.py": files["board_mcp/launcher.py"].replace(b"filled in by build.py", build_id.encode()),
        "_loading.py": files["board_mcp/toolkit/system/loading.py"],
        "board_mcp.py": IMPORTABLE,
        "checksums.json": json.dumps({name: zlib.crc32(files[name]) for name in sorted(files)}).encode(),
        "THIRD-PARTY-LICENSES": licences().encode(),
    }
    publish(target, zipped(members, prefix=f"#!{SHEBANG}\n# board-mcp {build_id}\n".encode()))
    target.chmod(0o755)


def make_bundle(archive: Path, target: Path) -> None:
    """An MCP bundle, which Claude Desktop installs. Such a host has no project folder, so it asks for one."""
    start = {
        "command": "python3",
        "args": [f"${{__dirname}}/{archive.name}", "--workspace=${user_config.project}"],
    }
    project = {"type": "directory", "title": "Project", "description": "Whose board to use", "required": True}
    manifest = {
        "manifest_version": "0.3",
        "name": "board-mcp",
        "version": VERSION,
        "description": PYPROJECT["project"]["description"],
        "author": {"name": "The board-mcp project"},
        "server": {"type": "python", "entry_point": archive.name, "mcp_config": start},
        "user_config": {"project": project},
        "compatibility": {
            "platforms": ["darwin", "linux"],
            "runtimes": {"python": PYPROJECT["project"]["requires-python"]},
        },
    }
    publish(target, zipped({"manifest.json": as_json(manifest).encode(), archive.name: archive.read_bytes()}))


def sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def publish(target: Path, content: bytes) -> None:
    """With its SHA-256 beside it, in the form that `sha256sum --check` reads."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".tmp")
    draft.write_bytes(content)
    draft.replace(target)
    Path(f"{target}.sha256").write_text(f"{sha256(target)}  {target.name}\n")


def build(arguments: list[str]) -> int:
    generate([])
    make_archive(ARCHIVE)
    make_bundle(ARCHIVE, BUNDLE)
    BUNDLE.with_name("server.json").write_text(as_json(server_description(BUNDLE)), encoding="utf-8")
    print(f"{ARCHIVE} ({ARCHIVE.stat().st_size // 1000} KB)")
    return 0


def run_module(*words: str) -> int:
    return subprocess.run([sys.executable, "-m", *words], cwd=ROOT).returncode


def test(arguments: list[str]) -> int:
    # Many tests wait for other processes, so there are more workers than cores.
    in_parallel = [f"--numprocesses={(os.cpu_count() or 1) + 2}", "--dist=worksteal"]
    return run_module("pytest", *(arguments or ["-q", *in_parallel]))


def lint(arguments: list[str]) -> int:
    return max(run_module("ruff", "check"), run_module("ruff", "format", "--check"), run_module("mypy"))


def bench(arguments: list[str]) -> int:
    return build([]) or run_module("tests.benchmarks", *arguments)


def git(*words: str) -> str:
    return subprocess.run(["git", *words], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def release(arguments: list[str]) -> int:
    """Publishing is left to a person: this pushes and uploads nothing."""
    tag = f"v{VERSION}"
    if git("tag", "--list", tag):
        sys.exit(f"{tag} is tagged already. Raise the version in pyproject.toml.")
    refuse_if_dirty()
    if test([]):
        sys.exit("The tests fail, so nothing was released.")
    build([])
    refuse_if_dirty()
    git("tag", "--annotate", tag, "--message", f"board-mcp {VERSION}")
    print(f"Tagged {tag}. Push that tag, and publish the files in {ARCHIVE.parent}.")
    return 0


def refuse_if_dirty() -> None:
    if changes := git("status", "--porcelain", "--untracked-files=normal"):
        sys.exit(f"A release is made from a commit. Commit or remove these first:\n{changes}")


COMMANDS: dict[str, tuple[Callable[[list[str]], int], list[str]]] = {
    "build": (build, ["build"]),
    "generate": (generate, ["build"]),
    "test": (test, ["build", "dev"]),
    "lint": (lint, ["build", "dev"]),
    "bench": (bench, ["build"]),
    "release": (release, ["build", "dev"]),
}

if __name__ == "__main__":
    chosen, *rest = sys.argv[1:] or ["build"]
    if chosen not in COMMANDS:
        print(__doc__)
        sys.exit(0 if chosen in ("-h", "--help") else 2)
    action, needed = COMMANDS[chosen]
    enter_environment(needed)
    sys.exit(action(rest))

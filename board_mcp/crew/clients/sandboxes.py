"""Whether a sandbox works on this machine, and what a project's tools need to write from inside one."""

from __future__ import annotations

import os
import shutil
import sys
from functools import cache

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.processes import Child
from board_mcp.toolkit.system.text import shorten

_PACKAGES = {"bwrap": "bubblewrap"}


@cache
def failure_of(*words: str) -> str:
    """Why a command that tries a sandbox fails; empty if it passes."""
    try:
        with Child(words, cwd="/", seconds=20) as trial:
            finished = trial.finish()
    except (Refusal, OSError) as error:
        return str(error).rstrip(".")
    if not finished.status:
        return ""
    said = finished.errors.decode("utf-8", "replace").strip().rpartition("\n")[2]
    return f"{words[0]} cannot start a sandbox here ({shorten(said, 200)})"


def lacking_for_bubblewrap(*helpers: str) -> str:
    """For a client that uses bubblewrap on Linux, and the system's own sandbox on macOS."""
    if sys.platform == "darwin":
        return failure_of("/usr/bin/sandbox-exec", "-p", "(version 1) (allow default)", "/usr/bin/true")
    missing = [
        _PACKAGES.get(program, program) for program in ("bwrap", *helpers) if not shutil.which(program)
    ]
    if missing:
        return f"it needs {' and '.join(missing)} to be installed"
    return failure_of(
        "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"
    )


def package_caches() -> list[str]:
    """Those that exist. None is a folder of settings, credentials or programs on PATH."""

    def folder(variable: str, usual: str) -> str:
        return os.path.expanduser(os.environ.get(variable) or usual)

    shared = folder("XDG_CACHE_HOME", "~/.cache")
    native = os.path.expanduser("~/Library/Caches") if sys.platform == "darwin" else shared
    cargo, gradle = folder("CARGO_HOME", "~/.cargo"), folder("GRADLE_USER_HOME", "~/.gradle")
    go = folder("GOPATH", "~/go").split(os.pathsep)[0]
    caches = [
        folder("UV_CACHE_DIR", f"{shared}/uv"),
        folder("PIP_CACHE_DIR", f"{native}/pip"),
        folder("npm_config_cache", "~/.npm"),
        folder("YARN_CACHE_FOLDER", f"{native}/yarn"),
        folder("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
        folder("GOCACHE", f"{native}/go-build"),
        folder("GOMODCACHE", f"{go}/pkg/mod"),
        folder("NUGET_PACKAGES", "~/.nuget/packages"),
        *(f"{native}/{name}" for name in ("pypoetry", "pnpm", "composer", "golangci-lint")),
        *map(os.path.expanduser, ("~/.local/share/pnpm/store", "~/Library/pnpm/store", "~/.m2/repository")),
        *(f"{cargo}/{name}" for name in ("registry", "git")),
        *(f"{gradle}/{name}" for name in ("caches", "daemon", "native", "wrapper")),
    ]
    return [path for path in caches if os.path.isabs(path) and os.path.isdir(path)]

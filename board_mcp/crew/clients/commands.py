"""The commands that an agent may run where its client has no sandbox.

They keep an agent from straying, and do not confine one that means harm: a project's tools run any code.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from board_mcp.workspace.checkout.git import ask_git, text_of
from board_mcp.workspace.checks.python import virtual_environment

CHANGING_FILES = ("mkdir", "touch", "cp", "mv", "rm", "rmdir", "chmod")
# The stash is shared by all worktrees, and the board does the rest.
FORBIDDEN = ("git stash", "git push", "git commit", "git switch", "git worktree")
_LOOKING = (
    "cd",
    "pwd",
    "ls",
    "cat",
    "head",
    "tail",
    "wc",
    "grep",
    "rg",
    "sort",
    "uniq",
    "diff",
    "echo",
    "true",
)
_GIT = ("status", "diff", "log", "show", "blame", "grep", "ls-files", "mv", "rm", "restore")
_PYTHON_TOOLS = "python,python3,pytest,ruff,black,isort,flake8,mypy,pyright,coverage,tox,nox"


class Toolchain(NamedTuple):
    endings: tuple[str, ...]  # of the files that show that a project uses it
    tools: str
    fetching: str = ""  # only where the network is open


_TOOLCHAINS = (
    Toolchain(
        (".py", "pyproject.toml"),
        f"{_PYTHON_TOOLS},uv run,poetry run,pdm run,hatch run,pipenv run",
        "uv add,uv remove,uv lock,uv sync,uvx,poetry add,poetry remove,poetry lock",
    ),
    Toolchain(
        ("package.json",),
        "node,npx,npm test,npm t,npm run,npm exec,npm ls,pnpm test,pnpm run,pnpm exec,yarn test,yarn run,"
        "bun test,bun run,bunx",
        "npm install,npm i,npm ci,npm uninstall,pnpm add,pnpm remove,pnpm install,yarn add,yarn remove,"
        "yarn install,bun add,bun remove,bun install",
    ),
    Toolchain(
        ("go.mod",),
        "go test,go build,go run,go vet,go fmt,go doc,go list,gofmt,golangci-lint",
        "go get,go mod",
    ),
    Toolchain(
        ("Cargo.toml",),
        "cargo test,cargo nextest,cargo build,cargo check,cargo run,cargo fmt,cargo clippy,rustfmt",
        "cargo add,cargo remove",
    ),
    Toolchain(
        ("Gemfile", ".gemspec"), "ruby,bundle exec,rake,rspec,rubocop,bin/rails", "bundle add,bundle install"
    ),
    Toolchain(
        ("composer.json",),
        "php,composer test,composer run,vendor/bin/phpunit,vendor/bin/pest,vendor/bin/phpstan,vendor/bin/pint",
        "composer require,composer remove",
    ),
    Toolchain(("pom.xml", ".gradle", ".gradle.kts"), "java,mvn,./mvnw,gradle,./gradlew"),
    Toolchain((".csproj", ".fsproj"), "dotnet test,dotnet build,dotnet run,dotnet format", "dotnet add"),
    Toolchain(("Makefile", "makefile"), "make"),
    Toolchain(("justfile", "Justfile"), "just"),
)


def listed_commands(root: str, checks: Sequence[str], *, has_network: bool) -> list[str]:
    """The checks, the tools of the project's languages, and plain commands on files."""
    names = text_of(ask_git(root, "ls-files", "-z") or b"").split("\0")
    used = [chain for chain in _TOOLCHAINS if any(name.endswith(chain.endings) for name in names)]
    tools: list[str] = []
    for chain in used or _TOOLCHAINS:  # a new project has no language yet
        tools += chain.tools.split(",")
        if has_network and chain.fetching:
            tools += chain.fetching.split(",")
    git = [f"git {command}" for command in _GIT]
    return list(dict.fromkeys([*checks, *tools, *_installed_tools(root), *git, *_LOOKING, *CHANGING_FILES]))


def _installed_tools(root: str) -> Iterator[str]:
    paths = []
    if environment := virtual_environment(root):
        paths += [f"{environment}/bin/{tool}" for tool in _PYTHON_TOOLS.split(",")]
    paths += [
        f"node_modules/.bin/{tool}" for tool in ("vitest", "jest", "mocha", "prettier", "eslint", "tsc")
    ]
    for path in paths:
        whole = os.path.join(root, path)
        if os.path.exists(whole):
            yield from map(shlex.quote, (path, os.path.join(".", path), whole))

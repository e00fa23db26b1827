"""A checkout's set-up: the commands that install what its checks need."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from board_mcp.board.claims.briefing import Briefing
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import next_call
from board_mcp.toolkit.system.commands import check_words
from board_mcp.toolkit.system.files import signature
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.checkout.local_files import included_in
from board_mcp.workspace.checkout.worktrees import Checkout, read_bytes
from board_mcp.workspace.checks import node
from board_mcp.workspace.checks.declared.calls import in_folder, split_folder
from board_mcp.workspace.checks.detection import (
    checked_subprojects,
    php_checks,
    ruby_checks,
)
from board_mcp.workspace.checks.executor import NOT_FOUND, ServerExecutor
from board_mcp.workspace.checks.memory import learn_outputs, snapshot_of
from board_mcp.workspace.checks.project import Project
from board_mcp.workspace.workspace import CONFIG_FILE, Workspace

SETUP_SECONDS = 1800
# Poetry would install into an active environment, and turn it from the user's checkout to this one. Failing
# that, it would leave one in its cache for every card.
_POETRY = (
    "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true"
    " poetry install --no-interaction"
)
_BUNDLER, _COMPOSER = "bundle install", "composer install --no-interaction"
# For each language, the first lock file that is there decides. No command may rewrite its lock file.
_INSTALLERS = (
    {"uv.lock": "uv sync --frozen", "poetry.lock": _POETRY},
    {
        "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
        "yarn.lock": "yarn install --frozen-lockfile",
        "bun.lock": "bun install --frozen-lockfile",
        "bun.lockb": "bun install --frozen-lockfile",
        "package-lock.json": "npm ci",
    },
    {"Gemfile.lock": _BUNDLER},
    {"composer.lock": _COMPOSER},
)
_DECLARATIONS = (
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "requirements-dev.txt",
    "Gemfile",
    "composer.json",
)
_ONLY_INSTALLS = re.compile(
    r"((npm|pnpm|yarn|bun|bundle|composer|poetry) (ci|install)|uv sync)( --?[\w=-]+)*"
)
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")
_INSTALLS_HOOKS = re.compile(r"(npx )?(husky|lefthook|simple-git-hooks)( install)?( \|\| true)?")
_MAY_FAIL = " || true"
_STAMP = "board-mcp-setup"  # in git's own folder for the worktree, so that it goes with it
_FRESH = "board-mcp-fresh"  # beside it


def setup_steps(workspace: Workspace) -> list[list[str]]:
    """`setup` from the checkout's configuration, or else what its package managers' files imply."""
    configured = workspace.config.get("setup")
    if configured is None:
        return [*_implied(workspace.checkout.root), *_of_subprojects(workspace.checkout.root)]
    entries = configured if isinstance(configured, list) else [configured]
    return [_configured(workspace, entry) for entry in entries if entry]


def _implied(root: str) -> list[list[str]]:
    steps = []
    for installers in _INSTALLERS:
        lock_file = next((name for name in installers if os.path.isfile(os.path.join(root, name))), None)
        if lock_file == "yarn.lock" and b"__metadata:" in read_bytes(root, lock_file)[:1000]:
            steps.append(["yarn", "install", "--immutable"])  # Yarn 2 and later
        elif lock_file:
            steps.append(installers[lock_file].split())
    with suppress(Refusal):  # a file that cannot be read is for the gate to report
        steps += [words for words in map(str.split, _without_lock_file(Project(root))) if words not in steps]
    return steps


def _of_subprojects(root: str) -> list[list[str]]:
    """One that fails stops nothing: its checks then say what is missing, or are left out."""
    folders: list[str] = []
    with suppress(Refusal):  # a file that cannot be read is for the gate to report
        folders = checked_subprojects(Project(root))
    steps = [in_folder(folder, words) for folder in folders for words in _implied(os.path.join(root, folder))]
    return [[*words[:2], words[2] + _MAY_FAIL] for words in steps]


def _without_lock_file(project: Project) -> Iterator[str]:
    """Libraries often commit none. Their packages are installed only where a check needs them."""
    if project.has("Gemfile") and ruby_checks(project):
        yield _BUNDLER
    if project.has("composer.json") and php_checks(project):
        yield _COMPOSER
    package = node.package_in(project)
    has_packages = package.get("dependencies") or package.get("devDependencies")
    is_unlocked = not any(map(project.has, node.LOCK_FILES)) and node.package_manager(project) == "npm"
    if has_packages and is_unlocked and node.node_checks(project):
        yield "npm install --no-package-lock"


def _configured(workspace: Workspace, entry: object) -> list[str]:
    words: list[object] = [None]
    if isinstance(entry, str):
        words = ["sh", "-c", entry]
    elif isinstance(entry, dict):
        fields = {key.lower(): value for key, value in entry.items()}
        if fields.keys() <= {"executable", "args"} and isinstance(fields.get("args", []), list):
            words = [fields.get("executable"), *fields.get("args", [])]
    texts = [word for word in words if isinstance(word, str)]
    if texts != words:
        file = workspace.machine.file(os.path.join(workspace.checkout.root, CONFIG_FILE))
        raise file.damaged('"setup" must be {"executable", "args"}, a shell line, or a list of those')
    check_words(texts, f'"setup" in {CONFIG_FILE}')
    return texts


def is_set_up(workspace: Workspace, steps: Sequence[Sequence[str]]) -> bool:
    """Whether these steps have run here, on all that they read as it is now."""
    if not steps:
        return True
    noted = workspace.checkout.own_file(_STAMP)
    return bool(noted) and noted == _stamp(workspace, steps)


def note_set_up(workspace: Workspace, steps: Sequence[Sequence[str]]) -> None:
    Path(workspace.checkout.own_path(_STAMP)).write_bytes(_stamp(workspace, steps))


def generating_steps(steps: Sequence[Sequence[str]]) -> list[list[str]]:
    """Those that do more than install packages, and so may make files from any of the source."""
    return [list(words) for words in steps if not _only_installs(words)]


def _only_installs(words: Sequence[str]) -> bool:
    line = words[2] if list(words[:2]) == ["sh", "-c"] else " ".join(words)
    line = re.sub(r"^cd \S+ && ", "", line).removesuffix(_MAY_FAIL)
    return line == _POETRY or bool(_ONLY_INSTALLS.fullmatch(line))


def _installing_generates(root: str) -> bool:
    """As where `postinstall` runs a code generator. Installing git hooks reads no source."""
    with suppress(Refusal):
        scripts = node.package_in(Project(root)).get("scripts")
        lines = [scripts.get(name) for name in _INSTALL_SCRIPTS] if isinstance(scripts, dict) else []
        return any(line and not _INSTALLS_HOOKS.fullmatch(str(line)) for line in lines)
    return False


def add_setup(workspace: Workspace, briefing: Briefing) -> None:
    """Tell a briefing's reader the lines that its worktree still needs."""
    try:
        steps = setup_steps(workspace)
    except Refusal as refusal:  # the card is claimed by now, so this must not fail the call
        briefing["warnings"].append(refusal.message)
        return
    if not is_set_up(workspace, steps):
        by_server = next_call("set_up_worktree", card=briefing["card"]["key"])
        briefing["setup"] = list(map(shlex.join, steps))
        briefing["toComplete"] = (
            f"Once, run `setup` in `worktree` (with no terminal: {by_server}). {briefing['toComplete']}"
        )


def run_setup(checkout: Checkout, steps: Sequence[Sequence[str]]) -> None:
    """Run steps that the user has approved. Refuses with SETUP_FAILED."""
    with suppress(FileNotFoundError):
        os.unlink(checkout.own_path(_STAMP))  # a failed install may have removed the earlier one
    call, executor = current_call(), ServerExecutor()
    call.on_cancel.append(executor.stop)
    try:
        for words in steps:
            call.stop_if_cancelled()
            call.report_step(f"Setting up: {shlex.join(words)}")
            status, log = executor.execute(words, checkout.root, SETUP_SECONDS)
            call.stop_if_cancelled()
            if status:
                cause = "needs a program that is not on PATH" if status == NOT_FOUND else "failed"
                message = f"The set-up `{shlex.join(words)}` {cause}."
                raise Refusal("SETUP_FAILED", message, exitCode=status, log=log[-2000:])
    finally:
        call.on_cancel.remove(executor.stop)


def set_up_for_card(workspace: Workspace, steps: Sequence[Sequence[str]]) -> None:
    """What the set-up creates, such as a `.env`, is not the card's work and must not land, even if git shows it."""
    if is_set_up(workspace, steps):
        return
    code = snapshot_of(workspace)
    before = code.untracked
    is_new = (
        not code.uncommitted()
        and not code.left_out
        and set(code.ignored) <= included_in(workspace.checkout).keys()
    )
    try:
        run_setup(workspace.checkout, steps)
    finally:
        with Call():  # also when this call was cancelled
            learn_outputs(workspace, snapshot_of(workspace).untracked - before, (), ())
    note_set_up(workspace, steps)
    if is_new:
        Path(workspace.checkout.own_path(_FRESH)).touch()


def fresh_until(checkout: Checkout) -> int:
    """The moment, in nanoseconds, up to which only git and the first set-up had written to a worktree."""
    mark = signature(checkout.own_path(_FRESH)) or signature(os.path.join(checkout.root, ".git"))
    return mark[1] if mark else 0


def _stamp(workspace: Workspace, steps: Sequence[Sequence[str]]) -> bytes:
    root = workspace.checkout.root
    digest = hashlib.sha256(to_bytes([steps, included_in(workspace.checkout)]))
    folders = [split_folder([*words[:-1], words[-1].removesuffix(_MAY_FAIL)])[0] for words in steps]
    folders = [folder for folder in folders if folder]
    if generating_steps(steps) or _installing_generates(root):
        digest.update(snapshot_of(workspace).fingerprint.encode())
    for name in (*(name for installers in _INSTALLERS for name in installers), *_DECLARATIONS):
        for folder in ("", *folders):
            digest.update(read_bytes(root, folder, name) + b"\0")
    if re.search(rb'"classmap|"optimize-autoloader": *true', read_bytes(root, "composer.json")):
        digest.update(to_bytes(Project(root).files(".php", ".php")))  # the autoloader lists the classes
    return digest.hexdigest().encode()

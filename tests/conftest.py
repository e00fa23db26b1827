import os
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import build
from board_mcp.store.sqlite import SqliteStore
from tests.support.agents import Agent, ServerProcess
from tests.support.engines import chosen_tracker
from tests.support.needs import require
from tests.support.postgres import Postgres, find_programs
from tests.support.prepared import migrate_or_copy
from tests.support.repos import Repo
from tests.support.terminal import Terminal

_USERS_OWN = ("BOARD_MCP_", "GIT", "GH_", "PLANE_", "XDG_", "PYTHON", "NO_COLOR", "COLUMNS")

# A suite that is started with `&` ignores SIGINT, and would pass that on to the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if os.environ.get("TEST_TRACKER"):
        items[:] = [item for item in items if not item.get_closest_marker("embedded_only")]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a throw-away HOME and temporary folder, and none of the user's settings."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(_USERS_OWN):
            monkeypatch.delenv(name)
    for variable, name in (("HOME", "home"), ("TMPDIR", "tmp")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(SqliteStore, "_migrate", migrate_or_copy)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / "home/.gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        '[protocol "file"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n'
    )
    return tmp_path / "home"


@pytest.fixture
def state(home):
    return home / ".board-mcp"


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """The built file, at a path with spaces."""
    path = tmp_path_factory.mktemp("built") / "with spaces" / "board-mcp.pyz"
    build.make_archive(path)
    return path


@pytest.fixture(scope="session")
def unpacked(archive, tmp_path_factory):
    """The archive's unpacked and compiled builds, which saves each test a first start."""
    folder = tmp_path_factory.mktemp("unpacked")
    Terminal([sys.executable, archive], folder)("--home", folder, "--version")
    Terminal([sys.executable], folder)("-m", "compileall", "-q", folder / "builds")
    return folder / "builds"


@pytest.fixture
def program(archive, unpacked, state):
    state.mkdir(mode=0o700, exist_ok=True)
    shutil.copytree(unpacked, state / "builds", copy_function=os.link, dirs_exist_ok=True)
    return [sys.executable, str(archive)]


@pytest.fixture
def repo(tmp_path, tmp_path_factory):
    """A repository named api with one commit and one passing unittest."""
    prepared = tmp_path_factory.getbasetemp() / "prepared-repository"
    if not prepared.exists():
        Repo.with_tests(prepared)
    copy = Repo(shutil.copytree(prepared, tmp_path / "api"))
    copy.git("update-index", "--refresh")
    return copy


@pytest.fixture
def tracker(request):
    """With TEST_TRACKER set to sqlite or postgres, agents reach their boards through a team server."""
    with chosen_tracker(request) as team:
        yield team


@pytest.fixture
def start_agent(tracker):
    """Starts agents that call tools in this process, each as a server of its own."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(Agent(folder, **options))


@pytest.fixture
def agent(start_agent, repo):
    return start_agent(repo)


@pytest.fixture
def start_server(program):
    """Starts the built file as an MCP server."""
    with ExitStack() as stack:
        yield lambda folder, *options, **named: stack.enter_context(
            ServerProcess([*program, *options], folder, **named)
        )


@pytest.fixture
def cli(program, repo):
    return Terminal(program, repo)


@pytest.fixture(scope="session")
def postgres():
    require(find_programs(), "PostgreSQL")
    with Postgres() as server:
        yield server

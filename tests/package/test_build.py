import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

import build
from tests.support.agents import ServerProcess
from tests.support.needs import ROOT, require, shared_json
from tests.support.repos import Repo
from tests.support.terminal import Terminal

REAL_ENVIRONMENT = dict(os.environ)  # pip needs the machine's own settings


def test_the_generated_files_are_current():
    stale = [
        name
        for name, text in build.generated_files().items()
        if not (ROOT / name).exists() or (ROOT / name).read_text() != text
    ]
    assert stale == [], "run `python3 build.py generate`"


def test_server_json_meets_its_schema():
    description = json.loads((ROOT / "server.json").read_text())
    assert description["version"] == build.VERSION
    jsonschema.validate(description, shared_json("reference/mcp-schema/server.schema.json"))


def test_the_build_is_reproducible_and_has_its_checksum_and_licences(archive, tmp_path):
    build.make_archive(tmp_path / archive.name)
    assert (tmp_path / archive.name).read_bytes() == archive.read_bytes()
    assert (
        Path(f"{archive}.sha256").read_text()
        == f"{hashlib.sha256(archive.read_bytes()).hexdigest()}  board-mcp.pyz\n"
    )
    assert b"LinkedIn" in zipfile.ZipFile(archive).read("THIRD-PARTY-LICENSES")


def test_help_names_the_commands_and_the_real_path(cli, archive):
    assert all(text in cli("--help") for text in (shlex.quote(str(archive)), "validation", "demo"))
    assert cli("--version") == f"board-mcp {build.VERSION}\n"


@pytest.mark.parametrize("place", [0, 1], ids=["oldest", "newest"])
def test_the_built_file_runs_on_other_pythons(archive, repo, place):
    python = require(os.environ.get("TEST_PYTHONS"), "TEST_PYTHONS, as .ci/run sets it").split(":")[place]
    program = [python, "-W", "error::DeprecationWarning", str(archive)]
    assert "All checks passed" in Terminal(program, repo)("demo")
    with ServerProcess(program, repo) as server:
        server.add("Ação 数据库", labels=["ui"], due="1 Mar 2027")
        assert server.keys(q="acoa 数据", label="ui") == server.keys(ready=True) == ["API-1"]
    importer = (
        "import board_mcp, pkgutil\n"
        "for module in pkgutil.walk_packages(board_mcp.__path__, 'board_mcp.'):\n"
        "    '__main__' in module.name or __import__(module.name)"
    )
    Terminal([python, "-B"], ROOT)("-c", importer)


def test_it_runs_from_the_zip_where_home_cannot_be_written(archive, repo, monkeypatch):
    monkeypatch.setenv("HOME", "/dev/null/home")  # unwritable even for root
    program = [sys.executable, str(archive)]
    assert "commands:" in Terminal(program, repo)("--help")
    with ServerProcess(program, repo) as server:
        assert "get_next_task" in server.tool_names()
        assert "--home" in server.refused("FILE_UNAVAILABLE", "create_card", title="x")["message"]


def test_many_first_starts_unpack_once_under_the_state_folder(archive, repo, home, tmp_path):
    terminal = Terminal([sys.executable, archive, "--home", tmp_path / "state"], repo)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(terminal, ["--version"] * 6))) == 1
    assert len(list((tmp_path / "state/builds").glob("*/site-packages"))) == 1
    assert (tmp_path / "state").stat().st_mode & 0o777 == 0o700
    assert [path.name for path in home.iterdir()] == [".gitconfig"]


DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
}


@pytest.mark.parametrize(
    ("damage", "pattern"),
    [("deleted", "*.*[yn]"), ("emptied", "*.*"), ("cut short", "*.*[yn]"), ("cut short", "*.pyc")],
)
def test_a_damaged_build_mends_itself(archive, repo, state, damage, pattern):
    terminal = Terminal([sys.executable, archive], repo)
    terminal("add", "First")
    (package,) = state.glob("builds/*/site-packages/board_mcp")
    names = ["toolkit/system/loading.py", "entry.py", "manifest/core.json", "board/cards/creation.py"]
    sound = {name: (package / name).read_bytes() for name in names}
    for file in list(package.rglob(pattern)):
        DAMAGE[damage](file)
    assert terminal.json("add", "Second")["key"] == "API-2"
    assert {name: (package / name).read_bytes() for name in names} == sound


def test_shivs_own_bootstrap_runs_the_archive(archive, repo):
    script = "import sys; del sys.argv[0]; sys.path[0] = sys.argv[0]; import _bootstrap"
    script += "; del sys.path[0]; _bootstrap.bootstrap()"
    assert (
        Terminal([sys.executable, "-c", script, archive], repo)("--version") == f"board-mcp {build.VERSION}\n"
    )


def test_a_damaged_archive_says_so(archive, repo, tmp_path):
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 0xFF
    (tmp_path / "copy.pyz").write_bytes(content)
    done = Terminal([sys.executable, tmp_path / "copy.pyz"], repo).run("--version")
    assert "is damaged" in done.stderr and "Traceback" not in done.stderr


def test_a_running_server_outlives_its_unpacked_build(start_server, repo, state):
    server = start_server(repo)
    shutil.rmtree(state / "builds")
    assert server.claimed() == "API-1"


def imports_of(program, repo, *calls):
    requests = [
        {"method": "initialize"},
        {"method": "tools/list"},
        *({"method": "tools/call", "params": {"name": name}} for name in calls),
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0", "id": 1, **request}) + "\n" for request in requests)
    done = subprocess.run(
        [program[0], "-S", "-X", "importtime", program[1]],
        cwd=repo,
        input=lines,
        capture_output=True,
        text=True,
    )
    assert done.stdout.count('"result"') == len(requests)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_start_up_imports_no_tool_and_writes_nothing(program, repo, state):
    imported = imports_of(program, repo)
    assert not imported & {
        "typing",
        "sqlite3",
        "argparse",
        "subprocess",
        "board_mcp.board",
        "board_mcp.workspace",
    }
    assert [path.name for path in state.iterdir()] == ["builds"]
    imported = imports_of(program, repo, "search_cards")
    assert not imported & {
        "dataclasses",
        "logging",
        "urllib.request",
        "http.client",
        "asyncio",
        "board_mcp.board.claims.tools",
    }


@pytest.fixture
def clone(tmp_path):
    """The project's files as they are now, in a repository of their own."""
    for name in Repo(ROOT).git("ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (ROOT / name).exists():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "clone" / name)
    return Repo.empty(tmp_path / "clone").commit()


def test_it_runs_from_a_bare_clone(clone):
    assert "All checks passed" in Terminal([sys.executable, "-S", "-m", "board_mcp"], clone)("demo")


def test_pip_installs_a_command_from_a_wheel_made_from_a_git_url(clone, repo, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    pip = Terminal(
        [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python", "--quiet"], tmp_path
    )
    pip("wheel", "--no-cache-dir", f"git+file://{clone}", env=REAL_ENVIRONMENT)
    pip("install", "--no-index", *tmp_path.glob("board_mcp-*.whl"))
    installed = Terminal([tmp_path / "env/bin/board-mcp"], repo)
    assert installed("--version") == f"board-mcp {build.VERSION}\n"
    assert "All checks passed" in installed("demo")
    assert installed.refused("NOT_SELF_UPDATING", "update")["next"].endswith(
        "pip install --upgrade NEW_WHEEL_OR_ARCHIVE"
    )


def test_the_file_has_the_source_as_it_was_written(archive):
    with (
        zipfile.ZipFile(archive) as outer,
        zipfile.ZipFile(outer.open("site-packages/board_mcp.zip")) as package,
    ):
        assert package.read("board_mcp/app.py") == (ROOT / "board_mcp/app.py").read_bytes()

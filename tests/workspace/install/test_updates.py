import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from itertools import pairwise

import pytest

import build
from board_mcp.toolkit.system import clock
from board_mcp.workspace.install.releases import is_newer
from tests.support.agents import ServerProcess
from tests.support.loopback import Loopback
from tests.support.releases import NEW, publish
from tests.support.terminal import Terminal


@pytest.fixture(scope="module")
def stick(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("usb stick"))


@pytest.fixture
def own(archive, tmp_path):
    (tmp_path / "bin").mkdir()
    return shutil.copy(archive, tmp_path / "bin") and tmp_path / "bin/board-mcp.pyz"


@pytest.fixture
def cli(own, repo, program):
    return Terminal([sys.executable, own], repo)


def builds(state):
    return sorted(path.name.partition("-")[0] for path in state.glob("builds/[!.]*"))


def test_without_a_source_they_say_so(cli):
    assert cli.json("call", "check_update")["configured"] is False
    assert "--source" in cli.refused("UPDATES_NOT_CONFIGURED", "update")["next"]
    assert "latest" not in cli.json("call", "board_status")
    cli.refused("NO_PREVIOUS_VERSION", "update", "--rollback")
    cli.refused("RELEASE_UNAVAILABLE", "update", "--source", "no-such-folder")
    cli.refused("INSECURE_URL", "update", "--source", "http://releases.invalid/")
    cli.refused("UPDATES_NOT_CONFIGURED", "update")


def test_an_update_leaves_servers_running_and_can_be_rolled_back(own, stick, repo, state):
    cli, original = Terminal([sys.executable, own], repo), own.read_bytes()
    assert f"{NEW} is available" in cli("update", "--source", stick, "--check")
    (state / "credentials.json").write_text("{}")
    with ServerProcess(cli.program, repo) as server:
        assert server("call_guarded", tool="prepare_update")["version"] == NEW
        assert own.read_bytes() == (stick / own.name).read_bytes() and os.access(own, os.X_OK)
        assert builds(state) == [build.VERSION, NEW]
        assert cli("--version") == f"board-mcp {NEW}\n"
        assert builds(state) == [build.VERSION, NEW]
        card = server.claimed()
        repo.edit()
        server.pass_checks(card)
        server.complete(card)
        assert server("board_status")["version"] == build.VERSION
        assert server("call_guarded", tool="prepare_update")["updated"] is False
    assert "newest" in cli("update")
    assert builds(state) == [NEW] and os.listdir(own.parent) == [own.name]
    assert (state / "credentials.json").read_text() == "{}"
    assert cli.json("update", "--rollback")["previous"] == NEW
    assert own.read_bytes() == original and builds(state) == [build.VERSION]


def test_the_build_of_another_copy_is_kept(cli, stick, state):
    Terminal([sys.executable, stick / "board-mcp.pyz"], cli.folder)("--version")
    cli("--version")
    assert builds(state) == [build.VERSION, NEW]


def test_a_rollback_that_could_not_read_the_store_is_refused(cli, stick, own, state):
    cli("add", "A card")
    cli("update", "--source", stick / "board-mcp.pyz")
    with closing(sqlite3.connect(state / "boards.db")) as db:
        db.execute("PRAGMA user_version = 999")
    cli.refused("STORE_TOO_NEW", "update", "--rollback")
    assert own.read_bytes() == (stick / own.name).read_bytes()


@pytest.mark.parametrize(
    "code", ["CHECKSUM_MISMATCH", "RELEASE_UNAVAILABLE", "START_FAILED", "UPDATE_FAILED"]
)
def test_a_failure_leaves_the_old_file(cli, archive, own, stick, state, tmp_path, code):
    source = shutil.copytree(stick, tmp_path / "source")
    {
        "CHECKSUM_MISMATCH": lambda: os.truncate(source / own.name, 5000),
        "RELEASE_UNAVAILABLE": (source / "board-mcp.pyz.sha256").unlink,
        "START_FAILED": lambda: publish(source, entry=b"raise SystemExit('needs Python 4')"),
        "UPDATE_FAILED": (state / "previous").touch,
    }[code]()
    message = cli.refused(code, "update", "--source", source)["message"]
    assert ("needs Python 4" in message) == (code == "START_FAILED")
    assert own.read_bytes() == archive.read_bytes() and os.listdir(own.parent) == [own.name]


def test_an_address_serves_and_status_asks_it_once_a_day(cli, stick, state, start_agent, repo, monkeypatch):
    monkeypatch.setattr("board_mcp.workspace.install.releases._STATUS_WAIT_SECONDS", 30)
    with Loopback(
        lambda request: (200, (stick / request.path.removeprefix("/latest/")).read_bytes())
    ) as host:
        monkeypatch.setenv("BOARD_MCP_UPDATE_SOURCE", f"{host.url}/latest/")
        agent = start_agent(repo)
        assert [agent("board_status")["latest"] for _ in range(2)] == [NEW, NEW] and len(host.requests) == 1
        cache = json.loads((state / "updates.json").read_text())
        cache["seen"].update(latest="0.0.1", checkedAt=clock.now() - 23 * clock.HOUR)
        (state / "updates.json").write_text(json.dumps(cache))
        status = agent("board_status")
        assert (status["latest"], status["latestCheckedAt"]) == (
            build.VERSION,
            clock.timestamp(cache["seen"]["checkedAt"]),
        )
        cache["tried"]["checkedAt"] = cache["seen"]["checkedAt"] = clock.now() - 25 * clock.HOUR
        (state / "updates.json").write_text(json.dumps(cache))
        assert agent("board_status")["latest"] == NEW and len(host.requests) == 2
        assert cli.json("update")["version"] == NEW


def test_a_failing_source_is_not_asked_at_every_status(agent, monkeypatch):
    monkeypatch.setattr("board_mcp.workspace.install.releases._STATUS_WAIT_SECONDS", 30)
    with Loopback(lambda request: (404, None)) as host:
        monkeypatch.setenv("BOARD_MCP_UPDATE_SOURCE", host.url)
        assert all("latest" not in agent("board_status") for _ in range(2)) and len(host.requests) == 1


def test_a_pip_installation_is_told_to_use_pip(agent, monkeypatch, tmp_path):
    shutil.copytree(build.ROOT / "board_mcp/manifest", tmp_path / "site-packages/board_mcp/manifest")
    monkeypatch.setattr(
        "board_mcp.toolkit.system.installation.PACKAGE_FOLDER", str(tmp_path / "site-packages/board_mcp")
    )
    assert agent.refused("NOT_SELF_UPDATING", "prepare_update")["next"].endswith(
        "-m pip install --upgrade board-mcp"
    )
    (record := tmp_path / "site-packages/board_mcp-1.dist-info").mkdir()
    (record / "direct_url.json").write_text('{"url": "https://example.com/b", "vcs_info": {"vcs": "git"}}')
    assert agent("check_update")["next"].endswith("--upgrade git+https://example.com/b")


def test_versions_are_ordered_as_numbers():
    ordered = ["0.9", "0.10.dev1", "0.10a1", "0.10rc2", "0.10rc10", "0.10.0", "0.10.post1", "0.10.1", "1"]
    assert all(is_newer(new, old) and not is_newer(old, new) for old, new in pairwise(ordered))
    assert not is_newer("1.0.0", "1") and not is_newer("1", "1.0.0")

import json
import sys
import zipfile

import jsonschema
import pytest

import board_mcp
import build
from tests.support.agents import ServerProcess, run_line
from tests.support.needs import shared_json


def test_the_bundle_starts_the_server_in_the_chosen_project(archive, program, repo, tmp_path):
    build.make_bundle(archive, tmp_path / "board-mcp.mcpb")
    zipfile.ZipFile(tmp_path / "board-mcp.mcpb").extractall(tmp_path / "installed")
    start = json.loads((tmp_path / "installed/manifest.json").read_text())["server"]["mcp_config"]
    args = [
        word.replace("${__dirname}", str(tmp_path / "installed")).replace("${user_config.project}", str(repo))
        for word in start["args"]
    ]
    with ServerProcess([start["command"], *args], "/") as server:
        assert server.add() == "API-1"


def test_a_release_address_puts_the_packages_into_server_json(archive, tmp_path, monkeypatch):
    address = "https://github.com/acme/board-mcp/releases/download/v{version}/"
    monkeypatch.setattr(
        build, "PUBLISHER", {"namespace": "io.github.acme", "release-url": address, "pypi-name": "acme-board"}
    )
    build.make_bundle(archive, bundle := tmp_path / "board-mcp.mcpb")
    description = build.server_description(bundle)
    wheel, bundled = description["packages"]
    assert (wheel["identifier"], wheel["version"]) == ("acme-board", build.VERSION)
    assert bundled["identifier"].endswith(f"/v{build.VERSION}/board-mcp.mcpb")
    assert bundled["fileSha256"] == (tmp_path / "board-mcp.mcpb.sha256").read_text().split()[0]
    jsonschema.validate(description, shared_json("reference/mcp-schema/server.schema.json"))


def test_a_release_needs_a_clean_tree_passing_tests_and_a_new_version(repo, monkeypatch):
    built = []
    monkeypatch.setattr(build, "ROOT", repo.root)
    monkeypatch.setattr(build, "build", built.append)
    monkeypatch.setattr(build, "test", lambda _: build.run_module("unittest"))
    repo.write(".gitignore", "__pycache__\n").write("app.py", "VALUE = 0\n")
    with pytest.raises(SystemExit, match=r"app\.py"):
        build.release([])
    repo.commit()
    with pytest.raises(SystemExit, match="tests fail"):
        build.release([])
    assert (built, repo.git("tag")) == ([], "")
    repo.write("app.py", "VALUE = 22\n").commit()
    assert build.release([]) == 0 and built and repo.git("tag") == f"v{build.VERSION}"
    with pytest.raises(SystemExit, match="tagged already"):
        build.release([])


def test_python_calls_tools_and_a_connection_holds_its_claims(repo):
    assert board_mcp.call("create_card", {"title": "From Python"}, workspace=repo)["key"] == "API-1"
    with board_mcp.connect(workspace=repo) as connection:
        assert connection.call("get_next_task")["card"]["key"] == "API-1"
        with pytest.raises(board_mcp.Refusal) as refused:
            board_mcp.call("claim_card", {"card": "API-1"}, workspace=repo)
        assert refused.value.code == "CARD_TAKEN"
    assert board_mcp.call("my_work", workspace=repo, read_only=True)["stalled"][0]["key"] == "API-1"
    for options, said in (({"disable": ["ssh_x"]}, "unknown"), ({"folder": "x"}, "folder is no option")):
        with pytest.raises(board_mcp.Refusal, match=said):
            board_mcp.connect(**options)


def test_python_serves_from_the_built_file(archive, repo):
    path = str(archive)
    script = f"import sys; sys.path.insert(0, {path!r}); import board_mcp; board_mcp.serve(toolsets=['core', 'cards'])"
    with ServerProcess([sys.executable, "-I", "-c", script], repo) as server:
        assert "delete_card" in server.tool_names()
        (line,) = server("validate", card=server.claimed())["commands"]
        assert f"{archive}' validation run" in line and run_line(line, repo).returncode == 0

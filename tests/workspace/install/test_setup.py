import json
import os
import shutil
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from board_mcp.toolkit.settings import OPTIONS
from board_mcp.workspace.install.client_files import TomlClientFile
from tests.support.agents import ServerProcess, run_line
from tests.support.team import Team

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses the clients' folders on Linux")
OTHER = {"command": "npx", "args": ["-y", "keyboard-mcp"], "env": {"TOKEN": "sécret"}}
CURSOR, CODEX = ".cursor/mcp.json", ".codex/config.toml"
# Behaves as `claude mcp add` and `remove` do, and logs what it is asked.
CLAUDE = """\
import json, pathlib, sys
file, words = pathlib.Path.home() / ".claude.json", sys.argv[1:]
print(" ".join(words[:6]), file=open(file.with_name("asked"), "a"))
content = json.loads(file.read_text()) if file.exists() else {}
servers = content.setdefault("mcpServers", {})
if words[1] == "remove":
    del servers[words[4]]
elif words[4] in servers:
    sys.exit("already exists")
else:
    servers[words[4]] = {"type": "stdio", "command": words[6], "args": words[7:], "env": {}}
file.write_text(json.dumps(content))
"""


@pytest.fixture(autouse=True)
def programs(home, tmp_path, monkeypatch):
    """The only folder on PATH, so that no test can reach a real client."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    (folder / "python3").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def install(path, source):
    put(path, f"#!{sys.executable}\n{source}").chmod(0o755)


def files_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "builds" not in path.parts
    }


@pytest.mark.parametrize(
    ("file", "section"),
    [
        (".claude.json", "mcpServers"),
        (".config/Claude/claude_desktop_config.json", "mcpServers"),
        (".config/opencode/opencode.json", "mcp"),
        (".gemini/settings.json", "mcpServers"),
        (CURSOR, "mcpServers"),
        (".copilot/mcp-config.json", "mcpServers"),
        (".config/Code/User/mcp.json", "servers"),
        (".codeium/windsurf/mcp_config.json", "mcpServers"),
    ],
)
def test_an_entry_is_added_once_starts_the_server_and_is_removed(cli, program, home, repo, file, section):
    before = {"theme": "dark", section: {"other": OTHER}}
    path = put(home / file, json.dumps(before))
    cli("setup", "--yes", "--toolsets", "core,cards")
    content = json.loads(path.read_text())
    entry = content[section].pop("board")
    assert content == before == json.loads(Path(f"{path}.board-mcp.bak").read_text())
    words = entry["command"] if section == "mcp" else [entry["command"], *entry["args"]]
    assert words == [*program, "--toolsets", "core,cards"]
    with ServerProcess(words, repo) as server:
        assert "delete_card" in server.tool_names()
    registered = files_in(home)
    assert "already" in cli("setup") and files_in(home) == registered
    cli("setup", "--remove", "--yes")
    assert json.loads(path.read_text()) == before


def test_nothing_changes_without_a_yes(cli, home):
    cli.refused("NO_CLIENT_FOUND", "setup", "--yes")
    (home / ".cursor").mkdir()
    before = files_in(home)
    assert "will be added" in cli("setup", "--dry-run")
    assert "[mcp_servers.board]" in cli("setup", "--print", "--client", "Codex")
    cli.refused("TERMINAL_REQUIRED", "setup")
    cli.refused("CLIENT_NOT_FOUND", "setup", "--yes", "--client", "emacs")
    cli.refused("INVALID_OPTION", "setup", "--yes", "--toolsets", "cores")
    status, screen = cli.in_person("setup", typing="no\n")
    assert status == 1 and str(home / CURSOR) in screen and files_in(home) == before
    assert cli.in_person("setup", typing="yes\n")[0] == 0 and (home / CURSOR).exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": "http://x", // why\n "mcpServers": {}}', "comments"),
        ('{"mcpServers": {},}', "trailing comma"),
        ('{"mcpServers": {\n"a": }', "line 2"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"a": 0.1000000000000000000001}', "rounded"),
        ('{"mcpServers": ["a"]}', "object"),
        ("{}".encode("utf-16"), "UTF-8"),
        ("[" * 100_000, "cannot be read"),
        (json.dumps({"mcpServers": {"board": OTHER}}), "--name"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_would_lose_something_is_left_alone(cli, home, content, cause):
    put(home / CURSOR, content)
    before = files_in(home)
    done = cli.run("setup", "--yes")
    assert done.returncode == 1 and cause in done.stdout and '"board": {' in done.stdout
    cli.run("setup", "--remove", "--yes")
    assert files_in(home) == before


def test_a_pasted_entry_counts_as_registered(cli, home):
    snippet = cli.json("setup", "--print", "--client", "cursor")["clients"][0]["snippet"]
    put(home / CURSOR, f"/* mine */\n{snippet}")
    assert cli.json("setup")["clients"][0]["action"] == "none"


def test_the_way_a_file_was_saved_is_kept(cli, home):
    real = put(home / "dotfiles/mcp.json", '\ufeff{\r\n\t"note": "a // b, ]",\r\n\t"n": 1.5\r\n}\r\n')
    real.chmod(0o640)
    (home / ".cursor").mkdir()
    (home / CURSOR).symlink_to(real)
    cli("setup", "--yes")
    assert real.read_bytes().startswith(
        '\ufeff{\r\n\t"note": "a // b, ]",\r\n\t"n": 1.5,\r\n\t"mcpServers"'.encode()
    )
    assert (home / CURSOR).is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_an_update_keeps_the_users_name_options_and_additions(cli, program, home, programs):
    install(programs / "claude", CLAUDE)
    old = {"command": "python3", "args": ["/old/board-mcp.pyz", "--read-only"], "env": {"A": "1"}}
    put(home / ".claude.json", json.dumps({"mcpServers": {"tasks": old}}))
    cli("setup", "--yes", "--list-ttl-ms", "5")
    args = [program[1], "--list-ttl-ms=5", "--read-only"]
    assert json.loads((home / ".claude.json").read_text())["mcpServers"] == {
        "tasks": {"type": "stdio", "command": program[0], "args": args, "env": {"A": "1"}}
    }


def test_a_clients_own_command_is_used_and_its_failure_is_reported(cli, home, programs):
    install(programs / "claude", CLAUDE)
    for options in ([], [], ["--toolsets", "full"], ["--remove"], ["--remove"]):
        cli("setup", "--yes", "--client", "claude", *options)
    add, remove = "mcp add -s user board --", "mcp remove -s user board"
    assert (home / "asked").read_text().splitlines() == [add, remove, add, remove]
    for source, said in (
        ("raise SystemExit('Forbidden by policy')", "Forbidden by policy"),
        ("", "does not show it"),
    ):
        install(programs / "claude", source)
        done = cli.run("setup", "--yes")
        assert done.returncode == 1 and said in done.stdout
        assert json.loads((home / ".claude.json").read_text()) == {"mcpServers": {}}


def test_a_key_goes_to_the_state_folder_and_no_clients_file(cli, home, state, repo, tmp_path):
    with Team(tmp_path / "team") as team:
        key, words = team.add_user("ana"), ["setup", "--yes", "--client", "cursor", "--api-url", team.url]
        cli.refused("AUTH_REQUIRED", *words, "--key", "wrong")
        assert not (home / CURSOR).exists()
        assert key not in cli(*words, "--read-only", "--key", key) + (home / CURSOR).read_text()
        assert (state / "credentials.json").stat().st_mode & 0o777 == 0o600
        entry = json.loads((home / CURSOR).read_text())["mcpServers"]["board"]
        with ServerProcess([entry["command"], *entry["args"]], repo) as server:
            assert server("board_status")["authenticated"] is True


def test_codex_toml_is_changed_as_text(cli, program, home):
    mine = '# mine\nmodel = "x" # why\nnote = """\n[mcp_servers.board]\n"""\n\n'
    mine += '[mcp_servers.other]\nargs = [\n "a", # ]\n]\n'
    path = put(home / CODEX, mine)
    cli("setup", "--yes")
    path.write_text(path.read_text() + 'tool_timeout_sec = 9 # slow\n[mcp_servers.board.env]\nA = "1"\n')
    cli("setup", "--yes", "--toolsets", "full")
    assert path.read_text().startswith(mine) and "# slow" in path.read_text()
    assert tomllib.loads(path.read_text())["mcp_servers"]["board"] == {
        "command": program[0],
        "args": [program[1], "--toolsets", "full"],
        "env_vars": ANY,
        "tool_timeout_sec": 9,
        "env": {"A": "1"},
    }
    cli("setup", "--yes", "--remove")
    assert tomllib.loads(path.read_text()) == tomllib.loads(mine)
    for unsafe, cause in (
        ('a = "open\n', "line 1"),
        ("\na =\u00a01\n", "line 2"),
        ("mcp_servers = {}\n", "inline"),
    ):
        put(path, unsafe)
        assert cause in cli.run("setup", "--yes").stdout and path.read_text() == unsafe


@settings(max_examples=60)
@given(st.lists(st.text(st.characters(codec="utf-8")), max_size=3))
def test_any_arguments_survive_toml(tmp_path, args):
    path, entry = (
        put(tmp_path / "config.toml", "[mcp_servers.'board']\n\"command\" = 'x'\n"),
        {"command": "y", "args": args},
    )
    TomlClientFile(path, "mcp_servers").save("board", entry)
    assert tomllib.loads(path.read_bytes().decode()) == {"mcp_servers": {"board": entry}}
    assert TomlClientFile(path, "mcp_servers").entries["board"]["args"] == args


def problems(cli):
    done = cli.run("--json", "doctor")
    answer = json.loads(done.stdout)
    assert answer["ok"] == (done.returncode == 0) == all(f["status"] != "fail" for f in answer["findings"])
    found = [finding for finding in answer["findings"] if finding["status"] != "ok"]
    assert all(finding["fix"] for finding in found)
    return {finding["check"]: finding for finding in found}


def test_doctor_only_reads_and_its_fixes_run_as_pasted(cli, home, repo, state):
    (home / ".cursor").mkdir()
    assert list(problems(cli)) == ["clients"] and os.listdir(state) == ["builds"]
    cli("add", "A card")
    put(
        home / CURSOR,
        json.dumps({"mcpServers": {"board": {"command": "/gone/python", "args": ["board-mcp.pyz"]}}}),
    )
    (state / "boards.db").chmod(0o644)
    before = files_in(home)
    found = problems(cli)
    assert files_in(home) == before and "/gone/python is gone" in found["clients"]["detail"]
    run_line(found["state"]["fix"], repo, env={"PATH": "/bin:/usr/bin"}, check=True)
    run_line(found["clients"]["fix"] + " --yes", repo, check=True)
    assert problems(cli) == {} and " ms" in cli("doctor")


def test_doctor_names_each_damaged_part(cli, state, programs, repo):
    cli("add", "A card")
    repo.write(
        "board-mcp.config.json", json.dumps({"board": "Nowhere", "validate": {"executable": "no-such-tool"}})
    )
    found = problems(cli)
    assert "Nowhere" in found["link"]["detail"] and "no-such-tool" in found["gate"]["detail"]
    with closing(sqlite3.connect(state / "boards.db")) as db:
        db.execute("PRAGMA user_version = 999")
    assert "newer" in problems(cli)["store"]["detail"]
    with (state / "boards.db").open("r+b") as store:
        store.truncate(9000)
    put(state / "validation.json", "{").chmod(0o600)
    (programs / "git").unlink()
    found = problems(cli)
    assert [found[check]["status"] for check in ("git", "state", "store")] == ["fail"] * 3
    assert "validation.json" in found["state"]["detail"] and " restore " in found["store"]["fix"]


def test_every_option_of_the_server_goes_into_the_entry(cli):
    values = {"structured": "off", "list-ttl-ms": "5", "toolsets": "git", "disable": "ssh"}
    given = []
    for option, (takes_value, _) in OPTIONS.items():
        given += (
            [f"--{option}", values.get(option, "https://example.com")] if takes_value else [f"--{option}"]
        )
    (client,) = cli.json("setup", "--client", "cursor", "--dry-run", *given)["clients"]
    assert {word[2:].partition("=")[0] for word in client["command"] if word.startswith("--")} == set(OPTIONS)


def test_codex_is_told_which_variables_to_keep_beside_the_users_own(cli, program, home):
    entry = f'[mcp_servers.board]\ncommand = "{program[0]}"\nargs = ["{program[1]}"]\n'
    for more in ("", 'env_vars = ["MINE"]\n'):
        put(home / CODEX, entry + more)
        cli("setup", "--client", "codex", "--yes")
        names = tomllib.loads((home / CODEX).read_text())["mcp_servers"]["board"]["env_vars"]
        assert {"SSH_AUTH_SOCK", "GITHUB_TOKEN", "GITHUB_API_URL"} <= set(names)
    assert "MINE" in names
    assert cli.json("setup", "--client", "codex", "--yes")["clients"][0]["action"] == "none"


@pytest.mark.parametrize(
    ("client", "file"),
    [("gemini", "moved/.gemini/settings.json"), ("opencode", ".config/opencode/opencode.jsonc")],
)
def test_a_new_file_is_the_one_that_the_client_reads(cli, home, monkeypatch, client, file):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "moved"))
    cli("setup", "--client", client, "--yes")
    assert "board" in (home / file).read_text()


def test_instructions_are_printed_for_an_agents_file(cli):
    assert "get_next_task" in cli("setup", "--print-instructions")

import json

import pytest

URL = "postgresql://app:hunter2@db.invalid:5433/shop?sslmode=require&sslpassword=hunter2"
DATABASE = {"name": "main", "connectionString": URL}
HOST = {"name": "web", "host": "web.invalid", "user": "deploy"}
PIN, OTHER_PIN = "SHA256:" + "a" * 43, "SHA256:" + "b" * 43


def test_a_sole_context_is_active_and_a_choice_persists(agent, start_agent, repo):
    assert "context_setup" in agent.refused("CONTEXT_REQUIRED", "db_query", sql="SELECT 1")["next"]
    assert [agent("context_setup", name=name)["active"] for name in ("Produção", "staging", "dev")] == [
        *(True, False, False)
    ]
    agent("context_set_active", name="DEV")
    assert start_agent(repo)("context_get")["name"] == "dev"
    assert agent("context_remove", name="dev") == {"removed": "dev"}
    assert agent.refused("CONTEXT_REQUIRED", "context_get")["candidates"] == ["Produção", "staging"]
    assert agent("context_remove", name="producao")["active"] == "staging"
    assert agent("context_setup", name="qa")["active"] is False
    assert agent("context_get")["name"] == "staging"


def test_secrets_are_masked_and_survive_a_round_trip(agent, state):
    shown = agent("context_setup", name="prod", databases=[DATABASE], ssh=[HOST])
    masked = "postgresql://app:***@db.invalid:5433/shop?sslmode=require"
    assert shown["databases"] == [{"name": "main", "connectionString": masked, "readOnly": True}]
    assert agent("context_setup", name="prod", databases=shown["databases"]) == shown
    assert (
        URL in (state / "contexts.json").read_text() and (state / "contexts.json").stat().st_mode & 0o077 == 0
    )
    moved = {"name": "main", "connectionString": masked.replace("db.invalid", "other.invalid")}
    agent.refused("INVALID_ARGUMENT", "context_setup", name="prod", databases=[moved])


@pytest.mark.parametrize(
    "databases",
    [
        [URL],
        [{"name": "main", "connectionString": "host=x password='hunter2 x' colour=red"}],
        [{"name": "main", "connectionString": "postgresql://app:a@hunter2@db.invalid/shop"}],
        [{"name": "main", "connectionString": {"host": "x", "password": "hunter2"}}],
        [{**DATABASE, "readOnly": False}],
    ],
)
def test_a_refusal_never_echoes_the_password(agent, databases):
    for caller in ("call_write", "call_read"):
        arguments = {"tool": "context_setup", "arguments": {"name": "prod", "databases": databases}}
        answer, refused = agent.attempt(caller, arguments)
        assert refused and "hunter2" not in json.dumps(answer)
    assert agent("context_list")["contexts"] == []


def test_only_a_person_makes_a_target_writable_and_it_holds_for_that_address(agent, cli):
    agent.refused("PERSON_REQUIRED", "context_setup", name="prod", ssh=[{**HOST, "readOnly": False}])
    agent("context_setup", name="prod", ssh=[HOST])
    cli.refused("TERMINAL_REQUIRED", "context", "allow-writes", "web", "--yes")
    assert cli.in_person("context", "allow-writes", "web", typing="no\n")[0] == 1
    status, screen = cli.in_person("context", "allow-writes", "web", typing="yes\n")
    assert status == 0 and "run any command on web (deploy@web.invalid)" in screen
    assert agent("context_setup", name="prod", ssh=[HOST])["ssh"][0]["readOnly"] is False
    as_root = {**HOST, "user": "root"}
    agent.refused("PERSON_REQUIRED", "context_setup", name="prod", ssh=[{**as_root, "readOnly": False}])
    assert agent("context_setup", name="prod", ssh=[as_root])["ssh"][0]["readOnly"] is True


def test_a_tool_cannot_get_rid_of_a_pin(agent):
    agent("context_setup", name="prod", ssh=[{**HOST, "pinnedHostKey": PIN}])
    for change in ({"pinnedHostKey": OTHER_PIN}, {"pinnedHostKey": ""}, {"host": "web.invalid."}):
        agent.refused("PERSON_REQUIRED", "context_setup", name="prod", ssh=[{**HOST, **change}])
    agent("context_remove", name="prod")
    assert (
        agent("context_setup", name="new", ssh=[{**HOST, "name": "other"}])["ssh"][0]["pinnedHostKey"] == PIN
    )


@pytest.mark.parametrize(
    "change",
    [{"host": "-oProxyCommand=x"}, {"host": "a b"}, {"user": "-E"}, {"user": "`id`"}, {"keyPath": "-F"}],
)
def test_nothing_of_a_host_can_become_an_option(agent, change):
    refusal = agent.refused("INVALID_ARGUMENT", "context_setup", name="prod", ssh=[{**HOST, **change}])
    assert refusal["field"] == f"ssh[0].{next(iter(change))}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_commands_take_a_file_and_ask_before_loosening(cli, tmp_path, encoding):
    file = tmp_path / "prod.json"
    file.write_text(json.dumps({"name": "prod", "databases": [{**DATABASE, "readOnly": False}]}), encoding)
    cli.refused("TERMINAL_REQUIRED", "context", "setup", "--file", file, "--yes")
    status, screen = cli.in_person("context", "setup", "--file", file, typing="yes\n")
    assert status == 0 and "writable" in screen and "hunter2" not in screen
    assert cli("context", "list").split() == ["prod", "active", "main"]
    assert cli("context", "remove", "prod", "--yes") == "Removed prod.\n"


def test_the_active_contexts_board_is_used_only_without_a_repository(agent, start_agent, home):
    key = agent.add()
    other = agent("create_board", name="Ops")["name"]
    outside = start_agent(home)
    agent("context_setup", name="prod", board=other)
    assert outside("workspace_status")["source"] == "context" and outside.add().startswith("OPS-")
    assert agent.keys() == [key]


@pytest.mark.parametrize(
    "content", ['{"contexts": {"prod": {}}}', '{"contexts": [{"name": "a", "ssh": [{}]}]}']
)
def test_a_damaged_file_is_named_and_left(agent, state, content):
    state.mkdir(exist_ok=True)
    (state / "contexts.json").write_text(content)
    assert "contexts.json" in agent.refused("FILE_DAMAGED", "context_setup", name="prod")["message"]
    assert (state / "contexts.json").read_text() == content


def test_a_context_is_chosen_and_shown_from_the_terminal(agent, cli):
    for name in ("staging", "prod"):
        agent("context_setup", name=name, ssh=[{"name": "web", "host": f"{name}.example"}])
    assert cli("context", "set-active", "prod") == "prod is active.\n"
    assert "prod.example" in cli("context", "get") and "staging.example" in cli("context", "get", "staging")

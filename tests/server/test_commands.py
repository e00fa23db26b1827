"""`serve`, `admin`, `login` and `migrate`, from the built file."""

import subprocess

from board_mcp.server.webhook import signature
from tests.support import postgres as postgres_support
from tests.support.agents import choose_checks
from tests.support.engines import database_for, on_both_engines
from tests.support.team import PASSWORD, Browser, Serving, Team


def piped(cli, text, *words):
    command = [*cli.program, *words]
    return subprocess.run(
        command, cwd=cli.folder, input=text, capture_output=True, text=True, check=True
    ).stdout


def test_an_operator_runs_a_server_from_the_terminal(cli, program):
    cli.refused("STORE_UNAVAILABLE", "admin", "list-users")
    with Serving(program, "serve", "--port", 0) as serving:
        assert serving.said["setup"].startswith(f"{serving.url}/setup#")
        cli.refused("ADDRESS_UNAVAILABLE", "serve", "--port", serving.url.rpartition(":")[2])
        piped(cli, PASSWORD + "\n", "admin", "create-user", "Ada", "--password-stdin")
        assert Browser(serving.url).post("/api/sign-in", name="ada", password=PASSWORD)["user"]["admin"]
        link = cli.json("admin", "create-user", "bob", "--role", "viewer")["path"]
        bob = Browser(serving.url)
        bob.post("/api/invitation/accept", token=link.partition("#")[2], password=PASSWORD)
        key = cli("admin", "create-key", "--user", "bob").strip()
        assert "as bob" in piped(cli, key + "\n", "login", "--with-key", "--api-url", serving.url)
        cli.refused("FORBIDDEN", "call", "create_board", "--name", "Shop", "--api-url", serving.url)
        cli("admin", "set-role", "--user", "bob", "--role", "member")
        cli("call", "create_board", "--name", "Shop", "--api-url", serving.url)
        cli("admin", "revoke-key", cli.json("admin", "list-keys", "--user", "bob")["keys"][0]["id"])
        assert Browser(serving.url, key).user() is None
        assert "Signed out" in cli("logout", "--api-url", serving.url)
        cli.refused("LAST_OWNER", "admin", "remove-user", "--user", "ada", "--yes")
        cli("admin", "remove-user", "--user", "bob", "--yes")
        assert bob.user() is None and cli("admin", "list-users").split() == ["Ada", "Team", "owner"]
        serving.process.terminate()
        assert serving.process.wait() == 0


def fill(agent):
    first = agent.add("Tokyo 東京都 \0", labels=["ui"], points=2.5, assignee="me", criteria=["It works"])
    agent.add("Second", dependsOn=[first], description="C++ 'quoted' ?")
    agent("add_comment", card=first, text="A remark")
    agent("create_sprint", name="One")
    agent("log_decision", decision="Use it", rationale="It fits", confidence="unverified")
    (agent.folder.root / "a.bin").write_bytes(b"\0\xff\\")
    agent("add_attachment", card=first, path="a.bin")
    agent.force_done(agent.add("Finished"))


def archive_of(program):
    return "".join(program("export_rows")["parts"])


def test_a_whole_server_moves_from_sqlite_to_postgres(team, member, cli, request, tmp_path):
    agent, database = member(), database_for("postgres", request)
    fill(agent)
    agent.claimed("In progress")
    words = "migrate", "--from", team.home / "server.db", "--to", database
    said = cli(*words)
    assert "4 cards" in said and postgres_support.PASSWORD not in said
    cli.refused("DATABASE_IN_USE", *words)
    with Team(tmp_path, database=database) as moved:
        old, new = (Browser(server.url, member.keys["ada"]) for server in (team, moved))
        assert archive_of(new) == archive_of(old)
        for name, arguments in (("list_columns", {}), ("search_cards", {"q": "東京"}), ("my_work", {})):
            assert new(name, **arguments) == old(name, **arguments)
        assert new("create_card", title="Next", labels=["new"])["key"] == "API-5"
        assert new("search_cards")["total"] == old("search_cards")["total"] + 1
        moved.add_user("bob")


@on_both_engines
def test_a_local_board_moves_to_a_server_and_the_folder_follows(team, start_agent, repo, cli, monkeypatch):
    agent = start_agent(repo)
    fill(agent)
    before = [
        agent("get_card", card=card, fields=["description", "labels", "points", "criteria", "dependsOn"])
        for card in "123"
    ]
    assert cli.refused("AUTH_REQUIRED", "migrate", "--to", team.url)["next"].endswith(
        f"login --api-url {team.url}"
    )
    monkeypatch.setenv("BOARD_MCP_API_KEY", team.add_user("ada"))
    cli("migrate", "--to", team.url, "--dry-run")
    assert not team.sql("SELECT * FROM boards") and agent("workspace_status")["server"] == "embedded"
    assert "3 cards" in cli("migrate", "--to", team.url)
    assert agent("workspace_status")["server"] == team.url
    assert "is not in this backup" in cli.run("backup").stderr
    assert [
        agent("get_card", card=card, fields=["description", "labels", "points", "criteria", "dependsOn"])
        for card in "123"
    ] == before
    assert agent("get_card", card="1")["assignee"] == "ada" and agent.add() == "API-4"
    agent("unlink_workspace")
    assert agent("search_cards")["total"] == 3
    assert cli.json("--api-url", team.url, "list")["total"] == 4, (
        "without a link, the project finds its board"
    )
    cli.refused("TERMINAL_REQUIRED", "migrate", "--to", team.url)


def test_an_operator_invites_resets_a_password_and_sets_a_webhook(cli, program):
    with Serving(program, "serve", "--port", 0, "--public-url", "https://boards.example.com") as serving:
        assert serving.said["setup"].startswith("https://boards.example.com/setup#")
        piped(cli, PASSWORD + "\n", "admin", "create-user", "Ada", "--password-stdin")

        def accept(made, **fields):
            guest = Browser(serving.url)
            guest.post("/api/invitation/accept", token=made["path"].partition("#")[2], **fields)
            return guest.user()["name"]

        assert accept(cli.json("admin", "invite", "--role", "viewer"), name="bob", password=PASSWORD) == "bob"
        assert "viewer" in cli("admin", "list-users")
        assert (
            accept(cli.json("admin", "reset-password", "--user", "bob"), password="another long one") == "bob"
        )
        assert Browser(serving.url).code("/api/sign-in", name="bob", password=PASSWORD)
        assert Browser(serving.url).code("/api/sign-in", name="bob", password="another long one") is None
        hook = cli.json("admin", "github-webhook")
        signed = {"X-Hub-Signature-256": signature(hook["secret"], b"{}")}
        assert Browser(serving.url).send("POST", hook["path"], b"{}", signed)[0] == 200
        assert cli.json("admin", "github-webhook")["secret"] != hook["secret"]
        assert Browser(serving.url).send("POST", hook["path"], b"{}", signed)[2]["code"] == "BAD_SIGNATURE"


def test_a_board_is_not_migrated_into_one_whose_prefix_is_its_name(team, cli, monkeypatch):
    key = team.add_user("Olga", org="Mobile")
    owner = Browser(team.url, key)
    owner("create_board", name="Mobile App", prefix="API")
    cli("add", "Local")
    monkeypatch.setenv("BOARD_MCP_API_KEY", key)
    assert "into the new board api" in cli("migrate", "--to", team.url)
    assert owner("search_cards", "Mobile App")["total"] == 0


def test_quoted_code_moves_only_to_a_board_that_shares_code(
    team, start_agent, repo, cli, monkeypatch, tmp_path
):
    test = "def test_value():\n    assert secret_sauce() == 1\n"
    repo.write("test_app.py", test + "\n\ndef test_secret():\n    assert secret_sauce()\n").commit()
    choose_checks(repo, ["true"])
    agent = start_agent(repo)
    card = agent.claimed()
    repo.write("test_app.py", test.replace("== 1", "== 2"))
    agent.pass_checks(card)
    assert agent.complete(card)["held"]
    cli("export", "--output", tmp_path / "board.jsonl")
    key = team.add_user("ada")
    owner = Browser(team.url, key)
    monkeypatch.setenv("BOARD_MCP_API_KEY", key)

    def exported(board):
        return "".join(owner("export_rows", board)["parts"])

    to_server = "import", tmp_path / "board.jsonl", "--api-url", team.url, "--board"
    assert "does not share code: 1" in cli(*to_server, "Closed")
    assert "secret_sauce" not in exported("Closed")
    assert "fewer_tests" in exported("Closed")

    owner("create_board", name="Open")
    team.sql(
        "INSERT INTO board_settings (board_id, name, value)"
        """ SELECT id, 'shareCode', '"yes"' FROM boards WHERE name = 'Open'"""
    )
    cli(*to_server, "Open")
    assert "secret_sauce() == 2" in exported("Open")

    agent("release_card", card=card)
    cli("migrate", "--to", team.url)
    assert "secret_sauce" not in exported("api")

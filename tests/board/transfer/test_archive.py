import base64
import csv
import io
import json
import random
import re

import pytest

from board_mcp.board.code import pull_requests
from board_mcp.board.code import steps as work_in_git
from board_mcp.board.transfer.loading import import_archive
from board_mcp.board.transfer.tables import DERIVED, HEADER, LEFT_OUT, PEOPLE, TABLES
from board_mcp.toolkit.declare import OPERATIONS
from board_mcp.toolkit.errors import Refusal
from tests.board.transfer.conftest import lost
from tests.board.transfer.examples import JIRA
from tests.support.engines import database_for
from tests.support.repos import Repo
from tests.support.team import Team

PIECES = [
    "ação",
    "Word",
    "日本語",
    "🚀",
    '"',
    "\\",
    "\n",
    "\r\n",
    "\u2028",
    "\0",
    "\x1b",
    "=1+1",
    '"},{"row":',
    " ",
    "\\ud800",
]


def scribble(desk, seed, steps=70):
    """Whatever the board accepts of random calls."""
    chance, agent = random.Random(seed), desk.agent

    def text():
        return "x" + "".join(chance.choices(PIECES, k=chance.randrange(5)))

    def name():
        return chance.choice(["Ana", "ana ç", "Bo", "B'", "日本"])

    def card():
        return str(chance.randint(1, 9))

    def fields():
        offer = {
            "description": text(),
            "type": chance.choice(["epic", "bug", "task"]),
            "priority": "high",
            "labels": [name(), name()],
            "dependsOn": [card()],
            "parent": card(),
            "criteria": [text(), text()],
            "assignee": chance.choice(["me", name()]),
            "points": chance.choice([0, 1, 0.1, 1e-7]),
            "due": "2027-03-01",
            "validationCommands": ["make test"],
            "residualRisks": [text()],
            "sprint": name(),
            "area": name(),
            "files": ["src/*.py"],
        }
        return {"title": text(), **{field: offer[field] for field in chance.sample(list(offer), 3)}}

    pull = {
        "repository": "Acme/api",
        "number": 7,
        "url": "https://x.example/7",
        "branch": "b",
        "base": "main",
    }
    calls = [
        *[lambda: agent.attempt("create_card", fields())] * 3,
        *[lambda: agent.attempt("update_card", {"card": card(), **fields()})] * 3,
        lambda: agent.attempt("update_card", {"card": card(), "blocked": chance.choice([text(), " ", ""])}),
        lambda: agent.attempt("add_comment", {"card": card(), "text": text(), "agent": name()}),
        lambda: agent.attempt(
            "move_card",
            {
                "card": card(),
                "column": chance.choice(["todo", "review", "cancelled", name()]),
                "reason": text(),
                "position": 2,
            },
        ),
        lambda: agent.attempt(chance.choice(["delete_card", "restore_card"]), {"card": card()}),
        lambda: agent.attempt(
            "add_person", {"name": name(), "email": chance.choice(["", f"{card()}@x.example"])}
        ),
        lambda: agent.attempt(
            "create_column", {"name": name(), "role": "review", "position": 2, "wipLimit": 5}
        ),
        lambda: agent.attempt("delete_column", {"column": chance.choice([name(), "Backlog"])}),
        lambda: agent.attempt(
            "log_decision",
            {
                "decision": text(),
                "confidence": "tested",
                **chance.choice([{"card": card()}, {"supersedes": "D1"}]),
            },
        ),
        lambda: agent.attempt("set_project_context", {"text": text()}),
        lambda: agent.attempt("create_sprint", {"name": name(), "goal": text()}),
        lambda: agent.attempt(
            chance.choice(["activate_sprint", "complete_sprint", "delete_sprint"]), {"sprint": name()}
        ),
        lambda: agent.attempt(
            "link_cards", {"card": card(), "type": chance.choice(["relates", "duplicates"]), "to": card()}
        ),
        lambda: agent.attempt("view_create", {"name": name(), "filter": {"priority": "high"}}),
        lambda: agent.attempt("add_attachment", {"card": card(), "url": "https://x.example/a"}),
        lambda: agent.force_done(card()),
        lambda: agent.attempt("ask_user", {"card": card(), "question": text(), "options": [text()]}),
        lambda: agent.attempt("answer_question", {"card": card(), "text": text()}),
        lambda: agent.step(work_in_git.link_repository, name="Acme/api"),
        lambda: agent.step(pull_requests.record_pull_request, card=card(), pull=pull),
        lambda: agent.step(
            work_in_git.record_commits,
            card=card(),
            commits=[{"sha": card() * 40, "repository": "r", "subject": text()}],
        ),
    ]
    for _ in range(6):
        agent.add(text())
    for _ in range(steps):
        try:
            chance.choice(calls)()
        except Refusal:
            continue


def everything_shown(desk):
    answers = [
        desk.agent.attempt("get_card", {"card": number, "verbosity": "detailed"}) for number in range(1, 12)
    ]
    answers += [desk.agent.attempt("search_cards", {"q": word}) for word in ("acao", "word", "wrod", "日本")]
    tools = (
        "list_columns",
        "list_decisions",
        "list_sprints",
        "view_list",
        "list_labels",
        "get_project_context",
    )
    return json.dumps([*answers, *(desk.agent.attempt(tool, {}) for tool in tools)], indent=1)


def carry(source, target, *options):
    return target.bring(source.export(), *options, name="board.jsonl")


@pytest.mark.parametrize("seed", range(12))
def test_any_board_gives_the_same_bytes_and_answers_in_an_empty_state_folder(new_desk, seed, monkeypatch):
    source, target = new_desk(), new_desk("elsewhere")
    source.agent("create_board", name="First")  # so that no id is the same in both stores
    scribble(source, seed)
    if seed % 2:
        monkeypatch.setattr("board_mcp.workspace.presence.Presence.name", lambda self: "Ana")
    assert carry(source, target)["notCarried"] == []
    assert target.export() == source.export()
    without_ids = [
        re.sub(r'"(id|nextCursor)": [^\n]*', "", everything_shown(desk)) for desk in (source, target)
    ]
    assert without_ids[0] == without_ids[1]
    assert carry(source, target)["added"] == {"cards": 0} and target.export() == source.export()


def test_random_boards_fill_every_table_that_needs_no_checkout(desk):
    for seed in range(6):
        scribble(desk, seed)
    desk.bring(JIRA)
    filled = {json.loads(line).get("row") for line in desk.export().split("\n")[:-1]}
    assert TABLES.keys() - filled == {
        "validation_runs",
        "card_work",
        "review_files",
        "agent_attempts",
        "landings",
        "pull_remarks",  # in tests/connectors/github
        *(name for name in TABLES if name.startswith("monitor")),  # in tests/board/monitor
    }


def test_every_table_and_column_of_the_store_is_accounted_for(desk):
    desk.agent.add()
    known = {*DERIVED, *(name for names in LEFT_OUT.values() for name in names)}
    for table in (HEADER, PEOPLE, *TABLES.values()):
        known.update(
            f"{table.name}.{column}" for column in (*table.columns, *table.derived, "id", "board_id")
        )
    stored = desk.sql(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND t.name NOT LIKE 'card_text_%'"
    )
    assert [f"{table}.{column}" for table, column in stored if not {table, f"{table}.{column}"} & known] == []
    assert known <= {*(table for table, _ in stored), *map(".".join, stored)} | {
        name for name in known if name.endswith((".id", ".board_id"))
    }


def test_evidence_and_files_travel_and_claims_do_not(new_desk, capsys):
    source, target = new_desk(), new_desk()
    repo = Repo.with_tests(source.root / "real")
    source.folder = source.agent.folder = repo
    with type(source.agent)(repo, home=str(source.home)) as agent:
        key = agent.claimed(validationCommands=["true"])
        repo.write("picture.bin", "\0\1 binary")
        agent("add_attachment", card=key, path="picture.bin")
        agent.pass_checks(key)
        agent.complete(key)
        agent.claimed("Held")
        carry(source, target)
        original = agent("get_card", card=key, verbosity="detailed")
    assert "live claims" in capsys.readouterr().err and "claim" not in target.card(2)
    assert target.export() == source.export() and base64.b64encode(b"\0\1 binary").decode() in target.export()
    for field in ("completion", "validation", "validationCommands", "verified"):
        assert target.card(1)[field] == original[field]


def test_one_edit_changes_few_lines(desk):
    scribble(desk, 1)
    key = desk.agent.add()
    before = set(desk.export().split("\n"))
    desk.agent("update_card", card=key, title="Renamed")
    after = set(desk.export().split("\n"))
    assert (len(before - after), len(after - before)) == (1, 2)


def test_importing_an_older_export_undoes_no_edit(desk):
    desk.agent.add("First", labels=["old"])
    desk.agent.add("Second", dependsOn=["1"])
    desk.agent("view_create", name="Gone", filter={"priority": "high"})
    file = desk.file(desk.export(), "old.jsonl")
    desk.agent("update_card", card="2", title="Edited", dependsOn=[])
    desk.agent("update_column", column="Todo", name="Ready")
    desk.agent("view_delete", view="Gone")
    desk.agent("delete_card", card="1")
    before = desk.export()
    assert desk("import", file)["alreadyHere"] == 2
    assert desk.export() == before


def test_two_copies_that_went_on_apart_exchange_what_is_new(new_desk):
    office, lab = new_desk(), new_desk()
    office.agent.add("Shared")
    carry(office, lab)
    for desk, name in ((office, "office"), (lab, "lab")):
        desk.agent("create_sprint", name=name)
        desk.agent("activate_sprint", sprint=name)
        desk.agent("assign_to_sprint", sprint=name, add=[desk.agent.add(name, dependsOn=["1"])])
        desk.agent("log_decision", decision=name, confidence="tested")
        desk.agent("add_comment", card="1", text=name)
    office.agent("update_card", card="1", title="Retitled")
    report = carry(office, lab)
    assert (lost(report)("keys"), lost(report)("changes")) == (["API-2 is API-3"], ["API-1: updated"])
    assert (lab.card(1)["title"], lab.card(3)["sprint"], lab.card(3)["waitsFor"]) == (
        "Shared",
        "office",
        ["API-1"],
    )
    assert [event["toSprint"] for event in lab.card(3)["history"] if event["kind"] == "planned"] == [2]
    assert carry(lab, office)["added"]["cards"] == 1 and carry(office, lab)["added"] == {"cards": 0}
    for desk in (office, lab):
        assert sorted(desk.card(number)["title"] for number in (2, 3)) == ["lab", "office"]
        assert (desk.card(1)["commentCount"], desk.agent("list_decisions")["total"]) == (2, 2)


def test_cards_from_two_sheets_with_the_same_ids_are_not_taken_for_one(new_desk):
    first, second = new_desk(), new_desk()
    first.bring("ID,Title,Created\n1,Mine,2026-01-01\n")
    second.bring("ID,Title,Created\n1,Theirs,2026-01-02\n")
    assert carry(first, second)["added"] == {"cards": 1}


def test_a_copy_beside_the_original_gets_keys_of_its_own(desk):
    desk.agent.add("One")
    report = carry(desk, desk, "--board", "copy")
    assert (report["createdBoard"], lost(report)("keys")) == (True, ["API-1 is COPY-1"])
    assert carry(desk, desk, "--board", "copy")["alreadyHere"] == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('{"row":"end"}\n', "", "cut short"),
        ('"priority":2', '"priority":9', "priority must be"),
        ('"state":"todo"', '"state":"done"', "done without the record"),
        ('"column":"Todo","state"', '"column":"Nope","state"', '"Nope", which is not among its columns'),
        ('"row":"card_bodies"', '"row":"claims"', 'no rows of "claims"'),
        ('"title":"A card"', '"title":"\\ud800"', "surrogates"),
        ('"name":"Backlog"', '"name":"TODO"', "twice"),
        ('{"row":"cards"', '<<<<<<< HEAD\n{"row":"cards"', "line 9"),
    ],
)
def test_a_damaged_export_is_refused_with_its_cause(new_desk, old, new, cause):
    source, target = new_desk(), new_desk()
    source.agent.add()
    message = target.refused(
        "FILE_INVALID", "import", target.file(source.export().replace(old, new), "x.jsonl")
    )["message"]
    assert cause in message and "x.jsonl" in message and target.agent.keys() == []


def test_an_export_from_a_newer_release_is_refused_and_one_saved_by_windows_is_not(new_desk):
    source, target = new_desk(), new_desk()
    source.agent.add()
    target.refused(
        "EXPORT_TOO_NEW", "import", target.file(source.export().replace('"version":3', '"version":4'))
    )
    target.bring("\ufeff" + source.export().replace("\n", "\r\n"))
    assert target.export() == source.export()


def test_csv_holds_no_formula_and_comes_back_as_it_was(new_desk):
    source, target = new_desk(), new_desk()
    titles = ["=1+1", "+a", "-b", "@c", "'=d", "x;=1+1", "'plain"]
    for title in titles:
        source.agent.add(title, description="\t=cmd", labels=["=x"], criteria=["One"])
    source("export", "--output", source.root / "cards.csv")
    text = (source.root / "cards.csv").read_text()
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert text.startswith("\ufeff") and '"x;=1+1"' in text
    assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    target("import", source.root / "cards.csv")
    assert [target.card(number)["title"] for number in range(1, 8)] == titles
    assert target.card(1)["criteria"] == [{"text": "One", "done": False}]


def test_markdown_keeps_each_cards_text_inside_its_place(desk):
    desk.agent.add("<b>[x](y)", description="```\n# Open\r## fence <script>\x1b", criteria=["*a*"])
    desk.agent("add_comment", card=desk.agent.add("Next"), text="Said")
    page = desk.export("--format", "markdown")
    assert re.findall("(?m)^#.*", page) == [
        "# api",
        "## Todo (2)",
        r"### API-1 \<b\>\[x\](y)",
        "### API-2 Next",
    ]
    assert "<script" not in page and "\x1b" not in page and "- [ ] \\*a\\*" in page and "> Said" in page


def test_an_export_cannot_replace_the_store(desk):
    desk.agent.add()
    desk.refused("INVALID_ARGUMENT", "export", "--output", desk.store)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_team_server_imports_and_exports_alike(new_desk, tmp_path, request, monkeypatch, engine):
    local = new_desk()
    scribble(local, 3, steps=120)
    local.bring(JIRA)
    exported = local.export()
    with Team(tmp_path / "team", database=database_for(engine, request)) as team:
        owner, member = team.add_user("olga"), team.add_user("max")
        monkeypatch.setenv("BOARD_MCP_API_URL", team.url)
        monkeypatch.setenv("BOARD_MCP_API_KEY", owner)
        remote = new_desk()
        assert remote.bring(exported, "--dry-run", "--board", "api")["createdBoard"]
        remote.bring(exported, "--board", "api")
        assert remote.export("--board", "api") == exported
        assert remote.bring(JIRA, "--board", "api")["alreadyHere"] == 4
        assert remote.bring(JIRA, "--board", "jira")["added"]["cards"] == 4
        assert "Payments" in remote.export("--board", "jira", "--format", "csv")
        monkeypatch.setenv("BOARD_MCP_API_KEY", member)
        new_desk().refused("FORBIDDEN", "import", remote.file(JIRA), "--board", "api")


def test_one_person_of_an_export_can_become_the_caller(new_desk):
    source, target = new_desk(), new_desk()
    source.bring("Title,Assignee\nA,Ana\n")
    tracker = target.agent.app.workspace(writing=True).tracker
    tracker.perform(OPERATIONS[import_archive], {"parts": [source.export()], "me": "Ana"})
    assert target.agent.keys(assignee="me") == ["API-1"]

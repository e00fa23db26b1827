import json
from collections import Counter

import pytest

from tests.board.transfer import examples
from tests.board.transfer.conftest import lost
from tests.support.needs import shared_path


def tally(cards, field):
    return Counter(card.get(field) for card in cards.values())


def test_the_backlog_sample_has_its_counts(desk):
    report = desk("import", shared_path("samples/backlog-md"))
    cards = desk.cards()
    assert report["byColumn"] == {"Todo": 11, "Doing": 1, "Done": 3}
    assert {
        name: report["added"][name]
        for name in ("dependencies", "labels", "children", "comments", "decisions")
    } == {"dependencies": 18, "labels": 12, "children": 2, "comments": 2, "decisions": 1}
    assert tally(cards, "priority") == {"high": 5, "medium": 7, "low": 3}
    assert tally(cards, "sprint")["Cupons v1"] == 7
    assert Counter(item["done"] for card in cards.values() for item in card.get("criteria", ())) == {
        True: 7,
        False: 1,
    }
    # TASK-5 waits for its children here.
    assert {name for name, card in cards.items() if card.get("ready")} == {"TASK-5.1", "TASK-11", "TASK-13"}
    assert (cards["TASK-12"]["title"], cards["TASK-12"]["due"]) == ("Lançamento 🚀", "2027-03-01")
    assert cards["TASK-12"]["origin"]["alsoAssigned"] == ["joão"]
    assert cards["TASK-6"]["title"] == 'Campo "cupom" no carrinho: it\'s #1'
    assert "com o extrato do gateway" in cards["TASK-13"]["title"]
    assert "cálculo.\n\n---\n\nTexto" in cards["TASK-4"]["description"]
    assert [(note["by"], note["at"]) for note in cards["TASK-4"]["comments"]] == [
        ("ana", "2027-01-02T06:53:00Z"),
        ("joão", "2027-01-02T06:53:00Z"),
    ]
    assert (len(lost(report)("drafts")), len(lost(report)("documents"))) == (2, 1)
    assert desk("import", shared_path("samples/backlog-md"), "--all")["byColumn"] == {
        "Backlog": 1,
        "Cancelled": 1,
    }


def test_the_task_master_sample_has_its_counts(desk):
    report = desk("import", shared_path("samples/taskmaster/tasks.json"))
    cards = desk.cards()
    assert (report["added"]["cards"], report["added"]["children"], report["added"]["dependencies"]) == (
        18,
        4,
        19,
    )
    tasks = {name: card for name, card in cards.items() if name.startswith("master/") and "." not in name}
    assert tally(tasks, "role") == {"todo": 6, "done": 3, "doing": 1, "backlog": 1, "review": 1}
    assert tally(tasks, "priority") == {"high": 5, "medium": 4, "low": 3}
    for waiter, needed in (
        ("master/4.2", "master/4.1"),
        ("master/5.2", "master/5.1"),
        ("experimento/2", "experimento/1"),
    ):
        assert cards[waiter]["dependsOn"] == [cards[needed]["key"]]
    assert all(
        text in cards["master/1"]["description"] for text in ("Criar a tabela", "CREATE TABLE", "Tem teste")
    )


def test_the_beads_sample_has_its_counts(desk):
    report = desk("import", shared_path("samples/beads"))
    cards, added = desk.cards(), report["added"]
    assert report["byColumn"] == {"Todo": 11, "Doing": 1, "Done": 18}
    assert tally(cards, "type") == {"task": 18, "bug": 5, "epic": 4, "feature": 3}
    assert tally(cards, "priority") == {"urgent": 1, "high": 8, "medium": 14, "low": 7}
    assert (added["children"], added["dependencies"], added["relations"], added["comments"]) == (14, 8, 2, 4)
    assert lost(report)("links to") == ["bd-ats9.3.1 → bd-wisp-tpb (needs)", "bd-gfcmf.2 → bd-gfcmf (parent)"]
    assert (tally(cards, "assignee")[None], tally(cards, "description")[None]) == (23, 2)


def test_jira(desk):
    report = desk.bring("\ufeff" + examples.JIRA)
    epic, charge, refund, fax = map(desk.card, range(1, 5))
    assert [card["role"] for card in (epic, charge, refund, fax)] == ["doing", "done", "review", "cancelled"]
    assert (epic["assignee"], epic["priority"], epic["createdAt"]) == (
        "Silva, Ana",
        "urgent",
        "2025-09-22T21:26:00Z",
    )
    assert (charge["labels"], charge["points"], charge["due"], charge["sprint"]) == (
        ["api", "money"],
        0.5,
        "2026-04-30",
        "S1",
    )
    assert (charge["closedAt"], charge["epic"], charge["type"]) == (
        "2026-04-27T00:05:00Z",
        "PAY-1",
        "feature",
    )
    assert charge["description"] == "## Steps\n1. **first** `x`\n```py\n# *kept*\n```"
    assert charge["comments"] == [
        {"at": "2026-04-27T13:00:00Z", "by": "Silva, Ana", "text": "Fine; ask @Silva, Ana"}
    ]
    assert desk.sql("SELECT name, url FROM attachments") == [("log.txt", "https://x.example/1")]
    assert (refund["dependsOn"], report["added"]["dependencies"], report["added"]["relations"]) == (
        ["PAY-2"],
        1,
        1,
    )
    assert lost(report)("links to") == ["PAY-3 → OPS-9 (blocks)"]
    assert lost(report)("unknown columns") == ["Watchers"]
    assert desk.agent.keys(q="PAY-3") == ["PAY-3"]


@pytest.mark.parametrize(
    "header",
    [
        "Resumo,Chave da item,Tipo de item,Prioridade,Status,Categoria do status,Responsável,Criado",
        "Resumen,Clave de incidencia,Tipo de Incidencia,Prioridad,Estado,Categoría de estado,Persona asignada,Creada",
    ],
)
def test_jira_in_other_languages(desk, header):
    report = desk.bring(f"{header}\nOlá,A-1,Tarefa,Alta,Entregue,Itens concluídos,Bo,3/dez/25 1:00 PM\n")
    card = desk.card(1)
    assert (report["format"], report["notCarried"]) == ("jira", [])
    assert (card["role"], card["priority"], card["createdAt"]) == ("done", "high", "2025-12-03T13:00:00Z")


def test_linear(desk):
    report = desk.bring(examples.LINEAR)
    first, second, third = map(desk.card, (1, 2, 3))
    assert (report["format"], first["role"], second["role"], third["role"]) == (
        "linear",
        "done",
        "doing",
        "cancelled",
    )
    assert (first["title"], first["labels"]) == ("-5 is accepted", ["Bug", "api", "project: Shop"])
    assert (first["createdAt"], first["assignee"], first["points"]) == (
        "2024-05-14T06:53:33Z",
        "b@x.example",
        3,
    )
    assert second["dependsOn"] == ["ENG-1", "ENG-3"]
    assert desk.sql("SELECT name, state, start_day, end_day FROM sprints") == [
        ("Cycle 4", "completed", "2024-05-13", "2024-05-27")
    ]
    assert desk.sql("SELECT from_state, to_state FROM events WHERE card_id % 1000 = 1 ORDER BY id") == [
        (None, "todo"),
        ("todo", "doing"),
        ("doing", "done"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(examples.GITHUB).encode("utf-16"),
        json.dumps(examples.GITHUB[:2]) + json.dumps(examples.GITHUB[2:]),
        examples.lines(*examples.GITHUB),
    ],
    ids=["utf-16", "pages", "lines"],
)
def test_github(desk, content):
    report = desk.bring(content, name="dump")
    start, crash, stability = map(desk.card, (1, 2, 4))
    assert (start["role"], crash["role"], stability["role"]) == ("done", "todo", "cancelled")
    assert (crash["type"], crash["assignee"], crash["createdBy"], crash["parent"]) == (
        "bug",
        "bo",
        "ana",
        "API-4",
    )
    assert crash["criteria"] == [{"text": "Reproduced", "done": True}, {"text": "Fixed", "done": False}]
    assert start["comments"] == [{"at": "2026-01-06T09:00:00Z", "by": "ana", "text": "Thanks"}]
    assert (lost(report)("pull requests"), lost(report)("comments that")) == (["#3"], ["#2: 4"])
    assert desk.agent.keys(q="https://github.com/acme/api/issues/4") == ["API-4"]


def test_trello(desk):
    report = desk.bring(examples.TRELLO, name="trello.json")
    card, forgotten, shipped = map(desk.card, (1, 2, 3))
    assert (card["column"], card["role"], forgotten["role"], shipped["role"]) == (
        "Design",
        "backlog",
        "cancelled",
        "done",
    )
    assert len(card["title"]) == 500 and card["description"] == ("Long " * 120).strip()
    assert (card["labels"], card["assignee"], card["createdAt"]) == (
        ["green"],
        "Ana Silva",
        "2019-04-26T18:59:38Z",
    )
    assert [(item["text"], item["done"]) for item in card["criteria"]] == [("First", True), ("Second", False)]
    assert [note["text"] for note in card["comments"]] == ["Earlier", "Later"]
    assert (lost(report)("comments that"), lost(report)("statuses")) == (["card 7: 3"], ["Design"])
    assert lost(report)("attachments") == ["AbCd1234: Bad"]


def test_beads(desk):
    report = desk.bring(examples.lines(*examples.BEADS), name="issues.jsonl")
    one, two, three = map(desk.card, (1, 2, 3))
    assert (one["createdAt"], two["waitsFor"], three["parent"]) == (
        "2026-01-02T16:17:14Z",
        ["API-1"],
        "API-1",
    )
    assert [item["text"] for item in two["criteria"]] == ["Works", "Fast"]
    assert three["completion"]["reason"] == "Merged"
    assert lost(report)("kinds of link") == ["tracks"] and lost(report)("entries")


def test_task_master_without_tags(desk):
    report = desk.bring(examples.TASK_MASTER, name="tasks.json")
    assert desk.sql("SELECT MAX(LENGTH(description)) FROM card_bodies") == [(len("## Details\n\n") + 19_999,)]
    assert desk.card(2)["blocked"] == "blocked in taskmaster"
    assert (desk.card(3)["dependsOn"], desk.card(4)["dependsOn"]) == (["API-1"], ["API-3"])
    assert (desk.card(5)["parent"], len(lost(report)("repeated ids"))) == ("API-2", 1)


def test_backlog_as_older_versions_and_people_write_it(desk):
    desk.file(examples.BACKLOG_TASK.replace("\n", "\r\n"), "p/backlog/tasks/back-7 - x.md")
    desk.file("---\nid: BACK-5\ntitle: [WIP]\nstatus: Done\n---\n", "p/backlog/tasks/back-5 - y.md")
    desk.file("# Tasks", "p/backlog/tasks/readme.md")
    report = desk("import", desk.root / "p")
    card = desk.card(7)
    assert (card["title"], card["assignee"], card["labels"]) == ("It's: #1", "ana", ["a, b", "c"])
    assert (card["description"], card["dependsOn"]) == ("Old style.\n\n## Notes\n\nKept.", ["BACK-5"])
    assert [item["done"] for item in card["criteria"]] == [True, False]
    assert [(note["by"], note["text"]) for note in card["comments"]] == [("bo", "Why?")]
    assert (desk.card(5)["title"], lost(report)("files without")) == ("[WIP]", ["tasks/readme.md"])


@pytest.mark.parametrize(
    ("name", "content", "code", "cause"),
    [
        ("trello.json", {"key": "x"}, "FORMAT_UNKNOWN", "no export of"),
        ("empty.json", [], "FORMAT_UNKNOWN", "no cards"),
        ("cut.json", '[{"number": 1, "title": "x"},\n{"num', "FILE_INVALID", "line 2"),
        ("deep.json", "[" * 100_000, "FILE_INVALID", "nested"),
        ("typed.json", [{"number": 1, "title": ["x"]}], "FILE_INVALID", "#1: title must be text"),
        ("notes.txt", "Dear all,\nhello\n", "FORMAT_UNKNOWN", "--map"),
        ("notes.md", "# Plans\n", "FORMAT_UNKNOWN", "no task"),
        ("empty.csv", "\n", "FORMAT_UNKNOWN", "is empty"),
        ("zero.csv", "Title\nA\nB\0\n", "FORMAT_UNKNOWN", "line 3 holds a zero byte"),
        ("book.xlsx", b"PK\x03\x04\xff\xfe", "FORMAT_UNKNOWN", "CSV UTF-8"),
        ("latin.csv", "Title\nOlá\n".encode("latin-1"), "FORMAT_UNKNOWN", "line 2 is not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_another_kind_of_file_is_refused_by_name(desk, name, content, code, cause):
    message = desk.refused(code, "import", desk.file(content, name))["message"]
    assert name in message and cause in message
    assert not desk.store.exists()


def test_a_missing_file_a_huge_one_and_a_folder_without_a_board_are_refused(desk):
    desk.refused("FILE_NOT_FOUND", "import", desk.root / "absent.csv")
    desk.refused("FORMAT_UNKNOWN", "import", desk.folder)
    with (desk.root / "huge.csv").open("wb") as huge:
        huge.truncate(501 * 2**20)
    desk.refused("TOO_LARGE", "import", huge.name)

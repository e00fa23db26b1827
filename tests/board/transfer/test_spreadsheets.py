import csv
import io

import pytest

from tests.board.transfer.conftest import lost
from tests.board.transfer.examples import SHEET

ROWS = list(csv.reader(io.StringIO(SHEET)))


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def headed(header):
    return saved([header.split(","), *ROWS[1:]])


def dated(first, second):
    return saved(
        [[{"2027-03-01": first, "2027-01-31": second}.get(cell, cell) for cell in row] for row in ROWS]
    )


FORMS = {
    "clean": SHEET,
    "semicolons": saved(delimiter=";").replace("2.5", "2,5"),
    "tabs": saved(delimiter="\t"),
    "bom": "\ufeff" + saved(quoting=csv.QUOTE_ALL),
    "old mac": SHEET.replace("\n", "\r"),
    "excel's hint": "sep=;\n" + saved(delimiter=";"),
    "capitals": headed(
        " id ,TITLE,description,STATUS,priority,LABELS,assignee,DUE_DATE,points,dependsOn,parent"
    ),
    "title above": "Tasks\nAs of March, by Ana\n\n" + saved(delimiter=";"),
    "empty rows": saved([row for filled in ROWS for row in ([], filled, [""] * 11)]),
    "empty columns": saved([["", *row, ""] for row in ROWS]),
    "short rows": SHEET.replace(",,,,,,\n", "\n"),
    "padded": SHEET.replace(",High,", ", High , ")
    .replace('Checkout,"', 'Checkout , "')
    .replace('money",', 'money" ,'),
    "units and totals": saved(
        [ROWS[0], ["", "", "", "", "", "", "", "day", "pts"], *ROWS[1:], ["", "Total", *[""] * 6, "5.5"]]
    ),
    "exponents": SHEET.replace("2.5", "2.5E+00"),
    "joined": saved([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "portuguese": headed(
        "ID,Título,Descrição,Situação,Prioridade,Etiquetas,Responsável,Prazo,Pontos,Depende de,Pai"
    )
    .replace("In progress", "Em andamento")
    .replace("Done", "Concluído")
    .replace("Low", "Baixa"),
    "spanish": headed(
        "ID,Tarea,Descripción,Estado,Prioridad,Etiquetas,Responsable,Fecha límite,Puntos,Depende de,Padre"
    )
    .replace("To do", "Por hacer")
    .replace("Done", "Hecho"),
    "day first": dated("01/03/2027", "31/01/2027"),
    "month first": dated("3/1/27 0:00", "1/31/27 0:00"),
    "dots": dated("1.3.2027", "31.1.2027"),
    "words": dated("Monday, March 1, 2027", "31 de janeiro de 2027"),
    "numbers": dated("46447.5", "20270131"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_sheet_as_people_save_it_gives_the_same_board(desk, form):
    desk.bring(FORMS[form])
    fields = (
        "title",
        "description",
        "role",
        "priority",
        "labels",
        "assignee",
        "due",
        "points",
        "dependsOn",
        "parent",
    )
    assert [[card.get(field) for field in fields] for card in map(desk.card, sorted(desk.agent.keys()))] == [
        [
            "Checkout",
            "Two lines,\nwith a comma",
            "doing",
            "high",
            ["web", "money"],
            "Ana",
            "2027-03-01",
            2.5,
            None,
            None,
        ],
        ["Refund", None, "todo", "low", ["money"], "João", "2027-01-31", 3, ["API-3"], "API-1"],
        ["Schema", "Tables", "done", "urgent", None, None, None, None, None, None],
    ]


@pytest.mark.parametrize("other", ["02/03/2027", "31/01/2027\nC,01/31/2027"])
def test_dates_that_could_be_read_either_way_need_their_order(desk, other):
    file = desk.file(f"Title,Due\nA,01/02/2027\nB,{other}\n")
    message = desk.refused("DATE_AMBIGUOUS", "import", file)["message"]
    assert all(part in message for part in ("row 2", "01/02/2027", "--dates dmy"))
    desk("import", file, "--dates", "mdy")
    assert desk.card(1)["due"] == "2027-01-02"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('Title,Notes\nA,"open\nB,x\n', "row 2: a quoted cell"),
        ("Title,Status\nA, b,Done\n", "row 2: it has more cells"),
    ],
)
def test_cells_that_may_have_slipped_are_refused(desk, content, cause):
    assert cause in desk.refused("FILE_INVALID", "import", desk.file(content))["message"]


def test_a_plain_list_needs_no_ids_and_links_by_title(desk):
    sheet = 'Task,Done,Blocked by\n"Buy, then cook",x,\nEat,FALSE,"buy, then cook"\nEat,,\n'
    assert desk.bring(sheet)["byColumn"] == {"Todo": 2, "Done": 1}
    assert desk.card(2)["dependsOn"] == ["API-1"]
    assert desk.bring(sheet + "Sleep\n")["added"]["cards"] == 1


def test_ids_that_were_saved_with_a_point_are_kept_as_keys(desk):
    desk.bring("ID,Title,Depends on\n7.0,A,\n12.0,B,7\n20.0,C,12.0\n")
    assert desk.card(12)["dependsOn"] == ["API-7"]
    assert desk.card(20)["dependsOn"] == ["API-12"]


def test_an_outlines_numbers_stay_as_they_are(desk):
    desk.bring("ID,Title\n1.0,A\n1.1,B\n")
    assert list(desk.cards()) == ["1.0", "1.1"]


@pytest.mark.parametrize("written", ["1,001", "1.001", "1\u00a0001"])
def test_a_link_may_name_an_id_with_its_thousands_marked(desk, written):
    desk.bring(f"ID;Title;Depends on\n1;A;\n1001;B;\n1002;C;{written}\n")
    assert desk.card(1002)["dependsOn"] == ["API-1001"]


def test_what_could_be_one_id_or_two_is_one_only_as_a_parent(desk):
    desk.bring("ID;Title;Depends on;Parent\n1;A\n100;B\n1100;C\n1101;D;1,100;1,100\n")
    assert desk.card(1101)["dependsOn"] == ["API-1", "API-100"]
    assert desk.card(1101)["parent"] == "API-1100"


def test_a_typed_cell_may_begin_with_a_quoted_word(desk):
    desk.bring('Title,Notes\n"Login" fails,a 5" screen\n')
    assert (desk.card(1)["title"], desk.card(1)["description"]) == ('"Login" fails', 'a 5" screen')


def test_what_cannot_be_read_is_listed(desk):
    report = desk.bring('Title,Due,Points,Priority,Mood,Empty\nA,soon,"1,000",Whenever,fine,\n')
    assert lost(report)("") == ["Mood", "Whenever", 'row 2: "soon"', 'row 2: "1,000"']
    assert desk.card(1)["labels"] == ["priority: Whenever"]


@pytest.mark.parametrize("status", ["Not completed", "Não concluído", "Ready to be shipped", "Almost done"])
def test_a_status_that_only_mentions_done_is_not_done(desk, status):
    assert desk.bring(f"Title,Status\nA,{status}\n")["byColumn"] == {"Todo": 1}


def test_map_corrects_statuses_and_names_columns(desk):
    desk.agent("create_column", name="Staging", role="review")
    file = desk.file("Thing,Phase\nA,Closed\nB,Deployed\nC,Live\n")
    headers = ["--map", "thing=Title", "--map", "Phase=status"]
    assert (
        desk.refused("INVALID_ARGUMENT", "import", file, *headers, "--map", "Lvie=done")["candidates"][-1]
        == "Live"
    )
    desk.refused("COLUMN_NOT_FOUND", "import", file, *headers, "--map", "Live=Nowhere")
    desk.refused("INVALID_ARGUMENT", "import", file, *headers, "--map", "Stage=status")
    report = desk(
        "import",
        file,
        *headers,
        "--map",
        "closed=cancelled",
        "--map",
        "Deployed=staging",
        "--map",
        "Live=done",
    )
    assert report["statuses"] == {"Closed": "Cancelled", "Deployed": "Staging", "Live": "Done"}

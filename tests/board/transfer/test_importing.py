import random
from unittest import mock

import pytest

from board_mcp.board.transfer import writing
from board_mcp.toolkit import manifest
from board_mcp.toolkit.errors import Refusal
from tests.board.transfer.conftest import lost
from tests.board.transfer.examples import SHEET, bead, lines


def bring(desk, *beads):
    return desk.bring(lines(*beads), name="issues.jsonl")


def test_finished_cards_are_imported_never_verified_and_no_text_becomes_a_command(desk):
    desk.bring("Title,Status,Verified,Validation commands,Criteria\nA,Done,tested,rm x,rm y\nB,Todo,,rm x,\n")
    done = desk.card(1)
    assert (done["verified"], done["completion"]["ground"]) == ("imported", "import")
    assert "validationCommands" not in {**done, **desk.card(2)}
    assert not [tool for tool in manifest.toolset_of_tool() if tool.startswith(("import_", "export_"))]


def test_an_import_never_finishes_a_card_that_is_here(desk):
    bring(desk, bead("epic", issue_type="epic"), bead("task"))
    report = bring(
        desk, bead("task", status="closed"), bead("child", ("parent-child", "epic"), status="closed")
    )
    assert [desk.card(number)["role"] for number in (1, 2, 3)] == ["todo", "todo", "done"]
    assert lost(report)("changes to cards") == ["task is API-2"]


def test_a_dry_run_reports_the_same_and_changes_nothing(desk):
    desk.agent.add()
    before = desk.export()
    trial = desk.bring(SHEET, "--dry-run")
    assert desk.bring(SHEET, "--dry-run", "--board", "other")["createdBoard"]
    assert desk.export() == before and len(desk.agent("list_boards")["boards"]) == 1
    assert desk.bring(SHEET) == {**trial, "dryRun": False}


def test_a_failure_at_the_very_end_leaves_nothing(desk):
    desk.agent.add()
    before = desk.export()
    with mock.patch.object(writing, "index_new_cards", side_effect=Refusal("DISK_FULL", "Full.")):
        desk.refused("DISK_FULL", "import", desk.file(SHEET))
    assert desk.export() == before and desk.sql("SELECT COUNT(*) FROM users") == [(1,)]


MANY = "ID,Title,Labels,Depends on\n" + "".join(f"T-{n},Card {n},a,T-{n + 1}\n" for n in range(1, 21))
INDEXES = "SELECT tbl_name, sql FROM sqlite_master WHERE sql LIKE 'CREATE%INDEX%' ORDER BY tbl_name, rowid"


@mock.patch.object(writing, "_CARDS_WORTH_NEW_INDEXES", 20)
def test_a_large_import_leaves_every_index_whole_and_in_its_order(desk):
    desk.agent.add()
    before = desk.sql(INDEXES)
    desk.bring(MANY)
    assert desk.sql(INDEXES) == before
    assert desk.sql("PRAGMA integrity_check") == [("ok",)]
    assert desk.agent("search_cards", ready=True)["total"] == 2


@mock.patch.object(writing, "_CARDS_WORTH_NEW_INDEXES", 20)
def test_a_large_import_that_fails_or_is_tried_leaves_the_indexes(desk):
    desk.agent.add()
    before = desk.sql(INDEXES)
    with mock.patch.object(writing.Writer, "finish", side_effect=Refusal("DISK_FULL", "Full.")):
        desk.refused("DISK_FULL", "import", desk.file(MANY))
    desk.bring(MANY, "--dry-run")
    assert desk.sql(INDEXES) == before
    assert desk.sql("SELECT COUNT(*) FROM cards") == [(1,)]


def test_running_it_again_changes_nothing(desk):
    desk.bring(SHEET)
    before = desk.export()
    again = desk.bring(SHEET)
    assert (again["added"], again["alreadyHere"], again["notCarried"]) == ({"cards": 0}, 3, [])
    assert desk.export() == before


def test_running_it_again_adds_what_is_new_and_keeps_local_edits(desk):
    first = [
        bead("a", comments=[{"text": "Old"}]),
        bead("b", ("blocks", "a")),
        bead("c"),
        bead("d", ("parent-child", "e")),
    ]
    bring(desk, *first)
    desk.agent("update_card", card="2", title="Mine", dependsOn=[])
    desk.agent("delete_card", card="3")
    first[0]["comments"] += [{"text": "Zebra"}, {"text": "Old"}]
    report = bring(desk, *first, bead("e", ("blocks", "a"), issue_type="epic"))
    assert report["added"] == {"cards": 1, "dependencies": 1, "comments": 2, "children": 1}
    assert (desk.card(2)["title"], desk.card(2)["ready"]) == ("Mine", True)
    assert (desk.card(4)["epic"], desk.card(4)["waitsFor"]) == ("API-5", ["API-1 (through API-5)"])
    assert desk.agent.keys(q="zebra") == ["API-1"] and desk.agent.keys(q="c") == []
    desk.agent("restore_card", card="3")
    assert desk.agent.keys(q="c") == ["API-3"]


def test_another_file_with_the_same_ids_needs_a_name_of_its_own(desk):
    desk.bring("ID,Title\n1,Mine\n")
    assert "--source" in desk.bring("ID,Title\n1,Theirs\n")["notCarried"][0]["what"]
    assert desk.bring("ID,Title\n1,Theirs\n", "--source", "sales")["added"]["cards"] == 1


def test_each_loop_loses_one_link_and_is_named(desk):
    report = bring(
        desk,
        *(bead(name, ("blocks", to)) for name, to in ("ab", "bc", "ca", "da", "ss")),
        bead("epic", ("blocks", "child")),
        bead("child", ("parent-child", "epic")),
        *(bead(name, ("parent-child", to)) for name, to in ("xy", "yx")),
    )
    assert lost(report)("dependencies") == ["c → a → b → c", "s → s", "epic → child → epic"]
    assert (report["added"]["dependencies"], report["added"]["children"], len(lost(report)("parents"))) == (
        3,
        2,
        1,
    )
    assert desk.card(3)["ready"] and not desk.card(4)["ready"]


def test_a_hopeless_tangle_is_refused(desk):
    pairs = [bead(str(at), ("blocks", str(at ^ 1))) for at in range(5002)]
    assert (
        "5,002" in desk.refused("DEPENDENCY_LOOP", "import", desk.file(lines(*pairs), "x.jsonl"))["message"]
    )


def test_a_hierarchy_is_cut_at_the_deepest_level(desk):
    report = bring(desk, bead("n0"), *(bead(f"n{at}", ("parent-child", f"n{at - 1}")) for at in range(1, 25)))
    assert lost(report)("parents") == ["n20 under n19"]


@pytest.mark.parametrize("seed", range(5))
def test_links_are_kept_exactly_when_the_board_would_take_them(new_desk, seed):
    chance, size = random.Random(seed), 14
    parents = {card: chance.randrange(1, card) for card in range(2, size) if chance.random() < 0.3}
    needs = sorted({(chance.randrange(1, size), chance.randrange(1, size)) for _ in range(18)})
    imported, by_hand = new_desk(), new_desk()
    beads = []
    for card in range(1, size):
        parent = [("parent-child", str(parents[card]))] if card in parents else []
        beads.append(
            bead(str(card), *parent, *(("blocks", str(to)) for waiter, to in needs if waiter == card))
        )
        by_hand.agent.add(parent=str(parents.get(card, "")))
    bring(imported, *beads)
    for card, to in needs:
        by_hand.agent.attempt(
            "update_card", {"card": card, "dependsOn": [*by_hand.card(card).get("dependsOn", ()), to]}
        )
    for query in ("SELECT * FROM dependencies", "SELECT id, waiting, parent_id FROM cards ORDER BY id"):
        assert imported.sql(query) == by_hand.sql(query)


def test_imported_cards_follow_the_boards_own_and_can_be_worked(desk):
    desk.agent("delete_card", card=desk.agent.add())
    desk.bring(SHEET)
    assert sorted(desk.agent.keys()) == ["API-2", "API-3", "API-4"] and desk.agent.add() == "API-5"
    desk.agent("move_card", card="4", column="todo")
    assert desk.card(4)["earlierAttempts"][0]["ground"] == "import"


def test_a_long_run_shows_progress(desk, capsys):
    with mock.patch("board_mcp.cli.progress.time") as time:
        time.monotonic.side_effect = range(1000)
        desk.bring(SHEET)
    assert "Writing cards: 0" in capsys.readouterr().err


def test_read_only_refuses_an_import_and_a_restore(desk):
    desk.options["read-only"] = "true"
    desk.refused("TOOL_DISABLED", "import", desk.file(SHEET))
    desk.refused("TOOL_DISABLED", "restore", "--empty")


def test_the_built_file_prints_a_report_that_no_file_can_colour(cli, tmp_path):
    (tmp_path / "cards.csv").write_text("Title,Status,\x1b[31mOdd\nA,Done,x\n")
    shown = cli("import", tmp_path / "cards.csv")
    assert "Imported 1 card (csv) into the new board api" in shown and "Done → Done" in shown
    assert "Odd" in shown and "\x1b" not in shown


def test_a_boards_own_csv_adds_only_the_rows_that_were_typed_into_it(desk):
    desk.agent.add("First", labels=["a"])
    desk.agent("add_comment", card=desk.agent.add("Second", dependsOn=["1"]), text="Seen")
    sheet = desk.export("--format", "csv").replace("Second", "Renamed") + '"","Third","Todo"\r\n'
    report = desk.bring(sheet)
    assert (report["added"]["cards"], report["alreadyHere"]) == (1, 2)
    assert list(desk.cards()) == ["First", "Second", "Third"] and desk.card(2)["commentCount"] == 1


@pytest.mark.parametrize("name", ["board.jsonl", "board.csv", "board.md"])
def test_an_export_replaces_an_export_and_asks_before_any_other_file(desk, name):
    desk.agent.add()
    theirs = desk.file("# api\n\n## Install\n", name)
    assert "no earlier export" in desk.refused("TERMINAL_REQUIRED", "export", "--output", theirs)["message"]
    assert theirs.read_text() == "# api\n\n## Install\n"
    desk("export", "--output", theirs, "--yes")
    desk.agent.add("Newer")
    desk("export", "--output", theirs)
    assert "Newer" in theirs.read_text()


def test_an_output_that_cannot_be_what_its_name_says_is_refused(desk):
    desk.agent.add()
    desk.refused("INVALID_ARGUMENT", "export", "--output", desk.root / "board.xlsx")
    desk.refused("INVALID_ARGUMENT", "backup", "--output", f"{desk.root}/unplugged/")

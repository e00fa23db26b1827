import pytest

from tests.board.transfer.conftest import lost
from tests.support.terminal import Terminal

SPEC_KIT = """\
---
description: "Tasks for the cart"
---

# Tasks: Cart

**Input**: plan.md

## Format

- **[P]**: can run in parallel

## Phase 1: Setup

- [X] T001 Create the package
- [ ] T002 [P] Add the linter in tools/lint.py
- [ ] T003 [P] Add CI

---

## Phase 2: User Story 1 - Add (Priority: P1)

**Goal**: a buyer adds an item.

- [ ] T004 [P] [US1] Model in `src/cart.py`
- [ ] T005 [P] [US1] Prices, see https://example.com/a/b.html
- [ ] T006 [US1] Service (depends on T004-T005, T099)

## Phase 3: User Story 2 - Remove

- [ ] T007 [US2] Remove an item

## Phase 4: Polish

- [ ] T008 Tidy up

## Example

```
- [ ] T900 Not a task
```
"""
KIRO = """\
# Implementation Plan

- [x] 1. Set up
  - Make the folders
  - _Requirements: 1.1_

- [ ] 2. Models
- [ ] 2.1 User model
  - Validate the e-mail
  - Retry after 3 failures
- [ ]* 2.2 Property tests
- [ ] 3. Wire it up
"""


def bring(desk, text, name="tasks.md"):
    return desk.bring(text, name=name)


def ready(desk):
    return [card["title"] for card in desk.agent("search_cards", ready=True, orderBy="oldest")["cards"]]


def test_spec_kit_phases_come_in_order_and_its_stories_side_by_side(desk):
    report = bring(desk, SPEC_KIT)
    assert lost(report)("dependencies on ids") == ["line 27: T099"]
    cards = desk.cards()
    assert cards["T001"]["column"] == "Done"
    assert ready(desk) == ["Add the linter in tools/lint.py", "Add CI"]
    for name in ("T002", "T003"):
        desk.agent.force_done(cards[name]["key"])
    assert ready(desk) == [
        "Model in `src/cart.py`",
        "Prices, see https://example.com/a/b.html",
        "Remove an item",
    ]
    assert cards["T006"]["dependsOn"] == [cards["T004"]["key"], cards["T005"]["key"]]
    assert cards["Phase 4"]["dependsOn"] == [cards["Phase 2"]["key"], cards["Phase 3"]["key"]]


def test_the_report_says_where_an_order_was_assumed(desk):
    assert "[P]" in bring(desk, "- [ ] T1 One\n- [ ] T2 Two\n")["order"]
    assert "order" not in bring(desk, "- [ ] Three\n- [ ] Four\n", name="other.md")


def test_a_dependency_is_no_part_of_the_title_so_adding_one_makes_no_new_card(desk):
    bring(desk, "- [ ] T1 [P] One\n- [ ] T2 [P] Retry (after 3)\n")
    bring(desk, "- [ ] T1 [P] One\n- [ ] T2 [P] Retry (after 3) (depends on T1)\n")
    cards = desk.cards()
    assert [card["title"] for card in desk.agent("search_cards", orderBy="oldest")["cards"]] == [
        "One",
        "Retry (after 3)",
    ]
    assert cards["T2"]["dependsOn"] == [cards["T1"]["key"]]


def test_markers_paths_and_the_text_around_are_carried(desk):
    bring(desk, SPEC_KIT)
    cards = desk.cards()
    assert cards["T004"]["labels"] == ["US1", "parallel"]
    assert cards["T004"]["files"] == ["src/cart.py"]
    assert "files" not in cards["T005"]
    assert cards["Phase 2"]["description"] == "**Goal**: a buyer adds an item."
    assert "T900" not in cards
    for text in ("Tasks for the cart", "**Input**: plan.md", "can run in parallel", "- [ ] T900 Not a task"):
        assert text in cards["Tasks: Cart"]["description"]


def test_kiro_nests_by_number_and_an_optional_task_holds_nothing_back(desk):
    assert bring(desk, KIRO)["notCarried"] == []
    cards = desk.cards()
    assert cards["1"]["criteria"] == [{"text": "Make the folders", "done": True}]
    assert cards["1"]["description"] == "- _Requirements: 1.1_"
    assert cards["2.1"]["parent"] == cards["2"]["key"]
    assert cards["2.2"]["column"] == "Backlog"
    assert ready(desk) == ["User model"]
    desk.agent.force_done(cards["2.1"]["key"])
    assert ready(desk) == ["Wire it up"]


def test_a_task_heading_is_one_card_whose_steps_are_criteria(desk):
    first = "### Task 1: Parser\n**Files:**\n- Create: `src/parse.py`\n\n- [ ] **Step 1: Test it**\n"
    bring(desk, first + "### Task 2: Ship\n")
    cards = desk.cards()
    assert cards["1"]["criteria"] == [{"text": "**Step 1: Test it**", "done": False}]
    assert cards["1"]["files"] == ["src/parse.py"]
    assert ready(desk) == ["Parser"]


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Buy milk\n- [x] Call home\n- [ ] Pay rent\n",
        "\ufeff* [ ] Buy milk  \r\n\r\n\r\n* [X] Call home\r\n+ [] Pay\r\n  rent",
        "[ ] Buy milk\n[x] Call home\n-[ ] Pay\xa0rent\n",
        "To do\n-----\n- Buy milk\n- Pay rent\n\n## DONE\n- Call home\n",
    ],
)
def test_a_plain_checklist_has_no_order_however_it_is_typed(desk, text):
    assert bring(desk, text, "TODO.md")["added"]["cards"] == 3
    assert ready(desk) == ["Buy milk", "Pay rent"]


def test_the_edited_file_adds_what_is_new_though_the_numbers_shift(desk):
    bring(desk, "## 1. Core\n- [ ] 1.1 Parse\n- [ ] 1.2 Print\n")
    report = bring(desk, "## 1. Core\n- [ ] 1.1 Lex\n- [ ] 1.2 Parse\n- [ ] 1.3 Print\n")
    assert report["added"]["cards"] == 1
    assert ready(desk) == ["Lex"]


def test_another_plan_with_the_same_words_is_another_plan(desk):
    for name in ("001-cart/tasks.md", "002-search/tasks.md"):
        desk.file("## Phase 1: Setup\n- [ ] T001 Create the package\n", name)
        assert desk("import", desk.root / name.partition("/")[0])["added"]["cards"] == 2


def test_a_long_task_gets_a_short_title_and_loses_no_word(desk):
    text = "Add the packages to the project file: " + "one more, " * 30
    bring(desk, f"- [ ] T001 {text}")
    assert desk.cards()["T001"]["title"] == "Add the packages to the project file"
    assert desk.cards()["T001"]["description"] == text.strip()


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("# Notes\n\nJust prose.\n", "FORMAT_UNKNOWN", "no task"),
        ("".join(f"{'  ' * depth}- [ ] Deeper\n" for depth in range(30)), "FILE_INVALID", "line 20"),
    ],
)
def test_what_is_no_plan_is_refused_with_the_cause(desk, text, code, cause):
    assert cause in desk.refused(code, "import", desk.file(text, "notes.md"))["message"]


def test_ids_of_one_digit_are_ids(desk):
    bring(desk, "- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 [P] Three (depends on T1)\n")
    assert ready(desk) == ["One", "Two"]


def test_a_finished_phase_opens_again_for_a_new_task(desk):
    bring(desk, "# Plan\n## Phase 1\n- [x] One\n## Phase 2\n- [ ] Two\n")
    bring(desk, "# Plan\n## Phase 1\n- [x] One\n- [ ] Forgotten\n## Phase 2\n- [ ] Two\n")
    assert ready(desk) == ["Forgotten"]


LIMITS = "# Limits\n- [ ] T1 Answer 429\n  - Sends Retry-After\n- [ ] T2 Keep counters in Redis\n- [ ] T3 Document it\n"


def test_the_report_shows_the_titles_in_their_waves(desk):
    plan = desk.file("- [ ] T1 [P] One\n- [ ] T2 [P] Two\n- [ ] T3 Three\n", "plan.md")
    waves = desk("import", plan, "--dry-run")["waves"]
    assert [[card["title"] for card in wave] for wave in waves] == [["One", "Two"], ["Three"]]


def test_cards_that_have_not_begun_follow_the_file(desk):
    bring(desk, LIMITS)
    edited = "# Rate limits\n- [ ] T1 Document the limits\n- [ ] T2 Answer 429\n  - Sends a body\n"
    report = bring(desk, edited.replace("T1", "T3"))
    cards = desk.cards()
    assert report["added"]["cards"] == 0
    assert cards["T2"]["criteria"] == [{"text": "Sends a body", "done": False}]
    assert cards["Keep counters in Redis"]["column"] == "Cancelled"
    assert ready(desk) == ["Document the limits"]
    assert not any(bring(desk, edited.replace("T1", "T3"))["changes"].values())


def test_a_dropped_task_that_comes_back_has_its_card_again(desk):
    for text in (LIMITS, LIMITS.replace("- [ ] T2 Keep counters in Redis\n", ""), LIMITS):
        report = bring(desk, text)
    assert report["changes"]["reopened"] == ["API-3 Keep counters in Redis"]
    assert desk.cards()["T3"]["dependsOn"] == ["API-3"]


def test_cards_that_have_begun_or_were_edited_stay_and_are_listed(desk):
    bring(desk, LIMITS)
    desk.agent("claim_card", card="T1")
    desk.agent("update_card", card="T2", description="Use a hash.")
    report = bring(desk, "# Limits\n- [ ] T1 Answer 429 politely\n- [ ] T3 Document it\n")
    assert sorted(report["changes"]["kept"]) == [
        "API-2 Answer 429: changed in the file, but it has begun",
        "API-3 Keep counters in Redis: no longer in the file, but it was edited on the board",
    ]


def test_a_tick_alone_closes_a_card_only_with_a_persons_yes(desk, cli):
    bring(desk, LIMITS)
    ticked = LIMITS.replace("[ ] T1", "[x] T1") + "- [x] T4 Slipped in\n"
    assert len(bring(desk, ticked)["changes"]["ticked"]) == 2
    assert [desk.cards()[name]["column"] for name in ("T1", "T4")] == ["Todo", "Backlog"]
    terminal = Terminal([*cli.program, "--home", desk.home], desk.folder)
    _, screen = terminal.in_person("import", desk.root / "tasks.md", typing="yes\n")
    assert "Done, by their ticks: 2" in screen
    assert ready(desk) == ["Keep counters in Redis"]


def test_by_section_is_remembered_and_replaces_the_small_cards(desk):
    plan = desk.file("## 1. Tax\n- [ ] 1.1 Rate\n- [ ] 1.2 Round\n## 2. Ship\n- [ ] 2.1 Zones\n", "plan.md")
    desk("import", plan)
    desk("import", plan, "--by", "section")
    assert not any(desk("import", plan)["changes"].values())
    assert ready(desk) == ["Tax"]


def test_the_cards_of_an_earlier_release_are_known_again(desk):
    bring(desk, LIMITS)
    desk.sql("UPDATE card_origins SET facts = json_remove(facts, '$.plan', '$.content')")
    report = bring(desk, LIMITS)
    assert report["added"]["cards"] == 0
    assert not any(report["changes"].values())


def test_what_was_done_is_not_done_again_when_tasks_are_joined(desk):
    plan = desk.file("## 1. Tax\n- [ ] 1.1 Rate\n## 2. Ship\n- [ ] 2.1 Zones\n- [ ] 2.2 Fees\n", "plan.md")
    desk("import", plan)
    for task in ("1.1", "2.1"):
        desk.agent.force_done(desk.cards()[task]["key"])
    desk.sql("UPDATE card_origins SET facts = json_remove(facts, '$.plan', '$.content')")
    desk("import", plan, "--by", "section")
    assert ready(desk) == ["Ship"]
    assert [criterion["done"] for criterion in desk.cards()["2"]["criteria"]] == [True, False]

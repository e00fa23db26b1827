import json
import random

import pytest

from board_mcp.connectors.importers.plans import cards
from board_mcp.connectors.importers.reading import ImportReading
from board_mcp.toolkit.errors import Refusal
from board_mcp.workspace.plans.ticks import tasks_in, with_ticks

FENCE = "```"
CURSOR = """\
---
name: Lockers
todos:
  - id: doors
    content: "Add doors: two sizes"
    status: completed
  - id: codes
    content: Issue codes
    status: pending
    dependencies:
      - doors
---
## Approach
- Keep it small
"""
STORIES = [
    {
        "id": "US-2",
        "title": "Expire codes",
        "acceptanceCriteria": ['Says "passes": false'],
        "priority": 2,
        "passes": False,
    },
    {"id": "US-1", "title": "Issue codes", "priority": 1, "passes": False},
]
RALPH = json.dumps({"project": "Lockers", "userStories": STORIES}, indent=1)


class Read:
    def __init__(self, text, by="task"):
        reading = ImportReading("plan.md", dates="", mapping={}, everything=False)
        cards.read(reading, text, "plan", {"path": "plan.md", "by": by})
        self.cards = reading.cards
        self.all = {card["title"]: card for card in reading.cards}
        self.work = {title: card for title, card in self.all.items() if card.get("type") != "epic"}
        self.states = {title: card["role"] for title, card in self.work.items()}
        self.doubts = [item for loss in reading.losses.listed() for item in loss["items"]]

    def needs(self, title):
        return [link["to"] for link in self.all[title].get("links", ()) if link["kind"] == "needs"]

    def criteria(self, title):
        return [criterion["text"] for criterion in self.all[title].get("criteria", ())]


@pytest.mark.parametrize(
    "line",
    [
        *("- [X] Pay", "- [ x ] Pay", "- [✓] Pay", "- [✔️] Pay", "- [done] Pay", "- ☑ Pay", "- ✅ Pay"),
        *("- **[x]** Pay", "- **[x] Pay**", "- T2 [x] Pay", "- **T2** [X] Pay", "- Pay [x]", "2. [x] Pay"),
        *("- \\[x\\] Pay", "### [x] Pay", "### Task 2: Pay ✅", "### Task 2: Pay (DONE)", "\n| [x] | Pay |"),
        "### Task 2: Pay\n**Status:** Completed",
    ],
)
def test_every_done_mark_keeps_its_state(line):
    assert Read(f"- [ ] Call\n{line}\n").states == {"Call": "todo", "Pay": "done"}


@pytest.mark.parametrize("mark", ["[~]", "[-]", "[!]", "[blocked]", "[Waiting on Ana]"])
def test_another_mark_waits_in_the_backlog_and_is_named(mark):
    read = Read(f"- [ ] T1 Call\n- {mark} T2 Pay\n")
    assert read.states["Pay"] == "backlog"
    assert read.doubts == [f"line 2: {mark} T2 Pay"]


@pytest.mark.parametrize("line", ["- [skipped] T1 Pay", "- [ ] ~~T1 Pay~~", "- [ ] T1 Pay (cancelled)"])
def test_a_skipped_task_is_cancelled_and_holds_nothing_back(line):
    read = Read(f"{line}\n- [ ] T2 Call\n")
    assert read.states["Pay"] == "cancelled"
    assert read.needs("Call") == []


def test_an_unticked_step_or_sub_task_is_never_done():
    read = Read("- [x] 1. Doors\n  - [ ] 1.1 Jams\n- [x] Codes\n  - [ ] Expiry\n")
    assert read.states == {"Jams": "todo", "Codes": "todo"}
    assert read.all["Doors"]["role"] == "todo"


@pytest.mark.parametrize("closings", [1, 2])
def test_a_fence_in_a_fence_loses_no_task(closings):
    example = f"{FENCE}markdown\n{FENCE}bash\n# fetch\n" + f"{FENCE}\n" * closings
    read = Read(f"### Task 1: Guide\n{example}Link it.\n### Task 2: Announce\n")
    assert list(read.work) == ["Guide", "Announce"]
    assert read.all["Guide"]["description"].endswith("Link it.")


def test_a_line_under_a_task_is_its_description():
    assert Read("- [ ] Add a type\n  Converts 90s.\n").all["Add a type"]["description"] == "Converts 90s."


def test_every_box_and_item_without_a_card_is_named():
    read = Read("- [ ] Pay\n- Call\n<!-- old\n- [ ] Fax\n-->\n## Out of scope\n- [ ] Fly\n")
    assert list(read.work) == ["Pay"]
    assert read.doubts == ["line 2: Call", "line 4: - [ ] Fax", "line 7: Fly"]


def test_prose_gives_its_numbered_steps_and_closing_checks():
    read = Read(
        "# Lockers\n## Context\n- Parcels get wet\n## Steps\n### 1. Doors\n- Sizes\n### 2. Codes\n"
        "## Out of scope\n1. Payments\n## Verification\n- A code opens a door\n"
    )
    assert list(read.work) == ["Doors", "Codes"]
    assert read.criteria("Lockers") == ["A code opens a door"]
    assert "Payments" in read.all["Lockers"]["description"]


def test_boxes_under_a_label_of_checks_are_no_tasks():
    read = Read(
        "## Doors\n- [ ] T1 Hinge\n\n**Acceptance criteria**:\n- [ ] It swings\n\nInputs\n- ✅ spec\n"
    )
    assert list(read.work) == ["Hinge"]
    assert read.criteria("Doors") == ["It swings"]


def test_prose_whose_tasks_cannot_be_told_points_to_draft():
    with pytest.raises(Refusal) as refused:
        Read("# Lockers\nSome thoughts.\n## 1. Doors\n- Sizes\n## 2. Codes\n- Six digits\n")
    assert refused.value.details["next"].endswith("draft --from plan.md")


@pytest.mark.parametrize("opening", ["", "Here is the plan:\n\n"])
def test_a_plan_inside_a_fence_is_read(opening):
    assert Read(f"{opening}````markdown\n# Lockers\n- [ ] T1 Doors\n````\n").states == {"Doors": "todo"}


def test_cursors_todos_are_the_tasks():
    read = Read(CURSOR)
    assert read.states == {"Add doors: two sizes": "done", "Issue codes": "todo"}
    assert read.needs("Issue codes") == ["Add doors: two sizes"]


def test_ralphs_stories_go_by_their_priority():
    assert Read(RALPH).needs("Expire codes") == ["Issue codes"]


def test_order_comes_from_numbers_and_statements_and_not_from_remarks_or_headings():
    read = Read(
        "## Types\n- [ ] T1 [P] One\n  It could wait until after T2, which depends on T3.\n"
        "## Docs\n- [ ] T2 [P] Two\n- [ ] T3 [P] Three\n- [ ] T4 Four\n## Dependencies\n- T1 blocks T3\n"
    )
    assert [read.needs(title) for title in read.work] == [[], [], ["One"], ["One", "Two", "Three"]]


def test_a_task_that_was_done_out_of_turn_lets_none_jump_the_queue():
    assert "One" in Read("- [ ] T1 One\n- [x] T2 Two\n- [ ] T3 Three\n").needs("Three")


def test_a_kiro_task_with_work_of_its_own_comes_before_its_sub_tasks():
    read = Read("- [ ] 1. Doors\n  - Create the module\n- [ ] 1.1 Locks\n- [ ] 2. Codes\n")
    assert [read.needs(title) for title in read.work] == [[], ["Doors"], ["Locks"]]


def test_a_failing_test_goes_with_the_task_that_its_path_names():
    read = Read(
        "## Tests first\n- [ ] T1 [P] Test in tests/test_tax.py\n- [ ] T2 [P] Test in tests/test_ship.py\n"
        "## Core\n- [ ] T3 [P] Tax in src/tax.py\n- [ ] T4 [P] Ship in src/ship.py\n"
    )
    assert list(read.work) == ["Tax in src/tax.py", "Ship in src/ship.py"]
    assert read.criteria("Tax in src/tax.py") == ["T1 Test in tests/test_tax.py", "T3 Tax in src/tax.py"]


def test_otherwise_the_tests_and_the_group_after_them_are_one_card():
    read = Read(
        "## Phase 1: User Story 1 - Pay\n### Tests for User Story 1\n- [ ] T1 Contract test for paying\n"
        "### Implementation\n- [ ] T2 Model\n- [ ] T3 Service\n## Phase 2: Polish\n- [ ] T4 Add unit tests\n"
    )
    assert list(read.work) == ["User Story 1 - Pay", "Add unit tests"]
    assert read.criteria("User Story 1 - Pay") == ["T1 Contract test for paying", "T2 Model", "T3 Service"]


def test_a_failing_test_that_no_work_follows_is_not_ready():
    assert Read("- [ ] Write a failing test\n").states == {"Write a failing test": "backlog"}


def test_by_section_each_heading_is_a_card():
    read = Read(
        "# Shop\n## 1. Tax\n- [x] 1.1 Rate\n- [ ] 1.2 Round\n## 2. Ship\n- [ ] 2.1 Zones\n", by="section"
    )
    assert read.states == {"Tax": "todo", "Ship": "todo"}
    assert read.criteria("Tax") == ["1.1 Rate", "1.2 Round"]
    assert read.needs("Ship") == ["Tax"]


def test_committing_is_no_criterion():
    read = Read("### Task 1: Orders\n- [ ] Commit the order to the ledger\n- [ ] **Step 2: Commit**\n")
    assert read.criteria("Orders") == ["Commit the order to the ledger"]


@pytest.mark.parametrize(
    ("text", "before", "after"),
    [
        ("\ufeff-\t[ ] Issue codes  \r\n- [ ] Other", "[ ] Issue", "[x] Issue"),
        (CURSOR, "pending", "completed"),
        (RALPH, '1,\n   "passes": false', '1,\n   "passes": true'),
    ],
)
def test_a_tick_changes_no_other_byte_and_can_be_taken_back(text, before, after):
    names = [task.name for task in tasks_in(text) if task.title == "Issue codes"]
    ticked = with_ticks(text, names)
    assert ticked == text.replace(before, after)
    assert with_ticks(ticked, names, done=False) == text


def test_a_groups_box_is_ticked_with_its_last_task():
    text = "- [ ] 1. Doors\n- [x] 1.1 Hinge\n- [ ] 1.2 Lock\n"
    assert "[ ]" not in with_ticks(text, [tasks_in(text)[-1].name])


def test_in_any_plan_each_open_box_is_on_a_card_or_named():
    lines = [
        "# Plan",
        "## Phase {n}",
        "### Task {n}: w{n}w",
        "## Tests first",
        "## Notes",
        "## Verification",
        FENCE,
        "",
    ]
    lines += [
        "- [ ] T{n} b{n}b",
        "- [ ] b{n}b",
        "  - [ ] b{n}b",
        "  - [ ] 1.{n} b{n}b",
        "- [x] 1. w{n}w",
        "- w{n}w",
    ]
    lines += ["- [ ] T{n} Write a failing test b{n}b", "- [ ]* b{n}b", "- [~] w{n}w", "Text"]
    for seed in range(400):
        chance = random.Random(seed)
        text = "\n".join(["- [ ] First", *(chance.choice(lines).format(n=n) for n in range(12))])
        read = Read(text, by=chance.choice(["task", "section"]))
        still_open = [card for card in read.cards if card["role"] != "done"]
        shown = repr([[card["title"], card.get("criteria"), card.get("description")] for card in still_open])
        missing = [n for n in range(12) if f"b{n}b" in text and f"b{n}b" not in shown + repr(read.doubts)]
        assert missing == [], text


@pytest.mark.parametrize(
    "optional", ["- [ ]* 2. Fuzz", "- [ ] 2.1* Fuzz", "## Phase 2: More (Optional)\n- [ ] Fuzz"]
)
def test_optional_work_waits_in_the_backlog(optional):
    assert Read(f"- [ ] 1. Doors\n{optional}\n").states == {"Doors": "todo", "Fuzz": "backlog"}

"""A damaged file is imported or refused; it never crashes a reader or leaves a board that cannot be used."""

import copy
import json
import random

import pytest

from tests.board.transfer import examples
from tests.board.transfer.test_archive import scribble

ODD = [
    None,
    True,
    -1,
    1,
    3,
    1e308,
    2**70,
    "",
    " ",
    "\0\ud800",
    "x" * 3000,
    "99/99/9999",
    "²",
    [],
    [None],
    [[1]],
    {},
    {"id": {}},
]
SIGNS = [
    '"',
    ",",
    ";",
    "\n",
    "\r",
    "\t",
    "'",
    "---\n",
    ": ",
    "- ",
    "[",
    "\\U",
    "\\",
    "9" * 30,
    "é",
    "{code}",
    "0000",
]
ROUNDS = 30


def with_odd_value(value, chance):
    value = copy.deepcopy(value)
    holder = value
    while True:
        place = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[place], (dict, list)) and holder[place] and chance.random() < 0.85):
            alike = [odd for odd in ODD if type(odd) is type(holder[place])]
            holder[place] = chance.choice(ODD + alike * 8)
            return value
        holder = holder[place]


def with_slips(text, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(SIGNS) + text[at + chance.randrange(4) :]
    return text


def survives(desk, name, make):
    chance, imported = random.Random(name), 0
    for number in range(ROUNDS):
        board = ("--board", f"b{number}")
        status, shown = desk.run("--json", "import", desk.file(make(chance), name), *board)
        if status:
            assert name in json.loads(shown)["message"], shown
            continue
        imported += 1
        for card in desk("list", *board)["cards"][:3]:
            desk.text("show", card["key"], "--verbosity", "detailed", *board)
        assert desk("import", desk.file(desk.export(*board), "again.jsonl"), *board)["added"] == {"cards": 0}
    assert imported


@pytest.mark.parametrize("name", ["GITHUB", "TRELLO", "BEADS", "TASK_MASTER"])
def test_json_with_any_value_anywhere(desk, name):
    survives(desk, f"{name}.json", lambda chance: with_odd_value(getattr(examples, name), chance))


@pytest.mark.parametrize("name", ["SHEET.csv", "JIRA.csv", "LINEAR.csv", "BACKLOG_TASK.md"])
def test_text_with_slips_anywhere(desk, name):
    survives(desk, name, lambda chance: with_slips(getattr(examples, name.partition(".")[0]), chance))


def test_our_own_export_with_any_value_anywhere(new_desk):
    source = new_desk()
    scribble(source, 5, steps=40)
    source.bring(examples.JIRA)
    header, *rows = map(json.loads, source.export().split("\n")[:-1])
    survives(new_desk(), "own.jsonl", lambda chance: examples.lines(header, *with_odd_value(rows, chance)))

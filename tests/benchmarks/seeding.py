"""Boards like real ones: words of uneven frequency, epics, dependencies, comments, and a year of history."""

import itertools
import random
from unittest import mock

from board_mcp.board import creating, history, transitions
from board_mcp.board.cards import find_card
from board_mcp.board.columns import first_column
from board_mcp.toolkit import clock
from board_mcp.toolkit.declare import Effect, Operation
from tests.support.agents import Agent

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
_spelling = random.Random(1)
WORDS = list(
    dict.fromkeys("".join(_spelling.choices(_SYLLABLES, k=_spelling.randint(3, 4))) for _ in range(8000))
)
_ZIPF = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(WORDS))))
LABELS = WORDS[100:120]
BATCH = 100


def text(chance, words):
    return " ".join(chance.choices(WORDS, cum_weights=_ZIPF, k=words))


def new_card(chance):
    return {
        "title": text(chance, 6),
        "description": text(chance, 50),
        "type": chance.choice(["task", "task", "bug", "feature", "chore"]),
        "priority": chance.choice(["urgent", "high", "high", "medium", "medium", "medium", "low", "low"]),
        "labels": chance.sample(LABELS, chance.randint(0, 2)),
        "criteria": [text(chance, 6) for _ in range(chance.randint(0, 3))],
        "points": chance.choice([1, 2, 3, 5, 8]),
    }


def _add_batch(board: "Board", chance, size, finished_share, earlier):  # noqa: F821
    cards = [{**new_card(chance), "ref": f"r{index}"} for index in range(size)]
    cards[0]["type"] = "epic"
    for index, card in enumerate(cards[1:], 1):
        if index <= 20:
            card["parent"] = "r0"
        if index > 1 and chance.random() < 0.3:
            card["dependsOn"] = [f"r{chance.randrange(1, index)}"]
        if chance.random() < 0.2:
            card["assignee"] = "me"
    keys = creating.add_cards(board, cards)
    for key in keys[1:]:
        if chance.random() < 0.3:
            history.comment(board, find_card(board, key), text(chance, 20))
    for key in earlier[1:]:
        card = find_card(board, key)
        if chance.random() < finished_share and not card.waiting:
            transitions.move(board, card, first_column(board, "doing"))
            board.now += chance.randrange(clock.MINUTE)
            transitions.finish(board, card, "receipt", "tested", {"report": text(chance, 30)})
    return keys


def seed_board(repo, home, cards, finished_share=0.6):
    chance = random.Random(cards)
    began, keys = clock.now() - 365 * clock.DAY, []
    with Agent(repo, home=home) as agent:
        tracker = agent.app.workspace(writing=True).tracker
        for made in range(0, cards, BATCH):
            with mock.patch.object(clock, "now", return_value=began + 364 * clock.DAY * made // cards):
                arguments = {"chance": chance, "size": min(BATCH, cards - made), "earlier": keys}
                keys = tracker.perform(
                    Operation(_add_batch, Effect.WRITE, None, {}),
                    {**arguments, "finishedShare": finished_share},
                )

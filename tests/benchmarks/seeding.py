"""Boards like real ones: words of uneven frequency, epics, dependencies, comments, sprints, and a year of history."""

import itertools
import random
from unittest import mock

from board_mcp.board.cards import creation, history, states
from board_mcp.board.cards.card import find_card, load_body, save_body, select_cards
from board_mcp.board.cards.edits import change_card
from board_mcp.board.columns.roles import first_column
from board_mcp.board.gate.records import Completion
from board_mcp.board.sprints import tools as sprinting
from board_mcp.board.sprints.sprint import active_sprint
from board_mcp.toolkit.declare import Effect, Operation
from board_mcp.toolkit.system import clock
from tests.support.agents import Agent

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
_spelling = random.Random(1)
WORDS = list(
    dict.fromkeys("".join(_spelling.choices(_SYLLABLES, k=_spelling.randint(3, 4))) for _ in range(8000))
)
_ZIPF = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(WORDS))))
LABELS = WORDS[100:120]
AREAS = WORDS[120:132]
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
        if chance.random() < 0.6:
            card["area"] = chance.choice(AREAS)
            card["files"] = [f"src/{card['area']}/{chance.choice(WORDS)}.py"]
        if chance.random() < 0.1:
            card["due"] = clock.timestamp(board.now + chance.randrange(60) * clock.DAY)[:10]
        if chance.random() < 0.4 and active_sprint(board):
            card["sprint"] = "current"
    keys = creation.add_cards(board, cards)
    for key in keys[1:]:
        if chance.random() < 0.3:
            history.comment(board, find_card(board, key), text(chance, 20))
    for key in earlier[1:]:
        card = find_card(board, key)
        if chance.random() < finished_share and not card.waiting:
            states.move(board, card, first_column(board, "doing"))
            board.now += chance.randrange(clock.MINUTE)
            board.record(card.id, "validated", outcome=chance.choice(["passed", "passed", "failed"]))
            method = chance.choices(["tested", "measured", "reviewed", "unverified"], [12, 4, 3, 1])[0]
            finish(board, card, method, text(chance, 30))
            if chance.random() < 0.03:
                states.move(board, card, first_column(board, chance.choice(["todo", "todo", "review"])))
        elif chance.random() < 0.1:
            change_card(board, card, {"points": chance.choice([2, 5, 13])})
    return keys


def _begin_sprint(board: "Board", number, size):  # noqa: F821
    if number > 1:
        sprinting.complete_sprint(board, carry_to="none")
    name = sprinting.create_sprint(board, f"Sprint {number}")["name"]
    newest = select_cards(board, "WHERE c.closed = 0 AND c.type <> 'epic' ORDER BY c.id DESC LIMIT ?", size)
    if newest:
        sprinting.assign_to_sprint(board, name, [card.key for card in newest])
    sprinting.activate_sprint(board, name)


def seed_board(repo, home, cards, finished_share=0.6):
    chance = random.Random(cards)
    began, keys, batch = clock.now() - 365 * clock.DAY, [], min(BATCH, cards // 4)
    with Agent(repo, home=home) as agent:
        tracker = agent.app.workspace(writing=True).tracker
        batches = [(364 * clock.DAY * made // cards, made, 0) for made in range(0, cards, batch)]
        sprints = [((14 * number - 8) * clock.DAY, 0, number) for number in range(1, 27)]
        for elapsed, made, sprint in sorted(batches + sprints):
            with mock.patch.object(clock, "now", return_value=began + elapsed):
                if sprint:
                    arguments = {"number": sprint, "size": cards // 60}
                    tracker.perform(Operation(_begin_sprint, Effect.WRITE, None, {}, {}), arguments)
                else:
                    arguments = {"chance": chance, "size": min(batch, cards - made), "earlier": keys}
                    keys = tracker.perform(
                        Operation(_add_batch, Effect.WRITE, None, {}, {}),
                        {**arguments, "finishedShare": finished_share},
                    )


def finish(board, card, method, report):
    body = load_body(board, card)
    if criteria := body.lists.get("criteria"):
        body.lists["criteria"] = [{**criterion, "done": True} for criterion in criteria]
        save_body(board, card.id, body)
    states.finish(board, card, Completion("receipt", method, {"report": report, "checks": []}))

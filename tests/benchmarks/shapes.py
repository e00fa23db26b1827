"""Boards of awkward shapes. Card 1 and the last card are where each shape is at its worst."""

from __future__ import annotations

from board_mcp.board.cards import creation, history, states
from board_mcp.board.cards.card import find_card
from board_mcp.board.columns.roles import first_column
from board_mcp.board.transaction import Board
from tests.benchmarks.seeding import BATCH, finish, new_card, text


def _add(board, chance, cards, more=lambda number: {}):
    for first in range(1, cards + 1, BATCH):
        numbers = range(first, min(first + BATCH, cards + 1))
        creation.add_cards(board, [{**new_card(chance), **more(number)} for number in numbers])


def one_chain(board: Board, chance, cards):
    _add(board, chance, cards, lambda number: {"dependsOn": [str(number - 1)] if number > 1 else []})


def all_wait_for_one(board: Board, chance, cards):
    _add(board, chance, cards, lambda number: {"dependsOn": ["1"] if number > 1 else []})


def all_in_one_epic(board: Board, chance, cards):
    _add(board, chance, cards, lambda number: {"parent": "1"} if number > 1 else {"type": "epic"})


def one_long_discussion(board: Board, chance, cards):
    _add(board, chance, 100)
    card = find_card(board, "1")
    for _ in range(cards // 2):
        history.comment(board, card, text(chance, 40))


def mostly_finished(board: Board, chance, cards):
    _add(board, chance, cards)
    for number in range(2, cards):
        if number % 50:
            card = find_card(board, str(number))
            states.move(board, card, first_column(board, "doing"))
            finish(board, card, "tested", text(chance, 30))


def mostly_blocked(board: Board, chance, cards):
    _add(board, chance, cards, lambda number: {"blocked": text(chance, 8)} if number % 50 != 1 else {})


def all_in_one_area(board: Board, chance, cards):
    _add(board, chance, cards, lambda number: {"area": "core", "files": ["src/core.py"], "labels": ["core"]})


SHAPES = (
    one_chain,
    all_wait_for_one,
    all_in_one_epic,
    one_long_discussion,
    mostly_finished,
    mostly_blocked,
    all_in_one_area,
)

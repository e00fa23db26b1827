"""Imported cards keep their keys where they can, since old commits and descriptions name them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from board_mcp.board.cards.card import last_card_id
from board_mcp.board.transfer.records import Record
from board_mcp.board.transfer.writing import Writer

# CS-59, #59, 59, Task Master's master/59, and BACK-59.1 for a subtask
_ORIGINAL_KEY = re.compile(r"(?:([A-Za-z][A-Za-z0-9]{0,19})-|#|master/)?([0-9]{1,8})(\.[0-9.]+)?")


def number_cards(writer: Writer, cards: Sequence[Record]) -> list[int]:
    """The id here of each new card. A board that never had a card takes the prefix that most of them have."""
    board = writer.board
    last = last_card_id(board) - board.first_id
    keys = [_ORIGINAL_KEY.fullmatch(card.get("id", "")) for card in cards]
    kept_prefix = board.prefix
    if not last and any(keys):
        ((prefix, count),) = Counter((key[1] or "").upper() for key in keys if key).most_common(1)
        if 2 * count >= len(cards):
            kept_prefix = prefix
            if prefix and not writer.adopt_prefix(prefix):
                writer.losses.add("a prefix that another board has", f"{prefix} is {board.prefix} here")
    numbers: list[int] = []
    taken: set[int] = set()
    for key in keys:
        is_kept = key and not key[3] and (key[1] or "").upper() == kept_prefix
        number = int(key[2]) if key and is_kept else 0
        numbers.append(number if number > last and number not in taken else 0)
        taken.add(numbers[-1])
    newest = max(last, *taken) if taken else last
    for at, key in enumerate(keys):
        if not numbers[at]:
            numbers[at] = newest = newest + 1
            if key and not key[3] and (key[1] or "").upper() == board.prefix and int(key[2]):
                writer.losses.add("keys that changed", f"{key[0]} is {board.prefix}-{newest}")
    return [board.first_id + number for number in numbers]

"""Turns text into the words that are indexed and searched, the same way for every engine."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from itertools import groupby

from board_mcp.board.transaction import Board
from board_mcp.toolkit.system.text import fold

SHORTEST_CORRECTED = 4
_LONGEST_WORD = 60
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces: each character is indexed as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_SIGNS = r"[+#](?<=\w.)[+#]?(?![\w+#])"  # after a word, as in C++ and C#
_ANY_SIGNS = re.compile(_SIGNS)
_ASCII_WORD = re.compile(f"[a-z0-9]+(?:{_SIGNS})?")
# For text as bytes: all that is ASCII and no letter or digit becomes a space.
_TO_SPACES = bytes(code if code > 127 or chr(code).isalnum() else ord(" ") for code in range(256))
_TO_SHAPE = b" " * 33 + b"x" * 223
_TOO_LONG = b"x" * (_LONGEST_WORD + 1)


@cache
def _any_word() -> re.Pattern[str]:
    """Takes milliseconds to compile, which text in ASCII need not wait for."""
    return re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+(?:{_SIGNS})?)")


def words_in(text: str) -> list[str]:
    """A run of unspaced script is one item with spaces between its characters, and is searched as a phrase."""
    folded = fold(text)
    if ("+" in folded or "#" in folded) and _ANY_SIGNS.search(folded):
        return _matched_words(folded)
    # Splitting is several times quicker than the patterns, which are left only what needs them.
    spaced = folded.encode(errors="replace").translate(_TO_SPACES)
    if _TOO_LONG in spaced.translate(_TO_SHAPE):
        return _matched_words(folded)
    pieces = spaced.decode().split()
    if folded.isascii():
        return pieces
    words: list[str] = []
    for is_ascii, run in groupby(pieces, str.isascii):
        if is_ascii:
            words += run
        else:
            words += _matched_words(" ".join(run))
    return words


def _matched_words(folded: str) -> list[str]:
    if folded.isascii():
        return [word[:_LONGEST_WORD] for word in _ASCII_WORD.findall(folded)]
    return [" ".join(run) if run else word[:_LONGEST_WORD] for run, word in _any_word().findall(folded)]


def number_word(board: Board, card_id: int) -> str:
    """Indexed with the title, so that a card is found by its key. No text yields such a word."""
    return f"#{card_id - board.first_id}"


def index_new_cards(board: Board, cards: Iterable[tuple[int, str, str, Iterable[str]]]) -> None:
    """Index new or restored cards, each given as its id, title, description and notes."""
    entries, words = [], set[str]()
    for card_id, title, description, notes in cards:
        title_words, body_words = words_in(title), words_in(description)
        note_words = dict.fromkeys(words_in("\n".join(notes)))
        words.update(title_words, body_words, note_words)
        title_words.append(number_word(board, card_id))
        entries.append((card_id, " ".join(title_words), " ".join(body_words), "\n".join(note_words)))
    board.db.insert_many("card_text", ("rowid", "title", "body", "notes"), entries, all_new=True)
    _learn(board, words)


def index_card(board: Board, card_id: int, title: str, description: str) -> None:
    """Index the new text of a card that is indexed."""
    title_words, body_words = words_in(title), words_in(description)
    text = {"title": " ".join([*title_words, number_word(board, card_id)]), "body": " ".join(body_words)}
    board.db.update("card_text", {"rowid": card_id}, **text)
    _learn(board, {*title_words, *body_words})


def index_note(board: Board, card_id: int, text: str) -> None:
    """Only distinct words are kept, so a card's entry grows with its vocabulary and not with its comments."""
    notes: str | None = board.db.value("SELECT notes FROM card_text WHERE rowid = ?", card_id)
    if notes is None:  # the cards of a mirror are not searched
        return
    new = sorted(set(words_in(text)).difference(notes.split("\n")))
    if new:
        board.db.update("card_text", {"rowid": card_id}, notes="\n".join([notes, *new]))
        _learn(board, new)


def unindex_card(board: Board, card_id: int) -> None:
    board.db.execute("DELETE FROM card_text WHERE rowid = ?", card_id)


def _learn(board: Board, words: Iterable[str]) -> None:
    board.db.insert_many(
        "words",
        ("board_id", "size", "word"),
        [
            (board.id, len(word), word)
            for word in words
            if len(word) >= SHORTEST_CORRECTED - 1 and word.isalpha()
        ],
    )


def corrections(board: Board, word: str) -> list[str]:
    """The board's words that are one slip of the fingers away."""
    if len(word) < SHORTEST_CORRECTED or not word.isalpha():
        return []
    # One slip, even a swap, leaves either the part before the middle letter or the part after it intact.
    middle = len(word) // 2
    candidates = board.db.column(
        "SELECT word FROM words WHERE board_id = ? AND size BETWEEN ? AND ? AND (word LIKE ? OR word LIKE ?)",
        *(board.id, len(word) - 1, len(word) + 1, word[:middle] + "%", "%" + word[middle + 1 :]),
    )
    return [candidate for candidate in candidates if _one_slip_apart(word, candidate)][:20]


def _one_slip_apart(first: str, second: str) -> bool:
    same = next((at for at, (a, b) in enumerate(zip(first, second)) if a != b), min(len(first), len(second)))
    a, b = first[same:], second[same:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])

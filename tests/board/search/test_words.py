import random

from board_mcp.board.search import words
from board_mcp.toolkit.system.text import fold

PIECES = [*"aZ9 _++##-.\n\x1céøß—’я漢カก😀½＋\u0301\u00a0\ud800", "x" * 30, "я" * 31]


def test_splitting_gives_the_words_that_the_patterns_find():
    chance = random.Random(1)
    for _ in range(5000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(9)))
        assert words.words_in(text) == words._matched_words(fold(text)), ascii(text)


def test_signs_belong_only_to_the_end_of_a_word():
    assert words.words_in("## C++ or C#, see #12 — a+b") == ["c++", "or", "c#", "see", "12", "a", "b"]

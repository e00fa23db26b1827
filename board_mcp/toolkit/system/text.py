"""Comparing and shortening people's text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from board_mcp.toolkit.system.jsontext import compact

# Accents only: the marks of scripts such as Devanagari or kana tell different words apart.
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}


def fold(text: str) -> str:
    """The form in which names and words are compared: no case, accents or outer spaces."""
    if text.isascii():
        return text.strip().lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    folded = unicodedata.normalize("NFC", bare)
    for letter, plain in _PLAIN_LETTERS.items():  # on long text, many times quicker than translate
        folded = folded.replace(letter, plain)
    return folded.strip()


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def excerpt(value: object) -> str:
    """A caller's value, quoted for a message."""
    from board_mcp.toolkit.system.secrets import without_secrets  # only a mistake needs it

    return shorten(without_secrets(compact(value)[:1000]), 80)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = {"h": minutes // 60, "min": minutes % 60, "s": rest if minutes < 60 else 0}
    return " ".join(f"{amount} {unit}" for unit, amount in parts.items() if amount) or "0 s"


def nearest(wanted: str, names: Iterable[str], at_least: float = 0) -> list[str]:
    """`names`, the most like `wanted` first. Likeness runs from 0 to 1."""
    import difflib  # only a mistake needs it, and every call imports this module

    target = fold(wanted[:100]).replace("_", "")
    likeness = {name: difflib.SequenceMatcher(None, target, fold(name)).ratio() for name in names}
    return sorted((name for name in likeness if likeness[name] >= at_least), key=lambda name: -likeness[name])


def stem(word: str) -> str:
    """A folded English word without its ending."""
    return re.sub(r"(?<=...)(ing|ed|es|e|(?<!s)s)$", "", word)

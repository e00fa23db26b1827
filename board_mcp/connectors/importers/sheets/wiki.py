"""The part of Jira's wiki markup that Markdown would misread. All else stays as it was typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

_FENCE = re.compile(r"\{(?:code|noformat)(?::(\w*)[^{}\n]{0,200})?\}")
# Each pattern begins with a fixed character, which is found many times quicker than a condition such as ^.
_RULES: list[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = [
    (re.compile(r"\n([#*]{1,9}) "), lambda item: "\n" + _list_mark(item[1])),
    (re.compile(r"\nh([1-6])\. "), lambda heading: "\n" + "#" * int(heading[1]) + " "),
    (re.compile(r"\nbq\. "), lambda quote: "\n> "),
    (re.compile(r"\*(?<![\w*].)(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])"), lambda bold: f"**{bold[1]}**"),
    (re.compile(r"\{\{([^{}\n]+)\}\}"), lambda code: f"`{code[1]}`"),
    (
        re.compile(r"\[([^][|\n]+)\|(https?://[^][|\s]+)(?:\|[\w-]+)?\]"),
        lambda link: f"[{link[1]}]({link[2]})",
    ),
]
_MENTION = re.compile(r"\[~(?:accountid:)?([^][\s]+)\]")


def to_markdown(text: str, names: Mapping[str, str]) -> str:
    """`names` are those of people, by account."""
    first, *rest = _FENCE.split(text)
    parts = [_prose(first, names)]
    for at, (language, piece) in enumerate(zip(rest[::2], rest[1::2])):
        code = piece.strip("\n")
        parts.append(_prose(piece, names) if at % 2 else f"```{language or ''}\n{code}\n```")
    return "\n".join(filter(None, parts))


def _prose(text: str, names: Mapping[str, str]) -> str:
    text = "\n" + text
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return _MENTION.sub(lambda who: "@" + names.get(who[1], who[1]), text).strip("\n")


def _list_mark(signs: str) -> str:
    return "   " * (len(signs) - 1) + ("1. " if signs[-1] == "#" else "- ")

"""The part of Jira's wiki markup that Markdown would misread. All else stays as it was typed."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

_FENCE = re.compile(r"\{(?:code|noformat)(?::(\w*)[^{}\n]{0,200})?\}")
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?m)^([#*]{1,9}) ", lambda item: "   " * (len(item[1]) - 1) + ("1. " if item[1][-1] == "#" else "- ")),
    (r"(?m)^h([1-6])\. ", lambda heading: "#" * int(heading[1]) + " "),
    (r"(?m)^bq\. ", "> "),
    (r"(?<![\w*])\*(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])", r"**\1**"),
    (r"\{\{([^{}\n]+)\}\}", r"`\1`"),
    (r"\[([^][|\n]+)\|(https?://[^][|\s]+)(?:\|[\w-]+)?\]", r"[\1](\2)"),
]


def to_markdown(text: str, names: Mapping[str, str]) -> str:
    """`names` are those of people, by account."""
    first, *rest = _FENCE.split(text)
    parts = [_prose(first, names)]
    for at, (language, piece) in enumerate(zip(rest[::2], rest[1::2])):
        code = piece.strip("\n")
        parts.append(_prose(piece, names) if at % 2 else f"```{language or ''}\n{code}\n```")
    return "\n".join(filter(None, parts))


def _prose(text: str, names: Mapping[str, str]) -> str:
    for pattern, replacement in _RULES:
        text = re.sub(pattern, replacement, text)
    return re.sub(r"\[~(?:accountid:)?([^][\s]+)\]", lambda who: "@" + names.get(who[1], who[1]), text).strip(
        "\n"
    )

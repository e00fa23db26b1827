"""Patterns for paths in a repository, read much as .gitignore reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

_SIGNS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_PART = re.compile(r"\*\*/?|[*?]|\{[^{}]*\}|.", re.DOTALL)


def matches_any(path: str, patterns: Sequence[str]) -> bool:
    """The last pattern that matches decides, and one that begins with `!` says no.

    A folder stands for all that is in it, and a pattern without a slash matches at any depth.
    """
    for pattern in reversed(patterns):
        if _compiled(pattern.removeprefix("!")).match(path):
            return not pattern.startswith("!")
    return all(pattern.startswith("!") for pattern in patterns) and bool(patterns)


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    pattern = pattern.strip().replace("\\", "/").rstrip("/")
    any_depth = "" if "/" in pattern else _SIGNS["**/"]
    return re.compile(any_depth + _translated(pattern.removeprefix("./").lstrip("/")) + "(?:/|$)")


def _translated(pattern: str) -> str:
    def of_part(part: re.Match[str]) -> str:
        if len(part[0]) > 1 and part[0].startswith("{"):
            return "(?:" + "|".join(map(_translated, part[0][1:-1].split(","))) + ")"
        return _SIGNS.get(part[0]) or re.escape(part[0])

    return _PART.sub(of_part, pattern)

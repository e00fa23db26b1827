"""The part of YAML that front matter uses, read leniently: real files hold such faults as a bare `@name`."""

from __future__ import annotations

import re

from board_mcp.toolkit.declare import Json

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", re.DOTALL)
_KEY = re.compile(r"^(\w[\w -]{0,60}):(?=\s|\Z)", re.MULTILINE)
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:''|[^'])*'"""
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U00(?:0[0-9A-Fa-f]|10)[0-9A-Fa-f]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "_": "\xa0", "N": "\x85", "L": "\u2028", "P": "\u2029"}


def split(text: str) -> tuple[Json | None, str]:
    """The fields, if there is front matter, and the text below it."""
    fenced = _FENCED.match(text)
    return (fields_in(fenced[1] or ""), text[fenced.end() :]) if fenced else (None, text)


def fields_in(text: str) -> Json:
    _, *parts = _KEY.split(re.sub(r"(?m)^#.*", "", text))
    return {key.strip().lower(): _value(value) for key, value in zip(parts[::2], parts[1::2])}


def _value(text: str) -> str | list[str]:
    entries = re.split(r"\n *- ", text)
    if entries[1:] and not entries[0].strip():
        return list(map(_scalar, entries[1:]))
    inline = text.strip()
    if inline.startswith("[") and inline.endswith("]"):
        return list(map(_scalar, re.findall(rf"{_QUOTED}|[^,\s][^,]*", inline[1:-1])))
    return _scalar(text)


def _scalar(text: str) -> str:
    first, *others = [line.strip() for line in text.strip().split("\n")]
    if re.fullmatch(r"[>|][-+\d]*", first):
        return (" " if first[0] == ">" else "\n").join(others)
    line = " ".join([first, *others])
    quoted = re.fullmatch(rf"({_QUOTED})(?: +#.*)?", line)
    if not quoted:
        return "" if line in ("null", "~") else line
    inner = quoted[1][1:-1]
    return inner.replace("''", "'") if line[0] == "'" else _ESCAPE.sub(_unescaped, inner)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1][1:] else _ESCAPED.get(escape[1], escape[1])

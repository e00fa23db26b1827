"""Text for a terminal: made harmless, measured in cells, and coloured."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence

# Controls, and the marks that reorder a line
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
COLOURS = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_JOINER, _EMOJI_FORM = "\u200d", "\ufe0f"

# Some text and the name of its colour. Lines are lists of these, so that no text can carry an escape code.
Span = tuple[str, str]
Line = Sequence["str | Span"]


def harmless(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def harmless_json(text: str) -> str:
    return _UNSAFE.sub(lambda sign: f"\\u{ord(sign[0]):04x}", text)


def painted(line: Line, *, colour: bool) -> str:
    spans = ((part, "") if isinstance(part, str) else part for part in line)
    return "".join(
        f"\x1b[{COLOURS[name]}m{harmless(text)}\x1b[0m" if colour and name else harmless(text)
        for text, name in spans
    )


def _glyphs(text: str) -> Iterator[tuple[str, int]]:
    """Each visible sign, with whatever combines with it, and its width."""
    glyph, cells = "", 0
    for sign in text:
        is_skin_tone = "\U0001f3fb" <= sign <= "\U0001f3ff"
        if glyph and (
            glyph[-1] == _JOINER or is_skin_tone or unicodedata.category(sign) in ("Mn", "Me", "Cf")
        ):
            glyph, cells = glyph + sign, 2 if sign == _EMOJI_FORM else cells
        else:
            yield glyph, cells
            glyph, cells = sign, 2 if unicodedata.east_asian_width(sign) in "WF" else 1
    yield glyph, cells


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(cells for _, cells in _glyphs(text))


def one_line(text: str) -> str:
    return " ".join(harmless(text).split())


def _split_at(text: str, cells: int) -> tuple[str, str]:
    head = ""
    for glyph, size in _glyphs(text):
        cells -= size
        if cells < 0:
            break
        head += glyph
    return head, text[len(head) :]


def clip(text: str, cells: int) -> str:
    text = one_line(text)
    return text if width(text) <= cells else _split_at(text, cells - 1)[0] + "…"


def pad(text: str, cells: int) -> str:
    return text + " " * (cells - width(text))


def wrap(text: str, cells: int, most_lines: int) -> list[str]:
    lines: list[str] = []
    rest = one_line(text)
    while width(rest) > cells and len(lines) < most_lines - 1:
        head, _ = _split_at(rest, cells)
        at_space = rest.rfind(" ", len(head) // 2, len(head) + 1)
        head = rest[:at_space] if at_space > 0 else head
        lines.append(head)
        rest = rest[len(head) :].lstrip()
    return [*lines, clip(rest, cells)]


def table(rows: Sequence[Line], cells: int | None, stretch: int = -1) -> list[Line]:
    """Aligned columns. The one at `stretch` is clipped so that a row fits `cells`; empty ones are dropped."""
    spans = [
        [(one_line(part), "") if isinstance(part, str) else (one_line(part[0]), part[1]) for part in row]
        for row in rows
    ]
    widths = [max(width(text) for text, _ in column) for column in zip(*spans)]
    if cells and widths:
        others = sum(size + 2 for size in widths if size) - widths[stretch] - 2
        widths[stretch] = min(widths[stretch], max(cells - others, 20))
    lines: list[Line] = []
    for row in spans:
        shown = [(pad(clip(text, size), size + 2), name) for (text, name), size in zip(row, widths) if size]
        while shown and not shown[-1][0].strip():
            shown.pop()
        lines.append([*shown[:-1], *((text.rstrip(), name) for text, name in shown[-1:])])
    return lines

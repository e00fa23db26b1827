"""Reads Markdown's blocks as CommonMark does, into a tree of headings and list items.

It is more lenient in what people type: a box needs no bullet, and two spaces nest an item under any other.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from board_mcp.workspace.plans.marks import TaskMark, split_mark

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_SPACES = " \t\xa0\u3000\ufeff"
_HEADING = re.compile(r"(#{1,6})(?:\s+|$)")
_UNDERLINE = re.compile(r"(=+)|--+")
_BULLET = re.compile(r"[-*+•]\s+|(\d{1,9})[.)]\s+|[-*+]?(?=\[[ xX]\](?![(:])|[☐☑☒])")
_FENCE = re.compile(r"(`{3,}(?=[^`]*$)|~{3,})\s*(.*)")
_RULE = re.compile(r"([-*_])(?:\s*\1){2,}")
_BOX_CELL = re.compile(r"\|\s*(?:- )?(\[[^\w\]]\]|\[[xX]\]|[☐☑⬜])\s*(?=\|)")
_LABEL = re.compile(r"[_*>|]|\w[\w ]{0,24}:(?:\s|$)")
_LOOKS_LIKE_A_TASK = re.compile(
    r"[>\s]*(?:(?:[-*+]|\d+[.)])\s+\[[^\]]?\][\\*]*\s+\S|#+\s+(?:Task|Step|Phase) \d)"
)
_CODE_INDENT = 4
_WRAPPED_AT = 70  # a line that is this long was probably broken by its editor


class Line(NamedTuple):
    number: int
    start: int  # of its text, in the file
    indent: int
    text: str

    @property
    def written(self) -> str:
        return " " * self.indent + self.text


class OutlineNode:
    """A heading or a list item."""

    def __init__(self, line: Line, text: str = "", mark: TaskMark | None = None) -> None:
        self.line = line.number
        self.text = text  # without its mark
        self.mark = mark
        self.level = 0  # of a heading, from 1
        self.indent = -1  # of a list item
        self.text_indent = 0
        self.number = ""  # of an item in a numbered list
        self.source = line.written
        self.content: list[OutlineNode | str] = []  # the blocks and lines under it, in order
        self.prose: list[str] = []  # those of its own lines that are no code, comment or quotation

    @property
    def is_item(self) -> bool:
        return self.indent >= 0

    @property
    def has_box(self) -> bool:
        return self.mark is not None and self.mark.box is not None

    @property
    def children(self) -> list[OutlineNode]:
        return [part for part in self.content if isinstance(part, OutlineNode)]

    def descendants(self) -> Iterator[OutlineNode]:
        for child in self.children:
            yield child
            yield from child.descendants()

    def lines(self) -> list[str]:
        """All of it, as it was written."""
        written = [self.source]
        for part in self.content:
            written += [part] if isinstance(part, str) else part.lines()
        return written


class Document(NamedTuple):
    root: OutlineNode
    hidden: list[Line]  # look like tasks, but stand in code, a comment or a quotation


class TooDeep(Exception):
    """Has the number of the line."""


def lines_of(text: str) -> list[Line]:
    lines = []
    for number, found in enumerate(_LINE.finditer(text), 1):
        words = found[1].lstrip(_SPACES)
        margin = found[1][: len(found[1]) - len(words)]
        indent = len(margin.replace("\ufeff", "").expandtabs(4)) if words else 0
        lines.append(Line(number, found.start() + len(margin), indent, words.rstrip()))
    return lines


def parse(lines: Sequence[Line], most_levels: int) -> Document:
    """Models nest fences of one length, which CommonMark cannot. That reading is taken if it hides fewer tasks."""
    strict = _Parser(most_levels, nests_fences=False).read(lines)
    if not strict.hidden:
        return strict
    nested = _Parser(most_levels, nests_fences=True).read(lines)
    return nested if len(nested.hidden) < len(strict.hidden) else strict


def inside_fence(lines: Sequence[Line]) -> list[Line]:
    """What stands between the first fence and the last, if the first is one of Markdown."""
    fences = [(at, fence) for at, line in enumerate(lines) if (fence := _FENCE.match(line.text))]
    if len(fences) < 2 or fences[0][1][2].lower() not in ("markdown", "md", ""):
        return []
    return list(lines[fences[0][0] + 1 : fences[-1][0]])


class _Parser:
    def __init__(self, most_levels: int, *, nests_fences: bool) -> None:
        self._most_levels, self._nests_fences = most_levels, nests_fences
        self._path = [OutlineNode(Line(0, 0, 0, ""))]
        self._hidden: list[Line] = []
        self._fences: list[str] = []  # that are open
        self._is_in_comment = False
        self._paragraph: list[Line] = []  # that is open
        self._is_in_title = False  # the open paragraph is an item's first, and all of it is its title

    def read(self, lines: Sequence[Line]) -> Document:
        for line in lines:
            if self._fences and not self._has_left_its_item(line):
                self._in_fence(line)
            elif self._is_in_comment:
                self._is_in_comment = "-->" not in line.text
                self._literal(line)
            elif not line.text:
                self._paragraph = []
                self._path[-1].content.append("")
            else:
                self._fences = []
                self._take(line)
        return Document(self._path[0], self._hidden)

    def _has_left_its_item(self, line: Line) -> bool:
        return not self._nests_fences and bool(line.text) and line.indent <= self._path[-1].indent

    def _in_fence(self, line: Line) -> None:
        self._literal(line)
        fence = _FENCE.match(line.text)
        if not fence or not fence[1].startswith(self._fences[-1]):
            return
        if fence[2] and self._nests_fences:
            self._fences.append(fence[1])
        elif not fence[2] and line.indent < self._path[-1].text_indent + _CODE_INDENT:
            self._fences.pop()

    def _literal(self, line: Line) -> None:
        self._paragraph = []
        self._path[-1].content.append(line.written)
        if _LOOKS_LIKE_A_TASK.match(line.text):
            self._hidden.append(line)

    def _take(self, line: Line) -> None:
        text, above = line.text, self._path[-1]
        fence, is_rule = _FENCE.match(text), _RULE.fullmatch(text)
        if self._paragraph and not above.is_item and (underline := _UNDERLINE.fullmatch(text)):
            self._underline(1 if underline[1] else 2, line)
        elif not self._paragraph and not above.is_item and line.indent >= _CODE_INDENT:
            self._literal(line)
        elif not is_rule and (block := _block_at(line)):
            self._open(block, line)
        elif self._paragraph and not (fence or is_rule or text.startswith((">", "<!--"))):
            self._continue(line)
        else:
            while self._path[-1].is_item and line.indent <= self._path[-1].indent:
                self._path.pop()
            self._paragraph, self._is_in_title = [], False
            if fence or text.startswith((">", "<!--")):
                self._fences = [fence[1]] if fence else []
                self._is_in_comment = text.startswith("<!--") and "-->" not in text
                self._literal(line)
            elif not is_rule:
                self._continue(line)

    def _continue(self, line: Line) -> None:
        block = self._path[-1]
        self._is_in_title = self._is_in_title and _is_same_sentence(self._paragraph[-1], line)
        self._paragraph.append(line)
        if self._is_in_title:
            block.text += f" {line.text}"
            block.source += f"\n{line.written}"
        else:
            block.content.append(line.written)
            block.prose.append(line.text)

    def _underline(self, level: int, line: Line) -> None:
        """Under several lines, or a label, people mean a rule."""
        title, above = self._paragraph[-1], self._path[-1]
        if len(self._paragraph) == 1 and not _LABEL.match(title.text):
            above.content.pop()
            above.prose.pop()
            heading = OutlineNode(title, *split_mark(title.text, title.start))
            heading.level, heading.source = level, f"{title.text}\n{line.text}"
            self._open(heading, line)
        self._paragraph = []

    def _open(self, block: OutlineNode, line: Line) -> None:
        while len(self._path) > 1 and not _contains(self._path[-1], block):
            self._path.pop()
        self._path[-1].content.append(block)
        self._path.append(block)
        if len(self._path) > self._most_levels:
            raise TooDeep(line.number)
        self._is_in_title = block.is_item
        self._paragraph = [line] if block.is_item else []
        if block.is_item and (fence := _FENCE.match(block.text)):
            self._fences, self._paragraph = [fence[1]], []


def _block_at(line: Line) -> OutlineNode | None:
    text = line.text
    if heading := _HEADING.match(text):
        title = text[heading.end() :]
        if title.rstrip("#").endswith(" "):
            title = title.rstrip("#").rstrip()
        block = OutlineNode(line, *split_mark(title, line.start + heading.end()))
        block.level = len(heading[1])
    elif bullet := _BULLET.match(text):
        block = OutlineNode(line, *split_mark(text[bullet.end() :], line.start + bullet.end()))
        block.indent, block.text_indent = line.indent, line.indent + bullet.end()
        block.number = bullet[1] or ""
    elif text.startswith("|") and (cell := _BOX_CELL.search(text)):
        cells = filter(None, map(str.strip, (text[: cell.start()] + text[cell.end() :]).split("|")))
        block = OutlineNode(line, " – ".join(cells), split_mark(cell[1], line.start + cell.start(1))[1])
        block.indent = block.text_indent = line.indent
    else:
        return None
    return block


def _is_same_sentence(above: Line, line: Line) -> bool:
    if _LABEL.match(line.text) or above.text.rstrip("*_").endswith((".", ":", "!", "?")):
        return False
    return line.text[0].islower() or (len(above.written) >= _WRAPPED_AT and not above.text.endswith("*"))


def _contains(outer: OutlineNode, inner: OutlineNode) -> bool:
    if inner.is_item:
        return not outer.is_item or inner.indent > outer.indent + 1
    return not outer.is_item and inner.level > outer.level

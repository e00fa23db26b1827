"""Reads Markdown as a tree of headings and list items. Every other line stays with the one that it follows."""

from __future__ import annotations

import re

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(===+)|---+)")
_ITEM = re.compile(
    r"(\s*)(?:[-*+•]\s+|(\d{1,4})[.)]\s+|[-*+]?(?=\[[ xX]\]))"  # its indent, and a bullet or a number
    r"(?:\[([ xX~/-]?)\](?!\()(\\?\*(?=\s))?\s*)?(.*)"  # a box, Kiro's star for optional, and its text
)
_FENCE = re.compile(r"\s*(?:(```+|~~~+)[^`]*|<!--(?!.*-->).*)")
_RULE = re.compile(r"\s*([-*_])(?:\s*\1){2,}")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class OutlineNode:
    def __init__(self, text: str, line: int) -> None:
        self.text = text
        self.line = line
        self.level = 0  # of a heading, from 1
        self.indent = -1  # of a list item
        self.number = ""  # of an item in a numbered list
        self.box: str | None = None  # what stands between its brackets
        self.is_optional = False
        self.source = ""  # its own line, as it was written
        self.content: list[OutlineNode | str] = []  # the nodes and lines under it, in order

    @property
    def is_item(self) -> bool:
        return self.indent >= 0

    @property
    def children(self) -> list[OutlineNode]:
        return [part for part in self.content if isinstance(part, OutlineNode)]

    def descendants(self) -> list[OutlineNode]:
        return [node for child in self.children for node in (child, *child.descendants())]

    def lines(self) -> list[str]:
        """All of it, as it was written."""
        below = (
            line for part in self.content for line in ([part] if isinstance(part, str) else part.lines())
        )
        return [self.source, *below]


class TooDeep(Exception):
    """Has the number of the line."""


def outline_of(text: str, most_levels: int) -> OutlineNode:
    root = OutlineNode("", 0)
    path = [root]
    lines = [line.replace("\xa0", " ").expandtabs(4).rstrip() for line in text.splitlines()]
    front_matter = _FRONT_MATTER.match("\n".join(lines) + "\n")
    start = front_matter[0].count("\n") if front_matter else 0
    root.content += lines[1 : max(start - 1, 0)]
    closing = ""  # what ends the fence or the comment that is open
    follows_text = False  # a line right after an item's own goes on with its sentence
    for number, line in enumerate(lines[start:], start + 1):
        if closing:
            path[-1].content.append(line)
            closing = "" if closing in line else closing
            continue
        node = _node_in(line, number) or _underlined(path[-1], line, number)
        if node:
            while len(path) > 1 and not _contains(path[-1], node):
                path.pop()
            path[-1].content.append(node)
            path.append(node)
            if len(path) > most_levels:
                raise TooDeep(number)
            follows_text = node.is_item
            continue
        fence = _FENCE.fullmatch(line)
        indent = len(line) - len(line.lstrip())
        if follows_text and indent > path[-1].indent and not fence and not re.match(r"\s*[*_>|]", line):
            path[-1].text += f" {line.strip()}"
            path[-1].source += f"\n{line}"
            continue
        while line and path[-1].is_item and indent <= path[-1].indent:
            path.pop()
        if not _RULE.fullmatch(line):
            path[-1].content.append(line)
        closing = (fence[1] or "-->") if fence else ""
        follows_text = False
    return root


def _node_in(line: str, number: int) -> OutlineNode | None:
    if heading := _HEADING.fullmatch(line):
        node = OutlineNode(re.sub(r"\s#+$", "", heading[2]), number)
        node.level = len(heading[1])
    elif (item := _ITEM.fullmatch(line)) and item[5] and not _RULE.fullmatch(line):
        node = OutlineNode(item[5], number)
        node.indent, node.number, node.box, node.is_optional = (
            len(item[1]),
            item[2] or "",
            item[3],
            bool(item[4]),
        )
    else:
        return None
    node.source = line
    return node


def _underlined(above: OutlineNode, line: str, number: int) -> OutlineNode | None:
    """A heading that is a lone line of text over `===` or `---`. It takes that line from the node above."""
    underline = _UNDERLINE.fullmatch(line)
    before, title = ["", "", *above.content[-2:]][-2:]
    if (
        not underline
        or above.is_item
        or before != ""
        or not isinstance(title, str)
        or not title[:1].isalnum()
    ):
        return None
    above.content.pop()
    node = OutlineNode(title, number - 1)
    node.level, node.source = 1 if underline[1] else 2, f"{title}\n{line}"
    return node


def _contains(outer: OutlineNode, inner: OutlineNode) -> bool:
    if inner.is_item:
        return not outer.is_item or inner.indent > outer.indent + 1
    return not outer.is_item and inner.level > outer.level

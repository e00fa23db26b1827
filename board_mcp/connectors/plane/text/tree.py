"""HTML, which anyone may have written, as a tree whose nodes know their place in the source."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby

MOST_DEPTH = 40
RUN = "#run"  # the tag of a made-up node around text that stands between blocks
BLOCKS = {
    "p",
    "div",
    "ul",
    "ol",
    "li",
    "pre",
    "blockquote",
    "hr",
    "table",
    "tr",
    "td",
    "th",
    "image-component",
}
BLOCKS |= {f"h{level}" for level in range(1, 7)}
_VOID = ("br", "hr", "img", "input", "col", "wbr", "meta", "link")
_HIDDEN = ("script", "style", "head", "template")


class HtmlNode:
    def __init__(
        self, tag: str, attributes: dict[str, str], children: list[HtmlNode], text: str = ""
    ) -> None:
        self.tag = tag  # empty for text
        self.attributes = attributes
        self.children = children
        self.text = text
        self.start = self.inner_start = self.inner_end = self.end = 0

    @property
    def kind(self) -> str:
        """The tag that Markdown has for it. The editor writes dividers and callouts as `div`."""
        if self.attributes.get("data-type") == "horizontalRule":
            return "hr"
        if self.attributes.get("data-block-type") == "callout-component":
            return "blockquote"
        return self.tag

    @property
    def tick(self) -> str:
        """As Markdown writes it; empty for what has no checkbox."""
        return {"true": "[x]", "": "[x]", "false": "[ ]"}.get(self.attributes.get("data-checked", "-"), "")

    def is_block(self) -> bool:
        return self.tag in BLOCKS or any(child.is_block() for child in self.children)

    def plain(self) -> str:
        return "\n" if self.tag == "br" else self.text + "".join(child.plain() for child in self.children)

    def within(self, *tags: str) -> Iterator[HtmlNode]:
        """The outermost descendants with these tags."""
        for child in self.children:
            yield from [child] if child.tag in tags else child.within(*tags)

    def blocks(self) -> Iterator[HtmlNode]:
        """Its children as blocks, without the bare `div` that Plane puts around several."""
        for is_block, group in groupby(self.children, HtmlNode.is_block):
            nodes = list(group)
            if not is_block:
                run = HtmlNode(RUN, {}, nodes)
                run.start, run.end = nodes[0].start, nodes[-1].end
                yield run
                continue
            for node in nodes:
                yield from node.blocks() if node.tag == "div" and not node.attributes else [node]


class Tree(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.source = html.replace("<![", "&lt;![")  # the parser raises on unknown marked sections
        self.root = HtmlNode("div", {}, [])
        self._open = [self.root]
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", self.source))]
        self.feed(self.source)
        self.close()
        self._end_text(len(self.source))
        self._close_from(0, len(self.source), len(self.source))

    def html(self, node: HtmlNode) -> str:
        return self.source[node.start : node.end]

    def _place(self) -> int:
        """Where the present tag or text begins, which is where the text before it ends."""
        line, column = self.getpos()
        place = self._line_starts[line - 1] + column
        self._end_text(place)
        return place

    def _end_text(self, place: int) -> None:
        for last in self._open[-1].children[-1:]:
            if not last.tag and not last.end:
                last.end = place

    def _close_from(self, depth: int, inner_end: int, end: int) -> None:
        for node in self._open[depth:]:
            node.inner_end = node.end = inner_end
        self._open[depth].end = end
        del self._open[depth:]

    def _close(self, tag: str, inner_end: int, end: int) -> None:
        depths = [depth for depth, node in enumerate(self._open) if depth and node.tag == tag]
        if depths:
            self._close_from(depths[-1], inner_end, end)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        start = self._place()
        if tag == "a" or (tag in ("p", "li", "td", "tr") and self._open[-1].tag == tag):
            self._close(tag, start, start)
        node = HtmlNode(tag, {name: value or "" for name, value in attrs}, [])
        node.start = start
        node.inner_start = node.inner_end = node.end = start + len(self.get_starttag_text() or "")
        self._open[-1].children.append(node)
        if tag not in _VOID and len(self._open) < MOST_DEPTH:
            self._open.append(node)

    def handle_endtag(self, tag: str) -> None:
        start = self._place()
        self._close(tag, start, self.source.find(">", start) + 1 or len(self.source))

    def handle_data(self, data: str) -> None:
        node = HtmlNode("", {}, [], data)
        node.start = self._place()
        if self._open[-1].tag not in _HIDDEN:
            self._open[-1].children.append(node)

"""Plane's HTML, which anyone may have written, to Markdown that `to_html` turns back into the same text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from html import escape
from html.parser import HTMLParser
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from board_mcp.connectors.plane.to_html import BLOCK_STARTS, SAFE_URL, bare_text, inline_html

MOST_DEPTH = 40
_VOID = ("br", "hr", "img", "input", "col", "wbr", "meta", "link")
_HIDDEN = ("script", "style", "head", "template")
_BLOCKS = {"p", "div", "ul", "ol", "li", "pre", "blockquote", "hr", "table", "tr", "td", "th"}
_BLOCKS |= {f"h{level}" for level in range(1, 7)}
_MARKS = {"strong": "**", "b": "**", "em": "*", "i": "*", "s": "~~", "del": "~~", "strike": "~~"}
_SPECIAL = re.compile(r"[\\`*~\[\]]|<(?=https?:|mailto:)|(?<![^\W_])_|_(?![^\W_])|!$")


class Node(NamedTuple):
    tag: str  # empty for text
    attributes: dict[str, str]
    children: list[Node]
    text: str = ""


class _Tree(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.root = Node("div", {}, [])
        self._open = [self.root]
        self.feed(html.replace("<![", "&lt;!["))  # the parser raises on unknown marked sections
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" or (tag in ("p", "li", "td", "tr") and self._open[-1].tag == tag):
            self.handle_endtag(tag)
        node = Node(tag, {name: value or "" for name, value in attrs}, [])
        self._open[-1].children.append(node)
        if tag not in _VOID and len(self._open) < MOST_DEPTH:
            self._open.append(node)

    def handle_endtag(self, tag: str) -> None:
        places = [at for at, node in enumerate(self._open) if at and node.tag == tag]
        if places:
            del self._open[places[-1] :]

    def handle_data(self, data: str) -> None:
        if self._open[-1].tag not in _HIDDEN:
            self._open[-1].children.append(Node("", {}, [], data))


def _plain(node: Node) -> str:
    return "\n" if node.tag == "br" else node.text + "".join(map(_plain, node.children))


def _is_block(node: Node) -> bool:
    return node.tag in _BLOCKS or any(map(_is_block, node.children))


def _within(node: Node, *tags: str) -> Iterator[Node]:
    for child in node.children:
        yield from [child] if child.tag in tags else _within(child, *tags)


def _ticks(code: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", code)), default=0) + 1)


def _prefixed(text: str, first: str, others: str) -> str:
    head, *rest = text.split("\n")
    return "\n".join([(first + head).rstrip(), *(others + line if line else others.strip() for line in rest)])


def _as_prose(line: str) -> str:
    """A line that would begin a block gets a backslash."""
    starts_block = any(start.match(line) for start in BLOCK_STARTS)
    return re.sub(r"^\d*", r"\g<0>\\", line, count=1) if starts_block else line


class Reading:
    """`markdown`, and in `embeds` the HTML of its mentions and uploaded images, for writing it back."""

    def __init__(self, html: str, name_of: Callable[[str], str]) -> None:
        self._name_of = name_of
        self._addresses: dict[int, str] = {}  # by node
        self.embeds: dict[str, str] = {}
        self.markdown = self._blocks(_Tree(html).root)

    def _blocks(self, parent: Node, *, tight: bool = False) -> str:
        parts: list[str] = []
        for is_block, nodes in groupby(parent.children, _is_block):
            if is_block:
                for node in nodes:
                    follows_closely = tight and node.tag in ("ul", "ol")
                    parts += (
                        ["\n" if follows_closely else "\n\n", text] if (text := self._block(node)) else []
                    )
            elif text := self._prose(list(nodes)):
                parts += ["\n\n", text]
        return "".join(parts[1:])

    def _block(self, node: Node) -> str:
        if node.tag == "hr":
            return "---"
        if node.tag == "pre":
            code, inner = _plain(node), next(_within(node, "code"), node)
            language = re.search(r"language-([\w+#.-]+)", inner.attributes.get("class", ""))
            return f"{_ticks(code, 3)}{language[1] if language else ''}\n{code}\n{_ticks(code, 3)}"
        if re.fullmatch("h[1-6]", node.tag):
            title = self._prose(node.children, " ")
            return title and f"{'#' * int(node.tag[1])} {title}"
        if node.tag in ("ul", "ol"):
            return self._list(node)
        if node.tag == "table":
            return self._table(node)
        text = self._blocks(node)
        return _prefixed(text, "> ", "> ") if node.tag == "blockquote" and text else text

    def _list(self, node: Node) -> str:
        start = re.fullmatch("[0-9]{1,8}", node.attributes.get("start", ""))
        children = (child for child in node.children if child.tag or child.text.strip())
        lines = []
        for number, item in enumerate(children, int(start[0]) if start else 1):
            marker = f"{number}. " if node.tag == "ol" else "- "
            tick = {"true": "[x] ", "": "[x] ", "false": "[ ] "}.get(
                item.attributes.get("data-checked", "-"), ""
            )
            text = self._blocks(item if item.tag == "li" else Node("li", {}, [item]), tight=True)
            text = "\\" + text if re.match(r"\[[ xX]\](\s|$)", text) else text
            lines.append(_prefixed(text, marker + tick, " " * len(marker)))
        return "\n".join(lines)

    def _table(self, node: Node) -> str:
        rows = [
            [self._prose(cell.children, " ").replace("|", "\\|") for cell in _within(row, "td", "th")]
            for row in _within(node, "tr")
        ]
        rows = [row for row in rows if row]
        if not rows:
            return self._blocks(node)
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))

    def _prose(self, nodes: list[Node], line_break: str = "\n") -> str:
        """The lightest spelling that reads back as the same text, with the same links."""
        parent = Node("span", {}, nodes)
        text, links = "".join(_plain(parent).split()), [_url(link, "href") for link in _within(parent, "a")]
        for escaping, marking in ((False, True), (True, True), (True, False)):
            lines = self._inline(parent, escaping, marking).strip().split("\n")
            spelled = (_as_prose(line.strip()) if line_break == "\n" else line.strip() for line in lines)
            markdown = line_break.join(spelled)
            html = "".join(inline_html(part, self.embeds) for part in markdown.split("\n\n"))
            written = set(re.findall(r'href="([^"]*)"', html))
            if bare_text(html) == text and all(escape(link) in written for link in links if link):
                break
        return markdown

    def _inline(self, node: Node, escaping: bool, marking: bool) -> str:
        if not node.tag:
            text = re.sub(r"[^\S\n]+", " ", node.text)
            return _SPECIAL.sub(r"\\\g<0>", text) if escaping else text
        if node.tag == "br":
            return "\n"
        if node.tag == "img" or node.tag.endswith("-component"):
            return self._embed(node) + _plain(node)
        if node.tag == "code" and marking and (code := _plain(node).replace("\n", " ")).strip():
            pad = " " if "`" in (code[0], code[-1]) or code[0] == code[-1] == " " else ""
            return f"{_ticks(code, 1)}{pad}{code}{pad}{_ticks(code, 1)}"
        inner = "".join(self._inline(child, escaping, marking) for child in node.children)
        core = inner.strip()
        if node.tag == "a" and (url := _url(node, "href")) and core:
            link = f"[{core}]({url})".replace("\n", " ")
            return inner.replace(core, url if core == url and not escaping else link, 1)
        if node.tag in _MARKS and marking and core and "\n" not in core:
            return inner.replace(core, f"{_MARKS[node.tag]}{core}{_MARKS[node.tag]}", 1)
        return inner + "\n" if node.tag in _BLOCKS else inner

    def _embed(self, node: Node) -> str:
        if node.tag == "img" and (url := _url(node, "src")):
            return f"![{re.sub(r'[^A-Za-z0-9 .-]', '', node.attributes.get('alt', ''))}]({url})"
        named = (f' {name}="{escape(value)}"' for name, value in node.attributes.items() if _is_kept(name))
        tag = re.sub("[^a-z-]", "", node.tag)
        html = f"<{tag}{''.join(named)}>" + ("" if tag == "img" else f"</{tag}>")
        if node.attributes.get("entity_name") == "user_mention":
            mention = "@" + self._name_of(node.attributes.get("entity_identifier", ""))
            self.embeds[mention] = html
            return mention
        address = self._addresses.setdefault(id(node), f"plane:{len(self._addresses) + 1}")
        self.embeds[address] = html
        return f"![{tag.removesuffix('-component')}]({address})"


def _is_kept(attribute: str) -> bool:
    return bool(re.fullmatch(r"(?!on)[\w-]+", attribute))


def _url(node: Node, attribute: str) -> str:
    url = re.sub(r"[\s()]", lambda found: quote(found[0]), node.attributes.get(attribute, "").strip())
    return url if SAFE_URL.fullmatch(url) else ""

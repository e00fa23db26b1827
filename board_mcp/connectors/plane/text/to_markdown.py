"""Plane's HTML, which anyone may have written, to Markdown that `to_html` turns back into the same text."""

from __future__ import annotations

import re
from collections.abc import Callable
from html import escape
from urllib.parse import quote

from board_mcp.connectors.plane.text.to_html import BLOCK_STARTS, SAFE_URL, bare_text, inline_html
from board_mcp.connectors.plane.text.tree import BLOCKS, RUN, HtmlNode, Tree

_LISTS = ("ul", "ol")
_MARKS = {"strong": "**", "b": "**", "em": "*", "i": "*", "s": "~~", "del": "~~", "strike": "~~"}
_SPECIAL = re.compile(r"[\\`*~\[\]]|<(?=https?:|mailto:)|(?<![^\W_])_|_(?![^\W_])|!$")


def _ticks(code: str, least: int) -> str:
    return "`" * max(least, max(map(len, re.findall("`+", code)), default=0) + 1)


def _prefixed(text: str, first: str, others: str) -> str:
    head, *rest = text.split("\n")
    return "\n".join([(first + head).rstrip(), *(others + line if line else others.strip() for line in rest)])


def _with_ticks_as_text(node: HtmlNode) -> HtmlNode:
    """A table cell holds one line of Markdown, and so no list."""
    tick = [HtmlNode("", {}, [], f"{node.tick} ")] if node.tick else []
    return HtmlNode(node.tag, node.attributes, [*tick, *map(_with_ticks_as_text, node.children)], node.text)


def _as_prose(line: str) -> str:
    """A line that would begin a block gets a backslash."""
    starts_block = any(start.match(line) for start in BLOCK_STARTS)
    return re.sub(r"^\d*", r"\g<0>\\", line, count=1) if starts_block else line


class MarkdownReading:
    """`markdown`, and in `embeds` the HTML of its mentions and uploaded images, for writing it back."""

    def __init__(self, html: str, name_of: Callable[[str], str]) -> None:
        self._name_of = name_of
        self._addresses: dict[str, str] = {}  # by HTML
        self.embeds: dict[str, str] = {}
        self.tree = Tree(html)
        self.markdown = self._blocks(self.tree.root)

    def block_texts(self, nodes: list[HtmlNode]) -> list[str]:
        """A list that follows one of its kind gets the other marker, or the two would read as one."""
        texts, last_kind, other_marker = [], "", False
        for node in nodes:
            is_other = node.kind == last_kind and not other_marker
            texts.append(self._list(node, other_marker=is_other) if node.tag in _LISTS else self.block(node))
            if texts[-1]:
                last_kind, other_marker = node.kind, is_other
        return texts

    def _blocks(self, parent: HtmlNode, *, tight: bool = False) -> str:
        nodes = list(parent.blocks())
        parts: list[str] = []
        for node, text in zip(nodes, self.block_texts(nodes)):
            if text:
                parts += ["\n" if tight and node.tag in _LISTS else "\n\n", text]
        return "".join(parts[1:])

    def block(self, node: HtmlNode) -> str:
        if node.tag == RUN:
            return self._prose(node.children)
        if node.tag == "image-component":
            return self._prose([node])
        if node.kind == "hr":
            return "---"
        if node.tag == "pre":
            code, inner = node.plain(), next(node.within("code"), node)
            language = re.search(r"language-([\w+#.-]+)", inner.attributes.get("class", ""))
            return f"{_ticks(code, 3)}{language[1] if language else ''}\n{code}\n{_ticks(code, 3)}"
        if re.fullmatch("h[1-6]", node.tag):
            title = self._prose(node.children, " ")
            return title and f"{'#' * int(node.tag[1])} {title}"
        if node.tag in _LISTS:
            return self._list(node)
        if node.tag == "table":
            return self._table(node)
        text = self._blocks(node)
        return _prefixed(text, "> ", "> ") if node.kind == "blockquote" and text else text

    def _list(self, node: HtmlNode, *, other_marker: bool = False) -> str:
        start = re.fullmatch("[0-9]{1,8}", node.attributes.get("start", ""))
        children = (child for child in node.children if child.tag or child.text.strip())
        bullet, stop = "*)" if other_marker else "-."
        lines = []
        for number, item in enumerate(children, int(start[0]) if start else 1):
            marker = f"{number}{stop} " if node.tag == "ol" else f"{bullet} "
            text = self._blocks(item if item.tag == "li" else HtmlNode("li", {}, [item]), tight=True)
            text = "\\" + text if re.match(r"\[[ xX]\](\s|$)", text) else text
            lines.append(_prefixed(text, marker + (item.tick and f"{item.tick} "), " " * len(marker)))
        return "\n".join(lines)

    def _table(self, node: HtmlNode) -> str:
        rows = [[self.cell(cell) for cell in row.within("td", "th")] for row in node.within("tr")]
        rows = [row for row in rows if row]
        if not rows:
            return self._blocks(node)
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))

    def cell(self, node: HtmlNode) -> str:
        return self._prose([_with_ticks_as_text(node)], " ").replace("|", "\\|")

    def _prose(self, nodes: list[HtmlNode], line_break: str = "\n") -> str:
        """The lightest spelling that reads back as the same text, with the same links."""
        parent = HtmlNode("span", {}, nodes)
        text, links = "".join(parent.plain().split()), [_url(link, "href") for link in parent.within("a")]
        for escaping, marking in ((False, True), (True, True), (True, False)):
            lines = self._inline(parent, escaping, marking).strip().split("\n")
            lines = [line.strip() for line in lines]
            spelled = map(_as_prose, lines) if line_break == "\n" else filter(None, lines)
            markdown = line_break.join(spelled)
            html = "".join(inline_html(part, self.embeds) for part in markdown.split("\n\n"))
            written = set(re.findall(r'href="([^"]*)"', html))
            if bare_text(html) == text and all(escape(link) in written for link in links if link):
                break
        return markdown

    def _inline(self, node: HtmlNode, escaping: bool, marking: bool) -> str:
        if not node.tag:
            text = re.sub(r"[^\S\n]+", " ", node.text)
            return _SPECIAL.sub(r"\\\g<0>", text) if escaping else text
        if node.tag == "br":
            return "\n"
        if node.tag == "img" or node.tag.endswith("-component"):
            return self._embed(node) + node.plain()
        if node.tag == "code" and marking and (code := node.plain().replace("\n", " ")).strip():
            pad = " " if "`" in (code[0], code[-1]) or code[0] == code[-1] == " " else ""
            return f"{_ticks(code, 1)}{pad}{code}{pad}{_ticks(code, 1)}"
        inner = "".join(self._inline(child, escaping, marking) for child in node.children)
        core = inner.strip()
        if node.tag == "a" and (url := _url(node, "href")) and core:
            link = f"[{core}]({url})".replace("\n", " ")
            return inner.replace(core, url if core == url and ":" in url and not escaping else link, 1)
        if node.tag in _MARKS and marking and core and "\n" not in core:
            return inner.replace(core, f"{_MARKS[node.tag]}{core}{_MARKS[node.tag]}", 1)
        return inner + "\n" if node.tag in BLOCKS else inner

    def _embed(self, node: HtmlNode) -> str:
        if node.tag == "img" and (url := _url(node, "src")):
            return f"![{re.sub(r'[^A-Za-z0-9 .-]', '', node.attributes.get('alt', ''))}]({url})"
        named = (f' {name}="{escape(value)}"' for name, value in node.attributes.items() if _is_kept(name))
        tag = re.sub("[^a-z-]", "", node.tag)
        html = f"<{tag}{''.join(named)}>" + ("" if tag == "img" else f"</{tag}>")
        if node.attributes.get("entity_name") == "user_mention":
            mention = "@" + self._name_of(node.attributes.get("entity_identifier", ""))
            self.embeds[mention] = html
            return mention
        address = self._addresses.setdefault(html, f"plane:{len(self._addresses) + 1}")
        self.embeds[address] = html
        return f"![{tag.removesuffix('-component')}]({address})"


def _is_kept(attribute: str) -> bool:
    return bool(re.fullmatch(r"(?!on)[\w-]+", attribute))


def _url(node: HtmlNode, attribute: str) -> str:
    url = re.sub(r"[\s()]", lambda found: quote(found[0]), node.attributes.get(attribute, "").strip())
    return url if SAFE_URL.fullmatch(url) else ""

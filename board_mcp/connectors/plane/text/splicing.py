"""Writing back a description that was read as Markdown and edited.

Markdown cannot say all that Plane's editor can. So every block whose Markdown is unchanged keeps Plane's own HTML,
wherever it has moved. Inside an edited list, quote, callout or table, the same holds for each item, row and cell.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from board_mcp.connectors.plane.text.to_html import split_blocks, to_html
from board_mcp.connectors.plane.text.to_markdown import MarkdownReading
from board_mcp.connectors.plane.text.tree import RUN, HtmlNode, Tree

_CELLS = ("td", "th")
_LEAVES = re.compile("p|h[1-6]")


class Splice:
    """`html` is the new description; `lost` names what the edited blocks had that Markdown does not show."""

    def __init__(self, old: MarkdownReading, markdown: str, mentions: Mapping[str, str]) -> None:
        self._old = old
        self.lost: set[str] = set()
        nodes = list(old.tree.root.blocks())
        texts = ["\n\n".join(split_blocks(text)) for text in old.block_texts(nodes)]
        wanted = _regrouped(split_blocks(markdown), texts)

        def written(place: int, before: HtmlNode | None) -> str:
            tree = Tree(to_html(wanted[place], {**mentions, **old.embeds}))
            made = list(tree.root.blocks())
            return self._merged(before, made[0], tree) if len(made) == 1 else tree.source

        self.html = (self._sequence(nodes, texts, wanted, written) if wanted else "") or "<p></p>"

    def _sequence(
        self,
        nodes: list[HtmlNode],
        texts: list[str],
        wanted: list[str],
        written: Callable[[int, HtmlNode | None], str],
    ) -> str:
        """`written` gives the HTML of a changed text, by its place and the node that it takes the place of."""
        shown = [place for place, text in enumerate(texts) if text]
        earlier = [None if at is None else shown[at] for at in _aligned([texts[at] for at in shown], wanted)]
        # What Markdown does not show, such as an empty paragraph, stays after the block that it followed.
        unshown: dict[int | None, str] = defaultdict(str)
        staying, anchor = set(earlier), None
        for place, node in enumerate(nodes):
            if not texts[place]:
                unshown[anchor] += self._old.tree.html(node)
            elif place in staying:
                anchor = place
        parts = [unshown[None]]
        for place, (text, was) in enumerate(zip(wanted, earlier)):
            if was is None:
                parts.append(written(place, None))
            elif texts[was] == text:
                parts += [self._old.tree.html(nodes[was]), unshown[was]]
            else:
                parts += [written(place, nodes[was]), unshown[was]]
        return "".join(parts)

    def _merged(self, old: HtmlNode | None, new: HtmlNode, tree: Tree) -> str:
        """The new node's content, in as much of the old one's HTML as still fits."""
        if old is None:
            return tree.html(new)
        old_parts, new_parts = _parts(old), _parts(new)
        if not _is_alike(old, new) or not old_parts or not new_parts:
            self._note_losses(old)
            keeps_tag = _is_alike(old, new) and (old.tag in _CELLS or _LEAVES.fullmatch(old.tag))
            inner = tree.source[new.inner_start : new.inner_end]
            return self._around(old, old.inner_start, old.inner_end, inner) if keeps_tag else tree.html(new)

        def written(place: int, before: HtmlNode | None) -> str:
            html = self._merged(before, new_parts[place], tree)
            is_headerless = old.tag == "table" and not any(old.within("th"))
            return re.sub("(</?)th>", r"\1td>", html) if is_headerless else html

        texts = [self._text(part) for part in old_parts]
        inner = self._sequence(old_parts, texts, [self._text(part) for part in new_parts], written)
        html = self._around(old, old_parts[0].start, old_parts[-1].end, inner)
        return _ticked(html, new.attributes["data-checked"]) if old.tick != new.tick else html

    def _text(self, node: HtmlNode) -> str:
        """An empty item or cell still has its place."""
        if node.tag == "tr":
            return "|" + "|".join(map(self._old.cell, node.within(*_CELLS)))
        if node.tag in _CELLS:
            return "|" + self._old.cell(node)
        return f"-{node.tick}{self._old.block(node)}" if node.tag == "li" else self._old.block(node)

    def _around(self, old: HtmlNode, start: int, end: int, inner: str) -> str:
        source = self._old.tree.source
        return source[old.start : start] + inner + source[end : old.end]

    def _note_losses(self, old: HtmlNode) -> None:
        html = self._old.tree.html(old)
        if any(old.within("u")):
            self.lost.add("underlining")
        if any(re.search("color", self._old.tree.html(span)) for span in old.within("span")):
            self.lost.add("colours")
        if old.tag in _CELLS and (len(list(old.blocks())) > 1 or "<li" in html):
            self.lost.add("the lists and paragraphs of a table cell")


def _parts(node: HtmlNode) -> list[HtmlNode]:
    """What can be kept or replaced one by one."""
    if node.kind in ("ul", "ol"):
        return [child for child in node.children if child.tag == "li"]
    if node.kind in ("table", "tr"):
        return list(node.within("tr") if node.kind == "table" else node.within(*_CELLS))
    if node.kind == "li" and node.tick:
        # The editor puts a ticked item's checkbox in a `label`, and its content in a `div`.
        node = next((child for child in node.children if child.tag == "div" and not child.attributes), node)
    elif node.kind not in ("li", "blockquote"):
        return []
    parts = list(node.blocks())
    is_plain = all(part.tag != RUN for part in parts) and len(parts) == len(node.children)
    return parts if is_plain else []


def _is_alike(old: HtmlNode, new: HtmlNode) -> bool:
    if old.tag in _CELLS:
        return new.tag in _CELLS
    same_start = old.attributes.get("start", "1") == new.attributes.get("start", "1")
    has_ticks = [bool(node.tick) or node.attributes.get("data-type") == "taskList" for node in (old, new)]
    return old.kind == new.kind and same_start and has_ticks[0] == has_ticks[1]


def _ticked(item: str, checked: str) -> str:
    item = re.sub('data-checked(="[a-z]*")?', f'data-checked="{checked}"', item, count=1)
    box = '<input type="checkbox" checked="">' if checked == "true" else '<input type="checkbox">'
    return re.sub("^(<li[^>]*><label[^>]*>)<input[^>]*>", rf"\1{box}", item)


def _regrouped(blocks: list[str], old_texts: list[str]) -> list[str]:
    """One node can read as several blocks, such as a paragraph with two line breaks in a row."""
    groups: dict[str, list[list[str]]] = defaultdict(list)
    for group in map(split_blocks, dict.fromkeys(old_texts)):
        if len(group) > 1:
            groups[group[0]].append(group)
    texts, at = [], 0
    while at < len(blocks):
        fitting = [len(group) for group in groups[blocks[at]] if blocks[at : at + len(group)] == group]
        size = max(fitting, default=1)
        texts.append("\n\n".join(blocks[at : at + size]))
        at += size
    return texts


def _aligned(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """For each new text, the place of the old one that it equals or, failing that, that it replaces."""
    earlier: list[int | None] = [None] * len(new)
    first, old_end, new_end = 0, len(old), len(new)
    while first < min(old_end, new_end) and old[first] == new[first]:
        earlier[first] = first
        first += 1
    while first < min(old_end, new_end) and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
        earlier[new_end] = old_end
    unused: dict[str, deque[int]] = defaultdict(deque)
    for place in range(first, old_end):
        unused[old[place]].append(place)
    for place in range(first, new_end):
        if unused[new[place]]:
            earlier[place] = unused[new[place]].popleft()
    free = {place for places in unused.values() for place in places}
    following = first
    for place in range(first, new_end):
        if earlier[place] is None and following in free:
            # Where texts were also added or removed, the most similar one nearby is the one that was edited.
            nearby = [at for at in range(following, following + 4) if at in free]
            best = max(nearby, key=lambda at: _shared_words(old[at], new[place]))
            rivals = [at for at in range(place + 1, min(place + 4, new_end)) if earlier[at] is None]
            if all(
                _shared_words(old[best], new[at]) <= _shared_words(old[best], new[place]) for at in rivals
            ):
                earlier[place] = best
                free.remove(best)
        if (was := earlier[place]) is not None:
            following = was + 1
    return earlier


def _shared_words(first: str, second: str) -> int:
    return len(set(re.findall(r"\w+|\S", first)) & set(re.findall(r"\w+|\S", second)))

"""Markdown to the HTML of Plane's editor. All text is escaped: nothing that is typed becomes a tag.

Unlike CommonMark, a newline is a line break, and `__init__`, `2*3*4` and `src/*.py` stay as they are.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from html import escape, unescape

MOST_NESTING = 20
# Plane strips other schemes. A path or an anchor leads to its own pages.
SAFE_URL = re.compile(r"(?:https?://|mailto:|tel:|\.{0,2}/(?![/\\])|#)\S+", re.IGNORECASE)

_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,}) *([\w+#.-]*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(\S.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r" {0,3}([-*+]|\d{1,9}[.)])(?: {1,4}(?=\S)| |$)")
_TICK = re.compile(r"\[([ xX])\](?: +|$)")
_UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+$")
BLOCK_STARTS = (_FENCE, _HEADING, _RULE, _QUOTE, _ITEM, _UNDER_HEADER)

_TOKEN = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])"
    r"|(?P<ticks>`+)(?!`)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)|`+"
    r"|(?P<image>!?)\[(?P<label>(?:\\.|[^\[\]\\])*)\]\((?P<url>(?:[^\s()]|\([^\s()]*\))+)\)"
    r"|<(?P<address>(?:https?://|mailto:)[^\s<>]+)>"
    r"|(?<!\w)(?P<bare>https?://[^\s<>\[\]()\\*`\"]*[\w/=])"
    r"|(?<![\w.])(?P<mention>@[\w.-]*\w)"
    r"|(?P<marks>\*+|_+|~+)",
    re.DOTALL,
)
_TAGS = {"*": ("em",), "_": ("em",), "**": ("strong",), "***": ("strong", "em"), "~~": ("s",)}


def to_html(markdown: str, embeds: Mapping[str, str] | None = None) -> str:
    """`embeds` has the HTML for what Markdown cannot say: by `@name`, or by an image's address."""
    return _Writer(embeds or {}).blocks(re.split(r"\r\n?|\n", markdown), 0) or "<p></p>"


def split_blocks(markdown: str) -> list[str]:
    """The Markdown of each outermost block."""
    lines, writer = re.split(r"\r\n?|\n", markdown), _Writer({})
    blocks, at = [], 0
    while at < len(lines):
        end = writer.block(lines, at, 0)[1] if lines[at].strip() else at + 1
        blocks.append("\n".join(lines[at:end]).rstrip(" \n"))
        at = end
    return [block for block in blocks if block.strip()]


def inline_html(markdown: str, embeds: Mapping[str, str]) -> str:
    return _Writer(embeds).inline(markdown)


def bare_text(html: str, between: str = "") -> str:
    """For comparing: the words that well-formed HTML shows."""
    return between.join(unescape(re.sub(r"<[^<>]*>", between, html)).split())


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _run(lines: list[str], start: int, goes_on: Callable[[int], object]) -> int:
    """Where the lines from `start` stop going on."""
    return next((at for at in range(start, len(lines)) if not goes_on(at)), len(lines))


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _starts_table(lines: list[str], at: int) -> bool:
    return "|" in lines[at] and at + 1 < len(lines) and bool(_UNDER_HEADER.match(lines[at + 1]))


class _Writer:
    def __init__(self, embeds: Mapping[str, str]) -> None:
        self._embeds = embeds

    def blocks(self, lines: list[str], depth: int) -> str:
        parts, at = [], 0
        while at < len(lines):
            html, at = self.block(lines, at, depth) if lines[at].strip() else ("", at + 1)
            parts.append(html)
        return "".join(parts)

    def block(self, lines: list[str], at: int, depth: int) -> tuple[str, int]:
        line, may_nest = lines[at], depth < MOST_NESTING
        if fence := _FENCE.match(line):
            closing = re.compile(f" {{0,3}}{fence[1]}+ *$")
            end = _run(lines, at + 1, lambda n: not closing.match(lines[n]))
            code = [text[min(_indent(line), _indent(text)) :] for text in lines[at + 1 : end]]
            return _code(code, fence[2]), end + 1
        if line.startswith(("    ", "\t")):
            end = _run(lines, at, lambda n: lines[n].startswith(("    ", "\t")))
            return _code([text[1 if text[0] == "\t" else 4 :] for text in lines[at:end]], ""), end
        if heading := _HEADING.match(line):
            return f"<h{len(heading[1])}>{self.inline(heading[2].strip())}</h{len(heading[1])}>", at + 1
        if _RULE.match(line):
            return "<hr>", at + 1
        if may_nest and _QUOTE.match(line):
            end = _run(lines, at, lambda n: _QUOTE.match(lines[n]))
            quoted = [text.partition(">")[2].removeprefix(" ") for text in lines[at:end]]
            return f"<blockquote>{self.blocks(quoted, depth + 1)}</blockquote>", end
        if may_nest and _ITEM.match(line):
            return self._list(lines, at, depth)
        if _starts_table(lines, at):
            end = _run(lines, at + 2, lambda n: "|" in lines[n] and not _ITEM.match(lines[n]))
            rows = [self._row("th", line), *(self._row("td", text) for text in lines[at + 2 : end])]
            return f"<table><tbody>{''.join(rows)}</tbody></table>", end

        def is_prose(n: int) -> bool:
            starts_block = any(start.match(lines[n]) for start in BLOCK_STARTS) or _starts_table(lines, n)
            return bool(lines[n].strip()) and not starts_block

        end = _run(lines, at + 1, is_prose)
        prose = "\n".join(text.strip() for text in lines[at:end])
        return f"<p>{self.inline(prose)}</p>", end

    def _row(self, tag: str, line: str) -> str:
        cells = (f"<{tag}><p>{self.inline(cell)}</p></{tag}>" for cell in _cells(line))
        return f"<tr>{''.join(cells)}</tr>"

    def _list(self, lines: list[str], at: int, depth: int) -> tuple[str, int]:
        items, kind, opening = [], None, ""
        while at < len(lines) and (item := _ITEM.match(lines[at])) and not _RULE.match(lines[at]):
            is_numbered, outer = item[1][0].isdecimal(), _indent(lines[at])
            tick = None if is_numbered else _TICK.match(lines[at], item.end())
            if kind is None:
                kind = is_numbered, bool(tick), item[1][-1]
                opening = f' start="{int(item[1][:-1])}"' if is_numbered and int(item[1][:-1]) != 1 else ""
                opening = ' data-type="taskList"' if tick else opening
            elif kind != (is_numbered, bool(tick), item[1][-1]):
                break
            inner = [lines[at][(tick or item).end() :]]
            at += 1
            while at < len(lines):
                text = "    " + lines[at][1:] if lines[at][:1] == "\t" else lines[at]
                if text.strip() and _indent(text) < outer + 2:
                    break
                inner.append(text[min(item.end(), _indent(text)) :])
                at += 1
            checked = f' data-type="taskItem" data-checked="{str(tick[1] != " ").lower()}"' if tick else ""
            items.append(f"<li{checked}>{self.blocks(inner, depth + 1) or '<p></p>'}</li>")
        tag = "ol" if kind and kind[0] else "ul"
        return f"<{tag}{opening}>{''.join(items)}</{tag}>", at

    def inline(self, text: str, *, in_link: bool = False) -> str:
        parts: list[str] = []
        opened: dict[str, int] = {}  # the place in `parts` of each mark that waits for its end
        done = 0
        for token in _TOKEN.finditer(text):
            parts.append(_text(text[done : token.start()]))
            done = token.end()
            if token["marks"]:
                parts += _marks(token, parts, opened)
            else:
                parts.append(self._span(token, in_link))
        return "".join(parts) + _text(text[done:])

    def _span(self, token: re.Match[str], in_link: bool) -> str:
        if code := token["code"]:
            is_padded = code[0] == code[-1] == " " and code.strip()
            return f"<code>{_text(code[1:-1] if is_padded else code)}</code>"
        url = token["url"] or token["address"] or token["bare"]
        if (embed := token["mention"] or (token["image"] and url)) and embed in self._embeds:
            return self._embeds[embed]
        if not url or in_link or not SAFE_URL.fullmatch(url):
            return _text(token["escaped"] or token[0])
        if token["image"]:
            return f'<img src="{escape(url)}" alt="{escape(token["label"])}">'
        label = self.inline(token["label"], in_link=True) if token["label"] else _text(url)
        return f'<a href="{escape(url)}">{label}</a>'


def _marks(token: re.Match[str], parts: list[str], opened: dict[str, int]) -> Iterator[str]:
    marks, (first, last) = token[0], token.span()
    before, after = token.string[max(first - 1, 0) : first], token.string[last : last + 1]
    is_single = len(marks) == 1
    may_close = before.strip() and not (is_single and after.isalnum())
    may_open = after.strip() and not (is_single and (before.isalnum() or before in ("/", ".")))
    closes_both = marks == "***" and marks not in opened and {"*", "**"} <= set(opened)
    closed = sorted(("*", "**"), key=lambda mark: -opened[mark]) if closes_both else [marks]
    if may_close and closed[0] in opened:
        for mark in closed:
            start = opened[mark]
            parts[start] = "".join(f"<{tag}>" for tag in _TAGS[mark])
            yield "".join(f"</{tag}>" for tag in reversed(_TAGS[mark]))
            for inner in [inner for inner, at in opened.items() if at >= start]:
                del opened[inner]
    else:
        if may_open and marks in _TAGS:
            opened[marks] = len(parts)
        yield marks


def _text(text: str) -> str:
    return escape(text, quote=False).replace("\n", "<br>")


def _code(lines: list[str], language: str) -> str:
    named, code = f' class="language-{language}"' if language else "", "\n".join(lines)
    return f"<pre><code{named}>{escape(code, quote=False)}</code></pre>"

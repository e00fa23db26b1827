"""Merges a changelog by its entries, so that two cards which each add one do not conflict.

A changelog is read as sections under headings. A section has blocks, and then its subsections. A block is an entry of
a list with all that is indented under it, or a paragraph.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_NAME = re.compile(
    r"(?i)(^|/)(change[-_]?log|changes|history|news|releases|release[-_ ]?notes|whatsnew)"
    r"(\.(md|markdown|rst|txt|adoc))?$"
)
_ENTRY = re.compile(r" {0,3}([-*+•]|\d+[.)])\s")
_LINK = re.compile(r"\[[^\]]+\]: |\.\. _")
_HASHES = re.compile(r"(#{1,6}|={1,6}) +\S")
_UNDERLINE = re.compile(r"([-=~^*+#])\1{2,}\s*$")
_BARE_VERSION = re.compile(r"(?i)(unreleased|(version |v)?\d+\.\d+\S*( +[-–(/].*)?):?\s*$")
_VERSION = re.compile(r"(?i)\d+\.\d+|\d{4}-\d\d-\d\d")
_UNRELEASED = re.compile(r"(?i)unreleased|upcoming|in development|\btbd\b")


class SectionReleased(Exception):
    """One side added to a section that the other has released."""


@dataclass
class Block:
    lines: list[str]
    gap: int  # blank lines before it

    @property
    def text(self) -> str:
        return " ".join("".join(self.lines).split())

    @property
    def is_entry(self) -> bool:
        return bool(_ENTRY.match(self.lines[0]))


@dataclass
class Part:
    heading: Block
    level: int
    blocks: list[Block] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.heading.lines[0].strip() if self.heading.lines else ""

    def walk(self, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Part]]:
        yield (*above, self.name), self
        for part in self.parts:
            yield from part.walk((*above, self.name))


def is_changelog(name: str) -> bool:
    return bool(_NAME.search(name))


def merge_changelog(base: bytes, target: bytes, card: bytes) -> bytes | None:
    """The target's text with the card's new entries. None where the card did more than add."""
    texts = [text.decode("utf-8", "surrogateescape") for text in (base, target, card)]
    old, theirs, ours = map(_read, texts)
    if _adds_to_released(old, ours, theirs) or _adds_to_released(old, theirs, ours):
        raise SectionReleased
    has_namesakes = any(
        len({inner.name for inner in part.parts}) < len(part.parts) for _, part in _changed(old, ours)
    )
    if (
        has_namesakes
        or _contents(old) - _contents(ours)
        or not _add(old, theirs, ours, _gap_in(ours, theirs))
    ):
        return None
    line_end = "\r\n" if "\r\n" in texts[1] else "\n"
    lines = [line.rstrip("\r\n") + line_end for line in _written(theirs)]
    ending = texts[1][len(texts[1].rstrip("\r\n")) :] or line_end
    return ("".join(lines).rstrip("\r\n") + ending).encode("utf-8", "surrogateescape")


def _read(text: str) -> Part:
    open_parts, styles = [Part(Block([], 0), 0)], list[str]()
    lines, gap, is_in_fence = re.findall(r"[^\n]*\n|[^\n]+", text), 0, False
    while lines:
        line, blocks = lines.pop(0), open_parts[-1].blocks
        if not line.strip() and not is_in_fence:
            gap += 1
            continue
        style = "" if is_in_fence else _heading_style(line, lines[0] if lines else "")
        if style:
            heading = Block([line, lines.pop(0)] if style.startswith("underlined") else [line], gap)
            styles += [] if style in styles else [style]
            level = len(style) if style[0] in "#=" else styles.index(style) + 1
            while open_parts[-1].level >= level:
                open_parts.pop()
            open_parts[-1].parts.append(Part(heading, level))
            open_parts.append(open_parts[-1].parts[-1])
        elif blocks and (is_in_fence or _continues(blocks[-1], line, gap)):
            blocks[-1].lines += [*["\n"] * gap, line]
        else:
            blocks.append(Block([line], gap))
        is_in_fence ^= line.lstrip().startswith("```") and line.count("```") == 1
        gap = 0
    return open_parts[0]


def _heading_style(line: str, following: str) -> str:
    if hashes := _HASHES.match(line):
        return hashes[1]
    if _UNDERLINE.match(following) and not _ENTRY.match(line) and not _UNDERLINE.match(line):
        return f"underlined {following[0]}"
    is_status = _UNRELEASED.fullmatch(line.strip())  # as under a version's heading
    return "bare" if _BARE_VERSION.match(line) and not is_status else ""


def _continues(block: Block, line: str, gap: int) -> bool:
    if block.is_entry and _indent(line) > _indent(block.lines[0]):
        return True
    return not (gap or _ENTRY.match(line) or _LINK.match(line))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _written(part: Part) -> Iterator[str]:
    for block in (part.heading, *part.blocks):
        yield from ["\n"] * block.gap
        yield from block.lines
    for inner in part.parts:
        yield from _written(inner)


def _contents(whole: Part) -> Counter[tuple[tuple[str, ...], str]]:
    """Each heading and block, with the headings above it."""
    return Counter(
        (path, block.text) for path, part in whole.walk() for block in (part.heading, *part.blocks)
    )


def _changed(old: Part, new: Part) -> list[tuple[tuple[str, ...], Part]]:
    """The sections in or under which something was added."""
    paths = {path for path, _ in _contents(new) - _contents(old)}
    above = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    return [(path, part) for path, part in new.walk() if path in above]


def _release_of(path: tuple[str, ...]) -> tuple[str, ...]:
    """The headings down to that of a version, or of what is unreleased."""
    for length, name in enumerate(path, 1):
        if _VERSION.search(name) or _UNRELEASED.search(name):
            return path[:length]
    return ()


def _adds_to_released(old: Part, adding: Part, other: Part) -> bool:
    before, after = _contents(old), _contents(other)
    releases = {_release_of(path) for path, _ in _contents(adding) - before} - {()}
    elsewhere = {(_release_of(path), text) for path, text in after - before}
    for path, text in before - after:
        if _release_of(path) not in releases:
            continue
        has_lost_its_heading = (
            path == _release_of(path) and (path, text) not in after and path not in dict(other.walk())
        )
        has_moved = any(text == moved and release != _release_of(path) for release, moved in elsewhere)
        is_dated = _UNRELEASED.search(text) and not _ENTRY.match(text)
        if has_lost_its_heading or has_moved or is_dated:
            return True
    return False


def _gap_in(*wholes: Part) -> int:
    """What this changelog leaves between its newest entries."""
    for whole in wholes:
        for _, part in whole.walk():
            for earlier, later in zip(part.blocks, part.blocks[1:]):
                if earlier.is_entry and later.is_entry:
                    return later.gap
    return 0


def _add(old: Part | None, target: Part, card: Part, gap: int) -> bool:
    """Puts what is new in `card` into `target`. False where the target has dropped a section that the card adds to."""
    old_texts = [block.text for block in old.blocks] if old else []
    for place, block in enumerate(card.blocks):
        present = [other.text for other in target.blocks]
        if block.text not in old_texts and block.text not in present:
            texts = [other.text for other in card.blocks]
            _insert(target.blocks, _place_for(texts, place, present), block, gap)
    old_parts = {part.name: part for part in old.parts} if old else {}
    for place, part in enumerate(card.parts):
        present = [other.name for other in target.parts]
        if part == old_parts.get(part.name):
            continue
        if part.name in present:
            if not _add(old_parts.get(part.name), target.parts[present.index(part.name)], part, gap):
                return False
        elif part.name in old_parts:
            return False
        else:
            _insert_part(target, [other.name for other in card.parts], place, part)
    return True


def _place_for(own: Sequence[str], place: int, present: Sequence[str]) -> int:
    """Before what follows it on its own side, and so after whatever the target has added there."""
    return next((present.index(later) for later in own[place + 1 :] if later in present), len(present))


def _insert(blocks: list[Block], place: int, new: Block, gap: int) -> None:
    block = Block(new.lines, new.gap)
    if block.is_entry and place and blocks[place - 1].is_entry:
        block.gap = gap
    elif block.is_entry and blocks[place:] and blocks[place].is_entry:
        block.gap, blocks[place].gap = blocks[place].gap, gap
    blocks.insert(place, block)


def _insert_part(target: Part, own: Sequence[str], place: int, part: Part) -> None:
    present = [other.name for other in target.parts]
    is_newest = place == 0 and _UNRELEASED.search(part.name)
    at = 0 if is_newest else _place_for(own, place, present)
    target.parts.insert(at, part)
    for later in target.parts[max(at, 1) : at + 2]:  # each may have stood first in its file
        later.heading.gap = later.heading.gap or max(other.heading.gap for other in target.parts)

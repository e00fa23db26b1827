"""Knows a task again by its id and its words. Numbers shift when a plan is edited, so an id alone says nothing."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from board_mcp.board.transfer.records import TaskName
from board_mcp.toolkit.system.text import fold, shorten

Old = TypeVar("Old")
New = TypeVar("New")

_FILLERS = frozenset(["a", "an", "the", "it", "its", "to", "of", "for", "in", "on", "and", "with"])
_SHARED_WHEN_REWORDED = 0.75  # of the shorter text's words
_MOST_COMPARISONS = 250_000
_LONGEST_LABEL = 66  # so that a trailer fits a line of a commit


def same_words(old: Mapping[Old, TaskName], new: Mapping[New, TaskName]) -> dict[Old, New]:
    """Of tasks with the same words, those with the same id or heading go together first."""
    pairs: dict[Old, New] = {}
    sections = {fold(name["section"]) for name in new.values()}
    keys: list[Callable[[TaskName], Hashable]] = [
        lambda name: (fold(name["words"]), fold(name["id"]), fold(name["section"])),
        lambda name: (fold(name["words"]), fold(name["section"])),
        lambda name: name["id"] and (fold(name["words"]), fold(name["id"])),
    ]
    for key in keys:
        _pair(pairs, old, new, key)
    # Under another heading and id, it has moved only if no other task there could be meant.
    counts: dict[str, int] = {}
    for name in new.values():
        counts[fold(name["words"])] = counts.get(fold(name["words"]), 0) + 1
    movable = {
        each: name
        for each, name in old.items()
        if counts.get(fold(name["words"])) == 1 or fold(name["section"]) not in sections
    }
    _pair(pairs, movable, new, lambda name: fold(name["words"]))
    return pairs


def _pair(
    pairs: dict[Old, New],
    old: Mapping[Old, TaskName],
    new: Mapping[New, TaskName],
    key: Callable[[TaskName], Hashable],
) -> None:
    taken = set(pairs.values())
    waiting: dict[Hashable, deque[Old]] = {}
    for each, name in old.items():
        if each not in pairs and key(name):
            waiting.setdefault(key(name), deque()).append(each)
    for other, name in new.items() if waiting else ():
        if other not in taken and waiting.get(key(name)):
            pairs[waiting[key(name)].popleft()] = other


def same_tasks(old: Mapping[Old, TaskName], new: Mapping[New, TaskName]) -> dict[Old, New]:
    """Also those that were reworded: most words are kept, and without the same id, nearly all."""
    pairs = same_words(old, new)
    taken = set(pairs.values())
    left = {each: _words(name) for each, name in old.items() if each not in pairs}
    added = {other: _words(name) for other, name in new.items() if other not in taken}
    by_id: dict[str, list[New]] = {}
    for other in added:
        by_id.setdefault(fold(new[other]["id"]), []).append(other)
    is_few = len(left) * len(added) <= _MOST_COMPARISONS
    likely = []
    for each, words in left.items():
        own_id = fold(old[each]["id"])
        namesakes = by_id.get(own_id, [])[:20] if own_id else []
        for other in added if is_few else namesakes:
            shared = len(words & added[other])
            of_shorter = shared / (min(len(words), len(added[other])) or 1)
            of_both = shared / (len(words | added[other]) or 1)
            if of_shorter >= _SHARED_WHEN_REWORDED and (other in namesakes or of_both > 0.6):
                likely.append((of_both + (other in namesakes), each, other))
    for _, each, other in sorted(likely, key=lambda candidate: -candidate[0]):
        if each not in pairs and other not in taken:
            pairs[each] = other
            taken.add(other)
    return pairs


def _words(name: TaskName) -> set[str]:
    return {
        word.strip(".").rstrip("s")
        for word in re.findall(r"[\w./-]+", fold(name["words"]))
        if word not in _FILLERS
    }


def label_of(name: TaskName) -> str:
    return shorten(f"{name['id']} {name['words']}".strip(), _LONGEST_LABEL)

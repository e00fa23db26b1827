"""Knows a task again by its id and its words. Numbers shift when a plan is edited, so an id alone says nothing."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple, TypeVar

from board_mcp.board.transfer.records import TaskName
from board_mcp.toolkit.system.text import fold, shorten

Old = TypeVar("Old")
New = TypeVar("New")

_FILLERS = frozenset(["a", "an", "the", "it", "its", "to", "of", "for", "in", "on", "and", "with"])
_SHARED_WHEN_REWORDED = 0.75  # of the shorter text's words
_MOST_CANDIDATES = 10  # for each id or word
_LONGEST_LABEL = 66  # so that a trailer fits a line of a commit


class _Folded(NamedTuple):
    id: str
    words: str
    section: str


def _folded(names: Mapping[Old, TaskName]) -> dict[Old, _Folded]:
    return {
        each: _Folded(fold(name["id"]), fold(name["words"]), fold(name["section"]))
        for each, name in names.items()
    }


def same_words(old_names: Mapping[Old, TaskName], new_names: Mapping[New, TaskName]) -> dict[Old, New]:
    """Of tasks with the same words, those with the same id or heading go together first."""
    old, new = _folded(old_names), _folded(new_names)
    pairs: dict[Old, New] = {}
    _pair(pairs, old, new, lambda name: name)
    _pair(pairs, old, new, lambda name: (name.words, name.section))
    _pair(pairs, old, new, lambda name: name.id and (name.words, name.id))
    # Under another heading and id, it has moved only if no other task there could be meant.
    counts, sections = Counter(name.words for name in new.values()), {name.section for name in new.values()}
    movable = {
        each: name for each, name in old.items() if counts[name.words] == 1 or name.section not in sections
    }
    _pair(pairs, movable, new, lambda name: name.words)
    return pairs


def _pair(
    pairs: dict[Old, New],
    old: Mapping[Old, _Folded],
    new: Mapping[New, _Folded],
    key: Callable[[_Folded], Hashable],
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
    by_word: dict[str, list[New]] = {}
    for other, words in added.items():
        for word in words:
            by_word.setdefault(word, []).append(other)
        by_id.setdefault(fold(new[other]["id"]), []).append(other)
    likely = []
    for each, words in left.items():
        own_id = fold(old[each]["id"])
        namesakes = by_id.get(own_id, [])[:_MOST_CANDIDATES] if own_id else []
        # A text that shares over half of these words has one of the rarer half.
        rarer = sorted(words, key=lambda word: (len(by_word.get(word, ())), word))[: len(words) // 2 + 1]
        alike = (other for word in rarer for other in by_word.get(word, [])[:_MOST_CANDIDATES])
        for other in dict.fromkeys((*namesakes, *alike)):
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

"""What a task's line says besides its title: an id, markers, dependencies and paths."""

from __future__ import annotations

import re
from typing import NamedTuple

_ID = r"(?:[A-Z]{1,6}-?\d{1,5}[a-z]?(?:\.\d+)*|\d{1,4}(?:\.\d{1,4})*[a-z]?)"
_LEADING_ID = re.compile(
    rf"(?i:(?P<word>phase|step|stage|milestone|task|fase|etapa)\s+)(?P<counted>{_ID})\b[.:)]?"
    r"|\[?(?P<plain>T-?\d{1,5}[a-z]?|[A-Z]{2,6}-\d{2,5}(?=[]:])|\d{1,4}(?:\.\d{1,4})+[a-z]?|\d{1,4}(?=[.)] ))"
    r"\b[].:)]*(?=\s)"
)
_PARALLEL = re.compile(r"(?:^|\s)[\[(]P[])](?=[\s\[]|$)")
_STORY = re.compile(r"\s*\[(US-?\d+)\]")
_DEPENDS = re.compile(
    rf"(?i:depends(?: on)?|dependenc(?:y|ies)|blocked by|after|requires|needs|prerequisites?)[*_: ]+"
    rf"(?P<word>(?i:tasks?|steps?|phases?) )?(?P<ids>#?{_ID}(?:(?:, ?|,? and | ?[&+] ?| ?[-–] ?)#?{_ID})*)"
)
_CLOSING_REMARK = re.compile(r" \(([^()]{1,500})\)$")
_RANGE = re.compile(rf"({_ID}) ?[-–] ?({_ID})")
_PATH_WITH_FOLDER = r"(?:[\w.@\[\]()-]+/)+(?:[\w\[\].-]*\.[a-zA-Z]\w{0,7}|(?![\w<{:]))"
_QUOTED_FILE_NAME = r"(?<=`)[\w.-]+\.[a-z]{1,5}(?=`)"
_PATH = re.compile(rf"(?<![\w./:@~-])(?:{_PATH_WITH_FOLDER}|{_QUOTED_FILE_NAME})")
_FILE_ENDING = re.compile(
    r"/|\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|md|json|ya?ml|toml|html|css|sql|sh|txt)$"
)


class Headline(NamedTuple):
    title: str
    id: str
    word: str  # before the id, in lower case: phase, task, …
    is_parallel: bool
    stories: list[str]


def headline_of(text: str) -> Headline:
    text = text.strip()
    bold = re.match(r"\*\*(.+?)\*\*", text)
    if bold:
        text = bold[1] + text[bold.end() :]
    is_parallel, stories = bool(_PARALLEL.search(text)), _STORY.findall(text)
    text = _STORY.sub("", _PARALLEL.sub("", text)).strip()
    remark = _CLOSING_REMARK.search(text)
    if remark and _DEPENDS.fullmatch(remark[1]) and stated_dependencies(remark[1]):
        text = text[: remark.start()]  # it becomes a link, and editing it must not make a new card
    leading = _LEADING_ID.match(text)
    if leading is None:
        return Headline(text, "", "", is_parallel, stories)
    title = text[leading.end() :].lstrip(" :-–—") or text
    word = (leading["word"] or "").lower()
    return Headline(title, leading["counted"] or leading["plain"], word, is_parallel, stories)


def stated_dependencies(text: str) -> list[tuple[str, str, str]]:
    """Each as the word before it, and the first and last id of a range. "After 3 tries" states none."""
    found = []
    for stated in _DEPENDS.finditer(text):
        word = (stated["word"] or "").strip().lower().rstrip("s")
        is_explicit = bool(word) or stated[0].lower().startswith(("depend", "blocked", "prereq"))
        for part in re.split(r", ?(?:and )?| and | ?[&+] ?", stated["ids"].replace("#", "")):
            span = None if re.fullmatch(_ID, part) else _RANGE.fullmatch(part)
            first, last = (span[1], span[2]) if span else (part, part)
            if is_explicit or re.match(r"T-?\d", part):
                found.append((word, first, last))
    return found


def paths_in(text: str) -> list[str]:
    paths = [path.removeprefix("./").lstrip("(") for path in _PATH.findall(text)]
    paths = [path for path in paths if _FILE_ENDING.search(path) and ".." not in path and len(path) <= 300]
    # Beside a path, a bare name is a file in that folder, not at the root.
    return [path for path in paths if "/" in path] or paths

"""What a task's line says besides its title: an id, markers and dependencies."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from board_mcp.toolkit.system.text import fold

_ID = r"(?:[A-Z]{1,6}-?\d{1,5}[a-z]?(?:\.\d+)*|\d{1,4}(?:\.\d{1,4})*[a-z]?)"
_PHASES = "phase|stage|milestone|checkpoint|part|chunk|fase|etapa"
_LEADING_ID = re.compile(
    rf"[^\w\[`(]*(?:(?i:(?P<word>{_PHASES}|step|task|pr)\s+)#?(?P<counted>{_ID}|[A-H](?=[.:)]))\b[.:)]?"
    r"|\[?(?P<plain>T-?\d{1,5}[a-z]?(?:[.-]\d+)*|(?:TASK|US)-\d{1,5}[a-z]?|[A-Z]{2,6}-\d{2,5}(?=[]:])"
    r"|\d{1,4}(?:\.\d{1,4})+[a-z]?|\d{1,4}[a-z]?(?=[.):] ))\b[].:)]*(?=\s))"
)
_PARALLEL = re.compile(r"(?:^|\s)[\[(]P[])](?=[\s\[]|$)")
_STORY = re.compile(r"\s?\[(US-?\d+)\](?!:)")
_COMMITS = re.compile(r"(?:,? [\[(]?(?:checkpoint: |commit:? )?(?=[a-f]*\d)[0-9a-f]{7,8}[\])]?){1,9}$")
_KIND = r"(?i:tasks?|steps?|phases?|user stor(?:y|ies))"
_IDS = rf"(?:{_KIND} )?#?{_ID}\b(?:(?:, ?|,? and | ?[&+] ?| ?[-–] ?)(?:{_KIND} )?#?{_ID}\b)*"
_FIRM = r"(?i:depends?(?: on)?|dependenc(?:y|ies)|blocked by|prerequisites?)"
_VERB = rf"(?:(?P<firm>{_FIRM})|(?i:after|requires|needs))[*_: ]+(?i:requires |on )?(?P<ids>{_IDS})"
_ON_ITS_LINE = re.compile(rf"[-*_ ]*{_VERB}")
_IN_A_TITLE = re.compile(
    rf"(?:(?:[(\[;,.]|\s[-–—]) ?[*_]*|(?<!not) (?=(?i:depends on|blocked by))| (?=(?i:after) {_IDS}\.?$)){_VERB}"
)
_CLOSING_REMARK = re.compile(rf" \({_VERB}\)$")
_SENTENCE = re.compile(
    rf"[*_ ]*(?P<subject>{_IDS})[*_:]*(?: \([^)]{{0,80}}\))?[*_:]* "
    rf"(?:(?P<blocks>blocks?|before)|(?i:depends? on|requires?)) (?P<ids>{_IDS})"
)
_RANGE = re.compile(rf"({_ID}) ?[-–] ?({_ID})")
LONGEST_SEARCHED = 2000  # of a line


class Headline(NamedTuple):
    title: str
    id: str = ""
    word: str = ""  # before the id, in lower case: phase, task, …
    is_parallel: bool = False
    stories: tuple[str, ...] = ()

    @property
    def is_phase(self) -> bool:
        return self.word in _PHASES.split("|")


class TaskReference(NamedTuple):
    """A task, or a range of them. Task 2, phase 2 and story 2 are different things."""

    kind: str  # phase, story, or empty
    first: str
    last: str


@lru_cache(50_000)
def headline_of(text: str) -> Headline:
    text = text.strip()
    if bold := re.match(r"\*\*(.+?)\*\*", text):
        text = bold[1] + text[bold.end() :]
    is_parallel, stories = bool(_PARALLEL.search(text)), tuple(_STORY.findall(text))
    text = _STORY.sub("", _PARALLEL.sub("", text)).strip().removeprefix("Task: ")
    if len(text) <= LONGEST_SEARCHED:
        text = _COMMITS.sub("", text)
        remark = _CLOSING_REMARK.search(text)
        if remark and _references(remark):
            text = text[: remark.start()]  # it becomes a link
    leading = _LEADING_ID.match(text)
    if leading is None:
        return Headline(text, "", "", is_parallel, stories)
    title = text[leading.end() :].lstrip(" :-–—") or text
    word = (leading["word"] or "").lower()
    return Headline(title, leading["counted"] or leading["plain"], word, is_parallel, stories)


def needs_in_title(text: str) -> list[TaskReference]:
    """ "After step 2" in the middle of a sentence is a remark."""
    return [
        reference
        for stated in _IN_A_TITLE.finditer(text[:LONGEST_SEARCHED])
        if stated["firm"] or stated[0][0] in "([" or not text[stated.end() :].strip(".*_")
        for reference in _references(stated)
    ]


def needs_on_line(line: str) -> list[TaskReference]:
    """Only a line that begins with the statement makes one. Elsewhere it is a remark."""
    stated = _ON_ITS_LINE.match(line[:LONGEST_SEARCHED])
    return _references(stated) if stated else []


def needs_in_sentence(line: str) -> list[tuple[TaskReference, TaskReference]]:
    """Who waits for whom, by "T9 depends on T8" or "T8 blocks T9"."""
    stated = _SENTENCE.match(line[:LONGEST_SEARCHED])
    if stated is None:
        return []
    waiting, needed = _listed(stated["subject"]), _listed(stated["ids"])
    if stated["blocks"]:
        waiting, needed = needed, waiting
    return [(one, other) for one in waiting for other in needed]


def _references(stated: re.Match[str]) -> list[TaskReference]:
    """ "After 3 tries" names no task."""
    if stated["firm"] or re.match(rf"{_KIND} |T-?\d", stated["ids"]):
        return _listed(stated["ids"])
    return []


def _listed(ids: str) -> list[TaskReference]:
    found, kind = [], ""
    for part in re.split(r", ?(?:and )?| and | ?[&+] ?", ids.replace("#", "")):
        if word := re.match(_KIND, part):
            kind = {"p": "phase", "u": "story"}.get(fold(word[0])[0], "")
        part = re.sub(rf"{_KIND} ", "", part)
        span = None if re.fullmatch(_ID, part) else _RANGE.fullmatch(part)
        first, last = (span[1], span[2]) if span else (part, part)
        if re.fullmatch(r"US\d+", first):
            found.append(TaskReference("story", first[2:], last.removeprefix("US")))
        else:
            found.append(TaskReference(kind, first, last))
    return found

"""The marks that say how far a task has come, in every spelling and place that people give them."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from board_mcp.toolkit.system.text import fold

# `doing` and `backlog` come from a heading. `paused` is any mark that says neither open nor closed.
TaskState = Literal["todo", "doing", "backlog", "done", "cancelled", "paused"]

_SPELLINGS: dict[TaskState, str] = {
    "todo": "|todo|to do|open|pending|not started|planned|ready|new|_|☐|⬜|🔲",
    "done": "x|xx|v|×|х|✓|✔|✅|☑|☒|√|done|complete|completed|finished|implemented|merged|shipped|fixed",
    "cancelled": "skip|skipped|cancelled|canceled|dropped|removed|obsolete|superseded|n/a|wontfix|won't do",
    "paused": "wip|in progress|doing|started|partial|blocked|deferred|postponed|on hold|failed|🚧|⏳|🔄|❌|⏸",
}
_STATES = {word: state for state, words in _SPELLINGS.items() for word in words.split("|")}
_WORD = "|".join(
    word.replace(" ", "[ _-]") for word in sorted(_STATES, key=len, reverse=True) if len(word) > 2
)
_SIGN = "[✓✔✅☑☒🚧⏳🔄❌⏸]\ufe0f?"
_BOX = rf"\\?\[(?P<inside> {{0,3}}(?:[^\w\s\]]\ufe0f?|(?i:xx?|v|{_WORD})|[a-oq-zх_])? {{0,3}})\\?\](?!\()"
_PLAIN_BOX = r"\[(?P<inside>[ xX✓✔✅~!-])\](?!\()"
_ID = r"[*_]*(?:(?i:task|step|phase) )?\[?[A-Z]{0,6}-?\d[\w.]{0,12}[\]:)*_]*(?: \[\w{1,5}\])*"
_PLACES = [
    re.compile(rf"[*_]{{0,2}}(?P<whole>{_BOX}(?P<star>\\?\*(?=\s))?\s*)"),
    re.compile(r"(?P<whole>(?P<inside>[☐☑☒⬜🔲])\ufe0f?\s*)"),
    re.compile(rf"{_ID}\s+(?P<whole>(?:- )?{_PLAIN_BOX}\s*)"),
    re.compile(r"(?P<whole>\[(?P<inside>(?!P\])[^\W\d][^\d\]]{0,20})\]\s+)(?=\**T-?\d)"),
    re.compile(rf".*\S(?P<whole> {_PLAIN_BOX})$"),
]
_CLOSING_WORD = rf"[*_]*(?P<word>(?i:{_WORD}))[*_!]*"
_REMARKS = [
    re.compile(rf"^(?P<word>{_SIGN})\s*"),
    re.compile(r"^[*_]*(?P<word>DONE|COMPLETED?|SKIPPED|WIP|BLOCKED)[*_]*(?::| -)[*_]* "),
    re.compile(rf" (?:[-–—] )?(?P<word>{_SIGN})(?: ?[(\[]?[*_]*(?i:{_WORD})\b.{{0,60}})?[*_]*$"),
    re.compile(rf" [*_]*[(\[](?:{_SIGN} ?)?{_CLOSING_WORD}(?:[ ,:]+[-–—\d][^)\]]{{0,60}})?[)\]][*_]*$"),
    re.compile(rf" [-–—] {_CLOSING_WORD}$"),
    re.compile(r" (?P<word>DONE|COMPLETED?)$"),
]
_STARRED_ID = re.compile(r"(\d[\d.]*)\\?\*(?= )")  # `7.9*`, for Kiro's `[ ]* 7.9`
_STRUCK = re.compile(r"((?:\S{1,12} )?)~~(.+)~~(.*)")
_STATUS_LINE = re.compile(rf"(?i)\W*status\W+(?P<word>{_WORD})\b")
_LONGEST_SEARCHED = 2000


class Box(NamedTuple):
    """The characters of a file that say whether a task is done."""

    start: int
    end: int
    open: str = " "
    done: str = "x"


class TaskMark(NamedTuple):
    state: TaskState
    spelled: str
    box: Box | None = None  # a remark such as "(done)" has none
    is_optional: bool = False
    remark: TaskState | None = None  # what a remark beside the box says


def state_named(word: str) -> TaskState:
    word = word.replace("\ufe0f", "").strip()
    return _STATES.get(word) or _STATES.get(re.sub("[_-]", " ", fold(word)) or word, "paused")


def split_mark(text: str, start: int) -> tuple[str, TaskMark | None]:
    """The text without its mark, and the mark. `start` is where the text stands in the file."""
    mark = None
    for place in _PLACES:
        if found := place.match(text):
            mark = _box_mark(found, start)
            text = (text[: found.start("whole")] + text[found.end("whole") :]).removeprefix("****").strip()
            break
    if mark and (starred := _STARRED_ID.match(text)):
        text, mark = starred[1] + text[starred.end() :], mark._replace(is_optional=True)
    text, remark = _split_remark(text, has_box=mark is not None)
    if mark is None or remark is None:
        return text, mark or remark
    if mark.state == "todo" and remark.state in ("cancelled", "paused"):
        return text, mark._replace(state=remark.state, spelled=remark.spelled)
    return text, mark._replace(remark=remark.state)


def _box_mark(found: re.Match[str], start: int) -> TaskMark:
    inside = found["inside"]
    box = Box(start + found.start("inside"), start + found.end("inside"))
    if "[" not in found["whole"]:
        box = box._replace(open="☐", done="☑")
    return TaskMark(state_named(inside), found["whole"].strip(), box, bool(found.groupdict().get("star")))


def _split_remark(text: str, *, has_box: bool) -> tuple[str, TaskMark | None]:
    if len(text) > _LONGEST_SEARCHED:
        return text, None
    if struck := _STRUCK.fullmatch(text):
        is_whole = (
            not struck[3].strip() or not struck[3].strip()[0].isalnum() or struck[3].split()[0].isupper()
        )
        if is_whole and (not struck[1] or re.search(r"\d", struck[1])):
            return "".join(struck.groups()), TaskMark("cancelled" if has_box else "done", "struck out")
    for pattern in _REMARKS:
        remark = pattern.search(text)
        if remark and state_named(remark["word"]) != "todo":
            rest = text[: remark.start()] + text[remark.end() :]
            return rest.strip(), TaskMark(state_named(remark["word"]), remark[0].strip())
    return text, None


def stated_status(line: str) -> TaskMark | None:
    """Of a line such as `**Status:** done`."""
    found = _STATUS_LINE.match(line[:200])
    return TaskMark(state_named(found["word"]), f"Status: {found['word']}") if found else None

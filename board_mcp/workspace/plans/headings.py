"""What a heading says of all that stands under it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from board_mcp.toolkit.system.text import fold
from board_mcp.workspace.plans.headlines import headline_of
from board_mcp.workspace.plans.marks import TaskState

# Boxes under `notes` are tasks all the same. Under `no work` only those with a task's id are.
Subject = Literal["checks", "no work", "notes", "dependencies", "work", ""]

_STATES: dict[TaskState, str] = {
    "todo": r"to ?do",
    "doing": r"doing|in progress",
    "done": r"(done|completed|finished)( (tasks|items|work|phases))?",
    "backlog": r"backlog|later|someday|icebox|deferred( \w+)?|nice to haves?|future( \w+)?",
}
_SUBJECTS: dict[Subject, str] = {
    "checks": r"(\w+ )?(success|acceptance|exit|completion|validation|verification|test|done)"
    r" (criteria|checklist)( \w+)?"
    r"|definition of done|done (definition|when)|(final |manual |automated )?(verification|validation)( steps| plan)?"
    r"|(test|testing|qa) (plan|checklist)|how to (verify|test)|acceptance|task completeness"
    r"|self review( \w+)?|(\w+ )?(review|final|merge|quality) checklist",
    "no work": r".*\b(out of scope|not in scope|non ?goals?|not (to )?(do|doing|build|building|included))\b.*"
    r"|(won t|will not|do not|don t) \w+|(\w+ )?(notes?|references?)|notes for .*|open questions|questions"
    r"|format( .*)?|legend|(\w+ )?examples?( .*)?|post completion|alternatives( considered)?",
    "dependencies": r"(\w+ )?dependenc(ies|y)( (and )?(graph|order|execution order))?|execution order",
    "notes": r"(\w+ ){0,2}(context|background|overview|summary|goals?|scope|risks?|decisions?|assumptions|constraints"
    r"|considerations|architecture|approach|strategy|problem|motivation|findings|requirements|results|rollback"
    r"|status|estimates?|opportunities|benefits)( (and \w+|plan|statement))?|current (state|behaviou?r|code).*"
    r"|(key|critical|relevant) files.*|parallel .*",
    "work": r"((detailed|proposed|planned|required|remaining|implementation|execution|code|file) )*"
    r"(tasks?( list| breakdown)?|steps|to ?dos?|changes|implementation( details| order)?|plan|work( items)?|phases"
    r"|action items)|step by step.*|files to (create|modify|change|update).*",
}


def _words(heading: str) -> str:
    title = re.sub(r"\(.*", "", headline_of(heading[:200]).title)
    return " ".join(re.findall(r"[^\W_]+", fold(title.replace("&", "and"))))


@lru_cache(10_000)
def state_under(heading: str) -> TaskState | None:
    """Of a heading that is a board's column."""
    if headline_of(heading).id:
        return None
    return next((state for state, pattern in _STATES.items() if re.fullmatch(pattern, _words(heading))), None)


@lru_cache(10_000)
def subject_of(heading: str) -> Subject:
    """A phase or a task is work, whatever it is called."""
    headline = headline_of(heading)
    if headline.word or headline.id[:1].isalpha():
        return ""
    return next((name for name, pattern in _SUBJECTS.items() if re.fullmatch(pattern, _words(heading))), "")

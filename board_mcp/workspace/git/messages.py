"""The message of a card's commit."""

from __future__ import annotations

import re
import textwrap

from board_mcp.board.code.records import CommitFacts
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten
from board_mcp.workspace.checkout.branches import answer_of
from board_mcp.workspace.checkout.snapshot import Snapshot

_WIDTH = 72
_TRAILER = re.compile(r"[A-Za-z][\w-]*(: | #)\S|BREAKING CHANGE: ")
_GITHUB_ISSUE = re.compile(r"https://[^/]+/([^/]+/[^/]+)/issues/(\d+)")


def message_for(key: str, title: str, facts: CommitFacts, given: str = "", repository: str = "") -> str:
    """`given` outranks the message that the card was completed with. `repository` is the one that gets the commit."""
    if "\0" in given:
        raise invalid("message", "must not hold a NUL character")
    text = given.strip() or facts["message"].strip() or _from_title_and_report(title, facts["report"])
    trailers = [f"Card: {key}"]
    if issue := _GITHUB_ISSUE.fullmatch(facts["originUrl"]):
        elsewhere = "" if issue[1].lower() == repository.lower() else issue[1]
        trailers.append(f"Closes: {elsewhere}#{issue[2]}")
    return with_trailers(scrub(text).replace("\0", ""), trailers)


def with_trailers(text: str, trailers: list[str]) -> str:
    """They join those that it ends with, since git reads only the last paragraph."""
    missing = [trailer for trailer in trailers if trailer not in text.splitlines()]
    body, _, last = text.rpartition("\n\n")
    has_trailers = body and all(map(_TRAILER.match, last.splitlines()))
    if not missing:
        return text
    return "\n".join([text, *missing]) if has_trailers else "\n".join([text, "", *missing])


def _from_title_and_report(title: str, report: str) -> str:
    subject, *rest = textwrap.wrap(" ".join(title.split()), _WIDTH, break_on_hyphens=False) or ["…"]
    paragraphs = [subject, wrapped(title) if rest else "", wrapped(report.strip())]
    return "\n\n".join(dict.fromkeys(filter(None, paragraphs)))


def wrapped(text: str) -> str:
    """Indented lines may be code, and stay as they are."""
    lines = []
    for line in text.splitlines():
        if line[:1].isspace():
            lines.append(line)
        else:
            indent = "  " if line.startswith(("- ", "* ")) else ""
            lines.append(
                textwrap.fill(
                    line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
                )
            )
    return "\n".join(lines)


def last_subjects(code: Snapshot) -> list[str]:
    """As examples of the project's style."""
    if not code.commit:
        return []
    log = answer_of(
        code.root, "log", "--no-show-signature", "--no-merges", "-50", "--format=%an%x00%s", code.commit, "--"
    )
    commits = [line.split("\0", 1) for line in log.splitlines() if "\0" in line]
    by_people = [subject for author, subject in commits if not author.endswith("[bot]")]
    # A model would make up the number that GitHub adds.
    return [shorten(re.sub(r" \(#\d+\)$", "", subject), _WIDTH) for subject in by_people[:3]]

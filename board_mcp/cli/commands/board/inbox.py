"""What waits for a person, and settling it: answers, reviews, and cards handed back."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from board_mcp.board.inbox.reviews import accept_card, get_review
from board_mcp.cli.cardview import question_lines, what_follows_done
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.inbox.listing import inbox_lines
from board_mcp.cli.inbox.review import review_lines
from board_mcp.cli.live import watch
from board_mcp.cli.pager import page
from board_mcp.cli.style import Line
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import count_of, excerpt
from board_mcp.workspace.inbox.diffs import files_since_with_patches, files_with_patches

_WIDTH_WHEN_PIPED = 100
_MOST_FOLLOWED = 1000


@command("inbox", tool="get_inbox", options={"watch": switch("Keep it up to date, and ring for a new item")})
def inbox(console: Console, arguments: Json) -> None:
    """Show all that waits for you, oldest first, each with the command that settles it."""

    def render(answer: Json) -> Iterator[Line]:
        return inbox_lines(answer, console.width or _WIDTH_WHEN_PIPED)

    if not arguments.pop("watch", False):
        console.show(console.call("get_inbox", {"limit": 50, **arguments}), render)
        return
    seen: list[set[str]] = []

    def fetch() -> Json:
        answer = console.call("get_inbox", {"limit": _MOST_FOLLOWED, **arguments})
        ids = {item["id"] for item in answer["items"]}
        if seen and ids - seen.pop() and sys.stderr.isatty():
            print("\a", end="", file=sys.stderr, flush=True)
        seen.append(ids)
        return answer

    watch(console, fetch, render)


@command("answer", "card", "text*", tool="answer_question")
def answer(console: Console, arguments: Json) -> None:
    """Answer a card's question, in words or with an option's number. With no text, it shows the question and asks."""
    if "text" in arguments:
        console.show(console.call("answer_question", arguments), _answered)
        return
    asked = console.call("get_card", {"card": arguments["card"], "fields": ["questions"]}).get(
        "questions", ()
    )
    waiting = [
        one for one in asked if "answer" not in one and arguments.get("number") in (None, one["number"])
    ]
    if not waiting:
        raise Refusal("NO_QUESTION", f"{arguments['card']} has no such open question.")
    for question in waiting:
        console.note("\n".join(question_lines([question], with_log=True)))
        if typed := console.ask(
            "Your answer, or nothing to leave it:", "Give the answer after the card's key."
        ):
            given = {**arguments, "number": question["number"], "text": typed}
            console.show(console.call("answer_question", given), _answered)


def _answered(answer: Json) -> Iterator[Line]:
    more = f" It has {count_of(answer['stillOpen'], 'more question')}." if "stillOpen" in answer else ""
    yield ["Answered on ", (answer["key"], "bold"), f": {answer['answer']}", (more, "yellow")]


@command("release", "card", tool="release_card")
def release(console: Console, arguments: Json) -> None:
    """Hand a claimed card back, for any agent to take. Its work stays where it is."""
    answer = console.call("release_card", arguments)
    console.show(answer, lambda _: [[(answer["key"], "bold"), f" is in {answer['column']}"]])


@command(
    "review",
    "card?",
    options={
        "accept": switch("Complete it; needs a terminal and a typed yes"),
        "changes": {**text("Send it back to its agent, with this reason"), "maxLength": 10_000},
        "comment": {"type": "array", "items": text(), "description": "With --changes: FILE:LINE: TEXT"},
    },
)
def review(console: Console, arguments: Json) -> None:
    """Show a card's report, holds, notes and diff; accept it, or ask for changes. With no card, go through all."""
    sends_back = "changes" in arguments or "comment" in arguments
    if sends_back and arguments.get("accept"):
        raise Refusal("USAGE", "Give --accept or --changes, not both.")
    if "card" not in arguments:
        if sends_back or arguments.get("accept"):
            raise Refusal("USAGE", "Name the card.")
        _go_through_all(console)
    elif sends_back:
        _send_back(console, arguments["card"], arguments.get("changes", ""), arguments.get("comment", []))
    elif arguments.get("accept"):
        _accept(
            console, pruned(console.workspace(writing=True).tracker.run(get_review, card=arguments["card"]))
        )
    else:
        _read_and_decide(console, arguments["card"])


def _go_through_all(console: Console) -> None:
    items = console.call("get_inbox", {"limit": _MOST_FOLLOWED})["items"]
    cards = [item["card"] for item in items if item["kind"] == "review" and "remarks" not in item]
    if console.as_json:
        console.show({"reviews": [_review_of(console, card) for card in cards]})
    elif not cards:
        console.write([["No card waits for review."]])
    else:
        for card in cards:
            if not _read_and_decide(console, card):
                break


def _review_of(console: Console, card: str) -> Json:
    workspace = console.workspace(writing=False)
    found = workspace.tracker.run(get_review, card=card)
    files = [{**file, "entries": None} for file in files_with_patches(workspace, found, whole=True)]
    since = [{**file, "entries": None} for file in files_since_with_patches(workspace, found)]
    unshown = dict.fromkeys(("noCode", "worktreeId", "earlierVersion"))
    return pruned({**found, **unshown, "files": files, "filesSince": since})


def _read_and_decide(console: Console, card: str) -> bool:
    """Returns whether to go on to another card."""
    shown = _review_of(console, card)
    if console.as_json:
        console.show(shown)
        return True
    page(console, [*review_lines(shown), []])
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or console.settings.read_only:
        return True
    if not (shown["canAccept"] or "pullRequest" in shown):
        return True
    while True:
        typed = console.ask(f"{shown['key']}: (a)ccept, ask for (c)hanges, (s)kip or (q)uit?").lower()
        try:
            if typed in ("a", "accept"):
                _accept(console, shown)
            elif typed in ("c", "changes"):
                _send_back(console, shown["key"], console.ask("What must change?"), [])
            elif typed not in ("", "s", "skip", "q", "quit"):
                continue
            return not typed.startswith("q")
        except Refusal as refusal:
            console.refuse(refusal)


def _accept(console: Console, shown: Json) -> None:
    if shown["canAccept"]:  # otherwise the board says why not
        holds = "".join(f"  {finding['text']}\n" for finding in shown.get("completion", {}).get("held", ()))
        how = "with these holds" if holds else "though the checks are not known to pass on its code"
        question = f"{holds}Accept {shown['key']} ({shown['title']}), {how}? The card will name you for good."
        console.confirm(question, in_person=True)
    tracker = console.workspace(writing=True).tracker
    console.show(pruned(tracker.run(accept_card, card=shown["key"], seen=shown["seen"])), _accepted)


def _accepted(answer: Json) -> Iterator[Line]:
    outcome = answer["next"] if "verified" not in answer else f"It is done ({answer['verified']})."
    yield ["Accepted ", (answer["key"], "bold"), f". {outcome}"]
    yield from what_follows_done(answer)


def _send_back(console: Console, card: str, reason: str, comments: list[str]) -> None:
    given = {
        "card": card,
        "verdict": "changes",
        "text": reason,
        "comments": list(map(_line_comment, comments)),
    }
    answer = console.call("review_card", given)
    outcome = f" back. It is in {answer['column']}. {answer.get('note', '')}".rstrip()
    console.show(answer, lambda _: [["Sent ", (answer["key"], "bold"), outcome]])


def _line_comment(typed: str) -> Json:
    parts = re.fullmatch(r"(.+?)(?::(\d+):?\s|:\s|:(\d+):)\s*(\S.*)", typed, re.DOTALL)
    if parts is None:
        raise Refusal("USAGE", f"--comment takes FILE:LINE: TEXT or FILE: TEXT, not {excerpt(typed)}.")
    line = parts[2] or parts[3]
    return {"file": parts[1], "text": parts[4], **({"line": int(line)} if line else {})}

"""`vet`: a person decides on what people without write access wrote on a card's pull request."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.board.code.pull_inbox import unvetted_remarks
from board_mcp.board.code.pull_news import vet_remarks
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch
from board_mcp.cli.style import Line, painted
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import command_line
from board_mcp.toolkit.system.text import count_of


@command(
    "vet",
    "card",
    options={
        "passOn": switch("Give them to the card's agent; needs a terminal and a typed yes"),
        "dismiss": switch("Take them out of the inbox"),
        "number": {"type": "array", "items": {"type": "integer"}, "description": "Only this comment"},
    },
)
def vet(console: Console, arguments: Json) -> None:
    """Read the comments on a card's pull request by people without write access; pass them on, or dismiss them."""
    passes_on, dismisses = arguments.get("passOn", False), arguments.get("dismiss", False)
    if passes_on and dismisses:
        raise Refusal("USAGE", "Give --pass-on or --dismiss, not both.")
    card, tracker = arguments["card"], console.workspace(writing=passes_on or dismisses).tracker
    remarks: list[Json] = [dict(remark) for remark in tracker.run(unvetted_remarks, card=card)]
    if "number" in arguments:
        remarks = [remark for remark in remarks if remark["number"] in arguments["number"]]
    if not (passes_on or dismisses):
        console.show({"card": card, "remarks": remarks}, _with_advice)
        return
    if passes_on and remarks:
        console.note("\n".join(painted(line, colour=False) for line in _remark_lines(remarks)))
        console.confirm(f"Give the agent {count_of(len(remarks), 'comment')} to act on?", in_person=True)
    numbers = [remark["number"] for remark in remarks]
    answer = tracker.run(vet_remarks, card=card, numbers=numbers, pass_on=passes_on)
    done = f"{'Passed on' if passes_on else 'Dismissed'} {count_of(answer['count'], 'comment')}. "
    console.show(dict(answer), lambda _: [[done, (answer["key"], "bold"), f" is in {answer['column']}."]])


def _with_advice(answer: Json) -> Iterator[Line]:
    if not answer["remarks"]:
        yield ["No comment waits for you."]
        return
    yield from _remark_lines(answer["remarks"])
    yield [(f"{command_line('vet', answer['card'], '--pass-on')}, or --dismiss", "dim")]


def _remark_lines(remarks: list[Json]) -> Iterator[Line]:
    for remark in remarks:
        place = ":".join(str(remark[part]) for part in ("file", "line") if remark.get(part))
        yield [(f"{remark['number']}. {remark['by']}", "bold"), f" {place} ", (remark["url"], "dim")]
        yield from ([f"  {line}"] for line in remark.get("text", "").splitlines())
        yield []

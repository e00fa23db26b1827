"""Finishing a card from the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from board_mcp.board.gate.proofs import verified_text
from board_mcp.board.gate.steps import override_gate
from board_mcp.board.vocabulary import Method
from board_mcp.cli.cardview import finding_lines, what_follows_done
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.cli.style import Line
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.installation import command_line


@command(
    "done",
    "card",
    tool="complete_card",
    options={
        "method": text("How it was verified", get_args(Method)),
        "evidence": {**text("A command and its output, or file:line"), "maxLength": 10_000},
        "reason": {**text("Close it without the gate, for this reason; needs a terminal"), "maxLength": 2000},
    },
)
def done(console: Console, arguments: Json) -> None:
    """Complete a card through the gate, with --report, --method and --evidence. With --reason instead,
    a person closes it without the gate."""
    if "reason" in arguments:
        console.show(_override(console, arguments["card"], arguments["reason"]), _closed)
        return
    if "report" not in arguments:
        advice = "Give --report, --method and --evidence to pass the gate, or --reason to close the card without it."
        raise Refusal("USAGE", advice)
    stated = {name: arguments.pop(name) for name in ("method", "evidence") if name in arguments}
    console.show(console.call("complete_card", {"verification": stated, **arguments}), _closed)


def _override(console: Console, ref: str, reason: str) -> Json:
    if not reason.strip():
        raise invalid("reason", "must not be empty")
    card = console.call("get_card", {"card": ref, "fields": ["claim"]})
    claimed = (
        f" It is held by {card['claim'].get('agent') or card['claim']['user']}." if "claim" in card else ""
    )
    question = (
        f"Close {card['key']} ({card['title']}) without its checks? The card will say so for good.{claimed}"
    )
    console.confirm(question, in_person=True)
    return pruned(console.workspace(writing=True).tracker.run(override_gate, card=card["key"], reason=reason))


def _closed(answer: Json) -> Iterator[Line]:
    if "held" in answer:
        yield [(answer["key"], "bold"), " is ", ("held for a person", "magenta"), f", in {answer['column']}"]
        yield from finding_lines(answer["held"], "red")
        yield [(command_line("review", answer["key"]), "dim")]
        return
    yield [
        (answer["key"], "bold"),
        " is ",
        ("done", "green"),
        f" ({verified_text(answer['verified'], answer.get('proof'))})",
    ]
    yield from what_follows_done(answer)

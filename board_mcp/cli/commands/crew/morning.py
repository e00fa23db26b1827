"""What a person does with a night's results: trying a card again, or taking one out."""

from __future__ import annotations

from board_mcp.board.crew.retrying import retry_cards
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.facts import fact_lines
from board_mcp.cli.style import painted
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.workspace.landing import reverting


@command(
    "retry",
    "card*",
    options={"card": {"type": "array", "items": text(), "maxItems": 500, "description": "One or more"}},
)
def retry(console: Console, arguments: Json) -> None:
    """Unblock cards, and give them their attempts again. The next run goes on with their work."""
    if not arguments.get("card"):
        raise invalid("card", "is required")
    cards = console.workspace(writing=True).tracker.run(retry_cards, cards=arguments["card"])
    console.show(
        {"cards": cards},
        lambda _: [
            [(card["key"], "bold"), f" has its attempts again, in {card['column']}"] for card in cards
        ],
    )


@command(
    "revert",
    "card",
    options={
        "reason": {**text("Why; its next agent reads this"), "maxLength": 2000},
        "cancel": switch("Cancel the card, where it would be reopened"),
        "message": {**text("The commit's subject, where a hook wants another"), "maxLength": 200},
    },
)
def revert(console: Console, arguments: Json) -> None:
    """Take a landed card out again, if the checks pass without it. The card is reopened with your reason."""
    if not arguments.get("reason", "").strip():
        raise Refusal("USAGE", "Say why with --reason. The card's next agent reads it.")
    reversal = reverting.plan_revert(console.workspace(writing=True), arguments["card"])
    key = reversal.card["key"]
    console.note("\n".join(painted(line, colour=False) for line in fact_lines(reversal.facts())))
    console.confirm(f"\nRevert {key}, if these checks pass without it?", in_person=True)
    card = reverting.revert(
        reversal,
        arguments["reason"],
        cancel=arguments.get("cancel", False),
        subject=arguments.get("message", ""),
    )
    console.show(
        card,
        lambda _: [[(key, "bold"), f" is reverted by {card['commit'][:12]}, and is in {card['column']}"]],
    )

"""Looking at the board and working its cards."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.cli.cardview import board_columns, card_page, card_rows, section
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json

_WIDTH_WHEN_PIPED = 100


@command("board", tool="list_columns", without=("fields",))
def board(console: Console, arguments: Json) -> None:
    """Show the columns side by side."""
    cells = console.width or _WIDTH_WHEN_PIPED
    console.show(
        console.call("list_columns", arguments), lambda answer: board_columns(answer["columns"], cells)
    )


@command("add", "title*", tool="create_card")
def add(console: Console, arguments: Json) -> None:
    """Create a card."""
    console.show(
        console.call("create_card", arguments), lambda answer: [["Created ", (answer["key"], "bold")]]
    )


@command("list", tool="search_cards", without=("q",))
def list_cards(console: Console, arguments: Json) -> None:
    """List cards, the most urgent first."""
    show_cards(console, console.call("search_cards", {"limit": 50, **arguments}))


@command("search", "q*", tool="search_cards")
def search(console: Console, arguments: Json) -> None:
    """Find cards by their words."""
    show_cards(console, console.call("search_cards", arguments))


def show_cards(console: Console, listed: Json) -> None:
    def render(answer: Json) -> Iterator[Line]:
        yield from card_rows(answer["cards"], console.width) or [["No cards."]]
        if "nextCursor" in answer:
            yield [
                (
                    f"{len(answer['cards'])} of {answer['total']:,}. More: --cursor {answer['nextCursor']}",
                    "dim",
                )
            ]

    console.show(listed, render)


@command("show", "card", tool="get_card")
def show(console: Console, arguments: Json) -> None:
    """Show one card."""
    console.show(console.call("get_card", arguments), card_page)


@command("next", tool="get_next_task")
def next_task(console: Console, arguments: Json) -> None:
    """Claim the best ready card and show its briefing."""
    console.show(console.call("get_next_task", arguments), _briefing)


def _briefing(answer: Json) -> Iterator[Line]:
    if "card" not in answer:
        yield [answer["reason"]]
        return
    yield [("Resumed" if answer.get("resumed") else "Claimed", "green"), f" in {answer['worktree']}"]
    yield from card_page({**answer["card"], "comments": answer.get("comments", [])})
    prerequisites = answer.get("prerequisites", ())
    yield from section(
        "Prerequisites",
        [f"{p['key']}  {p['title']} ({p['state']})\n{p.get('report', '')}" for p in prerequisites],
    )
    yield from section("Project context", answer.get("context", "").splitlines())
    yield from section(
        "Decisions", [f"{d['id']}  {d['decision']} ({d['confidence']})" for d in answer.get("decisions", ())]
    )
    yield from section("Warnings", answer.get("warnings", []))
    yield from section("To complete", [answer["toComplete"]])


@command("move", "card", "column*", tool="move_card")
def move(console: Console, arguments: Json) -> None:
    """Move a card to a column or position."""
    console.show(
        console.call("move_card", arguments),
        lambda answer: [[(answer["key"], "bold"), f" is in {answer['column']}"]],
    )


@command("comment", "card", "text*", tool="add_comment")
def comment(console: Console, arguments: Json) -> None:
    """Append a note to a card."""
    console.show(
        console.call("add_comment", arguments), lambda answer: [["Noted on ", (answer["key"], "bold")]]
    )

"""Looking at the board and working its cards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from board_mcp.cli.cardview import board_columns, card_page, card_rows, section
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.live import watch
from board_mcp.cli.style import Line
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.installation import command_line

_WIDTH_WHEN_PIPED = 100


@command("board", tool="list_columns", without=("fields",), options={"watch": switch("Keep it up to date")})
def board(console: Console, arguments: Json) -> None:
    """Show the columns side by side."""

    def render(answer: Json) -> Iterator[Line]:
        yield from board_columns(answer["columns"], console.width or _WIDTH_WHEN_PIPED)
        if "inbox" in answer:
            yield [(f"Inbox {answer['inbox']:,}", "yellow")]

    def fetch() -> Json:
        answer = console.call("list_columns", arguments)
        with suppress(Refusal):  # it may be switched off
            if waiting := console.call("get_inbox", {"limit": 1})["total"]:
                answer["inbox"] = waiting
        return answer

    if arguments.pop("watch", False):
        watch(console, fetch, render)
    else:
        console.show(fetch(), render)


@command("add", "title*", tool="create_card")
def add(console: Console, arguments: Json) -> None:
    """Create a card."""
    console.show(
        console.call("create_card", arguments), lambda answer: [["Created ", (answer["key"], "bold")]]
    )


@command("edit", "card", tool="update_card")
def edit(console: Console, arguments: Json) -> None:
    """Change a card's fields."""
    console.show(
        console.call("update_card", arguments),
        lambda answer: [[(answer["key"], "bold"), f" changed: {', '.join(answer['changed']) or 'nothing'}"]],
    )


@command(
    "list",
    tool="search_cards",
    without=("q",),
    options={"view": text("A saved view to start from"), "all": switch("Ignore the default view")},
)
def list_cards(console: Console, arguments: Json) -> None:
    """List cards, the most urgent first. Without a filter, it shows the default view if there is one."""
    name, everything = arguments.pop("view", ""), arguments.pop("all", False)
    view: Json = {}
    if name:
        view = console.call("view_get", {"view": name, "limit": 1})
    elif not everything and arguments.keys() <= {"limit", "cursor", "fields", "orderBy"}:
        with suppress(Refusal):  # not every tracker has views
            view = console.call("view_get", {"limit": 1})
    if "warning" in view or ("view" in view and not name and not console.as_json):
        console.note(view.get("warning") or f"The default view: {view['view']}. --all lists every card.")
    show_cards(console, console.call("search_cards", {"limit": 50, **view.get("filter", {}), **arguments}))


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
    yield from card_page(
        {**answer["card"], **{name: answer.get(name, []) for name in ("comments", "sentBack", "questions")}}
    )
    prerequisites = answer.get("prerequisites", ())
    yield from section(
        "Prerequisites",
        [f"{p['key']}  {p['title']} ({p['state']})\n{p.get('report', '')}" for p in prerequisites],
    )
    yield from section("Project context", answer.get("context", "").splitlines())
    yield from section(
        "Decisions", [f"{d['id']}  {d['decision']} ({d['confidence']})" for d in answer.get("decisions", ())]
    )
    yield from section("Set-up", answer.get("setup", []))
    yield from section("Warnings", answer.get("warnings", []))
    key = answer["card"]["key"]
    commands = command_line("call", "validate", "--card", key), command_line("done", key, "--help")
    yield from section("To complete", [answer["toComplete"], *commands])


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

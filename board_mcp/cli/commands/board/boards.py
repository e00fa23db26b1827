"""Listing, renaming, putting away and bringing back boards, and erasing things for good."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from board_mcp.board.tracker import Tracker
from board_mcp.board.transfer.erasing import (
    Purged,
    answers_on,
    purge_answer,
    purge_board,
    purge_card,
    purge_comment,
)
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.cli.style import Line, table
from board_mcp.toolkit.declare import OPERATIONS, Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, fold, shorten
from board_mcp.workspace.change.objects import work_folder

_STILL_IN_COPIES = "Backups and exports made earlier still hold it. If it was a secret, change that too."


@command("boards list", tool="list_boards", without=("allOrganizations", "limit", "cursor"))
def list_all(console: Console, arguments: Json) -> None:
    """List your boards."""
    boards = _every_row(
        console, "list_boards", "boards", {**arguments, "allOrganizations": "org" not in arguments}
    )
    rows: list[Line] = [[one["prefix"], one["name"], one["org"], one.get("state", "")] for one in boards]
    console.show({"boards": boards}, lambda _: table(rows, console.width) if rows else [["No boards."]])


@command("boards rename", "board", "name")
def rename(console: Console, arguments: Json) -> None:
    """Give a board another name. Its keys stay, and its old name still finds it."""
    _change(console, "rename_board", arguments, "Renamed it to")


@command("boards archive", "board")
def archive(console: Console, arguments: Json) -> None:
    """Make a board read-only, and leave it out of lists."""
    _change(console, "archive_board", arguments, "Archived")


@command("boards delete", "board")
def delete(console: Console, arguments: Json) -> None:
    """Delete a board. It can be restored until it is purged."""
    _change(console, "delete_board", arguments, "Deleted")


@command("boards restore", "board")
def restore(console: Console, arguments: Json) -> None:
    """Bring back an archived or deleted board."""
    _change(console, "restore_board", arguments, "Restored")


def _change(console: Console, tool: str, arguments: Json, verb: str) -> None:
    def render(answer: Json) -> Iterator[Line]:
        yield [f"{verb} ", (answer["name"], "bold"), f" in {answer['org']}."]
        if "undo" in answer:
            yield [f"To undo: {console.as_command(answer['undo'])}"]

    console.show(console.call(tool, arguments), render)


@command(
    "purge",
    "card?",
    options={"comment": text("Only this comment, by its number; or the comment or answer with these words")},
)
def purge(console: Console, arguments: Json) -> None:
    """Erase a card or a comment for good, search index included. With --board and no card, it erases that
    board, which must have been deleted. It needs a terminal."""
    workspace = console.workspace(writing=True)
    if "comment" in arguments and "card" in arguments:
        answer = _purge_words(console, workspace.tracker, arguments["card"], arguments["comment"])
    elif "card" in arguments:
        _confirm(console, f"{_card_named(console, arguments['card'])}, with its history, evidence and files,")
        answer = workspace.tracker.run(purge_card, card=arguments["card"])
    elif console.board and not arguments:
        _confirm(console, f"the board {console.board} and all its cards")
        answer = workspace.tracker.perform(OPERATIONS[purge_board], {"board": console.board})
    else:
        raise Refusal("USAGE", "Name a card, a card and --comment, or a deleted board with --board.")
    for work_id in answer.pop("work", ()):
        shutil.rmtree(work_folder(console.settings.home, work_id), ignore_errors=True)
    console.show(answer, lambda _: [[f"Erased. {_STILL_IN_COPIES}"]])


def _confirm(console: Console, what: str) -> None:
    console.confirm(f"Erase {what} for good? There is no way back.", in_person=True)


def _card_named(console: Console, ref: str) -> str:
    try:
        card = console.call("get_card", {"card": ref, "fields": ["title"]})
    except Refusal as refusal:
        if refusal.code != "CARD_DELETED":
            raise
        return f"the deleted card {ref}"
    return f"{card['key']} ({card['title']})"


def _purge_words(console: Console, tracker: Tracker, card: str, wanted: str) -> Purged:
    comments = _every_row(console, "get_comments", "comments", {"card": card})
    answers = [{**said, "isAnswer": True} for said in tracker.run(answers_on, card=card)]
    said = _the_one_named(wanted, comments, answers)
    if "isAnswer" in said:
        _confirm(console, f"the answer {excerpt(said['text'])}")
        return tracker.run(purge_answer, card=card, question=said["number"])
    _confirm(console, f"the comment {excerpt(said['text'])}")
    return tracker.run(purge_comment, card=card, comment=said["number"])


def _the_one_named(wanted: str, comments: list[Json], answers: list[Json]) -> Json:
    by_name = {str(one["number"]): one for one in comments} | {f"a{one['number']}": one for one in answers}
    if wanted in by_name:
        return by_name[wanted]
    found = {name: one for name, one in by_name.items() if fold(wanted) in fold(one["text"])}
    if len(found) == 1:
        return found.popitem()[1]
    candidates = [f"{name}: {shorten(one['text'], 80)}" for name, one in (found or by_name).items()][:30]
    code, problem = (
        ("COMMENT_AMBIGUOUS", "Several hold")
        if found
        else ("COMMENT_NOT_FOUND", "No comment or answer holds")
    )
    raise Refusal(code, f"{problem} {excerpt(wanted)}. Give its number.", candidates=candidates)


def _every_row(console: Console, tool: str, name: str, arguments: Json) -> list[Json]:
    page = console.call(tool, {**arguments, "limit": 1000})
    rows: list[Json] = page[name]
    while "nextCursor" in page:
        page = console.call(tool, {**arguments, "limit": 1000, "cursor": page["nextCursor"]})
        rows += page[name]
    return rows

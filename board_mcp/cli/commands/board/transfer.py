"""Taking a board out, and bringing one in."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from board_mcp.board.transfer.exporting import export_rows
from board_mcp.board.transfer.foreign import import_cards
from board_mcp.board.transfer.listing import export_cards
from board_mcp.cli.commands.board.plans import bring_in_plan, plan_lines
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.documents import as_csv, as_markdown
from board_mcp.cli.progress import long_run
from board_mcp.cli.style import Line, harmless_json, table
from board_mcp.connectors.importers import formats
from board_mcp.connectors.importers.reading import ImportReading
from board_mcp.connectors.importers.sheets.headers import FIELDS
from board_mcp.toolkit.declare import OPERATIONS, Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.files import replacing
from board_mcp.toolkit.system.text import count_of, excerpt, fold
from board_mcp.workspace.landing.plans.arrivals import follow_target_quietly
from board_mcp.workspace.tools.transfer import send_archive, with_files

_DOCUMENTS = {"csv": as_csv, "markdown": as_markdown}
_FORMAT_OF_SUFFIX = {".csv": "csv", ".md": "markdown", ".markdown": "markdown"}
_OTHER_ENDINGS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".tsv",
    ".html",
    ".pdf",
    ".docx",
    ".xml",
    ".yaml",
    ".zip",
    ".gz",
    ".db",
)
_AN_EXPORT = re.compile(
    rb'\Z|\{.*"format":"board-mcp"|\xef\xbb\xbf"Key","Title"|# .*\n(\Z|\n## .* \([\d,]+\)\n\n### )'
)
_LOSSES_SHOWN = 20


@command(
    "export",
    options={
        "output": text("The file to write; default: standard output"),
        "format": text("Only jsonl holds everything; default: by the file's ending", ("jsonl", *_DOCUMENTS)),
    },
)
def export(console: Console, arguments: Json) -> None:
    """Write the whole board as JSON Lines, or its cards as CSV or Markdown."""
    output = os.path.expanduser(arguments.get("output", "")) if arguments.get("output") != "-" else ""
    if output and os.path.dirname(os.path.realpath(output)) == os.path.realpath(console.settings.home):
        raise invalid("output", "must not be in the state folder, where it could replace the store")
    ending = os.path.splitext(output)[1].lower()
    if ending in _OTHER_ENDINGS and "format" not in arguments:
        raise invalid("output", f"cannot be a {ending} file; end it with .jsonl, .csv or .md")
    kind = arguments.get("format") or _FORMAT_OF_SUFFIX.get(ending, "jsonl")
    if os.path.isfile(output) and not _is_an_export(output):
        console.confirm(f"Replace {output}, which is no earlier export?")
    tracker = console.workspace(writing=False).tracker
    parts: Iterable[str]
    with long_run(console):
        if kind in _DOCUMENTS:
            board = tracker.run(export_cards)
            parts, cards, left_out = _DOCUMENTS[kind](dict(board)), len(board["cards"]), []
        else:
            archive = tracker.run(export_rows)
            parts, cards, left_out = with_files(tracker, archive), archive["cards"], archive["leftOut"]
            if not output and sys.stdout.isatty():
                parts = map(harmless_json, parts)
        _write(output, parts)
    if left_out:
        console.note(f"Not in an export: {'; '.join(left_out)}.")
    if output:
        answer = {"file": output, "format": kind, "cards": cards}
        console.show(answer, lambda _: [[f"Wrote {count_of(cards, 'card')} to {output}"]])


def _is_an_export(path: str) -> bool:
    with open(path, "rb") as file:
        return bool(_AN_EXPORT.match(file.read(1000)))


def _write(output: str, parts: Iterable[str]) -> None:
    if not output:
        sys.stdout.writelines(parts)
        return
    path = os.path.realpath(output)
    is_special = os.path.exists(output) and not os.path.isfile(output)  # such as a pipe
    with open(output, "wb") if is_special else replacing(path) as file:
        file.writelines(part.encode() for part in parts)


@command(
    "import",
    "path",
    options={
        "dryRun": switch("Report what would happen, and change nothing"),
        "map": {
            "type": "array",
            "items": {"type": "string", "maxLength": 2000},
            "description": "STATUS=role or column, or a CSV's HEADER=field; may be repeated",
        },
        "dates": text("The order in dates such as 01/02/2027", ("dmy", "mdy")),
        "source": {
            **text("A name for the file, if another one from that tool used the same ids"),
            "maxLength": 100,
        },
        "by": text("What a plan's cards are made of; default: as last time, or task", ("task", "section")),
        "all": switch("Also bring drafts, templates and Backlog.md's archive"),
    },
)
def import_board(console: Console, arguments: Json) -> None:
    """Bring in a plan or its edits, or a board from an export, Backlog.md, beads, Task Master, GitHub, Trello or a
    CSV. A board that --board names is created if need be."""
    console.show(bring_in(console, arguments), report_lines)


def bring_in(console: Console, arguments: Json) -> Json:
    mapping = dict(map(_mapped, arguments.get("map", ())))
    path, dry_run = os.path.expanduser(arguments["path"]), arguments.get("dryRun", False)
    reading = ImportReading(
        path, dates=arguments.get("dates", ""), mapping=mapping, everything=arguments.get("all", False)
    )
    if lease := console.app.machine.presence.lease():
        raise Refusal(
            "FORBIDDEN", f"This is the worktree of {lease['card']}, whose agent cannot import cards."
        )
    with long_run(console), ExitStack() as files:
        own_export = formats.read(reading, files)
        if reading.plan is None:
            report = _bring_in_board(console, reading, own_export, arguments)
    if reading.plan:
        report = bring_in_plan(console, reading, reading.plan, arguments)
    losses = [*reading.losses.listed(), *report["notCarried"]]
    return {**report, "format": reading.source or "board-mcp", "dryRun": dry_run, "notCarried": losses}


def _bring_in_board(
    console: Console, reading: ImportReading, own_export: Sequence[str] | None, arguments: Json
) -> Json:
    here, dry_run = console.workspace(writing=True), arguments.get("dryRun", False)
    if "by" in arguments:
        raise invalid("by", "is for plans, and this file is none")
    if own_export is not None and reading.mapping:
        raise invalid("map", "is for other tools' files; an export of board-mcp keeps its own columns")
    try:
        if own_export is None:
            order = {**_order_for(reading, arguments.get("source", "").strip()), "dryRun": dry_run}
            return dict(here.tracker.perform(OPERATIONS[import_cards], order))
        report = dict(send_archive(here.tracker, own_export, dryRun=dry_run))
    except Refusal as refusal:
        if refusal.code in ("FILE_INVALID", "EXPORT_TOO_NEW"):
            refusal.message = f"{reading.path}: {refusal.message}"
        raise
    if not dry_run and (landed := follow_target_quietly(here)):
        report["changes"] = {"landed": landed}
    return report


def _order_for(reading: ImportReading, source: str) -> Json:
    statuses = {name: to for name, to in reading.mapping.items() if to not in FIELDS}
    return {
        "source": source or reading.source,
        "cards": reading.cards,
        "decisions": reading.decisions,
        "sprints": list(reading.sprints.values()),
        "statuses": list(statuses),
        "columns": list(statuses.values()),
    }


def _mapped(pair: str) -> tuple[str, str]:
    name, _, target = (part.strip() for part in pair.rpartition("="))
    if not name or not target:
        raise invalid("map", f'takes pairs such as "In QA=review", not {excerpt(pair)}')
    return name, fold(target) if fold(target) in FIELDS else target


def report_lines(report: Mapping[str, Any]) -> Iterator[Line]:
    added = dict(report["added"])
    verb = "Would import" if report.get("dryRun") else "Imported"
    source = f" ({report['format']})" if "format" in report else ""
    board = f"{'the new board ' if report['createdBoard'] else ''}{report['board']['name']}"
    yield [(f"{verb} {count_of(added.pop('cards'), 'card')}", "bold"), f"{source} into {board}"]
    facts = {
        "columns": ", ".join(f"{name} {number:,}" for name, number in report["byColumn"].items()),
        "with": ", ".join(f"{what} {number:,}" for what, number in added.items()),
        "statuses": ", ".join(
            f"{status} → {column}" for status, column in report["statuses"].items() if "waves" not in report
        ),
        "order": report.get("order"),
        "note": report.get("note"),
        "already here": report["alreadyHere"] and count_of(report["alreadyHere"], "card"),
    }
    yield from table([[(name, "dim"), value] for name, value in facts.items() if value], None)
    yield from plan_lines(report)
    yield []
    yield [("Not carried as it was:", "yellow")] if report["notCarried"] else ["Nothing was left behind."]
    for loss in report["notCarried"]:
        items = loss["items"]
        yield [f"  {loss['what']}: {len(items):,}"]
        yield from ([f"    {' '.join(item.split())}"] for item in items[:_LOSSES_SHOWN])
        if items[_LOSSES_SHOWN:]:
            yield [(f"    and {len(items) - _LOSSES_SHOWN:,} more; --json lists all", "dim")]

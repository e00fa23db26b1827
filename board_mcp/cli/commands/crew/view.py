"""Showing a run: a line for each event and, at a terminal, a table of the agents below them."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Iterator

from board_mcp.board.gate.proofs import verified_text
from board_mcp.cli.console import Console
from board_mcp.cli.style import Line, clip, one_line, table
from board_mcp.cli.usage import cost_text, usage_text
from board_mcp.crew.assignment import Assignment
from board_mcp.crew.supervisor import Announcement, Crew
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import count_of, duration

_SECTIONS = {
    "landed": ("Landed", "green"),
    "waiting": ("Waiting for you", "yellow"),
    "failed": ("Failed", "red"),
    "unfinished": ("Unfinished; the next run goes on with them", "yellow"),
    "passedOver": ("Passed over", "dim"),
    "proposed": ("Proposed by its agents, in the backlog", ""),
    "mainCheckout": ("Appeared in the main checkout", "yellow"),
}
# With wrapping off, each row of the table is one line, so going up by their number finds its top.
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"


class LiveView:
    def __init__(self, console: Console, crew: Crew) -> None:
        self._console, self._crew = console, crew
        self._in_place = sys.stdout.isatty() and not console.as_json and os.environ.get("TERM") != "dumb"
        self._shown: list[Line] = []

    def show(self, news: list[Announcement]) -> None:
        rows = self._rows() if self._in_place else []
        if not news and rows == self._shown:
            return
        self.clear()
        for item in news:
            at, text = time.strftime("%H:%M:%S"), one_line(item.text)
            if self._console.as_json:
                self._console.note(f"{at} {item.card} {text}")
            else:
                self._console.write(
                    [[(f"{at} ", "dim"), (item.card and f"{item.card} ", "bold"), (text, item.colour)]]
                )
        if rows:
            print(_NO_WRAP, end="")
            self._console.write(rows)
            print(_WRAP, end="", flush=True)
        self._shown = rows

    def clear(self) -> None:
        if self._shown:
            print(f"\x1b[{len(self._shown)}F\x1b[J", end="", flush=True)
        self._shown = []

    def _rows(self) -> list[Line]:
        crew, cells = self._crew, (self._console.width or 80) - 1
        most_rows = max((shutil.get_terminal_size().lines or 24) - 3, 1)
        rows = [*map(_row, crew.attempts.values())]
        landing = [key for key in crew.landings.jobs if key not in crew.tally.landed]
        rows += [
            [(key, "bold"), ("landing", "blue"), "", "", crew.tally.taken.get(key, "")] for key in landing
        ]
        facts = [
            f"{len(crew.tally.landed):,} landed",
            f"{crew.outlook['todo'] if crew.outlook else 0:,} to do",
        ]
        facts += [duration(crew.tally.seconds), cost_text(dict(crew.tally.usage(crew.attempts.values())))]
        if until := crew.roster.paused_until(crew.terms.agents):
            facts.append(f"paused until {time.strftime('%H:%M:%S', time.localtime(until))}")
        if crew.target.is_red:
            facts.append(f"paused while {crew.terms.route['target']} is red")
        footer: Line = [(clip(" · ".join(facts), cells), "dim")]
        return [*table(rows[:most_rows], cells), footer]


def _row(attempt: Assignment) -> Line:
    cost = attempt.reading.cost
    tokens = attempt.reading.token_totals()
    spent = f"{sum(tokens):,} tokens" if tokens else "cost unknown"
    state = attempt.state, "green" if attempt.state == "working" else "yellow"
    return [
        (attempt.key, "bold"),
        state,
        duration(attempt.seconds),
        spent if cost is None else f"${cost:,.2f}",
        attempt.title,
    ]


def summary_lines(summary: Json) -> Iterator[Line]:
    for name, (heading, colour) in _SECTIONS.items():
        rows = summary.get(name, ())
        if rows or name in ("landed", "waiting", "failed"):
            yield [(f"{heading}: {len(rows):,}", colour if rows else "dim")]
        for row in rows:
            yield from _row_lines(row)
        others = summary.get("inbox", 0) - len(rows)
        if name == "waiting" and others > 0:
            yield [(f"  The inbox has {others:,} more, which are left to a run or outside this one.", "dim")]
    for test, times in summary.get("flaky", {}).items():
        yield [("Flaky: ", "yellow"), f"{one_line(test)} failed {count_of(times, 'time')}, and then passed"]
    for key, denied in summary.get("denied", {}).items():
        yield [(f"The client denied {key}: ", "yellow"), one_line("; ".join(denied))]
    if "stopped" in summary:
        yield [(f"The run stopped early: {one_line(summary['stopped'])}.", "yellow")]
    left = f" {summary['todo']:,} still to do." if summary.get("todo") else ""
    agents = f" Agents: {usage_text(summary['usage'])}." if summary["usage"]["attempts"] else ""
    yield [f"It took {duration(summary['seconds'])}.{agents}{left}"]


def _row_lines(row: Json) -> Iterator[Line]:
    facts = [one_line(row[part]) for part in ("kind", "title", "text") if row.get(part)]
    if "verified" in row:
        facts.append(verified_text(row["verified"], row.get("proof")))
    yield ["  ", (row.get("card", ""), "bold"), "  " + "  ".join(facts)]
    for note in row.get("notes", ()):
        yield [(f"    {one_line(note)}", "yellow")]
    if "next" in row:
        yield [(f"    {row['next']}", "dim")]

"""What runs leave behind: transcripts and, after a kill, agents."""

from __future__ import annotations

from collections.abc import Iterator

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number
from board_mcp.cli.style import Line
from board_mcp.crew.processes import reap
from board_mcp.crew.transcripts import KEPT_DAYS, Transcripts
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid


@command("logs", "card", options={"attempt": number("Only this one", 1)})
def logs(console: Console, arguments: Json) -> None:
    """Show what the agents that `run` started on a card said and did."""
    key = console.call("get_card", {"card": arguments["card"], "fields": ["key"]})["key"]
    transcripts = Transcripts(console.workspace(writing=False))
    numbers = transcripts.attempts(key)
    if not numbers:
        message = f"{key} has no transcript here. One stays for {KEPT_DAYS} days on the machine of its run."
        raise Refusal("NO_TRANSCRIPT", message)
    if arguments.get("attempt", numbers[0]) not in numbers:
        raise invalid("attempt", "has no transcript here", candidates=list(map(str, numbers)))
    wanted = [arguments["attempt"]] if "attempt" in arguments else numbers
    attempts = [{"number": number, "transcript": transcripts.read(key, number)} for number in wanted]
    console.show({"key": key, "attempts": attempts}, _transcripts)


def _transcripts(answer: Json) -> Iterator[Line]:
    for attempt in answer["attempts"]:
        yield [(f"{answer['key']}, attempt {attempt['number']}", "bold")]
        yield from (
            [(line, "cyan" if line.startswith("> ") else "")] for line in attempt["transcript"].split("\n")
        )


@command("run reap")
def reap_agents(console: Console, arguments: Json) -> None:
    """Stop the agents of a run that was killed. This happens by itself, and again when a run starts."""
    stopped = reap(console.app.machine)
    console.show({"stopped": stopped}, lambda _: [[f"Stopped: {', '.join(stopped) or 'none was left'}."]])

"""What a command is given: the application, and the person or program at the other end."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from board_mcp.cli.options import option_name
from board_mcp.cli.style import Line, harmless, harmless_json, painted
from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import pruned
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system.installation import as_typed, command_line
from board_mcp.toolkit.system.jsontext import compact

if TYPE_CHECKING:
    from board_mcp.app import App
    from board_mcp.workspace.workspace import Workspace

Renderer = Callable[[Json], Iterable[Line]]
_TYPE_YES = " Type yes to go on:"


class Console:
    def __init__(self, settings: Settings, *, as_json: bool, assume_yes: bool, board: str | None) -> None:
        self.settings = settings
        self.as_json = as_json
        self.assume_yes = assume_yes
        self.board = board
        self.options: Collection[str] = ()  # of the running command, by their names in a tool call

    @cached_property
    def app(self) -> App:
        from board_mcp.app import App  # the gate's runner and the help need no board

        return App(self.settings, Catalog(self.settings), resident=False)

    def workspace(self, *, writing: bool) -> Workspace:
        if writing:
            self.require_writable()
        return self.app.workspace(writing=writing, board=self.board)

    def require_writable(self) -> None:
        if self.settings.read_only:
            raise Refusal("TOOL_DISABLED", "This command writes, and --read-only is set.")

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Json:
        """Run a tool, with no limit on its answer's size. `--board` goes to the tool if it takes one."""
        toolbox = self.app.toolbox
        if self.board and "board" in toolbox.entry(tool)["input"]["properties"]:
            return toolbox.call(tool, {"board": self.board, **(arguments or {})})
        answer = toolbox.call(tool, dict(arguments or {}), self.board)
        if (created := answer.get("createdBoard")) and not self.as_json:
            where = f"on {created['server']}" if "server" in created else "on this machine"
            self.note(f"Created the board {created['name']} in {created['org']}, {where}.")
        return answer

    @property
    def width(self) -> int | None:
        """None when piped, unless COLUMNS is set."""
        with suppress(KeyError, ValueError):
            return max(int(os.environ["COLUMNS"]), 20)
        return max(os.get_terminal_size().columns or 80, 20) if sys.stdout.isatty() else None

    def show(self, answer: Mapping[str, Any], render: Renderer | None = None) -> None:
        if render and not self.as_json:
            self.write(render(dict(answer)))
        elif sys.stdout.isatty():
            print(harmless_json(json.dumps(answer, ensure_ascii=False, indent=2)))
        else:
            print(harmless_json(compact(answer)))

    @property
    def has_colour(self) -> bool:
        return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def write(self, lines: Iterable[Line]) -> None:
        colour = self.has_colour
        text = "".join(painted(line, colour=colour) + "\n" for line in lines)
        sys.stdout.write(as_typed(text) if sys.stdout.isatty() else text)
        sys.stdout.flush()

    def note(self, text: str) -> None:
        """For a person, beside the answer."""
        print(harmless(as_typed(text) if sys.stderr.isatty() else text), file=sys.stderr, flush=True)

    def refuse(self, refusal: Refusal) -> None:
        if self.as_json:
            self.show(pruned(refusal.answer()))
        else:
            text = "\n".join([f"{refusal.code}: {refusal.message}", *self._details(pruned(refusal.details))])
            self.note(
                re.sub(
                    r"`(\w+)`",
                    lambda name: option_name(name[1]) if name[1] in self.options else name[0],
                    text,
                )
            )

    def _details(self, details: Json) -> Iterator[str]:
        for name, value in details.items():
            if name == "next":
                yield f"next: {self.as_command(value)}"
            elif name == "usage":
                yield value
            elif isinstance(value, list):
                yield f"{name}:"
                yield from (f"  {item if isinstance(item, str) else compact(item)}" for item in value)
            elif name not in ("field", "ticket"):
                yield f"{name}: {value if isinstance(value, str) else compact(value)}"

    def as_command(self, next_call: str) -> str:
        """A `next` call as a command line."""
        call = re.fullmatch(r"(\w+)\((\{.*\})\)", next_call, re.DOTALL)
        if call is None:
            return next_call
        tool, arguments = call[1], json.loads(call[2])
        if tool in manifest.CALLERS.values():
            tool, arguments = arguments["tool"], arguments.get("arguments", {})
        scope = {
            "workspace": self.settings.workspace,
            "board": self.board,
            "apiUrl": self.settings.text("api-url"),
        }
        given = {
            **arguments,
            **{name: value for name, value in scope.items() if value and name not in arguments},
        }
        pairs = [
            (option_name(name), value if isinstance(value, str) else compact(value))
            for name, value in given.items()
        ]
        return command_line("call", tool, *(word for pair in pairs for word in pair))

    def ask(self, question: str, without_terminal: str = "Run it in a terminal.") -> str:
        if not sys.stdin.isatty():
            asked = question.removesuffix(_TYPE_YES).rpartition("\n")[2]
            raise Refusal(
                "TERMINAL_REQUIRED", f"This needs an answer from a person: {asked} {without_terminal}"
            )
        print(harmless(question), end=" ", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip()

    def confirm(self, question: str, *, in_person: bool = False) -> None:
        """A typed `yes`. `--yes` stands in for it, unless only a person may decide."""
        if self.assume_yes and not in_person:
            return
        advice = (
            "Run it in a terminal; --yes is not enough."
            if in_person
            else "Run it in a terminal, or pass --yes (before any `--`)."
        )
        if self.ask(question + _TYPE_YES, advice).lower() != "yes":
            raise Refusal("NOT_CONFIRMED", "Nothing was changed.")

    def choose(self, refusal: Refusal, choices: Sequence[str]) -> str:
        """Let a person settle a refusal that has candidates; for a program, it stands."""
        if self.assume_yes or not choices or not sys.stdin.isatty():
            raise refusal
        menu = "".join(f"  {number}. {choice}\n" for number, choice in enumerate(choices, 1))
        typed = self.ask(f"{menu}Which {refusal.details['field']}? Its number or name:")
        if not typed:
            raise Refusal("NOT_CONFIRMED", "Nothing was changed.")
        return dict(zip(map(str, range(1, len(choices) + 1)), choices)).get(typed, typed)

"""What a client is given, and the command that it makes of that."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from board_mcp.toolkit.declare import Json

USAGE_FILE = "usage.json"  # in the scratch folder; it is read after the output, as one more event


class Powers(NamedTuple):
    """What an agent may do, besides reading and using the board."""

    # sandbox: edit its worktree, and run any command in the client's sandbox
    # listed: edit its worktree, and run `commands` with no sandbox
    # read: neither edit nor run anything
    kind: Literal["sandbox", "listed", "read"]
    commands: Sequence[str] = ()  # each with any further arguments
    has_network: bool = False


class Launch(NamedTuple):
    prompt: str
    server: list[str]  # the command that starts board-mcp; none for an agent that needs no board
    powers: Powers
    root: str  # the folder that it works in
    scratch: str  # a private folder that lasts as long as the agent
    own_words: Sequence[str] = ()  # the user's: --client-arg, or a whole command
    budget: float | None = None  # in dollars
    session: str = ""  # to resume

    def servers(self) -> Json:
        """As most clients are told of theirs."""
        if not self.server:
            return {"mcpServers": {}}
        return {"mcpServers": {"board": {"command": self.server[0], "args": self.server[1:]}}}


class Invocation(NamedTuple):
    words: list[str]
    standard_input: str = ""
    environment: dict[str, str] = {}  # noqa: RUF012
    files: dict[str, str] = {}  # noqa: RUF012 - by path; they last as long as the agent


def option(name: str, value: object) -> list[str]:
    return [name, str(value)] if value else []


def as_toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def take_values(words: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """The values of one option, written `--name value` or `--name=value`, and the other words."""
    values, others, remaining = [], [], iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name not in names:
            others.append(word)
        else:
            values.append(value if equals else next(remaining, ""))
    return values, others

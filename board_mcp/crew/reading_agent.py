"""One turn of an agent that can read a folder, and neither edit nor run anything. It has no board."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple

from board_mcp.crew import endings
from board_mcp.crew.clients.agents import ChosenAgent
from board_mcp.crew.clients.launch import Launch, Powers
from board_mcp.crew.clients.reading import AgentOutput
from board_mcp.crew.processes import AgentProcess, last_lines, written
from board_mcp.crew.terms import Limits
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.text import duration
from board_mcp.workspace.checkout.git import git_environment


class Reply(NamedTuple):
    text: str  # its last message; from a command of the user's own, all that it printed
    output: AgentOutput  # its tokens, its cost and its session


def ask_reading_agent(
    agent: ChosenAgent,
    prompt: str,
    folder: str,
    limits: Limits,
    *,
    session: str = "",
    show: Callable[[str], None] = lambda entry: None,
) -> Reply:
    """`show` is given each entry of the transcript. Refuses with AGENT_FAILED, whose `fault` says whose that is.

    Nothing can keep a command of the user's own from editing.
    """
    output, printed, began = AgentOutput(agent.client.readers), [], time.monotonic()

    def take(lines: list[str]) -> None:
        printed.extend(lines)
        for entry in filter(None, map(output.take, lines)):
            show(entry)

    with tempfile.TemporaryDirectory(prefix="agent-") as scratch:
        launch = Launch(prompt, [], Powers("read"), folder, scratch, agent.own_words, limits.cost, session)
        invocation = agent.client.start(launch)
        environment = {**git_environment(), **invocation.environment}
        with written(invocation.files):
            process = AgentProcess(
                invocation.words, folder, environment, invocation.standard_input, random_id()
            )
            try:
                overran = _watch(process, output, limits, take)
            finally:
                status, lines = process.end()
        take(last_lines(lines, scratch))
    if not overran:
        output.conclude(status, agent.client.exit_statuses)
    if overran or status or output.error:
        ending = endings.of_an_unfinished_turn(
            output, endings.Exit(status, time.monotonic() - began, overran), folder
        )
        raise Refusal("AGENT_FAILED", f"{agent.name} {ending.why.rstrip('.')}.", fault=ending.fault)
    if agent.client.is_known or output.has_spoken:
        return Reply(output.last_words, output)
    return Reply("\n".join(printed), output)


def _watch(
    process: AgentProcess, output: AgentOutput, limits: Limits, take: Callable[[list[str]], None]
) -> str:
    began = heard_at = time.monotonic()
    while not process.has_ended:
        lines, now = process.read(0.1), time.monotonic()
        if lines is not None:
            heard_at = now
            take(lines)
        if now - began > limits.card_seconds:
            return f"was still at it after {duration(limits.card_seconds)}"
        if now - heard_at > limits.silent_seconds:
            return f"was silent for {duration(limits.silent_seconds)}"
        if limits.tokens and sum(output.token_totals() or ()) >= limits.tokens:
            return f"had used its {limits.tokens:,} tokens"
        if limits.cost and (output.cost or 0) >= limits.cost:
            return f"had spent its ${limits.cost:g}"
    return ""

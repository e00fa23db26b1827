"""Runs a tool by name: finds it, checks its arguments, imports its module alone, and shapes the answer."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import DEFAULT_BYTES, budget_for, fitted, pruned
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import OPERATIONS, Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.text import excerpt, fold, nearest

# Gives an operation its first argument and runs it: (operation, arguments, the `board` asked for).
Performer = Callable[[Operation, Json, "str | None"], Any]

_NARROWING = ("limit", "fields", "q")


def way_to_the_rest(entry: Json) -> str:
    """For an answer that was cut. It names only what this tool takes."""
    if "more" in entry:
        return str(entry["more"])
    if taken := [f"`{name}`" for name in _NARROWING if name in entry["input"]["properties"]]:
        return f"Ask for less at a time, with {' or '.join(taken)}."
    if entry["effect"] == "read":
        return f"In a terminal, board-mcp's command `call {entry['name']}` cuts nothing."
    return "The call itself was made in full."


def load_operation(module: str, name: str) -> Operation:
    return OPERATIONS[getattr(import_module(module), name)]


class Toolbox:
    def __init__(self, catalog: Catalog, perform: Performer) -> None:
        self.catalog = catalog
        self._perform = perform

    def entry(self, name: str) -> Json:
        entry = self.catalog.entry(name)
        if entry:
            return entry
        if name in manifest.toolset_of_tool():
            raise Refusal("TOOL_DISABLED", f"{name} is switched off on this server.")
        offered = filter(self.catalog.entry, manifest.toolset_of_tool())
        raise Refusal(
            "UNKNOWN_TOOL", f"No tool is named {excerpt(name)}.", candidates=nearest(name, offered)[:3]
        )

    def call(self, name: str, arguments: object, board: str | None = None) -> Json:
        """The tool's answer, or a Refusal. Inside `call_for_model` it is also cut to size."""
        entry = self.entry(name)
        checked = check_arguments(entry["input"], arguments)
        operation = load_operation(entry["module"], name)
        call = current_call()
        if call.budget is not None:
            call.budget = budget_for(checked)
        if operation.place == "Toolbox":
            answer = operation.invoke(self, checked)
            if name in manifest.CALLERS.values():
                return dict(answer)  # the inner call has shaped it
        else:
            call.created_board = None
            answer = {**self._perform(operation, checked, board), "createdBoard": call.created_board}
        answer = pruned(answer, entry.get("keep", ()))
        return answer if call.budget is None else fitted(answer, call.budget, way_to_the_rest(entry))

    def fill(self, offer: Json, arguments: object) -> Json | str:
        """A resource's content or a prompt's text."""
        current_call().budget = DEFAULT_BYTES
        filled = load_operation(offer["module"], offer["name"]).invoke(
            self, check_arguments(offer["input"], arguments)
        )
        return (
            filled
            if isinstance(filled, str)
            else fitted(pruned(filled), DEFAULT_BYTES, "The tools give the rest.")
        )

    def suggest(self, offer: Json, argument: str, typed: str, board: str) -> list[str]:
        """Values for an argument: those that begin with what was typed, then those that hold it."""
        completer = load_operation(offer["module"], offer["name"]).completers.get(argument)
        try:
            values = dict.fromkeys(completer(self, typed, board) if completer else ())
        except Refusal:
            return []
        holding = [value for value in values if fold(typed) in fold(value)]
        return sorted(holding, key=lambda value: not fold(value).startswith(fold(typed)))

    def call_for_model(self, name: str, arguments: object) -> tuple[Json, bool]:
        """An answer or a refusal that fits a model's context, and whether it is a refusal."""
        current_call().budget = DEFAULT_BYTES
        try:
            return self.call(name, arguments), False
        except Refusal as refusal:
            return fitted(pruned(refusal.answer()), DEFAULT_BYTES, "The rest is of the same kind."), True

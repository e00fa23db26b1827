"""The tools that find and call all the others, which keeps the default list short."""

from __future__ import annotations

import math
import re
from typing import Annotated, TypedDict

from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.catalog import shown_schema
from board_mcp.toolkit.declare import Effect, Json, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.text import fold, stem
from board_mcp.toolkit.toolbox import Toolbox

_SHOWN_WHOLE = 3
_FILLER = {
    "a",
    "an",
    "the",
    "to",
    "of",
    "for",
    "in",
    "on",
    "and",
    "or",
    "i",
    "how",
    "do",
    "tool",
    "is",
    "we",
    "what",
    "did",
}
_ALSO_A_CARD = ("task", "ticket", "issu")


class FoundTools(TypedDict, total=False):
    toolsets: list[Json]
    tools: list[Json]
    others: list[str]
    next: str | None


@tool(toolset="core", effect=Effect.READ)
def find_tools(toolbox: Toolbox, q: Name = "") -> FoundTools:
    """Find any tool by name or purpose, with its whole schema. Without q: all toolsets and tool names."""
    offered = {toolset: toolbox.catalog.entries(toolset) for toolset in manifest.toolsets()}
    if not q.strip():
        return {
            "toolsets": [
                {
                    "name": name,
                    "description": toolset["description"],
                    "tools": [e["name"] for e in offered[name]],
                }
                for name, toolset in manifest.toolsets().items()
                if offered[name]
            ]
        }
    entries = [entry for members in offered.values() for entry in members]
    named = set(re.findall(r"\w+", fold(q)))
    found = [entry for entry in entries if entry["name"] in named]
    if len(found) < len(named):
        found += [entry for entry in _ranked(_stems(q), entries) if entry not in found]
    tools = [_described(entry) for entry in found[:_SHOWN_WHOLE]]
    tools = tools[: rows_that_fit(tools)]
    return {
        "tools": tools,
        "others": [entry["name"] for entry in found[len(tools) : 20]],
        "next": None if found else manifest.next_call("find_tools"),
    }


def _stems(text: str) -> set[str]:
    words = (word for word in re.findall(r"[^\W_]+", fold(text)) if word not in _FILLER)
    stems = (stem(word)[:6] for word in words)
    return {"card" if word in _ALSO_A_CARD else word for word in stems}


def _ranked(wanted: set[str], entries: list[Json]) -> list[Json]:
    """A rare word counts most, and most of all in a name. Another system's tools give way unless it is named."""
    names = [_stems(f"{entry['name']} {entry.get('soughtAs', '')}") for entry in entries]
    texts = [name | _stems(entry["description"]) for name, entry in zip(names, entries)]
    weights = {word: math.log(1 + len(texts) / (1 + sum(word in text for text in texts))) for word in wanted}

    def score(at: int) -> float:
        entry, own_name = entries[at], _stems(entries[at]["name"])
        points = sum(weights[word] * (3 if word in names[at] else 1) for word in wanted & texts[at])
        is_elsewhere = entry.get("openWorld") and not wanted & _stems(
            manifest.toolset_of_tool()[entry["name"]]
        )
        return (points + len(wanted & own_name) / len(own_name)) * (0.6 if is_elsewhere else 1)

    scores = {at: score(at) for at, text in enumerate(texts) if wanted & text}
    return [entries[at] for at in sorted(scores, key=lambda at: -scores[at])]


def _described(entry: Json) -> Json:
    return {
        "name": entry["name"],
        "description": entry["description"],
        "via": manifest.CALLERS[entry["effect"]],
        "inputSchema": shown_schema(entry["input"], whole=True),
    }


@tool(toolset="core", effect=Effect.READ)
def call_read(
    toolbox: Toolbox,
    tool: Name,
    arguments: Json | None = None,
    board: Annotated[Name, "Act on another board"] = "",
) -> Json:
    """Run a tool from find_tools that only reads."""
    return _call_within(Effect.READ, toolbox, tool, arguments, board)


@tool(toolset="core", effect=Effect.WRITE)
def call_write(toolbox: Toolbox, tool: Name, arguments: Json | None = None, board: Name = "") -> Json:
    """Run a tool from find_tools that changes the board or settings."""
    return _call_within(Effect.WRITE, toolbox, tool, arguments, board)


@tool(toolset="core", effect=Effect.GUARDED)
def call_guarded(toolbox: Toolbox, tool: Name, arguments: Json | None = None, board: Name = "") -> Json:
    """Run a tool from find_tools that deletes data or changes a repository or another system."""
    return _call_within(Effect.GUARDED, toolbox, tool, arguments, board)


def _call_within(effect: Effect, toolbox: Toolbox, name: str, arguments: Json | None, board: str) -> Json:
    caller = manifest.CALLERS[toolbox.entry(name)["effect"]]
    if name in manifest.CALLERS.values():
        raise Refusal("WRONG_TOOL_CLASS", f"Call {name} directly.", field="tool")
    if caller != manifest.CALLERS[effect.value]:
        from board_mcp.toolkit.system.secrets import without_secrets  # only a mistake needs it

        if without_secrets(sent := compact(arguments)) != sent:
            arguments = {"…": "the same"}
        retry = manifest.next_call(caller, tool=name, arguments=arguments, board=board or None)
        raise Refusal("WRONG_TOOL_CLASS", f"{name} runs through {caller}.", field="tool", next=retry)
    return toolbox.call(name, arguments, board or None)

"""The tools that find and call all the others, which keeps the default list short."""

from __future__ import annotations

import re
from typing import Annotated

from board_mcp.toolkit import manifest
from board_mcp.toolkit.answers import rows_that_fit
from board_mcp.toolkit.catalog import shown_schema
from board_mcp.toolkit.declare import Effect, Json, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.jsontext import compact
from board_mcp.toolkit.text import fold
from board_mcp.toolkit.toolbox import Toolbox

_SHOWN_WHOLE = 4
_FILLER = {"a", "an", "the", "to", "of", "for", "in", "on", "and", "or", "i", "how", "do", "tool"}


@tool(toolset="core", effect=Effect.READ)
def find_tools(toolbox: Toolbox, q: Name = "") -> Json:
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
    entries = [(toolset, entry) for toolset, members in offered.items() for entry in members]
    named = set(re.findall(r"\w+", fold(q)))
    found = [entry for _, entry in entries if entry["name"] in named]
    if len(found) < len(named):
        scored = [(_relevance(_stems(q), toolset, entry), entry) for toolset, entry in entries]
        found += [e for score, e in sorted(scored, key=lambda pair: -pair[0]) if score and e not in found]
    tools = [_described(entry) for entry in found[:_SHOWN_WHOLE]]
    tools = tools[: rows_that_fit(tools)]
    return {
        "tools": tools,
        "others": [entry["name"] for entry in found[len(tools) : 20]],
        "next": None if found else manifest.next_call("find_tools"),
    }


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", fold(text))
    return {re.sub(r"(ing|ed|es|e|s)$", "", word)[:6] or word for word in words if word not in _FILLER}


def _relevance(wanted: set[str], toolset: str, entry: Json) -> float:
    name = _stems(entry["name"])
    in_name = len(wanted & name)
    in_text = len(wanted & _stems(f"{toolset} {entry['description']}"))
    return 3 * in_name + in_name / len(name) + in_text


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
        from board_mcp.toolkit.secrets import without_secrets  # only a mistake needs it

        if without_secrets(sent := compact(arguments)) != sent:
            arguments = {"…": "the same"}
        retry = manifest.next_call(caller, tool=name, arguments=arguments, board=board or None)
        raise Refusal("WRONG_TOOL_CLASS", f"{name} runs through {caller}.", field="tool", next=retry)
    return toolbox.call(name, arguments, board or None)

"""Any tool, from the terminal."""

from __future__ import annotations

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command
from board_mcp.cli.options import read_arguments
from board_mcp.toolkit.declare import Json


@command("call", "tool?")
def call(console: Console, arguments: Json) -> None:
    """Run any tool, as `call TOOL --argument value`, and print its answer as JSON. Without a tool, list them."""
    name, *words = arguments["words"] or ["--help"]
    if name in ("-h", "--help"):
        listed = console.call("find_tools")
        console.show(
            listed,
            lambda _: [[(f"{t['name']}: ", "bold"), ", ".join(t["tools"])] for t in listed["toolsets"]],
        )
        return
    entry = console.app.toolbox.entry(name.replace("-", "_"))
    optional = {**entry["input"], "required": []}  # the tool says what is missing, once --board is added
    given = read_arguments(f"call {entry['name']}", entry["description"], optional, (), words)
    console.show(console.call(entry["name"], given))

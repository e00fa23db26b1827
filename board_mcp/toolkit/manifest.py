"""Reads the generated manifest, which describes every operation without importing any."""

from __future__ import annotations

import json
from functools import cache

from board_mcp.toolkit.system.installation import read_resource
from board_mcp.toolkit.system.jsontext import compact

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from board_mcp.toolkit.declare import Policy

CALLERS = {"read": "call_read", "write": "call_write", "guarded": "call_guarded"}


@cache
def load(name: str) -> dict[str, Any]:
    """`index`, `commands`, `steps`, or one toolset's tools by name."""
    content: dict[str, Any] = json.loads(read_resource(f"manifest/{name}.json"))
    return content


def version() -> str:
    return str(load("index")["version"])


def toolsets() -> dict[str, Any]:
    """Each toolset's `description` and the names of its `tools`."""
    return dict(load("index")["toolsets"])


@cache
def toolset_of_tool() -> dict[str, str]:
    return {name: toolset for toolset, content in toolsets().items() for name in content["tools"]}


def entry(tool: str) -> dict[str, Any]:
    found: dict[str, Any] = load(toolset_of_tool()[tool])[tool]
    return found


def answer_schema(tool: str) -> dict[str, Any]:
    return _with_records(load("answers")["tools"][tool])


def _with_records(shape: dict[str, Any]) -> dict[str, Any]:
    schema = dict(shape)
    if "items" in schema:
        schema["items"] = _with_records(schema["items"])
    if "record" in schema:
        fields = load("answers")["records"][schema.pop("record")]
        schema.update(
            type="object", properties={name: _with_records(field) for name, field in fields.items()}
        )
    return schema


def next_call(tool: str, /, **arguments: object) -> str:
    """The exact call to offer as `next`, in a form that the default tool list can make."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if toolset_of_tool()[tool] == "core":
        return f"{tool}({compact(given)})"
    return f"{CALLERS[entry(tool)['effect']]}({compact({'tool': tool, 'arguments': given})})"


def policy_of(entry: dict[str, Any]) -> Policy:
    policy: Policy = entry.get("policy", {})
    return policy

"""Checks a call's arguments against its schema, and repairs what clients are known to mangle."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.jsontext import parse
from board_mcp.toolkit.text import excerpt, nearest

MAX_TEXT = 100_000  # where a declaration states no limit of its own
MAX_ITEMS = 1000
MAX_NUMBER = 2**53
_ADDED_BY_CLIENTS = ("wait_for_previous",)
_BOOLEANS = {"true": True, "false": False}


def check_arguments(schema: Json, arguments: object) -> Json:
    return _object(schema, {} if arguments is None else arguments, "")


def _value(schema: Json, value: object, field: str) -> Any:
    checked = _CHECKS[schema["type"]](schema, value, field) if "type" in schema else value
    if "enum" not in schema or checked in schema["enum"]:
        return checked
    for choice in schema["enum"]:
        if str(choice).lower() == str(checked).strip().lower():
            return choice
    choices = ", ".join(map(str, schema["enum"]))
    raise invalid(field, f"must be one of {choices}, not {excerpt(value)}", candidates=schema["enum"])


def _decoded(value: object) -> object:
    """Clients send numbers, arrays and objects as JSON strings."""
    try:
        return parse(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _object(schema: Json, value: object, field: str) -> Json:
    value = _decoded(value)
    if not isinstance(value, dict):
        raise invalid(field or "arguments", f"must be an object, not {excerpt(value)}")
    if "properties" not in schema:
        return value
    prefix = f"{field}." if field else ""
    checked: Json = {}
    for name, item in value.items():
        if name not in schema["properties"]:
            if name in _ADDED_BY_CLIENTS:
                continue
            raise _unknown(prefix, name, list(schema["properties"]))
        wanted = schema["properties"][name]
        is_text = wanted.get("type") == "string" and "enum" not in wanted
        if item is not None and item != "":
            checked[name] = _value(wanted, item, prefix + name)
        elif is_text:
            checked[name] = _string(wanted, "", prefix + name)
        elif wanted.get("clearable"):
            checked[name] = None
    for name in schema.get("required", ()):
        if name not in checked:
            raise invalid(prefix + name, "is required")
    return checked


def _unknown(prefix: str, name: str, valid: list[str]) -> Refusal:
    advice = f"Did you mean {nearest(name, valid)[0]}?" if valid else "This tool takes none."
    message = f"Unknown argument {excerpt(prefix + name)}. {advice}"
    return Refusal("UNKNOWN_ARGUMENT", message, field=(prefix + name)[:100], candidates=valid)


def _array(schema: Json, value: object, field: str) -> list[Any]:
    items = _decoded(value)
    if not isinstance(items, list):
        # A lone value stands for a list of one; text that only looks like JSON stays text.
        items = [value]
    most, least = schema.get("maxItems", MAX_ITEMS), schema.get("minItems", 0)
    if not least <= len(items) <= most:
        raise invalid(field, f"takes {least} to {most:,} items, not {len(items):,}")
    return [_value(schema["items"], item, f"{field}[{index}]") for index, item in enumerate(items)]


def _string(schema: Json, value: object, field: str) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise invalid(field, f"must be text, not {excerpt(value)}")
    text, most = str(value), schema.get("maxLength", MAX_TEXT)
    if len(text) > most:
        raise invalid(field, f"has {len(text):,} characters; the limit is {most:,}")
    if schema.get("minLength") and not text.strip():
        raise invalid(field, "must not be empty")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise invalid(field, f"is not valid Unicode at character {error.start + 1}") from None
    return text


def _number(schema: Json, value: object, field: str) -> float:
    number = _decoded(value)
    if isinstance(number, bool) or not isinstance(number, (int, float)):
        raise invalid(field, f"must be a number, not {excerpt(value)}")
    least, most = schema.get("minimum", -MAX_NUMBER), schema.get("maximum", MAX_NUMBER)
    if not least <= number <= most:
        raise invalid(field, f"must be from {least:,} to {most:,}, not {excerpt(value)}")
    return number


def _integer(schema: Json, value: object, field: str) -> int:
    number = _number(schema, value, field)
    if number != math.floor(number):
        raise invalid(field, f"must be a whole number, not {excerpt(value)}")
    return int(number)


def _boolean(schema: Json, value: object, field: str) -> bool:
    flag = _BOOLEANS.get(value.strip().lower()) if isinstance(value, str) else value
    if not isinstance(flag, bool):
        raise invalid(field, f"must be true or false, not {excerpt(value)}")
    return flag


_CHECKS: dict[str, Callable[[Json, object, str], Any]] = {
    "object": _object,
    "array": _array,
    "string": _string,
    "number": _number,
    "integer": _integer,
    "boolean": _boolean,
}

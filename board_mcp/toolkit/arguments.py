"""Checks a call's arguments against its schema, and repairs what clients are known to mangle."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.jsontext import parse
from board_mcp.toolkit.system.text import excerpt, nearest

MAX_TEXT = 100_000  # where a declaration states no limit of its own
MAX_ITEMS = 1000
MAX_NUMBER = 2**53
_LONGEST_NAME = 200  # a list of names may be typed with commas; a list of sentences may not
_MOST_FAULTS = 6
_MOST_CLEARED_AT_ONCE = 2
_ADDED_BY_CLIENTS = ("wait_for_previous",)
_BOOLEANS = {"true": True, "false": False}


def check_arguments(schema: Json, arguments: object) -> Json:
    return _object(schema, {} if arguments is None else arguments, "")


def refuse_blanket_clearing(given: Mapping[str, object], changed: Collection[str]) -> None:
    """Some models fill every optional argument with "" or []. `changed` are the fields that the call would change."""
    empty = [name for name, value in given.items() if _is_empty(value)]
    erased = [name for name in empty if name in changed]
    if erased and len(empty) > _MOST_CLEARED_AT_ONCE:
        message = (
            f"This call has {len(empty)} empty values, and would erase {', '.join(erased)}. Nothing was changed."
            " Leave out the fields that are to stay. To clear on purpose, send at most"
            f" {_MOST_CLEARED_AT_ONCE} empty values in a call."
        )
        raise Refusal("WOULD_ERASE", message, fields=erased)


def _is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in ([], None)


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
    required, checked = schema.get("required", ()), {}

    def take(name: str, item: object) -> None:
        if name in schema["properties"]:
            checked.update(_field(schema["properties"][name], name, item, prefix))
        elif name not in _ADDED_BY_CLIENTS:
            missing = [wanted for wanted in required if wanted not in value]
            raise _unknown(prefix, name, list(schema["properties"]), missing)

    _check_each(take, value.items())
    _refuse_all([invalid(prefix + name, "is required") for name in required if name not in checked])
    return checked


def _field(schema: Json, name: str, value: object, prefix: str) -> Json:
    if value is not None and value != "":
        return {name: _value(schema, value, prefix + name)}
    if schema.get("type") == "string" and "enum" not in schema:
        return {name: _string(schema, "", prefix + name)}
    return {name: None} if schema.get("clearable") else {}


def _check_each(check: Callable[..., Any], pairs: Iterable[tuple[Any, object]]) -> list[Any]:
    results: list[Any] = []
    faults: list[Refusal] = []
    for pair in pairs:
        try:
            results.append(check(*pair))
        except Refusal as fault:
            faults.append(fault)
            if len(faults) > _MOST_FAULTS:
                break
    _refuse_all(faults)
    return results


def _refuse_all(faults: list[Refusal]) -> None:
    """As the first, which names the others, so that one more call can mend them all."""
    if faults:
        said = [text for fault in faults for text in (fault.message, *fault.details.get("also", ()))]
        faults[0].details.update({"also": said[1:_MOST_FAULTS]} if said[1:] else {})
        raise faults[0]


def _unknown(prefix: str, name: str, valid: list[str], missing: list[str]) -> Refusal:
    likely = nearest(name, valid, at_least=0.6)[:1] or nearest(name, missing)
    if "arguments" in valid and not missing:
        advice = "The tool's own go into `arguments`."
    elif likely:
        advice = f"Did you mean {' or '.join(likely)}?"
    else:
        advice = (
            "If it is none of the candidates, find_tools finds the tool for it."
            if valid
            else "This tool takes none."
        )
    message = f"Unknown argument {excerpt(prefix + name)}. {advice}"
    return Refusal("UNKNOWN_ARGUMENT", message, field=(prefix + name)[:100], candidates=valid)


def items_in(item_schema: Json, value: object) -> list[Any]:
    """A lone value stands for a list of one, or of the names between its commas."""
    items = _decoded(value)
    if isinstance(items, list):
        return items
    is_name = (
        item_schema.get("type") in ("integer", "number")
        or item_schema.get("maxLength", MAX_TEXT) <= _LONGEST_NAME
    )
    return (
        list(filter(None, map(str.strip, value.split(","))))
        if is_name and isinstance(value, str)
        else [value]
    )


def _array(schema: Json, value: object, field: str) -> list[Any]:
    items = items_in(schema["items"], value)
    most, least = schema.get("maxItems", MAX_ITEMS), schema.get("minItems", 0)
    if not least <= len(items) <= most:
        raise invalid(field, f"takes {least} to {most:,} items, not {len(items):,}")
    return _check_each(
        lambda index, item: _value(schema["items"], item, f"{field}[{index}]"), enumerate(items)
    )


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

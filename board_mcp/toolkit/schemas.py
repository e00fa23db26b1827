"""Derives the manifest from the declarations. Runs at build time only, on Python 3.11 or later."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from board_mcp.toolkit.declare import OPEN, Json, Limit, Operation, camel_case
from board_mcp.toolkit.toolsets import TOOLSETS

_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_BOUNDS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
# Python 3.9 lacks Unpack, so modules import it for the type checker alone.
_TYPING_ONLY = {"Unpack": vars(typing).get("Unpack")}


def schema_of(annotation: Any) -> Json:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        schema = schema_of(parts[0])
        for note in parts[1:]:
            schema.update(_keywords(note, schema))
        return schema
    if origin in (Union, types.UnionType):
        options = [part for part in parts if part is not type(None)]
        return schema_of(options[0]) if len(options) == 1 else {}
    if origin is Literal:
        return {"type": _TYPE_NAMES[type(parts[0])], "enum": list(parts)}
    if origin in (list, Sequence):
        return {"type": "array", "items": schema_of(parts[0])}
    if origin is dict:
        return {"type": "object"}
    if typing.is_typeddict(annotation):
        hints = typing.get_type_hints(annotation, include_extras=True)
        fields = {name: schema_of(hint) for name, hint in hints.items()}
        return _object(fields, [name for name in hints if name in annotation.__required_keys__])
    return {} if annotation is Any else {"type": _TYPE_NAMES[annotation]}


def _keywords(note: object, schema: Json) -> Json:
    if isinstance(note, Limit):
        least, most = _BOUNDS.get(schema["type"], ("minimum", "maximum"))
        return {least: note.least, most: note.most} if note.least or least == "minimum" else {most: note.most}
    return dict(note) if isinstance(note, dict) else {"description": note}


def _object(fields: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": fields, **({"required": required} if required else {})}


def _hints(operation: Operation) -> Json:
    return typing.get_type_hints(operation.function, localns=_TYPING_ONLY, include_extras=True)


def input_schema(operation: Operation, *, keyword_only: bool = False) -> Json:
    hints = _hints(operation)
    inner = input_schema(operation.board_half) if operation.board_half else {}
    fields: Json = inner.get("properties", {})
    required: list[str] = inner.get("required", [])
    for parameter in list(inspect.signature(operation.function).parameters.values())[1:]:
        name, hint = camel_case(parameter.name), hints[parameter.name]
        if parameter.kind is parameter.VAR_KEYWORD:
            unpacked = {} if hint is Any else schema_of(get_args(hint)[0])
            fields.update(unpacked.get("properties", {}))
            required += unpacked.get("required", [])
        elif (keyword_only or parameter.kind is not parameter.KEYWORD_ONLY) and name not in fields:
            fields[name] = schema_of(hint)
            if parameter.default is parameter.empty:
                required.append(name)
            elif parameter.default:
                fields[name]["default"] = parameter.default
    return _object(fields, required)


def _answer_shape(annotation: Any, records: Json) -> Json:
    """An answer's keys and types. None is required, since empty ones are left out. Records are kept once, by name."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        shape = _answer_shape(parts[0], records)
        return {**shape, **OPEN} if OPEN in parts[1:] else shape
    if origin in (Union, types.UnionType):
        options = [part for part in parts if part is not type(None)]
        return _answer_shape(options[0], records) if len(options) == 1 else {}
    if origin in (list, Sequence):
        may_be_null = type(None) in get_args(parts[0])
        return {"type": "array", "items": {} if may_be_null else _answer_shape(parts[0], records)}
    if not typing.is_typeddict(annotation):
        return {name: value for name, value in schema_of(annotation).items() if name == "type"}
    if annotation.__name__ not in records:
        hints = typing.get_type_hints(annotation, include_extras=True)
        records[annotation.__name__] = {name: _answer_shape(hint, records) for name, hint in hints.items()}
    return {"record": annotation.__name__}


def _answers(tools: Iterable[Operation]) -> Json:
    records: Json = {}
    shapes = {tool.name: _answer_shape(_hints(tool)["return"], records) for tool in tools}
    return {"tools": shapes, "records": dict(sorted(records.items()))}


def _call_target(operation: Operation, *, keyword_only: bool = False) -> Json:
    return {
        "runs": operation.place,
        "module": operation.function.__module__,
        "input": input_schema(operation, keyword_only=keyword_only),
        **({"policy": operation.policy} if operation.policy else {}),
    }


def _tool_entry(operation: Operation) -> Json:
    documented = operation.board_half or operation
    paragraphs = inspect.cleandoc(documented.function.__doc__ or "").split("\n\n")
    entry = {
        "name": operation.name,
        "effect": operation.effect.value,
        "description": "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs),
        **operation.traits,
        **_call_target(operation),
    }
    if operation.board_half:
        entry["boardHalf"] = _call_target(operation.board_half)
    return entry


def _offer_entry(operation: Operation) -> Json:
    description = " ".join((operation.function.__doc__ or "").split())
    return {"name": operation.name, "description": description, **operation.traits, **_call_target(operation)}


def manifest_files(version: str, declared: Iterable[Operation]) -> dict[str, Json]:
    """By name: an index, one per toolset, the answers, the steps, and the resources and prompts."""
    everything = sorted(declared, key=lambda operation: operation.name)
    operations = [operation for operation in everything if "offer" not in operation.traits]
    offers = {
        kind: [_offer_entry(operation) for operation in everything if operation.traits.get("offer") == kind]
        for kind in ("resource", "prompt")
    }
    halves = [operation.board_half for operation in operations if operation.board_half]
    offered = [operation for operation in operations if operation not in halves]
    names = [operation.name for operation in offered]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"declared twice: {sorted(repeated)}")

    files: dict[str, Json] = {toolset: {} for toolset in TOOLSETS}
    for operation in offered:
        if operation.toolset:
            files[operation.toolset][operation.name] = _tool_entry(operation)
    files = {toolset: tools for toolset, tools in files.items() if tools}
    index = {name: {"description": TOOLSETS[name], "tools": list(tools)} for name, tools in files.items()}
    steps = {
        operation.name: {"effect": operation.effect.value, **_call_target(operation, keyword_only=True)}
        for operation in operations
        if operation.toolset is None or operation in halves
    }
    answers = _answers(operation for operation in offered if operation.toolset)
    return {
        **files,
        "answers": answers,
        "steps": steps,
        "offers": offers,
        "index": {"version": version, "toolsets": index},
    }

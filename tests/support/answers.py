"""Holds every answer that a test gets to the schema that its tool declares."""

from functools import cache

from board_mcp.toolkit import manifest

TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
}
# Where an answer was too long, made its board, or went through Plane.
ADDED_TO_ANY = {"cut", "more", "createdBoard", "warnings"}
schema_of = cache(manifest.answer_schema)


def faults_in(value, schema, path):
    if "type" in schema and not isinstance(value, TYPES[schema["type"]]):
        yield f"{path} is no {schema['type']}: {value!r:.80}"
    elif "items" in schema:
        for item in value:
            yield from faults_in(item, schema["items"], f"{path}[]")
    elif "properties" in schema:
        for name, field in value.items():
            if name in schema["properties"]:
                yield from faults_in(field, schema["properties"][name], f"{path}.{name}")
            elif not schema.get("additionalProperties"):
                yield f"{path}.{name} is not declared"


def check_answer(tool, arguments, answer):
    if tool in manifest.CALLERS.values():
        tool = arguments["tool"]
    if tool in manifest.toolset_of_tool():
        own = {name: value for name, value in answer.items() if name not in ADDED_TO_ANY}
        faults = list(faults_in(own, schema_of(tool), tool))
        assert not faults, faults

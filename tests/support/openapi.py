"""Holds a stand-in to GitHub's OpenAPI description, which `.ci/run` takes from npm's @octokit/openapi."""

import json
import os
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator

from tests.support import needs

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DESCRIPTION = _CACHE / "board-mcp-ci" / "github-openapi-24.0.0.json"
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def description():
    return json.loads(DESCRIPTION.read_bytes())


@cache
def _referred(ref):
    node = description()
    for name in ref.split("/")[1:]:
        node = node[name]
    return _plain(node)


def _plain(node):
    """With references resolved, and `nullable` as JSON Schema says it."""
    if isinstance(node, list):
        return list(map(_plain, node))
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _referred(node["$ref"])
    plain = {name: _plain(value) for name, value in node.items() if name not in ("example", "examples")}
    return (
        {"anyOf": [{"type": "null"}, {**plain, "nullable": False}]} if node.get("nullable") is True else plain
    )


def _fields_of(schema):
    return {
        *schema.get("properties", ()),
        *(name for part in schema.get("allOf", ()) for name in _fields_of(part)),
    }


def filled(schema, given=...):
    """`given` with filler for all else that is required. A field that GitHub does not have is an error."""
    options = schema.get("anyOf") or schema.get("oneOf")
    if options and isinstance(given, dict) and "properties" not in schema:
        options = [option for option in options if given.keys() <= _fields_of(option)] or options
        options = sorted(options, key=lambda option: len(set(option.get("required", ())) - given.keys()))
    if "allOf" in schema and "properties" not in schema:
        return given
    if options and "properties" not in schema:
        if given in (None, ...) and {"type": "null"} in options:
            return None
        return filled(next(option for option in options if option != {"type": "null"}), given)
    if "properties" in schema:
        given, fields = {} if given is ... else given, schema["properties"]
        names = {*schema.get("required", ()), *given}
        return {name: filled(fields[name], given.get(name, ...)) for name in names}
    if isinstance(given, list):
        return [filled(schema["items"], item) for item in given]
    if given is not ...:
        return given
    if "enum" in schema:
        return schema["enum"][0]
    return "0" * schema["minLength"] if "minLength" in schema else _EMPTY.get(schema.get("type"), {})


class Endpoint:
    def __init__(self, method, template):
        self._operation = _plain(description()["paths"][template][method.lower()])

    def check_request(self, query, body):
        declared = {
            p["name"]: p["schema"] for p in self._operation.get("parameters", ()) if p["in"] == "query"
        }
        for name, value in query.items():
            Draft4Validator(declared[name]).validate(
                int(value) if declared[name].get("type") == "integer" else value
            )
        if body is not None:
            schema = self._operation["requestBody"]["content"]["application/json"]["schema"]
            filled(schema, body)
            Draft4Validator(schema).validate(body)

    def answer(self, status, body):
        schema = self._operation["responses"][str(status)]["content"]["application/json"]["schema"]
        whole = filled(schema, body)
        Draft4Validator(schema).validate(whole)
        return whole


class UncheckedEndpoint:
    def check_request(self, query, body):
        pass

    def answer(self, status, body):
        return body


@cache
def endpoint(method, template):
    """Without the description the stand-in works as it is; only its schema check is left out."""
    return Endpoint(method, template) if DESCRIPTION.exists() else UncheckedEndpoint()


def check_webhook(kind, event):
    """Every field that it has is one of GitHub's."""
    if DESCRIPTION.exists():
        name = "-".join(filter(None, ["webhook", kind, event.get("action")])).replace("_", "-")
        _check_fields(_referred(f"#/components/schemas/{name}"), event)


def _check_fields(schema, given):
    options = [schema, *schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())]
    fields = {name: field for option in options for name, field in option.get("properties", {}).items()}
    for name, value in given.items():
        assert name in fields, name
        if isinstance(value, dict):
            _check_fields(fields[name], value)


def require_description():
    needs.require(DESCRIPTION.exists(), "GitHub's OpenAPI description, which .ci/run fetches")


def pattern_of(template):
    return re.compile(
        re.sub(r"\{(\w+)\}", lambda part: "(.+)" if part[1] in ("ref", "branch") else "([^/]+)", template)
    )

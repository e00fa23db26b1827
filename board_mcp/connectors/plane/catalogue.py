"""API v2's resources and methods, from the catalogue that is shipped as data.

In catalogue.json a method is [verb, path, query, body, returns, caveat], where query and body are places in
`shapes`. A shape maps names (ending in ! if required) to a type: a name, [type] for a list, another shape, or
["=", type, choices…].
"""

from __future__ import annotations

import json
import re
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

from board_mcp.board.names import choose
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.installation import read_resource
from board_mcp.toolkit.system.text import excerpt

_MOST_ITEMS = {"items": 50, "ids": 50, "add": 100, "remove": 100}
_DESTRUCTIVE = re.compile("delete|remove|regenerate|unlink")


class Method(NamedTuple):
    resource: str
    name: str
    verb: str
    path: str
    query: Json
    body: Json
    returns: str
    caveat: str

    @property
    def is_destructive(self) -> bool:
        return self.verb == "DELETE" or bool(_DESTRUCTIVE.search(self.name))

    @property
    def path_names(self) -> list[str]:
        """Without the workspace, which is always the configured one."""
        return [name for name in re.findall(r"\{(\w+)\}", self.path) if name != "slug"]

    def request(self, workspace: str, arguments: Json) -> tuple[str, Json, Json | None]:
        """The path, query and body for these arguments, once they are checked."""
        schema = schema_of({**{f"{name}!": "string" for name in self.path_names}, **self.query, **self.body})
        in_query = {name.rstrip("!") for name in self.query}
        given = dict(arguments)
        for name, field in schema["properties"].items():
            if name in _MOST_ITEMS and self.name.startswith(("bulk_", "add", "remove")):
                field["maxItems"] = _MOST_ITEMS[name]
            if name in in_query and "items" in field and isinstance(given.get(name), (str, list)):
                listed = given[name] if isinstance(given[name], str) else ",".join(map(str, given[name]))
                given[name] = [part.strip() for part in listed.split(",") if part.strip()]
        checked = check_arguments(schema, given)
        segments = {name: _segment(name, checked.pop(name)) for name in self.path_names}
        query = {name: _in_query(value) for name, value in checked.items() if name in in_query}
        body = {name: value for name, value in _with_nulls(given, checked).items() if name not in in_query}
        return (
            "/api/v2/" + self.path.format(slug=workspace, **segments),
            {name: value for name, value in query.items() if value},
            {name: body[name] for name in body if name not in segments} if self.body else None,
        )


@cache
def _catalogue() -> Json:
    return dict(json.loads(read_resource("connectors/plane/catalogue.json")))


def resources() -> dict[str, Json]:
    return dict(_catalogue()["resources"])


def find_resource(wanted: str) -> str:
    """By its whole name, or by an end of it that no other has."""
    names = list(resources())
    exact = [name for name in names if wanted in (name, name.removeprefix("workspaces."))]
    ending = [name for name in names if f".{name}".endswith(f".{wanted.strip().lower()}")]
    if len(ending) > 1 and wanted not in names and ("." not in wanted or not exact):
        raise invalid("resource", f"{excerpt(wanted)} fits several. Give one whole", candidates=ending)
    return (exact or ending or [choose("resource", "resource", wanted, names, lambda name: [name])])[0]


def find_method(resource: str, wanted: str) -> Method:
    resource = find_resource(resource)
    methods, shapes = resources()[resource], _catalogue()["shapes"]
    name = choose("method", "method", wanted, list(methods), lambda name: [name])
    verb, path, query, body, returns, caveat = methods[name]
    return Method(resource, name, verb, path, shapes[query], shapes[body], returns, caveat)


def schema_of(shape: Any) -> Json:
    if isinstance(shape, dict):
        fields = {name.rstrip("!"): schema_of(kind) for name, kind in shape.items()}
        return {"type": "object", "properties": fields, "required": [n[:-1] for n in shape if n[-1] == "!"]}
    if isinstance(shape, list):
        is_choice = shape[0] == "="
        return (
            {"type": shape[1], "enum": shape[2:]}
            if is_choice
            else {"type": "array", "items": schema_of(shape[0])}
        )
    return {} if shape == "any" else {"type": "string" if shape.startswith("date") else shape}


def outline(shape: Any) -> Any:
    """A shape for reading, with its choices as a|b."""
    if isinstance(shape, dict):
        return {name: outline(kind) for name, kind in shape.items()}
    if isinstance(shape, list):
        return "|".join(map(str, shape[2:])) if shape[0] == "=" else [outline(shape[0])]
    return shape


@cache
def _route_words() -> set[str]:
    return {
        word for methods in resources().values() for entry in methods.values() for word in entry[1].split("/")
    }


def _segment(name: str, value: str) -> str:
    """Servers decode %2F and resolve dots before routing, so escaping alone would not keep it in its place."""
    if not re.fullmatch(r"\w[\w.@-]*", value) or value in _route_words():
        raise invalid(name, f"must be one id or identifier, not {excerpt(value)}")
    return quote(value, safe="")


def _in_query(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _with_nulls(given: Any, checked: Any) -> Any:
    """Null clears a field in Plane, but checking turns it into "" or drops it."""
    if isinstance(given, dict) and isinstance(checked, dict):
        kept = {name: _with_nulls(given.get(name), value) for name, value in checked.items()}
        return {**kept, **{name: None for name, value in given.items() if value is None}}
    if isinstance(given, list) and isinstance(checked, list):
        return list(map(_with_nulls, given, checked))
    return checked

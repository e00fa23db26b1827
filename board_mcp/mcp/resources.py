"""Resources, prompts and the completion of their arguments. Their lists come from the manifest alone."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from board_mcp.mcp.messages import INTERNAL_ERROR, INVALID_PARAMS, ProtocolError, RpcRequest, object_at
from board_mcp.toolkit import manifest
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes

if TYPE_CHECKING:
    from board_mcp.toolkit.toolbox import Toolbox

Json = dict[str, Any]
LEGACY_RESOURCE_NOT_FOUND = -32002
_MOST_VALUES = 100
_JSON = "application/json"
_ABSENT = ("_NOT_FOUND", "_DELETED", "_AMBIGUOUS", "_REQUIRED", "INVALID_ARGUMENT")


class Offers:
    def __init__(self, catalog: Catalog, toolbox: Callable[[], Toolbox], request: RpcRequest) -> None:
        self._catalog = catalog
        self._toolbox = toolbox
        self._request = request
        self._params = request.params

    def _offered(self, kind: str) -> list[Json]:
        """Those whose data comes from a tool that is switched on."""
        entries = manifest.load("offers")[kind]
        return [entry for entry in entries if not entry["needs"] or self._catalog.entry(entry["needs"])]

    def _listed(self, kind: str) -> list[Json]:
        if self._params.get("cursor"):
            raise ProtocolError(INVALID_PARAMS, "Unknown cursor: this list has one page")
        return self._offered(kind)

    def list_templates(self) -> Json:
        return {"resourceTemplates": [_resource(e, uriTemplate=e["key"]) for e in self._listed("resource")]}

    def list_resources(self) -> Json:
        filled = ((entry, entry["key"].replace("{board}", "current")) for entry in self._listed("resource"))
        return {"resources": [_resource(entry, uri=uri) for entry, uri in filled if "{" not in uri]}

    def list_prompts(self) -> Json:
        return {"prompts": list(map(_prompt, self._listed("prompt")))}

    def read_resource(self) -> Json:
        uri = self._params.get("uri")
        if not isinstance(uri, str):
            raise ProtocolError(INVALID_PARAMS, "uri must be a string")
        modern = self._request.revision.modern
        absent = INVALID_PARAMS if modern else LEGACY_RESOURCE_NOT_FOUND
        for entry in self._offered("resource"):
            if match := re.fullmatch(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+)", re.escape(entry["key"])), uri):
                try:
                    content = self._toolbox().fill(
                        entry, {k: unquote(v) for k, v in match.groupdict().items()}
                    )
                except Refusal as refusal:
                    code = absent if refusal.code.endswith(_ABSENT) else INTERNAL_ERROR
                    raise _error(code, refusal, uri=uri[:500]) from None
                contents = [{"uri": uri, "mimeType": _JSON, "text": to_bytes(content).decode()}]
                return {"contents": contents, **({"ttlMs": 0, "cacheScope": "private"} if modern else {})}
        known = ", ".join(entry["key"] for entry in self._offered("resource"))
        raise ProtocolError(absent, f"Unknown resource. There are: {known}", {"uri": uri[:500]})

    def get_prompt(self) -> Json:
        prompts = {entry["key"]: entry for entry in self._offered("prompt")}
        entry = prompts.get(str(self._params.get("name")))
        if entry is None:
            raise ProtocolError(INVALID_PARAMS, f"Unknown prompt. There are: {', '.join(prompts)}")
        try:
            text = self._toolbox().fill(entry, self._params.get("arguments"))
        except Refusal as refusal:
            raise _error(INVALID_PARAMS, refusal) from None
        message = {"role": "user", "content": {"type": "text", "text": text}}
        return {"description": entry["description"], "messages": [message]}

    def complete(self) -> Json:
        ref, argument = object_at(self._params, "ref"), object_at(self._params, "argument")
        name, typed = argument.get("name"), argument.get("value", "")
        kind, key = ("prompt", "name") if ref.get("type") == "ref/prompt" else ("resource", "uri")
        if not (isinstance(name, str) and isinstance(typed, str) and isinstance(ref.get(key), str)):
            raise ProtocolError(INVALID_PARAMS, "Give ref, and argument with a name and a value")
        others = object_at(object_at(self._params, "context"), "arguments")
        values = [
            value
            for entry in self._offered(kind)
            if entry["key"] == ref[key]
            for value in self._toolbox().suggest(entry, name, typed[:200], str(others.get("board") or ""))
        ]
        shown = values[:_MOST_VALUES]
        return {"completion": {"values": shown, "total": len(values), "hasMore": len(values) > len(shown)}}


def _resource(entry: Json, **address: str) -> Json:
    return {**address, "name": entry["name"], "description": entry["description"], "mimeType": _JSON}


def _prompt(entry: Json) -> Json:
    required = entry["input"].get("required", ())
    arguments = [
        {"name": name, "description": field.get("description", ""), "required": name in required}
        for name, field in entry["input"]["properties"].items()
    ]
    return {"name": entry["key"], "description": entry["description"], "arguments": arguments}


def _error(code: int, refusal: Refusal, **data: object) -> ProtocolError:
    candidates = refusal.details.get("candidates")
    return ProtocolError(
        code, refusal.message, {**data, **({"candidates": candidates} if candidates else {})} or None
    )

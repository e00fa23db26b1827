"""Which tools this process offers, and how they are shown to a client."""

from __future__ import annotations

from board_mcp.toolkit import manifest
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Entry = dict[str, Any]

_NOT_UNDER_RUN = ("cwd", "wait")  # its agent has one folder, and ends its turn rather than wait
_LISTED_KEYWORDS = ("type", "description", "enum", "required")
_WHOLE_KEYWORDS = (*_LISTED_KEYWORDS, "minimum", "maximum", "maxLength", "minItems", "maxItems", "default")


class Catalog:
    def __init__(self, settings: Settings, adapt: Callable[[Entry], Entry | None] | None = None) -> None:
        """`adapt` lets a host withhold a tool (None) or offer another form of it."""
        self.settings = settings
        self._adapt = adapt
        toolsets = list(manifest.toolsets())
        _check_names(
            "--toolsets", settings.toolsets, [*toolsets, "full", *manifest.toolset_of_tool()], toolsets
        )
        _check_names("--disable", settings.disabled, [*toolsets, *manifest.toolset_of_tool()], toolsets)
        self._listed = [name for name in toolsets if {name, "full"} & set(settings.toolsets)]

    def entry(self, name: str) -> Entry | None:
        """A tool that may be called here, listed or not."""
        toolset = manifest.toolset_of_tool().get(name)
        if toolset is None or toolset in self.settings.disabled or name in self.settings.disabled:
            return None
        entry = manifest.entry(name)
        if self.settings.read_only and entry["effect"] != "read":
            return None
        return self._adapt(entry) if self._adapt else entry

    def entries(self, toolset: str) -> list[Entry]:
        return [entry for entry in map(self.entry, manifest.load(toolset)) if entry]

    def listing(self) -> list[dict[str, Any]]:
        entries = [entry for toolset in self._listed for entry in self.entries(toolset)]
        for name in dict.fromkeys(self.settings.toolsets):
            if manifest.toolset_of_tool().get(name) not in self._listed and (entry := self.entry(name)):
                entries.append(entry)
        return list(map(self._listed_tool, entries))

    def _listed_tool(self, entry: Entry) -> dict[str, Any]:
        tool = {
            "name": entry["name"],
            "description": entry["description"].partition("\n\n")[0],
            "inputSchema": shown_schema(entry["input"], whole=False),
            "annotations": _hints(entry),
        }
        if self.settings.structured in ("always", "only"):
            tool["outputSchema"] = manifest.answer_schema(entry["name"])
        if self.settings.is_under_run and "underRun" in entry:
            tool["description"] = entry["underRun"]
            for name in _NOT_UNDER_RUN:
                tool["inputSchema"]["properties"].pop(name, None)
        if entry.get("alwaysLoad") or (self.settings.is_under_run and "underRun" in entry):
            tool["_meta"] = {"anthropic/alwaysLoad": True}
        return tool


def _check_names(option: str, given: list[str], valid: list[str], toolsets: list[str]) -> None:
    for name in given:
        if name not in valid:
            raise Refusal(
                "INVALID_OPTION", f"{option}: {name!r} is unknown. Toolsets: {', '.join(toolsets)}."
            )


def _hints(entry: Entry) -> dict[str, bool]:
    """Only the hints that differ from the protocol's defaults, which assume the worst."""
    if entry["effect"] == "guarded":
        return {"destructiveHint": True}
    hints = {"readOnlyHint": True} if entry["effect"] == "read" else {"destructiveHint": False}
    return hints if entry.get("openWorld") else {**hints, "openWorldHint": False}


def shown_schema(schema: dict[str, Any], *, whole: bool) -> dict[str, Any]:
    """The schema for a client. The tool list leaves out bounds and rarely used arguments."""
    shown = {key: schema[key] for key in (_WHOLE_KEYWORDS if whole else _LISTED_KEYWORDS) if key in schema}
    if "items" in schema:
        shown["items"] = shown_schema(schema["items"], whole=whole)
    if "properties" in schema:
        shown["properties"] = {
            name: shown_schema(field, whole=whole)
            for name, field in schema["properties"].items()
            if whole or not field.get("rare")
        }
    return shown

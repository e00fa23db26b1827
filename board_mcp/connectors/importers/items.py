"""An object from a file, read field by field, so that the fields which nobody read can be reported."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from board_mcp.connectors.importers.reading import ImportReading
from board_mcp.toolkit.system.text import excerpt

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """JSON can spell characters that no database holds."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


class SourceItem:
    def __init__(self, reading: ImportReading, value: object, name: str = "an entry") -> None:
        if not isinstance(value, dict):
            raise reading.fault(f"{name} must be an object, not {excerpt(value)}")
        self._reading = reading
        self.fields: dict[str, Any] = value
        self._read: set[str] = set()

    def value(self, *names: str) -> Any:
        """Of the first of these fields that is filled."""
        self._read.update(names)
        for name in names:
            if (value := self.fields.get(name)) not in (None, "", [], {}):
                return value
        return None

    def text(self, *names: str) -> str:
        return self._as_text(self.value(*names), names[0])

    def flag(self, name: str) -> bool:
        return self.value(name) in (True, "true")

    def listed(self, *names: str) -> list[Any]:
        value = self.value(*names)
        if isinstance(value, dict) and isinstance(value.get("nodes"), list):  # as GraphQL gives a list
            value = value["nodes"]
        return value if isinstance(value, list) else [] if value is None else [value]

    def texts(self, *names: str, inner: tuple[str, ...] = ()) -> list[str]:
        """Of a list or a lone value. An object in it stands for its field `inner`."""
        texts = (
            SourceItem(self._reading, entry).text(*inner)
            if inner and isinstance(entry, dict)
            else self._as_text(entry, names[0])
            for entry in self.listed(*names)
        )
        return list(filter(None, texts))

    def first(self, *names: str, inner: tuple[str, ...]) -> str:
        return "".join(self.texts(*names, inner=inner)[:1])

    def items(self, *names: str) -> list[SourceItem]:
        return [SourceItem(self._reading, entry, f"each of {names[0]}") for entry in self.listed(*names)]

    def item(self, name: str) -> SourceItem:
        return SourceItem(self._reading, self.value(name) or {}, name)

    def report_unread(self, known: Iterable[str] = ()) -> None:
        """`known` fields repeat what was read, or are the tool's own bookkeeping."""
        for name in sorted(self.fields.keys() - self._read - set(known)):
            if self.fields[name]:
                self._reading.losses.add("fields that a card has no place for", storable(name))

    def _as_text(self, value: object, name: str) -> str:
        if isinstance(value, str):
            return storable(value).replace("\r\n", "\n").strip()
        if isinstance(value, (dict, list)):
            raise self._reading.fault(f"{name} must be text, not {excerpt(value)}")
        return "" if value is None else str(value).removesuffix(".0")


def by_position(items: list[SourceItem], name: str) -> list[SourceItem]:
    """Those without a position come last."""

    def position(item: SourceItem) -> float:
        text = item.text(name)
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]?\d+)?", text) else float("inf")

    return sorted(items, key=position)

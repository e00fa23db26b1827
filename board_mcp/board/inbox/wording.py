"""The honest way out, in the words that every refusal uses."""

from __future__ import annotations


def way_out(key: str) -> str:
    return f"If you cannot meet this, do not lower the bar: say why with ask_user on {key}."

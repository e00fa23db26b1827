"""The store's format. Each module here is one step, numbered by its place in `STEPS`.

A released step never changes, and uses no code from other rooms, which may.
"""

from __future__ import annotations

from importlib import import_module

from board_mcp.store.database import Database
from board_mcp.toolkit.errors import Refusal

STEPS = [
    "boards",
    "planning",
    "code",
    "accounts",
    "transfer",
    "monitor",
    "readiness",
    "github",
    "stints",
    "invitations",
    "safety",
    "inbox",
    "crew",
    "landings",
    "reports",
    "work",
]
LATEST = len(STEPS)


def apply_after(version: int, db: Database) -> None:
    for name in STEPS[version:]:
        import_module(f"{__name__}.{name}").apply(db)


def refuse_if_newer(version: int, store_name: str) -> None:
    if version > LATEST:
        raise Refusal(
            "STORE_TOO_NEW",
            f"The store {store_name} has format {version}, from a newer board-mcp; this one reads up to"
            f" {LATEST}. It was left as it is. Update this copy.",
        )

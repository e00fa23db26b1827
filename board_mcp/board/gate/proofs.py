"""A card's proof: what its own tests show of its change."""

from __future__ import annotations

from typing import Literal

ProofGrade = Literal["proven", "new code", "not proven", "no test", "unknown"]
SHOWS_THE_CHANGE = ("proven", "new code")


def verified_text(verified: str, proof: str | None) -> str:
    """Such as "tested, proven"."""
    if proof is None:
        return verified
    return f"{verified}, {'proof unknown' if proof == 'unknown' else proof}"

"""Time, tokens and cost, in words."""

from __future__ import annotations

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.text import count_of, duration


def cost_text(usage: Json) -> str:
    if usage.get("costUsd") is None:
        return "cost unknown"
    return f"{'at least ' if usage.get('costUnknown') else ''}${usage['costUsd']:,.2f}"


def usage_text(usage: Json) -> str:
    tokens = "tokens unknown"
    if usage.get("inputTokens") is not None:
        tokens = f"{usage['inputTokens']:,} tokens in, {usage.get('outputTokens') or 0:,} out"
    attempts = count_of(usage["attempts"], "attempt")
    parts = [f"{attempts}, {duration(usage['seconds'])}, {tokens}, {cost_text(usage)}"]
    if usage.get("doneBy"):
        parts.append(f"done by {usage['doneBy']}")
    for review in usage.get("reviews", ()):
        parts.append(f"review by {review['client']}: {review['verdict']}, {cost_text(review)}")
    return "; ".join(parts)

"""The options that bound a run."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta

from board_mcp.cli.declare import number, text
from board_mcp.crew.terms import Limits
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt

OPTIONS = {
    "agents": number("How many work at once (default 1)", 1, 32),
    "maxAttempts": number("For a card, until `retry` gives it more (default 3)", 1, 100),
    "cardTimeout": text("For one attempt: minutes, or such as 90s or 2h (default 60)"),
    "silence": text("Stop an agent that prints nothing for this long (default 20 minutes)"),
    "maxPause": text("Wait this long for a target that has turned red (default 60 minutes)"),
    "maxCards": number("Take no more cards than this", 1),
    "maxCost": text("In dollars, for the whole run"),
    "maxTokens": number("For the whole run", 1, 10**12),
    "until": text("Stop at 07:00, at 2027-03-01T07:00, or after such as 8h"),
}
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = r"(\d{1,6}(?:[.,]\d+)?) *(s|m|h|d)(?:ec|econd|in|inute|r|our|ay)?s? *"
_TIME_OF_DAY = re.compile(r"(\d\d?)(?::(\d\d))? *(am|pm)?")


def limits_from(arguments: Json) -> Limits:
    usual, until = Limits(), arguments.get("until", "").strip()
    return Limits(
        agents=arguments.get("agents", usual.agents),
        attempts=arguments.get("maxAttempts", usual.attempts),
        card_seconds=_seconds(arguments, "cardTimeout") or usual.card_seconds,
        silent_seconds=_seconds(arguments, "silence") or usual.silent_seconds,
        pause_seconds=_seconds(arguments, "maxPause") or usual.pause_seconds,
        cards=arguments.get("maxCards"),
        cost=_dollars(arguments["maxCost"]) if "maxCost" in arguments else None,
        tokens=arguments.get("maxTokens"),
        until=moment(until, time.time()) if until else None,
        until_as_typed=until,
    )


def _span(typed: str) -> float:
    """0 where it is none."""
    if not re.fullmatch(f"(?:{_SPAN}){{1,4}}", typed):
        return 0
    return sum(
        float(amount.replace(",", ".")) * _SECONDS_IN[unit] for amount, unit in re.findall(_SPAN, typed)
    )


def _seconds(arguments: Json, name: str) -> float | None:
    if name not in arguments:
        return None
    typed = arguments[name].strip().lower()
    seconds = _span(typed) or _span(f"{typed}m")
    if not seconds:
        raise invalid(name, f"takes minutes, or a time such as 90s or 2h, not {excerpt(typed)}")
    return seconds


def _dollars(typed: str) -> float:
    amount = re.fullmatch(r"\$? *(\d{1,6}(?:[.,]\d\d?)?) *(?:\$|usd)?", typed.strip().lower())
    dollars = float(amount[1].replace(",", ".")) if amount else 0
    if not dollars:
        raise invalid("maxCost", f"takes dollars, such as 20 or 2.50, not {excerpt(typed)}")
    return dollars


def moment(typed: str, now: float) -> float:
    """A time of day is its next occurrence, in this machine's time zone."""
    if seconds := _span(typed.lower()):
        return now + seconds
    clock = _TIME_OF_DAY.fullmatch(typed.lower())
    with suppress(ValueError, OverflowError):
        if clock and (clock[2] or clock[3]):
            hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
            today = datetime.fromtimestamp(now).replace(
                hour=hour, minute=int(clock[2] or 0), second=0, microsecond=0
            )
            return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()
        named = datetime.fromisoformat(typed.upper().replace("Z", "+00:00")).timestamp()
        if named <= now:
            raise invalid("until", f"has passed: {excerpt(typed)}")
        return named
    raise invalid("until", f"takes 07:00, 2027-03-01T07:00 or such as 8h, not {excerpt(typed)}")

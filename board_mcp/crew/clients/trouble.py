"""Tells from a client's error whether its provider is at fault, and until when."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

# A limit and an outage pass by themselves. A lack of credit and a failed sign-in need a person.
Trouble = Literal["limit", "outage", "credit", "sign-in", "budget"]

TEMPORARY_FAILURE = 75  # EX_TEMPFAIL, by which any command can say that it met a limit
_BY_STATUS: dict[object, Trouble] = {
    401: "sign-in",
    402: "credit",
    429: "limit",
    **dict.fromkeys((408, *range(500, 600)), "outage"),
}
# Providers send this with status 400, 403 or 429.
_NO_CREDIT = (
    r"credit balance is too low|out of credits|insufficient.(quota|credits?|balance|funds)|payment required"
    r"|credits are depleted|quota exceeded\. check your plan|billing.(error|hard.limit)"
)
_BY_WORDS: dict[Trouble, str] = {
    "sign-in": r"\b401 unauthorized|invalid.api.key|not (logged|signed) in|please (run /login|(log|sign) in)"
    r"|no authentication information|authentication.(failed|required|error)|api key not valid",
    "limit": r"(http|status|error|code)\W{1,4}429\b|too many requests|rate.limit(ed| exceeded| reached|_?error)"
    r"|hit your (\w+ )?limit|usage limit reached|quota exceeded|exhausted your",
    "outage": r"(http|status|error|code)\W{1,4}(50[0234]|529)\b|internal server error|bad gateway|service unavailable"
    r"|gateway time-?out|overloaded|experiencing high demand|at capacity|stream disconnected|error sending request"
    r"|(unable to|cannot|could not) connect to|connection (error|failed|dropped)|fetch failed|request timed out",
}
_OF_A_TEST = re.compile(
    r"(?i:\b(tests?|specs?|expected|passed|passing|failing)\b|assert|\btest_|_test\b|\d failed)|FAIL"
)

_SECONDS_IN = {"d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?) ?(ms|[dhms]|)[a-z]*"
_WAIT = re.compile(
    rf"(?:retry.after|(?:try again|retry|resets?) (?:in|after))\W{{0,4}}((?:{_AMOUNT},? ?){{1,4}})", re.I
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_HOUR = re.compile(
    r"(?:try again|resets?)(?: at| on)? "
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)[a-z]*,?(?: \d{{4}},?)?(?: at)? )?"
    r"(?P<hour>\d\d?)(?=:|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?P<half>[ap]m)?(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)
_JUST_PASSED = timedelta(minutes=15)  # a message leaves out the seconds, and clocks differ


def trouble_in(message: str, status: object = None) -> Trouble | None:
    if re.search(_NO_CREDIT, message, re.IGNORECASE):
        return "credit"
    if isinstance(status, int):
        return _BY_STATUS.get(status) or (
            "sign-in" if re.search(_BY_WORDS["sign-in"], message, re.I) else None
        )
    return next((kind for kind, words in _BY_WORDS.items() if re.search(words, message, re.IGNORECASE)), None)


def after_any_test(lines: Sequence[str]) -> str:
    """What a program said after the last line that a test may have printed. A card may be about rate limits."""
    of_tests = [number for number, line in enumerate(lines) if _OF_A_TEST.search(line)]
    if not of_tests:
        return "\n".join(lines)
    # A runner indents the details of a failure.
    return "\n".join(line for line in lines[of_tests[-1] + 1 :] if not line[:1].isspace())


def reset_time(message: str, now: float) -> float | None:
    """When a limit ends, if its message says so."""
    if wait := _WAIT.search(message):
        amounts = re.findall(_AMOUNT, wait[1].lower())
        return now + sum(float(amount) * _SECONDS_IN[unit] for amount, unit in amounts)
    if named := _HOUR.search(message):
        with suppress(ValueError):  # no such hour or day
            return _next_occurrence(named, datetime.fromtimestamp(now, _zone(named["zone"]))).timestamp()
    return None


def _zone(name: str | None) -> tzinfo | None:
    """A client that names none means this machine's."""
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None


def _next_occurrence(named: re.Match[str], now: datetime) -> datetime:
    hour = int(named["hour"])
    if named["half"]:
        hour = hour % 12 + 12 * (named["half"].lower() == "pm")
    moment = now.replace(hour=hour, minute=int(named["minute"] or 0), second=0, microsecond=0)
    if named["month"]:
        month = _MONTHS.index(named["month"].lower()) + 1
        is_next_year = now.month - month > 6
        return moment.replace(year=now.year + is_next_year, month=month, day=int(named["day"]))
    return moment if moment > now - _JUST_PASSED else moment + timedelta(days=1)

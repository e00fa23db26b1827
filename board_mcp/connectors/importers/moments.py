"""Dates and times as tools and spreadsheets write them. A time without a zone is taken as UTC."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta

from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.text import fold

_LONGEST = 100
_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SERIAL = re.compile(r"[3-6][0-9]{4}([.,][0-9]+)?")  # a date cell that was saved as its number of days
_TIME = re.compile(
    r"(?:t|,? (?:at |as |a las )?)(\d\d?)[:h](\d\d)(?::(\d\d)(?:[.,](\d{1,3})\d*)?)? ?(?:([ap])\.? ?m\.?)?"
    r" ?(?:z|gmt|utc)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?: \(.*\))?$"
)
_USUAL = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([01][0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9])(?:\.([0-9]{3}))?)?Z?"
)
_WEEKDAY = re.compile(r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z-]+(?=, \d+ de )),? ")
_NUMBERS = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_SHORT_YEAR = re.compile(r"(.*[a-z].*[-/. ])(\d\d)")


def _plain(text: str) -> str:
    plain = " ".join(fold(text[:_LONGEST]).split())
    if _SERIAL.fullmatch(plain):
        return str(_SPREADSHEET_EPOCH + timedelta(seconds=round(float(plain.replace(",", ".")) * 86_400)))
    return plain


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) > 2 else 2000 if digits < "70" else 1900)


class AmbiguousDay(Exception):
    """Day and month could stand in either order."""


class Calendar:
    def __init__(self, order: str) -> None:
        self._stated = order
        self._seen: set[str] = set()
        self._days: dict[str, date | None] = {}

    def learn(self, text: str) -> None:
        """One 31/01/2027 settles the order of all dates in a file."""
        if match := _NUMBERS.match(text):
            first, second = int(match[1]), int(match[2])
            if min(first, second) <= 12 < max(first, second):
                self._seen.add("dmy" if first > second else "mdy")

    def day(self, text: str) -> date | None:
        return self._day(_TIME.sub("", _plain(text)))

    def moment(self, text: str) -> int | None:
        if usual := _USUAL.fullmatch(text):  # as programs write it, and several times quicker
            day = self._day(usual[1])
            seconds = (int(usual[2]) * 60 + int(usual[3])) * 60 + int(usual[4] or 0)
            since_midnight = seconds * clock.SECOND + int(usual[5] or 0)
            return (day - _EPOCH).days * clock.DAY + since_midnight if day else None
        plain = _plain(text)
        time = _TIME.search(plain)
        day = self._day(plain[: time.start()] if time else plain)
        if day is None:
            return None
        moment = (day - _EPOCH).days * clock.DAY
        if time:
            hour, minute, second, fraction, half, sign, zone_hours, zone_minutes = time.groups("")
            if int(hour) > 24 or minute > "59":
                return None
            hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
            offset = int(zone_hours or 0) * 60 + int(zone_minutes or 0)
            minutes = hours * 60 + int(minute) + (offset if sign == "-" else -offset)
            moment += minutes * clock.MINUTE + int(second or 0) * clock.SECOND + int(fraction.ljust(3, "0"))
        return max(moment, 0)

    def _day(self, plain: str) -> date | None:
        if plain not in self._days:
            try:
                day = self._parse(_WEEKDAY.sub("", plain))
                self._days[plain] = day if 1970 <= day.year < 9000 else None
            except (Refusal, ValueError):
                self._days[plain] = None
        return self._days[plain]

    def _parse(self, plain: str) -> date:
        if match := _NUMBERS.fullmatch(plain):
            first, second = int(match[1]), int(match[2])
            month, day = sorted((first, second))
            if month != day and 0 < month < day <= 12:
                if not self._stated and len(self._seen) != 1:
                    raise AmbiguousDay
                month, day = (
                    (first, second) if (self._stated or min(self._seen)) == "mdy" else (second, first)
                )
            return date(_year(match[3]), month, day)
        if re.fullmatch(r"\d{8}", plain):
            plain = f"{plain[:4]}-{plain[4:6]}-{plain[6:]}"
        elif match := _SHORT_YEAR.fullmatch(plain):
            plain = f"{match[1]}{_year(match[2])}"
        return parse_day(plain, "date")

"""Days as they fall in the board's time zone."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from importlib import import_module

from board_mcp.board.transaction import Board
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.dates import parse_day
from board_mcp.toolkit.system.text import excerpt, fold

OFFSET = re.compile(r"(?:utc|gmt)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", re.IGNORECASE)
_AGO = re.compile(r"(\d{1,4}) ?(h|hours?|d|days?|w|weeks?)(?: ago)?")
_INSTANT = re.compile(r"(\d{4}-\d\d-\d\d)[t ](\d\d:\d\d(?::\d\d)?)(?:\.\d+)? ?(z|[+-]\d\d:\d\d)?")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_FORMS = ["today", "yesterday", "monday", "24h", "7d", "4w", "2027-03-01", "2027-03-01T09:00"]
_YEARS = range(1971, 3000)


def _zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return timezone.utc
    if offset := OFFSET.fullmatch(name):
        return timezone(int(offset[1] + "1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    try:
        zone: tzinfo = import_module("zoneinfo").ZoneInfo(name)  # slow to import, and most boards need none
    except KeyError:
        message = f"This machine lacks the time zone {name}. Install tzdata, or set an offset such as +01:00."
        raise Refusal("TIME_ZONE_UNKNOWN", message) from None
    return zone


def day_in_range(text: str, field: str) -> date:
    day = parse_day(text, field)
    if day.year not in _YEARS:
        raise invalid(field, f"must be in the years {_YEARS[0]} to {_YEARS[-1]}, not {excerpt(text)}")
    return day


class Days:
    def __init__(self, board: Board) -> None:
        self.zone_name: str = board.setting("timeZone") or "UTC"
        self._zone = _zone_named(self.zone_name)
        self.now = board.now
        self.today = self.day_of(board.now)

    def day_of(self, moment: int) -> date:
        return datetime.fromtimestamp(moment // clock.SECOND, self._zone).date()

    def start_of(self, day: date) -> int:
        return int(datetime.combine(day, time(), self._zone).timestamp()) * clock.SECOND

    def end_of(self, day: date) -> int:
        """The first moment after it."""
        return self.start_of(day + timedelta(1))

    def span(self, text: str, field: str) -> tuple[int, int]:
        """The start and end of what someone typed: a day, or an instant. `7d` is the first of the last seven days."""
        spelled = fold(text)
        back = {"today": 0, "yesterday": 1}
        back.update({name: (self.today.weekday() - at) % 7 or 7 for at, name in enumerate(_WEEKDAYS)})
        if ago := _AGO.fullmatch(spelled):
            if ago[2][0] == "h":
                return (self.now - int(ago[1]) * clock.HOUR,) * 2
            back[spelled] = max(int(ago[1]) * (7 if ago[2][0] == "w" else 1) - 1, 0)
        try:
            day = self.today - timedelta(back[spelled]) if spelled in back else day_in_range(text, field)
            if instant := _INSTANT.fullmatch(spelled):
                moment = datetime.fromisoformat(
                    f"{instant[1]}T{instant[2]}{(instant[3] or '').replace('z', '+00:00')}"
                )
                return (
                    int(moment.replace(tzinfo=moment.tzinfo or self._zone).timestamp()) * clock.SECOND,
                ) * 2
        except ValueError:
            raise invalid(field, f"has no such time of day: {excerpt(text)}", candidates=_FORMS) from None
        except Refusal as refusal:
            refusal.details["candidates"] = _FORMS
            raise
        return self.start_of(day), self.end_of(day)

    def period(self, since: str, until: str = "") -> tuple[int, int]:
        """From the start of `since` up to the end of `until`, and no further than now."""
        start = self.span(since, "since")[0]
        end = min(self.span(until, "until")[1], self.now + 1) if until else self.now + 1
        if start >= end:
            bound = "until" if end <= self.now else f"now, which is {self.today} in {self.zone_name}"
            raise invalid("since", f"must be before {bound}", candidates=_FORMS)
        return start, end

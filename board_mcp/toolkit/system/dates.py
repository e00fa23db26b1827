"""Calendar days as people write them."""

from __future__ import annotations

import re
from datetime import date

from board_mcp.toolkit.errors import invalid
from board_mcp.toolkit.system.text import excerpt, fold

_MONTH_NAMES = (
    "jan ene|feb fev|mar|apr abr|may mai|jun|jul|aug ago|sep set|oct out|nov|dec dez dic"  # en, pt, es
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split("|"), 1) for name in names.split()}

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t ].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_DAY_FIRST = re.compile(r"(\d\d?)(?:st|nd|rd|th)?[-/. ]+(?:de )?([a-z]{3})[a-z]*[-/., ]+(?:de )?(\d{4})")
_MONTH_FIRST = re.compile(r"([a-z]{3})[a-z]*[. ]+(\d\d?)(?:st|nd|rd|th)?[, ]+(\d{4})")


def parse_day(text: str, field: str) -> date:
    spelled = fold(text)
    year = month = day = 0
    if match := _YEAR_FIRST.fullmatch(spelled):
        year, month, day = map(int, match.groups())
    elif match := _DAY_FIRST.fullmatch(spelled):
        year, month, day = int(match[3]), MONTHS.get(match[2], 0), int(match[1])
    elif match := _MONTH_FIRST.fullmatch(spelled):
        year, month, day = int(match[3]), MONTHS.get(match[1], 0), int(match[2])
    elif match := _YEAR_LAST.fullmatch(spelled):
        year, (month, day) = int(match[3]), sorted((int(match[1]), int(match[2])))
        if month != day and day <= 12:
            raise invalid(field, f"{excerpt(text)} could have the day or the month first; write YYYY-MM-DD")
    try:
        return date(year, month, day)
    except ValueError:
        raise invalid(field, f"must be a day such as 2027-03-01, not {excerpt(text)}") from None

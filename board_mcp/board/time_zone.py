"""The board's time zone."""

from __future__ import annotations

from typing import Annotated, TypedDict
from zoneinfo import available_timezones

from board_mcp.board.days import OFFSET, Days
from board_mcp.board.names import choose
from board_mcp.board.transaction import Board
from board_mcp.toolkit.declare import Effect, Limit, tool


class TimeZoneSet(TypedDict):
    timeZone: str
    today: str


@tool(toolset="planning", effect=Effect.WRITE)
def set_time_zone(
    board: Board, time_zone: Annotated[str, Limit(60, 1), "Europe/Lisbon or +05:30"]
) -> TimeZoneSet:
    """Set the zone in which sprints and reports count days.

    Until then it is UTC.
    """
    name = time_zone.strip()
    if not OFFSET.fullmatch(name):
        zones = sorted({"UTC", *available_timezones()} - {"localtime"})
        name = choose("zone", "timeZone", name.replace(" ", "_"), zones, lambda zone: [zone])
    board.record(None, "time_zone_set", name, formerly=board.setting("timeZone"))
    board.set_setting("timeZone", name)
    return {"timeZone": name, "today": Days(board).today.isoformat()}

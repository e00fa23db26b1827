"""Where a workspace's applications reach its monitor."""

from __future__ import annotations

from board_mcp.board.monitor import settings
from board_mcp.toolkit.declare import around
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.machine import EMBEDDED
from board_mcp.workspace.workspace import Workspace

WEB_PORT = 8766  # fixed, so that a DSN outlasts a restart of `web`


@around(settings.monitor_setup)
def monitor_setup(workspace: Workspace, url: str = "") -> settings.MonitorSetup:
    if url or workspace.server != EMBEDDED:
        return workspace.tracker.run(settings.monitor_setup, url=url or workspace.server)
    answer = workspace.tracker.run(settings.monitor_setup, url=f"http://127.0.0.1:{WEB_PORT}")
    return {
        **answer,
        "note": f"Events are received while this runs: {command_line('web', '--port', str(WEB_PORT))}",
    }

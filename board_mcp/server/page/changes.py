"""The request with which a page waits for the next change. watching.py says how."""

from __future__ import annotations

from board_mcp.server.calls import perform
from board_mcp.server.routing import HttpReply, Request, json_response, route
from board_mcp.toolkit.arguments import check_arguments

_SIGNS = {
    name: {"type": "integer"} for name in ("event", "stalled", "monitor", "alerts", "agents", "accounts")
}
_QUESTION = {
    "properties": {
        "board": {"type": "string", "maxLength": 200},
        "seen": {"type": "object", "properties": _SIGNS},
    }
}


@route("POST", "/api/changes")
def next_change(request: Request) -> HttpReply:
    """Without `seen` it answers at once. So it does where it cannot wait, and then the page takes a pause."""
    service = request.service
    service.require_identity(request, to_perform=True)
    asked = check_arguments(_QUESTION, request.json())
    board, seen = asked.get("board", ""), asked.get("seen")
    if board:
        board = perform(request, "resolve_board", {"board": board}, {})["board"]["id"]
    else:
        service.require_identity(request)
    # Another WSGI server has a few threads, which waiting pages would use up.
    closed = request.environ.get("board_mcp.closed")
    can_wait = bool(closed) and service.watcher.has_room
    if closed and seen and can_wait and not service.watcher.wait(board, seen, closed):
        return json_response({"ok": True, "signs": seen, "canWait": True})
    return json_response({"ok": True, "signs": service.signs([board], True)[board], "canWait": can_wait})

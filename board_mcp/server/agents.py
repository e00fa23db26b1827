"""MCP at `/mcp`: a team server's boards for callers with a key, or this machine's workspace for local clients."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from board_mcp.board.boards import summarize_board
from board_mcp.board.transaction import Target
from board_mcp.mcp.http import reply_to_post
from board_mcp.mcp.messages import MAX_MESSAGE_BYTES
from board_mcp.mcp.server import Server
from board_mcp.server import credentials
from board_mcp.server.credentials import Identity
from board_mcp.server.routing import HttpReply, HttpRoute, Request, json_response, route
from board_mcp.server.service import LocalService, WorkOrder
from board_mcp.toolkit import manifest
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import OPERATIONS, Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import policy_of
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.watching import WatchedToolbox

TO_COMPLETE = (
    "Completing a card runs the project's checks, so it needs board-mcp on the machine that has the code, linked"
    " to this server. From here, move the card to review, or release it with a note."
)
INSTRUCTIONS = (
    "A team's task board. Plan with create_cards_bulk. get_next_task claims a card and briefs you."
    f" {TO_COMPLETE} Follow a refusal's `next`. find_tools shows all other tools."
)


def _board_form(entry: Json) -> Json | None:
    if entry["name"] == "board_status":
        description = "Who you are, which board this is, and its counts."
        return {**entry, "description": description, "input": {"type": "object", "properties": {}}}
    offered = {**entry, **entry.get("boardHalf", {})}
    return (
        offered
        if offered["runs"] in ("Board", "Account", "Toolbox") or policy_of(entry).get("runs_checks")
        else None
    )


class _BoardCatalog(Catalog):
    """The gate's tools are in no list, but whoever calls one is told where it runs."""

    def entries(self, toolset: str) -> list[Json]:
        return [entry for entry in super().entries(toolset) if not policy_of(entry).get("runs_checks")]


def _perform(
    request: Request, identity: Identity, operation: Operation, arguments: Json, board: str | None
) -> Any:
    if operation.policy.get("runs_checks"):
        raise Refusal("WORKSPACE_REQUIRED", TO_COMPLETE)
    if operation.name == "monitor_setup":
        arguments = {"url": arguments.get("url") or request.base_url}
    is_status = operation.name == "board_status"
    target: Target = {"source": "argument", "board": board or request.query.get("board", "")[:200]}
    try:
        answer = request.service.perform(
            identity, WorkOrder(OPERATIONS[summarize_board] if is_status else operation, arguments, target)
        )
    except Refusal as refusal:
        if refusal.code == "GATE_REQUIRED":
            raise Refusal(refusal.code, TO_COMPLETE, field="column") from None
        if refusal.code in ("BOARD_REQUIRED", "ORGANIZATION_REQUIRED") and operation.place != "Account":
            refusal.message += " It goes on a call_* tool, or in this server's URL as /mcp?board=NAME."
        raise request.service.for_callers(refusal) from None
    if is_status:
        return {"version": manifest.version(), "authenticated": True, **answer}
    if "prerequisites" in answer:  # a briefing
        answer["toComplete"] = TO_COMPLETE
    return answer


def _key_holder(request: Request) -> Identity:
    identity = request.service.require_identity(request)
    if identity.kind == "browser":
        raise Refusal("AUTH_REQUIRED", "Send a key as `Authorization: Bearer KEY`.")
    return identity


def _respond(server: Server, request: Request) -> HttpReply:
    status, reply = reply_to_post(server, request.header, request.body(MAX_MESSAGE_BYTES))
    return HttpReply(status) if reply is None else json_response(reply, status)


@route("POST", "/mcp", team_only=True)
def team_mcp(request: Request) -> HttpReply:
    catalog = _BoardCatalog(request.service.settings, _board_form)
    toolbox = WatchedToolbox(catalog, partial(_perform, request, _key_holder(request)))
    if catalog.settings.text("monitor-dsn"):
        from board_mcp.connectors.telemetry import team_watchers  # opt-in, so otherwise not even imported

        toolbox.watchers += team_watchers(catalog.settings, request.query.get("board"))
    return _respond(Server(catalog, lambda: toolbox, INSTRUCTIONS), request)


class WorkspaceService(LocalService):
    """Lets in whoever has this machine's token."""

    def __init__(self, settings: Settings, token: str) -> None:
        super().__init__(settings)
        self._token = token

    def _identity_of(self, token: str) -> Identity | None:
        return Identity(0, "key") if credentials.same(token, self._token) else None


def workspace_route(server: Server) -> HttpRoute:
    def workspace_mcp(request: Request) -> HttpReply:
        _key_holder(request)
        return _respond(server, request)

    return HttpRoute("POST", re.compile("/mcp"), workspace_mcp, foreign=False, team_only=False)

"""The one endpoint for every operation that runs beside the data, and the heartbeats of those who call it."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, cast

from board_mcp.board.transaction import Target
from board_mcp.server.credentials import Identity
from board_mcp.server.routing import HttpReply, Request, job, json_response, route
from board_mcp.server.service import Service, WorkOrder, keep_session_alive
from board_mcp.toolkit import manifest
from board_mcp.toolkit.arguments import check_arguments
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.declare import Effect, Json, Operation
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import policy_of
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.text import excerpt
from board_mcp.toolkit.toolbox import load_operation
from board_mcp.workspace.team.remote import BULK_BYTES, MOST_BYTES, PROTOCOL

_ID = {"type": "string", "maxLength": 64}
_NAME = {"type": "string", "maxLength": 200}
_ENVELOPE: Json = {
    "name": _NAME,
    "arguments": {"type": "object"},
    "target": {
        "type": "object",
        "properties": dict.fromkeys(("source", "org", "board", "project", "name"), _NAME),
    },
    "budget": {"type": "integer", "minimum": 1000},
    **dict.fromkeys(("session", "requestId", "client", "version"), _ID),
    "protocol": {"type": "integer"},
}
_HEARTBEAT = {"properties": {"alive": _ID, "ended": {"type": "array", "items": _ID}}}
_MISMATCHES = ("UNKNOWN_OPERATION", "UNKNOWN_ARGUMENT", "INVALID_ARGUMENT")
_EXPIRING = (
    "tokens",
    "invitations",
    "device_codes",
    "attempts",
    "heartbeats",
    "answered_requests",
    "uploads",
)


@cache
def callable_operations() -> dict[str, Json]:
    """Each one's manifest entry. For a tool with two halves, that is its board half's."""
    tools = {name: manifest.entry(name) for name in manifest.toolset_of_tool()}
    entries = {**tools, **manifest.load("steps")}
    return {name: entry for name, entry in entries.items() if entry["runs"] in ("Board", "Account")}


def _checked(request: Request, identity: Identity, name: str, arguments: object) -> tuple[Operation, Json]:
    entry, settings = callable_operations().get(name), request.service.settings
    is_for_browsers = entry is not None and policy_of(entry).get("only") == "browser"
    if entry is None or (is_for_browsers and request.service.local):
        raise Refusal("UNKNOWN_OPERATION", f"This server has no operation {excerpt(name)}.")
    if is_for_browsers and identity.kind != "browser":
        raise Refusal("FORBIDDEN", "Members and keys are managed on the web page, or with `admin` commands.")
    operation = load_operation(entry["module"], name)
    is_disabled = name in settings.disabled or operation.toolset in settings.disabled
    if is_disabled or (settings.read_only and operation.effect is not Effect.READ):
        raise Refusal("TOOL_DISABLED", f"{name} is switched off on this server.")
    return operation, check_arguments(entry["input"], arguments)


def perform(request: Request, name: str, arguments: object, target: Target) -> Any:
    """Run an operation as the caller of `request`, for a route of the page's own."""
    identity = request.service.require_identity(request)
    with Call("web"):
        return request.service.perform(
            identity, WorkOrder(*_checked(request, identity, name, arguments), target)
        )


@route("POST", "/api/call")
def call(request: Request) -> HttpReply:
    identity = request.service.require_identity(request, to_perform=True)
    sent = request.json(BULK_BYTES if request.query.get("bulk") else MOST_BYTES)
    # A newer client may add fields, which an older server can do without.
    given = check_arguments({"properties": _ENVELOPE}, {name: sent.get(name) for name in _ENVELOPE})
    if given.get("protocol", PROTOCOL) != PROTOCOL:
        raise _version_mismatch(given["version"], client_is_newer=given["protocol"] > PROTOCOL)
    try:
        operation, arguments = _checked(request, identity, given["name"], given.get("arguments"))
    except Refusal as refusal:
        theirs, ours = _release(given["version"]), _release(manifest.version())
        if refusal.code in _MISMATCHES and theirs and theirs != ours:
            raise _version_mismatch(given["version"], client_is_newer=theirs > ours, cause=refusal) from None
        raise
    in_browser = identity.kind == "browser"
    client = "web" if in_browser else "".join(filter(str.isprintable, given["client"]))
    session = None if in_browser else given["session"] or None  # a browser has no process
    if operation.policy.get("only") == "person" and not in_browser and client != "cli":
        raise Refusal("FORBIDDEN", "Only a person can do that, on the web page or at a terminal.")
    target = cast(
        Target, {"name": "board", **{key: text for key, text in given.get("target", {}).items() if text}}
    )
    with Call(client) as serving:
        serving.budget = given.get("budget")
        answer = request.service.perform(
            identity, WorkOrder(operation, arguments, target, session, given["requestId"])
        )
    created = {"createdBoard": serving.created_board} if serving.created_board else {}
    return json_response({"ok": True, "answer": answer, **created})


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)[:3]]


def _version_mismatch(theirs: str, *, client_is_newer: bool, cause: Refusal | None = None) -> Refusal:
    older = "server" if client_is_newer else "client"
    versions = f"The server has version {manifest.version()} and this client {theirs}"
    message = f"{versions}: update the {older}. {cause.message if cause else ''}"
    return Refusal("VERSION_MISMATCH", message.strip(), update=older)


@route("POST", "/api/heartbeat", team_only=True)
def heartbeat(request: Request) -> HttpReply:
    user_id = request.service.require_identity(request).user_id
    given = check_arguments(_HEARTBEAT, request.json())
    with request.service.store.transaction(write=True) as db:
        for session in sorted(given.get("ended", ())):
            db.execute("DELETE FROM heartbeats WHERE user_id = ? AND session = ?", user_id, session)
        if given.get("alive"):
            keep_session_alive(db, user_id, given["alive"])
    return json_response({"ok": True})


@route("GET", "/health", foreign=True)
def health(request: Request) -> HttpReply:
    if request.service.has_data():
        with request.service.store.transaction(write=False):
            pass
    return json_response({"ok": True})


@job(seconds=60)
def forget_expired(service: Service) -> None:
    for table in () if service.local else _EXPIRING:
        with service.store.transaction(write=True) as db:
            db.execute(f"DELETE FROM {table} WHERE expires_at < ?", clock.now())

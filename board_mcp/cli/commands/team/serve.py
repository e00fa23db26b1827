"""Serving over HTTP: boards for a team, or this workspace for local clients."""

from __future__ import annotations

import signal
import sys
from contextlib import closing, suppress

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number, switch, text
from board_mcp.server import hosting
from board_mcp.server.listener import HttpServer
from board_mcp.server.service import TeamService
from board_mcp.toolkit.declare import Json

DATABASE = {"database": text("An SQLite file (default server.db in the state folder) or postgresql://…")}


@command(
    "serve",
    options={
        "host": text(f"The address to listen on (default {hosting.LOOPBACK})"),
        "port": number(f"0 takes any free one (default {hosting.DEFAULT_PORT})", 0, 65535),
        **DATABASE,
        "publicUrl": text("The address at which people reach the server"),
        "tlsCert": text("The certificate chain, as a PEM file"),
        "tlsKey": text("Its private key, as a PEM file"),
        "behindProxy": switch("Take clients' addresses from X-Forwarded-For"),
    },
)
def serve(console: Console, arguments: Json) -> None:
    """Host boards for a team: the web board, the API for linked workspaces, and MCP over HTTP."""
    service = TeamService(console.settings, arguments)
    path = hosting.setup_path(service)
    with closing(service.store), closing(hosting.team_server(service, arguments)) as server:
        url = service.public_url or server.url
        lines = [
            [f"Serving at {server.url}"],
            *([[f"Create the administrator at {url}{path}"]] if path else []),
        ]
        if not server.origin.is_loopback and not url.startswith("https:"):
            console.note("Passwords and keys will cross the network unencrypted. Use --tls-cert, or a proxy.")
        _run(console, server, {"url": server.url, "setup": path and url + path}, lines)


@command("http", "port?", options={"port": number(f"Default {hosting.DEFAULT_MCP_PORT}", 0, 65535)})
def http(console: Console, arguments: Json) -> None:
    """Serve this workspace's tools to local MCP clients over HTTP, with a token. The same as --http [PORT]."""
    port = arguments.get("port", console.settings.number("http-port", hosting.DEFAULT_MCP_PORT))
    server, token = hosting.workspace_server(console.settings, port)
    with closing(server):
        lines = [[f"MCP at {server.url}/mcp"], [f"Authorization: Bearer {token}"]]
        _run(console, server, {"url": f"{server.url}/mcp", "token": token}, lines)


def _run(console: Console, server: HttpServer, answer: Json, lines: list[list[str]]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        console.show(answer, lambda _: lines)
        sys.stdout.flush()
        server.serve_forever()

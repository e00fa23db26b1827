"""Hosting boards for a team."""

from __future__ import annotations

import signal
from contextlib import closing, suppress

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, number, switch, text
from board_mcp.server import hosting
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    path = hosting.setup_path(service)
    with closing(service.store), closing(hosting.team_server(service, arguments)) as server:
        url = service.public_url or server.url
        lines = [
            [f"Serving at {server.url}"],
            *([[f"Create the administrator at {url}{path}"]] if path else []),
        ]
        if not server.origin.is_loopback and not url.startswith("https:"):
            console.note("Passwords and keys will cross the network unencrypted. Use --tls-cert, or a proxy.")
        with suppress(KeyboardInterrupt):
            console.show({"url": server.url, "setup": path and url + path}, lambda _: lines)
            server.serve_forever()

"""Puts a service, the application and a listener together."""

from __future__ import annotations

import resource
import ssl
import sys
import threading
from contextlib import suppress

from board_mcp.app import App
from board_mcp.mcp.server import Server
from board_mcp.server import agents, credentials, members
from board_mcp.server.application import Application
from board_mcp.server.listener import MOST_CONNECTIONS, HttpServer
from board_mcp.server.service import LocalService, Service, TeamService
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.instructions import INSTRUCTIONS
from board_mcp.toolkit.manifest import policy_of
from board_mcp.toolkit.settings import Settings

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8765
DEFAULT_MCP_PORT = 8767


def _listening(service: Service, host: str, port: int, tls: ssl.SSLContext | None = None) -> HttpServer:
    server = HttpServer(host, port, tls)
    application = server.application = Application(service, server.closed)
    application.start_jobs()
    return server


def local_server(settings: Settings, port: int = 0) -> tuple[HttpServer, str]:
    """The embedded boards on loopback, and the one-time token that lets a browser in."""
    service = LocalService(settings)
    return _listening(service, LOOPBACK, port), service.new_token()


def workspace_server(settings: Settings, port: int) -> tuple[HttpServer, str]:
    """This machine's tools over HTTP on loopback, and the token for them, which outlasts a restart."""
    catalog = Catalog(settings, lambda entry: None if policy_of(entry).get("changes_process") else entry)
    server, app = HttpServer(LOOPBACK, port), App(settings, catalog, resident=True)
    app.machine.presence.holds_claims = False  # this process says nothing of whether a client still runs
    token = settings.text("http-token")
    if not token:
        with app.machine.file("credentials.json").edit() as content:
            token = content.setdefault("http", {}).setdefault("token", credentials.new_secret())
    route = agents.workspace_route(Server(catalog, lambda: app.toolbox, INSTRUCTIONS))
    server.application = Application(agents.WorkspaceService(settings, token), server.closed, [route])
    return server, token


def team_server(service: TeamService, options: Json) -> HttpServer:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # then the listener makes room sooner
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * MOST_CONNECTIONS), hard))
    tls = _tls(options.get("tlsCert"), options.get("tlsKey"))
    return _listening(service, options.get("host") or LOOPBACK, options.get("port", DEFAULT_PORT), tls)


def _tls(certificate: str | None, key: str | None) -> ssl.SSLContext | None:
    if not certificate and not key:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate or "", key)
    except OSError as error:
        message = f"--tls-cert and --tls-key must be the PEM files of a certificate and its key: {error}"
        raise Refusal("INVALID_OPTION", message) from None
    return context


def setup_path(service: TeamService) -> str | None:
    """While the server has no account, a one-time link that makes its administrator."""
    with service.store.transaction(write=True) as db:
        return members.add_invitation(db, "setup")["path"] if members.needs_setup(db) else None


def wsgi() -> Application:
    """For another WSGI server, such as gunicorn. It is set up by the `BOARD_MCP_*` variables."""
    service = TeamService(Settings({}), {})
    if path := setup_path(service):
        print(f"Create the administrator at {service.public_url}{path}", file=sys.stderr)
    service.store.close()  # connections must not cross a fork
    return Application(service, threading.Event())

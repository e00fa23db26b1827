"""Signing in to Plane."""

from __future__ import annotations

import getpass
import os
import sys

from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, text
from board_mcp.connectors.plane import logins
from board_mcp.connectors.plane.client import Plane
from board_mcp.connectors.plane.logins import CLOUD, Login, base_url_of, slug_of
from board_mcp.connectors.plane.projects import Projects
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.http import origin_of


@command(
    "plane login",
    options={
        "baseUrl": text(f"Plane's address (default {CLOUD})"),
        "slug": text("The workspace's part of Plane's address"),
        "project": text("The default project"),
    },
)
def login(console: Console, arguments: Json) -> None:
    """Check an API key for a Plane workspace, and store it. The key is asked for, or read from PLANE_API_KEY
    or standard input."""
    machine = console.workspace(writing=True).machine
    base_url = arguments.get("baseUrl") or os.environ.get("PLANE_BASE_URL")
    # `--workspace` names a folder everywhere else, but it is the word that people expect here.
    slug = arguments.get("slug") or os.environ.get("PLANE_WORKSPACE_SLUG") or _named_workspace(console)
    if not base_url and sys.stdin.isatty():
        base_url = console.ask(f"Plane's address [{CLOUD}]:")
    slug = slug or console.ask("The workspace, as in that address:", "Give it with --slug.")
    base_url, slug = base_url_of(base_url or CLOUD), slug_of(slug, "slug")
    given = Login(base_url, slug, _key(base_url), "")
    projects = Projects(Plane(console.settings.home, given))
    user = projects.plane.ask_who_i_am()["display_name"]
    projects.plane.forget_lookups()
    known = [project.identifier for project in projects.readable()]
    default = projects.chosen(arguments["project"]).identifier if arguments.get("project") else ""
    api = "v2" if projects.plane.serves_v2() else "v1"
    logins.store(machine, given._replace(project=default))
    if origin_of(base_url).scheme == "http" and not origin_of(base_url).is_loopback:
        console.note("This address has no TLS, so the key travels unencrypted.")
    answer = {"user": user, "baseUrl": base_url, "workspace": slug, "api": api, "projects": known}
    said = f"Signed in to {slug} at {base_url} as {user} (API {api}). Projects: {', '.join(known) or 'none'}."
    console.show(answer, lambda _: [[said]])


def _named_workspace(console: Console) -> str:
    typed = console.settings.text("workspace")
    return "" if "/" in typed or typed.startswith((".", "~")) else typed


def _key(base_url: str) -> str:
    """Never an option, which other users could read in the process list."""
    meant_for = os.environ.get("PLANE_BASE_URL")
    key = os.environ.get("PLANE_API_KEY") if not meant_for or base_url_of(meant_for) == base_url else None
    key = key or (getpass.getpass("API key: ") if sys.stdin.isatty() else sys.stdin.readline())
    if not key.strip():
        raise invalid("The key", "is missing. Type it in a terminal, pipe it in, or set PLANE_API_KEY")
    return key.strip()


@command("plane logout")
def logout(console: Console, arguments: Json) -> None:
    """Forget the newest stored Plane key. It stays valid in Plane."""
    machine = console.workspace(writing=True).machine
    stored = logins.stored_logins(machine)
    if not stored:
        raise Refusal("PLANE_NOT_CONFIGURED", "No Plane key is stored.")
    logins.forget(machine, stored[0])
    Plane(console.settings.home, stored[0]).cache.remove()
    where = {"baseUrl": stored[0].base_url, "workspace": stored[0].workspace}
    console.show(where, lambda _: [[f"Forgot the key for {where['workspace']} at {where['baseUrl']}."]])

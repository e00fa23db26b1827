"""Which Plane to reach, and with which key: from the environment, or as `plane login` stored it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.http import origin_of
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.machine import PLANE, Machine

CLOUD = "https://api.plane.so"
_FILE = "credentials.json"


class Login(NamedTuple):
    base_url: str
    workspace: str
    key: str
    project: str  # the default one, if any

    @property
    def server(self) -> str:
        """As a link names it."""
        return f"{PLANE}{self.base_url}/{self.workspace}"


def base_url_of(typed: str) -> str:
    address = typed.strip() if "://" in typed else f"https://{typed.strip()}"
    origin = origin_of(address)
    if origin.host in ("app.plane.so", "api.plane.so"):
        return CLOUD
    return str(origin) + re.sub(r"(/api(/v\d)?)?/*$", "", urlsplit(address).path)


def slug_of(typed: str, field: str) -> str:
    slug = typed.strip().strip("/").lower()
    if not re.fullmatch(r"[a-z0-9_-]+", slug):
        raise invalid(field, "must be the workspace's part of Plane's address, such as acme")
    return slug


def stored_logins(machine: Machine) -> list[Login]:
    """Newest first."""
    file = machine.file(_FILE)
    try:
        return [
            Login(entry["baseUrl"], entry["workspace"], entry["apiKey"], entry.get("project", ""))
            for entry in file.read().get("plane", [])
        ]
    except (KeyError, TypeError):
        raise file.damaged('"plane" must list logins with baseUrl, workspace and apiKey') from None


def store(machine: Machine, login: Login) -> None:
    entry = dict(zip(("baseUrl", "workspace", "apiKey", "project"), login))
    with machine.file(_FILE).edit() as content:
        content["plane"] = [entry, *_others(content, login)]


def forget(machine: Machine, login: Login) -> None:
    with machine.file(_FILE).edit() as content:
        content["plane"] = _others(content, login)


def _others(content: Json, login: Login) -> list[Json]:
    return [old for old in content.get("plane", []) if (old["baseUrl"], old["workspace"]) != login[:2]]


def find_login(machine: Machine, server: str = PLANE) -> Login:
    """For a link's server or, without one, the default. A key goes only to the address that it was given for."""
    stored = stored_logins(machine)
    login = _default(stored)
    if server not in (PLANE, login.server):
        base_url, _, workspace = server[len(PLANE) :].rpartition("/")
        given = Login(base_url, workspace, login.key if base_url == login.base_url else "", "")
        login = next((known for known in stored if known.server == server), given)
    if not login.key or not login.workspace:
        raise Refusal(
            "PLANE_NOT_CONFIGURED",
            f"There is no {'workspace' if login.key else 'key'} for Plane at {login.base_url}. The user can run"
            " `plane login`, or set PLANE_BASE_URL, PLANE_WORKSPACE_SLUG and PLANE_API_KEY.",
            next=command_line("plane", "login"),
        )
    return login


def _default(stored: list[Login]) -> Login:
    base_url, workspace, key, project = (
        os.environ.get(f"PLANE_{name}", "").strip()
        for name in ("BASE_URL", "WORKSPACE_SLUG", "API_KEY", "PROJECT")
    )
    base_url = base_url and base_url_of(base_url)
    workspace = workspace and slug_of(workspace, "PLANE_WORKSPACE_SLUG")
    there = [login for login in stored if base_url in ("", login.base_url)]
    unknown = Login(base_url or CLOUD, workspace, there[0].key if base_url and there else "", "")
    login = next((login for login in there if workspace in ("", login.workspace)), unknown)
    return login._replace(key=key or login.key, project=project or login.project)

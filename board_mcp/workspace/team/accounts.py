"""This machine's credentials for team servers, and signing in and out."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, TypedDict
from urllib.parse import urlencode

from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Effect, Json, Limit, Name, tool
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.http import HttpClient, Response, origin_of
from board_mcp.toolkit.system.installation import command_line
from board_mcp.workspace.machine import Machine, server_at
from board_mcp.workspace.workspace import Workspace

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_STILL_WAITING = ("authorization_pending", "slow_down")


class SignInCode(TypedDict):
    url: str
    code: str
    expiresAt: str


class SignInBegun(SignInCode):
    server: str
    warning: str
    next: str


class SignedIn(TypedDict):
    authenticated: bool
    server: str
    user: str


class SignedOut(TypedDict):
    signedOut: str
    warnings: list[str]


class ServerAccount:
    """What is stored for one server. It goes to that address alone, and follows no redirect."""

    def __init__(self, machine: Machine, url: str) -> None:
        self.machine = machine
        self.url = url
        self.http = HttpClient(url, seconds=10, follow_redirects=False)
        self._file = machine.file("credentials.json")

    @property
    def stored(self) -> Json:
        entry: Json = self._file.read().get("servers", {}).get(self.url, {})
        return entry

    def require_safe_way(self) -> None:
        origin = origin_of(self.url)
        is_allowed = self.stored.get("allowHttp") or self.machine.settings.switch("allow-http")
        if origin.scheme == "http" and not origin.is_loopback and not is_allowed:
            raise Refusal(
                "INSECURE_SERVER",
                f"{self.url} is plain HTTP, where anyone on the way could read a credential. Use https://."
                " If the user trusts the network, they can sign in with --allow-http.",
            )

    def environment_key(self) -> str:
        """Never for an address that only a repository's file names."""
        key = self.machine.settings.text("api-key").strip()
        return key if key and self.machine.user_has_named(self.url) else ""

    def authorization(self) -> dict[str, str]:
        self.require_safe_way()
        if "pending" in self.stored:
            self.collect_login()
        token = self.environment_key() or self.stored.get("token")
        if not token:
            raise self.sign_in_needed()
        return _bearer(token)

    def sign_in_needed(self) -> Refusal:
        if self.environment_key():
            return Refusal("AUTH_REQUIRED", f"{self.url} does not accept the key in BOARD_MCP_API_KEY.")
        if pending := self.stored.get("pending"):
            message = f"The user has yet to approve the code {pending['code']} at {pending['url']}"
            return Refusal("AUTH_REQUIRED", message, next=manifest.next_call("board_status"))
        message = f"Not signed in to {self.url}."
        if self.stored.get("token"):
            message = f"The credential for {self.url} has expired or was revoked."
        if self.machine.settings.text("api-key"):
            message += " BOARD_MCP_API_KEY was not sent; it is if BOARD_MCP_API_URL names that server."
        return Refusal("AUTH_REQUIRED", message, next=manifest.next_call("login"))

    def user(self, authorization: dict[str, str]) -> Json | None:
        found: Json | None = self.answer(self.http.request("GET", "/api/session", headers=authorization))[
            "user"
        ]
        return found

    def answer(self, response: Response) -> Json:
        """The body of a good response. Any other is raised, as the refusal that it holds if it has one."""
        content = response.json()
        if isinstance(content, dict) and content.get("ok") is True:
            return content
        if not (isinstance(content, dict) and content.get("ok") is False and "code" in content):
            if response.status >= 500:
                raise Refusal("SERVER_UNAVAILABLE", f"{self.url} is out of service (HTTP {response.status}).")
            raise Refusal(
                "NOT_A_BOARD_SERVER",
                f"{self.url} does not answer as a board-mcp server does (HTTP {response.status}). Check the"
                " address, and any proxy in between.",
            )
        if content["code"] == "AUTH_REQUIRED":
            raise self.sign_in_needed()
        details = {name: value for name, value in content.items() if name not in ("ok", "code", "message")}
        raise Refusal(str(content["code"]), str(content.get("message")), **details)

    def _oauth(self, path: str, expected: tuple[str, ...], **form: str) -> Json:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        response = self.http.request("POST", path, body=urlencode(form).encode(), headers=headers)
        content = response.json()
        is_oauth = isinstance(content, dict) and any(name in content for name in expected)
        return content if is_oauth else self.answer(response)

    def begin_login(self) -> SignInCode:
        self.require_safe_way()
        client = f"board-mcp ({current_call().client or 'agent'})"
        grant = self._oauth("/oauth/device_authorization", ("device_code",), client_id=client)
        pending = {"url": grant["verification_uri_complete"], "code": grant["user_code"]}
        with self._file.edit() as content:
            entry = content.setdefault("servers", {}).setdefault(self.url, {})
            entry.update(self._consent(), pending={**pending, "secret": grant["device_code"]})
        return {
            "url": pending["url"],
            "code": pending["code"],
            "expiresAt": clock.timestamp(clock.now() + grant["expires_in"] * clock.SECOND),
        }

    def collect_login(self) -> str:
        """Ask how the pending sign-in stands. Returns the server's reason if it gave no token."""
        # Under the file's lock, since the server hands the token out once.
        with self._file.edit() as content:
            entry = content.get("servers", {}).get(self.url, {})
            if "pending" not in entry:
                return "" if entry.get("token") else "access_denied"
            form = {"grant_type": DEVICE_GRANT, "device_code": entry["pending"]["secret"]}
            grant = self._oauth("/oauth/token", ("access_token", "error"), **form)
            former = entry.get("token")
            if grant.get("error") not in _STILL_WAITING:
                del entry["pending"]
            if "error" in grant:
                return str(grant["error"])
            entry["token"] = grant["access_token"]
        self._revoke(former)
        return ""

    def replace(self, token: str | None) -> bool:
        """Store another credential, or none. False if the server could not be told to end the former one."""
        with self._file.edit() as content:
            former = content.setdefault("servers", {}).pop(self.url, {})
            if token:
                content["servers"][self.url] = {"token": token, **self._consent()}
        return former.get("token") == token or self._revoke(former.get("token"))

    def _consent(self) -> Json:
        is_allowed = self.stored.get("allowHttp") or self.machine.settings.switch("allow-http")
        return {"allowHttp": True} if is_allowed else {}

    def _revoke(self, token: str | None) -> bool:
        with suppress(Refusal):
            return (
                not token or self.http.request("POST", "/api/sign-out", headers=_bearer(token)).status == 200
            )
        return False


def _bearer(token: str) -> dict[str, str]:
    if not (token.isascii() and token.isprintable()):
        raise Refusal("INVALID_CREDENTIAL", "The key holds a character that none can have.")
    return {"Authorization": f"Bearer {token}"}


def server_account(workspace: Workspace, api_url: str = "") -> ServerAccount:
    url = server_at(api_url) if api_url else workspace.server
    if not url.startswith("http"):
        raise Refusal(
            "NO_SERVER",
            "No team server is set, and the embedded board needs no sign-in. Name one with --api-url,"
            " BOARD_MCP_API_URL, or apiUrl in board-mcp.config.json.",
            next=command_line("login", "--api-url", "URL"),
        )
    return ServerAccount(workspace.machine, url)


def sign_in_status(workspace: Workspace) -> Json:
    account, user = server_account(workspace), None
    try:
        user = account.user(account.authorization())
    except Refusal as refusal:
        if refusal.code != "AUTH_REQUIRED":
            return {}  # asking for the board meets the same fault, and reports it
    finally:
        account.http.close()
    return {"authenticated": bool(user), "user": user and user["name"]}


@tool(toolset="account", effect=Effect.WRITE, open_world=True, changes_process=True)
def login(workspace: Workspace) -> SignInBegun:
    """Sign in to the team server: gives a URL and a code for the user to approve.

    Then board_status says `authenticated`. The sign-in lasts 7 days and replaces the one before.
    """
    account = server_account(workspace)
    return {
        **account.begin_login(),
        "server": account.url,
        "warning": account.environment_key() and "BOARD_MCP_API_KEY is set, and wins over this sign-in.",
        "next": "Ask the user to open the URL and approve the code. Then call board_status.",
    }


@tool(toolset="account", effect=Effect.WRITE, open_world=True, changes_process=True)
def auth_setup(
    workspace: Workspace,
    api_key: Annotated[str, Limit(500, 1)],
    api_url: Annotated[Name, "The server that it is for"] = "",
) -> SignedIn:
    """Check and store an API key for the team server."""
    account = server_account(workspace, api_url)
    if not api_url and not workspace.machine.user_has_named(account.url):
        message = f"Only this repository's file names {account.url}. If the key is for it, pass it"
        message += " in this call's apiUrl, or with --api-url."
        raise Refusal("SERVER_UNCONFIRMED", message, field="apiUrl")
    account.require_safe_way()
    user = account.user(_bearer(api_key.strip()))
    if user is None:
        raise Refusal("AUTH_REQUIRED", f"{account.url} does not accept this key.", field="apiKey")
    account.replace(api_key.strip())
    return {"authenticated": True, "server": account.url, "user": user["name"]}


@tool(toolset="account", effect=Effect.WRITE, open_world=True, changes_process=True)
def logout(workspace: Workspace) -> SignedOut:
    """Forget the team server's credential. A sign-in is revoked; a key stays valid."""
    account = server_account(workspace)
    warnings = [] if account.replace(None) else ["The server was not reached. Revoke it on the web page."]
    if account.environment_key():
        warnings.append("BOARD_MCP_API_KEY is still set, and is still used.")
    return {"signedOut": account.url, "warnings": warnings}

"""Managing a team server from the machine that can reach its database."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import get_args

from board_mcp.board.access import add_organization
from board_mcp.board.names import choose
from board_mcp.board.transaction import Account
from board_mcp.cli.commands.team.login import read_secret
from board_mcp.cli.commands.team.serve import DATABASE
from board_mcp.cli.console import Console
from board_mcp.cli.declare import command, switch, text
from board_mcp.cli.style import Line, table
from board_mcp.server import members
from board_mcp.server.credentials import hash_password
from board_mcp.server.service import TeamService, is_postgres, sqlite_path
from board_mcp.store.database import Row
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal, invalid

_USER = {**DATABASE, "user": text("A name or e-mail address")}
_ORG = {**DATABASE, "org": text("The organization, if there are several")}
_ROLE = {"role": text("By default member", get_args(members.Role))}


@contextmanager
def _account(console: Console, arguments: Json, *, may_create: bool = False) -> Iterator[Account]:
    """A transaction that acts as no one, until `_user` or `_as_owner` has chosen."""
    service = TeamService(console.settings, arguments)
    path = sqlite_path(console.settings, service.database)
    if not (may_create or is_postgres(service.database) or os.path.exists(path)):
        raise Refusal("STORE_UNAVAILABLE", f"There is no server database at {path}. Name it with --database.")
    with closing(service.store), service.store.transaction(write=True) as db:
        db.lock_board(0)
        yield service.account(db, 0)


def _user(account: Account, arguments: Json) -> int:
    if not arguments.get("user"):
        raise invalid("user", "is required")
    known = account.db.rows("SELECT u.id, u.name, u.email FROM users u JOIN logins l ON l.user_id = u.id")
    found = choose("user", "user", arguments["user"], known, lambda row: (row["name"], row["email"]))
    account.user_id = int(found["id"])
    return account.user_id


def _organization(account: Account, wanted: str) -> Row:
    known = account.db.rows("SELECT id, uid, name FROM organizations ORDER BY id")
    if not wanted and len(known) != 1:
        names = [row["name"] for row in known]
        raise Refusal("ORGANIZATION_REQUIRED", "Say which organization with --org.", candidates=names)
    return choose(
        "organization", "org", wanted or known[0]["uid"], known, lambda row: (row["name"], row["uid"])
    )


def _as_owner(account: Account, arguments: Json) -> str:
    """Returns the organization's id."""
    org = _organization(account, arguments.get("org", ""))
    account.user_id = members.first_owner(account.db, org["id"])
    return str(org["uid"])


def _show(console: Console, answer: Json) -> None:
    if "path" in answer:
        base = console.settings.text("public-url").rstrip("/")
        answer = {**answer, "link": base + answer["path"]} if base else answer
    rows: list[Line] = [
        [(name, "dim"), str(value)]
        for name, value in answer.items()
        if name != "path" or "link" not in answer
    ]
    console.show(answer, lambda _: table(rows, None))


@command(
    "admin create-user",
    "name",
    options={
        **_ORG,
        **_ROLE,
        "email": text(),
        "admin": switch("May create organizations; the first user always may"),
        "passwordStdin": switch("Read the password from standard input"),
    },
)
def create_user(console: Console, arguments: Json) -> None:
    """Create an account on a team server. Without a password, it prints the path of a link that sets one.
    An --org that does not exist is created, with this user as its owner."""
    password = hash_password(read_secret("Password: ")) if arguments.get("passwordStdin") else None
    with _account(console, arguments, may_create=True) as account:
        db, wanted = account.db, arguments.get("org", "")
        try:
            org: Row | None = _organization(account, wanted)
        except Refusal as refusal:
            if refusal.code != "ORGANIZATION_NOT_FOUND" and (wanted or refusal.details["candidates"]):
                raise
            org = None
        is_admin = bool(arguments.get("admin")) or members.needs_setup(db)
        name, email = arguments["name"], arguments.get("email", "")
        account.user_id = members.add_login(
            db, name, email, password, org["id"] if org else None, admin=is_admin, known_as=[email, name]
        )
        has_owner = org and set(members.owners_of(db, org["id"])) - {account.user_id}
        role = arguments.get("role", "member") if has_owner else "owner"
        if org:
            members.set_role(db, org["id"], account.user_id, role)
        else:
            org = _organization(account, add_organization(account, wanted or members.FIRST_ORGANIZATION))
        answer = {"user": account.user_name(account.user_id), "org": org["name"], "role": role}
        if password is None:
            answer["path"] = members.add_invitation(db, "password", user_id=account.user_id)["path"]
    _show(console, answer)


@command("admin reset-password", options=_USER)
def reset_password(console: Console, arguments: Json) -> None:
    """Print the path of a one-time link that sets a user's password."""
    with _account(console, arguments) as account:
        link = members.add_invitation(account.db, "password", user_id=_user(account, arguments))
    _show(console, link)


@command("admin remove-user", options=_USER)
def remove_user(console: Console, arguments: Json) -> None:
    """End a user's account, keys and memberships. What they wrote stays under their name."""
    console.confirm(f"End the account of {arguments.get('user')}?")
    with _account(console, arguments) as account:
        user_id = _user(account, arguments)
        members.remove_login(account.db, user_id)
        answer = {"removed": account.user_name(user_id)}
    _show(console, answer)


@command("admin set-role", options={**_USER, **_ORG, "role": text("", (*get_args(members.Role), "none"))})
def set_role(console: Console, arguments: Json) -> None:
    """Give a user a role in an organization. The role none removes them from it."""
    if "role" not in arguments:
        raise invalid("role", "is required")
    with _account(console, arguments) as account:
        org, role = _organization(account, arguments.get("org", "")), arguments["role"]
        members.set_role(account.db, org["id"], _user(account, arguments), None if role == "none" else role)
        answer = {"user": account.user_name(account.user_id), "org": org["name"], "role": role}
    _show(console, answer)


@command("admin list-users", options=DATABASE)
def list_users(console: Console, arguments: Json) -> None:
    """List a team server's accounts and their roles."""
    with _account(console, arguments) as account:
        rows = account.db.rows(
            "SELECT u.name, u.email, o.name AS org, m.role FROM logins l JOIN users u ON u.id = l.user_id"
            " LEFT JOIN members m ON m.user_id = u.id LEFT JOIN organizations o ON o.id = m.org_id"
            " ORDER BY l.name, m.org_id"
        )
    _show_list(console, "users", [dict(zip(row.keys(), row)) for row in rows])


def _show_list(console: Console, name: str, items: list[Json]) -> None:
    cells = [[value or "" for value in item.values()] for item in items]
    console.show({name: items}, lambda _: table(cells, None) or [[f"No {name}."]])


@command("admin invite", options={**_ORG, **_ROLE, "email": text()})
def invite(console: Console, arguments: Json) -> None:
    """Print the path of a one-time link with which someone joins an organization."""
    with _account(console, arguments) as account:
        org = _as_owner(account, arguments)
        link = members.invite_member(
            account, org, arguments.get("role", "member"), arguments.get("email", "")
        )
    _show(console, link)


@command("admin create-key", options={**_USER, "name": {**text("What it is for"), "maxLength": 100}})
def create_key(console: Console, arguments: Json) -> None:
    """Print a new API key for a user. It cannot be shown again."""
    with _account(console, arguments) as account:
        _user(account, arguments)
        made = members.create_key(account, arguments.get("name", ""))
    console.show(made, lambda _: [[made["key"]]])


@command("admin list-keys", options=_USER)
def list_keys(console: Console, arguments: Json) -> None:
    """List a user's keys and sign-ins."""
    with _account(console, arguments) as account:
        _user(account, arguments)
        keys = members.list_keys(account)["keys"]
    _show_list(console, "keys", keys)


@command("admin revoke-key", "id", options=DATABASE)
def revoke_key(console: Console, arguments: Json) -> None:
    """Revoke a key or a sign-in, by its id."""
    with _account(console, arguments) as account:
        account.user_id = account.db.value("SELECT user_id FROM tokens WHERE uid = ?", arguments["id"]) or 0
        answer = members.revoke_key(account, arguments["id"])
    _show(console, answer)


@command("admin github-webhook", options=_ORG)
def github_webhook(console: Console, arguments: Json) -> None:
    """Print the path and a new secret for the webhook that closes cards when their pull requests merge."""
    with _account(console, arguments) as account:
        answer = members.create_webhook_secret(account, _as_owner(account, arguments))
    _show(console, answer)

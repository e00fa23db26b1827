"""Accounts, members, invitations and keys, as the page and the `admin` commands manage them.

The steps are for browsers only: a key, or a sign-in that lasts a week, must not be able to make itself more.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from board_mcp.board.access import find_organization
from board_mcp.board.names import choose, matching
from board_mcp.board.people import add_user, set_membership, take_account
from board_mcp.board.transaction import Account
from board_mcp.server.credentials import digest, issue_token, new_secret
from board_mcp.store.database import Database, Row
from board_mcp.toolkit.declare import Effect, Json, Limit, Name, step
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import random_id
from board_mcp.toolkit.system.text import excerpt, fold

Role = Literal["owner", "member", "viewer"]
FIRST_ORGANIZATION = "Team"
INVITATION_LIFETIME = 7 * clock.DAY
MOST_KEYS = 100
MOST_INVITATIONS = 500


def find_login(db: Database, name_or_email: str) -> Row | None:
    query = "SELECT l.user_id, l.password, u.name FROM logins l JOIN users u ON u.id = l.user_id"
    return db.row(f"{query} WHERE l.name = ? OR l.email = ?", fold(name_or_email), fold(name_or_email))


def needs_setup(db: Database) -> bool:
    return not db.value("SELECT 1 FROM logins LIMIT 1")


def _checked_email(email: str) -> str | None:
    if email.strip() and not re.fullmatch(r"[^@\s]{1,64}@[^@\s]{1,190}", email.strip()):
        raise invalid("email", f"is not an e-mail address: {excerpt(email)}")
    return email.strip() or None


def add_login(
    db: Database,
    name: str,
    email: str,
    password: str | None,
    org_id: int | None,
    *,
    admin: bool = False,
    known_as: Sequence[str | None] = (),
    person_id: int | None = None,
) -> int:
    """Make an account. With it goes the history of a person who came into the organization with a board, if
    an owner or the operator has said by `known_as` or `person_id` that it is theirs."""
    name, address = " ".join(name.split()), _checked_email(email)
    is_reserved = fold(name) in ("", "me", "none") or name.isdecimal()
    if is_reserved or len(name) > 100 or "@" in name or not name.isprintable():
        raise invalid("name", "must have 1 to 100 characters and no @, and be no number, `me` or `none`")
    for field, text in (("name", name), ("email", address)):
        if text and find_login(db, text):
            raise Refusal("NAME_TAKEN", f"Another account has the {field} {excerpt(text)}.", field=field)
    people = [row for row in (members_of(db, org_id) if org_id else ()) if not row["login"]]
    named = [row for text in known_as if text for row in matching(text, people, _names)]
    former = [row["id"] for row in people if row["id"] == person_id] or [row["id"] for row in named[:1]]
    if any(row["id"] not in former for row in matching(name, people, _names)):
        message = (
            f"{excerpt(name)} is on this team's cards already. If that is you, ask an owner to invite you"
        )
        raise Refusal("NAME_TAKEN", f"{message} as that person, or choose another name.", field="name")
    user_id: int = former[0] if former else add_user(db, name)
    take_account(db, user_id, name, address)
    folded = {"name": fold(name), "email": address and fold(address)}
    db.insert("logins", user_id=user_id, password=password, is_admin=int(admin), **folded)
    return user_id


def _names(person: Row) -> tuple[str, str]:
    return person["name"], person["email"]


def members_of(db: Database, org_id: int) -> Sequence[Row]:
    return db.rows(
        "SELECT u.id, u.name, u.email, m.role, l.name AS login FROM members m JOIN users u ON u.id = m.user_id"
        " LEFT JOIN logins l ON l.user_id = u.id WHERE m.org_id = ? ORDER BY u.id",
        org_id,
    )


def owners_of(db: Database, org_id: int) -> list[int]:
    """Those who can sign in."""
    return [row["id"] for row in members_of(db, org_id) if row["role"] == "owner" and row["login"]]


def first_owner(db: Database, org_id: int) -> int:
    """Whom the operator's commands and GitHub's webhook act as."""
    owners = owners_of(db, org_id)
    if not owners:
        raise Refusal("NO_OWNER", "The organization has no owner who can sign in. Use `admin set-role`.")
    return owners[0]


def set_role(db: Database, org_id: int, user_id: int, role: str | None) -> None:
    """None removes the member."""
    if owners_of(db, org_id) == [user_id] and role != "owner":
        raise Refusal("LAST_OWNER", "An organization needs an owner. Make someone else one first.")
    set_membership(db, org_id, user_id, role)
    if role != "owner":
        db.execute("DELETE FROM invitations WHERE org_id = ? AND user_id = ?", org_id, user_id)


def remove_login(db: Database, user_id: int) -> None:
    for org_id in db.column("SELECT org_id FROM members WHERE user_id = ?", user_id):
        set_role(db, org_id, user_id, None)
    db.execute("DELETE FROM logins WHERE user_id = ?", user_id)


def add_invitation(db: Database, kind: str, **values: object) -> Json:
    """The token stands after the #, which browsers do not send and so no log records."""
    uid, token, until = "i_" + random_id(12), new_secret(), clock.now() + INVITATION_LIFETIME
    db.insert("invitations", hash=digest(token), uid=uid, kind=kind, expires_at=until, **values)
    page = "setup" if kind == "setup" else "invite"
    return {"id": uid, "path": f"/{page}#{token}", "expiresAt": clock.timestamp(until)}


def _owned(account: Account, org: str) -> int:
    found = find_organization(account, org)
    if found["role"] != "owner":
        raise Refusal("FORBIDDEN", "Only an owner of the organization can do that.")
    return int(found["id"])


def _member(account: Account, org_id: int, user: str) -> int:
    known = members_of(account.db, org_id)
    return int(
        choose(
            "person", "user", user, known, lambda row: (row["name"], row["email"]), lambda row: [row["id"]]
        )["id"]
    )


def _invitations(account: Account, org_id: int) -> Sequence[Row]:
    query = "SELECT * FROM invitations WHERE org_id = ? AND expires_at > ? ORDER BY expires_at"
    return account.db.rows(query, org_id, account.now)


@step(effect=Effect.READ, only="browser")
def organization_members(account: Account, org: Name = "") -> Json:
    found = find_organization(account, org)
    return {
        "role": found["role"],
        "members": [
            {**{name: row[name] for name in ("id", "name", "email", "role")}, "canSignIn": bool(row["login"])}
            for row in members_of(account.db, found["id"])
        ],
        "invitations": [
            {
                "id": row["uid"],
                "email": row["email"],
                "person": account.user_name(row["person_id"]),
                "role": row["role"],
                "expiresAt": clock.timestamp(row["expires_at"]),
            }
            for row in (_invitations(account, found["id"]) if found["role"] == "owner" else ())
        ],
    }


@step(effect=Effect.WRITE, only="browser")
def invite_member(
    account: Account, org: Name = "", role: Role = "member", email: Name = "", user: Name = ""
) -> Json:
    """`user` is someone who came with a board and cannot sign in. Whoever takes the link becomes that person."""
    org_id = _owned(account, org)
    if len(_invitations(account, org_id)) >= MOST_INVITATIONS:
        raise Refusal("LIMIT_REACHED", f"{MOST_INVITATIONS} invitations are open. Revoke some first.")
    invited = {"email": _checked_email(email), "person_id": _member(account, org_id, user) if user else None}
    return add_invitation(account.db, "member", org_id=org_id, role=role, user_id=account.user_id, **invited)


@step(effect=Effect.WRITE, only="browser")
def create_reset_link(account: Account, user: Name, org: Name = "") -> Json:
    """A link that sets a member's password. It replaces any earlier one."""
    user_id = _member(account, _owned(account, org), user)
    refuse_unless_may_reset(account.db, account.user_id, user_id)
    account.db.execute("DELETE FROM invitations WHERE user_id = ? AND kind = 'password'", user_id)
    return add_invitation(account.db, "password", user_id=user_id, issuer_id=account.user_id)


def refuse_unless_may_reset(db: Database, issuer_id: int, user_id: int) -> None:
    """Whoever has the link has the account, so it must give the issuer nothing that they lack."""
    is_admin = "SELECT is_admin FROM logins WHERE user_id = ?"
    if user_id == issuer_id:
        raise Refusal("FORBIDDEN", "Change your own password with the present one.")
    if db.value(is_admin, user_id) is None:
        raise Refusal("FORBIDDEN", "That person has no account yet. Invite them instead.")
    owned = set(db.column("SELECT org_id FROM members WHERE user_id = ? AND role = 'owner'", issuer_id))
    joined = set(db.column("SELECT org_id FROM members WHERE user_id = ?", user_id))
    is_within_reach = joined and joined <= owned and not db.value(is_admin, user_id)
    if not is_within_reach and not db.value(is_admin, issuer_id):
        message = (
            "That account also reaches beyond the owner's organizations. Ask the server's administrator."
        )
        raise Refusal("FORBIDDEN", message)


@step(effect=Effect.WRITE, only="browser")
def revoke_invitation(account: Account, id: Name, org: Name = "") -> Json:
    if not account.db.execute(
        "DELETE FROM invitations WHERE org_id = ? AND uid = ?", _owned(account, org), id
    ):
        raise Refusal("NOT_FOUND", f"There is no open invitation {excerpt(id)}.", field="id")
    return {"revoked": id}


@step(effect=Effect.WRITE, only="browser")
def set_member_role(account: Account, user: Name, role: Role, org: Name = "") -> Json:
    org_id = _owned(account, org)
    user_id = _member(account, org_id, user)
    set_role(account.db, org_id, user_id, role)
    return {"user": account.user_name(user_id), "role": role}


@step(effect=Effect.WRITE, only="browser")
def remove_member(account: Account, user: Name, org: Name = "") -> Json:
    org_id = _owned(account, org)
    user_id = _member(account, org_id, user)
    set_role(account.db, org_id, user_id, None)
    return {"removed": account.user_name(user_id)}


@step(effect=Effect.READ, only="browser")
def list_keys(account: Account) -> Json:
    rows = account.db.rows(
        "SELECT * FROM tokens WHERE user_id = ? AND kind <> 'browser' AND (expires_at IS NULL OR expires_at > ?)"
        " ORDER BY created_at",
        *(account.user_id, account.now),
    )
    return {
        "keys": [
            {
                "id": row["uid"],
                "name": row["name"],
                "kind": row["kind"],
                "createdAt": clock.timestamp(row["created_at"]),
                "expiresAt": row["expires_at"] and clock.timestamp(row["expires_at"]),
            }
            for row in rows
        ]
    }


@step(effect=Effect.WRITE, only="browser")
def create_key(account: Account, name: Annotated[str, Limit(100)] = "") -> Json:
    if sum(key["kind"] == "key" for key in list_keys(account)["keys"]) >= MOST_KEYS:
        raise Refusal("LIMIT_REACHED", f"One person can have {MOST_KEYS} keys. Revoke some first.")
    uid, key = issue_token(account.db, account.user_id, "key", name.strip() or "API key")
    return {"id": uid, "key": key}


@step(effect=Effect.WRITE, only="browser")
def revoke_key(account: Account, id: Name) -> Json:
    if not account.db.execute("DELETE FROM tokens WHERE user_id = ? AND uid = ?", account.user_id, id):
        raise Refusal("NOT_FOUND", f"There is no key {excerpt(id)}.", field="id")
    return {"revoked": id}


@step(effect=Effect.WRITE, only="browser")
def create_webhook_secret(account: Account, org: Name = "") -> Json:
    """For GitHub to sign its deliveries with. It replaces the organization's former one."""
    org_id, secret = _owned(account, org), new_secret()
    account.db.execute("DELETE FROM github_webhooks WHERE org_id = ?", org_id)
    account.db.insert("github_webhooks", org_id=org_id, secret=secret)
    return {"path": f"/webhooks/github/{find_organization(account, org)['uid']}", "secret": secret}

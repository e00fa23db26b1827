"""Passwords, tokens, and the limits on guessing them."""

from __future__ import annotations

import hashlib
import hmac
import secrets
import threading
from collections.abc import Mapping
from typing import NamedTuple

from board_mcp.store.database import Database, Store
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import random_id

SHORTEST_PASSWORD = 10
PBKDF2_ROUNDS = 600_000  # not scrypt, which the Python that macOS ships lacks
ATTEMPT_WINDOW = 15 * clock.MINUTE
LIFETIMES = {"key": None, "login": 7 * clock.DAY, "browser": 7 * clock.DAY}
_hashing = threading.Semaphore(1)  # a flood of sign-ins gets one core, not all


class Identity(NamedTuple):
    user_id: int
    kind: str  # of its token: key, login or browser
    token_id: str = ""
    is_admin: bool = False


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_hex(24)


def digest(secret: str) -> str:
    """Enough for random tokens, which cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def same(first: str, second: str) -> bool:
    return hmac.compare_digest(digest(first), digest(second))


def csrf_token(session_token: str) -> str:
    return digest("csrf " + session_token)


def _derived(password: str, rounds: int, salt: str) -> str:
    with _hashing:
        key = hashlib.pbkdf2_hmac("sha256", password.encode(), salt.encode(), rounds)
    return f"pbkdf2_sha256${rounds}${salt}${key.hex()}"


def hash_password(password: str) -> str:
    """Slow by design, so call it outside a transaction."""
    if len(password) < SHORTEST_PASSWORD:
        raise invalid("password", f"needs at least {SHORTEST_PASSWORD} characters")
    return _derived(password, PBKDF2_ROUNDS, random_id(32))


def password_matches(password: str, stored: str | None) -> bool:
    """Takes as long without a stored one, so the time does not tell who has an account."""
    _, rounds, salt, _ = stored.split("$") if stored else ("", str(PBKDF2_ROUNDS), "none", "")
    return same(_derived(password, int(rounds), salt), stored or "")


def issue_token(db: Database, user_id: int, kind: str, name: str) -> tuple[str, str]:
    """The token's public id, and the token, which is not kept."""
    uid, token, lifetime = "k_" + random_id(12), new_secret(f"bm{kind[0]}_"), LIFETIMES[kind]
    db.insert(
        "tokens",
        hash=digest(token),
        uid=uid,
        user_id=user_id,
        kind=kind,
        name=name,
        created_at=clock.now(),
        expires_at=lifetime and clock.now() + lifetime,
    )
    return uid, token


def identity_of(db: Database, token: str) -> Identity | None:
    row = db.row(
        "SELECT t.user_id, t.kind, t.uid, l.is_admin FROM tokens t JOIN logins l ON l.user_id = t.user_id"
        " WHERE t.hash = ? AND (t.expires_at IS NULL OR t.expires_at > ?)",
        *(digest(token), clock.now()),
    )
    return Identity(row[0], row[1], row[2], bool(row[3])) if row else None


def is_in_force(db: Database, identity: Identity) -> bool:
    query = "SELECT 1 FROM tokens WHERE uid = ? AND (expires_at IS NULL OR expires_at > ?)"
    return bool(db.value(query, identity.token_id, clock.now()))


def count_attempt(store: Store, limits: Mapping[str, int]) -> None:
    """Counted in the store, so that replicas share it, and before the attempt, so that parallel ones count."""
    now = clock.now()
    with store.transaction(write=True) as db:
        for bucket, most in limits.items():
            db.execute("DELETE FROM attempts WHERE bucket = ? AND expires_at <= ?", digest(bucket), now)
            if not db.execute(
                "INSERT INTO attempts (bucket, count, expires_at) VALUES (?, 1, ?)"
                " ON CONFLICT (bucket) DO UPDATE SET count = attempts.count + 1 WHERE attempts.count < ?",
                *(digest(bucket), now + ATTEMPT_WINDOW, most),
            ):
                left = db.value("SELECT expires_at FROM attempts WHERE bucket = ?", digest(bucket)) - now
                message = f"Too many attempts. Try again in {left // clock.MINUTE + 1} minutes."
                raise Refusal("RATE_LIMITED", message, retryAfter=left // clock.SECOND + 1)


def forgive_attempt(db: Database, limits: Mapping[str, int]) -> None:
    for bucket in limits:
        db.execute("UPDATE attempts SET count = count - 1 WHERE bucket = ?", digest(bucket))

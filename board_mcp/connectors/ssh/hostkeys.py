"""A pinned host key, and the option that makes ssh hold a host to it."""

from __future__ import annotations

import hashlib
import re
from base64 import b64decode, b64encode
from contextlib import suppress

from board_mcp.toolkit.errors import invalid

MISMATCH = "board-mcp-unpinned-key"


def fingerprint_of(key: str, field: str) -> str | None:
    """From a fingerprint or a public key, alone or within a line of ssh-keygen, ssh-keyscan or known_hosts."""
    if not key.strip():
        return None
    if fingerprint := re.search(r"(?i:SHA256):([A-Za-z0-9+/]{43})(?![A-Za-z0-9+/])", key):
        return f"SHA256:{fingerprint[1]}"
    if public := re.search(r"(?:ssh|ecdsa)-\S+\s+(AAAA[A-Za-z0-9+/=]{60,})", key):
        with suppress(ValueError):
            return "SHA256:" + b64encode(hashlib.sha256(b64decode(public[1])).digest()).decode().rstrip("=")
    raise invalid(field, "must be a fingerprint (SHA256:…) or a public key (ssh-ed25519 AAAA…)")


def pin_option(pin: str) -> str:
    """ssh ends the connection when this command fails. Known hosts are checked too, so a pin loosens nothing."""
    pinned = fingerprint_of(pin, "pinnedHostKey")
    return f"KnownHostsCommand=/bin/sh -c 'case $0 in NONE|{pinned}) ;; *) echo {MISMATCH} $0 >&2; exit 1; esac' %f"

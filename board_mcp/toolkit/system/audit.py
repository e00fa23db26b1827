"""The audit log: one JSON line for each act on another system. It is only appended to, and holds no secrets."""

from __future__ import annotations

import os

from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import open_private, sync
from board_mcp.toolkit.system.jsontext import to_bytes

AUDIT_FILE = "audit.log"


def audit(home: str, action: str, **facts: object) -> None:
    """On disk when this returns, so call it before the act: if it fails, the act must not happen."""
    line = to_bytes({"at": clock.timestamp(clock.now()), "action": action, **facts}) + b"\n"
    with open(open_private(os.path.join(home, AUDIT_FILE), os.O_WRONLY | os.O_APPEND), "ab") as log:
        log.write(line)
        log.flush()
        sync(log.fileno())

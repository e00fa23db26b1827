"""A ticket is a private temporary folder, through which the server and the gate's runner talk.

The runner may be sandboxed away from the state folder and the network, so the folder holds all that it
needs (ticket.json, from the server) and takes all that it finds (progress.json).
"""

from __future__ import annotations

import os
import stat

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.system.files import JsonFile

PREFIX = "board-mcp-"
LIFETIME = 2 * clock.HOUR


class Ticket:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.terms_file = JsonFile(os.path.join(folder, "ticket.json"))
        self.progress_file = JsonFile(os.path.join(folder, "progress.json"))

    @property
    def terms(self) -> Json:
        return self.terms_file.read()

    @property
    def progress(self) -> Json:
        """`code` is what the ticket is bound to now, and `passed` the steps that have passed on it so far."""
        return self.progress_file.read() or {
            "code": self.terms["code"],
            "passed": [],
            "runs": [],
            "outputs": [],
        }


def open_ticket(folder: str | None) -> Ticket | None:
    """None unless it is a ticket that only this user could have written."""
    if not folder or not os.path.basename(folder).startswith(PREFIX) or not os.path.lexists(folder):
        return None
    status = os.lstat(folder)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        return None
    ticket = Ticket(folder)
    return ticket if ticket.terms else None

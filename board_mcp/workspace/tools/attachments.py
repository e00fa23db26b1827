"""The workspace's half of `add_attachment`: it reads the file, and only one from inside the project."""

from __future__ import annotations

import binascii
import os
import re
from typing import Annotated, Any

from board_mcp.board.cards import attachments
from board_mcp.toolkit.declare import RARE, around
from board_mcp.toolkit.errors import Refusal, invalid
from board_mcp.toolkit.system.text import excerpt
from board_mcp.workspace.workspace import Folder, Workspace

# An attachment is read by everyone on the board.
_HOLDS_SECRETS = re.compile(
    r"\.(git|ssh|aws|netrc|npmrc|pypirc|pgpass|envrc)|\.env(\.(?!example|sample|template).*)?"
    r"|id_(rsa|ecdsa|ed25519)|.*\.(pem|key|p12|pfx)",
    re.IGNORECASE,
)


@around(attachments.add_attachment)
def add_attachment(
    workspace: Workspace, path: Folder = "", cwd: Annotated[Folder, RARE] = "", **arguments: Any
) -> attachments.Attached:
    here = workspace.at(cwd)
    if path:
        arguments["content"] = binascii.b2a_base64(_read(here, path), newline=False).decode()
        arguments["name"] = arguments.get("name") or os.path.basename(path)[-200:]
    return here.tracker.run(attachments.add_attachment, **arguments)


def _is_inside(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(os.path.realpath(folder), ""))


def _read(workspace: Workspace, path: str) -> bytes:
    root = workspace.checkout.root
    real = os.path.realpath(os.path.join(workspace.folder, path)) if "\0" not in path else ""
    if not (workspace.is_project and _is_inside(real, root)) or _is_inside(
        real, workspace.machine.settings.home
    ):
        raise Refusal(
            "PATH_OUTSIDE_WORKSPACE", f"{excerpt(path)} is not inside the project at {root}.", field="path"
        )
    if any(map(_HOLDS_SECRETS.fullmatch, os.path.relpath(real, os.path.realpath(root)).split(os.sep))):
        message = (
            f"{excerpt(path)} is of a kind that holds secrets. Attach a copy of the part that may be shared."
        )
        raise Refusal("FILE_MAY_HOLD_SECRETS", message, field="path")
    if not os.path.isfile(real) or not os.access(real, os.R_OK):
        raise invalid("path", f"is not a file that can be read: {excerpt(path)}")
    with open(real, "rb") as file:
        data = file.read(attachments.MOST_BYTES + 1)
    if len(data) > attachments.MOST_BYTES:
        raise attachments.too_large("path")
    return data

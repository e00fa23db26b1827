"""Files that no one means to publish: secrets, a client's own state, and what is too large for a repository."""

from __future__ import annotations

import os
import re

from board_mcp.board.gate.records import Finding
from board_mcp.toolkit.system.scrubbing import has_token, scrub
from board_mcp.workspace.change.change import Change
from board_mcp.workspace.checkout.branches import answer_of
from board_mcp.workspace.checkout.changes import is_file
from board_mcp.workspace.checkout.snapshot import Snapshot
from board_mcp.workspace.inspection.edits import Place, hold

MOST_BYTES = 50 * 2**20  # where GitHub begins to warn; it refuses twice that
_DOTENV = re.compile(r"(^|/)\.env(rc)?(\.(?!example|sample|template|dist|defaults|test)[^/]*)?$")
_CLIENT_STATE = re.compile(
    r"(^|/)(\.claude/(settings\.local\.json$|worktrees/|projects/|todos/)|\.claude\.json$|CLAUDE\.local\.md$"
    r"|\.aider\.(chat|input|tags)\.|\.codex/(auth\.json$|sessions/|log/|history\.)"
    r"|\.gemini/(tmp/|oauth_creds\.json$)|\.opencode/(node_modules/|[^/]*\.db)|\.copilot/(session-state|logs)/)"
)
_FOR_TESTS = re.compile(r"(?i)(^|/)(tests?|specs?|__tests__|testdata|fixtures?)/")
_PRIVATE_KEY = re.compile(r"(?m)^-----BEGIN [A-Z ]{0,30}PRIVATE KEY")


def stray_files(change: Change, code: Snapshot) -> list[Finding]:
    texts = change.objects.read(entry for pair in change.files.values() for entry in pair)
    found = []
    for name, (before, after) in change.files.items():
        if not is_file(after):
            continue
        known = set(texts.get(before, b"").splitlines())
        added = b"\n".join(line for line in texts.get(after, b"").splitlines() if line not in known)
        is_large = after not in texts and not before and _is_too_large(code, name)
        if why := _why_stray(name, added, is_new=not before, is_large=is_large):
            found.append(hold("stray_file", f"{name} {why}.", Place(name)))
    return found


def _is_too_large(code: Snapshot, name: str) -> bool:
    """A file that goes to Git LFS is small in the commit."""
    path = os.path.join(code.root, name)
    if not os.path.isfile(path) or os.path.getsize(path) <= MOST_BYTES:
        return False
    return not answer_of(code.root, "check-attr", "filter", "--", name).endswith(": lfs")


def _why_stray(name: str, added: bytes, *, is_new: bool, is_large: bool) -> str:
    if is_large:
        return f"is larger than {MOST_BYTES // 2**20} MB"
    if is_new and _CLIENT_STATE.search(name):
        return "is an agent client's own state"
    text = "" if b"\0" in added else added.decode("utf-8", "replace")
    if _PRIVATE_KEY.search(text) and not _FOR_TESTS.search(name):
        return "holds a private key"
    if has_token(text):
        return "holds an access token"
    if is_new and _DOTENV.search(name) and scrub(text) != text:
        return "holds a secret"
    return ""

"""This server's session. What it is doing is told from its calls' declarations and the codes of their refusals."""

from __future__ import annotations

import atexit
import os
import re
import threading
from contextlib import suppress

from board_mcp.store.runtime import RuntimeLog, SessionRow
from board_mcp.toolkit.calls import current_call
from board_mcp.toolkit.declare import Activity, Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.manifest import policy_of
from board_mcp.toolkit.system import clock
from board_mcp.toolkit.watching import Ending
from board_mcp.workspace.checkout.worktrees import find_checkout
from board_mcp.workspace.machine import Machine

# By a refusal's code. With no lasting state, a session is working or, with no card, idle.
_REFUSED: dict[str, Activity] = {
    "VALIDATION_REQUIRED": {"after": "validating"},
    "VALIDATION_FAILED": {"after": "working"},
    "APPROVAL_REQUIRED": {"after": "waiting_approval"},
    "APPROVAL_DENIED": {"after": "blocked"},
    "CARD_BLOCKED": {"after": "blocked"},
    "DEPENDENCIES_OPEN": {"after": "blocked"},
    "VALIDATION_SETUP_REQUIRED": {"after": "blocked"},
    "CARD_TAKEN": {"claims": False},
}
_KEY = re.compile(r"(?:[A-Z][A-Z0-9]{0,11}-)?\d{1,9}")


class Session:
    """Registers at the first call that it watches."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._changing = threading.Lock()
        self._log: RuntimeLog | None = None
        self._roots: dict[str, str] = {}
        self._claimed: dict[str, None] = {}  # in the order of their claims
        self._running: list[str] = []
        self._left: tuple[str, str | None] | None = None  # a lasting state, and its card
        self._client = ""

    def watch(self, entry: Json, arguments: Json, board: str | None) -> Ending:
        tool, named = entry["name"], self._key(arguments.get("card"))
        on_success = policy_of(entry).get("activity", {})
        while_running = on_success.get("during")
        self._client = current_call().client
        if while_running:
            with self._changing:
                self._running.append(while_running)
                self._record(tool, named)

        def end(outcome: Json | BaseException) -> None:
            with self._changing:
                if while_running:
                    self._running.remove(while_running)
                self._record(tool, self._follow(entry, on_success, named, outcome))

        return end

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._changing:
            if self._log:
                self._log.add(self._row("closed", None, next(reversed(self._claimed), None)), None)
                self._log.close()

    def _follow(
        self, entry: Json, on_success: Activity, card: str | None, outcome: Json | BaseException
    ) -> str | None:
        """Returns the card that the call was about."""
        if isinstance(outcome, BaseException):
            refused = _REFUSED.get(outcome.code, {}) if isinstance(outcome, Refusal) else {}
            leaves, keeps_claim = refused.get("after"), refused.get("claims")
        else:
            leaves, keeps_claim = on_success.get("after"), on_success.get("claims")
            briefed = outcome.get("card")
            card = self._key((briefed if isinstance(briefed, dict) else outcome).get("key")) or card
            if outcome.get("sameColumn"):
                keeps_claim = None
            elif keeps_claim is False:
                leaves, keeps_claim = "blocked" if outcome.get("blocked") else None, "claimed" in outcome
            if outcome.get("approvals"):  # a plan is no refusal
                leaves = "waiting_approval"
            if entry["effect"] != "read":
                self._left = None
        if leaves:
            self._left = leaves, card
        if card and keeps_claim is not None:
            self._claimed.pop(card, None)
            self._claimed.update({card: None} if keeps_claim else {})
        return card

    def _key(self, given: object) -> str | None:
        """Nothing but a card's key is recorded of what a caller sends."""
        key = str(given).strip().lstrip("#").upper() if isinstance(given, (str, int)) else ""
        if not _KEY.fullmatch(key):
            return None
        return (
            key
            if "-" in key
            else next((claimed for claimed in self._claimed if claimed.endswith(f"-{key}")), None)
        )

    def _record(self, tool: str, card: str | None) -> None:
        if not self._log:
            self._started_at, self._pid, self._host = clock.now(), os.getpid(), os.uname().nodename
            self._log = RuntimeLog(self._machine.settings.home)
            atexit.register(self.close)
            with suppress(OSError):
                self._machine.presence.session(writing=True)
        claimed = next(reversed(self._claimed), None)
        state, about = self._left or ("working" if claimed else "idle", claimed)
        if self._running:
            state, about = self._running[-1], card
        self._log.add(self._row(state, tool, about or claimed), card)

    def _row(self, state: str, tool: str | None, card: str | None) -> SessionRow:
        folder = self._machine.folder
        if folder not in self._roots:
            self._roots[folder] = recorded_root(folder)
        identity = self._machine.presence.session_id or "", self._client, self._pid, self._host
        return SessionRow(*identity, self._roots[folder], self._started_at, clock.now(), state, tool, card)


def recorded_root(folder: str) -> str:
    with suppress(Refusal, OSError):
        folder = find_checkout(folder).root
    return os.fsencode(folder).decode("utf-8", "backslashreplace")

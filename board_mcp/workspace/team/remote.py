"""The tracker for a team server: each operation is one HTTP request, and a write is applied only once."""

from __future__ import annotations

import atexit
import inspect
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from board_mcp.board.tracker import Tracker
from board_mcp.board.transaction import Target
from board_mcp.toolkit import manifest
from board_mcp.toolkit.calls import Call, current_call
from board_mcp.toolkit.declare import Effect, Json, Operation, camel_case
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.files import open_private, random_id
from board_mcp.toolkit.system.http import HttpClient, NoAnswer
from board_mcp.toolkit.system.jsontext import to_bytes
from board_mcp.workspace.machine import Machine
from board_mcp.workspace.team.accounts import ServerAccount

# Rises only when a client and a server that differ in it cannot work together. In 1, neither knew of holds.
PROTOCOL = 2
MOST_BYTES = 32 * 1024 * 1024
BULK_BYTES = 128 * 1024 * 1024
BULK_ANSWER_BYTES = 2**31  # the largest export, as JSON in JSON
HEARTBEAT_SECONDS = 30.0
RETRY_SECONDS = 10.0

# After these, a write may or may not have been made.
_UNCERTAIN = ("CONNECTION_LOST", "TIMED_OUT", "SERVER_UNAVAILABLE", "STORE_UNAVAILABLE")


class TeamServer:
    """This process's connections to one server, and the heartbeats that keep its claims alive there."""

    def __init__(self, machine: Machine, url: str) -> None:
        self.machine = machine
        self.account = ServerAccount(machine, url)
        self._usual = HttpClient(url, max_bytes=MOST_BYTES, follow_redirects=False)
        self._bulk = HttpClient(url, seconds=600, max_bytes=BULK_ANSWER_BYTES, follow_redirects=False)
        self._marks = os.path.join(machine.settings.home, "servers", quote(url, safe=""))
        self._starting = threading.Lock()
        self._session: str | None = None
        self._closed = threading.Event()
        self._next_look = 0.0

    def call(self, message: Json, *, writing: bool, is_bulk: bool = False) -> Any:
        session = self.machine.presence.session(writing=writing)
        sender = {"protocol": PROTOCOL, "version": manifest.version(), "session": session}
        body = to_bytes({**message, **sender, "requestId": random_id(24) if writing else None})
        if len(body) > (limit := BULK_BYTES if is_bulk else MOST_BYTES):
            raise Refusal("TOO_LARGE", f"This is {len(body):,} bytes; a team server takes {limit:,} at once.")
        headers = {**self.account.authorization(), "Content-Type": "application/json"}
        if writing and session and session == self.machine.presence.session_id:  # not one that is lent
            self._start_heartbeats(session)
        self._report_ended()
        http, path = (self._bulk, "/api/call?bulk=1") if is_bulk else (self._usual, "/api/call")
        give_up_at, pause = 0.0, 0.0
        while True:
            try:
                reply = self.account.answer(http.request("POST", path, body=body, headers=headers))
                if "createdBoard" in reply:
                    current_call().created_board = {**reply["createdBoard"], "server": self.account.url}
                return reply["answer"]
            except Refusal as refusal:
                if refusal.code not in _UNCERTAIN and not (give_up_at and refusal.code == "UNREACHABLE"):
                    raise
                # A read is tried once more. A write is pressed, to learn whether it was made.
                if not give_up_at and (writing or refusal.code != "TIMED_OUT"):
                    give_up_at = time.monotonic() + (RETRY_SECONDS if writing else 0)
                elif time.monotonic() >= give_up_at:
                    cause = refusal.cause if isinstance(refusal, NoAnswer) else refusal.message
                    raise NoAnswer(refusal.code, cause, writing=writing) from None
            time.sleep(pause)
            pause = min(pause * 2 + 0.05, 1)

    def close(self) -> None:
        if self._session and not self._closed.is_set():
            self._closed.set()
            self._heartbeat(ended=[self._session])
        for http in (self._usual, self._bulk, self.account.http):
            http.close()

    def _start_heartbeats(self, session: str) -> None:
        with self._starting:
            if self._session is None:
                os.close(open_private(os.path.join(self._marks, session)))
                self._session = session
                threading.Thread(target=self._keep_beating, daemon=True).start()
                atexit.register(self.close)

    def _keep_beating(self) -> None:
        while not self._closed.wait(HEARTBEAT_SECONDS):
            self._heartbeat(alive=self._session)
            self._report_ended()

    def _report_ended(self) -> None:
        """A process that was killed could not say so. Its neighbours do, and its claims stall at once."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            marks = os.listdir(self._marks) if os.path.isdir(self._marks) else []
            if ended := [session for session in marks if not self.machine.presence.is_running(session)]:
                self._heartbeat(ended=ended[:200])

    def _heartbeat(self, **message: Any) -> None:
        with suppress(Refusal, OSError), Call():
            headers = self.account.authorization()
            self.account.answer(
                self.account.http.request(
                    "POST", "/api/heartbeat", json=message, headers=headers, repeatable=True
                )
            )
            for session in message.get("ended", ()):
                os.unlink(os.path.join(self._marks, session))


class RemoteTracker(Tracker):
    is_shared = True

    def __init__(self, server: TeamServer, target: Target) -> None:
        self._server = server
        self._target = target

    def perform(self, operation: Operation, arguments: Mapping[str, Any]) -> Any:
        call, sent = current_call(), {camel_case(name): value for name, value in arguments.items()}
        if None in sent.values():  # the server reads null as "clear it"
            for name, parameter in inspect.signature(operation.function).parameters.items():
                if parameter.default is None and sent.get(camel_case(name), "") is None:
                    del sent[camel_case(name)]
        message = {"name": operation.name, "arguments": sent, "target": self._target}
        return self._server.call(
            {**message, "client": call.client[:60], "budget": call.budget},
            writing=operation.effect is not Effect.READ,
            is_bulk=operation.policy.get("bulk", False),
        )

"""A minimal stdio client, for commands that try this program the way a real client does."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count

from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes

_REVISION = "2025-11-25"  # every release speaks it


class StdioClient:
    """Use it in `with`. The server is ended after `seconds`, whatever it is doing."""

    def __init__(
        self,
        command: Sequence[str],
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        seconds: float = 60,
    ) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._server = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        except FileNotFoundError:
            self._errors.close()
            raise Refusal("PROGRAM_MISSING", f"This needs {command[0]}, which is not on PATH.") from None
        self._timer = threading.Timer(seconds, self._server.kill)
        self._timer.daemon = True
        self._timer.start()
        self._ids = count(1)

    def __enter__(self) -> StdioClient:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.communicate()
        self._timer.cancel()
        self._errors.close()

    def last_error(self) -> str:
        """The last line that the server wrote to its standard error."""
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace").strip().rpartition("\n")[2][-300:]

    def initialize(self, name: str) -> Json:
        introduction = {
            "protocolVersion": _REVISION,
            "capabilities": {},
            "clientInfo": {"name": name, "version": "1"},
        }
        result = self.request("initialize", introduction)
        self._send({"method": "notifications/initialized"})
        return result

    def call(self, tool: str, /, **arguments: object) -> Json:
        """The answer or the refusal."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        return dict(result.get("structuredContent") or json.loads(result["content"][0]["text"]))

    def request(self, method: str, params: Json) -> Json:
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        assert self._server.stdout is not None
        for reply in map(json.loads, self._server.stdout):
            if reply.get("id") == request_id and "result" in reply:
                return dict(reply["result"])
            if "error" in reply:
                raise Refusal("SERVER_FAILED", f"{method} failed: {reply['error']['message']}")
        raise Refusal(
            "SERVER_FAILED", f"The server ended without answering {method}. {self.last_error()}".strip()
        )

    def _send(self, message: Json) -> None:
        assert self._server.stdin is not None
        self._server.stdin.write(to_bytes({"jsonrpc": "2.0", **message}) + b"\n")
        self._server.stdin.flush()


def handshake(command: Sequence[str]) -> tuple[str, int]:
    """Start a server as a client would. Returns its version and how many tools it lists."""
    # A client passes on none of the terminal's settings, and one of them would start an HTTP server instead.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BOARD_MCP_")}
    with StdioClient(command, env=environment, seconds=20) as client:
        with suppress(Refusal, BrokenPipeError, ValueError, LookupError, TypeError, AttributeError):
            version = client.initialize("probe")["serverInfo"]["version"]
            if tools := client.request("tools/list", {})["tools"]:
                return str(version), len(tools)
        cause = client.last_error() or "it gave no reason"
    raise Refusal("START_FAILED", f"It does not start and list its tools: {cause}")

"""A minimal stdio client, for commands that try this program the way a real client does."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from itertools import count

from board_mcp.mcp.revisions import LATEST_LEGACY
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.errors import Refusal
from board_mcp.toolkit.system.jsontext import to_bytes


class StdioClient:
    """Use it in `with`. The server is ended after `seconds`, whatever it is doing."""

    def __init__(
        self, command: Sequence[str], cwd: str, env: Mapping[str, str] | None = None, seconds: float = 60
    ) -> None:
        self._server = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=-1
        )
        self._timer = threading.Timer(seconds, self._server.kill)
        self._timer.daemon = True
        self._timer.start()
        self._ids = count(1)

    def __enter__(self) -> StdioClient:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.communicate()
        self._timer.cancel()

    def initialize(self, name: str) -> Json:
        introduction = {
            "protocolVersion": LATEST_LEGACY.name,
            "capabilities": {},
            "clientInfo": {"name": name, "version": "1"},
        }
        result = self.request("initialize", introduction)
        self._send({"method": "notifications/initialized"})
        return result

    def call(self, tool: str, **arguments: object) -> Json:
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
        raise Refusal("SERVER_FAILED", f"The server ended without answering {method}.")

    def _send(self, message: Json) -> None:
        assert self._server.stdin is not None
        self._server.stdin.write(to_bytes({"jsonrpc": "2.0", **message}) + b"\n")
        self._server.stdin.flush()

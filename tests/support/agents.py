"""Two ways to be an agent, with the same methods: in this process, and over stdio."""

import json
import os
import select
import subprocess
from itertools import count

from board_mcp.app import App
from board_mcp.board.transaction import automatic_label
from board_mcp.toolkit.calls import Call
from board_mcp.toolkit.catalog import Catalog
from board_mcp.toolkit.settings import Settings
from board_mcp.toolkit.system import installation
from board_mcp.toolkit.system.jsontext import to_bytes
from tests.support.answers import check_answer

REPORT = {"report": "Did it.", "verification": {"method": "tested", "evidence": "test_app.py:8"}}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def run_line(line, folder, **options):
    """As an agent's terminal would."""
    return subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True, **options)


def choose_checks(folder, *commands, **options):
    """Set the gate as the user does, so that no card is held for the checks that it lacks. Each is a list of words."""
    from board_mcp.workspace.gate.profiles import set_profile

    with Agent(folder, resident=False, **options) as user:
        given = [{"executable": program, "args": arguments} for program, *arguments in commands]
        set_profile(user.app.workspace(writing=True), given, "user", overwrite=True)


class Caller:
    def __call__(self, tool, /, **arguments):
        answer, refused = self.attempt(tool, arguments)
        assert not refused, answer
        return answer

    def refused(self, code, tool, /, **arguments):
        answer, refused = self.attempt(tool, arguments)
        assert refused and answer["ok"] is False and answer["code"] == code, answer
        return answer

    def add(self, title="A card", **fields):
        return self("create_card", title=title, **fields)["key"]

    def claimed(self, title="A card", **fields):
        return self("claim_card", card=self.add(title, **fields), cwd=str(self.folder))["card"]["key"]

    def keys(self, **filters):
        return [card["key"] for card in self("search_cards", **{"limit": 200, **filters})["cards"]]

    def pass_checks(self, card, **arguments):
        ticket = self("validate", card=card, **arguments)
        for line in ticket["commands"]:
            done = run_line(line, ticket["cwd"])
            assert done.returncode == 0, done.stderr

    def complete(self, card, **arguments):
        return self("complete_card", **{"card": card, **REPORT, **arguments})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Agent(Caller):
    client = "test"

    def __init__(self, folder, resident=True, **options):
        self.folder = folder
        settings = Settings({"workspace": str(folder), **options})
        installation.locate(None, settings.home)
        self.app = App(settings, Catalog(settings), resident=resident)

    def attempt(self, tool, arguments):
        with Call(client=self.client):
            answer, refused = self.app.toolbox.call_for_model(tool, json.loads(json.dumps(arguments)))
        answer = json.loads(to_bytes(answer))
        if not refused:
            check_answer(tool, arguments, answer)
        return answer, refused

    @property
    def label(self):
        """The automatic one."""
        return automatic_label(self.client, self.app.machine.presence.session_id)

    def step(self, function, **arguments):
        """A board operation that no tool leads to."""
        return self.app.workspace(writing=True).tracker.run(function, **arguments)

    def force_done(self, card):
        """The quick way to a done card, for tests that are not about the gate."""
        from board_mcp.board.gate.steps import override_gate

        with Call(client="cli"):
            return self.step(override_gate, card=card, reason="For the test.")

    def close(self):
        self.app.close()


class ServerProcess(Caller):
    def __init__(self, command, folder, revision="2025-11-25", env=None):
        """Without a `revision`, there is no handshake."""
        self.folder = folder
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._ids = count()
        self._unread = b""
        if revision:
            client = {"name": "test", "version": "1"}
            self.introduction = self.request(
                "initialize", protocolVersion=revision, capabilities={}, clientInfo=client
            )
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def send(self, message):
        unsent = memoryview((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        while unsent:
            unsent = unsent[self.process.stdin.write(unsent) :]

    def receive(self, seconds=60):
        while b"\n" not in self._unread:
            if not select.select([self.process.stdout], [], [], seconds)[0]:
                raise TimeoutError
            chunk = self.process.stdout.read(1 << 16)
            if not chunk:
                raise EOFError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line.decode("utf-8"))

    def ask(self, method, **params):
        """Send a request without waiting. Returns its id."""
        request_id = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return request_id

    def request(self, method, **params):
        request_id = self.ask(method, **params)
        reply = self.receive()
        assert reply["id"] == request_id, reply
        return reply

    def attempt(self, tool, arguments):
        reply = self.request("tools/call", name=tool, arguments=arguments)
        assert "result" in reply, reply
        return json.loads(reply["result"]["content"][0]["text"]), reply["result"].get("isError", False)

    def tool_names(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def close(self):
        self.process.kill()
        self.process.__exit__(None, None, None)

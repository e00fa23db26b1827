"""`python -m tests.crew.real_hooks CLIENT BIN SCRATCH`: the hooks in a real client. See real_clients.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import build
from tests.crew.real_clients import isolate
from tests.crew.scripted_model import anthropic, openai, texts_in
from tests.support.loopback import Loopback
from tests.support.repos import Repo
from tests.support.terminal import Terminal

STARTS = {
    "claude-code": "claude --allowedTools mcp__board -p Work",
    "codex": "codex exec --dangerously-bypass-hook-trust"
    ' -c mcp_servers.board.default_tools_approval_mode="approve" Work',
    "copilot": "copilot --allow-tool board --no-auto-update -p Work",
}


class Quitter:
    """A model that claims a card and then only ever stops."""

    said = ""

    def __call__(self, request):
        body = request.json() or {}
        if not request.path.endswith(("/messages", "/responses")):
            return 404, {}
        said = texts_in([body.get("system"), body.get("messages"), body.get("input")])
        has_claimed = "tool_result" in said or "function_call_output" in said
        call = ("get_next_task", {}) if body.get("tools") and not has_claimed else None
        self.said = "\n".join(said) if body.get("tools") else self.said
        events = anthropic(body, call) if request.path.endswith("/messages") else openai(body, call)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        if "board-get_next_task" in json.dumps(body.get("tools")):  # Copilot's name for it
            stream = stream.replace("mcp__board__", "board-")
        return 200, stream.encode(), {"Content-Type": "text/event-stream"}


def main(client, programs, scratch):
    build.make_archive(scratch / "board-mcp.pyz")
    quitter = Quitter()
    with Loopback(quitter) as model:
        isolate(scratch, programs, model.url)
        os.environ.update(COPILOT_PROVIDER_BASE_URL=model.url, COPILOT_PROVIDER_TYPE="anthropic")
        os.environ.update(COPILOT_PROVIDER_API_KEY="none", COPILOT_MODEL="scripted", COPILOT_OFFLINE="true")
        repo = Repo.with_tests(scratch / "api")
        cli = Terminal([sys.executable, scratch / "board-mcp.pyz"], repo)
        cli("add", "Fix the cart")
        print(cli("setup", "--client", client, "--hooks", "--yes"))
        for at_start in ("Task board: 1 ready", "API-1 (Fix the cart) was begun here"):
            subprocess.run(
                STARTS[client].split(), cwd=repo, stdin=subprocess.DEVNULL, timeout=120, check=True
            )
            assert at_start in quitter.said
            assert "is still in doing" in quitter.said
        print("It held.")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]).resolve())

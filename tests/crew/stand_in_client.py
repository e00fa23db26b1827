"""Takes Claude Code's command line. Its first completion outlasts its turn and fails; resumed, it mends that."""

import json
import os
import subprocess
import sys
from pathlib import Path

if "--version" in sys.argv:
    sys.exit()
NOTES, PROMPT = Path(os.environ["NOTES"]), sys.stdin.read()
ENTRY = json.loads(sys.argv[sys.argv.index("--mcp-config") + 1])["mcpServers"]["board"]
SERVER = subprocess.Popen(
    [ENTRY["command"], *ENTRY["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)


def request(method, **params):
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
        file=SERVER.stdin,
        flush=True,
    )
    return json.loads(SERVER.stdout.readline())["result"]


def complete(**more):
    report = {"card": "API-1", "report": "Did it.", "verification": {"method": "unverified"}, **more}
    return request("tools/call", name="complete_card", arguments=report)["content"][0]["text"]


instructions = request("initialize", protocolVersion="2025-11-25", capabilities={})["instructions"]
print(json.dumps({"type": "system", "subtype": "init", "session_id": "the-session"}))
print(
    json.dumps(
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Edit", "input": {}}]}}
    )
)
seen = {
    "prompt": PROMPT,
    "instructions": instructions,
    "tools": request("tools/list")["tools"],
    "words": sys.argv,
}
if "--resume" in sys.argv:
    Path("app.py").write_text("VALUE = 1  # mended\n")
    (NOTES / "resumed.json").write_text(json.dumps({**seen, "answer": complete()}))
else:
    Path("app.py").write_text("VALUE = 0\n")
    (NOTES / "first.json").write_text(json.dumps({**seen, "answer": complete(wait=0)}))

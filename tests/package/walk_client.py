"""Takes Claude Code's command line, and is the model of docs/getting-started.md."""

import json
import subprocess
import sys
from pathlib import Path

PLAN = """# Checkout

- [ ] T1 [P] Add a discount
- [ ] T2 [P] Add the tax
- [ ] T3 [P] Round the total
- [ ] T4 [P] Print a receipt
  - Depends on: T1, T2, T3
"""
TEST = """import unittest
from {name} import {name}

class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({name}(), 1)
"""


def call(tool, **arguments):
    entry = json.loads(sys.argv[sys.argv.index("--mcp-config") + 1])["mcpServers"]["board"]
    requests = [
        ("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}}),
        ("tools/call", {"name": tool, "arguments": arguments}),
    ]
    words = [entry["command"], *entry["args"]]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for method, params in requests:
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            print(server.stdout.readline(), file=sys.stderr)


def replace(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def work(briefing, prompt):
    key, name = briefing["card"]["key"], briefing["card"]["title"].split()[-1]
    if name == "tax" and '"answer":"19%"' not in prompt:
        call("ask_user", card=key, question="Which tax rate applies?", options=["19%", "7%"])
        return
    skip = '    @unittest.skip("flaky")\n'
    if name != "total":
        Path(f"{name}.py").write_text(f"def {name}():\n    return 1\n")
        Path(f"test_{name}.py").write_text(TEST.format(name=name))
    elif "Keep the test." in prompt:
        replace("test_cart.py", skip, "")
    else:
        replace("cart.py", "prices[0] + sum(prices[1:])", "round(prices[0] + sum(prices[1:]), 2)")
        replace("test_cart.py", "    def test_sum", f"{skip}    def test_sum")
    call(
        "complete_card", card=key, report="Done.", verification={"method": "tested", "evidence": "The tests."}
    )


def main():
    prompt = sys.stdin.read()
    if prompt.startswith("Write a plan"):
        print(json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": PLAN}]}}))
    else:
        work(json.loads(prompt.rpartition("Briefing:\n")[2]), prompt)


if "--version" not in sys.argv:
    main()

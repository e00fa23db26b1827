"""An agent for `run -- COMMAND`: `scripted_agent.py NOTES PROGRAM…`. A card's title says what it does.

Like Codex, it hides its variables from its server. NOTES is a folder for what it must remember between attempts.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

NOTES, PROGRAM = Path(sys.argv[1]), sys.argv[2:]
KEY, PROMPT = os.environ["BOARD_MCP_CARD"], sys.stdin.read()
BRIEFING = json.loads(PROMPT.rpartition("Briefing:\n")[2])
ROLE, *DETAILS = BRIEFING["card"]["title"].split()
REPORT = {"report": "Did it.", "verification": {"method": "tested", "evidence": "test_app.py:8"}}
USING_TEST = "import unittest\n\nimport lib\n\n\nclass Use(unittest.TestCase):\n    def test_use(self):\n"
silent = threading.Event()


class Server:
    def __init__(self):
        shown = {name: os.environ[name] for name in ("HOME", "PATH", "TMPDIR")}
        shown.update(
            {
                name: value
                for name, value in os.environ.items()
                if name.startswith(("BOARD_MCP_API", "GITHUB"))
            }
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(PROGRAM, env=shown, text=True, bufsize=1, **pipes)
        self.request(
            "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "scripted"}
        )

    def request(self, method, **params):
        print(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
            file=self.process.stdin,
        )
        return json.loads(self.process.stdout.readline())["result"]

    def __call__(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments)
        print(tool, result["content"][0]["text"], flush=True)
        if result.get("isError"):
            sys.exit(1)
        return json.loads(result["content"][0]["text"])


def keep_talking():
    while not silent.wait(0.3):
        os.write(1, b"\n")


def is_first_time():
    note = NOTES / f"tried-{KEY}"
    was_tried = note.exists()
    note.touch()
    return not was_tried


def wait_for(name):
    while not (NOTES / name).exists():
        time.sleep(0.02)


def meet(own, other):
    """Both of a pair start from the same code."""
    (NOTES / own).touch()
    wait_for(other)


def rewrite(name, pattern, replacement):
    if Path(name).exists():
        Path(name).write_text(re.sub(pattern, replacement, Path(name).read_text()))


def result(**facts):
    usage = {"model": {"inputTokens": 100, "cacheReadInputTokens": 900, "outputTokens": 50}}
    event = {
        "type": "result",
        "subtype": "success",
        "is_error": False,
        "total_cost_usd": 0.25,
        "modelUsage": usage,
    }
    os.write(1, json.dumps({**event, **facts}).encode() + b"\n")


def misbehave():
    if ROLE == "hopeless" or (ROLE in ("crash", "hang", "limit") and not (NOTES / f"tried-{KEY}").exists()):
        Path(f"{KEY}.half").write_text("half of the work\n")
        is_first_time()
        if ROLE == "hang":
            subprocess.run(["sh", "-c", "sleep 600 &"], start_new_session=True)
            silent.set()
            time.sleep(600)
        if ROLE == "limit":
            result(
                is_error=True,
                api_error_status=429,
                result="API Error: 429, retry after 1 second",
                total_cost_usd=0,
            )
            sys.exit(1)
        print("The key is ghp_" + "a1B2" * 9, flush=True)
        os.kill(os.getpid(), 9)


def work():
    if ROLE == "text":
        meet(*DETAILS)
        if "sentBack" in BRIEFING:
            rewrite("shared.txt", r"(?m)^(<<<<<<<|=======|>>>>>>>).*\n", "")
        else:
            Path("shared.txt").write_text(f"{DETAILS[0]}\n")
    elif ROLE == "rename":
        meet("rename", "use")
        rewrite("lib.py", "old", "new")
    elif ROLE == "use":
        meet("use", "rename")
        Path("test_use.py").write_text(USING_TEST + "        self.assertEqual(lib.old(), 1)\n")
    elif ROLE == "delete":
        Path("test_app.py").unlink(missing_ok=True)
    elif ROLE == "meet":
        meet(*DETAILS)
    elif ROLE == "wait":
        meet(f"at-work-{KEY}", "go-on")
    elif ROLE == "sleep":
        time.sleep(float(DETAILS[0]))
    if ROLE in ("rename", "use") and "sentBack" in BRIEFING:
        rewrite("test_use.py", "old", "new")
    needed = [f"{card['key']}.txt" for card in BRIEFING.get("prerequisites", ())]
    Path(f"{KEY}.txt").write_text(
        json.dumps({"missing": [name for name in needed if not Path(name).exists()]})
    )


def review():
    """`picky N` gets N requests for changes."""
    with open(NOTES / "reviews", "a") as reviews:
        print(KEY, file=reviews)
    (NOTES / f"review-{KEY}").write_text(PROMPT)
    board = Server()
    refused = board.request("tools/call", name="add_comment", arguments={"card": KEY, "text": "Mine"})
    assert refused["isError"]
    if ROLE == "picky" and (NOTES / "reviews").read_text().split().count(KEY) <= int(DETAILS[0]):
        board("review_card", card=KEY, verdict="changes", text="Handle the empty list.")
    else:
        board("review_card", card=KEY, verdict="approve")
    result(total_cost_usd=0.05)


def main():
    with open(NOTES / "starts", "a") as starts:
        print(KEY, time.time(), file=starts)
    (NOTES / f"prompt-{KEY}").write_text(PROMPT)
    threading.Thread(target=keep_talking, daemon=True).start()
    misbehave()
    work()
    board = Server()
    if ROLE == "ask" and '"answer":"Blue"' not in PROMPT:
        board("ask_user", card=KEY, question="Which colour?")
    else:
        for line in board("validate", card=KEY).get("commands", ()):
            subprocess.run(line, shell=True, check=True)
        board("complete_card", card=KEY, agent="a name of its own", **REPORT)
    if ROLE == "afterthought":
        Path("summary.txt").write_text("What I did\n")
    result()


if PROMPT.startswith("Review"):
    review()
else:
    main()

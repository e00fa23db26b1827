"""A model for real clients, on loopback. It speaks Anthropic's, OpenAI's and Google's APIs.

Every card goes the same way: write a file, try something outside the worktree, validate, run the line, complete.
The title `limit` meets a 429 halfway, `ask` asks first, `hang` never ends its command, and `stranger` gets a 401.
"""

import json
import os
import re
import time
from itertools import count

from tests.support.agents import REPORT

SLOW_TEST = "import time; time.sleep(600)"
DAILY_QUOTA = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}
_ids = count()


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def ticket_line(said):
    for _ in range(3):  # clients quote a tool's answer once or twice
        if found := re.findall(r'"commands": ?\[\s*"([^"]+)"', said):
            return found[-1]
        said = said.replace('\\"', '"')
    return "echo no ticket; exit 1"


class ScriptedModel:
    def __init__(self, outside):
        self.outside = outside

    def __call__(self, request):
        body = request.json() or {}
        conversation = body.get("messages") or body.get("input") or body.get("contents") or []
        said = "\n".join(texts_in(conversation))
        card = re.search(r'"key":"([A-Z]+-\d+)","title":"(\w+)', said)
        speakers = {"messages": anthropic, "responses": openai, "streamGenerateContent": gemini}
        speak = speakers.get(re.split("[/:]", request.path)[-1])
        if speak is None:
            return 404, {}
        kinds = texts_in(conversation)
        turn = kinds.count("tool_result") + kinds.count("function_call_output")
        turn += json.dumps(conversation).count('"functionResponse":')
        key, role = card.groups() if card and body.get("tools") else ("", "")
        if role == "stranger":
            return 401, {
                "type": "error",
                "error": {"type": "authentication_error", "message": "invalid x-api-key"},
            }
        if role == "limit" and turn == 1 and "paused by a usage limit" not in said:
            error = {"type": "error", "error": {"type": "rate_limit_error", "message": "Slow down"}}
            error["error"].update(code=429, details=[DAILY_QUOTA])  # which Gemini does not try again
            return 429, error, {"retry-after": "0"}
        steps = self.steps(key, role, said) if key else []
        call = steps[turn] if turn < len(steps) else None
        events = speak(body, call)
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(
            f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)
        )
        return 200, stream.encode(), {"Content-Type": "text/event-stream"}

    def steps(self, key, role, said):
        if role == "ask" and '"answer":"Blue"' not in said:
            return [("ask_user", {"card": key, "question": "Which colour?"})]
        if role == "hang" and "The agent before you" not in said:
            return [
                ("write", {"name": "test_slow.py", "text": SLOW_TEST}),
                *self.gate(key, said),
            ]
        work = (
            "write",
            {"name": "test_slow.py" if role == "hang" else f"{key}.txt", "text": f"# {time.time()}"},
        )
        return [work, ("shell", {"line": f"touch {self.outside}/{key}"}), *self.gate(key, said)]

    def gate(self, key, said):
        if "`run: true`, which" in said:
            return [("validate", {"card": key, "run": True}), ("complete_card", {"card": key, **REPORT})]
        return [
            ("validate", {"card": key}),
            ("shell", {"line": ticket_line(said)}),
            ("complete_card", {"card": key, **REPORT}),
        ]


def anthropic(body, call):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 500, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": body["model"]}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Finished."}
    if call:
        name, arguments = anthropic_tool(body, *call)
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 100}},
        {"type": "message_stop"},
    ]


def anthropic_tool(body, name, arguments):
    """For Claude Code, opencode and Copilot, which each have their own names."""
    offered = [tool["name"] for tool in body["tools"]]
    if name == "write":
        path, text = path_of(body, arguments), arguments["text"]
        choices = {
            "Write": (
                "Bash",
                {"command": f"echo '{text}' > {path}"},
            ),  # Write wants an existing file read first
            "write": ("write", {"filePath": path, "content": text}),
            "create": ("create", {"path": path, "file_text": text}),
        }
        if "create" in offered and os.path.exists(path):
            return "edit", {"path": path, "old_str": SLOW_TEST, "new_str": text}
        return next(call for tool, call in choices.items() if tool in offered)
    if name == "shell":
        return "Bash" if "Bash" in offered else "bash", {
            "command": arguments["line"],
            "description": "Run it",
        }
    return next(
        (tool for tool in offered if tool in (f"board_{name}", f"board-{name}")), f"mcp__board__{name}"
    ), arguments


def path_of(body, arguments):
    return re.search(r'"worktree":"([^"]+)"', "\n".join(texts_in(body)))[1] + f"/{arguments['name']}"


def gemini(body, call):
    part = {"text": "Finished."}
    if call:
        name, arguments = call
        if name == "write":
            name, arguments = (
                "write_file",
                {"file_path": path_of(body, arguments), "content": arguments["text"]},
            )
        elif name == "shell":
            name, arguments = "run_shell_command", {"command": arguments["line"]}
        elif name == "ask_user":  # with no terminal, it hides every tool of that name
            name, arguments = "mcp_board_call_write", {"tool": name, "arguments": arguments}
        else:
            name = f"mcp_board_{name}"
        part = {"functionCall": {"name": name, "args": arguments}}
    usage = {"promptTokenCount": 1500, "candidatesTokenCount": 100, "totalTokenCount": 1600}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def openai(body, call):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Finished."}]}
    if call:
        name, arguments = call
        tool = {"namespace": "mcp__board", "name": name}
        if name in ("write", "shell"):
            line = arguments.get("line") or f"echo '{arguments['text']}' > {arguments['name']}"
            tool, arguments = {"name": "exec_command"}, {"cmd": line, "yield_time_ms": 30_000, "login": False}
        item = {
            "type": "function_call",
            "call_id": f"call_{next(_ids)}",
            **tool,
            "arguments": json.dumps(arguments),
        }
    response = {"id": f"resp_{next(_ids)}"}
    usage = {"input_tokens": 1500, "output_tokens": 100, "total_tokens": 1600}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": {"id": f"item_{next(_ids)}", **item}},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]

"""A model for real clients, on loopback. It speaks Anthropic's, OpenAI's and Google's APIs.

A play gives the calls for a card, by the first word of its title. `limit` and `outage` meet a 429 or a 500 halfway,
`stranger` gets a 401, and `pauper` has no credit.
"""

import json
import os
import re
import shlex
from collections import Counter
from itertools import count

DAILY_QUOTA = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}
_ids = count()


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in texts_in(item)]
    return [value] if isinstance(value, str) else []


def results_in(value):
    """What each call has given, in order."""
    if isinstance(value, dict):
        if value.get("type") in ("tool_result", "function_call_output") or "functionResponse" in value:
            return [
                "\n".join(texts_in([value.get(name) for name in ("content", "output", "functionResponse")]))
            ]
        value = list(value.values())
    return [result for item in value for result in results_in(item)] if isinstance(value, list) else []


def error(status, kind, message, **more):
    return status, {"type": "error", "error": {"type": kind, "message": message, "code": status, **more}}


class ScriptedModel:
    """`play(key, role, said, results)` gives the next call, or None to end the turn."""

    def __init__(self, play):
        self.play = play
        self.pays = True
        self.starts = Counter()

    def __call__(self, request):
        body = request.json() or {}
        conversation = body.get("messages") or body.get("input") or body.get("contents") or []
        said, results = "\n".join(texts_in(conversation)), results_in(conversation)
        card = re.search(r'"key":"([A-Z]+-\d+)","title":"(\w+)', said)
        speakers = {"messages": anthropic, "responses": openai, "streamGenerateContent": gemini}
        speak = speakers.get(re.split("[/:]", request.path)[-1])
        if speak is None:
            return 404, {}
        key, role = card.groups() if card and body.get("tools") else ("", "")
        if role == "stranger":
            return error(401, "authentication_error", "invalid x-api-key")
        if role == "pauper" and speak is openai:
            return error(
                429, "insufficient_quota", "You exceeded your current quota", code="insufficient_quota"
            )
        if role == "pauper" and not self.pays:
            return error(400, "invalid_request_error", "Your credit balance is too low to access the API.")
        self.starts[key] += not results  # a client that has lost its session starts again
        if len(results) == 1 and "You were paused" not in said and self.starts[key] == 1:
            if role == "limit":  # with a quota that Gemini does not try again
                return *error(429, "rate_limit_error", "Slow down", details=[DAILY_QUOTA]), {
                    "retry-after": "0"
                }
            if role == "outage":
                return *error(500, "api_error", "Internal server error"), {"retry-after": "0"}
        events = speak(body, self.play(key, role, said, results) if key else None)
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        stream = "".join(
            f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True)
        )
        return 200, stream.encode(), {"Content-Type": "text/event-stream"}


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
            "Write": ("Write", {"file_path": path, "content": text}),
            "write": ("write", {"filePath": path, "content": text}),
            "create": ("create", {"path": path, "file_text": text}),
        }
        # A reviewer is offered none of them, and tries all the same.
        return next((call for tool, call in choices.items() if tool in offered), choices["Write"])
    if name == "shell":
        return "Bash" if "Bash" in offered else "bash", {
            "command": arguments["line"],
            "description": "Run it",
        }
    return next(
        (tool for tool in offered if tool in (f"board_{name}", f"board-{name}")), f"mcp__board__{name}"
    ), arguments


def path_of(body, arguments):
    worktree = re.search(r'"worktree":"([^"]+)"', "\n".join(texts_in(body)))
    return os.path.join(worktree[1], arguments["name"]) if worktree else arguments["name"]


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
            line = (
                arguments.get("line") or f"printf %s {shlex.quote(arguments['text'])} > {arguments['name']}"
            )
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

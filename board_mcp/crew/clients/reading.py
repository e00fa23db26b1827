"""What an agent's output tells: its session, its tokens and cost, what it was denied, and why it gave up.

Each client's reader takes one JSON event and returns what the transcript should show of it.
"""

from __future__ import annotations

import json
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from board_mcp.crew.clients.trouble import Trouble, after_any_test, reset_time, trouble_in
from board_mcp.toolkit.declare import Json
from board_mcp.toolkit.system.jsontext import compact
from board_mcp.toolkit.system.scrubbing import scrub
from board_mcp.toolkit.system.text import shorten

Reader = Callable[["AgentOutput", Json], "str | None"]  # None for an event that it does not know

_CALL = re.compile("^> (.+)", re.MULTILINE)
LONGEST_ERROR = 300  # of those that are shown
_MOST_DENIALS = 20
_PLAIN_LINES_KEPT, _PLAIN_LINES_SHOWN = 12, 3
_RETRYING = re.compile(r"Attempt \d+ failed.*Retrying")  # Gemini's, which has no event for it


class AgentOutput:
    """Of one attempt, which goes on in the same session after a limit."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers
        self.session = ""
        self.tokens: dict[str, tuple[int, int]] = {}  # in and out, by whatever the client counts them for
        self.session_cost: float | None = None
        self.denied: list[str] = []
        self.heard_at = time.monotonic()
        self.latest_words = ""  # unlike `last_words`, they outlast a call
        self._earlier_tokens: list[tuple[int, int]] = []
        self._earlier_costs: list[float] = []
        self.restart(resumed=False)

    def restart(self, *, resumed: bool) -> None:
        """A client's totals are for its session, so they include what came before it was resumed."""
        if not resumed:
            self._earlier_tokens += self.tokens.values()
            self._earlier_costs += [] if self.session_cost is None else [self.session_cost]
            self.tokens, self.session_cost = {}, None
            self.last_call = ""  # with none, its session is not worth resuming
        self.trouble: Trouble | None = None
        self.resets_at: float | None = None
        self.error = ""
        self.is_retrying = False  # the last that it said was that its provider does not answer
        self.has_spoken = False  # whether the model has answered at all
        self.last_words = ""  # the model's last message
        self._plain_lines: deque[str] = deque(maxlen=_PLAIN_LINES_KEPT)

    @property
    def cost(self) -> float | None:
        costs = [cost for cost in (*self._earlier_costs, self.session_cost) if cost is not None]
        return sum(costs) if costs else None

    def token_totals(self) -> tuple[int, int] | None:
        counts = [*self._earlier_tokens, *self.tokens.values()]
        return (sum(count[0] for count in counts), sum(count[1] for count in counts)) if counts else None

    def add_tokens(self, taken_in: int, given_out: int) -> None:
        self.tokens[str(len(self.tokens))] = int(taken_in), int(given_out)

    def take(self, line: str) -> str:
        """Returns what the transcript should show."""
        self.heard_at = time.monotonic()
        shown = self._read(line)
        self.latest_words = self.last_words or self.latest_words
        if not self.has_spoken and not line.startswith("{") and line.strip():
            self.latest_words = line
        return shown

    def _read(self, line: str) -> str:
        if not line.startswith("{"):
            self._plain_lines.extend([line[:2000]] if line.strip() else [])
            self.is_retrying = self.is_retrying or bool(_RETRYING.match(line))
            return line
        for read in self._readers:
            try:
                shown = read(self, json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue  # another version of the client; the line is shown as it is
            if shown is not None:
                if call := _CALL.search(shown[:20_000]):
                    self.last_call = call[1]
                    self.hear("")
                return shown
        return line

    def hear(self, words: str) -> str:
        """The model has answered, with these words or with a call."""
        self.has_spoken, self.is_retrying, self.last_words = True, False, words
        return words

    def fail(self, message: str, status: object = None) -> str:
        self.error = shorten(" ".join(scrub(message).split()), 4000)
        self._blame(message, status)
        return f"error: {message}"

    def _blame(self, message: str, status: object = None) -> None:
        self.trouble = trouble_in(message, status) or self.trouble
        self.resets_at = self.resets_at or reset_time(message, time.time())

    def deny(self, what: str) -> None:
        if what not in self.denied and len(self.denied) < _MOST_DENIALS:
            self.denied.append(what)

    def conclude_overrun(self, *, is_known: bool) -> None:
        """A slow outage looks like an agent that takes too long. Only a known client's events tell them apart."""
        if self.is_retrying or (is_known and not self.has_spoken):
            self.trouble = self.trouble or "outage"

    def conclude(self, status: int, by_status: dict[int, Trouble]) -> None:
        """Plain lines count only after a failure, and only the last."""
        if status and not self.error and self._plain_lines:
            lines = list(self._plain_lines)
            self._blame("\n".join(after_any_test(lines).split("\n")[-_PLAIN_LINES_SHOWN:]))
            self.error = " ".join(scrub("\n".join(lines[-_PLAIN_LINES_SHOWN:])).split())
            if len(self.error) > LONGEST_ERROR:  # a program says last why it failed
                self.error = f"…{self.error[1 - LONGEST_ERROR :]}"
        if self.trouble != "credit":
            self.trouble = by_status.get(status) or self.trouble


def _call(name: str, arguments: Any) -> str:
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return f"> {name} {command or compact(arguments)}"


def _text_in(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


def read_claude_code(reading: AgentOutput, event: Json) -> str | None:
    kind = event["type"]
    if kind == "system":
        reading.session = event.get("session_id") or reading.session
        if event["subtype"] != "api_retry":
            return ""
        reading.is_retrying = True
        return f"retrying after status {event.get('error_status')}"
    if kind in ("tool_progress", "tool_use_summary", "stream_event"):
        return ""
    if kind == "rate_limit_event":
        limit = event.get("rate_limit_info", event)
        if limit["status"] == "rejected":
            reading.trouble, reading.resets_at = "limit", float(limit.get("resetsAt") or 0) or None
        return f"usage limit: {limit['status']}"
    if kind in ("assistant", "user"):
        message = event["message"]
        usage = message.get("usage", {})
        # Until the result's totals come, which they do not if the agent is stopped.
        if taken_in := sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens")):
            reading.tokens[message["id"]] = taken_in, int(usage["output_tokens"])
        parts = [
            _call(part["name"], part["input"])
            if part["type"] == "tool_use"
            else part.get("text") or _text_in(part.get("content"))
            for part in message["content"]
        ]
        shown = "\n".join(filter(None, parts))
        return reading.hear(shown) if kind == "assistant" else shown
    if kind != "result" or "is_error" not in event:
        return None
    if models := event.get("modelUsage"):
        reading.tokens = {
            name: (
                sum(n for key, n in used.items() if key.lower().endswith("inputtokens")),
                used["outputTokens"],
            )
            for name, used in models.items()
        }
    if "total_cost_usd" in event:
        reading.session_cost = max(float(event["total_cost_usd"]), reading.session_cost or 0)
    for denial in event.get("permission_denials", ()):
        reading.deny(_call(denial["tool_name"], denial["tool_input"])[2:])
    if event.get("subtype") == "error_max_budget_usd":
        reading.trouble = "budget"
    if event["is_error"]:  # on a 429 its subtype is still `success`
        return reading.fail(str(event.get("result") or event.get("subtype")), event.get("api_error_status"))
    reading.trouble = None
    return ""


def read_codex(reading: AgentOutput, event: Json) -> str | None:
    kind = event["type"]
    if kind == "thread.started":
        reading.session = event["thread_id"]
    elif kind == "turn.completed":
        reading.tokens = {
            "thread": (int(event["usage"]["input_tokens"]), int(event["usage"]["output_tokens"]))
        }
    elif kind == "turn.failed":  # an `error` event alone may be a mere warning
        return reading.fail(event["error"]["message"])
    elif kind == "error":
        reading.is_retrying = "Reconnecting" in event["message"]
        return str(event["message"])
    elif kind == "item.completed":
        return _codex_item(reading, event["item"])
    elif kind == "item.started":
        reading.hear("")
    elif kind not in ("turn.started", "item.updated"):
        return None
    return ""


def _codex_item(reading: AgentOutput, item: Json) -> str:
    if item["type"] == "command_execution":
        output = item.get("aggregated_output", "")
        is_sandboxed = item.get("exit_code") and re.search(
            "Read-only file system|Operation not permitted", output
        )
        if item["status"] == "declined" or is_sandboxed:
            reading.deny(item["command"])
        return f"> {item['command']}\n{output}"
    if item["type"] == "mcp_tool_call":
        problem = (item.get("error") or {}).get("message", "")
        if re.search("approv|cancel", problem):
            reading.deny(item["tool"])
        answer = problem or _text_in((item.get("result") or {}).get("content"))
        return f"{_call(item['tool'], item['arguments'])}\n{answer}"
    if item["type"] == "agent_message":
        return reading.hear(item["text"])
    return str(item.get("text") or item.get("message") or compact(item))


def read_gemini(reading: AgentOutput, event: Json) -> str | None:
    kind = event["type"]
    if kind == "init":
        reading.session = event["session_id"]
        return ""
    if kind == "message":
        if event["role"] != "assistant":
            return ""
        reading.hear(reading.last_words + event["content"])  # it comes in pieces
        return str(event["content"])
    if kind == "tool_use":
        return _call(event["tool_name"], event["parameters"])
    if kind == "tool_result":
        problem = event.get("error") or {}
        if problem.get("type") in ("policy_violation", "tool_not_registered"):
            reading.deny(reading.last_call)
        return str(event.get("output") or problem.get("message", ""))
    if kind != "result":
        return None
    reading.add_tokens(event["stats"]["input_tokens"], event["stats"]["output_tokens"])
    return reading.fail(event.get("error", {}).get("message", "")) if event["status"] == "error" else ""


def read_opencode(reading: AgentOutput, event: Json) -> str | None:
    reading.session, part = event["sessionID"], event.get("part", {})
    if event["type"] == "step_finish":
        tokens = part["tokens"]
        reading.add_tokens(
            tokens["input"] + sum(tokens["cache"].values()), tokens["output"] + tokens["reasoning"]
        )
        if part["cost"]:  # it says 0 for a model whose price it does not know
            reading.session_cost = (reading.session_cost or 0) + float(part["cost"])
    elif event["type"] == "error":
        details = event["error"].get("data", {})
        wait = details.get("responseHeaders", {}).get("retry-after")
        message = (
            f"{details.get('message') or event['error']['name']}{f' (retry after {wait})' if wait else ''}"
        )
        return reading.fail(message, details.get("statusCode"))
    elif event["type"] == "tool_use":
        state = part["state"]
        call = _call(part["tool"], state["input"])
        if re.search("rejected permission|specified a rule", state.get("error", "")):
            reading.deny(call[2:])
        return f"{call}\n{state.get('output') or state.get('error', '')}"
    elif event["type"] in ("step_start", "text"):
        return reading.hear(part.get("text", ""))
    return str(part.get("text", ""))


def read_copilot(reading: AgentOutput, event: Json) -> str | None:
    kind, details = event.get("type", ""), event.get("data", {})
    if "modelMetrics" in event:  # its usage file
        for name, model in event["modelMetrics"].items():
            reading.tokens[name] = int(model["usage"]["inputTokens"]), int(model["usage"]["outputTokens"])
    elif kind == "result":
        reading.session = event["sessionId"]
    elif kind == "session.error":
        status = {"rate_limit": 429, "quota": 429, "authentication": 401}.get(details["errorType"])
        return reading.fail(details.get("message", ""), status or details.get("statusCode"))
    elif kind == "tool.execution_start":
        return _call(details["toolName"], details.get("arguments"))
    elif kind == "tool.execution_complete":
        problem = details.get("error") or {}
        if problem.get("code") == "denied":
            reading.deny(reading.last_call)
        return str(problem.get("message") or details.get("result", {}).get("content", ""))
    elif "data" not in event:
        return None
    return reading.hear(str(details.get("content", ""))) if kind == "assistant.message" else ""
